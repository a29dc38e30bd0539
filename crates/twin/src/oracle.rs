//! A plain search, with every shortcut off, is the oracle for the proof, the search and the samples.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::answer::{Ending, Evidence};
use crate::autoscale::Supply;
use crate::cluster::WorkloadId;
use crate::explore::proof::{Fate, prove};
use crate::explore::{self, Effort, Findings, Survey};
use crate::fixtures::{Case, Feature};
use crate::plan::examine::examine;
use crate::plan::setting::{Question, Setting};
use crate::plan::{Plan, Verdict, WorkloadPlan};

/// A case that the plain search does not finish in this much work is no small case.
pub const PLAIN_WORK: u64 = 1_500_000;
const EFFORT: Effort<'static> = Effort { search: 8 * PLAIN_WORK, samples: 30_000, is_parallel: false, ..Effort::FULL };

#[derive(Debug, Default)]
pub struct Tally {
    compared: usize,
    pub features: BTreeMap<Feature, usize>,
    /// Of workloads.
    pub verdicts: BTreeMap<(Verdict, Evidence), usize>,
    pub with_preemption: usize,
    /// Stalls that the samples alone did not find.
    missed: usize,
}

/// What is compared of one workload.
#[derive(Debug, PartialEq)]
struct Truth {
    verdict: Verdict,
    causes: BTreeSet<&'static str>,
    min_serving: u32,
    removed: (u32, u32),
    endings: BTreeSet<Ending>,
}

fn truth(survey: &Survey, plain: &Findings, id: WorkloadId, row: &WorkloadPlan) -> Truth {
    let found = &plain.workloads[id];
    let (zones, endings) = survey.topologies[id].iter().zip(&found.endings).next_back().unwrap();
    let named =
        |counts: &Vec<(u32, u32)>| counts.iter().map(|(zone, pods)| (zones.0.values[*zone as usize], *pods)).collect();
    let removed = found.removed.unwrap();
    Truth {
        verdict: match (found.stalls.is_empty(), found.completes) {
            (true, _) => Verdict::Lands,
            (false, true) => Verdict::MayStall,
            (false, false) => Verdict::Stalls,
        },
        causes: found.stalls.keys().flatten().map(|cause| cause.as_str()).collect(),
        min_serving: found.fewest.unwrap().min.min(row.serving_now),
        removed: (removed.min, removed.max),
        endings: endings.seen.iter().map(|(_, counts)| named(counts)).collect(),
    }
}

fn said(row: &WorkloadPlan) -> Truth {
    Truth {
        verdict: row.verdict,
        causes: row.causes.iter().map(|cause| cause.as_str()).collect(),
        min_serving: row.min_serving,
        removed: (row.pods_removed.min, row.pods_removed.max),
        endings: row.spread.values().flatten().cloned().collect(),
    }
}

fn is_within(some: &Truth, all: &Truth) -> bool {
    (some.verdict == all.verdict || all.verdict == Verdict::MayStall)
        && some.causes.is_subset(&all.causes)
        && some.min_serving >= all.min_serving
        && (all.removed.0 <= some.removed.0 && some.removed.1 <= all.removed.1)
        && some.endings.is_subset(&all.endings)
}

fn row_of<'a>(plan: &'a Plan, setting: &Setting<'_>, id: WorkloadId) -> &'a WorkloadPlan {
    let subject = &setting.subjects[id];
    plan.workloads.iter().find(|row| (row.step, row.key) == (subject.step, subject.edit.key)).unwrap()
}

