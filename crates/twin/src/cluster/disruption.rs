//! Disruption budgets, counted as their controller counts them.

use std::collections::BTreeSet;
use std::sync::Arc;

use objects::api::{self, IntOrPercent};
use objects::workload::Kind;
use objects::{Name, ObjectKey};

use super::classes::Classes;
use super::ids::ClassId;
use super::makers::is_custom;
use super::placement::{Placement, Status};
use super::store::Store;

#[derive(Debug)]
pub struct DisruptionBudget {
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

impl DisruptionBudget {
    pub fn covers(&self, class: ClassId) -> bool {
        self.classes.binary_search(&class).is_ok()
    }

    pub fn healthy(&self, placement: &Placement) -> u32 {
        placement.pods_of(&self.classes).filter(|pod| pod.status == Status::Ready).count() as u32
    }

    pub fn disruptions_allowed(&self, placement: &Placement) -> u32 {
        if self.countable { self.healthy(placement).saturating_sub(self.required) } else { 0 }
    }

    /// Whether the Eviction API lets a running pod go.
    pub fn allows(&self, placement: &Placement, pod_is_ready: bool) -> bool {
        let is_met = || self.countable && self.required > 0 && self.healthy(placement) >= self.required;
        (!pod_is_ready && (self.lets_unhealthy_go || is_met())) || self.disruptions_allowed(placement) > 0
    }
}

pub(super) fn of_namespace(store: &Store<'_>, all: &Classes<'_>, namespace: Name) -> Vec<Arc<DisruptionBudget>> {
    const KIND: &str = "PodDisruptionBudget.policy";
    store.has_all_for("disruption budgets", KIND, namespace);
    let build = |api::DisruptionBudget { metadata, spec, status }| {
        let classes = all.select(Some(namespace), &spec.selector?.requirements());
        let has_failed = status.conditions.iter().any(|condition| condition.reason == "SyncFailed");
        let expected = || expected_pods(store, all, &classes, has_failed).filter(|expected| *expected > 0);
        let (required, rule) = match (spec.max_unavailable, spec.min_available) {
            (Some(most), _) => {
                (expected().map(|all| all.saturating_sub(most.rounded_up(all))), format!("maxUnavailable {most}"))
            }
            (None, Some(IntOrPercent::Int(least))) => (Some(least), format!("minAvailable {least}")),
            (None, Some(least)) => (expected().map(|all| least.rounded_up(all)), format!("minAvailable {least}")),
            (None, None) => (None, "neither minAvailable nor maxUnavailable".to_owned()),
        };
        Some(Arc::new(DisruptionBudget {
            key: ObjectKey::new(KIND, &namespace, &metadata.name),
            classes,
            required: required.unwrap_or(0),
            countable: required.is_some(),
            lets_unhealthy_go: spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            rule,
        }))
    };
    let mut budgets: Vec<api::DisruptionBudget> = store.list(KIND, &namespace);
    super::operated_budgets::adjust(store, namespace, &mut budgets);
    budgets.into_iter().filter_map(build).collect()
}

/// The owners' summed scale, or `None` when one of them has no scale. Only the controller's failure tells that of an
/// operator's resource.
fn expected_pods(store: &Store<'_>, all: &Classes<'_>, classes: &[ClassId], has_failed: bool) -> Option<u32> {
    let managed = classes.iter().map(|class| all.get(*class)).filter(|class| class.controller.is_some());
    let owners: BTreeSet<_> = managed.map(|class| class.owner).collect();
    let scale = |owner: &ObjectKey| match Kind::named(&owner.kind) {
        Some(kind) if !kind.has_replicas() => None,
        _ if has_failed && is_custom(owner) => None,
        _ => Some(store.scale_of(owner)),
    };
    owners.iter().map(scale).try_fold(0u32, |sum, scale| Some(sum.saturating_add(scale?)))
}
