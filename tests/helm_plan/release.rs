//! A release in a namespace of its own, with a chart that the test rewrites.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;
use tempfile::TempDir;
use testbed::json::{array, condition, is_terminating, name, text};
use testbed::tools::Tool;
use testbed::{Cluster, Component, Node};

/// May do anything in the namespaces where a test binds it, and nothing outside them.
pub const TENANT: &str = "tenant";

static CLUSTER: LazyLock<Option<Cluster>> = LazyLock::new(|| {
    let with_webhooks = "--disable-admission-plugins=TaintNodesByCondition";
    let cluster = Cluster::builder().user(TENANT, &[]).flag(Component::ApiServer, with_webhooks).start_or_skip()?;
    for (name, pool) in [("app-0", "app"), ("app-1", "app"), ("data-0", "data")] {
        let node = Node::new(name).zone("zone-a").label("pool", pool).cpu("500").memory("1Ti").resource("pods", "500");
        cluster.add_node(node).unwrap();
    }
    cluster.add_storage_class("disk", "Immediate", "Delete").unwrap();
    Some(cluster)
});

pub struct Release {
    pub cluster: &'static Cluster,
    pub namespace: String,
    pub name: &'static str,
    pub is_v4: bool,
    pub helm: PathBuf,
    pub folder: TempDir,
}

pub fn on(helm: Tool, test: impl FnOnce(Release)) {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let (Some(cluster), Some(program)) = (CLUSTER.as_ref(), helm.or_skip()) else { return };
    let namespace = format!("shop-{}", COUNT.fetch_add(1, Ordering::Relaxed));
    cluster.create_namespace(&namespace).unwrap();
    let folder = tempfile::tempdir().unwrap();
    test(Release { cluster, namespace, name: "shop", is_v4: helm == Tool::Helm4, helm: program, folder });
}

/// Helm 3 applies on the client's side, Helm 4 on the server's.
pub fn on_both(test: impl Fn(Release) + Sync) {
    std::thread::scope(|scope| {
        for helm in [Tool::Helm3, Tool::Helm4] {
            let test = &test;
            std::thread::Builder::new().name(format!("{helm:?}")).spawn_scoped(scope, move || on(helm, test)).unwrap();
        }
    });
}

/// `spec` and `pod` are entries of those two maps, in flow style.
pub fn deployment(name: &str, image: &str, spec: &str, pod: &str) -> String {
    let more = |entries: &str| if entries.is_empty() { String::new() } else { format!(", {entries}") };
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\nspec: {{selector: {{matchLabels: {{app: {name}}}}}{}, \
         template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: app, image: '{image}'}}]{}}}}}}}\n",
        more(spec),
        more(pod)
    )
}

pub fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{key: '{value}'}}\n")
}

impl Release {
    pub fn write(&self, path: &str, text: &(impl AsRef<[u8]> + ?Sized)) {
        let path = self.folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn chart(&self, objects: &[&str]) -> &Self {
        self.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
        self.write("chart/templates/all.yaml", &objects.join("---\n"));
        self
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env("HOME", self.folder.path());
        command.env("KUBECONFIG", self.cluster.kubeconfig()).env("HELM_BIN", &self.helm);
        command
    }

    pub fn helm(&self, args: &[&str]) -> Result<(), String> {
        let output = self.command(&self.helm).args(args).args(["-n", &self.namespace]).output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    }

    pub fn upgrade(&self, flags: &[&str]) -> Result<(), String> {
        self.helm(&[&["upgrade", "--install", self.name, "./chart"], flags].concat())
    }

    /// Upgrades, and waits until every Deployment has rolled out. Checking the chart against the server's schemas would
    /// double helm's time.
    pub fn deploy(&self, flags: &[&str]) {
        self.upgrade(&[flags, &["--disable-openapi-validation"]].concat()).unwrap();
        self.settle();
    }

    /// An upgrade whose wait runs out.
    pub fn fail(&self) {
        self.upgrade(&["--wait", "--timeout=3s"]).unwrap_err();
    }

    pub fn settle(&self) {
        self.list("/apis/apps/v1", "deployments").iter().for_each(|each| self.await_rollout(name(each)));
    }

    pub fn await_rollout(&self, deployment: &str) {
        let has_rolled_out = || {
            let live = self.live("Deployment", deployment);
            let (status, wanted) = (&live["status"], &live["spec"]["replicas"]);
            Ok(status["observedGeneration"] == live["metadata"]["generation"]
                && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == *wanted)
                && !self.pods_of(deployment).iter().any(is_terminating))
        };
        self.cluster.wait(&format!("{deployment} to roll out"), has_rolled_out).unwrap();
    }

    pub fn await_unschedulable(&self, deployment: &str) -> String {
        let stuck = || {
            let pods = self.pods_of(deployment);
            let conditions = pods.iter().map(|pod| condition(pod, "PodScheduled"));
            conditions
                .filter(|said| said["reason"] == "Unschedulable")
                .map(|said| text(&said["message"]).to_owned())
                .next()
        };
        self.cluster.wait("an unschedulable pod", || Ok(stuck().is_some())).unwrap();
        stuck().unwrap()
    }

