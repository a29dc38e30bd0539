//! How one label's values divide the nodes into domains.

use objects::Name;
use rustc_hash::FxHashMap;

use super::ids::NodeId;

#[derive(Debug)]
pub struct Topology {
    pub key: Name,
    /// By domain.
    pub values: Vec<Name>,
    pub members: Vec<Vec<NodeId>>,
    /// By node. One that lacks the label has the number after the last domain's.
    places: Vec<u32>,
    labelled: usize,
}

impl Topology {
    /// `labels` has each node's value.
    pub fn new(key: Name, labels: impl Iterator<Item = Option<Name>>) -> Self {
        let mut topology = Self { key, values: Vec::new(), members: Vec::new(), places: Vec::new(), labelled: 0 };
        let mut numbers = FxHashMap::default();
        let mut domains = Vec::new();
        for (node, label) in labels.enumerate() {
            let domain = label.map(|value| *numbers.entry(value).or_insert(topology.values.len()));
            if let (Some(value), Some(domain)) = (label, domain) {
                if domain == topology.values.len() {
                    topology.values.push(value);
                    topology.members.push(Vec::new());
                }
                topology.members[domain].push(NodeId::new(node));
                topology.labelled += 1;
            }
            domains.push(domain);
        }
        topology.places = domains.into_iter().map(|domain| domain.unwrap_or(topology.values.len()) as u32).collect();
        topology
    }

    #[inline]
    pub fn domain(&self, node: NodeId) -> Option<usize> {
        let place = self.place(node);
        (place < self.values.len()).then_some(place)
    }

    /// The node's index in a [`PerDomain`].
    #[inline]
    pub fn place(&self, node: NodeId) -> usize {
        self.places[node] as usize
    }

    pub fn has_every_node(&self) -> bool {
        self.labelled == self.places.len()
    }

    pub fn is_per_node(&self) -> bool {
        self.members.len() == self.labelled
    }
}

/// A value for each domain, and one more for the nodes that lack the label, so that a look-up by node has no branch.
#[derive(Debug, Clone)]
pub struct PerDomain<'a, T> {
    topology: &'a Topology,
    values: Vec<T>,
}

impl<'a, T: Copy> PerDomain<'a, T> {
    pub fn filled(topology: &'a Topology, value: T) -> Self {
        Self { topology, values: vec![value; topology.values.len() + 1] }
    }

    /// `values` are by [`Topology::place`].
    pub fn of_places(topology: &'a Topology, values: Vec<T>) -> Self {
        Self { topology, values }
    }

    #[inline]
    pub fn at(&self, node: NodeId) -> T {
        self.values[self.topology.place(node)]
    }

    pub fn set_at(&mut self, node: NodeId, value: T) {
        self.values[self.topology.place(node)] = value;
    }

    pub fn in_domain(&self, domain: usize) -> T {
        self.values[domain]
    }

    /// Gives this value to the nodes that lack the label.
    #[must_use]
    pub fn or_unlabelled(mut self, value: T) -> Self {
        self.values[self.topology.values.len()] = value;
        self
    }

    /// The domains' values, and then that of the nodes without one.
    pub fn all(&self) -> &[T] {
        &self.values
    }

    pub fn map<U>(&self, convert: impl Fn(T) -> U) -> PerDomain<'a, U> {
        PerDomain { topology: self.topology, values: self.values.iter().copied().map(convert).collect() }
    }
}
