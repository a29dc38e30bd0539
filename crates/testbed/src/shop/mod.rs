//! A Helm release named `shop`, with a namespace and a node of its own, for trying deploys on.
//!
//! Its chart is `crates/testbed/chart`. plimsoll reaches helm through a wrapper that notes each one that it starts.

mod run;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use serde_json::Value;

pub use run::{Finished, Running};

use crate::json::{array, is_ready, name, text, uid};
use crate::{Cluster, Node, tools};

/// Takes the place of the process that it starts, so the id that it notes is helm's. It also notes any helm that was
/// still writing to the release when another began to.
const WRAPPER: &str = r#"#!/bin/sh
here=$(dirname "$0")
case " $* " in
*" --dry-run"*) role=reads ;;
*" upgrade "* | *" rollback "*) role=writes ;;
*) role=reads ;;
esac
echo "$$ $role" >>"$here/started"
[ $role = writes ] && while read -r other its_role; do
  [ "$its_role" = writes ] && [ "$other" != $$ ] && ps -o args= -p "$other" | grep -qF "$here" && echo "$other" >>"$here/overlaps"
done <"$here/started"
exec "$here/real-helm" "$@"
"#;

/// Checking the chart against the server's schemas takes helm longer than all else that it does here.
const NO_SCHEMAS: &str = "--disable-openapi-validation";

pub struct Shop<'a> {
    pub cluster: &'a Cluster,
    pub namespace: String,
    /// What plimsoll, and so its helm, is given. The administrator's, to begin with.
    pub kubeconfig: PathBuf,
    pub folder: PathBuf,
    pub helm: PathBuf,
    plimsoll: PathBuf,
}

pub fn chart() -> String {
    tools::workspace().join("crates/testbed/chart").display().to_string()
}

impl<'a> Shop<'a> {
    /// Installs nothing yet.
    pub fn new(cluster: &'a Cluster, plimsoll: &Path, helm: &Path) -> Result<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let namespace = format!("shop-{:03}", COUNT.fetch_add(1, Ordering::SeqCst));
        cluster.create_namespace(&namespace)?;
        cluster.add_node(Node::new(&namespace).zone("zone-a").label("pool", &namespace))?;
        let folder = cluster.folder().join(&namespace);
        fs::create_dir(&folder)?;
        std::os::unix::fs::symlink(helm, folder.join("real-helm"))?;
        fs::write(folder.join("helm"), WRAPPER)?;
        fs::set_permissions(folder.join("helm"), fs::Permissions::from_mode(0o755))?;
        let (helm, plimsoll) = (helm.to_owned(), plimsoll.to_owned());
        Ok(Self { cluster, namespace, kubeconfig: cluster.kubeconfig(), folder, helm, plimsoll })
    }

