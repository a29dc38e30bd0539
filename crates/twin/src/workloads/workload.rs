//! A workload as it is specified, and all that the rest of the twin may ask of its controller.

use std::fmt::Debug;
use std::sync::Arc;

use objects::ObjectKey;
use objects::workload::{Kind, Progress, Replacement};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::pod_set::{Lifetime, PodSet, Sizes};
use super::replica::{NewPod, PodState, Replica, Slot};
use crate::choice::Chooser;
use crate::cluster::{ClassId, NodeId, Overlay, PodId};
use crate::refusal::Refusal;

/// Pods to be created, each with how many.
pub type NewPods = Vec<(NewPod, u32)>;

#[derive(Debug, Clone)]
pub struct Workload {
    pub key: ObjectKey,
    pub controller: Arc<dyn Controller>,
    /// The oldest first.
    pub revisions: Vec<Revision>,
    pub desired: u32,
    /// As they are before the run.
    pub pods: PodSet,
    /// The step that applies it, unless that comes before any other workload's.
    pub applied_by: Option<usize>,
    /// A later step that deletes it.
    pub deleted_by: Option<usize>,
    /// Its step, when that is not over until this workload [is](Self::is_over).
    pub awaited_in: Option<usize>,
    /// Pods that someone deletes by hand once it is applied.
    pub deleted_pods: Vec<PodId>,
}

/// One version of a workload's pod template.
#[derive(Debug, Clone, Default)]
pub struct Revision {
    /// Of the pods that are created from it; `None` when its template is not known.
    pub class: Option<ClassId>,
    /// A StatefulSet's pods differ in their labels and claims.
    pub by_slot: FxHashMap<Slot, ClassId>,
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
    /// By the kubelet or the runtime, with our own sentence on why.
    Refused(Refusal, String),
}

/// The fewest times that a rollout waits for something, one after another.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Rounds {
    /// For new pods to get ready, and then to have been so for `minReadySeconds`.
    pub starts: u32,
    pub settlings: u32,
    /// For old pods to be gone.
    pub stops: u32,
}

impl Rounds {
    pub fn new(starts: u32, stops: u32) -> Self {
        Self { starts, settlings: starts, stops }
    }
}

/// Something that a controller may do next, or may leave until later.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    /// A Deployment scales its old ReplicaSets down, with this many ready pods still not counted.
    Resize {
        sizes: Sizes,
        unseen: u32,
    },
    /// These pods, by their place in the set, are to be deleted.
    Delete(SmallVec<[u32; 4]>),
    Create(NewPod),
    /// A bare pod is sent while its quota is full, and nothing tries again.
    GiveUp,
}

/// A workload controller. It acts in [`Self::adjust`], [`Self::missing`] and [`Self::decisions`]; the rest says what
/// holds in every run, for proofs and explanations.
///
/// Proofs rely on one promise: if every pod that it asks for is created, placed and started, and every pod that it
/// deletes goes, then it completes.
pub trait Controller: Debug + Send + Sync {
    /// The revision that it is heading for.
    fn newest(&self, workload: &Workload) -> u16 {
        workload.revisions.len().saturating_sub(1) as u16
    }

    /// Takes over when the workload is applied.
    fn begin(&self, pods: &mut PodSet) {
        pods.owed.clear();
    }

    /// Takes the steps that touch no pod and wait for nothing.
    fn adjust(&self, _workload: &Workload, _pods: &mut PodSet) {}

    /// The pods that it is trying to create. Creating one later may hold its decisions back, but must not change them.
    fn missing(&self, workload: &Workload, pods: &PodSet) -> NewPods;

    /// What else it may do now: all of it in a search, and at least one in a sample.
    fn decisions(&self, _workload: &Workload, _pods: &PodSet, _chooser: &mut Chooser) -> Vec<Decision> {
        Vec::new()
    }

    /// Whether its strategy leaves this pod in place.
    fn keeps(&self, workload: &Workload, pod: &Replica) -> bool;

    /// Whether this pod counts for or against its being complete.
    fn counts(&self, _pod: &Replica) -> bool {
        true
    }

    /// How many pods it needs to be complete.
    fn wanted(&self, workload: &Workload, _pods: &PodSet) -> u32 {
        workload.desired
    }

    /// Whether it replaces each pod that goes by one like it, rather than by one from a template.
    fn copies_pods(&self) -> bool {
        false
    }

