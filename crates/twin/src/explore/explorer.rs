//! Which way of answering is used for what.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use super::components::{components, is_isolated};
use super::effort::Effort;
use super::findings::Findings;
use super::guide::Guide;
use super::proof::Proof;
use super::sample::Sampling;
use super::search::{Search, Visit};
use super::survey::Survey;
use crate::answer::Evidence;
use crate::cluster::WorkloadId;
use crate::explain;
use crate::sim::{Path, Shortcuts, Sim};
use crate::workloads::Lifetime;

/// A search of more new pods than this, or of more workloads at once, does not end within any budget.
const MOST_ARRIVALS: u32 = 40;
const MOST_WORKLOADS: usize = 5;
/// No more components of one group are searched, and none with less work than this.
const MOST_COMPONENTS: usize = 32;
const LEAST_WORK: u64 = 20_000;

/// What a remedy's trial asks: whether one workload can still stall.
#[derive(Clone, Copy, Default)]
pub struct Aim<'a> {
    pub focus: Option<WorkloadId>,
    /// The run in which it did.
    pub guide: Option<&'a Guide>,
}

pub fn explore<'a>(sim: &'a Sim<'a>, proof: &Proof, effort: Effort<'a>, aim: Aim<'_>) -> (Survey, Findings) {
    let shortcuts = safe_shortcuts(sim, proof, effort.shortcuts);
    let is_proved = sim.watched_ids().all(|id| proof.fates[id].is_some());
    let lands = sim.watched_ids().all(|id| proof.completes(id));
    let needs_runs = effort.wants_endings || !lands;
    let survey = Survey::new(sim, needs_runs && shortcuts.merge_nodes && is_worth_merging(sim), effort.wants_endings);
    let mut findings = Findings::new(sim, &survey);
    for id in sim.watched_ids().filter(|id| proof.fates[*id].is_some()) {
        findings.workloads[id].evidence = Evidence::Proved;
        findings.workloads[id].is_proved_to_complete = proof.completes(id);
    }
    if !needs_runs {
        return (survey, findings);
    }
    let mut sampling = Sampling {
        sim,
        survey: &survey,
        effort,
        targets: &[],
        openings: &[],
        wants_odds: effort.wants_endings && !is_proved && sim.outage.is_calm() && aim.focus.is_none(),
        wants_variety: true,
        focus: aim.focus,
    };
    if let Some(guide) = aim.guide {
        sampling.follow(guide, &mut findings);
    }

    // Once the verdicts are proved, a search only adds endings.
    let is_focus_proved = aim.focus.is_some_and(|id| proof.completes(id));
    let allowance = if is_proved || is_focus_proved { effort.search / 4 } else { effort.search };
    let everyone: Vec<_> = sim.ids().collect();
    let search =
        Search { sim, survey: &survey, acting: &everyone, shortcuts, ignores_scores: false, allowance, effort };
    if is_searchable(sim, &everyone) && !findings.has_stalled(aim.focus) {
        search_all(&search, aim.focus, &mut findings);
    }
    let mut openings = Vec::new();
    if !findings.is_complete
        && !findings.has_stalled(aim.focus)
        && sim.outage.waves.is_empty()
        && effort.shortcuts.split
    {
        let allowance = (allowance / 2).min(effort.search.saturating_sub(findings.searched).max(allowance / 4));
        openings = search_components(&Search { allowance, ..search }, proof, aim.focus, &mut findings);
    }

    let is_open = |id: &WorkloadId| findings.workloads[*id].evidence == Evidence::Sampled;
    let targets: Vec<_> =
        sim.watched_ids().filter(is_open).filter(|id| aim.focus.is_none_or(|focus| focus == *id)).collect();
    if targets.is_empty() {
        // What is left to find is endings, which on a large cluster the scheduler's own sampling blurs.
        let parts =
            if sim.overlay.nodes().count() > 100 || !effort.wants_endings || findings.is_complete { 10 } else { 3 };
        sampling.effort = effort.part(parts);
    }
    Sampling { targets: &targets, openings: &openings, wants_variety: !findings.is_complete, ..sampling }
        .run(&mut findings);
    (survey, findings)
}

