//! What a plan says.

use std::collections::BTreeMap;

use objects::api::PodName;
use objects::change::{NotChecked, Note, Rejection};
use objects::{Name, ObjectKey};

pub use crate::answer::Outage;
use crate::answer::{Cause, Ending, Event, Evidence, NewNodes, Odds, Problem, Remedy, Span, StateLoss};

/// The one change of a workload in which nothing else changes.
pub const VERSION_LABELS: &str = "version labels";

/// From the best to the worst; where several apply, the worst wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Lands,
    NeedsNodes,
    Unknown,
    MayStall,
    Stalls,
    Rejected,
}

impl Verdict {
    pub const ALL: [Self; 6] =
        [Self::Lands, Self::NeedsNodes, Self::Unknown, Self::MayStall, Self::Stalls, Self::Rejected];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Lands => "lands",
            Self::NeedsNodes => "needs-nodes",
            Self::Unknown => "unknown",
            Self::MayStall => "may-stall",
            Self::Stalls => "stalls",
            Self::Rejected => "rejected",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Plan {
    pub verdict: Verdict,
    pub evidence: Evidence,
    /// In the order of the change, hooks included. A workload that is refused has no entry, only a rejection.
    pub workloads: Vec<WorkloadPlan>,
    pub rejections: Vec<Rejection>,
    /// The lasting ones first.
    pub outages: Vec<Outage>,
    /// The change's own notes, then the twin's warnings: lost state, a Service with no ready pod, skew and so on.
    pub notes: Vec<Note>,
    pub not_checked: Vec<NotChecked>,
    /// Pods that are preempted.
    pub displaced: Vec<Displaced>,
    /// What the node autoscaler has to add, in the run that needs the most.
    pub nodes_needed: Vec<NewNodes>,
    /// One whole run: a failing one if there is any.
    pub example: Vec<Event>,
}

#[derive(Debug, Clone)]
pub struct WorkloadPlan {
    pub key: ObjectKey,
    /// The step of the change that applies it, and the Helm hook event that this runs for.
    pub step: usize,
    pub hook: Option<String>,
    pub verdict: Verdict,
    pub evidence: Evidence,
    /// `None` when the verdict is proved.
    pub odds: Option<Odds>,
    pub causes: Vec<Cause>,
    /// How long it takes at the very least.
    pub at_least_seconds: u32,
    /// In every run, it makes no progress for longer than its `progressDeadlineSeconds`.
    pub exceeds_progress_deadline: bool,
    pub edit: EditKind,
    /// What changed, in short phrases, the weightiest first: `image v41 → v42`, `+ required anti-affinity`.
    pub changes: Vec<String>,
    /// How many pods it wants afterwards.
    pub desired: u32,
    /// Its present pods that are gone at the end.
    pub pods_removed: Span,
    /// Its present pods that go in at least one run.
    pub replaced: Vec<ReplacedPod>,
    /// Its present pods that stay in every run.
    pub kept: Vec<PodName>,
    pub serving_now: u32,
    /// The fewest ready pods at any moment.
    pub min_serving: u32,
    /// What goes with its replaced pods.
    pub state_loss: Vec<StateLoss>,
    /// The claims that its controller deletes.
    pub lost_claims: Vec<ObjectKey>,
    /// By topology key, how its pods can be spread at the end of the runs where it completes, the most skewed first.
    pub spread: BTreeMap<Name, Vec<Ending>>,
    /// False when sampled, or cut at the 100 most skewed.
    pub spread_complete: bool,
    pub problems: Vec<Problem>,
    /// For `unknown`: each thing outside the model that it depends on, with what would settle it. May span lines.
    pub unknowns: Vec<String>,
    /// For `may-stall`: what matters of one run in which it does not complete, and how much else happens in that.
    pub failing_run: Vec<Event>,
    pub events_left_out: u32,
    /// Any one of these makes it land, or, when it lands, keeps it within its `maxSkew`.
    pub remedies: Vec<Remedy>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EditKind {
    Created,
    Changed,
    Unchanged,
    Deleted,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReplacedPod {
    pub name: PodName,
    pub node: Option<Name>,
    /// False when it stays in some runs.
    pub certain: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Displaced {
    pub namespace: Name,
    pub name: PodName,
    pub node: Name,
    /// The workload that it belongs to.
    pub owner: ObjectKey,
    /// False when it is spared in some runs.
    pub certain: bool,
}
