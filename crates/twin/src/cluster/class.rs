//! Classes of pods, indexed so that a selector finds its matches without walking them all.

use std::sync::Arc;

use objects::api::{Labels, Operator, Pod, PodSpec, Port, Requirement, Workload};
use objects::workload::{Kind, Replacement, patience_on_unreachable_node};
use objects::{Name, ObjectKey, Snapshot};
use rustc_hash::FxHashMap;

use super::demand::Demand;
use super::ids::ClassId;

/// Pods that differ in nothing but their names.
#[derive(Debug, Clone)]
pub struct Class {
    pub namespace: Name,
    pub labels: Labels,
    /// As admitted.
    pub spec: Arc<PodSpec>,
    /// The top-level workload; for a bare pod, the pod.
    pub owner: ObjectKey,
    /// The object that creates the pods, such as a ReplicaSet.
    pub controller: Option<ObjectKey>,
    /// That object's selector, when the snapshot does not have it.
    pub controller_selector: Option<Vec<Requirement>>,
    /// A DaemonSet's pod or a static one: it belongs to its node.
    pub is_daemon: bool,
    /// When a pod that is deleted gets a successor.
    pub replacement: Replacement,
    /// The seconds for which it stays on an unreachable node; `None` for ever.
    pub patience: Option<u32>,
    pub demand: Demand,
    pub priority: i32,
    pub host_ports: Vec<Port>,
    /// The claims that it mounts by name.
    pub claims: Vec<Name>,
    /// An upper bound on the volumes that it needs attached.
    pub mount_count: usize,
}

impl Class {
    pub fn new(owner: ObjectKey, controller: Option<ObjectKey>, labels: Labels, spec: Arc<PodSpec>) -> Self {
        let lasting = spec.init_containers.iter().filter(|container| container.is_sidecar()).chain(&spec.containers);
        let mut claims: Vec<_> =
            spec.volumes.iter().filter_map(|v| Some(v.persistent_volume_claim?.claim_name)).collect();
        claims.sort();
        claims.dedup();
        let kind = controller.and_then(|maker| Kind::like(&maker));
        let is_static = controller.is_some_and(|maker| maker.kind == "Node");
        let replacement = match kind {
            Some(kind) => kind.replacement(),
            None if is_static || controller.is_none() => Replacement::Never,
            None => Replacement::AtOnce,
        };
        Self {
            namespace: owner.namespace,
            labels,
            owner,
            controller,
            controller_selector: None,
            is_daemon: is_static || kind.is_some_and(Kind::is_per_node),
            replacement,
            patience: patience_on_unreachable_node(&spec).map(|seconds| seconds.clamp(0, u32::MAX.into()) as u32),
            demand: Demand::of(&spec),
            priority: spec.priority.unwrap_or(0),
            host_ports: lasting
                .flat_map(|container| &container.ports)
                .filter(|port| port.host_port > 0)
                .copied()
                .collect(),
            claims,
            mount_count: spec.volumes.iter().filter(|v| v.empty_dir.is_none() && v.host_path.is_none()).count(),
            spec,
        }
    }

    pub fn of_pod(pod: &Pod, snapshot: &Snapshot) -> Self {
        let namespace = pod.metadata.namespace;
        let controller = pod.metadata.controller.map(|owner| owner.key(namespace));
        let owner = match controller {
            Some(set) if Kind::named(&set.kind).is_some_and(Kind::holds_revisions) => {
                owner_of_replica_set(set, pod, snapshot)
            }
            Some(maker) if maker.kind != "Node" => maker,
            _ => Kind::Pod.key(&namespace, pod.name()),
        };
        let mut class = Self::new(owner, controller, pod.metadata.labels.clone(), Arc::clone(&pod.spec));
        // A pod does not show whether its template chose its node, nor when it is replaced.
        let maker = controller
            .filter(|maker| !class.is_daemon && Kind::of(maker).is_some())
            .and_then(|maker| snapshot.get(&maker));
        let maker = maker
            .filter(|maker| Kind::named(&maker.kind).is_some_and(Kind::is_batch) || maker.mentions("\"nodeName\""));
        if let Some(Workload { spec, .. }) = maker.and_then(|maker| maker.view().ok()) {
            if spec.pod_replacement_policy == "Failed" {
                class.replacement = Replacement::WhenGone;
            }
            if pod.node.is_some() && spec.template.spec.node_name == pod.node {
                Arc::make_mut(&mut class.spec).node_name = pod.node;
            }
        }
        class
    }

    /// The name of its one pod, where its controller numbers them.
    pub fn pod_name(&self) -> Option<Name> {
        let labels = ["statefulset.kubernetes.io/pod-name", "cnpg.io/instanceName", "strimzi.io/pod-name"];
        labels.into_iter().find_map(|label| self.labels.find(label))
    }

