//! Providers that make nodes of shapes that nothing in the cluster tells of. A want of room there is never a stall.

use std::collections::BTreeSet;

use objects::api::{Node, Operator, Requirement};
use objects::change::PodDryRun;
use objects::name;

use super::cluster_autoscaler;
use super::groups::Autoscalers;
use super::labels::Askable;
use super::limits::Limits;
use super::pools::{EKS_POOL_LABEL, GKE_POOL_LABEL, KARPENTER_POOL_LABEL};
use super::tailor::Pattern;
use crate::cluster::{ClassId, NodeId, Overlay};

/// The label that each of these gives the nodes that it manages.
const OPTIMISERS: [(&str, &str); 2] =
    [("spotinst.io/node-lifecycle", "Spot Ocean"), ("provisioner.cast.ai/managed-by", "CAST AI")];
/// A compute class can have GKE create pools for it alone.
const COMPUTE_CLASS: &str = "cloud.google.com/compute-class";

fn has(node: &Node, key: &str, value: &str) -> bool {
    node.metadata.labels.find(key).is_some_and(|held| held == value)
}

fn is_fargate(node: &Node) -> bool {
    has(node, "eks.amazonaws.com/compute-type", "fargate")
}

fn is_virtual(node: &Node) -> bool {
    has(node, "type", "virtual-kubelet")
        || node.spec.taints.iter().any(|taint| taint.key == "virtual-kubelet.io/provider")
}

fn provisioner_of(node: &Node) -> Option<&'static str> {
    let labels = &node.metadata.labels;
    if node.name().starts_with("gk3-") {
        return Some("GKE Autopilot");
    }
    if labels.find(GKE_POOL_LABEL).is_some_and(|pool| pool.starts_with("nap-")) {
        return Some(AUTO_PROVISIONING);
    }
    OPTIMISERS.iter().find(|(key, _)| labels.find(key).is_some()).map(|(_, provider)| *provider)
}

const AUTO_PROVISIONING: &str = "GKE's node auto-provisioning";

/// Nodes that the settings declare are taken at their word.
pub fn add_unforeseeable(
    overlay: &Overlay<'_>,
    declared: &BTreeSet<NodeId>,
    classes: &[ClassId],
    found: &mut Autoscalers,
) {
    let nodes = overlay.nodes();
    let present = nodes.ids().filter(|id| nodes.addition(*id).is_none() && !declared.contains(id));
    let has_sure_groups = found.groups.iter().any(|group| group.doubt.is_none());
    let mut add = |provider: &str, pattern: &Pattern, classes: &[ClassId]| {
        let doubt = format!("the nodes that {provider} makes for its pods");
        found.add_shapes(provider, pattern.shapes(overlay, classes), Limits::default(), Some(&doubt));
    };
    // A pod that names a pool gets no node from another.
    let absent = |key| Requirement { key: name(key), operator: Operator::DoesNotExist, values: Vec::new() };
    let requirements = [GKE_POOL_LABEL, EKS_POOL_LABEL, KARPENTER_POOL_LABEL].map(absent).into();
    let anew = Pattern { requirements, ..Pattern::anything() };

    let mut providers: BTreeSet<_> = present.clone().filter_map(|id| provisioner_of(nodes.get(id))).collect();
    for group in cluster_autoscaler::statuses(overlay).iter().flat_map(|status| &status.groups) {
        let is_empty = group.size == Some(0);
        if is_empty
            && (group.name.starts_with("gk3-") || (group.name.starts_with("gke-") && group.name.contains("-nap-")))
        {
            providers.insert(AUTO_PROVISIONING);
        }
    }
    // A drill asks for no class, and takes any group that there is: a doubtful one would spoil what the sure ones show.
    let is_settled = classes.is_empty() && has_sure_groups;
    if let Some(provider) = providers.first().filter(|_| !is_settled) {
        add(provider, &anew, classes);
    }
    let such =
        |holds: &dyn Fn(ClassId) -> bool| -> Vec<_> { classes.iter().copied().filter(|class| holds(*class)).collect() };
    let classed = such(&|class| overlay.class(class).spec.node_selector.find(COMPUTE_CLASS).is_some());
    if !classed.is_empty() && present.clone().any(|id| nodes.get(id).metadata.labels.find(GKE_POOL_LABEL).is_some()) {
        add("its compute class", &anew, &classed);
    }
    if present.clone().any(|id| is_fargate(nodes.get(id))) {
        let profiled = such(&|class| may_have_fargate_profile(overlay, class));
        if !profiled.is_empty() {
            add("Fargate", &anew, &profiled);
        }
    }
    for id in present.filter(|id| is_virtual(nodes.get(*id))) {
        let taints = overlay.cluster.copy_of(id).node.spec.taints;
        let pattern = Pattern { taints, members: vec![id], askable: Askable::Present, ..Pattern::anything() };
        add(&format!("the virtual node {}", nodes.name(id)), &pattern, classes);
    }
}

/// Profiles are not in the cluster, and select pods by namespace and labels. A dry run, the workload's own pods or else
/// its namespace's show whether one applies.
fn may_have_fargate_profile(overlay: &Overlay<'_>, class: ClassId) -> bool {
    let (cluster, owner) = (overlay.cluster, overlay.class(class).owner);
    if matches!(overlay.store().pod_dry_run(&owner), Some(PodDryRun::Admitted(_))) {
        return false;
    }
    let on_fargate = |pod: &objects::api::Pod| Some(is_fargate(cluster.nodes.get(cluster.nodes.id(pod.node?)?)));
    let mut seen: Vec<_> = cluster.live_pods_of(&owner).filter_map(|(_, pod)| on_fargate(pod)).collect();
    if seen.is_empty() {
        seen.extend(cluster.snapshot.pods_in(&owner.namespace).iter().filter_map(on_fargate));
    }
    seen.is_empty() || seen.contains(&true)
}
