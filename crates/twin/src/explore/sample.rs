//! Seeded runs that lean toward bad orders: in each, some actors are far slower than others, and ties go to one zone.

use fastrand::Rng;
use rayon::prelude::*;

use super::{Budget, Findings, Survey};
use crate::sim::{Act, Actor, Picker, Run, Sim};

const FEWEST_RUNS: u64 = 2;
const MOST_RUNS: u64 = 4000;
/// A run that takes more is given up: tens of thousands of replicas in one workload.
const MOST_WORK: u64 = 1_500_000_000;
/// Runs are merged in batches of this many, so that the result does not depend on the number of cores.
const BATCH: usize = 8;

/// `openings` are beginnings of runs, each of which is finished once.
pub fn run<'a>(sim: &'a Sim<'a>, survey: &Survey, openings: &[Vec<Act>], budget: Budget, findings: &mut Findings) {
    let Some(work) = one_run(sim, survey, 0, &[], findings) else { return };
    let fresh = (budget.samples / work.max(1)).clamp(FEWEST_RUNS, MOST_RUNS) as usize - 1;
    let runs: Vec<_> =
        (1..).zip(openings.iter().map(Vec::as_slice).chain(std::iter::repeat_n(&[][..], fresh))).collect();
    let batch = |runs: &[(u64, &[Act])]| {
        let mut found = Findings::new(sim, survey);
        for (seed, opening) in runs {
            one_run(sim, survey, *seed, opening, &mut found);
        }
        found
    };
    let size = (runs.len() / BATCH).clamp(1, BATCH);
    let batches: Vec<_> = match budget.is_parallel {
        true => runs.par_chunks(size).map(batch).collect(),
        false => vec![batch(&runs)],
    };
    batches.into_iter().for_each(|found| findings.merge(found));
}

/// How eager each actor is. The first run has pods start last and leave last, which is when the fewest serve.
fn paces(seed: u64, rng: &mut Rng) -> [u32; Actor::ALL.len()] {
    Actor::ALL.map(|actor| match (seed, actor) {
        (0, Actor::Scheduler | Actor::Starter) => 1 << 10,
        (0, Actor::Stopper) => 1,
        (0, _) => 1 << 24,
        _ if seed % 4 == 1 => 1,
        _ => 1 << (3 * rng.u32(0..5)),
    })
}

/// The work that it took, or `None` when it was given up.
fn one_run<'a>(sim: &'a Sim<'a>, survey: &Survey, seed: u64, opening: &[Act], findings: &mut Findings) -> Option<u64> {
    let mut rng = Rng::with_seed(seed);
    let zones = sim.scene.nodes().zones();
    let favourite =
        (seed % 3 == 2 && !zones.values.is_empty()).then(|| (&*zones, rng.u32(..zones.values.len() as u32) as usize));
    let paces = paces(seed, &mut rng);
    // How long one workload tends to go on before another gets a turn.
    let stamina = [1, 2, 8, 64][rng.u32(0..4) as usize];
    let mut sampler = Sampler { picker: Picker::sampling(rng.fork(), favourite), rng, paces, path: opening.to_vec() };

    let mut board = sim.scene.twin.board();
    let state = survey.begin(sim, &mut board);
    let mut run = Run::new(sim, &mut board, state, false);
    opening.iter().for_each(|act| run.apply(act));
    while sampler.picker.work < MOST_WORK {
        let before = sampler.path.len();
        sampler.until_all_wait(&mut run, stamina);
        let next = run
            .next_wave()
            .or_else(|| (sampler.path.len() == before).then(|| run.growth(&mut sampler.picker).pop()).flatten());
        match next {
            Some(act) => sampler.take(&mut run, act),
            None if sampler.path.len() == before => break,
            None => {}
        }
    }
    let work = Some(sampler.picker.work).filter(|work| *work < MOST_WORK);
    if work.is_some() {
        findings.record(survey, &run, &sampler.path);
    }
    sim.scene.twin.put_back(board);
    work
}

struct Sampler<'a> {
    rng: Rng,
    picker: Picker<'a>,
    paces: [u32; Actor::ALL.len()],
    path: Vec<Act>,
}

impl Sampler<'_> {
    fn take(&mut self, run: &mut Run<'_, '_>, act: Act) {
        run.apply(&act);
        self.path.push(act);
    }

    /// Goes on until each unit has once had nothing to do.
    fn until_all_wait(&mut self, run: &mut Run<'_, '_>, stamina: u32) {
        let mut awake: Vec<usize> = (0..run.sim.units.len()).collect();
        let mut at = 0;
        while !awake.is_empty() && self.picker.work < MOST_WORK {
            if at >= awake.len() || self.rng.u32(..stamina) == 0 {
                at = self.rng.u32(..awake.len() as u32) as usize;
            }
            // A drain moves on to its next node without waiting for the replacements.
            let wave = if self.paces[Actor::Evictor as usize] > self.paces[Actor::Scheduler as usize] {
                run.next_wave()
            } else {
                None
            };
            match wave.or_else(|| self.next_act(run, awake[at])) {
                Some(act) => self.take(run, act),
                None => drop(awake.swap_remove(at)),
            }
        }
    }

    fn next_act(&mut self, run: &mut Run<'_, '_>, unit: usize) -> Option<Act> {
        let mut paces = self.paces;
        self.picker.work += 10 + run.state.flocks[unit].pods.len() as u64 / 2;
        while let total @ 1.. = paces.iter().sum::<u32>() {
            let mut draw = self.rng.u32(..total);
            let at = paces.iter().position(|pace| draw.checked_sub(*pace).map(|left| draw = left).is_none())?;
            paces[at] = 0;
            if let Some(act) = run.offers(Actor::ALL[at], unit, &mut self.picker).pop() {
                return Some(act);
            }
        }
        None
    }
}
