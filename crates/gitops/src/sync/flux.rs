//! How Flux applies a Kustomization.

use std::time::Duration;

use objects::apply::json::{is_marked, items, text};
use objects::apply::{Applier, Method};
use objects::change::{Origin, Wait};
use objects::{Document, FieldPath, ObjectKey};
use serde_json::Value;

use super::app::{State, Sync, rank};
use crate::values::duration;

pub const TOOL: &str = "Flux";

fn has(object: &Value, key: &str, value: &str) -> bool {
    is_marked(object, &format!("kustomize.toolkit.fluxcd.io/{key}"), value)
}

/// The objects that a live Kustomization says it has.
pub fn inventory(live: &Value) -> impl Iterator<Item = ObjectKey> {
    items(&live["status"]["inventory"]["entries"]).iter().filter_map(|entry| {
        let (namespace, rest) = text(&entry["id"]).split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        Some(ObjectKey::new(&objects::key::qualify(kind, group), namespace, &name.replace("__", ":")))
    })
}

pub fn warn_if_suspended(sync: &mut Sync<'_, '_>, head: State<'_>) {
    let is_live_suspended =
        sync.writer.snapshot.get(&sync.key).is_some_and(|live| live.value()["spec"]["suspend"] == true);
    if head.spec()["suspend"] == true
        || (is_live_suspended && sync.base.is_some_and(|base| base.spec()["suspend"] != true))
    {
        sync.warn(
            "will-not-sync",
            head.definition,
            "spec.suspend",
            "it is suspended, so nothing happens until it is resumed; this is what that would do",
        );
    }
}

pub fn apply(sync: &mut Sync<'_, '_>, head: State<'_>) {
    let spec = head.spec();
    warn_if_suspended(sync, head);
    sync.writer.begin(None);
    let mut documents: Vec<_> = head.documents.iter().collect();
    documents.sort_by_key(|document| rank(document));
    let is = |document: &Document, other: &Document| {
        ["kind", "metadata"].iter().all(|key| document.value[key]["name"] == other.value[key]["name"])
            && document.value["kind"] == other.value["kind"]
    };
    for document in documents {
        sync.writer.kinds.learn(&document.value);
        if spec["decryption"].is_null() && head.rendering.encrypted.iter().any(|other| is(document, other)) {
            let message = format!("it is SOPS encrypted, and {} has no spec.decryption", sync.key);
            sync.writer.reject(document, &FieldPath::dotted("sops"), message);
            continue;
        }
        if let Some((_, name)) = head.rendering.blanked.iter().find(|(other, _)| is(document, other)) {
            let was_so = sync.base.is_some_and(|base| {
                base.rendering.blanked.iter().any(|(other, own)| is(document, other) && own == name)
            });
            let message = format!(
                "the variable {name} is not set, so Flux leaves nothing in its place; write $${{{name}}} to leave it to a script"
            );
            sync.writer.note(
                "variable-blanked",
                document,
                &FieldPath::default(),
                message,
                if was_so { Origin::Existing { revision: None } } else { Origin::Introduced },
            );
        }
        write(sync, spec, &sync.with_live_values(document));
    }
    if sync.writer.change.rejections.is_empty() {
        prune(sync, head.documents, spec["prune"] == true, "no longer rendered");
    } else {
        // All of it is tried first, so one refusal applies none.
        sync.writer.change.steps.clear();
    }
    sync.advance(head.documents);
    let checked = |key: &ObjectKey| {
        items(&spec["healthChecks"])
            .iter()
            .any(|check| check["kind"] == key.kind.as_str() && check["name"] == key.name.as_str())
    };
    let timeout = duration(&spec["timeout"])
        .or(duration(&spec["interval"]).map(|interval| interval.saturating_sub(Duration::from_secs(30))));
    if let Some(mut step) = sync.change.steps.pop() {
        let mut awaited = step.clone();
        awaited.edits = step
            .edits
            .extract_if(.., |edit| edit.after.is_some() && (spec["wait"] == true || checked(&edit.key)))
            .collect();
        (awaited.wait, awaited.timeout) =
            (Wait::Ready { jobs: true }, timeout.map(|timeout| timeout.max(Duration::from_secs(30))));
        sync.change.steps.extend([step, awaited].into_iter().filter(|step| !step.edits.is_empty()));
        sync.ends = (0..sync.change.steps.len()).collect();
    }
    let is_ignored =
        |object: &Value| has(object, "ssa", "IfNotPresent") || spec["ignore"].to_string().contains("/spec/replicas");
    sync.warn_of_fights(head, is_ignored, "leave replicas out of the manifest");
}

fn write(sync: &mut Sync<'_, '_>, spec: &Value, document: &Document) {
    let key = ObjectKey::of(&document.value);
    let live = sync.writer.live(&key);
    let is_off = |object: &Value| has(object, "reconcile", "disabled") || has(object, "ssa", "Ignore");
    if is_off(&document.value)
        || live.as_ref().is_some_and(|live| is_off(live) || has(&document.value, "ssa", "IfNotPresent"))
    {
        if sync.earlier(&key) != document.value {
            let message = "Flux is told to leave it alone, so this change to it is not applied".to_owned();
            sync.writer.note("will-not-sync", document, &FieldPath::dotted("metadata"), message, Origin::Introduced);
        }
        return;
    }
    let absorb =
        if has(&document.value, "ssa", "Merge") { objects::apply::Absorb::Nothing } else { Applier::FLUX.absorb };
    let method = Method { applier: Applier { absorb, ..Applier::FLUX }, previous: &sync.earlier(&key), anew: false };
    let refused = sync.writer.change.rejections.len();
    let may_force = live.is_some() && (spec["force"] == true || has(&document.value, "force", "enabled"));
    if !sync.writer.write(document, method) && may_force {
        let first = sync.writer.change.rejections.split_off(refused).into_iter().next();
        if sync.writer.write(document, Method { anew: true, ..method }) {
            let why = first.map(|first| first.message).unwrap_or_default();
            let message = format!(
                "force is on, so Flux deletes it and creates it again: {}",
                why.split("; ").next().unwrap_or_default()
            );
            sync.writer.note("recreated", document, &FieldPath::dotted("spec"), message, Origin::Introduced);
        }
    }
}

fn prune(sync: &mut Sync<'_, '_>, wanted: &[Document], is_on: bool, why: &str) {
    let listed = sync.writer.snapshot.get(&sync.key).map(|live| live.value()).unwrap_or_default();
    for live in sync.leftovers(wanted, inventory(&listed)) {
        match (is_on, Applier::FLUX.prunes(&live.value)) {
            (true, true) => sync.writer.prune(&live, TOOL, why),
            (true, false) => sync.leave(&live, "it is marked not to be pruned"),
            (false, _) => sync.leave(&live, "the Kustomization does not prune"),
        }
    }
}

/// The Kustomization itself is deleted.
pub fn delete(sync: &mut Sync<'_, '_>, base: State<'_>) {
    let spec = base.spec();
    let deletes = match text(&spec["deletionPolicy"]) {
        "Delete" | "WaitForTermination" => true,
        "Orphan" => false,
        _ => spec["prune"] == true,
    };
    if !deletes || spec["suspend"] == true {
        return sync.warn(
            "kept",
            base.definition,
            "spec.prune",
            "it deletes nothing as it goes, so all its objects stay in the cluster, and nothing looks after them",
        );
    }
    sync.writer.begin(None);
    prune(sync, &[], true, "part of a Kustomization that is deleted");
    sync.advance(&[]);
}
