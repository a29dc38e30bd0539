//! Claims that a step waits for, and that are never bound.

use objects::api::{self, Claim, PersistentVolume, StorageClass};
use objects::change::{Change, Edit, Origin, Wait};
use objects::{FieldPath, ObjectKey};

use super::answer::{Verdict, WorkloadPlan};
use super::row::{self, Subject};
use crate::answer::{Cause, Obstacle, Problem};
use crate::cluster::{Overlay, is_custom};
use crate::workloads::Workload;

const WAITER: &str = "its step waits";

/// A row for each, with its step.
pub fn never_bound(
    overlay: &Overlay<'_>,
    change: &Change,
    built: &[(Subject<'_>, Workload)],
) -> Vec<(usize, WorkloadPlan)> {
    let mut rows = Vec::new();
    for (at, step) in change.steps.iter().enumerate().filter(|(_, step)| matches!(step.wait, Wait::Ready { .. })) {
        for edit in step.edits.iter().filter(|edit| edit.key.qualified_kind() == "PersistentVolumeClaim") {
            let has_consumer = || {
                let mounting = overlay.classes.mounting(edit.key.namespace, edit.key.name);
                let mounts = |(subject, workload): &(Subject<'_>, Workload)| {
                    !change.steps_after(at).contains(&subject.step)
                        && workload.arrivals(overlay).iter().any(|(pod, _)| mounting.contains(&pod.class))
                };
                let may_mount = |other: &Edit| {
                    is_custom(&other.key)
                        && other.after.as_ref().is_some_and(|after| after.to_string().contains(edit.key.name.as_str()))
                };
                !overlay.live_pods(&mounting).is_empty() || built.iter().any(mounts) || step.edits.iter().any(may_mount)
            };
            let Some((message, why)) = why_pending(overlay, edit).filter(|_| !has_consumer()) else { continue };
            let location = edit.source.locate(&FieldPath::dotted("spec.storageClassName"));
            let obstacles = vec![Obstacle { message: why, location, ..Obstacle::default() }];
            let origin = if edit.before.is_some() { edit.as_it_was() } else { Origin::Introduced };
            let problem = Problem { cause: Cause::UnboundClaim, pods: 0, message, obstacles, origin };
            let row = row::at_rest(overlay.cluster, edit);
            rows.push((
                at,
                WorkloadPlan { verdict: Verdict::Stalls, causes: vec![problem.cause], problems: vec![problem], ..row },
            ));
        }
    }
    rows
}

/// The volume controller's words and ours, if no pod mounts the claim.
fn why_pending(overlay: &Overlay<'_>, edit: &Edit) -> Option<(String, String)> {
    let store = overlay.store();
    let claim: Claim = api::view(edit.after.as_ref()?).ok()?;
    let is_known = edit.before.is_some() || overlay.cluster.snapshot.header.would_have(&edit.key);
    if !is_known
        || !claim.spec.volume_name.is_empty()
        || !store.has_all_for("unbound claims", "PersistentVolume", Default::default())
    {
        return None;
    }
    let name = claim.spec.storage_class_name.unwrap_or_default();
    let volumes: Vec<PersistentVolume> = store.list("PersistentVolume", "");
    let is_reserved = |volume: &PersistentVolume| {
        volume
            .spec
            .claim_ref
            .as_ref()
            .is_some_and(|held| (held.namespace, held.name) == (edit.key.namespace, edit.key.name))
    };
    if volumes.iter().any(is_reserved) {
        return None;
    }
    let key = ObjectKey::new("StorageClass.storage.k8s.io", "", &name);
    if store.get::<StorageClass>(&key).is_some_and(|class| class.waits_for_consumer()) {
        let why = format!("{WAITER} for it to be bound, {key} binds only once a pod mounts it, and none does by then");
        return Some(("waiting for first consumer to be created before binding".to_owned(), why));
    }
    let is_free = |volume: &PersistentVolume| volume.spec.claim_ref.is_none() && volume.spec.storage_class_name == name;
    if volumes.iter().any(is_free) || (!name.is_empty() && store.exists(&key) != Some(false)) {
        return None;
    }
    let message = if name.is_empty() {
        "no persistent volumes available for this claim and no storage class is set".to_owned()
    } else {
        format!("storageclass.storage.k8s.io {:?} not found", name.as_str())
    };
    Some((message, format!("{WAITER} for it to be bound, and nothing provides its volume")))
}
