//! Which pod is on which node: the scheduler's cache, with a journal so that any run can be undone.

use objects::Name;
use objects::api::{Phase, Pod};

use super::{Class, ClassId, NO_NODE, NodeId, PodId, Twin};
use crate::scheduler::ResourceCache;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Standing {
    /// Bound, and not yet given its disks.
    Starting,
    Ready,
    Unready,
    Terminating,
}

impl Standing {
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Resident {
    pub pod: PodId,
    pub class: ClassId,
    pub node: NodeId,
    pub standing: Standing,
}

impl Resident {
    /// Stands for a daemon on an added node, or for a pod that is only tried out.
    pub const PHANTOM: PodId = PodId::MAX;

    fn is(&self, other: &Self) -> bool {
        (self.pod, self.class, self.node) == (other.pod, other.class, other.node)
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
    /// As [`super::Nodes::allocatable`].
    pub amounts: [i64; 4],
    pub weighed: [i64; 2],
    pub mounts: i64,
}

impl Usage {
    fn of(class: &Class) -> Self {
        let [cpu, memory, storage] = class.demand.amounts;
        Self { amounts: [cpu, memory, storage, 1], weighed: class.demand.weighed, mounts: class.mount_count() as i64 }
    }

    /// Wraps rather than saturates, so that it can always be undone.
    fn shift(&mut self, by: &Self, sign: i64) {
        let pairs = self.amounts.iter_mut().zip(by.amounts).chain(self.weighed.iter_mut().zip(by.weighed));
        pairs.for_each(|(total, amount)| *total = total.wrapping_add(sign * amount));
        self.mounts += sign * by.mounts;
    }
}

#[derive(Debug)]
enum Undo {
    Added(Resident, Usage),
    Removed(Resident, Usage),
    Standing(Resident),
    NodeState(NodeId, NodeState),
    Bound,
}

/// The order of its lists depends on what was undone before, so whoever shows or picks from one sorts it first.
#[derive(Debug, Default)]
pub struct Board {
    pub usage: Vec<Usage>,
    /// By node; changes whenever its usage does.
    pub stamps: Vec<u32>,
    pub states: Vec<NodeState>,
    /// How many nodes are not [`NodeState::Present`].
    pub disturbed: usize,
    absent: usize,
    /// By namespace and claim.
    pub bindings: Vec<((Name, Name), Binding)>,
    pub resource_cache: ResourceCache,
    by_node: Vec<Vec<Resident>>,
    by_class: Vec<Vec<Resident>>,
    journal: Vec<Undo>,
}

impl Board {
    pub(super) fn of(twin: &Twin<'_>) -> Self {
        let (count, census) = (twin.nodes.count(), &twin.census);
        let mut board = Self {
            usage: vec![Usage::default(); count],
            stamps: vec![1; count],
            states: vec![NodeState::Present; count],
            by_node: vec![Vec::new(); count],
            ..Self::default()
        };
        for (pod, (&class, &node)) in (0..).zip(census.class_of.iter().zip(&census.node_of)) {
            if node != NO_NODE {
                let standing = Standing::of(&twin.snapshot.pods[pod as usize]);
                board.insert(Resident { pod, class, node, standing }, &Usage::of(&census.classes[class]));
            }
        }
        for (node, added) in twin.nodes.additions() {
            match added.spare_of {
                Some(_) => board.set_state(node, NodeState::Absent),
                None => board.open(twin, node),
            }
        }
        board.journal.clear();
        board
    }

    /// Brings in an added node with its daemons.
    pub fn open(&mut self, twin: &Twin<'_>, node: NodeId) {
        self.set_state(node, NodeState::Present);
        for &class in twin.nodes.addition(node).iter().flat_map(|added| &added.daemons) {
            let daemon = Resident { pod: Resident::PHANTOM, class, node, standing: Standing::Ready };
            self.add(daemon, &twin.census.classes[class]);
        }
    }

    pub fn residents(&self, node: NodeId) -> &[Resident] {
        &self.by_node[node as usize]
    }

    /// The bound pods of these classes.
    pub fn members<'a>(&'a self, classes: &'a [ClassId]) -> impl Iterator<Item = &'a Resident> + 'a {
        classes.iter().filter_map(|class| self.by_class.get(*class as usize)).flatten()
    }

