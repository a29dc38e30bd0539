//! The worst scenarios first, and those with the same result together.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use objects::workload::Kind;
use rustc_hash::FxHashMap;

use super::answer::{Blocked, Blocker, Failure, Impact, Scenario};
use super::script::Script;
use crate::answer::Span;

/// A scenario, and how it was come by.
pub struct Tried<'a> {
    pub scenario: Scenario,
    pub script: &'a Script,
    /// Which of the states that the drill starts from.
    pub ending: usize,
    /// It had one of this many parts of a question's effort, and took this much work.
    pub parts: usize,
    pub work: u64,
}

/// A workload that only loses some pods for a while is no part of a scenario's result.
fn is_noteworthy(impact: &&Impact) -> bool {
    let is_worse = impact.ready_during.min == 0 || impact.ready_after.min < impact.ready_before;
    !impact.harms().is_empty()
        || (is_worse
            && impact.ready_during.min < impact.ready_before
            && !Kind::of(&impact.key).is_some_and(Kind::is_per_node))
}

fn harm(scenario: &Scenario) -> (bool, Option<Failure>, usize, Blocked, usize) {
    let failing = || scenario.workloads.iter().filter(|impact| impact.failure.is_some());
    (
        scenario.fails(),
        failing().filter_map(|impact| impact.harms().first().copied()).max(),
        failing().count(),
        scenario.blocked,
        scenario.workloads.iter().filter(is_noteworthy).count(),
    )
}

/// Of one script's scenarios, each from another state. Its counts and its evidence allow for all of them.
pub fn worst<'a>(all: impl Iterator<Item = Tried<'a>>) -> Option<Tried<'a>> {
    let mut all: Vec<_> = all.collect();
    let lost = |scenario: &Scenario| {
        scenario.workloads.iter().map(|impact| impact.ready_before.saturating_sub(impact.ready_during.min)).sum::<u32>()
    };
    let at = (0..all.len()).min_by_key(|at| Reverse((harm(&all[*at].scenario), lost(&all[*at].scenario))))?;
    let mut worst = all.swap_remove(at);
    let scenario = &mut worst.scenario;
    for other in all.into_iter().map(|other| other.scenario) {
        scenario.evidence = scenario.evidence.max(other.evidence);
        if other.blocked != scenario.blocked {
            scenario.blocked = Blocked::Sometimes;
        }
        let named: BTreeSet<_> = scenario.blockers.iter().map(Blocker::subject).collect();
        scenario.blockers.extend(other.blockers.into_iter().filter(|blocker| !named.contains(&blocker.subject())));
        scenario.at_least_seconds = scenario.at_least_seconds.min(other.at_least_seconds);
        for ours in &mut scenario.workloads {
            if other.workloads.iter().all(|theirs| theirs.key != ours.key) {
                ours.ready_during = ours.ready_during.join(Span::exactly(ours.ready_before));
                ours.ready_after = ours.ready_after.join(Span::exactly(ours.ready_before));
            }
        }
        for mut theirs in other.workloads {
            match scenario.workloads.iter_mut().find(|ours| ours.key == theirs.key) {
                Some(ours) => {
                    if theirs.failure > ours.failure {
                        std::mem::swap(ours, &mut theirs);
                    }
                    if !theirs.harms().is_empty() {
                        let harms = &mut ours.trouble.get_or_insert_default().harms;
                        harms.extend(theirs.harms());
                        harms.sort_unstable_by_key(|harm| Reverse(*harm));
                        harms.dedup();
                    }
                    ours.ready_during = ours.ready_during.join(theirs.ready_during);
                    ours.ready_after = ours.ready_after.join(theirs.ready_after);
                }
                None => {
                    theirs.ready_during = theirs.ready_during.join(Span::exactly(theirs.ready_before));
                    theirs.ready_after = theirs.ready_after.join(Span::exactly(theirs.ready_before));
                    scenario.workloads.push(theirs);
                }
            }
        }
        scenario.services_down.extend(other.services_down);
    }
    scenario.services_down.sort_unstable();
    scenario.services_down.dedup();
    scenario.workloads.sort_by_key(|impact| {
        (
            impact.failure.is_none(),
            Reverse(impact.harms().first().copied()),
            impact.ready_during.min > 0,
            impact.ready_after.min >= impact.ready_before,
        )
    });
    Some(worst)
}

pub fn sort_and_group(all: &mut [Tried<'_>]) {
    let mut groups = FxHashMap::default();
    for Tried { scenario, .. } in all.iter_mut() {
        let noteworthy = scenario.workloads.iter().filter(is_noteworthy);
        let impacts: Vec<_> =
            noteworthy.map(|impact| (impact.key, impact.failure, impact.ready_during, impact.ready_after)).collect();
        let budgets: BTreeSet<_> =
            scenario.blockers.iter().map(|blocker| (blocker.subject(), blocker.excuse.is_some())).collect();
        let next = groups.len();
        scenario.group = *groups
            .entry((scenario.kind, scenario.nodes.len() > 1, scenario.blocked, impacts, budgets))
            .or_insert(next);
    }
    all.sort_by_cached_key(|tried| (Reverse(harm(&tried.scenario)), tried.scenario.group));
    for (rank, group) in all.chunk_by_mut(|a, b| a.scenario.group == b.scenario.group).enumerate() {
        for tried in group {
            tried.scenario.group = rank;
        }
    }
}
