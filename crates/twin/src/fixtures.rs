//! Small random clusters and changes for the twin's property tests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use objects::api::{HOSTNAME_LABEL, Phase, ZONE_LABEL};
use objects::change::{Change, Edit, Step, Wait};
use objects::config::Config;
use objects::snapshot::Header;
use objects::source::Source;
use objects::{Document, ObjectKey, Snapshot, apply};
use serde_json::{Value, json};

use crate::explore::Effort;
use crate::lowering::lower;
use crate::plan::after;
use crate::plan::setting::Question;
use crate::twin::Twin;

const NAMES: [&str; 3] = ["api", "web", "other"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const KINDS: [&str; 14] = [
    "Node",
    "Pod",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "ResourceQuota",
    "Deployment.apps",
    "ReplicaSet.apps",
    "StatefulSet.apps",
    "DaemonSet.apps",
    "ControllerRevision.apps",
    "Job.batch",
    "PodDisruptionBudget.policy",
    "PriorityClass.scheduling.k8s.io",
    "StorageClass.storage.k8s.io",
];

/// What a case can draw on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    Priorities,
    Budget,
    Quota,
    Disk,
    Job,
    DaemonSet,
    Bystander,
    Hook,
}

pub struct Case {
    pub twin: Twin,
    pub change: Change,
    pub features: BTreeSet<Feature>,
    /// Everything that was written, for whoever has to read a case that fails.
    pub objects: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Plain,
    Operators,
    Surges,
}

struct Drawer {
    rng: Rng,
    theme: Theme,
    features: BTreeSet<Feature>,
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "zonal", "resources": {"requests": {"storage": "1Gi"}}});
    object("v1", "PersistentVolumeClaim", name, spec)
}

fn edits(snapshot: &Snapshot, objects: &[Value]) -> Vec<Edit> {
    let documents: Vec<_> =
        objects.iter().map(|value| Document { value: value.clone(), source: Source::default() }).collect();
    let change = apply::kubectl(&documents, snapshot, "shop");
    assert_eq!(change.rejections, [], "{objects:?}");
    change.steps.into_iter().flat_map(|step| step.edits).collect()
}

impl Drawer {
    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn draws(&mut self, feature: Feature, chances: u8) -> bool {
        let is_drawn = self.one_in(chances);
        if is_drawn {
            self.features.insert(feature);
        }
        is_drawn
    }

