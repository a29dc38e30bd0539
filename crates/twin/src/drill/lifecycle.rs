//! When the pods of a silent node are evicted, by the node lifecycle controller's default timers and rates.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::answer::{Moment, ScenarioKind};
use super::script::Script;
use crate::cluster::{Class, NodeId, Overlay};
use crate::words::{count, verb};

/// The garbage collector's quarantine for a deleted node, and one sweep.
const COLLECTION_SECONDS: u32 = 60;

pub struct Lifecycle {
    noticed: u32,
    is_deleted: bool,
    /// When each node gets its NoExecute taint. It never does where too much of a zone or cluster is down.
    tainted: FxHashMap<NodeId, u32>,
    spared: usize,
}

impl Lifecycle {
    pub fn of(overlay: &Overlay<'_>, script: &Script) -> Self {
        let (nodes, zones) = (overlay.nodes(), overlay.nodes().zones());
        let noticed = if overlay.version().0 >= 32 { 50 } else { 40 };
        let mut by_zone = BTreeMap::<_, Vec<NodeId>>::new();
        for node in &script.nodes {
            by_zone.entry(zones.domain(*node)).or_default().push(*node);
        }
        let is_present = |node: &NodeId| !nodes.is_spare(*node);
        // One more node down never tips a zone, unless some are down already.
        let is_slight =
            script.nodes.len() < 3 && !nodes.any_silent && script.nodes.len() < overlay.cluster.snapshot.nodes.len();
        let is_down = |node: &NodeId| nodes.silent[*node] || script.nodes.binary_search(node).is_ok();
        let is_all_down = !is_slight && nodes.ids().filter(is_present).all(|node| is_down(&node));
        let mut tainted = FxHashMap::default();
        if is_all_down {
            by_zone.clear();
        }
        for (zone, lost) in &by_zone {
            let members = || nodes.ids().filter(|node| zones.domain(*node) == *zone).filter(is_present);
            let (all, down) = if is_slight { (0, 0) } else { (members().count(), members().filter(is_down).count()) };
            let is_disrupted = down >= 3 && down < all && down * 100 >= all * 55;
            if is_disrupted && all <= 50 {
                continue;
            }
            let seconds_each = if is_disrupted { 100 } else { 10 };
            // The order of the queue is not known, so each node is given the last turn.
            tainted.extend(lost.iter().map(|node| (*node, noticed + (lost.len() as u32 - 1) * seconds_each)));
        }
        Self {
            noticed,
            is_deleted: script.kind == ScenarioKind::Delete,
            spared: script.nodes.len() - tainted.len(),
            tainted,
        }
    }

    /// When a pod there is deleted; `None` for never.
    pub fn eviction(&self, class: &Class, node: NodeId) -> Option<u32> {
        if self.is_deleted {
            return Some(COLLECTION_SECONDS);
        }
        Some(self.tainted.get(&node)?.saturating_add(class.patience?))
    }

    /// `evictions` has the time of each pod's.
    pub fn timeline(&self, nodes: usize, evictions: impl Iterator<Item = u32>, stuck: usize) -> Vec<Moment> {
        let moment = |seconds, event: String| Moment { seconds, event };
        let subject = if nodes == 1 { "the node".to_owned() } else { count(nodes, "node") };
        let mut by_time = BTreeMap::<u32, usize>::new();
        for seconds in evictions {
            *by_time.entry(seconds).or_default() += 1;
        }
        if self.is_deleted {
            let gone = by_time.into_iter().map(|(seconds, pods)| {
                moment(seconds, format!("{} collected; replacements are created", count(pods, "pod")))
            });
            return [moment(0, format!("{subject} {} deleted", verb(nodes, "is", "are")))]
                .into_iter()
                .chain(gone)
                .collect();
        }
        let mut moments = vec![
            moment(0, format!("{subject} {} silent; Services still send requests there", verb(nodes, "goes", "go"))),
            moment(self.noticed, "marked unreachable; the pods there turn unready and leave their Services".to_owned()),
        ];
        if self.spared > 0 {
            moments.push(moment(
                self.noticed,
                format!("too much of the zone is down, so no pod is evicted from {}", count(self.spared, "node")),
            ));
        }
        let stagger = self.tainted.values().max().map_or(0, |last| last - self.noticed);
        if let Some(first) = by_time.keys().next().filter(|_| stagger > 0) {
            moments.push(moment(
                first.saturating_sub(stagger).max(self.noticed),
                "evictions begin, one node at a time".to_owned(),
            ));
        }
        moments.extend(by_time.iter().map(|(seconds, pods)| {
            moment(
                *seconds,
                format!("{} evicted, and left Terminating; ReplicaSets create replacements", count(*pods, "pod")),
            )
        }));
        if let (1.., Some(last)) = (stuck, by_time.keys().last()) {
            moments.push(moment(
                *last,
                format!("{} not replaced until the node is back or deleted", count(stuck, "StatefulSet pod")),
            ));
        }
        moments
    }
}
