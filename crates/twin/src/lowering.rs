//! A change, with each operator's resource replaced by the workloads that its operator would make of it. Every question
//! about a change starts here, so the rest of the twin sees only kinds that it can build.

use std::borrow::Cow;
use std::collections::BTreeSet;

use objects::apply::json::{items, map_at};
use objects::apply::{drop_gated, normal};
use objects::change::{Baseline, Change, Edit, NotChecked, Origin, Rejection};
use objects::workload::{Kind, Operator, carry_over};
use objects::{FieldPath, ObjectKey, Quantity};
use serde_json::Value;

use crate::cluster::{Cluster, Presence, Store};

pub struct Lowered<'a> {
    pub change: Cow<'a, Change>,
    pub made: Vec<Made>,
    /// The resources that could not be lowered: each one's step, and what cannot be told.
    pub unknown: Vec<(usize, Edit, String)>,
}

/// A workload of the lowered change that stands for a resource.
pub struct Made {
    pub key: ObjectKey,
    pub resource: Edit,
    pub operator: &'static Operator,
    /// Of that resource's workloads.
    pub is_first: bool,
}

fn operator_of(key: &ObjectKey) -> Option<&'static Operator> {
    Kind::of(key)?.operator()
}

/// The workloads that a resource stands for as the store has it.
pub fn workloads_of(store: &Store<'_>, key: &ObjectKey) -> Result<Vec<Value>, String> {
    let object = store.value(key).ok_or_else(|| format!("there is no {key}"))?;
    let Some(operator) = operator_of(key) else { return Ok(vec![object]) };
    let source = (operator.source)(&object).and_then(|source| store.value(&source));
    (operator.lower)(&object, &source.unwrap_or_default())
}

/// A workload as it can be built.
pub fn with_template(store: &Store<'_>, key: &ObjectKey) -> Option<Value> {
    if operator_of(key).is_none() {
        return store.value(key);
    }
    workloads_of(store, key).ok()?.into_iter().find(|made| ObjectKey::of(made) == *key)
}

pub fn lower<'a>(cluster: &Cluster, change: &'a Change) -> Lowered<'a> {
    let store = Store::after(cluster, change);
    let dependants = dependants(&store, change);
    let mut lowered = Lowered { change: Cow::Borrowed(change), made: Vec::new(), unknown: Vec::new() };
    for (at, step) in change.steps.iter().enumerate() {
        let drawn_in = dependants.iter().filter(|(source, _)| step.edits.iter().any(|edit| edit.key == *source));
        for edit in step.edits.iter().chain(drawn_in.map(|(_, edit)| edit)) {
            if let Some(operator) = operator_of(&edit.key) {
                Resource { store: &store, change, edit, operator }.lower(at, &mut lowered);
            }
        }
    }
    lowered
}

/// The live resources outside the change whose source is in it, each with that source.
fn dependants(store: &Store<'_>, change: &Change) -> Vec<(ObjectKey, Edit)> {
    let namespaces: BTreeSet<_> = change.edits().map(|edit| edit.key.namespace).collect();
    let mut found = Vec::new();
    for (kind, operator) in Kind::ALL.into_iter().filter_map(|kind| Some((kind, kind.operator()?))) {
        for stored in namespaces.iter().flat_map(|namespace| store.snapshot.all_in(kind.qualified(), namespace)) {
            let live = stored.value();
            let is_drawn_in = |source: &ObjectKey| store.is_edited(source) && !store.is_edited(&stored.key());
            if let Some(source) = (operator.source)(&live).filter(is_drawn_in) {
                found.push((source, Edit::new(stored.key(), Some(live.clone()), Some(live))));
            }
        }
    }
    found
}

struct Resource<'a> {
    store: &'a Store<'a>,
    change: &'a Change,
    edit: &'a Edit,
    operator: &'static Operator,
}

