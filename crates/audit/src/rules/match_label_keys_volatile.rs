use objects::Name;
use objects::api::SpreadConstraint;

use super::shared::is_release_label;
use super::{Findings, Needs};
use crate::world::{SERVING_KINDS, Workload, World};

rule! {
    /// `matchLabelKeys` names a label that does not tell one revision of the pods from the next.
    ///
    /// **Harm.** A label that differs for each pod makes every pod count only itself, so nothing is spread. A version,
    /// commit or timestamp label changes on its own schedule: a rollout that leaves it alone, such as a restart, counts
    /// both revisions. A label that the pods lack is ignored without a word. A key that is in the selector too makes
    /// the API server refuse every pod.
    ///
    /// **Fix.** For a Deployment, name `pod-template-hash` alone. A StatefulSet replaces one pod at a time and needs no
    /// key.
    "match-label-keys-volatile", Warning, Needs::Any(SERVING_KINDS)
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.audited().filter(|workload| workload.kind.has_replicas()) {
        for (field, constraint) in workload.constraints() {
            for (at, key) in constraint.match_label_keys.iter().enumerate() {
                let Some(fault) = fault(workload, constraint, *key) else { continue };
                let message = format!("its spread by {} groups pods by {key}, {fault}", constraint.topology_key);
                let finding = findings.add(workload.key, message).at(field.clone().key("matchLabelKeys").index(at));
                finding.about(format!("{} {} {key}", constraint.topology_key, constraint.when_unsatisfiable));
            }
        }
    }
}

fn fault(workload: &Workload<'_>, constraint: &SpreadConstraint, key: Name) -> Option<&'static str> {
    let is_per_pod = matches!(key.as_str(), "statefulset.kubernetes.io/pod-name" | "apps.kubernetes.io/pod-index");
    let is_added = workload.kind.added_labels().any(|added| key == added);
    let is_selected = constraint.label_selector.iter().flat_map(|s| s.requirements()).any(|r| r.key == key);
    if !is_added && workload.labels().get(key).is_none() {
        Some("which its pods do not have, so the key is ignored")
    } else if is_selected {
        Some("which is in the selector too, so the API server refuses its pods")
    } else if is_per_pod {
        Some("which differs for every pod, so nothing is spread")
    } else if !is_added && is_release_label(&key) && !constraint.match_label_keys.iter().any(|key| key == workload.kind.hash_label()) {
        Some("which does not change with every rollout, so some rollouts count both revisions")
    } else {
        None
    }
}
