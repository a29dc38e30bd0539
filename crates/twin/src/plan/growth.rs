//! A stage that stalls for want of a node is examined again with the nodes that autoscalers could add.

use objects::config::Config;

use super::stage::{self, Examined, Question, Setting};
use super::{Verdict, WorkloadPlan};
use crate::answer::{Cause, Obstacle};
use crate::autoscale::{Autoscalers, Supply};

fn wants_node(workload: &WorkloadPlan) -> bool {
    workload.causes.contains(&Cause::Unschedulable)
}

/// The autoscalers that can act for this stage, and the most nodes that it could need.
pub fn autoscalers(question: Question<'_>, config: &Config) -> (Autoscalers, u32) {
    let setting = Setting::new(question);
    let (classes, pods) = setting.newcomers();
    (Autoscalers::find(&setting.scene, config, &classes), pods)
}

pub fn examine(question: Question<'_>, config: &Config) -> Examined {
    let mut best = stage::examine(question, &Supply::default());
    if !best.plan.workloads.iter().any(wants_node) {
        return best;
    }
    let (all, most) = autoscalers(question, config);
    let with = |autoscalers: Autoscalers| {
        let (twin, supply) = autoscalers.supply(question.twin, most);
        (stage::examine(Question { twin: &twin, ..question }, &supply), supply)
    };
    let is_cured =
        |before: &WorkloadPlan, after: &WorkloadPlan| wants_node(before) && after.verdict < Verdict::MayStall;

    let sure = all.without_doubts();
    if !sure.groups.is_empty() {
        let (mut grown, _) = with(sure.clone());
        for (before, after) in
            best.plan.workloads.iter().zip(&mut grown.plan.workloads).filter(|(before, after)| is_cured(before, after))
        {
            after.verdict = after.verdict.max(Verdict::NeedsNodes).min(before.verdict);
            grown.plan.verdict = grown.plan.verdict.max(after.verdict);
        }
        if !grown.plan.nodes_needed.is_empty() {
            best = grown;
        }
    }
    if all.groups.len() > sure.groups.len() && best.plan.workloads.iter().any(wants_node) {
        let (hoped, supply) = with(all.clone());
        let mut doubts: Vec<_> =
            hoped.grown[1].iter().filter_map(|spare| supply.group_of(*spare)?.doubt.clone()).collect();
        doubts.sort();
        doubts.dedup();
        let pairs = best.plan.workloads.iter_mut().zip(&hoped.plan.workloads);
        for (workload, _) in pairs.filter(|(before, after)| is_cured(before, after) && !doubts.is_empty()) {
            workload.verdict = Verdict::Unknown;
            workload.unknowns.extend(doubts.iter().cloned());
        }
        if !doubts.is_empty() {
            best.plan.verdict =
                best.plan.workloads.iter().map(|workload| workload.verdict).fold(hoped.plan.verdict, Ord::max);
        }
    }
    let stalled = best.plan.workloads.iter_mut().filter(|workload| workload.verdict >= Verdict::MayStall);
    for problem in
        stalled.flat_map(|workload| &mut workload.problems).filter(|problem| problem.cause == Cause::Unschedulable)
    {
        let no_group = (!sure.groups.is_empty() && all.capped.is_empty())
            .then(|| "no autoscaled group can add a node that takes it".to_owned());
        problem.obstacles.extend(
            all.capped
                .iter()
                .take(3)
                .cloned()
                .chain(no_group)
                .map(|message| Obstacle { message, ..Obstacle::default() }),
        );
    }
    best
}
