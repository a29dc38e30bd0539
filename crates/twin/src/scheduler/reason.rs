//! Why a node does not take a pod, in the scheduler's words.

use std::collections::BTreeMap;

use super::{Applicant, shortages, volume_binding};
use crate::model::{Board, NodeId, Scene};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// A PreFilter plugin refused every node.
    Everywhere,
    /// The pod's node affinity names other nodes.
    NotNamed,
    Unschedulable,
    NodeName,
    Taint,
    NodeAffinity,
    Ports,
    Resources,
    DiskConflict,
    ClaimInUse,
    VolumeLimit,
    VolumeBinding,
    VolumeZone,
    /// With the index of the hard constraint.
    SpreadLabel(usize),
    Spread(usize),
    PodAffinity,
    /// With the index of the [`super::Repulsion`].
    AntiAffinity(usize),
    ExistingAntiAffinity(usize),
}

impl Reason {
    /// Whether removing pods from the node could help.
    pub fn is_resolvable(self) -> bool {
        use Reason::*;
        matches!(
            self,
            Ports
                | Resources
                | DiskConflict
                | ClaimInUse
                | VolumeLimit
                | Spread(_)
                | AntiAffinity(_)
                | ExistingAntiAffinity(_)
        )
    }
}

#[derive(Debug, Default)]
pub struct Diagnosis {
    pub fitting: Vec<NodeId>,
    pub refused: Vec<(NodeId, Reason)>,
    /// The words for [`Reason::Everywhere`].
    pub of_all: Option<String>,
}

impl Diagnosis {
    pub fn words(
        &self,
        scene: &Scene<'_>,
        board: &Board,
        pod: Applicant<'_>,
        node: NodeId,
        reason: Reason,
    ) -> Vec<String> {
        let fixed = match reason {
            Reason::Everywhere => return Vec::from_iter(self.of_all.clone()),
            Reason::Resources => {
                let short = shortages(scene, board, pod.class, node).into_iter();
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
                return volume_binding::conflicts(scene, board, pod.class, node)
                    .into_iter()
                    .map(str::to_owned)
                    .collect();
            }
            Reason::Taint if names_taints(scene.version()) => {
                let taint = super::plugins::node_rules::untolerated(scene, board, pod.class, node).unwrap_or_default();
                return vec![format!("node(s) had untolerated taint {{{}: {}}}", taint.key, taint.value)];
            }
            Reason::Taint => "node(s) had untolerated taint(s)",
            Reason::NotNamed => "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            Reason::Unschedulable => "node(s) were unschedulable",
            Reason::NodeName => "node(s) didn't match the requested node name",
            Reason::NodeAffinity => "node(s) didn't match Pod's node affinity/selector",
            Reason::Ports => "node(s) didn't have free ports for the requested pod ports",
            Reason::DiskConflict => "node(s) had no available disk",
            Reason::ClaimInUse if scene.version().0 < 34 => {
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
    pub fn message(&self, scene: &Scene<'_>, board: &Board, pod: Applicant<'_>) -> Option<String> {
        if !self.fitting.is_empty() {
            return None;
        }
        if self.refused.is_empty() {
            return Some("no nodes available to schedule pods".to_owned());
        }
        let summary = self.of_all.clone().unwrap_or_else(|| {
            let mut counts = BTreeMap::<String, usize>::new();
            // Most reasons read the same for every node, and there can be thousands.
            let mut sorts = BTreeMap::<_, (NodeId, usize)>::new();
            for &(node, reason) in &self.refused {
                let is_particular = matches!(reason, Reason::Resources | Reason::VolumeBinding)
                    || (reason == Reason::Taint && names_taints(scene.version()));
                sorts.entry((reason, is_particular.then_some(node))).or_insert((node, 0)).1 += 1;
            }
            for ((reason, _), (node, nodes)) in sorts {
                self.words(scene, board, pod, node, reason)
                    .into_iter()
                    .for_each(|words| *counts.entry(words).or_default() += nodes);
            }
            let mut parts: Vec<_> = counts.into_iter().map(|(words, count)| format!("{count} {words}")).collect();
            parts.sort();
            parts.join(", ")
        });
        Some(format!("0/{} nodes are available: {summary}.", self.refused.len()))
    }
}

/// Later patch releases keep taints out of pod statuses.
fn names_taints(version: (u32, u32)) -> bool {
    version < (34, 2)
}
