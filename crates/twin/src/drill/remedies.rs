//! Ways to survive a scenario. Each is rolled out in the twin, and the scenario is run again from where that ends, with
//! at least the effort that found its failure. A trial moves only the pods that it changes, and copies no cluster.

use std::collections::BTreeSet;

use objects::ObjectKey;
use objects::change::Change;
use rayon::prelude::*;

use super::answer::{Failure, Impact, Scenario};
use super::edits;
use super::rank::Tried;
use super::request::Options;
use super::start::Start;
use super::{scenarios, simulate};
use crate::answer::{Cause, Remedy, RemedyAction};
use crate::autoscale::Autoscalers;
use crate::explore::Effort;
use crate::plan::setting::Question;
use crate::plan::{Verdict, growth};
use crate::remedies::{Family, Trial, add_nodes};
use crate::twin::Twin;
use crate::words::list;
use crate::workloads::PodState;

/// Trials are made this many at a time, and no more are begun once the work is spent.
const WAVE: usize = 2;
/// Counting may have settled a scenario of more pods, and a trial may have to simulate it.
const MOST_PODS: usize = 5000;
const MOST_FAMILIES: usize = 8;
/// Of a scenario among many. For a move or an upgrade, only the budget of work sets a limit.
const MOST_WORKLOADS: usize = 3;
/// A move or an upgrade is the only scenario, and may have this many times the work for its remedies.
const CAMPAIGN_BUDGETS: usize = 8;
/// A remedy's rollout can end in many ways, and is drilled from this many.
const MOST_ENDINGS: usize = 4;
/// The most nodes of one sort that are offered.
const MOST_NODES: usize = 50;

pub struct Trials<'a> {
    pub twin: &'a Twin,
    pub change: &'a Change,
    pub options: &'a Options,
    pub start: &'a Start<'a>,
}

enum Source {
    Edits(Family),
    MoreNodes,
}

