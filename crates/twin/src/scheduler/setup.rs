//! What the scheduler knows of a cluster whatever the question is.

use std::sync::{Arc, OnceLock};

use fixedbitset::FixedBitSet;
use objects::api::PodSpec;

use super::plugins::node_rules::{NodeRules, NodeRulesKey};
use super::plugins::volume_limits::AttachLimits;
use super::profile::Profile;
use crate::cluster::{Cluster, NodeId, Nodes, SharedCache};

#[derive(Debug)]
pub struct Setup {
    pub profile: Arc<Profile>,
    node_rules: SharedCache<NodeRulesKey, NodeRules>,
    /// By the address of node rules, which last as long as this does, and by size.
    reaches: SharedCache<(usize, [i64; 3]), Reach>,
    attach_limits: OnceLock<AttachLimits>,
}

/// The nodes that could take a pod if no other pod were in its way.
#[derive(Debug)]
pub struct Reach {
    pub nodes: Vec<NodeId>,
    pub set: FixedBitSet,
}

impl Reach {
    pub(super) fn new(nodes: Vec<NodeId>, all: usize) -> Self {
        let mut set = FixedBitSet::with_capacity(all);
        set.extend(nodes.iter().map(|node| node.index()));
        Self { nodes, set }
    }
}

impl Setup {
    pub fn new(profile: Arc<Profile>) -> Self {
        Self {
            profile,
            node_rules: SharedCache::default(),
            reaches: SharedCache::default(),
            attach_limits: OnceLock::new(),
        }
    }

    pub fn node_rules(&self, nodes: &Nodes, spec: &PodSpec) -> Arc<NodeRules> {
        self.node_rules.get(NodeRulesKey::of(spec), || NodeRules::of(nodes, spec))
    }

    pub(super) fn reach(&self, nodes: &Nodes, rules: &Arc<NodeRules>, wanted: [i64; 3]) -> Arc<Reach> {
        let is_large_enough = |node: &NodeId| wanted.iter().zip(nodes.allocatable[*node]).all(|(a, has)| *a <= has);
        self.reaches.get((Arc::as_ptr(rules).addr(), wanted), || {
            Reach::new(rules.passing.iter().copied().filter(is_large_enough).collect(), nodes.count())
        })
    }

    pub(super) fn attach_limits(&self, cluster: &Cluster) -> &AttachLimits {
        self.attach_limits.get_or_init(|| AttachLimits::of(cluster))
    }
}
