//! Warnings about what one app has to do with the others.

use std::collections::BTreeSet;

use objects::apply::CRD;
use objects::apply::json::text;
use objects::change::{Change, Note, Origin};
use objects::release::record::Hook;
use objects::tracking::Tracker;
use objects::workload::Kind;
use objects::{Document, FieldPath, ObjectKey, Snapshot};
use outcomes::review::App;

use super::entry::Entry;
use crate::repo::Side;
use crate::sync;

/// ConfigMaps that the cluster puts in each namespace.
const ALWAYS_THERE: [&str; 2] = ["kube-root-ca.crt", "openshift-service-ca.crt"];

pub struct Among<'a> {
    pub entries: &'a [Entry<'a>],
    pub at: usize,
    pub snapshot: &'a Snapshot,
    /// What the apps before it have written, and those apps.
    pub change: &'a Change,
    pub earlier: Vec<&'a App>,
}

impl Among<'_> {
    /// `own` is what it writes.
    pub fn warnings(&self, own: &Change) -> Vec<Note> {
        let entry = &self.entries[self.at];
        if !entry.differs {
            return Vec::new();
        }
        let note = |(id, message): (&'static str, Option<String>)| {
            let location = entry.definition.source.locate(&FieldPath::dotted("metadata.name"));
            Some(Note { id, object: Some(entry.node.key), message: message?, location, origin: Origin::Introduced })
        };
        let found = [
            ("deleted-and-recreated", self.taken_over(own)),
            ("shared-object", self.shared()),
            ("diff-needs-crd", self.new_kind(own)),
        ];
        found.into_iter().filter_map(note).chain(self.unseen_references(own)).collect()
    }

    fn taken_over(&self, own: &Change) -> Option<String> {
        self.earlier.iter().find_map(|other| {
            let steps = self.change.steps[other.steps.clone()].iter().filter(|step| step.hook.is_none());
            let deleted: BTreeSet<_> =
                steps.flat_map(|step| &step.edits).filter(|edit| edit.after.is_none()).map(|edit| edit.key).collect();
            let mut taken = own.edits().filter(|edit| edit.after.is_some() && deleted.contains(&edit.key));
            let first = taken.find(|edit| edit.key.kind != "Namespace")?.key;
            let what = match taken.count() {
                0 => first.to_string(),
                more => format!("{first} and {more} more"),
            };
            Some(format!(
                "it takes over {what} from {}, which may delete them first; stop that from deleting, and move them in a later change",
                other.key
            ))
        })
    }

    /// An object that it newly has, and that another app goes on having.
    fn shared(&self) -> Option<String> {
        let entry = &self.entries[self.at];
        let mut added = &entry.keys(Side::Head) - &entry.keys(Side::Base);
        added.retain(|key| {
            key.kind != "Namespace" && !entry.state(Side::Head).is_some_and(|head| head.rendering.crds.contains(key))
        });
        for Document { value, .. } in &entry.documents[1] {
            if !value["metadata"]["generateName"].is_null()
                || sync::hook_phases(value).is_some()
                || Hook::of(value, "", "").is_some()
            {
                added.remove(&ObjectKey::of(value));
            }
        }
        if added.is_empty() {
            return None;
        }
        let others = || self.entries.iter().filter(|other| other.at != entry.at);
        let rendered = others()
            .find_map(|other| Some((other.node.key.to_string(), *other.keys(Side::Head).intersection(&added).next()?)));
        let tracked = || {
            added.iter().find_map(|key| {
                let tracker =
                    Tracker::of_stored(key, &self.snapshot.get(key)?.metadata).filter(Tracker::follows_git)?;
                let keeps_it =
                    others().any(|other| tracker.is(&other.node.key) && other.node.latest().rendering.is_none());
                keeps_it.then(|| (tracker.to_string(), *key))
            })
        };
        let (other, key) = rendered.or_else(tracked)?;
        Some(format!("{other} has {key} too, so each overwrites the other"))
    }

    fn new_kind(&self, own: &Change) -> Option<String> {
        let spec = &self.entries[self.at].definition.value["spec"];
        if spec["tool"] != "helmfile" || spec["skipsValidation"] == true {
            return None;
        }
        let new = self.change.edits().filter(|edit| edit.key.qualified_kind() == CRD && edit.before.is_none());
        let mut kinds = new.filter_map(|edit| edit.after.as_ref()).map(|crd| text(&crd["spec"]["names"]["kind"]));
        let kind = kinds.find(|kind| own.edits().any(|edit| edit.key.kind == *kind))?;
        Some(format!(
            "`helmfile apply` compares every release before it installs any, and fails since there is no kind {kind} yet; set disableValidationOnInstall: true, or use `helmfile sync`"
        ))
    }

    /// With no cluster: what a running workload newly needs, and nothing that was rendered is, makes or had.
    fn unseen_references(&self, own: &Change) -> Vec<Note> {
        let mut notes = Vec::new();
        for edit in own.edits().filter(|edit| !self.snapshot.header.has_all_in("Pod", &edit.key.namespace)) {
            let (Some(kind), Some(before), Some(after)) = (Kind::of(&edit.key), &edit.before, &edit.after) else {
                continue;
            };
            let known = twin::needed_objects(edit.key, kind.template(before));
            let needed = twin::needed_objects(edit.key, kind.template(after));
            if let Some(unseen) = needed.iter().find(|needed| !known.contains(needed) && !self.is_mentioned(needed)) {
                let message = format!(
                    "it newly needs {unseen}, which is not in the repository; unless the cluster has that, its pods wait"
                );
                notes.push(edit.note("may-not-start", message, &kind.pod_spec_path(), Origin::Introduced));
            }
        }
        notes
    }

    fn is_mentioned(&self, key: &ObjectKey) -> bool {
        let quoted = format!("\"{}\"", key.name);
        ALWAYS_THERE.contains(&key.name.as_str())
            || self.entries.iter().any(|entry| {
                let makers = entry.documents[1].iter().filter(|document| Kind::of_object(&document.value).is_none());
                entry.documents[0].iter().chain(makers).any(|document| document.value.to_string().contains(&quoted))
            })
    }
}
