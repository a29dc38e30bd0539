//! ReplicaSets and ReplicationControllers: which pods they create, and which they pick to delete.

use std::cmp::{Ordering, Reverse};

use objects::api::{self, Labels};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::choice::Chooser;
use crate::cluster::NodeId;
use crate::workloads::builder::{Builder, same_template};
use crate::workloads::pod_set::PodSet;
use crate::workloads::replica::{NewPod, PodState, Replica, Slot};
use crate::workloads::workload::{Controller, Decision, NewPods, Revision, Workload};

pub type Batch = SmallVec<[u32; 4]>;
/// Past this many ways to break one tie, a search gives up.
const MOST_BATCHES: usize = 2000;

/// It keeps the pods that it has, whatever its template becomes.
pub fn build(builder: &mut Builder<'_, '_>, set: &api::Workload) -> Result<Workload, String> {
    let key = builder.order.key;
    let mut pods = builder.plain_replicas();
    let is_changed = builder.live_template().is_some_and(|live| !same_template(live, builder.template()));
    if is_changed && !pods.is_empty() {
        let words = format!("a {} does not replace its pods when its template changes", key.kind);
        builder.holdback = Some(("pods-not-replaced", words));
    }
    let start = builder.judge_start(builder.template(), u16::from(is_changed), &mut pods);
    let revision = builder.revision(builder.admit(Some(key), builder.template(), &Labels::default()), start);
    Ok(sized(builder, revision, set.spec.replicas.unwrap_or(1), pods))
}

/// A deleted workload of any kind: the garbage collector takes its pods, as a ReplicaSet of size zero would.
pub fn emptied(builder: &Builder<'_, '_>) -> Workload {
    sized(builder, Revision::default(), 0, builder.plain_replicas())
}

fn sized(builder: &Builder<'_, '_>, revision: Revision, size: u32, pods: Vec<Replica>) -> Workload {
    let mut pods = PodSet::from_iter(pods);
    pods.sizes = smallvec![size];
    Workload::new(builder.order.key, ReplicaSets, vec![revision], size, pods)
}

/// Keeps each revision at the size that the pod set has for it.
#[derive(Debug)]
pub struct ReplicaSets;

impl Controller for ReplicaSets {
    fn missing(&self, workload: &Workload, pods: &PodSet) -> NewPods {
        short_of(workload, pods, pods.sizes.iter().copied())
    }

    /// Every batch that a ReplicaSet with too many pods may pick. Age and UID settle ties, and are taken as chance.
    fn decisions(&self, _workload: &Workload, pods: &PodSet, chooser: &mut Chooser) -> Vec<Decision> {
        let mut found = Vec::new();
        for (revision, size) in pods.sizes.iter().enumerate() {
            let excess = pods.of_revision(revision).active.saturating_sub(*size) as usize;
            if excess > 0 {
                chooser.charge(2 * pods.all().len());
                found.extend(batches(pods, revision as u16, excess, chooser).into_iter().map(Decision::Delete));
            }
        }
        found
    }

    fn keeps(&self, _workload: &Workload, _pod: &Replica) -> bool {
        true
    }

    fn ranks_pods(&self) -> bool {
        true
    }

    fn arrivals(&self, workload: &Workload) -> NewPods {
        self.missing(workload, &workload.pods)
    }

    fn creations(&self, workload: &Workload) -> Option<Vec<NewPod>> {
        let in_use = (0..).zip(&workload.pods.sizes).filter(|(_, size)| **size > 0);
        in_use.map(|(revision, _)| workload.new_pod(revision, Slot::Any)).collect()
    }

    fn most_in_slot(&self, workload: &Workload) -> u32 {
        workload.pods.sizes.iter().sum()
    }
}

/// The pods that each revision lacks to be of these sizes.
pub fn short_of(workload: &Workload, pods: &PodSet, sizes: impl Iterator<Item = u32>) -> NewPods {
    let mut missing = Vec::new();
    for (revision, size) in sizes.enumerate() {
        let count = size.saturating_sub(pods.of_revision(revision).active);
        if count > 0 {
            missing.extend(workload.new_pod(revision as u16, Slot::Any).map(|pod| (pod, count)));
        }
    }
    missing
}

fn batches(pods: &PodSet, revision: u16, excess: usize, chooser: &mut Chooser) -> Vec<Batch> {
    let own = (0..).zip(pods.all()).filter(|(_, pod)| pod.revision == revision && pod.is_active());
    if excess == pods.of_revision(revision.into()).active as usize {
        return vec![own.map(|(at, _)| at).collect()];
    }
    let mut neighbours = FxHashMap::<NodeId, u32>::with_capacity_and_hasher(pods.all().len(), Default::default());
    for node in pods.all().iter().filter(|pod| !pod.is_terminating()).filter_map(Replica::host) {
        *neighbours.entry(node).or_default() += 1;
    }
    let rank = |pod: &Replica| {
        let crowding = pod.host().map_or(0, |node| neighbours[&node]);
        (pod.state != PodState::Pending, pod.state == PodState::Ready, pod.deletion_cost, Reverse(crowding))
    };
    let mut ranked: Vec<_> = own.map(|(at, pod)| (rank(pod), at)).collect();
    let cutoff = ranked.select_nth_unstable(excess - 1).1.0;
    let with = |wanted| ranked.iter().filter(move |(rank, _)| rank.cmp(&cutoff) == wanted).map(|(_, at)| *at);
    break_tie(pods, with(Ordering::Less).collect(), with(Ordering::Equal).collect(), excess, chooser)
}

/// Every way to fill a batch up to `size` from `tied`, or one in a sample.
pub fn break_tie(pods: &PodSet, certain: Batch, mut tied: Vec<u32>, size: usize, chooser: &mut Chooser) -> Vec<Batch> {
    let pod = |at: u32| &pods.all()[at as usize];
    if chooser.is_sampling() {
        chooser.pick_to_delete(&mut tied, size - certain.len(), |at| pod(*at).node);
        return vec![certain.into_iter().chain(tied).collect()];
    }
    let likeness = |at: &u32| (pod(*at).node, pod(*at).class, pod(*at).state, pod(*at).tag);
    tied.sort_by_key(|at| (likeness(at), *at));
    let mut batches = vec![certain];
    let mut unassigned = tied.len();
    for alike in tied.chunk_by(|a, b| likeness(a) == likeness(b)) {
        unassigned -= alike.len();
        let extend = |batch: Batch| {
            let missing = size - batch.len();
            let counts = missing.saturating_sub(unassigned)..=missing.min(alike.len());
            counts.map(move |count| batch.iter().chain(&alike[..count]).copied().collect())
        };
        batches = batches.into_iter().flat_map(extend).collect();
        chooser.charge(batches.len());
        if batches.len() > MOST_BATCHES {
            chooser.is_cut = true;
            batches.truncate(1);
        }
    }
    batches
}
