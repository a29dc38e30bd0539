//! Deployments: a revision for each ReplicaSet that has or will get pods.

pub(super) mod controller;

use objects::api::{self, IntOrPercent};
use objects::workload::Kind;

use super::owned_sets::{ReplicaSet, replica_sets, revision_of};
use crate::workloads::builder::{Builder, same_template};
use crate::workloads::pod_set::{PodSet, Sizes};
use crate::workloads::replica::Slot;
use crate::workloads::workload::Workload;
use controller::Deployment;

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
        sets.push(ReplicaSet::next(key.name, builder.template().clone()));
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
