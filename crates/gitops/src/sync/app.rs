//! One app, as its tool is about to apply it.

use std::collections::BTreeSet;

use objects::apply::json::{scalars, text};
use objects::apply::{self, Writer};
use objects::change::{Change, Note, Origin};
use objects::release::record::History;
use objects::tracking::Tracker;
use objects::workload::Kind;
use objects::{Document, FieldPath, ObjectKey};
use serde_json::Value;

use crate::render::Rendering;
use crate::values::HIDDEN;

/// An app on one side of the merge.
#[derive(Clone, Copy)]
pub struct State<'a> {
    pub definition: &'a Document,
    /// Each has its namespace and a name.
    pub documents: &'a [Document],
    pub rendering: &'a Rendering,
    /// Its chart's, if it is a release.
    pub chart_name: &'a str,
}

impl State<'_> {
    pub fn spec(&self) -> &Value {
        &self.definition.value["spec"]
    }

    /// Null if it has no such object.
    pub fn manifest(&self, key: &ObjectKey) -> &Value {
        self.documents
            .iter()
            .rfind(|document| ObjectKey::of(&document.value) == *key)
            .map_or(&Value::Null, |document| &document.value)
    }
}

pub struct Sync<'a, 'w> {
    pub writer: &'a mut Writer<'w>,
    pub key: ObjectKey,
    /// `None` if it is new, or did not render.
    pub base: Option<State<'a>>,
    /// A release's records, if they were read.
    pub history: Option<&'a History>,
    /// The app's own steps, and those that end it so far.
    pub change: Change,
    pub ends: Vec<usize>,
    pub on_failure: Option<Note>,
}

impl Sync<'_, '_> {
    pub fn earlier(&self, key: &ObjectKey) -> Value {
        self.base.as_ref().map_or(Value::Null, |base| base.manifest(key).clone())
    }

    /// Ends what has been written as the next steps.
    pub fn advance(&mut self, documents: &[Document]) {
        self.ends = self.change.append(self.writer.take(documents), &self.ends);
    }

    /// A warning about a field of the app's own definition.
    pub fn about(&self, id: &'static str, definition: &Document, field: &str, message: impl Into<String>) -> Note {
        let location = definition.source.locate(&FieldPath::dotted(field));
        Note { id, object: Some(self.key), message: message.into(), location, origin: Origin::Introduced }
    }

    pub fn warn(&mut self, id: &'static str, definition: &Document, field: &str, message: impl Into<String>) {
        self.change.notes.push(self.about(id, definition, field, message));
    }

    /// The live objects that it applied before and that are not among `wanted`. `listed` are those that its status has.
    pub fn leftovers(&self, wanted: &[Document], listed: impl Iterator<Item = ObjectKey>) -> Vec<Document> {
        let snapshot = self.writer.snapshot;
        let stored = snapshot
            .kinds()
            .flat_map(|(_, all)| all)
            .filter(|stored| stored.metadata.controller.is_none() && stored.kind != "Endpoints");
        let marked = stored.filter(|stored| {
            Tracker::of_stored(&stored.key(), &stored.metadata).is_some_and(|tracker| tracker.is(&self.key))
        });
        let earlier = self.base.iter().flat_map(|base| base.documents).map(|document| ObjectKey::of(&document.value));
        // A claim that a StatefulSet made has its labels, and was never applied.
        let marked = marked
            .map(|stored| stored.key())
            .filter(|key| self.key.group == "argoproj.io" && key.kind != "PersistentVolumeClaim");
        let mut keys: BTreeSet<_> = earlier.chain(listed).chain(marked).collect();
        wanted.iter().for_each(|document| _ = keys.remove(&ObjectKey::of(&document.value)));
        let is_own = |live: &Value| {
            Tracker::of_object(live).is_none_or(|tracker| tracker.is(&self.key) || !tracker.follows_git())
        };
        keys.iter()
            .filter_map(|key| self.writer.live(key))
            .filter(is_own)
            .map(|value| Document { value, source: Default::default() })
            .collect()
    }

