//! The groups of nodes that can grow, and by how much.

use super::limits::Limits;
use super::pools::pool_of;
use super::tailor::Shape;
use crate::cluster::{AddedNode, ClassId, Cluster, NodeId};
use crate::scheduler::Scheduler;
use crate::words;

/// Nodes that are all alike, and can be added to.
#[derive(Debug, Clone)]
pub struct Group {
    pub name: Option<String>,
    pub node: AddedNode,
    /// False for a shape that no present node has.
    pub(super) is_copy: bool,
    /// Which of the allowances it draws on.
    pub(super) allowance: usize,
    /// Set when it is not known whether the group can grow: what that depends on.
    pub doubt: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Autoscalers {
    pub groups: Vec<Group>,
    /// What each pool may still add.
    pub(super) allowances: Vec<Limits>,
    /// A sentence for each pool that cannot grow.
    pub capped: Vec<String>,
}

impl Autoscalers {
    /// As if any node that these classes could use could be had as often as wanted.
    pub fn of_any_node(scheduler: &Scheduler<'_>, classes: &[ClassId], unwanted: &[NodeId]) -> Self {
        const MOST_SHAPES: usize = 12;
        let is_wanted = |node: &NodeId| {
            !unwanted.contains(node) && classes.iter().any(|class| scheduler.constraints(*class).nodes.selected[*node])
        };
        // Those that the user has described stand in for the unwanted ones.
        let nodes = scheduler.nodes();
        let is_model =
            |node: &NodeId| nodes.addition(*node).is_none() || (!unwanted.is_empty() && !nodes.is_spare(*node));
        let mut found = Self::default();
        let models = nodes.ids().filter(is_wanted).filter(is_model);
        found.add_sorts(scheduler.overlay.cluster, None, models, Limits::default(), None);
        found.groups.truncate(MOST_SHAPES);
        found
    }

    pub(super) fn add_pool(
        &mut self,
        cluster: &Cluster,
        name: &str,
        members: &[NodeId],
        size: u32,
        most: u32,
        doubt: Option<String>,
    ) {
        match most.saturating_sub(size) {
            0 => self
                .capped
                .push(format!("the autoscaled group {name} is at its cap of {}", words::count(most as usize, "node"))),
            room => self.add_copies(cluster, Some(name.to_owned()), members, Limits::of_nodes(room), doubt),
        }
    }

    /// A group for each sort of node among `members`.
    pub(super) fn add_copies(
        &mut self,
        cluster: &Cluster,
        name: Option<String>,
        members: &[NodeId],
        allowance: Limits,
        doubt: Option<String>,
    ) {
        let real = members.iter().copied().filter(|id| cluster.nodes.addition(*id).is_none());
        self.add_sorts(cluster, name, real, allowance, doubt);
    }

    fn add_sorts(
        &mut self,
        cluster: &Cluster,
        name: Option<String>,
        models: impl Iterator<Item = NodeId>,
        allowance: Limits,
        doubt: Option<String>,
    ) {
        let mut sorts = rustc_hash::FxHashSet::default();
        self.allowances.push(allowance);
        for id in models {
            let node = cluster.nodes.get(id);
            let taints: Vec<_> =
                node.spec.taints.iter().filter(|taint| !taint.key.starts_with("node.kubernetes.io/")).collect();
            let [cpu, memory, ..] = cluster.nodes.allocatable[id];
            if sorts.insert((node.zone(), pool_of(node), taints, cpu, memory >> 30)) {
                let (node, allowance) = (cluster.copy_of(id), self.allowances.len() - 1);
                self.groups.push(Group { name: name.clone(), node, is_copy: true, allowance, doubt: doubt.clone() });
            }
        }
    }

    /// A group for each shape. `doubt` is on all of them.
    pub(super) fn add_shapes(&mut self, name: &str, shapes: Vec<Shape>, limits: Limits, doubt: Option<&str>) {
        self.allowances.push(limits);
        for Shape { node, doubt: own } in shapes {
            self.groups.push(Group {
                name: Some(name.to_owned()),
                node,
                is_copy: false,
                allowance: self.allowances.len() - 1,
                doubt: doubt.map(str::to_owned).or(own.map(|what| format!("whether {name} can {what}"))),
            });
        }
    }

    #[must_use]
    pub fn without_doubts(&self) -> Self {
        Self { groups: self.groups.iter().filter(|group| group.doubt.is_none()).cloned().collect(), ..self.clone() }
    }
}
