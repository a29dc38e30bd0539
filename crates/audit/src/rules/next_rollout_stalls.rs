use objects::FieldPath;
use rayon::prelude::*;
use twin::answer::Cause;
use twin::what_if;
use twin::plan::{Verdict, WorkloadPlan};

use super::shared::NODES_AND_PODS;
use super::{Findings, Needs};
use crate::world::World;
use crate::{Severity, words};

rule! {
    /// The next rollout of a workload will not complete on this cluster, whatever it changes.
    ///
    /// **Harm.** All looks well until a deploy hangs, perhaps the one with an urgent fix. The usual causes are a surge
    /// pod with nowhere to go, because of anti-affinity, a host port or full nodes, and a quota with no room for it. The
    /// finding comes from simulating a restart, after the manifests if there are any. When only some orders of events
    /// stall, it is a warning.
    ///
    /// **Fix.** The finding gives the cause. For a lack of room, add a node or raise the quota, or set
    /// `maxUnavailable: 1` so that an old pod makes way. For a disk that the old pod holds, use the `Recreate` strategy.
    /// `plimsoll plan` tries remedies on a real change.
    "next-rollout-stalls", Error, Needs::Cluster(NODES_AND_PODS)
}

fn check(world: &World<'_>, findings: &mut Findings) {
    let Some(twin) = world.twin else { return };
    let rolling: Vec<_> = world.audited().filter(|workload| workload.is_long_running() && workload.kind.rolls_out()).collect();
    let is_notable = |plan: &WorkloadPlan| plan.verdict >= Verdict::Unknown;
    let plans: Vec<_> = rolling.par_iter().filter_map(|w| what_if::next_rollout(twin, &world.options.config, &w.key).filter(is_notable)).collect();
    let (unknown, stalling): (Vec<_>, Vec<_>) = plans.iter().partition(|plan| plan.verdict == Verdict::Unknown);
    if !unknown.is_empty() {
        let names = words::list(unknown.iter().map(|plan| words::in_full(&plan.key)));
        findings.skip(format!("the rollouts of {names} depend on something outside the model"));
    }
    for plan in stalling {
        // Pods that fail now say nothing of the next version's, and at a first install a Job or an operator may yet make
        // the Secret that is missing.
        let has_run = world.workload(&plan.key).is_some_and(|workload| workload.live.is_some());
        let counts = |cause: Cause| cause != Cause::UnreadyPod && (has_run || cause != Cause::MissingReference);
        let Some(problem) = plan.problems.iter().find(|problem| counts(problem.cause)) else { continue };
        let is_certain = plan.verdict != Verdict::MayStall;
        let message = format!("its next rollout {} stall: {}", if is_certain { "will" } else { "may" }, problem.message);
        let field = problem.obstacles.iter().find_map(|obstacle| obstacle.field.clone());
        let finding = findings.add(plan.key, message).at(field.unwrap_or_else(|| FieldPath::dotted("spec.strategy")));
        finding.details(problem.obstacles.iter().take(3).map(|obstacle| obstacle.message.clone()));
        finding.details(plan.remedies.iter().map(|remedy| format!("it lands if you {}", remedy.summary)));
        if !is_certain {
            finding.at_most(Severity::Warning);
        }
    }
}
