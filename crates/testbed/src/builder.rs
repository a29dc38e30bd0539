//! Options, and the start of the control plane.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::agent::{self, Agent};
use crate::tools::{self, Tool};
use crate::{Api, Cluster, Component, Processes, free_port, wait_within};

const START_DEADLINE: Duration = Duration::from_secs(300);

/// By default everything runs but the node-lifecycle controller, and there are no nodes.
#[derive(Clone, Debug)]
pub struct Builder {
    version: String,
    controllers: bool,
    scheduler: bool,
    agent: bool,
    /// 0 leaves it to the cluster's size.
    percent_of_nodes_scored: u8,
    agent_options: agent::Options,
    flags: Vec<(Component, String)>,
    /// Names, each with its groups.
    users: Vec<(String, String)>,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            version: tools::kubernetes_version(),
            controllers: true,
            scheduler: true,
            agent: true,
            percent_of_nodes_scored: 0,
            agent_options: agent::Options { longest_delay: Duration::from_millis(200), heartbeats: false },
            flags: Vec::new(),
            users: vec![("admin".into(), "system:masters".into())],
        }
    }
}

impl Cluster {
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    pub fn kubernetes(mut self, version: &str) -> Self {
        self.version = version.to_owned();
        self
    }

    pub fn without_controllers(mut self) -> Self {
        self.controllers = false;
        self
    }

    pub fn without_scheduler(mut self) -> Self {
        self.scheduler = false;
        self
    }

    pub fn scoring_every_node(mut self) -> Self {
        self.percent_of_nodes_scored = 100;
        self
    }

    /// No stand-in kubelet or disk driver.
    pub fn without_agent(mut self) -> Self {
        self.agent = false;
        self
    }

    /// Only etcd and the API server: the quickest to start.
    pub fn api_only(self) -> Self {
        self.without_controllers().without_scheduler().without_agent()
    }

    /// The longest that a pod takes to start or stop. Each takes a random time up to this, so that orders vary.
    pub fn pod_delay(mut self, longest: Duration) -> Self {
        self.agent_options.longest_delay = longest;
        self
    }

    /// A flag as `--name=value`. It replaces the testbed's own flag of that name.
    pub fn flag(mut self, component: Component, flag: impl Into<String>) -> Self {
        self.flags.push((component, flag.into()));
        self
    }

    /// A user with a token and no rights but those of the groups; see [`Cluster::kubeconfig_for`].
    pub fn user(mut self, name: &str, groups: &[&str]) -> Self {
        self.users.push((name.to_owned(), groups.join(",")));
        self
    }

    pub fn hpa_sync_period(self, period: Duration) -> Self {
        let flag = format!("--horizontal-pod-autoscaler-sync-period={}ms", period.as_millis());
        self.flag(Component::ControllerManager, flag)
    }

    /// Runs the node-lifecycle controller, with a heartbeat each second from every node that is not
    /// [silenced](Cluster::silence). `grace` stands for upstream's 50 s and `toleration` for its 300 s.
    pub fn node_lifecycle(mut self, grace: Duration, toleration: Duration) -> Self {
        self.agent_options.heartbeats = true;
        let seconds = toleration.as_secs();
        self.flag(Component::ControllerManager, "--controllers=*")
            .flag(Component::ControllerManager, "--node-monitor-period=500ms")
            .flag(Component::ControllerManager, format!("--node-monitor-grace-period={}ms", grace.as_millis()))
            .flag(Component::ApiServer, format!("--default-unreachable-toleration-seconds={seconds}"))
            .flag(Component::ApiServer, format!("--default-not-ready-toleration-seconds={seconds}"))
    }

    /// Serves MutatingAdmissionPolicy, which is beta from 1.34 and off by default.
    pub fn mutating_admission_policy(self) -> Self {
        let stage = if self.version.as_str() < "1.34" { "v1alpha1" } else { "v1beta1" };
        self.flag(Component::ApiServer, "--feature-gates=MutatingAdmissionPolicy=true")
            .flag(Component::ApiServer, format!("--runtime-config=admissionregistration.k8s.io/{stage}=true"))
    }

    /// For tests: `None`, with the test recorded as left out, when the programs can't be had.
    ///
    /// # Panics
    /// When the programs are there and do not start.
    pub fn start_or_skip(self) -> Option<Cluster> {
        tools::or_skip(self.install())?;
        Some(self.start().unwrap_or_else(|error| panic!("the control plane did not start: {error:#}")))
    }

    /// Gives the folder of Kubernetes' programs, and etcd.
    pub(crate) fn install(&self) -> Result<(PathBuf, PathBuf)> {
        Ok((tools::kubernetes(&self.version)?, Tool::Etcd.find()?))
    }

    pub fn start(self) -> Result<Cluster> {
        let (programs, etcd) = self.install()?;
        let mut attempts = 0;
        loop {
            attempts += 1;
            match self.start_once(&programs, &etcd) {
                Err(error) if attempts < 5 && format!("{error:#}").contains("address already in use") => {}
                outcome => return outcome,
            }
        }
    }

