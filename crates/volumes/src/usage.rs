//! Who in a namespace uses each claim, and who used to.

use objects::api::{Labels, Workload};
use objects::workload::Kind;
use objects::{Name, ObjectKey, Snapshot};
use rustc_hash::FxHashMap;
use serde::Deserialize;

pub const AUTOSCALER: &str = "HorizontalPodAutoscaler.autoscaling";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Autoscaler {
    spec: AutoscalerSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AutoscalerSpec {
    scale_target_ref: super::views::Reference,
    max_replicas: u32,
}

/// The claims that one template of a StatefulSet makes: `<stem>-<ordinal>`.
struct Series {
    stem: String,
    set: ObjectKey,
    wanted: std::ops::Range<u64>,
    /// The autoscaler that can bring back ordinals, and how many it may have.
    autoscaler: Option<(ObjectKey, u32)>,
}

pub(super) struct Usage {
    users: FxHashMap<Name, ObjectKey>,
    /// Deployments that name the claim in an old revision only.
    former_users: FxHashMap<Name, ObjectKey>,
    series: Vec<Series>,
}

impl Usage {
    pub fn read(snapshot: &Snapshot, namespace: Name) -> Result<Self, String> {
        let mut usage = Self { users: FxHashMap::default(), former_users: FxHashMap::default(), series: Vec::new() };
        for pod in snapshot.pods_in(&namespace) {
            for claim in pod.spec.claim_names(pod.name()) {
                usage.users.entry(claim).or_insert_with(|| Kind::Pod.key(&namespace, pod.name()));
            }
        }
        let mut autoscalers = FxHashMap::default();
        for stored in snapshot.all_in(AUTOSCALER, &namespace) {
            let AutoscalerSpec { scale_target_ref: target, max_replicas } = stored.view::<Autoscaler>()?.spec;
            autoscalers.insert((target.kind, target.name), (stored.key(), max_replicas));
        }
        // A claim's user is the first that names it, so a CronJob comes before its Jobs.
        let kinds = Kind::built_in().filter(|kind| !kind.is_bare_pod());
        let of_kind = |kind: Kind| snapshot.all_in(kind.qualified(), &namespace).iter().map(move |one| (kind, one));
        for (kind, stored) in kinds.flat_map(of_kind) {
            let spec = kind.view_stored::<Workload>(stored)?.spec;
            let retired_by = stored.metadata.controller.filter(|owner| Kind::of_owner(owner) == Some(Kind::Deployment));
            let (users, user) = match retired_by.filter(|_| spec.replicas == Some(0)) {
                Some(deployment) => (&mut usage.former_users, deployment.key(namespace)),
                None => (&mut usage.users, stored.key()),
            };
            for claim in spec.template.spec.volumes.iter().filter_map(|volume| volume.persistent_volume_claim) {
                users.entry(claim.claim_name).or_insert(user);
            }
            let first = u64::from(spec.ordinals.start);
            usage.series.extend(spec.volume_claim_templates.iter().map(|template| Series {
                stem: format!("{}-{}", template.metadata.name, stored.metadata.name),
                set: stored.key(),
                wanted: first..first + u64::from(spec.replicas.unwrap_or(1)),
                autoscaler: autoscalers.get(&(stored.kind, stored.metadata.name)).copied(),
            }));
        }
        Ok(usage)
    }

    /// A pod that mounts the claim, even a finished one, or a workload that would make such a pod.
    pub fn user_of(&self, claim: Name) -> Option<ObjectKey> {
        let by_ordinal = || self.series_of(claim).find(|(series, ordinal)| series.wanted.contains(ordinal));
        self.users.get(&claim).copied().or_else(|| by_ordinal().map(|(series, _)| series.set))
    }

    pub fn former_user_of(&self, claim: Name) -> Option<ObjectKey> {
        self.former_users.get(&claim).copied()
    }

    /// The StatefulSet that names its claims so.
    pub fn set_of(&self, claim: Name) -> Option<ObjectKey> {
        self.series_of(claim).next().map(|(series, _)| series.set)
    }

    /// The autoscaler that may give the claim a pod again.
    pub fn autoscaler_of(&self, claim: Name) -> Option<ObjectKey> {
        self.series_of(claim).find_map(|(series, ordinal)| {
            let (autoscaler, most) = series.autoscaler?;
            (series.wanted.start..series.wanted.start + u64::from(most)).contains(&ordinal).then_some(autoscaler)
        })
    }

    fn series_of(&self, claim: Name) -> impl Iterator<Item = (&Series, u64)> {
        let parts = split_ordinal(claim.as_str());
        self.series.iter().filter_map(move |series| {
            parts.filter(|(stem, _)| *stem == series.stem).map(|(_, ordinal)| (series, ordinal))
        })
    }
}

fn split_ordinal(claim: &str) -> Option<(&str, u64)> {
    let (stem, digits) = claim.rsplit_once('-')?;
    digits.parse().ok().filter(|ordinal: &u64| ordinal.to_string() == digits).map(|ordinal| (stem, ordinal))
}

/// The name of the StatefulSet that seems to have made a claim. Its claims are called `<template>-<set>-<ordinal>` and
/// carry its selector's labels, one of whose values nearly always begins or ends its name.
pub(super) fn deleted_set<'a>(claim: &'a str, labels: &Labels) -> Option<&'a str> {
    let (stem, _) = split_ordinal(claim)?;
    let tails = || stem.match_indices('-').map(|(at, _)| &stem[at + 1..]);
    let values = || labels.iter().map(|(_, value)| value.as_str()).filter(|value| !value.is_empty());
    let begun = tails().find(|tail| values().any(|value| tail.starts_with(value)));
    begun.or_else(|| tails().find(|tail| values().any(|value| tail.ends_with(value))))
}
