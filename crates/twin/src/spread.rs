//! Where each workload's pods are now.

use std::collections::BTreeMap;

use objects::api::{LabelSelector, Pod};
use objects::workload::{REVISION_HASH_LABEL, ROLLOUT_HASH_LABEL, TEMPLATE_HASH_LABEL};
use objects::{Name, ObjectKey, name};
use rayon::prelude::*;

use crate::answer::Ending;
use crate::cluster::{NodeId, PodId, Topology};
use crate::twin::Twin;

#[derive(Debug, Clone)]
pub struct Spread {
    /// The node label whose values are the domains.
    pub by: Name,
    pub domains: Vec<Name>,
    pub workloads: Vec<WorkloadSpread>,
}

#[derive(Debug, Clone)]
pub struct WorkloadSpread {
    pub key: ObjectKey,
    pub pods: Ending,
    /// By revision, the oldest first.
    pub revisions: Vec<(Name, Ending)>,
    /// Pending, or on a node without the label.
    pub unplaced: u32,
    /// Between the fullest domain and the emptiest that it could use.
    pub skew: u32,
    /// Of its constraint on this label.
    pub max_skew: Option<u32>,
    /// The share of its placed pods that are outside its fullest domain.
    pub surviving: f64,
}

/// `by` is a node label, `zone` or `node`. `selector` picks pods.
pub fn spread(
    twin: &Twin,
    namespace: Option<&str>,
    selector: Option<&LabelSelector>,
    by: &str,
) -> Result<Spread, String> {
    if !twin.cluster.snapshot.header.has_all("Node") {
        return Err("the nodes could not be read, so it is not known where pods are".to_owned());
    }
    let by = name(match by {
        "zone" => twin.cluster.nodes.zones().key.as_str(),
        "node" | "host" | "hostname" => objects::api::HOSTNAME_LABEL,
        label => label,
    });
    let topology = twin.cluster.nodes.topology(by);
    if topology.values.is_empty() {
        return Err(format!("no node has the label {by}"));
    }
    let mut owners: Vec<_> = twin
        .cluster
        .census
        .by_owner
        .iter()
        .filter(|(key, _)| namespace.is_none_or(|wanted| key.namespace == wanted))
        .collect();
    owners.sort_unstable_by_key(|(key, _)| **key);
    let workloads =
        owners.into_par_iter().filter_map(|(key, pods)| of_workload(twin, &topology, *key, pods, selector)).collect();
    let mut domains = topology.values.clone();
    domains.sort();
    Ok(Spread { by, domains, workloads })
}

fn of_workload(
    twin: &Twin,
    topology: &Topology,
    key: ObjectKey,
    ids: &[PodId],
    selector: Option<&LabelSelector>,
) -> Option<WorkloadSpread> {
    let is_wanted =
        |pod: &Pod| !pod.is_terminating() && selector.is_none_or(|selector| selector.matches(&pod.metadata.labels));
    let pods: Vec<_> =
        ids.iter().filter_map(|id| Some((*id, twin.cluster.pod(*id).filter(|pod| is_wanted(pod))?))).collect();
    let newest = twin.cluster.census.class_of[pods.iter().max_by_key(|(_, pod)| pod.metadata.creation_timestamp)?.0];
    let (mut all, mut unplaced) = (Ending::new(), 0);
    let mut revisions = BTreeMap::<Name, (Option<objects::api::Time>, Ending)>::new();
    for (id, pod) in &pods {
        let labels = &pod.metadata.labels;
        let revision = [TEMPLATE_HASH_LABEL, ROLLOUT_HASH_LABEL, REVISION_HASH_LABEL]
            .into_iter()
            .find_map(|key| labels.find(key))
            .unwrap_or_default();
        let (created, counts) = revisions.entry(revision).or_insert((pod.metadata.creation_timestamp, Ending::new()));
        *created = (*created).min(pod.metadata.creation_timestamp);
        match twin.cluster.census.node_of[*id].and_then(|node| topology.domain(node)) {
            Some(domain) => {
                *counts.entry(topology.values[domain]).or_default() += 1;
                *all.entry(topology.values[domain]).or_default() += 1;
            }
            None => unplaced += 1,
        }
    }
    let mut revisions: Vec<_> = revisions.into_iter().collect();
    revisions.sort_by_key(|(_, (created, _))| *created);

    let class = &twin.cluster.census.classes[newest];
    let constraint = class
        .spec
        .topology_spread_constraints
        .iter()
        .filter(|constraint| constraint.topology_key == topology.key)
        .max_by_key(|constraint| constraint.is_hard());
    let (fullest, placed) = (all.values().copied().max().unwrap_or(0), all.values().sum::<u32>());
    let has_empty_domain = !class.is_daemon && {
        let rules = twin.scheduler.node_rules(&twin.cluster.nodes, &class.spec);
        // As its constraint counts domains; without one, those where it could run.
        let is_eligible = |node: &NodeId| match constraint {
            Some(own) => {
                (own.node_affinity_policy.is_some_and(|policy| policy == "Ignore") || rules.selected[*node])
                    && (own.node_taints_policy.is_none_or(|policy| policy != "Honor") || rules.tolerated[*node])
            }
            None => rules.passes(*node),
        };
        topology
            .values
            .iter()
            .zip(&topology.members)
            .any(|(domain, members)| !all.contains_key(domain) && members.iter().any(is_eligible))
    };
    let emptiest = if has_empty_domain { 0 } else { all.values().copied().min().unwrap_or(0) };
    Some(WorkloadSpread {
        key,
        revisions: revisions.into_iter().map(|(revision, (_, counts))| (revision, counts)).collect(),
        unplaced,
        skew: fullest - emptiest,
        max_skew: constraint.map(|constraint| constraint.max_skew.max(1) as u32),
        surviving: f64::from(placed - fullest) / f64::from(placed.max(1)),
        pods: all,
    })
}
