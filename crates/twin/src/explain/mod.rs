//! Why a workload's pods have stopped, at the end of a run.

mod obstacles;

use objects::FieldPath;
use objects::change::Origin;

pub use obstacles::{amount, obstacles};

use crate::admission::Refusal;
use crate::answer::{Cause, Obstacle, Problem};
use crate::controllers::{Birth, Controller, Decision, Member, Stage, Start};
use crate::scheduler::{self, Applicant};
use crate::sim::{Picker, Run};
use crate::{units, words};

/// The pods that a unit is trying to create, all of which are refused once a run has ended.
pub fn refused(run: &Run<'_, '_>, unit: usize) -> Vec<(Birth, u32)> {
    let (held, flock) = (&run.sim.units[unit], &run.state.flocks[unit]);
    let mut births = held.births(flock);
    if matches!(held.controller, Controller::DaemonSet(_)) {
        let surged = held.decisions(flock, &mut Picker::default()).into_iter();
        births.extend(
            surged.filter_map(|decision| if let Decision::Create(birth) = decision { Some((birth, 1)) } else { None }),
        );
    }
    births
}

const BAD_IMAGE: &str = "no image can have this name; if a pipeline fills in the tag, plan with --live-images";

fn cause_of(run: &Run<'_, '_>, unit: usize, pod: &Member) -> Option<Cause> {
    let held = &run.sim.units[unit];
    let lacks = matches!(held.revision(pod.revision).start, Start::Lacks(_));
    match (pod.stage, &held.controller) {
        (Stage::Pending, _) => Some(Cause::Unschedulable),
        (Stage::Starting, _) if run.sim.disk_holder(run.board, pod).is_some() => Some(Cause::VolumeAttach),
        (Stage::Failing, _) if lacks => Some(Cause::MissingReference),
        (Stage::Stuck, Controller::Deployment(deployment)) if !deployment.recreates => None,
        (Stage::Stuck, Controller::Keeper) => None,
        (Stage::Starting | Stage::Failing | Stage::Stuck, _) => Some(Cause::UnreadyPod),
        _ => None,
    }
}

/// A pod that is failing already is the cause only when there is no other.
pub fn causes(run: &Run<'_, '_>, unit: usize) -> Vec<Cause> {
    let of_pods = run.state.flocks[unit].pods.iter().filter_map(|pod| cause_of(run, unit, pod));
    let mut causes: Vec<_> = of_pods.chain((!refused(run, unit).is_empty()).then_some(Cause::PodRefused)).collect();
    causes.sort_unstable();
    causes.dedup();
    if causes.len() > 1 {
        causes.retain(|cause| *cause != Cause::UnreadyPod);
    }
    causes
}

/// The pods that stop for this cause, those of the newest revision first.
pub fn stopped(run: &Run<'_, '_>, unit: usize, cause: Cause) -> Vec<Member> {
    let all = run.state.flocks[unit].pods.iter().filter(|pod| cause_of(run, unit, pod) == Some(cause));
    let mut pods: Vec<_> = all.copied().collect();
    pods.sort_by_key(|pod| pod.revision != run.sim.units[unit].newest());
    pods
}

pub fn refusal(run: &Run<'_, '_>, unit: usize, birth: Birth) -> Option<Refusal> {
    let (scene, by_admission) = (run.sim.scene, &run.sim.units[unit].revision(birth.revision).refusal);
    by_admission.clone().or_else(|| run.state.ledger.refusal(scene.class(birth.class), scene.charges(birth.class)))
}

/// The fields of its obstacles are paths from the workload's root.
pub fn problem(run: &mut Run<'_, '_>, unit: usize, cause: Cause) -> Option<Problem> {
    let pods = stopped(run, unit, cause);
    let mut count = pods.len() as u32;
    let (message, mut obstacles) = match (cause, pods.first()) {
        (Cause::PodRefused, _) => {
            let births = refused(run, unit);
            count = births.iter().map(|(_, count)| *count).fold(0, u32::saturating_add);
            of_refusal(run, births.iter().rev().find_map(|(birth, _)| refusal(run, unit, *birth))?)
        }
        (Cause::Unschedulable, Some(pod)) => {
            let (scene, nominees) = (run.sim.scene, run.nominees_besides(pod));
            let applicant =
                Applicant { class: pod.class, target: run.sim.target(pod.class, pod.slot), nominees: &nominees };
            let diagnosis = scheduler::diagnose(scene, run.board, applicant);
            let name = |id, class| run.sim.pod_name(id, class);
            (diagnosis.message(scene, run.board, applicant)?, obstacles(scene, run.board, pod.class, &diagnosis, &name))
        }
        (Cause::VolumeAttach, Some(pod)) => held_disk(run, pod)?,
        (Cause::MissingReference, Some(pod)) => {
            let Start::Lacks(lack) = &run.sim.units[unit].revision(pod.revision).start else { return None };
            let (message, mut obstacles) = of_refusal(run, lack.clone());
            if lack.object.is_none() {
                obstacles[0].message = BAD_IMAGE.to_owned();
            }
            (message, obstacles)
        }
        (_, pod) => unready(run, unit, pod?),
    };
    root_fields(&run.sim.units[unit].key, &mut obstacles);
    Some(Problem { cause, pods: count, message, obstacles, origin: Origin::Introduced })
}