    pub fn has_inline_disk(&self) -> bool {
        self.spec.volumes.iter().any(|v| v.gce_disk.or(v.aws_disk).or(v.iscsi).or(v.rbd).is_some())
    }
}

fn owner_of_replica_set(set: ObjectKey, pod: &Pod, snapshot: &Snapshot) -> ObjectKey {
    match snapshot.get(&set) {
        Some(stored) => stored.metadata.controller.map_or(set, |owner| owner.key(set.namespace)),
        // Without the ReplicaSet, its name still gives away its owner's.
        None => {
            let owner = |kind: Kind| {
                let hash = pod.metadata.labels.find(kind.hash_label())?;
                Some(kind.key(&set.namespace, set.name.strip_suffix(hash.as_str())?.strip_suffix('-')?))
            };
            owner(Kind::Deployment).or_else(|| owner(Kind::Rollout)).unwrap_or(set)
        }
    }
}

/// Classes numbered from `first`, so that a question's table can continue the cluster's.
#[derive(Debug, Default)]
pub struct ClassTable {
    first: usize,
    classes: Vec<Class>,
    by_label: FxHashMap<(Name, Name), Vec<ClassId>>,
    by_namespace: FxHashMap<Name, Vec<ClassId>>,
    by_claim: FxHashMap<(Name, Name), Vec<ClassId>>,
    /// Classes by a label that one of their affinity terms requires, and those with a term that requires none.
    watching_label: FxHashMap<(Name, Name), Vec<ClassId>>,
    watching_all: Vec<ClassId>,
    /// Classes with a host port or an inline disk.
    pub exclusive: Vec<ClassId>,
}

impl ClassTable {
    pub fn after(other: &Self) -> Self {
        Self { first: other.end(), ..Self::default() }
    }

    pub fn end(&self) -> usize {
        self.first + self.classes.len()
    }

    pub fn add(&mut self, class: Class) -> ClassId {
        let id = ClassId::new(self.end());
        for label in class.labels.iter() {
            self.by_label.entry(label).or_default().push(id);
        }
        self.by_namespace.entry(class.namespace).or_default().push(id);
        for claim in &class.claims {
            self.by_claim.entry((class.namespace, *claim)).or_default().push(id);
        }
        for selector in class.spec.pod_terms().filter_map(|term| term.label_selector.as_ref()) {
            let requirements = selector.requirements().into_iter().filter(|r| r.operator == Operator::In);
            let watchers = |r: &Requirement| {
                r.values
                    .iter()
                    .map(|value| self.watching_label.get(&(r.key, *value)).map_or(0, Vec::len))
                    .sum::<usize>()
            };
            match requirements.min_by_key(watchers) {
                Some(r) => {
                    for value in &r.values {
                        self.watching_label.entry((r.key, *value)).or_default().push(id);
                    }
                }
                None => self.watching_all.push(id),
            }
        }
        if !class.host_ports.is_empty() || class.has_inline_disk() {
            self.exclusive.push(id);
        }
        self.classes.push(class);
        id
    }

    /// Appends the classes whose labels meet every requirement; with `namespace`, only those there.
    pub fn select(&self, namespace: Option<Name>, requirements: &[Requirement], found: &mut Vec<ClassId>) {
        let lists = |r: &Requirement| r.values.iter().filter_map(|value| self.by_label.get(&(r.key, *value))).collect();
        let by_label = requirements.iter().filter(|r| r.operator == Operator::In).map(lists);
        let by_namespace = namespace.map(|namespace| Vec::from_iter(self.by_namespace.get(&namespace)));
        let narrowest =
            by_label.chain(by_namespace).min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>());
        let matches = |id: &ClassId| {
            let class = &self[*id];
            namespace.is_none_or(|namespace| namespace == class.namespace)
                && requirements.iter().all(|requirement| requirement.matches(&class.labels))
        };
        match narrowest {
            Some(lists) => found.extend(lists.into_iter().flatten().copied().filter(matches)),
            None => found.extend(ClassId::range(self.first..self.end()).filter(matches)),
        }
    }

    /// Classes with an affinity term that may match these labels. May repeat.
    pub fn watching<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = ClassId> + 'a {
        labels.iter().filter_map(|label| self.watching_label.get(&label)).flatten().chain(&self.watching_all).copied()
    }

    pub fn mounting(&self, namespace: Name, claim: Name) -> &[ClassId] {
        self.by_claim.get(&(namespace, claim)).map_or(&[], Vec::as_slice)
    }
}

impl std::ops::Index<ClassId> for ClassTable {
    type Output = Class;

    fn index(&self, id: ClassId) -> &Class {
        &self.classes[id.index() - self.first]
    }
}
