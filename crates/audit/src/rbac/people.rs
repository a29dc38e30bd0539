//! The users and groups that still exist, which Kubernetes has no record of.

use std::collections::BTreeSet;

use objects::InputError;

use super::Subject;

#[derive(Debug, Clone, Default)]
pub struct People(BTreeSet<String>);

impl People {
    /// One a line: `user:NAME`, `group:NAME`, or a bare name that stands for either. `#` starts a comment.
    /// In a CSV, every cell is a name.
    pub fn parse(file: &str, text: &str) -> Result<Self, InputError> {
        let lines = text.split(['\n', '\r']).map(|line| line.split(" #").next().unwrap_or_default().trim());
        let names = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        // The whole line counts too, since a distinguished name has commas.
        let cells = names.flat_map(|line| line.split([',', ';', '\t']).chain([line]));
        let bare = cells.map(|cell| cell.trim().trim_matches('"')).filter(|cell| !cell.is_empty());
        let people =
            Self(bare.map(|name| name.replacen("user: ", "user:", 1).replacen("group: ", "group:", 1)).collect());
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
