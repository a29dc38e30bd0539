//! PodTopologySpread. A hard constraint lets a pod into a domain when
//!
//! ```text
//! matching pods there + 1 if the pod itself matches - the floor <= maxSkew
//! ```
//!
//! where the floor is the fewest matching pods in any eligible domain, or 0 with fewer such domains than `minDomains`.

use std::hash::BuildHasher;
use std::sync::Arc;

use objects::api::{HOSTNAME_LABEL, LabelSelector, Operator, Requirement, SpreadConstraint};
use objects::workload::Kind;
use rustc_hash::FxBuildHasher;

use super::node_rules::NodeRules;
use crate::cluster::{Class, ClassId, Counting, NodeId, NodeState, PerDomain, Placement, Resident, Topology};
use crate::scheduler::context::Context;
use crate::scheduler::profile::Plugin;
use crate::scheduler::reason::Reason;
use crate::scheduler::sieve::Sieve;
use crate::scheduler::tally::Tally;

#[derive(Debug)]
pub struct Spread {
    /// Its place in the pod's list; `None` for one of the scheduler's defaults.
    pub index: Option<usize>,
    pub topology: Arc<Topology>,
    /// The classes that it counts, sorted.
    pub classes: Vec<ClassId>,
    pub counts_itself: bool,
    pub max_skew: i32,
    pub min_domains: usize,
    honors_affinity: bool,
    /// A daemon's affinity names its node, which is then the only one that counts.
    is_pinned: bool,
    pub honors_taints: bool,
    /// The topologies in which a node must have a place to count at all.
    required: Vec<Arc<Topology>>,
    /// The same for two constraints that count the same pods.
    identity: u64,
}

/// A class's hard constraints, or its soft ones.
pub fn constraints(context: &Context<'_>, id: ClassId, hard: bool) -> Vec<Spread> {
    let class = context.class(id);
    let settings = context.settings(id);
    let is_default = class.spec.topology_spread_constraints.is_empty();
    let all = if is_default { &settings.default_spread } else { &class.spec.topology_spread_constraints };
    let wanted = || all.iter().enumerate().filter(|(_, constraint)| constraint.is_hard() == hard);
    let siblings = (is_default && wanted().next().is_some()).then(|| default_selector(context, class));
    if siblings.as_ref().is_some_and(Vec::is_empty) {
        return Vec::new();
    }
    let topology = |constraint: &SpreadConstraint| context.nodes().topology(constraint.topology_key);
    let is_lenient = is_default && settings.default_spread_is_builtin;
    let build = |(index, constraint): (usize, &SpreadConstraint)| {
        let selector = siblings.clone().or_else(|| own_selector(class, constraint));
        let counted = selector.as_ref().filter(|requirements| !requirements.is_empty());
        let mut spread = Spread {
            identity: 0,
            index: (!is_default).then_some(index),
            topology: topology(constraint),
            classes: counted.map_or_else(Vec::new, |requirements| {
                context.overlay.classes.select(Some(class.namespace), requirements)
            }),
            counts_itself: selector.is_some_and(|all| all.iter().all(|requirement| requirement.matches(&class.labels))),
            max_skew: constraint.max_skew.clamp(1, 1 << 20),
            min_domains: constraint.min_domains.unwrap_or(1).max(1) as usize,
            honors_affinity: constraint.node_affinity_policy.is_none_or(|policy| policy == "Honor"),
            is_pinned: class.is_daemon && constraint.node_affinity_policy.is_none_or(|policy| policy == "Honor"),
            honors_taints: constraint.node_taints_policy.is_some_and(|policy| policy == "Honor"),
            required: wanted().filter(|_| !is_lenient).map(|(_, constraint)| topology(constraint)).collect(),
        };
        let required: Vec<_> = spread.required.iter().map(|topology| topology.key).collect();
        let policies = (spread.honors_affinity, spread.honors_taints);
        spread.identity = FxBuildHasher.hash_one((constraint.topology_key, &spread.classes, policies, required));
        spread
    };
    wanted().map(build).collect()
}

