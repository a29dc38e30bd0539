//! The commonest reasons for which the controller marks a Rollout `InvalidSpec`, and then does nothing with it.

use serde_json::Value;

use crate::workload::operator::{at, list, text};
use crate::{FieldPath, ObjectKey};

type Fault = (FieldPath, String);

const SERVICES: [&str; 4] =
    ["blueGreen.activeService", "blueGreen.previewService", "canary.stableService", "canary.canaryService"];

fn in_strategy(field: &str) -> FieldPath {
    FieldPath::dotted("spec.strategy").then(field)
}

pub fn refusal(_: &Value, rollout: &Value, lacks: &dyn Fn(&ObjectKey) -> bool) -> Option<Fault> {
    let spec = &rollout["spec"];
    let canary = at(spec, "strategy.canary");
    selector(spec)
        .or_else(|| services(rollout, lacks))
        .or_else(|| limits(canary))
        .or_else(|| list(&canary["steps"]).iter().enumerate().find_map(|(at, own)| step(canary, at, own)))
}

fn selector(spec: &Value) -> Option<Fault> {
    let labels = at(spec, "template.metadata.labels");
    let (key, _) = at(spec, "selector.matchLabels").as_object()?.iter().find(|(key, value)| labels[*key] != **value)?;
    let why = format!("its template does not have the selector's label {key}");
    spec["workloadRef"].is_null().then(|| (FieldPath::dotted("spec.selector"), why))
}

fn services(rollout: &Value, lacks: &dyn Fn(&ObjectKey) -> bool) -> Option<Fault> {
    let named = |field: &str| text(at(&rollout["spec"]["strategy"], field));
    for (index, field) in SERVICES.into_iter().enumerate().filter(|(_, field)| !named(field).is_empty()) {
        let service = ObjectKey::new("Service", text(&rollout["metadata"]["namespace"]), named(field));
        if lacks(&service) {
            return Some((in_strategy(field), format!("its {field} is {service}, which does not exist")));
        }
        if index % 2 == 1 && named(field) == named(SERVICES[index - 1]) {
            return Some((in_strategy(field), format!("it has {service} for both the old and the new pods")));
        }
    }
    None
}

fn limits(canary: &Value) -> Option<Fault> {
    let is_zero = |field: &str| canary[field] == 0 || canary[field] == "0%";
    if is_zero("maxSurge") && is_zero("maxUnavailable") {
        return Some((in_strategy("canary.maxSurge"), "maxSurge and maxUnavailable are both 0".to_owned()));
    }
    let is_set = |field: &&str| !canary[field].is_null() && canary[field] != false;
    let field = ["scaleDownDelaySeconds", "dynamicStableScale"].into_iter().find(is_set)?;
    canary["trafficRouting"]
        .is_null()
        .then(|| (in_strategy("canary").key(field), format!("{field} needs trafficRouting")))
}

fn step(canary: &Value, index: usize, step: &Value) -> Option<Fault> {
    let full = at(canary, "trafficRouting.maxTrafficWeight").as_i64().unwrap_or(100);
    let has = |field: &&str| !step[field].is_null();
    let routed = ["setCanaryScale", "setHeaderRoute", "setMirrorRoute"].into_iter().find(has);
    let why = if step["setWeight"].as_i64().is_some_and(|weight| !(0..=full).contains(&weight)) {
        format!("has a weight outside 0 to {full}")
    } else if step["pause"]["duration"].as_str().is_some_and(|duration| !is_duration(duration)) {
        "pauses for a time that is not in hours, minutes or seconds".to_owned()
    } else if ["setWeight", "pause", "experiment", "analysis"].into_iter().filter(has).count() > 1 {
        "does two things; give each a step of its own".to_owned()
    } else {
        format!("has {}, which needs trafficRouting", routed.filter(|_| canary["trafficRouting"].is_null())?)
    };
    Some((in_strategy("canary.steps").index(index), format!("step {} {why}", index + 1)))
}

fn is_duration(text: &str) -> bool {
    let mut units = text.split(|c: char| c.is_ascii_digit() || c == '.').filter(|unit| !unit.is_empty());
    text.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && units.all(|unit| ["h", "m", "s", "ms", "us", "µs", "ns"].contains(&unit))
}
