//! An Argo Rollout has a ReplicaSet for each template, as a Deployment does, and moves between them in steps.

mod invalid;

use serde_json::{Value, json};

use super::{deployment, replica_set};
use crate::ObjectKey;
use crate::workload::entry::{Entry, PodNames};
use crate::workload::operator::{Operator, at, condition, joined, list, or, put, text};
use crate::workload::revisions::{Current, ROLLOUT_HASH_LABEL, Revisions};

pub const ENTRY: Entry = Entry {
    name: "Rollout",
    group: "argoproj.io",
    qualified: "Rollout.argoproj.io",
    short_name: Some("ro"),
    reshape: Some(reshape),
    strategy_field: Some("strategy"),
    revisions: Some(Revisions {
        kind: replica_set::ENTRY.qualified,
        pod_label: ROLLOUT_HASH_LABEL,
        hash_is_name: false,
        template: replica_set::ENTRY.template,
        current: Current::InStatus,
    }),
    pod_names: PodNames::TwoSuffixes,
    // Old pods stay for a while after the promotion, and for as long as it waits.
    updates: |rollout, _| !rollout.status.is_settled,
    operator: Some(Operator {
        name: "Argo Rollouts",
        program: "argo-rollouts",
        has_template: true,
        lower,
        source,
        refusal: invalid::refusal,
        ..Operator::PLAIN
    }),
    ..Entry::REPLICATED
};

fn source(rollout: &Value) -> Option<ObjectKey> {
    let reference = &rollout["spec"]["workloadRef"];
    let kind = match text(&reference["kind"]) {
        "ReplicaSet" => replica_set::ENTRY.qualified,
        "PodTemplate" => "PodTemplate",
        _ => deployment::ENTRY.qualified,
    };
    Some(ObjectKey::new(kind, text(&rollout["metadata"]["namespace"]), reference["name"].as_str()?))
}

fn lower(rollout: &Value, referred: &Value) -> Result<Vec<Value>, String> {
    let mut whole = rollout.clone();
    if let Some(key) = source(rollout) {
        let template = or(&referred["spec"]["template"], referred["template"].clone());
        if template.is_null() {
            return Err(format!("its template, since {key} was not found"));
        }
        put(&mut whole, "spec.template", template);
        put(&mut whole, "spec.selector", or(&rollout["spec"]["selector"], referred["spec"]["selector"].clone()));
    }
    Ok(vec![whole])
}

fn reshape(mut rollout: Value) -> Value {
    let canary = at(&rollout, "spec.strategy.canary");
    let limits = if canary.is_object() && canary["trafficRouting"].is_null() {
        json!({"maxSurge": canary["maxSurge"], "maxUnavailable": canary["maxUnavailable"]})
    } else {
        json!({"maxSurge": "100%", "maxUnavailable": 0})
    };
    let status = status(&rollout);
    put(&mut rollout, "spec.strategy", json!({"type": "RollingUpdate", "rollingUpdate": limits}));
    put(&mut rollout, "status", status);
    rollout
}

fn status(rollout: &Value) -> Value {
    let status = &rollout["status"];
    let waits_for = waits_for(rollout);
    let invalid = condition(rollout, "InvalidSpec");
    let mut conditions = list(&status["conditions"]).to_vec();
    if invalid["status"] == "True" {
        conditions.insert(0, joined([invalid, &json!({"type": "Progressing", "status": "False"})]));
    }
    json!({
        // A number, as text.
        "observedGeneration": text(&status["observedGeneration"]).parse::<i64>().ok(),
        "availableReplicas": or(&status["availableReplicas"], 0),
        "currentRevision": text(&status["stableRS"]),
        "updateRevision": text(&status["currentPodHash"]),
        "conditions": conditions,
        "isSettled": status["phase"] == "Healthy" || waits_for.is_some(),
        "waitsFor": waits_for,
    })
}

/// A pause with an end of its own is not waiting for anyone.
fn waits_for(rollout: &Value) -> Option<&'static str> {
    let (strategy, status) = (&rollout["spec"]["strategy"], &rollout["status"]);
    let step = status["currentStepIndex"].as_u64().map_or(&Value::Null, |at| &strategy["canary"]["steps"][at as usize]);
    let needs_person = |pause: &Value| match text(&pause["reason"]) {
        "CanaryPauseStep" => step["pause"]["duration"].is_null(),
        "BlueGreenPause" => strategy["blueGreen"]["autoPromotionEnabled"] == false,
        _ => true,
    };
    let analyses = [
        "canary.currentStepAnalysisRunStatus",
        "blueGreen.prePromotionAnalysisRunStatus",
        "blueGreen.postPromotionAnalysisRunStatus",
    ];
    let is_analysed = analyses.iter().any(|run| at(status, run)["status"] == "Running")
        || status["canary"]["currentExperiment"].is_string();
    if status["abort"] == true {
        None
    } else if rollout["spec"]["paused"] == true || list(&status["pauseConditions"]).iter().any(needs_person) {
        Some("a person")
    } else {
        is_analysed.then_some("an analysis")
    }
}
