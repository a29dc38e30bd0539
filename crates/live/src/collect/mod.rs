//! Reads a cluster's state into a [`Snapshot`], or into a snapshot file.
//!
//! One list is read at a time, to be gentle on the server; the next page is fetched while this one is parsed.
//! What may not be read is recorded in the header, and never taken as empty.

mod autoscaler;
mod kinds;
mod named;
mod reader;
mod save;

use objects::snapshot::{Builder, Item};
use objects::{ObjectKey, Snapshot};
use rayon::prelude::*;
use serde_json::value::RawValue;

pub use kinds::{AUDIT_KINDS, VOLUME_KINDS, caller_kinds, gitops_kinds, twin_kinds};
pub use save::{Contents, SaveError, save};

use crate::api::{ApiError, Client, Resource};
use reader::{Reader, Sink};

/// What to read. Kinds are spelt `Pod`, `Deployment.apps`. What a snapshot has already is not read again.
#[derive(Debug, Clone, Default)]
pub struct Wanted {
    /// In every namespace.
    pub kinds: Vec<String>,
    /// Kinds in one namespace each.
    pub scoped: Vec<(String, String)>,
    /// By name. For a cluster-scoped kind the namespace is ignored.
    pub objects: Vec<ObjectKey>,
    /// Where to read a kind that is forbidden cluster-wide, besides the client's own namespace.
    pub fallback_namespaces: Vec<String>,
}

impl Wanted {
    pub fn kinds(kinds: &[&str]) -> Self {
        Self::default().and(kinds)
    }

    /// All that the twin is built from.
    pub fn twin() -> Self {
        Self::kinds(&twin_kinds()).and_objects([autoscaler::status_in("kube-system")])
    }

    /// All that a plan needs, besides the change's own objects.
    pub fn plan() -> Self {
        Self::twin().and(&caller_kinds())
    }

    #[must_use]
    pub fn and(mut self, kinds: &[&str]) -> Self {
        self.kinds.extend(kinds.iter().map(|&kind| kind.to_owned()));
        self
    }

    #[must_use]
    pub fn and_in(mut self, namespace: &str, kinds: &[&str]) -> Self {
        self.scoped.extend(kinds.iter().map(|&kind| (kind.to_owned(), namespace.to_owned())));
        self
    }

    #[must_use]
    pub fn and_objects(mut self, objects: impl IntoIterator<Item = ObjectKey>) -> Self {
        self.objects.extend(objects);
        self
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Progress<'a> {
    pub kind: &'a str,
    /// Lists read so far, of `steps`.
    pub step: usize,
    pub steps: usize,
    /// Items of this kind so far, and in all where the server says.
    pub items: u64,
    pub total: Option<u64>,
}

pub fn collect(client: &Client, wanted: &Wanted, progress: &dyn Fn(Progress<'_>)) -> Result<Snapshot, ApiError> {
    extend(client, Snapshot::default(), wanted, progress)
}

/// Adds to a snapshot that was read from the same cluster.
pub fn extend(
    client: &Client,
    snapshot: Snapshot,
    wanted: &Wanted,
    progress: &dyn Fn(Progress<'_>),
) -> Result<Snapshot, ApiError> {
    let mut reader = Reader::new(client, snapshot.header.clone(), progress)?;
    let mut builder = snapshot.reopen();
    reader.read(wanted, &mut builder)?;
    let snapshot = builder.finish(Some(reader.header));
    match wanted.objects.contains(&autoscaler::status_in("kube-system")) {
        true => autoscaler::look_elsewhere(client, snapshot),
        false => Ok(snapshot),
    }
}

impl Sink for Builder {
    type Error = ApiError;

    fn take(&mut self, resource: &Resource, items: &[Box<RawValue>]) -> Result<(), ApiError> {
        let listed_as = Some((resource.api_version.as_str(), resource.kind.as_str()));
        let parsed: Result<Vec<_>, _> = items.par_iter().map(|item| Item::parse(item.get(), listed_as)).collect();
        let parsed = parsed.map_err(|cause| ApiError::Malformed { path: resource.path(""), cause })?;
        parsed.into_iter().for_each(|item| self.add(item));
        Ok(())
    }
}
