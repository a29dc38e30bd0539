//! Which states are the same. Nodes that nothing in play can tell apart share a colour, and a state is known by what
//! each colour holds. Zones are never merged, so endings need no undoing.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use objects::api::HOSTNAME_LABEL;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::controllers::{Member, Stage};
use crate::model::{Board, ClassId, NO_NODE, NodeId, Topology};
use crate::sim::{Run, Sim};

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

fn sum(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}

impl Symmetry {
    pub fn of(sim: &Sim<'_>, board: &Board) -> Self {
        let (scene, nodes) = (sim.scene, sim.scene.nodes());
        let is_particular = |class: &ClassId| scene.class(*class).mount_count() > 0 || sim.may_preempt(*class);
        if sim.applicants.iter().any(is_particular) || !sim.outage.waves.is_empty() {
            return Self::default();
        }
        let (mut watched, mut topologies) = (FxHashSet::default(), Vec::<Arc<Topology>>::from([nodes.zones()]));
        for &class in &sim.applicants {
            let (rules, wishes) = (scene.constraints(class), scene.preferences(class));
            let spreads = || rules.spread.iter().chain(&wishes.spread);
            watched.extend(rules.related().chain(spreads().flat_map(|spread| spread.classes.iter().copied())));
            watched.extend(wishes.attractions.iter().flat_map(|attraction| attraction.classes.iter().copied()));
            topologies.extend(spreads().map(|spread| &spread.topology).chain(&rules.pods.together_in).cloned());
            topologies.extend(
                rules
                    .pods
                    .repulsions
                    .iter()
                    .map(|r| &r.topology)
                    .chain(wishes.attractions.iter().map(|a| &a.topology))
                    .cloned(),
            );
        }
        topologies.sort_by_key(|topology| topology.key);
        topologies.dedup_by_key(|topology| topology.key);
        let is_anonymous: Vec<_> =
            topologies.iter().map(|topology| topology.key == HOSTNAME_LABEL && topology.is_per_node()).collect();
        let moving: FxHashSet<_> = sim.units.iter().flat_map(|unit| &unit.flock.pods).map(|pod| pod.id).collect();

        let colour = |node: NodeId| {
            let at = node as usize;
            let fixed = board.residents(node).iter().filter(|pod| !moving.contains(&pod.pod));
            let pods = fixed.map(|pod| {
                hash((&scene.class(pod.class).demand, watched.get(&pod.class).map(|class| (class, pod.standing))))
            });
            let places = topologies.iter().zip(&is_anonymous).map(|(topology, is_anonymous)| {
                hash((topology.key, topology.domain(node).map(|domain| if *is_anonymous { 0 } else { domain })))
            });
            let verdicts = sim.applicants.iter().map(|class| {
                let (rules, images) = (&scene.constraints(*class).nodes, &scene.preferences(*class).images);
                hash((
                    class,
                    rules.passes(node),
                    rules.selected[at],
                    rules.tolerated[at],
                    rules.likes.get(at),
                    rules.dislikes.get(at),
                    images.get(at),
                ))
            });
            let machine = (
                &nodes.get(node).status.allocatable,
                nodes.silent[at],
                board.state(node),
                nodes.addition(node).map(|_| node),
            );
            hash((
                machine,
                sum(pods),
                sum(places),
                sum(verdicts),
                sim.units.iter().map(|unit| unit.place_of(node)).collect::<Vec<_>>(),
            ))
        };
        let mut first = FxHashMap::default();
        let daemons =
            sim.units.iter().flat_map(|unit| unit.flock.pods.iter().filter(|pod| pod.stage != Stage::Pending));
        let alike = daemons.map(|pod| (pod.class, scene.class(pod.class))).filter(|(_, class)| class.is_daemon);
        let alike =
            alike.map(|(id, class)| (id, *first.entry((class.owner, &class.labels, &class.demand)).or_insert(id)));
        Self { colours: nodes.ids().map(colour).collect(), alike: alike.collect() }
    }

    fn colour(&self, node: NodeId) -> u64 {
        self.colours.get(node as usize).copied().unwrap_or(u64::from(node))
    }

    /// Where the pod is or is headed, and all else about it.
    fn describe(&self, sim: &Sim<'_>, unit: usize, pod: &Member) -> (NodeId, u64) {
        let target = sim.target(pod.class, pod.slot);
        let (place, slot) =
            if target == NO_NODE { (pod.node, pod.slot) } else { (target, u32::from(pod.node == NO_NODE)) };
        let class =
            if self.alike.is_empty() { pod.class } else { self.alike.get(&pod.class).copied().unwrap_or(pod.class) };
        let identity = pod.is_active().then_some((pod.tag, pod.deletion_cost));
        (place, hash((unit, class, pod.revision, slot, pod.stage, pod.is_doomed, identity)))
    }

    /// For each pod of each unit, a value that it shares with the pods that a search may take it for.
    pub fn likenesses(&self, sim: &Sim<'_>) -> Vec<Vec<u64>> {
        let describe = |(unit, held): (usize, &Arc<crate::controllers::Unit>)| {
            held.flock.pods.iter().map(|pod| self.describe(sim, unit, pod)).collect()
        };
        let described: Vec<Vec<_>> = sim.units.iter().enumerate().map(describe).collect();
        let mut contents = FxHashMap::<NodeId, u64>::default();
        for (place, pod) in described.iter().flatten() {
            contents.entry(*place).and_modify(|all| *all = all.wrapping_add(*pod)).or_insert(*pod);
        }
        let likeness = |(place, pod): &(NodeId, u64)| hash((self.colour(*place), contents[place], pod));
        described.iter().map(|pods| pods.iter().map(likeness).collect()).collect()
    }

    pub fn fingerprint(&self, run: &Run<'_, '_>) -> u64 {
        let (sim, state) = (run.sim, &run.state);
        let mut pods = SmallVec::<[(NodeId, u64); 32]>::new();
        let mut flocks = 0;
        for (unit, flock) in state.flocks.iter().enumerate() {
            pods.extend(flock.pods.iter().map(|pod| match self.describe(sim, unit, pod) {
                (place, all) if state.latecomers.contains(&pod.id) => (place, hash(all)),
                described => described,
            }));
            // A drill also asks how good the worst moment can be.
            let fewest = if sim.outage.is_calm() { 0 } else { flock.fewest };
            flocks = hash((flocks, &flock.sizes, flock.unseen, fewest, sum(flock.owed.iter().map(hash))));
        }
        pods.sort_unstable_by_key(|(place, _)| *place);
        let nodes = pods
            .chunk_by(|a, b| a.0 == b.0)
            .map(|held| hash((self.colour(held[0].0), sum(held.iter().map(|(_, pod)| *pod)))));
        let preempted = state.preempted.iter().map(|pod| hash((pod.class, pod.node)));
        hash((
            flocks,
            sum(nodes),
            state.waves,
            sum(run.board.bindings.iter().map(hash)),
            sum(state.grown.iter().map(hash)),
            sum(preempted),
        ))
    }
}
