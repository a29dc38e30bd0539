//! Gatekeeper's ConstraintTemplates and constraints.

use serde_json::{Value, json};

use super::checks::{CHECKS, Check};
use super::{Exemptions, Settings, metadata};
use crate::rbac;

/// Applies the exemptions to a check's `offends`. It reads the same as Rego v0, which Gatekeeper defaults to, and v1.
const FRAME: &str = include_str!("rego/frame.rego");

/// Templates first: Gatekeeper makes a constraint's kind from its template.
pub fn objects(settings: &Settings) -> Vec<Value> {
    CHECKS.iter().map(template).chain(CHECKS.iter().map(|check| constraint(check, settings))).collect()
}

fn kind(check: &Check) -> String {
    let words = ["plimsoll"].into_iter().chain(check.rule.split('-'));
    words.map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn template(check: &Check) -> Value {
    let (kind, text) = (kind(check), json!({"type": "string"}));
    let list = json!({"type": "array", "items": text});
    let properties = json!({
        "message": text, "field": text, "exemptUsers": list, "exemptGroups": list, "exemptNamespaces": list, "exemptNames": list,
    });
    let mut metadata = metadata(check.rule);
    metadata["name"] = kind.to_lowercase().into();
    let rego = format!("{FRAME}\n{}", check.rego).replace('\t', "  ");
    json!({
        "apiVersion": "templates.gatekeeper.sh/v1",
        "kind": "ConstraintTemplate",
        "metadata": metadata,
        "spec": {
            "crd": {"spec": {
                "names": {"kind": kind},
                "validation": {"openAPIV3Schema": {"type": "object", "properties": properties}},
            }},
            "targets": [{"target": "admission.k8s.gatekeeper.sh", "rego": rego}],
        },
    })
}

fn constraint(check: &Check, settings: &Settings) -> Value {
    let Exemptions { users, groups, namespaces, names } = &settings.exempt;
    json!({
        "apiVersion": "constraints.gatekeeper.sh/v1beta1",
        "kind": kind(check),
        "metadata": metadata(check.rule),
        "spec": {
            "enforcementAction": if settings.enforce { "deny" } else { "warn" },
            "match": {"kinds": [{"apiGroups": [rbac::GROUP], "kinds": check.kinds}]},
            "parameters": {
                "message": check.full_message(),
                "field": check.field,
                "exemptUsers": users,
                "exemptGroups": groups,
                "exemptNamespaces": namespaces,
                "exemptNames": names,
            },
        },
    })
}
