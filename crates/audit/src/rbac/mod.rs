//! Who may do what, decided as the API server's RBAC authorizer decides it.
//!
//! A [`Grant`] is one subject of one binding, with the role that the binding names. Everything else is a question
//! about grants.

pub mod defaults;
pub mod diff;
pub mod escalation;
pub mod log;
mod model;
pub mod people;
pub mod query;
pub mod resources;
mod subject;

use objects::change::NotChecked;
use objects::{InputError, Name, ObjectKey};
use rustc_hash::FxHashMap;

pub use model::{Binding, Permission, PolicyRule, Request, Role};
pub use subject::Subject;

use crate::Catalog;

pub const ROLE: &str = "Role.rbac.authorization.k8s.io";
pub const CLUSTER_ROLE: &str = "ClusterRole.rbac.authorization.k8s.io";
pub const ROLE_BINDING: &str = "RoleBinding.rbac.authorization.k8s.io";
pub const CLUSTER_ROLE_BINDING: &str = "ClusterRoleBinding.rbac.authorization.k8s.io";
pub const KINDS: &[&str] = &[CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING];
pub(crate) const GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Debug, Default)]
pub struct Rbac {
    pub roles: Vec<Role>,
    pub bindings: Vec<Binding>,
    role_at: FxHashMap<ObjectKey, usize>,
    /// Places in `bindings`, and in that binding's subjects.
    by_subject: FxHashMap<Subject, Vec<(usize, usize)>>,
}

#[derive(Debug, Clone, Copy)]
pub struct Grant<'a> {
    pub subject: Subject,
    pub binding: &'a Binding,
    pub role: &'a Role,
    /// Its place among the binding's subjects, as written.
    pub index: usize,
    is_default_subject: bool,
}

impl Rbac {
    pub fn new(catalog: &Catalog<'_>) -> Result<Self, InputError> {
        let all = |kinds: [&str; 2]| kinds.into_iter().flat_map(|kind| catalog.all(kind)).collect::<Vec<_>>();
        let mut rbac = Self {
            roles: all([CLUSTER_ROLE, ROLE]).into_iter().map(Role::read).collect::<Result<_, _>>()?,
            bindings: all([CLUSTER_ROLE_BINDING, ROLE_BINDING])
                .into_iter()
                .map(Binding::read)
                .collect::<Result<_, _>>()?,
            ..Self::default()
        };
        if !catalog.has_read(CLUSTER_ROLE, "") {
            defaults::assume(&mut rbac.roles, &mut rbac.bindings);
        }
        aggregate(&mut rbac.roles);
        defaults::mark(&mut rbac.roles, &mut rbac.bindings, catalog.cluster.map(|cluster| cluster.header.version().0));
        rbac.role_at = rbac.roles.iter().enumerate().map(|(at, role)| (role.key, at)).collect();
        for (at, binding) in rbac.bindings.iter().enumerate() {
            for (place, bound) in binding.subjects.iter().enumerate() {
                rbac.by_subject.entry(bound.subject).or_default().push((at, place));
            }
        }
        Ok(rbac)
    }

    /// What an answer about these roles and bindings cannot take in.
    pub fn gaps(&self, catalog: &Catalog<'_>) -> Vec<NotChecked> {
        let mut gaps = catalog.unread(KINDS);
        let is_unknown = |role: &ObjectKey| {
            !catalog.has_read(&role.qualified_kind(), &role.namespace) && catalog.get(role).is_none()
        };
        let written =
            self.bindings.iter().filter(|binding| catalog.is_written(&binding.key) && is_unknown(&binding.role));
        gaps.extend(written.filter(|binding| binding.role.name != "cluster-admin").map(|binding| NotChecked {
            check: format!("all that {} grants", crate::words::in_full(&binding.key)),
            reason: format!("{} can be found only in a cluster", binding.role),
        }));
        gaps
    }

    pub fn role(&self, key: &ObjectKey) -> Option<&Role> {
        self.role_at.get(key).map(|at| &self.roles[*at])
    }

    /// A binding whose role does not exist grants nothing.
    fn grant<'a>(&'a self, binding: &'a Binding, place: usize) -> Option<Grant<'a>> {
        let model::Bound { subject, index, is_default } = binding.subjects[place];
        Some(Grant { subject, binding, role: self.role(&binding.role)?, index, is_default_subject: is_default })
    }

