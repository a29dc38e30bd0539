//! The ResourceQuota admission plugin, for pods, the claims that are made with them, and the objects of a change.

use objects::api::{Claim, Operator, PodSpec, ResourceList, ResourceQuota, ScopeRequirement};
use objects::change::Edit;
use objects::{FieldPath, Name, ObjectKey, Quantity, name};
use serde_json::Value;

use super::{limit_range, usage};
use crate::cluster::{Class, ClassCache, ClassId, Overlay, SharedCache, Store};
use crate::refusal::Refusal;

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
    /// A quota counts something that the pod leaves unstated, or a limit range refuses one of its claims.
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

/// What each class of one question is charged.
#[derive(Debug)]
pub struct Quotas<'a> {
    overlay: &'a Overlay<'a>,
    /// By store and namespace.
    quotas: SharedCache<(usize, Name), Vec<Quota>>,
    charges: ClassCache<Charges>,
}

impl<'a> Quotas<'a> {
    pub fn new(overlay: &'a Overlay<'a>) -> Self {
        Self { overlay, quotas: SharedCache::default(), charges: ClassCache::default() }
    }

    pub fn charges(&self, id: ClassId) -> &Charges {
        self.charges.get(id, self.overlay.classes.count(), || {
            let class = self.overlay.class(id);
            let store = self.overlay.store_for(id);
            let key = (std::ptr::from_ref(store).addr(), class.namespace);
            Charges::of(store, &self.quotas.get(key, || of_namespace(store, class.namespace)), class)
        })
    }
}

pub fn of_namespace(store: &Store<'_>, namespace: Name) -> Vec<Quota> {
    let mut quotas = as_stated(store, namespace);
    for quota in &mut quotas {
        quota.recount(store);
    }
    quotas
}

pub fn applies_in(store: &Store<'_>, namespace: Name) -> bool {
    !as_stated(store, namespace).is_empty()
}

fn as_stated(store: &Store<'_>, namespace: Name) -> Vec<Quota> {
    store.has_all_for("quotas", "ResourceQuota", namespace);
    let build = |ResourceQuota { metadata, spec, status }| {
        let plain = spec.scopes.iter().map(|&scope_name| ScopeRequirement {
            scope_name,
            operator: Operator::Exists,
            values: Vec::new(),
        });
        let scopes = plain.chain(spec.scope_selector.match_expressions).collect();
        let key = ObjectKey::new("ResourceQuota", &namespace, &metadata.name);
        Quota { key, hard: spec.hard, used: status.used, scopes }
    };
    store.list("ResourceQuota", &namespace).into_iter().map(build).collect()
}

/// The tightest quota on how many objects of a kind there may be, as the charge for one more.
pub fn on_count(store: &Store<'_>, kind: &str, namespace: Name) -> Option<Charge> {
    let line = name(&format!("count/{}", usage::resource_of(&ObjectKey::new(kind, "", ""))));
    let one_more = ResourceList::from_iter([(line, Quantity::from_units(1))]);
    let present = Quantity::from_units(store.snapshot.all_in(kind, &namespace).len() as i64);
    let quotas = as_stated(store, namespace);
    let all = quotas.iter().filter(|quota| quota.scopes.is_empty()).flat_map(|quota| quota.charges(&one_more));
    all.map(|charge| Charge { used: charge.used.max(present), ..charge }).min_by_key(|charge| charge.hard - charge.used)
}

