//! PodTopologySpread.

use std::sync::Arc;

use objects::api::{HOSTNAME_LABEL, LabelSelector, Operator, Requirement, SpreadConstraint};

use super::node_rules::NodeRules;
use crate::model::{Board, Class, ClassId, NO_DOMAIN, NodeId, NodeState, Scene, Standing, Topology};
use crate::scheduler::profile::Plugin;
use crate::scheduler::{Constraints, Reason, Sieve, Tally};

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
}

/// A class's hard constraints, or its soft ones.
pub fn constraints(scene: &Scene<'_>, id: ClassId, hard: bool) -> Vec<Spread> {
    let class = scene.class(id);
    let settings = scene.twin.profile.settings(&class.spec);
    let is_default = class.spec.topology_spread_constraints.is_empty();
    let all = if is_default { &settings.default_spread } else { &class.spec.topology_spread_constraints };
    let wanted = || all.iter().enumerate().filter(|(_, constraint)| constraint.is_hard() == hard);
    let siblings = (is_default && wanted().next().is_some()).then(|| default_selector(scene, class));
    if siblings.as_ref().is_some_and(Vec::is_empty) {
        return Vec::new();
    }
    let topology = |constraint: &SpreadConstraint| scene.nodes().topology(constraint.topology_key);
    let is_lenient = is_default && settings.default_spread_is_builtin;
    let build = |(index, constraint): (usize, &SpreadConstraint)| {
        let selector = siblings.clone().or_else(|| own_selector(class, constraint));
        let counted = selector.as_ref().filter(|requirements| !requirements.is_empty());
        Spread {
            index: (!is_default).then_some(index),
            topology: topology(constraint),
            classes: counted.map_or_else(Vec::new, |requirements| scene.select(Some(class.namespace), requirements)),
            counts_itself: selector.is_some_and(|all| all.iter().all(|requirement| requirement.matches(&class.labels))),
            max_skew: constraint.max_skew.clamp(1, 1 << 20),
            min_domains: constraint.min_domains.unwrap_or(1).max(1) as usize,
            honors_affinity: constraint.node_affinity_policy.is_none_or(|policy| policy == "Honor"),
            is_pinned: class.is_daemon && constraint.node_affinity_policy.is_none_or(|policy| policy == "Honor"),
            honors_taints: constraint.node_taints_policy.is_some_and(|policy| policy == "Honor"),
            required: wanted().filter(|_| !is_lenient).map(|(_, constraint)| topology(constraint)).collect(),
        }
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
fn default_selector(scene: &Scene<'_>, class: &Class) -> Vec<Requirement> {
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
        let selector = match controller.qualified_kind().as_str() {
            "ReplicaSet.apps" | "StatefulSet.apps" => scene.world.get::<Selecting<_>>(&controller)?.spec.selector,
            "ReplicationController" => LabelSelector::of(scene.world.get::<Selecting<_>>(&controller)?.spec.selector),
            _ => return None,
        };
        Some(selector.requirements())
    });
    let of_services = scene.services(class).into_iter().flat_map(|s| LabelSelector::of(s.spec.selector).requirements());
    of_services.chain(of_controller.into_iter().flatten()).collect()
}

impl Spread {
    /// Whether the node, and the pods on it, count.
    pub fn is_eligible(&self, board: &Board, rules: &NodeRules, node: NodeId) -> bool {
        let (at, state) = (node as usize, board.states[node as usize]);
        state != NodeState::Absent
            && (!self.honors_affinity || rules.selected[at])
            && (!self.honors_taints || (rules.tolerated[at] && !rules.shuns(state)))
            && self.required.iter().all(|topology| topology.domain_of[at] != NO_DOMAIN)
    }

    pub fn eligible_domains<'a>(&'a self, board: &'a Board, rules: &'a NodeRules) -> impl Iterator<Item = usize> + 'a {
        let has_eligible = move |members: &[NodeId]| members.iter().any(|node| self.is_eligible(board, rules, *node));
        self.topology
            .members
            .iter()
            .enumerate()
            .filter(move |(_, members)| has_eligible(members))
            .map(|(domain, _)| domain)
    }

    /// Pods by domain, and in the last place those on nodes without the label.
    pub fn counts(&self, board: &Board, rules: &NodeRules) -> Vec<i32> {
        let last = self.topology.values.len();
        let mut counts = vec![0; last + 1];
        for pod in board.members(&self.classes) {
            if pod.standing != Standing::Terminating && self.is_eligible(board, rules, pod.node) {
                counts[last.min(self.topology.domain_of[pod.node as usize] as usize)] += 1;
            }
        }
        counts
    }

    /// The count that skew is measured from.
    pub fn floor(&self, board: &Board, rules: &NodeRules, counts: &[i32]) -> i32 {
        let (mut domains, mut floor) = (0, i32::MAX);
        for domain in self.eligible_domains(board, rules) {
            (domains, floor) = (domains + 1, floor.min(counts[domain]));
            if floor == 0 {
                break;
            }
        }
        if domains < self.min_domains { 0 } else { floor }
    }
}

