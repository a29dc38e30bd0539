//! What can be asked of a kind.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::entry::{Ending, PodNames, Replacement, Scale};
use super::kinds::Kind;
use super::operator::Operator;
use super::revisions::{CONTROLLER_REVISION, Revisions, TEMPLATE_HASH_LABEL};
use crate::api::{self, BadField, OwnerReference, Pod, Workload};
use crate::key::group_of;
use crate::snapshot::Stored;
use crate::{FieldPath, ObjectKey};

/// Where a Deployment, and so every kind once it is reshaped, has its template.
const COMMON_TEMPLATE: &str = "spec.template";

/// All that leads from a workload to its pods, spelt as in a snapshot's header, each owner before what it makes.
pub fn pods_and_owners() -> Vec<&'static str> {
    let mut kinds = Vec::new();
    for kind in Kind::ALL {
        if kind.is_bare_pod() {
            kinds.push(CONTROLLER_REVISION);
        }
        if !kind.is_scheduled() {
            kinds.push(kind.qualified());
        }
    }
    kinds
}

impl Kind {
    pub fn of(key: &ObjectKey) -> Option<Self> {
        Self::in_group(&key.group, &key.kind)
    }

    pub fn of_owner(owner: &OwnerReference) -> Option<Self> {
        Self::in_group(group_of(&owner.api_version), &owner.kind)
    }

    pub fn of_object(object: &Value) -> Option<Self> {
        Self::in_group(group_of(object["apiVersion"].as_str()?), object["kind"].as_str()?)
    }

