//! A required anti-affinity rule works both ways, so it can land and still block the next rollout of those that it names.

use std::collections::BTreeSet;

use objects::api::{self, PodAffinityTerm};
use objects::change::{Change, Edit, Note, Origin};
use objects::{FieldPath, ObjectKey};
use serde_json::Value;

use crate::cluster::{Class, Overlay};
use crate::workloads;

const RULES: &str = "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution";
/// Each takes two more simulations.
const MOST_ASKED: usize = 8;

/// A live workload that a new rule of the change keeps away.
pub struct Neighbour<'a> {
    pub key: ObjectKey,
    holder: &'a Edit,
    rule: FieldPath,
}

pub fn kept_away<'a>(overlay: &Overlay<'_>, change: &'a Change) -> Vec<Neighbour<'a>> {
    let mut found = Vec::new();
    let mut seen = BTreeSet::new();
    for edit in change.steps.iter().filter(|step| step.hook.is_none()).flat_map(|step| &step.edits) {
        let field = workloads::template_path(&edit.key).then(RULES);
        let rules = |object: &'a Option<Value>| field.get(object.as_ref()?)?.as_array();
        let holder = Class::new(edit.key, None, Default::default(), Default::default());
        for (index, rule) in rules(&edit.after).into_iter().flatten().enumerate() {
            let is_new = rules(&edit.before).is_none_or(|old| !old.contains(rule));
            let Some(term) = api::view::<PodAffinityTerm>(rule).ok().filter(|_| is_new) else { continue };
            let owners = overlay.select_by_term(&holder, &term).into_iter().map(|class| overlay.class(class).owner);
            for key in owners.filter(|key| *key != edit.key && seen.insert(*key)) {
                found.push(Neighbour { key, holder: edit, rule: field.clone().index(index) });
            }
        }
    }
    found.truncate(MOST_ASKED);
    found
}

impl Neighbour<'_> {
    /// `why` is the scheduler's message.
    pub fn blocked(&self, is_certain: bool, why: &str) -> Note {
        let verb = if is_certain { "will" } else { "may" };
        let message = format!(
            "its new anti-affinity rule {verb} stall the next rollout of {} in {}, whatever that changes: {why}",
            self.key, self.key.namespace
        );
        self.holder.note("blocks-next-rollout", message, &self.rule, Origin::Introduced)
    }
}
