//! `[[kind]]`: where an operator's resource says what its pods are, for a kind that plimsoll does not know.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Config;

use crate::workload::Kind;
use crate::{FieldPath, ObjectKey};

/// How an operator replaces pods that it owns itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rolls {
    /// Each is deleted, and its successor is ready before the next goes.
    #[default]
    OneAtATime,
    AllAtOnce,
    /// A new pod is ready before an old one goes.
    Surge,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "WireKind")]
pub struct KindSettings {
    /// `Memcached.cache.example.com`.
    pub name: String,
    pub has_pods: bool,
    pub replicas: Option<FieldPath>,
    pub template: Option<FieldPath>,
    /// The container that `image` and `resources` are for; the first if none is named.
    pub container: Option<String>,
    pub rolls: Rolls,
    /// Where the resource has these fields of that container, and of the pod's spec.
    of_container: Vec<(&'static str, FieldPath)>,
    of_pod: Vec<(&'static str, FieldPath)>,
    /// Fields that restart the pods and leave their shape alone, and fields that do nothing to them.
    restarts: Vec<FieldPath>,
    ignore: Vec<FieldPath>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct WireKind {
    name: String,
    pods: Option<bool>,
    replicas: Option<Path>,
    template: Option<Path>,
    container: Option<String>,
    image: Option<Path>,
    resources: Option<Path>,
    node_selector: Option<Path>,
    tolerations: Option<Path>,
    affinity: Option<Path>,
    topology_spread_constraints: Option<Path>,
    #[serde(default)]
    rolls: Rolls,
    #[serde(default)]
    restarts: Vec<Path>,
    #[serde(default)]
    ignore: Vec<Path>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Path(FieldPath);

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        if !text.starts_with("spec.") || !text.split('.').all(is_key) {
            return Err(format!("{text:?} is not a field of the spec, such as spec.replicas"));
        }
        let step = |path: FieldPath, key: &str| match key.parse() {
            Ok(index) => path.index(index),
            Err(_) => path.key(key),
        };
        Ok(Self(text.split('.').fold(FieldPath::default(), step)))
    }
}

impl TryFrom<WireKind> for KindSettings {
    type Error = String;

    fn try_from(wire: WireKind) -> Result<Self, String> {
        let key = ObjectKey::new(&wire.name, "", "");
        if Kind::of(&key).is_some() {
            return Err(format!("plimsoll knows {} already", wire.name));
        }
        if key.kind.is_empty() || !key.group.contains('.') || key.group.contains('/') {
            return Err(format!("{:?} is not a kind with its group, such as Memcached.cache.example.com", wire.name));
        }
        let given = |fields: Vec<(&'static str, Option<Path>)>| -> Vec<_> {
            fields.into_iter().filter_map(|(field, path)| Some((field, path?.0))).collect()
        };
        let paths = |all: Vec<Path>| all.into_iter().map(|path| path.0).collect();
        let kind = Self {
            name: wire.name,
            has_pods: wire.pods.unwrap_or(true),
            replicas: wire.replicas.map(|path| path.0),
            template: wire.template.map(|path| path.0),
            container: wire.container,
            rolls: wire.rolls,
            of_container: given(vec![("image", wire.image), ("resources", wire.resources)]),
            of_pod: given(vec![
                ("nodeSelector", wire.node_selector),
                ("tolerations", wire.tolerations),
                ("affinity", wire.affinity),
                ("topologySpreadConstraints", wire.topology_spread_constraints),
            ]),
            restarts: paths(wire.restarts),
            ignore: paths(wire.ignore),
        };
        if kind.has_pods != kind.paths().next().is_some() {
            return Err("a kind needs either `pods = false` or fields such as `replicas` and `template`".to_owned());
        }
        Ok(kind)
    }
}

impl KindSettings {
    fn paths(&self) -> impl Iterator<Item = &FieldPath> {
        let fields = self.of_container.iter().chain(&self.of_pod).map(|(_, path)| path);
        self.replicas.iter().chain(&self.template).chain(fields).chain(&self.restarts).chain(&self.ignore)
    }

    /// `None` where the object does not say.
    pub fn replicas_of(&self, object: &Value) -> Result<Option<u32>, String> {
        let Some((path, stated)) = self.replicas.as_ref().and_then(|path| Some((path, path.get(object)?))) else {
            return Ok(None);
        };
        let count = stated.as_u64().and_then(|count| u32::try_from(count).ok());
        count.map(Some).ok_or_else(|| format!("how many pods it wants, since {path} is not a count"))
    }

    /// As much of a pod template as the object gives. A container with no name is the first.
    pub fn template_of(&self, object: &Value) -> Value {
        let at = |path: &FieldPath| path.get(object).filter(|value| !value.is_null());
        let stated = self.template.as_ref().and_then(at).unwrap_or(&Value::Null);
        // Some kinds hold a pod's spec with no template around it.
        let spec = stated.get("spec").or(stated.get("containers").and(Some(stated))).unwrap_or(&Value::Null);
        let mut spec = spec.as_object().cloned().unwrap_or_default();
        let fields = |all: &[(&str, FieldPath)]| -> Vec<(String, Value)> {
            all.iter().filter_map(|(field, path)| Some(((*field).to_owned(), at(path)?.clone()))).collect()
        };
        spec.extend(fields(&self.of_pod));
        let own = fields(&self.of_container);
        if !own.is_empty() {
            let mut containers = spec.get("containers").and_then(Value::as_array).cloned().unwrap_or_default();
            let is_main = |container: &Value| self.container.as_ref().is_none_or(|name| container["name"] == **name);
            let main = containers.iter().position(is_main).unwrap_or_else(|| {
                containers.push(json!({"name": self.container.as_deref().unwrap_or_default()}));
                containers.len() - 1
            });
            if let Some(container) = containers[main].as_object_mut() {
                container.extend(own);
            }
            spec.insert("containers".to_owned(), containers.into());
        }
        json!({"metadata": stated.get("metadata").cloned().unwrap_or_else(|| json!({})), "spec": spec})
    }

    pub fn is_restarted(&self, before: &Value, after: &Value) -> bool {
        self.template_of(before) != self.template_of(after)
            || self.restarts.iter().any(|path| path.get(before) != path.get(after))
    }

    /// The fields of the spec that differ, and of which these settings say nothing.
    pub fn undescribed(&self, before: &Value, after: &Value) -> Vec<FieldPath> {
        self.undescribed_under(FieldPath::dotted("spec"), &before["spec"], &after["spec"])
    }

    fn undescribed_under(&self, path: FieldPath, before: &Value, after: &Value) -> Vec<FieldPath> {
        if before == after || self.paths().any(|described| *described == path) {
            return Vec::new();
        }
        if !self.paths().any(|described| described.0.starts_with(&path.0)) {
            return vec![path];
        }
        let both = [before, after].into_iter();
        let keys: BTreeSet<_> = both.clone().filter_map(Value::as_object).flat_map(|fields| fields.keys()).collect();
        let length = both.filter_map(Value::as_array).map(Vec::len).max().unwrap_or(0);
        let fields = keys.into_iter().map(|key| (path.clone().key(key), &before[key], &after[key]));
        let items = (0..length).map(|at| (path.clone().index(at), &before[at], &after[at]));
        fields.chain(items).flat_map(|(path, before, after)| self.undescribed_under(path, before, after)).collect()
    }
}

impl Config {
    /// The resource of a kind with pods that `word` spells as kubectl would take it. The group is needed only where
    /// the word alone names a kind that plimsoll knows, or an earlier table.
    pub fn resource_spelt(&self, word: &str, namespace: &str, name: &str) -> Option<ObjectKey> {
        let word = word.to_lowercase();
        let (word, group) = word.split_once('.').unwrap_or((&word, ""));
        let is_meant = |key: &ObjectKey| {
            let kind = key.kind.to_lowercase();
            let is_named = matches!(word.strip_prefix(&kind), Some("" | "s" | "es"))
                || kind.strip_suffix('y').is_some_and(|stem| word.strip_prefix(stem) == Some("ies"));
            is_named && if group.is_empty() { Kind::spelt(word).is_none() } else { key.group == group }
        };
        let with_pods = self.kinds.iter().filter(|kind| kind.has_pods);
        with_pods.map(|kind| ObjectKey::new(&kind.name, namespace, name)).find(is_meant)
    }

    /// The last table for the object's kind.
    pub fn kind_of(&self, key: &ObjectKey) -> Option<&KindSettings> {
        self.kinds.iter().rfind(|kind| key.qualified_kind() == kind.name.as_str())
    }
}
