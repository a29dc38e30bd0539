use objects::api::HOSTNAME_LABEL;
use objects::config::Intent;
use serde_json::{Value, json};

use super::shared::{UNKNOWN_ZONES, min_domains};
use super::{Findings, Needs};
use crate::fix::Fix;
use crate::world::{SERVING_KINDS, Workload, World};

rule! {
    /// A workload with two or more replicas has neither a topology spread constraint nor anti-affinity to itself.
    ///
    /// **Harm.** The scheduler's built-in spreading is one score among several, and tolerates a skew of 3 between nodes
    /// and 5 between zones. An emptier node can outweigh it and take every replica.
    ///
    /// **Fix.** `--fix` adds soft constraints by zone and by host, which never leave a pod Pending. For intent `strict`
    /// the zone constraint is hard, with `minDomains`; that needs the number of zones, from the cluster or from
    /// `zones` in the `[audit]` settings, and is otherwise an unsafe fix.
    "no-spread", Warning, Needs::Any(SERVING_KINDS)
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.audited().filter(|workload| workload.is_replicated() && !states_placement(workload)) {
        let message = format!("nothing keeps its {} replicas off one node or out of one zone", workload.replicas);
        findings.add(workload.key, message).at(workload.field("")).fix(fix(world, workload));
    }
}

/// Pods that are meant to stay together count too.
fn states_placement(workload: &Workload<'_>) -> bool {
    let pod = workload.pod();
    let by_affinity = pod.affinity.as_ref().is_some_and(|affinity| {
        let apart = &affinity.pod_anti_affinity;
        let preferred = apart.preferred.iter().map(|weighted| &weighted.pod_affinity_term);
        apart.required.iter().chain(preferred).chain(&affinity.pod_affinity.required).any(|t| workload.is_named_by(t))
    });
    let is_pinned = pod.node_name.is_some() || pod.node_selector.find(HOSTNAME_LABEL).is_some();
    by_affinity || is_pinned || !pod.topology_spread_constraints.is_empty()
}

fn fix(world: &World<'_>, workload: &Workload<'_>) -> Option<Fix> {
    let (selector, zones) = (workload.selector_value()?, world.zones_for(workload.pod()));
    // A hard constraint refuses every node that has no zone.
    let is_hard = workload.intent == Intent::Strict && zones.is_none_or(|zones| zones > 1);
    let constraint = |key: &str, is_hard: bool| -> Value {
        let action = if is_hard { "DoNotSchedule" } else { "ScheduleAnyway" };
        let mut constraint = json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": action});
        if is_hard {
            constraint["minDomains"] = min_domains(workload, zones).into();
        }
        constraint["labelSelector"] = selector.clone();
        if workload.kind.has_sets() {
            constraint["matchLabelKeys"] = json!([workload.kind.hash_label()]);
        }
        constraint
    };
    let summary = if is_hard { "spread it strictly by zone and softly by host" } else { "spread it softly by zone and host" };
    let constraints = json!([constraint(world.zone_label, is_hard), constraint(HOSTNAME_LABEL, false)]);
    let fix = Fix::restarting(summary).set(workload.field("topologySpreadConstraints"), constraints);
    Some(fix.risky_if(is_hard && zones.is_none(), UNKNOWN_ZONES))
}
