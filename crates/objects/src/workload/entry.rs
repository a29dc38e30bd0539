//! What a kind's module says of it.

use serde_json::Value;

use super::operator::Operator;
use super::revisions::Revisions;
use crate::api::{Pod, Workload};

pub struct Entry {
    pub name: &'static str,
    pub group: &'static str,
    /// As in a snapshot's header: `Deployment.apps`.
    pub qualified: &'static str,
    /// kubectl's, where it has one.
    pub short_name: Option<&'static str>,
    /// The dotted path to its pods' `metadata` and `spec`.
    pub template: &'static str,
    /// Moves its fields to where a Deployment has them.
    pub reshape: Option<fn(Value) -> Value>,
    /// The field of `spec` that says how it replaces outdated pods. Without one, it does not.
    pub strategy_field: Option<&'static str>,
    pub scale: Scale,
    pub revisions: Option<Revisions>,
    pub pod_names: PodNames,
    /// The labels that its controller gives its pods, beyond the template's and the revision's.
    pub added_labels: &'static [&'static str],
    pub replacement: Replacement,
    /// How many pods it wants at once.
    pub wanted: fn(&Workload) -> u32,
    /// Whether this pod has to be of the present template for the rollout to be complete.
    pub updates: fn(&Workload, &Pod) -> bool,
    /// By its status. Only for a kind whose controller sets no deadline of its own.
    pub is_between_revisions: fn(&Workload) -> bool,
    /// How it ended, for a kind that runs once.
    pub ending: Option<fn(&Workload) -> Option<Ending>>,
    /// For a custom resource.
    pub operator: Option<Operator>,
}

/// What decides how many pods it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    /// `spec.replicas`, which an autoscaler may set.
    Replicas,
    /// One on each node that it selects.
    Nodes,
    /// `parallelism` and `completions`.
    Parallelism,
    /// It has none of its own, and makes a workload from time to time.
    Schedule,
    /// It has none of its own: its operator makes workloads of it, which have them.
    Delegated,
    /// It is the pod.
    Itself,
}

/// What follows the workload's name in its pods' names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PodNames {
    Same,
    Ordinal,
    Random,
    /// The suffix of the object between it and its pods, then a random one.
    TwoSuffixes,
}

/// When a pod that is deleted gets a successor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replacement {
    AtOnce,
    /// Once it has finished terminating.
    WhenGone,
    Never,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    Failed,
}

impl Entry {
    /// Keeps a count of like pods and never updates them. A kind states how it differs from this.
    pub const REPLICATED: Self = Self {
        name: "",
        group: "",
        qualified: "",
        short_name: None,
        template: "spec.template",
        reshape: None,
        strategy_field: None,
        scale: Scale::Replicas,
        revisions: None,
        pod_names: PodNames::Random,
        added_labels: &[],
        replacement: Replacement::AtOnce,
        wanted: |workload| workload.spec.replicas.unwrap_or(1),
        updates: |_, _| false,
        is_between_revisions: |_| false,
        ending: None,
        operator: None,
    };
}

/// Takes a field out of an object that may be malformed, and so have no such place.
pub fn take(object: &mut Value, pointer: &str) -> Value {
    object.pointer_mut(pointer).map(Value::take).unwrap_or_default()
}
