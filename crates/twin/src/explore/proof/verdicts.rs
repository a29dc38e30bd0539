//! Which workloads complete in every run, and which in none.
//!
//! Every run stops, and a workload is incomplete at a stop only if one of its pods is refused, has no node, or does not
//! start. So it is enough to show that none of these can be so *at a stop*, whatever happened on the way. That is tried
//! first with a bound that holds at any moment, which also shows whether anyone ever has to preempt. It is then tried
//! with the bound for stops, in rounds, since each workload that is shown to complete leaves more room for the rest.

use std::cell::Cell;

use rustc_hash::FxHashSet;

use super::capacity::{Count, Room};
use super::competitors::Competitors;
use super::views::{View, is_exposed, is_within_quota};
use crate::cluster::storage::Mount;
use crate::cluster::{ClassId, Placement, PodId, Resident, WorkloadId};
use crate::sim::Sim;
use crate::workloads::{NewPod, PodState, Replica, Slot, Workload};

const MOST_ROUNDS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Completes,
    Stalls,
}

#[derive(Debug, Clone)]
pub struct Proof {
    /// By workload; `None` where counting cannot tell.
    pub fates: Vec<Option<Fate>>,
    /// Pods below this priority may be preempted. `None` when no pod is, in any run.
    pub threat: Option<i32>,
    pub work: u64,
}

impl Proof {
    /// What holds without any counting.
    pub fn none(sim: &Sim<'_>) -> Self {
        Self { fates: vec![None; sim.workloads.len()], threat: highest_threat(sim), work: 0 }
    }

    pub fn completes(&self, id: WorkloadId) -> bool {
        self.fates[id] == Some(Fate::Completes)
    }
}

/// Says nothing of a drill, whose pods are counted before it comes to a simulation.
pub fn prove<'a>(sim: &'a Sim<'a>, allowance: u64) -> Proof {
    if !sim.outage.is_calm() {
        return Proof::none(sim);
    }
    let moving = sim.ids().filter(|id| sim.is_moving(*id));
    let may_leave = moving.flat_map(|id| sim.workloads[id].pods.all()).map(|pod| pod.class).collect();
    let prover = Prover { sim, may_leave, allowance: Cell::new(allowance) };

    let mut view = View::at_any_moment(sim);
    let is_placed: Vec<_> = sim
        .ids()
        .map(|id| prover.pods_asked(id, None).is_some_and(|pods| prover.all_fit(&mut view, id, &pods, false)))
        .collect();
    let must_preempt =
        |id: WorkloadId| !is_placed[id] && sim.arrivals[id].iter().any(|(pod, _)| can_preempt(sim, pod.class));
    // The successors of one pod's victims are not in that count, so once one pod may preempt, all that can may.
    let threat = if sim.ids().any(must_preempt) { highest_threat(sim) } else { None };
    let mut proof = Proof { fates: vec![None; sim.workloads.len()], threat, work: 0 };
    for id in in_step_order(sim) {
        if prover.is_doomed(id, &proof) {
            proof.fates[id] = Some(Fate::Stalls);
        } else if threat.is_none() && is_placed[id] && prover.goes_through(&mut view, id, &proof, false) {
            proof.fates[id] = Some(Fate::Completes);
        }
    }
    drop(view);

    for _ in 0..MOST_ROUNDS {
        if sim.watched_ids().all(|id| proof.fates[id].is_some()) || !prover.prove_at_a_stop(&mut proof) {
            break;
        }
    }
    proof.work = allowance - prover.allowance.get();
    proof
}

/// A hook comes before those that wait for it.
fn in_step_order(sim: &Sim<'_>) -> Vec<WorkloadId> {
    let mut ids: Vec<_> = sim.ids().collect();
    ids.sort_by_key(|id| sim.workloads[*id].applied_by);
    ids
}

fn can_preempt(sim: &Sim<'_>, class: ClassId) -> bool {
    sim.may_preempt(class)
        && sim.scheduler.constraints(class).outside_model.is_none()
        && !sim.scheduler.reach(class).nodes.is_empty()
}

/// The highest priority at which a pod can preempt.
fn highest_threat(sim: &Sim<'_>) -> Option<i32> {
    let priority = |class: ClassId| sim.overlay.class(class).priority;
    let may_preempt =
        |class: &ClassId| if sim.outage.is_calm() { can_preempt(sim, *class) } else { sim.may_preempt(*class) };
    let mut threat = sim.applicants.iter().copied().filter(may_preempt).map(priority).max();
    // A victim's successor comes from a template, which may have a higher priority than the victim had.
    loop {
        let exposed = sim.ids().filter(|id| is_exposed(sim, *id, threat));
        let successors =
            exposed.flat_map(|id| sim.workloads[id].revisions.iter().flat_map(|revision| revision.classes()));
        let higher = successors.filter(|class| Some(priority(*class)) > threat).filter(may_preempt).map(priority).max();
        if higher.is_none() {
            return threat;
        }
        threat = higher;
    }
}

