use objects::FieldPath;
use objects::api::Node;

use super::shared::{NODES_AND_PODS, crowding};
use super::{Findings, Needs};
use crate::world::World;

rule! {
    /// All of a workload's serving pods are in one zone, though it could run in others.
    ///
    /// **Harm.** An outage of that zone stops the workload for at least the six minutes that Kubernetes waits before it
    /// replaces the pods. With `min-serving` set, the rule fires as soon as losing the fullest zone would leave fewer
    /// than that.
    ///
    /// **Fix.** Add a topology spread constraint on `topology.kubernetes.io/zone`, and restart the workload. A pod
    /// whose disk is zonal moves only with a new disk.
    "replicas-share-zone", Warning, Needs::Cluster(NODES_AND_PODS)
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.placed().filter(|workload| workload.is_replicated()) {
        if let Some(message) = crowding(world, workload, findings, "in zone", Node::zone)
            && world.zones_for(workload.pod()) > Some(1)
        {
            findings.add(workload.key, message).at(FieldPath::dotted("spec.replicas"));
        }
    }
}
