//! The explorer: what can come of a [`Sim`], found in the cheapest way that is sure.
//!
//! Counting proves most verdicts. A search of every order gives the endings and the other verdicts, when it fits the
//! budget. Otherwise seeded samples stand in, helped by searches of one group of workloads at a time.

mod findings;
pub mod proof;
pub mod room;
mod sample;
mod search;
mod split;
mod symmetry;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use findings::{Findings, Survey, UnitFindings};

use crate::answer::Evidence;
use crate::sim::{Act, Sim};
use search::Search;

/// In units of [`crate::sim::Picker::work`], of which a core does some twenty million a second.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub search: u64,
    pub samples: u64,
    /// How many unsettled workloads outside the question get their controllers.
    pub outsiders: usize,
    /// Whether runs are wanted even when counting has proved the verdict.
    pub wants_endings: bool,
    /// False when the caller already keeps every core busy.
    pub is_parallel: bool,
}

/// A fuzzer finds more in many shallow questions than in a few deep ones.
const DEPTH: u64 = if cfg!(fuzzing) { 1_000 } else { 1_000_000 };

impl Budget {
    pub const FULL: Self =
        Self { search: 45 * DEPTH, samples: 12 * DEPTH, outsiders: 200, wants_endings: true, is_parallel: true };

    /// For one of many questions that are asked together.
    pub fn share(parts: usize) -> Self {
        let part = |whole: u64| whole / parts.max(1) as u64;
        Self {
            search: part(Self::FULL.search),
            samples: part(Self::FULL.samples),
            outsiders: Self::FULL.outsiders / parts.max(1),
            wants_endings: false,
            is_parallel: false,
        }
    }
}

/// A search of more new pods than this does not end within any budget.
const MOST_ARRIVALS: u32 = 40;
const MOST_UNITS: usize = 5;

pub fn explore<'a>(sim: &'a Sim<'a>, budget: Budget) -> (Survey, Findings) {
    let proved = proof::prove(sim);
    let is_proved = sim.outage.is_calm() && proved[..sim.watched].iter().all(|proved| *proved);
    let moving: Vec<usize> = (0..sim.units.len()).filter(|unit| sim.is_moving(*unit)).collect();
    let load = |units: &[usize]| units.iter().map(|unit| sim.load(*unit)).fold(0, u32::saturating_add);
    let survey = Survey::new(sim, budget.wants_endings && load(&moving) <= 10 * MOST_ARRIVALS, budget.wants_endings);
    let mut findings = Findings::new(sim, &survey);
    findings.units.iter_mut().zip(&proved).for_each(|(unit, proved)| unit.is_proved = *proved && sim.outage.is_calm());
    findings.evidence = if is_proved { Evidence::Proved } else { Evidence::Exhaustive };
    if is_proved && !budget.wants_endings {
        return (survey, findings);
    }

    let allowance = budget.search / if is_proved { 3 } else { 1 };
    let busy = moving.iter().filter(|unit| **unit < sim.watched).count();
    if load(&moving) <= MOST_ARRIVALS && busy <= MOST_UNITS {
        let everyone: Vec<_> = (0..sim.units.len()).collect();
        let search = Search { sim, survey: &survey, units: &everyone, ignores_scores: false, allowance };
        findings.is_complete = search.run(&mut findings, |findings, run, acts| findings.record(&survey, run, acts));
        if findings.is_complete {
            return (survey, findings);
        }
    }

    let groups = split::groups(sim, &moving);
    let small: Vec<_> = groups.iter().filter(|group| group[0] < sim.watched && load(group) <= MOST_ARRIVALS).collect();
    let allowance = allowance / 2 / small.len().max(1) as u64;
    let mut settled = proved.clone();
    let mut openings = Vec::new();
    for group in small.into_iter().filter(|_| sim.outage.waves.is_empty()) {
        let search = |ignores_scores| Search { sim, survey: &survey, units: group, ignores_scores, allowance };
        let is_open = group.iter().any(|unit| !proved[*unit]);
        if is_open && split::is_isolated(sim, group, &moving) && is_unanimous(&search(true)) {
            group.iter().for_each(|unit| settled[*unit] = true);
        }
        if group.len() < moving.len() && (budget.wants_endings || is_open) {
            openings.append(&mut openings_of(&search(false)));
        }
    }
    // Once the verdict is proved, more runs on a large cluster only add endings that the scheduler's sampling blurs.
    let samples = if is_proved && sim.scene.nodes().count() > 100 { budget.samples / 6 } else { budget.samples };
    sample::run(sim, &survey, &openings, Budget { samples, ..budget }, &mut findings);
    let is_settled = sim.outage.waves.is_empty() && settled[..sim.watched].iter().all(|settled| *settled);
    if !is_settled {
        findings.evidence = Evidence::Sampled;
    }
    (survey, findings)
}

/// Whether each of the searched units fares the same in every run.
fn is_unanimous(search: &Search<'_>) -> bool {
    let mut fates = BTreeSet::new();
    let is_complete = search.run(&mut Findings::default(), |_, run, _| {
        let fate = |unit: &usize| {
            (run.sim.units[*unit].is_complete(&run.state.flocks[*unit]), run.state.flocks[*unit].ready())
        };
        fates.insert(search.units.iter().map(fate).collect::<Vec<_>>());
    });
    is_complete && fates.len() == 1
}

/// One run for each way in which the searched units can end while all others wait. Any of them can begin a real run.
fn openings_of(search: &Search<'_>) -> Vec<Vec<Act>> {
    const MOST: usize = 64;
    let (mut seen, mut openings) = (BTreeSet::new(), Vec::new());
    search.run(&mut Findings::default(), |_, run, acts| {
        let zones = run.sim.scene.nodes().zones();
        let ending = |unit: &usize| {
            let flock = &run.state.flocks[*unit];
            (run.sim.units[*unit].is_complete(flock), findings::ending(&zones, flock))
        };
        let endings: Vec<_> = search.units.iter().map(ending).collect();
        let is_wanted =
            openings.len() < MOST || (openings.len() < 2 * MOST && endings.iter().any(|(is_complete, _)| !is_complete));
        if is_wanted && seen.insert(endings) {
            openings.push(acts.to_vec());
        }
    });
    openings
}
