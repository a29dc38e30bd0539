//! Pods that read a ConfigMap or Secret only when they start, and that do not restart when it changes.

use std::collections::BTreeSet;

use objects::addons::Addon;
use objects::api::{self, KubeletContainer, KubeletSpec, Projection};
use objects::change::{Change, Edit, Note, Origin};
use objects::reloader;
use objects::workload::Kind;
use objects::{FieldPath, Name, ObjectKey};
use serde_json::Value;

use super::row::Outcome;
use crate::cluster::Store;
use crate::words::{list, verb};
use crate::workloads;

/// The annotation by which Wave restarts a workload when its configuration changes.
const WAVE: &str = "wave.pusher.com/";

pub fn all(store: &Store<'_>, change: &Change, outcomes: &[Outcome<'_>]) -> Vec<Note> {
    let is_configuration = |edit: &&Edit| matches!(edit.key.qualified_kind().as_str(), "ConfigMap" | "Secret");
    change.edits().filter(is_configuration).filter_map(|edit| of_edit(store, edit, outcomes)).collect()
}

fn of_edit(store: &Store<'_>, edit: &Edit, outcomes: &[Outcome<'_>]) -> Option<Note> {
    let changed = changed_keys(edit.before.as_ref()?, edit.after.as_ref()?);
    if changed.is_empty() {
        return None;
    }
    let stays = |key: &ObjectKey| match outcomes.iter().find(|outcome| outcome.row.key == *key) {
        Some(outcome) => !outcome.row.kept.is_empty() && outcome.row.problems.is_empty(),
        None => !store.is_edited(key) && !store.cluster.pods_of(key).is_empty(),
    };
    let kinds = Kind::ALL.into_iter().filter(|kind| kind.rolls_out());
    let mut users = Vec::new();
    let mut is_reloaded = false;
    let mut keys = BTreeSet::new();
    for stored in kinds.flat_map(|kind| store.snapshot.all_in(kind.qualified(), &edit.key.namespace)) {
        let key = stored.key();
        if !stored.mentions(&edit.key.name) || !stays(&key) {
            continue;
        }
        let Some(object) = store.value(&key) else { continue };
        let annotations =
            object["metadata"]["annotations"].to_string() + &object["spec"]["template"]["metadata"].to_string();
        if annotations.contains(WAVE) {
            continue;
        }
        let spec: KubeletSpec = api::view(&workloads::template_of(&key, &object)["spec"]).unwrap_or_default();
        let is_stale =
            |name: &&&str| spec.all_containers().any(|container| reads_once(&spec, container, edit.key, name));
        let stale: Vec<_> = changed.iter().filter(is_stale).copied().collect();
        if !stale.is_empty() {
            is_reloaded |= reloader::restarts(&object, edit.after.as_ref()?);
            users.push(key);
            keys.extend(stale);
        }
    }
    let first = keys.first()?;
    let why =
        if is_reloaded && Addon::Reloader.is_down(store.snapshot) { ", since Reloader has no ready pod" } else { "" };
    let message = format!(
        "{} {}, and the pods of {} read that only when they start; they do not restart{why}",
        list(&keys),
        verb(keys.len(), "changes", "change"),
        list(users)
    );
    Some(edit.note("stale-config", message, &FieldPath::dotted("data").key(first), Origin::Introduced))
}

pub fn changed_keys<'a>(before: &'a Value, after: &'a Value) -> BTreeSet<&'a str> {
    let mut changed = BTreeSet::new();
    for map in ["data", "binaryData"] {
        let keys = [before, after].into_iter().filter_map(|object| object[map].as_object()).flat_map(|map| map.keys());
        changed.extend(keys.filter(|key| before[map][*key] != after[map][*key]).map(String::as_str));
    }
    changed
}

/// As a variable, or as a file that is mounted by itself. The kubelet keeps a whole volume up to date.
fn reads_once(spec: &KubeletSpec, container: &KubeletContainer, source: ObjectKey, key: &str) -> bool {
    let is_secret = source.kind == "Secret";
    let is_source = |name: Name| name == source.name;
    let imports =
        container.env_from.iter().filter_map(|from| if is_secret { from.secret_ref } else { from.config_map_ref });
    let variables = container.env.iter().filter_map(|variable| variable.value_from.as_ref());
    let mut references =
        variables.filter_map(|from| if is_secret { &from.secret_key_ref } else { &from.config_map_key_ref }.as_ref());
    let is_at = |projection: &Projection, path: &str| {
        is_source(projection.name)
            && if projection.items.is_empty() {
                path == key
            } else {
                projection.items.iter().any(|item| item.key == key && item.path == path)
            }
    };
    let is_mounted = container.volume_mounts.iter().any(|mount| {
        let mut sources = spec.volume(mount.name).into_iter().flat_map(|volume| volume.sources());
        sources.any(|volume| {
            if is_secret { &volume.secret } else { &volume.config_map }
                .as_ref()
                .is_some_and(|own| is_at(own, &mount.sub_path))
        })
    });
    imports.map(|import| import.name).any(is_source)
        || references.any(|reference| is_source(reference.name) && reference.key == key)
        || is_mounted
}
