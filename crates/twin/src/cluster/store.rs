//! The API server's objects as a change leaves them, without copying the snapshot.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use objects::api::{self, Claim, Labels, Meta, WEBHOOK_CONFIGURATIONS, Webhook, WebhookConfiguration};
use objects::apply::json::items;
use objects::change::{Change, Edit, Image, NotChecked, PodDryRun};
use objects::snapshot::Stored;
use objects::workload::Kind;
use objects::{Name, ObjectKey, Snapshot, name};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cache::{SharedCache, locked};
use super::makers::Maker;
use super::model::Cluster;

/// A missing object that is taken to appear.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Assumption {
    pub user: ObjectKey,
    pub wanted: ObjectKey,
    /// What may create it; `None` when a later step does.
    pub maker: Option<ObjectKey>,
}

#[derive(Debug)]
pub struct Store<'a> {
    pub cluster: &'a Cluster,
    pub snapshot: &'a Snapshot,
    change: Option<&'a Change>,
    /// `None` for an object that is deleted.
    edited: BTreeMap<ObjectKey, Option<&'a Value>>,
    makers: Vec<Maker<'a>>,
    /// What later steps write, and the objects that those steps wait for.
    later: BTreeSet<ObjectKey>,
    awaited: BTreeSet<ObjectKey>,
    /// Claims that a StatefulSet will create.
    promised: FxHashMap<ObjectKey, Claim>,
    namespace_labels: SharedCache<Name, Labels>,
    skipped: Mutex<BTreeSet<NotChecked>>,
    assumed: Mutex<BTreeSet<Assumption>>,
}

impl<'a> Store<'a> {
    pub fn new(cluster: &'a Cluster, edits: impl IntoIterator<Item = &'a Edit>) -> Self {
        Self {
            cluster,
            snapshot: &cluster.snapshot,
            change: None,
            edited: edits.into_iter().map(|edit| (edit.key, edit.after.as_ref())).collect(),
            makers: Vec::new(),
            later: BTreeSet::new(),
            awaited: BTreeSet::new(),
            promised: FxHashMap::default(),
            namespace_labels: SharedCache::default(),
            skipped: Mutex::default(),
            assumed: Mutex::default(),
        }
    }

    pub fn unchanged(cluster: &'a Cluster) -> Self {
        Self::new(cluster, [])
    }

    /// The objects once all of a change is applied.
    pub fn after(cluster: &'a Cluster, change: &'a Change) -> Self {
        Self { change: Some(change), ..Self::new(cluster, change.edits()) }
    }

    /// The objects once all is applied that does not wait for this step. A pod tries again until those are there.
    pub fn at_step(cluster: &'a Cluster, change: &'a Change, step: usize) -> Self {
        let later = change.steps_after(step);
        let is_applied = |index: usize| !later.contains(&index);
        let applied = || change.steps.iter().enumerate().filter(|(index, _)| is_applied(*index)).map(|(_, step)| step);
        let others = change.steps.iter().enumerate().filter(|(index, _)| !is_applied(*index));
        let written = others.flat_map(|(_, step)| &step.edits).filter(|edit| edit.after.is_some());
        let own = &change.steps[step];
        Self {
            change: Some(change),
            makers: applied().flat_map(Maker::all_in).collect(),
            later: written.map(|edit| edit.key).collect(),
            awaited: own.edits.iter().map(|edit| edit.key).filter(|key| own.waits_for(key)).collect(),
            ..Self::new(cluster, applied().flat_map(|step| &step.edits))
        }
    }

    /// The Kubernetes minor and patch version.
    pub fn version(&self) -> (u32, u32) {
        self.cluster.version
    }