    pub fn list(&self, root: &str, plural: &str) -> Vec<Value> {
        self.cluster.list(&format!("{root}/namespaces/{}/{plural}", self.namespace)).unwrap()
    }

    pub fn path(&self, kind: &str, name: &str) -> String {
        let root = if kind == "Deployment" { "/apis/apps/v1" } else { "/api/v1" };
        format!("{root}/namespaces/{}/{}s/{name}", self.namespace, kind.to_lowercase())
    }

    /// Null if there is none.
    pub fn live(&self, kind: &str, name: &str) -> Value {
        self.cluster.find(&self.path(kind, name)).unwrap().unwrap_or_default()
    }

    pub fn pods_of(&self, app: &str) -> Vec<Value> {
        self.list("/api/v1", &format!("pods?labelSelector=app%3D{app}"))
    }

    pub fn pod_names(&self, app: &str) -> Vec<String> {
        self.pods_of(app).iter().map(|pod| name(pod).to_owned()).collect()
    }

    pub fn kubectl(&self, args: &[&str]) {
        self.cluster.kubectl(&[&["-n", &self.namespace], args].concat()).unwrap();
    }

    pub fn plimsoll(&self, args: &[&str]) -> Output {
        self.command(env!("CARGO_BIN_EXE_plimsoll")).args(args).args(["-n", &self.namespace]).output().unwrap()
    }

    pub fn plan(&self, flags: &[&str]) -> Plan {
        let output = self.plimsoll(&[&["plan", self.name, "./chart", "--diff", "-o", "json"], flags].concat());
        let json = serde_json::from_slice(&output.stdout);
        let json = json.unwrap_or_else(|_| panic!("no plan: {}", String::from_utf8_lossy(&output.stderr)));
        Plan { json, code: output.status.code().unwrap() }
    }

    pub fn plan_offline(&self, flags: &[&str]) -> Plan {
        let taken = self.plimsoll(&["snapshot", "--releases", "cluster.json.gz"]);
        assert!(taken.status.success(), "{}", String::from_utf8_lossy(&taken.stderr));
        self.plan(&[&["--snapshot", "cluster.json.gz", "--kubeconfig", "/dev/null"], flags].concat())
    }

    /// The live plan, once one from a snapshot, with no dry run to lean on, has said the same.
    pub fn plan_both_ways(&self, flags: &[&str]) -> Plan {
        let (live, offline) = (self.plan(flags), self.plan_offline(flags));
        let only_live = BTreeSet::from(["server-warning".to_owned()]);
        let gist = |plan: &Plan| (plan.json["verdict"].clone(), &plan.warning_ids() - &only_live, plan.changed());
        assert_eq!(gist(&live), gist(&offline), "live: {}\noffline: {}", live.json, offline.json);
        live
    }
}

pub struct Plan {
    pub json: Value,
    pub code: i32,
}

impl Plan {
    #[track_caller]
    pub fn expect(self, verdict: &str) -> Self {
        assert_eq!(self.json["verdict"], verdict, "{}", self.json);
        self
    }

    #[track_caller]
    pub fn workload(&self, name: &str) -> &Value {
        let found = array(&self.json["workloads"]).iter().find(|workload| workload["name"] == name);
        found.unwrap_or_else(|| panic!("no workload {name} in {}", self.json))
    }

    pub fn warning_ids(&self) -> BTreeSet<String> {
        array(&self.json["warnings"]).iter().map(|warning| text(&warning["id"]).to_owned()).collect()
    }

    #[track_caller]
    pub fn warning(&self, id: &str, object: &str) -> &str {
        let found =
            array(&self.json["warnings"]).iter().find(|each| each["id"] == id && each["object"]["name"] == object);
        text(&found.unwrap_or_else(|| panic!("no {id} for {object} in {}", self.json["warnings"]))["message"])
    }

    #[track_caller]
    pub fn rejection(&self) -> &str {
        assert_eq!((&self.json["verdict"], self.code), (&"rejected".into(), 1), "{}", self.json);
        text(&self.json["rejections"][0]["message"])
    }

    /// `name field` for each field that is updated, and `name created` or `name deleted`.
    pub fn changed(&self) -> Vec<String> {
        changes(&self.json["diff"])
    }

    pub fn skipped(&self) -> String {
        self.json["not_checked"].to_string()
    }
}

pub fn changes(diffs: &Value) -> Vec<String> {
    let of = |diff: &Value| -> Vec<String> {
        let words = match text(&diff["edit"]) {
            "changed" => array(&diff["fields"]).iter().map(|field| text(&field["field"])).collect(),
            edit => vec![edit],
        };
        words.iter().map(|word| format!("{} {word}", text(&diff["name"]))).collect()
    };
    array(diffs).iter().flat_map(of).collect()
}
