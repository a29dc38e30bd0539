//! Fields that the chart and its values do not settle: those drawn anew at each rendering, and those from `lookup`.

use serde_json::Value;

use super::templates::{Reach, Rendered};
use super::{Inventory, Kind, Operation};
use crate::apply::json::{entries, items, map_at, scalars};
use crate::apply::writer::Writer;
use crate::apply::{conform, normal, normal_template};
use crate::change::Origin;
use crate::source::Step;
use crate::{Document, FieldPath, ObjectKey, workload};

/// A document in which what `lookup` may have given stays as it is in the cluster.
pub struct Kept {
    pub document: Document,
    fields: Vec<FieldPath>,
}

impl Kept {
    /// `None` if `lookup` saw the cluster, or can explain no difference.
    pub fn of(writer: &Writer<'_>, rendered: &Rendered, inventory: &Inventory, document: &Document) -> Option<Self> {
        let reach = rendered.is_blind.then(|| rendered.templates.reach(document.source.template()))??;
        let (object, key) = (&document.value, ObjectKey::of(&document.value));
        let held = held(writer, inventory, &key)?;
        let [stored, stored_held] = [object, &held].map(|object| normal(&writer.as_stored(object)));
        let varying = inventory.varying(&key);
        let mut kept = Self { document: document.clone(), fields: Vec::new() };
        for field in scalars(object) {
            let name = name_of(&field, object);
            let is_open = if varying.contains(&field) { may_keep(&reach, name) } else { reach.fed.contains(name) };
            let Some(there) = is_open.then(|| counterpart(&field, object, &held)).flatten() else { continue };
            if field.get(&stored) != there.get(&stored_held)
                && let (Some(value), Some(place)) = (there.get(&held), field.get_mut(&mut kept.document.value))
            {
                *place = value.clone();
                kept.fields.push(field);
            }
        }
        kept.restore_annotations(&reach, &held);
        // A snapshot's hash cannot stand where base64 must.
        (!kept.fields.is_empty() && conform::check(&kept.document).is_ok()).then_some(kept)
    }

    /// A pod annotation may be printed only when `lookup` finds something.
    fn restore_annotations(&mut self, reach: &Reach, held: &Value) {
        let Some(kind) = workload::Kind::of_object(held) else { return };
        let Some(template) = kind.template_path().get_mut(&mut self.document.value) else { return };
        for (name, value) in entries(&kind.template(held)["metadata"]["annotations"]) {
            if reach.fed.contains(name) && template["metadata"]["annotations"][name].is_null() {
                map_at(template, &["metadata", "annotations"]).insert(name.clone(), value.clone());
                self.fields.push(kind.template_path().then("metadata.annotations").key(name));
            }
        }
    }

    /// Once the document is written.
    pub fn remark(&self, writer: &mut Writer<'_>) {
        let key = ObjectKey::of(&self.document.value);
        let Some(kind) = workload::Kind::of(&key).filter(|kind| kind.rolls_out()) else { return };
        let template = |object: Option<Value>| Some(normal_template(kind.template(&object?)));
        let live = template(writer.snapshot.get(&key).map(|stored| stored.value()));
        let fields: Vec<_> = self.fields.iter().filter(|field| field.0.starts_with(&kind.template_path().0)).collect();
        if !fields.is_empty() && live == template(writer.live(&key)) {
            writer.change.may_restart.insert(key);
            let reason = format!("only {} would restart it, which `lookup` may keep the same", listed(&fields));
            writer.skip(format!("whether {key} restarts"), reason);
        }
    }
}

/// Warns of what differs between two renderings, unless `lookup` may keep it.
pub fn remark(writer: &mut Writer<'_>, operation: &Operation<'_>, inventory: &Inventory) {
    let Some(rendered) = operation.rendered else { return };
    if operation.kind == Kind::Install && rendered.templates.tells_installs {
        return;
    }
    let mut found = Vec::new();
    // `lookup` had its chance only if it saw the cluster, and all that it might keep is there already.
    let mut had_its_chance = !rendered.is_blind;
    for document in &inventory.wanted {
        let (object, key) = (&document.value, ObjectKey::of(&document.value));
        if inventory.varying(&key).is_empty() {
            continue;
        }
        let (reach, held) = (rendered.templates.reach(document.source.template()), held(writer, inventory, &key));
        let is_open = |field: &&FieldPath| reach.as_ref().is_some_and(|reach| may_keep(reach, name_of(field, object)));
        let (open, drawn): (Vec<_>, Vec<_>) = inventory.varying(&key).iter().partition(is_open);
        had_its_chance &=
            open.iter().all(|field| held.as_ref().is_some_and(|held| counterpart(field, object, held).is_some()));
        found.push((document, drawn, open));
    }
    for (document, mut fields, open) in found {
        if had_its_chance {
            fields.extend(open);
        }
        let Some(first) = fields.first() else { continue };
        let kind = workload::Kind::of_object(&document.value).filter(|kind| kind.rolls_out());
        let restarts = kind.is_some_and(|kind| fields.iter().any(|field| field.0.starts_with(&kind.template_path().0)));
        let effect =
            if restarts { "replaces its pods" } else { "changes it; set it in the values, or keep it with `lookup`" };
        let verb = if fields.len() == 1 { "differs" } else { "differ" };
        let message = format!("{} {verb} on every rendering, so every upgrade {effect}", listed(&fields));
        writer.note("regenerated", document, first, message, Origin::Introduced);
    }
}

/// For a field that differs between renderings.
fn may_keep(reach: &Reach, name: &str) -> bool {
    reach.fed.contains(name) || !reach.drawn.contains(name)
}

/// The object as it is. A live Secret has no `stringData`, and a snapshot may lack the kind, so the last manifest serves too.
fn held(writer: &Writer<'_>, inventory: &Inventory, key: &ObjectKey) -> Option<Value> {
    let earlier = || Some(inventory.base.as_ref()?.objects.get(key)?.value.clone());
    match writer.snapshot.get(key) {
        Some(stored) if key.qualified_kind() == "Secret" => earlier().or_else(|| Some(stored.value())),
        Some(stored) => Some(stored.value()),
        None if writer.knows(key) => None,
        None => earlier(),
    }
}

/// The key of the line that prints a field, as [`Reach`] has it.
fn name_of<'a>(field: &'a FieldPath, object: &'a Value) -> &'a str {
    let Some((Step::Key(key), above)) = field.0.split_last() else { return "" };
    let own = || FieldPath(above.to_vec()).get(object)?["name"].as_str();
    if key == "value" { own().unwrap_or(key) } else { key }
}

/// Where `other` has the field, if it does. A list's items go by name where they have one.
pub fn counterpart(field: &FieldPath, mut object: &Value, mut other: &Value) -> Option<FieldPath> {
    let mut there = FieldPath::default();
    for step in &field.0 {
        match step {
            Step::Key(key) => (object, other, there) = (object.get(key)?, other.get(key)?, there.key(key)),
            Step::Index(index) => {
                object = object.get(index)?;
                let is_it = |item: &Value| item["name"] == object["name"];
                let is_in_place = other.get(index).is_some_and(is_it);
                let at = if is_in_place {
                    *index
                } else {
                    items(other).iter().position(|item| is_it(item) && object["name"].is_string())?
                };
                (other, there) = (other.get(at)?, there.index(at));
            }
        }
    }
    Some(there)
}

fn listed(fields: &[&FieldPath]) -> String {
    super::listed(fields.iter().map(ToString::to_string))
}
