//! plimsoll beside a real kubelet, containerd and kube-proxy. All tests share one node, each in a namespace of its own.

mod deploy;
mod images;
mod traffic;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;
use testbed::real_node::RealNode;
use testbed::shop::{Finished, Running};
use testbed::tools::{self, Tool};

const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");

static NODE: LazyLock<Option<RealNode>> = LazyLock::new(RealNode::start_or_skip);

/// A test's share of the node.
struct App {
    node: &'static RealNode,
    namespace: String,
    /// Where its programs run, and their home.
    folder: PathBuf,
    helm: PathBuf,
}

impl App {
    /// Moves the test's thread to the node's network, with all that it starts. `None` when the test is left out.
    fn new(namespace: &str) -> Result<Option<Self>> {
        let Some((helm, node)) = Tool::Helm4.or_skip().zip(NODE.as_ref()) else { return Ok(None) };
        node.enter()?;
        node.create_namespace(namespace)?;
        let folder = node.folder().join(format!("app-{namespace}"));
        fs::create_dir(&folder)?;
        Ok(Some(Self { node, namespace: namespace.to_owned(), folder, helm }))
    }

    /// Any program, with the node's cluster, helm and kubectl, and nothing of the user's own. `line` is split at spaces.
    fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", tools::path_with(&[&self.helm, &self.node.kubectl_path()]));
        command.env("KUBECONFIG", self.node.kubeconfig()).env("HOME", &self.folder).envs(tools::frugal_environment());
        command.current_dir(&self.folder).args(line.split_whitespace()).args(["-n", &self.namespace]);
        command
    }

    /// Runs [`PLIMSOLL`], `helm` or `kubectl` to its end.
    fn run(&self, program: &str, line: &str) -> Result<Finished> {
        Running::start(&mut self.command(program, line), &self.folder)?.finish()
    }
}
