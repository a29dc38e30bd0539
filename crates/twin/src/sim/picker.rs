//! How free choices are made: all of them in turn for a search, or one at random for a sample.

use fastrand::Rng;

use crate::model::{NodeId, Topology};

#[derive(Default)]
pub struct Picker<'a> {
    /// `None` in a search.
    rng: Option<Rng>,
    /// A zone that a sample tries to crowd.
    favourite: Option<(&'a Topology, usize)>,
    /// The scheduler may take any feasible node, whatever its score.
    pub ignores_scores: bool,
    /// There were too many choices to list.
    pub is_cut: bool,
    /// Roughly in pods and nodes looked at. Budgets count this, never time, so that answers repeat.
    pub work: u64,
}

impl<'a> Picker<'a> {
    pub fn sampling(rng: Rng, favourite: Option<(&'a Topology, usize)>) -> Self {
        Self { rng: Some(rng), favourite, ..Self::default() }
    }

    pub fn is_sampling(&self) -> bool {
        self.rng.is_some()
    }

    /// A place to start from; 0 in a search.
    pub fn below(&mut self, bound: usize) -> usize {
        self.rng.as_mut().map_or(0, |rng| rng.u32(..bound.max(1) as u32) as usize)
    }

    pub fn narrow<T>(&mut self, choices: &mut Vec<T>) {
        if self.is_sampling() && choices.len() > 1 {
            let at = self.below(choices.len());
            choices.swap(0, at);
            choices.truncate(1);
        }
    }

    fn favours(&self, node: NodeId) -> bool {
        self.favourite.is_some_and(|(zones, zone)| zones.domain(node) == Some(zone))
    }

    pub fn narrow_towards_favourite(&mut self, nodes: &mut Vec<NodeId>) {
        if self.favourite.is_some() && nodes.iter().any(|node| self.favours(*node)) {
            nodes.retain(|node| self.favours(*node));
        }
        self.narrow(nodes);
    }

    /// Keeps `count` at random, those outside the favourite zone first.
    pub fn keep_away_from_favourite<T>(&mut self, choices: &mut Vec<T>, count: usize, node: impl Fn(&T) -> NodeId) {
        let (mut outside, mut inside): (Vec<_>, Vec<_>) =
            choices.drain(..).partition(|choice| !self.favours(node(choice)));
        for _ in 0..count {
            let pool = if outside.is_empty() { &mut inside } else { &mut outside };
            choices.push(pool.swap_remove(self.below(pool.len())));
        }
    }
}
