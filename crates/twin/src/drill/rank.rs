//! The worst scenarios first, and those with the same result together.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Impact, Scenario};

/// A workload that only loses some pods for a while is no part of a scenario's result.
fn is_noteworthy(impact: &&Impact) -> bool {
    let is_worse = impact.ready_during.min == 0 || impact.ready_after.min < impact.ready_before;
    impact.failure.is_some()
        || (is_worse && impact.ready_during.min < impact.ready_before && impact.key.kind != "DaemonSet")
}

pub fn sort_and_group<T>(all: &mut [(Scenario, T)]) {
    let mut groups = FxHashMap::default();
    for (scenario, _) in all.iter_mut() {
        let impacts = scenario
            .workloads
            .iter()
            .filter(is_noteworthy)
            .map(|impact| (impact.key, impact.failure, impact.ready_during, impact.ready_after));
        let budgets = scenario.blockers.iter().map(|blocker| blocker.budgets.first().copied().unwrap_or(blocker.pod));
        let result = (
            scenario.kind,
            scenario.nodes.len() > 1,
            scenario.blocked,
            impacts.collect::<Vec<_>>(),
            budgets.collect::<std::collections::BTreeSet<_>>(),
        );
        let next = groups.len();
        scenario.group = *groups.entry(result).or_insert(next);
    }
    all.sort_by_cached_key(|(scenario, _)| {
        let failures = || scenario.workloads.iter().filter_map(|impact| impact.failure);
        let harm = (
            scenario.fails(),
            failures().max(),
            failures().count(),
            scenario.blocked,
            scenario.workloads.iter().filter(is_noteworthy).count(),
        );
        (Reverse(harm), scenario.group)
    });
    for (rank, group) in all.chunk_by_mut(|a, b| a.0.group == b.0.group).collect::<Vec<_>>().into_iter().enumerate() {
        group.iter_mut().for_each(|(scenario, _)| scenario.group = rank);
    }
}