impl Resource<'_> {
    /// An old snapshot has no such kinds, but may have the manifest that helm last applied.
    fn earlier(&self, key: &ObjectKey) -> Option<Value> {
        let live = if *key == self.edit.key {
            self.edit.before.clone()
        } else {
            self.store.snapshot.get(key).map(|live| live.value())
        };
        match self.change.baselines.get(key) {
            Some(Baseline::Earlier(earlier)) if live.is_none() && !earlier.is_null() => Some(earlier.clone()),
            _ => live,
        }
    }

    fn lower(&self, step: usize, lowered: &mut Lowered<'_>) {
        let Self { store, edit, operator, .. } = *self;
        let before = self.earlier(&edit.key);
        let old = before.as_ref().map_or(Ok(Vec::new()), |before| {
            (operator.lower)(before, &(operator.source)(before).and_then(|key| self.earlier(&key)).unwrap_or_default())
        });
        let old = old.unwrap_or_default();
        let source_key = edit.after.as_ref().and_then(operator.source);
        let source = source_key.and_then(|key| store.value(&key)).unwrap_or_default();
        let mut new = edit.after.as_ref().map_or(Ok(Vec::new()), |after| (operator.lower)(after, &source));
        let specs = |all: &[Value]| Vec::from_iter(all.iter().map(|made| made["spec"].clone()));
        let is_changed = match &new {
            Ok(new) => specs(new) != specs(&old),
            Err(_) => before.as_ref().map(|live| &live["spec"]) != edit.after.as_ref().map(|after| &after["spec"]),
        };

        let change = lowered.change.to_mut();
        change.followed.extend(source_key.filter(|key| operator_of(key).is_some()));
        if new.as_ref().is_ok_and(Vec::is_empty) && old.is_empty() {
            return self.note_other_parts(change);
        }
        change.followed.insert(edit.key);
        if let Some(rejection) = self.refusal(before.as_ref()) {
            change.rejections.push(rejection);
            change.steps[step].edits.retain(|other| other.key != edit.key);
            return;
        }
        let mut note =
            |id, message| change.notes.push(edit.note(id, message, &FieldPath::dotted("spec"), Origin::Introduced));
        let is_paused = |object: &Value| operator_of(&ObjectKey::of(object)).is_some_and(|own| (own.is_paused)(object));
        let name = operator.name;
        match &edit.after {
            Some(after) if is_changed && (is_paused(after) || is_paused(&source)) => {
                note("paused", format!("{name} is told to leave it alone, so its pods stay as they are"));
                new = Ok(old.clone());
            }
            Some(_) if is_changed => match store.presence(operator) {
                Presence::Acts => {}
                Presence::Unseen => {
                    note("operator-not-ready", format!("no pod of {name} was found, and nothing happens without one"))
                }
                Presence::Down => {
                    note("operator-not-ready", format!("{name} has no ready pod, so nothing happens until it has"));
                    new = Err(format!("when {name} will act on it, since it has no ready pod"));
                }
            },
            None if Kind::of(&edit.key) == Some(Kind::PostgresCluster) => {
                note("claims-deleted", "it owns its instances' claims, so they are deleted with it".to_owned());
            }
            _ => {}
        }

        // One that delegates stays beside its workloads, since it may also make what other pods need.
        if !Kind::of(&edit.key).is_some_and(Kind::delegates) {
            change.steps[step].edits.retain(|other| other.key != edit.key);
        }
        let new = match new {
            Ok(new) => new,
            Err(why) => return lowered.unknown.extend(is_changed.then(|| (step, edit.clone(), why))),
        };
        let find = |all: &[Value], key| all.iter().find(|made| ObjectKey::of(made) == key).cloned();
        let gone = old.iter().map(ObjectKey::of).filter(|key| find(&new, *key).is_none());
        for (at, key) in new.iter().map(ObjectKey::of).chain(gone).enumerate() {
            let made = self.edit_of(key, find(&old, key), find(&new, key), change);
            change.steps[step].edits.push(made);
            lowered.made.push(Made { key, resource: edit.clone(), operator, is_first: at == 0 });
        }
    }

    fn refusal(&self, before: Option<&Value>) -> Option<Rejection> {
        let Self { store, edit, operator, .. } = *self;
        let before = before.unwrap_or(&Value::Null);
        let after = edit.after.as_ref().filter(|after| after["spec"] != before["spec"])?;
        let lacks = |key: &ObjectKey| store.exists(key) == Some(false) && !store.may_yet_appear(key, edit.key);
        let (field, why) = (operator.refusal)(before, after, &lacks)?;
        let message = format!("{} does not accept it: {why}", operator.name);
        Some(Rejection { object: Some(edit.key), message, location: edit.source.locate(&field) })
    }

    /// For a Kafka, whose brokers and controllers are its pools'.
    fn note_other_parts(&self, change: &mut Change) {
        let (Some(after), before) = (&self.edit.after, self.earlier(&self.edit.key).unwrap_or_default()) else {
            return;
        };
        for part in ["entityOperator", "cruiseControl", "kafkaExporter", "zookeeper"] {
            if after["spec"][part] != before["spec"][part] {
                let check = format!("the pods of the {part} of {}", self.edit.key);
                change.not_checked.push(NotChecked { check, reason: "only node pools are simulated".to_owned() });
            }
        }
    }

    fn edit_of(&self, key: ObjectKey, old: Option<Value>, new: Option<Value>, change: &mut Change) -> Edit {
        let Self { store, edit, operator, .. } = *self;
        if operator.has_template {
            return Edit { before: old.or(edit.before.clone()), after: new, ..edit.clone() };
        }
        if old.is_none() && !store.cluster.pods_of(&key).is_empty() {
            let reason = "what it was before was not read, so they are taken to".to_owned();
            change.not_checked.push(NotChecked { check: format!("whether the pods of {} restart", edit.key), reason });
        }
        let written = edit.source.clone();
        let source = edit
            .source
            .traced(move |field| written.locate(&operator.own_field(field).unwrap_or(FieldPath::dotted("spec"))));
        let mut made = Edit { key, before: old, after: new, source, ..edit.clone() };
        if Kind::of(&key).is_some_and(Kind::is_built_in) {
            let live = store.snapshot.get(&key).map(|live| live.value());
            onto_stateful_set(&mut made, live, !store.snapshot.header.would_have(&key));
            let version = store.snapshot.header.version();
            for (field, effect) in
                made.after.iter_mut().flat_map(|after| drop_gated(made.before.as_ref(), after, version))
            {
                change.notes.push(edit.note("gated-field", effect.to_owned(), &field, Origin::Introduced));
            }
            if made.recreates {
                let message = format!(
                    "{} deletes {key} and creates it again, so all its pods stop at once; claims that exist stay as they are",
                    operator.name
                );
                change.notes.push(edit.note(
                    "all-replicas-stop",
                    message,
                    &FieldPath::dotted("spec.storage"),
                    Origin::Introduced,
                ));
            }
        }
        made
    }
}

