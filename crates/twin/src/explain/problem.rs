//! A cause in the words of whoever stops the pod, with what is in the way.

use objects::change::Origin;
use objects::{FieldPath, ObjectKey};

use super::causes::{refusal, refused, stopped};
use super::obstacles::obstacles;
use crate::answer::{Cause, Obstacle, Problem};
use crate::cluster::storage::Need;
use crate::cluster::{Store, WorkloadId};
use crate::refusal::Refusal;
use crate::sim::Run;
use crate::words::{list, verb};
use crate::workloads::{self, PodState, Replica, Start};

const BAD_IMAGE: &str = "no image can have this name; if a pipeline fills in the tag, plan with --live-images";

/// The fields of its obstacles are paths from the workload's root.
pub fn problem(run: &mut Run<'_>, id: WorkloadId, cause: Cause) -> Option<Problem> {
    let sim = run.sim;
    let pods = stopped(run, id, cause);
    let mut count = pods.len() as u32;
    let (message, mut obstacles) = match (cause, pods.first()) {
        (Cause::NotApplied, _) => {
            count = sim.load(id);
            (not_applied(run, id), Vec::new())
        }
        (Cause::PodRefused, _) => {
            let missing = refused(run, id);
            count = missing.iter().map(|(_, count)| *count).fold(0, u32::saturating_add);
            let (class, why) = missing.iter().rev().find_map(|(pod, _)| Some((pod.class, refusal(run, id, *pod)?)))?;
            of_refusal(sim.overlay.store_for(class), why)
        }
        (Cause::Unschedulable, Some(pod)) => {
            let diagnosis = sim.scheduler.diagnose(&mut run.placement, pod.applicant());
            let message = diagnosis.message(sim.scheduler, &run.placement, pod.applicant())?;
            (message, obstacles(sim.scheduler, &run.placement, pod.class, &diagnosis))
        }
        (Cause::VolumeAttach, Some(pod)) => held_disk(run, pod)?,
        (Cause::MissingReference, Some(pod)) => {
            let revision = sim.workloads[id].revision(pod.revision);
            let Start::Lacks(lack) = &revision.start else { return None };
            let store = sim.overlay.store_for(revision.class_at(pod.slot).unwrap_or(pod.class));
            let (message, mut obstacles) = of_refusal(store, lack.clone());
            if lack.object.is_none() {
                obstacles[0].message = BAD_IMAGE.to_owned();
            }
            (message, obstacles)
        }
        (Cause::StartRefused, Some(pod)) => {
            let Start::Refused(refusal, why) = &sim.workloads[id].revision(pod.revision).start else { return None };
            let obstacle = Obstacle { message: why.clone(), field: Some(refusal.field.clone()), ..Obstacle::default() };
            (refusal.message.clone(), vec![obstacle])
        }
        (_, pod) => unready(run, id, pod?),
    };
    root_fields(&sim.workloads[id].key, &mut obstacles);
    if cause != Cause::NotApplied
        && let Some(message) = sim.workloads[id].controller.position(run.pods(id))
    {
        obstacles.push(Obstacle { message, ..Obstacle::default() });
    }
    Some(Problem { cause, pods: count, message, obstacles, origin: Origin::Introduced })
}

/// Turns paths from a pod's root into paths from its workload's.
pub fn root_fields(workload: &ObjectKey, obstacles: &mut [Obstacle]) {
    let root = workloads::template_path(workload);
    for field in obstacles.iter_mut().filter_map(|obstacle| obstacle.field.as_mut()) {
        *field = FieldPath([&root.0[..], &field.0[..]].concat());
    }
}

/// The hooks and other workloads that have been applied and keep this workload waiting.
pub fn unfinished_hooks(run: &Run<'_>, id: WorkloadId) -> Vec<WorkloadId> {
    let is_unfinished = |hook: &WorkloadId| {
        let pods = run.pods(*hook);
        pods.lifetime != workloads::Lifetime::NotApplied && !run.sim.workloads[*hook].is_over(pods)
    };
    run.sim.awaited_by(id).iter().copied().filter(is_unfinished).collect()
}

fn not_applied(run: &Run<'_>, id: WorkloadId) -> String {
    let hooks = unfinished_hooks(run, id);
    let names = list(hooks.iter().map(|hook| run.sim.workloads[*hook].key));
    format!("it is never applied, since {names} never {}", verb(hooks.len(), "finishes", "finish"))
}

