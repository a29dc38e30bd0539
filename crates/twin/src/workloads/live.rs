//! The snapshot's pods as a run first sees them.

use jiff::SignedDuration;
use objects::api::{self, KubeletSpec, Phase, Pod};
use objects::workload::{Health, Kind};

use super::replica::{NewPod, PodState, Replica, Slot};
use crate::cluster::{Cluster, PodId, Status};
use crate::kubelet;

/// `None` for a pod that is about to vanish.
pub fn replica(cluster: &Cluster, id: PodId, revision: u16, slot: Slot) -> Option<Replica> {
    let pod = cluster.pod(id)?;
    let host = cluster.census.node_of[id];
    let is_stranded = host.is_some_and(|node| cluster.nodes.silent[node]);
    let health = if is_stranded { Health::on_silent_node(pod) } else { health(cluster, id, pod) };
    let state = match health {
        Health::Finished => return None,
        Health::Terminating | Health::StuckTerminating if pod.node.is_none() => return None,
        Health::Unscheduled => PodState::Pending,
        Health::Starting => PodState::Starting,
        Health::Failing if !is_stranded && waits_for_disk(cluster, id, pod) => PodState::Starting,
        Health::Failing => PodState::Failing,
        Health::Healthy => PodState::Ready,
        Health::Terminating => PodState::Terminating,
        Health::StuckTerminating => PodState::Stuck,
    };
    let nominated = pod.nominated_node.and_then(|node| cluster.nodes.id(node));
    let cost = pod.metadata.annotations.find("controller.kubernetes.io/pod-deletion-cost");
    Some(Replica {
        state,
        node: if state == PodState::Pending { nominated } else { host },
        deletion_cost: cost.and_then(|cost| cost.parse().ok()).unwrap_or(0),
        ..Replica::pending(id, NewPod { class: cluster.census.class_of[id], revision, slot })
    })
}

/// As [`Health::of`], but a pod that is meant to start slowly has that much longer.
pub fn health(cluster: &Cluster, id: PodId, pod: &Pod) -> Health {
    let health = Health::of(pod, cluster.census.now);
    if health != Health::Failing || pod.restarts != (0, 0) || (pod.phase != Phase::Running && !pod.is_initializing) {
        return health;
    }
    if pod.is_initializing && Kind::of(&cluster.class_of(id).owner).is_some_and(Kind::is_batch) {
        return Health::of(pod, None);
    }
    let spec: KubeletSpec = cluster.template_of(id).and_then(|own| api::view(&own["spec"]).ok()).unwrap_or_default();
    let allowed = SignedDuration::from_secs(kubelet::seconds_allowed(&spec).into());
    Health::of(pod, cluster.census.now.and_then(|now| now.checked_sub(allowed).ok()))
}

/// As [`replica`], for a pod whose workload is not looked at.
pub fn lone_replica(cluster: &Cluster, id: PodId) -> Option<Replica> {
    let slot = if cluster.class_of(id).is_daemon { daemon_slot(cluster, cluster.pod(id)?) } else { Slot::Any };
    replica(cluster, id, 0, slot)
}

/// Still being created, while a pod on another node mounts one of its claims.
fn waits_for_disk(cluster: &Cluster, id: PodId, pod: &Pod) -> bool {
    let claims = &cluster.class_of(id).claims;
    let holds_one = |other: &Pod| {
        let mut mounted = other.spec.volumes.iter().filter_map(|volume| volume.persistent_volume_claim);
        other.node.is_some()
            && other.node != pod.node
            && !other.is_finished()
            && mounted.any(|claim| claims.contains(&claim.claim_name))
    };
    Status::of(pod) == Status::Starting
        && !claims.is_empty()
        && cluster.snapshot.pods_in(&pod.metadata.namespace).iter().any(holds_one)
}

/// The node that a DaemonSet's pod is on, or is meant for.
pub fn daemon_slot(cluster: &Cluster, pod: &Pod) -> Slot {
    let meant_for = || {
        pod.spec.required_node_affinity()?.node_selector_terms.first()?.match_fields.first()?.values.first().copied()
    };
    pod.node.or_else(meant_for).and_then(|node| cluster.nodes.id(node)).map_or(Slot::Any, Slot::Node)
}

pub fn ordinal(pod_name: &str) -> Slot {
    pod_name.rsplit_once('-').and_then(|(_, ordinal)| ordinal.parse().ok()).map_or(Slot::Any, Slot::Ordinal)
}
