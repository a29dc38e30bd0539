//! From one cluster's plan and apps to the JSON document.

use std::collections::HashMap;

use objects::ObjectKey;
use objects::change::{Change, Edit};
use outcomes::review as found;
use twin::plan::{EditKind, Plan, Verdict};

use super::{App, Deletion, Review, words};
use crate::answer::Object;
use crate::plan::{Belongs, Effect, OtherObject, Report};

/// What one cluster adds to a review.
pub struct Part<'a> {
    /// `None` when it is the only one.
    pub cluster: Option<&'a str>,
    pub plan: &'a Plan,
    pub change: &'a Change,
    pub apps: &'a [found::App],
}

fn takes_data(edit: &Edit) -> bool {
    let holds_data = ["PersistentVolumeClaim", "PersistentVolume", "Namespace", objects::apply::CRD]
        .contains(&edit.key.qualified_kind().as_str());
    holds_data && (edit.after.is_none() || (edit.recreates && edit.before.is_some()))
}

impl Review {
    /// `report` is of the part's plan.
    pub fn new(part: &Part<'_>, mut report: Report, may_go: impl Fn(&ObjectKey) -> bool) -> Self {
        let Part { plan, change, apps, .. } = part;
        let mut owners = HashMap::new();
        // An app's definition is one of its parent's objects, but what is said of it is about the app.
        let by_steps = apps.iter().enumerate().flat_map(|(at, app)| {
            change.steps[app.steps.clone()].iter().flat_map(|step| &step.edits).map(move |edit| (edit.key, at))
        });
        let by_objects = apps.iter().enumerate().flat_map(|(at, app)| app.objects.iter().map(move |key| (*key, at)));
        owners.extend(by_objects.chain(by_steps).map(|(key, at)| (Object::from(&key), at)));
        // One app may delete what another creates.
        let mut deleters = HashMap::new();
        for (at, app) in apps.iter().enumerate() {
            let edits = change.steps[app.steps.clone()].iter().flat_map(|step| &step.edits);
            deleters.extend(edits.filter(|edit| edit.after.is_none()).map(|edit| (Object::from(&edit.key), at)));
        }
        let writer = |row: &OtherObject| {
            deleters.get(&row.object).filter(|_| row.edit == Effect::Deleted).or(owners.get(&row.object)).copied()
        };
        let itself = |object: &Object| apps.iter().position(|app| Object::from(&app.key) == *object);
        let owner = |object: &Object| {
            let is_near = |app: &found::App| {
                !app.steps.is_empty() && app.objects.iter().any(|key| key.namespace == object.namespace)
            };
            owners.get(object).copied().or_else(|| apps.iter().position(is_near))
        };
        let concerns = |object: Option<&Object>| object.and_then(|object| itself(object).or_else(|| owner(object)));
        // An app that does not change has no line, so a refusal of its definition is its parent's.
        let refused = |object: Option<&Object>| {
            concerns(object).map(|at| match object.and_then(|object| owners.get(object)) {
                Some(parent) if apps[at].edit == EditKind::Unchanged => *parent,
                _ => at,
            })
        };
        let belongs = |app: Option<usize>| Belongs {
            app: app.map(|at| format!("{}/{}", apps[at].key.namespace, apps[at].key.name)),
            cluster: part.cluster.map(str::to_owned),
        };
        let of_step = |step: usize| apps.iter().position(|app| app.steps.contains(&step));
        let mut listed = Vec::new();
        for (at, app) in apps.iter().enumerate() {
            let workloads: Vec<_> = report
                .workloads
                .iter()
                .zip(&plan.workloads)
                .filter(|(_, found)| app.steps.contains(&found.step))
                .map(|(row, _)| row)
                .collect();
            let rejection = report.rejections.iter().find(|rejection| refused(rejection.object.as_ref()) == Some(at));
            let floor = if rejection.is_some() {
                Verdict::Rejected
            } else if app.unknowns.is_empty() {
                Verdict::Lands
            } else {
                Verdict::Unknown
            };
            let verdict = workloads.iter().map(|row| row.verdict).fold(floor, Ord::max);
            let objects: Vec<_> = report.objects.iter().filter(|other| writer(other) == Some(at)).collect();
            let will_not_sync = report
                .warnings
                .iter()
                .any(|warning| warning.id == "will-not-sync" && warning.object == Some((&app.key).into()));
            let summary = words::summary(&report, app, &words::Rows { workloads, objects, rejection, will_not_sync });
            let [kind, namespace, name] = [app.key.kind, app.key.namespace, app.key.name].map(|part| part.as_str());
            let (tool, cluster, unknowns) = (app.tool.as_str(), part.cluster.map(str::to_owned), app.unknowns.clone());
            listed.push(App {
                tool,
                kind,
                namespace,
                name,
                cluster,
                edit: app.edit.into(),
                verdict,
                unknowns,
                summary,
            });
            report.warnings.extend(
                app.on_failure
                    .iter()
                    .filter(|_| matches!(verdict, Verdict::MayStall | Verdict::Stalls))
                    .map(Into::into),
            );
        }
        report.verdict = listed
            .iter()
            .filter(|app| app.edit != Effect::Unchanged)
            .map(|app| app.verdict)
            .fold(report.verdict, Ord::max);
        report
            .workloads
            .iter_mut()
            .zip(&plan.workloads)
            .for_each(|(row, found)| row.belongs = belongs(of_step(found.step)));
        report.objects.iter_mut().for_each(|row| row.belongs = belongs(writer(row).or_else(|| owner(&row.object))));
        report.warnings.sort_by_key(|warning| warning.id != "deleted-and-recreated");
        report.rejections.iter_mut().for_each(|row| row.belongs = belongs(refused(row.object.as_ref())));
        report.outages.iter_mut().for_each(|row| row.belongs = belongs(owner(&row.object)));
        report.warnings.iter_mut().for_each(|row| row.belongs = belongs(concerns(row.object.as_ref())));
        report.diff.iter_mut().flatten().for_each(|row| row.belongs = belongs(owner(&row.object)));
        let mut deletions = Vec::new();
        for (at, step) in change.steps.iter().enumerate().filter(|(_, step)| step.hook.is_none()) {
            let deletion = |edit: &Edit| Deletion {
                belongs: belongs(of_step(at)),
                object: (&edit.key).into(),
                allowed: may_go(&edit.key),
            };
            deletions.extend(step.edits.iter().filter(|edit| takes_data(edit)).map(deletion));
        }
        for row in plan.workloads.iter().filter(|row| row.hook.is_none()) {
            let deletion = |key: &ObjectKey| Deletion {
                belongs: belongs(of_step(row.step)),
                object: key.into(),
                allowed: may_go(key),
            };
            deletions.extend(row.lost_claims.iter().map(deletion));
        }
        Self { plan: report, apps: listed, deletions }
    }

    #[must_use]
    pub fn and(mut self, mut other: Self) -> Self {
        self.plan.append(other.plan);
        self.apps.append(&mut other.apps);
        self.deletions.append(&mut other.deletions);
        self
    }

    pub fn grave_deletions(&self) -> impl Iterator<Item = &Deletion> {
        self.deletions.iter().filter(|deletion| !deletion.allowed)
    }
}
