//! One write: the merge, what the API server makes of the result, and its dry run where there is one.

use serde_json::Value;

use super::{LIVE_NOT_READ, Writer, addresses, grants, keda, replicas, server_warning};
use crate::apply::diff::{authored, diff};
use crate::apply::json::{entries, items, items_mut, remove};
use crate::apply::kinds::CRD;
use crate::apply::validate::{self, Fault};
use crate::apply::{Answer, Applier, Merge, Request, Served, allocated, conform, merge, normal, server_side};
use crate::change::{Baseline, Edit, Origin};
use crate::{Document, FieldPath, ObjectKey, redact, schema};

/// How one object is written.
#[derive(Clone, Copy)]
pub struct Method<'a> {
    pub applier: Applier,
    /// What the same tool wrote last time; null if nothing.
    pub previous: &'a Value,
    /// The object is deleted first, as a hook is.
    pub anew: bool,
}

/// Kinds that bear on whether the API server takes a later write, which a dry run cannot allow for.
const GATEKEEPERS: [&str; 8] = [
    "Namespace",
    "ResourceQuota",
    "LimitRange",
    "StorageClass",
    "CustomResourceDefinition",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

impl Writer<'_> {
    /// Writes one object, which has its namespace, or records why it is refused. Returns whether it was written.
    pub fn write(&mut self, document: &Document, method: Method<'_>) -> bool {
        let key = ObjectKey::of(&document.value);
        let Some(sent) = self.readable(document, method) else { return false };
        if !self.has_namespace(document) {
            return false;
        }
        let before = self.live(&key).map(|live| self.with_schemas(live, [method.previous, &sent]));
        let onto = before.as_ref().filter(|_| !method.anew);
        let (mut after, faults) = self.modelled(&sent, onto, method);
        // A dry run knows nothing of the writes before it, and does not look whether an IP is free.
        let taken = addresses::taken(self, onto, &after);
        if !taken.is_empty() {
            let taken = taken.into_iter().map(|fault| invalid(&key, fault));
            faults.into_iter().chain(taken).for_each(|(path, message)| self.reject(document, &path, message));
            return false;
        }
        let held = addresses::held_by(&after);
        let is_same = faults.is_empty()
            && sent == *method.previous
            && onto.is_some_and(|live| authored(live) == authored(&after))
            && matches!(method.applier.merge, Merge::ServerSide { .. })
            && !self.server.reviews_updates(&key);
        let answer = if is_same { Answer::NotAsked } else { self.dry_run(&sent, onto, &after, method) };
        let dropped = allocated::drop_gated(onto, &mut after, self.snapshot.header.version());
        let is_admitted = matches!(answer, Answer::Stored { .. });
        match answer {
            Answer::Stored { object, warnings } => {
                // A pod's admission is the twin's, and a new object's generated fields would differ from run to run.
                let is_partial = matches!(method.applier.merge, Merge::ServerSide { .. })
                    && onto.is_some_and(|live| server_side::absorbs_any(live, method.applier));
                if (onto.is_some() || key.group == "apps") && !is_partial {
                    after = normal(&object);
                    allocated::settle(onto, &mut after, self.snapshot);
                }
                for warning in warnings {
                    let warning = self.credentials(document).hide(&warning);
                    self.change.notes.push(server_warning(key, &document.source, &warning));
                }
            }
            _ if !faults.is_empty() => {
                faults.into_iter().for_each(|(path, message)| self.reject(document, &path, message));
                return false;
            }
            Answer::Refused(_) | Answer::OverQuota(_) if self.rules_changed => {
                self.skip(
                    format!("server-side dry run of {key}"),
                    "it is refused now, but this change alters the rules first",
                );
            }
            // The twin counts what is left by then.
            Answer::OverQuota(_) if self.has_deleted_its_like(&key) => {
                self.skip(
                    format!("server-side dry run of {key}"),
                    "its quota is full now, but this change deletes another of its kind first",
                );
            }
            Answer::Refused(message) | Answer::OverQuota(message) => {
                self.reject(document, &FieldPath::default(), message);
                return false;
            }
            Answer::Taken(message) if addresses::is_held_out_of_sight(self, onto, &after) => {
                self.reject(document, &FieldPath::dotted("spec.ports"), message);
                return false;
            }
            Answer::Taken(_) => {
                self.skip(
                    format!("server-side dry run of {key}"),
                    "it asks for a port or an address that is not free yet",
                );
            }
            Answer::NotHeld(refusal) => {
                if grants::refuse(self, document, &refusal) {
                    return false;
                }
            }
            Answer::Inconclusive(reason) => self.skip("server-side dry run of some objects", reason),
            Answer::NotAsked => {}
        }
        if keda::refuse(self, document, onto, &after, is_admitted) {
            return false;
        }
        self.remark(document, before.as_ref(), &after, method, dropped);
        let is_gatekeeper = GATEKEEPERS.contains(&key.kind.as_str());
        self.rules_changed |= is_gatekeeper && before.as_ref().is_some_and(|before| !diff(before, &after).is_empty());
        let source = document.source.clone();
        self.record(Edit { source, recreates: method.anew, ..Edit::new(key, before, Some(after)) }, held);
        true
    }

    fn has_deleted_its_like(&self, key: &ObjectKey) -> bool {
        let is_alike = |other: &ObjectKey| ObjectKey { name: key.name, ..*other } == *key;
        self.written.iter().any(|(other, after)| after.is_none() && is_alike(other))
    }

    /// Whether writing this would alter the live object, or be refused.
    pub fn would_change(&mut self, manifest: &Value, method: Method<'_>) -> bool {
        let Some(live) = self.live(&ObjectKey::of(manifest)) else { return true };
        let noted = self.change.not_checked.len();
        let live = self.with_schemas(live, [method.previous, manifest]);
        let (after, faults) = self.modelled(manifest, Some(&live), method);
        self.change.not_checked.truncate(noted);
        !faults.is_empty() || !diff(&live, &after).is_empty()
    }

    /// A snapshot holds a CRD without its schemas. They are taken to be those of the first manifest that has them.
    fn with_schemas(&mut self, mut live: Value, manifests: [&Value; 2]) -> Value {
        if self.snapshot.header.salt.is_none() || ObjectKey::of(&live).qualified_kind() != CRD {
            return live;
        }
        self.skip("the schemas that the cluster's CRDs have now", "a snapshot does not hold them");
        for version in items_mut(live.pointer_mut("/spec/versions")).filter_map(Value::as_object_mut) {
            let mut stated = manifests.iter().flat_map(|manifest| items(&manifest["spec"]["versions"]));
            if let Some(stated) = stated.find(|stated| stated.get("name") == version.get("name")) {
                version.entry("schema").or_insert_with(|| stated["schema"].clone());
            }
        }
        normal(&live)
    }

    /// A namespace that is missing or on its way out is one rejection, however many objects go there.
    fn has_namespace(&mut self, document: &Document) -> bool {
        let object = ObjectKey::of(&document.value);
        let key = ObjectKey::new("Namespace", "", &object.namespace);
        if key.name.is_empty() || !self.knows(&key) {
            return true;
        }
        let is_terminating = self.snapshot.get(&key).is_some_and(|live| live.metadata.deletion_timestamp.is_some());
        let message = match self.live(&key) {
            None => {
                format!("namespaces {:?} not found, so nothing can be put there; create it first", key.name.as_str())
            }
            Some(_) if is_terminating && self.live(&object).is_none() => {
                format!("unable to create new content in namespace {} because it is being terminated", key.name)
            }
            Some(_) => return true,
        };
        if !self.change.rejections.iter().any(|earlier| earlier.message == message) {
            self.reject(document, &FieldPath::dotted("metadata.namespace"), message);
        }
        false
    }

    /// The object less its unknown fields, unless it is refused before any merge.
    fn readable(&mut self, document: &Document, method: Method<'_>) -> Option<Value> {
        let (key, refused) = (ObjectKey::of(&document.value), self.change.rejections.len());
        let mut sent = document.value.clone();
        if let Some(message) = self.kinds.objection(&sent) {
            self.reject(document, &FieldPath::dotted("apiVersion"), message);
        }
        // A dry run is sent without kubectl's annotation, so it has no say in this.
        let copy = if method.applier.merge == Merge::Kubectl { sent.to_string().len() } else { 0 };
        for (path, message) in validate::oversized(&sent, copy).into_iter().map(|fault| invalid(&key, fault)) {
            let is_argos = copy > 0 && method.applier.manager == Applier::ARGO.manager;
            let way_out = if is_argos { "; the sync option ServerSideApply=true keeps no such copy" } else { "" };
            self.reject(document, &path, message + way_out);
        }
        let may_be_newer = self.snapshot.header.version().0 > schema::minor();
        match conform::check(document) {
            Err(error) => self.reject(document, &FieldPath::default(), error.cause),
            Ok(unknown) => {
                for field in unknown {
                    if may_be_newer && !field.is_slip {
                        self.skip(
                            format!("{key}: {}", field.path),
                            format!("Kubernetes 1.{} has no such field", schema::minor()),
                        );
                    } else if method.applier.strict {
                        self.reject(document, &field.path, field.message);
                    } else {
                        conform::drop_field(&mut sent, &field.path);
                        let message = format!("the API server will drop the {}", field.message);
                        self.note("unknown-field", document, &field.path, message, Origin::Introduced);
                    }
                }
            }
        }
        (self.change.rejections.len() == refused).then_some(sent)
    }

    /// What the model says would be stored, and why it would be refused.
    fn modelled(
        &mut self,
        sent: &Value,
        live: Option<&Value>,
        method: Method<'_>,
    ) -> (Value, Vec<(FieldPath, String)>) {
        let (key, mut wanted, previous) = (ObjectKey::of(sent), self.as_stored(sent), self.as_stored(method.previous));
        // Generators leave one in CRDs. The API server ignores it, so it conflicts with nothing.
        remove(&mut wanted, "", "status");
        if self.snapshot.header.salt.is_some() {
            redact::note_hashed(sent, &wanted, &mut self.change.hashed);
        }
        let root = schema::root_of(&wanted);
        let is_unstructured =
            root.is_any() || matches!(key.group.as_str(), "apiextensions.k8s.io" | "apiregistration.k8s.io");
        let mut conflicts = Vec::new();
        let merged = match (live, method.applier.merge) {
            (None, _) | (_, Merge::Replace) => wanted.clone(),
            (Some(live), Merge::ServerSide { force }) if server_side::has_owners(live) => {
                let (merged, found) = server_side::apply(method.applier, &wanted, live, root);
                conflicts.extend(found.into_iter().filter(|_| !force));
                merged
            }
            (Some(live), Merge::HelmClientSide) if is_unstructured => merge::two_way(&previous, &wanted, live),
            (Some(live), merge) => {
                if merge == (Merge::ServerSide { force: false }) {
                    self.skip("server-side conflicts", "the snapshot has no managedFields for some objects");
                }
                merge::three_way(&previous, &wanted, live, root)
            }
        };
        let mut after = normal(&merged);
        allocated::settle(live, &mut after, self.snapshot);

        let mut faults = validate::faults(live, &after, self.snapshot.header.version().0);
        let class = |key: &ObjectKey| self.knows(key).then(|| self.live(key).unwrap_or_default());
        faults.extend(live.and_then(|live| allocated::resize(live, &after, class)));
        if matches!(method.applier.merge, Merge::ServerSide { .. }) {
            faults.extend(server_side::repeated_key(&wanted, root, &FieldPath::default()));
        }
        let conflicting = conflicts.into_iter().map(|Fault { path, complaint }| {
            let is_scaled = path == FieldPath::dotted("spec.replicas") && replicas::autoscaler(self, &key).is_some();
            let way_out =
                if is_scaled { "leave replicas to the autoscaler" } else { "--force-conflicts overwrites it" };
            let message = format!("server-side apply fails on {path}: {complaint}; {way_out}");
            (path, message)
        });
        (after, faults.into_iter().map(|fault| invalid(&key, fault)).chain(conflicting).collect())
    }

    fn dry_run(&self, sent: &Value, live: Option<&Value>, after: &Value, method: Method<'_>) -> Answer {
        let (key, strict) = (ObjectKey::of(sent), method.applier.strict);
        let namespace = ObjectKey::new("Namespace", "", &key.namespace);
        let is_new = |key: &ObjectKey| self.written.contains_key(key) && self.snapshot.get(key).is_none();
        if !self.knows(&key) || is_new(&key) {
            return Answer::NotAsked;
        }
        if is_new(&namespace) && self.server.serves("v1", "Namespace") != Served::Unknown {
            return Answer::Inconclusive(format!("the namespace {} does not exist yet", key.namespace));
        }
        match (live, method.applier.merge) {
            (_, Merge::ServerSide { force }) if !method.anew => {
                self.server.dry_run(&Request::Apply { object: sent, manager: method.applier.manager, force })
            }
            (None, _) => self.server.dry_run(&Request::Create { object: sent, strict }),
            (Some(live), _) => match merge::patch_between(&authored(live), &authored(after)) {
                patch if entries(&patch).next().is_none() => Answer::NotAsked,
                _ if live["apiVersion"] != after["apiVersion"] => {
                    Answer::Inconclusive(format!("the cluster prefers another API version of {}", key.kind))
                }
                patch => self.server.dry_run(&Request::MergePatch { object: after, patch: &patch, strict }),
            },
        }
    }

    fn remark(
        &mut self,
        document: &Document,
        before: Option<&Value>,
        after: &Value,
        method: Method<'_>,
        dropped: Vec<allocated::Dropped>,
    ) {
        let key = ObjectKey::of(after);
        if !self.knows(&key) {
            self.change.baselines.insert(key, Baseline::Unknown);
            self.skip(format!("what changes in {} objects", key.kind), LIVE_NOT_READ);
        } else if key.qualified_kind() == "Secret" && before.is_some() && self.snapshot.header.salt.is_some() {
            self.skip("changes to Secret values", "a snapshot holds only their keys");
        }
        grants::remark(self, before, after);
        let is_patched =
            matches!(method.applier.merge, Merge::Kubectl | Merge::HelmClientSide) && before.is_some() && !method.anew;
        let root = schema::root_of(after);
        if let Some(path) = merge::lost_item(&document.value, after, root, &FieldPath::default()).filter(|_| is_patched)
        {
            let message = format!(
                "{path} will be missing: a patch cannot tell it from another item that has or had the same key"
            );
            self.note("lost-list-item", document, &path, message, Origin::Introduced);
        }
        for (field, effect) in dropped.into_iter().filter(|(field, _)| field.get(after).is_none()) {
            self.note("gated-field", document, &field, effect.to_owned(), Origin::Introduced);
        }
    }
}

fn invalid(key: &ObjectKey, Fault { path, complaint }: Fault) -> (FieldPath, String) {
    let message = format!("{} {:?} is invalid: {path}: {complaint}", key.qualified_kind(), key.name.as_str());
    (path, message)
}
