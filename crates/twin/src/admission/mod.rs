//! What the API server does to a pod that a controller creates, in the order of its admission plugins.

mod classes;
mod defaults;
mod images;
mod injection;
mod limit_range;
pub mod pod_security;
pub(crate) mod quota;
mod references;
mod usage;

use std::sync::Arc;

use objects::api::{self, Labels, PodSpec, PodTemplate};
use objects::{FieldPath, ObjectKey};
use serde_json::Value;

pub(crate) use defaults::merge_label_keys;
pub(crate) use images::invalid_image;
pub(crate) use injection::Injection;
pub(crate) use limit_range::check_claim;
pub(crate) use references::{missing_references, needed_objects};

use crate::model::{Class, Scene};

/// Why a pod is not created, or does not start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Refusal {
    /// The API server's or the kubelet's words.
    pub message: String,
    /// Where the pod's template brings it on.
    pub field: FieldPath,
    /// The object that is missing, or whose rule it is.
    pub object: Option<ObjectKey>,
}

impl Refusal {
    pub fn new(message: String, field: &str, object: Option<ObjectKey>) -> Self {
        Self { message, field: FieldPath::dotted(field), object }
    }
}

/// A pod as its controller submits it.
#[derive(Clone, Copy)]
pub(crate) struct Submission<'a> {
    pub owner: ObjectKey,
    pub controller: Option<ObjectKey>,
    /// With `metadata` and `spec`.
    pub template: &'a Value,
    /// The labels that the controller adds.
    pub labels: &'a Labels,
    pub injection: &'a Injection,
}

pub(crate) struct Admitted {
    pub class: Class,
    /// Quota aside, which depends on the moment.
    pub refusal: Option<Refusal>,
}

pub(crate) fn admit(scene: &Scene<'_>, pod: Submission<'_>) -> Admitted {
    let namespace = pod.owner.namespace;
    let (PodTemplate { metadata, mut spec }, unreadable) = match api::view(pod.template) {
        Ok(template) => (template, None),
        Err(cause) => (PodTemplate::default(), Some(Refusal::new(cause, "", None))),
    };
    let mut labels = metadata.labels;
    labels.merge(pod.labels, |_, added| added);
    if pod.controller.is_some_and(|controller| controller.kind == "DaemonSet") {
        defaults::add_daemon_tolerations(&mut spec);
    }
    defaults::fill(&mut spec);
    let ranges = limit_range::of_namespace(scene, namespace);
    limit_range::fill(&ranges, &mut spec);
    let no_account = check_service_account(scene, pod.owner, &spec, pod.template);
    let no_priority = classes::apply_priority(scene, &mut spec);
    defaults::add_eviction_tolerations(&mut spec);
    let no_runtime = classes::apply_runtime(scene, &mut spec);
    pod.injection.apply(pod.template, &mut labels, &mut spec);
    // The built-in plugins run again after a webhook has changed the pod.
    limit_range::fill(&ranges, &mut spec);
    let repeated_key = defaults::merge_label_keys(&mut spec, &labels, scene.version().0);

    let name = format!("{}{}", pod.owner.name, if pod.controller.is_some() { "-(new)" } else { "" });
    let forbidden = |why: Refusal| Refusal { message: format!("pods {name:?} is forbidden: {}", why.message), ..why };
    let invalid = |why: Refusal| Refusal { message: format!("Pod {name:?} is invalid: {}", why.message), ..why };
    let refusal = (unreadable.map(invalid))
        .or(no_account.or(no_priority).or(no_runtime).map(forbidden))
        .or_else(|| limit_range::request_over_limit(&ranges, &spec).or(repeated_key).map(invalid))
        .or_else(|| limit_range::over_pod_level(&ranges, &spec).or(defaults::repeated_host_port(&spec)).map(invalid))
        .or_else(|| images::padded_image(pod.template).map(invalid))
        .or_else(|| limit_range::check(&ranges, &spec).or_else(|| check_security(scene, pod)).map(forbidden));
    Admitted { class: Class::new(pod.owner, pod.controller, labels, Arc::new(spec)), refusal }
}

/// What a DaemonSet's controller chooses nodes by. It knows nothing of what admission will add.
pub(crate) fn daemon_spec(template: &Value) -> PodSpec {
    let mut spec = api::view(&template["spec"]).unwrap_or_default();
    defaults::add_daemon_tolerations(&mut spec);
    spec
}

fn check_service_account(scene: &Scene<'_>, owner: ObjectKey, spec: &PodSpec, template: &Value) -> Option<Refusal> {
    let stated = Some(spec.service_account_name.as_str()).filter(|name| !name.is_empty());
    // A controller makes `default` in every namespace.
    let name = stated.or(template["spec"]["serviceAccount"].as_str()).filter(|name| !["", "default"].contains(name))?;
    let key = ObjectKey::new("ServiceAccount", &owner.namespace, name);
    let message =
        || format!("error looking up service account {}/{name}: serviceaccount {name:?} not found", key.namespace);
    (scene.world.lacks("service accounts", &key) && !scene.world.may_yet_appear(&key, owner))
        .then(|| Refusal::new(message(), "spec.serviceAccountName", Some(key)))
}

fn check_security(scene: &Scene<'_>, pod: Submission<'_>) -> Option<Refusal> {
    let key = ObjectKey::new("Namespace", "", &pod.owner.namespace);
    if scene.world.exists(&key).is_none() {
        scene.world.skip_unread("Pod Security", "Namespace");
    }
    let labels = scene.namespace_labels(pod.owner.namespace);
    pod_security::violation(&labels, pod.template, scene.version().0).map(|why| Refusal::new(why, "spec", Some(key)))
}