struct Prover<'a> {
    sim: &'a Sim<'a>,
    may_leave: FxHashSet<ClassId>,
    allowance: Cell<u64>,
}

impl<'a> Prover<'a> {
    /// One round; false if it proves nothing more.
    fn prove_at_a_stop(&self, proof: &mut Proof) -> bool {
        let mut view = View::at_a_stop(self.sim, proof.threat, |id| proof.completes(id));
        let mut has_gained = false;
        for id in in_step_order(self.sim) {
            if proof.fates[id].is_none()
                && self.goes_through(&mut view, id, proof, true)
                && self.pods_asked(id, proof.threat).is_some_and(|pods| self.all_fit(&mut view, id, &pods, true))
            {
                proof.fates[id] = Some(Fate::Completes);
                has_gained = true;
            }
        }
        has_gained
    }

    /// Every sort of pod that the workload may bring to the scheduler; `None` when that is not known.
    fn pods_asked(&self, id: WorkloadId, threat: Option<i32>) -> Option<Vec<NewPod>> {
        if is_exposed(self.sim, id, threat) {
            return self.sim.workloads[id].creations();
        }
        let mut pods: Vec<_> = self.sim.arrivals[id].iter().map(|(pod, _)| *pod).collect();
        pods.sort_unstable();
        pods.dedup();
        Some(pods)
    }

    fn all_fit(&self, view: &mut View<'_>, id: WorkloadId, pods: &[NewPod], is_stop: bool) -> bool {
        let sim = self.sim;
        let View { placement, competitors, .. } = view;
        // A pod whose victim never finishes terminating waits for ever, where another node would have taken it.
        let victims_go = competitors.threat.is_some() && !sim.has_stuck_pods();
        pods.iter().all(|&pod| {
            let count = Count {
                scheduler: sim.scheduler,
                competitors,
                class: pod.class,
                is_unsettled: &|class| self.may_leave.contains(&class) || sim.applicants.binary_search(&class).is_ok(),
                preempts: victims_go && sim.may_preempt(pod.class),
                is_final: false,
                may_grow: !sim.supply.is_empty(),
                appraisals: None,
                allowance: &self.allowance,
            };
            placement.try_out(|placement| {
                self.clear_way(placement, id, pod, is_stop);
                count.room(placement, pod.slot.node()) == Room::ForAll
                    && self.has_to_itself(competitors, placement, pod, |mount| mount.one_pod)
            })
        })
    }

    /// Takes away the pods that cannot be there while this one waits.
    fn clear_way(&self, placement: &mut Placement, id: WorkloadId, pod: NewPod, is_stop: bool) {
        let overlay = self.sim.overlay;
        let workload = &self.sim.workloads[id];
        if let Slot::Node(node) = pod.slot {
            placement.remove(Resident::phantom(pod.class, node));
        }
        let earlier = workload.controller.forerunners(workload, pod);
        // One of its own revision that is already waiting was created without that wait, as is a copy that is made
        // before the workload's step.
        let is_waiting = earlier.iter().any(|other| other.state == PodState::Pending && other.revision == pod.revision);
        let is_copy = pod.class.index() < overlay.cluster.census.classes.end();
        let has_own_slot = pod.slot != Slot::Any;
        if (is_waiting || is_copy) && !has_own_slot {
            return;
        }
        for other in earlier.iter().filter(|other| other.state != PodState::Stuck) {
            let is_gone = if has_own_slot { is_stop || !is_waiting } else { other.revision != pod.revision };
            if is_gone && let Some(resident) = other.resident() {
                placement.remove(resident);
            }
        }
    }

    /// Whether no other pod can have those of its claims that are exclusive.
    fn has_to_itself(
        &self,
        competitors: &Competitors<'_>,
        placement: &Placement,
        pod: NewPod,
        is_exclusive: fn(&Mount) -> bool,
    ) -> bool {
        self.sim.overlay.claims(pod.class).iter().filter(|mount| is_exclusive(mount)).all(|mount| {
            competitors.ahead_of(placement, pod.class, &mount.sharers, None) == 0
                && placement.pods_of(&mount.sharers).next().is_none()
        })
    }