fn of_refusal(store: &Store<'_>, refusal: Refusal) -> (String, Vec<Obstacle>) {
    let sentence = |object: ObjectKey| match object.kind.as_str() {
        _ if store.deletes(&object) => format!("this change deletes {object}"),
        "Namespace" => format!("{object} enforces that level"),
        _ if store.exists(&object) == Some(false) => format!("{object} does not exist at that point"),
        "Service" => {
            format!("the webhook fails closed, {object} has no ready pod by then, and nothing brings one back")
        }
        "ConfigMap" | "Secret" => format!("{object} lacks that key"),
        _ if refusal.exceeds_quota => format!("{object} has too little left; terminating and surge pods count too"),
        _ => format!("{object} sets that rule"),
    };
    let message =
        refusal.object.map_or_else(|| "the API server accepts the template, but not its pods".to_owned(), sentence);
    (refusal.message, vec![Obstacle { message, field: Some(refusal.field), ..Obstacle::default() }])
}

fn held_disk(run: &Run<'_>, pod: &Replica) -> Option<(String, Vec<Obstacle>)> {
    let overlay = run.sim.overlay;
    let (claim, holder) = run.sim.disk_holder(&run.placement, pod)?;
    let mount = overlay.claims(pod.class).iter().find(|mount| mount.claim == claim)?;
    let volume = if let Need::Bound(volume) = &mount.need { volume.metadata.name } else { claim };
    let holder_name = overlay.pod_name(holder.pod, holder.class);
    let there = overlay.nodes().name(holder.node);
    let here = overlay.nodes().name(pod.node?);
    let state = if run.sim.is_dead(&run.placement, Some(holder.node)) { ", which is unreachable" } else { "" };
    let obstacle = Obstacle {
        message: format!(
            "{holder_name} holds the ReadWriteOnce claim {claim} on {there}{state}, and the new pod goes to {here}"
        ),
        nodes: vec![there],
        pods: vec![holder_name.clone()],
        field: Some(FieldPath::dotted("spec.volumes")),
        location: None,
    };
    let message = format!("Multi-Attach error for volume \"{volume}\" Volume is already used by pod(s) {holder_name}");
    Some((message, vec![obstacle]))
}

fn unready(run: &Run<'_>, id: WorkloadId, pod: &Replica) -> (String, Vec<Obstacle>) {
    let overlay = run.sim.overlay;
    let workload = &run.sim.workloads[id];
    let name = overlay.pod_name(pod.id, pod.class);
    let node = pod.node.map(|node| overlay.nodes().name(node));
    let waiting = |pod: &Replica| {
        overlay.cluster.pod(pod.id).and_then(|pod| pod.waiting).map_or(String::new(), |why| format!(" ({why})"))
    };
    let place = node.map_or(String::new(), |node| format!(" on {node}"));
    let message = match (pod.state, run.sim.is_dead(&run.placement, pod.node)) {
        (PodState::Stuck, true) => format!("{name} stays Terminating{place}, which is unreachable"),
        (PodState::Stuck, false) => format!("{name} is stuck Terminating{place}"),
        (_, true) => format!("{name} is{place}, which is unreachable"),
        _ if overlay.cluster.pod(pod.id).is_some() => format!("{name} is failing{}", waiting(pod)),
        _ => {
            let is_alike = |other: &&Replica| other.revision == pod.revision && other.state == PodState::Failing;
            let siblings = workload.pods.all().iter().filter(is_alike);
            let reason = siblings.clone().next().map(waiting).unwrap_or_default();
            let names = list(siblings.map(|other| overlay.pod_name(other.id, other.class)));
            format!("{name} will fail as {names} did{reason}")
        }
    };
    let consequence = match pod.state {
        PodState::Stuck => workload.controller.waits_for_exit(),
        _ if !workload.keeps(pod) => workload.controller.waits_for_outdated(),
        _ => None,
    };
    let obstacle = Obstacle {
        message: consequence.unwrap_or("nothing here replaces it with a different pod").to_owned(),
        nodes: Vec::from_iter(node),
        pods: vec![name],
        ..Obstacle::default()
    };
    (message, vec![obstacle])
}
