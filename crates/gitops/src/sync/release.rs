//! A Helm release, whether helm, helmfile or Flux upgrades it.

use std::time::Duration;

use objects::apply::json::{items, text};
use objects::apply::{self, Applier, Method, Writer};
use objects::change::{Note, Origin, Rejection};
use objects::release::record::{History, Hook, Record, Status};
use objects::release::{Inventory, Kind, Operation, Rendered};
use objects::{Document, ObjectKey};
use serde_json::Value;

use super::app::{State, Sync};
use super::flux;
use crate::apps::{AppKind, release_name};
use crate::values::{duration, given};

const HELM_TIMEOUT: Duration = Duration::from_secs(300);

fn is_flux(definition: &Value) -> bool {
    definition["kind"] == "HelmRelease"
}

/// Where helm keeps its records, and its name there.
pub fn storage(definition: &Value) -> (&str, String) {
    let namespace = given(&definition["spec"]["storageNamespace"]).or(given(&definition["metadata"]["namespace"]));
    (namespace.unwrap_or("default"), release_name(definition))
}

/// An empty one.
pub fn record(definition: &Value) -> Record {
    let kind = if is_flux(definition) { AppKind::HelmRelease } else { AppKind::Release };
    Record {
        name: release_name(definition),
        namespace: kind.namespace(definition).to_owned(),
        revision: 1,
        status: Status::Deployed,
        ..Record::default()
    }
}

/// With the objects of the chart's `crds/`.
fn stored(state: State<'_>, documents: &[Document]) -> (Record, Vec<Document>) {
    let (mut record, mut crds) = (record(&state.definition.value), Vec::new());
    for document in documents {
        let json = document.value.to_string();
        match Hook::of(&document.value, document.source.template().unwrap_or_default(), &json) {
            _ if state.rendering.crds.contains(&ObjectKey::of(&document.value)) => crds.push(document.clone()),
            Some(hook) => record.hooks.push(hook),
            None => record.manifest += &(json + "\n"),
        }
    }
    (record, crds)
}

/// What the base renders stands for records that were not read.
fn history(sync: &Sync<'_, '_>) -> History {
    if let Some(history) = sync.history.filter(|history| !history.is_absent()) {
        return history.clone();
    }
    let live = |base: &State<'_>| {
        base.documents
            .iter()
            .filter_map(|document| sync.writer.live(&ObjectKey::of(&document.value)))
            .collect::<Vec<_>>()
    };
    let Some((base, live)) = sync.base.map(|base| (base, live(&base))).filter(|(_, live)| !live.is_empty()) else {
        return History::default();
    };
    let is_applied = |entry: &Value| entry["operation"] == "Apply" && text(&entry["manager"]).starts_with("helm");
    let server_side = live.iter().any(|object| items(&object["metadata"]["managedFields"]).iter().any(is_applied));
    History::new(vec![Record { server_side, ..stored(base, base.documents).0 }])
}

pub fn apply(sync: &mut Sync<'_, '_>, head: State<'_>) {
    let (definition, spec) = (&head.definition.value, head.spec());
    if is_flux(definition) {
        flux::warn_if_suspended(sync, head);
    }
    if let Some(base) = sync.base.filter(|base| is_flux(definition) && moves(*base, head)) {
        let message =
            "its release's name, namespace or chart changes, so Flux uninstalls it before it installs it again";
        sync.warn("reinstalls", head.definition, "spec", message);
        delete(sync, base);
        (sync.base, sync.history) = (None, None);
    }
    let history = history(sync);
    let kind = if history.is_absent() { Kind::Install } else { Kind::Upgrade };
    let action = &spec[if kind == Kind::Install { "install" } else { "upgrade" }];
    let documents: Vec<_> = head.documents.iter().map(|document| sync.with_live_values(document)).collect();
    let (mut target, mut crds) = stored(head, &documents);
    target.revision = history.next_revision();
    let force_replace = action["force"] == true || spec["force"] == true;
    target.server_side = !force_replace
        && history
            .latest()
            .filter(|_| kind == Kind::Upgrade)
            .map_or(action["serverSideApply"] != false, |latest| latest.server_side);
    if is_flux(definition) {
        write_crds(sync, action, &mut crds);
    }
    let as_text =
        |documents: &[Document]| documents.iter().map(|document| document.value.to_string() + "\n").collect::<String>();
    let again = head.rendering.again.as_deref().map(|again| stored(head, again).0.manifest);
    let rendered = Rendered { templates: head.rendering.templates.clone(), again, is_blind: true };
    let operation = Operation {
        crds: &as_text(&crds),
        rendered: Some(&rendered),
        create_namespace: spec["createNamespace"] == true || spec["install"]["createNamespace"] == true,
        no_hooks: action["disableHooks"] == true,
        take_ownership: spec["takeOwnership"] == true
            || (is_flux(definition) && action["disableTakeOwnership"] != true),
        force_replace,
        force_conflicts: is_flux(definition) || spec["forceConflicts"] == true,
        manager: if is_flux(definition) { "helm-controller" } else { Applier::HELM.manager },
        ..Operation::new(kind, &target, Some(&history))
    };
    let mut change = match Inventory::of(&operation, sync.writer.snapshot, sync.writer.server) {
        Ok(mut inventory) => {
            inventory.locate_by(|key| {
                Some(documents.iter().rfind(|document| ObjectKey::of(&document.value) == *key)?.source.clone())
            });
            operation.write_with(sync.writer, &inventory)
        }
        Err(_) => return refuse_malformed(sync, &documents),
    };
    if is_flux(definition) && action["disableWait"] != true {
        change.wait_until_ready(action["disableWaitForJobs"] != true);
    } else if !is_flux(definition) && spec["wait"] == true {
        change.wait_until_ready(spec["waitForJobs"] == true);
    }
    let seconds = spec["timeout"].as_u64().map(Duration::from_secs);
    change.timeout =
        Some(duration(&action["timeout"]).or(duration(&spec["timeout"])).or(seconds).unwrap_or(HELM_TIMEOUT));
    if rendered.templates.uses_lookup() {
        let reason =
            "it is rendered without a cluster; the fields that it may fill are taken to stay as they are".to_owned();
        change
            .not_checked
            .push(objects::change::NotChecked { check: format!("lookup in the templates of {}", target.name), reason });
    }
    // Flux unlocks a release by itself.
    change.notes.retain(|note| !is_flux(definition) || note.id != "release-pending");
    for note in change.notes.iter_mut().filter(|note| is_flux(definition) && note.id == "crd-not-upgraded") {
        note.message += ", or set upgrade.crds: CreateReplace";
    }
    sync.ends = sync.change.append(change, &sync.ends);
    let retries =
        action["remediation"]["retries"].as_i64().unwrap_or(0) != 0 || action["strategy"]["name"] == "RetryOnFailure";
    if is_flux(definition) && !retries {
        let message =
            "with no retries, Flux neither rolls it back nor tries again until its chart or its values change";
        sync.on_failure = Some(sync.about("stays-failed", head.definition, "spec", message));
    }
}