    pub fn state(&self, node: NodeId) -> NodeState {
        self.states.get(node as usize).copied().unwrap_or(NodeState::Present)
    }

    pub fn present_count(&self) -> usize {
        self.states.len() - self.absent
    }

    pub fn binding(&self, namespace: Name, claim: Name) -> Option<Binding> {
        self.bindings.iter().find(|(key, _)| *key == (namespace, claim)).map(|(_, binding)| *binding)
    }

    pub fn add(&mut self, resident: Resident, class: &Class) {
        let usage = Usage::of(class);
        self.insert(resident, &usage);
        self.journal.push(Undo::Added(resident, usage));
    }

    /// Removes the pod, whatever its standing is.
    pub fn remove(&mut self, resident: Resident, class: &Class) {
        let usage = Usage::of(class);
        if let Some(held) = self.extract(resident, &usage) {
            self.journal.push(Undo::Removed(held, usage));
        }
    }

    /// Gives the pod the standing that `resident` has.
    pub fn update(&mut self, resident: Resident) {
        if let Some(before) = self.overwrite(resident) {
            self.journal.push(Undo::Standing(before));
        }
    }

    pub fn set_state(&mut self, node: NodeId, state: NodeState) {
        let before = self.swap_state(node, state);
        self.journal.push(Undo::NodeState(node, before));
    }

    pub fn bind(&mut self, namespace: Name, claim: Name, binding: Binding) {
        self.bindings.push(((namespace, claim), binding));
        self.journal.push(Undo::Bound);
    }

    pub fn mark(&self) -> usize {
        self.journal.len()
    }

    pub fn undo_to(&mut self, mark: usize) {
        while self.journal.len() > mark {
            match self.journal.pop() {
                Some(Undo::Added(resident, usage)) => drop(self.extract(resident, &usage)),
                Some(Undo::Removed(resident, usage)) => self.insert(resident, &usage),
                Some(Undo::Standing(resident)) => drop(self.overwrite(resident)),
                Some(Undo::NodeState(node, state)) => drop(self.swap_state(node, state)),
                Some(Undo::Bound) | None => drop(self.bindings.pop()),
            }
        }
    }

    /// Runs `trial` and undoes whatever it did.
    pub fn try_out<T>(&mut self, trial: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.mark();
        let result = trial(self);
        self.undo_to(mark);
        result
    }

    fn swap_state(&mut self, node: NodeId, state: NodeState) -> NodeState {
        let before = std::mem::replace(&mut self.states[node as usize], state);
        self.disturbed += usize::from(state != NodeState::Present);
        self.disturbed -= usize::from(before != NodeState::Present);
        self.absent = self.absent + usize::from(state == NodeState::Absent) - usize::from(before == NodeState::Absent);
        before
    }

    fn insert(&mut self, resident: Resident, usage: &Usage) {
        if self.by_class.len() <= resident.class as usize {
            self.by_class.resize(resident.class as usize + 1, Vec::new());
        }
        self.by_class[resident.class as usize].push(resident);
        self.by_node[resident.node as usize].push(resident);
        self.charge(resident.node, usage, 1);
    }

    fn extract(&mut self, resident: Resident, usage: &Usage) -> Option<Resident> {
        let take = |list: &mut Vec<Resident>| Some(list.swap_remove(list.iter().rposition(|held| held.is(&resident))?));
        let held = take(self.by_node.get_mut(resident.node as usize)?)?;
        take(&mut self.by_class[resident.class as usize]);
        self.charge(resident.node, usage, -1);
        Some(held)
    }

    fn overwrite(&mut self, resident: Resident) -> Option<Resident> {
        let swap = |list: &mut Vec<Resident>| {
            Some(std::mem::replace(list.iter_mut().rfind(|held| held.is(&resident))?, resident))
        };
        swap(self.by_node.get_mut(resident.node as usize)?)?;
        swap(&mut self.by_class[resident.class as usize])
    }

    fn charge(&mut self, node: NodeId, usage: &Usage, sign: i64) {
        self.usage[node as usize].shift(usage, sign);
        self.stamps[node as usize] = self.stamps[node as usize].wrapping_add(1);
    }
}
