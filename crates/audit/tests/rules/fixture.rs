//! Builds a case's manifests and cluster.
//!
//! An object is `use: NAME` from `cases/base.yaml`, with its other keys as a merge patch. `name`, `pod` and `container`
//! are short for `metadata.name`, the template's spec and its first container. In a cluster, `runs` lists a workload's
//! pods: a node's name, or `{node, image, waiting, age}`. A node `a-0` is in `zone-a`.

use std::sync::LazyLock;

use audit::rbac::log::AuditLog;
use audit::rbac::people::People;
use objects::api::Time;
use objects::config::Config;
use objects::release::record::{History, Record};
use objects::snapshot::Header;
use objects::{Snapshot, manifest};
use serde::Deserialize;
use serde_json::{Value, json};

pub const FILE: &str = "app.yaml";
const NOW: &str = "2026-01-06T09:00:00Z";
const KINDS: &str = "Namespace Node Pod Service ServiceAccount ConfigMap ResourceQuota LimitRange PersistentVolume \
    PersistentVolumeClaim ReplicationController Deployment.apps ReplicaSet.apps StatefulSet.apps DaemonSet.apps Job.batch \
    CronJob.batch PodDisruptionBudget.policy HorizontalPodAutoscaler.autoscaling StorageClass.storage.k8s.io \
    VolumeAttachment.storage.k8s.io VolumeSnapshot.snapshot.storage.k8s.io APIService.apiregistration.k8s.io";

static BASE: LazyLock<Value> =
    LazyLock::new(|| manifest::parse_values("base", include_bytes!("cases/base.yaml")).unwrap().remove(0));

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub name: String,
    /// Parts of the one finding, with ` … ` between them. Without it, the rule must be silent.
    pub fires: Option<String>,
    /// The silence is owned up to under `not_checked`.
    pub unchecked: bool,
    /// `safe`, `unsafe`, or `refused` by its plan.
    pub fix: Option<String>,
    /// Text that the fixed file has.
    pub writes: Vec<String>,
    files: Vec<Value>,
    cluster: Option<Vec<Value>>,
    nodes: Option<String>,
    config: String,
    people: Option<String>,
    /// The days that an audit log covers, and how many days ago the account `shop/robot` is in it.
    log: Option<(i64, Option<i64>)>,
    /// One release's revisions: status, description, and seconds since it began.
    release: Option<Vec<(String, String, i64)>>,
    /// What each of those revisions applied.
    manifest: String,
    /// The minor version of `--kube-version`.
    upgrade_to: Option<u32>,
}

pub struct Setting {
    pub cluster: Option<Snapshot>,
    pub options: audit::Options,
}

impl Case {
    pub fn manifests(&self) -> String {
        self.files.iter().map(|object| format!("---\n{}", manifest::to_yaml(&build(object)))).collect()
    }

    pub fn setting(&self, rule: &str) -> Setting {
        let options = audit::Options {
            config: Config::parse("plimsoll.toml", &self.config).unwrap(),
            rules: vec![rule.to_owned()],
            people: self.people.as_ref().map(|people| People::parse("people", people).unwrap()),
            log: self.log.map(log),
            releases: self.release.as_ref().map(|revisions| vec![history(revisions, &self.manifest)]),
            ..audit::Options::default()
        };
        Setting { cluster: self.cluster.as_ref().map(|objects| self.snapshot(objects)), options }
    }

    fn snapshot(&self, listed: &[Value]) -> Snapshot {
        let names = self.nodes.as_deref().unwrap_or("a-0 a-1 b-0 b-1 c-0 c-1").split(' ');
        let labels = |name: &str| json!({"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": format!("zone-{}", &name[..1])});
        let mut objects: Vec<_> = names
            .map(|name| build(&json!({"use": "node", "name": name, "metadata": {"labels": labels(name)}})))
            .collect();
        objects.extend([json!({"use": "namespace"}), json!({"use": "account", "name": "default"})].iter().map(build));
        for object in listed {
            let mut built = build(object);
            built["metadata"]["uid"] = built["metadata"]["name"].clone();
            objects.extend(pods(&built, &object["runs"]));
            objects.push(built);
        }
        let kinds = KINDS.split(' ').chain(audit::rbac::KINDS.iter().copied()).map(str::to_owned).collect();
        Snapshot::from_values(
            &objects,
            Some(Header {
                kinds,
                taken: NOW.parse().ok(),
                assumed: self.upgrade_to.map(|minor| (minor, 0)),
                ..Header::default()
            }),
        )
        .unwrap()
    }
}

