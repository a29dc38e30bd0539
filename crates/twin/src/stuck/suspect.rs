//! The workloads of a scope, and which of them are not at rest.

use std::collections::{BTreeMap, BTreeSet};

use objects::api::{Pod, Workload};
use objects::snapshot::Stored;
use objects::workload::{Ending, Kind, Rollout};
use objects::{Name, ObjectKey};

use crate::cluster::Cluster;
use crate::workloads::same_template;

#[derive(Debug, Clone)]
pub enum Scope {
    /// A pod stands for its workload, and a resource of an unknown kind for those that it owns.
    One(ObjectKey),
    Namespace(Name),
    Everything,
}

pub struct Suspect<'a> {
    pub key: ObjectKey,
    /// `None` for a kind that is not known, such as an operator's resource, and for an owner that was not read.
    pub live: Option<(Kind, Workload)>,
    /// Finished ones too.
    pub pods: Vec<&'a Pod>,
    /// Its controller has yet to bring its pods to the present template.
    is_behind: bool,
}

impl Suspect<'_> {
    pub fn rollout(&self) -> Option<Rollout<'_>> {
        self.live.as_ref().map(|(kind, workload)| Rollout { kind: *kind, workload })
    }

    pub fn active(&self) -> u32 {
        self.pods.iter().filter(|pod| pod.is_active()).count() as u32
    }

    pub fn wanted(&self) -> u32 {
        self.live.as_ref().map_or(self.active(), |(kind, workload)| kind.wanted(workload))
    }

    pub fn ending(&self) -> Option<Ending> {
        self.live.as_ref().and_then(|(kind, workload)| kind.ending(workload))
    }

    /// One that is going counts only while it is missed.
    pub fn unready(&self) -> impl Iterator<Item = &Pod> + Clone {
        let serving = self.pods.iter().filter(|pod| pod.is_serving()).count() as u32;
        let is_whole = self.live.is_some() && serving > 0 && serving >= self.wanted();
        let is_over = move |pod: &Pod| pod.is_finished() || (is_whole && pod.is_terminating());
        self.pods.iter().copied().filter(move |pod| !is_over(pod) && !pod.is_serving())
    }

    pub fn is_at_rest(&self) -> bool {
        let Some(rollout) = self.rollout() else { return self.unready().next().is_none() };
        let is_suspended = rollout.kind.is_batch() && rollout.workload.spec.paused;
        let is_over = self.ending().is_some() || is_suspended;
        let has_all =
            if rollout.kind.has_replicas() { self.active() == self.wanted() } else { self.active() >= self.wanted() };
        is_over
            || (self.unready().next().is_none() && has_all && !self.is_behind && rollout.complaints().next().is_none())
    }
}

/// Every top-level workload in the scope. The error says that the one that was named is not there.
pub fn workloads<'a>(
    cluster: &'a Cluster,
    scope: &Scope,
    unreadable: &mut Vec<String>,
) -> Result<Vec<Suspect<'a>>, String> {
    let snapshot = &*cluster.snapshot;
    let (namespace, only) = match scope {
        Scope::One(key) => (Some(key.namespace), Some(top_level(cluster, key)?)),
        Scope::Namespace(namespace) => (Some(*namespace), None),
        Scope::Everything => (None, None),
    };
    let is_wanted = |key: &ObjectKey| {
        namespace.is_none_or(|namespace| namespace == key.namespace)
            && only.as_ref().is_none_or(|only| only.contains(key))
    };
    let mut pods = BTreeMap::<ObjectKey, Vec<&Pod>>::new();
    for (pod, class) in snapshot.pods.iter().zip(&cluster.census.class_of) {
        let owner = cluster.census.classes[*class].owner;
        if is_wanted(&owner) {
            pods.entry(owner).or_default().push(pod);
        }
    }
    for kind in Kind::ALL.into_iter().filter(|kind| !kind.is_scheduled() && !kind.is_bare_pod()) {
        let is_own = |stored: &&Stored| !kind.holds_revisions() || stored.metadata.controller.is_none();
        for key in snapshot.all(kind.qualified()).iter().filter(is_own).map(|stored| stored.key()).filter(is_wanted) {
            pods.entry(key).or_default();
        }
    }
    let suspect = |(key, pods): (ObjectKey, Vec<&'a Pod>)| {
        let read = Kind::of(&key).zip(snapshot.get(&key)).map(|(kind, stored)| Ok((kind, kind.view_stored(stored)?)));
        let live = read.and_then(|read: Result<_, String>| read.map_err(|cause| unreadable.push(cause)).ok());
        let is_behind = live.as_ref().is_some_and(|(kind, workload)| is_behind(cluster, key, *kind, workload, &pods));
        Suspect { key, live, pods, is_behind }
    };
    Ok(pods.into_iter().map(suspect).collect())
}

/// A surge pod that is refused leaves every pod ready, so the counts alone do not show it.
fn is_behind(cluster: &Cluster, key: ObjectKey, kind: Kind, workload: &Workload, pods: &[&Pod]) -> bool {
    let (snapshot, status) = (&cluster.snapshot, &workload.status);
    let Some(revisions) = kind.revisions() else { return false };
    if workload.spec.paused || workload.spec.strategy.is_on_delete() {
        return false;
    }
    if kind.is_per_node() {
        return status.updated_number_scheduled < status.desired_number_scheduled;
    }
    let mut updated = pods.iter().filter(|pod| pod.is_active() && kind.updates(workload, pod));
    if !kind.has_sets() {
        return !status.update_revision.is_empty()
            && updated.any(|pod| revisions.hash_of(pod) != Some(status.update_revision));
    }
    let makers: BTreeSet<_> = updated.filter_map(|pod| Some(pod.metadata.controller?.key(key.namespace))).collect();
    let Some(live) = snapshot.get(&key).map(|stored| stored.value()) else { return false };
    let mut sets = makers.iter().filter_map(|set| revisions.read(&snapshot.get(set)?.value()).ok());
    sets.any(|set| !same_template(&set.template, kind.template(&live)))
}

fn top_level(cluster: &Cluster, key: &ObjectKey) -> Result<Vec<ObjectKey>, String> {
    let owned = if Kind::of(key).is_none() { cluster.owned_workloads(key) } else { Vec::new() };
    if !owned.is_empty() {
        return Ok([owned, vec![*key]].concat());
    }
    let found = match (Kind::of(key), cluster.snapshot.get(key)) {
        (Some(kind), _) if kind.is_bare_pod() => {
            cluster.pod_named(&key.namespace, &key.name).map(|pod| cluster.class_of(pod).owner)
        }
        (Some(kind), Some(set)) if kind.holds_revisions() => {
            Some(set.metadata.controller.map_or(*key, |owner| owner.key(key.namespace)))
        }
        (None, _) if cluster.pods_of(key).is_empty() => {
            let namespace = key.namespace;
            return Err(format!(
                "no workload and no unfinished pod in the namespace {namespace} names {key} as its owner"
            ));
        }
        (_, stored) => (stored.is_some() || !cluster.pods_of(key).is_empty()).then_some(*key),
    };
    found.map(|key| vec![key]).ok_or_else(|| match cluster.snapshot.header.would_have(key) {
        true => format!("there is no {key} in the namespace {}; -n names another", key.namespace),
        false => format!("{key} could not be read"),
    })
}
