//! The ReplicaSets in which a Deployment or a Rollout keeps its revisions.

use objects::api::{LabelSelector, Time};
use objects::workload::Kind;
use objects::{Name, name};
use serde_json::Value;

use crate::cluster::PodId;
use crate::workloads::builder::{Builder, labels};
use crate::workloads::history::runs_images_of;
use crate::workloads::replica::Replica;
use crate::workloads::workload::Revision;

#[derive(Default)]
pub struct ReplicaSet {
    pub name: Name,
    pub hash: Name,
    pub created: Option<Time>,
    /// `Null` when it is not known.
    pub template: Value,
    pub size: u32,
    /// The Deployment's replicas, and those plus its surge, when this was last scaled.
    pub scaled_for: Option<u32>,
    pub peak: u32,
    pub pods: Vec<PodId>,
}

/// The oldest first.
pub fn replica_sets(builder: &Builder<'_, '_>) -> Vec<ReplicaSet> {
    let (cluster, label) = (builder.cluster, hash_label(builder));
    let own = if builder.order.is_anew { None } else { cluster.census.replica_sets.get(&builder.order.key) };
    let stored = own.into_iter().flatten().map(|at| &cluster.snapshot.all(Kind::ReplicaSet.qualified())[*at]);
    let read = |stored: &objects::snapshot::Stored| {
        let (metadata, mut value) = (&stored.metadata, stored.value());
        let number = |annotation| metadata.annotations.find(annotation).and_then(|text| text.parse().ok());
        ReplicaSet {
            name: metadata.name,
            hash: metadata.labels.find(label).unwrap_or(metadata.name),
            created: metadata.creation_timestamp,
            size: value["spec"]["replicas"].as_u64().map_or(1, |size| size.min(1 << 24) as u32),
            template: value.pointer_mut("/spec/template").map(Value::take).unwrap_or_default(),
            scaled_for: number("deployment.kubernetes.io/desired-replicas"),
            peak: number("deployment.kubernetes.io/max-replicas").unwrap_or(0),
            pods: Vec::new(),
        }
    };
    let mut sets: Vec<_> = stored.map(read).collect();
    let listed = sets.len();
    for (id, pod) in builder.live_pods() {
        let maker = pod.metadata.controller.map(|owner| owner.name).unwrap_or_default();
        let at = sets.iter().position(|set| set.name == maker).unwrap_or_else(|| {
            let hash = pod.metadata.labels.find(label).unwrap_or(maker);
            sets.push(ReplicaSet {
                name: maker,
                hash,
                created: pod.metadata.creation_timestamp,
                ..ReplicaSet::default()
            });
            sets.len() - 1
        });
        sets[at].pods.push(id);
        sets[at].size += u32::from(at >= listed && !pod.is_terminating());
    }
    // Without the ReplicaSets, the newest pods that run the live template's images are taken to be made from it.
    if let Some(live) = builder.live_template() {
        let is_like = |set: &&mut ReplicaSet| cluster.pod(set.pods[0]).is_some_and(|pod| runs_images_of(pod, live));
        if let Some(set) = sets[listed..].iter_mut().filter(is_like).max_by_key(|set| set.created) {
            set.template = live.clone();
        }
    }
    sets.sort_by_key(|set| (set.created, set.name));
    sets
}

impl ReplicaSet {
    /// The one that is about to be made of this template.
    pub fn next(owner: Name, template: Value) -> Self {
        // No two templates share a hash, even of different owners.
        let hash = name(&format!("next-{owner}"));
        Self { name: name(&format!("{owner}-{hash}")), hash, template, ..Self::default() }
    }
}

fn hash_label(builder: &Builder<'_, '_>) -> &'static str {
    Kind::of(&builder.order.key).unwrap_or(Kind::Deployment).hash_label()
}

pub fn revision_of(
    builder: &mut Builder<'_, '_>,
    set: &ReplicaSet,
    index: u16,
    selector: &LabelSelector,
    pods: &mut [Replica],
) -> Revision {
    if set.template.is_null() {
        return Revision {
            class: set.pods.first().map(|id| builder.cluster.census.class_of[*id]),
            ..Revision::default()
        };
    }
    let own = labels([(hash_label(builder), &set.hash)]);
    let maker = Kind::ReplicaSet.key(&builder.order.key.namespace, &set.name);
    let mut admitted = builder.admit(Some(maker), &set.template, &own);
    admitted.class.controller_selector =
        Some([selector.requirements(), LabelSelector::of(own).requirements()].concat());
    let start = builder.judge_start(&set.template, index, pods);
    builder.revision(admitted, start)
}
