//! ValidatingAdmissionPolicy and MutatingAdmissionPolicy.

use serde_json::{Value, json};

use super::checks::{CHECKS, Check};
use super::{OPT_OUT_LABEL, Settings, metadata};
use crate::rbac;

/// Pods are changed, not their Deployments: a change to a template would restart it and show as drift.
const ADD_MATCH_LABEL_KEYS: &str = "object.spec.topologySpreadConstraints.transformList(at, spread, \
    has(spread.labelSelector) \
    && !('pod-template-hash' in spread.?matchLabelKeys.orValue([])) \
    && !('pod-template-hash' in spread.labelSelector.?matchLabels.orValue({})) \
    && !spread.labelSelector.?matchExpressions.orValue([]).exists(term, term.key == 'pod-template-hash'), \
    JSONPatch{op: 'add', path: '/spec/topologySpreadConstraints/' + string(at) + '/matchLabelKeys', \
    value: spread.?matchLabelKeys.orValue([]) + ['pod-template-hash']})";

pub fn objects(settings: &Settings) -> Vec<Value> {
    let mut objects: Vec<_> = CHECKS.iter().flat_map(|check| validation(check, settings)).collect();
    if settings.mutations {
        let spreads =
            "has(object.spec.topologySpreadConstraints) && 'pod-template-hash' in object.metadata.?labels.orValue({})";
        objects.extend(mutation("match-label-keys", "pods", spreads, ADD_MATCH_LABEL_KEYS, settings));
        // By the time that a policy sees a pod, its token volume has been added. So the default is set on the account.
        let turn_off = "[JSONPatch{op: 'add', path: '/automountServiceAccountToken', value: false}]";
        let unset = "!has(object.automountServiceAccountToken)";
        objects.extend(mutation("no-token-automount", "serviceaccounts", unset, turn_off, settings));
    }
    objects
}

fn validation(check: &Check, settings: &Settings) -> [Value; 2] {
    let resources: Vec<_> = check.kinds.iter().map(|kind| kind.to_lowercase() + "s").collect();
    let policy = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [
            {"apiGroups": [rbac::GROUP], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": resources},
        ]},
        "matchConditions": check.conditions(&settings.exempt),
        "validations": check.validations(),
    });
    let actions = [if settings.enforce { "Deny" } else { "Warn" }, "Audit"];
    bound("v1", "ValidatingAdmissionPolicy", check.rule, policy, json!({"validationActions": actions}))
}

fn mutation(name: &str, resource: &str, condition: &str, patch: &str, settings: &Settings) -> [Value; 2] {
    let not_in =
        |key: &str, values: Value| json!({"matchExpressions": [{"key": key, "operator": "NotIn", "values": values}]});
    let policy = json!({
        // A default that cannot be set is no reason to refuse a pod.
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
        "matchConstraints": {
            "namespaceSelector": not_in("kubernetes.io/metadata.name", json!(settings.exempt.namespaces)),
            "objectSelector": not_in(OPT_OUT_LABEL, json!(["false"])),
            "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}],
        },
        "matchConditions": [{"name": "applies", "expression": condition}],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    });
    bound("v1beta1", "MutatingAdmissionPolicy", name, policy, json!({}))
}

fn bound(version: &str, kind: &str, name: &str, policy: Value, mut binding: Value) -> [Value; 2] {
    let (api_version, metadata) = (format!("admissionregistration.k8s.io/{version}"), metadata(name));
    binding["policyName"] = metadata["name"].clone();
    [(kind.to_owned(), policy), (format!("{kind}Binding"), binding)]
        .map(|(kind, spec)| json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}))
}
