//! What applying something would write to the cluster: the hand-over from `kubectl apply` or Helm to the twin.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::source::Source;
use crate::{Location, ObjectKey};

#[derive(Debug, Clone, Default)]
pub struct Change {
    /// In order; each settles before the next starts. `kubectl apply` has one stage, Helm one more for each hook.
    pub stages: Vec<Stage>,
    pub rejections: Vec<Rejection>,
    pub notes: Vec<Note>,
    pub not_checked: Vec<NotChecked>,
    /// What a diff compares an object with, where the live one is no guide: a hook, or a kind that was not read.
    pub baselines: BTreeMap<ObjectKey, Baseline>,
}

#[derive(Debug, Clone)]
pub enum Baseline {
    /// As the release's last revision had it, defaulted; null if it had none.
    Earlier(Value),
    Unknown,
}

impl Change {
    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.stages.iter().flat_map(|stage| &stage.edits)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Stage {
    /// The Helm hook event (`pre-upgrade`) that this stage runs for; `None` for the objects themselves.
    pub hook: Option<String>,
    pub edits: Vec<Edit>,
}

/// One object that the change names, whether or not it differs afterwards.
#[derive(Debug, Clone)]
pub struct Edit {
    pub key: ObjectKey,
    /// The live object; `None` when there is none, or its kind was not read.
    pub before: Option<Value>,
    /// What the API server would store, merged and defaulted; `None` when the object is deleted.
    pub after: Option<Value>,
    pub source: Source,
    /// The release revision that gave the live object its present spec, where that is known.
    pub live_since_revision: Option<u32>,
}

/// Something that the API server or helm would refuse. The object has no [`Edit`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    pub object: Option<ObjectKey>,
    pub message: String,
    pub location: Option<Location>,
}

/// Something that a reviewer should know and that does not set the verdict.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    /// Stable and kebab-case, such as `replicas-overrides-hpa`.
    pub id: &'static str,
    pub object: Option<ObjectKey>,
    pub message: String,
    pub location: Option<Location>,
    pub origin: Origin,
}

/// Whether a problem comes with the change or was there before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Introduced,
    Existing { revision: Option<u32> },
}

/// A check that was left out, and why.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct NotChecked {
    pub check: String,
    pub reason: String,
}
