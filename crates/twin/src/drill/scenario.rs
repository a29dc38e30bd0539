//! One scenario, from its script to its answer.

use std::collections::BTreeSet;

use objects::ObjectKey;
use objects::api::LabelSelector;
use objects::config::Intent;

use super::lifecycle::Lifecycle;
use super::roster::{Entry, Hit, Roster};
use super::script::Script;
use super::{Blocked, Blocker, Failure, Impact, Scenario, ScenarioKind, count, simulate};
use crate::answer::{Evidence, NewNodes, Problem, Span};
use crate::explore::Budget;
use crate::model::{Board, NodeId, Replacement, Resident, Scene, Standing};
use crate::sim::{EvictionRefusal, Outage, Wave, eviction_refusal};
use crate::words::{count as counted, list};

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
    pub evidence: Evidence,
    pub blocked: Blocked,
    pub blockers: Vec<Blocker>,
    pub nodes_needed: Vec<NewNodes>,
}

/// A scenario as it begins.
pub struct Case<'a> {
    pub roster: &'a Roster<'a>,
    pub script: &'a Script,
    pub hits: Vec<Hit<'a>>,
    pub outage: Outage,
    /// For a loss.
    pub lifecycle: Option<Lifecycle>,
    /// Pods with no controller, for which kubectl refuses to drain their nodes at all.
    pub bare: Vec<Resident>,
}

impl<'a> Case<'a> {
    pub fn new(roster: &'a Roster<'a>, script: &'a Script, board: &Board) -> Result<Self, String> {
        let (scene, hits) = (roster.scene, roster.hits(board, &script.nodes)?);
        let residents = || script.nodes.iter().flat_map(|node| board.residents(*node)).copied();
        let mut bare: Vec<_> =
            residents().filter(|pod| !script.is_loss() && scene.class(pod.class).controller.is_none()).collect();
        bare.sort_unstable_by_key(|pod| pod.pod);
        let can_drain = |node: &NodeId| bare.iter().all(|pod| pod.node != *node);
        let mut outage = Outage::default();
        match script.kind {
            ScenarioKind::Lose => outage.lost.clone_from(&script.nodes),
            ScenarioKind::Delete => {
                outage =
                    Outage { lost: script.nodes.clone(), is_deleted: true, vanished: residents().collect(), ..outage };
                outage.vanished.sort_unstable_by_key(|pod| pod.pod);
            }
            ScenarioKind::Drain => {
                outage.cordoned.clone_from(&script.nodes);
                outage.waves = script
                    .nodes
                    .iter()
                    .copied()
                    .filter(can_drain)
                    .map(|node| Wave { drain: vec![node], ..Wave::default() })
                    .collect();
            }
            ScenarioKind::Upgrade => {
                outage = upgrade(script, script.nodes.iter().take_while(|node| can_drain(node)).count())
            }
        }
        outage.loses_zone = script.is_zone;
        Ok(Self {
            roster,
            script,
            hits,
            outage,
            lifecycle: script.is_loss().then(|| Lifecycle::of(scene, script)),
            bare,
        })
    }

    pub fn eviction(&self, pod: &Resident) -> Option<u32> {
        self.lifecycle.as_ref()?.eviction(self.roster.scene.class(pod.class), pod.node)
    }
}

/// Replaces the first `count` nodes, `surge` at a time. With no surge, a node is replaced only once it is gone.
fn upgrade(script: &Script, count: usize) -> Outage {
    let batches =
        script.nodes[..count].chunks(script.surge.max(1)).zip(script.replacements[..count].chunks(script.surge.max(1)));
    let (mut waves, mut next) = (Vec::new(), Wave::default());
    for (old, new) in batches {
        let (early, late) = if script.surge > 0 { (new, &[][..]) } else { (&[][..], new) };
        next.add.extend(early);
        waves.push(Wave { drain: old.to_vec(), ..next });
        next = Wave { remove: old.to_vec(), add: late.to_vec(), drain: Vec::new() };
    }
    waves.push(next);
    Outage { waves, stops_at_failure: true, ..Outage::default() }
}

pub fn run(roster: &Roster<'_>, script: &Script, budget: Budget) -> Result<Scenario, String> {
    let (scene, mut board) = (roster.scene, roster.scene.twin.board());
    let case = Case::new(roster, script, &board)?;
    let mut outcome = board.try_out(|board| count::settle(&case, board));
    scene.twin.put_back(board);
    if outcome.fates.iter().any(Option::is_none) {
        simulate::settle(&case, &mut outcome, budget);
    }
    for pod in &case.bare {
        let key = scene.class(pod.class).owner;
        let message = format!(
            "{} has no controller, so kubectl refuses to drain {}",
            key.name,
            scene.nodes().get(pod.node).name()
        );
        outcome.blockers.push(Blocker { pod: key, budgets: Vec::new(), message });
        outcome.blocked = Blocked::Always;
    }
    let mut workloads: Vec<_> =
        case.hits.iter().zip(outcome.fates).map(|(hit, fate)| impact(&case, hit, fate.unwrap_or_default())).collect();
    let services_down = services_down(&case, &workloads);
    workloads.sort_by_key(|impact| {
        (std::cmp::Reverse(impact.failure), impact.ready_during.min > 0, impact.ready_after.min >= impact.ready_before)
    });
    let pods = || case.hits.iter().flat_map(|hit| &hit.pods);
    let is_stuck =
        |pod: &&Resident| scene.class(pod.class).owner.kind == "StatefulSet" && script.kind == ScenarioKind::Lose;
    let timeline = case.lifecycle.as_ref().map(|lifecycle| {
        lifecycle.timeline(
            script.nodes.len(),
            pods().filter_map(|pod| case.eviction(pod)),
            pods().filter(is_stuck).count(),
        )
    });
    Ok(Scenario {
        name: script.name.clone(),
        kind: script.kind,
        nodes: script.nodes.iter().filter_map(|node| scene.nodes().name(*node)).collect(),
        group: 0,
        evidence: outcome.evidence,
        blocked: outcome.blocked,
        blockers: outcome.blockers,
        workloads,
        services_down,
        nodes_needed: outcome.nodes_needed,
        timeline: timeline.unwrap_or_default(),
        example: Vec::new(),
        remedies: Vec::new(),
    })
}

