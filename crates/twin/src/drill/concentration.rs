//! Single points of failure that show without trying any failure.

use std::collections::{BTreeMap, BTreeSet};

use objects::ObjectKey;
use objects::config::Config;

use super::Concentration;
use crate::autoscale::pool_of;
use crate::model::{NO_NODE, NodeId, PodId, Twin};
use crate::plan::state_loss;
use crate::words::list;

pub fn find(twin: &Twin<'_>, config: &Config) -> Vec<Concentration> {
    let (nodes, zones, census) = (&twin.nodes, twin.nodes.zones(), &twin.census);
    let is_stateful = |key: &ObjectKey, pod: PodId| {
        let class = &census.classes[census.class_of[pod as usize]];
        !class.is_daemon
            && key.kind != "Job"
            && (key.kind == "StatefulSet"
                || !class.claims.is_empty()
                || state_loss(twin, pod).iter().any(|loss| loss.unsaved))
    };
    let (mut by_node, mut by_zone) =
        (BTreeMap::<NodeId, BTreeSet<_>>::new(), BTreeMap::<usize, (BTreeSet<_>, BTreeSet<_>)>::new());
    for (key, pods) in census.by_owner.iter().filter(|(key, pods)| is_stateful(key, pods[0])) {
        let hosts: BTreeSet<_> =
            pods.iter().map(|pod| census.node_of[*pod as usize]).filter(|node| *node != NO_NODE).collect();
        let places: BTreeSet<_> = hosts.iter().map(|node| zones.domain(*node)).collect();
        if let (1, Some(node)) = (hosts.len(), hosts.first()) {
            by_node.entry(*node).or_default().insert(*key);
        }
        if let (1, Some(Some(zone))) = (places.len(), places.first()) {
            let (workloads, used) = by_zone.entry(*zone).or_default();
            workloads.insert(*key);
            used.extend(hosts);
        }
    }
    let flag = |id, place: objects::Name, hosts: Vec<NodeId>, workloads: BTreeSet<ObjectKey>| Concentration {
        id,
        message: format!(
            "{} hold state, and all their pods are {} {place}",
            list(&workloads),
            if hosts.len() == 1 { "on" } else { "in" }
        ),
        nodes: hosts.into_iter().filter_map(|node| nodes.name(node)).collect(),
        workloads: workloads.into_iter().collect(),
    };
    let on_node = by_node.into_iter().filter(|(_, workloads)| workloads.len() > 1);
    let mut found: Vec<_> = on_node
        .map(|(node, workloads)| flag("stateful-on-one-node", nodes.get(node).name(), vec![node], workloads))
        .collect();
    let in_zone = by_zone.into_iter().filter(|(_, (workloads, hosts))| workloads.len() > 1 && hosts.len() > 1);
    found.extend(in_zone.map(|(zone, (workloads, hosts))| {
        flag("stateful-in-one-zone", zones.values[zone], hosts.into_iter().collect(), workloads)
    }));

    let mut pools = BTreeMap::<String, Vec<NodeId>>::new();
    for id in nodes.ids() {
        let declared = config
            .pools
            .iter()
            .find(|pool| pool.selector.matches(&nodes.get(id).metadata.labels))
            .map(|pool| pool.selector.to_string());
        declared
            .or(pool_of(nodes.get(id)).map(|(key, value)| format!("{key}={value}")))
            .into_iter()
            .for_each(|pool| pools.entry(pool).or_default().push(id));
    }
    let board = twin.board();
    for (pool, node) in pools.iter().filter(|(_, members)| members.len() == 1).map(|(pool, members)| (pool, members[0]))
    {
        let classes =
            board.residents(node).iter().map(|pod| &census.classes[pod.class]).filter(|class| !class.is_daemon);
        let (name, workloads) = (nodes.get(node).name(), classes.map(|class| class.owner).collect::<BTreeSet<_>>());
        let message = format!("the pool {pool} has one node, {name}");
        found.push(Concentration {
            id: "pool-of-one",
            message,
            nodes: vec![name],
            workloads: workloads.into_iter().collect(),
        });
    }
    twin.put_back(board);
    found
}