impl Trials<'_> {
    /// Every failing scenario gets its first trial before any gets a second.
    pub fn attach(&self, leaders: &mut [&mut Tried<'_>], effort: Effort<'_>) {
        let mut left = effort.for_remedies();
        let mut sources = Vec::new();
        // A scenario that takes most of the budget to run once cannot be run again for each guess.
        let is_affordable = |tried: &Tried<'_>| {
            (tried.script.is_campaign || (tried.scenario.fails() && tried.work <= left))
                && tried.script.pods_moved(self.twin) <= MOST_PODS
        };
        for (at, tried) in leaders.iter_mut().enumerate().filter(|(_, tried)| is_affordable(tried)) {
            tried.scenario.remedies_untried = Some(0);
            sources.extend(self.sources(tried).into_iter().enumerate().map(|(turn, source)| (turn, at, source)));
        }
        sources.sort_by_key(|(turn, at, _)| (turn + at / 4, *at));

        if leaders.iter().any(|tried| tried.script.is_campaign) {
            left = left.saturating_mul(sources.len().div_ceil(4).clamp(1, CAMPAIGN_BUDGETS) as u64);
        }

        let effort = effort.shown_counting("Trying remedies", left);
        for wave in sources.chunks(WAVE) {
            if left == 0 || effort.is_cancelled() {
                for (_, at, _) in wave {
                    *leaders[*at].scenario.remedies_untried.get_or_insert(0) += 1;
                }
                continue;
            }
            let results: Vec<_> = wave
                .par_iter()
                .map(|(_, at, source)| (*at, self.first_that_works(leaders[*at], source, effort, left)))
                .collect();
            for (at, (remedy, work)) in results {
                left = left.saturating_sub(work);
                effort.report(work);
                if !effort.is_cancelled() {
                    leaders[at].scenario.remedies.extend(remedy);
                }
            }
        }
    }

    fn sources(&self, tried: &Tried<'_>) -> Vec<Source> {
        let store = self.start.rosters[tried.ending].plane.overlay.store();
        let (most, most_families) =
            if tried.script.is_campaign { (usize::MAX, usize::MAX) } else { (MOST_WORKLOADS, MOST_FAMILIES) };
        let mut families = edits::budgets(store, &tried.scenario, most);
        // A blocker has two. Where there are many, one that works is enough.
        if tried.script.is_campaign && families.len() > MOST_FAMILIES {
            families = families.chunks(2).map(<[Family]>::concat).collect();
        }
        for impact in tried.scenario.workloads.iter().filter(|impact| impact.failure > Some(Failure::Gap)).take(most) {
            families.extend(edits::for_workload(store, tried.script, impact));
        }
        let is_wanted = |impact: &&Impact| has_gap(impact) && (tried.script.is_campaign || impact.failure.is_some());
        families.extend(
            tried
                .scenario
                .workloads
                .iter()
                .filter(is_wanted)
                .take(most)
                .map(|impact| edits::for_gap(store, impact.key)),
        );
        let more_nodes = tried.scenario.workloads.iter().any(|impact| lacks_node(&impact)).then_some(Source::MoreNodes);
        let edits = families.into_iter().filter(|family| !family.is_empty()).map(Source::Edits);
        more_nodes.into_iter().chain(edits).take(most_families).collect()
    }

    /// With the work that it took.
    fn first_that_works(
        &self,
        before: &Tried<'_>,
        source: &Source,
        effort: Effort<'_>,
        left: u64,
    ) -> (Option<Remedy>, u64) {
        let mut work = 0;
        let family = match source {
            Source::Edits(family) => family.clone(),
            Source::MoreNodes => self.more_nodes(before, effort, &mut work),
        };
        let proved = |remedy: Remedy| {
            if work >= left || effort.is_cancelled() {
                return None;
            }
            let after = self.run_with(before, &remedy, effort, &mut work)?;
            if is_better(&before.scenario, &after, &remedy) {
                return Some(remedy);
            }
            before.script.is_campaign.then(|| unblocking(&before.scenario, &after, remedy))?
        };
        (family.into_iter().find_map(proved), work)
    }

    /// What setting up a trial costs, whatever it changes.
    fn overhead(&self) -> u64 {
        100_000 + 40 * self.twin.cluster.census.classes.end() as u64
    }

    fn run_with(&self, before: &Tried<'_>, remedy: &Remedy, effort: Effort<'_>, work: &mut u64) -> Option<Scenario> {
        let trial = Trial::of(self.twin, self.change, &remedy.actions)?;
        let twin = trial.twin.as_ref().unwrap_or(self.twin);
        let rollout = Question::new(twin, &trial.change, effort.share(32));
        let examined = growth::examine(rollout, &self.options.config);
        *work += self.overhead() + examined.work;
        if trial.twin.is_none() && examined.plan.verdict != Verdict::Lands {
            return None;
        }
        let scripts = std::slice::from_ref(before.script);
        let most_endings = Start::most_endings(twin, scripts).min(MOST_ENDINGS);
        let after = Start::with(rollout, self.options, most_endings, |start| {
            // What a remedy's own rollout leaves without a node is no longer there to fail.
            if most_pending(start) > most_pending(self.start) {
                return None;
            }
            let each = effort.share(before.parts);
            scenarios::run(start, scripts, each)
                .ok()?
                .pop()
                .map(|tried| (tried.scenario, tried.work * start.rosters.len() as u64))
        });
        let (scenario, spent) = after?;
        *work += spent;
        Some(scenario)
    }

    fn more_nodes(&self, before: &Tried<'_>, effort: Effort<'_>, work: &mut u64) -> Family {
        let plane = self.start.rosters[before.ending].plane;
        let pods: Vec<_> =
            before.scenario.workloads.iter().filter(lacks_node).flat_map(|impact| plane.pods_of(&impact.key)).collect();
        let classes: Vec<_> = pods.iter().map(|pod| pod.class).collect::<BTreeSet<_>>().into_iter().take(50).collect();
        let is_move = before.script.is_campaign && before.script.replacements.is_empty();
        let left_behind = if is_move { &before.script.nodes[..] } else { &[] };
        let (larger, supply) = Autoscalers::of_any_node(&plane.scheduler, &classes, left_behind)
            .supply(self.twin, pods.len().min(MOST_NODES) as u32);
        let effort = effort.share(before.parts.max(64));
        let (taken, spent) =
            Start::with_supply(Question::new(&larger, self.change, effort), &supply, self.options, 1, |start| {
                simulate::nodes_taken(&start.rosters[0], before.script, effort)
            });
        *work += self.overhead() + spent;
        // A sample fills small nodes where one large one would do.
        let is_one_failure = before.scenario.workloads.iter().filter(lacks_node).count() == 1;
        let singles = taken.iter().take(if is_one_failure && taken.len() > 1 { MOST_NODES } else { 0 });
        let mut sets: Vec<_> = singles.map(|spare| supply.describe(&[*spare])).collect();
        sets.sort_by_key(|set| set.first().and_then(|nodes| nodes.like));
        sets.dedup();
        sets.into_iter().take(3).chain([supply.describe(&taken)]).filter_map(add_nodes).collect()
    }
}

