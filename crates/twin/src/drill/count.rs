//! The scenarios, or the workloads within one, that counting settles.

use std::cell::Cell;

use objects::change::Origin;
use objects::workload::Replacement;

use super::answer::{Blocked, ScenarioKind};
use super::case::{Case, Fate, Outcome, blocker};
use super::roster::Hit;
use super::stranded;
use crate::admission::quota::Ledger;
use crate::answer::{Cause, Problem, Span};
use crate::cluster::storage::Mount;
use crate::cluster::{ClassId, NodeId, Placement, Resident, Status};
use crate::explain;
use crate::explore::proof::{Appraisals, Competitors, Count, Lot, Room, is_within_quota};
use crate::scheduler::{Applicant, Begun, Scheduler};
use crate::sim::eviction_refusal;
use crate::workloads::{PodState, Replica};

/// Naming what is in the way looks at the pods of every node, so past this many the scheduler's message stands alone.
pub const MOST_EXPLAINED: usize = 100;
/// The work that the thorough count may take, for each node of a scenario.
const WORK_PER_NODE: u64 = 5_000;

struct Counter<'a> {
    case: &'a Case<'a>,
    scheduler: &'a Scheduler<'a>,
    competitors: Competitors<'a>,
    /// What the quotas hold once every successor is created.
    ledger: Ledger,
    appraisals: Option<Appraisals>,
    allowance: Cell<u64>,
    explained: usize,
    diagnoses: Begun,
    /// A pod that may not fit may preempt, and then nothing is settled.
    may_preempt: bool,
}

pub fn settle(case: &Case<'_>, placement: &mut Placement) -> Outcome {
    let Case { overlay, script, .. } = case;
    let mut outcome = Outcome::open(case);
    case.outage.strike(placement);
    if script.kind == ScenarioKind::Lose {
        for pod in case.pods() {
            placement.update(Resident {
                status: case.eviction(pod).map_or(Status::Unready, |_| Status::Terminating),
                ..*pod
            });
        }
    }
    let is_overdue = |pod: &Resident| overlay.cluster.pod(pod.pod).is_some_and(|pod| overlay.cluster.is_overdue(pod));
    let is_dying = |node: NodeId| {
        overlay.nodes().silent[node]
            || placement.residents(node).iter().any(|pod| pod.is_terminating() && is_overdue(pod))
    };
    let is_simple_drain = script.kind == ScenarioKind::Drain && matches!(script.nodes[..], [node] if !is_dying(node));
    let drains_nothing = case.outage.waves.iter().all(|wave| wave.drain.is_empty());

    let mut counter = Counter::new(case);
    for pod in others_to_place(case) {
        if !counter.may_preempt && counter.can_preempt(pod.class) {
            counter.room(placement, pod.class, pod.slot.node());
        }
    }
    for (at, hit) in case.hits.iter().enumerate() {
        outcome.fates[at] = if hit.entry.is_daemon {
            daemons(case, hit)
        } else if counter.may_preempt {
            None
        } else if script.is_loss() {
            counter.loss(placement, hit)
        } else if drains_nothing {
            Some(Fate::untouched(hit.entry))
        } else if is_simple_drain {
            counter.drain(placement, hit, &mut outcome)
        } else {
            None
        };
    }
    // In a drain, one workload's trouble can close a budget that another shares.
    if counter.may_preempt || (!script.is_loss() && !outcome.is_settled()) {
        let priority = |class: ClassId| overlay.class(class).priority;
        let highest = counter.competitors.lots.iter().flat_map(|lot| &lot.classes).map(|class| priority(*class)).max();
        for (fate, hit) in outcome.fates.iter_mut().zip(&case.hits) {
            if !hit.entry.is_daemon || Some(priority(hit.pods[0].class)) < highest {
                *fate = None;
            }
        }
    }
    outcome
}

/// The pods that come to the scheduler whatever the scenario: those that wait, and the successors of terminating ones.
fn others_to_place<'a>(case: &'a Case<'_>) -> impl Iterator<Item = &'a Replica> {
    case.roster.moving.iter().filter(|pod| match pod.state {
        PodState::Pending => true,
        PodState::Terminating => case.overlay.class(pod.class).replacement != Replacement::Never,
        _ => false,
    })
}

