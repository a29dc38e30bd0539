//! A run told step by step.

use objects::Name;

use super::{Act, Run, Sim};
use crate::answer::{Action, Step};
use crate::controllers::Member;
use crate::model::{Binding, NO_NODE, NodeId};
use crate::scheduler::{self, Applicant};

/// Nobody steps through more.
const MOST_STEPS: usize = 2000;

impl<'a> Sim<'a> {
    /// Takes a run again, and lets `look` see how it ends.
    pub fn replay<T>(&'a self, acts: &[Act], is_shown: bool, look: impl FnOnce(&mut Run<'a, '_>) -> T) -> T {
        let mut board = self.scene.twin.board();
        let state = self.begin(&mut board);
        let mut run = Run::new(self, &mut board, state, is_shown);
        acts.iter().for_each(|act| run.apply(act));
        let seen = look(&mut run);
        self.scene.twin.put_back(board);
        seen
    }

    pub fn steps(&'a self, acts: &[Act]) -> Vec<Step> {
        self.replay(&acts[..acts.len().min(MOST_STEPS)], true, |run| run.steps.take().unwrap_or_default())
    }
}

impl Run<'_, '_> {
    fn is_shown(&self) -> bool {
        self.steps.as_ref().is_some_and(|steps| steps.len() < MOST_STEPS)
    }

    fn push(&mut self, step: impl FnOnce(&Sim<'_>) -> Step) {
        if self.is_shown() {
            self.steps.get_or_insert_default().push(step(self.sim));
        }
    }

    pub(super) fn note(&mut self, action: Action, pod: &Member, detail: Option<String>) {
        self.push(|sim| Step {
            action,
            workload: Some(sim.scene.class(pod.class).owner),
            subject: sim.pod_name(pod.id, pod.class),
            node: pod.host().and_then(|node| sim.scene.nodes().name(node)),
            detail,
        });
    }

    pub(super) fn note_node(&mut self, action: Action, node: NodeId) {
        self.push(|sim| {
            let name = sim.scene.nodes().get(node).name();
            let detail = sim.scene.nodes().addition(node).map(|added| format!("like {}", added.like));
            Step {
                action,
                workload: None,
                subject: name,
                node: Some(name),
                detail: detail.filter(|_| action == Action::NodeAdded),
            }
        });
    }

    pub(super) fn note_claim(&mut self, unit: usize, claim: Name, binding: Binding) {
        self.push(|sim| {
            let detail = match binding {
                Binding::Volume(volume) => format!("bound to {volume}"),
                Binding::ProvisionedAt(node) => {
                    let node = sim.scene.nodes().get(node);
                    node.zone().map_or_else(|| format!("for {}", node.name()), |zone| format!("in {zone}"))
                }
            };
            Step {
                action: Action::Provisioned,
                workload: Some(sim.units[unit].key),
                subject: claim,
                node: None,
                detail: Some(detail),
            }
        });
    }

    pub(super) fn note_outage(&mut self) {
        let sim = self.sim;
        if !self.is_shown() {
            return;
        }
        let action = if sim.outage.is_deleted { Action::NodeRemoved } else { Action::NodeLost };
        sim.outage.lost.iter().for_each(|node| self.note_node(action, *node));
        sim.outage.cordoned.iter().for_each(|node| self.note_node(Action::NodeCordoned, *node));
        for pod in &sim.outage.vanished {
            let (workload, node) = (Some(sim.scene.class(pod.class).owner), sim.scene.nodes().name(pod.node));
            self.push(|sim| Step {
                action: Action::Gone,
                workload,
                subject: sim.pod_name(pod.pod, pod.class),
                node,
                detail: None,
            });
        }
        for pod in sim.units.iter().flat_map(|unit| &unit.flock.pods).filter(|pod| sim.outage.lost.contains(&pod.node))
        {
            self.note(if pod.is_terminating() { Action::Terminating } else { Action::Failing }, pod, None);
        }
    }

    /// The other nodes that tie with the one chosen.
    pub(super) fn alternatives(&mut self, pod: &Member, chosen: NodeId) -> Option<String> {
        let scene = self.sim.scene;
        let is_free = chosen != NO_NODE && pod.node != chosen && self.sim.target(pod.class, pod.slot) == NO_NODE;
        if !self.is_shown() || !is_free || scene.nodes().count() > 100 {
            return None;
        }
        let mut tied = scheduler::feasible(scene, self.board, Applicant::of(pod.class));
        scheduler::keep_best(scene, self.board, pod.class, &mut tied);
        let others: Vec<_> = tied
            .iter()
            .filter(|node| **node != chosen)
            .take(5)
            .map(|node| scene.nodes().get(*node).name().as_str())
            .collect();
        (!others.is_empty()).then(|| format!("tied with {}", others.join(", ")))
    }
}
