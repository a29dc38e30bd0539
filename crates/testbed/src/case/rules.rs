//! When an answer agrees with a real outcome.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::ZONE;
use crate::json::{array, name, number, text};

pub(super) fn plan(real: &Value, said: &Value, code: i32) -> Result<String> {
    let verdict = text(&said["verdict"]);
    let rejected = real["verdict"] == "rejected";
    ensure!(matches!(text(&said["evidence"]), "proved" | "exhaustive" | "sampled"), "evidence {}", said["evidence"]);
    if verdict == "rejected" && rejects_only_pods_that_never_ran(real, said) {
        ensure!(code == 1, "exit {code} with verdict {verdict}");
        return Ok(verdict.to_owned());
    }
    ensure!(
        array(&said["rejections"]).is_empty() != rejected,
        "rejections {}, real {}",
        said["rejections"],
        real["verdict"]
    );
    ensure!(
        real["verdict"] == verdict || verdict == "may-stall" && !rejected,
        "verdict {verdict}, real {}",
        real["verdict"]
    );
    ensure!(code == i32::from(verdict != "lands"), "exit {code} with verdict {verdict}");
    for seen in array(&real["workloads"]) {
        workload(seen, find(&said["workloads"], seen)?).with_context(|| text(&seen["name"]).to_owned())?;
        let is_slow = |warning: &Value| warning["id"] == "slow-retry" && warning["object"]["name"] == seen["name"];
        let is_late = seen["swept"] == true && seen["verdict"] == "lands";
        ensure!(!is_late || array(&said["warnings"]).iter().any(is_slow), "{}: no slow-retry warning", seen["name"]);
    }
    Ok(verdict.to_owned())
}

/// A hook that is a Pod is both an object that the API server can reject and a pod that admission can refuse, so either
/// word is true of it. A run that stalls before helm gets to that hook says nothing of it.
fn rejects_only_pods_that_never_ran(real: &Value, said: &Value) -> bool {
    let never_ran = |rejection: &Value| {
        let seen = find(&real["workloads"], &rejection["object"]).ok();
        rejection["object"]["kind"] == "Pod" && seen.is_none_or(|seen| seen["cause"] == "pod-refused")
    };
    let rejections = array(&said["rejections"]);
    real["verdict"] == "stalls" && !rejections.is_empty() && rejections.iter().all(never_ran)
}

fn workload(seen: &Value, row: &Value) -> Result<()> {
    let (verdict, causes) = (&row["verdict"], array(&row["causes"]));
    ensure!(*verdict == seen["verdict"] || verdict == "may-stall", "verdict {verdict}, real {}", seen["verdict"]);
    within(&row["pods_removed"], array(&seen["removed"]).len() as i64).context("pods removed")?;
    if seen["verdict"] == "stalls" {
        // Pods of one workload can be stuck for different reasons at once; naming one of them is enough.
        let named =
            [&seen["cause"]].into_iter().chain(array(&seen["other_causes"])).any(|cause| causes.contains(cause));
        ensure!(named, "causes {}, real {}", row["causes"], seen["cause"]);
        return Ok(());
    }
    ensure!(verdict != "lands" || causes.is_empty(), "lands, with causes {}", row["causes"]);
    let endings: Vec<_> = array(&row["spread"][ZONE]).iter().map(nonzero).collect();
    let listed = endings.contains(&nonzero(&seen["zones"]));
    ensure!(listed || row["spread_complete"] == false, "ends {}, real {}", row["spread"][ZONE], seen["zones"]);
    let sizes: BTreeSet<i64> = endings.iter().map(|ending| ending.values().sum()).collect();
    ensure!(
        sizes == BTreeSet::from([nonzero(&seen["zones"]).values().sum()]),
        "endings of sizes {sizes:?}, real {}",
        seen["zones"]
    );
    Ok(())
}