    /// Whether it ranks its pods to pick those that go, so that time passes between the choice and the deletion.
    fn ranks_pods(&self) -> bool {
        false
    }

    /// Whether what it decides next depends on how soon a pod of this revision is seen to be ready.
    fn watches_readiness(&self, _pods: &PodSet, _revision: u16) -> bool {
        false
    }

    /// The same for two nodes only if it treats them alike.
    fn role_of(&self, _node: NodeId) -> u8 {
        0
    }

    /// An upper bound on the pods that it creates if nothing else takes any away.
    fn arrivals(&self, workload: &Workload) -> NewPods;

    /// Every sort of pod that it may create, whichever are taken away; `None` when a template is not known.
    fn creations(&self, workload: &Workload) -> Option<Vec<NewPod>>;

    /// The most pods that it lets be in one slot, terminating ones aside, unless there are more from the start.
    fn most_in_slot(&self, workload: &Workload) -> u32;

    /// The most pods of one slot that can be ready while it has nothing left to do.
    fn most_ready_at_a_stop(&self, workload: &Workload) -> u32 {
        self.most_in_slot(workload)
    }

    /// The present pods that it waits to see gone, if they are outdated or terminating, before it creates this one.
    fn forerunners<'a>(&self, _workload: &'a Workload, _pod: NewPod) -> &'a [Replica] {
        &[]
    }

    fn rounds(&self, workload: &Workload) -> Rounds {
        Rounds::new(u32::from(!self.arrivals(workload).is_empty()), 0)
    }

    /// How long it stands still on purpose, in all.
    fn pause_seconds(&self) -> u32 {
        0
    }

    /// For one that goes in steps: which it has got to, as a sentence.
    fn position(&self, _pods: &PodSet) -> Option<String> {
        None
    }

    /// Why a pod that never finishes terminating holds it up, if one does.
    fn waits_for_exit(&self) -> Option<&'static str> {
        None
    }

    /// Why a failing pod that it would replace holds it up, if one does.
    fn waits_for_outdated(&self) -> Option<&'static str> {
        None
    }
}

impl Revision {
    pub fn class_at(&self, slot: Slot) -> Option<ClassId> {
        self.by_slot.get(&slot).copied().or(self.class)
    }

    pub fn classes(&self) -> impl Iterator<Item = ClassId> + '_ {
        self.by_slot.values().copied().chain(self.class)
    }

    /// Whether its pods get ready once they are bound.
    pub fn starts(&self) -> bool {
        matches!(self.start, Start::Serves | Start::Finishes)
    }
}

impl Workload {
    /// One that is applied from the start.
    pub fn new(
        key: ObjectKey,
        controller: impl Controller + 'static,
        revisions: Vec<Revision>,
        desired: u32,
        pods: PodSet,
    ) -> Self {
        Self {
            key,
            controller: Arc::new(controller),
            revisions,
            desired,
            pods,
            applied_by: None,
            deleted_by: None,
            awaited_in: None,
            deleted_pods: Vec::new(),
        }
    }

    pub fn newest(&self) -> u16 {
        self.controller.newest(self)
    }

    pub fn revision(&self, index: u16) -> &Revision {
        &self.revisions[usize::from(index)]
    }

    /// A class that stands for its new pods.
    pub fn newest_class(&self) -> Option<ClassId> {
        self.revision(self.newest()).classes().min()
    }

    pub fn new_pod(&self, revision: u16, slot: Slot) -> Option<NewPod> {
        Some(NewPod { class: self.revision(revision).class_at(slot)?, revision, slot })
    }

    pub fn keeps(&self, pod: &Replica) -> bool {
        self.controller.keeps(self, pod)
    }

    pub fn missing(&self, pods: &PodSet) -> NewPods {
        match pods.lifetime {
            Lifetime::NotApplied | Lifetime::Refused => pods.owed.clone(),
            Lifetime::Applied => self.controller.missing(self, pods),
            Lifetime::Deleted => Vec::new(),
        }
    }

    pub fn decisions(&self, pods: &PodSet, chooser: &mut Chooser) -> Vec<Decision> {
        match pods.lifetime {
            Lifetime::NotApplied | Lifetime::Refused => Vec::new(),
            Lifetime::Applied => self.controller.decisions(self, pods, chooser),
            Lifetime::Deleted => {
                let active: SmallVec<_> =
                    (0..).zip(pods.all()).filter(|(_, p)| p.is_active()).map(|(at, _)| at).collect();
                if active.is_empty() { Vec::new() } else { vec![Decision::Delete(active)] }
            }
        }
    }

