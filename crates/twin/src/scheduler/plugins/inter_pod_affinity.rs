//! InterPodAffinity.

use std::sync::Arc;

use objects::api::{Affinity, PodAffinityTerm};

use crate::model::{Board, Class, ClassId, NodeId, Scene, Topology};
use crate::scheduler::profile::Plugin;
use crate::scheduler::{Reason, Sieve, Tally};

/// The required rules between a class and other pods.
#[derive(Debug, Default)]
pub struct PodRules {
    /// One for each of its required affinity terms.
    pub together_in: Vec<Arc<Topology>>,
    /// The classes that match all of those terms.
    pub companions: Vec<ClassId>,
    pub is_own_companion: bool,
    /// Its own terms first, then those of other pods.
    pub repulsions: Vec<Repulsion>,
}

/// Pods with which it cannot share a domain.
#[derive(Debug)]
pub struct Repulsion {
    /// The index of its own anti-affinity term; `None` when the rule is theirs.
    pub term: Option<usize>,
    pub topology: Arc<Topology>,
    pub classes: Vec<ClassId>,
}

/// Each of these pods adds `weight` to the score of its domain.
#[derive(Debug)]
pub struct Attraction {
    pub topology: Arc<Topology>,
    pub classes: Vec<ClassId>,
    weight: i32,
}

impl PodRules {
    pub fn of(scene: &Scene<'_>, id: ClassId) -> Self {
        let class = scene.class(id);
        let topology = |term: &PodAffinityTerm| scene.nodes().topology(term.topology_key);
        let mut rules = Self::default();
        if let Some(affinity) = &class.spec.affinity {
            let terms = &affinity.pod_affinity.required;
            let matches_all = |other: &Class| terms.iter().all(|term| scene.term_matches(class, term, other));
            rules.together_in = terms.iter().map(topology).collect();
            rules.companions = terms.first().map(|term| scene.select_by_term(class, term)).unwrap_or_default();
            rules.companions.retain(|other| matches_all(scene.class(*other)));
            rules.is_own_companion = matches_all(class);
            for (index, term) in affinity.pod_anti_affinity.required.iter().enumerate() {
                let classes = scene.select_by_term(class, term);
                rules.repulsions.push(Repulsion { term: Some(index), topology: topology(term), classes });
            }
        }
        for watcher in scene.watchers(class) {
            let holder = scene.class(watcher);
            let terms = holder.spec.affinity.iter().flat_map(|affinity| &affinity.pod_anti_affinity.required);
            for term in terms.filter(|term| scene.term_matches(holder, term, class)) {
                let in_topology = |r: &Repulsion| r.topology.key == term.topology_key;
                // Where its own rule already keeps it from these pods, theirs adds nothing.
                if rules.repulsions.iter().any(|r| in_topology(r) && r.classes.binary_search(&watcher).is_ok()) {
                    continue;
                }
                match rules.repulsions.iter_mut().find(|r| r.term.is_none() && in_topology(r)) {
                    Some(repulsion) => repulsion.classes.push(watcher),
                    None => rules.repulsions.push(Repulsion {
                        term: None,
                        topology: topology(term),
                        classes: vec![watcher],
                    }),
                }
            }
        }
        rules
    }
}

/// By domain, whether it holds a pod of these classes. The extra last place, for nodes without the label, is false.
fn occupied(board: &Board, topology: &Topology, classes: &[ClassId]) -> Vec<bool> {
    let last = topology.values.len();
    let mut held = vec![false; last + 1];
    board.members(classes).for_each(|pod| held[last.min(topology.domain_of[pod.node as usize] as usize)] = true);
    held[last] = false;
    held
}

fn at<T: Copy>(by_domain: &[T], topology: &Topology, node: NodeId) -> T {
    by_domain[(by_domain.len() - 1).min(topology.domain_of[node as usize] as usize)]
}

pub fn filter(board: &Board, rules: &PodRules, sieve: &mut Sieve<'_>) {
    let held: Vec<_> = rules.together_in.iter().map(|topology| occupied(board, topology, &rules.companions)).collect();
    // The first pod of a group that only wants its own company may go anywhere that has the labels.
    let is_first = rules.is_own_companion && !held.iter().flatten().any(|held| *held);
    for (topology, held) in rules.together_in.iter().zip(&held) {
        sieve.keep(Reason::PodAffinity, |node| {
            at(held, topology, node) || (is_first && topology.domain(node).is_some())
        });
    }
    for (index, Repulsion { term, topology, classes }) in rules.repulsions.iter().enumerate() {
        let held = occupied(board, topology, classes);
        let reason = if term.is_some() { Reason::AntiAffinity(index) } else { Reason::ExistingAntiAffinity(index) };
        sieve.keep(reason, |node| !at(&held, topology, node));
    }
}

fn preferred_terms(affinity: &Affinity) -> impl Iterator<Item = (&PodAffinityTerm, i32)> {
    let sides = [(&affinity.pod_affinity, 1), (&affinity.pod_anti_affinity, -1)].into_iter();
    sides.flat_map(|(side, sign)| {
        side.preferred.iter().map(move |t| (&t.pod_affinity_term, sign * t.weight.clamp(0, 100)))
    })
}

pub fn attractions(scene: &Scene<'_>, id: ClassId) -> Vec<Attraction> {
    let class = scene.class(id);
    let hard_weight = scene.twin.profile.settings(&class.spec).hard_affinity_weight;
    let attraction = |term: &PodAffinityTerm, classes, weight| Attraction {
        topology: scene.nodes().topology(term.topology_key),
        classes,
        weight,
    };
    let own = class.spec.affinity.iter().flat_map(|affinity| preferred_terms(affinity));
    let mut all: Vec<_> =
        own.map(|(term, weight)| attraction(term, scene.select_by_term(class, term), weight)).collect();
    for watcher in scene.watchers(class) {
        let holder = scene.class(watcher);
        let Some(affinity) = &holder.spec.affinity else { continue };
        let terms =
            preferred_terms(affinity).chain(affinity.pod_affinity.required.iter().map(|term| (term, hard_weight)));
        for (term, weight) in terms.filter(|(term, _)| scene.term_matches(holder, term, class)) {
            match all.iter_mut().find(|other| other.topology.key == term.topology_key && other.weight == weight) {
                Some(same) => same.classes.push(watcher),
                None => all.push(attraction(term, vec![watcher], weight)),
            }
        }
    }
    all
}

pub fn score(board: &Board, attractions: &[Attraction], nodes: &[NodeId], tally: &mut Tally<'_>) {
    if attractions.is_empty() {
        return;
    }
    let mut raw = vec![0i64; nodes.len()];
    for Attraction { topology, classes, weight } in attractions {
        let mut by_domain = vec![0i64; topology.values.len() + 1];
        board
            .members(classes)
            .filter_map(|pod| topology.domain(pod.node))
            .for_each(|d| by_domain[d] += i64::from(*weight));
        raw.iter_mut().zip(nodes).for_each(|(sum, node)| *sum += at(&by_domain, topology, *node));
    }
    let (least, most) = raw.iter().fold((i64::MAX, i64::MIN), |(least, most), raw| (least.min(*raw), most.max(*raw)));
    if most > least {
        let range = (most - least) as f64;
        tally.add(Plugin::InterPodAffinity, raw.iter().map(|raw| (100.0 * ((raw - least) as f64 / range)) as i32));
    }
}
