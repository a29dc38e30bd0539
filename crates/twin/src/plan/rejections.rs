//! The objects of a change that admission refuses, whatever a run does.

use std::collections::{BTreeMap, BTreeSet};

use objects::ObjectKey;
use objects::api::{self, Pod};
use objects::apply::json::items;
use objects::change::{Change, Edit, Rejection, Step};
use objects::workload::Kind;

use super::row::Subject;
use crate::admission;
use crate::admission::quota::{self, Ledger, Quotas};
use crate::cluster::{Cluster, Overlay, Store};
use crate::workloads::Workload;

type Subjects<'a> = Vec<(Subject<'a>, Workload)>;

/// Nothing retries a bare pod, so its refusal is the change's own. How full a quota is at a later step, or once
/// a pod of the same name has gone, is up to the run.
pub fn without_refused_pods<'a>(overlay: &Overlay<'_>, mut built: Subjects<'a>) -> (Subjects<'a>, Vec<Rejection>) {
    let quotas = Quotas::new(overlay);
    let mut ledgers = BTreeMap::<usize, Ledger>::new();
    let mut rejections = Vec::new();
    built.retain(|(Subject { step, edit, retires, .. }, workload)| {
        let counts_finished = |class| quotas.charges(class).all().any(|charge| charge.resource == "count/pods");
        if workload.runs_to_end() && workload.awaited_in.is_some() && workload.classes().any(counts_finished) {
            let reason = "a pod that finishes during the change is counted off, though it counts until it is deleted";
            overlay.store().skip("a quota on count/pods", reason.to_owned());
        }
        if !Kind::of(&edit.key).is_some_and(Kind::is_bare_pod) {
            return true;
        }
        let Some((pod, _)) = workload.controller.arrivals(workload).pop() else { return true };
        let ledger = ledgers.entry(*step).or_default();
        let charges = quotas.charges(pod.class);
        let by_quota = || match workload.is_sent_once() || *retires {
            true => charges.refusal.clone(),
            false => ledger.refusal(overlay.class(pod.class), charges),
        };
        let Some(refusal) = workload.revision(0).refusal.clone().or_else(by_quota) else {
            ledger.book(charges.all(), 1);
            return true;
        };
        let location = edit.source.locate(&refusal.field);
        rejections.push(Rejection { object: Some(edit.key), message: refusal.message, location });
        false
    });
    (built, rejections)
}

/// A step's objects, pods aside, that a limit range refuses, or that a quota has no room for after the steps before.
pub fn inadmissible(cluster: &Cluster, change: &Change, step: usize) -> Vec<Rejection> {
    let before = Store::unchanged(cluster);
    let edited: BTreeSet<_> = change.steps[..=step].iter().flat_map(|step| &step.edits).map(|edit| edit.key).collect();
    let out_of_range = |edit: &Edit| {
        let spec = &edit.after.as_ref()?["spec"];
        let is_resized = edit.before.as_ref().is_none_or(|live| live["spec"]["resources"] != spec["resources"]);
        if edit.key.kind != "PersistentVolumeClaim" || !is_resized {
            return None;
        }
        let refusal = admission::check_claim(&before, &edit.key, &api::view(spec).ok()?)?;
        (!edited.contains(&refusal.object?)).then_some(refusal.message)
    };

    let mut quotas = BTreeMap::new();
    let mut known = BTreeMap::new();
    let mut ledger = Ledger::default();
    let mut rejections = Vec::new();
    let steps = change.steps_before(step).into_iter().chain([step]);
    for (at, edit) in steps.flat_map(|at| change.steps[at].edits.iter().map(move |edit| (at, edit))) {
        let is_known =
            *known.entry(edit.key).or_insert_with(|| before.exists(&edit.key) == Some(edit.before.is_some()));
        if !is_known || edit.key.namespace.is_empty() || Kind::of(&edit.key).is_some_and(Kind::is_bare_pod) {
            continue;
        }
        let namespace = edit.key.namespace;
        let quotas = quotas.entry(namespace).or_insert_with(|| quota::of_namespace(&before, namespace));
        let unedited = quotas.iter().filter(|quota| !edited.contains(&quota.key));
        if at != step {
            if is_counted_later(cluster, edit, &change.steps[at], &change.steps[step]) {
                ledger.book_edit(&before, unedited, edit);
            }
        } else if let Some(message) = out_of_range(edit).or_else(|| ledger.charge_edit(&before, unedited, edit)) {
            rejections.push(Rejection {
                object: Some(edit.key),
                message,
                location: edit.source.locate(&Default::default()),
            });
        }
    }
    rejections
}

/// Whether a quota has an edit in its count by a later step.
fn is_counted_later(cluster: &Cluster, edit: &Edit, own: &Step, later: &Step) -> bool {
    let Some(after) = &edit.after else { return !outlasts_deletion(cluster, &edit.key) };
    let is_cleared = (own.is_cleared && own.hook != later.hook) || after["spec"]["ttlSecondsAfterFinished"] == 0;
    !(is_cleared && own.waits_for(&edit.key) && Kind::of(&edit.key).is_some_and(Kind::runs_once))
}

/// Whether a finalizer keeps it for some time. That of a claim goes at once unless a bound pod names it, finished or not.
fn outlasts_deletion(cluster: &Cluster, key: &ObjectKey) -> bool {
    let Some(live) = cluster.snapshot.get(key).map(|stored| stored.value()) else { return false };
    let mounts = |pod: &Pod| {
        let mut claims = pod.spec.volumes.iter().filter_map(|volume| volume.persistent_volume_claim);
        pod.node.is_some() && claims.any(|claim| claim.claim_name == key.name)
    };
    items(&live["metadata"]["finalizers"]).iter().any(|finalizer| {
        finalizer != "kubernetes.io/pvc-protection" || cluster.snapshot.pods_in(&key.namespace).iter().any(mounts)
    })
}