fn own_selector(class: &Class, constraint: &SpreadConstraint) -> Option<Vec<Requirement>> {
    let mut requirements = constraint.label_selector.as_ref()?.requirements();
    requirements.extend(
        constraint
            .match_label_keys
            .iter()
            .filter_map(|&key| Some(Requirement { key, operator: Operator::In, values: vec![class.labels.get(key)?] })),
    );
    Some(requirements)
}

/// The pods that share this one's Services and its ReplicaSet, StatefulSet or ReplicationController.
fn default_selector(context: &Context<'_>, class: &Class) -> Vec<Requirement> {
    #[derive(serde::Deserialize)]
    struct Selecting<T> {
        spec: Selector<T>,
    }
    #[derive(serde::Deserialize)]
    struct Selector<T> {
        selector: T,
    }
    let of_controller = class.controller_selector.clone().or_else(|| {
        let controller = class.controller?;
        let store = context.overlay.store();
        let selector = match Kind::of(&controller)? {
            Kind::ReplicaSet | Kind::StatefulSet => store.get::<Selecting<_>>(&controller)?.spec.selector,
            Kind::ReplicationController => LabelSelector::of(store.get::<Selecting<_>>(&controller)?.spec.selector),
            _ => return None,
        };
        Some(selector.requirements())
    });
    let of_services =
        context.overlay.services(class).into_iter().flat_map(|s| LabelSelector::of(s.spec.selector).requirements());
    of_services.chain(of_controller.into_iter().flatten()).collect()
}

impl Spread {
    /// Whether the node, and the pods on it, count.
    #[inline]
    pub fn is_eligible(&self, placement: &Placement, rules: &NodeRules, node: NodeId) -> bool {
        let state = placement.state(node);
        state != NodeState::Absent
            && (!self.honors_affinity || rules.selected[node])
            && (!self.honors_taints || (rules.tolerated[node] && !rules.shuns(state)))
            && self.has_labels(node)
    }

    fn has_labels(&self, node: NodeId) -> bool {
        self.required.iter().all(|topology| topology.domain(node).is_some())
    }

    pub fn eligible_domains<'a>(
        &'a self,
        placement: &'a Placement,
        rules: &'a NodeRules,
    ) -> impl Iterator<Item = usize> + 'a {
        let members = &self.topology.members;
        (0..members.len()).filter(move |at| members[*at].iter().any(|node| self.is_eligible(placement, rules, *node)))
    }

    /// The matching pods in each domain.
    pub fn counts(&self, placement: &Placement, rules: &NodeRules) -> PerDomain<'_, i32> {
        let rule = self.identity ^ std::ptr::from_ref(rules).addr() as u64;
        let counting = self.counting(rule, self.topology.values.len() + 1);
        let place_of = |node| self.is_eligible(placement, rules, node).then(|| self.topology.place(node));
        PerDomain::of_places(&self.topology, placement.count(counting, place_of))
    }

    fn counting(&self, rule: u64, size: usize) -> Counting<'_> {
        Counting { rule, classes: &self.classes, includes_terminating: false, size }
    }

    /// The count that skew is measured from.
    pub fn floor(&self, placement: &Placement, rules: &NodeRules, counts: &PerDomain<'_, i32>) -> i32 {
        let mut domains = 0;
        let mut floor = i32::MAX;
        for domain in self.eligible_domains(placement, rules) {
            domains += 1;
            floor = floor.min(counts.in_domain(domain));
            if floor == 0 {
                break;
            }
        }
        if domains < self.min_domains { 0 } else { floor }
    }

    /// For a daemon, whose node is the only eligible one and so is its own floor.
    fn allows_pinned(&self, placement: &Placement, node: NodeId) -> bool {
        let is_counted = |pod: &&Resident| !pod.is_terminating() && self.classes.binary_search(&pod.class).is_ok();
        let matching = placement.residents(node).iter().filter(is_counted).count() as i32;
        let floor = if self.min_domains == 1 { matching } else { 0 };
        self.topology.domain(node).is_some() && matching + i32::from(self.counts_itself) - floor <= self.max_skew
    }
}

