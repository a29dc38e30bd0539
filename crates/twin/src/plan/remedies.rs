//! Ways out of a stall. Each is only a guess until the change, altered by it, has come through the run that failed and
//! at least as much search as found that run.

use objects::config::Config;
use rayon::prelude::*;

use super::answer::{Plan, Verdict, WorkloadPlan};
use super::setting::{Question, Setting};
use super::skew::worst_skew;
use super::{examine, growth, row};
use crate::answer::{Cause, Evidence, Remedy};
use crate::autoscale::{Autoscalers, Supply};
use crate::cluster::WorkloadId;
use crate::explore::proof::prove;
use crate::explore::{self, Aim, Effort};
use crate::remedies::{Family, Lead, Stall, Trial, add_nodes, for_rollout};
use crate::words::list;

const MOST_WORKLOADS: usize = 12;
/// To find the nodes for more new pods than this would take far longer than the plan did.
const MOST_PODS_FOR_NODES: u32 = 10_000;
/// Families are tried this many at a time, and no more are begun once the work is spent.
const WAVE: usize = 2;
/// What building a trial costs for each workload of the change.
const WORK_PER_WORKLOAD: u64 = 10_000;

enum Source {
    Edits(Family),
    MoreNodes,
}

struct Trials<'a> {
    question: Question<'a>,
    plan: &'a Plan,
    leads: &'a [Lead],
    /// Those that are sure to act, and the most nodes that they may be asked for.
    autoscalers: (Autoscalers, u32),
}

pub fn attach(question: Question<'_>, config: &Config, plan: &mut Plan, leads: &[Lead]) {
    let effort = question.effort;
    let mut left = effort.for_remedies();
    let effort = effort.shown_counting("Trying remedies", left);
    let question = Question { effort: Effort { is_parallel: false, is_shown: false, ..effort }, ..question };
    let mut trials = Trials { question, plan, leads, autoscalers: Default::default() };
    let sources = trials.sources();
    if !sources.is_empty() {
        let (all, most) = growth::autoscalers(question, config);
        trials.autoscalers = (all.without_doubts(), most);
    }

    let mut found = Vec::new();
    for wave in sources.chunks(WAVE) {
        if left == 0 {
            break;
        }
        let results: Vec<_> =
            wave.par_iter().map(|(index, source)| (*index, trials.first_that_works(*index, source, left))).collect();
        for (index, (remedy, work)) in results {
            left = left.saturating_sub(work);
            effort.report(work);
            found.extend(remedy.map(|remedy| (index, remedy)));
        }
    }
    for (index, remedy) in found {
        plan.workloads[index].remedies.push(remedy);
    }
}

