//! NodeResourcesFit and NodeResourcesBalancedAllocation. A node's answer depends only on its own pods, so it is kept
//! for each size of pod until those change.

use objects::{Name, name};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::model::{Board, ClassId, Demand, NodeId, RESOURCE_NAMES, Scene, is_scalar};
use crate::scheduler::profile::{Plugin, Scoring, Settings};
use crate::scheduler::{Reason, Sieve, Tally};

/// Bounds the cache's memory.
const MOST_ENTRIES: usize = 2_000_000;

#[derive(Debug, Clone, Copy, Default)]
struct Entry {
    stamp: u32,
    fits: bool,
    allocation: u8,
    balance: u8,
}

#[derive(Debug, Default)]
pub struct ResourceCache {
    sizes: FxHashMap<Demand, SmallVec<[(Name, usize); 1]>>,
    rows: Vec<Vec<Entry>>,
}

impl ResourceCache {
    fn row(&mut self, demand: &Demand, scheduler: Name, nodes: usize) -> usize {
        let known = self.sizes.get(demand).and_then(|rows| rows.iter().find(|(of, _)| *of == scheduler));
        if let Some((_, row)) = known {
            return *row;
        }
        if self.rows.len() * nodes > MOST_ENTRIES {
            *self = Self::default();
        }
        self.rows.push(vec![Entry::default(); nodes]);
        self.sizes.entry(demand.clone()).or_default().push((scheduler, self.rows.len() - 1));
        self.rows.len() - 1
    }
}

/// The row of the cache for this class, brought up to date for `nodes`.
fn fresh_row(scene: &Scene<'_>, board: &mut Board, id: ClassId, nodes: &[NodeId]) -> usize {
    let class = scene.class(id);
    let settings = scene.twin.profile.settings(&class.spec);
    let row = board.resource_cache.row(&class.demand, settings.scheduler, board.stamps.len());
    let mut entries = std::mem::take(&mut board.resource_cache.rows[row]);
    for &node in nodes {
        let stamp = board.stamps[node as usize];
        if entries[node as usize].stamp != stamp {
            entries[node as usize] = Sizing { scene, board, demand: &class.demand, node }.entry(settings, stamp);
        }
    }
    board.resource_cache.rows[row] = entries;
    row
}

pub fn filter(scene: &Scene<'_>, board: &mut Board, class: ClassId, sieve: &mut Sieve<'_>) {
    let row = fresh_row(scene, board, class, &sieve.nodes);
    let entries = &board.resource_cache.rows[row];
    sieve.keep(Reason::Resources, |node| entries[node as usize].fits);
}

pub fn score(scene: &Scene<'_>, board: &mut Board, class: ClassId, nodes: &[NodeId], tally: &mut Tally<'_>) {
    let row = fresh_row(scene, board, class, nodes);
    let entries = &board.resource_cache.rows[row];
    tally.add(Plugin::NodeResourcesFit, nodes.iter().map(|node| entries[*node as usize].allocation.into()));
    tally.add(Plugin::BalancedAllocation, nodes.iter().map(|node| entries[*node as usize].balance.into()));
}

/// A resource of which a node has too little left.
#[derive(Debug, Clone, Copy)]
pub struct Shortage {
    pub resource: Name,
    pub wanted: i64,
    pub free: i64,
}

pub fn shortages(scene: &Scene<'_>, board: &Board, class: ClassId, node: NodeId) -> Vec<Shortage> {
    let sizing = Sizing { scene, board, demand: &scene.class(class).demand, node };
    let standard = [3, 0, 1, 2].into_iter().map(|index| {
        let (wanted, free) = sizing.standard(index);
        Shortage { resource: name(RESOURCE_NAMES.get(index).unwrap_or(&"pods")), wanted, free }
    });
    let scalars = sizing.demand.scalars.iter().map(|&(resource, wanted)| Shortage {
        resource,
        wanted,
        free: sizing.free(resource),
    });
    standard.chain(scalars).filter(|shortage| is_short(shortage.wanted, shortage.free)).collect()
}

/// A pod that asks for none of a resource fits even where it is overcommitted.
fn is_short(wanted: i64, free: i64) -> bool {
    wanted > 0 && wanted > free
}

struct Sizing<'a> {
    scene: &'a Scene<'a>,
    board: &'a Board,
    demand: &'a Demand,
    node: NodeId,
}

/// One resource of a node: what it has, what its pods use, and what the new pod would.
#[derive(Clone, Copy)]
struct Level {
    capacity: i64,
    used: i64,
    wanted: i64,
}

