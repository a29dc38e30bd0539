//! Which pod is on which node: the scheduler's cache, with a journal so that any run can be undone.

use std::cell::RefCell;

use objects::Name;
use objects::api::{Phase, Pod};
use smallvec::SmallVec;

use super::class::Class;
use super::demand::Amounts;
use super::fit_cache::FitCache;
use super::ids::{ClassId, NodeId, PodId};
use super::tallies::{Counting, Tallies};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Status {
    /// Bound, and not yet given its disks.
    Starting,
    Ready,
    Unready,
    Terminating,
}

impl Status {
    pub fn of(pod: &Pod) -> Self {
        let is_creating = pod.phase == Phase::Pending && pod.waiting.is_none_or(|reason| reason == "ContainerCreating");
        match (pod.is_terminating(), pod.ready) {
            (true, _) => Self::Terminating,
            (false, true) => Self::Ready,
            (false, false) if is_creating => Self::Starting,
            (false, false) => Self::Unready,
        }
    }
}

/// A pod that is bound to a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Resident {
    pub pod: PodId,
    pub class: ClassId,
    pub node: NodeId,
    pub status: Status,
}

impl Resident {
    pub fn phantom(class: ClassId, node: NodeId) -> Self {
        Self { pod: PodId::PHANTOM, class, node, status: Status::Ready }
    }

    pub fn is_terminating(&self) -> bool {
        self.status == Status::Terminating
    }

    fn is(&self, other: &Self) -> bool {
        self.pod == other.pod && self.class == other.class && self.node == other.node
    }
}

/// What a run has done to a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum NodeState {
    Present,
    Cordoned,
    /// Cordoned, and its pods are being evicted.
    Draining,
    /// Silent, and tainted unreachable.
    Lost,
    Absent,
}

/// Where a run has put a claim that was unbound.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Binding {
    Volume(Name),
    ProvisionedAt(NodeId),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Usage {
    pub amounts: Amounts,
    pub weighed: [i64; 2],
    pub mounts: i64,
}

/// What one pod adds to its node.
#[derive(Debug, Clone, Copy, Default)]
struct Share {
    usage: Usage,
    priority: i32,
}

impl Share {
    fn of(class: &Class) -> Self {
        let usage =
            Usage { amounts: class.demand.with_pod(), weighed: class.demand.weighed, mounts: class.mount_count as i64 };
        Self { usage, priority: class.priority }
    }
}

/// Wraps rather than saturates, so that it can always be undone.
fn shift<const N: usize>(totals: &mut [i64; N], by: [i64; N], sign: i64) {
    for (total, amount) in totals.iter_mut().zip(by) {
        *total = total.wrapping_add(sign * amount);
    }
}

/// One change to a placement. Making it gives the one that undoes it.
#[derive(Debug, Clone, Copy)]
enum Entry {
    Add(Resident),
    Remove(Resident),
    Update(Resident),
    SetState(NodeId, NodeState),
    Bind((Name, Name), Binding),
    Unbind,
    Nominate(NodeId, PodId, ClassId),
    Withdraw(NodeId, PodId),
}

/// What a run did to a placement, to be done again to another of the same cluster.
#[derive(Debug, Clone, Default)]
pub struct Recording {
    entries: Vec<Entry>,
    shares: Vec<(ClassId, Share)>,
}

/// The order of its lists depends on what was undone before, so whoever shows or picks from one sorts it first.
#[derive(Debug, Default)]
pub struct Placement {
    pub usage: Vec<Usage>,
    /// By node; changes whenever its usage does.
    pub stamps: Vec<u32>,
    pub states: Vec<NodeState>,
    /// How many nodes are not [`NodeState::Present`].
    pub disturbed: usize,
    /// By namespace and claim.
    pub bindings: Vec<((Name, Name), Binding)>,
    pub fit_cache: FitCache,
    absent: usize,
    by_node: Vec<Vec<Resident>>,
    by_class: Vec<Vec<Resident>>,
    /// By class. They are kept out of the journal, which a zone's loss makes long.
    shares: Vec<Share>,
    /// By node, what its pods of each priority use.
    by_priority: Vec<SmallVec<[(i32, Amounts); 2]>>,
    /// By node, the pending pods that have preempted their way to it.
    nominees: Vec<Vec<(PodId, ClassId)>>,
    nominated: usize,
    tallies: RefCell<Tallies>,
    /// Each change, and what undoes it.
    journal: Vec<[Entry; 2]>,
}

