//! Every scenario of a drill, on every state that it starts from: first by counting, and then what is left by simulation,
//! which shares one budget.

use rayon::prelude::*;

use super::answer::Scenario;
use super::case::{Case, Outcome};
use super::rank::{self, Tried};
use super::script::Script;
use super::start::Start;
use super::{count, impact, simulate};
use crate::explore::Effort;

/// A full drill may take this many times the work of one scenario.
const FULL_DRILL: u64 = 2;

enum Counted<'a> {
    Settled(Box<Scenario>),
    Open(Box<(Case<'a>, Outcome)>),
}

/// The worst that each script comes to. One is left out only when the question is cancelled.
pub fn run<'s>(start: &Start<'_>, scripts: &'s [Script], effort: Effort<'_>) -> Result<Vec<Tried<'s>>, String> {
    let endings = start.rosters.len();
    let counting = effort.shown_counting("Counting", (scripts.len() * endings) as u64);
    let count = |index: usize| {
        if effort.is_cancelled() {
            return Ok(None);
        }
        let roster = &start.rosters[index % endings];
        let mut placement = roster.plane.placement();
        let case = Case::new(roster, &scripts[index / endings], &placement)?;
        let outcome = placement.try_out(|placement| count::settle(&case, placement));
        drop(placement);
        counting.report(1);
        Ok(Some(if outcome.is_settled() {
            Counted::Settled(Box::new(impact::scenario(&case, outcome)))
        } else {
            Counted::Open(Box::new((case, outcome)))
        }))
    };
    // One by one, so that the few zones do not queue on one thread.
    let counted =
        (0..scripts.len() * endings).into_par_iter().with_max_len(1).map(count).collect::<Result<Vec<_>, String>>()?;

    // A scenario's share goes by how many pods it moves.
    let weight = |counted: &Option<Counted<'_>>| match counted {
        Some(Counted::Open(open)) => open.0.pods().count() as u64 + 1,
        _ => 0,
    };
    let total: u64 = counted.iter().map(weight).sum();
    let open = counted.iter().filter(|counted| weight(counted) > 0).count();
    let simulating = effort.shown_counting("Simulating", total);
    let finish = |(index, counted): (usize, Option<Counted<'_>>)| {
        let own = weight(&counted);
        let mut work = 0;
        let parts = (total / (FULL_DRILL * own.max(1))).max(1) as usize;
        let mut scenario = match counted? {
            Counted::Settled(scenario) => *scenario,
            Counted::Open(both) => {
                let (case, mut outcome) = *both;
                let share = Effort { is_parallel: open == 1 || parts <= 16, ..effort.share(parts) };
                let has_run = simulate::settle(&case, &mut outcome, share);
                simulating.report(own);
                // Of a loss, counting knows who goes down. Of a drain that has not run, nothing is known.
                if !has_run && effort.is_cancelled() && !case.script.is_loss() {
                    return None;
                }
                work = outcome.work;
                impact::scenario(&case, outcome)
            }
        };
        scenario.evidence = scenario.evidence.max(start.evidence);
        Some(Tried { scenario, script: &scripts[index / endings], ending: index % endings, parts, work })
    };
    let mut all: Vec<_> = counted.into_par_iter().enumerate().map(finish).collect();
    Ok(all.chunks_mut(endings).filter_map(|same| rank::worst(same.iter_mut().filter_map(Option::take))).collect())
}
