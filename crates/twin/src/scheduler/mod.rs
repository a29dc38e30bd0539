//! kube-scheduler's default profile: filters and scores in upstream's order, with its arithmetic and its words.
//!
//! What a class needs is worked out once, as [`Constraints`] and [`Preferences`], whose selectors are already lists
//! of classes. Placing a pod then walks the nodes and the pods of those classes, never all pods.

mod plugins;
pub mod preemption;
mod profile;
mod profile_fields;
mod reason;

use objects::api::PodSpec;

pub use plugins::inter_pod_affinity::PodRules;
pub use plugins::node_resources::{ResourceCache, shortages};
pub use plugins::node_rules::{NodeRules, NodeRulesKey, untolerated};
pub use plugins::topology_spread::Spread;
pub use plugins::volume_limits::AttachLimits;
pub use plugins::volumes::{Mount, Mounts, Need, default_storage_class};
pub use plugins::{node_ports, volume_binding};
pub use profile::Profile;
pub use reason::{Diagnosis, Reason};

use crate::model::{Board, ClassId, NO_NODE, NodeId, Resident, Scene, Standing};
use plugins::inter_pod_affinity::{self, Attraction};
use plugins::{image_locality, node_resources, node_rules, topology_spread, volume_limits, volume_restrictions};
use profile::{Plugin, Settings};

/// What decides whether a node takes a pod of some class.
#[derive(Debug)]
pub struct Constraints {
    pub nodes: std::sync::Arc<NodeRules>,
    /// Classes that want one of its host ports, and one of its inline disks.
    pub port_rivals: Vec<ClassId>,
    pub disk_rivals: Vec<ClassId>,
    pub spread: Vec<Spread>,
    pub pods: PodRules,
    /// Why the twin cannot say where it goes.
    pub outside_model: Option<String>,
}

/// What ranks the nodes that take it, beyond [`NodeRules`] and resources.
#[derive(Debug)]
pub struct Preferences {
    pub spread: Vec<Spread>,
    pub attractions: Vec<Attraction>,
    /// By node, or empty when no node has any of its images.
    pub images: Vec<u8>,
}

impl Constraints {
    pub fn of(scene: &Scene<'_>, id: ClassId) -> Self {
        let class = scene.class(id);
        Self {
            nodes: NodeRules::of(scene.nodes(), &class.spec),
            port_rivals: node_ports::rivals(scene, class),
            disk_rivals: volume_restrictions::disk_rivals(scene, class),
            spread: topology_spread::constraints(scene, id, true),
            pods: PodRules::of(scene, id),
            outside_model: outside_model(scene, &class.spec),
        }
    }

    /// The classes whose pods can, by a rule rather than by taking up room, change which nodes fit.
    pub fn related(&self) -> impl Iterator<Item = ClassId> + '_ {
        let spread = self.spread.iter().flat_map(|spread| &spread.classes);
        let repelling = self.pods.repulsions.iter().flat_map(|repulsion| &repulsion.classes);
        let rivals = self.port_rivals.iter().chain(&self.disk_rivals);
        spread.chain(repelling).chain(rivals).chain(&self.pods.companions).copied()
    }
}

impl Preferences {
    pub fn of(scene: &Scene<'_>, id: ClassId) -> Self {
        Self {
            spread: topology_spread::constraints(scene, id, false),
            attractions: inter_pod_affinity::attractions(scene, id),
            images: image_locality::scores(scene.nodes(), &scene.class(id).spec),
        }
    }
}

fn outside_model(scene: &Scene<'_>, spec: &PodSpec) -> Option<String> {
    let names =
        |list: &[objects::api::Named]| list.iter().map(|item| item.name.as_str()).collect::<Vec<_>>().join(", ");
    if !scene.twin.knows_placement() {
        let advice = scene.twin.placement_advice();
        return Some(format!("where its pods go, since not all nodes and pods could be read; {advice}"));
    }
    if !spec.scheduling_gates.is_empty() {
        return Some(format!("whatever lifts its scheduling gates ({})", names(&spec.scheduling_gates)));
    }
    if !spec.resource_claims.is_empty() {
        return Some(format!("the allocation of its resource claims ({})", names(&spec.resource_claims)));
    }
    scene.twin.profile.outside_model(spec)
}

/// The nodes that are still in the running, and optionally why each of the others dropped out.
pub struct Sieve<'a> {
    pub nodes: Vec<NodeId>,
    refused: Option<&'a mut Vec<(NodeId, Reason)>>,
}

