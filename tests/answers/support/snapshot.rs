//! Snapshots of clusters that are quicker to describe than to run.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::Node;
use testbed::json::{name, text};

use super::{Answer, Edit, list, object, plimsoll};

pub struct Snapshot {
    items: Vec<Value>,
    kinds: Vec<&'static str>,
    version: &'static str,
    folder: TempDir,
}

impl Snapshot {
    pub fn of(nodes: impl IntoIterator<Item = Node>) -> Self {
        let mut items: Vec<Value> = nodes.into_iter().map(Value::from).collect();
        items.extend(
            ["default", "kube-system"]
                .map(|name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})),
        );
        items.push(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": "default"}}));
        let kinds =
            [&live::collect::twin_kinds()[..], &live::collect::caller_kinds(), &["ConfigMap", "Secret"]].concat();
        Self { items, kinds, version: "v1.34.3", folder: tempfile::tempdir().unwrap() }
    }

    pub fn and(mut self, object: Value) -> Self {
        self.items.push(object);
        self
    }

    pub fn version(self, version: &'static str) -> Self {
        Self { version, ..self }
    }

    /// As if it was taken with `--releases`.
    pub fn with_releases(mut self) -> Self {
        self.kinds.push(objects::release::record::SNAPSHOT_KIND);
        self
    }

    /// As if this kind could not be read.
    pub fn blind_to(mut self, kind: &str) -> Self {
        self.kinds.retain(|known| *known != kind);
        self
    }

    /// A workload that was applied with kubectl, with a ready pod on each of these nodes: `NAME-0`, `NAME-1` and so on.
    pub fn running(self, workload: &Value, nodes: &[&str]) -> Self {
        self.running_as(workload, nodes, |pod| pod)
    }

    /// [`Self::running`], with each pod changed as a webhook might.
    pub fn running_as(mut self, workload: &Value, nodes: &[&str], admit: impl Fn(Value) -> Value) -> Self {
        let own = name(workload);
        let applied = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
        let mut owner = workload.with(applied, workload.to_string()).with("/metadata/uid", own);
        let mut template = workload["spec"]["template"].clone();
        match text(&workload["kind"]) {
            kind if kind == "Deployment" || workload["apiVersion"] == "argoproj.io/v1alpha1" => {
                let label = if kind == "Rollout" { "rollouts-pod-template-hash" } else { "pod-template-hash" };
                template["metadata"]["labels"][label] = "old".into();
                let selector = json!({"matchLabels": template["metadata"]["labels"]});
                let spec = json!({"replicas": nodes.len(), "selector": selector, "template": template});
                let set = object("apps/v1", "ReplicaSet", &format!("{own}-old"), spec)
                    .with("/metadata/uid", format!("{own}-old"));
                let mut set = owned_by(&set, &owner);
                if kind == "Rollout" {
                    set["metadata"]["labels"] = json!({label: "old"});
                }
                self.items.push(std::mem::replace(&mut owner, set));
            }
            "StatefulSet" => {
                template["metadata"]["labels"]["controller-revision-hash"] = "old".into();
                owner["status"] = json!({"currentRevision": "old", "updateRevision": "old"});
            }
            _ => {}
        }
        for (at, node) in nodes.iter().enumerate() {
            let pod = object("v1", "Pod", &format!("{own}-{at}"), template["spec"].with("/nodeName", *node))
                .with("/metadata/labels", template["metadata"]["labels"].clone())
                .with("/status", json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
            let mut pod = owned_by(&pod, &owner);
            if pod["spec"]["tolerations"].is_null() {
                let brief =
                    |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
                pod["spec"]["tolerations"] =
                    ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].map(brief).into();
            }
            self.items.push(admit(pod));
        }
        self.and(owner)
    }

    /// Writes a file beside the snapshot.
    pub fn file(self, name: &str, content: &str) -> Self {
        fs::write(self.folder().join(name), content).unwrap();
        self
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs a command, whose words are split at spaces, against it.
    pub fn ask(&self, command: &str) -> Answer {
        self.save();
        plimsoll(self.folder(), &command.split(' ').chain(["--snapshot", "cluster.json"]).collect::<Vec<_>>())
    }

    pub fn save(&self) -> std::path::PathBuf {
        let header =
            json!({"format": 1, "kubernetes": self.version, "taken": "2025-01-06T09:00:00Z", "kinds": self.kinds});
        let whole = json!({"apiVersion": "v1", "kind": "List", "plimsoll": header, "items": self.items});
        fs::write(self.folder().join("cluster.json"), whole.to_string()).unwrap();
        self.folder().join("cluster.json")
    }

    /// [`Self::ask`] about a change.
    pub fn ask_of(&self, change: &[Value], command: &str) -> Answer {
        fs::write(self.folder().join("change.json"), list(change)).unwrap();
        self.ask(&format!("{command} -f change.json"))
    }

    #[track_caller]
    pub fn plan(&self, change: &[Value]) -> Value {
        self.ask_of(change, "plan -o json").json()
    }
}

pub fn owned_by(object: &Value, owner: &Value) -> Value {
    let [api_version, kind, uid] = [&owner["apiVersion"], &owner["kind"], &owner["metadata"]["uid"]];
    let reference =
        json!({"apiVersion": api_version, "kind": kind, "name": name(owner), "uid": uid, "controller": true});
    object.with("/metadata/ownerReferences", json!([reference]))
}
