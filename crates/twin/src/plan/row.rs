//! What the proof and the runs say of one workload.

use std::collections::BTreeMap;

use objects::change::{Edit, Origin};
use objects::workload::Kind;

use super::answer::{EditKind, ReplacedPod, Verdict, WorkloadPlan};
use super::skew::{Skew, worst_skew};
use super::{changes, lost_claims};
use crate::admission::Injection;
use crate::answer::{Cause, Ending, Evidence, Span};
use crate::cluster::{Cluster, WorkloadId};
use crate::explain;
use crate::explore::{Findings, Group, Guide, Survey, WorkloadFindings};
use crate::remedies::Lead;
use crate::state_loss::state_loss;
use crate::workloads::{self, PodState, Workload};

/// A workload that the change names, and that the plan has a row for.
pub struct Subject<'a> {
    pub step: usize,
    pub edit: &'a Edit,
    pub injection: Injection,
    pub holdback: Option<(&'static str, String)>,
    /// The live workload of its name is deleted first, with its pods.
    pub retires: bool,
}

/// A group, and what came of it.
pub struct Explored<'a> {
    pub group: &'a Group<'a>,
    pub survey: Survey,
    pub findings: Findings,
}

/// A simulated workload, and all that is known of it.
pub struct Outcome<'a> {
    pub subject: &'a Subject<'a>,
    pub workload: &'a Workload,
    pub found: &'a WorkloadFindings,
    pub row: WorkloadPlan,
    pub lead: Lead,
    /// A hard spread constraint that it can end up breaking.
    pub skew: Option<Skew>,
}

impl<'a> Outcome<'a> {
    /// Without `is_told`, no failing run is kept for a reader or a remedy.
    pub fn of(part: &'a Explored<'a>, id: WorkloadId, subject: &'a Subject<'a>, is_told: bool) -> Self {
        let sim = &part.group.sim;
        let found = &part.findings.workloads[id];
        let (row, mut lead) = read(part, id, subject, is_told);
        let skew = worst_skew(sim, &part.survey, found, id);
        lead.skew = skew.as_ref().map(|skew| skew.constraint);
        Self { subject, workload: &sim.workloads[id], found, row, lead, skew }
    }

    /// For a workload whose rendering may differ from what helm will apply: any of its pods may go, or none.
    pub fn may_restart(&mut self, cluster: &Cluster) {
        let row = &mut self.row;
        row.pods_removed.max += row.kept.len() as u32;
        let kept = cluster.live_pods_of(&row.key).filter(|(_, pod)| row.kept.contains(&pod.metadata.name));
        row.replaced.extend(kept.map(|(_, pod)| ReplacedPod {
            name: pod.metadata.name.clone(),
            node: pod.node,
            certain: false,
        }));
        row.kept.clear();
    }
}

/// As if nothing of it moved.
pub fn at_rest(cluster: &Cluster, edit: &Edit) -> WorkloadPlan {
    unmoved(cluster, edit, changes::of(edit))
}

fn unmoved(cluster: &Cluster, edit: &Edit, (kind, changes): (EditKind, Vec<String>)) -> WorkloadPlan {
    let pods = cluster.live_pods_of(&edit.key).filter(|(_, pod)| !pod.is_terminating());
    let serving = pods.clone().filter(|(_, pod)| pod.is_serving()).count() as u32;
    let zones = cluster.nodes.zones();
    let mut spread = Ending::new();
    for zone in pods.clone().filter_map(|(id, _)| zones.domain(cluster.census.node_of[id]?)) {
        *spread.entry(zones.values[zone]).or_default() += 1;
    }
    WorkloadPlan {
        key: edit.key,
        step: 0,
        hook: None,
        verdict: Verdict::Lands,
        evidence: Evidence::Proved,
        odds: None,
        causes: Vec::new(),
        at_least_seconds: 0,
        exceeds_progress_deadline: false,
        edit: kind,
        changes,
        desired: pods.clone().count() as u32,
        pods_removed: Span::default(),
        replaced: Vec::new(),
        kept: pods.map(|(_, pod)| pod.metadata.name.clone()).collect(),
        serving_now: serving,
        min_serving: serving,
        state_loss: Vec::new(),
        lost_claims: Vec::new(),
        spread: BTreeMap::from([(zones.key, vec![spread])]),
        spread_complete: true,
        problems: Vec::new(),
        unknowns: Vec::new(),
        failing_run: Vec::new(),
        events_left_out: 0,
        remedies: Vec::new(),
    }
}

