//! Tells Kubernetes' own roles and bindings from everything else, by content.
//!
//! `defaults.txt` has a digest of each permission of each default role, and of each subject of each default binding,
//! as real API servers create them. A default object that someone has widened is thus judged on what was added.
//! `examples/default_rbac.rs` writes the table.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use objects::api::Labels;
use objects::{ObjectKey, name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::model::Bound;
use super::{Binding, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, Permission, PolicyRule, Rbac, Role, Subject};
use crate::words::digest;

/// The minor versions of Kubernetes that the table was made from.
pub const VERSIONS: RangeInclusive<u32> = 32..=34;

static TABLE: LazyLock<FxHashMap<&str, FxHashSet<&str>>> = LazyLock::new(|| {
    let lines = include_str!("defaults.txt").lines().filter_map(|line| line.split_once(' '));
    lines.map(|(object, digests)| (object, digests.split(' ').collect())).collect()
});

fn title(key: &ObjectKey) -> String {
    format!("{}/{}/{}", key.kind, key.namespace, key.name)
}

fn of_permission(permission: Permission) -> String {
    digest(&[&permission.to_string()], 6)
}

fn of_subject(binding: &Binding, subject: Subject) -> String {
    digest(&[&title(&binding.role), &subject.to_string()], 6)
}

/// The table for clusters that hold nothing but the defaults.
pub fn table(clusters: &[Rbac]) -> String {
    let mut objects = BTreeMap::<String, BTreeSet<String>>::new();
    for role in clusters.iter().flat_map(|rbac| &rbac.roles).filter(|role| role.aggregates.is_none()) {
        let permissions = role.rules.iter().flat_map(PolicyRule::permissions);
        objects.entry(title(&role.key)).or_default().extend(permissions.map(of_permission));
    }
    for binding in clusters.iter().flat_map(|rbac| &rbac.bindings).filter(|binding| !binding.subjects.is_empty()) {
        let subjects = binding.subjects.iter().map(|bound| of_subject(binding, bound.subject));
        objects.entry(title(&binding.key)).or_default().extend(subjects);
    }
    objects.into_iter().map(|(title, digests)| format!("{title} {}\n", Vec::from_iter(digests).join(" "))).collect()
}

/// Sets `is_default` on rules and subjects. On a version that the table does not cover, what the API server labels as
/// its own is believed too, as long as it is not all-powerful and binds only the control plane.
pub(super) fn mark(roles: &mut [Role], bindings: &mut [Binding], minor_version: Option<u32>) {
    let other_version = minor_version.is_some_and(|minor| !VERSIONS.contains(&minor));
    let labelled = |key: &ObjectKey, labels: &Labels| {
        other_version
            && key.name.starts_with("system:")
            && labels.find("kubernetes.io/bootstrapping").is_some_and(|value| value == "rbac-defaults")
    };
    for role in roles {
        let known = TABLE.get(title(&role.key).as_str());
        for rule in &mut role.rules {
            rule.is_default |= known
                .is_some_and(|known| rule.permissions().all(|p| known.contains(&*of_permission(p))))
                || labelled(&role.key, &role.labels) && !rule.is_all_powerful();
        }
    }
    for binding in bindings {
        let known = TABLE.get(title(&binding.key).as_str());
        for at in 0..binding.subjects.len() {
            let subject = binding.subjects[at].subject;
            let is_control_plane = subject.namespace().is_some_and(|namespace| namespace == "kube-system")
                || subject.name().starts_with("system:kube-");
            binding.subjects[at].is_default |= known
                .is_some_and(|known| known.contains(&*of_subject(binding, subject)))
                || labelled(&binding.key, &binding.labels) && is_control_plane && binding.role.name == binding.key.name;
        }
    }
}

/// Without a cluster, stands in for the defaults that manifests rely on, with only the permissions that rules look at.
pub(super) fn assume(roles: &mut Vec<Role>, bindings: &mut Vec<Binding>) {
    const AGGREGATOR: &str = "system:controller:clusterrole-aggregation-controller";
    let rule = |verbs: &str, groups: &str, resources: &str| {
        let split = |text: &str| text.split(',').map(name).collect();
        let (verbs, api_groups, resources) = (split(verbs), split(groups), split(resources));
        PolicyRule { verbs, api_groups, resources, is_default: true, ..PolicyRule::default() }
    };
    let editing = vec![
        rule("get,list,watch,create,update,patch", "", "secrets,pods,pods/exec,replicationcontrollers"),
        rule("create,update,patch", "apps,batch", "deployments,statefulsets,daemonsets,replicasets,jobs,cronjobs"),
        rule("create", "", "serviceaccounts/token"),
        rule("impersonate", "", "serviceaccounts"),
    ];
    let aggregating = vec![rule("escalate,update,patch", super::GROUP, "clusterroles")];
    let assumed = [
        ("cluster-admin", vec![rule("*", "*", "*")]),
        ("admin", editing.clone()),
        ("edit", editing),
        (AGGREGATOR, aggregating),
    ];
    for (role, rules) in assumed {
        let key = ObjectKey::new(CLUSTER_ROLE, "", role);
        if !roles.iter().any(|role| role.key == key) {
            roles.push(Role { key, labels: Labels::default(), rules, aggregates: None });
        }
    }
    let subject = Subject::user("system:serviceaccount:kube-system:clusterrole-aggregation-controller");
    bindings.push(Binding {
        key: ObjectKey::new(CLUSTER_ROLE_BINDING, "", AGGREGATOR),
        labels: Labels::default(),
        role: ObjectKey::new(CLUSTER_ROLE, "", AGGREGATOR),
        subjects: vec![Bound { subject, index: 0, is_default: true }],
    });
}
