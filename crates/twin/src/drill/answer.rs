//! What a drill says.

use std::sync::Arc;

use objects::change::NotChecked;
use objects::config::Intent;
use objects::{Name, ObjectKey, Snapshot};

use crate::answer::{Event, Evidence, NewNodes, Problem, Remedy, Span, StateLoss};
use crate::plan::Verdict;

#[derive(Debug, Clone, Default)]
pub struct Drill {
    /// The worst first; those with the same result are neighbours.
    pub scenarios: Vec<Scenario>,
    /// Found only when every scenario is tried.
    pub concentrations: Vec<Concentration>,
    pub not_checked: Vec<NotChecked>,
    /// `the namespace shop`, if only some workloads are judged.
    pub scope: Option<String>,
    /// What `plan` says of the change that comes first, if there is one.
    pub change_verdict: Option<Verdict>,
    /// The workloads of that change that stall, or may.
    pub change_stalls: Vec<(ObjectKey, Problem)>,
    /// When the fewest new nodes that pass were sought. The scenarios have the nodes that this names.
    pub sizing: Option<Sizing>,
    /// The cluster as that change leaves it for the worst scenario, when it is to be drawn.
    pub after: Option<Arc<Snapshot>>,
    /// It was stopped before its end, with this many scenarios left out.
    pub is_interrupted: bool,
    pub untried: usize,
}

impl Drill {
    pub fn fails(&self) -> bool {
        self.is_change_stalled() || self.scenarios.iter().any(Scenario::fails)
    }

    pub fn is_change_stalled(&self) -> bool {
        self.change_verdict >= Some(Verdict::MayStall)
    }
}

#[derive(Debug, Clone)]
pub struct Sizing {
    /// False when even the most that were allowed do not.
    pub passes: bool,
    /// One entry for each shape.
    pub nodes: Vec<NewNodes>,
}

#[derive(Debug, Clone)]
pub struct Scenario {
    /// `lose node-0`, `lose zone-a`, `drain node-0`.
    pub name: String,
    pub kind: ScenarioKind,
    /// Its nodes are lost as a zone or region is.
    pub is_zone: bool,
    pub nodes: Vec<Name>,
    /// Scenarios with the same result share a number, counted from 0 in the order of the ranking.
    pub group: usize,
    pub evidence: Evidence,
    pub blocked: Blocked,
    /// What stops the drain, on every node.
    pub blockers: Vec<Blocker>,
    /// Every workload with a pod on an affected node or one that may be preempted, the worst hit first.
    pub workloads: Vec<Impact>,
    /// Services that have no ready pod at the worst moment.
    pub services_down: Vec<ObjectKey>,
    pub nodes_needed: Vec<NewNodes>,
    /// For a loss: what happens when, from the cluster's tolerations and upstream's default timers.
    pub timeline: Vec<Moment>,
    /// For a drain or an upgrade: what pods take to stop and budgets to reopen. New nodes take their time on top.
    pub at_least_seconds: Option<u32>,
    /// One run, for the first scenario of a group, as far as a budget allows; else empty.
    pub example: Vec<Event>,
    /// For the first scenario of a failing group, as far as a budget allows. Each clears at least one failure.
    pub remedies: Vec<Remedy>,
    /// The guesses that the budget did not reach; `None` if it reached none of the scenario.
    pub remedies_untried: Option<usize>,
}

impl Scenario {
    pub fn fails(&self) -> bool {
        self.fails_by_blocking() || self.workloads.iter().any(|impact| impact.failure.is_some())
    }

    pub fn fails_by_blocking(&self) -> bool {
        let is_excused = !self.blockers.is_empty() && self.blockers.iter().all(|blocker| blocker.excuse.is_some());
        self.blocked != Blocked::Never && !is_excused
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ScenarioKind {
    /// The nodes go silent and their objects stay.
    Lose,
    /// The nodes go silent and their objects are deleted.
    Delete,
    Drain,
    Upgrade,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Blocked {
    Never,
    Sometimes,
    Always,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blocker {
    pub pod: ObjectKey,
    pub owner: ObjectKey,
    pub node: Name,
    /// The disruption budgets that refuse the eviction; none for a pod with no controller.
    pub budgets: Vec<ObjectKey>,
    pub message: String,
    pub excuse: Option<Excuse>,
}

impl Blocker {
    /// What stays the same when the pod is replaced.
    pub fn subject(&self) -> ObjectKey {
        self.budgets.first().copied().unwrap_or(self.owner)
    }
}

/// Why something that goes wrong does not fail the drill.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Excuse {
    NotChosen,
    InBaseline,
    /// The budget is shut only until pods come back whose placement cannot be simulated.
    Unknown,
    /// It is outside the namespace or the labels that were asked about.
    OutOfScope,
}

#[derive(Debug, Clone)]
pub struct Impact {
    pub key: ObjectKey,
    pub desired: u32,
    pub ready_before: u32,
    /// At the worst moment.
    pub ready_during: Span,
    pub ready_after: Span,
    pub intent: Intent,
    /// Why this fails the drill.
    pub failure: Option<Failure>,
    /// It would fail the drill, but for the baseline.
    pub is_known: bool,
    /// Seconds from a loss until its last replacement pod is created and can start; `None` for a drain, or never.
    pub recovers_after: Option<u32>,
    /// In a drain: the cordon does not keep its replacement pods off the node.
    pub tolerates_cordon: bool,
    /// A full drill has two impacts for each pod of the cluster, and few of them have any.
    pub(super) trouble: Option<Box<Trouble>>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Trouble {
    pub harms: Vec<Failure>,
    pub problems: Vec<Problem>,
    pub unknown: Option<String>,
    pub state_loss: Vec<StateLoss>,
}

impl Trouble {
    pub fn if_any(self) -> Option<Box<Self>> {
        let is_none =
            self.harms.is_empty() && self.problems.is_empty() && self.unknown.is_none() && self.state_loss.is_empty();
        (!is_none).then(|| Box::new(self))
    }
}

impl Impact {
    /// All that befalls it, whether or not that fails the drill, the worst first.
    pub fn harms(&self) -> &[Failure] {
        self.trouble.as_ref().map_or(&[], |trouble| &trouble.harms)
    }

    /// Why pods cannot come back.
    pub fn problems(&self) -> &[Problem] {
        self.trouble.as_ref().map_or(&[], |trouble| &trouble.problems)
    }

    /// What outside the model places its replacement pods. `ready_after` then spans both outcomes.
    pub fn unknown(&self) -> Option<&str> {
        self.trouble.as_ref()?.unknown.as_deref()
    }

    pub fn state_loss(&self) -> &[StateLoss] {
        self.trouble.as_ref().map_or(&[], |trouble| &trouble.state_loss)
    }
}

/// From the mildest to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Failure {
    /// Its only replica is away for a time.
    Gap,
    /// Fewer serve than `min-serving` asks for.
    BelowMinimum { required: u32 },
    /// It stays short.
    CannotRecover,
    /// A StatefulSet of three or more drops to half or fewer.
    LostMajority,
    /// It wants two or more replicas and drops to none, or it ends with none.
    Outage,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Moment {
    pub seconds: u32,
    pub event: String,
}

/// A weakness that shows without any failure.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Concentration {
    /// `stateful-on-one-node`, `stateful-in-one-zone` or `pool-of-one`.
    pub id: &'static str,
    pub message: String,
    pub nodes: Vec<Name>,
    pub workloads: Vec<ObjectKey>,
}