    /// Whether it completes if the scheduler places every pod.
    fn goes_through(&self, view: &mut View<'_>, id: WorkloadId, proof: &Proof, is_stop: bool) -> bool {
        let sim = self.sim;
        let workload = &sim.workloads[id];
        let Some(asked) = self.pods_asked(id, proof.threat) else { return false };
        let created = sim.arrivals[id].iter().map(|(_, count)| *count).fold(0, u32::saturating_add);
        let is_needed = !workload.is_at_rest() || is_exposed(sim, id, proof.threat);
        (!is_needed || sim.awaited_by(id).iter().all(|hook| proof.completes(*hook)))
            && workload.shortfall(&workload.pods) <= created
            && workload.pods.all().iter().all(|pod| self.is_sound(&view.placement, workload, pod))
            && asked.into_iter().all(|pod| self.is_viable(view, id, pod, is_stop))
    }

    /// For a present pod.
    fn is_sound(&self, placement: &Placement, workload: &Workload, pod: &Replica) -> bool {
        match pod.state {
            PodState::Stuck => workload.controller.waits_for_exit().is_none(),
            _ if self.sim.is_dead(placement, pod.host()) => false,
            PodState::Failing => !workload.keeps(pod) && workload.controller.waits_for_outdated().is_none(),
            PodState::Starting => {
                workload.revision(pod.revision).starts() && self.sim.overlay.class(pod.class).claims.is_empty()
            }
            PodState::Pending | PodState::Ready | PodState::Terminating => true,
        }
    }

    /// Whether a new pod is created, and starts once it is bound.
    fn is_viable(&self, view: &mut View<'_>, id: WorkloadId, pod: NewPod, is_stop: bool) -> bool {
        let sim = self.sim;
        let nodes = sim.overlay.nodes();
        let revision = sim.workloads[id].revision(pod.revision);
        let may_land_on_dead_node = match pod.slot {
            Slot::Node(node) => nodes.silent[node],
            _ => nodes.any_silent && sim.scheduler.reach(pod.class).nodes.iter().any(|node| nodes.silent[*node]),
        };
        let competitors = &view.competitors;
        let gets_disks = |placement: &mut Placement| {
            self.clear_way(placement, id, pod, is_stop);
            self.has_to_itself(competitors, placement, pod, |mount| mount.one_node)
        };
        // A bare pod needs its share at the moment when it is sent, and not only in the end.
        let can_wait = !sim.workloads[id].is_sent_once() || sim.plane.quotas.charges(pod.class).is_free();
        revision.refusal.is_none()
            && (can_wait || !is_stop)
            && revision.starts()
            && !may_land_on_dead_node
            && is_within_quota(&sim.plane.quotas, &view.ledger, pod.class)
            && (sim.overlay.claims(pod.class).is_empty() || view.placement.try_out(gets_disks))
    }

    /// Whether it needs a pod that can never be ready, or waits for a hook that does.
    fn is_doomed(&self, id: WorkloadId, proof: &Proof) -> bool {
        let sim = self.sim;
        let workload = &sim.workloads[id];
        let needed = workload.controller.arrivals(workload);
        let may_be_excused = workload.deleted_by.is_some()
            || (workload.applied_by.is_some() && workload.pods.all().iter().any(Replica::is_terminating))
            // Nothing replaces a bare pod that is preempted, and nothing of it is then left to wait for.
            || (is_exposed(sim, id, proof.threat) && needed.iter().any(|(pod, _)| sim.overlay.class(pod.class).controller.is_none()));
        if may_be_excused || workload.shortfall(&workload.pods) == 0 {
            return false;
        }
        if sim.awaited_by(id).iter().any(|hook| proof.fates[*hook] == Some(Fate::Stalls)) {
            return true;
        }
        let is_kept = |pod: &NewPod| workload.keeps(&Replica::pending(PodId::PHANTOM, *pod));
        let kept: Vec<_> = needed.into_iter().map(|(pod, _)| pod).filter(is_kept).collect();
        kept.chunk_by(|a, b| a.slot == b.slot).any(|ways| ways.iter().all(|pod| self.is_hopeless(workload, *pod)))
    }

    fn is_hopeless(&self, workload: &Workload, pod: NewPod) -> bool {
        let scheduler = self.sim.scheduler;
        let revision = workload.revision(pod.revision);
        let has_no_node = || {
            let reach = scheduler.reach(pod.class);
            pod.slot.node().map_or(reach.nodes.is_empty(), |node| !reach.set[node])
        };
        revision.refusal.is_some()
            || !revision.starts()
            || self.sim.plane.quotas.charges(pod.class).refusal.is_some()
            || (scheduler.constraints(pod.class).outside_model.is_none() && has_no_node())
    }
}
