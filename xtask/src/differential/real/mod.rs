//! Runs cases on a real control plane, and writes down what happened.

mod canary;
mod drill;
mod fit;
mod helm;
mod node;
mod release;
mod repeat;
mod rollout;
mod settle;
mod snapshot;
mod view;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::json::{array, name, now, text};
use testbed::mirror::{Mirror, NODES, VOLUMES};
use testbed::{Builder, Cluster, Component};

pub use node::NodeBench;
pub use repeat::repeat;

use super::Kind;
use super::generate::{self, CASE_LABEL, Dice, Setup};

/// Those that take part in rollouts and drills. The rest would only cost time.
const CONTROLLERS: &str = "deployment,replicaset,statefulset,daemonset,job,disruption,resourcequota,\
    taint-eviction-controller,persistentvolume-binder,attachdetach,pvc-protection,pv-protection,serviceaccount,\
    root-ca-cert-publisher,garbagecollector";
/// One in so many rollouts has hooks.
const HOOKED: u64 = 4;

pub struct Bench {
    pub cluster: Cluster,
    mirror: Mirror,
    version: String,
    reruns: AtomicU64,
}

/// One case's share of the control plane: a namespace, and the cluster-wide objects labelled with its name.
struct Lane<'a> {
    cluster: &'a Cluster,
    mirror: &'a Mirror,
    version: &'a str,
    name: String,
    /// Objects whose names end in one of these are left out.
    omitted: &'a [String],
    /// The workloads with a pod that got a node only by the scheduler's sweep.
    swept: Mutex<BTreeSet<String>>,
}

impl Bench {
    pub fn start(version: &str, kind: Kind) -> Result<Self> {
        let mut builder = Cluster::builder().flag(Component::ControllerManager, format!("--controllers={CONTROLLERS}"));
        if kind == Kind::Fit {
            builder = builder.flag(Component::Scheduler, fit::LOG_SCORES);
        }
        Self::start_with(builder, version)
    }

    fn start_with(builder: Builder, version: &str) -> Result<Self> {
        let builder = builder.flag(Component::Scheduler, settle::SWEEP_SOON);
        let cluster = builder.kubernetes(version).pod_delay(Duration::from_millis(300)).start()?;
        for class in generate::priority_classes() {
            cluster.create(&snapshot::collection("PriorityClass", ""), &class)?;
        }
        canary::install(&cluster)?;
        let mirror = Mirror::start(&cluster, &view::WATCHED);
        Ok(Self { cluster, mirror, version: version.to_owned(), reruns: AtomicU64::new(0) })
    }

    fn lane<'a>(&'a self, name: String, omitted: &'a [String]) -> Lane<'a> {
        Lane {
            cluster: &self.cluster,
            mirror: &self.mirror,
            version: &self.version,
            name,
            omitted,
            swept: Mutex::default(),
        }
    }

    pub fn run(&self, kind: Kind, seed: u64, number: u64, omitted: &[String]) -> Result<Value> {
        let mut name = format!("s{seed}c{number}");
        if !omitted.is_empty() {
            name += &format!("r{}", self.reruns.fetch_add(1, Ordering::Relaxed));
        }
        let lane = self.lane(name, omitted);
        let dice = &mut Dice::new(&lane.name, seed, number);
        self.cluster.create_namespace(&lane.name)?;
        let outcome = match kind {
            Kind::Rollout => rollout::run(&lane, generate::rollout::generate(dice, number % HOOKED == HOOKED - 1)),
            Kind::Fit => fit::run(&lane, generate::fit::generate(dice)),
            Kind::Drill => drill::run(&lane, generate::drill::generate(dice)),
            Kind::Node => Err(anyhow::anyhow!("this control plane has no real node")),
        };
        let cleared = lane.clear().context("cannot clear up");
        let mut case = json!({"name": format!("{kind:?}-{}-seed{seed}-{number:03}", self.version).to_lowercase()});
        if let (Some(case), Value::Object(fields)) = (case.as_object_mut(), outcome?) {
            case.extend(fields);
        }
        cleared.map(|()| case)
    }
}

