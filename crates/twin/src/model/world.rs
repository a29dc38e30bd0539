//! The API server's objects as a change leaves them, without copying the snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use objects::api::{self, Meta};
use objects::change::{Change, Edit, NotChecked};
use objects::snapshot::Stored;
use objects::{Name, ObjectKey, Snapshot};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Maker, locked};

#[derive(Debug)]
pub struct World<'a> {
    pub snapshot: &'a Snapshot,
    /// `None` for an object that is deleted.
    edited: BTreeMap<ObjectKey, Option<&'a Value>>,
    makers: Vec<Maker<'a>>,
    skipped: Mutex<BTreeSet<NotChecked>>,
    /// Each missing object that was assumed to appear: who needs it, it, and what may create it.
    assumed: Mutex<BTreeSet<[ObjectKey; 3]>>,
}

impl<'a> World<'a> {
    pub fn new(snapshot: &'a Snapshot, edits: impl IntoIterator<Item = &'a Edit>) -> Self {
        let edited = edits.into_iter().map(|edit| (edit.key, edit.after.as_ref())).collect();
        Self { snapshot, edited, makers: Vec::new(), skipped: Mutex::default(), assumed: Mutex::default() }
    }

    /// The objects once this stage of a change is applied.
    pub fn at_stage(snapshot: &'a Snapshot, change: &'a Change, stage: usize) -> Self {
        let edits = change.stages.iter().take(stage + 1).flat_map(|stage| &stage.edits);
        Self { makers: Maker::all(change, stage), ..Self::new(snapshot, edits) }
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

    /// Whether a hook or an operator may create or fill an object that `user` needs. If so, that is assumed.
    pub fn may_yet_appear(&self, key: &ObjectKey, user: ObjectKey) -> bool {
        let others = self.makers.iter().filter(|maker| maker.key != user);
        let likeliest = others.filter_map(|maker| Some((maker.likelihood(key)?, maker.key))).max();
        // What the change prunes or writes itself, only something that names it brings back.
        let found = likeliest.filter(|(likelihood, _)| *likelihood >= 2 || !self.is_edited(key));
        found.map(|(_, maker)| locked(&self.assumed).insert([user, *key, maker])).is_some()
    }

    pub fn assumed(&self) -> BTreeSet<[ObjectKey; 3]> {
        locked(&self.assumed).clone()
    }

    pub fn is_edited(&self, key: &ObjectKey) -> bool {
        self.edited.contains_key(key)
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

    fn read<T>(&self, key: &ObjectKey, view: Result<T, String>) -> Option<T> {
        view.map_err(|cause| self.skip(&key.to_string(), format!("it cannot be read: {cause}"))).ok()
    }
}
