//! What is stuck now, and why. The workloads that are not at rest are planned as a change that edits nothing, so a
//! cause here is the one that `plan` gave. What the cluster reports fills in what the twin cannot see.

mod answer;
mod held_up;
mod reports;
mod rollback;
mod suspect;

use std::collections::BTreeMap;

use objects::ObjectKey;
use objects::api::EVENT;
use objects::change::{Change, Edit, NotChecked};
use objects::config::Config;
use objects::credentials::Known;
use objects::tracking::Tracker;
use objects::workload::{Ending, Kind};

pub use answer::*;
pub use suspect::Scope;

use crate::answer::{Cause, Problem};
use crate::cluster::Overlay;
use crate::explore::Effort;
use crate::plan::setting::Question;
use crate::plan::{self, Plan, Verdict, WorkloadPlan, growth};
use crate::progress::Progress;
use crate::twin::Twin;
use crate::{fit, kubelet, workloads};
use reports::{Testimony, Warnings};
use suspect::Suspect;

/// A rollback is tried for this many of the worst.
const MOST_ROLLBACKS: usize = 12;

/// The ConfigMaps and Secrets that the unsettled workloads of a scope need, for a reader to fetch by name.
pub fn references(twin: &Twin, scope: &Scope) -> Vec<ObjectKey> {
    let all = suspect::workloads(&twin.cluster, scope, &mut Vec::new()).unwrap_or_default();
    let unsettled = all.iter().filter(|suspect| !suspect.is_at_rest());
    let objects = unsettled.filter_map(|suspect| Some((suspect.key, twin.snapshot().get(&suspect.key)?.value())));
    objects.flat_map(|(key, object)| kubelet::needed_objects(key, workloads::template_of(&key, &object))).collect()
}

/// Why one workload is stuck, for an answer about something else. Empty if it is not.
pub fn problems(twin: &Twin, config: &Config, key: ObjectKey) -> Vec<Problem> {
    let options = plan::Options { config: config.clone(), remedies: false };
    // An audit asks this of many workloads.
    let examine = |change: &Change| growth::examine(Question::new(twin, change, Effort::FULL.share(64)), config).plan;
    let found = survey_by(twin, &Scope::One(key), &options, &examine).unwrap_or_default();
    found.stuck().flat_map(|incident| incident.problems.clone()).collect()
}

pub fn survey(twin: &Twin, scope: &Scope, options: &plan::Options, progress: &Progress) -> Result<Survey, String> {
    survey_by(twin, scope, options, &|change| plan::plan_with_progress(twin, change, options, progress))
}

fn survey_by(
    twin: &Twin,
    scope: &Scope,
    options: &plan::Options,
    examine: &dyn Fn(&Change) -> Plan,
) -> Result<Survey, String> {
    let (cluster, header) = (&twin.cluster, &twin.snapshot().header);
    let mut unreadable = Vec::new();
    let mut suspects = suspect::workloads(cluster, scope, &mut unreadable)?;
    let mut survey = Survey { workloads: suspects.len(), now: cluster.census.now, ..Survey::default() };
    // A Job that failed long ago is no incident, unless it is what was asked about.
    let is_named = matches!(scope, Scope::One(_));
    suspects.retain(|suspect| !suspect.is_at_rest() || (is_named && suspect.ending() == Some(Ending::Failed)));

    let running = suspects.iter().filter(|suspect| suspect.live.is_some() && suspect.ending().is_none());
    let objects = running.filter_map(|suspect| Some((suspect.key, twin.snapshot().get(&suspect.key)?.value())));
    let change = Change::of(objects.map(|(key, live)| Edit::new(key, Some(live.clone()), Some(live))).collect());
    let plan = examine(&change);
    let rows: BTreeMap<_, _> = plan.workloads.iter().map(|row| (row.key, row)).collect();

    let overlay = Overlay::unchanged(cluster);
    let mut warnings = BTreeMap::new();
    let mut found = Vec::new();
    for suspect in &suspects {
        let namespace = suspect.key.namespace;
        let warnings = warnings
            .entry(namespace)
            .or_insert_with(|| Warnings::in_namespace(twin.snapshot(), &namespace, &mut unreadable));
        let mut incident = judge(twin, suspect, rows.get(&suspect.key).copied(), &plan, warnings);
        if incident.state == State::Stuck {
            incident.holds_up = held_up::by(&overlay, &cluster.placement(), &suspect.key);
        }
        found.push((suspect, incident));
    }
    found.sort_by_key(|(_, incident)| (incident.state, incident.ready > 0, incident.holds_up.is_empty(), incident.key));
    for (suspect, incident) in found.iter_mut().take(if options.remedies { MOST_ROLLBACKS } else { 0 }) {
        if incident.state == State::Stuck {
            let undo = rollback::remedy(twin, &options.config, suspect, incident, Effort::FULL.share(MOST_ROLLBACKS));
            incident.remedies.extend(undo);
        }
    }
    survey.incidents = found.into_iter().map(|(_, incident)| incident).collect();
    held_up::link(&mut survey.incidents);

    survey.not_checked = plan.not_checked.clone();
    if warnings.keys().any(|namespace| !header.has_all_in(EVENT, namespace)) {
        survey
            .not_checked
            .push(NotChecked { check: "warning events".to_owned(), reason: "they were not read".to_owned() });
    }
    if let Scope::One(key) = scope
        && Kind::of(key).is_none()
    {
        let check = format!("whether {key} has every pod that it asks for");
        survey.not_checked.push(NotChecked { check, reason: "only what its operator has made is read".to_owned() });
    }
    survey.not_checked.extend(
        unreadable.into_iter().map(|reason| NotChecked { check: "an object that cannot be read".to_owned(), reason }),
    );
    Ok(survey)
}