fn ago(seconds: i64) -> String {
    Time::from_second(NOW.parse::<Time>().unwrap().as_second() - seconds).unwrap().to_string()
}

fn build(described: &Value) -> Value {
    let mut object =
        BASE.get(described["use"].as_str().unwrap()).unwrap_or_else(|| panic!("no base for {described}")).clone();
    for (key, patch) in described.as_object().unwrap() {
        match key.as_str() {
            "use" | "runs" => {}
            "name" => object["metadata"]["name"] = patch.clone(),
            "pod" => merge(&mut object["spec"]["template"]["spec"], patch),
            "container" => merge(&mut object["spec"]["template"]["spec"]["containers"][0], patch),
            _ => merge(&mut object, &json!({key: patch})),
        }
    }
    object
}

fn merge(target: &mut Value, patch: &Value) {
    let Some((fields, patches)) = target.as_object_mut().zip(patch.as_object()) else { return *target = patch.clone() };
    for (key, patch) in patches {
        if patch.is_null() {
            drop(fields.shift_remove(key))
        } else {
            merge(fields.entry(key).or_insert(Value::Null), patch)
        }
    }
}

/// A workload's pods, and for a Deployment its ReplicaSet.
fn pods(workload: &Value, runs: &Value) -> Vec<Value> {
    let Some(runs) = runs.as_array() else { return Vec::new() };
    let owned_by = |owner: &Value, name: String, labels: &Value| {
        let (kind, owner) = (&owner["kind"], &owner["metadata"]["name"]);
        let reference = json!({"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": owner, "controller": true});
        json!({"name": name, "uid": name, "namespace": "shop", "labels": labels, "ownerReferences": [reference]})
    };
    let (name, mut owner, mut objects) = (workload["metadata"]["name"].as_str().unwrap(), workload.clone(), Vec::new());
    if workload["kind"] == "Deployment" {
        owner["spec"]["template"]["metadata"]["labels"]["pod-template-hash"] = "5d4f".into();
        owner["metadata"] =
            owned_by(workload, format!("{name}-5d4f"), &owner["spec"]["template"]["metadata"]["labels"]);
        owner["kind"] = "ReplicaSet".into();
        objects.push(owner.clone());
    }
    for (at, run) in runs.iter().enumerate() {
        let run = if run.is_string() { &json!({"node": run}) } else { run };
        let (template, since) = (&owner["spec"]["template"], ago(run["age"].as_i64().unwrap_or(86_400)));
        let is_ready = run["waiting"].is_null() && run["node"].is_string();
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": owned_by(&owner, format!("{name}-{at}"), &template["metadata"]["labels"]),
            "spec": template["spec"],
            "status": {
                "phase": if is_ready { "Running" } else { "Pending" },
                "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }, "lastTransitionTime": since}],
                "containerStatuses": run.get("waiting").map(|reason| json!([{"name": "main", "state": {"waiting": {"reason": reason}}}])),
            },
        });
        (pod["spec"]["nodeName"], pod["metadata"]["creationTimestamp"]) = (run["node"].clone(), since.into());
        if let Some(image) = run.get("image") {
            pod["spec"]["containers"][0]["image"] = image.clone();
        }
        objects.push(pod);
    }
    objects
}

fn log((days, seen): (i64, Option<i64>)) -> AuditLog {
    let event = |day: i64, user: &str| {
        format!("{}\n", json!({"user": {"username": user}, "requestReceivedTimestamp": ago(day * 86_400)}))
    };
    let uses = seen.map(|day| event(day, "system:serviceaccount:shop:robot"));
    let lines: String = (0..=days).map(|day| event(day, "admin")).chain(uses).collect();
    let mut log = AuditLog::default();
    log.read("audit.log", lines.as_bytes()).unwrap();
    log
}

fn history(revisions: &[(String, String, i64)], manifest: &str) -> History {
    let record = |(revision, (status, description, age)): (u32, &(String, String, i64))| {
        let info = json!({"status": status, "description": description, "last_deployed": ago(*age)});
        Record::from_payload(
            json!({"name": "shop", "namespace": "shop", "version": revision, "info": info, "manifest": manifest}),
        )
        .unwrap()
    };
    History::new((1..).zip(revisions).map(record).collect())
}
