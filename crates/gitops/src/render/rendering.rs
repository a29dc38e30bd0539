//! What a recipe gives.

use std::collections::{BTreeMap, BTreeSet};

use objects::apply::json::scalars;
use objects::change::NotChecked;
use objects::release::Templates;
use objects::{Document, FieldPath, ObjectKey};
use serde_json::Value;

#[derive(Debug, Clone, Default)]
pub struct Rendering {
    /// Those that name no namespace have none yet.
    pub documents: Vec<Document>,
    /// Those from a chart's `crds/`.
    pub crds: BTreeSet<ObjectKey>,
    /// A second rendering, where the chart draws on chance or the clock.
    pub again: Option<Vec<Document>>,
    pub templates: Templates,
    /// Those that SOPS has encrypted.
    pub encrypted: Vec<Document>,
    /// The objects in which a variable that is not set came to nothing, with its name.
    pub blanked: Vec<(Document, String)>,
    /// What it leaves out of the files that it reads.
    pub not_checked: Option<NotChecked>,
}

fn by_key(documents: &[Document]) -> BTreeMap<ObjectKey, &Value> {
    documents.iter().map(|document| (ObjectKey::of(&document.value), &document.value)).collect()
}

impl Rendering {
    /// The fields of one of its objects that differ from one rendering to the next.
    pub fn varying(&self, object: &Value) -> Vec<FieldPath> {
        let key = ObjectKey::of(object);
        let is_it = |document: &&Document| {
            let own = ObjectKey::of(&document.value);
            (own.kind, own.name) == (key.kind, key.name) && (own.namespace.is_empty() || own.namespace == key.namespace)
        };
        let second = self.again.iter().flatten().find(is_it);
        let Some((second, first)) = second.and_then(|second| Some((second, self.documents.iter().find(is_it)?))) else {
            return Vec::new();
        };
        scalars(&first.value).into_iter().filter(|field| field.get(&first.value) != field.get(&second.value)).collect()
    }

    /// By more than chance.
    pub fn differs_from(&self, base: &Self) -> bool {
        let (mut new, mut old) = (by_key(&self.documents), by_key(&base.documents));
        // An object whose very name is drawn is in no second rendering.
        for (objects, again) in [(&mut new, &self.again), (&mut old, &base.again)] {
            if let Some(again) = again.as_deref().map(by_key) {
                objects.retain(|key, _| again.contains_key(key));
            }
        }
        let differs = |(new, old): (&&Value, &&Value)| {
            new != old && {
                let mut settled = (*new).clone();
                for field in self.varying(new) {
                    if let (Some(place), Some(value)) = (field.get_mut(&mut settled), field.get(old)) {
                        place.clone_from(value);
                    }
                }
                settled != **old
            }
        };
        !new.keys().eq(old.keys())
            || new.values().zip(old.values()).any(differs)
            || self.encrypted.len() != base.encrypted.len()
    }
}