fn most_pending(start: &Start<'_>) -> Option<usize> {
    start.rosters.iter().map(|roster| roster.moving.iter().filter(|pod| pod.state == PodState::Pending).count()).max()
}

fn lacks_node(impact: &&Impact) -> bool {
    impact.problems().iter().any(|problem| problem.cause == Cause::Unschedulable)
}

fn has_gap(impact: &Impact) -> bool {
    impact.harms().first() == Some(&Failure::Gap)
}

/// Workloads, and with `true` what blocks a drain.
fn failures(scenario: &Scenario) -> BTreeSet<(ObjectKey, bool)> {
    let workloads =
        scenario.workloads.iter().filter(|impact| impact.failure.is_some()).map(|impact| (impact.key, false));
    let blockers = scenario.blockers.iter().filter(|blocker| blocker.excuse.is_none());
    workloads.chain(blockers.map(|blocker| (blocker.subject(), true))).collect()
}

/// A blocked node gives the pods that have left it time to start. So clearing a blocker can bring out another
/// workload's outage, which is then its cost.
fn unblocking(before: &Scenario, after: &Scenario, mut remedy: Remedy) -> Option<Remedy> {
    let (old, new) = (failures(before), failures(after));
    let cleared = before
        .blockers
        .iter()
        .find(|blocker| old.contains(&(blocker.subject(), true)) && !new.contains(&(blocker.subject(), true)))?;
    let added: Vec<_> = new.difference(&old).collect();
    let is_brief = |key: &ObjectKey| {
        after.workloads.iter().any(|impact| impact.key == *key && !impact.harms().contains(&Failure::CannotRecover))
    };
    if added.iter().any(|(key, is_blocker)| *is_blocker || *key == cleared.owner || !is_brief(key)) {
        return None;
    }
    let exposed = format!("the drain then goes on at once, and {} can fail it", list(added.iter().map(|(key, _)| key)));
    remedy.cost = Some(remedy.cost.map_or(exposed.clone(), |cost| format!("{cost}; {exposed}")));
    Some(remedy)
}

/// It adds no failure, and clears one, or the gap of the workload that it edits.
fn is_better(before: &Scenario, after: &Scenario, remedy: &Remedy) -> bool {
    let closes_gap = remedy.actions.iter().any(|action| {
        let RemedyAction::SetField { object, .. } = action else { return false };
        before.workloads.iter().any(|impact| impact.key == *object && has_gap(impact))
            && after.workloads.iter().all(|impact| impact.key != *object || impact.harms().is_empty())
    });
    let (before, after) = (failures(before), failures(after));
    after.is_subset(&before) && (after.len() < before.len() || closes_gap)
}
