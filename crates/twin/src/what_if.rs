//! Questions about a live workload that nobody is changing yet.

use objects::ObjectKey;
use objects::change::{Change, Edit, Note};
use objects::config::Config;
use objects::workload::Kind;
use serde_json::Value;

use crate::answer::Cause;
use crate::cluster::{Overlay, PODS};
use crate::explore::Effort;
use crate::plan::setting::Question;
use crate::plan::{self, Verdict, WorkloadPlan, growth, neighbours};
use crate::twin::Twin;
use crate::workloads;

/// An audit asks for every workload of a cluster, so each question gets a part of a plan's effort.
fn plan_edit(twin: &Twin, config: &Config, key: ObjectKey, before: Value, after: Value) -> Option<WorkloadPlan> {
    let change = Change::of(vec![Edit::new(key, Some(before), Some(after))]);
    let effort = Effort::FULL.share(twin.cluster.census.by_owner.len().clamp(4, 400));
    growth::examine(Question::new(twin, &change, effort), config).plan.workloads.pop()
}

/// What `kubectl rollout restart` would do. When counting proves that it lands, no endings are worked out.
pub fn next_rollout(twin: &Twin, config: &Config, key: &ObjectKey) -> Option<WorkloadPlan> {
    if !Kind::of(key)?.rolls_out() {
        return None;
    }
    let live = twin.snapshot().get(key)?.value();
    let mut restarted = live.clone();
    let metadata = restarted.pointer_mut("/spec/template/metadata")?.as_object_mut()?;
    metadata.insert("annotations".to_owned(), {
        let mut annotations = metadata.get("annotations").and_then(Value::as_object).cloned().unwrap_or_default();
        annotations.insert("kubectl.kubernetes.io/restartedAt".to_owned(), "next".into());
        annotations.into()
    });
    plan_edit(twin, config, *key, live, restarted)
}

/// A warning for each workload whose next rollout lands now, and that a new anti-affinity rule of the change would stall.
pub fn blocked_neighbours(twin: &Twin, change: &Change, options: &plan::Options) -> Vec<Note> {
    let neighbours = neighbours::kept_away(&Overlay::unchanged(&twin.cluster), change);
    if neighbours.is_empty() || !twin.cluster.knows_placement() {
        return Vec::new();
    }
    let after = Twin::new(plan::snapshot_after(twin, change, options).into());
    let stall = |twin, key| next_rollout(twin, &options.config, key).filter(|plan| plan.verdict >= Verdict::MayStall);
    let mut notes = Vec::new();
    for neighbour in &neighbours {
        let Some(later) = stall(&after, &neighbour.key).filter(|_| stall(twin, &neighbour.key).is_none()) else {
            continue;
        };
        let unplaced = later.problems.iter().find(|problem| problem.cause == Cause::Unschedulable);
        notes.extend(unplaced.map(|problem| neighbour.blocked(later.verdict == Verdict::Stalls, &problem.message)));
    }
    notes
}

/// The most replicas, up to `up_to`, to which it can be scaled on the nodes that there are or that autoscalers add.
pub fn replicas_that_fit(twin: &Twin, config: &Config, key: &ObjectKey, up_to: u32) -> Option<u32> {
    if !workloads::is_simulated(key) || !twin.cluster.knows_placement() {
        return None;
    }
    let live = twin.snapshot().get(key)?.value();
    let fits = |replicas: u32| {
        let mut scaled = live.clone();
        *scaled.pointer_mut("/spec/replicas")? = replicas.into();
        let plan = plan_edit(twin, config, *key, live.clone(), scaled)?;
        let is_about_room = |cause: &Cause| *cause <= Cause::VolumeAttach;
        (plan.verdict != Verdict::Unknown && plan.causes.iter().all(is_about_room))
            .then_some(plan.verdict <= Verdict::NeedsNodes)
    };
    let ceiling = twin.cluster.nodes.allocatable.iter().map(|has| has[PODS]).sum::<i64>().clamp(1, 5000) as u32;
    if fits(up_to.min(ceiling))? {
        return (up_to <= ceiling).then_some(up_to);
    }
    let (mut fitting, mut too_many) = (0, up_to.min(ceiling));
    while too_many - fitting > 1 {
        let middle = fitting + (too_many - fitting) / 2;
        if fits(middle)? { fitting = middle } else { too_many = middle }
    }
    Some(fitting)
}
