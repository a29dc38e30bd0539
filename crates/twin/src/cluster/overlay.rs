//! One question's view of the cluster: the objects of a change, and the classes of the pods that it makes.
//! Whatever depends only on these is worked out when first asked for, once for each class or namespace.

use std::collections::BTreeSet;
use std::sync::Arc;

use objects::Name;
use objects::api::{PodAffinityTerm, PodName, Service};
use objects::change::NotChecked;

use super::cache::{ClassCache, SharedCache};
use super::class::Class;
use super::classes::Classes;
use super::disruption::{self, DisruptionBudget};
use super::ids::{ClassId, PodId};
use super::model::Cluster;
use super::nodes::Nodes;
use super::storage::{Mount, Mounts};
use super::store::Store;

/// One of an overlay's stores. A pod of an early step cannot count on the objects of a later one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct View(usize);

impl View {
    /// The objects once the whole change is applied.
    pub const FINAL: Self = Self(0);
}

type Budgets = Vec<Arc<DisruptionBudget>>;

#[derive(Debug)]
pub struct Overlay<'a> {
    pub cluster: &'a Cluster,
    pub classes: Classes<'a>,
    stores: Vec<Store<'a>>,
    /// By added class.
    views: Vec<View>,
    mounts: ClassCache<Mounts>,
    budgets: ClassCache<Budgets>,
    budgets_by_namespace: SharedCache<Name, Budgets>,
    services: SharedCache<Name, Vec<Service>>,
}

impl<'a> Overlay<'a> {
    /// `store` has the objects once the whole change is applied.
    pub fn new(store: Store<'a>) -> Self {
        Self {
            cluster: store.cluster,
            classes: Classes::new(&store.cluster.census.classes),
            stores: vec![store],
            views: Vec::new(),
            mounts: ClassCache::default(),
            budgets: ClassCache::default(),
            budgets_by_namespace: SharedCache::default(),
            services: SharedCache::default(),
        }
    }

    /// The cluster as it is, with no change.
    pub fn unchanged(cluster: &'a Cluster) -> Self {
        Self::new(Store::unchanged(cluster))
    }

    pub fn add_view(&mut self, store: Store<'a>) -> View {
        self.stores.push(store);
        View(self.stores.len() - 1)
    }

    pub fn add_class(&mut self, class: Class, view: View) -> ClassId {
        // What was worked out before does not count the new class.
        self.mounts = ClassCache::default();
        self.budgets = ClassCache::default();
        self.budgets_by_namespace = SharedCache::default();
        self.views.push(view);
        self.classes.add(class)
    }

    pub fn store(&self) -> &Store<'a> {
        self.view(View::FINAL)
    }

    pub fn view(&self, view: View) -> &Store<'a> {
        &self.stores[view.0]
    }

    pub fn view_mut(&mut self, view: View) -> &mut Store<'a> {
        &mut self.stores[view.0]
    }

    /// The objects that pods of this class find.
    pub fn store_for(&self, class: ClassId) -> &Store<'a> {
        let added = class.index().checked_sub(self.cluster.census.classes.end());
        self.view(added.map_or(View::FINAL, |at| self.views[at]))
    }

    pub fn stores(&self) -> &[Store<'a>] {
        &self.stores
    }

    pub fn not_checked(&self) -> BTreeSet<NotChecked> {
        self.stores.iter().flat_map(Store::not_checked).collect()
    }

    pub fn nodes(&self) -> &'a Nodes {
        &self.cluster.nodes
    }

    #[inline]
    pub fn class(&self, id: ClassId) -> &Class {
        self.classes.get(id)
    }

    /// The Kubernetes minor and patch version.
    pub fn version(&self) -> (u32, u32) {
        self.cluster.version
    }

    /// Its own name, or for a pod that does not exist yet, `db-2` or `web-(new 3)`.
    pub fn pod_name(&self, id: PodId, class: ClassId) -> PodName {
        if let Some(pod) = self.cluster.pod(id) {
            return pod.metadata.name.clone();
        }
        let class = self.class(class);
        match class.pod_name() {
            Some(numbered) => numbered.as_str().into(),
            None if class.controller.is_none() => class.owner.name.as_str().into(),
            None if id == PodId::PHANTOM => format!("{}-(new)", class.owner.name).into(),
            None => format!("{}-(new {})", class.owner.name, id.index() - self.cluster.snapshot.pods.len() + 1).into(),
        }
    }

    pub fn mounts(&self, id: ClassId) -> &Mounts {
        self.mounts.get(id, self.classes.count(), || Mounts::of(self.store_for(id), &self.classes, id))
    }

    /// As [`Mounts::claims`], with nothing to work out for a class that mounts nothing.
    pub fn claims(&self, id: ClassId) -> &[Mount] {
        if self.class(id).mount_count == 0 { &[] } else { &self.mounts(id).claims }
    }

    /// The disruption budgets that cover a class.
    pub fn budgets(&self, id: ClassId) -> &[Arc<DisruptionBudget>] {
        self.budgets.get(id, self.classes.count(), || {
            let namespace = self.class(id).namespace;
            let read = || disruption::of_namespace(self.store(), &self.classes, namespace);
            let all = self.budgets_by_namespace.get(namespace, read);
            all.iter().filter(|budget| budget.covers(id)).cloned().collect()
        })
    }

    /// The Services that select a class.
    pub fn services(&self, class: &Class) -> Vec<Service> {
        let (cluster, namespace) = (self.cluster, class.namespace);
        let selecting =
            |all: &[Service]| all.iter().filter(|service| service.selects(&class.labels)).cloned().collect();
        // An audit asks a question of each workload, and none of those edits a Service.
        let read = || cluster.snapshot.all_in("Service", &namespace).iter().map(|stored| stored.view().ok()).collect();
        if !self.store().edits_kind("Service")
            && let Some(live) = &*cluster.services.get(namespace, read)
        {
            return selecting(live);
        }
        selecting(&self.services.get(namespace, || self.store().list("Service", &namespace)))
    }

    /// The classes that an affinity term of `holder` is about.
    pub fn select_by_term(&self, holder: &Class, term: &PodAffinityTerm) -> Vec<ClassId> {
        let Some(selector) = &term.label_selector else { return Vec::new() };
        let own_only = term.namespaces.is_empty() && term.namespace_selector.is_none();
        let mut found = self.classes.select(own_only.then_some(holder.namespace), &selector.requirements());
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
                self.store().has_all_for("namespace selectors", "Namespace", Name::default());
                selector.matches(&self.store().namespace_labels(namespace))
            }
            None => term.namespaces.is_empty() && namespace == holder.namespace,
        }
    }
}
