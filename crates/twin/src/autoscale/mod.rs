//! Node autoscalers: the nodes that a cluster can get. They join a run as absent *spares*, which it brings in when a
//! pod has nowhere else to go.

mod cluster_autoscaler;
mod karpenter;
mod tailor;

use std::collections::{BTreeMap, BTreeSet};

use objects::api::Node;
use objects::config::Config;
use objects::{Name, ObjectKey};

use crate::answer::NewNodes;
use crate::model::{AddedNode, ClassId, NodeId, Scene, Twin};
use crate::sim::Outage;
use crate::words;

/// The labels by which providers name a node's pool.
const POOL_LABELS: [&str; 10] = [
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "doks.digitalocean.com/node-pool",
    "lke.linode.com/pool-id",
    "k8s.scaleway.com/pool-name",
    "kops.k8s.io/instancegroup",
    karpenter::POOL_LABEL,
];
const UNLIMITED: [i64; 2] = [i64::MAX; 2];
/// Spares cost memory and time whether or not they are used.
const MOST_SPARES: usize = 2000;

pub fn cloud_pool(node: &Node) -> Option<(Name, Name)> {
    POOL_LABELS.iter().find_map(|key| node.metadata.labels.iter().find(|(held, _)| held == key))
}

/// A provider's pool label, or one that a team has named like one.
pub fn pool_of(node: &Node) -> Option<(Name, Name)> {
    cloud_pool(node)
        .or_else(|| node.metadata.labels.iter().find(|(key, _)| key.ends_with("pool") || key.ends_with("nodegroup")))
}

/// Nodes that are all alike, and can be added to.
#[derive(Debug, Clone)]
pub struct Group {
    pub name: Option<String>,
    pub node: AddedNode,
    /// False for a shape that no present node has.
    is_copy: bool,
    /// Which of the allowances it draws on, and what one node takes from that.
    allowance: usize,
    cost: [i64; 2],
    /// Set when it is not known whether the group can grow: what that depends on.
    pub doubt: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Autoscalers {
    pub groups: Vec<Group>,
    /// What each pool may still add: a count of nodes, or CPU and memory.
    allowances: Vec<[i64; 2]>,
    /// A sentence for each pool that is at its cap.
    pub capped: Vec<String>,
}

/// The spares that a twin has.
#[derive(Debug, Clone, Default)]
pub struct Supply {
    pub source: Autoscalers,
    /// By group.
    spares: Vec<Vec<NodeId>>,
}

impl Autoscalers {
    /// `classes` are the pods for which an autoscaler that makes nodes to measure should be asked.
    pub fn find(scene: &Scene<'_>, config: &Config, classes: &[ClassId]) -> Self {
        let (mut found, nodes) = (Self::default(), scene.nodes());
        let mut left: Vec<_> =
            nodes.ids().filter(|node| nodes.addition(*node).is_none_or(|added| added.spare_of.is_none())).collect();
        let mut declared = BTreeSet::new();
        for pool in &config.pools {
            let members: Vec<_> =
                left.extract_if(.., |node| pool.selector.matches(&nodes.get(*node).metadata.labels)).collect();
            declared.extend(members.iter().copied());
            if let Some(most) = pool.max_nodes {
                found.add_pool(scene.twin, &pool.selector.to_string(), &members, members.len() as u32, most);
            }
        }
        let knows_groups = cluster_autoscaler::add_groups(scene, &declared, &mut left, classes, &mut found);
        let knows_pools = karpenter::add_pools(scene, config, &declared, classes, &mut found);

        let mut undeclared = BTreeMap::<_, Vec<_>>::new();
        left.iter().for_each(|node| undeclared.entry(cloud_pool(nodes.get(*node))).or_default().push(*node));
        for ((key, value), members) in undeclared.into_iter().filter_map(|(pool, members)| Some((pool?, members))) {
            if !if key == karpenter::POOL_LABEL { knows_pools } else { knows_groups } {
                let doubt = format!(
                    "whether the pool {value} grows, since its autoscaler could not be read. Say so in plimsoll.toml:\n\
                     [[pool]]\nselector = \"{key}={value}\"\nmax-nodes = {}  # or: fixed = true",
                    members.len() + 1
                );
                found.add_copies(scene.twin, Some(value.to_string()), &members, UNLIMITED, Some(doubt));
            }
        }
        found
    }

    /// As if any node that these classes could use could be had as often as wanted.
    pub fn of_any_node(scene: &Scene<'_>, classes: &[ClassId]) -> Self {
        const MOST_SHAPES: usize = 12;
        let is_wanted =
            |node: &NodeId| classes.iter().any(|class| scene.constraints(*class).nodes.selected[*node as usize]);
        let mut found = Self::default();
        found.add_copies(scene.twin, None, &scene.nodes().ids().filter(is_wanted).collect::<Vec<_>>(), UNLIMITED, None);
        found.groups.truncate(MOST_SHAPES);
        found
    }

    fn add_pool(&mut self, twin: &Twin<'_>, name: &str, members: &[NodeId], size: u32, most: u32) {
        match most.saturating_sub(size) {
            0 => self
                .capped
                .push(format!("the autoscaled group {name} is at its cap of {}", words::count(most as usize, "node"))),
            room => self.add_copies(twin, Some(name.to_owned()), members, [room.into(), 0], None),
        }
    }

