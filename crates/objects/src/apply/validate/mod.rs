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
use crate::ObjectKey;
use crate::schema::{self, Field, Type};
use crate::workload::Kind;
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
        for Fault { path, complaint } in collect(&after, |object| update::check(object, before)) {
            faults.push(Fault { path, complaint: complaint + update::next_step(before) });
        }
    }
    faults
}

fn collect(object: &Value, check: impl FnOnce(&At<'_>)) -> Vec<Fault> {
    let faults = RefCell::default();
    check(&At::root(object, &faults));
    faults.into_inner()
}

fn standing(object: &At<'_>, minor: u32) {
    let key = ObjectKey::of(object.value);
    name(&object.get("metadata.name"), &key, minor);
    metadata(&object.get("metadata"));
    // A later version may allow more values.
    if minor <= schema::minor() {
        enumerations(object, schema::root_of(object.value));
    }
    if let Some(kind) = Kind::of(&key).filter(|kind| kind.is_built_in()) {
        return workload(object, kind, minor);
    }
    let spec = object.get("spec");
    match key.qualified_kind().as_str() {
        "Service" => others::service(&spec),
        "PersistentVolumeClaim" => others::claim(&spec),
        "ConfigMap" | "Secret" => others::data(object),
        "PodDisruptionBudget.policy" => others::budget(&spec),
        "HorizontalPodAutoscaler.autoscaling" => others::autoscaler(&spec),
        "Ingress.networking.k8s.io" => others::ingress(&spec),
        _ => {}
    }
}

fn workload(object: &At<'_>, kind: Kind, minor: u32) {
    let spec = object.get("spec");
    match kind {
        Kind::Deployment => workload::deployment(&spec),
        Kind::StatefulSet => workload::stateful_set(&spec, minor),
        Kind::DaemonSet => workload::daemon_set(&spec),
        Kind::ReplicaSet => workload::replicated(&spec, &[]),
        Kind::Job => workload::job(&spec),
        Kind::CronJob => workload::cron_job(&spec),
        Kind::Pod => pod::spec(&spec, &[]),
        _ => {}
    }
    let pod = object.below(&kind.pod_spec_path());
    if minor < 34 {
        placement::keys_in_spread_selectors(&pod);
    } else {
        pod::own_resources(&pod);
    }
}

fn workload_name(name: &At<'_>, kind: Kind) {
    match kind {
        Kind::StatefulSet => name.spelt_as(Format::Label),
        Kind::CronJob if name.text().len() > 52 => name.invalid("must be no more than 52 characters"),
        Kind::Job if name.text().len() > 63 => name.invalid("must be no more than 63 characters"),
        _ => name.spelt_as(Format::Subdomain),
    }
}

fn name(name: &At<'_>, key: &ObjectKey, minor: u32) {
    if let Some(kind) = Kind::of(key).filter(|kind| kind.is_built_in()) {
        return workload_name(name, kind);
    }
    match key.qualified_kind().as_str() {
        "Service" if minor < 36 => name.spelt_as(Format::ServiceName),
        "Service" | "Namespace" => name.spelt_as(Format::Label),
        "Secret" | "ConfigMap" | "ServiceAccount" | "PersistentVolumeClaim" | "Ingress.networking.k8s.io" => {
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
        (Type::List(_), _) => {
            for item in at.items().iter() {
                enumerations(item, field.item());
            }
        }
        (Type::Struct(_), _) => {
            for (key, child) in at.entries() {
                enumerations(&child, field.child(key));
            }
        }
        _ => {}
    }
}
