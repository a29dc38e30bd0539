//! The ReplicaSet controller: which pods it creates, and which it picks to delete.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Birth, Decision, Flock, Member, NO_SLOT, Stage, Unit};
use crate::model::NodeId;
use crate::sim::Picker;

type Batch = SmallVec<[u32; 4]>;
/// Past this many ways to break one tie, a search gives up.
const MOST_BATCHES: usize = 2000;

pub fn births(unit: &Unit, flock: &Flock) -> Vec<(Birth, u32)> {
    let present = flock.count_by_revision(Member::is_active);
    let short = (0..).zip(flock.sizes.iter().zip(present)).filter(|(_, (size, present))| *size > present);
    short.filter_map(|(revision, (size, present))| Some((unit.birth(revision, NO_SLOT)?, size - present))).collect()
}

/// Every batch that a ReplicaSet with too many pods may pick. Age and UID settle ties, and are taken as chance.
pub fn deletions(flock: &Flock, picker: &mut Picker<'_>) -> Vec<Decision> {
    let present = flock.count_by_revision(Member::is_active);
    let mut found = Vec::new();
    for (revision, (size, present)) in
        (0..).zip(flock.sizes.iter().zip(present)).filter(|(_, (size, present))| present > *size)
    {
        let own = (0..).zip(&flock.pods).filter(|(_, pod)| pod.revision == revision && pod.is_active());
        if *size == 0 {
            found.push(Decision::Delete(own.map(|(at, _)| at).collect()));
            continue;
        }
        let mut neighbours = FxHashMap::<NodeId, u32>::with_capacity_and_hasher(flock.pods.len(), Default::default());
        let running = flock.pods.iter().filter(|pod| !pod.is_terminating());
        running.filter_map(Member::host).for_each(|node| *neighbours.entry(node).or_default() += 1);
        let rank = |pod: &Member| {
            let crowd = pod.host().map_or(0, |node| neighbours[&node]);
            (pod.stage != Stage::Pending, pod.stage == Stage::Ready, pod.deletion_cost, Reverse(crowd))
        };
        let mut ranked: Vec<_> = own.map(|(at, pod)| (rank(pod), at)).collect();
        let excess = (present - size) as usize;
        let cutoff = ranked.select_nth_unstable(excess - 1).1.0;
        let with = |wanted| ranked.iter().filter(move |(rank, _)| rank.cmp(&cutoff) == wanted).map(|(_, at)| *at);
        let certain: Batch = with(std::cmp::Ordering::Less).collect();
        let tied: Vec<_> = with(std::cmp::Ordering::Equal).collect();
        found.extend(break_tie(flock, certain, tied, excess, picker).into_iter().map(Decision::Delete));
    }
    found
}

fn break_tie(flock: &Flock, certain: Batch, mut tied: Vec<u32>, size: usize, picker: &mut Picker<'_>) -> Vec<Batch> {
    let pod = |at: u32| &flock.pods[at as usize];
    if picker.is_sampling() {
        picker.keep_away_from_favourite(&mut tied, size - certain.len(), |at| pod(*at).node);
        return vec![certain.into_iter().chain(tied).collect()];
    }
    let likeness = |at: &u32| (pod(*at).node, pod(*at).class, pod(*at).stage, pod(*at).tag);
    tied.sort_by_key(|at| (likeness(at), *at));
    let (mut batches, mut unassigned) = (vec![certain], tied.len());
    for alike in tied.chunk_by(|a, b| likeness(a) == likeness(b)) {
        unassigned -= alike.len();
        let extend = |batch: Batch| {
            let missing = size - batch.len();
            let counts = missing.saturating_sub(unassigned)..=missing.min(alike.len());
            counts.map(move |count| batch.iter().chain(&alike[..count]).copied().collect())
        };
        batches = batches.into_iter().flat_map(extend).collect();
        if batches.len() > MOST_BATCHES {
            picker.is_cut = true;
            batches.truncate(1);
        }
    }
    batches
}
