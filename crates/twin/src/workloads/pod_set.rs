//! A workload's pods at one moment of a run. It keeps count of them, so that most steps need not walk them.

use smallvec::SmallVec;

use super::replica::{NewPod, PodState, Replica, Slot};

/// By revision.
pub type Sizes = SmallVec<[u32; 4]>;

/// Where a workload's object stands in the change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Lifetime {
    /// Its step is yet to come. Until then, a pod that goes is replaced by one like it.
    #[default]
    NotApplied,
    Applied,
    /// It is a bare pod, and the API server has refused it.
    Refused,
    /// A later step has deleted it.
    Deleted,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    pub all: u32,
    pub active: u32,
    pub ready: u32,
}

#[derive(Debug, Clone, Default)]
pub struct PodSet {
    /// Sorted by slot.
    pods: Vec<Replica>,
    by_revision: SmallVec<[Counts; 3]>,
    by_state: [u32; 6],
    doomed: u32,
    pub lifetime: Lifetime,
    /// The replicas that each ReplicaSet is set to.
    pub sizes: Sizes,
    /// How many stages a Rollout has been through.
    pub stage: u32,
    /// How many of its ready pods a Deployment has not counted yet, which stands for how slowly they start.
    pub unseen: u32,
    /// The pods that are to be created whatever its controller says, each with how many.
    pub owed: Vec<(NewPod, u32)>,
    /// The fewest that have served at any moment so far.
    pub fewest: u32,
}

impl FromIterator<Replica> for PodSet {
    fn from_iter<I: IntoIterator<Item = Replica>>(pods: I) -> Self {
        let mut set = Self::default();
        let mut pods = Vec::from_iter(pods);
        pods.sort_by_key(|pod| pod.slot);
        for pod in &pods {
            set.tally(pod, 1);
        }
        Self { pods, ..set }
    }
}

impl PodSet {
    pub fn all(&self) -> &[Replica] {
        &self.pods
    }

    pub fn active(&self) -> impl Iterator<Item = &Replica> + Clone {
        self.pods.iter().filter(|pod| pod.is_active())
    }

    pub fn count(&self, state: PodState) -> u32 {
        self.by_state[state as usize]
    }

    pub fn ready(&self) -> u32 {
        self.count(PodState::Ready)
    }

    pub fn doomed(&self) -> u32 {
        self.doomed
    }

    pub fn of_revision(&self, revision: usize) -> Counts {
        self.by_revision.get(revision).copied().unwrap_or_default()
    }

    pub fn in_slot(&self, slot: Slot) -> &[Replica] {
        &self.pods[self.pods.partition_point(|pod| pod.slot < slot)..self.pods.partition_point(|pod| pod.slot <= slot)]
    }

    /// The pods in each of these ascending slots, with the place of the first.
    pub fn by_slot(&self, slots: impl Iterator<Item = Slot>) -> impl Iterator<Item = (Slot, usize, &[Replica])> {
        let mut next = 0;
        slots.map(move |slot| {
            let start = next + self.pods[next..].iter().take_while(|pod| pod.slot < slot).count();
            next = start + self.pods[start..].iter().take_while(|pod| pod.slot == slot).count();
            (slot, start, &self.pods[start..next])
        })
    }

    /// Gives the pod's place.
    pub fn insert(&mut self, pod: Replica) -> usize {
        let at = self.pods.partition_point(|other| other.slot <= pod.slot);
        self.tally(&pod, 1);
        self.pods.insert(at, pod);
        at
    }

    pub fn remove(&mut self, at: usize) -> Replica {
        let pod = self.pods.remove(at);
        self.tally(&pod, -1);
        pod
    }

    /// Alters a pod in anything but its slot, and gives it as it then is.
    pub fn change(&mut self, at: usize, change: impl FnOnce(&mut Replica)) -> Replica {
        let mut pod = self.pods[at];
        self.tally(&pod, -1);
        change(&mut pod);
        self.tally(&pod, 1);
        self.pods[at] = pod;
        pod
    }

    pub fn owe(&mut self, pod: NewPod, count: u32) {
        match self.owed.iter_mut().find(|(owed, _)| *owed == pod) {
            Some((_, all)) => *all += count,
            None if count > 0 => self.owed.push((pod, count)),
            None => {}
        }
    }

    /// Takes one such pod off what is owed, if any is.
    pub fn pay(&mut self, pod: NewPod) {
        if let Some(at) = self.owed.iter().rposition(|(owed, _)| *owed == pod) {
            self.owed[at].1 -= 1;
            if self.owed[at].1 == 0 {
                self.owed.remove(at);
            }
        }
    }

    fn tally(&mut self, pod: &Replica, by: i32) {
        let revision = usize::from(pod.revision);
        if self.by_revision.len() <= revision {
            self.by_revision.resize(revision + 1, Counts::default());
        }
        let shift = |count: &mut u32, holds: bool| *count = count.wrapping_add_signed(by * i32::from(holds));
        let counts = &mut self.by_revision[revision];
        shift(&mut counts.all, true);
        shift(&mut counts.active, pod.is_active());
        shift(&mut counts.ready, pod.state == PodState::Ready);
        shift(&mut self.by_state[pod.state as usize], true);
        shift(&mut self.doomed, pod.is_doomed);
    }
}
