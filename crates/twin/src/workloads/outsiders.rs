//! What moves outside the question: other teams' pending pods, their rollouts, and pods on their way out.

use std::collections::BTreeSet;

use objects::workload::Kind;
use objects::{Name, ObjectKey};

use super::allowance::Allowance;
use super::builder::Order;
use super::kinds::build;
use super::like_for_like::LikeForLike;
use super::live;
use super::replica::{PodState, Replica};
use super::workload::{Revision, Workload};
use crate::admission::quota;
use crate::cluster::{Cluster, Overlay, PodId, Store};
use crate::lowering;

/// The workloads that are not at rest and not among `named`, with the bystanders last. Past `most`, their controllers
/// are left out and only their pods move.
pub fn outsiders(
    overlay: &mut Overlay<'_>,
    named: &BTreeSet<ObjectKey>,
    deleted_pods: &[PodId],
    most: usize,
    mut allowance: Allowance,
) -> Vec<Workload> {
    let cluster = overlay.cluster;
    let moving = moving_pods(cluster).map(|pod| pod.id).chain(deleted_pods.iter().copied());
    let mut unsettled: BTreeSet<_> = moving.map(|id| cluster.class_of(id).owner).collect();
    if most > 0 {
        for namespace in named.iter().map(|key| key.namespace).collect::<BTreeSet<Name>>() {
            unsettled.extend(refused_in(overlay.store(), namespace));
        }
    }
    let mut workloads = Vec::new();
    let mut built = named.clone();
    let has_controller = |key: &&ObjectKey| Kind::of(key).is_some_and(Kind::keeps_running);
    for &key in unsettled.difference(named).filter(has_controller).take(most) {
        let Some(live) = lowering::with_template(overlay.store(), &key) else { continue };
        match build(overlay, Order { deleted_pods, ..Order::new(key, Some(&live), &live) }, &mut allowance) {
            Ok(outsider) => {
                built.insert(key);
                workloads.push(outsider.workload);
            }
            Err(why) => {
                overlay.store().skip(&format!("the room that {key} in {} is about to take", key.namespace), why);
            }
        }
    }
    workloads.push(bystanders(moving_pods(cluster).filter(|pod| !built.contains(&cluster.class_of(pod.id).owner))));
    workloads
}

/// A workload whose pods are refused has no pod to show for it, and competes for the same quota.
pub fn refused_in(store: &Store<'_>, namespace: Name) -> Vec<ObjectKey> {
    let is_suspect = quota::applies_in(store, namespace) || store.edits_kind("ServiceAccount");
    if !is_suspect || !store.snapshot.header.has_all_in("Pod", &namespace) {
        return Vec::new();
    }
    let kinds = Kind::ALL.into_iter().filter(|kind| kind.has_replicas() && kind.rolls_out());
    let all = kinds.flat_map(|kind| store.snapshot.all_in(kind.qualified(), &namespace));
    all.map(|stored| stored.key()).filter(|key| is_short(store, key)).collect()
}

fn is_short(store: &Store<'_>, key: &ObjectKey) -> bool {
    let sets = store.cluster.census.replica_sets.get(key).into_iter().flatten();
    let sizes = sets.map(|at| store.scale_of(&store.snapshot.all(Kind::ReplicaSet.qualified())[*at].key()));
    let wanted_by_sets = sizes.fold(0, u32::saturating_add);
    store.scale_of(key).max(wanted_by_sets) as usize > store.cluster.pods_of(key).len()
}

/// The pods that are pending, starting or terminating.
pub fn moving_pods(cluster: &Cluster) -> impl Iterator<Item = Replica> + '_ {
    let unsettled = cluster.census.unsettled.iter().filter_map(|id| live::lone_replica(cluster, *id));
    unsettled.filter(|pod| !matches!(pod.state, PodState::Failing | PodState::Stuck))
}

/// Pods whose workloads are not simulated. Preemption adds its victims to them.
pub fn bystanders(pods: impl IntoIterator<Item = Replica>) -> Workload {
    Workload::new(
        Kind::Pod.key("", ""),
        LikeForLike::default(),
        vec![Revision::default()],
        0,
        pods.into_iter().collect(),
    )
}