/// A workload whose controller is outside the model, and so may do anything to its pods.
pub fn unknown(cluster: &Cluster, edit: &Edit, why: String) -> WorkloadPlan {
    let mut row = at_rest(cluster, edit);
    row.pods_removed.max = row.kept.len() as u32;
    row.kept.clear();
    doubt(&mut row, vec![why]);
    row
}

fn doubt(row: &mut WorkloadPlan, unknowns: Vec<String>) {
    row.verdict = row.verdict.max(Verdict::Unknown);
    row.unknowns = unknowns;
    row.spread_complete = false;
    for endings in row.spread.values_mut() {
        endings.clear();
    }
}

pub fn verdict(found: &WorkloadFindings) -> Verdict {
    match (found.stalls.is_empty(), found.completes) {
        (true, _) => Verdict::Lands,
        (false, true) => Verdict::MayStall,
        (false, false) => Verdict::Stalls,
    }
}

fn read(part: &Explored<'_>, id: WorkloadId, subject: &Subject<'_>, is_told: bool) -> (WorkloadPlan, Lead) {
    let Explored { group, survey, findings } = part;
    let sim = &group.sim;
    let cluster = sim.plane.cluster;
    let workload = &sim.workloads[id];
    let found = &findings.workloads[id];
    if findings.runs == 0 && !found.is_proved_to_complete {
        let row = unknown(cluster, subject.edit, "a rollout this large, which is not simulated".to_owned());
        return (WorkloadPlan { evidence: Evidence::Sampled, ..row }, Lead::default());
    }
    let mut row = WorkloadPlan {
        verdict: verdict(found),
        evidence: found.evidence,
        odds: (found.evidence != Evidence::Proved && found.odds.runs > 0).then_some(found.odds),
        desired: workload.desired,
        lost_claims: lost_claims::of(cluster, subject.edit, workload),
        ..unmoved(
            cluster,
            subject.edit,
            if is_told { changes::of(subject.edit) } else { changes::roughly(subject.edit) },
        )
    };
    row.min_serving = found.fewest.map_or(row.serving_now, |fewest| fewest.min.min(row.serving_now));
    list_pods(cluster, workload, &survey.tags[id], found, &mut row);
    if subject.retires && !workload.runs_to_end() {
        list_retired_pods(cluster, found, &mut row);
    }

    for ((topology, _), endings) in survey.topologies[id].iter().zip(&found.endings) {
        let named = |(_, counts): &(_, Vec<(u32, u32)>)| {
            counts.iter().map(|(domain, count)| (topology.values[*domain as usize], *count)).collect()
        };
        row.spread.insert(topology.key, endings.seen.iter().map(named).collect());
    }
    let is_still = !sim.is_moving(id) && findings.preempted.is_empty();
    row.spread_complete = (findings.is_complete || is_still) && !found.endings.iter().any(|endings| endings.is_cut);

    let outside =
        sim.arrivals[id].iter().filter_map(|(pod, _)| sim.scheduler.constraints(pod.class).outside_model.clone());
    let mut unknowns: Vec<_> = outside.collect();
    unknowns.dedup();
    if !unknowns.is_empty() {
        doubt(&mut row, unknowns);
    }

    let mut lead = Lead { searched: findings.searched, sampled: findings.sampled, ..Lead::default() };
    for (cause, path) in &found.stalls {
        let Some(cause) = *cause else { continue };
        let mut run = sim.replay(path);
        lead.follow(&mut run, id, cause);
        row.causes.push(cause);
        row.problems.extend(explain::problem(&mut run, id, cause));
    }
    for problem in &mut row.problems {
        problem.origin = origin(workload, subject.edit, row.edit, problem.cause);
        for obstacle in &mut problem.obstacles {
            obstacle.location = obstacle.field.as_ref().and_then(|field| subject.edit.source.locate(field));
        }
    }
    if let (true, Some(path)) = (is_told, found.stalls.values().min_by_key(|path| path.moves.len())) {
        lead.failing_run = Some(Guide::of(sim, path));
        if row.verdict == Verdict::MayStall {
            (row.failing_run, row.events_left_out) = explain::story(sim, path, id);
        }
    }
    (row, lead)
}

