//! The scope guard: what a change holds beyond what it was meant to.

use std::str::FromStr;

use serde_json::Value;

use super::images::repository;
use super::json::text;
use super::{Action, FieldChange, ObjectDiff, differences};
use crate::change::Change;
use crate::source::Step;
use crate::workload::Kind;
use crate::{FieldPath, ObjectKey};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Only {
    /// Containers' images; with a name, those of that workload, container or repository.
    Images(Option<String>),
    Object {
        kind: String,
        name: String,
    },
}

impl FromStr for Only {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        match (given.strip_prefix("images="), given.split_once('/')) {
            _ if given == "images" => Ok(Self::Images(None)),
            (Some(name), _) if !name.is_empty() => Ok(Self::Images(Some(name.to_owned()))),
            (None, Some((kind, name))) if !kind.is_empty() && !name.is_empty() => {
                Ok(Self::Object { kind: kind.to_lowercase(), name: name.to_owned() })
            }
            _ => Err("expected images, images=NAME or KIND/NAME".to_owned()),
        }
    }
}

/// The differences that none of `allowed` covers. With nothing allowed there is no guard.
pub fn outside(change: &Change, allowed: &[Only]) -> Vec<ObjectDiff> {
    let mut found = if allowed.is_empty() { Vec::new() } else { differences(change) };
    found.retain(|diff| !allowed.iter().any(|only| only.is_object(&diff.key)));
    found.retain_mut(|diff| {
        let after = change.edits().find_map(|edit| edit.after.as_ref().filter(|_| edit.key == diff.key));
        let Some(after) = after.filter(|_| diff.action == Action::Update) else { return true };
        // Many hooks are named after their revision.
        let is_new_run = |field: &FieldChange| diff.hook.is_some() && field.path == FieldPath::dotted("metadata.name");
        diff.fields.retain(|field| !is_new_run(field) && !allowed.iter().any(|only| only.is_image(after, field)));
        !diff.fields.is_empty()
    });
    found
}

impl Only {
    fn is_object(&self, key: &ObjectKey) -> bool {
        let Self::Object { kind, name } = self else { return false };
        let (kind, group) = kind.split_once('.').map_or((kind.as_str(), None), |(kind, group)| (kind, Some(group)));
        let own = key.kind.to_lowercase();
        let plural = own.strip_suffix('y').map(|stem| format!("{stem}ies"));
        let short = match own.as_str() {
            "configmap" => "cm",
            "service" => "svc",
            "serviceaccount" => "sa",
            "ingress" => "ing",
            "persistentvolumeclaim" => "pvc",
            "poddisruptionbudget" => "pdb",
            "horizontalpodautoscaler" => "hpa",
            own => Kind::like(key).and_then(Kind::short_name).unwrap_or(own),
        };
        let is_kind = kind == short
            || plural.is_some_and(|plural| plural == kind)
            || matches!(kind.strip_prefix(&own), Some("" | "s" | "es"));
        is_kind && key.name == name.as_str() && group.is_none_or(|group| key.group == group)
    }

    fn is_image(&self, object: &Value, field: &FieldChange) -> bool {
        let (Self::Images(name), [.., Step::Key(list), Step::Index(_), Step::Key(last)]) = (self, &field.path.0[..])
        else {
            return false;
        };
        let container = FieldPath(field.path.0[..field.path.0.len() - 1].to_vec());
        let container = container.get(object).unwrap_or(&Value::Null);
        let is_named = |name: &String| {
            // By the repository that runs now, or another team's container could be brought in by pointing it here.
            let from = repository(field.before.as_ref().map_or("", text));
            [&object["metadata"]["name"], &container["name"]].contains(&&Value::from(name.as_str()))
                || from.strip_suffix(name.as_str()).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        };
        matches!(list.as_str(), "containers" | "initContainers")
            && last == "image"
            && name.as_ref().is_none_or(is_named)
    }
}