pub fn filter(board: &Board, constraints: &Constraints, sieve: &mut Sieve<'_>) {
    for (index, spread) in constraints.spread.iter().enumerate() {
        let (domain_of, mut counts) = (&spread.topology.domain_of, spread.counts(board, &constraints.nodes));
        let most = spread.floor(board, &constraints.nodes, &counts) + spread.max_skew - i32::from(spread.counts_itself);
        if sieve.refused.is_some() {
            sieve.keep(Reason::SpreadLabel(index), |node| domain_of[node as usize] != NO_DOMAIN);
        }
        if spread.is_pinned {
            let is_counted = |pod: &&crate::model::Resident| {
                pod.standing != Standing::Terminating && spread.classes.binary_search(&pod.class).is_ok()
            };
            let skew =
                |node| board.residents(node).iter().filter(is_counted).count() as i32 + i32::from(spread.counts_itself);
            let passes = |node| {
                domain_of[node as usize] != NO_DOMAIN && (spread.min_domains == 1 || skew(node) <= spread.max_skew)
            };
            sieve.keep(Reason::Spread(index), passes);
            continue;
        }
        let last = counts.len() - 1;
        counts[last] = i32::MAX;
        sieve.keep(Reason::Spread(index), |node| counts[last.min(domain_of[node as usize] as usize)] <= most);
    }
}

pub fn score(board: &Board, rules: &NodeRules, spreads: &[Spread], nodes: &[NodeId], tally: &mut Tally<'_>) {
    let Some(first) = spreads.first() else { return };
    let is_placed =
        |node: &NodeId| first.required.iter().all(|topology| topology.domain_of[*node as usize] != NO_DOMAIN);
    let filtered: Option<Vec<_>> =
        (!nodes.iter().all(is_placed)).then(|| nodes.iter().copied().filter(is_placed).collect());
    let scored = filtered.as_deref().unwrap_or(nodes);

    let mut crowding = vec![0.0; scored.len()];
    spreads.iter().for_each(|spread| add_crowding(board, rules, spread, scored, &mut crowding));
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
            let or_nothing = |node| if is_placed(node) { scores.next().unwrap_or(0) } else { 0 };
            tally.add(Plugin::PodTopologySpread, nodes.iter().map(or_nothing));
        }
    }
}

fn add_crowding(board: &Board, rules: &NodeRules, spread: &Spread, nodes: &[NodeId], crowding: &mut [f64]) {
    let (domain_of, slack) = (&spread.topology.domain_of, f64::from(spread.max_skew - 1));
    if spread.topology.key == HOSTNAME_LABEL {
        let mut counts = vec![0i32; domain_of.len()];
        let counted = board.members(&spread.classes).filter(|pod| pod.standing != Standing::Terminating);
        counted.for_each(|pod| counts[pod.node as usize] += 1);
        let weight = ((nodes.len() + 2) as f64).ln();
        for (sum, &node) in crowding.iter_mut().zip(nodes) {
            if domain_of[node as usize] != NO_DOMAIN {
                *sum += f64::from(counts[node as usize]) * weight + slack;
            }
        }
        return;
    }
    let counts = spread.counts(board, rules);
    let last = counts.len() - 1;
    let slot = |node: &NodeId| last.min(domain_of[*node as usize] as usize);
    let mut seen = vec![false; counts.len()];
    nodes.iter().for_each(|node| seen[slot(node)] = true);
    let weight = ((seen.iter().filter(|seen| **seen).count() + 2) as f64).ln();
    let mut by_domain: Vec<f64> = counts.iter().map(|count| f64::from(*count) * weight + slack).collect();
    by_domain[last] = 0.0;
    crowding.iter_mut().zip(nodes).for_each(|(sum, node)| *sum += by_domain[slot(node)]);
}
