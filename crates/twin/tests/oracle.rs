//! The twin's shortcuts, held to a plain search on seeded small cases.

use std::sync::atomic::Ordering;

use objects::api::HOSTNAME_LABEL;
use objects::change::Change;
use serde_json::json;
use twin::drill::{self, Options, Request};
use twin::oracle::{self, PLAIN_WORK};
use twin::{Progress, fit, fixtures};

fn rollouts_agree(wanted: usize) {
    let all = oracle::compare_many(wanted, fixtures::case, PLAIN_WORK);
    // Agreement on dull cases would show nothing.
    let is_common = |count: &usize| *count >= wanted / 50;
    assert!(
        all.features.len() == 8 && all.features.values().all(is_common) && is_common(&all.with_preemption),
        "{all:?}"
    );
    assert!(all.verdicts.len() == 5 && all.verdicts.values().all(is_common), "{all:?}");
}

#[test]
fn proof_search_and_samples_agree_with_a_plain_search() {
    rollouts_agree(500);
}

#[test]
#[ignore = "a soak"]
fn proof_search_and_samples_agree_with_a_plain_search_on_20_000_cases() {
    rollouts_agree(20_000);
}

#[test]
fn they_agree_on_operators_workloads_too() {
    let all = oracle::compare_many(250, fixtures::case_with_operators, PLAIN_WORK / 25);
    assert!(all.features.len() == 8 && all.verdicts.len() == 5 && all.with_preemption > 0, "{all:?}");
}

fn surges_agree(wanted: usize) {
    let all = oracle::compare_many(wanted, fixtures::case_with_surges, PLAIN_WORK / 25);
    assert!(all.verdicts.len() == 5 && all.with_preemption > 0, "{all:?}");
}

#[test]
fn they_agree_on_paused_and_stuck_deployments_too() {
    surges_agree(400);
}

#[test]
#[ignore = "a soak"]
fn they_agree_on_10_000_cases_of_paused_and_stuck_deployments() {
    surges_agree(10_000);
}

#[test]
fn a_run_in_which_a_pod_preempts_without_end_is_cut_short_and_named() {
    let is_named = |seed| {
        let plan = oracle::sampled_plan(&fixtures::case(seed));
        plan.not_checked.iter().any(|gap| gap.check.contains("preempts without end"))
    };
    assert!([3867, 13158, 13523, 15417].into_iter().all(is_named));
    for seed in [877, 4695, 5242, 6844, 7864, 8660, 9153, 12029, 12218, 16045, 20984] {
        let compared = oracle::compare(&fixtures::case(seed), PLAIN_WORK);
        assert_eq!(compared.map(|tally| tally.is_some()), Ok(true), "seed {seed}");
    }
}

fn drills_agree(seeds: u64) {
    let counts = drill::oracle::compare_many(seeds);
    assert!(counts.iter().all(|count| *count > seeds / 2), "counted, searched, short: {counts:?}");
}

#[test]
fn counting_and_the_search_agree_with_a_plain_search() {
    drills_agree(300);
}

#[test]
#[ignore = "a soak"]
fn counting_and_the_search_agree_with_a_plain_search_on_5_000_clusters() {
    drills_agree(5_000);
}

#[test]
fn a_cancelled_drill_counts_what_it_left_out() {
    let twin = fixtures::case(1).twin;
    let progress = Progress::default();
    let ask = || drill::drill(&twin, &Change::default(), &Request::Everything, &Options::default(), &progress).unwrap();
    let whole = ask();
    assert!(!whole.is_interrupted && whole.untried == 0 && !whole.scenarios.is_empty());
    progress.cancellation().store(true, Ordering::Relaxed);
    let cut = ask();
    assert!(cut.is_interrupted && cut.untried > 0);
    assert_eq!(cut.scenarios.len() + cut.untried, whole.scenarios.len());
}

#[test]
fn placed_copies_keep_to_their_own_rules() {
    let twin = fixtures::case(1).twin;
    let term = json!({"topologyKey": HOSTNAME_LABEL, "labelSelector": {"matchLabels": {"app": "probe"}}});
    let apart = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let pod = json!({"metadata": {"name": "probe", "labels": {"app": "probe"}}, "spec": {"containers": [{"name": "main"}], "affinity": apart}});
    let mut nodes = fit::place_copies(&twin, &pod, 10);
    nodes.sort();
    assert_eq!(nodes, twin.snapshot().nodes.iter().map(|node| node.name()).collect::<Vec<_>>());
}