fn list_pods(cluster: &Cluster, workload: &Workload, tags: &[u32], found: &WorkloadFindings, row: &mut WorkloadPlan) {
    let active = || workload.pods.all().iter().zip(tags).filter(|(pod, _)| pod.is_active());
    let mut alike = vec![0; found.left.len()];
    for (_, tag) in active() {
        alike[*tag as usize] += 1;
    }
    // A Job's pods finish, which is not being replaced.
    let finishes = Kind::of(&workload.key).is_some_and(Kind::is_batch) && row.edit != EditKind::Deleted;
    row.kept.clear();
    for (pod, tag) in active() {
        let Some(live) = cluster.pod(pod.id) else { continue };
        let all = alike[*tag as usize];
        // With no run to go by, the strategy says.
        let left = found.left[*tag as usize].unwrap_or(Span::exactly(if workload.keeps(pod) { all } else { 0 }));
        if left.min == all {
            row.kept.push(live.metadata.name.clone());
        } else if !finishes {
            if live.node.is_some() && row.replaced.iter().all(|earlier| earlier.node.is_none()) {
                row.state_loss = state_loss(cluster, cluster.class_of(pod.id), Some(live));
            }
            row.replaced.push(ReplacedPod {
                name: live.metadata.name.clone(),
                node: live.node,
                certain: left.max == 0,
            });
        }
    }
    if !finishes {
        row.pods_removed = found.removed.unwrap_or(Span::exactly(row.replaced.len() as u32));
    }
}

/// All the present pods go, in every run that gets as far as its step.
fn list_retired_pods(cluster: &Cluster, found: &WorkloadFindings, row: &mut WorkloadPlan) {
    let certain = !found.stalls.contains_key(&Some(Cause::NotApplied));
    let pods = cluster.live_pods_of(&row.key).filter(|(_, pod)| pod.is_active());
    if !certain && !found.completes && found.stalls.len() == 1 {
        return;
    }
    if let Some((id, pod)) = pods.clone().find(|(_, pod)| pod.node.is_some()) {
        row.state_loss = state_loss(cluster, cluster.class_of(id), Some(pod));
    }
    row.replaced =
        pods.map(|(_, pod)| ReplacedPod { name: pod.metadata.name.clone(), node: pod.node, certain }).collect();
    let all = row.replaced.len() as u32;
    row.pods_removed = Span { min: if certain { all } else { 0 }, max: all };
    row.edit = EditKind::Changed;
    row.changes.push("deleted and created again".to_owned());
}

/// A problem was there before when its pods are stopped in that way now, and the change gives them no new template.
fn origin(workload: &Workload, edit: &Edit, kind: EditKind, cause: Cause) -> Origin {
    let template = |object| workloads::template_of(&edit.key, object);
    let both = edit.before.as_ref().zip(edit.after.as_ref());
    let is_same = both.is_some_and(|(before, after)| workloads::same_template(template(before), template(after)));
    let has = |state| workload.pods.count(state) > 0;
    let was_there = match cause {
        Cause::UnreadyPod => true,
        Cause::Unschedulable => {
            is_same && (has(PodState::Pending) || (kind == EditKind::Unchanged && !workload.is_at_rest()))
        }
        Cause::VolumeAttach | Cause::MissingReference => is_same && has(PodState::Starting),
        Cause::PodRefused => kind == EditKind::Unchanged,
        Cause::StartRefused => is_same && has(PodState::Failing),
        Cause::NotApplied | Cause::UnboundClaim => false,
    };
    if was_there { edit.as_it_was() } else { Origin::Introduced }
}
