//! What each policy refuses, in CEL and in Rego. An update that leaves the rules or subjects as they were is always
//! let through, so that objects from before the policy can still be labelled and deleted.

use serde_json::{Value, json};

use super::Exemptions;

pub struct Check {
    /// The id of the audit rule that finds the same thing.
    pub rule: &'static str,
    pub kinds: &'static [&'static str],
    /// The field that an update must change to be judged.
    pub field: &'static str,
    pub message: &'static str,
    /// True for an object that is fine.
    pub cel: &'static str,
    /// Defines `offends`.
    pub rego: &'static str,
}

pub const CHECKS: [Check; 4] = [
    Check {
        rule: "cluster-admin-binding",
        kinds: &["ClusterRoleBinding", "RoleBinding"],
        field: "subjects",
        message: "do not bind cluster-admin; bind a role that lists what is needed",
        cel: "object.roleRef.kind != 'ClusterRole' || object.roleRef.name != 'cluster-admin'",
        rego: include_str!("rego/cluster_admin_binding.rego"),
    },
    Check {
        rule: "wildcard-rule",
        kinds: &["ClusterRole", "Role"],
        field: "rules",
        message: "name the verbs, resources and API groups; a wildcard also grants what is added later",
        cel: "!has(object.rules) || object.rules == null || object.rules.all(rule, !('*' in rule.verbs) \
              && !('*' in rule.?apiGroups.orValue([])) && !('*' in rule.?resources.orValue([])))",
        rego: include_str!("rego/wildcard_rule.rego"),
    },
    Check {
        rule: "secrets-readable",
        kinds: &["ClusterRole", "Role"],
        field: "rules",
        message: "list and watch return every Secret's value; grant get on named Secrets",
        cel: "!has(object.rules) || object.rules == null || !object.rules.exists(rule, \
              size(rule.?resourceNames.orValue([])) == 0 \
              && rule.verbs.exists(verb, verb in ['list', 'watch', '*']) \
              && rule.?apiGroups.orValue([]).exists(group, group in ['', '*']) \
              && rule.?resources.orValue([]).exists(resource, resource in ['secrets', '*']))",
        rego: include_str!("rego/secrets_readable.rego"),
    },
    Check {
        rule: "cross-namespace-access",
        kinds: &["RoleBinding"],
        field: "subjects",
        message: "a RoleBinding may name only the ServiceAccounts of its own namespace",
        cel: "!has(object.subjects) || object.subjects.all(subject, subject.kind == 'ServiceAccount' \
              ? subject.?namespace.orValue('') in ['', request.namespace] \
              : subject.kind == 'Group' \
              ? !subject.name.startsWith('system:serviceaccounts') \
              || subject.name == 'system:serviceaccounts:' + request.namespace \
              : !subject.name.startsWith('system:serviceaccount:') \
              || subject.name.startsWith('system:serviceaccount:' + request.namespace + ':'))",
        rego: include_str!("rego/cross_namespace_access.rego"),
    },
];

impl Check {
    pub fn full_message(&self) -> String {
        format!("{}: {}", self.rule, self.message)
    }

    /// CEL conditions that must all hold for a request to be judged. A JSON list of strings is a CEL one too.
    pub fn conditions(&self, exempt: &Exemptions) -> Value {
        let (Exemptions { users, groups, namespaces, names }, field) = (exempt, self.field);
        let conditions = [
            ("not-an-exempt-user", users, "!(request.userInfo.username in LIST)"),
            ("not-an-exempt-group", groups, "!request.userInfo.?groups.orValue([]).exists(group, group in LIST)"),
            ("not-an-exempt-namespace", namespaces, "!(request.?namespace.orValue('') in LIST)"),
            ("not-an-exempt-name", names, "!(object.metadata.?name.orValue('') in LIST)"),
        ];
        let stated = conditions.into_iter().filter(|(_, list, _)| !list.is_empty());
        let exemptions = stated.map(|(name, list, cel)| (name, cel.replace("LIST", &json!(list).to_string())));
        let changed = format!("oldObject == null || object.?{field}.orValue([]) != oldObject.?{field}.orValue([])");
        let all = exemptions.chain([("new-or-changed", changed)]);
        all.map(|(name, expression)| json!({"name": name, "expression": expression})).collect()
    }

    pub fn validations(&self) -> Value {
        json!([{"expression": self.cel, "message": self.full_message()}])
    }
}
