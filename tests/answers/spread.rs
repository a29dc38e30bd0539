use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};
use testbed::tools::Tool;
use testbed::{PATIENCE, Processes, free_port};

use crate::support::*;

fn uneven() -> Snapshot {
    Snapshot::of(three_zones())
        .running(&deployment("api", 4).spread_over_zones(), &["a-0", "a-0", "a-0", "b-0"])
        .running(&deployment("cart", 2), &["c-0", "c-0"])
        .running(&deployment("web", 3), &["a-0", "b-0", "c-0"])
}

#[test]
fn skew_and_the_surviving_share_are_shown_the_worst_first() {
    uneven()
        .ask("spread")
        .exits(0)
        .says("1 beyond maxSkew; 1 with every replica in one")
        .says("Deployment/api SKEWED 3 1 - 3 (max 1) 25% Deployment/cart all in one - - 2 2 0% Deployment/web spread 1 1 1 0 66%");
}

#[test]
fn workloads_are_selected_and_counted_by_any_label() {
    let spread = uneven().ask("spread -l app=api --by node -o json").json();
    assert_eq!(each(&spread["workloads"], "name"), ["api"]);
    assert_eq!(spread["workloads"][0]["pods"], json!({"a-0": 3, "b-0": 1}));
    assert_eq!(uneven().ask("spread -l app=other -o json").json()["workloads"], json!([]));
    uneven().ask("spread -n other").refuses(&["no namespace \"other\""]);
    uneven().ask("spread --by rack").refuses(&["rack"]);
    uneven().ask("spread -l app=(").refuses(&["--selector"]);
}

#[test]
fn a_rollout_is_split_by_revision() {
    let db = stateful_set("db", 3);
    let half_way = |pod: Value| match pod["spec"]["nodeName"] == "c-0" {
        true => pod.with("/metadata/labels/controller-revision-hash", "new"),
        false => pod,
    };
    let cluster = Snapshot::of(three_zones()).running_as(&db, &["a-0", "b-0", "c-0"], half_way);
    cluster.ask("spread").says("revision old 1 1 -").says("revision new - - 1");
}

#[test]
fn prometheus_accepts_the_metrics() {
    let cluster = uneven();
    let spread = cluster.ask("spread -o prometheus").exits(0).says(&format!(
        r#"plimsoll_spread_skew{{namespace="default",kind="Deployment",workload="api",topology_key="{}"}} 3"#,
        testbed::ZONE
    ));
    let drill = cluster
        .ask("drill -o prometheus")
        .exits(1)
        .says(r#"plimsoll_drill_scenario_fails{scenario_kind="lose",scenario="lose c-0"} 1"#)
        .says(r#"plimsoll_drill_ready_during_pods{namespace="default",kind="Deployment",workload="web",scenario_kind="lose"} 2"#);
    let Some(prometheus) = Tool::Prometheus.or_skip() else { return };
    let metrics = spread.stdout + &drill.stdout;
    let samples = metrics.lines().filter(|line| !line.starts_with('#')).count();
    let scrape = json!({"job_name": "it", "scrape_interval": "2s", "static_configs": [{"targets": [serve(metrics)]}]});
    let cluster = cluster.file("prometheus.yml", &json!({"scrape_configs": [scrape]}).to_string());
    let (processes, address) = (Processes::new().unwrap(), format!("127.0.0.1:{}", free_port()));
    let mut server = Command::new(prometheus);
    processes
        .spawn("prometheus", server.current_dir(cluster.folder()).args(["--web.listen-address", &address]))
        .unwrap();
    let client = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE)).build());
    testbed::wait("every sample to be stored", || {
        let query =
            client.get(format!("http://{address}/api/v1/query")).query("query", r#"count({__name__=~"plimsoll_.*"})"#);
        let answer: Value = serde_json::from_reader(query.call()?.into_body().into_reader())?;
        Ok(answer["data"]["result"][0]["value"][1] == *samples.to_string())
    })
    .unwrap();
}

/// Answers every request with `body`, at the address that this gives.
fn serve(body: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let _ = write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n{body}");
        }
    });
    address
}
