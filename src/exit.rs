//! Exit codes. Scripts depend on them.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Fine = 0,
    /// The plan does not land, there are findings, or a deploy was refused before any change.
    Bad = 1,
    /// Usage, bad input, or a cluster that cannot be reached.
    NoAnswer = 2,
    RolledBack = 3,
    NeedsPerson = 4,
}

impl Exit {
    pub fn bad_if(bad: bool) -> Self {
        if bad { Self::Bad } else { Self::Fine }
    }
}
