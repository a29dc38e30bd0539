//! The search, on a generated week.

use serde_json::Value;
use testbed::traffic::{MANIFEST, week};

use crate::{CORES, Desk, assert_has};

const INPUTS: &str = "--no-cluster -f web.yaml --pod-capacity cpu=500m --pod-capacity inflight=40";

fn figure(figures: &Value, name: &str) -> f64 {
    figures[name].as_f64().unwrap()
}

#[test]
fn it_beats_a_default_cpu_autoscaler_where_it_did_not_look() {
    let _busy = CORES.read();
    let trace = week(1);
    let desk = Desk::with(&[("web.yaml", MANIFEST), ("week.csv", &trace)]);
    let tuned = desk.json(&format!("tune {INPUTS} --trace week.csv --candidates 400"), &[]);
    assert_eq!(tuned["verdict"], "better");
    let (before, after) = (&tuned["current"]["held_back"], &tuned["recommended"]["held_back"]);
    println!("{before}\n{after}");
    assert!(figure(after, "overloaded_seconds") < figure(before, "overloaded_seconds") / 4.0);
    assert!(figure(after, "flaps") < figure(before, "flaps") / 2.0);
    assert!(figure(after, "pod_hours") < figure(before, "pod_hours") * 2.0);
    let manifest = tuned["recommended"]["manifest"].to_string();
    assert_has(&manifest, "inflight");

    // The manifest that it prints does what it says, on the rows that it held back.
    let split = trace.find(tuned["held_back_from"].as_str().unwrap()).unwrap();
    let rest = format!("time,cpu,inflight\n{}", &trace[split..]);
    let desk = Desk::with(&[("web.yaml", MANIFEST), ("new.json", &manifest), ("rest.csv", &rest)]);
    let replays = &desk.json(&format!("replay {INPUTS} -f new.json --trace rest.csv"), &[])["replays"];
    for name in ["overloaded_seconds", "flaps", "pod_hours"] {
        assert_eq!([&replays[0][name], &replays[1][name]], [&before[name], &after[name]], "{name}");
    }
}

/// Ten hours, a row a minute.
fn steady(cpu: impl Fn(usize) -> f64) -> String {
    (0..600).fold("time,cpu\n".to_owned(), |csv, minute| csv + &format!("{},{}\n", minute * 60, cpu(minute)))
}

#[test]
fn it_says_so_when_nothing_is_better() {
    let desk = Desk::with(&[("web.yaml", MANIFEST), ("flat.csv", &steady(|_| 0.7))]);
    let text = desk.text("tune --no-cluster -f web.yaml --trace flat.csv --candidates 200", &[]);
    assert_has(&text, "KEEP  nothing beats the current settings of web among the 200 tried");
    assert!(!text.contains("apiVersion"));
}

#[test]
fn a_saving_that_fails_in_the_held_back_part_is_not_recommended() {
    let generous = MANIFEST.replace("minReplicas: 2", "minReplicas: 12");
    let late_peak = steady(|minute| if (500..520).contains(&minute) { 4.0 } else { 0.5 });
    let desk = Desk::with(&[("web.yaml", &generous), ("peak.csv", &late_peak), ("flat.csv", &steady(|_| 0.5))]);
    let tuned = desk.json("tune --no-cluster -f web.yaml --trace peak.csv --candidates 200", &[]);
    assert_eq!((&tuned["verdict"], &tuned["recommended"]), (&"did-not-hold".into(), &Value::Null));

    let text = desk.text("tune --no-cluster -f web.yaml --trace flat.csv --candidates 200", &[]);
    assert_has(&text, "BETTER");
    assert_has(&text[text.find("apiVersion").unwrap()..], "minReplicas: 2\n");
    assert_eq!(text, desk.text("tune --no-cluster -f web.yaml --trace flat.csv --candidates 200", &[]));
}
