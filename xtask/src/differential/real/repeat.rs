//! Runs recorded rollouts again, each from its own snapshot.
//!
//! Setting a case up afresh would place its pods otherwise, and so ask another question. Here a copy of the snapshot
//! is put into a new lane. The controllers must not see half of one, so runs go in rounds: the copies are loaded, the
//! controllers start, each change is applied, and the controllers stop.

use std::collections::BTreeSet;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::json::{array, is_ready, name, namespace, text, uid};
use testbed::{Cluster, Processes};

use super::view::has_finished;
use super::{Bench, CONTROLLERS, Lane, canary, rollout};
use crate::restore;

/// Adds to each case's `repeats` until it has `runs`, with up to `jobs` at once. `done` gets it when it has them all.
/// A run that fails has no outcome, and is reported. A case is given up after as many of those as `runs`.
pub fn repeat(cases: &mut [Value], runs: usize, jobs: usize, mut done: impl FnMut(&Value) -> Result<()>) -> Result<()> {
    let Some(first) = cases.first() else { return Ok(()) };
    let version = text(&first["cluster"]["plimsoll"]["kubernetes"]).trim_start_matches('v');
    let bench = Bench::start_with(Cluster::builder().without_controllers(), version)?;
    let (mut failures, mut copies, started) = (vec![0; cases.len()], 0, Instant::now());
    loop {
        let lacking = |at: usize| runs.saturating_sub(array(&cases[at]["repeats"]).len());
        let open = (0..cases.len()).filter(|&at| failures[at] < runs);
        let round: Vec<usize> = open.flat_map(|at| std::iter::repeat_n(at, lacking(at))).take(jobs).collect();
        if round.is_empty() {
            return Ok(());
        }
        let mut copied = Vec::new();
        for &at in &round {
            copies += 1;
            copied.push(copy(&cases[at], copies)?);
        }
        for (at, observed) in round.into_iter().zip(run_round(&bench, &copied)?) {
            let case = &mut cases[at];
            match observed {
                Ok(observed) => {
                    add_repeat(case, observed);
                    if array(&case["repeats"]).len() == runs {
                        done(case)?;
                    }
                }
                Err(error) => {
                    eprintln!("a run of {} has no real outcome: {error:#}", text(&case["name"]));
                    failures[at] += 1;
                }
            }
        }
        eprintln!("{copies} runs in {:.0?}", started.elapsed());
    }
}

fn lane_name(case: &Value) -> &str {
    namespace(&case["change"][0])
}

/// The case under another lane's name. A disk is known by its claim's UID, so those change too.
fn copy(case: &Value, number: usize) -> Result<Value> {
    let mut copied = case.to_string().replace(lane_name(case), &format!("{}r{number}", lane_name(case)));
    for claim in array(&case["cluster"]["items"]).iter().filter(|item| item["kind"] == "PersistentVolumeClaim") {
        copied = copied.replace(uid(claim), &format!("{}-{number}", uid(claim)));
    }
    Ok(serde_json::from_str(&copied)?)
}

fn add_repeat(case: &mut Value, mut observed: Value) {
    for workload in observed["workloads"].as_array_mut().into_iter().flatten() {
        workload["namespace"] = lane_name(case).into();
    }
    let mut repeats = array(&case["repeats"]).to_vec();
    repeats.push(observed);
    case["repeats"] = repeats.into();
}

fn run_round(bench: &Bench, cases: &[Value]) -> Result<Vec<Result<Value>>> {
    let lanes: Vec<_> = cases.iter().map(|case| (bench.lane(lane_name(case).to_owned(), &[]), case)).collect();
    let loaded = each(&lanes, |lane, case| {
        restore::load(lane.cluster, array(&case["cluster"]["items"]))?;
        lane.restore_release_records(array(&case["cluster"]["items"]))
    });
    loaded.into_iter().collect::<Result<()>>()?;

    let controllers = Processes::new()?;
    restore::start_controllers(&bench.cluster, &controllers, CONTROLLERS)?;
    canary::await_controllers(&bench.cluster).or_else(|late| controllers.check().and(Err(late)))?;
    let observed = each(&lanes, |lane, case| {
        let observed = lane.await_as_recorded(case).and_then(|restored| rollout::observe(lane, &restored));
        lane.clear().context("cannot clear up")?;
        observed
    });
    bench.cluster.processes().check()?;
    Ok(observed)
}

fn each<T: Send>(lanes: &[(Lane, &Value)], work: impl Fn(&Lane, &Value) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let threads: Vec<_> = lanes.iter().map(|(lane, case)| scope.spawn(|| work(lane, case))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a run does not panic")).collect()
    })
}

impl Lane<'_> {
    /// Gives the case with the UIDs that its pods have now, by which a run tells those that are removed.
    fn await_as_recorded(&self, case: &Value) -> Result<Value> {
        let items = array(&case["cluster"]["items"]);
        restore::await_as_it_was(self.cluster, items)?;
        let view = self.settle().context("before the change")?;
        let state = |pod: &Value| (name(pod).to_owned(), text(&pod["spec"]["nodeName"]).to_owned(), is_ready(pod));
        let recorded: BTreeSet<_> =
            items.iter().filter(|item| item["kind"] == "Pod" && !has_finished(item)).map(state).collect();
        let restored: BTreeSet<_> = view.pods.iter().map(|pod| state(pod)).collect();
        let differing: Vec<_> = restored.symmetric_difference(&recorded).collect();
        ensure!(differing.is_empty(), "the restored pods are not the recorded ones: {differing:?}");
        let mut case = case.clone();
        for item in case["cluster"]["items"].as_array_mut().into_iter().flatten().filter(|item| item["kind"] == "Pod") {
            if let Some(pod) = view.pods.iter().find(|pod| name(pod) == name(item)) {
                item["metadata"]["uid"] = uid(pod).into();
            }
        }
        Ok(case)
    }
}
