//! A failing run, cut down to what a reader needs: what the workload did last, and who took what it needed.

use rustc_hash::FxHashSet;

use super::causes::{causes, refused, stopped};
use super::problem::unfinished_hooks;
use crate::answer::{Action, Cause, Event};
use crate::cluster::{ClassId, NodeId, PodId, Resident, WorkloadId};
use crate::sim::{Path, Record, Run, Sim};
use crate::workloads::Replica;

/// A run of up to this many events is told whole.
const SHORT: usize = 12;
const MOST_OWN_EVENTS: usize = 12;
const MOST_CULPRITS: usize = 10;
const MOST_NODES: usize = 4;

/// The events that matter, in order, and how many were left out. Where a new pod stops, it comes last.
pub fn story<'a>(sim: &'a Sim<'a>, path: &Path, id: WorkloadId) -> (Vec<Event>, u32) {
    let mut run = sim.retell(path);
    let mut records = run.records.take().unwrap_or_default();
    records.retain(|record| !matches!(record, Record::Step(_)));
    // The story of a workload that is never applied is that of the hook that it waits for.
    let id = unfinished_hooks(&run, id).first().copied().unwrap_or(id);
    // Nothing sends a refused bare pod again, so its story ends there.
    let is_own = |pod: &Replica| sim.overlay.class(pod.class).owner == sim.workloads[id].key;
    let is_its_refusal =
        |record: &Record| matches!(record, Record::Pod { action: Action::Refused, pod, .. } if is_own(pod));
    records.truncate(records.iter().position(is_its_refusal).unwrap_or(records.len()));
    let all = records.len();
    let cause = causes(&run, id).first().copied();
    let stuck = cause.and_then(|cause| stopped(&run, id, cause).first().copied());

    if all > SHORT {
        let culprits = culprits(&mut run, id, cause, stuck.as_ref());
        records = cut(sim, records, id, &culprits, stuck.as_ref());
    }
    if let (Some(Cause::Unschedulable), Some(stuck)) = (cause, stuck) {
        // To create it later would have changed nothing, since it never gets a node.
        let is_its_creation = |record: &Record| is_about(record, stuck.id, Action::Created);
        if let Some(at) = records.iter().position(is_its_creation) {
            records.remove(at);
            records.push(Record::Pod {
                action: Action::Created,
                pod: stuck,
                detail: Some("no node takes it".to_owned()),
            });
        }
    }
    let left_out = (all - records.len()) as u32;
    if let (Some(Cause::PodRefused), Some((pod, _))) = (cause, refused(&run, id).pop()) {
        records.push(Record::Pod { action: Action::Refused, pod: Replica::pending(PodId::PHANTOM, pod), detail: None });
    }
    (records.iter().filter_map(|record| sim.event(record)).collect(), left_out)
}

fn is_about(record: &Record, id: PodId, wanted: Action) -> bool {
    matches!(record, Record::Pod { action, pod, .. } if pod.id == id && *action == wanted)
}

/// The pods that the run has made and that are in the workload's way at its end, the likeliest first.
fn culprits(run: &mut Run<'_>, id: WorkloadId, cause: Option<Cause>, stuck: Option<&Replica>) -> Vec<PodId> {
    let sim = run.sim;
    let mut found = Vec::new();
    match (cause, stuck) {
        (Some(Cause::Unschedulable), Some(pod)) => {
            found = crowding(run, id, pod);
            let related = sim.scheduler.constraints(pod.class).related();
            let mut counted: Vec<_> =
                related.flat_map(|classes| run.placement.pods_of(classes)).map(|pod| pod.pod).collect();
            counted.sort_unstable_by(|a, b| b.cmp(a));
            found.extend(counted.into_iter().filter(|pod| sim.plane.cluster.pod(*pod).is_none()));
        }
        (Some(Cause::VolumeAttach), Some(pod)) => {
            found.extend(sim.disk_holder(&run.placement, pod).map(|(_, holder)| holder.pod));
        }
        (Some(Cause::PodRefused), _) => {
            let quotas = |class: ClassId| sim.plane.quotas.charges(class).all().map(|charge| charge.quota);
            let full: FxHashSet<_> = refused(run, id).iter().flat_map(|(pod, _)| quotas(pod.class)).collect();
            let pods = run.state.sets.iter().flat_map(|set| set.all());
            found.extend(pods.filter(|pod| quotas(pod.class).any(|quota| full.contains(&quota))).map(|pod| pod.id));
            found.retain(|pod| sim.plane.cluster.pod(*pod).is_none());
        }
        _ => {}
    }
    found.truncate(MOST_CULPRITS);
    found
}

/// The newcomers on a few nodes that would take the pod but for them: first those that its own old pods left.
fn crowding(run: &mut Run<'_>, id: WorkloadId, stuck: &Replica) -> Vec<PodId> {
    let sim = run.sim;
    let cluster = sim.plane.cluster;
    let is_newcomer = |pod: &&Resident| {
        pod.pod != PodId::PHANTOM && cluster.census.node_of.get(pod.pod.index()).is_none_or(Option::is_none)
    };
    let left: FxHashSet<NodeId> = sim.workloads[id].pods.all().iter().filter_map(Replica::host).collect();
    let mut nodes = Vec::new();
    for &node in &sim.scheduler.reach(stuck.class).nodes {
        let mut newcomers: Vec<_> = run.placement.residents(node).iter().filter(is_newcomer).copied().collect();
        // The last to come go first, until the pod fits.
        newcomers.sort_unstable_by_key(|pod| std::cmp::Reverse(pod.pod));
        let needed = run.placement.try_out(|placement| {
            newcomers.iter().position(|pod| {
                placement.remove(*pod);
                sim.scheduler.fits_on(placement, stuck.applicant(), node)
            })
        });
        if let (Some(last), true) = (needed, stuck.slot.node().is_none_or(|target| target == node)) {
            newcomers.truncate(last + 1);
            nodes.push((!left.contains(&node), newcomers.len(), node, newcomers));
        }
    }
    nodes.sort_unstable_by_key(|(is_elsewhere, count, node, _)| (*is_elsewhere, *count, *node));
    nodes.into_iter().take(MOST_NODES).flat_map(|(.., pods)| pods).map(|pod| pod.pod).collect()
}

fn cut(
    sim: &Sim<'_>,
    records: Vec<Record>,
    id: WorkloadId,
    culprits: &[PodId],
    stuck: Option<&Replica>,
) -> Vec<Record> {
    let key = sim.workloads[id].key;
    let is_own = |class: ClassId| sim.overlay.class(class).owner == key;
    let mut own_left = MOST_OWN_EVENTS;
    let mut kept = Vec::new();
    for record in records.into_iter().rev() {
        let matters = match &record {
            Record::Pod { pod, .. } if stuck.is_some_and(|stuck| stuck.id == pod.id) => true,
            Record::Pod { action, pod, .. } if culprits.contains(&pod.id) => {
                // With no pod that is stuck, it is quota that they take.
                *action == if stuck.is_some() { Action::Scheduled } else { Action::Created }
            }
            Record::Pod { action, pod, .. } => {
                let moves_room = matches!(action, Action::Scheduled | Action::Terminating | Action::Preempted);
                let is_told = moves_room && is_own(pod.class) && own_left > 0;
                own_left -= usize::from(is_told);
                is_told
            }
            Record::Claim { class, .. } => stuck.is_some_and(|stuck| stuck.class == *class),
            Record::Node { .. } | Record::Step(_) => false,
        };
        if matters {
            kept.push(record);
        }
    }
    kept.reverse();
    kept
}
