//! What losing or draining nodes does. Most scenarios are settled by counting; the rest are simulated.

mod answer;
mod case;
mod concentration;
mod count;
mod edits;
mod impact;
mod lifecycle;
mod rank;
mod remedies;
mod request;
mod roster;
mod scenarios;
mod script;
mod simulate;
mod start;
mod stranded;
#[cfg(test)]
mod tests;
mod webhooks;

use std::sync::Arc;

use objects::change::{Change, NotChecked};
use rayon::prelude::*;

pub use answer::*;
pub use request::{Options, Request};

use crate::explore::Effort;
use crate::plan::growth;
use crate::plan::knock_on::KnockOn;
use crate::plan::setting::Question;
use crate::progress::Progress;
use crate::twin::Twin;
use remedies::Trials;
use start::Start;

/// Only the first scenario of this many groups is shown step by step.
const MOST_EXAMPLES: usize = 24;

/// With a change that has any step, the cluster is drilled as that can leave it. Once `progress` is cancelled, the answer
/// has what is known by then.
pub fn drill(
    twin: &Twin,
    change: &Change,
    request: &Request,
    options: &Options,
    progress: &Progress,
) -> Result<Drill, String> {
    if !twin.cluster.knows_placement() {
        let advice = twin.cluster.placement_advice();
        return Err(format!("a drill needs every node and every pod, and they could not all be read; {advice}"));
    }
    let effort = Effort { wants_endings: false, ..Effort::FULL }.shown(progress, "Simulating the rollout");
    let whole = KnockOn::of(&twin.cluster, change, &options.config);
    let change = whole.change.as_ref();
    let mut drill = Drill::default();
    let mut grown = None;
    if !change.steps.is_empty() {
        let examined = growth::examine(Question::new(twin, change, effort), &options.config);
        drill.change_verdict = Some(examined.plan.verdict);
        grown = (!examined.added.is_empty()).then(|| twin.with_added(examined.added));
    }
    let twin = grown.as_ref().unwrap_or(twin);
    let (staged, scripts) = script::for_request(twin, request)?;
    let twin = staged.as_ref().unwrap_or(twin);

    let most_endings = Start::most_endings(twin, &scripts);
    Start::with(Question::new(twin, change, effort), options, most_endings, |start| {
        let mut all = scenarios::run(start, &scripts, effort)?;
        drill.untried = scripts.len() - all.len();
        rank::sort_and_group(&mut all);

        let shown = all.first().map_or(0, |worst| worst.ending);
        if options.shows_cluster {
            drill.after = start.snapshot(shown).map(Arc::new);
        }
        let mut leaders: Vec<_> = all
            .chunk_by_mut(|a, b| a.scenario.group == b.scenario.group)
            .map(|group| &mut group[0])
            .take(MOST_EXAMPLES)
            .collect();
        let each = effort.share(8 * leaders.len());
        // An example moves the pods of one ending, so it fits no picture of another.
        leaders.par_iter_mut().filter(|tried| !options.shows_cluster || tried.ending == shown).for_each(|tried| {
            tried.scenario.example = simulate::example(&start.rosters[tried.ending], tried.script, each);
        });
        if options.remedies {
            Trials { twin, change, options, start }.attach(&mut leaders, effort);
        }

        if *request == Request::Everything {
            drill.concentrations = concentration::find(&start.rosters[shown], &options.config);
        }
        drill.scenarios = all.into_iter().map(|tried| tried.scenario).collect();
        drill.not_checked = start.rosters[shown].plane.overlay.not_checked().into_iter().collect();
        NotChecked::add_unreadable(&mut drill.not_checked, twin.snapshot());
        drill.is_interrupted = progress.is_cancelled();
        Ok(drill)
    })
}
