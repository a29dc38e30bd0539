//! The pods that may take room that another needs.

use std::cell::OnceCell;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use objects::Name;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::cluster::{Amounts, Class, ClassId, NodeId, Placement, PodId};
use crate::scheduler::{Reach, Scheduler};

/// Up to so many pods, each of one of some classes, that may come to any node within their reach.
#[derive(Debug, Clone)]
pub struct Lot {
    pub classes: SmallVec<[ClassId; 2]>,
    pub pods: u32,
    /// Another may wait for a node while all of those have one.
    pub has_surge: bool,
    /// Where those of them that exist are now. They may stay there, within reach or not.
    pub hosts: Vec<NodeId>,
}

impl Lot {
    pub fn of(class: ClassId, pods: u32) -> Self {
        Self { classes: smallvec![class], pods, has_surge: false, hosts: Vec::new() }
    }
}

/// The most that one pod takes of each thing that a node has.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Size {
    pub amounts: Amounts,
    pub scalars: Vec<(Name, i64)>,
    pub mounts: i64,
}

impl Size {
    pub fn of<'a>(classes: impl IntoIterator<Item = &'a Class>) -> Self {
        let mut size = Self::default();
        for class in classes {
            let amounts = class.demand.with_pod();
            size.amounts = std::array::from_fn(|at| size.amounts[at].max(amounts[at]));
            size.scalars.extend(&class.demand.scalars);
            size.mounts = size.mounts.max(class.mount_count as i64);
        }
        size
    }

    pub fn scalar(&self, resource: Name) -> i64 {
        self.scalars.iter().filter(|(held, _)| *held == resource).map(|(_, amount)| *amount).max().unwrap_or(0)
    }
}

/// Competitors of one size and priority that can reach the same nodes.
#[derive(Debug)]
pub struct Load {
    pub size: Size,
    pub priority: i32,
    pub pods: u64,
    /// `None` for any node.
    reaches: Option<SmallVec<[Arc<Reach>; 2]>>,
}

impl Load {
    pub fn may_come_to(&self, nodes: &FixedBitSet) -> bool {
        self.reaches.as_ref().is_none_or(|reaches| reaches.iter().any(|reach| !reach.set.is_disjoint(nodes)))
    }
}

pub struct Competitors<'a> {
    scheduler: &'a Scheduler<'a>,
    pub lots: Vec<Lot>,
    by_class: FxHashMap<ClassId, SmallVec<[usize; 1]>>,
    /// Bound pods below this priority may be preempted, and then compete too.
    pub threat: Option<i32>,
    victims: Vec<Load>,
    loads: OnceCell<Vec<Load>>,
    /// The lots in brief: how many pods, the largest request of each resource, and the sum of each pod's largest share
    /// of a typical node.
    pub pods: u64,
    pub largest: Size,
    pub shares: f64,
    pub typical_node: [f64; 4],
}

impl<'a> Competitors<'a> {
    pub fn new(scheduler: &'a Scheduler<'a>, lots: Vec<Lot>) -> Self {
        let some = &scheduler.nodes().allocatable[..scheduler.nodes().count().min(32)];
        let typical_node = std::array::from_fn(|at| {
            (some.iter().map(|has| has[at] as f64).sum::<f64>() / some.len().max(1) as f64).max(1.0)
        });
        let mut by_class = FxHashMap::<_, SmallVec<_>>::default();
        let mut shares = 0.0;
        for (index, lot) in lots.iter().enumerate() {
            for class in &lot.classes {
                by_class.entry(*class).or_default().push(index);
            }
            let size = Size::of(lot.classes.iter().map(|class| scheduler.class(*class)));
            let share =
                size.amounts.iter().zip(typical_node).map(|(amount, of)| *amount as f64 / of).fold(0.0, f64::max);
            shares += f64::from(lot.pods) * share;
        }
        Self {
            scheduler,
            pods: lots.iter().map(|lot| u64::from(lot.pods)).sum(),
            largest: Size::of(by_class.keys().map(|class| scheduler.class(*class))),
            lots,
            by_class,
            threat: None,
            victims: Vec::new(),
            loads: OnceCell::new(),
            shares,
            typical_node,
        }
    }

