//! Anything that makes pods, with what selects and scales it.

use std::ops::Deref;
use std::sync::Arc;

use objects::api::{self, IntOrPercent, LabelSelector, Labels, Pod, PodSpec, SpreadConstraint};
use objects::config::{Config, Intent};
use objects::workload::Kind;
use objects::{FieldPath, InputError, Name, ObjectKey, name};

use super::details::{Details, PodDetails};
use crate::rbac::Subject;
use crate::{Catalog, Object};

pub struct Workload<'a> {
    pub key: ObjectKey,
    pub kind: Kind,
    pub object: Object<'a>,
    pub shape: Arc<Shape>,
    /// The cluster's version, where there is one.
    pub live: Option<Arc<Shape>>,
    pub intent: Intent,
    /// The replicas that it has or asks for, and the fewest and most that its autoscaler allows.
    pub replicas: u32,
    pub floor: u32,
    pub ceiling: u32,
    /// Those in the cluster that have not finished.
    pub pods: Vec<&'a Pod>,
    /// Places in the world's lists.
    pub services: Vec<usize>,
    pub budgets: Vec<usize>,
}

pub struct Shape {
    pub workload: api::Workload,
    pub details: Details,
}

impl Shape {
    fn read(kind: Kind, object: Object<'_>) -> Result<Self, InputError> {
        Ok(Self { workload: object.view_as(kind)?, details: object.view_as(kind)? })
    }
}

impl Deref for Shape {
    type Target = api::Workload;

    fn deref(&self) -> &api::Workload {
        &self.workload
    }
}

impl<'a> Workload<'a> {
    pub(super) fn read(
        kind: Kind,
        object: Object<'a>,
        catalog: &Catalog<'_>,
        config: &Config,
    ) -> Result<Self, InputError> {
        let key = object.key();
        let shape = Arc::new(Shape::read(kind, object)?);
        let live = match (object.document, catalog.live(&key)) {
            (None, _) => Some(Arc::clone(&shape)),
            (_, Some(stored)) => Some(Arc::new(Shape::read(kind, Object { stored, document: None })?)),
            _ => None,
        };
        let intent = config.intent(&key, &object.meta().annotations).map_err(|cause| object.annotation_error(cause))?;
        let replicas = shape.spec.replicas.or(live.as_ref().and_then(|live| live.spec.replicas)).unwrap_or(1);
        Ok(Self {
            key,
            kind,
            object,
            shape,
            live,
            intent,
            replicas,
            floor: replicas,
            ceiling: replicas,
            pods: Vec::new(),
            services: Vec::new(),
            budgets: Vec::new(),
        })
    }

    /// An autoscaler leaves a workload of no replicas alone.
    pub(super) fn scale_between(&mut self, floor: u32, ceiling: u32) {
        if self.replicas > 0 {
            (self.floor, self.ceiling) = (floor, ceiling.max(floor));
            self.replicas = self.replicas.clamp(self.floor, self.ceiling);
        }
    }

    pub fn is_replicated(&self) -> bool {
        self.kind.has_replicas() && self.replicas >= 2
    }

    pub fn is_long_running(&self) -> bool {
        self.kind.is_per_node() || self.kind.has_replicas() && self.replicas > 0
    }

    /// Whether `helm test` makes it.
    pub fn is_chart_test(&self) -> bool {
        self.shape.details.metadata.annotations.hook.starts_with("test")
    }

    pub fn rolls(&self) -> bool {
        self.kind.has_sets() && self.shape.spec.strategy.kind != "Recreate"
    }

    /// A rolling Deployment's `maxSurge` and `maxUnavailable`, in pods.
    pub fn rolling_limits(&self) -> (u32, u32) {
        let (limits, quarter) = (&self.shape.spec.strategy.rolling_update, IntOrPercent::Percent(25));
        let surge = limits.max_surge.unwrap_or(quarter).rounded_up(self.replicas);
        (surge, limits.max_unavailable.unwrap_or(quarter).rounded_down(self.replicas).max(u32::from(surge == 0)))
    }

    pub fn labels(&self) -> &Labels {
        &self.shape.spec.template.metadata.labels
    }

    pub fn pod(&self) -> &PodSpec {
        &self.shape.spec.template.spec
    }

    pub fn pod_details(&self) -> &PodDetails {
        &self.shape.details.spec.template.spec
    }

    pub fn grace(&self) -> i64 {
        self.pod().termination_grace_period_seconds.unwrap_or(30)
    }

    pub fn account(&self) -> Subject {
        let stated = [self.pod().service_account_name, self.pod_details().service_account];
        let account = stated.into_iter().find(|account| !account.is_empty()).unwrap_or_else(|| name("default"));
        Subject::ServiceAccount { namespace: self.key.namespace, name: account }
    }

    pub fn serving(&self) -> impl Iterator<Item = &'a Pod> + '_ {
        self.pods.iter().copied().filter(|pod| pod.is_serving())
    }

    /// A field of the pod's spec, by dotted keys.
    pub fn field(&self, keys: &str) -> FieldPath {
        let field = self.kind.pod_spec_path().then(keys);
        match self.kind.operator() {
            Some(operator) => operator.own_field(&field).unwrap_or(FieldPath::dotted("spec")),
            None => field,
        }
    }

    /// Each spread constraint, with its path.
    pub fn constraints(&self) -> impl Iterator<Item = (FieldPath, &SpreadConstraint)> {
        let all = self.pod().topology_spread_constraints.iter().enumerate();
        all.map(|(at, constraint)| (self.field("topologySpreadConstraints").index(at), constraint))
    }

    /// Whether a constraint counts this workload's own pods.
    pub fn is_spread_by(&self, constraint: &SpreadConstraint) -> bool {
        let counts_any = |selector: &LabelSelector| !selector.is_empty() || !constraint.match_label_keys.is_empty();
        constraint.label_selector.as_ref().is_some_and(|selector| counts_any(selector) && self.may_match(selector))
    }

    /// Whether a pod affinity term is about this workload's own pods.
    pub fn is_named_by(&self, term: &api::PodAffinityTerm) -> bool {
        let is_here = term.namespaces.is_empty()
            || term.namespaces.contains(&self.key.namespace)
            || term.namespace_selector.is_some();
        is_here
            && term.mismatch_label_keys.is_empty()
            && term.label_selector.as_ref().is_some_and(|selector| self.may_match(selector))
    }

    /// Gives conditions on labels that a controller adds the benefit of the doubt.
    pub fn may_match(&self, selector: &LabelSelector) -> bool {
        selector.matches(self.labels())
            || selector.requirements().iter().all(|r| Self::is_added_label(r.key) || r.matches(self.labels()))
    }

    pub fn is_added_label(key: Name) -> bool {
        Kind::ALL.into_iter().flat_map(Kind::added_labels).any(|added| key == added)
    }

    /// `spec.selector` as JSON, for an object or a constraint that should select the same pods.
    pub fn selector_value(&self) -> Option<serde_json::Value> {
        let selector = self.shape.spec.selector.as_ref().filter(|selector| !selector.is_empty())?;
        if !selector.match_expressions.is_empty() {
            return Some(self.object.stored.value()["spec"]["selector"].take());
        }
        let labels = selector.match_labels.iter().map(|(key, value)| (key.to_string(), value.as_str().into()));
        Some(serde_json::json!({"matchLabels": serde_json::Map::from_iter(labels)}))
    }
}
