//! The kinds that the twin simulates: a module and a line in [`builder_of`] each.

mod daemon_set;
pub mod declared;
mod deployment;
mod instances;
mod job;
mod owned_sets;
mod replica_set;
mod rollout;
mod stateful_set;

use objects::workload::Kind;
use objects::{ObjectKey, api};
use rustc_hash::FxHashSet;

use super::allowance::Allowance;
use super::builder::{Builder, Built, Order};
use super::like_for_like::LikeForLike;
use super::replica::{PodState, Replica};
use super::workload::{Revision, Start, Workload};
use crate::cluster::Overlay;

/// The error says what cannot be modelled.
type Build = fn(&mut Builder<'_, '_>, &api::Workload) -> Result<Workload, String>;

fn builder_of(key: &ObjectKey) -> Option<Build> {
    Some(match Kind::of(key)? {
        Kind::Deployment => deployment::build,
        Kind::StatefulSet => stateful_set::build,
        Kind::DaemonSet => daemon_set::build,
        Kind::ReplicaSet | Kind::ReplicationController => replica_set::build,
        Kind::Job => job::build,
        Kind::Pod => job::build_bare_pod,
        Kind::Rollout => rollout::build,
        Kind::PostgresCluster => instances::build_postgres,
        Kind::StrimziPodSet => instances::build_kafka,
        // Each is lowered to workloads of other kinds.
        Kind::Prometheus | Kind::Alertmanager | Kind::ThanosRuler | Kind::Kafka | Kind::KafkaNodePool => return None,
        // Applying it starts no pod.
        Kind::CronJob => return None,
    })
}

pub fn is_simulated(key: &ObjectKey) -> bool {
    builder_of(key).is_some()
}

/// The error says what cannot be modelled.
pub fn build(overlay: &mut Overlay<'_>, order: Order<'_>, allowance: &mut Allowance) -> Result<Built, String> {
    let of_kind = builder_of(&order.key).ok_or_else(|| format!("what a {} does", order.key.kind))?;
    let is_deleted = order.after.is_null();
    let has_spec = !is_deleted && !Kind::of(&order.key).is_some_and(Kind::is_bare_pod);
    let object = match Kind::of(&order.key) {
        _ if !has_spec => api::Workload::default(),
        Some(kind) if !kind.is_built_in() => kind.view(order.after)?,
        _ => api::view(order.after)?,
    };
    let present = overlay.cluster.pods_of(&order.key).len();
    allowance.after(present, object.spec.replicas.unwrap_or(0).into())?;

    let mut builder = Builder::new(overlay, order);
    builder.check_orphans(&object)?;
    builder.learn_from_dry_run();
    let mut workload = if is_deleted { replica_set::emptied(&builder) } else { of_kind(&mut builder, &object)? };
    builder.check_injected_security(&workload)?;
    let sizes = workload.pods.sizes.iter().copied().map(u64::from).sum::<u64>();
    *allowance = allowance.after(present, sizes.max(workload.desired.into()))?;
    workload.deleted_pods = order.deleted_pods.to_vec();
    Ok(Built { workload, injection: builder.injection, holdback: builder.holdback })
}

/// A workload with these pods, as a drill sees it: each that goes is replaced by one like it.
pub fn as_it_stands(overlay: &Overlay<'_>, key: ObjectKey, mut pods: Vec<Replica>) -> Workload {
    let desired = overlay.store().scale_of(&key);
    if Kind::of(&key).is_some_and(Kind::has_ordinals)
        && let Some(object) = overlay.store().get(&key)
    {
        return stateful_set::as_it_stands(overlay, key, &object, desired, pods);
    }
    // The second revision is for classes whose bound pods all fail.
    let is_sound = |pod: &&Replica| matches!(pod.state, PodState::Ready | PodState::Starting);
    let has_failing = pods.iter().any(|pod| pod.state == PodState::Failing);
    let sound: FxHashSet<_> =
        if has_failing { pods.iter().filter(is_sound).map(|pod| pod.class).collect() } else { FxHashSet::default() };
    for pod in &mut pods {
        pod.revision = u16::from(pod.state == PodState::Failing && !sound.contains(&pod.class));
    }
    let revisions = vec![Revision::default(), Revision { start: Start::Fails, ..Revision::default() }];
    Workload::new(key, LikeForLike::default(), revisions, desired, pods.into_iter().collect())
}
