//! What else waits for a workload that is stuck.

use std::collections::{BTreeMap, BTreeSet};

use objects::ObjectKey;
use objects::api::{self, LabelSelector, Meta, Service};

use super::answer::{HeldUp, Incident, State};
use crate::cluster::{Overlay, Placement, Status};
use crate::words::list;
use crate::workloads::template_of;

/// The Services that it leaves with no pod, and the budgets that it keeps shut.
pub fn by(overlay: &Overlay<'_>, placement: &Placement, key: &ObjectKey) -> Vec<HeldUp> {
    let cluster = overlay.cluster;
    let classes: BTreeSet<_> = cluster.pods_of(key).iter().map(|pod| cluster.census.class_of[*pod]).collect();
    let template = cluster.snapshot.get(key).map(|stored| template_of(key, &stored.value())["metadata"].clone());
    let labels = template.and_then(|metadata| api::view::<Meta>(&metadata).ok()).unwrap_or_default().labels;
    let mut found = BTreeMap::new();
    for service in overlay.store().list::<Service>("Service", &key.namespace) {
        if !service.selects(&labels) && !classes.iter().any(|class| service.selects(&overlay.class(*class).labels)) {
            continue;
        }
        let selected =
            overlay.classes.select(Some(key.namespace), &LabelSelector::of(service.spec.selector).requirements());
        if placement.pods_of(&selected).all(|pod| pod.status != Status::Ready) {
            found.insert(
                ObjectKey::new("Service", &key.namespace, &service.metadata.name),
                "has no ready pod".to_owned(),
            );
        }
    }
    let is_short =
        cluster.live_pods_of(key).filter(|(_, pod)| pod.is_serving()).count() < overlay.store().scale_of(key) as usize;
    for budget in classes.iter().flat_map(|class| overlay.budgets(*class)) {
        let serving = placement.pods_of(&budget.classes).filter(|pod| pod.status == Status::Ready);
        let nodes: BTreeSet<_> = serving.map(|pod| overlay.nodes().name(pod.node)).collect();
        if is_short && budget.disruptions_allowed(placement) == 0 && !nodes.is_empty() {
            found.insert(budget.key, format!("allows no disruption, which blocks a drain of {}", list(nodes)));
        }
    }
    found.into_iter().map(|(key, how)| HeldUp { key, how }).collect()
}

/// Notes, on each stuck workload, the others that its unready pods are in the way of.
pub fn link(incidents: &mut [Incident]) {
    let mut owners = BTreeMap::new();
    for (at, incident) in incidents.iter().enumerate().filter(|(_, incident)| incident.state == State::Stuck) {
        owners.extend(incident.pods.iter().map(|pod| ((incident.key.namespace, pod.clone()), at)));
    }
    let mut links = BTreeSet::new();
    for (at, waiting) in incidents.iter().enumerate() {
        let pods = waiting.problems.iter().flat_map(|problem| &problem.obstacles).flat_map(|obstacle| &obstacle.pods);
        let holders = pods.filter_map(|pod| owners.get(&(waiting.key.namespace, pod.clone())));
        links.extend(holders.filter(|holder| **holder != at).map(|holder| (*holder, waiting.key)));
    }
    for (holder, key) in links {
        incidents[holder].holds_up.push(HeldUp { key, how: "has one of its pods in the way".to_owned() });
    }
}