/// Turns paths from a pod's root into paths from its workload's.
pub fn root_fields(workload: &objects::ObjectKey, obstacles: &mut [Obstacle]) {
    let root = units::template_path(workload);
    for field in obstacles.iter_mut().filter_map(|obstacle| obstacle.field.as_mut()) {
        *field = FieldPath([&root.0[..], &field.0[..]].concat());
    }
}

fn of_refusal(run: &Run<'_, '_>, Refusal { message, field, object }: Refusal) -> (String, Vec<Obstacle>) {
    let world = &run.sim.scene.world;
    let sentence = |object: objects::ObjectKey| match object.kind.as_str() {
        _ if world.deletes(&object) => format!("this change deletes {object}"),
        _ if world.exists(&object) == Some(false) && object.kind != "Namespace" => {
            format!("{object} does not exist at that point")
        }
        "ConfigMap" | "Secret" => format!("{object} lacks that key"),
        "Namespace" => format!("{object} enforces that level"),
        "ResourceQuota" if message.contains("exceeded") => {
            format!("{object} has too little left; terminating and surge pods count too")
        }
        _ => format!("{object} sets that rule"),
    };
    let sentence = object.map_or_else(|| "the API server accepts the template, but not its pods".to_owned(), sentence);
    (message, vec![Obstacle { message: sentence, field: Some(field), ..Obstacle::default() }])
}

fn held_disk(run: &Run<'_, '_>, pod: &Member) -> Option<(String, Vec<Obstacle>)> {
    let (sim, (claim, holder)) = (run.sim, run.sim.disk_holder(run.board, pod)?);
    let mount = sim.scene.mounts(pod.class).claims.iter().find(|mount| mount.claim == claim)?;
    let volume = if let scheduler::Need::Bound(volume) = &mount.need { volume.metadata.name } else { claim };
    let (holder_name, there) = (sim.pod_name(holder.pod, holder.class), sim.scene.nodes().name(holder.node)?);
    let state = if sim.is_dead(run.board, holder.node) { ", which is unreachable" } else { "" };
    let obstacle = Obstacle {
        message: format!(
            "{holder_name} holds the ReadWriteOnce claim {claim} on {there}{state}, and the new pod goes to {}",
            sim.scene.nodes().name(pod.node)?
        ),
        nodes: vec![there],
        pods: vec![holder_name],
        field: Some(FieldPath::dotted("spec.volumes")),
        location: None,
    };
    Some((
        format!("Multi-Attach error for volume \"{volume}\" Volume is already used by pod(s) {holder_name}"),
        vec![obstacle],
    ))
}

fn unready(run: &Run<'_, '_>, unit: usize, pod: &Member) -> (String, Vec<Obstacle>) {
    let (sim, held) = (run.sim, &run.sim.units[unit]);
    let (name, node) = (sim.pod_name(pod.id, pod.class), sim.scene.nodes().name(pod.node));
    let waiting = |pod: &Member| {
        sim.scene.twin.pod(pod.id).and_then(|pod| pod.waiting).map_or(String::new(), |why| format!(" ({why})"))
    };
    let place = node.map_or(String::new(), |node| format!(" on {node}"));
    let message = match (pod.stage, sim.is_dead(run.board, pod.node)) {
        (Stage::Stuck, true) => format!("{name} stays Terminating{place}, which is unreachable"),
        (Stage::Stuck, false) => format!("{name} is stuck Terminating{place}"),
        (_, true) => format!("{name} is{place}, which is unreachable"),
        _ if sim.scene.twin.pod(pod.id).is_some() => format!("{name} is failing{}", waiting(pod)),
        _ => {
            let siblings =
                held.flock.pods.iter().filter(|other| other.revision == pod.revision && other.stage == Stage::Failing);
            let reason = siblings.clone().next().map(waiting).unwrap_or_default();
            format!(
                "{name} will fail as {} did{reason}",
                words::list(siblings.map(|other| sim.pod_name(other.id, other.class)))
            )
        }
    };
    let consequence = match (&held.controller, pod.stage) {
        (Controller::StatefulSet(_), Stage::Stuck) => "a StatefulSet does not replace a pod until it is gone",
        (Controller::DaemonSet(_), Stage::Stuck) => "that node uses up the DaemonSet's maxUnavailable",
        (_, Stage::Stuck) => "Recreate waits until every old pod is gone",
        (Controller::StatefulSet(_), _) if !held.keeps(pod) => {
            "an ordered StatefulSet waits for it to be ready, even with a fixed template"
        }
        _ => "nothing here replaces it with a different pod",
    };
    (
        message,
        vec![Obstacle {
            message: consequence.to_owned(),
            nodes: Vec::from_iter(node),
            pods: vec![name],
            ..Obstacle::default()
        }],
    )
}
