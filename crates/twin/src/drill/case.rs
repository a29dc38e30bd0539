//! One scenario as it begins, and what is known of it so far.

use objects::workload::{Kind, Replacement};

use super::answer::{Blocked, Blocker, ScenarioKind};
use super::lifecycle::Lifecycle;
use super::roster::{Entry, Hit, Roster};
use super::script::Script;
use super::webhooks;
use crate::answer::{Evidence, NewNodes, Problem, Span};
use crate::cluster::{NodeId, Overlay, Placement, Resident, Status};
use crate::sim::{EvictionRefusal, Outage, Wave, eviction_refusal};
use crate::words::{count, list};

/// What becomes of one workload.
#[derive(Debug, Clone, Default)]
pub struct Fate {
    pub during: Span,
    pub after: Span,
    pub problems: Vec<Problem>,
    /// It recovers only if something that is not known holds.
    pub unknown: Option<String>,
}

impl Fate {
    pub fn untouched(entry: &Entry) -> Self {
        Self { during: Span::exactly(entry.ready), after: Span::exactly(entry.ready), ..Self::default() }
    }
}

pub struct Outcome {
    /// By hit; `None` while it is not settled.
    pub fates: Vec<Option<Fate>>,
    /// Of workloads with no pod on its nodes, whose pods a replacement may preempt.
    pub victims: Vec<(Vec<Resident>, Fate)>,
    pub evidence: Evidence,
    pub blocked: Blocked,
    pub blockers: Vec<Blocker>,
    pub nodes_needed: Vec<NewNodes>,
    /// What simulating it took.
    pub work: u64,
}

impl Outcome {
    pub fn open(case: &Case<'_>) -> Self {
        Self {
            fates: vec![None; case.hits.len()],
            victims: Vec::new(),
            evidence: Evidence::Proved,
            blocked: Blocked::Never,
            blockers: Vec::new(),
            nodes_needed: Vec::new(),
            work: 0,
        }
    }

    pub fn is_settled(&self) -> bool {
        self.fates.iter().all(Option::is_some)
    }
}

pub struct Case<'a> {
    pub roster: &'a Roster<'a>,
    pub overlay: &'a Overlay<'a>,
    pub script: &'a Script,
    pub hits: Vec<Hit<'a>>,
    pub outage: Outage,
    /// For a loss.
    pub lifecycle: Option<Lifecycle>,
    /// Pods with no controller, for which kubectl refuses to drain their nodes at all.
    pub bare: Vec<Resident>,
}

impl<'a> Case<'a> {
    pub fn new(roster: &'a Roster<'a>, script: &'a Script, placement: &Placement) -> Result<Self, String> {
        let overlay = roster.plane.overlay;
        let residents = || script.nodes.iter().flat_map(|node| placement.residents(*node)).copied();
        let mut bare: Vec<_> =
            residents().filter(|pod| !script.is_loss() && overlay.class(pod.class).controller.is_none()).collect();
        bare.sort_unstable_by_key(|pod| pod.pod);
        let can_drain = |node: &&NodeId| bare.iter().all(|pod| pod.node != **node);
        let mut outage = Outage { loses_zone: script.is_zone, ..Outage::default() };
        match script.kind {
            ScenarioKind::Lose => outage.lost.clone_from(&script.nodes),
            ScenarioKind::Delete => {
                outage.lost.clone_from(&script.nodes);
                outage.is_deleted = true;
                outage.vanished = residents().collect();
                outage.vanished.sort_unstable_by_key(|pod| pod.pod);
            }
            ScenarioKind::Drain => {
                outage.cordoned.clone_from(&script.nodes);
                let drained = script.nodes.iter().filter(can_drain);
                outage.waves = drained.map(|node| Wave { drain: vec![*node], ..Wave::default() }).collect();
            }
            ScenarioKind::Upgrade => outage = upgrade(script),
        }
        outage.times_out = script.is_campaign;
        let lifecycle = script.is_loss().then(|| Lifecycle::of(overlay, script));
        let mut case =
            Self { roster, overlay, script, hits: roster.hits(placement, &script.nodes)?, outage, lifecycle, bare };
        case.outage.refused = webhooks::refused(roster, script, placement, case.pods(), |pod| case.is_replaced(pod));
        Ok(case)
    }

    /// Those on its nodes.
    pub fn pods(&self) -> impl Iterator<Item = &Resident> + Clone {
        self.hits.iter().flat_map(|hit| &hit.pods)
    }

    /// When a pod on a lost node is deleted; `None` for never.
    pub fn eviction(&self, pod: &Resident) -> Option<u32> {
        self.lifecycle.as_ref()?.eviction(self.overlay.class(pod.class), pod.node)
    }

    /// Whether a pod on one of its nodes gets a successor.
    pub fn is_replaced(&self, pod: &Resident) -> bool {
        let class = self.overlay.class(pod.class);
        match (self.script.kind, class.replacement) {
            (_, Replacement::Never) => false,
            _ if class.is_daemon => false,
            (ScenarioKind::Lose, replacement) => replacement == Replacement::AtOnce && self.eviction(pod).is_some(),
            _ => true,
        }
    }
}

impl Hit<'_> {
    /// How many of the workload's pods serve on other nodes.
    pub fn ready_elsewhere(&self) -> u32 {
        self.entry.ready.saturating_sub(self.pods.iter().filter(|pod| pod.status == Status::Ready).count() as u32)
    }
}

/// Replaces the nodes, `surge` at a time. With no surge, a node is replaced only once it is gone.
fn upgrade(script: &Script) -> Outage {
    let batches = script.nodes.chunks(script.surge.max(1)).zip(script.replacements.chunks(script.surge.max(1)));
    let (mut waves, mut next) = (Vec::new(), Wave::default());
    for (old, new) in batches {
        let (early, late) = if script.surge > 0 { (new, &[][..]) } else { (&[][..], new) };
        next.add.extend(early);
        waves.push(Wave { drain: old.to_vec(), ..next });
        next = Wave { remove: old.to_vec(), add: late.to_vec(), drain: Vec::new() };
    }
    waves.push(next);
    Outage { waves, ..Outage::default() }
}

/// Why a drain cannot get rid of this pod, at a moment when nothing more will happen.
pub fn blocker(overlay: &Overlay<'_>, placement: &Placement, pod: &Resident) -> Blocker {
    let name = overlay.pod_name(pod.pod, pod.class);
    let budgets = overlay.budgets(pod.class);
    let message = match (eviction_refusal(overlay, placement, pod), budgets) {
        (Some(EvictionRefusal::NoBudget), [budget]) if budget.countable => {
            let healthy = count(budget.healthy(placement) as usize, "healthy pod");
            format!(
                "{} ({}) has {healthy} and needs {}, so it never lets {name} go",
                budget.key, budget.rule, budget.required
            )
        }
        (Some(EvictionRefusal::NoBudget), [budget]) => {
            format!(
                "{} ({}) cannot tell how many pods there should be, so it never lets {name} go",
                budget.key, budget.rule
            )
        }
        (Some(_), _) => format!(
            "{} all cover {name}, and the Eviction API refuses a pod with more than one budget; narrow a selector",
            list(budgets.iter().map(|budget| budget.key))
        ),
        (None, _) => format!("{name} never finishes terminating"),
    };
    let class = overlay.class(pod.class);
    Blocker {
        pod: Kind::Pod.key(&class.namespace, &name),
        owner: class.owner,
        node: overlay.nodes().name(pod.node),
        budgets: budgets.iter().map(|budget| budget.key).collect(),
        message,
        excuse: None,
    }
}
