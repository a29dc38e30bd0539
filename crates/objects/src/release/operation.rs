//! What a Helm install, upgrade or rollback would write, in helm's order.

use serde_json::{Value, json};

use super::inventory::{MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE};
use super::record::Status;
use super::varying::{self, Kept};
use super::{Inventory, Kind, Operation, crds, drift, hooks};
use crate::apply::json::{pod_spec_pointer, remove, text};
use crate::tracking::Tracker;

use crate::apply::writer::{Method, Writer};
use crate::apply::{ApiServer, Applier, Merge, normal};
use crate::change::{Baseline, Change, Note, Origin, Rejection};
use crate::{Document, FieldPath, ObjectKey, Snapshot, schema, workload};

impl Operation<'_> {
    pub fn change(&self, inventory: &Inventory, snapshot: &Snapshot, server: &dyn ApiServer) -> Change {
        self.write_with(&mut Writer::new(snapshot, server), inventory)
    }

    /// As [`Self::change`], on top of what the writer has written already.
    pub fn write_with(&self, writer: &mut Writer<'_>, inventory: &Inventory) -> Change {
        let [before, after] = self.kind.events();
        inventory.wanted.iter().for_each(|document| writer.kinds.expect(&document.value));
        self.check_release(writer, inventory);
        self.prepare(writer, inventory);
        if writer.change.rejections.is_empty() {
            hooks::run(writer, self, inventory, before);
            writer.begin(None);
            inventory.wanted.iter().for_each(|document| self.write(writer, inventory, document));
            self.prune(writer, inventory);
            drift::remark(writer, self, inventory);
            varying::remark(writer, self, inventory);
            // Helm looks kinds up before it applies anything, so only now do those that the manifest defines count.
            inventory.wanted.iter().for_each(|document| writer.kinds.learn(&document.value));
            hooks::run(writer, self, inventory, after);
        }
        writer.take(&inventory.wanted)
    }

    fn check_release(&self, writer: &mut Writer<'_>, inventory: &Inventory) {
        let Some(history) = self.history else {
            let reason = "the release's records were not read; a snapshot has them if taken with --releases";
            return writer.skip("pruning, hand edits and what failed upgrades left", reason);
        };
        let mut refuse =
            |message: String| writer.change.rejections.push(Rejection { object: None, message, location: None });
        if history.latest().is_some_and(|latest| latest.status == Status::Uninstalling) && history.deployed().is_none()
        {
            refuse(format!("{:?} has no deployed releases: it is being uninstalled", self.target.name));
        }
        for (key, document) in inventory.base.iter().flat_map(|base| &base.objects) {
            if let Some(removal) = writer.kinds.removal(&document.value) {
                let message = format!(
                    "helm cannot read the release's current manifest, where this is {}: {removal}; the helm-mapkubeapis \
                     plugin rewrites the record",
                    text(&document.value["apiVersion"])
                );
                writer.change.rejections.push(Rejection { object: Some(*key), message, location: None });
            }
        }
        if let Some(pending) = history.pending().filter(|_| self.kind == Kind::Upgrade) {
            let message = format!(
                "revision {} is {}, and helm refuses to upgrade until that is cleared; see `plimsoll status {}`",
                pending.revision,
                pending.status.as_str(),
                pending.name
            );
            let origin = Origin::Existing { revision: Some(pending.revision) };
            writer.change.notes.push(Note { id: "release-pending", object: None, message, location: None, origin });
        }
    }

    /// What an install creates before anything else, where it is missing.
    fn prepare(&self, writer: &mut Writer<'_>, inventory: &Inventory) {
        let name = &self.target.namespace;
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"name": name}}});
        let namespace = Document { value: namespace, source: Default::default() };
        let key = ObjectKey::of(&namespace.value);
        let is_missing = |writer: &Writer<'_>, key: &ObjectKey| writer.knows(key) && writer.live(key).is_none();
        if is_missing(writer, &key) && !self.create_namespace {
            let message = format!("namespaces {name:?} not found; --create-namespace makes it");
            writer.change.rejections.push(Rejection { object: Some(key), message, location: None });
        }
        writer.begin(None);
        crds::run(writer, self, inventory);
        if is_missing(writer, &key) && self.create_namespace {
            let applier = Applier { merge: Merge::HelmClientSide, ..self.applier() };
            writer.write(&namespace, Method { applier, previous: &Value::Null, anew: false });
        }
    }

    fn write(&self, writer: &mut Writer<'_>, inventory: &Inventory, document: &Document) {
        let kept = self.rendered.and_then(|rendered| Kept::of(writer, rendered, inventory, document));
        let document = kept.as_ref().map_or(document, |kept| &kept.document);
        let key = ObjectKey::of(&document.value);
        let tracked = inventory.base.as_ref().map(|base| base.manifest(&key)).filter(|manifest| !manifest.is_null());
        // Helm checks ownership before any hook has run.
        let is_deleted = writer.live(&key).is_none();
        let live = writer.snapshot.get(&key).filter(|_| !is_deleted).map(|stored| stored.value());
        if let Some(owner) = live.as_ref().and_then(|live| self.other_owner(live)) {
            let name = FieldPath::dotted("metadata.name");
            if tracked.is_none() && !self.take_ownership && self.kind != Kind::Rollback {
                let way_out =
                    match live.as_ref().and_then(Tracker::of_object).is_some_and(|tracker| tracker.follows_git()) {
                        true => "change it in Git, and ask `plimsoll review`",
                        false => "--take-ownership takes it over",
                    };
                let message = format!(
                    "{} {:?} exists and cannot be imported into the current release: it belongs to {owner}; {way_out}",
                    key.kind,
                    key.name.as_str()
                );
                return writer.reject(document, &name, message);
            }
            let message = format!("it belongs to {owner}, and this release takes it over");
            writer.note("takes-ownership", document, &name, message, Origin::Introduced);
        }
        let guessed = live.as_ref().filter(|_| self.history.is_none()).map(as_if_rendered);
        // An object that helm adopts is compared with itself, so nothing is taken out of it. Of a custom kind, an
        // upgrade then sends only its marks of ownership.
        let mut adopted =
            if self.kind == Kind::Install || self.history.is_none() { Value::Null } else { document.value.clone() };
        remove(&mut adopted, "", "metadata");
        let previous = tracked.or(guessed.as_ref()).unwrap_or(&adopted);
        let was_known = writer.knows(&key);
        let method = Method { applier: self.applier(), previous, anew: false };
        if !writer.write(document, method) {
            return;
        }
        if let Some(kept) = &kept {
            kept.remark(writer);
        }
        // From this baseline the twin takes an operator's resource to be unchanged.
        let is_in_doubt = schema::root_of(&document.value).is_any() && inventory.is_unsettled(&key);
        if !was_known && self.history.is_some() && !is_in_doubt {
            let earlier = tracked.map_or(Value::Null, |manifest| normal(&writer.as_stored(manifest)));
            writer.change.baselines.insert(key, Baseline::Earlier(earlier));
        }
    }

    fn other_owner(&self, live: &Value) -> Option<String> {
        let metadata = &live["metadata"];
        let [name, namespace] = [RELEASE_NAME, RELEASE_NAMESPACE].map(|key| text(&metadata["annotations"][key]));
        let is_ours = (name, namespace) == (&self.target.name, &self.target.namespace);
        match name {
            _ if is_ours && metadata["labels"][MANAGED_BY] == "Helm" => None,
            "" => Some(Tracker::of_object(live).map_or_else(|| "no release".to_owned(), |tracker| tracker.to_string())),
            _ if is_ours => Some("no release".to_owned()),
            _ => Some(format!("the release {name} in {namespace}")),
        }
    }

    fn prune(&self, writer: &mut Writer<'_>, inventory: &Inventory) {
        let wanted: std::collections::BTreeSet<_> =
            inventory.wanted.iter().map(|each| ObjectKey::of(&each.value)).collect();
        for (key, document) in
            inventory.base.iter().flat_map(|base| &base.objects).filter(|(key, _)| !wanted.contains(key))
        {
            let live = writer.live(key);
            let Some(object) = live.as_ref().or((!writer.knows(key)).then_some(&document.value)) else { continue };
            if !self.applier().prunes(object) {
                let message = "it leaves the release but stays in the cluster, by its resource policy".to_owned();
                let note = Note { id: "kept", object: Some(*key), message, location: None, origin: Origin::Introduced };
                writer.change.notes.push(note);
                continue;
            }
            writer.prune(document, "helm", "no longer in the chart");
            if let (Some(owner), Some(note)) = (self.other_owner(object), writer.change.notes.last_mut()) {
                note.message += &format!("; it belongs to {owner} by now");
            }
        }
    }
}

/// With no record of the last manifest, the parts of a live object that are most likely the chart's alone.
fn as_if_rendered(live: &Value) -> Value {
    match (text(&live["kind"]), pod_spec_pointer(live)) {
        ("ConfigMap" | "Secret", _) => json!({"data": live["data"]}),
        (_, None) => Value::Null,
        _ if workload::Kind::of_object(live).is_some_and(workload::Kind::runs_once) => Value::Null,
        _ => {
            let mut guess = json!({"spec": live["spec"]});
            remove(&mut guess, "/spec", "replicas");
            remove(&mut guess, "/spec/template/metadata", "annotations");
            guess
        }
    }
}
