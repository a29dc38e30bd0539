//! A pod as the controls see it, and the search that most of them make of it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::wording::named;

pub struct Pod<'a> {
    pub spec: &'a Value,
    pub annotations: &'a Value,
    /// The minor version of the standard that applies.
    pub standard: u32,
    pub cluster_minor: u32,
}

/// Who breaks a control, and with which values.
#[derive(Default)]
pub struct Offenders<'a> {
    pub pod: bool,
    pub containers: Vec<&'a str>,
    pub values: BTreeSet<String>,
}

impl Offenders<'_> {
    /// `pod and containers "a", "b"`, or `None` for nobody.
    pub fn who(&self) -> Option<String> {
        let containers = (!self.containers.is_empty()).then(|| named("container", &self.containers));
        let parts: Vec<String> = self.pod.then(|| "pod".to_owned()).into_iter().chain(containers).collect();
        (!parts.is_empty()).then(|| parts.join(" and "))
    }
}

impl<'a> Pod<'a> {
    pub fn new(template: &'a Value, standard: u32, cluster_minor: u32) -> Self {
        Self { spec: &template["spec"], annotations: &template["metadata"]["annotations"], standard, cluster_minor }
    }

    pub fn context(&self) -> &'a Value {
        &self.spec["securityContext"]
    }

    pub fn containers(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        list(&self.spec["initContainers"]).iter().chain(list(&self.spec["containers"]))
    }

    pub fn is_windows(&self) -> bool {
        self.spec["os"]["name"] == "windows"
    }

    /// Whether the controls on Linux-only settings let it pass.
    pub fn is_excused_as_windows(&self) -> bool {
        self.standard >= 25 && self.is_windows()
    }

    /// Whether the controls on being root let it pass.
    pub fn is_excused_by_user_namespace(&self) -> bool {
        self.standard >= 35 && self.spec["hostUsers"] == false
    }

    /// The containers in which `faults` finds any value.
    pub fn in_containers<F: IntoIterator<Item: ToString>>(&self, faults: impl Fn(&'a Value) -> F) -> Offenders<'a> {
        let mut offenders = Offenders::default();
        for container in self.containers() {
            let found: Vec<String> = faults(container).into_iter().map(|value| value.to_string()).collect();
            if !found.is_empty() {
                offenders.containers.push(text(&container["name"]));
                offenders.values.extend(found);
            }
        }
        offenders
    }

    /// The same for a setting of `securityContext` that both the pod and its containers have.
    pub fn in_contexts<F: IntoIterator<Item: ToString>>(&self, faults: impl Fn(&'a Value) -> F) -> Offenders<'a> {
        let mut offenders = self.in_containers(|container| faults(&container["securityContext"]));
        for value in faults(self.context()) {
            offenders.pod = true;
            offenders.values.insert(value.to_string());
        }
        offenders
    }

    /// The containers whose `securityContext` is `bad`, in words.
    pub fn containers_where(&self, bad: impl Fn(&Value) -> bool) -> Option<String> {
        self.in_containers(|container| bad(&container["securityContext"]).then_some("")).who()
    }

    /// The same, with the pod's own `securityContext`.
    pub fn contexts_where(&self, bad: impl Fn(&Value) -> bool) -> Option<String> {
        self.in_contexts(|context| bad(context).then_some("")).who()
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
