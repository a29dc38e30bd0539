//! The kinds that make pods.

use super::{ClaimTemplate, ExplainedCondition, IntOrPercent, LabelSelector, Meta, Phase, PodTemplate, Present, views};
use crate::Name;

views! {
    /// Any kind that makes pods, as `workload::Kind::view` reads it: each has some of these fields.
    pub struct Workload {
        pub metadata: Meta,
        pub spec: WorkloadSpec,
        pub status: WorkloadStatus,
    }

    pub struct WorkloadSpec {
        pub replicas: Option<u32>,
        pub selector: Option<LabelSelector>,
        pub template: PodTemplate,
        #[serde(alias = "updateStrategy")]
        pub strategy: Strategy,
        pub min_ready_seconds: u32,
        #[serde(alias = "suspend")]
        pub paused: bool,
        pub pod_management_policy: Name,
        pub ordinals: Ordinals,
        pub volume_claim_templates: Vec<ClaimTemplate>,
        pub parallelism: Option<u32>,
        pub completions: Option<u32>,
        pub pod_replacement_policy: Name,
        pub pod_failure_policy: Option<Present>,
        pub managed_by: Name,
    }

    pub struct Strategy {
        #[serde(rename = "type")]
        pub kind: Name,
        pub rolling_update: RollingUpdate,
    }

    pub struct RollingUpdate {
        pub max_surge: Option<IntOrPercent>,
        pub max_unavailable: Option<IntOrPercent>,
        pub partition: u32,
    }

    pub struct Ordinals {
        pub start: u32,
    }

    pub struct WorkloadStatus {
        pub current_revision: Name,
        pub update_revision: Name,
        pub succeeded: u32,
        pub conditions: Vec<ExplainedCondition>,
        pub observed_generation: Option<i64>,
        #[serde(alias = "numberAvailable")]
        pub available_replicas: u32,
        pub desired_number_scheduled: u32,
        pub updated_number_scheduled: u32,
        pub phase: Phase,
/// For an operator's kind, from its own status: the operator has no more to do for now.
pub is_settled: bool,
/// Who or what has to let it go on: `a person`.
pub waits_for: Option<Name>,
    }
}

impl Strategy {
    pub fn is_on_delete(&self) -> bool {
        self.kind == "OnDelete"
    }
}

impl WorkloadStatus {
    pub fn condition(&self, kind: &str, status: &str) -> Option<&ExplainedCondition> {
        ExplainedCondition::find(&self.conditions, kind, status)
    }
}
