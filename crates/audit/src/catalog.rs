//! Manifests laid over a cluster: every object as it would be once they are applied.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use objects::api::{self, BadField, Meta};
use objects::change::NotChecked;
use objects::snapshot::Stored;
use objects::workload::Kind;
use objects::{Document, FieldPath, InputError, Location, Name, ObjectKey, Snapshot};
use serde::de::DeserializeOwned;

use crate::{Template, built_in};

pub struct Catalog<'a> {
    pub cluster: Option<&'a Arc<Snapshot>>,
    pub(crate) documents: &'a [Document],
    default_namespace: Name,
    written: BTreeMap<ObjectKey, (Stored, &'a Document)>,
    removed: BTreeSet<ObjectKey>,
    /// Documents that a later one with the same name replaces.
    pub(crate) shadowed: Vec<(ObjectKey, &'a Document)>,
    templates: Option<BTreeMap<String, Template>>,
}

/// An object from a manifest, or else from the cluster.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub stored: &'a Stored,
    pub document: Option<&'a Document>,
}

impl<'a> Catalog<'a> {
    pub fn of(cluster: &'a Arc<Snapshot>) -> Self {
        Self::empty(Some(cluster), "default")
    }

    fn empty(cluster: Option<&'a Arc<Snapshot>>, default_namespace: &str) -> Self {
        Self {
            cluster,
            documents: &[],
            default_namespace: objects::name(default_namespace),
            written: BTreeMap::new(),
            removed: BTreeSet::new(),
            shadowed: Vec::new(),
            templates: None,
        }
    }

    pub fn new(
        documents: &'a [Document],
        cluster: Option<&'a Arc<Snapshot>>,
        namespace: &str,
    ) -> Result<Self, InputError> {
        // Where a reader has filled a namespace in, that is the default.
        let unstated = documents.iter().filter(|document| !states_namespace(document));
        let mut filled = unstated.filter_map(|document| document.value["metadata"]["namespace"].as_str());
        let namespace = filled.find(|filled| !filled.is_empty()).unwrap_or(namespace);
        let mut catalog = Self { documents, ..Self::empty(cluster, namespace) };
        for document in documents {
            let fail = |cause: String| document.source.error(&FieldPath::dotted("metadata"), cause);
            let mut value = document.value.clone();
            let key = catalog.key_of(document);
            if key.name.is_empty() {
                return Err(fail(format!("this {} has no metadata.name", key.kind)));
            }
            value["metadata"]["name"] = key.name.as_str().into();
            value["metadata"]["namespace"] = key.namespace.as_str().into();
            let stored = Stored::from_value(&value).map_err(fail)?;
            if let Some((_, earlier)) = catalog.written.insert(key, (stored, document)) {
                catalog.shadowed.push((key, earlier));
            }
        }
        Ok(catalog)
    }

    /// Says which of the cluster's objects the change deletes.
    #[must_use]
    pub fn without(self, removed: impl IntoIterator<Item = ObjectKey>) -> Self {
        Self { removed: removed.into_iter().collect(), ..self }
    }

    /// Says that helm rendered the documents, and gives the templates that are at hand, by helm's name for them.
    #[must_use]
    pub fn rendered_from(self, templates: BTreeMap<String, Template>) -> Self {
        Self { templates: Some(templates), ..self }
    }

    pub(crate) fn key_of(&self, document: &Document) -> ObjectKey {
        let mut key = ObjectKey::of(&document.value);
        if key.name.is_empty() {
            key.name = objects::name(document.value["metadata"]["generateName"].as_str().unwrap_or_default());
        }
        if built_in::is_cluster_scoped_kind(&key.kind, &key.group) {
            key.namespace = Name::default();
        } else if key.namespace.is_empty() {
            key.namespace = self.default_namespace;
        }
        key
    }

    pub fn default_namespace(&self) -> Name {
        self.default_namespace
    }

    pub fn has_manifests(&self) -> bool {
        !self.documents.is_empty()
    }

    pub(crate) fn is_chart(&self) -> bool {
        self.templates.is_some()
    }

    pub fn is_written(&self, key: &ObjectKey) -> bool {
        self.written.contains_key(key)
    }