    /// Adds every bound pod below this priority, as one that may end up on any node.
    #[must_use]
    pub fn with_victims(mut self, placement: &Placement, threat: i32) -> Self {
        let mut by_class = vec![0u64; self.scheduler.overlay.classes.count()];
        for node in self.scheduler.nodes().ids() {
            for pod in placement.residents(node).iter().filter(|pod| pod.pod != PodId::PHANTOM) {
                by_class[pod.class] += 1;
            }
        }
        let mut loads = Loads::default();
        for (class, pods) in ClassId::range(0..by_class.len()).zip(by_class) {
            let class = self.scheduler.class(class);
            if pods > 0 && class.priority < threat {
                loads.add(Load { size: Size::of([class]), priority: class.priority, pods, reaches: None });
            }
        }
        self.threat = Some(threat);
        self.victims = loads.all;
        self
    }

    fn lots_of(&self, class: ClassId) -> impl Iterator<Item = &Lot> {
        self.by_class.get(&class).into_iter().flatten().map(|lot| &self.lots[*lot])
    }

    pub fn count(&self, class: ClassId) -> u64 {
        self.lots_of(class).map(|lot| u64::from(lot.pods) + u64::from(lot.has_surge)).sum()
    }

    /// Whether a pod of this class that waits for a node is itself among those that are counted.
    pub fn includes_waiting(&self, class: ClassId) -> bool {
        self.count(class) > 0 && !self.lots_of(class).any(|lot| lot.has_surge)
    }

    pub fn may_be_preempted(&self, class: ClassId) -> bool {
        self.threat.is_some_and(|threat| self.scheduler.class(class).priority < threat)
    }

    /// How many pods of these classes can come to a node while one of `own` still waits; with `within`, to one of those.
    pub fn ahead_of(
        &self,
        placement: &Placement,
        own: ClassId,
        classes: &[ClassId],
        within: Option<&FixedBitSet>,
    ) -> u64 {
        let mut found = SmallVec::<[usize; 8]>::new();
        found.extend(classes.iter().filter_map(|class| self.by_class.get(class)).flatten().copied());
        found.sort_unstable();
        found.dedup();
        let mut pods = 0;
        let mut includes_own = false;
        for lot in found.into_iter().map(|lot| &self.lots[lot]) {
            if within.is_none_or(|nodes| self.may_come_to(lot, nodes)) {
                pods += u64::from(lot.pods);
                includes_own |= lot.classes.contains(&own) && !lot.has_surge;
            }
        }
        if self.threat.is_some() {
            pods += placement.pods_of(classes).filter(|pod| self.may_be_preempted(pod.class)).count() as u64;
        }
        pods.saturating_sub(includes_own.into())
    }

    fn may_come_to(&self, lot: &Lot, nodes: &FixedBitSet) -> bool {
        lot.hosts.iter().any(|host| nodes[*host])
            || lot.classes.iter().any(|class| !self.scheduler.reach(*class).set.is_disjoint(nodes))
    }

    pub fn loads(&self) -> impl Iterator<Item = &Load> + Clone {
        let of_lots = self.loads.get_or_init(|| {
            let mut loads = Loads::default();
            for lot in &self.lots {
                let classes = || lot.classes.iter().map(|class| self.scheduler.class(*class));
                let reaches: SmallVec<[_; 2]> =
                    lot.classes.iter().map(|class| Arc::clone(self.scheduler.reach(*class))).collect();
                let is_within = lot.hosts.iter().all(|host| reaches.iter().any(|reach| reach.set[*host]));
                loads.add(Load {
                    size: Size::of(classes()),
                    priority: classes().map(|class| class.priority).max().unwrap_or(0),
                    pods: lot.pods.into(),
                    reaches: is_within.then_some(reaches),
                });
            }
            loads.all
        });
        of_lots.iter().chain(&self.victims)
    }
}

#[derive(Default)]
struct Loads {
    all: Vec<Load>,
    places: FxHashMap<(Size, i32, Option<Vec<usize>>), usize>,
}

impl Loads {
    fn add(&mut self, load: Load) {
        let reaches = load.reaches.as_ref().map(|all| all.iter().map(|reach| Arc::as_ptr(reach).addr()).collect());
        let at = *self.places.entry((load.size.clone(), load.priority, reaches)).or_insert(self.all.len());
        match self.all.get_mut(at) {
            Some(same) => same.pods += load.pods,
            None => self.all.push(load),
        }
    }
}
