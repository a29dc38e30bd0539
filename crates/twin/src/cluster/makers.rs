//! The objects of a change that can create others where plimsoll cannot see: Jobs, hooks and operators' resources.

use objects::ObjectKey;
use objects::change::Step;
use objects::workload::Kind;
use serde_json::Value;

#[derive(Debug, Clone, Copy)]
pub struct Maker<'a> {
    pub key: ObjectKey,
    object: &'a Value,
    is_hook: bool,
}

pub fn is_custom(key: &ObjectKey) -> bool {
    key.group.contains('.') && !key.group.ends_with(".k8s.io")
}

impl<'a> Maker<'a> {
    pub fn all_in(step: &'a Step) -> impl Iterator<Item = Self> {
        let written = step.edits.iter().filter_map(|edit| Some((edit.key, edit.after.as_ref()?)));
        let makers = written
            .filter(|(key, _)| is_custom(key) || key.kind == "Service" || Kind::of(key).is_some_and(Kind::runs_once));
        makers.map(|(key, object)| Self { key, object, is_hook: step.hook.is_some() })
    }

    /// How likely it is to create `wanted`; `None` when nothing suggests that it does. The ServiceAccount `default` has
    /// no rights, unless `is_default_bound`.
    pub fn likelihood(&self, wanted: &ObjectKey, is_default_bound: bool) -> Option<u8> {
        let (name, is_account) = (wanted.name.as_str(), wanted.kind == "ServiceAccount");
        if !self.key.namespace.is_empty() && self.key.namespace != wanted.namespace {
            return None;
        }
        let pod = self.object["spec"].get("template").unwrap_or(self.object);
        let commands =
            pod["spec"]["containers"].as_array().into_iter().flatten().flat_map(|c| [&c["command"], &c["args"]]);
        match self.key.kind.as_str() {
            // What a modelled operator's resource names, it only uses.
            _ if is_custom(&self.key) && Kind::of(&self.key).is_none() && mentions(&self.object["spec"], name) => {
                Some(3)
            }
            _ if is_custom(&self.key) => {
                name.starts_with(self.key.name.as_str()).then_some(1).filter(|_| !self.only_configures())
            }
            "Service" => mentions(&self.object["metadata"]["annotations"], name).then_some(3).filter(|_| !is_account),
            _ if is_account => None,
            _ if commands.into_iter().any(|words| mentions(words, name)) => Some(2),
            // A snapshot hashes command lines, so a Job that has rights of its own gets the benefit of the doubt.
            _ if Kind::of(&self.key).is_some_and(Kind::is_batch) && pod["spec"]["serviceAccountName"].is_string() => {
                Some(0)
            }
            _ => (self.is_hook && (is_default_bound || pod["spec"]["serviceAccountName"].is_string())).then_some(0),
        }
    }

    /// An operator makes Secrets for a resource before it makes that resource's pods.
    pub fn may_serve_itself(&self) -> bool {
        Kind::of(&self.key).and_then(Kind::operator).is_some_and(|operator| !operator.has_template)
    }

    /// Common companions of a workload, named as it is, that never create anything for it.
    fn only_configures(&self) -> bool {
        const GROUPS: [&str; 6] = ["monitoring.", "istio.io", "traefik", "cilium.io", "keda.sh", "linkerd.io"];
        GROUPS.iter().any(|group| self.key.group.contains(group))
            && !matches!(self.key.kind.as_str(), "Prometheus" | "Alertmanager")
    }
}

fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => {
            text.split(|c: char| !(c.is_ascii_alphanumeric() || "-.".contains(c))).any(|word| word == name)
        }
        Value::Array(items) => items.iter().any(|item| mentions(item, name)),
        Value::Object(fields) => {
            fields.iter().any(|(key, field)| !key.to_lowercase().contains("selector") && mentions(field, name))
        }
        _ => false,
    }
}
