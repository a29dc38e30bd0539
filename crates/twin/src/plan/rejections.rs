//! The objects of a change that admission refuses, whatever a run does.

use std::collections::{BTreeMap, BTreeSet};

use objects::api;
use objects::change::{Change, Edit, Rejection};
use objects::workload::Kind;

use super::row::Subject;
use crate::admission;
use crate::admission::quota::{self, Ledger, Quotas};
use crate::cluster::{Cluster, Overlay, Store};
use crate::workloads::Workload;

type Subjects<'a> = Vec<(Subject<'a>, Workload)>;

/// Nothing retries a bare pod, so its refusal is the change's own. How full a quota is at a later step is up to the run.
pub fn without_refused_pods<'a>(overlay: &Overlay<'_>, mut built: Subjects<'a>) -> (Subjects<'a>, Vec<Rejection>) {
    let quotas = Quotas::new(overlay);
    let mut ledgers = BTreeMap::<usize, Ledger>::new();
    let mut rejections = Vec::new();
    built.retain(|(Subject { step, edit, .. }, workload)| {
        if !Kind::of(&edit.key).is_some_and(Kind::is_bare_pod) {
            return true;
        }
        let Some((pod, _)) = workload.controller.arrivals(workload).pop() else { return true };
        let ledger = ledgers.entry(*step).or_default();
        let charges = quotas.charges(pod.class);
        let by_quota = || match workload.is_sent_once() {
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
            // A change does not say whether a hook that has run to its end is deleted.
            let may_be_gone = change.steps[at].hook.is_some() && Kind::of(&edit.key).is_some_and(Kind::runs_once);
            if !may_be_gone {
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
