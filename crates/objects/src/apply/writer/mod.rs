//! Plays the API server for a run of writes, and gathers them into a [`Change`].

mod addresses;
mod grants;
mod keda;
mod prune;
mod replicas;
mod warnings;
mod write;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde_json::Value;

pub use warnings::{SERVER_WARNING, server_warning};
pub use write::Method;

use super::ApiServer;
use super::kinds::Kinds;
use super::normal::{at_stored_version, normal};
use crate::change::{Change, Edit, NotChecked, Note, Origin, Rejection, Step, Wait};
use crate::credentials::Known;
use crate::{Document, FieldPath, ObjectKey, Snapshot, redact};

/// The reason under which a change lists the kinds whose differences it cannot give.
pub const LIVE_NOT_READ: &str = "the live ones were not read";

pub struct Writer<'a> {
    pub snapshot: &'a Snapshot,
    pub server: &'a dyn ApiServer,
    pub kinds: Kinds<'a>,
    written: FxHashMap<ObjectKey, Option<Value>>,
    /// What each Service that was written holds, less what the API server picks for it.
    addresses: BTreeMap<ObjectKey, Vec<addresses::Address>>,
    rules_changed: bool,
    pub change: Change,
}

impl<'a> Writer<'a> {
    pub fn new(snapshot: &'a Snapshot, server: &'a dyn ApiServer) -> Self {
        let kinds = Kinds::new(snapshot, server);
        let (written, addresses) = Default::default();
        Self { snapshot, server, kinds, written, addresses, rules_changed: false, change: Change::default() }
    }

    pub fn begin(&mut self, hook: Option<&str>) {
        let wait = if hook.is_some() { Wait::Finished } else { Wait::Nothing };
        self.change.steps.push(Step { hook: hook.map(str::to_owned), wait, ..Step::default() });
    }

    /// `documents` are all that were written.
    pub fn finish(mut self, documents: &[Document]) -> Change {
        self.take(documents)
    }

    /// Gives the change so far. Later writes still find what it wrote.
    pub fn take(&mut self, documents: &[Document]) -> Change {
        documents.iter().for_each(|document| replicas::remark(self, document));
        self.change.steps.retain(|step| !step.edits.is_empty());
        self.change.chain_steps();
        self.change.not_checked.sort();
        self.change.not_checked.dedup();
        std::mem::take(&mut self.change)
    }

    /// The object as the writes so far have left it.
    pub fn live(&self, key: &ObjectKey) -> Option<Value> {
        self.written.get(key).cloned().unwrap_or_else(|| Some(normal(&self.snapshot.get(key)?.value())))
    }

    /// The autoscaler that scales a workload once the writes so far are done.
    pub fn autoscaler_of(&self, workload: &ObjectKey) -> Option<ObjectKey> {
        replicas::autoscaler(self, workload)
    }

    pub fn written(&self) -> impl Iterator<Item = &ObjectKey> {
        self.written.keys()
    }

    /// Whether [`Self::live`] giving nothing means that there is nothing.
    pub fn knows(&self, key: &ObjectKey) -> bool {
        let namespace = ObjectKey::new("Namespace", "", &key.namespace);
        let is_in_new_namespace =
            self.snapshot.header.would_have(&namespace) && self.snapshot.get(&namespace).is_none();
        self.written.contains_key(key)
            || self.snapshot.header.would_have(key)
            || self.snapshot.get(key).is_some()
            || (is_in_new_namespace && !key.namespace.is_empty())
    }

    /// A manifest in the form in which the snapshot holds objects, so that the two can be compared.
    pub fn as_stored(&self, object: &Value) -> Value {
        let mut object = at_stored_version(object);
        if let Some(salt) = &self.snapshot.header.salt {
            redact::as_in_format(self.snapshot.header.format, &mut object, salt);
        }
        object
    }

    pub fn reject(&mut self, document: &Document, path: &FieldPath, message: String) {
        let key = ObjectKey::of(&document.value);
        let message = self.credentials(document).hide(&message);
        self.change.rejections.push(Rejection { object: Some(key), message, location: document.source.locate(path) });
    }

    /// Those that the API server may quote when it is sent this.
    fn credentials(&self, document: &Document) -> Known {
        Known::of(self.live(&ObjectKey::of(&document.value)).into_iter().chain([document.value.clone()]))
    }

    pub fn note(&mut self, id: &'static str, document: &Document, path: &FieldPath, message: String, origin: Origin) {
        let (object, location) = (Some(ObjectKey::of(&document.value)), document.source.locate(path));
        self.change.notes.push(Note { id, object, message, location, origin });
    }

    pub fn skip(&mut self, check: impl Into<String>, reason: impl Into<String>) {
        self.change.not_checked.push(NotChecked { check: check.into(), reason: reason.into() });
    }

    /// `document` only names the object.
    pub fn delete(&mut self, document: &Document) {
        let key = ObjectKey::of(&document.value);
        self.record(Edit::new(key, self.live(&key), None), Vec::new());
    }

    fn record(&mut self, edit: Edit, addresses: Vec<addresses::Address>) {
        if edit.key.qualified_kind() == addresses::SERVICE {
            self.addresses.insert(edit.key, addresses);
        }
        self.written.insert(edit.key, edit.after.clone());
        let Some(step) = self.change.steps.last_mut() else { return };
        match step.edits.iter_mut().find(|earlier| earlier.key == edit.key) {
            Some(earlier) => (earlier.after, earlier.source) = (edit.after, edit.source),
            None => step.edits.push(edit),
        }
    }
}
