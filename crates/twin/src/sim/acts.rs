//! What each thing that can happen does.

use objects::Name;

use super::{Sim, State};
use crate::answer::{Action, Step};
use crate::controllers::{Birth, Controller, Decision, Member, NO_SLOT, Stage, Start};
use crate::model::{Binding, Board, NO_NODE, NodeId, NodeState, PodId, Replacement, Resident, Standing};
use crate::scheduler::volume_binding;

/// `pod` is a place in the unit's flock.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Act {
    Decide {
        unit: usize,
        decision: Decision,
    },
    Terminate {
        unit: usize,
        pod: usize,
    },
    Provision {
        unit: usize,
        namespace: Name,
        claim: Name,
        binding: Binding,
    },
    Bind {
        unit: usize,
        pod: usize,
        node: NodeId,
    },
    /// With no node, the pod gives up its nomination.
    Preempt {
        unit: usize,
        pod: usize,
        node: NodeId,
        victims: Vec<Resident>,
    },
    Start {
        unit: usize,
        pod: usize,
    },
    Evict {
        unit: usize,
        pod: usize,
    },
    /// A terminating pod is gone, or a Job's has finished.
    Leave {
        unit: usize,
        pod: usize,
    },
    NextWave,
    Grow(NodeId),
}

pub struct Run<'a, 'b> {
    pub sim: &'a Sim<'a>,
    pub board: &'b mut Board,
    pub state: State,
    /// Kept only for a run that is to be shown.
    pub steps: Option<Vec<Step>>,
}

impl<'a, 'b> Run<'a, 'b> {
    /// `state` is from [`Sim::begin`].
    pub fn new(sim: &'a Sim<'a>, board: &'b mut Board, state: State, is_shown: bool) -> Self {
        let mut run = Self { sim, board, state, steps: is_shown.then(Vec::new) };
        run.note_outage();
        (0..sim.units.len()).for_each(|unit| run.settle(unit));
        run
    }

    pub fn apply(&mut self, act: &Act) {
        let unit = match *act {
            Act::Decide { unit, ref decision } => self.decide(unit, decision),
            Act::Terminate { unit, pod } => self.terminate(unit, pod, Action::Terminating),
            Act::Evict { unit, pod } => self.terminate(unit, pod, Action::Evicted),
            Act::Bind { unit, pod, node } => self.bind(unit, pod, node),
            Act::Preempt { unit, pod, node, ref victims } => self.preempt(unit, pod, node, victims),
            Act::Start { unit, pod } => self.start(unit, pod),
            Act::Leave { unit, pod } => self.leave(unit, pod),
            Act::Provision { unit, namespace, claim, binding } => {
                self.note_claim(unit, claim, binding);
                return self.board.bind(namespace, claim, binding);
            }
            Act::NextWave => return self.begin_wave(),
            Act::Grow(node) => {
                self.state.grown.push(node);
                return self.add_node(node);
            }
        };
        self.settle(unit);
    }

    /// Takes the steps that no order can be the worse for having early.
    fn settle(&mut self, index: usize) {
        let unit = &self.sim.units[index];
        unit.adjust(&mut self.state.flocks[index]);
        for (birth, count) in unit.births(&self.state.flocks[index]) {
            // Under a quota, who asks first matters.
            if self.sim.scene.charges(birth.class).is_free() && self.admits(index, birth) {
                (0..count).for_each(|_| self.create(index, birth));
            }
        }
        let flock = &mut self.state.flocks[index];
        flock.fewest = flock.fewest.min(flock.ready().saturating_sub(flock.unseen));
    }

    pub(super) fn admits(&self, unit: usize, birth: Birth) -> bool {
        self.sim.units[unit].revision(birth.revision).refusal.is_none()
            && self.state.ledger.admits(self.sim.scene.charges(birth.class))
    }

    fn create(&mut self, unit: usize, birth: Birth) {
        let pod = Member::pending(self.sim.scene.twin.snapshot.pods.len() as PodId + self.state.created, birth);
        self.state.created += 1;
        self.state.ledger.book(self.sim.scene.charges(birth.class).all(), 1);
        let flock = &mut self.state.flocks[unit];
        if let Some(at) = flock.owed.iter().rposition(|owed| *owed == birth) {
            flock.owed.remove(at);
        }
        flock.insert(pod);
        self.note(Action::Created, &pod, None);
    }

