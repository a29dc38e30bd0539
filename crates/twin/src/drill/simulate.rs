//! The scenarios that counting leaves open, run on the explorer.

use std::collections::BTreeSet;
use std::sync::Arc;

use objects::workload::Replacement;

use super::answer::{Blocked, Blocker};
use super::case::{Case, Fate, Outcome, blocker};
use super::count::{MOST_EXPLAINED, unplaced};
use super::roster::{Hit, Roster};
use super::script::Script;
use super::stranded;
use crate::answer::{Cause, Event, Obstacle, Problem, Span};
use crate::cluster::{NodeId, Resident, WorkloadId};
use crate::explain;
use crate::explore::proof::Proof;
use crate::explore::{self, Aim, Effort, Findings, Victims};
use crate::sim::{Move, Path, Run, Sim, Wave};
use crate::workloads::{self, PodState, Replica, Workload};

/// A run of more pods than this is too long to step through.
const MOST_SHOWN: usize = 400;

/// The workload as it is once the nodes are lost and every timer has run out.
fn struck(case: &Case<'_>, workload: &Arc<Workload>) -> Arc<Workload> {
    if !case.script.is_loss() {
        return Arc::clone(workload);
    }
    let mut left = Vec::new();
    let mut owed = Vec::new();
    for pod in workload.pods.all() {
        let Some(resident) = pod.resident().filter(|pod| case.outage.lost.binary_search(&pod.node).is_ok()) else {
            left.push(*pod);
            continue;
        };
        let has_successor = pod.is_terminating() && case.overlay.class(pod.class).replacement == Replacement::AtOnce;
        if workload.controller.copies_pods() && case.is_replaced(&resident) && !has_successor {
            owed.push(pod.successor());
        }
        if !case.outage.is_deleted {
            let is_deleted = case.eviction(&resident).is_some() || pod.is_terminating();
            left.push(Replica { state: if is_deleted { PodState::Stuck } else { PodState::Failing }, ..*pod });
        }
    }
    let mut after = Workload { pods: left.into_iter().collect(), ..Workload::clone(workload) };
    for pod in owed {
        after.pods.owe(pod, 1);
    }
    Arc::new(after)
}

/// `watched` are places among the hits, sorted. The other hits move too, and so does whatever is moving anyway.
fn build<'a>(case: &'a Case<'a>, watched: &[usize]) -> Sim<'a> {
    let roster = case.roster;
    let others =
        (0..case.hits.len()).filter(|at| watched.binary_search(at).is_err() && !case.hits[*at].entry.is_daemon);
    let mut all: Vec<_> =
        watched.iter().copied().chain(others).map(|at| struck(case, &case.hits[at].entry.workload)).collect();
    let owners: BTreeSet<_> = all.iter().map(|workload| workload.key).collect();
    let bystanders = roster.moving.iter().filter(|pod| !owners.contains(&case.overlay.class(pod.class).owner));
    all.push(struck(case, &Arc::new(workloads::bystanders(bystanders.copied()))));
    Sim::new(roster.plane, all, watched.len(), &roster.steps, case.outage.clone(), roster.supply)
}

fn run<'a>(sim: &'a Sim<'a>, effort: Effort<'a>) -> Findings {
    explore::explore(sim, &Proof::none(sim), effort, Aim::default()).1
}

/// Settles every fate that is open. False when no run came to its end, so that they are unknown.
pub fn settle(case: &Case<'_>, outcome: &mut Outcome, effort: Effort<'_>) -> bool {
    let supply = case.roster.supply;
    let is_watched = |at: &usize| {
        outcome.fates[*at].is_none() || (case.hits[*at].entry.is_daemon && !case.hits[*at].entry.is_steady)
    };
    let watched: Vec<_> = (0..case.hits.len()).filter(is_watched).collect();
    let sim = build(case, &watched);
    let findings = run(&sim, effort);
    let doubt = supply.doubt(&findings.grown);

    let mut short = Vec::new();
    for (id, &at) in sim.watched_ids().zip(&watched) {
        let hit = &case.hits[at];
        let found = &findings.workloads[id];
        let mut fate = match found.fewest.zip(found.ready) {
            Some((during, after)) => Fate { during, after, ..Fate::default() },
            None => not_simulated(case, hit, effort),
        };
        if !hit.entry.is_daemon {
            fate.problems.extend(stranded::problem(case, hit));
            if fate.unknown.is_none() && fate.during.min < hit.entry.ready {
                fate.unknown.clone_from(&doubt);
            }
            if let (true, Some(path)) = (fate.after.min < hit.entry.ready, &found.worst) {
                short.push((path, id, at));
            }
        }
        outcome.fates[at] = Some(fate);
    }
    explain_shortfalls(&sim, short, outcome);

    let of_victims = |victims: &Victims| Some((victims.pods.clone(), fate_of(case, victims, findings.runs)?));
    outcome.victims = findings.victims.values().filter_map(of_victims).collect();
    outcome.evidence = findings.evidence();
    outcome.work = findings.searched + findings.sampled;
    outcome.nodes_needed = supply.describe(&findings.grown);
    outcome.blockers = findings.blocked.as_ref().map(|path| blockers(&sim, path)).unwrap_or_default();
    outcome.blocked = match (&findings.blocked, findings.drains) {
        (None, _) => Blocked::Never,
        (Some(_), true) => Blocked::Sometimes,
        (Some(_), false) => Blocked::Always,
    };
    findings.runs > 0
}

