//! A workload's pods at one moment of a run.

use super::Sizes;
use crate::model::{ClassId, NO_NODE, NodeId, PodId, Resident, Standing};

pub const NO_SLOT: u32 = NO_NODE;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Stage {
    Pending,
    /// Bound, and not yet ready.
    Starting,
    Failing,
    Ready,
    Terminating,
    /// Terminating, and never gone.
    Stuck,
}

/// A pod to be created.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Birth {
    pub class: ClassId,
    pub revision: u16,
    /// A StatefulSet's ordinal, a daemon's node, or [`NO_SLOT`].
    pub slot: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Member {
    pub id: PodId,
    pub class: ClassId,
    pub revision: u16,
    pub slot: u32,
    pub stage: Stage,
    /// Its controller has chosen to delete it, and the API server does not have the request yet.
    pub is_doomed: bool,
    /// Where it is bound, or, while it is pending, where it has preempted.
    pub node: NodeId,
    pub deletion_cost: i32,
    /// Shared by the pods that the snapshot has and a search cannot tell apart; 0 for a new pod.
    pub tag: u32,
}

impl Member {
    pub fn pending(id: PodId, Birth { class, revision, slot }: Birth) -> Self {
        Self {
            id,
            class,
            revision,
            slot,
            stage: Stage::Pending,
            is_doomed: false,
            node: NO_NODE,
            deletion_cost: 0,
            tag: 0,
        }
    }

    pub fn birth(&self) -> Birth {
        Birth { class: self.class, revision: self.revision, slot: self.slot }
    }

    pub fn is_terminating(&self) -> bool {
        self.stage >= Stage::Terminating
    }

    pub fn is_active(&self) -> bool {
        !self.is_terminating() && !self.is_doomed
    }

    /// The node that it takes up room on.
    pub fn host(&self) -> Option<NodeId> {
        (self.stage != Stage::Pending && self.node != NO_NODE).then_some(self.node)
    }

    pub fn resident(&self) -> Option<Resident> {
        let standing = match self.stage {
            Stage::Pending | Stage::Starting => Standing::Starting,
            Stage::Ready => Standing::Ready,
            Stage::Failing => Standing::Unready,
            Stage::Terminating | Stage::Stuck => Standing::Terminating,
        };
        Some(Resident { pod: self.id, class: self.class, node: self.host()?, standing })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Flock {
    /// Sorted by slot.
    pub pods: Vec<Member>,
    /// By revision, the replicas that each ReplicaSet is set to.
    pub sizes: Sizes,
    /// How many of its ready pods a Deployment has not counted yet, which stands for how slowly they start.
    pub unseen: u32,
    pub owed: Vec<Birth>,
    /// The fewest that have served at any moment so far.
    pub fewest: u32,
}

impl Flock {
    pub fn insert(&mut self, pod: Member) -> usize {
        let at = self.pods.partition_point(|other| other.slot <= pod.slot);
        self.pods.insert(at, pod);
        at
    }

    pub fn active(&self) -> impl Iterator<Item = &Member> + Clone {
        self.pods.iter().filter(|pod| pod.is_active())
    }

    pub fn ready(&self) -> u32 {
        self.pods.iter().filter(|pod| pod.stage == Stage::Ready).count() as u32
    }

    /// The pods in each of these ascending slots, with the place of the first.
    pub fn by_slot(&self, slots: impl Iterator<Item = u32>) -> impl Iterator<Item = (u32, usize, &[Member])> {
        let mut next = 0;
        slots.map(move |slot| {
            let start = next + self.pods[next..].iter().take_while(|pod| pod.slot < slot).count();
            next = start + self.pods[start..].iter().take_while(|pod| pod.slot == slot).count();
            (slot, start, &self.pods[start..next])
        })
    }

    /// By revision, how many pods pass the test.
    pub fn count_by_revision(&self, counts: impl Fn(&Member) -> bool) -> Sizes {
        let mut totals = Sizes::from_elem(0, self.sizes.len());
        for alike in self.pods.chunk_by(|a, b| a.revision == b.revision) {
            totals[alike[0].revision as usize] += alike.iter().filter(|pod| counts(pod)).count() as u32;
        }
        totals
    }
}
