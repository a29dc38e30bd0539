//! How long a rollout takes at the very least, and the deadlines that it is bound to miss.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use objects::FieldPath;
use objects::api::{self, KubeletSpec};
use objects::change::{Change, Note, Origin};
use objects::workload::Kind;
use serde_json::Value;

use super::answer::Verdict;
use super::row::Outcome;
use crate::cluster::{ClassId, NodeId};
use crate::kubelet;
use crate::scheduler::{Applicant, Reason, Repulsion};
use crate::sim::Sim;
use crate::words::{list, span};
use crate::workloads::{self, Replica, Start};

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

/// When a pod goes, the scheduler tries again those whose own rules it stood against, but not those that *its*
/// anti-affinity kept out. They wait for the sweep.
pub fn slow_retry(sim: &Sim<'_>, Outcome { subject, workload, row, .. }: &Outcome<'_>) -> Option<Note> {
    let overlay = sim.overlay;
    let (pod, count) = workload.arrivals(overlay).pop().filter(|_| row.verdict < Verdict::Stalls)?;
    let rules = sim.scheduler.constraints(pod.class);
    let own = || rules.pods.repulsions.iter().filter(|rule| rule.term.is_some());
    let is_one_sided = |class: &&ClassId| !own().any(|rule| rule.classes.contains(class));
    if !rules
        .pods
        .repulsions
        .iter()
        .any(|rule| rule.term.is_none() && rule.classes.iter().any(|class| is_one_sided(&class)))
    {
        return None;
    }
    let mut placement = sim.placement();
    let applicant = Applicant { target: pod.slot.node(), ..Applicant::of(pod.class) };
    let diagnosis = sim.scheduler.diagnose(&mut placement, applicant);
    let is_exclusive = own().any(|rule| rule.classes.contains(&pod.class));
    // A victim goes like any other pod, and may be one that has yet to come.
    let is_outranked = |class: &ClassId| {
        sim.may_preempt(pod.class) && overlay.class(*class).priority < overlay.class(pod.class).priority
    };
    let hooks = sim.ids().find(|id| sim.workloads[*id].key == row.key).map(|id| sim.awaited_by(id)).unwrap_or_default();
    let others = sim.ids().filter(|id| !(hooks.contains(id) && sim.workloads[*id].runs_to_end()));
    let mut coming: Vec<_> =
        others.flat_map(|id| &sim.arrivals[id]).map(|(other, count)| (other.class, *count)).collect();
    let mut open = diagnosis.fitting.clone();
    coming.retain(|(class, count)| {
        is_outranked(class)
            && is_one_sided(&class)
            && shut_most(sim, &rules.pods.repulsions, (*class, *count), &mut open)
    });
    if open.len() >= if is_exclusive { count as usize } else { 1 } {
        return None;
    }
    let leaves = |class: &&ClassId| {
        let goes = |holder: &workloads::Workload, pod: &Replica| {
            pod.class == **class && (pod.is_terminating() || !holder.keeps(pod) || holder.desired == 0)
        };
        let has_to_go = diagnosis.fitting.is_empty() && is_outranked(class);
        has_to_go || sim.workloads.iter().any(|holder| holder.pods.all().iter().any(|pod| goes(holder, pod)))
    };
    let mut in_the_way: Vec<_> = diagnosis
        .refused()
        .iter()
        .filter_map(|(_, reason)| if let Reason::ExistingAntiAffinity(at) = reason { Some(*at) } else { None })
        .collect();
    in_the_way.sort_unstable();
    in_the_way.dedup();
    let classes = in_the_way.into_iter().flat_map(|at| &rules.pods.repulsions[at].classes);
    let going = classes.filter(is_one_sided).filter(leaves).chain(coming.iter().map(|(class, _)| class));
    let owners: BTreeSet<_> = going.map(|class| overlay.class(*class).owner).collect();
    let message = format!(
        "the anti-affinity of {} keeps its pod out, and when those pods go the scheduler may not try it again for five minutes",
        list(&owners)
    );
    (!owners.is_empty())
        .then(|| subject.edit.note("slow-retry", message, &workloads::template_path(&row.key), Origin::Introduced))
}

/// Takes from `open` as many nodes as these pods can shut by their anti-affinity. False if they can reach none.
fn shut_most(sim: &Sim<'_>, rules: &[Repulsion], (class, count): (ClassId, u32), open: &mut Vec<NodeId>) -> bool {
    let before = open.len();
    for Repulsion { topology, .. } in rules.iter().filter(|rule| rule.classes.contains(&class)) {
        let reach = &sim.scheduler.reach(class).nodes;
        let mut sizes: BTreeMap<_, usize> =
            reach.iter().filter_map(|node| Some((topology.domain(*node)?, 0))).collect();
        for domain in open.iter().filter_map(|node| topology.domain(*node)) {
            sizes.entry(domain).and_modify(|size| *size += 1);
        }
        let mut largest: Vec<_> = sizes.into_iter().collect();
        largest.sort_by_key(|(_, size)| Reverse(*size));
        let shut: BTreeSet<_> = largest.into_iter().take(count as usize).map(|(domain, _)| domain).collect();
        open.retain(|node| topology.domain(*node).is_none_or(|domain| !shut.contains(&domain)));
    }
    open.len() < before
}
