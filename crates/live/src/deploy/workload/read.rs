//! Reads a workload with its pods, and judges by its kind whether it is complete.

use std::collections::BTreeMap;

use objects::ObjectKey;
use serde_json::Value;

use super::pod::explained;
use super::{Pod, Seen};
use crate::api::{ApiError, Client};
use crate::deploy::json::{condition, count, items, text, time};

/// `None` when there is no such workload.
pub fn read(client: &Client, key: &ObjectKey) -> Result<Option<Seen>, ApiError> {
    let Some(object) = client.get(key)? else { return Ok(None) };
    if key.kind == "Pod" {
        return Ok(Some(judge(&object, &[], std::slice::from_ref(&object))));
    }
    let selector = selector(&object["spec"]["selector"]);
    let mut revisions = match key.kind.as_str() {
        "Deployment" => client.list("ReplicaSet.apps", &key.namespace, &selector)?,
        "StatefulSet" | "DaemonSet" => client.list("ControllerRevision.apps", &key.namespace, &selector)?,
        _ => Vec::new(),
    };
    revisions.retain(|revision| owns(&object, revision));
    let mut pods = client.list("Pod", &key.namespace, &selector)?;
    pods.retain(|pod| owns(&object, pod) || revisions.iter().any(|revision| owns(revision, pod)));
    Ok(Some(judge(&object, &revisions, &pods)))
}

fn owns(owner: &Value, object: &Value) -> bool {
    items(&object["metadata"]["ownerReferences"]).iter().any(|named| named["uid"] == owner["metadata"]["uid"])
}

/// A label selector, or a ReplicationController's plain map, as a query.
fn selector(selector: &Value) -> String {
    let labels = selector.get("matchLabels").unwrap_or(selector).as_object().into_iter().flatten();
    let equalities = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
    let expressions = items(&selector["matchExpressions"]).iter().map(|expression| {
        let values = items(&expression["values"]).iter().map(text).collect::<Vec<_>>().join(",");
        match (text(&expression["key"]), text(&expression["operator"])) {
            (key, "Exists") => key.to_owned(),
            (key, "DoesNotExist") => format!("!{key}"),
            (key, operator) => format!("{key} {} ({values})", operator.to_lowercase()),
        }
    });
    equalities.chain(expressions).collect::<Vec<_>>().join(",")
}

/// A status lags behind its pods and pods know nothing of `minReadySeconds`, so both must agree.
pub(super) fn judge(object: &Value, revisions: &[Value], pods: &[Value]) -> Seen {
    let (kind, spec, status) = (text(&object["kind"]), &object["spec"], &object["status"]);
    let templates: BTreeMap<String, Value> = revisions.iter().map(|revision| template_of(kind, revision)).collect();
    let mut pods: Vec<Pod> = pods.iter().map(Pod::read).collect();
    let newest = revisions.iter().max_by_key(|revision| revision["revision"].as_i64());
    let newest = newest.map(|revision| template_of(kind, revision).0);
    let rolls = spec["updateStrategy"]["type"] != "OnDelete";
    let first_due = count(&spec["ordinals"]["start"]) + count(&spec["updateStrategy"]["rollingUpdate"]["partition"]);
    for pod in &mut pods {
        let ordinal = pod.name.rsplit('-').next().and_then(|ordinal| ordinal.parse().ok()).unwrap_or(u32::MAX);
        (pod.is_new, pod.is_due) = match kind {
            "Deployment" => (templates.get(&pod.revision) == Some(&spec["template"]), spec["paused"] != true),
            "StatefulSet" => (status["updateRevision"] == *pod.revision, rolls && ordinal >= first_due),
            "DaemonSet" => (newest.as_ref() == Some(&pod.revision), rolls),
            _ => (true, matches!(kind, "Job" | "Pod")),
        };
    }
    let generation = object["metadata"]["generation"].as_i64().unwrap_or_default();
    let is_observed = status["observedGeneration"].as_i64().map_or(kind == "Pod", |observed| observed >= generation);
    let serving = pods.iter().filter(|pod| pod.is_serving()).count() as u32;
    let stalled = condition(object, "Progressing", "False").filter(|_| is_observed);
    let mut annotations = object["metadata"]["annotations"].as_object().into_iter().flat_map(|all| all.keys());
    let mut seen = Seen {
        uid: text(&object["metadata"]["uid"]).to_owned(),
        generation,
        desired: count(if kind == "DaemonSet" { &status["desiredNumberScheduled"] } else { &spec["replicas"] }),
        serving,
        complete: false,
        finished: false,
        complaint: condition(object, "ReplicaFailure", "True").or(stalled).map(complaint),
        gave_up: stalled.is_some_and(|stalled| stalled["reason"] == "ProgressDeadlineExceeded"),
        is_reloaded: annotations.any(|key| key.contains("reloader.stakater.com/")),
        templates,
        pods,
    };
    match kind {
        "Job" => judge_job(object, &mut seen),
        "Pod" => {
            (seen.desired, seen.gave_up) = (1, status["phase"] == "Failed");
            seen.finished = seen.gave_up || status["phase"] == "Succeeded";
            seen.complete = status["phase"] == "Succeeded" || is_observed && serving == 1;
        }
        _ => {
            let available = count(&status[if kind == "DaemonSet" { "numberAvailable" } else { "availableReplicas" }]);
            let active = || seen.pods.iter().filter(|pod| pod.is_active());
            seen.complete = is_observed
                && available >= seen.desired
                && serving >= seen.desired
                // A DaemonSet may keep pods on nodes that it would no longer choose.
                && (kind == "DaemonSet" || active().count() as u32 == seen.desired)
                && active().all(|pod| pod.is_new || !pod.is_due);
        }
    }
    seen
}