/// Every order, with no proof and no shortcut. `None` when that takes more work than is allowed.
#[cfg(feature = "oracle")]
pub fn plain_search<'a>(sim: &'a Sim<'a>, allowance: u64) -> Option<(Survey, Findings)> {
    let survey = Survey::new(sim, false, true);
    let mut findings = Findings::new(sim, &survey);
    let acting: Vec<_> = sim.ids().collect();
    let search = Search {
        sim,
        survey: &survey,
        acting: &acting,
        shortcuts: Shortcuts::NONE,
        ignores_scores: false,
        allowance,
        effort: Effort::FULL,
    };
    search_all(&search, None, &mut findings);
    findings.is_complete.then_some((survey, findings))
}

pub fn safe_shortcuts(sim: &Sim<'_>, proof: &Proof, allowed: Shortcuts) -> Shortcuts {
    let mut shortcuts = if proof.threat.is_some() { allowed.under_preemption() } else { allowed };
    // A pod that an upgrade has moved may be evicted again, and one that is still starting needs no budget for that.
    let is_cordoned = |node| sim.outage.cordoned.contains(node);
    let may_return = sim.applicants.iter().any(|class| sim.scheduler.constraints(*class).nodes.tolerates_cordon);
    let mut later = sim.outage.waves.iter().skip(1).flat_map(|wave| &wave.drain);
    shortcuts.start_at_once &= later.all(|node| is_cordoned(node) && !may_return);
    shortcuts
}

/// Colouring the nodes walks all their pods, and pays only where a search can end.
fn is_worth_merging(sim: &Sim<'_>) -> bool {
    const MOST_NODES: usize = 100;
    let has_few_nodes = |class| sim.scheduler.constraints(class).nodes.passing.len() <= MOST_NODES;
    load(sim, sim.ids()) <= 10 * MOST_ARRIVALS && sim.applicants.iter().copied().any(has_few_nodes)
}

fn load(sim: &Sim<'_>, workloads: impl Iterator<Item = WorkloadId>) -> u32 {
    workloads.map(|id| sim.load(id)).fold(0, u32::saturating_add)
}

pub fn is_searchable(sim: &Sim<'_>, workloads: &[WorkloadId]) -> bool {
    // A hook that is waited for is over before the next step begins.
    let is_hook = |id: WorkloadId| sim.workloads[id].awaited_in.is_some() && sim.workloads[id].runs_to_end();
    let is_busy = |id: &&WorkloadId| id.index() < sim.watched && sim.is_moving(**id) && !is_hook(**id);
    load(sim, workloads.iter().copied()) <= MOST_ARRIVALS && workloads.iter().filter(is_busy).count() <= MOST_WORKLOADS
}

