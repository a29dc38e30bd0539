//! The capacity proof: whether a pod finds a node wherever its competitors have gone.
//!
//! No pod that is on the placement is counted on to leave, and the competitors are placed as badly as they can be,
//! whatever the scores say. If some node still takes the pod, then it is placed in every run.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use objects::Name;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::competitors::{Competitors, Size};
use super::worth::{Contest, MARGIN, Repellers, Vector};
use crate::cluster::storage::Need;
use crate::cluster::{ClassId, NodeId, NodeState, PODS, PerDomain, Placement, Resident};
use crate::scheduler::{Scheduler, Spread, volume_binding};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Room {
    ForAll,
    /// For this many, and for no more in any run.
    Exactly(u32),
    Unsure,
}

/// One question: do the pods of `class` among the competitors all find a node?
pub struct Count<'a> {
    pub scheduler: &'a Scheduler<'a>,
    pub competitors: &'a Competitors<'a>,
    pub class: ClassId,
    /// Whether the pods of a class that are on the placement may leave, or may not have come yet.
    pub is_unsettled: &'a dyn Fn(ClassId) -> bool,
    /// The pod takes the place of those of lower priority, so their size is never in its way.
    pub preempts: bool,
    /// Nothing leaves and no node comes, so a shortage lasts.
    pub is_final: bool,
    /// An autoscaler may add nodes, and with them domains.
    pub may_grow: bool,
    /// Only while the placement and the competitors stay as they are.
    pub appraisals: Option<&'a Appraisals>,
    /// The work that is left. Without any, only the quick tests are made.
    pub allowance: &'a Cell<u64>,
}

/// What sets of nodes are worth in shares of a typical node, by the pod's size, its node rules, and the set.
#[derive(Default)]
pub struct Appraisals(RefCell<FxHashMap<AppraisalKey, Appraisal>>);
type AppraisalKey = ([i64; 3], usize, usize, usize);

#[derive(Default, Clone, Copy)]
struct Appraisal {
    usable: u32,
    worth: f64,
    best: f64,
}

/// What becomes of some nodes.
#[derive(PartialEq, Eq, Clone, Copy)]
enum Outlook {
    OneStaysOpen,
    /// None takes the pod, nor will when terminating pods are gone.
    AllShut,
    Unsure,
}

/// Something that a pod asks for and a node can run out of.
#[derive(Clone, Copy)]
enum Resource {
    Standard(usize),
    Scalar(Name),
    /// The volumes of one driver, and how many of them the pod has.
    Attachments(Name, i64),
}

impl Resource {
    fn amount_in(self, size: &Size) -> f64 {
        (match self {
            Self::Standard(at) => size.amounts[at],
            Self::Scalar(name) => size.scalar(name),
            Self::Attachments(..) => size.mounts,
        }) as f64
    }
}

/// Whether where a class can go depends on an earlier choice, or on a volume that others can take.
pub fn has_chancy_disks(scheduler: &Scheduler<'_>, class: ClassId) -> bool {
    scheduler.overlay.claims(class).iter().any(|mount| match &mount.need {
        Need::Unbound(supply) => supply.is_immediate || !supply.volumes.is_empty() || mount.sharers.len() > 1,
        _ => false,
    })
}

