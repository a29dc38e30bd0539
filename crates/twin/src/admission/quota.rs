//! The ResourceQuota admission plugin, for pods and for the claims that a StatefulSet makes with them.

use objects::api::{Claim, Operator, PodSpec, ResourceList, ResourceQuota, ScopeRequirement};
use objects::{FieldPath, Name, ObjectKey, Quantity, name};

use super::Refusal;
use crate::model::{Class, Scene, pod_total};

#[derive(Debug)]
pub struct Quota {
    pub key: ObjectKey,
    pub hard: ResourceList,
    /// Before any run.
    pub used: ResourceList,
    scopes: Vec<ScopeRequirement>,
}

/// What one pod of a class takes from the quotas of its namespace.
#[derive(Debug, Default)]
pub struct Charges {
    pub of_pod: Vec<Charge>,
    /// For claims that are made with it, and outlive it.
    pub of_claims: Vec<Charge>,
    /// A quota counts something that the pod leaves unstated.
    pub refusal: Option<Refusal>,
}

#[derive(Debug, Clone, Copy)]
pub struct Charge {
    pub quota: ObjectKey,
    pub resource: Name,
    pub amount: Quantity,
    pub hard: Quantity,
    pub used: Quantity,
}

/// What a run has taken from each quota, or given back.
#[derive(Debug, Clone, Default)]
pub struct Ledger(Vec<((ObjectKey, Name), Quantity)>);

pub fn of_namespace(scene: &Scene<'_>, namespace: Name) -> Vec<Quota> {
    scene.world.has_all_for("quotas", "ResourceQuota", namespace);
    let build = |ResourceQuota { metadata, spec, status }| {
        let plain = spec.scopes.iter().map(|&scope_name| ScopeRequirement {
            scope_name,
            operator: Operator::Exists,
            values: Vec::new(),
        });
        let scopes = plain.chain(spec.scope_selector.match_expressions).collect();
        let key = ObjectKey::new("ResourceQuota", &namespace, &metadata.name);
        let mut quota = Quota { key, hard: spec.hard, used: status.used, scopes };
        quota.recount(scene);
        quota
    };
    scene.world.list("ResourceQuota", &namespace).into_iter().map(build).collect()
}

impl Quota {
    /// The status lags, and a new quota has none, so what can be counted is.
    fn recount(&mut self, scene: &Scene<'_>) {
        let (snapshot, namespace) = (scene.twin.snapshot, self.key.namespace);
        let mut counted = ResourceList::default();
        if snapshot.header.has_all_in("Pod", &namespace) {
            for pod in snapshot.pods_in(&namespace).iter().filter(|pod| self.covers(&pod.spec)) {
                let is_free = pod.is_finished() || scene.twin.is_overdue(pod);
                let mut usage = pod_usage(&pod.spec);
                usage.retain(|resource, _| !is_free || resource == "count/pods");
                counted.merge(&usage, |a, b| a + b);
            }
            self.used.retain(|resource, _| !is_of_pods(&resource));
        }
        if self.scopes.is_empty() && snapshot.header.has_all_in("PersistentVolumeClaim", &namespace) {
            for claim in scene.world.list::<Claim>("PersistentVolumeClaim", &namespace) {
                counted.merge(&claim_usage(&claim), |a, b| a + b);
            }
        }
        self.used.merge(&counted, |_, counted| counted);
    }

    fn covers(&self, spec: &PodSpec) -> bool {
        self.scopes.iter().all(|scope| match scope.scope_name.as_str() {
            "Terminating" => spec.active_deadline_seconds.is_some(),
            "NotTerminating" => spec.active_deadline_seconds.is_none(),
            "BestEffort" => is_best_effort(spec),
            "NotBestEffort" => !is_best_effort(spec),
            "PriorityClass" => {
                let requirement = objects::api::Requirement {
                    key: scope.scope_name,
                    operator: scope.operator,
                    values: scope.values.clone(),
                };
                requirement.accepts(Some(spec.priority_class_name).filter(|class| !class.is_empty()))
            }
            "CrossNamespacePodAffinity" => {
                spec.pod_terms().any(|term| !term.namespaces.is_empty() || term.namespace_selector.is_some())
            }
            _ => false,
        })
    }

