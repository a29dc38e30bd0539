//! A controller's write to a workload, which a change brings about.

use objects::apply::json::map_at;
use objects::change::Edit;
use serde_json::Value;

pub struct Write {
    /// The step that brings it about.
    pub step: usize,
    pub edit: Edit,
    /// Words for the workload's row.
    pub why: String,
}

/// Marks the template, as `kubectl rollout restart` does.
pub fn restart(workload: &mut Value) {
    let annotations = map_at(workload, &["spec", "template", "metadata", "annotations"]);
    annotations.insert("plimsoll.dev/restarted".to_owned(), "by this change".into());
}
