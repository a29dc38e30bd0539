//! Deployments: a revision for each ReplicaSet that has or will get pods.

pub(super) mod controller;

use objects::api::{self, IntOrPercent, LabelSelector, Time};
use objects::workload::{Kind, TEMPLATE_HASH_LABEL as HASH};
use objects::{Name, name};
use serde_json::Value;

use crate::cluster::PodId;
use crate::workloads::builder::{Builder, labels, same_template};
use crate::workloads::history::runs_images_of;
use crate::workloads::pod_set::{PodSet, Sizes};
use crate::workloads::replica::{Replica, Slot};
use crate::workloads::workload::{Revision, Workload};
use controller::Deployment;

#[derive(Default)]
struct ReplicaSet {
    name: Name,
    hash: Name,
    created: Option<Time>,
    /// `Null` when it is not known.
    template: Value,
    size: u32,
    /// The Deployment's replicas, and those plus its surge, when this was last scaled.
    scaled_for: Option<u32>,
    peak: u32,
    pods: Vec<PodId>,
}

/// The oldest first.
fn replica_sets(builder: &Builder<'_, '_>) -> Vec<ReplicaSet> {
    let cluster = builder.cluster;
    let own = if builder.order.is_anew { None } else { cluster.census.replica_sets.get(&builder.order.key) };
    let stored = own.into_iter().flatten().map(|at| &cluster.snapshot.all(Kind::ReplicaSet.qualified())[*at]);
    let read = |stored: &objects::snapshot::Stored| {
        let (metadata, mut value) = (&stored.metadata, stored.value());
        let number = |annotation| metadata.annotations.find(annotation).and_then(|text| text.parse().ok());
        ReplicaSet {
            name: metadata.name,
            hash: metadata.labels.find(HASH).unwrap_or(metadata.name),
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
            let hash = pod.metadata.labels.find(HASH).unwrap_or(maker);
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

pub fn build(builder: &mut Builder<'_, '_>, object: &api::Workload) -> Result<Workload, String> {
    let (key, spec) = (builder.order.key, &object.spec);
    let mut desired = spec.replicas.unwrap_or(1);
    let mut sets = replica_sets(builder);
    let latest = sets.last().map(|set| set.name);
    let reused = sets
        .iter()
        .find(|set| !set.template.is_null() && same_template(&set.template, builder.template()))
        .map(|set| set.name);
    let kept_while_paused = reused.or(latest).filter(|_| spec.paused);
    sets.retain(|set| set.size > 0 || !set.pods.is_empty() || [reused, kept_while_paused].contains(&Some(set.name)));
    sets.truncate(usize::from(u16::MAX) - 1);
    if let Some(set) = sets.iter().rfind(|set| !set.pods.is_empty() && !set.template.is_null()) {
        builder.learn_injection(&set.template, set.pods.iter().copied());
    }
    if spec.paused && (reused.is_none() || sets.iter().filter(|set| set.size > 0).count() > 1) {
        builder.holdback =
            Some(("paused", "it is paused, so its pods stay as they are until it is resumed".to_owned()));
        desired = if sets.is_empty() { 0 } else { desired };
    }
    let unmade = if reused.is_none() && !spec.paused {
        builder.revision_over_quota(Kind::ReplicaSet.qualified())?
    } else {
        None
    };
    let newest = sets.iter().position(|set| Some(set.name) == reused.or(kept_while_paused)).unwrap_or_else(|| {
        // No two templates share a hash, even of different Deployments.
        let hash = name(&format!("next-{}", key.name));
        sets.push(ReplicaSet {
            name: name(&format!("{}-{hash}", key.name)),
            hash,
            template: builder.template().clone(),
            ..ReplicaSet::default()
        });
        sets.len() - 1
    });

    let rolling = &spec.strategy.rolling_update;
    let surge = rolling.max_surge.unwrap_or(IntOrPercent::Percent(25)).rounded_up(desired).min(desired.max(1 << 20));
    let unavailable = rolling.max_unavailable.unwrap_or(IntOrPercent::Percent(25)).rounded_down(desired);
    let controller = Deployment {
        newest: newest as u16,
        surge: surge.max(unmade.is_some().into()),
        // Without its new ReplicaSet, a rolling update touches no old pod.
        unavailable: if unmade.is_some() { 0 } else { unavailable.max(u32::from(surge == 0)).min(desired) },
        recreates: spec.strategy.kind == "Recreate",
        is_paused: spec.paused,
    };
    let mut sizes: Sizes = sets.iter().map(|set| set.size).collect();
    let replicas_before =
        builder.order.before.and_then(|before| u32::try_from(before["spec"]["replicas"].as_u64()?).ok());
    let active = || sets.iter().filter(|set| set.size > 0);
    if spec.paused && active().next().is_none() {
        sizes[newest] = desired;
    } else if spec.paused || active().any(|set| set.scaled_for.or(replicas_before).is_some_and(|old| old != desired)) {
        controller.rescale(desired, active().map(|set| set.peak).max().unwrap_or(0), &mut sizes);
    }

    let members = (0..).zip(&sets).flat_map(|(revision, set)| set.pods.iter().map(move |id| (*id, revision)));
    let mut pods: Vec<_> = members.filter_map(|(id, revision)| builder.replica(id, revision, Slot::Any)).collect();
    let selector = spec.selector.clone().unwrap_or_default();
    let mut revisions: Vec<_> =
        (0..).zip(&sets).map(|(index, set)| revision_of(builder, set, index, &selector, &mut pods)).collect();
    revisions[newest].refusal = unmade.or(revisions[newest].refusal.take());
    let mut pods = PodSet::from_iter(pods);
    pods.sizes = sizes;
    Ok(Workload::new(key, controller, revisions, desired, pods))
}

fn revision_of(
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
    let own = labels([(HASH, &set.hash)]);
    let maker = Kind::ReplicaSet.key(&builder.order.key.namespace, &set.name);
    let mut admitted = builder.admit(Some(maker), &set.template, &own);
    admitted.class.controller_selector =
        Some([selector.requirements(), LabelSelector::of(own).requirements()].concat());
    let start = builder.judge_start(&set.template, index, pods);
    builder.revision(admitted, start)
}
