//! Edits that may get a workload through a scenario.

use std::collections::BTreeSet;

use objects::api::HOSTNAME_LABEL;
use objects::source::Step;
use objects::workload::Kind;
use objects::{FieldPath, ObjectKey};
use serde_json::{Value, json};

use super::answer::{Blocker, Failure, Impact, Scenario};
use super::script::Script;
use crate::answer::{Remedy, RemedyAction};
use crate::cluster::Store;
use crate::remedies::{Family, Lead, looser_rules, remedy};

pub fn budgets(store: &Store<'_>, before: &Scenario, most: usize) -> Vec<Family> {
    let mut seen = BTreeSet::new();
    let blocking = before
        .blockers
        .iter()
        .filter(|blocker| blocker.excuse.is_none() && blocker.budgets.len() == 1 && seen.insert(blocker.subject()));
    let families = |blocker: &Blocker| {
        let budget = blocker.subject();
        let fields = vec![
            (FieldPath::dotted("spec.minAvailable"), Value::Null),
            (FieldPath::dotted("spec.maxUnavailable"), 1.into()),
        ];
        let cost = Some("one of its pods can then be down during a drain".to_owned());
        let loosened = remedy("loosen-budget", format!("set {budget} to maxUnavailable: 1"), cost, budget, fields);
        // An operator would put its own budget back.
        let is_free = store.metadata(&budget).is_none_or(|metadata| metadata.controller.is_none());
        [Vec::from_iter(one_more_replica(store, blocker.owner)), Vec::from_iter(is_free.then_some(loosened))]
    };
    blocking.take(most).flat_map(families).collect()
}

fn one_more_replica(store: &Store<'_>, key: ObjectKey) -> Option<Remedy> {
    let replicas = store.value(&key)?["spec"]["replicas"].as_u64()? + 1;
    Some(remedy(
        "more-replicas",
        format!("run {replicas} replicas of {key}"),
        None,
        key,
        vec![(FieldPath::dotted("spec.replicas"), replicas.into())],
    ))
}

/// A second replica, and then also a budget that keeps the two from going together.
pub fn for_gap(store: &Store<'_>, key: ObjectKey) -> Family {
    let Some((mut second, object)) = one_more_replica(store, key).zip(store.value(&key)) else { return Vec::new() };
    second.cost = Some("it has to be able to run twice".to_owned());
    let mut guarded = second.clone();
    guarded.summary += ", with a disruption budget of maxUnavailable: 1";
    guarded.actions.extend(add_budget(key, &object).actions);
    vec![second, guarded]
}

pub fn for_workload(store: &Store<'_>, script: &Script, impact: &Impact) -> Vec<Family> {
    let Some(object) = Kind::of(&impact.key)
        .filter(|kind| !kind.is_bare_pod() && kind.has_template())
        .and_then(|_| store.value(&impact.key))
    else {
        return Vec::new();
    };
    // A node that is lost or cordoned has a taint.
    let mut lead = Lead { meets_taints: true, ..Lead::default() };
    for field in
        impact.problems().iter().flat_map(|problem| &problem.obstacles).filter_map(|obstacle| obstacle.field.as_ref())
    {
        match &field.0[..] {
            [.., Step::Key(list), Step::Index(at)] if list == "topologySpreadConstraints" => lead.spreads.push(*at),
            [.., Step::Key(side), _, Step::Index(at)] if side == "podAntiAffinity" => lead.repulsions.push(*at),
            _ => {}
        }
    }
    let mut families = looser_rules(impact.key, &object, &lead, "");
    for remedy in families.iter_mut().flatten() {
        remedy.summary = format!("in {}, {}", impact.key, remedy.summary);
    }
    if impact.failure != Some(Failure::CannotRecover) {
        families.push(Vec::from_iter(spread_out(
            impact.key,
            &object,
            if script.is_zone { store.cluster.nodes.zones().key.as_str() } else { HOSTNAME_LABEL },
        )));
        if !script.is_loss() {
            families.push(vec![add_budget(impact.key, &object)]);
        }
    }
    families
}

fn spread_out(key: ObjectKey, object: &Value, topology: &str) -> Option<Remedy> {
    let field = FieldPath::dotted("spec.template.spec.topologySpreadConstraints");
    let mut constraints = field.get(object).and_then(Value::as_array).cloned().unwrap_or_default();
    constraints.retain(|held| held["topologyKey"] != topology);
    let mut added = json!({
        "maxSkew": 1, "topologyKey": topology, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor",
        "labelSelector": object["spec"].get("selector")?,
    });
    if let Some(kind) = Kind::of(&key).filter(|kind| kind.has_sets()) {
        added["matchLabelKeys"] = json!([kind.hash_label()]);
    }
    constraints.push(added);
    let summary = format!("spread {key} over {}", if topology == HOSTNAME_LABEL { "nodes" } else { "zones" });
    Some(remedy(
        "add-spread",
        summary,
        Some("its pods restart once".to_owned()),
        key,
        vec![(field, constraints.into())],
    ))
}

fn add_budget(key: ObjectKey, object: &Value) -> Remedy {
    let budget = json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": key.name, "namespace": key.namespace},
        "spec": {"maxUnavailable": 1, "selector": object["spec"]["selector"]},
    });
    let summary = format!("give {key} a disruption budget with maxUnavailable: 1");
    Remedy { id: "add-budget", summary, cost: None, actions: vec![RemedyAction::Create(budget)] }
}
