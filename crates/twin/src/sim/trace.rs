//! A run taken again, and told event by event.

use super::model::Sim;
use super::moves::{Path, PodAt};
use super::run::{Record, Run};
use crate::answer::{Action, Event};
use crate::cluster::{Binding, NodeId};
use crate::workloads::Replica;

/// Nobody steps through more.
pub const MOST_EVENTS: usize = 2000;
/// Ties are named in a run of up to this many moves, on up to this many nodes.
const MOST_MOVES_WITH_TIES: usize = 400;
const MOST_NODES_WITH_TIES: usize = 100;

impl<'a> Sim<'a> {
    /// The moment at which a run ends.
    pub fn replay(&'a self, path: &Path) -> Run<'a> {
        let mut run = Run::new(self, path.shortcuts, &[]);
        run.follow(path);
        run
    }

    /// As [`Self::replay`], with its [`Run::records`].
    pub fn retell(&'a self, path: &Path) -> Run<'a> {
        let mut run = Run::before_anything(self, path.shortcuts);
        run.records = Some(Vec::new());
        run.names_ties =
            path.moves.len() <= MOST_MOVES_WITH_TIES && self.overlay.nodes().count() <= MOST_NODES_WITH_TIES;
        run.note_outage();
        run.begin();
        run.follow(path);
        run
    }

    /// The first events of a run, each with the last step of the change that was applied by then.
    pub fn events(&'a self, path: &Path) -> Vec<(usize, Event)> {
        let mut events = Vec::new();
        let mut step = 0;
        for record in self.retell(path).records.take().unwrap_or_default().iter().take(MOST_EVENTS) {
            if let Record::Step(applied) = record {
                step = step.max(*applied);
            }
            events.extend(self.event(record).map(|event| (step, event)));
        }
        events
    }

    pub fn event(&self, record: &Record) -> Option<Event> {
        let nodes = self.overlay.nodes();
        Some(match *record {
            Record::Pod { action, pod, ref detail } => Event {
                action,
                workload: Some(self.overlay.class(pod.class).owner),
                subject: self.overlay.pod_name(pod.id, pod.class),
                node: pod.host().map(|node| nodes.name(node)),
                detail: detail.clone(),
                labels: Vec::new(),
            },
            Record::Node { action, node } => {
                let added = if action == Action::NodeAdded { nodes.addition(node) } else { None };
                let detail = added.map(|added| format!("like {}", added.like));
                Event {
                    action,
                    workload: None,
                    subject: nodes.name(node).as_str().into(),
                    node: Some(nodes.name(node)),
                    detail,
                    labels: added.iter().flat_map(|added| added.node.metadata.labels.iter()).collect(),
                }
            }
            Record::Claim { class, claim, binding } => {
                let detail = match binding {
                    Binding::Volume(volume) => format!("bound to {volume}"),
                    Binding::ProvisionedAt(node) => match nodes.get(node).zone() {
                        Some(zone) => format!("in {zone}"),
                        None => format!("for {}", nodes.name(node)),
                    },
                };
                let workload = Some(self.overlay.class(class).owner);
                Event {
                    action: Action::Provisioned,
                    workload,
                    subject: claim.as_str().into(),
                    node: None,
                    detail: Some(detail),
                    labels: Vec::new(),
                }
            }
            Record::Step(_) => return None,
        })
    }
}

impl Run<'_> {
    pub fn follow(&mut self, path: &Path) {
        for next in &path.moves {
            self.apply(next);
        }
    }

    fn note_outage(&mut self) {
        let outage = &self.sim.outage;
        let action = if outage.is_deleted { Action::NodeRemoved } else { Action::NodeLost };
        for &node in &outage.lost {
            self.note(|| Record::Node { action, node });
        }
        for &node in &outage.cordoned {
            self.note(|| Record::Node { action: Action::NodeCordoned, node });
        }
        for pod in &outage.vanished {
            self.note_pod(Action::Gone, Replica::of(pod, false));
        }
        for pod in self.sim.workloads.iter().flat_map(|workload| workload.pods.all()) {
            if pod.host().is_some_and(|node| outage.lost.binary_search(&node).is_ok()) {
                self.note_pod(if pod.is_terminating() { Action::Terminating } else { Action::Failing }, *pod);
            }
        }
    }

    /// The other nodes that tie with the one chosen.
    pub(super) fn ties(&mut self, place: PodAt, chosen: Option<NodeId>) -> Option<String> {
        let scheduler = self.sim.scheduler;
        let pod = *self.pod(place);
        if !self.names_ties || pod.node == chosen || pod.slot.node().is_some() {
            return None;
        }
        let mut tied = scheduler.feasible(&mut self.placement, pod.applicant());
        scheduler.keep_best(&mut self.placement, pod.class, &mut tied);
        let others = tied.into_iter().filter(|node| Some(*node) != chosen).take(5);
        let names: Vec<_> = others.map(|node| scheduler.nodes().name(node).as_str()).collect();
        (!names.is_empty()).then(|| format!("tied with {}", names.join(", ")))
    }
}
