//! The apps of a repository, and what merging does to each.

use std::collections::BTreeSet;
use std::ops::Range;

use objects::ObjectKey;
use objects::change::Note;
use objects::config::Tool;
use twin::plan::EditKind;

#[derive(Debug, Clone)]
pub struct App {
    pub tool: Tool,
    /// Its Application, Kustomization or HelmRelease. A release or a folder has a kind of plimsoll's own.
    pub key: ObjectKey,
    pub edit: EditKind,
    /// Why some or all of what it does cannot be told.
    pub unknowns: Vec<String>,
    /// Its part of the change.
    pub steps: Range<usize>,
    pub objects: BTreeSet<ObjectKey>,
    /// What its tool does once it stalls or is refused.
    pub on_failure: Option<Note>,
}