fn impact(case: &Case<'_>, hit: &Hit<'_>, Fate { during, mut after, problems, unknown }: Fate) -> Impact {
    let (scene, entry, unit) = (case.roster.scene, hit.entry, &hit.entry.unit);
    if entry.is_daemon && !entry.is_steady {
        // Daemons are not simulated, and one that is waiting may get its place.
        after.max +=
            unit.flock.pods.iter().filter(|pod| pod.stage <= crate::controllers::Stage::Starting).count() as u32;
    }
    let is_moved = during.min < entry.ready && !entry.is_daemon;
    let outside =
        || hit.pods.iter().filter(|_| is_moved).find_map(|pod| scene.constraints(pod.class).outside_model.clone());
    let (unknown, whole) = (unknown.or_else(outside), unit.desired.min(entry.ready));
    let is_short = if unknown.is_some() { after.max } else { after.min } < whole;
    if unknown.is_some() {
        after.min = after.min.min(during.min);
    }
    let failure = match entry.line {
        _ if entry.is_daemon => None,
        _ if is_moved && during.min == 0 && unit.desired > 1 && unit.key.kind != "Job" => Some(Failure::Outage),
        _ if is_short && entry.intent != Intent::Strict => Some(Failure::CannotRecover),
        Some(required) if is_moved && during.min < required => Some(Failure::BelowMinimum { required }),
        _ => None,
    };
    let tolerates_cordon = |pod: &Resident| scene.constraints(pod.class).nodes.tolerates_cordon;
    let is_lost = is_moved || case.script.is_loss();
    Impact {
        key: unit.key,
        desired: unit.desired,
        ready_before: entry.ready,
        ready_during: during,
        ready_after: after,
        intent: entry.intent,
        failure,
        problems,
        unknown,
        state_loss: if is_lost && !entry.is_daemon { entry.state_loss.clone() } else { Vec::new() },
        recovers_after: hit.pods.iter().map(|pod| case.eviction(pod)).max().flatten().filter(|_| is_moved && !is_short),
        tolerates_cordon: is_moved && !case.script.is_loss() && hit.pods.iter().any(tolerates_cordon),
    }
}

/// `impacts` are in the order of the hits.
fn services_down(case: &Case<'_>, impacts: &[Impact]) -> Vec<ObjectKey> {
    let (scene, mut down) = (case.roster.scene, BTreeSet::new());
    let has_dipped = |impact: &Impact| impact.ready_during.min < impact.ready_before;
    let may_empty = |hit: &Hit<'_>, impact: &Impact| {
        has_dipped(impact)
            && (impact.ready_during.min == 0 || scene.class(hit.pods[0].class).replacement() == Replacement::WhenGone)
    };
    let suspects: Vec<_> =
        case.hits.iter().zip(impacts).filter(|(hit, impact)| !hit.entry.is_daemon && may_empty(hit, impact)).collect();
    if suspects.is_empty() {
        return Vec::new();
    }
    let emptied: BTreeSet<_> =
        impacts.iter().filter(|impact| impact.ready_during.min == 0).map(|impact| impact.key).collect();
    let board = scene.twin.board();
    for (hit, _) in suspects {
        for service in
            hit.pods.chunk_by(|a, b| a.class == b.class).flat_map(|same| scene.services(scene.class(same[0].class)))
        {
            let classes = scene
                .select(Some(service.metadata.namespace), &LabelSelector::of(service.spec.selector).requirements());
            let serving: Vec<_> = board.members(&classes).filter(|pod| pod.standing == Standing::Ready).collect();
            let is_alone = case.script.is_loss() || serving.len() == 1;
            let goes = |pod: &&Resident| {
                emptied.contains(&scene.class(pod.class).owner) || (is_alone && case.script.nodes.contains(&pod.node))
            };
            if !serving.is_empty() && serving.iter().all(goes) {
                down.insert(ObjectKey::new("Service", &service.metadata.namespace, &service.metadata.name));
            }
        }
    }
    scene.twin.put_back(board);
    down.into_iter().collect()
}

/// Why a drain cannot get rid of this pod, at a moment when nothing more will happen.
pub fn blocker(scene: &Scene<'_>, board: &Board, pod: &Resident, name: objects::Name) -> Blocker {
    let budgets = scene.budgets(pod.class);
    let message = match (eviction_refusal(scene, board, pod), budgets) {
        (Some(EvictionRefusal::NoBudget), [budget]) if budget.countable => {
            let healthy = counted(budget.healthy(board) as usize, "healthy pod");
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
            "{} all cover {name}, and the Eviction API refuses a pod with more than one budget",
            list(budgets.iter().map(|budget| budget.key))
        ),
        (None, _) => format!("{name} never finishes terminating"),
    };
    let pod = ObjectKey::new("Pod", &scene.class(pod.class).namespace, &name);
    Blocker { pod, budgets: budgets.iter().map(|budget| budget.key).collect(), message }
}