    fn decide(&mut self, unit: usize, decision: &Decision) -> usize {
        let flock = &mut self.state.flocks[unit];
        match decision {
            Decision::Resize { sizes, unseen } => (flock.sizes, flock.unseen) = (sizes.clone(), *unseen),
            Decision::Create(birth) => self.create(unit, *birth),
            Decision::Delete(batch) => {
                let mut batch = batch.clone();
                batch.sort_unstable();
                let is_choice = matches!(self.sim.units[unit].controller, Controller::Deployment(_));
                for at in batch.into_iter().rev().map(|at| at as usize) {
                    // Only topology spread can tell the moment of the choice from the moment of the deletion.
                    let pod = &mut self.state.flocks[unit].pods[at];
                    if is_choice && pod.host().is_some() && self.sim.counted.contains(&pod.class) {
                        pod.is_doomed = true;
                    } else {
                        self.terminate(unit, at, Action::Terminating);
                    }
                }
            }
        }
        unit
    }

    fn restage(&mut self, unit: usize, at: usize, stage: Stage) -> Member {
        let pod = &mut self.state.flocks[unit].pods[at];
        pod.stage = stage;
        pod.resident().into_iter().for_each(|resident| self.board.update(resident));
        *pod
    }

    fn owe_replacement(&mut self, unit: usize, pod: &Member, moment: Replacement) {
        let is_keeper = matches!(self.sim.units[unit].controller, Controller::Keeper);
        if is_keeper && self.sim.scene.class(pod.class).replacement() == moment {
            self.state.flocks[unit].owed.push(pod.birth());
        }
    }

    fn terminate(&mut self, unit: usize, at: usize, action: Action) -> usize {
        let pod = self.state.flocks[unit].pods[at];
        self.note(action, &pod, None);
        self.owe_replacement(unit, &pod, Replacement::AtOnce);
        self.state.flocks[unit].pods[at].is_doomed = false;
        if pod.stage == Stage::Pending {
            self.state.nominees.retain(|(id, ..)| *id != pod.id);
            self.remove(unit, at);
        } else if self.sim.is_dead(self.board, pod.node) {
            self.state.ledger.book(&self.sim.scene.charges(pod.class).of_pod, -1);
            self.restage(unit, at, Stage::Stuck);
        } else {
            self.restage(unit, at, Stage::Terminating);
        }
        unit
    }

    fn leave(&mut self, unit: usize, at: usize) -> usize {
        let pod = self.state.flocks[unit].pods[at];
        self.note(if pod.is_terminating() { Action::Gone } else { Action::Finished }, &pod, None);
        self.remove(unit, at);
        unit
    }

    fn remove(&mut self, unit: usize, at: usize) {
        let (scene, pod) = (self.sim.scene, self.state.flocks[unit].pods.remove(at));
        pod.resident().into_iter().for_each(|resident| self.board.remove(resident, scene.class(pod.class)));
        self.state.ledger.book(&scene.charges(pod.class).of_pod, -1);
        self.owe_replacement(unit, &pod, Replacement::WhenGone);
    }

    fn bind(&mut self, unit: usize, at: usize, node: NodeId) -> usize {
        let (scene, waiting) = (self.sim.scene, self.state.flocks[unit].pods[at]);
        let (class, pod) = (scene.class(waiting.class), Member { node, stage: Stage::Starting, ..waiting });
        let alternatives = self.alternatives(&waiting, node);
        self.state.nominees.retain(|(id, ..)| *id != pod.id);
        self.state.flocks[unit].pods[at] = pod;
        self.note(Action::Scheduled, &pod, alternatives);
        if let Some(resident) = pod.resident() {
            for (claim, binding) in volume_binding::bindings_on(scene, self.board, pod.class, node).unwrap_or_default()
            {
                self.note_claim(unit, claim, binding);
                self.board.bind(class.namespace, claim, binding);
            }
            self.board.add(resident, class);
            if self.board.state(node) == NodeState::Draining && !class.is_daemon {
                self.state.latecomers.push(pod.id);
            }
        }
        // Being ready sooner only lets others act sooner, unless a disk is contested or the pod may be deleted first.
        let is_contested = !class.claims.is_empty()
            && scene.mounts(pod.class).claims.iter().any(|mount| {
                mount.one_node
                    && self
                        .board
                        .members(&mount.sharers)
                        .any(|other| other.node != node || class.replacement() != Replacement::WhenGone)
            });
        if self.sim.units[unit].keeps(&pod) && !is_contested && self.can_start(&pod) {
            self.start(unit, at);
        }
        unit
    }

