//! The objects of a change that can create others where plimsoll cannot see: Jobs, hooks and operators' resources.

use objects::ObjectKey;
use objects::change::Change;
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
    /// Those that can have acted by the time that the pods of this stage are waited for.
    pub fn all(change: &'a Change, stage: usize) -> Vec<Self> {
        let edits = change
            .stages
            .iter()
            .take(stage + 1)
            .flat_map(|stage| stage.edits.iter().map(|edit| (edit, stage.hook.is_some())));
        let all =
            edits.filter_map(|(edit, is_hook)| Some(Self { key: edit.key, object: edit.after.as_ref()?, is_hook }));
        all.filter(|maker| is_custom(&maker.key) || matches!(maker.key.kind.as_str(), "Job" | "Pod" | "Service"))
            .collect()
    }

    /// How likely it is to create `wanted`; `None` when nothing suggests that it does.
    pub fn likelihood(&self, wanted: &ObjectKey) -> Option<u8> {
        let (name, is_account) = (wanted.name.as_str(), wanted.kind == "ServiceAccount");
        if !self.key.namespace.is_empty() && self.key.namespace != wanted.namespace {
            return None;
        }
        let pod = self.object["spec"].get("template").unwrap_or(self.object);
        let commands =
            pod["spec"]["containers"].as_array().into_iter().flatten().flat_map(|c| [&c["command"], &c["args"]]);
        match self.key.kind.as_str() {
            _ if is_custom(&self.key) && mentions(&self.object["spec"], name) => Some(3),
            _ if is_custom(&self.key) => {
                name.starts_with(self.key.name.as_str()).then_some(1).filter(|_| !self.only_configures())
            }
            "Service" => mentions(&self.object["metadata"]["annotations"], name).then_some(3).filter(|_| !is_account),
            _ if is_account => None,
            _ if commands.into_iter().any(|words| mentions(words, name)) => Some(2),
            // A snapshot hashes command lines, so a Job that has rights of its own gets the benefit of the doubt.
            "Job" if pod["spec"]["serviceAccountName"].is_string() => Some(0),
            _ => self.is_hook.then_some(0),
        }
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
