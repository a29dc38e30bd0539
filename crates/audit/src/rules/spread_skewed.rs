use std::collections::BTreeMap;

use objects::Name;
use objects::api::{HOSTNAME_LABEL, SpreadConstraint};

use super::shared::NODES_AND_PODS;
use super::{Findings, Needs};
use crate::world::{Workload, World};
use crate::{Severity, words};

rule! {
    /// A workload's pods are spread more unevenly than its own `maxSkew` allows.
    ///
    /// **Harm.** `maxSkew` is checked only as each pod is placed. Rollouts, scale-downs and lost nodes undo it, nothing
    /// moves the pods back, and losing the fullest zone then costs more than was planned for. For a soft constraint
    /// this is advice. A workload in mid-rollout is not judged.
    ///
    /// **Fix.** Add `matchLabelKeys: [pod-template-hash]` if it is missing, and restart the workload.
    "spread-skewed", Warning, Needs::Cluster(NODES_AND_PODS)
}

fn check(world: &World<'_>, findings: &mut Findings) {
    let is_settled = |w: &Workload<'_>| w.pods.len() == w.replicas as usize && w.serving().count() == w.pods.len();
    for workload in world.audited().filter(|workload| workload.is_replicated() && is_settled(workload)) {
        for (field, constraint) in workload.constraints().filter(|(_, constraint)| workload.is_spread_by(constraint)) {
            let is_group = constraint.label_selector.as_ref().is_some_and(|s| world.selects_another(workload, s));
            let (key, limit) = (constraint.topology_key, constraint.max_skew.max(1).unsigned_abs());
            let counts = counts(world, workload, constraint, limit);
            let skew = counts.values().max().zip(counts.values().min()).map_or(0, |(most, least)| most - least);
            if skew <= limit || is_group {
                continue;
            }
            let mut counts = Vec::from_iter(counts);
            counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            if key == HOSTNAME_LABEL && counts.len() > 4 {
                counts.drain(2..counts.len() - 1);
            }
            let counts = words::list(counts.iter().map(|(domain, count)| format!("{domain} has {count}")));
            let message = format!("its skew by {key} is {skew}, above its maxSkew of {limit}: {counts}");
            let finding = findings.add(workload.key, message).at(field.key("maxSkew"));
            finding.about(format!("{key} {}", constraint.when_unsatisfiable));
            if !constraint.is_hard() {
                finding.at_most(Severity::Advice);
            }
        }
    }
}

/// Pods by domain, with one empty domain that could take a pod, if there is one and it could matter.
fn counts(world: &World<'_>, workload: &Workload<'_>, constraint: &SpreadConstraint, limit: u32) -> BTreeMap<Name, u32> {
    let domain_of = |node: &objects::api::Node| node.metadata.labels.get(constraint.topology_key);
    let mut counts = BTreeMap::new();
    for domain in workload.serving().filter_map(|pod| domain_of(world.node_of(pod)?)) {
        *counts.entry(domain).or_default() += 1;
    }
    if counts.values().any(|count| *count > limit) && counts.len() < world.domain_count(constraint.topology_key) {
        let usable = world.nodes_for(workload.pod()).filter(|node| !node.spec.unschedulable && !node.is_silent());
        let empty = usable.filter_map(domain_of).find(|domain| !counts.contains_key(domain));
        counts.extend(empty.map(|domain| (domain, 0)));
    }
    counts
}