    fn charges<'a>(&'a self, usage: &'a ResourceList) -> impl Iterator<Item = Charge> + 'a {
        self.hard.iter().filter_map(|(resource, hard)| {
            let amount = usage.get(resource).filter(|amount| !amount.is_zero())?;
            Some(Charge { quota: self.key, resource, amount, hard, used: self.used.get(resource).unwrap_or_default() })
        })
    }

    /// A quota on CPU or memory makes every container state it.
    fn unstated(&self, spec: &PodSpec) -> Option<String> {
        if !spec.resources.requests.is_empty() || !spec.resources.limits.is_empty() {
            return None;
        }
        let silent_on = |(resource, _): (Name, Quantity)| {
            let (side, plain) = resource.split_once('.').unwrap_or(("requests", resource.as_str()));
            let is_silent = |container: &&objects::api::Container| {
                let resources = &container.resources;
                if side == "limits" { &resources.limits } else { &resources.requests }.find(plain).is_none()
            };
            let mut names: Vec<_> =
                spec.all_containers().filter(is_silent).map(|container| container.name.as_str()).collect();
            names.sort_unstable();
            (matches!(plain, "cpu" | "memory") && !names.is_empty())
                .then(|| format!("{resource} for: {}", names.join(",")))
        };
        let faults: Vec<_> = self.hard.iter().filter_map(silent_on).collect();
        (!faults.is_empty()).then(|| format!("failed quota: {}: must specify {}", self.key.name, faults.join("; ")))
    }
}

fn is_best_effort(spec: &PodSpec) -> bool {
    let all = spec.all_containers().map(|container| &container.resources).chain([&spec.resources]);
    let mut amounts = all.flat_map(|resources| resources.requests.iter().chain(resources.limits.iter()));
    !amounts.any(|(resource, amount)| (resource == "cpu" || resource == "memory") && !amount.is_zero())
}

fn is_of_pods(resource: &str) -> bool {
    matches!(resource, "pods" | "count/pods" | "cpu" | "memory" | "ephemeral-storage")
        || resource != "requests.storage"
            && ["requests.", "limits.", "hugepages-"].iter().any(|start| resource.starts_with(start))
}

fn pod_usage(spec: &PodSpec) -> ResourceList {
    let (one, none) = (Quantity::from_units(1), ResourceList::default());
    let mut usage: ResourceList = [(name("pods"), one), (name("count/pods"), one)].into_iter().collect();
    for (resource, amount) in pod_total(spec, |resources| &resources.requests, &none).iter() {
        usage.insert(name(&format!("requests.{resource}")), amount);
        if !resource.contains('/') {
            usage.insert(resource, amount);
        }
    }
    // Overhead adds to the limits that there are, and makes none.
    let mut limits = pod_total(spec, |resources| &resources.limits, &none);
    limits.retain(|resource, amount| !resource.contains('/') && Some(amount) != spec.overhead.get(resource));
    limits.iter().for_each(|(resource, amount)| usage.insert(name(&format!("limits.{resource}")), amount));
    usage
}

pub fn claim_usage(claim: &Claim) -> ResourceList {
    let (one, size) = (Quantity::from_units(1), claim.spec.resources.requests.find("storage").unwrap_or_default());
    let of_class = claim.spec.storage_class_name.map(|class| format!("{class}.storageclass.storage.k8s.io/"));
    let lines = |prefix: String| {
        [(name(&format!("{prefix}persistentvolumeclaims")), one), (name(&format!("{prefix}requests.storage")), size)]
    };
    of_class
        .into_iter()
        .chain([String::new()])
        .flat_map(lines)
        .chain([(name("count/persistentvolumeclaims"), one)])
        .collect()
}

impl Charges {
    pub fn of(scene: &Scene<'_>, class: &Class) -> Self {
        let mut charges = Self::default();
        for quota in scene.quotas(class.namespace).iter().filter(|quota| quota.covers(&class.spec)) {
            charges.of_pod.extend(quota.charges(&pod_usage(&class.spec)));
            let promised =
                |claim: &Name| scene.promised_claim(&ObjectKey::new("PersistentVolumeClaim", &class.namespace, claim));
            let mut claimed = ResourceList::default();
            for claim in class.claims.iter().filter_map(promised).filter(|_| quota.scopes.is_empty()) {
                claimed.merge(&claim_usage(&claim), |a, b| a + b);
            }
            charges.of_claims.extend(quota.charges(&claimed));
            if let (None, Some(why)) = (&charges.refusal, quota.unstated(&class.spec)) {
                charges.refusal = Some(forbidden(class, why, quota.key));
            }
        }
        charges
    }