    fn start(&mut self, index: usize, at: usize) -> usize {
        let (unit, flock) = (&self.sim.units[index], &mut self.state.flocks[index]);
        let revision = flock.pods[at].revision;
        let (stage, action) = match unit.revision(revision).start {
            Start::Serves | Start::Finishes => (Stage::Ready, Action::Ready),
            Start::Fails | Start::Lacks(_) => (Stage::Failing, Action::Failing),
        };
        if let Controller::Deployment(deployment) = &unit.controller {
            flock.unseen +=
                u32::from(stage == Stage::Ready && revision == deployment.newest && deployment.is_rolling(flock));
        }
        let pod = self.restage(index, at, stage);
        self.note(action, &pod, None);
        index
    }

    fn preempt(&mut self, unit: usize, at: usize, node: NodeId, victims: &[Resident]) -> usize {
        let scene = self.sim.scene;
        self.state.flocks[unit].pods[at].node = node;
        let pod = self.state.flocks[unit].pods[at];
        // Nominees of lower priority lose their place.
        for (id, class, nominated) in
            std::mem::take(&mut self.state.nominees).into_iter().filter(|(id, ..)| *id != pod.id)
        {
            let is_outranked = nominated == node && scene.class(class).priority < scene.class(pod.class).priority;
            match self.sim.find(&self.state, id).filter(|_| is_outranked) {
                Some((unit, at)) => self.state.flocks[unit].pods[at].node = NO_NODE,
                None => self.state.nominees.push((id, class, nominated)),
            }
        }
        self.state.nominees.extend((node != NO_NODE).then_some((pod.id, pod.class, node)));
        for victim in victims.iter().filter(|victim| victim.standing != Standing::Terminating) {
            let (owner, at) = self.sim.find(&self.state, victim.pod).unwrap_or_else(|| self.adopt(victim));
            self.state.preempted.push(*victim);
            self.terminate(owner, at, Action::Preempted);
            self.settle(owner);
        }
        unit
    }

    /// Makes a bystander of a pod that no unit has.
    fn adopt(&mut self, pod: &Resident) -> (usize, usize) {
        let slot = if self.sim.scene.class(pod.class).is_daemon { pod.node } else { NO_SLOT };
        let pending = Member::pending(pod.pod, Birth { class: pod.class, revision: 0, slot });
        let unit = self.sim.bystanders();
        (unit, self.state.flocks[unit].insert(Member { stage: Stage::Ready, node: pod.node, ..pending }))
    }

    fn add_node(&mut self, node: NodeId) {
        self.board.open(self.sim.scene.twin, node);
        self.note_node(Action::NodeAdded, node);
    }

    /// They go with their node, whatever their budgets say.
    fn lose_latecomers(&mut self, node: NodeId) {
        let mut here: Vec<_> = self.board.residents(node).iter().map(|pod| pod.pod).collect();
        here.sort_unstable();
        here.retain(|id| self.state.latecomers.contains(id));
        for id in here {
            let Some((unit, at)) = self.sim.find(&self.state, id) else { continue };
            if !self.state.flocks[unit].pods[at].is_terminating() {
                self.terminate(unit, at, Action::Terminating);
            }
            self.leave(unit, at);
            self.settle(unit);
        }
    }

    fn begin_wave(&mut self) {
        let (scene, wave) = (self.sim.scene, &self.sim.outage.waves[self.state.waves]);
        self.state.waves += 1;
        for &node in &wave.remove {
            self.lose_latecomers(node);
            self.board
                .residents(node)
                .to_vec()
                .into_iter()
                .for_each(|pod| self.board.remove(pod, scene.class(pod.class)));
            self.board.set_state(node, NodeState::Absent);
            self.note_node(Action::NodeRemoved, node);
        }
        wave.add.iter().for_each(|node| self.add_node(*node));
        for &node in &wave.drain {
            if self.board.state(node) == NodeState::Present {
                self.note_node(Action::NodeCordoned, node);
            }
            self.board.set_state(node, NodeState::Draining);
        }
    }
}
