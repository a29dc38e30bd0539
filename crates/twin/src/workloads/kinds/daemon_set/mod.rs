//! DaemonSets: the nodes that should have a pod, and those that may keep one.

mod controller;

use objects::api::{self, Effect, IntOrPercent};
use objects::workload::REVISION_HASH_LABEL;

use crate::admission;
use crate::workloads::builder::{Builder, labels, on_delete};
use crate::workloads::live::daemon_slot;
use crate::workloads::replica::Slot;
use crate::workloads::workload::{Revision, Workload};
use controller::DaemonSet;

pub fn build(builder: &mut Builder<'_, '_>, object: &api::Workload) -> Result<Workload, String> {
    let key = builder.order.key;
    let strategy = &object.spec.strategy;
    let history = builder.history()?;
    let own = labels([(REVISION_HASH_LABEL, &history.label(key.name))]);
    let admitted = builder.admit(Some(key), builder.template(), &own);
    let knows_nodes = builder.cluster.snapshot.header.has_all("Node");
    let mut pods = Vec::new();
    for (index, (id, pod)) in (0..).zip(builder.live_pods()) {
        // Without the nodes, each pod stands for its own.
        let slot = if knows_nodes { daemon_slot(builder.cluster, pod) } else { Slot::Ordinal(index) };
        pods.extend(builder.replica(id, history.is_up_to_date(pod).into(), slot));
    }

    let mut controller = DaemonSet { is_on_delete: strategy.kind == "OnDelete", ..DaemonSet::default() };
    if knows_nodes {
        choose_nodes(builder, &mut controller);
    } else {
        controller.nodes = pods.iter().filter(|pod| pod.is_active()).map(|pod| pod.slot).collect();
    }
    let desired = controller.nodes.len() as u32;
    let outdated = pods.iter().filter(|pod| pod.is_active() && pod.revision == 0).count();
    if !controller.is_on_delete {
        let rolling = &strategy.rolling_update;
        controller.has_quota = admission::quota::applies_in(builder.store(), key.namespace);
        controller.surge = rolling.max_surge.map_or(0, |surge| surge.rounded_up(desired));
        controller.unavailable = rolling.max_unavailable.unwrap_or(IntOrPercent::Int(1)).rounded_up(desired).max(1);
    } else if outdated > 0 {
        builder.holdback = Some(on_delete(outdated));
    }
    let start = builder.judge_start(builder.template(), 1, &mut pods);
    let revisions = vec![Revision::default(), builder.revision(admitted, start)];
    Ok(Workload::new(key, controller, revisions, desired, pods.into_iter().collect()))
}

fn choose_nodes(builder: &Builder<'_, '_>, controller: &mut DaemonSet) {
    let nodes = &builder.cluster.nodes;
    let spec = admission::daemon_spec(builder.template());
    for id in nodes.ids().filter(|id| !nodes.is_spare(*id)) {
        let node = nodes.get(id);
        let bears = |effect| node.spec.taints.iter().all(|taint| taint.effect != effect || spec.tolerates(taint));
        let is_named = spec.node_name.is_none_or(|wanted| wanted == node.name());
        // An added node comes with copies of the daemons that its original has.
        let mut copies = nodes.addition(id).into_iter().flat_map(|added| &added.daemons);
        let has_copy = copies.any(|class| builder.overlay.class(*class).owner == builder.order.key);
        if !is_named || has_copy || !spec.selects_node(node.name(), &node.metadata.labels) {
            continue;
        }
        match (bears(Effect::NoExecute), bears(Effect::NoSchedule)) {
            (true, true) => controller.nodes.push(Slot::Node(id)),
            (true, false) => controller.suffered.push(Slot::Node(id)),
            (false, _) => {}
        }
    }
}
