//! What can happen next.

use super::{Act, Picker, Run, eviction_refusal};
use crate::controllers::{Decision, Member, Stage, Start};
use crate::model::{ClassId, NO_NODE, NodeId, NodeState, Standing};
use crate::scheduler::{self, Applicant, preemption, volume_binding};

/// The parties to a run. Each goes at its own pace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    Controller,
    /// A controller whose creations wait for quota.
    Creator,
    /// The API server, taking in a deletion.
    Deleter,
    Scheduler,
    /// A kubelet that starts a pod, and one that sees a pod off.
    Starter,
    Stopper,
    Evictor,
}

impl Actor {
    pub const ALL: [Self; 7] =
        [Self::Controller, Self::Creator, Self::Deleter, Self::Scheduler, Self::Starter, Self::Stopper, Self::Evictor];
}

impl Run<'_, '_> {
    /// What this actor can do to this unit: everything in a search, one thing at most in a sample.
    pub fn offers(&mut self, actor: Actor, unit: usize, picker: &mut Picker<'_>) -> Vec<Act> {
        let (sim, flock) = (self.sim, &self.state.flocks[unit]);
        picker.work += 2 + flock.pods.len() as u64 / 4;
        let each = |act: fn(usize, usize) -> Act, applies: &dyn Fn(&Member) -> bool| {
            flock.pods.iter().enumerate().filter(|(_, pod)| applies(pod)).map(|(at, _)| act(unit, at)).collect()
        };
        let mut acts: Vec<Act> = match actor {
            Actor::Controller => {
                picker.work += flock.pods.len() as u64;
                let mut decisions = sim.units[unit].decisions(flock, picker);
                decisions.retain(|decision| !matches!(decision, Decision::Create(birth) if !self.admits(unit, *birth)));
                picker.narrow(&mut decisions);
                decisions.into_iter().map(|decision| Act::Decide { unit, decision }).collect()
            }
            Actor::Creator => {
                let births = sim.units[unit].births(flock).into_iter().filter(|(birth, _)| self.admits(unit, *birth));
                births.map(|(birth, _)| Act::Decide { unit, decision: Decision::Create(birth) }).collect()
            }
            Actor::Deleter => each(|unit, pod| Act::Terminate { unit, pod }, &|pod| pod.is_doomed),
            Actor::Scheduler => self.placements(unit, picker),
            Actor::Starter => each(|unit, pod| Act::Start { unit, pod }, &|pod| self.can_start(pod)),
            Actor::Stopper => each(|unit, pod| Act::Leave { unit, pod }, &|pod| match pod.stage {
                Stage::Ready => sim.units[unit].revision(pod.revision).start == Start::Finishes,
                stage => stage == Stage::Terminating,
            }),
            Actor::Evictor if self.state.waves == 0 => Vec::new(),
            Actor::Evictor => each(|unit, pod| Act::Evict { unit, pod }, &|pod| self.can_evict(pod)),
        };
        picker.narrow(&mut acts);
        acts
    }

    pub(super) fn can_start(&self, pod: &Member) -> bool {
        pod.stage == Stage::Starting
            && !self.sim.is_dead(self.board, pod.node)
            && self.sim.disk_holder(self.board, pod).is_none()
    }

    fn can_evict(&self, pod: &Member) -> bool {
        pod.is_active()
            && self.board.state(pod.node) == NodeState::Draining
            && !self.sim.scene.class(pod.class).is_daemon
            && !self.state.latecomers.contains(&pod.id)
            && pod.resident().is_some_and(|resident| eviction_refusal(self.sim.scene, self.board, &resident).is_none())
    }

    pub fn next_wave(&self) -> Option<Act> {
        self.can_go_on().then_some(Act::NextWave)
    }

    /// The pending pods of a unit, one of each sort.
    fn waiting(&self, unit: usize) -> Vec<usize> {
        let pods = &self.state.flocks[unit].pods;
        let mut found: Vec<usize> = Vec::new();
        for (at, pod) in pods.iter().enumerate().filter(|(_, pod)| pod.stage == Stage::Pending && !pod.is_doomed) {
            let mut same_slot =
                found.iter().rev().map(|earlier| &pods[*earlier]).take_while(|earlier| earlier.slot == pod.slot);
            if !same_slot.any(|earlier| (earlier.class, earlier.node, earlier.tag) == (pod.class, pod.node, pod.tag)) {
                found.push(at);
            }
        }
        found
    }

    pub fn nominees_besides(&self, pod: &Member) -> Vec<(ClassId, NodeId)> {
        self.state.nominees.iter().filter(|(id, ..)| *id != pod.id).map(|(_, class, node)| (*class, *node)).collect()
    }

    fn placements(&mut self, unit: usize, picker: &mut Picker<'_>) -> Vec<Act> {
        let mut waiting = self.waiting(unit);
        let first = picker.below(waiting.len());
        waiting.rotate_left(first);
        let mut acts = Vec::new();
        for at in waiting {
            acts.append(&mut self.placements_of(unit, at, picker));
            if picker.is_sampling() && !acts.is_empty() {
                break;
            }
        }
        acts
    }

