use objects::FieldPath;

use super::shared::{NODES_AND_PODS, crowding};
use super::{Findings, Needs};
use crate::world::World;

rule! {
    /// All of a workload's serving pods are on one node.
    ///
    /// **Harm.** The replicas protect nothing: one crash, eviction storm or drain of that node stops them together.
    /// With `min-serving` set, the rule fires as soon as losing the fullest node would leave fewer than that. A cluster
    /// of one node is not reported.
    ///
    /// **Fix.** Add a topology spread constraint on `kubernetes.io/hostname`. Running pods never move by themselves, so
    /// if there is one already, restart the workload. `plimsoll fit` shows why other nodes refuse its pods.
    "replicas-share-node", Error, Needs::Cluster(NODES_AND_PODS)
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.placed().filter(|workload| workload.is_replicated() && world.nodes.len() > 1) {
        if let Some(message) = crowding(world, workload, findings, "on node", |node| Some(node.name())) {
            findings.add(workload.key, message).at(FieldPath::dotted("spec.replicas"));
        }
    }
}
