//! From the twin's plan and the change to the JSON document.

use std::collections::HashSet;

use objects::apply::is_version_label;
use objects::change::{Change, Edit};
use objects::snapshot::Header;
use objects::{ObjectKey, apply};
use serde_json::Value;
use twin::plan::{EditKind, Plan, WorkloadPlan};

use super::{
    Belongs, Displaced, Effect, FieldDiff, ObjectDiff, OtherObject, Outage, OutageDuration, Rejection, ReplacedPod,
    Report, Warning, Workload,
};
use crate::answer::{Object, Odds, each, ending};
use crate::json::Location;

impl Report {
    /// `header` says what was read, and so whether an object that was not found is new.
    pub fn new(plan: &Plan, change: &Change, header: &Header) -> Self {
        let workloads: HashSet<ObjectKey> = plan.workloads.iter().map(|workload| workload.key).collect();
        let edits = change.steps.iter().flat_map(|step| step.edits.iter().map(|edit| (edit, &step.hook)));
        // A hook that is cleared away after it has run is no deletion.
        let others =
            edits.filter(|(edit, hook)| !workloads.contains(&edit.key) && (hook.is_none() || edit.after.is_some()));
        Self {
            verdict: plan.verdict,
            evidence: plan.evidence.into(),
            workloads: each(&plan.workloads),
            objects: others.map(|(edit, hook)| OtherObject::new(edit, hook.clone(), header)).collect(),
            rejections: each(&plan.rejections),
            outages: each(&plan.outages),
            warnings: each(&plan.notes),
            displaced: each(&plan.displaced),
            nodes_needed: each(&plan.nodes_needed),
            out_of_scope: Vec::new(),
            diff: None,
            not_checked: each(&plan.not_checked),
            example: each(&plan.example),
            snapshot_taken: None,
            snapshot_age: None,
        }
    }

    pub fn show_diff(&mut self, change: &Change, with_credentials: bool) {
        let differences = if with_credentials { apply::differences_with_credentials } else { apply::differences };
        self.diff = Some(each(&differences(change)));
    }

    /// Lists what the change holds beyond `--only`.
    pub fn restrict(&mut self, outside: &[apply::ObjectDiff]) {
        self.out_of_scope = each(outside);
    }

    /// For a plan made from a saved snapshot.
    pub fn show_age(&mut self, taken: jiff::Timestamp, now: jiff::Timestamp) {
        self.snapshot_taken = Some(format!("{taken:.0}"));
        self.snapshot_age = Some(crate::answer::snapshot_age(taken, now));
    }

    /// `plan` is the one that it was made from.
    pub fn allow_outages(&mut self, plan: &Plan, is_allowed: impl Fn(&ObjectKey) -> bool) {
        for (outage, found) in self.outages.iter_mut().zip(&plan.outages) {
            outage.allowed = is_allowed(&found.key);
        }
    }

    /// For namespaces whose pods are stand-ins, with names that mean nothing.
    pub fn forget_pods(&mut self, is_made_up: impl Fn(&str) -> bool) {
        for row in self.workloads.iter_mut().filter(|row| is_made_up(row.object.namespace)) {
            (row.replaced, row.kept) = Default::default();
        }
    }

    /// The lasting ones that are not allowed.
    pub fn grave_outages(&self) -> impl Iterator<Item = &Outage> {
        self.outages.iter().filter(|outage| outage.is_grave())
    }

    /// Adds the rows of a plan for another cluster.
    pub(crate) fn append(&mut self, mut other: Self) {
        self.verdict = self.verdict.max(other.verdict);
        self.evidence = self.evidence.max(other.evidence);
        self.workloads.append(&mut other.workloads);
        self.objects.append(&mut other.objects);
        self.rejections.append(&mut other.rejections);
        self.outages.append(&mut other.outages);
        self.warnings.append(&mut other.warnings);
        self.displaced.append(&mut other.displaced);
        self.nodes_needed.append(&mut other.nodes_needed);
        self.diff.iter_mut().zip(other.diff).for_each(|(own, theirs)| own.extend(theirs));
        other.not_checked.retain(|theirs| {
            !self.not_checked.iter().any(|own| (&own.check, &own.reason) == (&theirs.check, &theirs.reason))
        });
        self.not_checked.append(&mut other.not_checked);
        if other.snapshot_taken.is_some()
            && (self.snapshot_taken.is_none() || other.snapshot_taken < self.snapshot_taken)
        {
            (self.snapshot_taken, self.snapshot_age) = (other.snapshot_taken, other.snapshot_age);
        }
    }

    pub fn leaves_scope(&self) -> bool {
        !self.out_of_scope.is_empty()
    }
}

fn differences(edit: &Edit) -> Vec<apply::FieldChange> {
    apply::diff(edit.before.as_ref().unwrap_or(&Value::Null), edit.after.as_ref().unwrap_or(&Value::Null))
}

