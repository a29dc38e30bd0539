//! NodeUnschedulable, NodeName, TaintToleration and NodeAffinity. No pod on a node can change their answer, so it is
//! worked out once for all the classes that have the same rules.

use fixedbitset::FixedBitSet;
use objects::api::{Effect, Labels, NodeAffinity, NodeSelector, Operator, PodSpec, Taint, Toleration};
use objects::{Name, name};

use crate::cluster::{ClassId, NodeId, NodeState, Nodes, Placement};
use crate::scheduler::context::Context;
use crate::scheduler::profile::Plugin;
use crate::scheduler::reason::Reason;
use crate::scheduler::sieve::{Applicant, Sieve};
use crate::scheduler::tally::Tally;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct NodeRulesKey(Option<Name>, Labels, NodeAffinity, Vec<Toleration>);

impl NodeRulesKey {
    pub fn of(spec: &PodSpec) -> Self {
        Self(spec.node_name, spec.node_selector.clone(), node_affinity(spec), spec.tolerations.clone())
    }
}

fn node_affinity(spec: &PodSpec) -> NodeAffinity {
    spec.affinity.as_ref().map(|affinity| affinity.node_affinity.clone()).unwrap_or_default()
}

#[derive(Debug)]
pub struct NodeRules {
    /// The nodes that pass all four filters, as a list and as a set.
    pub passing: Vec<NodeId>,
    passes: FixedBitSet,
    /// Those that the node selector and affinity accept, and those with no taint that keeps the pod off.
    pub selected: FixedBitSet,
    pub tolerated: FixedBitSet,
    /// When the affinity names its nodes, no others are looked at.
    pub named: Option<Vec<Name>>,
    pub tolerates_cordon: bool,
    pub tolerates_loss: bool,
    /// By node, or empty when all are zero: untolerated PreferNoSchedule taints, and matching preferred weights.
    pub dislikes: Vec<i32>,
    pub likes: Vec<i32>,
}

fn condition_taint(condition: &str, effect: Effect) -> Taint {
    Taint { key: name(&format!("node.kubernetes.io/{condition}")), value: Name::default(), effect }
}

fn loss_taints() -> [Taint; 2] {
    [Effect::NoSchedule, Effect::NoExecute].map(|effect| condition_taint("unreachable", effect))
}

fn keeps_off(spec: &PodSpec, taint: &Taint) -> bool {
    taint.effect != Effect::PreferNoSchedule && !spec.tolerates(taint)
}

impl NodeRules {
    pub fn of(nodes: &Nodes, spec: &PodSpec) -> Self {
        let affinity = node_affinity(spec);
        let set_of = |holds: &dyn Fn(NodeId) -> bool| {
            let mut set = FixedBitSet::with_capacity(nodes.count());
            set.extend(nodes.ids().filter(|id| holds(*id)).map(NodeId::index));
            set
        };
        let scores = |score: &dyn Fn(&objects::api::Node) -> i32| {
            let all: Vec<_> = nodes.ids().map(|id| score(nodes.get(id))).collect();
            if all.iter().all(|score| *score == 0) { Vec::new() } else { all }
        };
        let tolerates_cordon = spec.tolerates(&condition_taint("unschedulable", Effect::NoSchedule));
        let selected = set_of(&|id| spec.selects_node(nodes.get(id).name(), &nodes.get(id).metadata.labels));
        let tolerated = set_of(&|id| !nodes.get(id).spec.taints.iter().any(|taint| keeps_off(spec, taint)));
        let passes = set_of(&|id| {
            let node = nodes.get(id);
            selected[id]
                && match spec.node_name {
                    // The scheduler never sees such a pod, and the kubelet heeds only NoExecute.
                    Some(wanted) => {
                        wanted == node.name()
                            && node.spec.taints.iter().all(|t| t.effect != Effect::NoExecute || spec.tolerates(t))
                    }
                    None => tolerated[id] && (tolerates_cordon || !node.spec.unschedulable),
                }
        });
        let dislikes = scores(&|node| {
            node.spec
                .taints
                .iter()
                .filter(|taint| taint.effect == Effect::PreferNoSchedule && !spec.tolerates(taint))
                .count() as i32
        });
        let likes = scores(&|node| {
            let matching =
                affinity.preferred.iter().filter(|term| term.preference.matches(node.name(), &node.metadata.labels));
            matching.map(|term| term.weight.clamp(0, 100)).sum()
        });
        Self {
            passing: passes.ones().map(NodeId::new).collect(),
            passes,
            selected,
            tolerated,
            named: affinity.required.as_ref().and_then(named_nodes),
            tolerates_cordon: tolerates_cordon || spec.node_name.is_some(),
            tolerates_loss: loss_taints().iter().all(|taint| spec.tolerates(taint)),
            dislikes,
            likes,
        }
    }