    pub fn all(&self) -> impl Iterator<Item = &Charge> {
        self.of_claims.iter().chain(&self.of_pod)
    }

    pub fn is_free(&self) -> bool {
        self.all().next().is_none() && self.refusal.is_none()
    }
}

fn forbidden(class: &Class, why: String, quota: ObjectKey) -> Refusal {
    let suffix = if class.controller.is_some() { "-(new)" } else { "" };
    let message = format!("pods \"{}{suffix}\" is forbidden: {why}", class.owner.name);
    Refusal { message, field: FieldPath::dotted("spec.containers").index(0).key("resources"), object: Some(quota) }
}

impl Ledger {
    pub fn used(&self, charge: &Charge) -> Quantity {
        let line = self.0.iter().find(|(line, _)| *line == (charge.quota, charge.resource));
        line.map_or(charge.used, |(_, spent)| charge.used + *spent)
    }

    pub fn book<'a>(&mut self, charges: impl IntoIterator<Item = &'a Charge>, times: i64) {
        for charge in charges {
            let (line, amount) = ((charge.quota, charge.resource), charge.amount.times(times));
            match self.0.iter_mut().find(|(held, _)| *held == line) {
                Some((_, spent)) => *spent = *spent + amount,
                None => self.0.push((line, amount)),
            }
        }
    }

    pub fn is_over(&self, charge: &Charge) -> bool {
        self.used(charge) + charge.amount > charge.hard
    }

    pub fn admits(&self, charges: &Charges) -> bool {
        charges.refusal.is_none() && !charges.all().any(|charge| self.is_over(charge))
    }

    /// Books an object that is not a pod, or says why a quota refuses it.
    pub fn charge_object<'a>(
        &mut self,
        quotas: impl Iterator<Item = &'a Quota>,
        key: &ObjectKey,
        object: &serde_json::Value,
    ) -> Option<String> {
        let kind = key.kind.to_lowercase();
        let plural = match kind.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None => format!("{kind}{}", if kind.ends_with('s') { "es" } else { "s" }),
        };
        let resource = objects::key::qualify(&plural, &key.group);
        let balancers = (object["spec"]["type"] == "LoadBalancer").then(|| format!("{plural}.loadbalancers"));
        let lines = [format!("count/{resource}"), resource.to_string()].into_iter().chain(balancers);
        let mut usage: ResourceList = lines.map(|line| (name(&line), Quantity::from_units(1))).collect();
        if let Some(claim) = (key.kind == "PersistentVolumeClaim").then(|| objects::api::view(object).ok()).flatten() {
            usage = claim_usage(&claim);
        }
        let of_claims =
            quotas.filter(|quota| quota.scopes.is_empty()).flat_map(|quota| quota.charges(&usage)).collect();
        let charges = Charges { of_claims, ..Charges::default() };
        let refusal = self.excess(&charges).map(|(why, _)| format!("{resource} \"{}\" is forbidden: {why}", key.name));
        self.book(charges.all(), refusal.is_none().into());
        refusal
    }

    pub fn refusal(&self, class: &Class, charges: &Charges) -> Option<Refusal> {
        charges.refusal.clone().or_else(|| self.excess(charges).map(|(why, quota)| forbidden(class, why, quota)))
    }

    fn excess(&self, charges: &Charges) -> Option<(String, ObjectKey)> {
        let quota = charges.all().find(|charge| self.is_over(charge))?.quota;
        let list = |amount: &dyn Fn(&Charge) -> Quantity| {
            let over = charges.all().filter(|charge| charge.quota == quota && self.is_over(charge));
            over.map(|charge| format!("{}={}", charge.resource, amount(charge))).collect::<Vec<_>>().join(",")
        };
        let (requested, used, limited) = (list(&|c| c.amount), list(&|c| self.used(c)), list(&|c| c.hard));
        Some((
            format!("exceeded quota: {}, requested: {requested}, used: {used}, limited: {limited}", quota.name),
            quota,
        ))
    }
}
