//! Manifests laid over a cluster: every object as it would be once they are applied.

use std::collections::{BTreeMap, BTreeSet};

use objects::api::Meta;
use objects::snapshot::Stored;
use objects::{Document, FieldPath, InputError, Location, Name, ObjectKey, Snapshot};
use serde::de::DeserializeOwned;

use crate::rbac::resources;

pub struct Catalog<'a> {
    pub cluster: Option<&'a Snapshot>,
    pub(crate) documents: &'a [Document],
    pub(crate) default_namespace: Name,
    written: BTreeMap<ObjectKey, (Stored, &'a Document)>,
    removed: BTreeSet<ObjectKey>,
    /// Documents that a later one with the same name replaces.
    pub(crate) shadowed: Vec<(ObjectKey, &'a Document)>,
    pub(crate) rendered: bool,
}

/// An object from a manifest, or else from the cluster.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub stored: &'a Stored,
    pub document: Option<&'a Document>,
}

impl<'a> Catalog<'a> {
    pub fn of(cluster: &'a Snapshot) -> Self {
        Self::empty(Some(cluster), "default")
    }

    fn empty(cluster: Option<&'a Snapshot>, default_namespace: &str) -> Self {
        Self {
            cluster,
            documents: &[],
            default_namespace: objects::name(default_namespace),
            written: BTreeMap::new(),
            removed: BTreeSet::new(),
            shadowed: Vec::new(),
            rendered: false,
        }
    }

    pub fn new(documents: &'a [Document], cluster: Option<&'a Snapshot>, namespace: &str) -> Result<Self, InputError> {
        let mut catalog = Self { documents, ..Self::empty(cluster, namespace) };
        for document in documents {
            let fail = |cause: String| document.source.error(&FieldPath::dotted("metadata"), cause);
            let mut value = document.value.clone();
            let key = catalog.key_of(document);
            if key.name.is_empty() && key.group == "kustomize.config.k8s.io" {
                continue;
            }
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

    /// Says that helm rendered the documents, and which objects the upgrade deletes.
    #[must_use]
    pub fn from_chart(self, removed: impl IntoIterator<Item = ObjectKey>) -> Self {
        Self { rendered: true, removed: removed.into_iter().collect(), ..self }
    }

    pub(crate) fn key_of(&self, document: &Document) -> ObjectKey {
        let mut key = ObjectKey::of(&document.value);
        if key.name.is_empty() {
            key.name = objects::name(document.value["metadata"]["generateName"].as_str().unwrap_or_default());
        }
        if resources::is_cluster_scoped_kind(&key.kind, &key.group) {
            key.namespace = Name::default();
        } else if key.namespace.is_empty() {
            key.namespace = self.default_namespace;
        }
        key
    }

    pub fn has_manifests(&self) -> bool {
        !self.documents.is_empty()
    }

    pub fn is_written(&self, key: &ObjectKey) -> bool {
        self.written.contains_key(key)
    }

    pub fn written(&self) -> impl Iterator<Item = Object<'_>> {
        self.written.values().map(|(stored, document)| Object { stored, document: Some(document) })
    }

    /// The objects of a kind, spelt `Deployment.apps`, by namespace and name.
    pub fn all(&self, kind: &str) -> Vec<Object<'_>> {
        let stays = |stored: &&Stored| !self.written.contains_key(&stored.key()) && !self.removed.contains(&stored.key());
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

    /// Where a field is written. For a chart that is the template, whose lines helm does not report.
    pub(crate) fn locate(&self, object: Object<'_>, path: &FieldPath) -> Option<Location> {
        let source = &object.document?.source;
        match source.template().filter(|_| self.rendered) {
            Some(template) => Some(Location { file: template.to_owned(), line: 1, column: 1 }),
            None => source.locate(path),
        }
    }
}

impl<'a> Object<'a> {
    pub fn key(&self) -> ObjectKey {
        self.stored.key()
    }

    pub fn meta(&self) -> &'a Meta {
        &self.stored.metadata
    }

    /// Reads a typed view. The error names the file, the object and the field.
    pub fn view<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        self.stored.view().map_err(|cause| self.error(cause))
    }

    pub fn error(&self, cause: String) -> InputError {
        match self.document {
            Some(document) => document.source.error(&field_named_in(&cause), cause),
            None => InputError::new("the cluster", cause),
        }
    }
}

/// The path in `Kind name: spec.containers[0].ports: cause`.
fn field_named_in(cause: &str) -> FieldPath {
    let steps = cause.split(": ").nth(1).unwrap_or_default().split(['.', '[', ']']).filter(|step| !step.is_empty());
    steps.fold(FieldPath::default(), |path, step| match step.parse() {
        Ok(index) => path.index(index),
        Err(_) => path.key(step),
    })
}