impl From<&apply::ObjectDiff> for ObjectDiff {
    fn from(diff: &apply::ObjectDiff) -> Self {
        let field = |field: &apply::FieldChange| FieldDiff {
            field: field.path.to_string(),
            before: field.before.clone(),
            after: field.after.clone(),
        };
        let first = diff.fields.first().filter(|_| diff.action == apply::Action::Update);
        let place = diff.source.locate(&first.map(|field| field.path.clone()).unwrap_or_default());
        Self {
            belongs: Belongs::default(),
            object: (&diff.key).into(),
            hook: diff.hook.clone(),
            edit: match diff.action {
                apply::Action::Create => Effect::Created,
                apply::Action::Update => Effect::Changed,
                apply::Action::Delete => Effect::Deleted,
                apply::Action::Unknown => Effect::Applied,
            },
            fields: diff.fields.iter().map(field).collect(),
            location: place.as_ref().map(Location::from),
        }
    }
}

impl OtherObject {
    fn new(edit: &Edit, hook: Option<String>, header: &Header) -> Self {
        let both = edit.before.is_some() && edit.after.is_some();
        let differences = if both { differences(edit) } else { Vec::new() };
        let effect = match (&edit.before, &edit.after) {
            (_, None) => Effect::Deleted,
            (None, _) if header.would_have(&edit.key) => Effect::Created,
            (None, _) => Effect::Applied,
            _ if differences.is_empty() => Effect::Unchanged,
            _ => Effect::Changed,
        };
        let mut fields: Vec<_> = differences.iter().map(|field| field.path.to_string()).collect();
        fields.sort_by_key(|field| is_version_label(field));
        Self { belongs: Belongs::default(), object: (&edit.key).into(), hook, edit: effect, fields }
    }
}

impl From<EditKind> for Effect {
    fn from(edit: EditKind) -> Self {
        match edit {
            EditKind::Created => Self::Created,
            EditKind::Changed => Self::Changed,
            EditKind::Unchanged => Self::Unchanged,
            EditKind::Deleted => Self::Deleted,
        }
    }
}

impl From<&WorkloadPlan> for Workload {
    fn from(plan: &WorkloadPlan) -> Self {
        let replaced = |pod: &twin::plan::ReplacedPod| ReplacedPod {
            name: pod.name.clone(),
            node: pod.node.map(|node| node.as_str()),
            certain: pod.certain,
        };
        Self {
            belongs: Belongs::default(),
            object: (&plan.key).into(),
            hook: plan.hook.clone(),
            verdict: plan.verdict,
            evidence: plan.evidence.into(),
            odds: plan.odds.map(|odds| Odds { runs: odds.runs, stalled: odds.stalled }),
            causes: plan.causes.iter().map(|cause| cause.as_str()).collect(),
            at_least_seconds: plan.at_least_seconds,
            edit: plan.edit.into(),
            changes: plan.changes.clone(),
            desired: plan.desired,
            pods_removed: plan.pods_removed.into(),
            replaced: plan.replaced.iter().map(replaced).collect(),
            kept: plan.kept.clone(),
            present: (plan.replaced.len() + plan.kept.len()) as u32,
            serving_now: plan.serving_now,
            min_serving: plan.min_serving,
            state_loss: each(&plan.state_loss),
            spread: plan.spread.iter().map(|(key, all)| (key.as_str(), all.iter().map(ending).collect())).collect(),
            spread_complete: plan.spread_complete,
            problems: each(&plan.problems),
            unknowns: plan.unknowns.clone(),
            failing_run: each(&plan.failing_run),
            steps_left_out: plan.events_left_out,
            remedies: each(&plan.remedies),
        }
    }
}

impl From<&objects::change::Rejection> for Rejection {
    fn from(rejection: &objects::change::Rejection) -> Self {
        Self {
            belongs: Belongs::default(),
            object: rejection.object.as_ref().map(Object::from),
            message: rejection.message.clone(),
            location: rejection.location.as_ref().map(Location::from),
        }
    }
}

impl Outage {
    pub(super) fn is_grave(&self) -> bool {
        self.duration == OutageDuration::Lasting && !self.allowed
    }
}

impl From<&twin::plan::Outage> for Outage {
    fn from(outage: &twin::plan::Outage) -> Self {
        Self {
            belongs: Belongs::default(),
            object: (&outage.key).into(),
            duration: if outage.is_lasting { OutageDuration::Lasting } else { OutageDuration::Brief },
            message: outage.message.clone(),
            location: outage.location.as_ref().map(Location::from),
            allowed: false,
        }
    }
}

impl From<&objects::change::Note> for Warning {
    fn from(note: &objects::change::Note) -> Self {
        Self {
            belongs: Belongs::default(),
            id: note.id,
            object: note.object.as_ref().map(Object::from),
            message: note.message.clone(),
            location: note.location.as_ref().map(Location::from),
            origin: note.origin.into(),
        }
    }
}

impl From<&twin::plan::Displaced> for Displaced {
    fn from(pod: &twin::plan::Displaced) -> Self {
        let [namespace, node] = [pod.namespace, pod.node].map(|part| part.as_str());
        Self { namespace, name: pod.name.clone(), node, owner: (&pod.owner).into(), certain: pod.certain }
    }
}