/// Its replacements may be slow, so all that are preempted in one run can be down at once.
fn fate_of(case: &Case<'_>, victims: &Victims, runs: u32) -> Option<Fate> {
    let ready = case.roster.hit(victims.pods.clone()).ok()?.entry.ready;
    let less = |pods: u32| ready.saturating_sub(pods);
    let is_certain = victims.runs == runs;
    let name = |pod: &Resident| case.overlay.pod_name(pod.pod, pod.class);
    let obstacle = Obstacle {
        message: "the pods that the scenario moves have a higher priority, and preempt it".to_owned(),
        pods: victims.pods.iter().map(name).collect(),
        ..Obstacle::default()
    };
    let problem = Problem { obstacles: vec![obstacle], ..unplaced(victims.short.max, None) };
    Some(Fate {
        during: Span { min: less(victims.pods.len() as u32), max: less(is_certain.into()) },
        after: Span { min: less(victims.short.max), max: less(if is_certain { victims.short.min } else { 0 }) },
        problems: Vec::from_iter((victims.short.max > 0).then_some(problem)),
        unknown: None,
    })
}

fn not_simulated(case: &Case<'_>, hit: &Hit<'_>, effort: Effort<'_>) -> Fate {
    let why = if effort.is_cancelled() {
        "the rest of the drill, which was interrupted"
    } else {
        "a scenario this large, which is not simulated"
    };
    let mut fate = Fate { unknown: Some(why.to_owned()), ..Fate::untouched(hit.entry) };
    fate.after.min = hit.ready_elsewhere();
    if case.script.is_loss() {
        fate.during = Span::exactly(hit.ready_elsewhere());
    }
    fate
}

/// Each run is taken again once, for all the workloads that end worst in it.
fn explain_shortfalls<'a>(sim: &'a Sim<'a>, mut short: Vec<(&Arc<Path>, WorkloadId, usize)>, outcome: &mut Outcome) {
    let mut explained = 0;
    while let Some(&(path, ..)) = short.first() {
        let mut run = sim.replay(path);
        for (_, id, at) in short.extract_if(.., |(other, ..)| Arc::ptr_eq(other, path)) {
            let Some(fate) = &mut outcome.fates[at] else { continue };
            let stranded = fate.problems.pop();
            for cause in explain::causes(&run, id) {
                explained += usize::from(cause == Cause::Unschedulable);
                match cause {
                    Cause::UnreadyPod if stranded.is_some() => {}
                    Cause::Unschedulable if explained > MOST_EXPLAINED => {
                        let pods = explain::stopped(&run, id, cause);
                        let message = pods.first().and_then(|pod| {
                            let diagnosis = sim.scheduler.diagnose(&mut run.placement, pod.applicant());
                            diagnosis.message(sim.scheduler, &run.placement, pod.applicant())
                        });
                        fate.problems.push(unplaced(pods.len() as u32, message));
                    }
                    _ => fate.problems.extend(explain::problem(&mut run, id, cause)),
                }
            }
            fate.problems.extend(stranded);
        }
    }
}

/// Each as things stood when its node was given up, since a budget may open later. Bare pods are known without a run.
fn blockers<'a>(sim: &'a Sim<'a>, path: &Path) -> Vec<Blocker> {
    let is_managed = |pod: &&Resident| sim.overlay.class(pod.class).controller.is_some();
    let of_wave = |run: &Run<'_>, wave: &Wave| -> Vec<Blocker> {
        let mut pods: Vec<_> = wave.drain.iter().flat_map(|node| run.leftovers(*node)).filter(is_managed).collect();
        pods.sort_unstable_by_key(|pod| pod.pod);
        pods.into_iter().map(|pod| blocker(sim.overlay, &run.placement, pod)).collect()
    };
    let mut run = sim.replay(&Path { shortcuts: path.shortcuts, moves: Vec::new() });
    let mut found = Vec::new();
    for next in path.moves.iter().map(Some).chain([None]) {
        if matches!(next, None | Some(Move::NextWave))
            && let Some(wave) = sim.outage.waves[..run.state.waves].last()
        {
            found.extend(of_wave(&run, wave));
        }
        if let Some(next) = next {
            run.apply(next);
        }
    }
    found
}

/// A few samples of a scenario with up to `most` pods.
fn sample<T>(
    roster: &Roster<'_>,
    script: &Script,
    effort: Effort<'_>,
    most: usize,
    read: impl for<'s> FnOnce(&'s Sim<'s>, Findings) -> Option<T>,
) -> Option<T> {
    let case = Case::new(roster, script, &roster.plane.placement()).ok()?;
    if case.pods().count() > most {
        return None;
    }
    let watched: Vec<_> = (0..case.hits.len()).filter(|at| !case.hits[*at].entry.is_daemon).collect();
    let sim = build(&case, &watched);
    read(&sim, run(&sim, Effort { search: 0, ..effort }))
}

/// One run, a bad one if a few samples find any.
pub fn example(roster: &Roster<'_>, script: &Script, effort: Effort<'_>) -> Vec<Event> {
    let events = sample(roster, script, effort, MOST_SHOWN, |sim, findings| {
        Some(sim.events(&*findings.blocked.or(findings.failure).or(findings.success)?))
    });
    events.into_iter().flatten().map(|(_, event)| event).collect()
}

/// The spares that the scenario takes from the roster's supply, and the work that it took to see.
pub fn nodes_taken(roster: &Roster<'_>, script: &Script, effort: Effort<'_>) -> (Vec<NodeId>, u64) {
    sample(roster, script, effort, usize::MAX, |_, findings| Some((findings.grown, findings.sampled)))
        .unwrap_or_default()
}
