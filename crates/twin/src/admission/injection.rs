//! Mutating webhooks cannot be run here, but what they did to a workload's live pods, or to one in a dry run, they will
//! do to its new ones.

use objects::Name;
use objects::api::{Container, Labels, PodSpec, Toleration};
use serde_json::Value;

use crate::cluster::Class;

/// What a live pod has beyond its template.
#[derive(Debug, Clone, Default)]
pub struct Injection {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    labels: Labels,
    node_selector: Labels,
    tolerations: Vec<Toleration>,
    scheduler: Option<Name>,
}

/// The start of each label that a controller, rather than a webhook, adds.
const CONTROLLER_LABELS: [&str; 9] = [
    "rollouts-pod-template-hash",
    "pod-template-",
    "controller-revision-hash",
    "statefulset.kubernetes.io/",
    "apps.kubernetes.io/",
    "batch.kubernetes.io/",
    "controller-uid",
    "job-name",
    "topology.kubernetes.io/",
];

impl Injection {
    /// `expected` is what admission alone makes of the template that the `live` pods came from.
    pub fn between(expected: &Class, live: &[&Class]) -> Self {
        let Some(first) = live.first() else { return Self::default() };
        let is_added = |container: &&Container| expected.spec.all_containers().all(|own| own.name != container.name);
        let mut labels = first.labels.clone();
        // A label that only some pods have, such as a leader's, is given later and by something else.
        labels.retain(|key, value| {
            expected.labels.get(key).is_none()
                && !CONTROLLER_LABELS.iter().any(|start| key.starts_with(start))
                && live.iter().all(|class| class.labels.get(key) == Some(value))
        });
        let mut node_selector = first.spec.node_selector.clone();
        node_selector.retain(|key, _| expected.spec.node_selector.get(key).is_none());
        let is_extra = |toleration: &&Toleration| {
            expected.spec.tolerations.iter().all(|own| (own.key, own.effect) != (toleration.key, toleration.effect))
        };
        Self {
            containers: first.spec.containers.iter().filter(is_added).cloned().collect(),
            init_containers: first.spec.init_containers.iter().filter(is_added).cloned().collect(),
            tolerations: first.spec.tolerations.iter().filter(is_extra).copied().collect(),
            scheduler: Some(first.spec.scheduler_name)
                .filter(|live| !is_default(live) && is_default(&expected.spec.scheduler_name)),
            labels,
            node_selector,
        }
    }

    pub fn container_names(&self) -> impl Iterator<Item = &str> {
        self.init_containers.iter().chain(&self.containers).map(|container| container.name.as_str())
    }

    /// Those that are no init containers, and so keep a pod from ending.
    pub fn ordinary_containers(&self) -> impl Iterator<Item = &str> {
        self.containers.iter().map(|container| container.name.as_str())
    }

    pub fn apply(&self, template: &Value, labels: &mut Labels, spec: &mut PodSpec) {
        labels.merge(&self.labels, |own, _| own);
        spec.node_selector.merge(&self.node_selector, |own, _| own);
        spec.tolerations.extend(&self.tolerations);
        if let Some(scheduler) = self.scheduler.filter(|_| is_default(&spec.scheduler_name)) {
            spec.scheduler_name = scheduler;
        }
        let own: Vec<_> = spec.all_containers().map(|container| container.name).collect();
        let is_added = |container: &&Container| !own.contains(&container.name) && !opts_out(template, container);
        spec.containers.extend(self.containers.iter().filter(is_added).cloned());
        spec.init_containers.splice(0..0, self.init_containers.iter().filter(is_added).cloned());
    }
}

fn is_default(scheduler: &str) -> bool {
    matches!(scheduler, "" | "default-scheduler")
}

/// Whether the template turns off this container's injector, as `sidecar.istio.io/inject: "false"` does `istio-proxy`'s.
fn opts_out(template: &Value, container: &Container) -> bool {
    let maker = container.name.split('-').next().unwrap_or_default();
    let mut marks = ["labels", "annotations"].iter().filter_map(|map| template["metadata"][map].as_object()).flatten();
    marks
        .any(|(key, value)| key.ends_with("inject") && key.contains(maker) && (value == "false" || value == "disabled"))
}