    fn surroundings(&mut self) -> Vec<Value> {
        let zones = self.rng.usize(1..3);
        let mut all = Vec::new();
        for index in 0..self.rng.usize(2..4) {
            let name = format!("node-{index}");
            let labels = json!({HOSTNAME_LABEL: name, ZONE_LABEL: format!("zone-{}", index % zones)});
            let allocatable = json!({"cpu": self.pick(&["1", "1", "1500m", "2"]), "memory": "8Gi", "pods": "20"});
            all.push(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": {"allocatable": allocatable}}));
        }
        for (name, value) in [("low", -10), ("high", 100)] {
            all.push(json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value}));
        }
        let places: Vec<_> = (0..zones).map(|zone| format!("zone-{zone}")).collect();
        all.push(json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "zonal"},
            "provisioner": "disk.csi.example.com", "volumeBindingMode": self.pick(&["WaitForFirstConsumer", "WaitForFirstConsumer", "Immediate"]),
            "allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE_LABEL, "values": places}]}],
        }));
        all
    }

    fn pod(&mut self, name: &str, image: &str) -> Value {
        let is_too_large = image != "old" && self.one_in(if image == "earlier" { 3 } else { 25 });
        let cpu = if is_too_large { "3" } else { self.pick(&["100m", "100m", "300m", "300m", "500m", "600m", "900m"]) };
        let mut pod =
            json!({"containers": [{"name": "main", "image": image, "resources": {"requests": {"cpu": cpu}}}]});
        let key = self.pick(&[ZONE_LABEL, HOSTNAME_LABEL]);
        let whom = json!({"matchLabels": {"app": if self.one_in(4) { NAMES[0] } else { name }}});
        match self.rng.u8(..14) {
            0..3 => {
                pod["topologySpreadConstraints"] = json!([{
                    "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": whom,
                    "minDomains": self.pick(&[1, 1, 2, 3]),
                }]);
            }
            3..5 => pod["affinity"]["podAntiAffinity"][REQUIRED] = json!([{"topologyKey": key, "labelSelector": whom}]),
            5 => pod["affinity"]["podAffinity"][REQUIRED] = json!([{"topologyKey": key, "labelSelector": whom}]),
            6 => pod["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]),
            7..10 => pod["nodeSelector"] = json!({HOSTNAME_LABEL: format!("node-{}", self.rng.u8(..2))}),
            _ => {}
        }
        if self.features.contains(&Feature::Priorities) && !self.one_in(3) {
            pod["priorityClassName"] = self.pick(&["low", "high"]).into();
        }
        json!({"metadata": {"labels": {"app": name}}, "spec": pod})
    }

    /// `shape` stays the same between the two versions of one workload.
    fn workload(&mut self, name: &str, Shape { kind, has_disk, is_parallel }: Shape, image: &str) -> Value {
        let mut template = self.pod(name, image);
        if kind == "Pod" {
            template["spec"]["restartPolicy"] = "Never".into();
            return object("v1", kind, name, template["spec"].take());
        }
        if kind == "Job" {
            template["spec"]["restartPolicy"] = "Never".into();
            let policy = self.pick(&["Failed", "TerminatingOrFailed"]);
            let spec =
                json!({"parallelism": self.pick(&[1, 1, 2]), "podReplacementPolicy": policy, "template": template});
            return object("batch/v1", kind, name, spec);
        }
        if has_disk && kind == "Deployment" {
            template["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        }
        let mut spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
        let rolling = |surge: u8, unavailable: u8| json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
        if kind == "DaemonSet" {
            spec["updateStrategy"] = if self.one_in(3) { rolling(1, 0) } else { rolling(0, 1 + u8::from(is_parallel)) };
            return object("apps/v1", kind, name, spec);
        }
        spec["replicas"] = self.pick(&[1, 1, 1, 2, 2, 3]).into();
        if kind == "Rollout" {
            spec["strategy"] = self.steps(is_parallel);
            return object("argoproj.io/v1alpha1", kind, name, spec);
        }
        if kind == "Cluster" {
            return object("postgresql.cnpg.io/v1", kind, name, self.postgres(&spec, has_disk));
        }
        if kind == "StatefulSet" {
            spec["podManagementPolicy"] = if is_parallel { "Parallel" } else { "OrderedReady" }.into();
            if has_disk {
                spec["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim(name)["spec"]}]);
            }
        } else {
            spec["strategy"] = match self.rng.u8(..6) {
                0 => json!({"type": "Recreate"}),
                1 => rolling(0, 1),
                2 => rolling(1, 1),
                3 if self.theme == Theme::Surges => rolling(2, 0),
                _ => rolling(1, 0),
            };
            if self.theme == Theme::Surges && image == "new" {
                spec["paused"] = self.one_in(6).into();
            }
        }
        object("apps/v1", kind, name, spec)
    }

    fn steps(&mut self, is_blue_green: bool) -> Value {
        let steps: Vec<_> =
            (0..self.rng.u8(..3)).map(|_| json!({"setWeight": self.pick(&[10, 50, 70, 100])})).collect();
        let (surge, unavailable) = self.pick(&[(1, 0), (0, 1), (1, 1), (2, 0)]);
        match self.rng.u8(..4) {
            _ if is_blue_green => json!({"blueGreen": {"previewReplicaCount": self.pick(&[1, 2])}}),
            1 => {
                json!({"canary": {"steps": steps, "trafficRouting": {"nginx": {}}, "dynamicStableScale": self.rng.bool()}})
            }
            _ => json!({"canary": {"steps": steps, "maxSurge": surge, "maxUnavailable": unavailable}}),
        }
    }

    /// With the replicas and the pod of a Deployment's `spec`.
    fn postgres(&mut self, like: &Value, has_disk: bool) -> Value {
        let pod = &like["template"]["spec"];
        let apart = self.pick(&["preferred", "required"]);
        json!({
        "instances": like["replicas"], "imageName": pod["containers"][0]["image"],
        "resources": pod["containers"][0]["resources"], "priorityClassName": pod["priorityClassName"],
        "affinity": {"nodeSelector": pod["nodeSelector"], "podAntiAffinityType": apart},
        "storage": has_disk.then(|| json!({"size": "1Gi", "storageClass": "zonal"})),
        })
    }

    fn shape(&mut self) -> Shape {
        let kind = if self.theme == Theme::Surges {
            "Deployment"
        } else if self.theme == Theme::Operators && !self.one_in(4) {
            self.pick(&["Rollout", "Rollout", "Cluster"])
        } else if self.draws(Feature::DaemonSet, 7) {
            "DaemonSet"
        } else {
            self.pick(&["Deployment", "Deployment", "StatefulSet"])
        };
        Shape { kind, has_disk: kind != "DaemonSet" && self.draws(Feature::Disk, 6), is_parallel: self.one_in(3) }
    }

    /// One of the other team's pods is on its way out, or in.
    fn unsettle(&mut self, snapshot: &mut Snapshot) {
        let now = snapshot.header.taken;
        let Some(pod) = snapshot.pods.iter_mut().find(|pod| pod.name().starts_with(NAMES[2])) else { return };
        if !self.draws(Feature::Bystander, 2) {
            return;
        }
        pod.ready = false;
        if self.rng.bool() {
            pod.metadata.deletion_timestamp = now;
        } else if pod.metadata.controller.is_some_and(|owner| owner.kind != "DaemonSet") {
            (pod.node, pod.phase) = (None, Phase::Pending);
        } else {
            pod.phase = Phase::Pending;
        }
    }

    fn quota(&mut self, snapshot: &Snapshot) -> Value {
        let used = snapshot.pods.len();
        let hard = json!({"pods": (used + self.rng.usize(..3)).to_string()});
        let mut quota = object("v1", "ResourceQuota", "pods", json!({"hard": hard}));
        quota["status"] = json!({"hard": hard, "used": {"pods": used.to_string()}});
        quota
    }

    fn hook(&mut self, event: &str) -> Value {
        let kind = if self.theme == Theme::Surges { "Pod" } else { self.pick(&["Job", "Job", "Job", "Deployment"]) };
        self.workload(event, Shape { kind, has_disk: false, is_parallel: false }, "hook")
    }
}

#[derive(Clone, Copy)]
struct Shape {
    kind: &'static str,
    has_disk: bool,
    is_parallel: bool,
}

/// A cluster on which up to three workloads were installed, and a change to one or two of them.
pub fn case(seed: u64) -> Case {
    drawn(seed, Theme::Plain)
}

/// As [`case`], where most workloads are Rollouts and CloudNativePG's Clusters.
pub fn case_with_operators(seed: u64) -> Case {
    drawn(seed, Theme::Operators)
}

/// As [`case`], with only Deployments, and Pods for hooks. The Deployments may surge by two, be paused, or be stuck in an earlier rollout.
pub fn case_with_surges(seed: u64) -> Case {
    drawn(seed, Theme::Surges)
}

/// The cluster once these are applied. `round` sets its pods' names apart from those that a later run makes.
fn settled(before: Arc<Snapshot>, objects: &[Value], round: &str) -> Snapshot {
    let effort = Effort { search: 0, samples: 0, is_parallel: false, wants_endings: false, ..Effort::FULL };
    let change = Change::of(edits(&before, objects));
    let twin = Twin::new(before);
    let mut snapshot =
        after::settle(Question::new(&twin, &lower(&twin.cluster, &change).change, effort), &Config::default());
    for pod in &mut snapshot.pods {
        pod.metadata.name = pod.name().replace("(new ", round).replace(')', "").into();
    }
    snapshot
}

fn drawn(seed: u64, theme: Theme) -> Case {
    let mut drawer = Drawer { rng: Rng::with_seed(seed), theme, features: BTreeSet::new() };
    drawer.draws(Feature::Priorities, 3);
    let mut objects = drawer.surroundings();
    let taken = "2026-01-05T09:00:00Z".parse().ok();
    let header = Header { kinds: KINDS.map(str::to_owned).into(), taken, ..Header::default() };
    let empty = Arc::new(Snapshot::from_values(&objects, Some(header)).unwrap());

    let shapes = NAMES.map(|_| drawer.shape());
    let mut install = Vec::new();
    for (name, shape) in NAMES.into_iter().zip(shapes) {
        if shape.has_disk && shape.kind == "Deployment" {
            install.push(claim(name));
        }
        if !drawer.one_in(4) {
            install.push(drawer.workload(name, shape, "old"));
        }
    }
    if drawer.draws(Feature::Budget, 3) {
        let limit = drawer.pick(&["minAvailable", "maxUnavailable"]);
        let spec = json!({limit: drawer.rng.u8(1..3), "selector": {"matchLabels": {"app": drawer.pick(&NAMES)}}});
        install.push(object("policy/v1", "PodDisruptionBudget", "budget", spec));
    }
    let mut snapshot = settled(empty, &install, "x");
    if theme == Theme::Surges && drawer.rng.bool() {
        let at = drawer.rng.usize(..NAMES.len());
        let earlier = drawer.workload(NAMES[at], shapes[at], "earlier");
        snapshot = settled(Arc::new(snapshot), std::slice::from_ref(&earlier), "y");
        install.push(earlier);
    }
    drawer.unsettle(&mut snapshot);
    let mut late = BTreeMap::new();
    if drawer.draws(Feature::Quota, 6) {
        let quota = drawer.quota(&snapshot);
        install.push(quota.clone());
        late.insert(ObjectKey::of(&quota), Some(quota));
    }
    let snapshot = snapshot.amended(&late, snapshot.pods.clone(), std::iter::empty());
    objects.append(&mut install);

    let changed = NAMES.into_iter().zip(shapes).take(drawer.pick(&[1, 1, 2]));
    let mut main: Vec<_> = changed.map(|(name, shape)| drawer.workload(name, shape, "new")).collect();
    if drawer.draws(Feature::Job, 6) {
        main.push(drawer.workload("batch", Shape { kind: "Job", has_disk: false, is_parallel: false }, "new"));
    }
    let mut change = Change::default();
    for event in [Some("pre-upgrade"), None, Some("post-upgrade")] {
        let (written, wait) = match event {
            Some(event) if drawer.draws(Feature::Hook, 6) => (vec![drawer.hook(event)], Wait::Finished),
            Some(_) => continue,
            None => (main.clone(), drawer.pick(&[Wait::Nothing, Wait::Nothing, Wait::Ready { jobs: false }])),
        };
        change.steps.push(Step {
            timeout: None,
            hook: event.map(str::to_owned),
            edits: edits(&snapshot, &written),
            wait,
            ..Step::default()
        });
        objects.extend(written);
    }
    change.chain_steps();
    let twin = Twin::new(Arc::new(snapshot));
    let change = lower(&twin.cluster, &change).change.into_owned();
    Case { twin, change, features: drawer.features, objects }
}