    pub fn grants(&self) -> impl Iterator<Item = Grant<'_>> {
        self.bindings.iter().flat_map(move |b| (0..b.subjects.len()).filter_map(move |place| self.grant(b, place)))
    }

    /// The grants that name the subject itself.
    pub fn grants_naming(&self, subject: Subject) -> impl Iterator<Item = Grant<'_>> {
        let places = self.by_subject.get(&subject).into_iter().flatten();
        places.filter_map(|(at, place)| self.grant(&self.bindings[*at], *place))
    }

    /// Those too that reach it through `groups` and through the groups that Kubernetes puts it in.
    pub fn grants_to(&self, subject: Subject, groups: &[Name]) -> Vec<Grant<'_>> {
        let mut identities = vec![subject];
        for group in subject.implied_groups().into_iter().chain(groups.iter().copied()).map(Subject::Group) {
            if !identities.contains(&group) {
                identities.push(group);
            }
        }
        identities.into_iter().flat_map(|identity| self.grants_naming(identity)).collect()
    }

    /// Whether a binding other than Kubernetes' own names the subject or a group that it is in.
    pub fn has_custom_binding(&self, subject: Subject) -> bool {
        let identities = subject.implied_groups().into_iter().map(Subject::Group).chain([subject]);
        let mut places = identities.filter_map(|identity| self.by_subject.get(&identity)).flatten();
        places.any(|(at, place)| !self.bindings[*at].subjects[*place].is_default)
    }

    pub fn has_default_binding(&self, subject: Subject) -> bool {
        self.grants_naming(subject).any(|grant| grant.is_default_subject)
    }
}

impl<'a> Grant<'a> {
    /// Where it holds; `None` is everywhere.
    pub fn namespace(&self) -> Option<Name> {
        Some(self.binding.key.namespace).filter(|namespace| !namespace.is_empty())
    }

    pub fn reaches(&self, namespace: Option<Name>) -> bool {
        self.namespace().is_none() || self.namespace() == namespace
    }

    pub fn allows(&self, request: &Request<'_>) -> bool {
        self.reaches(request.namespace) && self.role.rules.iter().any(|rule| rule.allows(request))
    }

    /// The rules that this subject would not have on a new cluster.
    pub fn custom_rules(&self) -> impl Iterator<Item = &'a PolicyRule> + use<'a> {
        let is_default_subject = self.is_default_subject;
        self.role.rules.iter().filter(move |rule| !(is_default_subject && rule.is_default))
    }

    /// Whether it allows every verb on every resource, wherever it holds.
    pub fn is_all_powerful(&self) -> bool {
        self.role.rules.iter().any(PolicyRule::is_all_powerful)
    }

    /// `ClusterRoleBinding ci → ClusterRole edit`.
    pub fn route(&self) -> String {
        format!("{} → {} {}", crate::words::in_full(&self.binding.key), self.role.key.kind, self.role.key.name)
    }
}

/// Gives each aggregated ClusterRole the rules of the roles that it selects, through any chain, as the controller does.
fn aggregate(roles: &mut [Role]) {
    let selected = |role: &Role| -> Vec<usize> {
        let selectors = role.aggregates.as_deref().unwrap_or_default();
        let picks = |other: &Role| other.key.namespace.is_empty() && selectors.iter().any(|s| s.matches(&other.labels));
        if selectors.is_empty() { Vec::new() } else { (0..roles.len()).filter(|at| picks(&roles[*at])).collect() }
    };
    let parts: Vec<_> = roles.iter().map(selected).collect();
    for at in (0..roles.len()).filter(|at| roles[*at].aggregates.is_some()).collect::<Vec<_>>() {
        let (mut seen, mut waiting) = (std::collections::BTreeSet::from([at]), vec![at]);
        while let Some(next) = waiting.pop() {
            waiting.extend(parts[next].iter().filter(|part| seen.insert(**part)));
        }
        let sources = seen.into_iter().filter(|part| roles[*part].aggregates.is_none());
        roles[at].rules = sources.flat_map(|part| roles[part].rules.clone()).collect();
    }
}