/// A daemon stays through a drain and goes with its node. One that is waiting, or being replaced, may get its place meanwhile.
fn daemons(case: &Case<'_>, hit: &Hit<'_>) -> Option<Fate> {
    if case.script.kind == ScenarioKind::Upgrade {
        return None;
    }
    let pods = &hit.entry.workload.pods;
    let left = if case.script.is_loss() { hit.ready_elsewhere() } else { hit.entry.ready };
    let coming: u32 =
        [PodState::Pending, PodState::Starting, PodState::Terminating].map(|state| pods.count(state)).iter().sum();
    let after = Span { min: left, max: left + coming };
    Some(Fate { during: Span::exactly(left), after, ..Fate::default() })
}

impl<'a> Counter<'a> {
    fn new(case: &'a Case<'a>) -> Self {
        let plane = case.roster.plane;
        let replaced: Vec<_> = case.pods().filter(|pod| case.is_replaced(pod)).map(|pod| pod.class).collect();
        let mut lots: Vec<_> =
            replaced.chunk_by(|a, b| a == b).map(|same| Lot::of(same[0], same.len() as u32)).collect();
        lots.extend(others_to_place(case).map(|pod| Lot::of(pod.class, 1)));
        Self {
            case,
            scheduler: &plane.scheduler,
            competitors: Competitors::new(&plane.scheduler, lots),
            // Whether a pod is gone or overdue, quota forgets it in the end, and its successor takes just as much.
            ledger: plane.baseline.ledger.clone(),
            appraisals: (case.script.nodes.len() > 8).then(Appraisals::default),
            allowance: Cell::new(WORK_PER_NODE * case.script.nodes.len() as u64),
            explained: 0,
            diagnoses: Begun::default(),
            may_preempt: false,
        }
    }

    /// Whether its replacements are created and start as soon as they have a node.
    fn is_plain(&self, placement: &Placement, hit: &Hit<'_>) -> bool {
        let is_loss = self.case.script.is_loss();
        let workload = &hit.entry.workload;
        let is_whole = workload.controller.copies_pods() || hit.entry.ready == workload.desired;
        let is_free = |pod: &Resident| {
            let is_uncontested = |mount: &Mount| {
                placement.pods_of(&mount.sharers).all(|holder| holder.pod == pod.pod && !is_loss)
                    && mount.sharers.iter().map(|class| self.competitors.count(*class)).sum::<u64>() <= 1
            };
            let rules = &self.scheduler.constraints(pod.class).nodes;
            self.case
                .overlay
                .claims(pod.class)
                .iter()
                .filter(|mount| mount.one_node || mount.one_pod)
                .all(is_uncontested)
                && is_within_quota(&self.case.roster.plane.quotas, &self.ledger, pod.class)
                && self.case.outage.refusal(pod.class).is_none()
                && !rules.tolerates_loss
                && (is_loss || !rules.tolerates_cordon)
        };
        let mut replaced = hit.pods.iter().filter(|pod| self.case.is_replaced(pod));
        hit.entry.is_steady && replaced.all(|pod| is_whole && pod.status == Status::Ready && is_free(pod))
    }

    fn can_preempt(&self, class: ClassId) -> bool {
        self.scheduler.class(class).priority > self.case.roster.lowest_priority
            && self.scheduler.may_preempt(class)
            && !self.scheduler.reach(class).nodes.is_empty()
    }

    fn room(&mut self, placement: &mut Placement, class: ClassId, target: Option<NodeId>) -> Room {
        let Case { script, roster, .. } = self.case;
        let can_preempt = self.can_preempt(class);
        let count = Count {
            scheduler: self.scheduler,
            competitors: &self.competitors,
            class,
            is_unsettled: &|other| !script.is_loss() && self.competitors.count(other) > 0,
            preempts: false,
            is_final: script.is_loss() && roster.supply.is_empty() && !can_preempt,
            may_grow: !roster.supply.is_empty(),
            appraisals: self.appraisals.as_ref(),
            allowance: &self.allowance,
        };
        let room = count.room(placement, target);
        self.may_preempt |= can_preempt && room != Room::ForAll;
        room
    }

