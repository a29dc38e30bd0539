//! What a drill is asked.

use objects::config::{Config, MinServing};

use super::gate::Gate;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// The loss of each node and each zone, and the drain of each node.
    Everything,
    /// `selector` is a node's name or a label selector.
    Lose {
        selector: String,
        deleted: bool,
    },
    Drain(Vec<String>),
    /// A drain of the nodes that are there now, sparing added ones that match too.
    Move(String),
    Upgrade {
        selector: String,
        surge: u32,
    },
}

#[derive(Debug, Clone)]
pub struct Options {
    pub config: Config,
    /// For workloads of two or more replicas that set no line of their own.
    pub min_serving: Option<MinServing>,
    pub gate: Gate,
    pub remedies: bool,
    /// The cluster will be drawn, so the answer is to have it as a change leaves it.
    pub shows_cluster: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            config: Config::default(),
            min_serving: None,
            gate: Gate::default(),
            remedies: true,
            shows_cluster: false,
        }
    }
}
