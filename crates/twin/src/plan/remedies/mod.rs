//! Ways out of a stall. Each is only a guess until the change, altered by it, has been planned again and lands.

pub mod edits;
mod lead;
mod trial;

use objects::change::Change;
use objects::config::Config;
use rayon::prelude::*;

pub use lead::Lead;
pub use trial::Trial;

use super::stage::{self, Question, Setting};
use super::{Plan, Verdict, WorkloadPlan, judge};
use crate::answer::{Cause, NewNodes, Remedy, RemedyAction};
use crate::autoscale::Autoscalers;
use crate::explore::Budget;
use crate::model::Twin;
use crate::words::list;

/// Each remedy costs a plan, so only this many workloads get any.
const MOST_WORKLOADS: usize = 12;

pub fn attach(twin: &Twin<'_>, change: &Change, config: &Config, plan: &mut Plan, leads: &[Lead]) {
    let is_wanted = |index: &usize| !plan.workloads[*index].problems.is_empty() || leads[*index].skew.is_some();
    let wanted: Vec<_> = (0..plan.workloads.len()).filter(is_wanted).take(MOST_WORKLOADS).collect();
    let budget = Budget::share(wanted.len().max(2));
    let mut families = Vec::new();
    for &index in &wanted {
        let workload = &plan.workloads[index];
        let holds = |stage: &objects::change::Stage| {
            stage.hook == workload.hook && stage.edits.iter().any(|edit| edit.key == workload.key)
        };
        let Some(stage) = change.stages.iter().position(holds) else { continue };
        if workload.causes.contains(&Cause::Unschedulable) {
            families.push((index, more_nodes(Question { twin, change, stage, deleted_pods: &[], budget }, workload)));
        }
        let edit = change.stages[stage].edits.iter().rfind(|edit| edit.key == workload.key);
        families.extend(
            edit.into_iter()
                .flat_map(|edit| edits::for_rollout(edit, workload, &leads[index]))
                .map(|family| (index, family)),
        );
    }
    let verify = |index: usize, mut remedy: Remedy| {
        let (workload, trial) = (&plan.workloads[index], Trial::of(twin, change, &remedy.actions)?);
        let is_about_skew = workload.problems.is_empty();
        let budget = Budget { wants_endings: is_about_skew || remedy.id == "strategy", ..budget };
        let (after, leads) =
            judge(trial.twin.as_ref().unwrap_or(twin), &trial.change, config, &trial.deleted_pods, budget);
        let is_no_worse = |(before, after): (&WorkloadPlan, &WorkloadPlan)| {
            after.key == before.key && after.verdict <= before.verdict.max(Verdict::NeedsNodes)
        };
        let works = after.workloads.get(index)?.verdict == Verdict::Lands
            && after.rejections.len() <= plan.rejections.len()
            && plan.workloads.iter().zip(&after.workloads).all(is_no_worse)
            && !(is_about_skew && leads[index].skew.is_some());
        if remedy.id == "strategy" {
            remedy.cost = Some(availability(&after.workloads[index]));
        }
        works.then_some(remedy)
    };
    let first_that_works = |(index, family): (usize, Vec<Remedy>)| {
        Some((index, family.into_iter().find_map(|remedy| verify(index, remedy))?))
    };
    let proven: Vec<_> = families.into_par_iter().filter_map(first_that_works).collect();
    proven.into_iter().for_each(|(index, remedy)| plan.workloads[index].remedies.push(remedy));
}

fn availability(after: &WorkloadPlan) -> String {
    match after.min_serving {
        0 => "no pod serves for a while".to_owned(),
        fewest => format!("as few as {fewest} of {} pods serve during the rollout", after.desired),
    }
}

/// Lets the run take whatever nodes it needs, and offers those: first the fewest that some run took, then the most.
fn more_nodes(question: Question<'_>, workload: &WorkloadPlan) -> Vec<Remedy> {
    let setting = Setting::new(question);
    let (mut classes, pods) = setting.newcomers();
    classes.retain(|class| setting.scene.class(*class).owner == workload.key);
    let (twin, supply) = Autoscalers::of_any_node(&setting.scene, &classes).supply(question.twin, pods);
    let [fewest, most] = stage::examine(Question { twin: &twin, ..question }, &supply).grown;
    // Beside other stalls, this workload may need only some of them.
    let singles = most.iter().take(3).map(|spare| vec![*spare]).filter(|_| fewest.len() != 1 && most.len() <= 6);
    let mut sets: Vec<_> = singles.chain([fewest.clone(), most.clone()]).map(|grown| supply.describe(&grown)).collect();
    sets.dedup();
    sets.into_iter().filter_map(add_nodes).collect()
}

pub fn add_nodes(nodes: Vec<NewNodes>) -> Option<Remedy> {
    let summary = format!("add {} first", list(nodes.iter().map(|nodes| &nodes.description)));
    (!nodes.is_empty()).then(|| Remedy {
        id: "add-nodes",
        summary,
        cost: None,
        actions: nodes.into_iter().map(RemedyAction::AddNodes).collect(),
    })
}
