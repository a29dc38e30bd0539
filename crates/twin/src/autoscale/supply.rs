//! The spares of one question.

use super::groups::{Autoscalers, Group};
use super::pools::pool_of;
use crate::answer::NewNodes;
use crate::cluster::{NodeId, Nodes};
use crate::twin::Twin;
use crate::words;

/// Spares cost memory and time whether or not they are used.
const MOST_SPARES: usize = 2000;

/// The spares that a twin has.
#[derive(Debug, Clone, Default)]
pub struct Supply {
    pub source: Autoscalers,
    /// By group.
    spares: Vec<Vec<NodeId>>,
    /// The last spare of each group that could afford more.
    cut_at: Vec<NodeId>,
}

impl Autoscalers {
    /// The same cluster with up to `most` spares for each group.
    pub fn supply(self, twin: &Twin, most: u32) -> (Twin, Supply) {
        let (mut added, mut spares, mut cut_at) = (Vec::new(), Vec::new(), Vec::new());
        let most = (most as usize).min(MOST_SPARES / self.groups.len().max(1)).max(1);
        for group in &self.groups {
            let affordable = self.allowances[group.allowance].affords(&group.node.node);
            let count = affordable.min(most as i64) as usize;
            spares.push((0..count).map(|at| NodeId::new(twin.cluster.nodes.count() + added.len() + at)).collect());
            added.extend(std::iter::repeat_n(group.node.clone().spare(), count));
            if affordable > count as i64 {
                cut_at.push(NodeId::new(twin.cluster.nodes.count() + added.len() - 1));
            }
        }
        (twin.with_added(added), Supply { source: self, spares, cut_at })
    }
}

impl Supply {
    pub fn is_empty(&self) -> bool {
        self.spares.iter().all(Vec::is_empty)
    }

    pub fn group_of(&self, spare: NodeId) -> Option<&Group> {
        self.source.groups.get(self.spares.iter().position(|spares| spares.binary_search(&spare).is_ok())?)
    }

    /// What is not known of a run that has taken these spares, if anything.
    pub fn doubt(&self, grown: &[NodeId]) -> Option<String> {
        let is_cut_short = grown.iter().any(|spare| self.cut_at.contains(spare));
        let of_group = grown.iter().find_map(|spare| self.group_of(*spare)?.doubt.clone());
        of_group.or_else(|| is_cut_short.then(|| format!("more new nodes than the {} that are simulated", grown.len())))
    }

    /// Each spare, with the number of the limit that it shares with others.
    pub fn spares_by_limit(&self) -> impl Iterator<Item = (NodeId, usize)> + '_ {
        let groups = self.source.groups.iter().zip(&self.spares);
        groups.flat_map(|(group, spares)| spares.iter().map(|spare| (*spare, group.allowance)))
    }

    /// One node from each group that can still afford one.
    pub fn next_spares(&self, grown: &[NodeId]) -> Vec<NodeId> {
        let mut left = self.source.allowances.clone();
        for group in grown.iter().filter_map(|spare| self.group_of(*spare)) {
            left[group.allowance].charge(&group.node.node);
        }
        let groups = self.source.groups.iter().zip(&self.spares);
        let affordable = groups.filter(|(group, _)| left[group.allowance].affords(&group.node.node) > 0);
        let taken: rustc_hash::FxHashSet<_> = grown.iter().collect();
        affordable.filter_map(|(_, spares)| spares.iter().copied().find(|spare| !taken.contains(spare))).collect()
    }

    /// A zone that has lost every node supplies no more.
    pub fn is_cut_off(&self, nodes: &Nodes, lost: &[NodeId], spare: NodeId) -> bool {
        let zones = nodes.zones();
        let members = zones.domain(spare).map_or(&[][..], |zone| &zones.members[zone]);
        let mut present = members.iter().filter(|node| !nodes.is_spare(**node));
        present.clone().next().is_some() && present.all(|node| lost.binary_search(node).is_ok())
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
