//! Whether pods find room wherever the others went, by counting.
//!
//! An adversary places every other new pod as badly as it can, and no pod is counted on to leave. Each node that takes
//! the pod now is worth what the adversary must spend to fill it; a repelling pod spoils a whole domain at once. If
//! the nodes are worth more than the adversary has, one of them is left.

use std::cell::RefCell;
use std::sync::Arc;

use objects::Name;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::model::{Board, ClassId, NO_DOMAIN, NO_NODE, NodeId, Scene, Standing, Topology};
use crate::scheduler::{self, AttachLimits, Need, Spread};

/// Every pod that may come to the scheduler.
#[derive(Debug, Default)]
pub struct Crowd {
    counts: FxHashMap<ClassId, u32>,
    pods: u64,
    /// CPU, memory, storage and pod slots: the largest request, and what a typical node has.
    largest: [i64; 4],
    scale: [f64; 4],
    /// The sum of each pod's largest share of a typical node.
    shares: f64,
    most_mounts: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Room {
    ForAll,
    /// For this many, and for no more in any run.
    Exactly(u32),
    Unsure,
}

fn amounts(scene: &Scene<'_>, class: ClassId) -> [i64; 4] {
    let [cpu, memory, storage] = scene.class(class).demand.amounts;
    [cpu, memory, storage, 1]
}

impl Crowd {
    pub fn new(scene: &Scene<'_>, arrivals: impl IntoIterator<Item = (ClassId, u32)>) -> Self {
        let typical = &scene.nodes().allocatable[..scene.nodes().count().min(32)];
        let scale = std::array::from_fn(|at| {
            (typical.iter().map(|has| has[at] as f64).sum::<f64>() / typical.len().max(1) as f64).max(1.0)
        });
        let mut crowd = Self { scale, ..Self::default() };
        for (class, count) in arrivals {
            let wanted = amounts(scene, class);
            crowd.counts.entry(class).and_modify(|all| *all = all.saturating_add(count)).or_insert(count);
            crowd.pods += u64::from(count);
            crowd.largest = std::array::from_fn(|at| crowd.largest[at].max(wanted[at]));
            crowd.shares +=
                f64::from(count) * wanted.iter().zip(scale).map(|(amount, of)| *amount as f64 / of).fold(0.0, f64::max);
            crowd.most_mounts = crowd.most_mounts.max(scene.class(class).mount_count() as i64);
        }
        crowd
    }

    pub fn count(&self, class: ClassId) -> u32 {
        self.counts.get(&class).copied().unwrap_or(0)
    }

    pub fn classes(&self) -> impl Iterator<Item = (ClassId, u32)> + '_ {
        self.counts.iter().map(|(class, count)| (*class, *count))
    }

    /// How many pods of these classes can come before the last of `own`.
    fn before_last(&self, classes: &[ClassId], own: ClassId) -> u64 {
        classes.iter().map(|class| u64::from(self.count(*class).saturating_sub(u32::from(*class == own)))).sum()
    }
}

/// What a class's volumes mean for counting.
pub struct Disks {
    /// For each volume that a node attaches, its driver.
    drivers: SmallVec<[Name; 2]>,
    /// Where it can go depends on an earlier choice, or on a volume that others can take.
    is_chancy: bool,
    has_limits: bool,
}

impl Disks {
    pub fn of(scene: &Scene<'_>, class: ClassId) -> Self {
        let claims = if scene.class(class).mount_count() == 0 { &[][..] } else { &scene.mounts(class).claims };
        let is_chancy = claims.iter().any(|mount| match &mount.need {
            Need::Unbound(supply) => supply.is_immediate || !supply.volumes.is_empty() || mount.sharers.len() > 1,
            _ => false,
        });
        let drivers: SmallVec<_> = claims.iter().filter_map(|mount| mount.driver).collect();
        Self { has_limits: !drivers.is_empty() && !AttachLimits::of(scene).is_empty(), drivers, is_chancy }
    }

    pub fn is_unlimited(&self) -> bool {
        !self.has_limits && !self.is_chancy
    }
}

/// One question: do the crowd's pods of `class` all find a node?
pub struct Count<'a> {
    pub scene: &'a Scene<'a>,
    pub crowd: &'a Crowd,
    pub class: ClassId,
    /// Whether pods of a class may leave.
    pub leaves: &'a dyn Fn(ClassId) -> bool,
    /// Nothing leaves and no node comes, so a shortage lasts.
    pub is_final: bool,
    /// Only while the board and the crowd stay as they are.
    pub appraisals: Option<&'a Appraisals>,
}

