//! Every order and every tie, depth first, visiting each state once.

use std::ops::ControlFlow;

use objects::workload::Replacement;
use rustc_hash::FxHashSet;

use super::effort::Effort;
use super::survey::Survey;
use crate::choice::Chooser;
use crate::cluster::WorkloadId;
use crate::sim::{Actor, Move, Run, Shortcuts, Sim, State};
use crate::workloads::PodState;

/// Progress is told, and a wish to stop is seen, after this much work.
const WORK_BETWEEN_LOOKS: u64 = 200_000;

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub sim: &'a Sim<'a>,
    pub survey: &'a Survey,
    /// The workloads that act. The others wait.
    pub acting: &'a [WorkloadId],
    pub shortcuts: Shortcuts,
    pub ignores_scores: bool,
    pub allowance: u64,
    pub effort: Effort<'a>,
}

/// Where a search has got to.
pub enum Visit<'a, 'r> {
    /// A state in which nothing more can happen, for the first time.
    End(&'r Run<'a>, &'r [Move]),
    /// A state that was reached before, by other moves.
    Known(&'r Run<'a>),
}

/// A state, and the moves from it that are still to be followed.
struct Fork {
    state: State,
    mark: usize,
    depth: usize,
    moves: Vec<Move>,
}

impl<'a> Search<'a> {
    /// Whether no state was left out, and the work that it took.
    pub fn run(&self, mut visit: impl FnMut(Visit<'a, '_>) -> ControlFlow<()>) -> (bool, u64) {
        let mut run = self.survey.begin(self.sim, self.shortcuts);
        let mut chooser = Chooser::default();
        chooser.ignores_scores = self.ignores_scores;
        let mut seen = FxHashSet::default();
        let mut forks = Vec::<Fork>::new();
        let mut path = Vec::new();
        let mut reported = 0;
        let is_complete = loop {
            let pods: usize = self.acting.iter().map(|id| 4 + run.pods(*id).all().len()).sum();
            chooser.charge(12 + pods + self.sim.workloads.len() / 4);
            if chooser.work > reported + WORK_BETWEEN_LOOKS {
                self.effort.report(chooser.work - reported);
                reported = chooser.work;
                chooser.is_cut |= self.effort.is_cancelled();
            }
            let is_new = seen.insert(self.survey.symmetry.fingerprint(&run, self.acting));
            let moves = if is_new { self.moves(&mut run, &mut chooser) } else { Vec::new() };
            if chooser.is_cut || chooser.work > self.allowance {
                break false;
            }
            if !moves.is_empty() {
                let state = std::mem::take(&mut run.state);
                forks.push(Fork { state, mark: run.placement.mark(), depth: path.len(), moves });
            } else if visit(if is_new { Visit::End(&run, &path) } else { Visit::Known(&run) }).is_break() {
                break false;
            }

            let Some(fork) = forks.last_mut() else { break true };
            let Some(next) = fork.moves.pop() else { break false };
            run.placement.undo_to(fork.mark);
            path.truncate(fork.depth);
            if fork.moves.is_empty() {
                run.state = std::mem::take(&mut fork.state);
                forks.pop();
            } else {
                run.state.clone_from(&fork.state);
            }
            run.apply(&next);
            run.touched.clear();
            path.push(next);
        };
        (is_complete, chooser.work)
    }

    fn moves(&self, run: &mut Run<'_>, chooser: &mut Chooser) -> Vec<Move> {
        let mut moves = run.orders();
        for &id in self.acting {
            for actor in Actor::ALL {
                moves.append(&mut run.offers(actor, id, chooser));
            }
        }
        if self.shortcuts.leave_in_any_order && self.is_all_placed(run) {
            let is_leaving = |next: &Move| matches!(next, Move::Leave(_) | Move::Terminate(_));
            if let Some(at) = moves.iter().position(is_leaving) {
                return vec![moves.swap_remove(at)];
            }
        }
        if !moves.is_empty() || self.acting.len() < self.sim.workloads.len() {
            return moves;
        }
        let growth = run.growth(chooser);
        if growth.is_empty() { Vec::from_iter(run.giving_up()) } else { growth }
    }

    /// Whether no pod is left to create or place, now or later.
    fn is_all_placed(&self, run: &Run<'_>) -> bool {
        let is_placed = |id: &WorkloadId| {
            let workload = &self.sim.workloads[*id];
            let pods = run.pods(*id);
            let is_replaced_later = || {
                let terminating = pods.all().iter().filter(|pod| pod.state == PodState::Terminating);
                let mut copied = terminating.filter(|pod| workload.copies(pods, pod));
                copied.any(|pod| self.sim.overlay.class(pod.class).replacement == Replacement::WhenGone)
            };
            pods.count(PodState::Pending) + pods.count(PodState::Starting) == 0
                && workload.shortfall(pods) == 0
                && !is_replaced_later()
                && run.missing(*id).is_empty()
        };
        self.sim.outage.waves.is_empty() && !run.state.is_open.contains(&false) && self.acting.iter().all(is_placed)
    }
}