impl Sizing<'_> {
    /// Wanted and free, for one of the four resources that every node has.
    fn standard(&self, index: usize) -> (i64, i64) {
        let capacity = self.scene.nodes().allocatable[self.node as usize][index];
        let free = capacity.saturating_sub(self.board.usage[self.node as usize].amounts[index]);
        (self.demand.amounts.get(index).copied().unwrap_or(1), free)
    }

    fn scalar_used(&self, resource: Name) -> i64 {
        let pods = self.board.residents(self.node).iter();
        pods.fold(0, |sum, pod| sum.saturating_add(self.scene.class(pod.class).demand.scalar(resource)))
    }

    fn free(&self, resource: Name) -> i64 {
        match self.scene.nodes().scalar(self.node, resource) {
            0 => 0,
            capacity => capacity - self.scalar_used(resource),
        }
    }

    /// `None` for a resource that does not count: the node lacks it, or it is extended and the pod wants none.
    fn level(&self, resource: Name, padded: bool) -> Option<Level> {
        let usage = &self.board.usage[self.node as usize];
        let allocatable = &self.scene.nodes().allocatable[self.node as usize];
        let level = match RESOURCE_NAMES.iter().position(|known| *known == resource.as_str()) {
            Some(index @ (0 | 1)) if padded => {
                Level { capacity: allocatable[index], used: usage.weighed[index], wanted: self.demand.scored[index] }
            }
            Some(index) => {
                Level { capacity: allocatable[index], used: usage.amounts[index], wanted: self.demand.amounts[index] }
            }
            None if is_scalar(&resource) && self.demand.scalar(resource) > 0 => Level {
                capacity: self.scene.nodes().scalar(self.node, resource),
                used: self.scalar_used(resource),
                wanted: self.demand.scalar(resource),
            },
            None => return None,
        };
        (level.capacity > 0).then_some(level)
    }

    fn entry(&self, settings: &Settings, stamp: u32) -> Entry {
        let fits = (0..4).map(|index| self.standard(index)).all(|(wanted, free)| !is_short(wanted, free))
            && self.demand.scalars.iter().all(|&(resource, wanted)| !is_short(wanted, self.free(resource)));
        match fits {
            true => Entry {
                stamp,
                fits,
                allocation: self.allocation(settings) as u8,
                balance: self.balance(settings) as u8,
            },
            false => Entry { stamp, ..Entry::default() },
        }
    }

    fn allocation(&self, settings: &Settings) -> i64 {
        let (mut sum, mut weights) = (0, 0);
        for &(resource, weight) in &settings.scored_resources {
            let Some(Level { capacity, used, wanted }) = self.level(resource, true) else { continue };
            let taken = used.saturating_add(wanted).clamp(0, capacity);
            let score = match &settings.scoring {
                Scoring::LeastAllocated => (capacity - taken) * 100 / capacity,
                Scoring::MostAllocated => taken * 100 / capacity,
                Scoring::Shaped(points) => along(points, taken * 100 / capacity),
            };
            if score > 0 || !matches!(settings.scoring, Scoring::Shaped(_)) {
                sum += score * weight;
                weights += weight;
            }
        }
        match settings.scoring {
            _ if weights == 0 => 0,
            Scoring::Shaped(_) => (2 * sum + weights) / (2 * weights),
            _ => sum / weights,
        }
    }

    fn balance(&self, settings: &Settings) -> i64 {
        let levels: SmallVec<[Level; 4]> =
            settings.balanced_resources.iter().filter_map(|r| self.level(*r, false)).collect();
        let evenness = |with_pod: bool| {
            let taken = |level: &Level| level.used.saturating_add(if with_pod { level.wanted } else { 0 });
            let shares: SmallVec<[f64; 4]> =
                levels.iter().map(|l| (taken(l) as f64 / l.capacity as f64).min(1.0)).collect();
            let deviation = match shares[..] {
                [] | [_] => 0.0,
                [a, b] => ((a - b) / 2.0).abs(),
                _ => {
                    let mean = shares.iter().sum::<f64>() / shares.len() as f64;
                    (shares.iter().map(|share| (share - mean) * (share - mean)).sum::<f64>() / shares.len() as f64)
                        .sqrt()
                }
            };
            ((1.0 - deviation) * 100.0) as i64
        };
        match self.scene.version().0 {
            33.. if levels.iter().all(|level| level.wanted == 0) => 0,
            36.. => 50 + (50 + evenness(true) - evenness(false)) / 2,
            _ => evenness(true),
        }
    }
}

/// The height of a broken line, flat beyond its ends.
fn along(points: &[(i64, i64)], x: i64) -> i64 {
    match points.iter().position(|(at, _)| x <= *at) {
        None => points.last().map_or(0, |(_, y)| *y),
        Some(0) => points[0].1,
        Some(next) => {
            let ((x0, y0), (x1, y1)) = (points[next - 1], points[next]);
            y0 + (y1 - y0) * (x - x0) / (x1 - x0)
        }
    }
}