impl Placement {
    pub(super) fn new<'a>(states: Vec<NodeState>, pods: impl Iterator<Item = (Resident, &'a Class)>) -> Self {
        let count = states.len();
        let mut placement = Self {
            usage: vec![Usage::default(); count],
            stamps: vec![1; count],
            states: vec![NodeState::Present; count],
            by_node: vec![Vec::new(); count],
            by_priority: vec![SmallVec::new(); count],
            nominees: vec![Vec::new(); count],
            ..Self::default()
        };
        for (resident, class) in pods {
            placement.set_share(resident.class, Share::of(class));
            placement.insert(resident);
        }
        for (node, state) in NodeId::range(0..count).zip(states) {
            placement.swap_state(node, state);
        }
        placement
    }

    pub fn residents(&self, node: NodeId) -> &[Resident] {
        &self.by_node[node]
    }

    /// The bound pods of these classes.
    pub fn pods_of<'a>(&'a self, classes: &'a [ClassId]) -> impl Iterator<Item = &'a Resident> + 'a {
        classes.iter().filter_map(|class| self.by_class.get(class.index())).flatten()
    }

    /// Counts a rule's pods. `place_of` says to which count those of a node go, if to any.
    pub fn count(&self, counting: Counting<'_>, place_of: impl Fn(NodeId) -> Option<usize>) -> Vec<i32> {
        if let Some(counts) = self.tallies.borrow().get(counting.rule) {
            return counts;
        }
        let mut counts = vec![0; counting.size];
        let mut walked = 0;
        for pod in self.pods_of(counting.classes) {
            walked += 1;
            if (counting.includes_terminating || !pod.is_terminating())
                && let Some(place) = place_of(pod.node)
            {
                counts[place] += 1;
            }
        }
        let mut tallies = self.tallies.borrow_mut();
        if tallies.is_worth_keeping(counting.rule, walked) {
            let places = NodeId::range(0..self.states.len()).map(|node| place_of(node).map(|place| place as u32));
            tallies.keep(counting, places.collect(), counts.clone());
        }
        counts
    }

    /// What the node's pods of this priority and above use.
    #[inline]
    pub fn used_from(&self, node: NodeId, priority: i32) -> Amounts {
        let mut used = Amounts::default();
        for (_, amounts) in self.by_priority[node].iter().filter(|(of, _)| *of >= priority) {
            shift(&mut used, *amounts, 1);
        }
        used
    }

    pub fn nominees(&self, node: NodeId) -> &[(PodId, ClassId)] {
        &self.nominees[node]
    }

    pub fn has_nominees(&self) -> bool {
        self.nominated > 0
    }

    pub fn state(&self, node: NodeId) -> NodeState {
        self.states[node]
    }

    pub fn present_count(&self) -> usize {
        self.states.len() - self.absent
    }

    pub fn binding(&self, namespace: Name, claim: Name) -> Option<Binding> {
        self.bindings.iter().find(|(key, _)| *key == (namespace, claim)).map(|(_, binding)| *binding)
    }

    pub fn add(&mut self, resident: Resident, class: &Class) {
        self.set_share(resident.class, Share::of(class));
        self.record(Entry::Add(resident));
    }

    /// Removes the pod, whatever its status is.
    pub fn remove(&mut self, resident: Resident) {
        self.record(Entry::Remove(resident));
    }

    /// Gives the pod the status that `resident` has.
    pub fn update(&mut self, resident: Resident) {
        self.record(Entry::Update(resident));
    }

    pub fn set_state(&mut self, node: NodeId, state: NodeState) {
        self.record(Entry::SetState(node, state));
    }

    pub fn bind(&mut self, namespace: Name, claim: Name, binding: Binding) {
        self.record(Entry::Bind((namespace, claim), binding));
    }

    pub fn nominate(&mut self, node: NodeId, pod: PodId, class: ClassId) {
        if !self.nominees[node].contains(&(pod, class)) {
            self.record(Entry::Nominate(node, pod, class));
        }
    }

    pub fn withdraw(&mut self, node: NodeId, pod: PodId) {
        self.record(Entry::Withdraw(node, pod));
    }

    pub fn mark(&self) -> usize {
        self.journal.len()
    }

    pub fn undo_to(&mut self, mark: usize) {
        while self.journal.len() > mark
            && let Some([_, undo]) = self.journal.pop()
        {
            self.make(undo);
        }
    }

    /// Runs `trial` and undoes whatever it did.
    pub fn try_out<T>(&mut self, trial: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.mark();
        let result = trial(self);
        self.undo_to(mark);
        result
    }

    pub fn recording(&self) -> Recording {
        let entries: Vec<_> = self.journal.iter().map(|[done, _]| *done).collect();
        let share = |entry: &Entry| match entry {
            Entry::Add(resident) => Some((resident.class, self.shares[resident.class])),
            _ => None,
        };
        Recording { shares: entries.iter().filter_map(share).collect(), entries }
    }

    pub fn replay(&mut self, recording: &Recording) {
        for (class, share) in &recording.shares {
            self.set_share(*class, *share);
        }
        for entry in &recording.entries {
            self.record(*entry);
        }
    }

    /// Leaves it as it was made, for a question whose classes are numbered otherwise.
    pub(super) fn reset(&mut self) {
        self.tallies.get_mut().clear();
        self.undo_to(0);
    }

    fn record(&mut self, entry: Entry) {
        if let Some(undo) = self.make(entry) {
            self.journal.push([entry, undo]);
        }
    }

    /// `None` when nothing changes.
    fn make(&mut self, entry: Entry) -> Option<Entry> {
        Some(match entry {
            Entry::Add(resident) => {
                self.insert(resident);
                Entry::Remove(resident)
            }
            Entry::Remove(resident) => Entry::Add(self.extract(resident)?),
            Entry::Update(resident) => Entry::Update(self.overwrite(resident)?),
            Entry::SetState(node, state) => Entry::SetState(node, self.swap_state(node, state)),
            Entry::Bind(claim, binding) => {
                self.bindings.push((claim, binding));
                Entry::Unbind
            }
            Entry::Unbind => {
                let (claim, binding) = self.bindings.pop()?;
                Entry::Bind(claim, binding)
            }
            Entry::Nominate(node, pod, class) => {
                self.nominees[node].push((pod, class));
                self.nominated += 1;
                Entry::Withdraw(node, pod)
            }
            Entry::Withdraw(node, pod) => {
                let at = self.nominees[node].iter().position(|(nominee, _)| *nominee == pod)?;
                self.nominated -= 1;
                Entry::Nominate(node, pod, self.nominees[node].swap_remove(at).1)
            }
        })
    }

    fn swap_state(&mut self, node: NodeId, state: NodeState) -> NodeState {
        // Which nodes a rule counts depends on their states.
        self.tallies.get_mut().clear();
        let before = std::mem::replace(&mut self.states[node], state);
        self.disturbed += usize::from(state != NodeState::Present);
        self.disturbed -= usize::from(before != NodeState::Present);
        self.absent += usize::from(state == NodeState::Absent);
        self.absent -= usize::from(before == NodeState::Absent);
        before
    }

    /// Comes before the class's first pod.
    fn set_share(&mut self, class: ClassId, share: Share) {
        if self.by_class.len() <= class.index() {
            self.by_class.resize(class.index() + 1, Vec::new());
            self.shares.resize(class.index() + 1, Share::default());
        }
        self.shares[class] = share;
    }

    fn insert(&mut self, resident: Resident) {
        self.by_class[resident.class].push(resident);
        self.by_node[resident.node].push(resident);
        self.charge(&resident, 1);
    }

    fn extract(&mut self, resident: Resident) -> Option<Resident> {
        let take = |list: &mut Vec<Resident>| Some(list.swap_remove(list.iter().rposition(|held| held.is(&resident))?));
        let held = take(&mut self.by_node[resident.node])?;
        take(&mut self.by_class[resident.class]);
        self.charge(&held, -1);
        Some(held)
    }

    fn overwrite(&mut self, resident: Resident) -> Option<Resident> {
        let held = self.by_node[resident.node].iter_mut().rfind(|held| held.is(&resident))?;
        if held.status == resident.status {
            return None;
        }
        let before = std::mem::replace(held, resident);
        *self.by_class[resident.class].iter_mut().rfind(|held| held.is(&resident))? = resident;
        let tallies = self.tallies.get_mut();
        tallies.shift(before.class, before.node, before.is_terminating(), -1);
        tallies.shift(resident.class, resident.node, resident.is_terminating(), 1);
        Some(before)
    }

    fn charge(&mut self, pod: &Resident, sign: i64) {
        let share = &self.shares[pod.class];
        // No run preempts a phantom.
        let priority = if pod.pod == PodId::PHANTOM { i32::MAX } else { share.priority };
        let usage = &mut self.usage[pod.node];
        shift(&mut usage.amounts, share.usage.amounts, sign);
        shift(&mut usage.weighed, share.usage.weighed, sign);
        usage.mounts += sign * share.usage.mounts;

        let tiers = &mut self.by_priority[pod.node];
        match tiers.iter_mut().find(|(tier, _)| *tier == priority) {
            Some((_, amounts)) => shift(amounts, share.usage.amounts, sign),
            None => tiers.push((priority, share.usage.amounts)),
        }
        if sign < 0 {
            tiers.retain(|(_, amounts)| *amounts != Amounts::default());
        }
        self.stamps[pod.node] = self.stamps[pod.node].wrapping_add(1);
        self.tallies.get_mut().shift(pod.class, pod.node, pod.is_terminating(), sign as i32);
    }
}