impl Sieve<'_> {
    #[inline]
    fn keep(&mut self, reason: Reason, mut passes: impl FnMut(NodeId) -> bool) {
        match &mut self.refused {
            Some(refused) => self.nodes.retain(|node| {
                let passed = passes(*node);
                refused.extend((!passed).then_some((*node, reason)));
                passed
            }),
            None => {
                // Without a branch, since the outcome is too irregular to predict.
                let mut kept = 0;
                for at in 0..self.nodes.len() {
                    let node = self.nodes[at];
                    self.nodes[kept] = node;
                    kept += usize::from(passes(node));
                }
                self.nodes.truncate(kept);
            }
        }
    }

    /// Drops the nodes that hold a pod of these classes.
    fn avoid(&mut self, reason: Reason, board: &Board, classes: &[ClassId]) {
        match self.nodes[..] {
            _ if classes.is_empty() => {}
            [_] => self.keep(reason, |node| {
                board.residents(node).iter().all(|pod| classes.binary_search(&pod.class).is_err())
            }),
            _ => {
                let mut taken = vec![false; board.states.len()];
                board.members(classes).for_each(|pod| taken[pod.node as usize] = true);
                self.keep(reason, |node| !taken[node as usize]);
            }
        }
    }
}

/// A pod that waits for a node.
#[derive(Debug, Clone, Copy)]
pub struct Applicant<'a> {
    pub class: ClassId,
    /// The one node that a DaemonSet made it for, or [`NO_NODE`].
    pub target: NodeId,
    /// Other pods that have preempted their way to a node and wait for it.
    pub nominees: &'a [(ClassId, NodeId)],
}

impl Applicant<'_> {
    pub fn of(class: ClassId) -> Self {
        Self { class, target: NO_NODE, nominees: &[] }
    }
}

/// The nodes that take the pod.
pub fn feasible(scene: &Scene<'_>, board: &mut Board, pod: Applicant<'_>) -> Vec<NodeId> {
    if refusal_of_all(scene, board, pod.class).is_some() {
        return Vec::new();
    }
    let rules = &scene.constraints(pod.class).nodes;
    let candidates = match pod.target {
        NO_NODE => rules.passing.clone(),
        target => Vec::from_iter(rules.passes(target).then_some(target)),
    };
    let mut sieve = Sieve { nodes: candidates, refused: None };
    filter(scene, board, pod, &mut sieve);
    sieve.nodes
}

pub fn fits_on(scene: &Scene<'_>, board: &mut Board, pod: Applicant<'_>, node: NodeId) -> bool {
    !feasible(scene, board, Applicant { target: node, ..pod }).is_empty()
}

/// As [`feasible`], with the first failing plugin for every other node.
pub fn diagnose(scene: &Scene<'_>, board: &mut Board, pod: Applicant<'_>) -> Diagnosis {
    let present: Vec<_> =
        scene.nodes().ids().filter(|node| board.state(*node) != crate::model::NodeState::Absent).collect();
    let mut diagnosis = Diagnosis { of_all: refusal_of_all(scene, board, pod.class), ..Diagnosis::default() };
    let mut sieve = Sieve { nodes: present, refused: Some(&mut diagnosis.refused) };
    sieve.keep(Reason::Everywhere, |_| diagnosis.of_all.is_none());
    node_rules::explain(scene, board, pod, &mut sieve);
    filter(scene, board, pod, &mut sieve);
    diagnosis.fitting = sieve.nodes;
    diagnosis.refused.sort_by_key(|(node, _)| *node);
    diagnosis
}

/// A PreFilter plugin's reason for rejecting every node at once.
pub fn refusal_of_all(scene: &Scene<'_>, board: &Board, class: ClassId) -> Option<String> {
    if scene.constraints(class).nodes.named.as_ref().is_some_and(Vec::is_empty) {
        return Some("pod affinity terms conflict".to_owned());
    }
    volume_binding::refusal_of_all(scene, board, class)
}

/// Runs the filters that depend on the board. Where nominees wait, the pod must fit with and without them.
fn filter(scene: &Scene<'_>, board: &mut Board, pod: Applicant<'_>, sieve: &mut Sieve<'_>) {
    let priority = scene.class(pod.class).priority;
    let rivals: Vec<_> = pod.nominees.iter().filter(|(class, _)| scene.class(*class).priority >= priority).collect();
    for &&(_, node) in &rivals {
        let Some(at) = sieve.nodes.iter().position(|candidate| *candidate == node) else { continue };
        let mut alone = Sieve { nodes: vec![node], refused: sieve.refused.as_deref_mut() };
        board.try_out(|board| {
            for &&(class, _) in rivals.iter().filter(|(_, nominated)| *nominated == node) {
                board.add(
                    Resident { pod: Resident::PHANTOM, class, node, standing: Standing::Starting },
                    scene.class(class),
                );
            }
            run_plugins(scene, board, pod.class, &mut alone);
        });
        if alone.nodes.is_empty() {
            sieve.nodes.remove(at);
        }
    }
    run_plugins(scene, board, pod.class, sieve);
}

/// Those of `nodes` that would take the pod if it had no spread constraints.
pub fn fitting_but_for_spread(scene: &Scene<'_>, board: &mut Board, class: ClassId, nodes: Vec<NodeId>) -> Vec<NodeId> {
    let (constraints, mut sieve) = (scene.constraints(class), Sieve { nodes, refused: None });
    sieve.keep(Reason::NodeAffinity, |node| constraints.nodes.passes(node));
    run_plugins_before_spread(scene, board, class, &mut sieve);
    inter_pod_affinity::filter(board, &constraints.pods, &mut sieve);
    sieve.nodes
}

