//! The `[audit]` table.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::Deserialize;

use super::fits;
use crate::ObjectKey;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AuditConfig {
    pub fail_on: Option<Level>,
    /// How many zones the cluster has, for when its nodes are not known.
    pub zones: Option<NonZeroU32>,
    /// By rule id.
    pub severity: BTreeMap<String, Level>,
    pub ignore: Vec<Ignore>,
}

/// From the mildest to the gravest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Advice,
    Warning,
    Error,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Advice => "advice",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// A severity, or none: a rule that is `off`, or failing `never`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Level(pub Option<Severity>);

impl std::str::FromStr for Level {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "advice" => Ok(Self(Some(Severity::Advice))),
            "warning" => Ok(Self(Some(Severity::Warning))),
            "error" => Ok(Self(Some(Severity::Error))),
            "off" | "never" => Ok(Self(None)),
            _ => Err(format!("{text:?} is not advice, warning, error, or off (also spelt never)")),
        }
    }
}

impl TryFrom<String> for Level {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Hides the findings that match all that it gives. A name may end in `*`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ignore {
    pub rule: Option<String>,
    pub namespace: Option<String>,
    pub kind: Option<String>,
    pub name: Option<String>,
    pub reason: String,
}

impl Ignore {
    pub fn names_nothing(&self) -> bool {
        [&self.rule, &self.namespace, &self.kind, &self.name].iter().all(|pattern| pattern.is_none())
    }

    pub fn covers(&self, rule: &str, object: &ObjectKey) -> bool {
        fits(&self.rule, rule)
            && fits(&self.namespace, &object.namespace)
            && fits(&self.kind, &object.kind)
            && fits(&self.name, &object.name)
    }
}
