//! Zones, nodes and pods, compact enough for 150,000 pods.

use std::collections::HashMap;

use objects::api::{self, Labels, Pod, PodName};
use objects::{Name, ObjectKey, Snapshot};
use serde::Serialize;

use crate::answer::Object;

/// Labels that name a node's pool, the most telling first.
const POOL_LABELS: [&str; 8] = [
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "pool",
    "nodepool",
    "node.kubernetes.io/instance-type",
];

#[derive(Default, Serialize)]
pub struct Map {
    nodes: Vec<Node>,
    /// Pods with no node.
    pending: Vec<Chip>,
    workloads: Vec<Object>,
    /// Labels, annotations and taints, each once.
    facts: Vec<String>,
    /// The label that nodes are grouped by.
    #[serde(skip)]
    by: String,
    #[serde(skip)]
    workload_places: HashMap<ObjectKey, usize>,
    #[serde(skip)]
    fact_places: HashMap<String, usize>,
}

#[derive(Serialize)]
struct Node {
    name: &'static str,
    domain: &'static str,
    pool: &'static str,
    /// Empty, `cordoned`, `lost` or `added`.
    state: &'static str,
    facts: Vec<usize>,
    pods: Vec<Chip>,
}

/// A pod's name, its workload's place and its state.
type Chip = (PodName, usize, &'static str);

impl Map {
    /// Nodes are grouped by their value of the label `by`. `owner_of` takes a pod's place in the snapshot.
    pub fn new(snapshot: &Snapshot, by: &str, owner_of: impl Fn(usize) -> ObjectKey) -> Self {
        let mut map = Self { by: by.to_owned(), ..Self::default() };
        for node in &snapshot.nodes {
            let state = match (node.is_silent(), node.spec.unschedulable) {
                (true, _) => "lost",
                (_, true) => "cordoned",
                _ => "",
            };
            map.add(node, state);
        }
        let places: HashMap<_, _> = snapshot.nodes.iter().enumerate().map(|(at, node)| (node.name(), at)).collect();
        for (at, pod) in snapshot.pods.iter().enumerate().filter(|(_, pod)| !pod.is_finished()) {
            let chip = (pod.metadata.name.clone(), map.workload(owner_of(at)), state(pod));
            match pod.node.map(|node| places.get(&node)) {
                Some(Some(&node)) => map.nodes[node].pods.push(chip),
                Some(None) => {}
                None => map.pending.push(chip),
            }
        }
        map
    }

    /// With nodes that the cluster does not have yet.
    #[must_use]
    pub fn with_added<'a>(mut self, nodes: impl Iterator<Item = &'a api::Node>) -> Self {
        for node in nodes {
            match self.nodes.iter_mut().find(|known| known.name == node.name().as_str()) {
                Some(known) => known.state = "added",
                None => self.add(node, "added"),
            }
        }
        self
    }

    fn add(&mut self, node: &api::Node, state: &'static str) {
        let meta = &node.metadata;
        let pairs = |what: &'static str, all: &Labels| -> Vec<_> {
            all.iter().map(|(key, value)| format!("{what}{key}={value}")).collect()
        };
        let taints = node.spec.taints.iter().map(|it| format!("taint {}={}:{:?}", it.key, it.value, it.effect));
        let facts = pairs("", &meta.labels).into_iter().chain(pairs("annotation ", &meta.annotations)).chain(taints);
        let facts = facts.map(|fact| self.fact(fact)).collect();
        let [domain, pool] = self.place(|label| meta.labels.find(label));
        self.nodes.push(Node { name: meta.name.as_str(), domain, pool, state, facts, pods: Vec::new() });
    }

    /// The domain and the pool of a node with these labels.
    pub(super) fn place(&self, label: impl Fn(&str) -> Option<Name>) -> [&'static str; 2] {
        [label(&self.by), POOL_LABELS.into_iter().find_map(&label)].map(|name| name.map_or("", |name| name.as_str()))
    }

    pub(super) fn pending_of(&mut self, key: ObjectKey) -> Vec<PodName> {
        let workload = self.workload(key);
        self.pending.iter().filter(|chip| chip.1 == workload).map(|chip| chip.0.clone()).collect()
    }

    /// A workload's place, which it gets now if it has no pod yet.
    pub(super) fn workload(&mut self, key: ObjectKey) -> usize {
        *self.workload_places.entry(key).or_insert_with(|| {
            self.workloads.push((&key).into());
            self.workloads.len() - 1
        })
    }

    fn fact(&mut self, fact: String) -> usize {
        *self.fact_places.entry(fact).or_insert_with_key(|fact| {
            self.facts.push(fact.clone());
            self.facts.len() - 1
        })
    }
}

fn state(pod: &Pod) -> &'static str {
    match pod.node {
        _ if pod.is_terminating() => "terminating",
        None => "pending",
        Some(_) if pod.is_serving() => "ready",
        Some(_) if pod.is_failing(None) => "failing",
        Some(_) => "starting",
    }
}