pub(super) fn fit(probes: &[Value], said: &Value) -> Result<String> {
    for probe in probes {
        let pod = name(&probe["pod"]);
        let row = array(&said["pods"])
            .iter()
            .find(|row| row["name"] == pod)
            .with_context(|| format!("no entry for {pod}"))?;
        let fitting: Vec<&Value> = array(&row["nodes"]).iter().filter(|node| node["fits"] == true).collect();
        let names: BTreeSet<&str> = fitting.iter().map(|node| text(&node["name"])).collect();
        ensure!(
            names == array(&probe["fits"]).iter().map(text).collect(),
            "{pod} fits {names:?}, real {}",
            probe["fits"]
        );
        ensure!(row["message"] == probe["message"], "{pod} says {}, real {}", row["message"], probe["message"]);
        for node in fitting {
            let real = &probe["scores"][text(&node["name"])];
            let same = real.is_null() || nonzero(&node["scores"]) == nonzero(real);
            ensure!(same, "{pod} on {} scores {}, real {real}", node["name"], node["scores"]);
        }
    }
    Ok("same nodes".to_owned())
}

pub(super) fn drill(real: &Value, said: &Value, code: i32) -> Result<String> {
    let scenario = &said["scenarios"][0];
    let blocked = text(&scenario["blocked"]);
    let definite = if real["blocked"] == true { "always" } else { "never" };
    ensure!(blocked == definite || blocked == "sometimes", "blocked {blocked}, real {}", real["blocked"]);
    ensure!(blocked != "always" || code == 1, "exit {code} for a drain that blocks");
    for seen in array(&real["workloads"]) {
        let row = find(&scenario["workloads"], seen)?;
        for moment in ["ready_during", "ready_after"].into_iter().filter(|moment| !seen[moment].is_null()) {
            within(&row[moment], number(&seen[moment]))
                .with_context(|| format!("{}: {moment}", text(&seen["name"])))?;
        }
    }
    Ok(format!("{blocked} blocked"))
}

fn find<'a>(rows: &'a Value, like: &Value) -> Result<&'a Value> {
    let found = array(rows).iter().find(|row| ["kind", "namespace", "name"].iter().all(|key| row[key] == like[key]));
    found.with_context(|| format!("no entry for {} {}", text(&like["kind"]), text(&like["name"])))
}

fn within(span: &Value, real: i64) -> Result<()> {
    let bounds = span["min"].as_i64().zip(span["max"].as_i64());
    ensure!(
        bounds.is_some_and(|(min, max)| (min..=max).contains(&real)),
        "said {} to {}, real {real}",
        span["min"],
        span["max"]
    );
    Ok(())
}

