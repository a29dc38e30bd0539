//! HorizontalPodAutoscalers, in either API version, and KEDA's ScaledObjects as the HPAs that they make.

use objects::addons::SCALED_OBJECT;
use objects::api::{ExplainedCondition, Labels, OwnerReference};
use objects::workload::Kind;
use objects::{FieldPath, InputError, Name, ObjectKey, name};
use rustc_hash::FxHashMap;

use super::details::views;
use super::{HPA, read_all};
use crate::{Catalog, Object};

pub struct Autoscaler {
    pub key: ObjectKey,
    pub target: ObjectKey,
    pub spec: Spec,
    /// The cluster's, whatever the manifest says.
    pub status: Status,
}

views! {
    pub struct Wire {
        spec: Spec,
        status: Status,
    }

    pub struct Status {
        pub conditions: Vec<ExplainedCondition>,
    }

    pub struct Spec {
        scale_target_ref: OwnerReference,
        min_replicas: Option<u32>,
        pub max_replicas: u32,
        pub metrics: Vec<Metric>,
        pub behavior: Behavior,
        }

pub struct ScaledObject {
metadata: Annotated,
spec: ScaledSpec,
}

pub struct Annotated {
annotations: Labels,
}

pub struct ScaledSpec {
scale_target_ref: OwnerReference,
min_replica_count: u32,
max_replica_count: Option<u32>,
triggers: Vec<Trigger>,
advanced: Advanced,
}

pub struct Advanced {
horizontal_pod_autoscaler_config: HpaConfig,
}

pub struct HpaConfig {
behavior: Behavior,
}

pub struct Trigger {
#[serde(rename = "type")]
kind: Name,
metric_type: Option<Name>,
metadata: TriggerMetadata,
}

pub struct TriggerMetadata {
/// Where older versions have the metric's type.
#[serde(rename = "type")]
kind: serde_json::Value,
container_name: Option<Name>,
}

    pub struct Metric {
        #[serde(rename = "type")]
        pub kind: Name,
        #[serde(alias = "containerResource")]
        pub resource: Option<ResourceMetric>,
    }

    pub struct ResourceMetric {
        pub name: Name,
        pub container: Option<Name>,
        pub target: MetricTarget,
    }

    pub struct MetricTarget {
        #[serde(rename = "type")]
        pub kind: Name,
    }

    pub struct Behavior {
        pub scale_down: ScalingRules,
    }

    pub struct ScalingRules {
        pub stabilization_window_seconds: Option<u32>,
        pub select_policy: Name,
    }
}

impl Autoscaler {
    pub(super) fn read_all<'a>(catalog: &'a Catalog<'a>) -> Result<Vec<Self>, InputError> {
        let read = |(object, Wire { mut spec, mut status }): (Object<'a>, Wire)| {
            let key = object.key();
            if object.document.is_some() {
                let live = catalog.live(&key).and_then(|live| live.view::<Wire>().ok());
                status = live.unwrap_or_default().status;
            }
            if spec.metrics.is_empty() {
                let target = MetricTarget { kind: name("Utilization") };
                let resource = Some(ResourceMetric { name: name("cpu"), container: None, target });
                spec.metrics.push(Metric { kind: name("Resource"), resource });
            }
            Self { key, target: spec.target(key.namespace), spec, status }
        };
        let (mut all, mut made) = (Vec::new(), FxHashMap::default());
        for (object, wire) in read_all(catalog, HPA)? {
            let owner = object.meta().controller.map(|owner| owner.key(object.meta().namespace));
            match owner.filter(|owner| owner.qualified_kind() == SCALED_OBJECT && catalog.get(owner).is_some()) {
                Some(owner) => drop(made.insert(owner, read((object, wire)).status)),
                None => all.push(read((object, wire))),
            }
        }
        for (object, scaled) in read_all(catalog, SCALED_OBJECT)? {
            all.push(Self::of_keda(object.key(), scaled, made.remove(&object.key()).unwrap_or_default()));
        }
        Ok(all)
    }

    fn of_keda(key: ObjectKey, ScaledObject { metadata, spec }: ScaledObject, status: Status) -> Self {
        let pinned =
            metadata.annotations.find("autoscaling.keda.sh/paused-replicas").and_then(|count| count.parse().ok());
        let metric = |trigger: Trigger| match trigger.kind.as_str() {
            "cpu" | "memory" => {
                let target = MetricTarget {
                    kind: trigger.metric_type.or(trigger.metadata.kind.as_str().map(name)).unwrap_or_default(),
                };
                let resource =
                    ResourceMetric { name: trigger.kind, container: trigger.metadata.container_name, target };
                Metric { kind: name("Resource"), resource: Some(resource) }
            }
            _ => Metric { kind: name("External"), resource: None },
        };
        let spec = Spec {
            scale_target_ref: spec.scale_target_ref,
            min_replicas: pinned.or(Some(spec.min_replica_count.max(1))),
            max_replicas: pinned.or(spec.max_replica_count).unwrap_or(100),
            metrics: spec.triggers.into_iter().map(metric).collect(),
            behavior: spec.advanced.horizontal_pod_autoscaler_config.behavior,
        };
        Self { key, target: spec.target(key.namespace), spec, status }
    }

    /// Where it has what an HPA has at this path.
    pub fn field(&self, path: &str) -> FieldPath {
        match path.strip_prefix("spec.").filter(|_| self.key.qualified_kind() == SCALED_OBJECT) {
            Some("metrics") => FieldPath::dotted("spec.triggers"),
            Some("maxReplicas") => FieldPath::dotted("spec.maxReplicaCount"),
            Some(rest) if rest.starts_with("behavior") => {
                FieldPath::dotted("spec.advanced.horizontalPodAutoscalerConfig").then(rest)
            }
            _ => FieldPath::dotted(path),
        }
    }

    pub fn bounds(&self) -> (u32, u32) {
        (self.spec.min_replicas.unwrap_or(1), self.spec.max_replicas)
    }

    pub fn can_scale(&self) -> bool {
        self.bounds().0 < self.bounds().1
    }
}

impl Spec {
    fn target(&self, namespace: Name) -> ObjectKey {
        let mut target = self.scale_target_ref.key(namespace);
        if target.kind.is_empty() {
            target.kind = name(Kind::Deployment.name());
        }
        if self.scale_target_ref.api_version.is_empty() {
            target.group = name(Kind::Deployment.group());
        }
        target
    }
}
