//! Whether competitors can fill every one of some nodes.
//!
//! A node's *slack* in a resource is what it would have left with the pod on it. Competitors shut the pod out of the node
//! only by taking more than that slack in some resource. Give each resource a price. Call a node's *worth* its cheapest
//! slack at those prices, and a competitor's *cost* its dearest request. The competitors that shut a node then cost more
//! than the node is worth, whichever resource they use up. So if the nodes are worth more than all competitors cost, one
//! node stays open. That holds for any prices, so good ones are looked for.
//!
//! A competitor that repels the pod shuts a whole domain whatever its size. Each is taken to shut the best that is left.

use smallvec::SmallVec;

use crate::cluster::{NodeId, Topology};

/// For rounding.
pub const MARGIN: f64 = 1.000_001;

/// By resource.
pub type Vector = SmallVec<[f64; 4]>;

/// A rule by which each of so many pods can shut one domain; with no topology, one node.
pub type Repellers<'a> = (Option<&'a Topology>, u64);

pub struct Contest<'a> {
    pub nodes: &'a [NodeId],
    /// By node, for the resources that the pod asks for. None is negative.
    pub slacks: &'a [Vector],
    pub repellers: &'a [Repellers<'a>],
}

impl Contest<'_> {
    /// What the nodes are worth once each rule has shut its best domains, and the most domains that one rule shut.
    pub fn worth_left(&self, worth: impl Fn(&Vector) -> f64) -> (f64, u64) {
        if self.repellers.is_empty() {
            return (self.slacks.iter().map(worth).sum(), 0);
        }
        let worths: SmallVec<[f64; 32]> = self.slacks.iter().map(worth).collect();
        let mut left = worths.iter().sum::<f64>();
        let mut most_shut = 0;
        for &(topology, pods) in self.repellers {
            let mut domains = self.by_domain(topology, &worths);
            let shut = domains.len().min(pods as usize);
            if shut < domains.len() {
                domains.select_nth_unstable_by(shut, |a, b| b.total_cmp(a));
            }
            left -= domains[..shut].iter().sum::<f64>();
            most_shut = most_shut.max(shut as u64);
        }
        (left, most_shut)
    }

    fn by_domain(&self, topology: Option<&Topology>, worths: &[f64]) -> SmallVec<[f64; 32]> {
        let Some(topology) = topology.filter(|topology| !topology.is_per_node()) else { return worths.into() };
        let mut placed: Vec<_> =
            self.nodes.iter().zip(worths).filter_map(|(node, worth)| Some((topology.domain(*node)?, *worth))).collect();
        placed.sort_by_key(|(domain, _)| *domain);
        placed.chunk_by(|a, b| a.0 == b.0).map(|same| same.iter().map(|(_, worth)| worth).sum()).collect()
    }

    /// Prices each resource by the largest request for it, so that no competitor costs more than 1, and rounds each
    /// node's worth up to the whole pods that it takes to shut it.
    pub fn worth_in_pods(&self, largest: &Vector) -> (f64, u64) {
        let pods_to_shut = |(slack, largest): (&f64, &f64)| (slack / largest.max(1.0)).floor() + 1.0;
        self.worth_left(|slacks| slacks.iter().zip(largest).map(pods_to_shut).fold(f64::MAX, f64::min))
    }

    pub fn worth_at(&self, prices: &Vector) -> f64 {
        let cheapest =
            |slacks: &Vector| slacks.iter().zip(prices).map(|(slack, price)| slack * price).fold(f64::MAX, f64::min);
        self.worth_left(cheapest).0
    }

    /// Whether some prices show that a node stays open, and how many sets of prices were tried. `competitors` has
    /// each size with how many pods are of it.
    pub fn stays_open(&self, competitors: &[(Vector, f64)], mut prices: Vector) -> (bool, usize) {
        const MOST_TRIES: usize = 90;
        let is_enough_of = |at: usize| {
            let taken = competitors.iter().map(|(size, pods)| size[at] * pods).sum::<f64>();
            self.slacks.iter().map(|slacks| slacks[at]).sum::<f64>() > taken
        };
        if !(0..prices.len()).all(is_enough_of) {
            return (false, 1);
        }
        let surplus = |prices: &Vector| {
            let dearest =
                |size: &Vector| size.iter().zip(prices).map(|(amount, price)| amount * price).fold(0.0, f64::max);
            let cost = competitors.iter().map(|(size, pods)| dearest(size) * pods).sum::<f64>();
            // Rounding may leave a speck of worth where every domain is shut.
            self.worth_at(prices) - cost * MARGIN - (MARGIN - 1.0)
        };
        // The surplus is concave in the prices, so a climb that halves its stride gets near the top. Only their ratios
        // matter, so the first stays as it is, and in its stead all the others move together.
        let mut best = surplus(&prices);
        let mut stride = 2f64;
        let mut tries = 1;
        let each = (1..prices.len()).map(|at| at..at + 1);
        let directions: Vec<_> = each.chain((prices.len() > 2).then_some(1..prices.len())).collect();
        while best <= 0.0 && tries < MOST_TRIES && stride > 1.02 {
            let before = best;
            for moving in &directions {
                for factor in [stride, 1.0 / stride] {
                    let mut other = prices.clone();
                    for price in &mut other[moving.clone()] {
                        *price *= factor;
                    }
                    let found = surplus(&other);
                    tries += 1;
                    if found > best {
                        best = found;
                        prices = other;
                        break;
                    }
                }
            }
            if best == before {
                stride = stride.sqrt();
            }
        }
        (best > 0.0, tries)
    }
}