    fn loss(&mut self, placement: &mut Placement, hit: &Hit<'_>) -> Option<Fate> {
        let left = Span::exactly(hit.ready_elsewhere());
        let mut fate = Fate { during: left, after: left, ..Fate::default() };
        let replaced: Vec<_> = hit.pods.iter().filter(|pod| self.case.is_replaced(pod)).collect();
        let mut is_settled = self.is_plain(placement, hit);
        for same in replaced.chunk_by(|a, b| a.class == b.class) {
            let class = same[0].class;
            let wanted = same.len() as u32;
            match self.room(placement, class, None) {
                Room::ForAll => fate.after = Span::exactly(fate.after.min + wanted),
                // An ordered StatefulSet creates nothing after a pod that is stuck.
                Room::Exactly(placed) if is_settled && hit.entry.workload.controller.copies_pods() => {
                    fate.after = Span::exactly(fate.after.min + placed);
                    fate.problems.push(self.unschedulable(placement, class, placed, wanted));
                }
                _ => is_settled = false,
            }
        }
        fate.problems.extend(stranded::problem(self.case, hit));
        is_settled.then_some(fate)
    }

    fn unschedulable(&mut self, placement: &mut Placement, class: ClassId, placed: u32, wanted: u32) -> Problem {
        let scheduler = self.scheduler;
        let mut problem = unplaced(wanted.saturating_sub(placed), None);
        self.explained += 1;
        let is_in_full = self.explained <= MOST_EXPLAINED;
        let pod = Applicant::of(class);
        placement.try_out(|placement| {
            for _ in 0..placed {
                let Some(&node) = scheduler.feasible_sample(placement, pod, 0, 1).first() else { break };
                placement.add(Resident::phantom(class, node), scheduler.class(class));
            }
            let diagnosis = scheduler.diagnose_one_of_many(placement, class, &mut self.diagnoses);
            if is_in_full {
                problem.obstacles = explain::obstacles(scheduler, placement, class, &diagnosis);
            }
            if let Some(message) = diagnosis.message(scheduler, placement, pod) {
                problem.message = message;
            }
        });
        explain::root_fields(&scheduler.class(class).owner, &mut problem.obstacles);
        problem
    }

    fn drain(&mut self, placement: &mut Placement, hit: &Hit<'_>, outcome: &mut Outcome) -> Option<Fate> {
        let overlay = self.case.overlay;
        if !self.is_plain(placement, hit) {
            return None;
        }
        let mut at_once = 0;
        let mut spent = Vec::new();
        for same in hit.pods.chunk_by(|a, b| a.class == b.class) {
            let budgets = overlay.budgets(same[0].class);
            // A budget opens, or opens wider, when a pod of it gets ready.
            if self.case.roster.moving.iter().any(|pod| budgets.iter().any(|budget| budget.covers(pod.class))) {
                return None;
            }
            if eviction_refusal(overlay, placement, &same[0]).is_some() {
                outcome.blocked = Blocked::Always;
                outcome.blockers.extend(same.iter().map(|pod| blocker(overlay, placement, pod)));
            } else if self.room(placement, same[0].class, None) == Room::ForAll {
                let mut going = same.len();
                if let Some(budget) = budgets.first() {
                    let used = spent.iter().filter(|key| **key == budget.key).count();
                    going = going.min((budget.disruptions_allowed(placement) as usize).saturating_sub(used));
                    spent.extend(std::iter::repeat_n(budget.key, going));
                }
                at_once += going as u32;
            } else {
                return None;
            }
        }
        let ready = hit.entry.ready;
        Some(Fate { during: Span { min: ready - at_once, max: ready - at_once.min(1) }, ..Fate::untouched(hit.entry) })
    }
}

pub fn unplaced(pods: u32, message: Option<String>) -> Problem {
    let message = message.unwrap_or_else(|| "no node takes them".to_owned());
    Problem { cause: Cause::Unschedulable, pods, message, obstacles: Vec::new(), origin: Origin::Introduced }
}
