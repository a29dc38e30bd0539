//! The workloads that an autoscaler scales as soon as a change moves its bounds, whatever the metrics say.

use objects::ObjectKey;
use objects::addons::{SCALED_OBJECT, scale_target};
use objects::apply::json::{map_at, text};
use objects::apply::normal;
use objects::change::{Change, Edit};
use objects::workload::Kind;
use serde_json::Value;

use super::write::Write;
use crate::cluster::Cluster;

/// The fewest and the most replicas.
fn bounds(scaler: &Value) -> Option<(u64, u64)> {
    let (spec, annotations) = (&scaler["spec"], &scaler["metadata"]["annotations"]);
    match ObjectKey::of(scaler).qualified_kind().as_str() {
        "HorizontalPodAutoscaler.autoscaling" => {
            Some((spec["minReplicas"].as_u64().unwrap_or(1), spec["maxReplicas"].as_u64()?))
        }
        SCALED_OBJECT => match text(&annotations["autoscaling.keda.sh/paused-replicas"]).parse() {
            Ok(pinned) => Some((pinned, pinned)),
            Err(_) if annotations["autoscaling.keda.sh/paused"] == "true" => None,
            Err(_) => {
                let least = spec["idleReplicaCount"].as_u64().or(spec["minReplicaCount"].as_u64());
                Some((least.unwrap_or(0), spec["maxReplicaCount"].as_u64().unwrap_or(100)))
            }
        },
        _ => None,
    }
}

pub fn rescales(cluster: &Cluster, change: &Change) -> Vec<Write> {
    let steps = change.steps.iter().enumerate();
    steps
        .flat_map(|(at, step)| step.edits.iter().filter_map(move |scaler| rescale(cluster, change, at, scaler)))
        .collect()
}

fn rescale(cluster: &Cluster, change: &Change, step: usize, scaler: &Edit) -> Option<Write> {
    let new = scaler.after.as_ref()?;
    let (least, most) = bounds(new).filter(|new| scaler.before.as_ref().and_then(bounds) != Some(*new))?;
    let key = scale_target(new);
    Kind::of(&key).filter(|kind| kind.has_replicas() && kind.has_template())?;
    let untouched = || {
        let live = normal(&cluster.snapshot.get(&key)?.value());
        Some(Edit::new(key, Some(live.clone()), Some(live)))
    };
    let mut edit = change.edits().filter(|edit| edit.key == key).last().cloned().or_else(untouched)?;
    let replicas = |object: &Value| object["spec"]["replicas"].as_u64().unwrap_or(1);
    let after = edit.after.as_mut()?;
    let (now, had) = (replicas(after), edit.before.as_ref().map_or(0, replicas));
    let wanted = now.min(most).max(least);
    // An HPA leaves alone what has been scaled to zero. Pods that the change itself takes away go before it acts.
    if wanted == now || (now == 0 && scaler.key.qualified_kind() != SCALED_OBJECT) || (now < had && now < wanted) {
        return None;
    }
    map_at(after, &["spec"]).insert("replicas".to_owned(), wanted.into());
    Some(Write { step, edit, why: format!("scaled by {}", scaler.key) })
}
