//! Roles, bindings and requests.

use std::fmt;

use objects::api::{LabelSelector, Labels};
use objects::{InputError, Name, ObjectKey, name};
use serde::Deserialize;

use super::{CLUSTER_ROLE, ROLE, Subject};
use crate::Object;

/// What the authorizer is asked.
#[derive(Debug, Clone, Copy, Default)]
pub struct Request<'a> {
    pub verb: &'a str,
    pub group: &'a str,
    /// `pods`, `pods/exec`, or a URL such as `/healthz`.
    pub resource: &'a str,
    pub name: &'a str,
    pub namespace: Option<Name>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyRule {
    pub verbs: Vec<Name>,
    pub api_groups: Vec<Name>,
    pub resources: Vec<Name>,
    pub resource_names: Vec<Name>,
    #[serde(rename = "nonResourceURLs")]
    pub urls: Vec<Name>,
    /// Kubernetes itself gives its role all of this.
    #[serde(skip)]
    pub is_default: bool,
}

/// The least that a rule can grant: one verb on one resource or URL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permission {
    pub group: Name,
    pub resource: Name,
    /// `None` for every object.
    pub name: Option<Name>,
    pub verb: Name,
    pub is_url: bool,
}

fn lists(values: &[Name], wanted: &str) -> bool {
    values.iter().any(|value| value == "*" || value == wanted)
}

impl PolicyRule {
    pub fn allows(&self, request: &Request<'_>) -> bool {
        self.allows_some(request)
            && (request.resource.starts_with('/')
                || self.resource_names.is_empty()
                || self.resource_names.iter().any(|name| name == request.name))
    }

    /// As [`Self::allows`], whatever names the rule is limited to.
    pub fn allows_some(&self, &Request { verb, group, resource, .. }: &Request<'_>) -> bool {
        if resource.starts_with('/') { self.has_url(verb, resource) } else { self.has_resource(verb, group, resource) }
    }

    fn has_url(&self, verb: &str, url: &str) -> bool {
        let fits =
            |listed: &Name| listed == url || listed.ends_with('*') && url.starts_with(listed.trim_end_matches('*'));
        lists(&self.verbs, verb) && self.urls.iter().any(fits)
    }

    fn has_resource(&self, verb: &str, group: &str, resource: &str) -> bool {
        let subresource = resource.split_once('/').map(|(_, subresource)| subresource);
        let of_any_parent = |listed: &Name| subresource.is_some() && listed.strip_prefix("*/") == subresource;
        lists(&self.verbs, verb)
            && lists(&self.api_groups, group)
            && (lists(&self.resources, resource) || self.resources.iter().any(of_any_parent))
    }

    /// Whether it grants at least this, wildcards included.
    pub fn covers(&self, permission: &Permission) -> bool {
        let Permission { group, resource, name, verb, is_url } = permission;
        let named = self.resource_names.is_empty() || name.is_some_and(|name| self.resource_names.contains(&name));
        if *is_url { self.has_url(verb, resource) } else { named && self.has_resource(verb, group, resource) }
    }

    /// Every resource in every group, by `*` or by each verb that reads and writes.
    pub fn is_all_powerful(&self) -> bool {
        const VERBS: [&str; 7] = ["get", "list", "watch", "create", "update", "patch", "delete"];
        self.resource_names.is_empty() && VERBS.iter().all(|verb| self.has_resource(verb, "*", "*"))
    }

    pub fn permissions(&self) -> impl Iterator<Item = Permission> + '_ {
        let names =
            || self.resource_names.iter().copied().map(Some).chain(self.resource_names.is_empty().then_some(None));
        self.verbs.iter().flat_map(move |&verb| {
            let pairs = self.api_groups.iter().flat_map(|&group| self.resources.iter().map(move |&r| (group, r)));
            let objects = pairs.flat_map(move |(group, resource)| {
                names().map(move |name| Permission { group, resource, name, verb, is_url: false })
            });
            let url = move |&resource| Permission { group: Name::default(), resource, name: None, verb, is_url: true };
            objects.chain(self.urls.iter().map(url))
        })
    }
}

impl Permission {
    pub fn target(&self) -> String {
        spelt(&self.group, &self.resource)
    }
}

/// As kubectl spells it: `pods/exec`, `deployments.apps/scale`, `*.*`, `/healthz`.
pub(super) fn spelt(group: &str, path: &str) -> String {
    match path.split_once('/') {
        _ if group.is_empty() => path.to_owned(),
        Some((resource, subresource)) => format!("{resource}.{group}/{subresource}"),
        None => format!("{path}.{group}"),
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.target())?;
        self.name.map_or(Ok(()), |name| write!(f, " named {name}"))
    }
}

#[derive(Debug, Clone)]
pub struct Role {
    pub key: ObjectKey,
    pub labels: Labels,
    pub rules: Vec<PolicyRule>,
    /// For an aggregated ClusterRole, the selectors of its parts.
    pub aggregates: Option<Vec<LabelSelector>>,
}

#[derive(Debug, Clone)]
pub struct Binding {
    pub key: ObjectKey,
    pub labels: Labels,
    pub role: ObjectKey,
    pub subjects: Vec<Bound>,
}

#[derive(Debug, Clone, Copy)]
pub struct Bound {
    pub subject: Subject,
    pub index: usize,
    /// Kubernetes itself binds this subject to this role.
    pub is_default: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireRole {
    rules: Option<Vec<PolicyRule>>,
    aggregation_rule: Option<Aggregation>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Aggregation {
    cluster_role_selectors: Vec<LabelSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireBinding {
    role_ref: Reference,
    subjects: Option<Vec<Reference>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    kind: Name,
    name: Name,
    namespace: Name,
}

impl Role {
    pub(super) fn read(object: Object<'_>) -> Result<Self, InputError> {
        let WireRole { rules, aggregation_rule } = object.view()?;
        let aggregates = aggregation_rule.map(|rule| rule.cluster_role_selectors);
        Ok(Self {
            key: object.key(),
            labels: object.meta().labels.clone(),
            rules: rules.unwrap_or_default(),
            aggregates,
        })
    }
}

impl WireBinding {
    /// A ServiceAccount that names no namespace is in the binding's own.
    pub(super) fn subjects(&self, home: Name) -> impl Iterator<Item = (usize, Subject)> + '_ {
        self.subjects.iter().flatten().enumerate().filter_map(move |(index, listed)| {
            let namespace = if listed.namespace.is_empty() { home } else { listed.namespace };
            let subject = match listed.kind.as_str() {
                "User" => Subject::user(&listed.name),
                "Group" => Subject::Group(listed.name),
                "ServiceAccount" if !namespace.is_empty() => Subject::ServiceAccount { namespace, name: listed.name },
                _ => return None,
            };
            Some((index, subject))
        })
    }
}

impl Binding {
    pub(super) fn read(object: Object<'_>) -> Result<Self, InputError> {
        let (wire, key): (WireBinding, _) = (object.view()?, object.key());
        let role = match wire.role_ref.kind == name("Role") {
            true => ObjectKey::new(ROLE, &key.namespace, &wire.role_ref.name),
            false => ObjectKey::new(CLUSTER_ROLE, "", &wire.role_ref.name),
        };
        let bound = |(index, subject)| Bound { subject, index, is_default: false };
        let subjects = wire.subjects(key.namespace).map(bound).collect();
        Ok(Self { key, labels: object.meta().labels.clone(), role, subjects })
    }
}