impl Quota {
    /// The status lags, and a new quota has none, so what can be counted is.
    fn recount(&mut self, store: &Store<'_>) {
        let (snapshot, namespace) = (store.snapshot, self.key.namespace);
        let mut counted = ResourceList::default();
        if snapshot.header.has_all_in("Pod", &namespace) {
            for pod in snapshot.pods_in(&namespace).iter().filter(|pod| self.covers(&pod.spec)) {
                // A hook takes the place of the one that its last run left.
                if pod.is_finished()
                    && pod.metadata.controller.is_none()
                    && store.is_edited(&ObjectKey::new("Pod", &namespace, pod.name()))
                {
                    continue;
                }
                let is_free = pod.is_finished() || store.cluster.is_overdue(pod);
                let mut taken = usage::of_pod(&pod.spec);
                taken.retain(|resource, _| !is_free || resource == "count/pods");
                counted.merge(&taken, |a, b| a + b);
            }
            self.used.retain(|resource, _| !usage::is_of_pods(&resource));
        }
        if self.scopes.is_empty() && snapshot.header.has_all_in("PersistentVolumeClaim", &namespace) {
            for claim in store.list::<Claim>("PersistentVolumeClaim", &namespace) {
                counted.merge(&usage::of_claim(store, &claim), |a, b| a + b);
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

impl Charges {
    /// For a bare pod that was refused by a quota which has room again.
    pub fn passing_refusal(&self, class: &Class) -> Option<Refusal> {
        let mut names: Vec<_> = self.all().map(|charge| charge.quota.name.as_str()).collect();
        names.dedup();
        let why =
            format!("exceeded quota: {}; it has room again later, but nothing retries a bare pod", names.join(" or "));
        Some(forbidden(class, why, self.all().next()?.quota).of_full_quota())
    }

    fn of(store: &Store<'_>, quotas: &[Quota], class: &Class) -> Self {
        let key = |claim: &Name| ObjectKey::new("PersistentVolumeClaim", &class.namespace, claim);
        let promised: Vec<_> =
            class.claims.iter().filter_map(|claim| Some((*claim, store.promised_claim(&key(claim))?))).collect();
        let ephemeral = class.spec.volumes.iter().filter_map(|volume| {
            let spec = volume.ephemeral.as_ref()?.volume_claim_template.spec.clone();
            Some((name(&format!("{}-(new)-{}", class.owner.name, volume.name)), Claim { spec, ..Claim::default() }))
        });
        let ephemeral: Vec<_> = ephemeral.collect();
        let out_of_range = |(claim, made): &(Name, Claim)| limit_range::check_claim(store, &key(claim), &made.spec);
        let mut charges = Self { refusal: promised.iter().chain(&ephemeral).find_map(out_of_range), ..Self::default() };
        let total = |claims: &[(Name, Claim)]| {
            let mut total = ResourceList::default();
            for (_, claim) in claims {
                total.merge(&usage::of_claim(store, claim), |a, b| a + b);
            }
            total
        };
        for quota in quotas.iter().filter(|quota| quota.covers(&class.spec)) {
            charges.of_pod.extend(quota.charges(&usage::of_pod(&class.spec)));
            if quota.scopes.is_empty() {
                charges.of_pod.extend(quota.charges(&total(&ephemeral)));
                charges.of_claims.extend(quota.charges(&total(&promised)));
            }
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
    Refusal::at(message, FieldPath::dotted("spec.containers").index(0).key("resources"), Some(quota))
}

/// Of an object that is not a pod. What the edit frees is negative.
fn charges_of_edit<'a>(store: &Store<'_>, quotas: impl Iterator<Item = &'a Quota>, edit: &Edit) -> Vec<Charge> {
    let mut quotas = quotas.filter(|quota| quota.scopes.is_empty()).peekable();
    if quotas.peek().is_none() {
        return Vec::new();
    }
    let usage = |object: &Option<Value>| {
        object.as_ref().map(|object| usage::of_object(store, &edit.key, object)).unwrap_or_default()
    };
    let mut added = usage(&edit.after);
    for (line, held) in usage(&edit.before).iter() {
        added.insert(line, added.get(line).unwrap_or_default() - held);
    }
    quotas.flat_map(|quota| quota.charges(&added)).collect()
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

    /// For an edit of an earlier step, which was admitted.
    pub fn book_edit<'a>(&mut self, store: &Store<'_>, quotas: impl Iterator<Item = &'a Quota>, edit: &Edit) {
        self.book(&charges_of_edit(store, quotas, edit), 1);
    }

    /// Books what an edit adds to an object that is not a pod, or says why a quota refuses it.
    pub fn charge_edit<'a>(
        &mut self,
        store: &Store<'_>,
        quotas: impl Iterator<Item = &'a Quota>,
        edit: &Edit,
    ) -> Option<String> {
        // What a step deletes is counted off too late for that step.
        edit.after.as_ref()?;
        let all = charges_of_edit(store, quotas, edit).into_iter();
        let (freed, of_claims): (Vec<_>, _) = all.partition(|charge| charge.amount.is_negative());
        let charges = Charges { of_claims, ..Charges::default() };
        let refusal = self.excess(&charges);
        self.book(charges.all().chain(&freed), refusal.is_none().into());
        refusal.map(|(why, _)| format!("{} \"{}\" is forbidden: {why}", usage::resource_of(&edit.key), edit.key.name))
    }

    pub fn refusal(&self, class: &Class, charges: &Charges) -> Option<Refusal> {
        let of_excess = |(why, quota)| {
            if !charges.all().filter(|charge| self.is_over(charge)).all(|charge| usage::is_of_claims(&charge.resource))
            {
                return forbidden(class, why, quota);
            }
            let message = format!("a claim for a pod of {} is forbidden: {why}", class.owner.name);
            Refusal::new(message, "spec.volumes", Some(quota))
        };
        charges.refusal.clone().or_else(|| self.excess(charges).map(of_excess).map(Refusal::of_full_quota))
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