    pub fn written(&self) -> impl Iterator<Item = Object<'_>> {
        self.written.values().map(|(stored, document)| Object { stored, document: Some(document) })
    }

    /// The objects of a kind, spelt `Deployment.apps`, by namespace and name.
    pub fn all(&self, kind: &str) -> Vec<Object<'_>> {
        let stays =
            |stored: &&Stored| !self.written.contains_key(&stored.key()) && !self.removed.contains(&stored.key());
        let live = self.cluster.into_iter().flat_map(|cluster| cluster.all(kind)).filter(stays);
        let mut all: Vec<_> = live.map(|stored| Object { stored, document: None }).collect();
        all.extend(self.written().filter(|object| object.stored.qualified_kind() == kind));
        all.sort_by_key(|object| (object.meta().namespace, object.meta().name));
        all
    }

    pub fn get(&self, key: &ObjectKey) -> Option<Object<'_>> {
        match self.written.get(key) {
            Some((stored, document)) => Some(Object { stored, document: Some(document) }),
            None if self.removed.contains(key) => None,
            None => self.live(key).map(|stored| Object { stored, document: None }),
        }
    }

    /// The cluster's own version, whatever the manifests say.
    pub fn live(&self, key: &ObjectKey) -> Option<&'a Stored> {
        self.cluster?.get(key)
    }

    /// Whether the cluster's objects of this kind and namespace were all read, so that absence means something.
    pub fn has_read(&self, kind: &str, namespace: &str) -> bool {
        self.cluster.is_some_and(|cluster| cluster.header.has_all_in(kind, namespace))
    }

    /// Those of the kinds that a cluster was not read for in full.
    pub(crate) fn unread(&self, kinds: &[&str]) -> Vec<NotChecked> {
        let header = self.cluster.map(|cluster| &cluster.header);
        let gap = |kind: &&str| {
            let reason = match header.filter(|header| !header.has_all(kind))?.partial.get(*kind) {
                Some(namespaces) => format!("read only in {}", crate::words::list(namespaces)),
                None => "not read".to_owned(),
            };
            Some(NotChecked { check: format!("the cluster's {}s", kind.split('.').next()?), reason })
        };
        kinds.iter().filter_map(gap).collect()
    }

    /// Where a field is written, and that line. For a chart, that is in the template.
    pub(crate) fn locate(&self, object: Object<'_>, path: &FieldPath) -> Option<(Location, Option<String>)> {
        let source = &object.document?.source;
        let (Some(templates), Some(name)) = (&self.templates, source.template()) else {
            let place = source.locate(path)?;
            let line = source.line(place.line, objects::credentials::hide_in_file).map(str::to_owned);
            return Some((place, line));
        };
        let top = || Location { file: name.to_owned(), line: 1, column: 1 };
        Some((templates.get(name).map_or_else(top, |template| template.locate(&object.stored.kind, path)), None))
    }
}

impl<'a> Object<'a> {
    pub fn key(&self) -> ObjectKey {
        self.stored.key()
    }

    pub fn meta(&self) -> &'a Meta {
        &self.stored.metadata
    }

    /// Whether it is in a manifest that leaves its namespace to whoever applies it.
    pub(crate) fn takes_default_namespace(&self) -> bool {
        self.document.is_some_and(|document| !states_namespace(document))
    }

    /// Reads a typed view. The error names the file, the object and the field.
    pub fn view<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        self.stored.view().or_else(|_| api::read(&self.stored.value()).map_err(|bad| self.bad_field(&bad)))
    }

    /// As [`Self::view`], for a workload of any kind, laid out as a Deployment is.
    pub fn view_as<T: DeserializeOwned>(&self, kind: Kind) -> Result<T, InputError> {
        kind.view_stored(self.stored).or_else(|_| kind.read(&self.stored.value()).map_err(|bad| self.bad_field(&bad)))
    }

    pub fn annotation_error(&self, cause: String) -> InputError {
        self.error(&FieldPath::dotted("metadata.annotations"), cause)
    }

    fn bad_field(&self, bad: &BadField) -> InputError {
        self.error(&bad.path, self.stored.describe(&bad.to_string()))
    }

    fn error(&self, path: &FieldPath, cause: String) -> InputError {
        match self.document {
            Some(document) => document.source.error(path, cause),
            None => InputError::new("the cluster", cause),
        }
    }
}

fn states_namespace(document: &Document) -> bool {
    document.source.span(&FieldPath::dotted("metadata.namespace")).is_some()
}