fn judge(twin: &Twin, suspect: &Suspect<'_>, row: Option<&WorkloadPlan>, plan: &Plan, warnings: &Warnings) -> Incident {
    let key = suspect.key;
    let verdict = row.map(|row| row.verdict);
    let testimony = Testimony::of(&twin.cluster, suspect, warnings, verdict == Some(Verdict::NeedsNodes));
    let (mut problems, mut remedies) = row.map(|row| (row.problems.clone(), row.remedies.clone())).unwrap_or_default();
    // That a pod is failing is all that the twin knows of a cause which it does not model.
    let is_told = |problems: &[Problem]| problems.iter().any(|problem| problem.cause != Cause::UnreadyPod);
    let is_reported = match verdict {
        Some(Verdict::Stalls) if !problems.is_empty() => !is_told(&problems) && is_told(&testimony.problems),
        _ => !testimony.problems.is_empty(),
    };
    if is_reported {
        (problems, remedies) = (testimony.problems, Vec::new());
    }
    if is_reported && is_told(&problems) {
        problems.retain(|problem| problem.cause != Cause::UnreadyPod);
    }
    if row.is_none() {
        explain_unplaced(twin, &key, &mut problems);
    }
    let object = twin.snapshot().get(&key).map(|stored| stored.value());
    let known = Known::of(object.clone());
    for problem in &mut problems {
        problem.message = known.hide(&problem.message);
    }
    let state = match verdict {
        _ if is_reported => State::Stuck,
        Some(Verdict::Stalls) => State::Stuck,
        Some(Verdict::MayStall) => State::MayStall,
        Some(Verdict::Lands | Verdict::NeedsNodes) => State::Progressing,
        Some(Verdict::Unknown | Verdict::Rejected) | None => State::Unknown,
    };
    if state > State::MayStall {
        remedies.clear();
    }
    let mut doubts = row.map_or_else(Vec::new, |row| row.unknowns.clone());
    let notes = plan.notes.iter().filter(|note| note.object == Some(key) && note.id == "may-not-start");
    doubts.extend(notes.filter(|_| is_reported || state != State::Stuck).map(|note| note.message.clone()));
    if verdict == Some(Verdict::NeedsNodes) {
        doubts.extend(
            plan.nodes_needed.iter().map(|nodes| format!("the node autoscaler has to add {}", nodes.description)),
        );
    }
    Incident {
        key,
        state,
        desired: suspect.wanted(),
        ready: suspect.pods.iter().filter(|pod| pod.is_serving()).count() as u32,
        pods: suspect.unready().map(|pod| pod.metadata.name.clone()).collect(),
        since: testimony.since,
        problems,
        is_reported,
        reports: testimony.reports,
        doubts,
        holds_up: Vec::new(),
        remedies,
        managed_by: object.as_ref().and_then(Tracker::of_object).map(|tracker| tracker.to_string()),
    }
}

/// The controller of an operator's pods is outside the model, but the scheduler is not.
fn explain_unplaced(twin: &Twin, key: &ObjectKey, problems: &mut [Problem]) {
    let Some(problem) = problems.iter_mut().find(|problem| problem.cause == Cause::Unschedulable) else { return };
    let unplaced =
        fit::of_live(twin, key).unwrap_or_default().into_iter().find_map(|pod| Some((pod.message?, pod.obstacles)));
    if let Some((message, obstacles)) = unplaced {
        (problem.message, problem.obstacles) = (message, obstacles);
    }
}