    /// What its registry says of an image, if it was asked.
    pub fn image(&self, image: &str) -> Option<&'a Image> {
        self.change?.images.get(image)
    }

    /// What the API server says of a pod of a workload's new template, if it was asked.
    pub fn pod_dry_run(&self, workload: &ObjectKey) -> Option<&'a PodDryRun> {
        self.change?.pods.get(workload)
    }

    pub fn promise_claim(&mut self, key: ObjectKey, claim: Claim) {
        if self.exists(&key) == Some(false) {
            self.promised.insert(key, claim);
        }
    }

    pub fn promised_claim(&self, key: &ObjectKey) -> Option<Claim> {
        self.promised.get(key).cloned()
    }

    pub fn namespace_labels(&self, namespace: Name) -> Arc<Labels> {
        self.namespace_labels.get(namespace, || {
            let metadata = self.metadata(&ObjectKey::new("Namespace", "", &namespace));
            let mut labels = metadata.unwrap_or_default().labels;
            labels.insert(name("kubernetes.io/metadata.name"), namespace);
            labels
        })
    }

    /// How many pods a workload wants: its `replicas` where it has that, else as many as it has.
    pub fn scale_of(&self, workload: &ObjectKey) -> u32 {
        #[derive(serde::Deserialize)]
        struct Scaled {
            spec: Scale,
        }
        #[derive(serde::Deserialize)]
        struct Scale {
            replicas: Option<u32>,
        }
        let scaled = match Kind::of(workload).filter(|kind| kind.has_replicas()) {
            Some(kind) if kind.has_template() => self.get(workload),
            Some(kind) => self.value(workload).and_then(|object| kind.view(&object).ok()),
            None => None,
        };
        if let Some(Scaled { spec }) = scaled {
            return spec.replicas.unwrap_or(1);
        }
        self.cluster.live_pods_of(workload).filter(|(_, pod)| !pod.is_terminating()).count() as u32
    }

    pub fn deletes(&self, key: &ObjectKey) -> bool {
        self.edited.get(key) == Some(&None)
    }

    /// Whether the object is known not to exist. When the snapshot cannot tell, notes that `check` is left out.
    pub fn lacks(&self, check: &str, key: &ObjectKey) -> bool {
        let exists = self.exists(key);
        if exists.is_none() {
            self.skip_unread(check, &key.qualified_kind());
        }
        exists == Some(false)
    }

    /// Whether a later step, a hook or an operator may create or fill an object that `user` needs. If so, that is
    /// assumed.
    pub fn may_yet_appear(&self, wanted: &ObjectKey, user: ObjectKey) -> bool {
        let others = self.makers.iter().filter(|maker| maker.key != user || maker.may_serve_itself());
        let is_default_bound =
            self.written().any(|object| items(&object["subjects"]).iter().any(|subject| subject["name"] == "default"));
        let likeliest = others.filter_map(|maker| Some((maker.likelihood(wanted, is_default_bound)?, maker.key))).max();
        let maker = match likeliest {
            _ if self.later.contains(wanted) && !self.awaited.contains(&user) => None,
            // What the change prunes or writes itself, only something that names it brings back.
            Some((likelihood, maker)) if likelihood >= 2 || !self.is_edited(wanted) => Some(maker),
            _ => return false,
        };
        locked(&self.assumed).insert(Assumption { user, wanted: *wanted, maker });
        true
    }

    pub fn assumed(&self) -> BTreeSet<Assumption> {
        locked(&self.assumed).clone()
    }

    pub fn is_edited(&self, key: &ObjectKey) -> bool {
        self.edited.contains_key(key)
    }

    /// The objects that the change writes.
    pub fn written(&self) -> impl Iterator<Item = &'a Value> {
        self.edited.values().flatten().copied()
    }

    pub fn edits_kind(&self, kind: &str) -> bool {
        self.edited.keys().any(|key| key.kind == kind)
    }

    /// `None` when the snapshot cannot tell.
    pub fn exists(&self, key: &ObjectKey) -> Option<bool> {
        match self.edited.get(key) {
            Some(after) => Some(after.is_some()),
            None if self.snapshot.get(key).is_some() => Some(true),
            // A namespace that the change creates holds nothing else.
            None => (self.snapshot.header.would_have(key) || self.is_new_namespace(key.namespace)).then_some(false),
        }
    }

    pub fn is_new_namespace(&self, namespace: Name) -> bool {
        let key = ObjectKey::new("Namespace", "", &namespace);
        !namespace.is_empty() && self.snapshot.header.would_have(&key) && self.snapshot.get(&key).is_none()
    }

    pub fn value(&self, key: &ObjectKey) -> Option<Value> {
        match self.edited.get(key) {
            Some(after) => after.cloned(),
            None => self.snapshot.get(key).map(Stored::value),
        }
    }

    pub fn metadata(&self, key: &ObjectKey) -> Option<Meta> {
        match self.edited.get(key) {
            Some(after) => api::view(&(*after)?["metadata"]).ok(),
            None => self.snapshot.get(key).map(|stored| stored.metadata.clone()),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &ObjectKey) -> Option<T> {
        match self.edited.get(key) {
            Some(after) => self.read(key, api::view((*after)?)),
            None => self.read(key, self.snapshot.get(key)?.view()),
        }
    }

    /// The objects of a kind in a namespace, which is empty for a cluster-scoped kind.
    pub fn list<T: DeserializeOwned>(&self, kind: &str, namespace: &str) -> Vec<T> {
        let stored = self.snapshot.all_in(kind, namespace).iter().filter(|stored| !self.is_edited(&stored.key()));
        let mut all: Vec<T> = stored.filter_map(|stored| self.read(&stored.key(), stored.view())).collect();
        all.extend(self.edited_of(kind, namespace).filter_map(|key| self.get(key)));
        all
    }

    /// Each with its configuration. An audit asks once for every workload, so the snapshot's are read only once.
    pub fn webhooks(&self) -> Cow<'a, [(ObjectKey, Arc<Webhook>)]> {
        let read = || {
            let mut all = Vec::new();
            for kind in WEBHOOK_CONFIGURATIONS {
                for WebhookConfiguration { metadata, webhooks } in self.list(kind, "") {
                    let key = ObjectKey::new(kind, "", &metadata.name);
                    all.extend(webhooks.into_iter().map(|webhook| (key, Arc::new(webhook))));
                }
            }
            all
        };
        if self.edited.keys().any(|key| key.kind.ends_with("WebhookConfiguration")) {
            Cow::Owned(read())
        } else {
            Cow::Borrowed(self.cluster.webhooks.get_or_init(read))
        }
    }

    pub fn edited_of(&self, kind: &str, namespace: &str) -> impl Iterator<Item = &ObjectKey> {
        let like = ObjectKey::new(kind, namespace, "");
        self.edited
            .keys()
            .filter(move |key| (key.namespace, key.kind, key.group) == (like.namespace, like.kind, like.group))
    }

    /// Whether every object of the kind in the namespace is known; if not, notes that `check` is left out.
    pub fn has_all_for(&self, check: &str, kind: &str, namespace: Name) -> bool {
        let known = self.snapshot.header.has_all_in(kind, &namespace) || self.is_new_namespace(namespace);
        if !known {
            self.skip_unread(check, kind);
        }
        known
    }

    pub fn skip_unread(&self, check: &str, kind: &str) {
        let why = if self.snapshot.header.forbidden.contains(kind) { "may not be read" } else { "were not read" };
        self.skip(check, format!("{} objects {why}", kind.split('.').next().unwrap_or(kind)));
    }

    pub fn skip(&self, check: &str, reason: String) {
        locked(&self.skipped).insert(NotChecked { check: check.to_owned(), reason });
    }

    pub fn not_checked(&self) -> BTreeSet<NotChecked> {
        locked(&self.skipped).clone()
    }

    /// A view of an object, or nothing after noting why it cannot be had.
    pub fn read<T>(&self, key: &ObjectKey, view: Result<T, String>) -> Option<T> {
        view.map_err(|cause| locked(&self.skipped).insert(NotChecked::unreadable(key, &cause))).ok()
    }
}
