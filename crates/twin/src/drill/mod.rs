//! What losing or draining nodes does. Most scenarios are settled by counting; the rest are simulated.

mod answer;
mod case;
mod concentration;
mod count;
mod edits;
mod gate;
mod impact;
mod lifecycle;
#[cfg(feature = "oracle")]
pub mod oracle;
mod rank;
mod remedies;
mod request;
mod roster;
mod scenarios;
mod script;
mod shown;
mod simulate;
mod start;
mod stranded;
mod time;
mod webhooks;

use std::sync::Arc;

use objects::change::{Change, NotChecked};
use rayon::prelude::*;

pub use answer::*;
pub use gate::{Gate, Harm, Weakness};
pub use request::{Options, Request};

use crate::answer::NewNodes;
use crate::explore::Effort;
use crate::node_shape::NodeShape;
use crate::plan::knock_on::KnockOn;
use crate::plan::setting::Question;
use crate::plan::{Verdict, growth};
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
    if options.gate.is_narrowed() && !options.gate.covers_any(&twin.cluster, change) {
        return Err(
            "no pod is in that namespace and has those labels, so the drill would pass whatever happens".to_owned()
        );
    }
    let effort = Effort { wants_endings: false, ..Effort::FULL }.shown(progress, "Simulating the rollout");
    let whole = KnockOn::of(&twin.cluster, change, &options.config);
    let lowered = crate::lowering::lower(&twin.cluster, &whole.change);
    let change = &*lowered.change;
    let mut drill = Drill { scope: options.gate.scope(), ..Drill::default() };
    let mut grown = None;
    if !change.steps.is_empty() {
        let examined = growth::examine(Question::new(twin, change, effort), &options.config);
        let floor = if lowered.unknown.is_empty() { Verdict::Lands } else { Verdict::Unknown };
        drill.change_verdict = Some(examined.plan.verdict.max(floor));
        for row in examined.plan.workloads.iter().filter(|row| row.verdict >= Verdict::MayStall) {
            drill.change_stalls.extend(row.problems.iter().map(|problem| (row.key, problem.clone())));
        }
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

        if options.shows_cluster {
            shown::detail_the_rest(&Trials { twin, change, options, start }, &mut all, MOST_EXAMPLES, shown, effort);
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

/// The drill with the fewest new nodes that pass it, taken from each shape in turn up to its count. It is found by
/// halving, so what is known is that this many pass and one fewer does not.
pub fn with_fewest_nodes(
    twin: &Twin,
    shapes: &[(NodeShape, u32)],
    change: &Change,
    request: &Request,
    options: &Options,
    progress: &Progress,
) -> Result<(Twin, Drill), String> {
    let most = shapes.iter().map(|(_, count)| *count).max().unwrap_or(0);
    let turns: Vec<usize> =
        (0..most).flat_map(|round| (0..shapes.len()).filter(move |at| round < shapes[*at].1)).collect();
    let first = |total: usize| -> Vec<(NodeShape, u32)> {
        let count = |at: usize| turns[..total].iter().filter(|turn| **turn == at).count() as u32;
        shapes.iter().enumerate().map(|(at, (shape, _))| (shape.clone(), count(at))).collect()
    };
    let quick = Options { remedies: false, shows_cluster: false, ..options.clone() };
    let suffice = |total: usize| -> Result<bool, String> {
        let tried = drill(&twin.with_nodes(&first(total))?, change, request, &quick, progress)?;
        // Nodes that an autoscaler has to add are nodes that were missing.
        let is_sure = |scenario: &Scenario| {
            scenario.nodes_needed.is_empty() && scenario.workloads.iter().all(|impact| impact.unknown().is_none())
        };
        Ok(!tried.fails()
            && tried.change_verdict <= Some(Verdict::Lands)
            && !tried.is_interrupted
            && tried.scenarios.iter().all(is_sure))
    };
    let passes = suffice(turns.len())?;
    let (mut low, mut enough) = (0, turns.len());
    while passes && low < enough && !progress.is_cancelled() {
        let middle = low + (enough - low) / 2;
        if suffice(middle)? { enough = middle } else { low = middle + 1 }
    }
    let chosen = first(enough);
    let twin = twin.with_nodes(&chosen)?;
    let mut answer = drill(&twin, change, request, options, progress)?;
    let nodes: Vec<NewNodes> = chosen.iter().map(|(shape, count)| shape.describe(*count)).collect();
    answer.sizing = (!answer.is_interrupted).then_some(Sizing { passes, nodes });
    Ok((twin, answer))
}
