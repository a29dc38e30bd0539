//! Which states are the same. Nodes that nothing in play can tell apart share a colour, and a state is known by what
//! each colour holds. Zones are never merged, so endings need no undoing.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use objects::api::HOSTNAME_LABEL;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::cluster::{ClassId, NodeId, Placement, Topology, WorkloadId};
use crate::sim::{Run, Sim};
use crate::workloads::{PodState, Replica, Slot};

#[derive(Debug, Default)]
pub struct Symmetry {
    /// By node, or empty when every node is its own.
    colours: Vec<u64>,
    /// A daemon's pods each name their node, which makes them classes of their own and is no difference.
    alike: FxHashMap<ClassId, ClassId>,
}

/// Well mixed, so that sums of these do not collide.
fn hash(value: impl Hash) -> u64 {
    let mut mixed = FxBuildHasher.hash_one(value);
    mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    mixed ^ (mixed >> 32)
}

/// The same in any order.
fn sum(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}

/// The classes that a rule in play counts, and the topologies that it counts them by.
fn in_play(sim: &Sim<'_>) -> (FxHashSet<ClassId>, Vec<Arc<Topology>>) {
    let mut classes = FxHashSet::default();
    let mut topologies = vec![sim.overlay.nodes().zones()];
    for &class in &sim.applicants {
        let rules = sim.scheduler.constraints(class);
        let wishes = sim.scheduler.preferences(class);
        classes.extend(rules.related().chain(wishes.related()).flatten());
        let spread = rules.spread.iter().chain(&wishes.spread).map(|spread| &spread.topology);
        let repelled = rules.pods.repulsions.iter().map(|rule| &rule.topology);
        let attracted = wishes.attractions.iter().map(|rule| &rule.topology);
        topologies.extend(spread.chain(repelled).chain(attracted).chain(&rules.pods.together_in).cloned());
    }
    topologies.sort_by_key(|topology| topology.key);
    topologies.dedup_by_key(|topology| topology.key);
    (classes, topologies)
}

impl Symmetry {
    /// For a simulation in which nothing is preempted.
    pub fn of(sim: &Sim<'_>, placement: &Placement) -> Self {
        let overlay = sim.overlay;
        let nodes = overlay.nodes();
        if sim.applicants.iter().any(|class| overlay.class(*class).mount_count > 0) || !sim.outage.waves.is_empty() {
            return Self::default();
        }
        let (counted, topologies) = in_play(sim);
        let in_sets = || sim.workloads.iter().flat_map(|workload| workload.pods.all());
        let moving: FxHashSet<_> = in_sets().map(|pod| pod.id).collect();
        let colour = |node: NodeId| {
            let fixed = placement.residents(node).iter().filter(|pod| !moving.contains(&pod.pod));
            let pods = fixed.map(|pod| {
                hash((&overlay.class(pod.class).demand, counted.get(&pod.class).map(|class| (class, pod.status))))
            });
            let places = topologies.iter().map(|topology| {
                let is_anonymous = topology.key == HOSTNAME_LABEL && topology.is_per_node();
                hash((topology.key, topology.domain(node).map(|domain| if is_anonymous { 0 } else { domain })))
            });
            let verdicts = sim.applicants.iter().map(|class| {
                let rules = &sim.scheduler.constraints(*class).nodes;
                let at = node.index();
                let scores =
                    (rules.likes.get(at), rules.dislikes.get(at), sim.scheduler.preferences(*class).images.get(at));
                hash((class, rules.passes(node), rules.selected[node], rules.tolerated[node], scores))
            });
            let roles = sim.ids().map(|id| hash((id, sim.workloads[id].controller.role_of(node))));
            let added = nodes.addition(node).map(|_| node);
            let machine = (&nodes.get(node).status.allocatable, nodes.silent[node], placement.state(node), added);
            hash((machine, sum(pods), sum(places), sum(verdicts), sum(roles)))
        };

        let mut first = FxHashMap::default();
        let mut alike = FxHashMap::default();
        for pod in in_sets().filter(|pod| pod.state != PodState::Pending) {
            let class = overlay.class(pod.class);
            if class.is_daemon && sim.applicants.binary_search(&pod.class).is_err() {
                let likeness = (class.owner, &class.labels, &class.demand);
                alike.insert(pod.class, *first.entry(likeness).or_insert(pod.class));
            }
        }
        Self { colours: nodes.ids().map(colour).collect(), alike }
    }

