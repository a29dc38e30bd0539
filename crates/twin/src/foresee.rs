//! Questions about a live workload that nobody is changing yet.

use objects::ObjectKey;
use objects::change::{Change, Edit, Stage};
use objects::config::Config;
use serde_json::Value;

use crate::explore::Budget;
use crate::model::Twin;
use crate::plan::{self, Verdict, WorkloadPlan};

/// An audit asks for every workload of a cluster, so each question gets a part of a plan's budget.
fn plan_edit(twin: &Twin<'_>, config: &Config, key: ObjectKey, before: Value, after: Value) -> Option<WorkloadPlan> {
    let edit =
        Edit { key, before: Some(before), after: Some(after), source: Default::default(), live_since_revision: None };
    let change = Change { stages: vec![Stage { hook: None, edits: vec![edit] }], ..Change::default() };
    let budget = Budget::share(twin.census.by_owner.len().clamp(4, 400));
    plan::judge(twin, &change, config, &[], budget).0.workloads.pop()
}

/// What `kubectl rollout restart` would do. When counting proves that it lands, no endings are worked out.
pub fn next_rollout(twin: &Twin<'_>, config: &Config, key: &ObjectKey) -> Option<WorkloadPlan> {
    let live = twin
        .snapshot
        .get(key)
        .filter(|_| matches!(key.kind.as_str(), "Deployment" | "StatefulSet" | "DaemonSet"))?
        .value();
    let mut restarted = live.clone();
    let metadata = restarted.pointer_mut("/spec/template/metadata")?.as_object_mut()?;
    metadata.insert("annotations".to_owned(), {
        let mut annotations = metadata.get("annotations").and_then(Value::as_object).cloned().unwrap_or_default();
        annotations.insert("kubectl.kubernetes.io/restartedAt".to_owned(), "next".into());
        annotations.into()
    });
    plan_edit(twin, config, *key, live, restarted)
}

/// The most replicas, up to `up_to`, to which it can be scaled on the nodes that there are or that autoscalers add.
pub fn replicas_that_fit(twin: &Twin<'_>, config: &Config, key: &ObjectKey, up_to: u32) -> Option<u32> {
    let live = twin.snapshot.get(key).filter(|_| crate::units::is_workload(key) && twin.knows_placement())?.value();
    let fits = |replicas: u32| {
        let mut scaled = live.clone();
        *scaled.pointer_mut("/spec/replicas")? = replicas.into();
        let plan = plan_edit(twin, config, *key, live.clone(), scaled)?;
        let is_about_room = |cause: &crate::answer::Cause| *cause <= crate::answer::Cause::VolumeAttach;
        (plan.verdict != Verdict::Unknown && plan.causes.iter().all(is_about_room))
            .then_some(plan.verdict <= Verdict::NeedsNodes)
    };
    let ceiling = twin.nodes.allocatable.iter().map(|has| has[3]).sum::<i64>().clamp(1, 5000) as u32;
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
