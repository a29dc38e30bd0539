//! A cluster's state at one moment, from a file or from the API server.
//!
//! Pods and nodes are held as slim structs. Everything else, and nodes and bare pods too, is held as JSON text with
//! its metadata parsed. Each list is sorted by namespace and name, so answers do not depend on the order of reading.

mod dump;
mod gather;
mod header;
mod item;
mod json;
mod position;
mod read;
mod split;
mod yaml;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rayon::slice::ParallelSliceMut;
use rustc_hash::FxHashSet;

pub use header::{FORMAT, Header, NEWEST_MINOR};
pub use item::{Item, Stored};
pub use read::{read, read_within};

use crate::api::{Meta, Node, POD, Pod, PodSpec};

use crate::{InputError, Name, ObjectKey};

/// Reads a snapshot's file, or the folder that `kubectl cluster-info dump` wrote.
pub fn read_file(path: &Path) -> Result<Snapshot, InputError> {
    if path.is_dir() {
        return dump::read(path);
    }
    let mut gathered = gather::Gathered::default();
    read::gather_file(path, &mut gathered)?;
    Ok(gathered.finish())
}

#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    pub header: Header,
    pub nodes: Vec<Node>,
    pub pods: Vec<Pod>,
    stored: BTreeMap<&'static str, Vec<Stored>>,
}

impl Snapshot {
    /// Builds one from whole objects. Without a header, the kinds that have an item count as read in full.
    pub fn from_values<'a>(
        values: impl IntoIterator<Item = &'a serde_json::Value>,
        header: Option<Header>,
    ) -> Result<Self, String> {
        let mut builder = Builder::default();
        for value in values {
            builder.add(Item::parse(&value.to_string(), None)?);
        }
        Ok(builder.finish(header))
    }

    /// The objects of a kind, spelt `Service` or `Deployment.apps`. For `Pod`, only those without a controller.
    pub fn all(&self, kind: &str) -> &[Stored] {
        self.stored.get(kind).map_or(&[], Vec::as_slice)
    }

    pub fn all_in(&self, kind: &str, namespace: &str) -> &[Stored] {
        in_namespace(self.all(kind), namespace, |stored| &stored.metadata)
    }

    pub fn pods_in(&self, namespace: &str) -> &[Pod] {
        in_namespace(&self.pods, namespace, |pod| &pod.metadata)
    }

    pub fn get(&self, key: &ObjectKey) -> Option<&Stored> {
        let all = self.all(&key.qualified_kind());
        let found = all.binary_search_by_key(&(key.namespace, key.name), |stored| sort_key(&stored.metadata));
        found.ok().map(|at| &all[at])
    }

    /// Every kind that has an item, with its objects.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, &[Stored])> {
        self.stored.iter().map(|(kind, all)| (*kind, all.as_slice()))
    }

    /// The objects that someone has tried to read and could not, each with why.
    pub fn unreadable(&self) -> impl Iterator<Item = (ObjectKey, &str)> {
        self.stored.values().flatten().filter_map(|stored| stored.fault().map(|cause| (stored.key(), cause)))
    }

    /// A copy with these objects written or, for `None`, deleted; with these pods in place of its own; and with more nodes.
    #[must_use]
    pub fn amended(
        &self,
        objects: &BTreeMap<ObjectKey, Option<serde_json::Value>>,
        pods: Vec<Pod>,
        nodes: impl Iterator<Item = Node>,
    ) -> Self {
        let mut stored = self.stored.clone();
        for (key, object) in objects {
            let all = stored.entry(key.qualified_kind().as_str()).or_default();
            all.retain(|held| sort_key(&held.metadata) != (key.namespace, key.name));
            all.extend(object.as_ref().and_then(|object| Stored::from_value(object).ok()));
        }
        let snapshot =
            Self { header: Header::default(), nodes: self.nodes.iter().cloned().chain(nodes).collect(), pods, stored };
        Builder { snapshot, ..Builder::default() }.finish(Some(self.header.clone()))
    }

    /// Goes on adding, for a reader that learns what else it needs from what it has read.
    pub fn reopen(self) -> Builder {
        Builder { specs: self.pods.iter().map(|pod| Arc::clone(&pod.spec)).collect(), snapshot: self }
    }
}

fn sort_key(metadata: &Meta) -> (Name, Name) {
    (metadata.namespace, metadata.name)
}

fn in_namespace<'a, T, N>(sorted: &'a [T], namespace: &str, metadata: impl Fn(&T) -> &Meta<N>) -> &'a [T] {
    let start = sorted.partition_point(|item| metadata(item).namespace.as_str() < namespace);
    let length = sorted[start..].partition_point(|item| metadata(item).namespace == namespace);
    &sorted[start..start + length]
}

/// Sorts, and keeps the last of an object that was added twice.
fn settle<T: Send, N: Ord + Clone + Send>(items: &mut Vec<T>, metadata: impl Fn(&T) -> &Meta<N> + Sync) {
    items.reverse();
    items.par_sort_by_cached_key(|item| (metadata(item).namespace, metadata(item).name.clone()));
    items.dedup_by(|a, b| metadata(a).name == metadata(b).name && metadata(a).namespace == metadata(b).namespace);
    items.shrink_to_fit();
}

#[derive(Debug, Default)]
pub struct Builder {
    snapshot: Snapshot,
    specs: FxHashSet<Arc<PodSpec>>,
}

impl Builder {
    pub fn add(&mut self, item: Item) {
        if let Some(mut pod) = item.pod {
            let previous = self.snapshot.pods.last().map(|pod| &pod.spec).filter(|spec| **spec == pod.spec);
            match previous.or_else(|| self.specs.get(&pod.spec)) {
                Some(shared) => pod.spec = Arc::clone(shared),
                None => drop(self.specs.insert(Arc::clone(&pod.spec))),
            }
            self.snapshot.pods.push(pod);
        }
        self.snapshot.nodes.extend(item.node.map(|node| *node));
        if let Some(stored) = item.stored {
            self.snapshot.stored.entry(stored.qualified_kind().as_str()).or_default().push(stored);
        }
    }

    /// Without a header, the kinds that have an item count as read in full.
    pub fn finish(self, header: Option<Header>) -> Snapshot {
        let mut snapshot = self.snapshot;
        settle(&mut snapshot.nodes, |node| &node.metadata);
        settle(&mut snapshot.pods, |pod| &pod.metadata);
        snapshot.stored.values_mut().for_each(|all| settle(all, |stored| &stored.metadata));
        snapshot.header = header.unwrap_or_else(|| {
            let pods = (!snapshot.pods.is_empty()).then_some(POD);
            let kinds = snapshot.stored.keys().copied().chain(pods).map(str::to_owned).collect();
            Header { kinds, ..Header::default() }
        });
        snapshot
    }
}
