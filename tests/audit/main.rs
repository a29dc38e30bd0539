//! `audit`, `who-can` and `policy` as a user runs them. The rules' own cases are in `crates/audit/tests`.

mod access;
mod chart;
mod files;
mod formats;
mod live;
mod policies;
mod slack;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use serde_json::Value;
use testbed::Cluster;

/// Three replicas behind a Service, with none of the protections.
const WEB: &str = "\
# The shop's front.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: main
          image: web:1
          readinessProbe: {tcpSocket: {port: 80}}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports: [{port: 80}]
";

struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "no {text:?} in\n{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }

    /// The rule of each finding, sorted.
    #[track_caller]
    fn rules(&self) -> Vec<String> {
        let findings = self.json()["findings"].as_array().unwrap().clone();
        let mut rules: Vec<_> = findings.iter().map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect();
        rules.sort();
        rules
    }
}

/// A working folder, and the cluster that commands run there reach, if any.
struct Desk {
    folder: tempfile::TempDir,
    kubeconfig: Option<PathBuf>,
}

impl Desk {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), kubeconfig: None }
    }

    fn at(cluster: &Cluster) -> Self {
        Self { kubeconfig: Some(cluster.kubeconfig()), ..Self::new() }
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// A program with nothing of this machine's settings.
    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.path(""))
            .env("PATH", testbed::tools::path_with(&[]))
            .current_dir(self.path(""));
        command.env("KUBECONFIG", self.kubeconfig.clone().unwrap_or(self.path("no-kubeconfig")));
        command
    }

    fn plimsoll(&self, words: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_plimsoll"));
        command.args(words.split_whitespace());
        command
    }

    fn run(&self, words: &str) -> Ran {
        Ran::of(&mut self.plimsoll(words))
    }
}

/// These tests change what is cluster-wide, so each has a control plane of its own, in turn.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
