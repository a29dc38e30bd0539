//! The workload controllers, as rules over a workload's own pods. They know nothing of nodes' contents.
//!
//! A [`Unit`] is a workload as it is specified, and a [`Flock`] is its pods at one moment of a run. Creating a pod
//! early rules out no order, since the scheduler may still take its time, so creations are not choices. Deletions are.

mod daemon_set;
mod deployment;
mod flock;
mod replica_set;
mod stateful_set;

use objects::ObjectKey;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use daemon_set::DaemonSet;
pub use deployment::{Deployment, Sizes};
pub use flock::{Birth, Flock, Member, NO_SLOT, Stage};
pub use stateful_set::StatefulSet;

use crate::admission::Refusal;
use crate::model::ClassId;
use crate::sim::Picker;

#[derive(Debug, Clone)]
pub struct Unit {
    pub key: ObjectKey,
    pub controller: Controller,
    /// The oldest first.
    pub revisions: Vec<Revision>,
    pub desired: u32,
    /// As they are before the run.
    pub flock: Flock,
}

#[derive(Debug, Clone)]
pub enum Controller {
    Deployment(Deployment),
    StatefulSet(StatefulSet),
    DaemonSet(DaemonSet),
    /// Creates what its flock is owed, and is owed a pod like each that it loses: Jobs, bare pods and bystanders.
    Keeper,
}

/// One version of a workload's pod template.
#[derive(Debug, Clone, Default)]
pub struct Revision {
    /// Of the pods that are created from it; `None` when its template is not known.
    pub class: Option<ClassId>,
    /// A StatefulSet's pods differ in their labels and claims.
    pub by_ordinal: FxHashMap<u32, ClassId>,
    pub refusal: Option<Refusal>,
    pub start: Start,
}

/// What becomes of a pod once it has its node and its disks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    Serves,
    Finishes,
    /// As the bound pods of its template all do.
    Fails,
    Lacks(Refusal),
}

/// Something that a controller may do next, or may leave until later.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    /// A Deployment scales its old ReplicaSets down, with this many ready pods still not counted.
    Resize {
        sizes: Sizes,
        unseen: u32,
    },
    /// These pods, by their place in the flock, are to be deleted.
    Delete(SmallVec<[u32; 4]>),
    Create(Birth),
}

impl Revision {
    pub fn class_at(&self, slot: u32) -> Option<ClassId> {
        self.by_ordinal.get(&slot).copied().or(self.class)
    }

    pub fn classes(&self) -> impl Iterator<Item = ClassId> + '_ {
        self.by_ordinal.values().copied().chain(self.class)
    }
}

impl Unit {
    /// The revision that it is heading for.
    pub fn newest(&self) -> u16 {
        match &self.controller {
            Controller::Deployment(deployment) => deployment.newest,
            _ => self.revisions.len().saturating_sub(1) as u16,
        }
    }

    pub fn revision(&self, index: u16) -> &Revision {
        &self.revisions[index as usize]
    }

    fn birth(&self, revision: u16, slot: u32) -> Option<Birth> {
        Some(Birth { class: self.revision(revision).class_at(slot)?, revision, slot })
    }

    /// Takes the steps that touch no pod and wait for nothing.
    pub fn adjust(&self, flock: &mut Flock) {
        if let Controller::Deployment(deployment) = &self.controller {
            deployment.scale_up(self.desired, flock);
        }
    }

    /// The pods that it is trying to create, each with how many.
    pub fn births(&self, flock: &Flock) -> Vec<(Birth, u32)> {
        match &self.controller {
            Controller::Deployment(_) => replica_set::births(self, flock),
            Controller::StatefulSet(set) => set.births(self, flock),
            Controller::DaemonSet(set) => set.births(self, flock),
            Controller::Keeper => flock.owed.iter().map(|birth| (*birth, 1)).collect(),
        }
    }

    pub fn decisions(&self, flock: &Flock, picker: &mut Picker<'_>) -> Vec<Decision> {
        match &self.controller {
            Controller::Deployment(deployment) => {
                let mut all = deployment.scale_downs(self.desired, flock);
                all.append(&mut replica_set::deletions(flock, picker));
                all
            }
            Controller::StatefulSet(set) => set.deletions(self, flock),
            Controller::DaemonSet(set) => set.decisions(self, flock),
            Controller::Keeper => Vec::new(),
        }
    }

    /// Whether its strategy leaves this pod in place.
    pub fn keeps(&self, pod: &Member) -> bool {
        let is_new = pod.revision == self.newest();
        match &self.controller {
            Controller::Deployment(deployment) => is_new || deployment.is_paused,
            Controller::StatefulSet(set) => {
                set.ordinals(self).contains(&pod.slot) && (is_new || !set.updates(pod.slot))
            }
            Controller::DaemonSet(set) => set.wants(pod.slot) && (is_new || set.is_on_delete),
            Controller::Keeper => true,
        }
    }

    /// For a DaemonSet, whether it wants a pod on the node, and whether it only lets one stay.
    pub fn place_of(&self, node: crate::model::NodeId) -> Option<(bool, bool)> {
        let Controller::DaemonSet(set) = &self.controller else { return None };
        Some((set.wants(node), set.only_suffers(node)))
    }

    /// How many more pods it has to create before it is complete.
    pub fn shortfall(&self, flock: &Flock) -> u32 {
        match self.controller {
            Controller::Keeper => flock.owed.len() as u32,
            _ => self.desired.saturating_sub(flock.active().filter(|pod| self.keeps(pod)).count() as u32),
        }
    }

    pub fn is_complete(&self, flock: &Flock) -> bool {
        // A daemon that may stay on a node where no new one would go is left alone, and does not count.
        let counts =
            |pod: &&Member| !matches!(&self.controller, Controller::DaemonSet(set) if set.only_suffers(pod.slot));
        let mut pods = flock.active().filter(counts);
        self.shortfall(flock) == 0
            && pods.clone().all(|pod| pod.stage == Stage::Ready && self.keeps(pod))
            && (matches!(self.controller, Controller::Keeper) || pods.nth(self.desired as usize).is_none())
    }

    /// Every class that has, or can get, a pod of it. May repeat.
    pub fn classes(&self) -> impl Iterator<Item = ClassId> + '_ {
        let present =
            self.flock.pods.iter().map(|pod| pod.class).chain(self.flock.owed.iter().map(|birth| birth.class));
        self.revisions.iter().flat_map(Revision::classes).chain(present)
    }

    /// An upper bound on the pods that it brings to the scheduler if nothing takes any away, each with how many.
    pub fn arrivals(&self) -> Vec<(Birth, u32)> {
        let flock = &self.flock;
        let mut all = match &self.controller {
            Controller::Deployment(deployment) => deployment.arrivals(self),
            Controller::StatefulSet(set) => set.arrivals(self),
            Controller::DaemonSet(set) => set.arrivals(self),
            Controller::Keeper => self.births(flock),
        };
        all.extend(flock.pods.iter().filter(|pod| pod.stage == Stage::Pending).map(|pod| (pod.birth(), 1)));
        all
    }

    /// Whether nothing of it moves unless something else moves it.
    pub fn is_at_rest(&self) -> bool {
        self.is_complete(&self.flock) && self.flock.pods.iter().all(|pod| pod.stage == Stage::Ready)
    }
}
