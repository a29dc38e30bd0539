//! The workloads that Reloader restarts when a change alters a ConfigMap or a Secret.

use std::collections::{BTreeMap, BTreeSet};

use objects::ObjectKey;
use objects::addons::Addon;
use objects::apply::json::{items, text};
use objects::apply::normal;
use objects::change::{Change, Edit};
use objects::reloader;
use objects::workload::Kind;
use serde_json::Value;

use super::stale_config::changed_keys;
use super::write::{self, Write};
use crate::cluster::Cluster;
use crate::words::list;
use crate::workloads::{same_template, template_of};

/// Rollouts need a flag.
fn restarted(cluster: &Cluster) -> Vec<Kind> {
    let has_flag = |container: &Value| {
        items(&container["args"]).iter().any(|arg| text(arg).eq_ignore_ascii_case("--is-argo-rollouts=true"))
    };
    let rollouts = Addon::Reloader.containers(&cluster.snapshot).iter().any(has_flag).then_some(Kind::Rollout);
    [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet].into_iter().chain(rollouts).collect()
}

/// Reloader does not act on an object's creation or deletion.
fn alters_data(edit: &Edit) -> bool {
    let both = edit.before.as_ref().zip(edit.after.as_ref());
    matches!(edit.key.qualified_kind().as_str(), "ConfigMap" | "Secret")
        && !edit.recreates
        && both.is_some_and(|(before, after)| !changed_keys(before, after).is_empty())
}

pub fn restarts(cluster: &Cluster, change: &Change) -> Vec<Write> {
    let steps = change.steps.iter().enumerate();
    let sources: Vec<_> = steps
        .flat_map(|(at, step)| step.edits.iter().filter(|edit| alters_data(edit)).map(move |edit| (at, edit)))
        .collect();
    if sources.is_empty() || Addon::Reloader.is_down(&cluster.snapshot) {
        return Vec::new();
    }
    let own: BTreeMap<ObjectKey, &Edit> = change.edits().map(|edit| (edit.key, edit)).collect();
    let namespaces: BTreeSet<_> = sources.iter().map(|(_, source)| source.key.namespace).collect();
    let kinds = restarted(cluster);
    let live = namespaces
        .iter()
        .flat_map(|namespace| kinds.iter().map(|kind| cluster.snapshot.all_in(kind.qualified(), namespace)));
    let mut writes = Vec::new();
    for stored in live.flatten() {
        let key = stored.key();
        let mut edit = match own.get(&key) {
            Some(edit) => Edit::clone(edit),
            None if stored.mentions(reloader::DOMAIN) => {
                let object = normal(&stored.value());
                Edit::new(key, Some(object.clone()), Some(object))
            }
            None => continue,
        };
        let (Some(before), Some(after)) = (&edit.before, &mut edit.after) else { continue };
        let reaches = |(_, source): &&(usize, &Edit)| {
            source.key.namespace == key.namespace
                && source.after.as_ref().is_some_and(|source| reloader::restarts(after, source))
        };
        let causes: Vec<_> = sources.iter().filter(reaches).collect();
        // One that gets a new template restarts anyway.
        if let Some((step, _)) =
            causes.first().filter(|_| same_template(template_of(&key, before), template_of(&key, after)))
        {
            write::restart(after);
            let why = format!("restarted by Reloader for {}", list(causes.iter().map(|(_, source)| source.key)));
            writes.push(Write { step: *step, edit, why });
        }
    }
    writes
}