fn run_plugins(scene: &Scene<'_>, board: &mut Board, class: ClassId, sieve: &mut Sieve<'_>) {
    let constraints = scene.constraints(class);
    run_plugins_before_spread(scene, board, class, sieve);
    topology_spread::filter(board, constraints, sieve);
    inter_pod_affinity::filter(board, &constraints.pods, sieve);
}

fn run_plugins_before_spread(scene: &Scene<'_>, board: &mut Board, class: ClassId, sieve: &mut Sieve<'_>) {
    let constraints = scene.constraints(class);
    node_rules::filter_disturbed(board, &constraints.nodes, sieve);
    sieve.avoid(Reason::Ports, board, &constraints.port_rivals);
    node_resources::filter(scene, board, class, sieve);
    if scene.class(class).mount_count() > 0 {
        volume_restrictions::filter(scene, board, class, sieve);
        volume_limits::filter(scene, board, class, sieve);
        volume_binding::filter(scene, board, class, sieve);
        plugins::volume_zone::filter(scene, class, sieve);
    }
}

/// Weighted scores, summed for each node and optionally kept for each plugin.
pub struct Tally<'a> {
    settings: &'a Settings,
    pub totals: Vec<i32>,
    pub by_plugin: Option<Vec<(&'static str, Vec<i32>)>>,
}

impl Tally<'_> {
    /// `scores` are from 0 to 100, in the order of the nodes.
    #[inline]
    fn add(&mut self, plugin: Plugin, scores: impl Iterator<Item = i32>) {
        let weight = self.settings.weight(plugin);
        match &mut self.by_plugin {
            _ if weight == 0 => {}
            None => self.totals.iter_mut().zip(scores).for_each(|(total, score)| *total += score * weight),
            Some(kept) => {
                let weighted: Vec<_> = scores.map(|score| score * weight).collect();
                self.totals.iter_mut().zip(&weighted).for_each(|(total, score)| *total += score);
                kept.push((plugin.name(), weighted));
            }
        }
    }
}

/// Scores feasible nodes against each other.
pub fn score<'a>(scene: &Scene<'a>, board: &mut Board, class: ClassId, nodes: &[NodeId], itemised: bool) -> Tally<'a> {
    let settings = scene.twin.profile.settings(&scene.class(class).spec);
    let mut tally = Tally { settings, totals: vec![0; nodes.len()], by_plugin: itemised.then(Vec::new) };
    let (constraints, preferences) = (scene.constraints(class), scene.preferences(class));
    node_rules::score(&constraints.nodes, nodes, &mut tally);
    node_resources::score(scene, board, class, nodes, &mut tally);
    topology_spread::score(board, &constraints.nodes, &preferences.spread, nodes, &mut tally);
    inter_pod_affinity::score(board, &preferences.attractions, nodes, &mut tally);
    if itemised || !preferences.images.is_empty() {
        let image_score = |node: &NodeId| preferences.images.get(*node as usize).map_or(0, |score| i32::from(*score));
        tally.add(Plugin::ImageLocality, nodes.iter().map(image_score));
    }
    tally
}

/// Narrows feasible nodes to those that tie for the top score.
pub fn keep_best(scene: &Scene<'_>, board: &mut Board, class: ClassId, nodes: &mut Vec<NodeId>) {
    if nodes.len() > 1 {
        let totals = score(scene, board, class, nodes, false).totals;
        let top = totals.iter().copied().max();
        let mut totals = totals.into_iter();
        nodes.retain(|_| totals.next() == top);
    }
}

/// How many feasible nodes the scheduler finds before it stops looking.
pub fn sample_size(scene: &Scene<'_>, board: &Board, class: ClassId) -> usize {
    let all = board.present_count();
    let percent = match scene.twin.profile.settings(&scene.class(class).spec).percent_to_score {
        0 => 50usize.saturating_sub(all / 125).max(5),
        stated => stated,
    };
    (all * percent / 100).max(100)
}

/// The first `size` nodes that take the pod, looking from `start` on in the scheduler's own order.
pub fn feasible_sample(
    scene: &Scene<'_>,
    board: &mut Board,
    pod: Applicant<'_>,
    start: usize,
    size: usize,
) -> Vec<NodeId> {
    if refusal_of_all(scene, board, pod.class).is_some() {
        return Vec::new();
    }
    let (order, rules) = (scene.nodes().search_order(), &scene.constraints(pod.class).nodes);
    let (before, after) = order.split_at(start % order.len().max(1));
    let mut passing = after.iter().chain(before).copied().filter(|node| rules.passes(*node)).peekable();
    let (mut found, mut batch) = (Vec::new(), size + size / 4);
    while found.len() < size && passing.peek().is_some() {
        let mut sieve = Sieve { nodes: passing.by_ref().take(batch).collect(), refused: None };
        filter(scene, board, pod, &mut sieve);
        found.append(&mut sieve.nodes);
        batch *= 2;
    }
    found.truncate(size);
    found
}