impl Lane<'_> {
    fn collection(&self, kind: &str) -> String {
        snapshot::collection(kind, &self.name)
    }

    fn path(&self, object: &Value) -> String {
        format!("{}/{}", self.collection(text(&object["kind"])), name(object))
    }

    fn own(&self, collection: &str) -> String {
        format!("{collection}?labelSelector={CASE_LABEL}%3D{}", self.name)
    }

    fn keeps(&self, object: &Value) -> bool {
        !self.omitted.iter().any(|ending| name(object).ends_with(ending))
    }

    fn set_up(&self, setup: &Setup) -> Result<()> {
        let mut chart: Vec<Value> = Vec::new();
        for (number, batch) in setup.batches.iter().enumerate().filter(|(_, batch)| !batch.is_empty()) {
            let mut kept = batch.iter().filter(|object| self.keeps(object));
            if setup.by_helm && number > 0 {
                chart.retain(|old| batch.iter().all(|new| view::identity(new) != view::identity(old)));
                chart.extend(kept.cloned());
                self.install_chart(&chart)?;
            } else {
                kept.try_for_each(|object| self.install(object))?;
            }
            self.settle().context("before the question")?;
        }
        if let Some(level) = setup.pod_security {
            let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}});
            self.cluster.patch(&format!("/api/v1/namespaces/{}", self.name), &labels)?;
        }
        setup.cordon.iter().try_for_each(|node| self.cordon(node))?;
        if !setup.cordon.is_empty() {
            // Nothing orders the scheduler's news of a node before its news of a pod.
            std::thread::sleep(Duration::from_millis(500));
        }
        Ok(())
    }

    /// plimsoll assumes that new pods start unless it sees one fail. Where no pod of a broken image got a node, this
    /// gives the objects with a working image in its place.
    fn mended(&self, objects: &[Value]) -> Result<Vec<Value>> {
        let seen_failing = self.view().pods.iter().any(|pod| view::waiting_reason(pod) == "ImagePullBackOff");
        let text = serde_json::to_string(&Vec::from_iter(objects.iter().filter(|object| self.keeps(object))))?;
        Ok(serde_json::from_str(&if seen_failing { text } else { text.replace(":broken", ":mended") })?)
    }

    /// Leaves what `kubectl apply` would, without the cost of starting kubectl for a new object.
    fn install(&self, object: &Value) -> Result<()> {
        let mut applied = object.clone();
        if !object["metadata"]["namespace"].is_null() {
            applied["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
                format!("{object}\n").into();
        }
        match self.cluster.call("POST", &self.collection(text(&object["kind"])), Some(&applied))? {
            (201, _) => {}
            (409, _) => self.apply(std::slice::from_ref(object))?.map_err(anyhow::Error::msg)?,
            (code, answer) => anyhow::bail!("{code} {}", answer["message"]),
        }
        if object["kind"] == "ResourceQuota" {
            let counted = || Ok(self.cluster.get(&self.path(object))?["status"]["used"].is_object());
            self.cluster.wait("the quota to be counted", counted)?;
        }
        Ok(())
    }

    /// `kubectl apply`. The inner error is the API server's refusal.
    fn apply(&self, objects: &[Value]) -> Result<Result<(), String>> {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        // kubectl knows these kinds' merge keys; fetching the server's schemas would take most of its time.
        let arguments = ["apply", "--filename=-", "--validate=false", "--openapi-patch=false"];
        let output = self.cluster.kubectl_with_input(&arguments, &list)?;
        let errors = String::from_utf8_lossy(&output.stderr);
        if output.status.success() {
            return Ok(Ok(()));
        }
        ensure!(errors.contains(" is invalid"), "kubectl apply: {errors}");
        Ok(Err(errors.trim().to_owned()))
    }

    /// With the taint that the node-lifecycle controller would add, which a spread constraint may honour.
    fn cordon(&self, node: &str) -> Result<()> {
        self.taint(node, "node.kubernetes.io/unschedulable", "NoSchedule")?;
        self.cluster.patch(&format!("{NODES}/{node}"), &json!({"spec": {"unschedulable": true}})).map(drop)
    }

    fn taint(&self, node: &str, key: &str, effect: &str) -> Result<()> {
        let path = format!("{NODES}/{node}");
        let mut taints = array(&self.cluster.get(&path)?["spec"]["taints"]).to_vec();
        taints.push(json!({"key": key, "effect": effect, "timeAdded": now()}));
        self.cluster.patch(&path, &json!({"spec": {"taints": taints}})).map(drop)
    }

    /// Removes what would cost time in later cases. Deleting the namespace would take seconds.
    fn clear(&self) -> Result<()> {
        let view = self.view();
        for object in view.workloads.iter().chain(&view.replica_sets).chain(&view.budgets) {
            self.cluster.delete(&self.path(object))?;
        }
        for pod in view.pods.iter().filter(|pod| !array(&pod["metadata"]["finalizers"]).is_empty()) {
            self.cluster.call("PATCH", &self.path(pod), Some(&json!({"metadata": {"finalizers": null}})))?;
        }
        self.cluster.delete_now(&self.collection("Pod"))?;
        for claim in &view.claims {
            self.cluster.delete(&self.path(claim))?;
        }
        for volume in self.volumes() {
            self.cluster.delete(&format!("{VOLUMES}/{}", name(&volume)))?;
        }
        self.cluster.delete(&self.own(NODES))
    }
}
