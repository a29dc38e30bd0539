//! A run described so that a slightly different change can be led the same way: who acted, on what, and where.

use std::mem::discriminant;

use objects::ObjectKey;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::sampler::Sampler;
use crate::cluster::{NodeId, WorkloadId};
use crate::sim::{Actor, Move, Path, Run, Shortcuts, Sim};
use crate::workloads::{Decision, NewPod, Slot};

#[derive(Debug, Clone)]
pub struct Guide {
    pub shortcuts: Shortcuts,
    hints: Vec<Hint>,
}

#[derive(Debug, Clone)]
enum Hint {
    /// The next step is applied.
    Order,
    Act(Act),
}

#[derive(Debug, Clone)]
struct Act {
    /// The workload, and the step that applies it.
    of: (ObjectKey, Option<usize>),
    actor: Actor,
    nodes: SmallVec<[NodeId; 2]>,
    /// Whose pod the scheduler took up, and which.
    pod: Option<(ObjectKey, Slot, u16)>,
    decision: Option<Decision>,
}

impl Guide {
    pub fn of<'a>(sim: &'a Sim<'a>, path: &Path) -> Self {
        let mut run = Run::new(sim, path.shortcuts, &[]);
        let mut hints = Vec::new();
        for next in &path.moves {
            hints.extend(hint(&run, next));
            run.apply(next);
        }
        Self { shortcuts: path.shortcuts, hints }
    }

    /// Makes each move that is still possible, or the nearest to it that the same actor can make.
    pub fn lead(&self, sampler: &mut Sampler<'_>) {
        let sim = sampler.run.sim;
        let ids: FxHashMap<_, _> =
            sim.ids().map(|id| ((sim.workloads[id].key, sim.workloads[id].applied_by), id)).collect();
        for hint in &self.hints {
            let next = match hint {
                Hint::Order => sampler.run.orders().into_iter().next(),
                Hint::Act(act) => ids.get(&act.of).and_then(|id| act.imitate(sampler, *id)),
            };
            if let Some(next) = next {
                sampler.impose(next);
            }
        }
        sampler.chooser.wish.clear();
    }
}

fn identity(sim: &Sim<'_>, pod: NewPod) -> (ObjectKey, Slot, u16) {
    (sim.overlay.class(pod.class).owner, pod.slot, pod.revision)
}

fn hint(run: &Run<'_>, next: &Move) -> Option<Hint> {
    let act = |id: WorkloadId, actor| {
        let workload = &run.sim.workloads[id];
        Act { of: (workload.key, workload.applied_by), actor, nodes: SmallVec::new(), pod: None, decision: None }
    };
    if let Move::Decide { workload, decision } = next {
        let is_missing = |pod: &NewPod| run.missing(*workload).iter().any(|(missing, _)| missing == pod);
        let is_creator = *decision == Decision::GiveUp || matches!(decision, Decision::Create(pod) if is_missing(pod));
        let nodes = match decision {
            Decision::Delete(batch) => {
                batch.iter().filter_map(|at| run.pods(*workload).all()[*at as usize].node).collect()
            }
            _ => SmallVec::new(),
        };
        let actor = if is_creator { Actor::Creator } else { Actor::Controller };
        return Some(Hint::Act(Act { nodes, decision: Some(decision.clone()), ..act(*workload, actor) }));
    }
    let Some((actor, place)) = next.on_pod() else {
        return (!matches!(next, Move::Grow(_))).then_some(Hint::Order);
    };
    let node = match next {
        Move::Bind { node, .. } | Move::Preempt { node, .. } => *node,
        _ => run.pod(place).node,
    };
    let pod = Some(identity(run.sim, run.pod(place).successor()));
    Some(Hint::Act(Act { nodes: node.into_iter().collect(), pod, ..act(place.workload, actor) }))
}

impl Act {
    fn imitate(&self, Sampler { run, chooser, .. }: &mut Sampler<'_>, id: WorkloadId) -> Option<Move> {
        // The run that it follows may have had spares that this one lacks.
        chooser.wish =
            self.nodes.iter().copied().filter(|node| node.index() < run.sim.overlay.nodes().count()).collect();
        let mut offers = if self.actor == Actor::Scheduler {
            let pending = run.pending(id, chooser);
            let same = pending.iter().find(|place| Some(identity(run.sim, run.pod(**place).successor())) == self.pod);
            let place = *same.or(pending.first())?;
            run.placements(place, chooser)
        } else {
            run.offers(self.actor, id, chooser)
        };
        if let Some(wanted) = &self.decision {
            let decision_of = |next: &Move| match next {
                Move::Decide { decision, .. } => Some(decision.clone()),
                _ => None,
            };
            if let Some(same) = offers.iter().position(|next| decision_of(next).as_ref() == Some(wanted)) {
                return Some(offers.swap_remove(same));
            }
            offers.retain(|next| decision_of(next).is_some_and(|own| discriminant(&own) == discriminant(wanted)));
        }
        chooser.narrow_to_wish(&mut offers, |next| next.on_pod().and_then(|(_, place)| run.pod(place).node));
        offers.pop()
    }
}
