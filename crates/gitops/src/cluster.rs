//! The clusters that a review may ask, by the names that the repository has for them.

use std::collections::BTreeMap;

use live::api::Client;
use live::collect::{self, Wanted};
use live::helm::Capabilities;
use objects::snapshot::{Header, NEWEST_MINOR};
use objects::{ObjectKey, Snapshot};
use serde_json::Value;

/// The name of the cluster that apps go to when nothing names it.
pub const HOME: &str = "in-cluster";
pub const CLUSTER_SECRET_LABEL: &str = "argocd.argoproj.io/secret-type";

pub struct Cluster {
    pub snapshot: Snapshot,
    pub client: Option<Client>,
    pub(crate) capabilities: Capabilities,
}

pub enum Presence {
    There(Value),
    Absent,
    Unread,
}

impl Cluster {
    pub fn new(snapshot: Snapshot, client: Option<Client>) -> Self {
        let live = client.as_ref().and_then(|client| Capabilities::of_cluster(client).ok());
        Self { capabilities: live.unwrap_or_else(|| Capabilities::of_snapshot(&snapshot)), snapshot, client }
    }

    /// One of which nothing is known. It is taken to be as new as any.
    fn none() -> Self {
        let mut snapshot = Snapshot::default();
        snapshot.header = Header { kubernetes: Some(format!("v1.{NEWEST_MINOR}.0")), ..Header::default() };
        Self::new(snapshot, None)
    }

    /// As if it ran this minor and patch version of Kubernetes.
    pub fn assuming(mut self, version: Option<(u32, u32)>) -> Self {
        self.snapshot.header.assumed = version;
        if let Some(version) = version {
            self.capabilities = self.capabilities.at(version);
        }
        self
    }

    pub(crate) fn get(&self, key: &ObjectKey) -> Presence {
        let ask = |client| collect::collect(client, &Wanted::default().and_objects([*key]), &|_| {}).ok();
        let asked = self.client.as_ref().filter(|_| !self.snapshot.header.would_have(key)).and_then(ask);
        let snapshot = asked.as_ref().unwrap_or(&self.snapshot);
        match snapshot.get(key) {
            Some(stored) => Presence::There(stored.value()),
            None if snapshot.header.would_have(key) => Presence::Absent,
            None => Presence::Unread,
        }
    }

    /// Those that describe Argo CD's clusters; `None` if they could not be read.
    pub(crate) fn cluster_secrets(&self, namespace: &str) -> Option<Vec<Value>> {
        if let Some(client) = &self.client {
            return client.list("Secret", namespace, &format!("{CLUSTER_SECRET_LABEL}=cluster")).ok();
        }
        let all = self.snapshot.all_in("Secret", namespace).iter();
        let such = all
            .filter(|secret| secret.metadata.labels.find(CLUSTER_SECRET_LABEL).is_some_and(|sort| sort == "cluster"));
        self.snapshot.header.has_all_in("Secret", namespace).then(|| such.map(|secret| secret.value()).collect())
    }

    /// Since 1.9, Flux's kustomize-controller fails on a variable that is not set.
    pub(crate) fn blanks_unset_variables(&self) -> bool {
        let containers = self.snapshot.pods.iter().flat_map(|pod| &pod.spec.containers);
        let mut tags = containers.filter_map(|container| container.image.split_once("/kustomize-controller:v1."));
        tags.next().is_some_and(|(_, tag)| {
            tag.split('.').next().and_then(|minor| minor.parse::<u32>().ok()).is_some_and(|minor| minor < 9)
        })
    }
}

#[derive(Default)]
pub struct Clusters {
    pub named: BTreeMap<String, Cluster>,
    /// One that was given without a name.
    pub only: Option<Cluster>,
    /// Review this one's apps alone.
    pub picked: Option<String>,
    /// The version of Kubernetes that all are taken to run.
    pub assumed: Option<(u32, u32)>,
}

impl Clusters {
    /// Stands for any that was not given.
    pub fn unknown(&self) -> Cluster {
        Cluster::none().assuming(self.assumed)
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Cluster> {
        self.named.get(name).or(self.only.as_ref())
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&str, &Cluster)> {
        let only = self.only.iter().map(|cluster| (self.picked.as_deref().unwrap_or(HOME), cluster));
        self.named.iter().map(|(name, cluster)| (name.as_str(), cluster)).chain(only)
    }
}