    /// Whether this pod, when it goes, is owed a successor like it.
    pub fn copies(&self, pods: &PodSet, pod: &Replica) -> bool {
        match pods.lifetime {
            Lifetime::NotApplied => !self.deleted_pods.contains(&pod.id),
            Lifetime::Applied => self.controller.copies_pods(),
            Lifetime::Refused | Lifetime::Deleted => false,
        }
    }

    /// How many more pods it has to create before it is complete.
    pub fn shortfall(&self, pods: &PodSet) -> u32 {
        let kept = pods.active().filter(|pod| self.keeps(pod)).count() as u32;
        self.controller.wanted(self, pods).saturating_sub(kept)
    }

    pub fn is_complete(&self, pods: &PodSet) -> bool {
        if pods.lifetime == Lifetime::Deleted {
            return pods.active().next().is_none();
        }
        let mut progress = Progress { wanted: self.controller.wanted(self, pods), ..Progress::default() };
        for pod in pods.active().filter(|pod| self.controller.counts(pod)) {
            progress.active += 1;
            progress.ready += u32::from(pod.state == PodState::Ready);
            progress.outdated += u32::from(!self.keeps(pod));
        }
        Kind::of(&self.key).unwrap_or(Kind::Pod).is_complete(progress)
    }

    /// Whether a step that waits for it can go on: its pods have all run to their end, or it keeps them and is complete.
    pub fn is_over(&self, pods: &PodSet) -> bool {
        let has_finished = || pods.owed.is_empty() && pods.active().next().is_none();
        pods.lifetime != Lifetime::NotApplied
            && if self.runs_to_end() { has_finished() } else { self.is_complete(pods) }
    }

    /// Whether it is a bare pod of a later step, which meets its quota as the run has it at one moment.
    pub fn is_sent_once(&self) -> bool {
        self.applied_by.is_some() && Kind::of(&self.key).is_some_and(Kind::is_bare_pod)
    }

    pub fn runs_to_end(&self) -> bool {
        Kind::of(&self.key).is_some_and(Kind::is_batch)
            || self.revisions.iter().any(|revision| revision.start == Start::Finishes)
    }

    /// Whether nothing of it moves unless something else moves it.
    pub fn is_at_rest(&self) -> bool {
        let stays =
            |pod: &Replica| pod.state == PodState::Ready && self.revision(pod.revision).start != Start::Finishes;
        self.deleted_by.is_none()
            && self.pods.all().iter().all(stays)
            && self.is_complete(&self.pods)
            && self.controller.arrivals(self).is_empty()
    }

    /// Every class that has, or can get, a pod of it. May repeat.
    pub fn classes(&self) -> impl Iterator<Item = ClassId> + '_ {
        let present = self.pods.all().iter().map(|pod| pod.class);
        let owed = self.pods.owed.iter().map(|(pod, _)| pod.class);
        self.revisions.iter().flat_map(Revision::classes).chain(present).chain(owed)
    }

    /// An upper bound on the pods that it brings to the scheduler if nothing else takes any away.
    pub fn arrivals(&self, overlay: &Overlay<'_>) -> NewPods {
        let mut all = self.controller.arrivals(self);
        let copies = self.controller.copies_pods() || self.applied_by.is_some();
        for pod in self.pods.all() {
            let is_replaced = copies
                && pod.state == PodState::Terminating
                && overlay.class(pod.class).replacement == Replacement::WhenGone;
            if pod.state == PodState::Pending || is_replaced {
                all.push((pod.successor(), 1));
            }
        }
        all
    }

    /// Every sort of pod that it may bring to the scheduler if its pods can be taken away, sorted.
    pub fn creations(&self) -> Option<Vec<NewPod>> {
        let mut all = self.controller.creations(self)?;
        let copies = self.controller.copies_pods() || self.applied_by.is_some();
        let again = self.pods.all().iter().filter(|pod| copies || pod.state == PodState::Pending);
        all.extend(again.map(Replica::successor));
        all.sort_unstable();
        all.dedup();
        Some(all)
    }
}