    fn placements_of(&mut self, unit: usize, at: usize, picker: &mut Picker<'_>) -> Vec<Act> {
        let (scene, pod) = (self.sim.scene, self.state.flocks[unit].pods[at]);
        let bind = |node| Act::Bind { unit, pod: at, node };
        if scene.constraints(pod.class).outside_model.is_some() {
            return vec![bind(NO_NODE)];
        }
        let namespace = scene.class(pod.class).namespace;
        if let Some((mount, supply)) = volume_binding::awaited(scene, self.board, pod.class).next() {
            let choices = volume_binding::immediate_choices(scene, self.board, supply).into_iter();
            return choices.map(|binding| Act::Provision { unit, namespace, claim: mount.claim, binding }).collect();
        }
        let nominees = self.nominees_besides(&pod);
        let applicant =
            Applicant { class: pod.class, target: self.sim.target(pod.class, pod.slot), nominees: &nominees };
        if pod.node != NO_NODE && scheduler::fits_on(scene, self.board, applicant, pod.node) {
            return vec![bind(pod.node)];
        }
        let nodes = self.best_nodes(applicant, picker);
        if nodes.is_empty() {
            self.preemptions(unit, at, applicant, picker)
        } else {
            nodes.into_iter().map(bind).collect()
        }
    }

    fn best_nodes(&mut self, pod: Applicant<'_>, picker: &mut Picker<'_>) -> Vec<NodeId> {
        let scene = self.sim.scene;
        let candidates = if pod.target == NO_NODE { scene.constraints(pod.class).nodes.passing.len() } else { 1 };
        let enough = if candidates > 100 { scheduler::sample_size(scene, self.board, pod.class) } else { usize::MAX };
        let mut nodes = match picker.is_sampling() && candidates > enough {
            true => scheduler::feasible_sample(scene, self.board, pod, picker.below(scene.nodes().count()), enough),
            false => scheduler::feasible(scene, self.board, pod),
        };
        picker.work += 60 + if nodes.len() == enough { 3 * enough + candidates / 4 } else { 3 * candidates } as u64;
        if !picker.ignores_scores {
            picker.is_cut |= nodes.len() > enough;
            scheduler::keep_best(scene, self.board, pod.class, &mut nodes);
        }
        picker.narrow_towards_favourite(&mut nodes);
        nodes
    }

    fn preemptions(&mut self, unit: usize, at: usize, applicant: Applicant<'_>, picker: &mut Picker<'_>) -> Vec<Act> {
        let (scene, nominated) = (self.sim.scene, self.state.flocks[unit].pods[at].node);
        let priority = scene.class(applicant.class).priority;
        let is_making_way = |other: &crate::model::Resident| {
            other.standing == Standing::Terminating && scene.class(other.class).priority < priority
        };
        if !self.sim.may_preempt(applicant.class)
            || (nominated != NO_NODE && self.board.residents(nominated).iter().any(is_making_way))
        {
            return Vec::new();
        }
        let choices = preemption::choices(scene, self.board, applicant, picker.below(scene.nodes().count()));
        picker.work += if applicant.target == NO_NODE {
            400 * scene.nodes().count().min(500)
        } else {
            400 + scene.nodes().count()
        } as u64;
        picker.is_cut |= !choices.is_complete;
        if choices.best.is_empty() && nominated != NO_NODE {
            return vec![Act::Preempt { unit, pod: at, node: NO_NODE, victims: Vec::new() }];
        }
        choices
            .best
            .into_iter()
            .map(|found| Act::Preempt { unit, pod: at, node: found.node, victims: found.victims })
            .collect()
    }

    /// The nodes that an autoscaler could add. It is asked only once nothing else can happen, so it adds no more than
    /// is needed.
    pub fn growth(&mut self, picker: &mut Picker<'_>) -> Vec<Act> {
        let sim = self.sim;
        let mut spares = sim.supply.next_spares(&self.state.grown);
        spares.retain(|node| !sim.supply.is_cut_off(sim.scene, &sim.outage, *node));
        if spares.is_empty() {
            return Vec::new();
        }
        let pending = self.state.flocks.iter().flat_map(|flock| &flock.pods).filter(|pod| pod.stage == Stage::Pending);
        let mut classes: Vec<_> =
            pending.map(|pod| pod.class).filter(|class| !sim.scene.class(*class).is_daemon).collect();
        classes.sort_unstable();
        classes.dedup();
        picker.work += 60 * (spares.len() * classes.len()) as u64;
        spares.retain(|node| {
            self.board.try_out(|board| {
                board.open(sim.scene.twin, *node);
                classes.iter().any(|class| scheduler::fits_on(sim.scene, board, Applicant::of(*class), *node))
            })
        });
        picker.narrow(&mut spares);
        spares.into_iter().map(Act::Grow).collect()
    }
}
