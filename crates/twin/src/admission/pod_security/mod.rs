//! The Pod Security Standards that a namespace's labels enforce.

use objects::api::Labels;
use serde_json::Value;

/// Why a pod made from `template` (its `metadata` and `spec`) is refused, in the API server's words from
/// `violates PodSecurity` on. `cluster_minor` is what the version `latest` means.
pub fn violation(_namespace_labels: &Labels, _template: &Value, _cluster_minor: u32) -> Option<String> {
    None
}
