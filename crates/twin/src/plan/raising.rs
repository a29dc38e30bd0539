//! Puts the plan of a lowered change in terms of the resources that were written.

use objects::apply::json::entries;
use objects::change::Edit;
use objects::{FieldPath, ObjectKey};

use super::answer::{EditKind, Plan, Verdict, WorkloadPlan};
use super::row;
use crate::answer::{Remedy, RemedyAction};
use crate::cluster::Cluster;
use crate::lowering::{Lowered, Made};

pub fn raise(cluster: &Cluster, lowered: &Lowered<'_>, plan: &mut Plan) {
    let made = |key: ObjectKey| lowered.made.iter().find(|made| made.key == key && !made.operator.has_template);
    // Further shards keep the names of their StatefulSets, so that no two rows have one name.
    let named = |key: ObjectKey| made(key).filter(|made| made.is_first).map_or(key, |made| made.resource.key);
    for row in &mut plan.workloads {
        if let Some(made) = made(row.key) {
            raise_row(row, made);
        }
        row.key = named(row.key);
        // A template that it only refers to is not there to edit.
        let refers = |made: &Made| {
            made.operator.has_template && made.resource.after.as_ref().and_then(made.operator.source).is_some()
        };
        if lowered.made.iter().any(|made| made.key == row.key && refers(made)) {
            let template = FieldPath::dotted("spec.template");
            let is_in_template = |action: &RemedyAction| matches!(action, RemedyAction::SetField { field, .. } if field.0.starts_with(&template.0));
            row.remedies.retain(|remedy| !remedy.actions.iter().any(is_in_template));
        }
    }
    // Nobody can give a hook to a container that an operator writes.
    plan.notes.retain(|note| note.id != "no-prestop" || note.object.and_then(made).is_none());
    for note in &mut plan.notes {
        note.object = note.object.map(named);
    }
    for (step, edit, why) in &lowered.unknown {
        let row = row::unknown(cluster, edit, why.clone());
        let at = plan.workloads.partition_point(|other| other.step <= *step);
        plan.workloads.insert(at, WorkloadPlan { step: *step, hook: lowered.change.steps[*step].hook.clone(), ..row });
        plan.verdict = plan.verdict.max(Verdict::Unknown);
    }
}

fn raise_row(row: &mut WorkloadPlan, made: &Made) {
    for obstacle in row.problems.iter_mut().flat_map(|problem| &mut problem.obstacles) {
        obstacle.field = obstacle.field.as_ref().and_then(|field| made.operator.own_field(field));
    }
    row.remedies.retain_mut(|remedy| raise_remedy(remedy, made).is_some());

    // The settings that no template shows are in an annotation of it.
    let restarts = row.changes.iter().any(|phrase| phrase == "pod annotations");
    row.changes
        .retain(|phrase| !["pod annotations", "instanceClaims", "imageName", "instances"].contains(&phrase.as_str()));
    if row.changes.is_empty() && matches!(row.edit, EditKind::Changed | EditKind::Unchanged) {
        row.changes = changed_fields(&made.resource);
        if row.changes.is_empty() && restarts {
            row.changes.push("settings".to_owned());
        }
        row.edit = if row.changes.is_empty() { row.edit } else { EditKind::Changed };
    }
}

fn changed_fields(edit: &Edit) -> Vec<String> {
    let (Some(before), Some(after)) = (&edit.before, &edit.after) else { return Vec::new() };
    let keys = entries(&before["spec"]).chain(entries(&after["spec"])).map(|(key, _)| key);
    let mut changed: Vec<_> = keys.filter(|key| before["spec"][*key] != after["spec"][*key]).cloned().collect();
    changed.sort();
    changed.dedup();
    changed
}

/// `None` unless each field that it sets has its place in the resource as it is written.
fn raise_remedy(remedy: &mut Remedy, made: &Made) -> Option<()> {
    for action in &mut remedy.actions {
        if let RemedyAction::SetField { object, field, .. } = action
            && *object == made.key
        {
            *field = made.operator.own_field(field)?;
            *object = made.resource.key;
            FieldPath(field.0.split_last()?.1.to_vec()).get(made.resource.after.as_ref()?)?;
        }
    }
    Some(())
}
