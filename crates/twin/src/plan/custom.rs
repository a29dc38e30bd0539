//! Operators' resources. One that stands for pods is a workload, and what its operator makes of a change is unknown.

use objects::change::Edit;
use serde_json::Value;

use super::{EditKind, WorkloadPlan, workload};
use crate::model::{Twin, is_custom};

pub fn judge(twin: &Twin<'_>, edit: &Edit) -> Option<WorkloadPlan> {
    let object = edit.after.as_ref().or(edit.before.as_ref()).filter(|_| is_custom(&edit.key))?;
    if !describes_pods(&object["spec"], 0) && !kind_owns_pods(twin, edit) {
        return None;
    }
    let at_rest = workload::at_rest(twin, edit);
    let is_spec_kept =
        edit.before.as_ref().zip(edit.after.as_ref()).is_some_and(|(before, after)| before["spec"] == after["spec"]);
    Some(match at_rest.edit {
        _ if is_spec_kept => at_rest,
        EditKind::Unchanged => at_rest,
        _ => workload::unknown(twin, edit, format!("what the operator for {} does with it", edit.key.qualified_kind())),
    })
}

fn describes_pods(spec: &Value, depth: usize) -> bool {
    let is_scaled = spec["replicas"].is_u64() || spec["instances"].is_u64();
    let nested = || spec.as_object().into_iter().flatten().any(|(_, field)| describes_pods(field, depth + 1));
    let has_containers =
        spec["containers"].as_array().is_some_and(|all| all.iter().any(|container| container["image"].is_string()));
    has_containers || (depth <= 1 && is_scaled) || (depth < 4 && nested())
}

fn kind_owns_pods(twin: &Twin<'_>, edit: &Edit) -> bool {
    let is_of_kind = |key: &objects::ObjectKey| (key.kind, key.group) == (edit.key.kind, edit.key.group);
    let mut workloads =
        ["Deployment.apps", "StatefulSet.apps", "DaemonSet.apps"].iter().flat_map(|kind| twin.snapshot.all(kind));
    twin.census.by_owner.keys().any(is_of_kind)
        || workloads
            .any(|stored| stored.metadata.controller.is_some_and(|owner| is_of_kind(&owner.key(edit.key.namespace))))
}