fn search_all(search: &Search<'_>, focus: Option<WorkloadId>, findings: &mut Findings) {
    let (is_complete, work) = search.run(|visit| {
        match visit {
            Visit::End(run, moves) => findings.record(search.survey, run, moves, false),
            Visit::Known(run) => findings.record_low_points(run),
        }
        if findings.has_stalled(focus) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    findings.is_complete = is_complete;
    findings.searched += work;
    if is_complete {
        for found in &mut findings.workloads {
            found.evidence = found.evidence.min(Evidence::Exhaustive);
        }
    }
}

/// Searches each small component while the others wait. That settles one that the others cannot affect, and for any
/// other finds its own worst endings, which samples would seldom hit. Gives the runs in which a workload stops short.
fn search_components(
    whole: &Search<'_>,
    proof: &Proof,
    focus: Option<WorkloadId>,
    findings: &mut Findings,
) -> Vec<Path> {
    let sim = whole.sim;
    let mut all = components(sim);
    let is_alone = all.len() == 1;
    let is_open =
        |component: &[WorkloadId]| component.iter().any(|id| id.index() < sim.watched && proof.fates[*id].is_none());
    let may_skew = |component: &[WorkloadId]| {
        let mut classes = component.iter().filter_map(|id| sim.workloads[*id].newest_class());
        classes.any(|class| !sim.scheduler.constraints(class).spread.is_empty())
    };
    all.retain(|component| {
        component[0].index() < sim.watched
            && is_searchable(sim, component)
            && focus.is_none_or(|focus| component.contains(&focus))
            && (is_open(component) || whole.effort.wants_endings)
    });
    all.sort_by_key(|component| (!is_open(component), !may_skew(component)));
    all.truncate(MOST_COMPONENTS.min((whole.allowance / LEAST_WORK) as usize));

    let mut openings = Vec::new();
    for component in &all {
        let mut acting: Vec<_> =
            component.iter().flat_map(|id| sim.awaited_by(*id)).chain(component).copied().collect();
        acting.sort_unstable();
        acting.dedup();
        let search = Search { acting: &acting, allowance: whole.allowance / all.len() as u64, ..*whole };
        let is_reached = acting.iter().all(|id| component.contains(id) || proof.completes(*id));
        if is_open(component) && proof.threat.is_none() && is_reached && is_isolated(sim, component) {
            let (is_unanimous, work) = is_unanimous(&Search { ignores_scores: true, ..search }, component);
            findings.searched += work;
            for id in component.iter().filter(|id| is_unanimous && id.index() < sim.watched) {
                let evidence = &mut findings.workloads[*id].evidence;
                *evidence = Evidence::Exhaustive.min(*evidence);
            }
        }
        if !is_alone {
            openings.append(&mut openings_of(&search, proof, findings));
        }
    }
    openings
}

/// Whether each of the component's workloads fares the same in every run, and the work that it took to see.
fn is_unanimous(search: &Search<'_>, component: &[WorkloadId]) -> (bool, u64) {
    let mut first = None;
    search.run(|visit| {
        let Visit::End(run, _) = visit else { return ControlFlow::Continue(()) };
        let is_applied = component.iter().all(|id| run.pods(*id).lifetime != Lifetime::NotApplied);
        let fates: Vec<_> = component.iter().map(|id| (run.is_complete(*id), run.pods(*id).ready())).collect();
        let agrees = is_applied && *first.get_or_insert_with(|| fates.clone()) == fates;
        if agrees { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })
}

/// One run for each way in which the acting workloads can stop short while all others wait. Any of them can begin a
/// real run. Where they complete and nothing can preempt them, that is how they end in a real run.
fn openings_of(search: &Search<'_>, proof: &Proof, findings: &mut Findings) -> Vec<Path> {
    const MOST: usize = 8;
    let sim = search.sim;
    let watched = || search.acting.iter().copied().filter(|id| id.index() < sim.watched);
    let mut seen = BTreeSet::new();
    let mut openings = Vec::new();
    let (_, work) = search.run(|visit| {
        let Visit::End(run, moves) = visit else { return ControlFlow::Continue(()) };
        let is_final = |id: &WorkloadId| proof.threat.is_none() && sim.workloads[*id].deleted_by.is_none();
        for id in watched().filter(|id| run.is_complete(*id)).filter(is_final) {
            findings.workloads[id].record_ending(&search.survey.topologies[id], run.pods(id));
        }
        let stops: Vec<_> = watched()
            .filter(|id| !run.is_complete(*id))
            .map(|id| (id, explain::causes(run, id), run.pods(id).ready()))
            .collect();
        if !stops.is_empty() && openings.len() < MOST && seen.insert(stops) {
            openings.push(Path { shortcuts: run.shortcuts, moves: moves.to_vec() });
        }
        ControlFlow::Continue(())
    });
    findings.searched += work;
    openings
}
