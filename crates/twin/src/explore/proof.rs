//! Which workloads complete in every run, shown without running any.

use rustc_hash::FxHashSet;

use super::room::{Count, Crowd, Room};
use crate::admission::quota::Ledger;
use crate::controllers::{Birth, Controller, Member, Stage, Start, Unit};
use crate::model::{Board, ClassId, Scene};
use crate::sim::Sim;

/// By unit. Says nothing of a drill, whose pods are counted before it comes to a simulation.
pub fn prove(sim: &Sim<'_>) -> Vec<bool> {
    if !sim.outage.is_calm() {
        return vec![false; sim.units.len()];
    }
    let scene = sim.scene;
    let arrivals: Vec<_> = sim.units.iter().map(|unit| unit.arrivals()).collect();
    let crowd = Crowd::new(scene, arrivals.iter().flatten().map(|(birth, count)| (birth.class, *count)));
    let moving = (0..sim.units.len()).filter(|unit| sim.is_moving(*unit));
    let leaving: FxHashSet<_> = moving.flat_map(|unit| &sim.units[unit].flock.pods).map(|pod| pod.class).collect();
    let mut board = scene.twin.board();
    sim.set_stage(&mut board);
    let mut prover = Prover { sim, board, quota: quota_if_all_come(scene, &crowd), crowd: &crowd, leaving };
    let placed: Vec<_> =
        sim.units.iter().zip(&arrivals).map(|(unit, arrivals)| prover.all_find_room(unit, arrivals)).collect();
    // A pod that may not fit may preempt, and then anything can move.
    let preempts = |(arrivals, placed): (&Vec<(Birth, u32)>, &bool)| {
        !placed && arrivals.iter().any(|(birth, _)| sim.may_preempt(birth.class))
    };
    let is_orderly = !arrivals.iter().zip(&placed).any(preempts);
    let proved = |(index, unit): (usize, &std::sync::Arc<Unit>)| {
        is_orderly && placed[index] && prover.goes_through(unit, &arrivals[index])
    };
    let proved = sim.units.iter().enumerate().map(proved).collect();
    scene.twin.put_back(prover.board);
    proved
}

/// What the quotas hold when the whole crowd has come and nobody has left.
pub fn quota_if_all_come(scene: &Scene<'_>, crowd: &Crowd) -> Ledger {
    let mut ledger = Ledger::default();
    crowd.classes().for_each(|(class, count)| ledger.book(scene.charges(class).all(), count.into()));
    ledger
}

pub fn is_within_quota(scene: &Scene<'_>, ledger: &Ledger, class: ClassId) -> bool {
    let charges = scene.charges(class);
    charges.refusal.is_none() && charges.all().all(|charge| ledger.used(charge) <= charge.hard)
}

struct Prover<'a> {
    sim: &'a Sim<'a>,
    board: Board,
    crowd: &'a Crowd,
    quota: Ledger,
    leaving: FxHashSet<ClassId>,
}

impl Prover<'_> {
    fn all_find_room(&mut self, unit: &Unit, arrivals: &[(Birth, u32)]) -> bool {
        let (scene, leaving) = (self.sim.scene, &self.leaving);
        let leaves = |class| leaving.contains(&class);
        let mut asked = FxHashSet::default();
        arrivals.iter().filter(|(birth, _)| asked.insert((birth.class, birth.slot))).all(|(birth, _)| {
            let (count, target) = (
                Count {
                    scene,
                    crowd: self.crowd,
                    class: birth.class,
                    leaves: &leaves,
                    is_final: false,
                    appraisals: None,
                },
                self.sim.target(birth.class, birth.slot),
            );
            self.board.try_out(|board| {
                forerunners(unit, birth)
                    .filter_map(Member::resident)
                    .for_each(|pod| board.remove(pod, scene.class(pod.class)));
                count.room(board, target) == Room::ForAll
            })
        })
    }

    /// Whether its controller gets to the end if the scheduler places every pod.
    fn goes_through(&self, unit: &Unit, arrivals: &[(Birth, u32)]) -> bool {
        let scene = self.sim.scene;
        let is_rolling = matches!(&unit.controller, Controller::Deployment(deployment) if !deployment.recreates);
        let starts = |revision| matches!(unit.revision(revision).start, Start::Serves | Start::Finishes);
        let is_sound = |pod: &Member| match pod.stage {
            Stage::Stuck => is_rolling,
            _ if self.sim.is_dead(&self.board, pod.node) => false,
            Stage::Failing => !unit.keeps(pod) && !matches!(unit.controller, Controller::StatefulSet(_)),
            Stage::Starting => starts(pod.revision) && scene.class(pod.class).claims.is_empty(),
            _ => true,
        };
        let is_viable = |(birth, _): &(Birth, u32)| {
            unit.revision(birth.revision).refusal.is_none()
                && starts(birth.revision)
                && is_within_quota(scene, &self.quota, birth.class)
                && self.has_disks_to_itself(unit, birth)
                && !self.may_land_on_dead_node(birth)
        };
        let created = arrivals.iter().map(|(_, count)| *count).fold(0, u32::saturating_add);
        unit.shortfall(&unit.flock) <= created && unit.flock.pods.iter().all(is_sound) && arrivals.iter().all(is_viable)
    }

    fn may_land_on_dead_node(&self, birth: &Birth) -> bool {
        let (nodes, rules) = (self.sim.scene.nodes(), &self.sim.scene.constraints(birth.class).nodes);
        match self.sim.target(birth.class, birth.slot) {
            crate::model::NO_NODE => nodes.any_silent && rules.passing.iter().any(|node| nodes.silent[*node as usize]),
            target => self.sim.is_dead(&self.board, target),
        }
    }

    fn has_disks_to_itself(&self, unit: &Unit, birth: &Birth) -> bool {
        let scene = self.sim.scene;
        let mounts =
            if scene.class(birth.class).claims.is_empty() { &[][..] } else { &scene.mounts(birth.class).claims };
        mounts.iter().filter(|mount| mount.one_node || mount.one_pod).all(|mount| {
            mount.sharers.iter().map(|class| self.crowd.count(*class)).sum::<u32>() <= 1
                && self
                    .board
                    .members(&mount.sharers)
                    .all(|holder| forerunners(unit, birth).any(|pod| pod.id == holder.pod))
        })
    }
}

/// The pods that are sure to be gone before this one is created.
fn forerunners<'a>(unit: &'a Unit, birth: &'a Birth) -> impl Iterator<Item = &'a Member> {
    let pods = &unit.flock.pods;
    let same_slot =
        || &pods[pods.partition_point(|pod| pod.slot < birth.slot)..pods.partition_point(|pod| pod.slot <= birth.slot)];
    let earlier = match &unit.controller {
        Controller::Deployment(deployment)
            if deployment.recreates && !deployment.is_paused && birth.revision == unit.newest() =>
        {
            pods
        }
        Controller::StatefulSet(_) => same_slot(),
        Controller::DaemonSet(set) if set.surge == 0 => same_slot(),
        _ => &[],
    };
    // A pod of its own revision that is already waiting was created without that wait.
    let is_waiting = earlier.iter().any(|pod| pod.stage == Stage::Pending && pod.revision == birth.revision);
    earlier.iter().filter(move |pod| {
        !is_waiting
            && pod.stage != Stage::Stuck
            && (pod.revision != birth.revision || (pod.is_terminating() && pod.slot != crate::controllers::NO_SLOT))
    })
}