    /// A group for each sort of node among `members`.
    fn add_copies(
        &mut self,
        twin: &Twin<'_>,
        name: Option<String>,
        members: &[NodeId],
        allowance: [i64; 2],
        doubt: Option<String>,
    ) {
        let mut sorts = rustc_hash::FxHashSet::default();
        self.allowances.push(allowance);
        for &id in members.iter().filter(|id| twin.nodes.addition(**id).is_none()) {
            let node = twin.nodes.get(id);
            let taints: Vec<_> =
                node.spec.taints.iter().filter(|taint| !taint.key.starts_with("node.kubernetes.io/")).collect();
            let [cpu, memory, ..] = twin.nodes.allocatable[id as usize];
            if sorts.insert((node.zone(), pool_of(node), taints, cpu, memory >> 30)) {
                let (node, allowance) = (twin.copy_of(id, None), self.allowances.len() - 1);
                self.groups.push(Group {
                    name: name.clone(),
                    node,
                    is_copy: true,
                    allowance,
                    cost: [1, 0],
                    doubt: doubt.clone(),
                });
            }
        }
    }

    #[must_use]
    pub fn without_doubts(&self) -> Self {
        Self { groups: self.groups.iter().filter(|group| group.doubt.is_none()).cloned().collect(), ..self.clone() }
    }

    /// The same cluster with up to `most` spares for each group.
    pub fn supply<'a>(self, twin: &Twin<'a>, most: u32) -> (Twin<'a>, Supply) {
        let (mut added, mut spares) = (Vec::new(), Vec::new());
        let most = (most as usize).min(MOST_SPARES / self.groups.len().max(1)).max(1);
        for (index, group) in self.groups.iter().enumerate() {
            let affordable = self.allowances[group.allowance]
                .iter()
                .zip(group.cost)
                .filter_map(|(left, cost)| left.checked_div(cost))
                .min();
            let count = most.min(affordable.unwrap_or(0).max(0) as usize);
            spares.push((0..count).map(|at| (twin.nodes.count() + added.len() + at) as NodeId).collect());
            added.extend(std::iter::repeat_n(AddedNode { spare_of: Some(index), ..group.node.clone() }, count));
        }
        (twin.with_added(added), Supply { source: self, spares })
    }
}

impl Supply {
    pub fn is_empty(&self) -> bool {
        self.spares.iter().all(Vec::is_empty)
    }

    pub fn group_of(&self, spare: NodeId) -> Option<&Group> {
        self.source.groups.get(self.spares.iter().position(|spares| spares.binary_search(&spare).is_ok())?)
    }

    /// One node from each group that can still afford one.
    pub fn next_spares(&self, grown: &[NodeId]) -> Vec<NodeId> {
        let mut left = self.source.allowances.clone();
        for group in grown.iter().filter_map(|spare| self.group_of(*spare)) {
            left[group.allowance].iter_mut().zip(group.cost).for_each(|(left, cost)| *left -= cost);
        }
        let affordable = self
            .source
            .groups
            .iter()
            .zip(&self.spares)
            .filter(|(group, _)| left[group.allowance].iter().zip(group.cost).all(|(left, cost)| *left >= cost));
        affordable.filter_map(|(_, spares)| spares.iter().copied().find(|spare| !grown.contains(spare))).collect()
    }

    /// A zone that has lost every node supplies no more.
    pub fn is_cut_off(&self, scene: &Scene<'_>, outage: &Outage, spare: NodeId) -> bool {
        let (nodes, zones) = (scene.nodes(), scene.nodes().zones());
        let members = zones.domain(spare).map_or(&[][..], |zone| &zones.members[zone]);
        let mut present =
            members.iter().filter(|node| nodes.addition(**node).is_none_or(|added| added.spare_of.is_none()));
        outage.loses_zone
            && present.clone().next().is_some()
            && present.all(|node| outage.lost.binary_search(node).is_ok())
    }

    pub fn describe(&self, grown: &[NodeId]) -> Vec<NewNodes> {
        let describe = |(group, spares): (&Group, &Vec<NodeId>)| {
            let count = spares.iter().filter(|spare| grown.contains(spare)).count();
            let node = &group.node.node;
            let traits =
                pool_of(node).map(|(key, value)| format!("{}={value}", key.rsplit('/').next().unwrap_or_default()));
            let traits: Vec<_> = traits.into_iter().chain(node.zone().map(|zone| zone.to_string())).collect();
            let traits = if traits.is_empty() { String::new() } else { format!(" ({})", traits.join(", ")) };
            let like = group.is_copy.then_some(group.node.like);
            let origin = like.map_or_else(
                || format!("from {}", group.name.as_deref().unwrap_or("its pool")),
                |like| format!("like {like}"),
            );
            let description = format!("{} {origin}{traits}", words::count(count, "node"));
            (count > 0).then(|| NewNodes { count: count as u32, like, group: group.name.clone(), description })
        };
        self.source.groups.iter().zip(&self.spares).filter_map(describe).collect()
    }
}

fn status_key() -> ObjectKey {
    ObjectKey::new("ConfigMap", "kube-system", "cluster-autoscaler-status")
}