    /// Kubernetes' own kinds.
    pub fn built_in() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.into_iter().filter(|kind| kind.is_built_in())
    }

    /// One of Kubernetes' own by its name alone, for where the group is not known. Operators share names like `Cluster`.
    pub fn named(name: &str) -> Option<Self> {
        Self::built_in().find(|kind| kind.name() == name)
    }

    /// As [`Self::of`]; or else the built-in kind of that name, which another group's is taken to be like.
    pub fn like(key: &ObjectKey) -> Option<Self> {
        Self::named(&key.kind).or_else(|| Self::of(key))
    }

    /// As kubectl spells kinds: in any case, singular, plural or short, with or without the group.
    pub fn spelt(word: &str) -> Option<Self> {
        let word = word.to_lowercase();
        let (word, group) = word.split_once('.').unwrap_or((word.as_str(), ""));
        let is_meant = |kind: &Self| {
            let is_named = matches!(word.strip_prefix(&kind.name().to_lowercase()), Some("" | "s" | "es"));
            (is_named || kind.short_name() == Some(word))
                && (kind.is_built_in() || group.is_empty() || group.ends_with(kind.group()))
        };
        Self::ALL.into_iter().find(is_meant)
    }

    fn in_group(group: &str, name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name && kind.group() == group)
    }

    pub const fn name(self) -> &'static str {
        self.entry().name
    }

    /// Empty for the core group.
    pub const fn group(self) -> &'static str {
        self.entry().group
    }

    /// As in a snapshot's header: `Pod`, `Deployment.apps`.
    pub const fn qualified(self) -> &'static str {
        self.entry().qualified
    }

    pub const fn short_name(self) -> Option<&'static str> {
        self.entry().short_name
    }

    pub fn key(self, namespace: &str, name: &str) -> ObjectKey {
        ObjectKey::new(self.qualified(), namespace, name)
    }

    pub const fn operator(self) -> Option<&'static Operator> {
        self.entry().operator.as_ref()
    }

    #[inline]
    pub const fn is_built_in(self) -> bool {
        self.operator().is_none()
    }

    /// Whether its pods' template is written in it. Otherwise its operator composes that.
    pub const fn has_template(self) -> bool {
        match self.operator() {
            Some(operator) => operator.has_template,
            None => true,
        }
    }

    /// Whether its pods belong to the workloads that its operator makes of it.
    #[inline]
    pub const fn delegates(self) -> bool {
        matches!(self.scale(), Scale::Delegated)
    }

    /// The label by which its pods tell their revision; a Deployment's, for a kind that has none.
    pub fn hash_label(self) -> &'static str {
        self.revisions().map_or(TEMPLATE_HASH_LABEL, |revisions| revisions.pod_label)
    }

    /// Where it keeps its pods' `metadata` and `spec`.
    pub fn template_path(self) -> FieldPath {
        FieldPath::dotted(self.entry().template)
    }

    /// `Null` when it has none.
    pub fn template(self, object: &Value) -> &Value {
        self.template_path().get(object).unwrap_or(&Value::Null)
    }

    /// Where it keeps its pods' `spec`.
    pub fn pod_spec_path(self) -> FieldPath {
        self.template_path().key("spec")
    }

    /// Reads a view, such as [`Workload`], that is laid out as a Deployment is.
    pub fn read<T: DeserializeOwned>(self, object: &Value) -> Result<T, BadField> {
        let Some(reshape) = self.entry().reshape else { return api::read(object) };
        api::read(&reshape(object.clone())).map_err(|mut bad| {
            if let Some(below) = bad.path.0.strip_prefix(&FieldPath::dotted(COMMON_TEMPLATE).0[..]) {
                bad.path = FieldPath([&self.template_path().0, below].concat());
            }
            bad
        })
    }

    /// As [`Self::read`], with the error in words.
    pub fn view<T: DeserializeOwned>(self, object: &Value) -> Result<T, String> {
        self.read(object).map_err(|bad| bad.to_string())
    }

    /// As [`Self::view`], but quicker for most kinds. The error names the object too.
    pub fn view_stored<T: DeserializeOwned>(self, stored: &Stored) -> Result<T, String> {
        match self.entry().reshape {
            None => stored.view(),
            Some(_) => self.view(&stored.value()).map_err(|cause| stored.describe(&cause)),
        }
    }

    #[inline]
    pub const fn scale(self) -> Scale {
        self.entry().scale
    }

    /// Whether it keeps a count of replicas, which an autoscaler can set and a disruption budget can count.
    #[inline]
    pub const fn has_replicas(self) -> bool {
        matches!(self.scale(), Scale::Replicas)
    }

    /// Whether each of its pods belongs to a node, and is not moved to another.
    #[inline]
    pub const fn is_per_node(self) -> bool {
        matches!(self.scale(), Scale::Nodes)
    }

    #[inline]
    pub const fn is_bare_pod(self) -> bool {
        matches!(self.scale(), Scale::Itself)
    }

    /// Whether it makes its pods only later, so that applying it starts none.
    #[inline]
    pub const fn is_scheduled(self) -> bool {
        matches!(self.scale(), Scale::Schedule)
    }

    /// Whether its pods are there to finish, and not to serve.
    #[inline]
    pub const fn is_batch(self) -> bool {
        matches!(self.scale(), Scale::Parallelism | Scale::Schedule)
    }

    /// Whether it always has pods, whatever becomes of those that it has now.
    #[inline]
    pub const fn keeps_running(self) -> bool {
        self.has_replicas() || self.is_per_node()
    }

    /// Whether it can come to an end. Its template cannot change: it is deleted and made anew.
    #[inline]
    pub const fn runs_once(self) -> bool {
        self.entry().ending.is_some()
    }

    /// Whether a new template makes it replace its pods.
    #[inline]
    pub const fn rolls_out(self) -> bool {
        self.strategy_field().is_some()
    }

    /// The field of `spec` that says how it replaces its pods.
    pub const fn strategy_field(self) -> Option<&'static str> {
        self.entry().strategy_field
    }

    /// Whether its pods are numbered, and each keeps its name and its claims.
    #[inline]
    pub const fn has_ordinals(self) -> bool {
        matches!(self.pod_names(), PodNames::Ordinal)
    }

    pub const fn pod_names(self) -> PodNames {
        self.entry().pod_names
    }

    #[inline]
    pub const fn replacement(self) -> Replacement {
        self.entry().replacement
    }

    pub const fn revisions(self) -> Option<Revisions> {
        self.entry().revisions
    }

    /// Whether each revision is a workload with its own share of the pods, so that old and new ones run side by side.
    pub fn has_sets(self) -> bool {
        self.revisions().is_some_and(|revisions| Self::ALL.iter().any(|kind| kind.qualified() == revisions.kind))
    }

    /// Whether another kind keeps its revisions in objects of this one.
    pub fn holds_revisions(self) -> bool {
        Self::ALL.iter().any(|owner| owner.revisions().is_some_and(|revisions| revisions.kind == self.qualified()))
    }

    /// The labels that its controller gives its pods, so that no template has them.
    pub fn added_labels(self) -> impl Iterator<Item = &'static str> {
        self.entry().added_labels.iter().copied().chain(self.revisions().map(|revisions| revisions.pod_label))
    }

    /// How many pods it wants at once.
    pub fn wanted(self, workload: &Workload) -> u32 {
        (self.entry().wanted)(workload)
    }

    /// Whether this pod has to be of the present template for its rollout to be complete.
    pub fn updates(self, workload: &Workload, pod: &Pod) -> bool {
        (self.entry().updates)(workload, pod)
    }

    /// `None` while it runs, and for a kind that never ends.
    pub fn ending(self, workload: &Workload) -> Option<Ending> {
        self.entry().ending.and_then(|ending| ending(workload))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
