//! Disruption budgets, counted as their controller counts them.

use std::collections::BTreeSet;
use std::sync::Arc;

use objects::api::{DisruptionBudget, IntOrPercent};
use objects::{Name, ObjectKey};

use super::{Board, ClassId, Scene, Standing};

#[derive(Debug)]
pub struct Budget {
    pub key: ObjectKey,
    /// Sorted.
    pub classes: Vec<ClassId>,
    /// How many pods must stay healthy.
    pub required: u32,
    /// False when the controller cannot tell how many pods there should be, and so allows no disruption.
    pub countable: bool,
    pub lets_unhealthy_go: bool,
    /// `minAvailable 2`.
    pub rule: String,
}

impl Budget {
    pub fn healthy(&self, board: &Board) -> u32 {
        board.members(&self.classes).filter(|pod| pod.standing == Standing::Ready).count() as u32
    }

    pub fn disruptions_allowed(&self, board: &Board) -> u32 {
        if self.countable { self.healthy(board).saturating_sub(self.required) } else { 0 }
    }

    /// Whether the Eviction API lets a running pod go.
    pub fn allows(&self, board: &Board, pod_is_ready: bool) -> bool {
        let is_met = || self.countable && self.required > 0 && self.healthy(board) >= self.required;
        (!pod_is_ready && (self.lets_unhealthy_go || is_met())) || self.disruptions_allowed(board) > 0
    }
}

pub(super) fn of_namespace(scene: &Scene<'_>, namespace: Name) -> Vec<Arc<Budget>> {
    const KIND: &str = "PodDisruptionBudget.policy";
    scene.world.has_all_for("disruption budgets", KIND, namespace);
    let build = |DisruptionBudget { metadata, spec, status }| {
        let classes = scene.select(Some(namespace), &spec.selector?.requirements());
        let has_failed = status.conditions.iter().any(|condition| condition.reason == "SyncFailed");
        let expected = || expected_pods(scene, &classes, has_failed).filter(|expected| *expected > 0);
        let (required, rule) = match (spec.max_unavailable, spec.min_available) {
            (Some(most), _) => {
                (expected().map(|all| all.saturating_sub(most.rounded_up(all))), format!("maxUnavailable {most}"))
            }
            (None, Some(IntOrPercent::Int(least))) => (Some(least), format!("minAvailable {least}")),
            (None, Some(least)) => (expected().map(|all| least.rounded_up(all)), format!("minAvailable {least}")),
            (None, None) => (None, "neither minAvailable nor maxUnavailable".to_owned()),
        };
        Some(Arc::new(Budget {
            key: ObjectKey::new(KIND, &namespace, &metadata.name),
            classes,
            required: required.unwrap_or(0),
            countable: required.is_some(),
            lets_unhealthy_go: spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            rule,
        }))
    };
    scene.world.list(KIND, &namespace).into_iter().filter_map(build).collect()
}

/// The owners' summed scale, or `None` when one of them has no scale. Only the controller's failure tells that of an
/// operator's resource.
fn expected_pods(scene: &Scene<'_>, classes: &[ClassId], has_failed: bool) -> Option<u32> {
    let managed = classes.iter().map(|class| scene.class(*class)).filter(|class| class.controller.is_some());
    let owners: BTreeSet<_> = managed.map(|class| class.owner).collect();
    let scale = |owner: &ObjectKey| match owner.kind.as_str() {
        "DaemonSet" | "Job" | "Pod" => None,
        _ if has_failed && super::is_custom(owner) => None,
        _ => Some(scene.scale_of(owner)),
    };
    owners.iter().map(scale).try_fold(0u32, |sum, scale| Some(sum.saturating_add(scale?)))
}

impl Scene<'_> {
    /// How many pods a workload wants: its `replicas` where it has that, else as many as it has.
    pub fn scale_of(&self, workload: &ObjectKey) -> u32 {
        #[derive(serde::Deserialize)]
        struct Scaled {
            spec: Scale,
        }
        #[derive(serde::Deserialize)]
        struct Scale {
            replicas: Option<u32>,
        }
        let is_scalable =
            matches!(workload.group.as_str(), "apps" | "") && !matches!(workload.kind.as_str(), "Pod" | "DaemonSet");
        let stated = is_scalable.then(|| self.world.get::<Scaled>(workload)).flatten();
        stated.map(|scaled| scaled.spec.replicas.unwrap_or(1)).unwrap_or_else(|| {
            let pods = self.twin.pods_of(workload).iter().filter_map(|id| self.twin.pod(*id));
            pods.filter(|pod| !pod.is_terminating()).count() as u32
        })
    }
}
