//! The API server's validation, as far as deploys trip over it. A server-side dry run covers the rest.

mod at;
mod container;
mod names;
mod others;
mod placement;
mod pod;
mod update;
mod workload;

use std::cell::RefCell;

use serde_json::Value;

pub use at::Fault;
pub use others::oversized;

use super::normal::comparable;
use super::schema::{self, Field, Type};
use crate::ObjectKey;
use at::At;
use names::Format;

/// What is wrong with storing `after` over `before`, on Kubernetes 1.`minor`.
pub fn faults(before: Option<&Value>, after: &Value, minor: u32) -> Vec<Fault> {
    let (before, after) = (before.map(comparable), comparable(after));
    let mut faults = collect(&after, |object| standing(object, minor));
    if let Some(before) = &before {
        // What the live object has too, this API server tolerates.
        let tolerated = collect(before, |object| standing(object, minor));
        faults.retain(|fault| !tolerated.contains(fault));
        faults.extend(collect(&after, |object| update::check(object, before)));
    }
    faults
}

fn collect(object: &Value, check: impl FnOnce(&At<'_>)) -> Vec<Fault> {
    let faults = RefCell::default();
    check(&At::root(object, &faults));
    faults.into_inner()
}

fn standing(object: &At<'_>, minor: u32) {
    let kind = ObjectKey::of(object.value).qualified_kind();
    let (root, spec) = (schema::root_of(object.value), object.get("spec"));
    name(&object.get("metadata.name"), &kind, minor);
    metadata(&object.get("metadata"));
    // A later version may allow more values.
    if minor <= schema::minor() {
        enumerations(object, root);
    }
    match kind.as_str() {
        "Deployment.apps" => workload::deployment(&spec),
        "StatefulSet.apps" => workload::stateful_set(&spec, minor),
        "DaemonSet.apps" => workload::daemon_set(&spec),
        "ReplicaSet.apps" => workload::replicated(&spec, &[]),
        "Job.batch" => workload::job(&spec),
        "CronJob.batch" => workload::cron_job(&spec),
        "Pod" => pod::spec(&spec, &[]),
        "Service" => others::service(&spec),
        "PersistentVolumeClaim" => others::claim(&spec),
        "ConfigMap" | "Secret" => others::data(object),
        "PodDisruptionBudget.policy" => others::budget(&spec),
        "HorizontalPodAutoscaler.autoscaling" => others::autoscaler(&spec),
        "Ingress.networking.k8s.io" => others::ingress(&spec),
        _ => {}
    }
    match pod_spec_path(&kind).map(|path| object.get(path)) {
        Some(pod) if minor < 34 => placement::keys_in_spread_selectors(&pod),
        Some(pod) => pod::own_resources(&pod),
        None => {}
    }
}

pub fn pod_spec_path(kind: &str) -> Option<&'static str> {
    match kind {
        "Pod" => Some("spec"),
        "CronJob.batch" => Some("spec.jobTemplate.spec.template.spec"),
        "Deployment.apps" | "StatefulSet.apps" | "DaemonSet.apps" | "ReplicaSet.apps" | "Job.batch" => {
            Some("spec.template.spec")
        }
        _ => None,
    }
}

fn name(name: &At<'_>, kind: &str, minor: u32) {
    match kind {
        "Service" if minor < 36 => name.spelt_as(Format::ServiceName),
        "Service" | "Namespace" | "StatefulSet.apps" => name.spelt_as(Format::Label),
        "CronJob.batch" if name.text().len() > 52 => name.invalid("must be no more than 52 characters"),
        "Job.batch" if name.text().len() > 63 => name.invalid("must be no more than 63 characters"),
        "Deployment.apps"
        | "DaemonSet.apps"
        | "ReplicaSet.apps"
        | "Job.batch"
        | "CronJob.batch"
        | "Pod"
        | "Secret"
        | "ConfigMap"
        | "ServiceAccount"
        | "PersistentVolumeClaim"
        | "Ingress.networking.k8s.io" => {
            name.spelt_as(Format::Subdomain);
        }
        _ => {}
    }
}

fn metadata(metadata: &At<'_>) {
    labels(&metadata.get("labels"));
    for (key, annotation) in metadata.get("annotations").entries() {
        annotation.word_spelt_as(&key.to_lowercase(), Format::Qualified);
    }
}

fn labels(labels: &At<'_>) {
    for (key, label) in labels.entries() {
        label.word_spelt_as(key, Format::Qualified);
        label.spelt_as(Format::LabelValue);
    }
}

fn enumerations(at: &At<'_>, field: &'static Field) {
    match (&field.ty, field.values) {
        (Type::Text, Some(values)) => at.one_of(values.split('|')),
        (Type::List(_), _) => at.items().iter().for_each(|item| enumerations(item, field.item())),
        (Type::Struct(_), _) => at.entries().for_each(|(key, child)| enumerations(&child, field.child(key))),
        _ => {}
    }
}
