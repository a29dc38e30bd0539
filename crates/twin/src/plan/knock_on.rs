//! A change, with what controllers write because of it: Reloader's restarts, autoscalers' new bounds, and the
//! workloads of declared kinds.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use objects::ObjectKey;
use objects::change::{Change, Step};
use objects::config::Config;

use super::answer::{EditKind, Plan};
use super::write::Write;
use super::{bounds, declared, reloader};
use crate::answer::RemedyAction;
use crate::cluster::Cluster;

pub struct KnockOn<'a> {
    pub change: Cow<'a, Change>,
    reasons: BTreeMap<ObjectKey, String>,
    /// For each step that was added, the one that brings it about.
    origins: BTreeMap<usize, usize>,
    /// The workloads of declared kinds.
    operated: BTreeSet<ObjectKey>,
}

impl<'a> KnockOn<'a> {
    pub fn of(cluster: &Cluster, change: &'a Change, config: &Config) -> Self {
        let mut whole = Self::of_declared_kinds(cluster, change, config);
        for write in bounds::rescales(cluster, &whole.change) {
            whole.add(write);
        }
        for write in reloader::restarts(cluster, &whole.change) {
            whole.add(write);
        }
        whole
    }

    pub fn of_declared_kinds(cluster: &Cluster, change: &'a Change, config: &Config) -> Self {
        let mut whole = Self {
            change: Cow::Borrowed(change),
            reasons: BTreeMap::new(),
            origins: BTreeMap::new(),
            operated: BTreeSet::new(),
        };
        if change.edits().any(|edit| config.kind_of(&edit.key).is_some()) {
            for write in declared::lower(cluster, whole.change.to_mut(), config) {
                whole.operated.insert(write.edit.key);
                whole.add(write);
            }
        }
        whole
    }

    /// A workload outside the change gets a step that is applied beside its cause, and that nothing waits for.
    fn add(&mut self, Write { step, edit, why }: Write) {
        let steps = &mut self.change.to_mut().steps;
        self.reasons.insert(edit.key, why);
        if let Some(own) = steps.iter_mut().flat_map(|step| &mut step.edits).rfind(|own| own.key == edit.key) {
            own.after = edit.after;
            return;
        }
        let beside = self.origins.iter().find(|(_, origin)| **origin == step).map(|(added, _)| *added);
        let beside = beside.unwrap_or_else(|| {
            steps.push(Step { after: steps[step].after.clone(), ..Step::default() });
            steps.len() - 1
        });
        self.origins.insert(beside, step);
        steps[beside].edits.push(edit);
    }

    /// Says why each such row is there, and gives it a step of the change as it was asked.
    pub fn explain(&self, plan: &mut Plan) {
        for row in &mut plan.workloads {
            row.step = self.origins.get(&row.step).copied().unwrap_or(row.step);
            if let Some(why) = self.reasons.get(&row.key).filter(|_| row.edit != EditKind::Unchanged) {
                row.changes.retain(|phrase| phrase != "pod annotations");
                row.changes.insert(0, why.clone());
            }
            // An operator would undo an edit of what it owns.
            row.remedies.retain(|remedy| {
                !remedy.actions.iter().any(
                    |action| matches!(action, RemedyAction::SetField { object, .. } if self.operated.contains(object)),
                )
            });
        }
    }
}
