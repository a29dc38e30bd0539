//! The catalog's objects, read once and related to each other, so that no rule searches.

mod autoscaler;
mod details;
mod index;
mod managed;
mod workload;

use std::collections::BTreeSet;

use objects::api::{DisruptionBudget, LabelSelector, Node, OwnerReference, Pod, PodSpec, Time};
use objects::change::NotChecked;
use objects::workload::Kind;
use objects::{InputError, Name, ObjectKey};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::de::DeserializeOwned;
use twin::Twin;

pub use autoscaler::{Autoscaler, Metric};
pub use details::{Container, Service};
pub use managed::is_cloud_managed;
pub use volumes::{CLAIM, VOLUME};
pub use workload::{Shape, Workload};

use crate::rbac::Rbac;
use crate::{Catalog, Object, Options, words};
use index::LabelIndex;

pub const BUDGET: &str = "PodDisruptionBudget.policy";
pub const HPA: &str = "HorizontalPodAutoscaler.autoscaling";
/// Kubernetes' own kinds whose pods keep running.
pub const SERVING_KINDS: &[&str] = {
    const ROLLING: ([&str; Kind::ALL.len()], usize) = {
        let mut found = ([""; Kind::ALL.len()], 0);
        let mut rest: &[Kind] = &Kind::ALL;
        while let [kind, after @ ..] = rest {
            if kind.rolls_out() && kind.is_built_in() {
                found.0[found.1] = kind.qualified();
                found.1 += 1;
            }
            rest = after;
        }
        found
    };
    ROLLING.0.split_at(ROLLING.1).0
};
/// What a finding about a Helm release names as its object's kind.
pub const RELEASE: &str = "Release.helm.sh";

pub struct World<'a> {
    pub catalog: &'a Catalog<'a>,
    pub options: &'a Options,
    pub now: Time,
    /// Of the cluster as the manifests leave it.
    pub twin: Option<&'a Twin>,
    pub workloads: Vec<Workload<'a>>,
    pub services: Vec<(Object<'a>, Service)>,
    pub budgets: Vec<Budget>,
    pub autoscalers: Vec<Autoscaler>,
    pub rbac: Rbac,
    pub nodes: &'a [Node],
    pub zone_label: &'static str,
    domain_counts: FxHashMap<Name, usize>,
    node_at: FxHashMap<Name, &'a Node>,
    workload_at: FxHashMap<ObjectKey, usize>,
    by_label: LabelIndex,
}

pub struct Budget {
    pub key: ObjectKey,
    pub spec: objects::api::DisruptionBudgetSpec,
    /// Places in [`World::workloads`].
    pub workloads: Vec<usize>,
}