    /// Any program, with this shop's cluster and helm, and nothing of the user's own.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", tools::path_with(&[&self.folder.join("helm")]));
        command.env("KUBECONFIG", &self.kubeconfig).env("HOME", &self.folder).env("TMPDIR", &self.folder);
        command.envs(tools::frugal_environment()).current_dir(&self.folder);
        command
    }

    /// `line` is split at spaces. `CHART` stands for the chart.
    pub fn plimsoll(&self, line: &str) -> Command {
        let mut command = self.command(&self.plimsoll);
        command.args(words(line)).args(["-n", &self.namespace]);
        command
    }

    pub fn start(&self, line: &str) -> Result<Running> {
        Running::start(&mut self.plimsoll(line), &self.folder)
    }

    pub fn run(&self, line: &str) -> Result<Finished> {
        self.start(line)?.finish()
    }

    pub fn start_deploy(&self, flags: &str) -> Result<Running> {
        self.start(&format!("deploy shop CHART --deadline 4m {NO_SCHEMAS} {flags}"))
    }

    pub fn deploy(&self, flags: &str) -> Result<Finished> {
        self.start_deploy(flags)?.finish()
    }

    /// helm by itself, as the administrator.
    pub fn start_helm(&self, line: &str) -> Result<Running> {
        let mut command = self.command(&self.helm);
        command.env("KUBECONFIG", self.cluster.kubeconfig()).args(words(line)).args(["-n", &self.namespace]);
        Running::start(&mut command, &self.folder)
    }

    /// Installs with helm alone, and waits for every pod.
    pub fn install(&self, flags: &str) -> Result<()> {
        self.start_helm(&format!("install shop CHART {NO_SCHEMAS} {flags}"))?.finish()?.exits(0)?;
        self.cluster.wait("the first pods", || {
            let workloads = [self.list("apis/apps/v1", "deployments")?, self.list("apis/apps/v1", "statefulsets")?];
            Ok(workloads.iter().flatten().all(|one| one["status"]["availableReplicas"] == one["spec"]["replicas"]))
        })
    }

    pub fn path(&self, root: &str, resource: &str) -> String {
        format!("/{root}/namespaces/{}/{resource}", self.namespace)
    }

    pub fn list(&self, root: &str, resource: &str) -> Result<Vec<Value>> {
        self.cluster.list(&self.path(root, resource))
    }

    /// Each revision's status, the oldest first.
    pub fn statuses(&self) -> Result<Vec<String>> {
        let mut records = self.list("api/v1", "secrets?labelSelector=owner%3Dhelm")?;
        records.sort_by_key(|record| text(&record["metadata"]["labels"]["version"]).parse::<u32>().ok());
        Ok(records.iter().map(|record| text(&record["metadata"]["labels"]["status"]).to_owned()).collect())
    }

    pub fn latest_is(&self, status: &str) -> Result<bool> {
        Ok(self.statuses()?.last().is_some_and(|latest| latest == status))
    }

    pub fn lease(&self) -> Result<Option<Value>> {
        self.cluster.find(&self.path("apis/coordination.k8s.io/v1", "leases/plimsoll.shop"))
    }

    /// Whether a deploy would have to wait, or a plain helm would be turned away.
    pub fn is_locked(&self) -> Result<bool> {
        let is_pending = self.statuses()?.last().is_some_and(|latest| latest.starts_with("pending"));
        Ok(is_pending || self.lease()?.is_some_and(|lease| lease["spec"]["holderIdentity"].is_string()))
    }

    pub fn pods(&self, workload: &str) -> Result<Vec<Value>> {
        self.list("api/v1", &format!("pods?labelSelector=app%3D{workload}"))
    }

    /// The image tag of each of a workload's ready pods.
    pub fn serving(&self, workload: &str) -> Result<Vec<String>> {
        let tag = |pod: &Value| {
            Some(text(&array(&pod["spec"]["containers"]).first()?["image"]).rsplit(':').next()?.to_owned())
        };
        Ok(self.pods(workload)?.iter().filter(|pod| is_ready(pod)).filter_map(tag).collect())
    }

    /// The names and UIDs of the ready pods.
    pub fn serving_pods(&self) -> Result<BTreeSet<(String, String)>> {
        let pods = self.list("api/v1", "pods")?;
        Ok(pods.iter().filter(|pod| is_ready(pod)).map(|pod| (name(pod).to_owned(), uid(pod).to_owned())).collect())
    }

    /// Keeps new pods from starting until [`Self::let_pods_start`].
    pub fn hold_pods(&self) {
        self.cluster.silence(&self.namespace);
    }

    pub fn let_pods_start(&self) {
        self.cluster.revive(&self.namespace);
    }

    /// The helms that plimsoll started and that are still alive, each with whether it writes to the release.
    pub fn live_helms(&self) -> Result<Vec<(u32, bool)>> {
        let started = fs::read_to_string(self.folder.join("started")).unwrap_or_default();
        let started: Vec<(&str, &str)> = started.lines().filter_map(|line| line.split_once(' ')).collect();
        if started.is_empty() {
            return Ok(Vec::new());
        }
        let pids = started.iter().map(|(pid, _)| *pid).collect::<Vec<_>>().join(",");
        let listed = Command::new("ps").args(["-o", "pid=,args=", "-p", &pids]).output()?.stdout;
        // An id may have gone to another process since, but not to one that runs out of this folder.
        let (listed, folder) = (String::from_utf8_lossy(&listed), format!("{}/", self.folder.display()));
        let alive =
            listed.lines().filter(|line| line.contains(&folder)).filter_map(|line| line.split_whitespace().next());
        Ok(alive.filter_map(|pid| Some((pid.parse().ok()?, started.contains(&(pid, "writes"))))).collect())
    }

    /// How many times plimsoll has had helm upgrade or roll back. Fails if two ever did so at once.
    pub fn helm_writes(&self) -> Result<usize> {
        ensure!(!self.folder.join("overlaps").exists(), "two helms were writing at once");
        Ok(fs::read_to_string(self.folder.join("started")).unwrap_or_default().matches("writes").count())
    }
}

/// Every plan reads the whole cluster, so what one test leaves would slow all later ones.
impl Drop for Shop<'_> {
    fn drop(&mut self) {
        let workloads = ["deployments", "statefulsets", "replicasets"].map(|kind| self.path("apis/apps/v1", kind));
        let rest = [self.path("api/v1", "pods?gracePeriodSeconds=0"), format!("/api/v1/nodes/{}", self.namespace)];
        for path in workloads.iter().chain(&rest) {
            if self.cluster.call("DELETE", path, None).is_err() {
                break;
            }
        }
    }
}

fn words(line: &str) -> impl Iterator<Item = String> {
    line.split_whitespace().map(|word| if word == "CHART" { chart() } else { word.to_owned() })
}
