//! One question's view of the cluster: the twin, the objects of a change, and the classes of the pods that it makes.
//! Whatever depends only on these is worked out when first asked for, once for each class or namespace.

use std::sync::{Arc, Mutex, OnceLock};

use objects::api::{Claim, Labels, PodAffinityTerm, Requirement, Service};
use objects::{Name, ObjectKey, name};
use rustc_hash::FxHashMap;

use super::{Budget, Class, ClassId, ClassTable, Nodes, Twin, World, budgets, locked};
use crate::admission::quota::{self, Charges, Quota};
use crate::scheduler::{Constraints, Mounts, Preferences};

#[derive(Debug, Default)]
struct Lazy {
    constraints: OnceLock<Constraints>,
    preferences: OnceLock<Preferences>,
    mounts: OnceLock<Mounts>,
    charges: OnceLock<Charges>,
    budgets: OnceLock<Vec<Arc<Budget>>>,
}

#[derive(Debug)]
struct ByNamespace<T>(Mutex<FxHashMap<Name, Arc<T>>>);

impl<T> Default for ByNamespace<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> ByNamespace<T> {
    fn get(&self, namespace: Name, build: impl FnOnce() -> T) -> Arc<T> {
        let held = locked(&self.0).get(&namespace).cloned();
        held.unwrap_or_else(|| {
            let built = Arc::new(build());
            Arc::clone(locked(&self.0).entry(namespace).or_insert(built))
        })
    }
}

/// Slots are made a page at a time, since most questions touch a few of the cluster's classes.
const PAGE: usize = 128;
type Page = [OnceLock<Box<Lazy>>; PAGE];

#[derive(Debug)]
pub struct Scene<'a> {
    pub twin: &'a Twin<'a>,
    pub world: World<'a>,
    added: ClassTable,
    /// Claims that a StatefulSet will create.
    promised: FxHashMap<ObjectKey, Claim>,
    lazy: OnceLock<Vec<OnceLock<Box<Page>>>>,
    namespace_labels: ByNamespace<Labels>,
    services: ByNamespace<Vec<Service>>,
    quotas: ByNamespace<Vec<Quota>>,
    budgets: ByNamespace<Vec<Arc<Budget>>>,
}

impl<'a> Scene<'a> {
    pub fn new(twin: &'a Twin<'a>, world: World<'a>) -> Self {
        Self {
            twin,
            world,
            added: ClassTable::after(&twin.census.classes),
            promised: FxHashMap::default(),
            lazy: OnceLock::new(),
            namespace_labels: ByNamespace::default(),
            services: ByNamespace::default(),
            quotas: ByNamespace::default(),
            budgets: ByNamespace::default(),
        }
    }

    /// The cluster as it is, with no change.
    pub fn unchanged(twin: &'a Twin<'a>) -> Self {
        Self::new(twin, World::new(twin.snapshot, []))
    }

    pub fn add_class(&mut self, class: Class) -> ClassId {
        // What was worked out before does not count the new class.
        self.lazy.take();
        self.budgets = ByNamespace::default();
        self.added.add(class)
    }

    pub fn promise_claim(&mut self, key: ObjectKey, claim: Claim) {
        if self.world.exists(&key) == Some(false) {
            self.promised.insert(key, claim);
        }
    }

    pub fn promised_claim(&self, key: &ObjectKey) -> Option<Claim> {
        self.promised.get(key).cloned()
    }

    pub fn nodes(&self) -> &'a Nodes<'a> {
        &self.twin.nodes
    }

    pub fn class(&self, id: ClassId) -> &Class {
        let census = &self.twin.census.classes;
        if id < census.end() { &census[id] } else { &self.added[id] }
    }

    pub fn tables(&self) -> [&ClassTable; 2] {
        [&self.twin.census.classes, &self.added]
    }

    /// The Kubernetes minor and patch version.
    pub fn version(&self) -> (u32, u32) {
        self.twin.snapshot.header.version()
    }

    fn lazy(&self, id: ClassId) -> &Lazy {
        let pages = self.lazy.get_or_init(|| (0..=self.added.end() as usize / PAGE).map(|_| OnceLock::new()).collect());
        let page = pages[id as usize / PAGE].get_or_init(|| Box::new(std::array::from_fn(|_| OnceLock::new())));
        page[id as usize % PAGE].get_or_init(Box::default)
    }