impl<'a> World<'a> {
    pub fn new(catalog: &'a Catalog<'a>, options: &'a Options, twin: Option<&'a Twin>) -> Result<Self, InputError> {
        let mut makers = Vec::new();
        // A resource that delegates is audited as the workloads that are made of it.
        for kind in Kind::ALL.into_iter().filter(|kind| !kind.delegates()) {
            let is_judged = |object: &Object<'_>| match kind.operator() {
                // The workload that it refers to has the template.
                Some(operator) => (operator.source)(&object.stored.value()).is_none(),
                None => kind.rolls_out() || object.meta().controller.is_none(),
            };
            makers.extend(catalog.all(kind.qualified()).into_iter().filter(is_judged).map(|object| (kind, object)));
        }
        let read = makers.par_iter().map(|(kind, object)| Workload::read(*kind, *object, catalog, &options.config));
        let read: Vec<_> = read.collect();
        let workloads = read.into_iter().collect::<Result<Vec<_>, _>>()?;
        let nodes = catalog.cluster.map_or(&[][..], |cluster| &cluster.nodes);
        let mut domain_counts = FxHashMap::default();
        for (key, _) in nodes.iter().flat_map(|node| node.metadata.labels.iter()).collect::<FxHashSet<_>>() {
            *domain_counts.entry(key).or_default() += 1;
        }
        let mut world = Self {
            catalog,
            options,
            twin,
            now: catalog.cluster.and_then(|cluster| cluster.header.taken).unwrap_or(options.now),
            workload_at: workloads.iter().enumerate().map(|(at, workload)| (workload.key, at)).collect(),
            by_label: LabelIndex::of(&workloads),
            workloads,
            services: read_all(catalog, "Service")?,
            budgets: Vec::new(),
            autoscalers: Autoscaler::read_all(catalog)?,
            rbac: Rbac::new(catalog)?,
            nodes,
            zone_label: objects::api::zone_label(nodes),
            domain_counts,
            node_at: nodes.iter().map(|node| (node.name(), node)).collect(),
        };
        world.link_selectors()?;
        world.link_autoscalers();
        world.link_pods();
        Ok(world)
    }

    fn link_selectors(&mut self) -> Result<(), InputError> {
        for at in 0..self.services.len() {
            let (object, service) = &self.services[at];
            if !service.spec.selector.is_empty() && service.spec.kind != "ExternalName" {
                let selector = LabelSelector::of(service.spec.selector.clone());
                for selected in self.select(object.meta().namespace, &selector) {
                    self.workloads[selected].services.push(at);
                }
            }
        }
        for (object, DisruptionBudget { spec, .. }) in read_all(self.catalog, BUDGET)? {
            let key = object.key();
            let workloads = spec.selector.as_ref().map_or(Vec::new(), |selector| self.select(key.namespace, selector));
            for selected in &workloads {
                self.workloads[*selected].budgets.push(self.budgets.len());
            }
            self.budgets.push(Budget { key, spec, workloads });
        }
        Ok(())
    }

    fn link_autoscalers(&mut self) {
        let bounds = self.autoscalers.iter().map(|autoscaler| (autoscaler.target, autoscaler.bounds()));
        for (target, (floor, ceiling)) in bounds {
            if let Some(at) = self.workload_at.get(&target) {
                self.workloads[*at].scale_between(floor, ceiling);
            }
        }
    }

    fn link_pods(&mut self) {
        let Some(cluster) = self.catalog.cluster else { return };
        let kinds = Kind::ALL.into_iter().filter(|kind| kind.holds_revisions());
        let sets = kinds.flat_map(|kind| cluster.all(kind.qualified()));
        let owners: FxHashMap<_, _> =
            sets.filter_map(|set| Some((set.key(), set.metadata.controller?.key(set.metadata.namespace)))).collect();
        let same_owner = |a: &Pod, b: &Pod| {
            a.metadata.controller == b.metadata.controller && a.metadata.namespace == b.metadata.namespace
        };
        for siblings in cluster.pods.chunk_by(same_owner) {
            let (namespace, controller) = (siblings[0].metadata.namespace, siblings[0].metadata.controller);
            let Some(controller) = controller else { continue };
            let controller = controller.key(namespace);
            if let Some(at) = self.workload_at.get(owners.get(&controller).unwrap_or(&controller)) {
                self.workloads[*at].pods.extend(siblings.iter().filter(|pod| !pod.is_finished()));
            }
        }
    }

    /// The places of the workloads whose pods a selector matches.
    pub fn select(&self, namespace: Name, selector: &LabelSelector) -> Vec<usize> {
        let candidates = self.by_label.candidates(namespace, selector).iter().copied();
        candidates.filter(|at| selector.matches(self.workloads[*at].labels())).collect()
    }

    /// Whether a selector matches the pods of some other workload that keeps running.
    pub fn selects_another(&self, workload: &Workload<'_>, selector: &LabelSelector) -> bool {
        let mut candidates =
            self.by_label.candidates(workload.key.namespace, selector).iter().map(|at| &self.workloads[*at]);
        candidates.any(|other| other.key != workload.key && other.is_long_running() && selector.matches(other.labels()))
    }

    /// The cluster's pods under a budget. It walks the namespace, so it is for budgets that already look wrong.
    pub fn pods_matching<'s>(&'s self, budget: &'s Budget) -> impl Iterator<Item = &'a Pod> + 's {
        let pods = self.catalog.cluster.into_iter().flat_map(|cluster| cluster.pods_in(&budget.key.namespace));
        pods.filter(|pod| {
            !pod.is_finished() && budget.spec.selector.as_ref().is_some_and(|s| s.matches(&pod.metadata.labels))
        })
    }

    /// How many values a label has among the nodes.
    pub fn domain_count(&self, key: Name) -> usize {
        self.domain_counts.get(&key).copied().unwrap_or(0)
    }

    pub fn workload(&self, key: &ObjectKey) -> Option<&Workload<'a>> {
        self.workload_at.get(key).map(|at| &self.workloads[*at])
    }

    /// The workloads that findings are wanted for, and whose templates are their users' to mend.
    pub fn audited(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.placed().filter(|workload| workload.kind.has_template())
    }

    /// With those whose pods an operator composes, where only their placement is in their users' hands.
    pub fn placed(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.workloads.iter().filter(|workload| self.reports_on(&workload.key))
    }

    pub fn reports_on(&self, key: &ObjectKey) -> bool {
        match self.catalog.has_manifests() {
            true => self.catalog.is_written(key) || key.qualified_kind() == RELEASE,
            false => self.options.namespace.is_none_or(|namespace| key.namespace == namespace),
        }
    }

    /// Whether a rule may judge on there being no such object. Manifests are taken to be complete.
    pub fn sees_all(&self, kind: &str, namespace: &str) -> bool {
        self.catalog.has_manifests() || self.catalog.has_read(kind, namespace)
    }

    /// Whether an object is in `default` only for want of a namespace in its manifest, a cluster and `-n`.
    pub fn guesses_namespace(&self, object: Object<'_>) -> bool {
        self.catalog.cluster.is_none() && self.options.namespace.is_none() && object.takes_default_namespace()
    }

    pub fn node_of(&self, pod: &Pod) -> Option<&'a Node> {
        self.node_at.get(&pod.node?).copied()
    }

    /// The nodes that a pod's selectors and tolerations accept. Taints that come and go with a node's health do not count.
    pub fn nodes_for<'s>(&'s self, spec: &'s PodSpec) -> impl Iterator<Item = &'a Node> + 's {
        let keeps_off = move |taint: &objects::api::Taint| {
            taint.effect != objects::api::Effect::PreferNoSchedule
                && !taint.key.starts_with("node.kubernetes.io/")
                && !spec.tolerates(taint)
        };
        let accepts = move |node: &&Node| {
            spec.selects_node(node.name(), &node.metadata.labels) && !node.spec.taints.iter().any(keeps_off)
        };
        self.nodes.iter().filter(accepts)
    }

    /// How many zones a pod can run in, by the nodes or else by the settings.
    pub fn zones_for(&self, spec: &PodSpec) -> Option<u32> {
        if self.nodes.is_empty() {
            return self.options.config.audit.zones.map(u32::from);
        }
        let (mut zones, mut found) = (self.nodes_for(spec).filter_map(Node::zone), BTreeSet::new());
        let all = self.domain_count(objects::name(self.zone_label));
        while let Some(zone) = (found.len() < all).then(|| zones.next()).flatten() {
            found.insert(zone);
        }
        Some(found.len() as u32)
    }

    /// `3 hours`.
    pub fn since(&self, then: Time) -> String {
        words::span(words::seconds_between(then, self.now))
    }

    /// What limits the audit as a whole.
    pub fn caveats(&self) -> Vec<NotChecked> {
        let twice = self.catalog.shadowed.iter().map(|(key, earlier)| NotChecked {
            check: match earlier.source.locate(&objects::FieldPath::default()) {
                Some(place) => format!("{key} at {place}"),
                None => key.to_string(),
            },
            reason: "a later document has the same name, and replaces it".to_owned(),
        });
        let kinds = [SERVING_KINDS, &self.operators_kinds()].concat();
        twice.chain(self.catalog.unread(&kinds)).chain(self.rbac.gaps(self.catalog)).collect()
    }

    /// The operators' kinds that own a pod or a ReplicaSet of the cluster.
    fn operators_kinds(&self) -> Vec<&'static str> {
        let Some(cluster) = self.catalog.cluster else { return Vec::new() };
        let of_sets = cluster.all(Kind::ReplicaSet.qualified()).iter().map(|set| set.metadata.controller);
        let owners: FxHashSet<_> = cluster
            .pods
            .iter()
            .map(|pod| pod.metadata.controller)
            .chain(of_sets)
            .flatten()
            .map(|owner| (owner.api_version, owner.kind))
            .collect();
        let kinds = owners.into_iter().filter_map(|(api_version, kind)| {
            Kind::of_owner(&OwnerReference { api_version, kind, ..OwnerReference::default() })
        });
        BTreeSet::from_iter(kinds.filter(|kind| !kind.is_built_in()).map(Kind::qualified)).into_iter().collect()
    }
}

/// Every object of a kind, with a typed view of it.
pub fn read_all<'a, T: DeserializeOwned + Send>(
    catalog: &'a Catalog<'a>,
    kind: &str,
) -> Result<Vec<(Object<'a>, T)>, InputError> {
    // Collected in order first, so that the error is the same on any number of cores.
    let read: Vec<_> = catalog.all(kind).into_par_iter().map(|object| Ok((object, object.view()?))).collect();
    read.into_iter().collect()
}