impl Trials<'_> {
    /// Certain stalls come first, and then the likeliest.
    fn sources(&self) -> Vec<(usize, Source)> {
        let rows = &self.plan.workloads;
        let has_own_problem = |row: &WorkloadPlan| {
            row.problems.iter().any(|problem| ![Cause::NotApplied, Cause::UnboundClaim].contains(&problem.cause))
        };
        let mut wanted: Vec<_> =
            (0..rows.len()).filter(|at| has_own_problem(&rows[*at]) || self.leads[*at].skew.is_some()).collect();
        wanted.sort_by_key(|at| {
            let row = &rows[*at];
            (std::cmp::Reverse((row.verdict, row.odds.map(|odds| odds.stalled))), row.step, row.key)
        });
        let mut sources = Vec::new();
        for index in wanted.into_iter().take(MOST_WORKLOADS) {
            let row = &rows[index];
            if row.causes.contains(&Cause::Unschedulable) {
                sources.push((index, Source::MoreNodes));
            }
            let Some(edit) = self.question.change.steps[row.step].edits.iter().rfind(|edit| edit.key == row.key) else {
                continue;
            };
            let stall = Stall {
                problems: &row.problems,
                desired: row.desired,
                has_pods: !row.kept.is_empty() || !row.replaced.is_empty(),
                is_serving: row.serving_now > 0,
            };
            let families =
                for_rollout(edit, &stall, &self.leads[index]).into_iter().filter(|family| !family.is_empty());
            sources.extend(families.map(|family| (index, Source::Edits(family))));
        }
        sources
    }

    /// With the work that it took.
    fn first_that_works(&self, index: usize, source: &Source, left: u64) -> (Option<Remedy>, u64) {
        let mut work = 0;
        let family = match source {
            Source::Edits(family) => family.clone(),
            Source::MoreNodes => self.more_nodes(index, &mut work),
        };
        (family.into_iter().find_map(|remedy| (work < left).then(|| self.verify(index, remedy, &mut work))?), work)
    }

    fn verify(&self, index: usize, mut remedy: Remedy, work: &mut u64) -> Option<Remedy> {
        let before = &self.plan.workloads[index];
        let lead = &self.leads[index];
        let is_about_skew = before.problems.is_empty();
        let least = self.question.effort.part(8);
        let effort = Effort {
            // The remedy may let runs go further, and so make more of them.
            search: (2 * lead.searched).max(least.search),
            samples: lead.sampled.max(least.samples),
            wants_endings: is_about_skew || remedy.id == "strategy",
            ..self.question.effort
        };
        let trial = Trial::of(self.question.twin, self.question.change, &remedy.actions)?;
        let twin = trial.twin.as_ref().unwrap_or(self.question.twin);
        let (autoscalers, most) = self.autoscalers.clone();
        let grown = (!autoscalers.groups.is_empty()).then(|| autoscalers.supply(twin, most));
        let no_supply = Supply::default();
        let (twin, supply) = grown.as_ref().map_or((twin, &no_supply), |(twin, supply)| (twin, supply));
        let setting = Setting::new(Question { twin, change: &trial.change, deleted_pods: &trial.deleted_pods, effort });
        *work += WORK_PER_WORKLOAD * setting.subjects.len() as u64;
        if setting.rejections.len() + trial.change.rejections.len() > self.plan.rejections.len() {
            return None;
        }

        let plane = setting.control_plane();
        let whole = setting.sim(&plane, supply);
        let is_it = |step: usize, key| (step, key) == (before.step, before.key);
        let subject = setting.subjects.iter().position(|subject| is_it(subject.step, subject.edit.key))?;
        let proof = prove(&whole, effort.proof);
        let groups = explore::split(&whole, &proof, true);
        let (group, id) = groups.iter().find_map(|group| Some((group, group.id_of(subject)?)))?;
        let own = group.own_proof(effort.proof);
        let (survey, findings) =
            explore::explore(&group.sim, &own, effort, Aim { focus: Some(id), guide: lead.failing_run.as_ref() });
        *work += proof.work + own.work + findings.searched + findings.sampled;

        let found = &findings.workloads[id];
        let is_modelled = group.sim.arrivals[id]
            .iter()
            .all(|(pod, _)| plane.scheduler.constraints(pod.class).outside_model.is_none());
        let lands =
            is_modelled && (found.completes || found.is_proved_to_complete) && row::verdict(found) == Verdict::Lands;
        // A freak order that only these samples hit was most likely there without the remedy, too.
        let is_harmed = |other: WorkloadId| {
            let subject = &setting.subjects[group.members[other]];
            let found = &findings.workloads[other];
            let was = self.plan.workloads.iter().find(|row| (row.step, row.key) == (subject.step, subject.edit.key));
            let is_worse = |was: &WorkloadPlan| match was.verdict {
                Verdict::Lands | Verdict::NeedsNodes => {
                    was.evidence != Evidence::Sampled || !found.completes || found.odds.stalled > 0
                }
                Verdict::MayStall => !found.completes,
                _ => false,
            };
            !found.stalls.is_empty() && was.is_some_and(is_worse)
        };
        if !lands || group.sim.watched_ids().any(is_harmed) {
            return None;
        }
        if !findings.grown.is_empty() && self.plan.nodes_needed.is_empty() {
            let nodes = list(supply.describe(&findings.grown).iter().map(|nodes| &nodes.description));
            let costs: Vec<_> =
                remedy.cost.take().into_iter().chain([format!("the autoscaler then adds {nodes}")]).collect();
            remedy.cost = Some(costs.join("; "));
        }
        if is_about_skew && worst_skew(&group.sim, &survey, found, id).is_some() {
            return None;
        }
        if remedy.id == "strategy" {
            remedy.cost = Some(match found.fewest?.min.min(before.serving_now) {
                0 => "no pod serves for a while".to_owned(),
                fewest => format!("as few as {fewest} of {} pods serve during the rollout", before.desired),
            });
        }
        Some(remedy)
    }

    /// Lets the run take whatever nodes it needs, and offers those: first the fewest that some run took, then the most.
    fn more_nodes(&self, index: usize, work: &mut u64) -> Family {
        let question = Question { effort: self.question.effort.share(8), ..self.question };
        let setting = Setting::new(question);
        let (mut classes, pods) = setting.newcomers();
        if pods > MOST_PODS_FOR_NODES {
            return Vec::new();
        }
        classes.retain(|class| setting.overlay.class(*class).owner == self.plan.workloads[index].key);
        let (twin, supply) =
            Autoscalers::of_any_node(&setting.control_plane().scheduler, &classes, &[]).supply(question.twin, pods);
        if supply.is_empty() {
            return Vec::new();
        }
        let examined = examine::examine(Question { twin: &twin, ..question }, &supply);
        *work += examined.work + WORK_PER_WORKLOAD * setting.subjects.len() as u64;
        let (fewest, most) = (examined.fewest_grown, examined.most_grown);
        let mut sets = Vec::new();
        // Beside other stalls, this workload may need only some of them.
        if fewest.len() != 1 && most.len() <= 6 {
            sets.extend(most.iter().take(3).map(|spare| supply.describe(&[*spare])));
        }
        sets.extend([supply.describe(&fewest), supply.describe(&most)]);
        sets.dedup();
        sets.into_iter().filter_map(add_nodes).collect()
    }
}
