use objects::api::HOSTNAME_LABEL;
use objects::Name;
use objects::addons::{AUTOSCALER_STATUS, NODE_POOL};
use rustc_hash::FxHashSet;

use super::{Findings, Needs};
use crate::world::{Workload, World};
use crate::{Severity, words};

rule! {
    /// Required anti-affinity allows one pod to a node or zone, and there are fewer of those than replicas.
    ///
    /// **Harm.** The extra replicas stay Pending for good, and no rollout completes. Only nodes that the pod's
    /// selectors and tolerations accept are counted. Where a node autoscaler could add hosts, this is advice.
    ///
    /// **Fix.** Add nodes, lower the replicas, or replace the rule by a topology spread constraint, which puts a
    /// second pod in a domain once each has one.
    "anti-affinity-exceeds-nodes", Error, Needs::Cluster(&["Node"])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    let has_status = world.catalog.all("ConfigMap").iter().any(|map| map.meta().name == AUTOSCALER_STATUS);
    let nodes_can_grow = has_status || !world.catalog.all(NODE_POOL).is_empty();
    for workload in world.placed().filter(|workload| workload.is_replicated()) {
        let terms = workload.pod().affinity.iter().flat_map(|affinity| &affinity.pod_anti_affinity.required);
        for (at, term) in terms.enumerate().filter(|(_, term)| workload.is_named_by(term)) {
            let key = term.topology_key;
            let Some(domains) = too_few_domains(world, workload, key) else { continue };
            let places = if key == HOSTNAME_LABEL { "node".to_owned() } else { format!("{key} domain") };
            let message = format!(
                "it wants {} replicas, one to a {places}, and can use only {}",
                workload.replicas,
                words::count(domains, &places)
            );
            let field = workload.field("affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution");
            let finding = findings.add(workload.key, message).at(field.index(at)).about(key);
            if nodes_can_grow && key == HOSTNAME_LABEL {
                finding.at_most(Severity::Advice).details(["a node autoscaler may add the rest".to_owned()]);
            }
        }
    }
}

fn too_few_domains(world: &World<'_>, workload: &Workload<'_>, key: Name) -> Option<usize> {
    let mut domains = FxHashSet::default();
    for node in world.nodes_for(workload.pod()) {
        // A node without the label takes any number of pods.
        domains.insert(node.metadata.labels.get(key)?);
        if domains.len() >= workload.replicas as usize {
            return None;
        }
    }
    // With no node at all, anti-affinity is not what is wrong.
    Some(domains.len()).filter(|count| *count > 0)
}
