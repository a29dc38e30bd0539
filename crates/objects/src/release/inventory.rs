//! The objects that an operation on a release names, and those of the revisions before it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::record::{Hook, Record};
use super::{Kind, Operation};
use crate::apply::images::Running;
use crate::apply::json::{map_at, scalars};
use crate::apply::{self, ApiServer};
use crate::source::Source;
use crate::{Document, FieldPath, InputError, ObjectKey, Snapshot, manifest};

pub(super) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub(super) const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub(super) const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
/// Helm keeps ten by default.
const REVISIONS_READ: usize = 25;

/// Every document has its namespace.
pub struct Inventory {
    pub(super) crds: Vec<Document>,
    pub(super) wanted: Vec<Document>,
    pub(super) hooks: Vec<HookObject>,
    /// The fields of `wanted` that a second rendering gave otherwise.
    varying: BTreeMap<ObjectKey, Vec<FieldPath>>,
    /// The revision that helm compares with, and its hooks.
    pub(super) base: Option<Revision>,
    pub(super) base_hooks: Vec<HookObject>,
    /// The latest revisions, the oldest first.
    pub(super) revisions: Vec<Revision>,
}

pub(super) struct HookObject {
    pub hook: Hook,
    pub document: Document,
}

#[derive(Clone)]
pub(super) struct Revision {
    pub number: u32,
    pub succeeded: bool,
    pub objects: BTreeMap<ObjectKey, Document>,
}

impl Revision {
    /// Null if it has no such object.
    pub fn manifest(&self, key: &ObjectKey) -> &Value {
        self.objects.get(key).map_or(&Value::Null, |document| &document.value)
    }
}

impl Inventory {
    pub fn of(operation: &Operation<'_>, snapshot: &Snapshot, server: &dyn ApiServer) -> Result<Self, InputError> {
        let Operation { target, history, .. } = operation;
        let file = format!("{} (rendered)", target.name);
        let crds = match by_template(&file, operation.crds) {
            // An upgrade does not read them.
            Err(_) if operation.kind != Kind::Install => Vec::new(),
            crds => crds?,
        };
        let placed = |documents: Vec<Document>| {
            let all = apply::in_namespace(&[crds.as_slice(), &documents].concat(), snapshot, server, &target.namespace);
            all[crds.len()..].to_vec()
        };
        let owned = |documents: Vec<Document>| {
            let mut documents = placed(documents);
            documents.iter_mut().for_each(|document| mark_as_owned(&mut document.value, target));
            documents
        };
        let hooks_of = |record: &Record| {
            let mut objects = Vec::new();
            for hook in record.hooks.iter().filter(|_| !operation.no_hooks) {
                let documents = placed(manifest::parse(
                    &format!("{} (hook {}, rendered)", hook.path, hook.name),
                    hook.manifest.as_bytes(),
                )?);
                objects.extend(
                    documents.into_iter().map(|document| HookObject { hook: hook.clone(), document: document.named() }),
                );
            }
            Ok::<_, InputError>(objects)
        };
        let succeeded: Vec<_> =
            history.iter().flat_map(|history| history.succeeded()).map(|record| record.revision).collect();
        let revision = |record: &Record| {
            let objects =
                owned(record.documents()?).into_iter().map(|each| (ObjectKey::of(&each.value), each)).collect();
            Ok::<_, InputError>(Revision {
                number: record.revision,
                succeeded: succeeded.contains(&record.revision),
                objects,
            })
        };
        let records = history.filter(|history| !history.is_absent()).map_or(&[][..], |history| &history.records);
        let recent = records[records.len().saturating_sub(REVISIONS_READ)..].iter();
        let wanted = owned(by_template(&file, &target.manifest)?);
        let again =
            operation.rendered.and_then(|rendered| manifest::parse(&file, rendered.again.as_ref()?.as_bytes()).ok());
        let inventory = Self {
            varying: again.map(|again| differing(&wanted, &owned(again))).unwrap_or_default(),
            wanted,
            hooks: hooks_of(target)?,
            base: operation.base().map(revision).transpose()?,
            base_hooks: operation.base().and_then(|base| hooks_of(base).ok()).unwrap_or_default(),
            revisions: recent.filter_map(|record| revision(record).ok()).collect(),
            crds: apply::in_namespace(&crds, snapshot, server, ""),
        };
        let events = operation.kind.events();
        let runs = |object: &&HookObject| object.hook.events.iter().any(|event| events.contains(&event.as_str()));
        let hooks = inventory.hooks.iter().filter(runs).map(|object| &object.document);
        inventory.wanted.iter().chain(hooks).try_for_each(|document| apply::check(std::slice::from_ref(document)))?;
        Ok(inventory)
    }