/// A Job is complete once its pods start.
fn judge_job(job: &Value, seen: &mut Seen) {
    let spec = &job["spec"];
    let failed = condition(job, "Failed", "True");
    let started =
        seen.pods.iter().filter(|pod| pod.started && pod.trouble_kind() < Some(super::TroubleKind::CrashLoop));
    let wanted =
        count(&spec["parallelism"]).min(spec["completions"].as_u64().map_or(u32::MAX, |_| count(&spec["completions"])));
    seen.desired = if spec["suspend"] == true { 0 } else { wanted };
    (seen.gave_up, seen.complaint) = (failed.is_some(), failed.map(complaint));
    let succeeded = condition(job, "Complete", "True").is_some();
    seen.finished = seen.gave_up || succeeded;
    seen.complete = succeeded || !seen.gave_up && started.count() as u32 >= seen.desired;
}

fn complaint(condition: &Value) -> (String, Option<jiff::Timestamp>) {
    (explained(condition), time(&condition["lastTransitionTime"]))
}

/// A ReplicaSet's or ControllerRevision's template as its workload had it, under the hash that its pods carry.
fn template_of(kind: &str, revision: &Value) -> (String, Value) {
    let metadata = &revision["metadata"];
    let (hash, template) = match kind {
        "Deployment" => (&metadata["labels"]["pod-template-hash"], &revision["spec"]["template"]),
        "StatefulSet" => (&metadata["name"], &revision["data"]["spec"]["template"]),
        _ => (&metadata["labels"]["controller-revision-hash"], &revision["data"]["spec"]["template"]),
    };
    let mut template = template.clone();
    for (parent, added) in [("", "$patch"), ("/metadata/labels", "pod-template-hash")] {
        template.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.shift_remove(added));
    }
    (text(hash).to_owned(), template)
}

#[test]
fn selectors_become_queries() {
    let expressions = serde_json::json!([
        {"key": "tier", "operator": "NotIn", "values": ["a", "b"]},
        {"key": "canary", "operator": "DoesNotExist"},
    ]);
    let both = serde_json::json!({"matchLabels": {"app": "web"}, "matchExpressions": expressions});
    assert_eq!(selector(&both), "app=web,tier notin (a,b),!canary");
    assert_eq!(selector(&serde_json::json!({"matchExpressions": expressions})), "tier notin (a,b),!canary");
    assert_eq!(selector(&serde_json::json!({"app": "web"})), "app=web");
}