    fn colour(&self, node: Option<NodeId>) -> u64 {
        node.map_or(u64::MAX, |node| self.colours.get(node.index()).copied().unwrap_or(node.index() as u64))
    }

    /// Where the pod is or is headed, and all else about it.
    fn describe(&self, workload: WorkloadId, pod: &Replica) -> (Option<NodeId>, u64) {
        let (place, slot) = match pod.slot {
            Slot::Node(target) => (Some(target), Slot::Ordinal(pod.node.is_none().into())),
            slot => (pod.node, slot),
        };
        let class = if self.alike.is_empty() { pod.class } else { *self.alike.get(&pod.class).unwrap_or(&pod.class) };
        let identity = pod.is_active().then_some((pod.tag, pod.deletion_cost));
        (place, hash((workload, class, pod.revision, slot, pod.state, pod.is_doomed, identity)))
    }

    /// For each pod of each workload, a value that it shares with the pods that a search may take it for.
    pub fn likenesses(&self, sim: &Sim<'_>) -> Vec<Vec<u64>> {
        let describe = |id: WorkloadId| sim.workloads[id].pods.all().iter().map(|pod| self.describe(id, pod)).collect();
        let described: Vec<Vec<_>> = sim.ids().map(describe).collect();
        let mut contents = FxHashMap::<Option<NodeId>, u64>::default();
        for (place, pod) in described.iter().flatten() {
            contents.entry(*place).and_modify(|all| *all = all.wrapping_add(*pod)).or_insert(*pod);
        }
        let likeness = |(place, pod): &(Option<NodeId>, u64)| hash((self.colour(*place), contents[place], pod));
        described.iter().map(|pods| pods.iter().map(likeness).collect()).collect()
    }

    /// Of the sets of these workloads, and of all that is outside any set.
    pub fn fingerprint(&self, run: &Run<'_>, workloads: &[WorkloadId]) -> u64 {
        let state = &run.state;
        let mut pods = SmallVec::<[(Option<NodeId>, u64); 32]>::new();
        let mut sets = 0;
        for &id in workloads {
            let set = run.pods(id);
            for pod in set.all() {
                let (place, all) = self.describe(id, pod);
                pods.push((place, if state.latecomers.contains(&pod.id) { hash(all) } else { all }));
            }
            // A drill also asks how good the worst moment can be.
            let fewest = if run.sim.outage.is_calm() { 0 } else { set.fewest };
            sets =
                hash((sets, set.lifetime, &set.sizes, set.stage, set.unseen, fewest, sum(set.owed.iter().map(hash))));
        }
        pods.sort_unstable_by_key(|(place, _)| *place);
        let nodes = pods
            .chunk_by(|a, b| a.0 == b.0)
            .map(|held| hash((self.colour(held[0].0), sum(held.iter().map(|(_, pod)| *pod)))));
        // Which of the snapshot's pods are preempted is part of the answer.
        let preempted = state.preempted.iter().filter(|pod| run.sim.plane.cluster.pod(pod.pod).is_some());
        let lists = [
            sum(run.placement.bindings.iter().map(hash)),
            sum(state.grown.iter().map(hash)),
            sum(state.claimed.iter().map(hash)),
            sum(preempted.map(|pod| hash((pod.class, pod.node)))),
        ];
        hash((sets, sum(nodes), state.waves, &state.is_open, lists))
    }
}
