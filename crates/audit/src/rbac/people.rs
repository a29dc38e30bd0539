//! The users and groups that still exist, which Kubernetes has no record of.

use std::collections::BTreeSet;

use objects::InputError;

use super::Subject;

#[derive(Debug, Clone, Default)]
pub struct People(BTreeSet<String>);

impl People {
    /// One a line: `user:NAME`, `group:NAME`, or a bare name that stands for either. `#` starts a comment.
    pub fn parse(file: &str, text: &str) -> Result<Self, InputError> {
        let lines = text.split(['\n', '\r']).map(|line| line.split(" #").next().unwrap_or_default().trim());
        let names = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let people = Self(names.map(str::to_owned).collect());
        if people.0.is_empty() {
            Err(InputError::new(file, "this lists nobody; give one name a line"))
        } else {
            Ok(people)
        }
    }

    pub fn knows(&self, subject: Subject) -> bool {
        let qualified = format!("{}:{}", subject.kind().to_lowercase(), subject.name());
        self.0.contains(subject.name().as_str()) || self.0.contains(&qualified)
    }
}
