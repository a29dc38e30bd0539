//! Operators' resources. One that stands for pods is a workload, and what its operator makes of a change is unknown.

use objects::change::{Baseline, Change, Edit};
use objects::tracking::APP_KINDS;
use objects::workload::Kind;
use serde_json::Value;

use super::answer::{EditKind, WorkloadPlan};
use super::row;
use crate::cluster::{Cluster, is_custom};

pub fn judge(cluster: &Cluster, change: &Change, edit: &Edit) -> Option<WorkloadPlan> {
    let object = edit.after.as_ref().or(edit.before.as_ref()).filter(|_| is_custom(&edit.key))?;
    let is_app = APP_KINDS.contains(&edit.key.qualified_kind().as_str());
    let has_pods = || {
        change.undescribed.contains_key(&edit.key)
            || (!has_no_pods(&edit.key) && describes_pods(&object["spec"], 0))
            || kind_owns_pods(cluster, edit)
    };
    if change.followed.contains(&edit.key) || !(is_app || has_pods()) {
        return None;
    }
    let edit = &as_last_released(change, edit).unwrap_or_else(|| edit.clone());
    let at_rest = row::at_rest(cluster, edit);
    let is_spec_kept =
        edit.before.as_ref().zip(edit.after.as_ref()).is_some_and(|(before, after)| before["spec"] == after["spec"]);
    Some(match at_rest.edit {
        _ if is_spec_kept => at_rest,
        EditKind::Unchanged => at_rest,
        _ if is_app => row::unknown(
            cluster,
            edit,
            format!("what this {} renders; `plimsoll review` follows it, from its repository", edit.key.kind),
        ),
        _ => row::unknown(cluster, edit, format!("what the operator for {} does with it", edit.key.qualified_kind())),
    })
}

/// A snapshot holds no custom resources, but it may hold the manifest that helm last applied.
pub fn as_last_released(change: &Change, edit: &Edit) -> Option<Edit> {
    let Baseline::Earlier(earlier) = change.baselines.get(&edit.key)? else { return None };
    let mut hooks = change.steps.iter().filter(|step| step.hook.is_some()).flat_map(|step| &step.edits);
    let stands_in = edit.before.is_none() && !earlier.is_null() && hooks.all(|hook| hook.key != edit.key);
    stands_in.then(|| Edit { before: Some(earlier.clone()), ..edit.clone() })
}

/// Kinds that count replicas of something else, or that hold containers only to match or to stamp out later.
fn has_no_pods(key: &objects::ObjectKey) -> bool {
    const GROUPS: [&str; 12] = [
        "keda.sh",
        "karpenter.sh",
        "kyverno.io",
        "gatekeeper.sh",
        "cluster.x-k8s.io",
        "machine.openshift.io",
        "longhorn.io",
        "upbound.io",
        "crossplane.io",
        "services.k8s.aws",
        "cnrm.cloud.google.com",
        "jetstream.nats.io",
    ];
    const ENDINGS: [&str; 7] = ["Template", "Policy", "Class", "Topic", "Autoscaler", "Profile", "CronWorkflow"];
    let is_in =
        |group: &&str| key.group.strip_suffix(*group).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    GROUPS.iter().any(is_in) || ENDINGS.iter().any(|ending| key.kind.ends_with(ending))
}

fn describes_pods(spec: &Value, depth: usize) -> bool {
    let is_scaled = spec["replicas"].is_u64() || spec["instances"].is_u64();
    let nested = || spec.as_object().into_iter().flatten().any(|(_, field)| describes_pods(field, depth + 1));
    let has_containers =
        spec["containers"].as_array().is_some_and(|all| all.iter().any(|container| container["image"].is_string()));
    let is_container = depth == 0 && !spec["image"].is_null() && spec["resources"]["requests"].is_object();
    has_containers || is_container || (depth <= 1 && is_scaled) || (depth < 4 && nested())
}

fn kind_owns_pods(cluster: &Cluster, edit: &Edit) -> bool {
    let is_of_kind = |key: &objects::ObjectKey| (key.kind, key.group) == (edit.key.kind, edit.key.group);
    let mut workloads =
        Kind::ALL.into_iter().filter(|kind| kind.rolls_out()).flat_map(|kind| cluster.snapshot.all(kind.qualified()));

    cluster.census.by_owner.keys().any(is_of_kind)
        || workloads
            .any(|stored| stored.metadata.controller.is_some_and(|owner| is_of_kind(&owner.key(edit.key.namespace))))
}
