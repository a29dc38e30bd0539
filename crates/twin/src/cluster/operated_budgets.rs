//! The disruption budgets that operators keep, as they will be once a change is in.

use std::collections::BTreeSet;

use objects::api::{self, IntOrPercent};
use objects::workload::Kind;
use objects::{Name, name};
use serde_json::json;

use super::{Presence, Store};

pub fn adjust(store: &Store<'_>, namespace: Name, budgets: &mut Vec<api::DisruptionBudget>) {
    guard_new_primaries(store, namespace, budgets);
    allow_switchovers(store, namespace, budgets);
    follow_node_pools(store, namespace, budgets);
}

fn guard_new_primaries(store: &Store<'_>, namespace: Name, budgets: &mut Vec<api::DisruptionBudget>) {
    for key in store.edited_of(Kind::PostgresCluster.qualified(), &namespace) {
        let is_new = store.snapshot.get(key).is_none() && store.cluster.pods_of(key).is_empty();
        let Some(cluster) = store.value(key).filter(|cluster| is_new && cluster["spec"]["enablePDB"] != false) else {
            continue;
        };
        let owner =
            json!({"apiVersion": cluster["apiVersion"], "kind": key.kind, "name": key.name, "controller": true});
        let metadata =
            json!({"name": format!("{}-primary", key.name), "namespace": namespace, "ownerReferences": [owner]});
        let labels = json!({"cnpg.io/cluster": key.name, "cnpg.io/instanceRole": "primary"});
        budgets.extend(
            api::view(&json!({"metadata": metadata, "spec": {"minAvailable": 1, "selector": {"matchLabels": labels}}}))
                .ok(),
        );
    }
}

/// Strimzi's one budget over all pools lets as many go as before.
fn follow_node_pools(store: &Store<'_>, namespace: Name, budgets: &mut [api::DisruptionBudget]) {
    for set in store.edited_of("StrimziPodSet.core.strimzi.io", &namespace) {
        let mut pods = store.cluster.live_pods_of(set).peekable();
        let kafka = pods.peek().and_then(|(_, pod)| pod.metadata.labels.find("strimzi.io/name"));
        let (had, wants) = (pods.count() as u32, if store.deletes(set) { 0 } else { store.scale_of(set) });
        for budget in budgets.iter_mut().filter(|budget| Some(budget.metadata.name) == kafka) {
            if let Some(IntOrPercent::Int(least)) = &mut budget.spec.min_available {
                *least = least.saturating_add(wants).saturating_sub(had);
            }
        }
    }
}

/// CloudNativePG has one budget that never lets a primary go, and may have one for the replicas. It answers a cordon by
/// making a ready replica the primary, so together they come to one budget that lets one instance go at a time.
fn allow_switchovers(store: &Store<'_>, namespace: Name, budgets: &mut Vec<api::DisruptionBudget>) {
    let kind = Kind::PostgresCluster;
    let cluster_of = |budget: &api::DisruptionBudget| {
        budget.metadata.controller.filter(|owner| Kind::of_owner(owner) == Some(kind)).map(|owner| owner.key(namespace))
    };
    let mut clusters: BTreeSet<_> = budgets.iter().filter_map(cluster_of).collect();
    clusters.retain(|cluster| store.scale_of(cluster) > 1);
    if clusters.is_empty() || kind.operator().is_some_and(|operator| store.presence(operator) == Presence::Down) {
        return;
    }
    budgets.retain_mut(|budget| {
        let Some(cluster) = cluster_of(budget).filter(|cluster| clusters.contains(cluster)) else { return true };
        if let Some(selector) = &mut budget.spec.selector {
            let labels = [("cnpg.io/cluster", cluster.name.as_str()), ("cnpg.io/podRole", "instance")];
            *selector =
                api::LabelSelector::of(labels.into_iter().map(|(key, value)| (name(key), name(value))).collect());
        }
        budget.spec.min_available = Some(IntOrPercent::Int(store.scale_of(&cluster) - 1));
        budget.metadata.name.strip_prefix(cluster.name.as_str()) == Some("-primary")
    });
}
