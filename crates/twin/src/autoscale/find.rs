//! The autoscalers that a cluster has, or that its settings declare.

use std::collections::{BTreeMap, BTreeSet};

use objects::config::Config;

use super::groups::Autoscalers;
use super::limits::Limits;
use super::pools::{KARPENTER_POOL_LABEL, cloud_pool};
use super::{cluster_autoscaler, karpenter, providers};
use crate::cluster::{ClassId, Overlay};

impl Autoscalers {
    /// `classes` are the pods for which an autoscaler that makes nodes to measure should be asked.
    pub fn find(overlay: &Overlay<'_>, config: &Config, classes: &[ClassId]) -> Self {
        let (mut found, nodes) = (Self::default(), overlay.nodes());
        let mut left: Vec<_> = nodes.ids().filter(|node| !nodes.is_spare(*node)).collect();
        let mut declared = BTreeSet::new();
        for pool in &config.pools {
            let members: Vec<_> =
                left.extract_if(.., |node| pool.selector.matches(&nodes.get(*node).metadata.labels)).collect();
            declared.extend(members.iter().copied());
            if let Some(most) = pool.max_nodes {
                found.add_pool(overlay.cluster, &pool.selector.to_string(), &members, members.len() as u32, most, None);
            }
        }
        let knows_groups = cluster_autoscaler::add_groups(overlay, &declared, &mut left, classes, &mut found);
        let knows_pools = karpenter::add_pools(overlay, config, &declared, classes, &mut found);

        providers::add_unforeseeable(overlay, &declared, classes, &mut found);
        let mut undeclared = BTreeMap::<_, Vec<_>>::new();
        for node in left {
            undeclared.entry(cloud_pool(nodes.get(node))).or_default().push(node);
        }
        for ((key, value), members) in undeclared.into_iter().filter_map(|(pool, members)| Some((pool?, members))) {
            if !if key == KARPENTER_POOL_LABEL { knows_pools } else { knows_groups } {
                let doubt = format!(
                    "whether the pool {value} grows, since its autoscaler could not be read. Say so in plimsoll.toml:\n\
                     [[pool]]\nselector = \"{key}={value}\"\nmax-nodes = {}  # or: fixed = true",
                    members.len() + 1
                );
                found.add_copies(overlay.cluster, Some(value.to_string()), &members, Limits::default(), Some(doubt));
            }
        }
        found
    }
}