    pub fn passes(&self, node: NodeId) -> bool {
        self.passes.contains(node.index())
    }

    /// Whether what a run has done to a node keeps the pod off it.
    pub fn shuns(&self, state: NodeState) -> bool {
        match state {
            NodeState::Present => false,
            NodeState::Cordoned | NodeState::Draining => !self.tolerates_cordon,
            NodeState::Lost => !self.tolerates_loss,
            NodeState::Absent => true,
        }
    }
}

/// The names that the terms allow between them, if each term lists names.
fn named_nodes(selector: &NodeSelector) -> Option<Vec<Name>> {
    let mut names = Vec::new();
    for term in &selector.node_selector_terms {
        let mut lists =
            term.match_fields.iter().filter(|field| field.operator == Operator::In).map(|field| &field.values);
        let first = lists.next()?;
        names.extend(first.iter().filter(|name| lists.clone().all(|list| list.contains(name))));
    }
    (!selector.node_selector_terms.is_empty()).then_some(names)
}

pub fn filter_disturbed(placement: &Placement, rules: &NodeRules, sieve: &mut Sieve<'_>) {
    if placement.disturbed > 0 {
        sieve.keep(Reason::Unschedulable, |node| !rules.shuns(placement.states[node]));
    }
}

/// The same verdicts as [`NodeRules::passes`] and [`filter_disturbed`], plugin by plugin.
pub fn explain(context: &Context<'_>, rules: &NodeRules, placement: &Placement, pod: Applicant, sieve: &mut Sieve<'_>) {
    let nodes = context.nodes();
    let is_cordoned = |id| {
        nodes.get(id).spec.unschedulable || matches!(placement.state(id), NodeState::Cordoned | NodeState::Draining)
    };
    // Where every node passes, only what a run has done to one can refuse it.
    if rules.passing.len() == nodes.count() && pod.target.is_none() && !rules.tolerates_cordon {
        let is_open = |id| !matches!(placement.state(id), NodeState::Cordoned | NodeState::Draining);
        sieve.keep(Reason::Unschedulable, is_open);
        return sieve.keep(Reason::Taint, |id| !rules.shuns(placement.state(id)));
    }
    let is_named = |id| rules.named.as_ref().is_none_or(|names| names.contains(&nodes.get(id).name()));
    let wanted = context.class(pod.class).spec.node_name;
    if rules.named.is_some() || pod.target.is_some() {
        sieve.keep(Reason::NotNamed, |id| is_named(id) && pod.target.is_none_or(|target| target == id));
    }
    sieve.keep(Reason::Unschedulable, |id| rules.tolerates_cordon || !is_cordoned(id));
    sieve.keep(Reason::NodeName, |id| wanted.is_none_or(|wanted| wanted == nodes.get(id).name()));
    sieve.keep(Reason::Taint, |id| (rules.tolerated[id] || rules.passes(id)) && !rules.shuns(placement.state(id)));
    sieve.keep(Reason::NodeAffinity, |id| rules.selected[id]);
}

/// The first taint that keeps the pod off the node.
pub fn untolerated(context: &Context<'_>, placement: &Placement, class: ClassId, node: NodeId) -> Option<Taint> {
    let of_loss = (placement.state(node) == NodeState::Lost).then(loss_taints);
    let taints = context.nodes().get(node).spec.taints.iter().copied().chain(of_loss.into_iter().flatten());
    taints.into_iter().find(|taint| keeps_off(&context.class(class).spec, taint))
}

pub fn score(rules: &NodeRules, nodes: &[NodeId], tally: &mut Tally<'_>) {
    let shares = |raw: &'_ [i32]| -> Vec<i32> {
        let of = |node: &NodeId| raw.get(node.index()).copied().unwrap_or(0);
        let top = nodes.iter().map(of).max().unwrap_or(0).max(1);
        nodes.iter().map(|node| 100 * of(node) / top).collect()
    };
    // An equal score for every node matters only to someone reading the table.
    if !rules.dislikes.is_empty() || tally.by_plugin.is_some() {
        tally.add(Plugin::TaintToleration, shares(&rules.dislikes).into_iter().map(|share| 100 - share));
    }
    if !rules.likes.is_empty() {
        tally.add(Plugin::NodeAffinity, shares(&rules.likes).into_iter());
    }
}