    /// What is applied, hooks included.
    pub fn documents(&self, kind: Kind) -> Vec<Document> {
        let hooks = kind.events().into_iter().flat_map(|event| self.hooks_at(event)).map(|object| &object.document);
        let crds = if kind == Kind::Install { &self.crds[..] } else { &[] };
        crds.iter().chain(&self.wanted).chain(hooks).cloned().collect()
    }

    /// Those in the chart's `crds/`.
    pub fn crds(&self) -> impl Iterator<Item = ObjectKey> {
        self.crds.iter().map(|document| ObjectKey::of(&document.value))
    }

    pub(super) fn varying(&self, key: &ObjectKey) -> &[FieldPath] {
        self.varying.get(key).map_or(&[], Vec::as_slice)
    }

    /// The objects of earlier revisions that may still be there: helm prunes some, and has lost track of others.
    pub fn earlier(&self) -> impl Iterator<Item = ObjectKey> {
        let failed = self.revisions.iter().filter(|revision| !revision.succeeded);
        self.base.iter().chain(failed).flat_map(|revision| revision.objects.keys().copied())
    }

    /// Whether a revision that did not finish may have left the object otherwise than the base has it.
    pub(super) fn is_unsettled(&self, key: &ObjectKey) -> bool {
        let Some(base) = &self.base else { return false };
        let mut later = self.revisions.iter().filter(|revision| revision.number > base.number);
        !base.succeeded || later.any(|revision| revision.manifest(key) != base.manifest(key))
    }

    /// In the order that helm runs them.
    pub(super) fn hooks_at(&self, event: &str) -> Vec<&HookObject> {
        let mut hooks: Vec<_> =
            self.hooks.iter().filter(|each| each.hook.events.iter().any(|at| at == event)).collect();
        hooks.sort_by_key(|each| (each.hook.weight, &each.hook.name));
        hooks
    }

    /// Locates the objects in the files that they came from, and not in the manifest.
    pub fn locate_by(&mut self, source_of: impl Fn(&ObjectKey) -> Option<Source>) {
        let hooks = self.hooks.iter_mut().map(|hook| &mut hook.document);
        for document in self.crds.iter_mut().chain(&mut self.wanted).chain(hooks) {
            document.source = source_of(&ObjectKey::of(&document.value)).unwrap_or_default();
        }
    }

    pub fn keep_live_images(&mut self, snapshot: &Snapshot) {
        let running = Running::of(&self.wanted, snapshot);
        running.keep(&mut self.wanted);
        self.hooks.iter_mut().for_each(|each| running.keep(std::slice::from_mut(&mut each.document)));
    }
}

/// The manifest's objects in its order, each placed in its template's part, as `helm template --show-only` prints it.
fn by_template(file: &str, manifest: &str) -> Result<Vec<Document>, InputError> {
    const MARK: &str = "---\n# Source: ";
    let mut documents = manifest::parse(file, manifest.as_bytes())?;
    let mut parts = BTreeMap::<_, String>::new();
    for part in format!("\n{manifest}").split(&format!("\n{MARK}")).skip(1) {
        *parts.entry(part.lines().next().unwrap_or_default().to_owned()).or_default() += &format!("{MARK}{part}\n");
    }
    let parsed =
        parts.iter().filter_map(|(path, text)| manifest::parse(&format!("{path} (rendered)"), text.as_bytes()).ok());
    let sources: BTreeMap<_, _> = parsed.flatten().map(|each| (ObjectKey::of(&each.value), each.source)).collect();
    for document in &mut documents {
        document.source = sources.get(&ObjectKey::of(&document.value)).unwrap_or(&document.source).clone();
    }
    Ok(documents)
}

fn differing(first: &[Document], second: &[Document]) -> BTreeMap<ObjectKey, Vec<FieldPath>> {
    let second: BTreeMap<_, _> = second.iter().map(|each| (ObjectKey::of(&each.value), &each.value)).collect();
    let fields = |object: &Value| match second.get(&ObjectKey::of(object)) {
        Some(other) if *other == object => Vec::new(),
        Some(other) => scalars(object).into_iter().filter(|field| field.get(object) != field.get(other)).collect(),
        None => vec![FieldPath::dotted("metadata.name")],
    };
    first.iter().map(|each| (ObjectKey::of(&each.value), fields(&each.value))).collect()
}

/// Adds the marks by which helm knows a release's objects.
pub fn mark_as_owned(object: &mut Value, release: &Record) {
    map_at(object, &["metadata", "labels"]).insert(MANAGED_BY.to_owned(), "Helm".into());
    let annotations = map_at(object, &["metadata", "annotations"]);
    annotations.insert(RELEASE_NAME.to_owned(), release.name.as_str().into());
    annotations.insert(RELEASE_NAMESPACE.to_owned(), release.namespace.as_str().into());
}