/// Makes an edit between two lowered StatefulSets one of the live set, which has all that the operator really adds.
fn onto_stateful_set(edit: &mut Edit, live: Option<Value>, is_unread: bool) {
    let (old, new) = (edit.before.take(), edit.after.take());
    edit.before = live.as_ref().or(old.as_ref().filter(|_| is_unread)).map(normal);
    let (Some(live), Some(new)) = (&edit.before, &new) else {
        edit.after = new.as_ref().map(normal);
        return;
    };
    let mut spec = match &old {
        Some(old) => carry_over(&live["spec"], &old["spec"], &new["spec"]),
        None => new["spec"].clone(),
    };
    let is_same_storage =
        old.as_ref().is_some_and(|old| old["spec"]["volumeClaimTemplates"] == new["spec"]["volumeClaimTemplates"]);
    let policy = |set: &Value| set["podManagementPolicy"].clone();
    edit.recreates = (!is_same_storage && claims(&live["spec"]) != claims(&new["spec"]))
        || old.as_ref().is_some_and(|old| policy(&old["spec"]) != policy(&new["spec"]));
    map_at(&mut spec, &[]).insert("replicas".to_owned(), new["spec"]["replicas"].clone());
    let mut after = live.clone();
    map_at(&mut after, &[]).insert("spec".to_owned(), spec);
    edit.after = Some(normal(&after));
}

/// What cannot change of a StatefulSet's claim templates.
fn claims(spec: &Value) -> Vec<(Option<Quantity>, [&Value; 4])> {
    let mut all = Vec::new();
    for claim in items(&spec["volumeClaimTemplates"]) {
        let own = &claim["spec"];
        let size = objects::api::view(&own["resources"]["requests"]["storage"]).ok();
        all.push((size, [&claim["metadata"]["name"], &own["storageClassName"], &own["accessModes"], &own["selector"]]));
    }
    all
}