fn nonzero(counts: &Value) -> BTreeMap<&str, i64> {
    let counts = counts.as_object().into_iter().flatten().map(|(key, count)| (key.as_str(), number(count)));
    counts.filter(|(_, count)| *count != 0).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changed(mut answer: Value, pointer: &str, value: Value) -> Value {
        *answer.pointer_mut(pointer).unwrap() = value;
        answer
    }

    #[test]
    fn a_plan_must_allow_for_the_real_run() {
        let real = json!({"verdict": "stalls", "workloads": [
            {"name": "web", "verdict": "lands", "removed": ["web-1"], "zones": {"a": 2}},
            {"name": "db", "verdict": "stalls", "removed": [], "cause": "unschedulable"},
        ]});
        let said = json!({"verdict": "may-stall", "evidence": "exhaustive", "rejections": [], "workloads": [
            {"name": "web", "verdict": "lands", "causes": [], "pods_removed": {"min": 1, "max": 2},
             "spread_complete": true, "spread": {ZONE: [{"a": 1, "b": 1}, {"a": 2, "b": 0}]}},
            {"name": "db", "verdict": "may-stall", "causes": ["unschedulable"], "pods_removed": {"min": 0, "max": 1}},
        ]});
        assert_eq!(plan(&real, &said, 1).unwrap(), "may-stall");
        assert!(plan(&real, &said, 0).is_err());
        for (pointer, value) in [
            ("/verdict", json!("lands")),
            ("/rejections", json!(["immutable"])),
            ("/workloads/0/name", json!("other")),
            ("/workloads/0/verdict", json!("stalls")),
            ("/workloads/0/pods_removed/min", json!(2)),
            ("/workloads/0/spread", json!({ZONE: [{"a": 1, "b": 1}]})),
            ("/workloads/1/causes", json!(["pod-refused"])),
            ("/workloads/1/pods_removed", Value::Null),
        ] {
            assert!(plan(&real, &changed(said.clone(), pointer, value), 1).is_err(), "{pointer}");
        }
    }

    #[test]
    fn a_plan_must_warn_of_a_pod_that_waited_for_the_sweep() {
        let real = json!({"verdict": "lands", "workloads": [
            {"name": "web", "verdict": "lands", "removed": [], "zones": {"a": 1}, "swept": true},
        ]});
        let said = json!({"verdict": "lands", "evidence": "proved", "rejections": [],
            "warnings": [{"id": "slow-retry", "object": {"name": "web"}}],
            "workloads": [{"name": "web", "verdict": "lands", "pods_removed": {"min": 0, "max": 0}, "spread": {ZONE: [{"a": 1}]}}],
        });
        assert!(plan(&real, &said, 0).is_ok());
        assert!(plan(&real, &changed(said, "/warnings/0/object/name", json!("db")), 0).is_err());
    }

    #[test]
    fn a_hook_pod_may_be_called_rejected_unless_it_was_admitted() {
        let real = json!({"verdict": "stalls", "workloads": [
            {"kind": "Pod", "name": "check", "verdict": "stalls", "cause": "pod-refused"},
        ]});
        let said = json!({"verdict": "rejected", "evidence": "proved", "rejections": [
            {"object": {"kind": "Pod", "name": "check"}},
        ]});
        assert_eq!(plan(&real, &said, 1).unwrap(), "rejected");
        assert!(plan(&changed(real.clone(), "/workloads", json!([])), &said, 1).is_ok());
        assert!(plan(&real, &said, 0).is_err());
        assert!(plan(&changed(real.clone(), "/workloads/0/cause", json!("unschedulable")), &said, 1).is_err());
        assert!(plan(&changed(real.clone(), "/verdict", json!("lands")), &said, 1).is_err());
        assert!(plan(&real, &changed(said.clone(), "/rejections/0/object/kind", json!("Job")), 1).is_err());
        assert!(plan(&real, &changed(said, "/rejections", json!([])), 1).is_err());
    }

    #[test]
    fn a_fit_must_name_the_same_nodes() {
        let probes =
            [json!({"pod": {"metadata": {"name": "p"}}, "fits": ["a"], "scores": {"a": {"NodeAffinity": 200}}})];
        let said = json!({"pods": [{"name": "p", "message": null, "nodes": [
            {"name": "a", "fits": true, "scores": {"NodeAffinity": 200, "ImageLocality": 0}},
            {"name": "b", "fits": false},
        ]}]});
        assert!(fit(&probes, &said).is_ok());
        for (pointer, value) in [
            ("/pods/0/nodes/1/fits", json!(true)),
            ("/pods/0/message", json!("0/2 nodes are available")),
            ("/pods/0/nodes/0/scores/NodeAffinity", json!(100)),
        ] {
            assert!(fit(&probes, &changed(said.clone(), pointer, value)).is_err(), "{pointer}");
        }
    }

    #[test]
    fn a_drill_must_allow_for_the_real_counts() {
        let real = json!({"blocked": true, "workloads": [{"name": "web", "ready_after": 1}]});
        let said = json!({"scenarios": [{"blocked": "sometimes", "workloads": [{"name": "web", "ready_after": {"min": 1, "max": 2}}]}]});
        assert!(drill(&real, &said, 1).is_ok());
        assert!(drill(&real, &changed(said.clone(), "/scenarios/0/blocked", json!("never")), 1).is_err());
        assert!(drill(&real, &changed(said, "/scenarios/0/workloads/0/ready_after/min", json!(2)), 1).is_err());
    }
}
