//! Deployments, and ReplicaSets and ReplicationControllers on their own.

use objects::api::{IntOrPercent, LabelSelector, Labels, Time, Workload};
use objects::{Name, ObjectKey, name};
use serde_json::Value;

use super::history::runs_images_of;
use super::{Builder, flock_of, labels, same_template};
use crate::controllers::{Controller, Deployment, Flock, NO_SLOT, Revision, Sizes, Unit};
use crate::model::PodId;

const HASH: &str = "pod-template-hash";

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

impl Builder<'_, '_> {
    /// The oldest first.
    fn replica_sets(&self) -> Vec<ReplicaSet> {
        let (twin, key) = (self.twin, self.order.key);
        let stored = twin
            .census
            .replica_sets
            .get(&key)
            .into_iter()
            .flatten()
            .map(|at| &twin.snapshot.all("ReplicaSet.apps")[*at]);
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
        for (id, pod) in self.pods() {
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
        if let Some(live) = self.live_template() {
            let is_like = |set: &&mut ReplicaSet| twin.pod(set.pods[0]).is_some_and(|pod| runs_images_of(pod, live));
            sets[listed..]
                .iter_mut()
                .filter(is_like)
                .max_by_key(|set| set.created)
                .into_iter()
                .for_each(|set| set.template = live.clone());
        }
        sets.sort_by_key(|set| (set.created, set.name));
        sets
    }

    pub(super) fn deployment(&mut self, workload: &Workload) -> Result<Unit, String> {
        let (key, spec) = (self.order.key, &workload.spec);
        let mut desired = spec.replicas.unwrap_or(1);
        let mut sets = self.replica_sets();
        let latest = sets.last().map(|set| set.name);
        let reused = sets
            .iter()
            .find(|set| !set.template.is_null() && same_template(&set.template, self.template()))
            .map(|set| set.name);
        let kept_while_paused = reused.or(latest).filter(|_| spec.paused);
        sets.retain(|set| {
            set.size > 0 || !set.pods.is_empty() || [reused, kept_while_paused].contains(&Some(set.name))
        });
        sets.truncate(usize::from(u16::MAX) - 1);
        if let Some(set) = sets.iter().rfind(|set| !set.pods.is_empty() && !set.template.is_null()) {
            self.learn_injection(&set.template, set.pods.iter().copied());
        }
        if spec.paused && (reused.is_none() || sets.iter().filter(|set| set.size > 0).count() > 1) {
            self.holdback =
                Some(("paused", "it is paused, so its pods stay as they are until it is resumed".to_owned()));
            desired = if sets.is_empty() { 0 } else { desired };
        }
        let unmade = if reused.is_none() && !spec.paused { self.revision_over_quota("ReplicaSet.apps")? } else { None };
        let newest = sets.iter().position(|set| Some(set.name) == reused.or(kept_while_paused)).unwrap_or_else(|| {
            // No two templates share a hash, even of different Deployments.
            let hash = name(&format!("next-{}", key.name));
            sets.push(ReplicaSet {
                name: name(&format!("{}-{hash}", key.name)),
                hash,
                template: self.template().clone(),
                ..ReplicaSet::default()
            });
            sets.len() - 1
        });

        let rolling = &spec.strategy.rolling_update;
        let surge =
            rolling.max_surge.unwrap_or(IntOrPercent::Percent(25)).rounded_up(desired).min(desired.max(1 << 20));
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
            self.order.before.and_then(|before| u32::try_from(before["spec"]["replicas"].as_u64()?).ok());
        let active = || sets.iter().filter(|set| set.size > 0);
        if spec.paused && active().next().is_none() {
            sizes[newest] = desired;
        } else if spec.paused
            || active().any(|set| set.scaled_for.or(replicas_before).is_some_and(|old| old != desired))
        {
            controller.rescale(desired, active().map(|set| set.peak).max().unwrap_or(0), &mut sizes);
        }

        let members = (0..).zip(&sets).flat_map(|(revision, set)| set.pods.iter().map(move |id| (*id, revision)));
        let mut pods: Vec<_> = members.filter_map(|(id, revision)| self.member(id, revision, NO_SLOT)).collect();
        let selector = spec.selector.clone().unwrap_or_default();
        let mut revisions: Vec<_> =
            (0..).zip(&sets).map(|(index, set)| self.revision_of(set, index, &selector, &mut pods)).collect();
        revisions[newest].refusal = unmade.or(revisions[newest].refusal.take());
        let flock = Flock { sizes, ..flock_of(pods) };
        Ok(Unit { key, controller: Controller::Deployment(controller), revisions, desired, flock })
    }

    fn revision_of(
        &mut self,
        set: &ReplicaSet,
        index: u16,
        selector: &LabelSelector,
        pods: &mut [crate::controllers::Member],
    ) -> Revision {
        if set.template.is_null() {
            return Revision {
                class: set.pods.first().map(|id| self.twin.census.class_of[*id as usize]),
                ..Revision::default()
            };
        }
        let own = labels([(HASH, &set.hash)]);
        let maker = ObjectKey::new("ReplicaSet.apps", &self.order.key.namespace, &set.name);
        let mut admitted = self.admit(Some(maker), &set.template, &own);
        admitted.class.controller_selector =
            Some([selector.requirements(), LabelSelector::of(own).requirements()].concat());
        let start = self.judge_start(&set.template, index, pods);
        self.revision(admitted, start)
    }

    /// It keeps the pods that it has, whatever its template becomes.
    pub(super) fn replica_set(&mut self, workload: &Workload) -> Unit {
        let (key, desired) = (self.order.key, workload.spec.replicas.unwrap_or(1));
        let mut pods: Vec<_> = self.pods().filter_map(|(id, _)| self.member(id, 0, NO_SLOT)).collect();
        let is_changed = self.live_template().is_some_and(|live| !same_template(live, self.template()));
        if is_changed && !pods.is_empty() {
            self.holdback = Some((
                "pods-not-replaced",
                format!("a {} does not replace its pods when its template changes", key.kind),
            ));
        }
        let start = self.judge_start(self.template(), u16::from(is_changed), &mut pods);
        let revision = self.revision(self.admit(Some(key), self.template(), &Labels::default()), start);
        Unit {
            key,
            controller: Controller::Deployment(Deployment { is_paused: true, ..Deployment::default() }),
            revisions: vec![revision],
            desired,
            flock: Flock { sizes: Sizes::from_elem(desired, 1), ..flock_of(pods) },
        }
    }
}