    pub fn constraints(&self, id: ClassId) -> &Constraints {
        self.lazy(id).constraints.get_or_init(|| Constraints::of(self, id))
    }

    pub fn preferences(&self, id: ClassId) -> &Preferences {
        self.lazy(id).preferences.get_or_init(|| Preferences::of(self, id))
    }

    pub fn mounts(&self, id: ClassId) -> &Mounts {
        self.lazy(id).mounts.get_or_init(|| Mounts::of(self, id))
    }

    pub fn charges(&self, id: ClassId) -> &Charges {
        self.lazy(id).charges.get_or_init(|| Charges::of(self, self.class(id)))
    }

    /// The disruption budgets that cover a class.
    pub fn budgets(&self, id: ClassId) -> &[Arc<Budget>] {
        self.lazy(id).budgets.get_or_init(|| {
            let namespace = self.class(id).namespace;
            let all = self.budgets.get(namespace, || budgets::of_namespace(self, namespace));
            all.iter().filter(|budget| budget.classes.binary_search(&id).is_ok()).cloned().collect()
        })
    }

    pub fn quotas(&self, namespace: Name) -> Arc<Vec<Quota>> {
        self.quotas.get(namespace, || quota::of_namespace(self, namespace))
    }

    /// The Services that select a class.
    pub fn services(&self, class: &Class) -> Vec<Service> {
        let all = self.services.get(class.namespace, || self.world.list("Service", &class.namespace));
        let selects = |service: &&Service| {
            let selector = &service.spec.selector;
            !selector.is_empty() && selector.iter().all(|(key, value)| class.labels.get(key) == Some(value))
        };
        all.iter().filter(selects).cloned().collect()
    }

    pub fn namespace_labels(&self, namespace: Name) -> Arc<Labels> {
        self.namespace_labels.get(namespace, || {
            let metadata = self.world.metadata(&ObjectKey::new("Namespace", "", &namespace));
            let mut labels = metadata.unwrap_or_default().labels;
            labels.insert(name("kubernetes.io/metadata.name"), namespace);
            labels
        })
    }

    /// The classes whose labels meet every requirement, sorted; with `namespace`, only those there.
    pub fn select(&self, namespace: Option<Name>, requirements: &[Requirement]) -> Vec<ClassId> {
        let mut found = Vec::new();
        self.tables().iter().for_each(|table| table.select(namespace, requirements, &mut found));
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The classes that an affinity term of `holder` is about.
    pub fn select_by_term(&self, holder: &Class, term: &PodAffinityTerm) -> Vec<ClassId> {
        let Some(selector) = &term.label_selector else { return Vec::new() };
        let own_only = term.namespaces.is_empty() && term.namespace_selector.is_none();
        let mut found = self.select(own_only.then_some(holder.namespace), &selector.requirements());
        found.retain(|class| self.term_covers(holder, term, self.class(*class).namespace));
        found
    }

    pub fn term_matches(&self, holder: &Class, term: &PodAffinityTerm, other: &Class) -> bool {
        term.label_selector.as_ref().is_some_and(|selector| selector.matches(&other.labels))
            && self.term_covers(holder, term, other.namespace)
    }

    fn term_covers(&self, holder: &Class, term: &PodAffinityTerm, namespace: Name) -> bool {
        match &term.namespace_selector {
            _ if term.namespaces.contains(&namespace) => true,
            Some(selector) if selector.is_empty() => true,
            Some(selector) => {
                self.world.has_all_for("namespace selectors", "Namespace", Name::default());
                selector.matches(&self.namespace_labels(namespace))
            }
            None => term.namespaces.is_empty() && namespace == holder.namespace,
        }
    }

    /// The classes with an affinity term that may be about `class`, sorted.
    pub fn watchers(&self, class: &Class) -> Vec<ClassId> {
        let mut found: Vec<_> = self.tables().iter().flat_map(|table| table.watching(&class.labels)).collect();
        found.sort_unstable();
        found.dedup();
        found
    }
}