    fn start_once(&self, programs: &Path, etcd: &Path) -> Result<Cluster> {
        let mut cluster = self.prepare(programs)?;
        let folder = cluster.folder().display().to_string();
        let tls = format!("--tls-cert-file={folder}/tls.crt\n--tls-private-key-file={folder}/tls.key");
        let launch = |component: Component, defaults: String| {
            let program = if component == Component::Etcd { etcd.into() } else { programs.join(component.program()) };
            let flags = self.flags_for(component, &defaults);
            cluster.processes.spawn(component.program(), Command::new(program).args(flags))
        };
        let await_ready = |api: &Api, path: &str| {
            let mut crash = Ok(());
            wait_within(START_DEADLINE, path, || {
                crash = cluster.processes.check();
                Ok(crash.is_err() || api.get(path).is_ok())
            })?;
            crash
        };

        let [store, peer] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        launch(
            Component::Etcd,
            format!(
                "--data-dir={folder}/etcd
                --unsafe-no-fsync
                --quota-backend-bytes=8000000000
                --listen-client-urls={store}
                --advertise-client-urls={store}
                --listen-peer-urls={peer}
                --initial-advertise-peer-urls={peer}
                --initial-cluster=default={peer}"
            ),
        )?;
        // Webhooks are off and aggregation goes by endpoints, so that the server never dials a Service address.
        launch(
            Component::ApiServer,
            format!(
                "--etcd-servers={store}
                --bind-address=127.0.0.1
                --advertise-address=127.0.0.1
                --endpoint-reconciler-type=none
                --secure-port={port}
                {tls}
                --token-auth-file={folder}/tokens
                --authorization-mode=RBAC
                --allow-privileged
                --service-account-issuer=https://127.0.0.1
                --service-account-key-file={folder}/tls.crt
                --service-account-signing-key-file={folder}/tls.key
                --service-cluster-ip-range=10.96.0.0/16
                --enable-aggregator-routing
                --default-unreachable-toleration-seconds=1
                --disable-admission-plugins=TaintNodesByCondition,MutatingAdmissionWebhook,ValidatingAdmissionWebhook",
                port = cluster.port
            ),
        )?;
        await_ready(&cluster, "/readyz")?;
        await_ready(&cluster, "/api/v1/namespaces/default")?;

        if self.controllers {
            launch(
                Component::ControllerManager,
                format!(
                    "--kubeconfig={folder}/kubeconfig
                    --leader-elect=false
                    --secure-port=0
                    --controllers=*,-node-lifecycle-controller
                    --kube-api-qps=1000
                    --kube-api-burst=1000
                    --pvclaimbinder-sync-period=1s"
                ),
            )?;
        }
        if self.scheduler {
            let config = json!({
                "apiVersion": "kubescheduler.config.k8s.io/v1",
                "kind": "KubeSchedulerConfiguration",
                "leaderElection": {"leaderElect": false},
                "percentageOfNodesToScore": self.percent_of_nodes_scored,
                "podInitialBackoffSeconds": 1,
                "podMaxBackoffSeconds": 1,
                "clientConnection": {"kubeconfig": cluster.kubeconfig(), "qps": 5000, "burst": 5000},
            });
            fs::write(cluster.folder().join("scheduler.json"), config.to_string())?;
            launch(
                Component::Scheduler,
                format!(
                    "--config={folder}/scheduler.json
                    --bind-address=127.0.0.1
                    --secure-port={port}
                    {tls}
                    --authorization-always-allow-paths=/metrics,/readyz",
                    port = cluster.scheduler_port
                ),
            )?;
            await_ready(&cluster.scheduler(), "/readyz")?;
        }
        if self.controllers {
            await_ready(&cluster, "/api/v1/namespaces/default/serviceaccounts/default")?;
        } else {
            cluster.create("/api/v1/namespaces/default/serviceaccounts", &json!({"metadata": {"name": "default"}}))?;
        }
        cluster.agent = self.agent.then(|| Agent::start(&cluster, self.agent_options));
        Ok(cluster)
    }

    /// Writes the credentials; starts nothing.
    fn prepare(&self, programs: &Path) -> Result<Cluster> {
        let processes = Processes::new()?;
        // A proxy shakes hands twice for each request, and rcgen's usual P-384 takes many times as long.
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let names = ["127.0.0.1".to_owned(), "localhost".to_owned()];
        let certificate = rcgen::CertificateParams::new(names)?.self_signed(&key)?.pem();
        fs::write(processes.folder().join("tls.crt"), &certificate)?;
        fs::write(processes.folder().join("tls.key"), key.serialize_pem())?;
        let (mut tokens, mut token_file) = (Vec::new(), String::new());
        for (user, groups) in &self.users {
            let token = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
            let groups = if groups.is_empty() { String::new() } else { format!(",\"{groups}\"") };
            token_file += &format!("{token},{user},{user}{groups}\n");
            tokens.push((user.clone(), token));
        }
        fs::write(processes.folder().join("tokens"), token_file)?;
        let port = free_port();
        let cluster = Cluster {
            api: Api::new(port, &tokens[0].1, &certificate)?,
            agent: None,
            processes,
            programs: programs.to_owned(),
            port,
            scheduler_port: free_port(),
            tokens,
        };
        fs::rename(cluster.kubeconfig_for("admin", port)?, cluster.kubeconfig())?;
        Ok(cluster)
    }

    fn flags_for<'a>(&'a self, component: Component, defaults: &'a str) -> Vec<&'a str> {
        let extra: Vec<&str> = self.flags.iter().filter(|(c, _)| *c == component).map(|(_, flag)| &**flag).collect();
        let replaced = |flag: &str| extra.iter().any(|other| other.split('=').next() == flag.split('=').next());
        defaults.lines().map(str::trim).filter(|flag| !replaced(flag)).chain(extra.iter().copied()).collect()
    }
}
