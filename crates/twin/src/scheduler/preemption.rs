//! DefaultPreemption: which pods of lower priority would go to make room.
//!
//! On each node, all of those are taken away, and then put back one by one, the most important first, for as long as
//! the new pod still fits. Those that cannot come back are the victims. The node where that does least harm wins.

use std::cmp::Reverse;
use std::sync::Arc;

use objects::api::Time;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::rules::Scheduler;
use super::sieve::Applicant;
use crate::choice::Chooser;
use crate::cluster::{Amounts, ClassId, NodeId, Placement, PodId, Resident};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preemption {
    pub node: NodeId,
    pub victims: Vec<Resident>,
}

/// Equally important pods are spared in any order; past this many orders, a search gives up.
const MOST_ORDERS: usize = 24;

/// Compared field by field, as upstream ranks nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Harm {
    budgets_broken: usize,
    top_priority: i32,
    summed_priority: i64,
    victims: usize,
    /// When the eldest victim of the top priority started.
    eldest: Reverse<Time>,
}

/// A pod of lower priority on the node that is being tried.
#[derive(Debug, Clone, Copy)]
struct Lower {
    pod: Resident,
    importance: (Reverse<i32>, Time),
    size: Amounts,
    /// Deleting it after those before it would break a disruption budget.
    is_protected: bool,
}

struct Preemptor<'a> {
    scheduler: &'a Scheduler<'a>,
    pod: Applicant,
    priority: i32,
    wanted: Amounts,
    /// The classes that can keep it off a node by more than their size. Each list is sorted.
    related: SmallVec<[&'a [ClassId]; 4]>,
    /// It needs something that [`Amounts`] do not count.
    has_special_needs: bool,
    /// By budget, the disruptions that it allows.
    allowed: FxHashMap<usize, u32>,
}

impl Scheduler<'_> {
    /// The preemptions that tie for the best, for a pod that no node takes.
    pub fn preemptions(&self, placement: &mut Placement, pod: Applicant, chooser: &mut Chooser) -> Vec<Preemption> {
        if self.refusal_of_all(placement, pod.class).is_some() {
            return Vec::new();
        }
        let class = self.class(pod.class);
        let sharers = self.overlay.claims(pod.class).iter().filter(|mount| mount.one_pod).map(|m| m.sharers.as_slice());
        let mut preemptor = Preemptor {
            scheduler: self,
            pod,
            priority: class.priority,
            wanted: class.demand.with_pod(),
            related: self.constraints(pod.class).related().chain(sharers).collect(),
            has_special_needs: !class.demand.scalars.is_empty() || self.has_attach_limits(pod.class),
            allowed: FxHashMap::default(),
        };
        let offers = preemptor.offers(placement, chooser);
        // Each node offers one of its sets, so a set can win unless some node is sure to offer a better one.
        let bar = offers.iter().filter_map(|sets| sets.iter().map(|(harm, _)| *harm).max()).min();
        offers.into_iter().flatten().filter(|(harm, _)| Some(*harm) <= bar).map(|(_, found)| found).collect()
    }
}