/// `Ok(None)` for a case that is too large, or that is refused before any run.
pub fn compare(case: &Case, plain_work: u64) -> Result<Option<Tally>, String> {
    let question = Question::new(&case.twin, &case.change, EFFORT);
    let supply = Supply::default();
    let setting = Setting::new(question);
    let plane = setting.control_plane();
    let sim = setting.sim(&plane, &supply);
    if let Some((_, row)) = setting.unmodelled.first() {
        return Err(format!("{} is not simulated: {:?}", row.key, row.unknowns));
    }
    if !setting.rejections.is_empty() {
        return Ok(None);
    }
    let Some((survey, plain)) = explore::plain_search(&sim, plain_work) else { return Ok(None) };

    let proof = prove(&sim, EFFORT.proof);
    if proof.threat.is_none() && !plain.preempted.is_empty() {
        return Err("a pod is preempted, which the proof rules out".to_owned());
    }
    let searched = examine(question, &supply).plan;
    let sampled = examine(Question { effort: Effort { search: 0, ..EFFORT }, ..question }, &supply).plan;
    let mut tally =
        Tally { compared: 1, with_preemption: usize::from(!plain.preempted.is_empty()), ..Tally::default() };
    tally.features.extend(case.features.iter().map(|feature| (*feature, 1)));
    for id in sim.watched_ids() {
        let row = row_of(&searched, &setting, id);
        let all = truth(&survey, &plain, id, row);
        let proved = proof.fates[id].map(|fate| if fate == Fate::Completes { Verdict::Lands } else { Verdict::Stalls });
        if proved.is_some_and(|verdict| verdict != all.verdict) {
            return Err(format!("{}: the proof says {proved:?}, the oracle {all:?}", row.key));
        }
        if row.evidence == Evidence::Sampled || said(row) != all {
            return Err(format!(
                "{}: the search says {:?} ({:?}), the oracle {all:?}",
                row.key,
                said(row),
                row.evidence
            ));
        }
        let some = said(row_of(&sampled, &setting, id));
        if !is_within(&some, &all) {
            return Err(format!("{}: the samples say {some:?}, the oracle {all:?}", row.key));
        }
        *tally.verdicts.entry((row.verdict, row.evidence)).or_default() += 1;
        tally.missed += usize::from(some.verdict == Verdict::Lands && all.verdict != Verdict::Lands);
    }
    if (searched.verdict == Verdict::Stalls) != plain.success.is_none() {
        return Err(format!("the plan says {:?}, and some run lands: {}", searched.verdict, plain.success.is_some()));
    }
    Ok(Some(tally))
}

/// Takes seeds in order until `wanted` cases are compared. Panics if any disagrees.
pub fn compare_many(wanted: usize, case: fn(u64) -> Case, plain_work: u64) -> Tally {
    let mut all = Tally::default();
    let mut faults = Vec::new();
    let mut next = 0;
    while all.compared < wanted && faults.len() < 20 {
        let seeds = next..next + (wanted - all.compared).min(500) as u64;
        next = seeds.end;
        let results: Vec<_> = seeds.into_par_iter().map(|seed| (seed, compare(&case(seed), plain_work))).collect();
        for (seed, result) in results {
            match result {
                Ok(tally) => all.add(tally.unwrap_or_default()),
                Err(fault) => faults.push((seed, fault)),
            }
        }
    }
    println!("of {next} seeds: {all:?}");
    if let Some((seed, _)) = faults.first() {
        let objects: Vec<_> = case(*seed).objects.iter().map(ToString::to_string).collect();
        let faults: Vec<_> = faults.iter().map(|(seed, fault)| format!("seed {seed}: {fault}")).collect();
        panic!("{}\nseed {seed} has:\n{}", faults.join("\n"), objects.join("\n"));
    }
    all
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.compared += other.compared;
        self.with_preemption += other.with_preemption;
        self.missed += other.missed;
        for (feature, count) in other.features {
            *self.features.entry(feature).or_default() += count;
        }
        for (verdict, count) in other.verdicts {
            *self.verdicts.entry(verdict).or_default() += count;
        }
    }
}

/// From a few samples, with no proof and no search.
pub fn sampled_plan(case: &Case) -> Plan {
    let effort = Effort { search: 0, samples: 6_000, proof: 0, ..EFFORT };
    examine(Question::new(&case.twin, &case.change, effort), &Supply::default()).plan
}