    /// An object that stays though it is no longer rendered.
    pub fn leave(&mut self, document: &Document, why: &str) {
        let message = format!("it is no longer rendered, but stays in the cluster: {why}");
        self.writer.note("kept", document, &FieldPath::default(), message, Origin::Introduced);
    }

    /// Where the manifest has a stand-in for a value, as it had before, the live value stays.
    pub fn with_live_values(&self, document: &Document) -> Document {
        let key = ObjectKey::of(&document.value);
        let mut kept = document.clone();
        let Some(live) = self.writer.live(&key).filter(|_| has_hidden(&document.value)) else { return kept };
        let earlier = self.earlier(&key);
        if key.kind == "Secret"
            && ["data", "stringData"].iter().all(|map| earlier[map] == document.value[map])
            && !live["data"].is_null()
        {
            apply::json::remove(&mut kept.value, "", "stringData");
            kept.value["data"] = Value::Object(
                apply::json::entries(&apply::normal(&document.value)["data"])
                    .map(|(name, own)| (name.clone(), live["data"].get(name).unwrap_or(own).clone()))
                    .collect(),
            );
        }
        for field in scalars(&document.value)
            .iter()
            .filter(|field| field.get(&document.value).is_some_and(|value| text(value).contains(HIDDEN)))
        {
            let at =
                |other| objects::release::counterpart(field, &document.value, other).and_then(|there| there.get(other));
            if let (true, Some(value), Some(place)) =
                (at(&earlier) == field.get(&document.value), at(&live), field.get_mut(&mut kept.value))
            {
                place.clone_from(value);
            }
        }
        kept
    }

    /// For a tool that keeps putting back what Git says. `is_spared` says that it leaves an object's replicas alone.
    pub fn warn_of_fights(&mut self, head: State<'_>, is_spared: impl Fn(&Value) -> bool, way_out: &str) {
        let field = FieldPath::dotted("spec.replicas");
        for document in
            head.documents.iter().filter(|document| Kind::of_object(&document.value).is_some_and(Kind::has_replicas))
        {
            let key = ObjectKey::of(&document.value);
            let is_told =
                self.change.notes.iter().any(|note| note.id == "replicas-overrides-hpa" && note.object == Some(key));
            let Some(scaler) = self
                .writer
                .autoscaler_of(&key)
                .filter(|_| field.get(&document.value).is_some() && !is_spared(&document.value) && !is_told)
            else {
                continue;
            };
            let was_so = field.get(&self.earlier(&key)).is_some() && self.writer.snapshot.get(&scaler).is_some();
            let origin = if was_so { Origin::Existing { revision: None } } else { Origin::Introduced };
            let message = format!("its replicas are set here and by {scaler}, so each undoes the other; {way_out}");
            self.change.notes.push(Note {
                id: "replicas-overrides-hpa",
                object: Some(key),
                message,
                location: document.source.locate(&field),
                origin,
            });
        }
    }
}

/// Whether it holds a stand-in for a value that is not known.
pub fn has_hidden(object: &Value) -> bool {
    let is_encoded =
        |value: &Value| apply::decode_base64(text(value)).is_some_and(|bytes| bytes.starts_with(HIDDEN.as_bytes()));
    object.to_string().contains(HIDDEN)
        || (object["kind"] == "Secret" && apply::json::entries(&object["data"]).any(|(_, value)| is_encoded(value)))
}

/// Namespaces and CRDs, and then what pods need, come before the workloads.
pub fn rank(document: &Document) -> u8 {
    match ObjectKey::of(&document.value) {
        key if key.kind == "Namespace" || key.qualified_kind() == apply::CRD => 0,
        key if key.kind.ends_with("WebhookConfiguration") => 4,
        key if Kind::of(&key).is_some() => 2,
        key if objects::is_built_in_group(&key.group) => 1,
        _ => 3,
    }
}
