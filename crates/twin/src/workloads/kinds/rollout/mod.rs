//! Argo Rollouts: which ReplicaSet is stable and which the canary, and how far along its steps it is.

mod canary;
mod controller;
mod steps;

use objects::Name;
use objects::api;
use objects::apply::json::{entries, items, map_at};
use objects::workload::{Kind, ROLLOUT_HASH_LABEL};
use serde_json::{Value, json};

use super::owned_sets::{ReplicaSet, replica_sets, revision_of};
use crate::words::{count, list};
use crate::workloads::builder::{Builder, Holdback, same_template};
use crate::workloads::pod_set::PodSet;
use crate::workloads::replica::Slot;
use crate::workloads::workload::Workload;
use canary::Pair;
use controller::Rollout;
use steps::{Course, Stage, Strategy};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const MOST_STEPS: usize = 1000;
const MOST_PODS: u32 = 150_000;

pub fn build(builder: &mut Builder<'_, '_>, object: &api::Workload) -> Result<Workload, String> {
    let (key, rollout) = (builder.order.key, builder.order.after);
    let replicas = object.spec.replicas.unwrap_or(1);
    let strategy = Strategy::of(rollout, replicas)?;
    check(builder, &strategy)?;

    let mut sets = replica_sets(builder);
    let wanted = bare(builder.template(), strategy.spec);
    let is_unchanged = builder.live_template().is_some_and(|live| same_template(live, builder.template()));
    let alike =
        sets.iter().find(|set| !set.template.is_null() && same_template(&bare(&set.template, strategy.spec), &wanted));
    let reused =
        alike.or(sets.iter().find(|set| is_unchanged && set.hash == object.status.update_revision)).map(|set| set.hash);
    sets.retain(|set| set.size > 0 || !set.pods.is_empty() || Some(set.hash) == reused);
    sets.truncate(usize::from(u16::MAX) - 1);
    if let Some(set) = sets.iter().rfind(|set| !set.pods.is_empty() && !set.template.is_null()) {
        builder.learn_injection(&set.template, set.pods.iter().copied());
    }
    // Without its status, the oldest that has pods is the stable one.
    let by_status = sets.iter().position(|set| set.hash == object.status.current_revision);
    let stable = by_status.or(sets.iter().position(|set| set.size > 0));
    let unmade = if reused.is_none() { builder.revision_over_quota(Kind::ReplicaSet.qualified())? } else { None };
    let newest = sets.iter().position(|set| Some(set.hash) == reused).unwrap_or_else(|| {
        let template = composed(builder.template(), &strategy, stable.map(|at| sets[at].hash));
        sets.push(ReplicaSet::next(key.name, template));
        sets.len() - 1
    });
    let stable = stable.filter(|stable| *stable != newest);

    let same_steps =
        builder.order.before.is_some_and(|live| live["spec"]["strategy"]["canary"]["steps"] == strategy.spec["steps"]);
    let step =
        rollout["status"]["currentStepIndex"].as_u64().filter(|_| is_unchanged && same_steps).map(|at| at as usize);
    let held = hold(rollout, object, &strategy, is_unchanged && same_steps, step).filter(|_| stable.is_some());
    let course = match (&held, stable) {
        (Some((sizes, _)), _) => alone(*sizes),
        (None, None) => alone(Pair { canary: replicas, stable: 0 }),
        (None, Some(stable)) => {
            let is_return = !is_unchanged && reused.is_some() && rollout["spec"]["rollbackWindow"].is_object();
            let skips = is_return || (is_unchanged && rollout["status"]["promoteFull"] == true);
            strategy.course((!skips).then_some(step.unwrap_or(0)), sets[stable].size)
        }
    };
    let controller = Rollout {
        newest: newest as u16,
        stable: stable.map(|at| at as u16),
        counts: strategy.counts,
        course,
        is_held: held.is_some(),
        has_older: sets.len() > 1 + usize::from(stable.is_some()),
    };

    let members = (0..).zip(&sets).flat_map(|(revision, set)| set.pods.iter().map(move |id| (*id, revision)));
    let mut pods: Vec<_> = members.filter_map(|(id, revision)| builder.replica(id, revision, Slot::Any)).collect();
    let selector = object.spec.selector.clone().unwrap_or_default();
    let mut revisions: Vec<_> =
        (0..).zip(&sets).map(|(index, set)| revision_of(builder, set, index, &selector, &mut pods)).collect();
    revisions[newest].refusal = unmade.or(revisions[newest].refusal.take());
    let mut pods = PodSet::from_iter(pods);
    pods.sizes = sets.iter().map(|set| set.size).collect();

    let peak = controller.peak(&pods);
    if peak > MOST_PODS {
        return Err(format!("a rollout of more than {MOST_PODS} pods, which is not simulated"));
    }
    let desired = held.as_ref().map_or(replicas, |(sizes, _)| sizes.canary + sizes.stable);
    builder.holdback = held.map(|(_, why)| why).or(stable.map(|_| outline(&controller, peak)));
    Ok(Workload::new(key, controller, revisions, desired, pods))
}

