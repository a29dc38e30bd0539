//! How much more a pool may add.

use objects::api::Node;
use objects::{Name, Quantity, name};

/// The resource that each node has one of.
pub const NODES: &str = "nodes";

/// What is left of each resource that has a limit: millicores, or whole units.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Limits(pub Vec<(Name, i64)>);

pub fn amount(resource: &str, quantity: Quantity) -> i64 {
    if resource == "cpu" { quantity.milli() } else { quantity.units() }
}

/// What one node takes of a limit.
pub fn cost(node: &Node, resource: &str) -> i64 {
    let listed = node.status.capacity.find(resource).or(node.status.allocatable.find(resource));
    if resource == NODES { 1 } else { amount(resource, listed.unwrap_or_default()) }
}

impl Limits {
    pub fn of_nodes(count: u32) -> Self {
        Self(vec![(name(NODES), count.into())])
    }

    pub fn left(&self, resource: &str) -> Option<i64> {
        self.0.iter().find(|(limited, _)| *limited == resource).map(|(_, left)| *left)
    }

    /// How many nodes like this one fit.
    pub fn affords(&self, node: &Node) -> i64 {
        let each = self.0.iter().filter_map(|(resource, left)| left.checked_div(cost(node, resource)));
        each.min().unwrap_or(i64::MAX).max(0)
    }

    pub fn charge(&mut self, node: &Node) {
        for (resource, left) in &mut self.0 {
            *left = left.saturating_sub(cost(node, resource));
        }
    }
}
