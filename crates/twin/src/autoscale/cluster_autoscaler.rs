//! Cluster Autoscaler, as its status ConfigMap describes it. That names groups but not their nodes, so the two are
//! matched by the ways in which providers name them.

use std::collections::BTreeSet;

use objects::addons::{AUTOSCALER_STATUS, Addon};
use objects::api::Node;
use objects::name;

use super::groups::Autoscalers;
use super::labels::equal;
use super::limits::Limits;
use super::pools::{EKS_POOL_LABEL, pool_of};
use super::status::{GroupStatus, Status};
use super::tailor::Pattern;
use crate::cluster::{ClassId, NodeId, Overlay};

/// Of every autoscaler in the cluster, in whatever namespace.
pub fn statuses(overlay: &Overlay<'_>) -> Vec<Status> {
    let maps = overlay.cluster.snapshot.all("ConfigMap").iter().filter(|map| map.metadata.name == AUTOSCALER_STATUS);
    let kept = maps.filter_map(|map| overlay.store().value(&map.key()));
    kept.map(|map| Status::parse(map["data"]["status"].as_str().unwrap_or_default())).collect()
}

/// EKS calls a managed node group's scaling group `eks-NAME-UUID`.
fn managed_name(group: &str) -> Option<&str> {
    let rest = group.strip_prefix("eks-")?;
    let (pool, id) = rest.split_at_checked(rest.len().checked_sub(37)?)?;
    (id.starts_with('-') && id.chars().all(|c| c == '-' || c.is_ascii_hexdigit())).then_some(pool)
}

/// How well a group's name fits a node; 0 for not at all.
fn affinity(group: &str, node: &Node) -> usize {
    if let (Some(pool), Some(label)) = (managed_name(group), node.metadata.labels.find(EKS_POOL_LABEL)) {
        return if label == pool { 2000 } else { 0 };
    }
    let stem = group.strip_suffix("-grp").unwrap_or(group);
    let names_whole = |part: &str| {
        format!("-{}-", group.replace(['.', '_'], "-")).contains(&format!("-{}-", part.replace(['.', '_'], "-")))
    };
    let zone = node.zone().map_or(0, |zone| usize::from(names_whole(&zone)));
    match pool_of(node) {
        _ if node.name().starts_with(stem) => 1000 + stem.len(),
        Some((_, pool)) if names_whole(&pool) => 2 * pool.len() + zone,
        _ => 0,
    }
}

/// By group. A group takes the nodes that its name fits best, so `app-gpu` takes none of `app`'s while it has its own,
/// and a node goes to the groups that fit it best. A group of size 0 has none.
fn members(overlay: &Overlay<'_>, groups: &[(&Status, &GroupStatus)], nodes: &[NodeId]) -> Vec<Vec<NodeId>> {
    let mut scores = Vec::new();
    for (_, group) in groups {
        let score =
            |node: &NodeId| if group.size == Some(0) { 0 } else { affinity(&group.name, overlay.nodes().get(*node)) };
        let own: Vec<_> = nodes.iter().map(score).collect();
        let best = own.iter().copied().max().unwrap_or(0);
        scores.push(own.into_iter().map(|score| if score == best { score } else { 0 }).collect::<Vec<_>>());
    }
    let best: Vec<_> = (0..nodes.len()).map(|at| scores.iter().map(|own| own[at]).fold(1, usize::max)).collect();
    let taken = |own: &Vec<usize>| (0..nodes.len()).filter(|at| own[*at] == best[*at]).map(|at| nodes[at]).collect();
    scores.iter().map(taken).collect()
}

/// What keeps a group that has room from growing now.
fn holdup(status: &Status, group: &GroupStatus, is_down: bool) -> Option<String> {
    let reasons = [
        (is_down, "Cluster Autoscaler has no ready pod"),
        (status.is_unhealthy, "Cluster Autoscaler finds too many nodes unready to act"),
        (group.backs_off, "Cluster Autoscaler is backing off after a scale-up that failed"),
        (group.is_unhealthy, "Cluster Autoscaler finds it unhealthy"),
    ];
    let (_, reason) = reasons.into_iter().find(|(holds, _)| *holds)?;
    Some(format!("when the group {} grows again: {reason}", group.name))
}

/// Takes its groups' nodes out of `left`. False when it is not known whether the cluster has this autoscaler.
pub fn add_groups(
    overlay: &Overlay<'_>,
    declared: &BTreeSet<NodeId>,
    left: &mut Vec<NodeId>,
    classes: &[ClassId],
    found: &mut Autoscalers,
) -> bool {
    let snapshot = &overlay.cluster.snapshot;
    let statuses = statuses(overlay);
    if statuses.is_empty() {
        // It can be told to write no status.
        return snapshot.header.would_have_anywhere("ConfigMap", AUTOSCALER_STATUS)
            && Addon::ClusterAutoscaler.pods(snapshot).next().is_none();
    }
    let is_down = Addon::ClusterAutoscaler.is_down(snapshot);
    let groups: Vec<_> =
        statuses.iter().flat_map(|status| status.groups.iter().map(move |group| (status, group))).collect();
    let members = members(overlay, &groups, &left.iter().chain(declared).copied().collect::<Vec<_>>());
    let claimed: BTreeSet<_> = members.iter().flatten().collect();
    left.retain(|node| !claimed.contains(node));
    for (&(status, group), members) in groups.iter().zip(&members) {
        let own: Vec<_> = members.iter().copied().filter(|node| !declared.contains(node)).collect();
        let size = group.size.unwrap_or(members.len() as u32);
        match group.most {
            _ if own.is_empty() && !members.is_empty() => {}
            None => {
                let doubt = format!("how far the group {} may grow, since its status gives no maxSize", group.name);
                found.add_copies(overlay.cluster, Some(group.name.clone()), &own, Limits::default(), Some(doubt));
            }
            Some(most) if !own.is_empty() || size >= most => {
                found.add_pool(overlay.cluster, &group.name, &own, size, most, holdup(status, group, is_down));
            }
            Some(most) => add_unmatched(overlay, group, Limits::of_nodes(most - size), left, classes, found),
        }
    }
    !groups.is_empty()
}

/// Its nodes are like those that no group has claimed; if there are none to go by, like anything.
fn add_unmatched(
    overlay: &Overlay<'_>,
    group: &GroupStatus,
    limits: Limits,
    unclaimed: &[NodeId],
    classes: &[ClassId],
    found: &mut Autoscalers,
) {
    let doubt = format!(
        "whether Cluster Autoscaler's group {} makes nodes that take its pods, since no node could be matched to it. \
         A [[pool]] in plimsoll.toml can say which nodes it has",
        group.name
    );
    if group.size.is_some_and(|size| size > 0) && !unclaimed.is_empty() {
        return found.add_copies(overlay.cluster, Some(group.name.clone()), unclaimed, limits, Some(doubt));
    }
    let named = managed_name(&group.name).map(|pool| equal((name(EKS_POOL_LABEL), name(pool))));
    let pattern = Pattern { requirements: Vec::from_iter(named), limits: limits.clone(), ..Pattern::anything() };
    found.add_shapes(&group.name, pattern.shapes(overlay, classes), limits, Some(&doubt));
}
