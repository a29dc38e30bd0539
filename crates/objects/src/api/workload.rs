//! The kinds that make pods.

use super::{ClaimTemplate, Condition, IntOrPercent, LabelSelector, Meta, PodTemplate, Present, views};
use crate::Name;

views! {
    /// A Deployment, ReplicaSet, StatefulSet, DaemonSet or Job: each has some of these fields.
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
        pub conditions: Vec<Condition>,
    }
}
