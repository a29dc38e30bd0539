//! No answer: exit 2, with the place and the cause.

use std::net::TcpListener;

use serde_json::json;

use crate::support::*;

fn manifest(replicas: &str, cpu: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata: {{name: api}}
spec:
  replicas: {replicas}
  selector: {{matchLabels: {{app: api}}}}
  template:
    metadata: {{labels: {{app: api}}}}
    spec:
      containers:
        - {{name: api, image: api, resources: {{requests: {{cpu: {cpu}}}}}}}
"
    )
}

#[test]
fn a_bad_manifest_is_refused_by_every_command() {
    let cluster = Snapshot::of(three_zones())
        .file("good.yaml", &manifest("1", "1"))
        .file("broken.yaml", "kind: Deployment\nmetadata: {name: [\n")
        .file("type.yaml", &manifest("many", "1"))
        .file("quantity.yaml", &manifest("1", "2 cores"));
    for command in ["plan", "fit", "drill"] {
        assert_ne!(cluster.ask(&format!("{command} -f good.yaml")).code, 2);
        cluster.ask(&format!("{command} -f broken.yaml")).refuses(&["broken.yaml:"]);
        cluster.ask(&format!("{command} -f type.yaml")).refuses(&["type.yaml:5:", "replicas"]);
        cluster.ask(&format!("{command} -f quantity.yaml")).refuses(&["quantity.yaml:11:", "2 cores"]);
        cluster.ask(&format!("{command} -f absent.yaml")).refuses(&["absent.yaml"]);
    }
    cluster.ask("plan").refuses(&["-f PATH"]);
}

#[test]
fn bad_settings_are_refused() {
    let change = [deployment("api", 1)];
    let cluster = Snapshot::of(three_zones()).file("scheduler.yaml", "kind: Deployment\n").file("empty.yaml", "");
    cluster
        .ask_of(&change, "plan --scheduler-config scheduler.yaml")
        .refuses(&["scheduler.yaml", "KubeSchedulerConfiguration"]);
    cluster.ask_of(&change, "plan --scheduler-config empty.yaml").refuses(&["empty.yaml"]);
    cluster
        .file("plimsoll.toml", "[[pool]]\nselektor = 'a=b'\n")
        .ask_of(&change, "plan")
        .refuses(&["plimsoll.toml:2:", "selektor"]);
}

#[test]
fn a_bad_snapshot_is_refused() {
    let files =
        Snapshot::of([]).file("good.yaml", &manifest("1", "1")).file("cut.json", r#"{"kind": "List", "items": [{"ki"#);
    for snapshot in ["cut.json", "absent.json"] {
        plimsoll(files.folder(), &["plan", "-f", "good.yaml", "--snapshot", snapshot]).refuses(&[snapshot]);
    }
}

#[test]
fn an_api_server_that_says_nothing_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let config = json!({
        "current-context": "it",
        "clusters": [{"name": "it", "cluster": {"server": format!("http://{address}")}}],
        "users": [{"name": "it", "user": {}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    });
    let files = Snapshot::of([]).file("good.yaml", &manifest("1", "1")).file("kubeconfig", &config.to_string());
    let arguments = ["plan", "-f", "good.yaml", "--kubeconfig", "kubeconfig", "--request-timeout", "1s"];
    plimsoll(files.folder(), &arguments).refuses(&[&address]);
}