pub fn filter(placement: &Placement, rules: &NodeRules, spreads: &[Spread], sieve: &mut Sieve<'_>) {
    for (index, spread) in spreads.iter().enumerate() {
        if sieve.refused.is_some() && !spread.topology.has_every_node() {
            sieve.keep(Reason::SpreadLabel(index), |node| spread.topology.domain(node).is_some());
        }
        if spread.is_pinned {
            sieve.keep(Reason::Spread(index), |node| spread.allows_pinned(placement, node));
            continue;
        }
        let matching = spread.counts(placement, rules);
        let floor = spread.floor(placement, rules, &matching);
        let most = floor + spread.max_skew - i32::from(spread.counts_itself);
        let matching = matching.or_unlabelled(i32::MAX);
        sieve.keep(Reason::Spread(index), |node| matching.at(node) <= most);
    }
}

pub fn score(placement: &Placement, rules: &NodeRules, spreads: &[Spread], nodes: &[NodeId], tally: &mut Tally<'_>) {
    let Some(first) = spreads.first() else { return };
    let is_scored = |node: &NodeId| first.has_labels(*node);
    let filtered: Option<Vec<_>> =
        (!nodes.iter().all(is_scored)).then(|| nodes.iter().copied().filter(is_scored).collect());
    let scored = filtered.as_deref().unwrap_or(nodes);

    let mut crowding = vec![0.0; scored.len()];
    for spread in spreads {
        add_crowding(placement, rules, spread, scored, &mut crowding);
    }
    let rounded: Vec<i32> = crowding.iter().map(|sum| (sum + 0.5) as i32).collect();
    let (least, most) = rounded.iter().fold((i32::MAX, 0), |(least, most), raw| (least.min(*raw), most.max(*raw)));
    let normalise = |raw: i32| match i64::from(most) {
        0 => 100,
        most => (100 * (most + i64::from(least) - i64::from(raw)) / most) as i32,
    };
    // There are few distinct values, and a division for each node would be most of the cost.
    let table: Vec<i32> = (least..=most).take(nodes.len()).map(normalise).collect();
    let mut scores =
        rounded.iter().map(|raw| table.get((raw - least) as usize).copied().unwrap_or_else(|| normalise(*raw)));
    match filtered {
        None => tally.add(Plugin::PodTopologySpread, scores),
        Some(_) => {
            let or_nothing = |node| if is_scored(node) { scores.next().unwrap_or(0) } else { 0 };
            tally.add(Plugin::PodTopologySpread, nodes.iter().map(or_nothing));
        }
    }
}

fn add_crowding(placement: &Placement, rules: &NodeRules, spread: &Spread, nodes: &[NodeId], crowding: &mut [f64]) {
    let topology = &*spread.topology;
    let slack = f64::from(spread.max_skew - 1);
    if topology.key == HOSTNAME_LABEL {
        let counting = spread.counting(spread.identity, placement.states.len());
        let counts = placement.count(counting, |node| Some(node.index()));
        let weight = ((nodes.len() + 2) as f64).ln();
        for (sum, &node) in crowding.iter_mut().zip(nodes) {
            if topology.domain(node).is_some() {
                *sum += f64::from(counts[node]) * weight + slack;
            }
        }
        return;
    }
    let mut seen = PerDomain::filled(topology, false);
    for node in nodes {
        seen.set_at(*node, true);
    }
    let weight = ((seen.all().iter().filter(|seen| **seen).count() + 2) as f64).ln();
    let by_domain = spread.counts(placement, rules).map(|count| f64::from(count) * weight + slack).or_unlabelled(0.0);
    for (sum, node) in crowding.iter_mut().zip(nodes) {
        *sum += by_domain.at(*node);
    }
}
