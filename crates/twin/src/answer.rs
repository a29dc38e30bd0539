//! The vocabulary that plans and drills share.

use std::collections::BTreeMap;

use objects::api::PodName;
use objects::change::Origin;
use objects::{FieldPath, Location, Name, ObjectKey};
use serde_json::Value;

/// What is unknown of every new pod when there is no cluster at all.
pub const NO_CLUSTER: &str = "where its pods go, since there is no cluster";

/// How an answer was reached, from the most certain to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// By counting: it holds in any order, wherever the scheduler puts each pod.
    Proved,
    /// Every order and every tie was tried.
    Exhaustive,
    /// There were too many, so seeded runs stood in for them.
    Sampled,
}

impl Evidence {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Exhaustive => "exhaustive",
            Self::Sampled => "sampled",
        }
    }
}

/// The point at which a pod stops.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    PodRefused,
    Unschedulable,
    VolumeAttach,
    MissingReference,
    /// The kubelet or the runtime does not start it, or it can never get ready.
    StartRefused,
    UnreadyPod,
    /// The step that applies it waits for another that never ends.
    NotApplied,
    /// It is a claim that its step waits for, and is never bound.
    UnboundClaim,
}

impl Cause {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::PodRefused => "pod-refused",
            Self::Unschedulable => "unschedulable",
            Self::VolumeAttach => "volume-attach",
            Self::MissingReference => "missing-reference",
            Self::StartRefused => "start-refused",
            Self::UnreadyPod => "unready-pod",
            Self::NotApplied => "not-applied",
            Self::UnboundClaim => "unbound-claim",
        }
    }
}

/// The least and the most of a count, over all runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub min: u32,
    pub max: u32,
}

impl Span {
    pub fn exactly(count: u32) -> Self {
        Self { min: count, max: count }
    }

    #[must_use]
    pub fn join(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

/// How often a workload stalls in runs with ordinary timing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Odds {
    pub runs: u32,
    pub stalled: u32,
}

/// Pods by domain. Domains with none are left out.
pub type Ending = BTreeMap<Name, u32>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StateLoss {
    /// `emptyDir "queue"`, `the data of redis (which has no volume)`.
    pub what: String,
    /// A broker's or database's data, or annotated `plimsoll.dev/unsaved-state: "true"`; false for scratch space.
    pub unsaved: bool,
}

/// Why some of a workload's pods stop, in a run where they do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub cause: Cause,
    /// How many pods stop for this reason.
    pub pods: u32,
    /// The scheduler's, API server's or kubelet's own words, where it has any.
    pub message: String,
    /// What is in the way, the likeliest culprit first.
    pub obstacles: Vec<Obstacle>,
    pub origin: Origin,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Obstacle {
    /// One sentence: `data-0 holds search-0, which this rule keeps graph away from`.
    pub message: String,
    pub nodes: Vec<Name>,
    pub pods: Vec<PodName>,
    /// The field of the workload that brings the rule, and where the manifest has it.
    pub field: Option<FieldPath>,
    pub location: Option<Location>,
}

/// A Service, Ingress or route that serves now and, by this change, stops.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outage {
    pub key: ObjectKey,
    /// It goes on after the rollout has ended.
    pub is_lasting: bool,
    pub message: String,
    pub location: Option<Location>,
}

/// One thing that happens in a run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub action: Action,
    /// The workload that the pod or claim belongs to; `None` for an event of a node.
    pub workload: Option<ObjectKey>,
    /// The pod, claim or node. A pod that does not exist yet has a name like `web-(new 2)`.
    pub subject: PodName,
    pub node: Option<Name>,
    /// The other nodes that the scheduler could as well have chosen (at most five), or other detail.
    pub detail: Option<String>,
    /// The labels of a node that joins.
    pub labels: Vec<(Name, Name)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Created,
    /// The API server does not let it be created.
    Refused,
    Scheduled,
    Ready,
    /// Started, and failing as its siblings do.
    Failing,
    /// A Job's pod has run to its end.
    Finished,
    Terminating,
    Evicted,
    Preempted,
    Gone,
    /// A claim got its disk; `detail` says where.
    Provisioned,
    NodeAdded,
    NodeCordoned,
    NodeLost,
    NodeRemoved,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Refused => "refused",
            Self::Scheduled => "scheduled",
            Self::Ready => "ready",
            Self::Failing => "failing",
            Self::Finished => "finished",
            Self::Terminating => "terminating",
            Self::Evicted => "evicted",
            Self::Preempted => "preempted",
            Self::Gone => "gone",
            Self::Provisioned => "provisioned",
            Self::NodeAdded => "node-added",
            Self::NodeCordoned => "node-cordoned",
            Self::NodeLost => "node-lost",
            Self::NodeRemoved => "node-removed",
        }
    }
}

/// Nodes that an autoscaler would add, or that a person could.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewNodes {
    pub count: u32,
    /// The node that they are copies of; `None` for a Karpenter pool's new shape.
    pub like: Option<Name>,
    /// The autoscaler's name for their group.
    pub group: Option<String>,
    /// `1 node like data-0 (pool=data, zone-a)`.
    pub description: String,
}

/// A way out that worked when it was simulated.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remedy {
    /// Stable and kebab-case: `add-nodes`, `max-unavailable`, `match-label-keys`, ...
    pub id: &'static str,
    /// What to do: `make the rule preferred`.
    pub summary: String,
    /// What it costs: `graph then stays beside search-0`.
    pub cost: Option<String>,
    /// All of these together.
    pub actions: Vec<RemedyAction>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RemedyAction {
    AddNodes(NewNodes),
    /// Sets a field of an object, in the manifest if it is in the change; `null` removes the field.
    SetField {
        object: ObjectKey,
        field: FieldPath,
        value: Value,
    },
    /// Adds this object to the change.
    Create(Value),
    /// After the change is applied.
    DeletePod {
        namespace: Name,
        name: PodName,
    },
}