fn moves(base: State<'_>, head: State<'_>) -> bool {
    let [old, new] =
        [base, head].map(|state| (storage(&state.definition.value), record(&state.definition.value).namespace));
    old != new
        || (base.chart_name != head.chart_name && head.spec()["upgrade"]["chartNameChangeStrategy"] != "InPlaceUpdate")
}

fn refuse_malformed(sync: &mut Sync<'_, '_>, documents: &[Document]) {
    for document in documents {
        if let Err(error) = apply::check(std::slice::from_ref(document)) {
            let location = error.position.map(|(line, column)| objects::Location { file: error.file, line, column });
            sync.change.rejections.push(Rejection {
                object: Some(ObjectKey::of(&document.value)),
                message: error.cause,
                location,
            });
        }
    }
    if sync.change.rejections.is_empty() {
        sync.change.rejections.push(Rejection {
            object: Some(sync.key),
            message: "helm cannot read its manifest".to_owned(),
            location: None,
        });
    }
}

/// Flux creates the CRDs that are missing even on an upgrade. Leaves those that it does not touch.
fn write_crds(sync: &mut Sync<'_, '_>, action: &Value, crds: &mut Vec<Document>) {
    sync.writer.begin(None);
    crds.retain(|crd| {
        let key = ObjectKey::of(&crd.value);
        let writes =
            action["crds"] == "CreateReplace" || (action["crds"] != "Skip" && sync.writer.live(&key).is_none());
        if writes {
            sync.writer.write(crd, Method { applier: Applier::FLUX, previous: &sync.earlier(&key), anew: false });
            sync.writer.kinds.learn(&crd.value);
        }
        !writes && action["crds"] != "Skip"
    });
    sync.advance(&[]);
}

/// Uninstalls it.
pub fn delete(sync: &mut Sync<'_, '_>, base: State<'_>) {
    if base.spec()["suspend"] == true {
        return sync.warn(
            "kept",
            base.definition,
            "spec.suspend",
            "it is suspended, so its release stays installed, and nothing looks after it",
        );
    }
    sync.writer.begin(None);
    let is_released = |document: &&Document| {
        Hook::of(&document.value, "", "").is_none() && !base.rendering.crds.contains(&ObjectKey::of(&document.value))
    };
    for document in base.documents.iter().filter(is_released) {
        match sync.writer.live(&ObjectKey::of(&document.value)) {
            Some(live) if Applier::HELM.prunes(&live) => {
                sync.writer.prune(document, "helm", "part of a release that is uninstalled")
            }
            Some(_) => sync.leave(document, "its resource policy is keep"),
            None => {}
        }
    }
    sync.advance(&[]);
}

/// `helmfile apply` compares manifests and not live objects, so it passes over a release that only people have changed.
pub fn hand_edits(writer: &Writer<'_>, state: State<'_>) -> Vec<Note> {
    let mut scratch = Writer::new(writer.snapshot, &apply::Offline);
    let mut notes = Vec::new();
    for document in state.documents.iter().filter(|document| Hook::of(&document.value, "", "").is_none()) {
        let key = ObjectKey::of(&document.value);
        let is_settled =
            state.rendering.varying(&document.value).is_empty() && !state.rendering.templates.uses_lookup();
        let is_comparable =
            objects::is_built_in_group(&key.group) && key.kind != "Secret" && scratch.autoscaler_of(&key).is_none();
        let method = Method { applier: Applier::HELM, previous: &document.value, anew: false };
        if is_settled && is_comparable && scratch.live(&key).is_some() && scratch.would_change(&document.value, method)
        {
            let message = "it differs from its release in the cluster; `helmfile apply` does not see that, and `helmfile sync` overwrites it".to_owned();
            notes.push(Note {
                id: "hand-edit-stays",
                object: Some(key),
                message,
                location: None,
                origin: Origin::Existing { revision: None },
            });
        }
    }
    notes
}
