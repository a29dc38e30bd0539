//! Warnings about a change that do not set its verdict.

use std::collections::BTreeSet;

use objects::change::{Change, Edit, Note, Origin, PodDryRun};
use objects::snapshot::{Header, NEWEST_MINOR};
use objects::workload::Kind;
use objects::{FieldPath, ObjectKey};

use super::answer::WorkloadPlan;
use super::row::{Outcome, Subject};
use super::setting::Setting;
use super::skew::Skew;
use super::{drift, slow_retry, stale_config, starts, time, traffic};
use crate::answer::Outage;
use crate::cluster::{Assumption, Overlay, Store};
use crate::kubelet;
use crate::sim::Sim;
use crate::words::{list, verb};
use crate::workloads::{self, Start, Workload};

/// Also gives each row its times, and counts as serving only what its Services count.
pub fn all(
    sim: &Sim<'_>,
    change: &Change,
    setting: &Setting<'_>,
    outcomes: &mut [Outcome<'_>],
) -> (Vec<Outage>, Vec<Note>) {
    let overlay = sim.overlay;
    let found = traffic::follow(overlay, change, outcomes, &setting.unmodelled);
    let mut notes = [setting.notes.clone(), found.notes].concat();
    for outcome in outcomes.iter_mut() {
        if found.cut_off.contains(&outcome.row.key) {
            outcome.row.min_serving = 0;
        }
        notes.append(&mut time::measure(change, outcome));
        notes.extend(slow_retry::warning(sim, outcome));
        notes.append(&mut starts::all(overlay, outcome));
        notes.append(&mut of_workload(overlay, outcome));
        if change.may_restart.contains(&outcome.row.key) {
            outcome.may_restart(overlay.cluster);
        }
    }
    notes.append(&mut stale_config::all(overlay.store(), change, outcomes));
    notes.append(&mut drift::all(overlay, change));
    notes.sort_by_cached_key(|note| change.edits().position(|edit| Some(edit.key) == note.object));
    notes.extend(outside_users(overlay.store(), change));
    let assumptions = overlay.stores().iter().flat_map(Store::assumed);
    notes.extend(assumptions.filter_map(|assumed| may_appear(&setting.subjects, assumed)));
    notes.extend(versions(&overlay.cluster.snapshot.header));

    // A hook may run for two events.
    let mut seen = BTreeSet::new();
    notes.retain(|note| seen.insert((note.id, note.object, note.message.clone())));
    (found.outages, notes)
}

fn of_workload(overlay: &Overlay<'_>, outcome: &Outcome<'_>) -> Vec<Note> {
    let Outcome { subject: Subject { edit, injection, holdback, .. }, workload, row, skew, .. } = outcome;
    let mut notes = Vec::new();
    if let Some((id, message)) = holdback.clone() {
        notes.push(edit.note(id, message, &FieldPath::dotted("spec"), Origin::Introduced));
    }
    if let Some(Skew { constraint, message }) = skew {
        let field = FieldPath::dotted("spec.template.spec.topologySpreadConstraints").index(*constraint);
        notes.push(edit.note("skew-exceeded", message.clone(), &field, Origin::Introduced));
    }
    let injected: Vec<_> = injection.container_names().collect();
    let is_assumed = !matches!(overlay.store().pod_dry_run(&edit.key), Some(PodDryRun::Admitted(_)));
    if !injected.is_empty() && is_assumed && !workload.arrivals(overlay).is_empty() {
        let message =
            format!("its live pods have {} injected, so its new pods are taken to get the same", list(injected));
        notes.push(edit.note("injected-containers", message, &FieldPath::dotted("spec.template"), edit.as_it_was()));
    }
    notes.extend(lost_state(overlay, edit, row));
    notes.extend(traffic::dropped_requests(overlay, outcome));
    if row.problems.is_empty() && !row.kept.is_empty() {
        notes.extend(next_restart(overlay, workload, edit));
    }
    notes
}

fn versions(header: &Header) -> Vec<Note> {
    let minor = header.version().0;
    let note =
        |id, message| Note { id, object: None, message, location: None, origin: Origin::Existing { revision: None } };
    let mut notes = Vec::new();
    if let Some(own) = header.kubernetes.as_ref().filter(|_| header.assumed.is_some()) {
        let message = format!("this is the plan for Kubernetes 1.{minor}; the cluster runs {own}");
        notes.push(Note { origin: Origin::Introduced, ..note("kube-version", message) });
    }
    if minor > NEWEST_MINOR {
        let subject = if header.assumed.is_some() { "the plan is for" } else { "the cluster runs" };
        let message = format!("{subject} Kubernetes 1.{minor}, and this plimsoll knows none after 1.{NEWEST_MINOR}");
        notes.push(note("newer-kubernetes", message));
    }
    notes
}

fn lost_state(overlay: &Overlay<'_>, edit: &Edit, row: &WorkloadPlan) -> Option<Note> {
    if row.state_loss.is_empty() {
        return None;
    }
    let what = list(row.state_loss.iter().map(|loss| &loss.what));
    // Pods that were not read are stand-ins, whose names mean nothing.
    let are_read = overlay.cluster.snapshot.header.has_all_in("Pod", &row.key.namespace);
    let pods = if are_read { list(row.replaced.iter().map(|pod| &pod.name)) } else { "its pods".to_owned() };
    let message = format!("{what} {} lost with {pods}", verb(row.state_loss.len(), "is", "are"));
    Some(edit.note("state-loss", message, &workloads::template_path(&row.key).then("spec.volumes"), Origin::Introduced))
}

/// Pods that stay are not harmed by what their replacements would lack.
fn next_restart(overlay: &Overlay<'_>, workload: &Workload, edit: &Edit) -> Vec<Note> {
    let store = overlay.store();
    let root = workloads::template_path(&workload.key);
    let revision = workload.revision(workload.newest());
    let lack = if let Start::Lacks(lack) | Start::Refused(lack, _) = &revision.start { Some(lack) } else { None };
    let mut notes = Vec::new();
    if let Some(refusal) = revision.refusal.as_ref().or(lack) {
        let origin = if refusal.object.is_some_and(|object| store.is_edited(&object)) {
            Origin::Introduced
        } else {
            edit.as_it_was()
        };
        let field = FieldPath([&root.0[..], &refusal.field.0[..]].concat());
        let message = format!("its pods keep running, but a new one would not: {}", refusal.message);
        notes.push(edit.note("next-restart-fails", message, &field, origin));
    }
    let claims = workload.pods.active().flat_map(|pod| &overlay.class(pod.class).claims);
    let mut keys = claims.map(|claim| ObjectKey::new("PersistentVolumeClaim", &workload.key.namespace, claim));
    if let Some(claim) = keys.find(|claim| store.deletes(claim)) {
        let message = format!("its pods keep running, but this change deletes {claim}, which goes when they do");
        notes.push(edit.note("next-restart-fails", message, &root.then("spec.volumes"), Origin::Introduced));
    }
    notes
}

fn may_appear(subjects: &[Subject<'_>], Assumption { user, wanted, maker }: Assumption) -> Option<Note> {
    let subject = subjects.iter().find(|subject| subject.edit.key == user)?;
    let message = match maker {
        Some(maker) => {
            format!("it needs {wanted}, which is missing or incomplete; its pods wait unless {maker} supplies it")
        }
        None => {
            format!("it needs {wanted}, which a later step creates; its pods wait until then, and so would helm --wait")
        }
    };
    Some(subject.edit.note("reference-may-appear", message, &workloads::template_path(&user), Origin::Introduced))
}

/// Workloads outside the change that need something that it deletes.
fn outside_users(store: &Store<'_>, change: &Change) -> Vec<Note> {
    let is_pruned = |edit: &&Edit| store.deletes(&edit.key) && matches!(edit.key.kind.as_str(), "ConfigMap" | "Secret");
    let namespaces: BTreeSet<_> = change.edits().filter(is_pruned).map(|edit| edit.key.namespace).collect();
    let mut notes = Vec::new();
    for namespace in &namespaces {
        let kinds = Kind::ALL.into_iter().filter(|kind| kind.rolls_out() || kind.is_scheduled());
        for stored in kinds.flat_map(|kind| store.snapshot.all_in(kind.qualified(), namespace)) {
            let key = stored.key();
            if store.is_edited(&key) {
                continue;
            }
            let needed = kubelet::needed_objects(key, workloads::template_of(&key, &stored.value()));
            if let Some(gone) = needed.iter().find(|needed| store.deletes(needed)) {
                let message = format!(
                    "it is outside this change, and its next pod would not start without {gone}, which this change deletes"
                );
                notes.push(Note {
                    id: "next-restart-fails",
                    object: Some(key),
                    message,
                    location: None,
                    origin: Origin::Introduced,
                });
            }
        }
    }
    notes
}