impl Count<'_> {
    /// `target` is a daemon's node.
    pub fn room(&self, placement: &mut Placement, target: Option<NodeId>) -> Room {
        let rules = self.scheduler.constraints(self.class);
        if rules.outside_model.is_some() {
            // It is taken to be placed, and the answer says that this is not known.
            return Room::ForAll;
        }
        if self.depends_on_choices(placement) || self.scheduler.refusal_of_all(placement, self.class).is_some() {
            return Room::Unsure;
        }
        let anywhere = |placement: &mut Placement| {
            let nodes = target.as_ref().map_or(&rules.nodes.passing[..], std::slice::from_ref);
            match self.outlook(placement, nodes, None) {
                Outlook::OneStaysOpen => Room::ForAll,
                Outlook::AllShut if self.is_final => Room::Exactly(0),
                _ => Room::Unsure,
            }
        };
        let coarsest = rules.spread.iter().enumerate().min_by_key(|(_, spread)| spread.topology.values.len());
        let (Some((index, spread)), None) = (coarsest, target) else { return anywhere(placement) };
        // Either argument is sound. The one that is likelier to hold goes first.
        let is_fine_grained = spread.topology.values.len() > 16;
        let first = if is_fine_grained { anywhere(placement) } else { self.room_by_domain(placement, index, spread) };
        match first {
            Room::Unsure if is_fine_grained => self.room_by_domain(placement, index, spread),
            Room::Unsure => anywhere(placement),
            settled => settled,
        }
    }

    /// Whether the nodes that suit it depend on where some pod or disk goes first.
    fn depends_on_choices(&self, placement: &Placement) -> bool {
        let competitors = self.competitors;
        let is_fickle = |other: &ClassId| {
            competitors.count(*other) > 0 || competitors.may_be_preempted(*other) || (self.is_unsettled)(*other)
        };
        let mut new_claims = volume_binding::unbound(self.scheduler, placement, self.class);
        let comes_twice = competitors.count(self.class) > 1 || competitors.may_be_preempted(self.class);
        has_chancy_disks(self.scheduler, self.class)
            || (comes_twice && new_claims.any(|(mount, _)| !mount.is_ephemeral))
            || self.scheduler.constraints(self.class).pods.companions.iter().any(is_fickle)
    }

    /// A spread constraint always lets a pod into the emptiest domain, so it is enough that every domain keeps a node.
    /// A domain that may not holds the floor down, and the others then take pods only up to `maxSkew` above it.
    fn room_by_domain(&self, placement: &mut Placement, index: usize, spread: &Spread) -> Room {
        let rules = &self.scheduler.constraints(self.class).nodes;
        let counts = spread.counts(placement, rules);
        let mut domains: SmallVec<[usize; 8]> = spread.eligible_domains(placement, rules).collect();
        let is_yet_to_come = |domain: usize| {
            !domains.contains(&domain)
                && spread.topology.members[domain].iter().any(|node| placement.state(*node) == NodeState::Absent)
        };
        let may_gain_domain = self.may_grow && (0..spread.topology.values.len()).any(is_yet_to_come);
        let mut floor = (domains.len() < spread.min_domains || may_gain_domain).then_some(0);
        domains.sort_by_key(|domain| counts.in_domain(*domain));

        let mut open = SmallVec::<[usize; 8]>::new();
        for domain in domains {
            let count = counts.in_domain(domain);
            if floor.is_some_and(|floor| count >= floor + spread.max_skew) {
                break;
            }
            match self.outlook(placement, &spread.topology.members[domain], Some(index)) {
                Outlook::OneStaysOpen => open.push(domain),
                Outlook::AllShut if self.is_final => floor = floor.or(Some(count)),
                Outlook::Unsure if self.is_final => return Room::Unsure,
                _ => floor = Some(0),
            }
        }
        let Some(floor) = floor else { return Room::ForAll };
        let places: u64 = open.iter().map(|at| (floor + spread.max_skew - counts.in_domain(*at)).max(0) as u64).sum();
        let ahead = self.competitors.ahead_of(placement, self.class, &spread.classes, None);
        if ahead < places {
            return Room::ForAll;
        }
        let is_alone = ahead + 1 == self.competitors.count(self.class);
        if self.is_final && spread.counts_itself && is_alone && !spread.classes.is_empty() {
            return Room::Exactly(places as u32);
        }
        if places == 0 || self.is_final {
            return Room::Unsure;
        }
        // Pods that their disks hold in other domains take none of these places.
        let nodes = self.set_of(open.iter().flat_map(|domain| &spread.topology.members[*domain]));
        let ahead = self.competitors.ahead_of(placement, self.class, &spread.classes, Some(&nodes));
        if ahead < places { Room::ForAll } else { Room::Unsure }
    }

    fn set_of<'n>(&self, nodes: impl IntoIterator<Item = &'n NodeId>) -> FixedBitSet {
        let mut set = FixedBitSet::with_capacity(self.scheduler.nodes().count());
        set.extend(nodes.into_iter().map(|node| node.index()));
        set
    }

    /// Hard spread constraints but the one at `exempt` are taken at their strictest, with a floor of 0, and each pod
    /// that they count as one that shuts its domain.
    fn outlook(&self, placement: &mut Placement, nodes: &[NodeId], exempt: Option<usize>) -> Outlook {
        let rules = self.scheduler.constraints(self.class);
        let strict = rules.spread.iter().enumerate().filter(|(at, _)| Some(*at) != exempt).map(|(_, spread)| spread);
        let counted: SmallVec<[(&Spread, PerDomain<'_, i32>); 2]> =
            strict.clone().map(|spread| (spread, spread.counts(placement, &rules.nodes))).collect();
        let has_place = |node: &NodeId| {
            rules.spread.iter().all(|spread| spread.topology.domain(*node).is_some())
                && counted
                    .iter()
                    .all(|(spread, counts)| counts.at(*node) + i32::from(spread.counts_itself) <= spread.max_skew)
        };
        let repellers: SmallVec<[Repellers<'_>; 4]> = (rules.pods.repulsions.iter())
            .map(|rule| (Some(&*rule.topology), &rule.classes))
            .chain(strict.map(|spread| (Some(&*spread.topology), &spread.classes)))
            .chain([(None, &rules.port_rivals), (None, &rules.disk_rivals)])
            .map(|(topology, classes)| (topology, self.competitors.ahead_of(placement, self.class, classes, None)))
            .filter(|(_, pods)| *pods > 0)
            .collect();
        if counted.is_empty()
            && let Some(outlook) = self.appraise(placement, nodes, &repellers)
        {
            return outlook;
        }

        // On a roomy cluster a few nodes are enough, so they are looked at in growing batches.
        let resources = self.resources();
        let mut open = Vec::new();
        let mut slacks = Vec::new();
        let mut batch = 6 + repellers.iter().map(|(_, pods)| 2 * *pods as usize).sum::<usize>();
        let mut rest = nodes;
        while !rest.is_empty() {
            let (next, later) = rest.split_at(batch.min(rest.len()));
            self.charge(10 + next.len());
            let allowed = next.iter().copied().filter(has_place).collect();
            open.reserve(next.len());
            slacks.reserve(next.len());
            for node in self.scheduler.fitting_but_for_room(placement, self.class, allowed) {
                if let Some(slack) = self.slack(placement, node, &resources) {
                    open.push(node);
                    slacks.push(slack);
                }
            }
            if self.outlasts_all(&Contest { nodes: &open, slacks: &slacks, repellers: &repellers }, &resources) {
                return Outlook::OneStaysOpen;
            }
            rest = later;
            batch *= 3;
        }
        if !open.is_empty() {
            let contest = Contest { nodes: &open, slacks: &slacks, repellers: &repellers };
            return if self.outlasts_those_near(&contest, &resources) {
                Outlook::OneStaysOpen
            } else {
                Outlook::Unsure
            };
        }
        let frees_up = |node: &NodeId| {
            rules.nodes.passes(*node)
                && !rules.nodes.shuns(placement.state(*node))
                && placement.residents(*node).iter().any(Resident::is_terminating)
        };
        // A bound on attachments can show that there is room, but not that there is none.
        let is_exact = counted.is_empty() && !self.scheduler.has_attach_limits(self.class);
        if is_exact && !nodes.iter().any(frees_up) { Outlook::AllShut } else { Outlook::Unsure }
    }

    fn charge(&self, work: usize) {
        self.allowance.set(self.allowance.get().saturating_sub(work as u64));
    }

    fn resources(&self) -> SmallVec<[Resource; 4]> {
        let demand = &self.scheduler.class(self.class).demand;
        let wanted = demand.with_pod();
        let mut all: SmallVec<_> = (0..=PODS).filter(|at| wanted[*at] > 0).map(Resource::Standard).collect();
        all.extend(demand.scalars.iter().map(|(name, _)| Resource::Scalar(*name)));
        if self.scheduler.has_attach_limits(self.class) {
            let drivers = || self.scheduler.overlay.claims(self.class).iter().filter_map(|mount| mount.driver);
            all.extend(drivers().map(|driver| Resource::Attachments(driver, drivers().count() as i64)));
        }
        all
    }

    /// Competitors below this priority are not in its way.
    fn ignores_below(&self) -> i32 {
        if self.preempts { self.scheduler.class(self.class).priority } else { i32::MIN }
    }

    /// What the node has left beside the pod and those that stay there; `None` if the pod does not fit.
    fn slack(&self, placement: &Placement, node: NodeId, resources: &[Resource]) -> Option<Vector> {
        let nodes = self.scheduler.nodes();
        let demand = &self.scheduler.class(self.class).demand;
        let used = match self.competitors.threat {
            None => placement.usage[node].amounts,
            Some(threat) => placement.used_from(node, threat.max(self.ignores_below())),
        };
        let left = |resource: &Resource| match *resource {
            Resource::Standard(at) => {
                nodes.allocatable[node][at].saturating_sub(used[at]).saturating_sub(demand.with_pod()[at])
            }
            Resource::Scalar(name) => {
                let taken =
                    placement.residents(node).iter().map(|pod| self.scheduler.class(pod.class).demand.scalar(name));
                nodes.scalar(node, name) - taken.fold(0, i64::saturating_add) - demand.scalar(name)
            }
            Resource::Attachments(driver, own) => {
                self.scheduler.attach_limits().headroom(placement, node, driver).map_or(1 << 40, |room| room - own)
            }
        };
        let mut slack = Vector::new();
        for resource in resources {
            slack.push(Some(left(resource)).filter(|left| *left >= 0)? as f64);
        }
        Some(slack)
    }

    /// The quick test, against all competitors in brief.
    fn outlasts_all(&self, contest: &Contest<'_>, resources: &[Resource]) -> bool {
        let competitors = self.competitors;
        if competitors.threat.is_some() {
            return false;
        }
        let largest = resources.iter().map(|resource| resource.amount_in(&competitors.largest)).collect();
        let (worth, shut) = contest.worth_in_pods(&largest);
        // A pod that shuts a domain is in that domain, and fills no node that is left. One that shuts none leaves a
        // domain that it takes at least one pod to fill.
        let own = u64::from(competitors.includes_waiting(self.class));
        if worth > competitors.pods.saturating_sub(own + shut) as f64 {
            return true;
        }
        self.typical_prices(resources)
            .is_some_and(|prices| contest.worth_at(&prices) > competitors.shares * MARGIN + (MARGIN - 1.0))
    }

    /// At which a typical node is worth 1; `None` when the pod needs more than the standard resources.
    fn typical_prices(&self, resources: &[Resource]) -> Option<Vector> {
        let price = |resource: &Resource| match resource {
            Resource::Standard(at) => Some(1.0 / self.competitors.typical_node[*at]),
            _ => None,
        };
        resources.iter().map(price).collect()
    }

    /// The thorough test, against only those that can come to these nodes and that the pod cannot preempt.
    fn outlasts_those_near(&self, contest: &Contest<'_>, resources: &[Resource]) -> bool {
        if self.allowance.get() == 0 {
            return false;
        }
        let nodes = self.set_of(contest.nodes);
        let size_of = |size: &Size| resources.iter().map(|resource| resource.amount_in(size)).collect::<Vector>();
        let in_the_way = self.competitors.loads().filter(|load| load.priority >= self.ignores_below());
        let mut near: Vec<_> = in_the_way
            .filter(|load| load.may_come_to(&nodes))
            .map(|load| (size_of(&load.size), load.pods as f64))
            .collect();
        self.charge(3 * self.competitors.loads().count());
        if self.competitors.includes_waiting(self.class) {
            // The pod is one of them, and does not compete with itself.
            near.push((size_of(&Size::of([self.scheduler.class(self.class)])), -1.0));
        }

        let largest =
            (0..resources.len()).map(|at| near.iter().map(|(size, _)| size[at]).fold(0.0, f64::max)).collect();
        if contest.worth_in_pods(&largest).0 > near.iter().map(|(_, pods)| pods).sum::<f64>().max(0.0) {
            return true;
        }
        let price = |(at, resource): (usize, &Resource)| match resource {
            Resource::Standard(standard) => 1.0 / self.competitors.typical_node[*standard],
            _ => 1.0 / contest.slacks[0][at].max(1.0),
        };
        let (stays_open, tries) = contest.stays_open(&near, resources.iter().enumerate().map(price).collect());
        self.charge(tries * (contest.nodes.len() + near.len()) / 4);
        stays_open
    }

    /// A shortcut for the loss of a zone, where thousands of classes ask about the same nodes. Every repelling pod, there
    /// or to come, is taken to shut a node as good as the best.
    fn appraise(&self, placement: &Placement, nodes: &[NodeId], repellers: &[Repellers<'_>]) -> Option<Outlook> {
        let appraisals = self.appraisals?;
        let class = self.scheduler.class(self.class);
        let rules = self.scheduler.constraints(self.class);
        let is_whole_domain = |spread: &Spread| {
            spread
                .topology
                .domain(nodes[0])
                .is_some_and(|domain| std::ptr::eq(&spread.topology.members[domain][..], nodes))
        };
        let is_plain = class.mount_count == 0
            && class.host_ports.is_empty()
            && rules.pods.together_in.is_empty()
            && !nodes.is_empty()
            && rules.spread.iter().all(is_whole_domain)
            && rules.pods.repulsions.iter().all(|rule| rule.topology.is_per_node());
        if !is_plain {
            return None;
        }
        let resources = self.resources();
        let prices = self.typical_prices(&resources)?;
        let key = (class.demand.amounts, Arc::as_ptr(&rules.nodes).addr(), nodes.as_ptr().addr(), nodes.len());
        let Appraisal { usable, worth, best } = *appraisals.0.borrow_mut().entry(key).or_insert_with(|| {
            let mut found = Appraisal::default();
            for &node in
                nodes.iter().filter(|node| rules.nodes.passes(**node) && !rules.nodes.shuns(placement.state(**node)))
            {
                let slacks = self.slack(placement, node, &resources).unwrap_or_default();
                let worth =
                    slacks.iter().zip(&prices).map(|(slack, price)| slack * price).reduce(f64::min).unwrap_or(0.0);
                found = Appraisal { usable: found.usable + 1, worth: found.worth + worth, best: found.best.max(worth) };
            }
            found
        });
        if usable == 0 {
            return Some(Outlook::AllShut);
        }
        let present: usize = rules.pods.repulsions.iter().map(|rule| placement.pods_of(&rule.classes).count()).sum();
        let shut = present as u64 + repellers.iter().map(|(_, pods)| pods).sum::<u64>();
        (worth - shut as f64 * best > self.competitors.shares * MARGIN).then_some(Outlook::OneStaysOpen)
    }
}
