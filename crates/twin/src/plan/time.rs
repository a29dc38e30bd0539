//! How long a rollout takes at the very least, and the deadlines that it is bound to miss.

use std::time::Duration;

use objects::FieldPath;
use objects::api::{self, KubeletSpec};
use objects::change::{Change, Note, Origin};
use objects::workload::Kind;
use serde_json::Value;

use super::answer::Verdict;
use super::row::Outcome;
use crate::kubelet;
use crate::words::span;
use crate::workloads::{self, Start};

/// Sets the row's times, and gives the warnings.
pub fn measure(change: &Change, outcome: &mut Outcome<'_>) -> Vec<Note> {
    let Outcome { subject, workload, row, .. } = outcome;
    let edit = subject.edit;
    let rounds = workload.controller.rounds(workload);
    let Some(after) = edit.after.as_ref().filter(|_| rounds.starts > 0 && row.verdict < Verdict::Stalls) else {
        return Vec::new();
    };
    let template = |object| workloads::template_of(&edit.key, object);
    let spec = |object| api::view::<KubeletSpec>(&template(object)["spec"]).unwrap_or_default();
    let seconds = |field: &str| after["spec"][field].as_u64().map(|seconds| seconds.min(u32::MAX.into()) as u32);
    let finishes = workload.revision(workload.newest()).start == Start::Finishes;
    let start = if finishes { 0 } else { kubelet::seconds_to_ready(&spec(after)) };
    let stop = edit.before.as_ref().map_or(0, |before| kubelet::seconds_to_stop(&spec(before)));
    let parts =
        [(rounds.starts, start), (rounds.settlings, seconds("minReadySeconds").unwrap_or(0)), (rounds.stops, stop)];
    row.at_least_seconds = parts
        .into_iter()
        .map(|(times, each)| times.saturating_mul(each))
        .fold(workload.controller.pause_seconds(), u32::saturating_add);

    let mut notes = Vec::new();
    // A Deployment that is only scaled has no deadline. Any pod that gets ready, or begins to stop, is progress.
    let rolls =
        edit.before.as_ref().is_none_or(|before: &Value| !workloads::same_template(template(before), template(after)));
    let (idle, what) = if rounds.stops > 0 && stop > start {
        (stop, "an old pod takes to stop")
    } else {
        (start, "a new pod takes to get ready")
    };
    if let Some(deadline) = seconds("progressDeadlineSeconds")
        .filter(|deadline| rolls && idle > *deadline && Kind::of(&edit.key).is_some_and(Kind::has_sets))
    {
        row.exceeds_progress_deadline = true;
        let message = format!(
            "its progress deadline is {}, less than the {} that {what}, so the rollout is reported as failed",
            span(deadline),
            span(idle)
        );
        notes.push(edit.note(
            "exceeds-deadline",
            message,
            &FieldPath::dotted("spec.progressDeadlineSeconds"),
            Origin::Introduced,
        ));
    }
    let is_late = |timeout: &Duration| {
        workload.awaited_in.is_some() && Duration::from_secs(row.at_least_seconds.into()) > *timeout
    };
    if let Some(timeout) = change.steps[subject.step].timeout.or(change.timeout).filter(is_late) {
        let message = format!(
            "it takes at least {}, and the timeout is {}",
            span(row.at_least_seconds),
            span(timeout.as_secs() as u32)
        );
        notes.push(edit.note("exceeds-deadline", message, &FieldPath::dotted("spec"), Origin::Introduced));
    }
    notes
}
