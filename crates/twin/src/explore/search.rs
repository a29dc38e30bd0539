//! Every order and every tie, depth first, visiting each state once.

use rustc_hash::FxHashSet;

use super::{Findings, Survey};
use crate::controllers::{Decision, Stage};
use crate::sim::{Act, Actor, Picker, Run, Sim, State};

pub struct Search<'a> {
    pub sim: &'a Sim<'a>,
    pub survey: &'a Survey,
    /// Those that act. The others wait.
    pub units: &'a [usize],
    pub ignores_scores: bool,
    pub allowance: u64,
}

/// A state, and the acts from it that are still to be followed.
struct Fork {
    state: State,
    mark: usize,
    depth: usize,
    acts: Vec<Act>,
}

impl Search<'_> {
    /// Calls `at_end` for each distinct state in which nothing more can happen. True when none was left out.
    pub fn run(&self, findings: &mut Findings, mut at_end: impl FnMut(&mut Findings, &Run<'_, '_>, &[Act])) -> bool {
        let mut board = self.sim.scene.twin.board();
        let state = self.survey.begin(self.sim, &mut board);
        let mut run = Run::new(self.sim, &mut board, state, false);
        let mut picker = Picker::default();
        picker.ignores_scores = self.ignores_scores;
        let (mut seen, mut forks, mut path) = (FxHashSet::default(), Vec::<Fork>::new(), Vec::new());
        let is_complete = loop {
            picker.work += 20 + 2 * run.state.flocks.iter().map(|flock| 4 + flock.pods.len() as u64).sum::<u64>();
            if seen.insert(self.survey.symmetry.fingerprint(&run)) {
                let acts = self.acts(&mut run, &mut picker);
                if picker.is_cut || picker.work > self.allowance {
                    break false;
                }
                match acts.is_empty() {
                    true => at_end(findings, &run, &path),
                    false => forks.push(Fork {
                        state: std::mem::take(&mut run.state),
                        mark: run.board.mark(),
                        depth: path.len(),
                        acts,
                    }),
                }
            } else {
                findings.record_low_points(&run.state);
            }
            let Some(fork) = forks.last_mut() else { break true };
            let Some(act) = fork.acts.pop() else { break false };
            run.board.undo_to(fork.mark);
            path.truncate(fork.depth);
            if fork.acts.is_empty() {
                run.state = std::mem::take(&mut fork.state);
                forks.pop();
            } else {
                run.state.clone_from(&fork.state);
            }
            run.apply(&act);
            path.push(act);
        };
        self.sim.scene.twin.put_back(board);
        is_complete
    }

    fn acts(&self, run: &mut Run<'_, '_>, picker: &mut Picker<'_>) -> Vec<Act> {
        let mut acts = Vec::new();
        for &unit in self.units {
            Actor::ALL.into_iter().for_each(|actor| acts.append(&mut run.offers(actor, unit, picker)));
        }
        if self.is_all_placed(run) {
            // Nothing is left to schedule, so the order in which the old pods go cannot matter.
            let leaving = acts.iter().position(|act| matches!(act, Act::Leave { .. } | Act::Terminate { .. }));
            let last_resize =
                || acts.iter().rposition(|act| matches!(act, Act::Decide { decision: Decision::Resize { .. }, .. }));
            if let Some(at) = leaving.or_else(last_resize) {
                return vec![acts.swap_remove(at)];
            }
        }
        acts.extend(run.next_wave());
        if acts.is_empty() && self.units.len() == self.sim.units.len() { run.growth(picker) } else { acts }
    }

    fn is_all_placed(&self, run: &Run<'_, '_>) -> bool {
        let is_placed = |index: &usize| {
            let (unit, flock) = (&self.sim.units[*index], &run.state.flocks[*index]);
            let is_replaced_later =
                |class| self.sim.scene.class(class).replacement() == crate::model::Replacement::WhenGone;
            unit.shortfall(flock) == 0
                && flock.pods.iter().all(|pod| match pod.stage {
                    Stage::Pending | Stage::Starting => false,
                    Stage::Terminating => *index != self.sim.bystanders() || !is_replaced_later(pod.class),
                    _ => true,
                })
        };
        self.sim.outage.waves.is_empty() && self.units.iter().all(is_placed)
    }
}