/// For rounding.
const MARGIN: f64 = 1.000_001;

/// What sets of nodes are worth in shares, by the pod's size, its node rules, and the set.
#[derive(Default)]
pub struct Appraisals(RefCell<FxHashMap<AppraisalKey, Appraisal>>);
type AppraisalKey = ([i64; 3], usize, usize, usize);

#[derive(Default, Clone, Copy)]
struct Appraisal {
    usable: u32,
    worth: f64,
    best: f64,
}

/// A rule by which each of so many pods can spoil one domain; with no topology, one node.
type Spoiler<'a> = (Option<&'a Topology>, u64);

#[derive(PartialEq, Eq, Clone, Copy)]
enum Fate {
    Safe,
    /// No node takes the pod, nor will when terminating pods are gone.
    Dead,
    Unsure,
}

impl Count<'_> {
    /// `target` is a daemon's node, or [`NO_NODE`].
    pub fn room(&self, board: &mut Board, target: NodeId) -> Room {
        let (scene, class) = (self.scene, self.class);
        let (rules, disks) = (scene.constraints(class), Disks::of(scene, class));
        if rules.outside_model.is_some() {
            // It is taken to be placed, and the answer says that this is not known.
            return Room::ForAll;
        }
        let is_fickle = |other: &ClassId| self.crowd.count(*other) > 0 || (self.leaves)(*other);
        let shares_new_claim = self.crowd.count(class) > 1
            && scheduler::volume_binding::unbound(scene, board, class).any(|(mount, _)| !mount.is_ephemeral);
        if disks.is_chancy
            || shares_new_claim
            || rules.pods.companions.iter().any(is_fickle)
            || scheduler::refusal_of_all(scene, board, class).is_some()
        {
            return Room::Unsure;
        }
        let zonal = rules.spread.iter().enumerate().min_by_key(|(_, spread)| spread.topology.values.len());
        let is_fine_grained = zonal.is_none_or(|(_, spread)| spread.topology.values.len() > 16);
        if target != NO_NODE || is_fine_grained {
            let nodes = if target == NO_NODE { &rules.nodes.passing[..] } else { std::slice::from_ref(&target) };
            match self.fate(board, &disks, nodes, None) {
                Fate::Safe => return Room::ForAll,
                Fate::Dead if self.is_final => return Room::Exactly(0),
                _ if target != NO_NODE => return Room::Unsure,
                _ => {}
            }
        }
        zonal.map_or(Room::Unsure, |(index, spread)| self.room_by_domain(board, &disks, index, spread))
    }

    /// The emptiest domain is always allowed, so it is enough that every domain keeps a node.
    fn room_by_domain(&self, board: &mut Board, disks: &Disks, index: usize, spread: &Spread) -> Room {
        let rules = &self.scene.constraints(self.class).nodes;
        let (mut domains, counts) =
            (spread.eligible_domains(board, rules).collect::<SmallVec<[usize; 8]>>(), spread.counts(board, rules));
        domains.sort_by_key(|domain| counts[*domain]);
        // Too few domains, or a dead one, hold the floor where it is, and the others fill up to `maxSkew` above that.
        let mut floor = (domains.len() < spread.min_domains).then_some(0);
        let mut safe = SmallVec::<[i32; 8]>::new();
        for (domain, count) in domains.into_iter().map(|domain| (domain, counts[domain])) {
            if floor.is_some_and(|floor| count >= floor + spread.max_skew) {
                break;
            }
            match self.fate(board, disks, &spread.topology.members[domain], Some(index)) {
                Fate::Unsure => return Room::Unsure,
                Fate::Safe => safe.push(count),
                Fate::Dead => floor = floor.or(Some(if self.is_final { count } else { 0 })),
            }
        }
        let Some(floor) = floor else { return Room::ForAll };
        let places: u64 = safe.iter().map(|count| (floor + spread.max_skew - count).max(0) as u64).sum();
        let earlier = self.crowd.before_last(&spread.classes, self.class);
        if earlier < places {
            Room::ForAll
        } else if self.is_final
            && spread.counts_itself
            && earlier + 1 == u64::from(self.crowd.count(self.class))
            && !spread.classes.is_empty()
        {
            Room::Exactly(places as u32)
        } else {
            Room::Unsure
        }
    }

    /// Whether one of `nodes` is left. Hard spread constraints but the one at `exempt` are taken as repulsions.
    fn fate(&self, board: &mut Board, disks: &Disks, nodes: &[NodeId], exempt: Option<usize>) -> Fate {
        let (scene, class, crowd) = (self.scene, self.class, self.crowd);
        let rules = scene.constraints(class);
        let spreads =
            rules.spread.iter().enumerate().filter(|(index, _)| Some(*index) != exempt).map(|(_, spread)| spread);
        let counted: SmallVec<[_; 2]> =
            spreads.clone().map(|spread| (spread, spread.counts(board, &rules.nodes))).collect();
        let is_open = |node: &NodeId| {
            let has_place = |(spread, counts): &(&Spread, Vec<i32>)| {
                spread
                    .topology
                    .domain(*node)
                    .is_some_and(|domain| counts[domain] + i32::from(spread.counts_itself) <= spread.max_skew)
            };
            counted.iter().all(has_place)
                && rules.spread.iter().all(|spread| spread.topology.domain_of[*node as usize] != NO_DOMAIN)
        };
        let repelling = rules.pods.repulsions.iter().map(|rule| (Some(&*rule.topology), &rule.classes));
        let all = repelling.chain(spreads.map(|spread| (Some(&*spread.topology), &spread.classes)));
        let all = all.chain([(None, &rules.port_rivals), (None, &rules.disk_rivals)]);
        let spoilers: SmallVec<[Spoiler<'_>; 4]> = all
            .map(|(topology, classes)| (topology, crowd.before_last(classes, class)))
            .filter(|(_, pods)| *pods > 0)
            .collect();

        if let Some(fate) = self.appraised_fate(board, nodes, &spoilers).filter(|_| counted.is_empty()) {
            return fate;
        }
        let (mut fitting, mut rest) = (Vec::new(), nodes);
        let mut batch = 6 + spoilers.iter().map(|(_, pods)| 2 * *pods as usize).sum::<usize>();
        while !rest.is_empty() {
            let (next, later) = rest.split_at(batch.min(rest.len()));
            fitting.append(&mut scheduler::fitting_but_for_spread(
                scene,
                board,
                class,
                next.iter().copied().filter(is_open).collect(),
            ));
            if self.outlast_crowd(board, disks, &fitting, &spoilers) {
                return Fate::Safe;
            }
            (rest, batch) = (later, batch * 3);
        }
        let frees_up = |node: &NodeId| {
            rules.nodes.passes(*node)
                && !rules.nodes.shuns(board.state(*node))
                && board.residents(*node).iter().any(|pod| pod.standing == Standing::Terminating)
        };
        if fitting.is_empty() && counted.is_empty() && !nodes.iter().any(frees_up) { Fate::Dead } else { Fate::Unsure }
    }

    /// A shortcut for the loss of a zone, where thousands of classes ask about the same nodes. Every repelling pod, there
    /// or to come, is taken to spoil a node as good as the best.
    fn appraised_fate(&self, board: &Board, nodes: &[NodeId], spoilers: &[Spoiler<'_>]) -> Option<Fate> {
        let (appraisals, class, rules) =
            (self.appraisals?, self.scene.class(self.class), self.scene.constraints(self.class));
        let is_plain = class.mount_count() == 0
            && class.demand.scalars.is_empty()
            && class.host_ports.is_empty()
            && rules.pods.together_in.is_empty();
        let is_labelled = |spread: &Spread| {
            spread
                .topology
                .domain(nodes[0])
                .is_some_and(|domain| std::ptr::eq(&spread.topology.members[domain][..], nodes))
        };
        if !is_plain
            || nodes.is_empty()
            || !rules.spread.iter().all(is_labelled)
            || !rules.pods.repulsions.iter().all(|rule| rule.topology.is_per_node())
        {
            return None;
        }
        let key = (class.demand.amounts, Arc::as_ptr(&rules.nodes).addr(), nodes.as_ptr().addr(), nodes.len());
        let Appraisal { usable, worth, best } = *appraisals.0.borrow_mut().entry(key).or_insert_with(|| {
            let mut found = Appraisal::default();
            for &node in
                nodes.iter().filter(|node| rules.nodes.passes(**node) && !rules.nodes.shuns(board.state(**node)))
            {
                let worth = self.in_shares(board, node);
                found = Appraisal { usable: found.usable + 1, worth: found.worth + worth, best: found.best.max(worth) };
            }
            found
        });
        let present = rules.pods.repulsions.iter().map(|rule| board.members(&rule.classes).count() as u64).sum::<u64>();
        let spoilt = present + spoilers.iter().map(|(_, pods)| pods).sum::<u64>();
        if usable == 0 {
            Some(Fate::Dead)
        } else {
            (worth - spoilt as f64 * best > self.crowd.shares * MARGIN).then_some(Fate::Safe)
        }
    }

    /// What is left of each resource that the pod wants once it is there.
    fn slack(&self, board: &Board, node: NodeId) -> impl Iterator<Item = (usize, i64)> + use<> {
        let (has, used, wanted) = (
            self.scene.nodes().allocatable[node as usize],
            board.usage[node as usize].amounts,
            amounts(self.scene, self.class),
        );
        (0..4)
            .filter(move |at| wanted[*at] > 0)
            .map(move |at| (at, has[at].saturating_sub(used[at]).saturating_sub(wanted[at]).max(0)))
    }

    fn in_shares(&self, board: &Board, node: NodeId) -> f64 {
        self.slack(board, node).map(|(at, slack)| slack as f64 / self.crowd.scale[at]).fold(f64::MAX, f64::min)
    }

    /// Tries two currencies: pods as large as the largest, and shares of a typical node.
    fn outlast_crowd(&self, board: &Board, disks: &Disks, nodes: &[NodeId], spoilers: &[Spoiler<'_>]) -> bool {
        let (scene, crowd) = (self.scene, self.crowd);
        let demand = &scene.class(self.class).demand;

        let in_pods = |node: NodeId| {
            let standard = self.slack(board, node).map(|(at, slack)| slack / crowd.largest[at].max(1));
            let scalars = demand.scalars.iter().map(|&(resource, amount)| {
                let used = board
                    .residents(node)
                    .iter()
                    .fold(0i64, |sum, pod| sum.saturating_add(scene.class(pod.class).demand.scalar(resource)));
                let largest = crowd.classes().map(|(class, _)| scene.class(class).demand.scalar(resource)).max();
                (scene.nodes().scalar(node, resource) - used - amount) / largest.unwrap_or(1).max(1)
            });
            let limited = disks.drivers.iter().filter(|_| disks.has_limits);
            let attachments = limited.filter_map(|driver| AttachLimits::of(scene).headroom(board, node, *driver));
            let attachments =
                attachments.map(|room| (room - disks.drivers.len() as i64).div_euclid(crowd.most_mounts.max(1)));
            (standard.chain(scalars).chain(attachments).min().unwrap_or(0) + 1).max(0) as f64
        };
        // A pod that spoils a domain is spent, unless the domain was worth less than a pod.
        let (worth, spent) = worth_left(nodes, spoilers, in_pods);
        if worth > crowd.pods.saturating_sub(1 + if disks.has_limits { 0 } else { spent }) as f64 {
            return true;
        }
        let in_shares = |node| self.in_shares(board, node);
        demand.scalars.is_empty()
            && !disks.has_limits
            && worth_left(nodes, spoilers, in_shares).0 > crowd.shares * MARGIN
    }
}

/// What the nodes are worth once each rule has spoilt its best domains, and the most domains that one rule spoilt.
fn worth_left(nodes: &[NodeId], spoilers: &[Spoiler<'_>], worth: impl Fn(NodeId) -> f64) -> (f64, u64) {
    let worths: SmallVec<[f64; 32]> = nodes.iter().map(|node| worth(*node)).collect();
    let (mut left, mut spent) = (worths.iter().sum::<f64>(), 0);
    for &(topology, pods) in spoilers {
        let domain = |node: &NodeId| topology.map_or(*node, |topology| topology.domain_of[*node as usize]);
        let mut placed: Vec<_> =
            nodes.iter().map(domain).zip(worths.iter().copied()).filter(|(domain, _)| *domain != NO_DOMAIN).collect();
        placed.sort_by_key(|(domain, _)| *domain);
        let mut domains: Vec<f64> =
            placed.chunk_by(|a, b| a.0 == b.0).map(|same| same.iter().map(|(_, worth)| worth).sum()).collect();
        domains.sort_unstable_by(|a, b| b.total_cmp(a));
        domains.truncate(pods as usize);
        left -= domains.iter().sum::<f64>();
        spent = spent.max(domains.len() as u64);
    }
    (left, spent)
}