/// The error says what cannot be told.
fn check(builder: &Builder<'_, '_>, strategy: &Strategy<'_>) -> Result<(), String> {
    let (key, spec, store) = (builder.order.key, &builder.order.after["spec"], builder.store());
    if !builder.template()["spec"].is_object() {
        return Err("its pods, since it has no template".to_owned());
    }
    if strategy.steps().len() > MOST_STEPS {
        return Err(format!("more than {MOST_STEPS} steps, which are not simulated"));
    }
    let referred = Kind::Deployment.key(&key.namespace, spec["workloadRef"]["name"].as_str().unwrap_or_default());
    let is_first = builder.live_pods().next().is_none() && !builder.cluster.pods_of(&referred).is_empty();
    if is_first && spec["workloadRef"]["scaleDown"] == "progressively" {
        return Err(format!("the order in which it takes over from {referred}"));
    }
    if strategy.steps().iter().any(|step| step["experiment"].is_object()) {
        store.skip(&format!("room for the experiments of {key}"), "their pods are not simulated".to_owned());
    }
    if builder.order.before.is_some_and(|live| live["spec"]["restartAt"] != spec["restartAt"]) {
        store.skip(&format!("the restart of {key}"), "restartAt is not simulated".to_owned());
    }
    Ok(())
}

fn alone(sizes: Pair) -> Course {
    Course { stages: vec![Stage { sizes, place: "the step where it is held".to_owned() }], ..Course::default() }
}

/// Where it stays until someone acts, and why. A new template or new steps end an abort or a wait.
fn hold(
    rollout: &Value,
    object: &api::Workload,
    strategy: &Strategy<'_>,
    is_same: bool,
    step: Option<usize>,
) -> Option<(Pair, Holdback)> {
    let has_paused = is_same && !items(&rollout["status"]["pauseConditions"]).is_empty();
    let at = step.unwrap_or(0);
    if is_same && rollout["status"]["abort"] == true {
        let why = "it was aborted, so its stable pods stay until it is retried or gets another template";
        Some((strategy.aborted_at(at), ("paused", why.to_owned())))
    } else if object.spec.paused {
        let sizes =
            if is_same { strategy.waiting_at(at) } else { Pair { canary: 0, stable: strategy.counts.replicas } };
        Some((sizes, ("paused", "it is paused, so its pods stay as they are until it is resumed".to_owned())))
    } else if has_paused && object.status.waits_for.is_some() {
        let why = "it is waiting for a person to promote it, and its pods stay as they are until then";
        Some((strategy.waiting_at(at), ("paused", why.to_owned())))
    } else {
        None
    }
}

fn outline(controller: &Rollout, peak: u32) -> Holdback {
    let waits = &controller.course.waits;
    let waits = if waits.is_empty() { String::new() } else { format!(", and waits {}", list(waits)) };
    ("rollout-steps", format!("it needs {} at its peak{waits}", count(peak as usize, "pod")))
}

/// The template as the controller gives it to a new ReplicaSet, with the labels that its pods end up with.
fn composed(template: &Value, strategy: &Strategy<'_>, stable: Option<Name>) -> Value {
    let mut template = template.clone();
    let lasting = &strategy.spec[if strategy.is_blue_green { "activeMetadata" } else { "stableMetadata" }];
    let labels = entries(&lasting["labels"]).map(|(key, value)| (key.clone(), value.clone()));
    map_at(&mut template, &["metadata", "labels"]).extend(labels);

    let (Some(stable), wish) = (stable, &strategy.spec["antiAffinity"]) else { return template };
    let selector = json!({"matchExpressions": [{"key": ROLLOUT_HASH_LABEL, "operator": "In", "values": [stable]}]});
    let term = json!({"topologyKey": api::HOSTNAME_LABEL, "labelSelector": selector});
    let (rules, rule) = match &wish[PREFERRED] {
        Value::Null if wish[REQUIRED].is_null() => return template,
        Value::Null => (REQUIRED, term),
        preferred => (PREFERRED, json!({"weight": preferred["weight"], "podAffinityTerm": term})),
    };
    let held = map_at(&mut template, &["spec", "affinity", "podAntiAffinity"]).entry(rules).or_insert(Value::Null);
    *held = items(held).iter().cloned().chain([rule]).collect();
    template
}

/// A template without what the controller may have added, and so only fit for comparing.
fn bare(template: &Value, strategy: &Value) -> Value {
    let mut template = template.clone();
    for map in ["labels", "annotations"] {
        let roles = ["stableMetadata", "canaryMetadata", "activeMetadata", "previewMetadata"];
        let is_added = |key: &str| roles.iter().any(|role| !strategy[role][map][key].is_null());
        map_at(&mut template, &["metadata", map]).retain(|key, _| !is_added(key));
    }
    let is_added = |rule: &&Value| {
        let term = rule.get("podAffinityTerm").unwrap_or(rule);
        term["labelSelector"]["matchExpressions"][0]["key"] == ROLLOUT_HASH_LABEL
    };
    for rules in [REQUIRED, PREFERRED] {
        let held = map_at(&mut template, &["spec", "affinity", "podAntiAffinity"]).entry(rules).or_insert(Value::Null);
        *held = items(held).iter().filter(|rule| !is_added(rule)).cloned().collect();
    }
    template
}
