//! The scenarios that counting leaves open, run on the explorer.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::roster::Roster;
use super::scenario::{Case, Fate, Outcome, blocker};
use super::script::Script;
use super::{Blocked, count};
use crate::answer::{Cause, Step};
use crate::autoscale::Supply;
use crate::controllers::{Controller, Stage, Unit};
use crate::explain;
use crate::explore::{self, Budget, Findings};
use crate::model::{NodeId, Replacement};
use crate::sim::Sim;

/// A run of more pods than this is too long to step through.
const MOST_SHOWN: usize = 400;

/// The unit as it is once the nodes are lost and every timer has run out.
fn struck(case: &Case<'_>, unit: &Arc<Unit>) -> Arc<Unit> {
    if !case.script.is_loss() {
        return Arc::clone(unit);
    }
    let (scene, mut after) = (case.roster.scene, Unit::clone(unit));
    let (is_keeper, flock) = (matches!(unit.controller, Controller::Keeper), &mut after.flock);
    flock.pods.retain_mut(|pod| {
        let Some(resident) = pod.resident().filter(|pod| case.outage.lost.binary_search(&pod.node).is_ok()) else {
            return true;
        };
        let (class, is_evicted) = (scene.class(pod.class), case.eviction(&resident).is_some());
        let is_replaced = match class.replacement() {
            Replacement::AtOnce => is_evicted && pod.is_active(),
            Replacement::WhenGone => case.outage.is_deleted && !class.is_daemon,
            Replacement::Never => false,
        };
        flock.owed.extend((is_keeper && is_replaced).then(|| pod.birth()));
        pod.stage = if is_evicted || pod.is_terminating() { Stage::Stuck } else { Stage::Failing };
        !case.outage.is_deleted
    });
    Arc::new(after)
}

/// `watched` are places among the hits. The other hits move too, and so does whatever is moving anyway.
fn build<'a>(case: &'a Case<'a>, watched: &[usize], supply: &'a Supply) -> Sim<'a> {
    let (scene, watched_set) = (case.roster.scene, watched.iter().collect::<BTreeSet<_>>());
    let others = (0..case.hits.len()).filter(|at| !watched_set.contains(at) && !case.hits[*at].entry.is_daemon);
    let mut units: Vec<_> =
        watched.iter().copied().chain(others).map(|at| struck(case, &case.hits[at].entry.unit)).collect();
    let owners: BTreeSet<_> = units.iter().map(|unit| unit.key).collect();
    let mut bystanders = case.roster.restless.clone();
    bystanders.flock.pods.retain(|pod| !owners.contains(&scene.class(pod.class).owner));
    units.push(struck(case, &Arc::new(bystanders)));
    Sim::new(scene, units, watched.len(), case.outage.clone(), supply)
}

pub fn settle(case: &Case<'_>, outcome: &mut Outcome, budget: Budget) {
    let (scene, supply) = (case.roster.scene, case.roster.supply);
    let watched: Vec<_> = (0..case.hits.len()).filter(|at| outcome.fates[*at].is_none()).collect();
    let sim = build(case, &watched, supply);
    let (_, findings) = explore::explore(&sim, budget);
    let doubt = findings.grown.iter().find_map(|spare| supply.group_of(*spare)?.doubt.clone());
    for (index, (&at, found)) in watched.iter().zip(&findings.units).enumerate() {
        let hit = &case.hits[at];
        let mut fate = Fate::untouched(hit.entry);
        match found.fewest.zip(found.ready) {
            Some((during, after)) => (fate.during, fate.after) = (during, after),
            None => fate.unknown = Some("a scenario this large, which is not simulated".to_owned()),
        }
        let stranded = count::stranded_problem(case, &count::stranded(case, hit));
        if let Some(path) = found.worst.as_ref().filter(|_| fate.after.min < hit.entry.ready) {
            fate.problems = sim.replay(path, false, |run| {
                let causes = explain::causes(run, index)
                    .into_iter()
                    .filter(|cause| *cause != Cause::UnreadyPod || stranded.is_none());
                causes.filter_map(|cause| explain::problem(run, index, cause)).collect()
            });
        }
        fate.problems.extend(stranded);
        fate.unknown = fate.unknown.or(doubt.clone().filter(|_| fate.during.min < hit.entry.ready));
        outcome.fates[at] = Some(fate);
    }
    outcome.evidence = findings.evidence;
    outcome.nodes_needed = supply.describe(&findings.grown);
    outcome.blocked = match (&findings.blocked, findings.drains) {
        (None, _) => Blocked::Never,
        (Some(_), true) => Blocked::Sometimes,
        (Some(_), false) => Blocked::Always,
    };
    let stuck = findings.blocked.iter().flat_map(|path| {
        sim.replay(path, false, |run| {
            let drained = sim.outage.waves[..run.state.waves].iter().flat_map(|wave| &wave.drain);
            let mut pods: Vec<_> = drained.flat_map(|node| run.leftovers(*node)).collect();
            pods.sort_unstable_by_key(|pod| pod.pod);
            pods.into_iter()
                .map(|pod| blocker(scene, run.board, pod, sim.pod_name(pod.pod, pod.class)))
                .collect::<Vec<_>>()
        })
    });
    outcome.blockers = stuck.collect();
}

fn explore_all<T>(
    roster: &Roster<'_>,
    script: &Script,
    budget: Budget,
    read: impl for<'s> FnOnce(&'s Sim<'s>, Findings) -> T,
) -> Option<T> {
    let board = roster.scene.twin.board();
    let case = Case::new(roster, script, &board).ok();
    roster.scene.twin.put_back(board);
    let case = case.filter(|case| case.hits.iter().map(|hit| hit.pods.len()).sum::<usize>() <= MOST_SHOWN)?;
    let watched: Vec<_> = (0..case.hits.len()).filter(|at| !case.hits[*at].entry.is_daemon).collect();
    let sim = build(&case, &watched, roster.supply);
    let findings = explore::explore(&sim, Budget { search: 0, samples: budget.samples / 8, ..budget }).1;
    Some(read(&sim, findings))
}

/// One run, a bad one if a few samples find any.
pub fn example(roster: &Roster<'_>, script: &Script, budget: Budget) -> Vec<Step> {
    let steps = explore_all(roster, script, budget, |sim, findings| {
        Some(sim.steps(&findings.blocked.or(findings.failure).or(findings.success)?))
    });
    steps.flatten().unwrap_or_default()
}

/// The spares that the scenario takes from the roster's supply.
pub fn nodes_taken(roster: &Roster<'_>, script: &Script, budget: Budget) -> Vec<NodeId> {
    explore_all(roster, script, budget, |_, findings| findings.grown).unwrap_or_default()
}
