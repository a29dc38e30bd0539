//! Why each node does not take a pod, in the scheduler's words.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::plugins::node_resources::shortages;
use super::plugins::{node_rules, volume_binding};
use super::reason::Reason;
use super::rules::Scheduler;
use super::sieve::{Applicant, Sieve};
use crate::cluster::{ClassId, NodeId, NodeState, Placement};

impl Scheduler<'_> {
    /// As [`Self::feasible`], with the first failing plugin for every other node.
    pub fn diagnose(&self, placement: &mut Placement, pod: Applicant) -> Diagnosis {
        let begun = self.begin_diagnosis(placement, pod, self.refusal_of_all(placement, pod.class));
        self.finish_diagnosis(placement, pod, begun)
    }

    /// The same for one more pod of a class. `begun` holds only while no node changes its state.
    pub fn diagnose_one_of_many(&self, placement: &mut Placement, class: ClassId, begun: &mut Begun) -> Diagnosis {
        let pod = Applicant::of(class);
        if self.refusal_of_all(placement, class).is_some() {
            return self.diagnose(placement, pod);
        }
        let rules = Arc::as_ptr(&self.constraints(class).nodes).addr();
        let begun = begun.0.entry(rules).or_insert_with(|| self.begin_diagnosis(placement, pod, None)).clone();
        self.finish_diagnosis(placement, pod, begun)
    }

    /// As far as the nodes' own rules and states decide.
    fn begin_diagnosis(&self, placement: &Placement, pod: Applicant, of_all: Option<String>) -> Diagnosis {
        let mut present = Sieve::of(self.nodes().ids().collect());
        present.keep(Reason::Everywhere, |node| placement.state(node) != NodeState::Absent);
        let mut diagnosis = Diagnosis { of_all, ..Diagnosis::default() };
        let mut sieve = Sieve { nodes: present.nodes, refused: Some(&mut diagnosis.by_reason) };
        if diagnosis.of_all.is_some() {
            sieve.keep(Reason::Everywhere, |_| false);
        }
        node_rules::explain(self, &self.constraints(pod.class).nodes, placement, pod, &mut sieve);
        diagnosis.fitting = sieve.nodes;
        diagnosis
    }

    fn finish_diagnosis(&self, placement: &mut Placement, pod: Applicant, mut diagnosis: Diagnosis) -> Diagnosis {
        let mut sieve = Sieve { nodes: diagnosis.fitting, refused: Some(&mut diagnosis.by_reason) };
        self.filter(placement, pod, &mut sieve);
        diagnosis.fitting = sieve.nodes;
        diagnosis
    }
}

/// The part of a diagnosis that classes with the same node rules share. A zone's loss asks about thousands.
#[derive(Default)]
pub struct Begun(FxHashMap<usize, Diagnosis>);

#[derive(Debug, Clone, Default)]
pub struct Diagnosis {
    pub fitting: Vec<NodeId>,
    by_reason: Vec<(Reason, Vec<NodeId>)>,
    /// The words for [`Reason::Everywhere`].
    pub of_all: Option<String>,
}

impl Diagnosis {
    /// In the nodes' order.
    pub fn refused(&self) -> Vec<(NodeId, Reason)> {
        let each = self.by_reason.iter().flat_map(|(reason, nodes)| nodes.iter().map(|node| (*node, *reason)));
        let mut all: Vec<_> = each.collect();
        all.sort_by_key(|(node, _)| *node);
        all
    }

    pub fn words(
        &self,
        scheduler: &Scheduler<'_>,
        placement: &Placement,
        pod: Applicant,
        node: NodeId,
        reason: Reason,
    ) -> Vec<String> {
        let fixed = match reason {
            Reason::Everywhere => return Vec::from_iter(self.of_all.clone()),
            Reason::Resources => {
                let short = shortages(scheduler, placement, pod.class, node).into_iter();
                let mut words: Vec<_> = short
                    .map(|s| {
                        if s.resource == "pods" {
                            "Too many pods".to_owned()
                        } else {
                            format!("Insufficient {}", s.resource)
                        }
                    })
                    .collect();
                if words.is_empty() {
                    words.push("node(s) had their room reserved for a nominated pod".to_owned());
                }
                return words;
            }
            Reason::VolumeBinding => {
                return volume_binding::conflicts(scheduler, placement, pod.class, node)
                    .into_iter()
                    .map(str::to_owned)
                    .collect();
            }
            Reason::Taint if names_taints(scheduler.overlay.version()) => {
                let taint = node_rules::untolerated(scheduler, placement, pod.class, node).unwrap_or_default();
                return vec![format!("node(s) had untolerated taint {{{}: {}}}", taint.key, taint.value)];
            }
            Reason::Taint => "node(s) had untolerated taint(s)",
            Reason::NotNamed => "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            Reason::Unschedulable => "node(s) were unschedulable",
            Reason::NodeName => "node(s) didn't match the requested node name",
            Reason::NodeAffinity => "node(s) didn't match Pod's node affinity/selector",
            Reason::Ports => "node(s) didn't have free ports for the requested pod ports",
            Reason::DiskConflict => "node(s) had no available disk",
            Reason::ClaimInUse if scheduler.overlay.version().0 < 34 => {
                "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"
            }
            Reason::ClaimInUse => {
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
            }
            Reason::VolumeLimit => "node(s) exceed max volume count",
            Reason::VolumeZone => "node(s) had no available volume zone",
            Reason::SpreadLabel(_) => "node(s) didn't match pod topology spread constraints (missing required label)",
            Reason::Spread(_) => "node(s) didn't match pod topology spread constraints",
            Reason::PodAffinity => "node(s) didn't match pod affinity rules",
            Reason::AntiAffinity(_) => "node(s) didn't match pod anti-affinity rules",
            Reason::ExistingAntiAffinity(_) => "node(s) didn't satisfy existing pods anti-affinity rules",
        };
        vec![fixed.to_owned()]
    }

    /// The scheduler's message less its preemption part, or `None` when a node fits.
    pub fn message(&self, scheduler: &Scheduler<'_>, placement: &Placement, pod: Applicant) -> Option<String> {
        if !self.fitting.is_empty() {
            return None;
        }
        if self.by_reason.is_empty() {
            return Some("no nodes available to schedule pods".to_owned());
        }
        let summary = self.of_all.clone().unwrap_or_else(|| {
            let mut counts = BTreeMap::<String, usize>::new();
            // Most reasons read the same for every node, and there can be thousands.
            for &(reason, ref alike) in &self.by_reason {
                let is_particular = matches!(reason, Reason::Resources | Reason::VolumeBinding)
                    || (reason == Reason::Taint && names_taints(scheduler.overlay.version()));
                for nodes in alike.chunks(if is_particular { 1 } else { alike.len() }) {
                    for words in self.words(scheduler, placement, pod, nodes[0], reason) {
                        *counts.entry(words).or_default() += nodes.len();
                    }
                }
            }
            let mut parts: Vec<_> = counts.into_iter().map(|(words, count)| format!("{count} {words}")).collect();
            parts.sort();
            parts.join(", ")
        });
        let all: usize = self.by_reason.iter().map(|(_, nodes)| nodes.len()).sum();
        Some(format!("0/{all} nodes are available: {summary}."))
    }
}

/// Later patch releases keep taints out of pod statuses.
fn names_taints(version: (u32, u32)) -> bool {
    version < (34, 2)
}
