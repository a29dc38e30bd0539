//! The reader of a page can pick any scenario, so each that fails gets a run and remedies of its own.

use rayon::prelude::*;

use super::rank::Tried;
use super::remedies::Trials;
use super::simulate;
use crate::explore::Effort;

/// More runs would make a page that is slow to open.
const MOST_SCENARIOS: usize = 300;
/// This many scenarios share one budget for remedies.
const SCENARIOS_PER_BUDGET: usize = 100;

/// The first scenario of each of the first `detailed` groups has had its turn. `ending` is the one that is drawn.
pub fn detail_the_rest(trials: &Trials<'_>, all: &mut [Tried<'_>], detailed: usize, ending: usize, effort: Effort<'_>) {
    let groups = all.chunk_by_mut(|a, b| a.scenario.group == b.scenario.group).enumerate();
    let rest = groups.flat_map(|(rank, group)| group.iter_mut().skip(usize::from(rank < detailed)));
    let mut rest: Vec<_> = rest.filter(|tried| tried.scenario.fails()).take(MOST_SCENARIOS).collect();
    let each = effort.share(8 * rest.len().max(detailed));
    rest.par_iter_mut().filter(|tried| tried.ending == ending).for_each(|tried| {
        tried.scenario.example = simulate::example(&trials.start.rosters[ending], tried.script, each);
    });
    if trials.options.remedies {
        for batch in rest.chunks_mut(SCENARIOS_PER_BUDGET) {
            trials.attach(batch, effort);
        }
    }
}