impl Preemptor<'_> {
    /// For each node that the scheduler looks at and where preemption helps, the sets of victims that it may name.
    fn offers(&mut self, placement: &mut Placement, chooser: &mut Chooser) -> Vec<Vec<(Harm, Preemption)>> {
        let rules = &self.scheduler.constraints(self.pod.class).nodes;
        let mut nodes = self.scheduler.candidates(self.pod);
        nodes.retain(|node| !rules.shuns(placement.state(*node)));
        let enough = (nodes.len() / 10).max(100);
        chooser.charge(20 + nodes.len() / 2);
        nodes.retain(|node| {
            let staying = placement.used_from(*node, self.priority);
            staying != placement.usage[*node].amounts && self.fits_in(self.left_beside(*node, staying))
        });
        if nodes.len() > enough && nodes.iter().any(|node| chooser.wish.contains(node)) {
            nodes.retain(|node| chooser.wish.contains(node));
        }
        let open = self.scheduler.fitting_but_for_resources(placement, self.pod.class, nodes.clone());
        chooser.charge(nodes.len());
        let start = chooser.below(nodes.len());
        nodes.rotate_left(start);

        let mut offers = Vec::new();
        let mut keeps_budgets = false;
        for node in nodes {
            if offers.len() >= enough && keeps_budgets {
                chooser.is_cut = true;
                break;
            }
            let sets = self.on_node(placement, node, open.binary_search(&node).is_ok(), chooser);
            keeps_budgets |= sets.iter().any(|(harm, _)| harm.budgets_broken == 0);
            if !sets.is_empty() {
                offers.push(sets);
            }
        }
        offers
    }

    /// What the node has left once the pod joins others that use this much.
    fn left_beside(&self, node: NodeId, used: Amounts) -> Amounts {
        less(less(self.scheduler.nodes().allocatable[node], used), self.wanted)
    }

    /// A pod that asks for none of a resource fits even where that is overcommitted.
    fn fits_in(&self, left: Amounts) -> bool {
        self.wanted.iter().zip(left).all(|(wanted, left)| *wanted == 0 || left >= 0)
    }

    fn is_related(&self, class: ClassId) -> bool {
        self.related.iter().any(|classes| classes.binary_search(&class).is_ok())
    }

    /// `is_open` says that the node as it is passes every filter but that of resources.
    fn on_node(
        &mut self,
        placement: &mut Placement,
        node: NodeId,
        is_open: bool,
        chooser: &mut Chooser,
    ) -> Vec<(Harm, Preemption)> {
        if !is_open && self.related.is_empty() && !self.has_special_needs {
            return Vec::new();
        }
        let lower = self.lower_on(placement, node);
        chooser.charge(placement.residents(node).len() / 4);
        let mut rivals = self.scheduler.rivals(placement, self.pod, node);
        // Where only their sizes matter, a sum says all that the filters would.
        let is_plain = !self.has_special_needs
            && !lower.iter().any(|lower| self.is_related(lower.pod.class))
            && !rivals.any(|class| self.is_related(class));
        drop(rivals);
        if is_plain && !is_open {
            return Vec::new();
        }

        let mut sets: Vec<(Harm, Preemption)> = Vec::new();
        for mut order in orders(lower, chooser) {
            chooser.charge(order.len() * if is_plain { 3 } else { 60 });
            self.put_protected_first(placement, &mut order);
            let victims =
                if is_plain { self.by_size(placement, node, order) } else { self.by_filters(placement, node, order) };
            let Some((harm, found)) = summarise(node, victims) else { return Vec::new() };
            if sets.iter().all(|(known, set)| (known, set) != (&harm, &found)) {
                sets.push((harm, found));
            }
        }
        sets
    }

    /// The most important first.
    fn lower_on(&self, placement: &Placement, node: NodeId) -> Vec<Lower> {
        let mut lower = Vec::new();
        for &pod in placement.residents(node) {
            let class = self.scheduler.class(pod.class);
            if class.priority < self.priority && pod.pod != PodId::PHANTOM {
                let started = self.scheduler.overlay.cluster.pod(pod.pod).and_then(|live| live.started);
                let importance = (Reverse(class.priority), started.unwrap_or(Time::MAX));
                lower.push(Lower { pod, importance, size: class.demand.with_pod(), is_protected: false });
            }
        }
        lower.sort_unstable_by_key(|lower| (lower.importance, lower.pod.class, lower.pod.pod));
        lower
    }

    fn put_protected_first(&mut self, placement: &Placement, order: &mut [Lower]) {
        let mut spent = SmallVec::<[usize; 16]>::new();
        for lower in order.iter_mut() {
            for budget in self.scheduler.overlay.budgets(lower.pod.class) {
                let key = Arc::as_ptr(budget).addr();
                let allowed = *self.allowed.entry(key).or_insert_with(|| budget.disruptions_allowed(placement));
                spent.push(key);
                lower.is_protected |= spent.iter().filter(|other| **other == key).count() > allowed as usize;
            }
        }
        order.sort_by_key(|lower| !lower.is_protected);
    }

    /// The victims; none when preemption does not help.
    fn by_size(&self, placement: &Placement, node: NodeId, mut order: Vec<Lower>) -> Vec<Lower> {
        let mut left = self.left_beside(node, placement.used_from(node, self.priority));
        for rival in self.scheduler.rivals(placement, self.pod, node) {
            left = less(left, self.scheduler.class(rival).demand.with_pod());
        }
        if !self.fits_in(left) {
            return Vec::new();
        }
        order.retain(|lower| {
            let is_spared = self.fits_in(less(left, lower.size));
            if is_spared {
                left = less(left, lower.size);
            }
            !is_spared
        });
        order
    }

    fn by_filters(&self, placement: &mut Placement, node: NodeId, mut order: Vec<Lower>) -> Vec<Lower> {
        let scheduler = self.scheduler;
        placement.try_out(|placement| {
            for lower in &order {
                placement.remove(lower.pod);
            }
            if !scheduler.fits_on(placement, self.pod, node) {
                return Vec::new();
            }
            order.retain(|lower| {
                let mark = placement.mark();
                placement.add(lower.pod, scheduler.class(lower.pod.class));
                let must_go = !scheduler.fits_on(placement, self.pod, node);
                if must_go {
                    placement.undo_to(mark);
                }
                must_go
            });
            order
        })
    }
}

fn less(from: Amounts, by: Amounts) -> Amounts {
    std::array::from_fn(|at| from[at].saturating_sub(by[at]))
}

fn summarise(node: NodeId, mut victims: Vec<Lower>) -> Option<(Harm, Preemption)> {
    victims.sort_unstable_by_key(|lower| (lower.importance, lower.pod.pod));
    let (Reverse(top_priority), started) = victims.first()?.importance;
    let harm = Harm {
        budgets_broken: victims.iter().filter(|lower| lower.is_protected).count(),
        top_priority,
        summed_priority: victims.iter().map(|lower| i64::from(lower.importance.0.0) + (1 << 31)).sum(),
        victims: victims.len(),
        eldest: Reverse(started),
    };
    Some((harm, Preemption { node, victims: victims.iter().map(|lower| lower.pod).collect() }))
}

/// The orders of `sorted` in which only tied pods change places, counting interchangeable pods as one. A sample
/// takes one of them.
fn orders(mut sorted: Vec<Lower>, chooser: &mut Chooser) -> Vec<Vec<Lower>> {
    if chooser.is_sampling() {
        for tied in sorted.chunk_by_mut(|a, b| a.importance == b.importance) {
            chooser.shuffle(tied);
        }
        return vec![sorted];
    }
    let likeness = |lower: &Lower| (lower.pod.class, lower.pod.status);
    let mut partial = vec![(Vec::new(), sorted.clone())];
    for _ in &sorted {
        let mut longer = Vec::new();
        for (chosen, rest) in &partial {
            for at in (0..rest.len()).take_while(|at| rest[0].importance == rest[*at].importance) {
                if rest[..at].iter().all(|earlier| likeness(earlier) != likeness(&rest[at])) {
                    let mut rest = rest.clone();
                    longer.push(([&chosen[..], &[rest.remove(at)]].concat(), rest));
                }
            }
        }
        if longer.len() > MOST_ORDERS {
            chooser.is_cut = true;
            return vec![sorted];
        }
        chooser.charge(4 * longer.len());
        partial = longer;
    }
    partial.into_iter().map(|(chosen, _)| chosen).collect()
}
