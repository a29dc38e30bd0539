//! The questions that `who-can` asks.

use std::collections::{BTreeMap, BTreeSet};

use objects::{Name, ObjectKey};

use super::log::{AuditLog, Granted};
use super::resources::{Resource, can_be_namespaced};
use super::{Grant, Permission, PolicyRule, Rbac, Request, Subject};

/// Where a permission comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    /// As the binding names it: for a permission that comes through a group, the group.
    pub subject: Subject,
    /// Where it holds; `None` is everywhere.
    pub namespace: Option<Name>,
    pub binding: ObjectKey,
    pub role: ObjectKey,
    pub granted: Option<Granted>,
}

/// A subject that holds the permission asked about.
#[derive(Debug, Clone)]
pub struct Holder {
    pub route: Route,
    /// When not empty, it holds the permission for these objects alone.
    pub only_names: Vec<Name>,
}

/// Verbs on one resource or URL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ability {
    pub resource: String,
    pub verbs: Vec<Name>,
    /// When not empty, for these objects alone.
    pub only_names: Vec<Name>,
}

/// What one binding gives.
#[derive(Debug, Clone)]
pub struct Access {
    pub route: Route,
    pub abilities: Vec<Ability>,
}

#[derive(Debug, Clone, Default)]
pub struct Query<'a> {
    /// With none, every grant counts, each in its own namespace.
    pub namespace: Option<Name>,
    /// With one, only what reaches this subject.
    pub subject: Option<Subject>,
    /// The groups that the subject is in, besides those that Kubernetes adds.
    pub groups: Vec<Name>,
    pub log: Option<&'a AuditLog>,
}

impl Route {
    pub(super) fn of(grant: &Grant<'_>, log: Option<&AuditLog>) -> Self {
        let (subject, binding) = (grant.subject, grant.binding.key);
        let granted = log.and_then(|log| log.granted(&binding, subject));
        Self { subject, namespace: grant.namespace(), binding, role: grant.role.key, granted }
    }
}

impl Query<'_> {
    fn grants<'r>(&self, rbac: &'r Rbac) -> Vec<Grant<'r>> {
        let mut grants = self.subject.map_or_else(|| rbac.grants().collect(), |who| rbac.grants_to(who, &self.groups));
        grants.retain(|grant| self.namespace.is_none() || grant.reaches(self.namespace));
        let order = |grant: &Grant<'_>| (grant.namespace(), grant.subject, grant.binding.key);
        grants.sort_by_key(order);
        grants.dedup_by_key(|grant| order(grant));
        grants
    }

    /// Who may do this. Without a `name`, those who may do it to some named objects only come last.
    pub fn holders(&self, rbac: &Rbac, verb: &str, resource: &Resource, name: Option<&str>) -> Vec<Holder> {
        let request = Request {
            verb,
            group: &resource.group,
            resource: &resource.path,
            name: name.unwrap_or(""),
            namespace: None,
        };
        let holder = |grant: Grant<'_>| {
            let rules = || grant.role.rules.iter().filter(|rule| rule.allows_some(&request));
            let whole = rules().any(|rule| rule.allows(&request));
            let names = rules().filter(|_| !whole && name.is_none()).flat_map(|rule| &rule.resource_names);
            let only_names = Vec::from_iter(names.copied().collect::<BTreeSet<_>>());
            (whole || !only_names.is_empty()).then(|| Holder { route: Route::of(&grant, self.log), only_names })
        };
        let counts = |grant: &Grant<'_>| !resource.cluster_scoped || grant.namespace().is_none();
        let mut holders: Vec<_> = self.grants(rbac).into_iter().filter(counts).filter_map(holder).collect();
        holders.sort_by_key(|holder| !holder.only_names.is_empty());
        holders
    }

    /// Whether these holders answer yes for the subject: in the namespace asked about, or with none, cluster-wide.
    pub fn is_allowed(&self, holders: &[Holder]) -> bool {
        let bypasses = |group: Name| group == "system:masters";
        let reaches = |holder: &Holder| self.namespace.is_some() || holder.route.namespace.is_none();
        holders.iter().any(|holder| holder.only_names.is_empty() && reaches(holder))
            || self.groups.iter().copied().any(bypasses)
            || matches!(self.subject, Some(Subject::Group(group)) if bypasses(group))
    }

    /// Everything that the subject may do.
    pub fn access(&self, rbac: &Rbac) -> Vec<Access> {
        let access =
            |grant: Grant<'_>| Access { route: Route::of(&grant, self.log), abilities: abilities(effective(grant)) };
        let mut grants = self.grants(rbac);
        // Its own first, and last what everybody has.
        grants.sort_by_key(|grant| (Some(grant.subject) != self.subject, grant.custom_rules().next().is_none()));
        grants.into_iter().map(access).filter(|access| !access.abilities.is_empty()).collect()
    }
}

/// A grant's permissions, less those that mean nothing inside a namespace.
pub(super) fn effective(grant: Grant<'_>) -> impl Iterator<Item = Permission> {
    let everywhere = grant.namespace().is_none();
    let counts = move |p: &Permission| everywhere || !p.is_url && can_be_namespaced(&p.verb, &p.group, &p.resource);
    grant.role.rules.iter().flat_map(PolicyRule::permissions).filter(counts)
}

pub(super) fn abilities(permissions: impl Iterator<Item = Permission>) -> Vec<Ability> {
    let mut verbs = BTreeMap::<_, BTreeSet<Name>>::new();
    for permission in permissions {
        verbs.entry((permission.target(), permission.name)).or_default().insert(permission.verb);
    }
    let mut names = BTreeMap::<_, Vec<Name>>::new();
    for ((resource, name), verbs) in verbs {
        names.entry((resource, name.is_some(), verbs)).or_default().extend(name);
    }
    let ability = |((resource, _, verbs), only_names)| Ability { resource, verbs: Vec::from_iter(verbs), only_names };
    names.into_iter().map(ability).collect()
}
