//! The Linux namespaces that keep a node apart from the machine.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{Processes, wait};

/// The bridge that pods are on, its address, which is the node's, and its network. `isolate.sh` makes it.
pub const BRIDGE: &str = "pods";
pub const ADDRESS: &str = "10.88.0.1";
pub const POD_NETWORK: &str = "10.88.0.0/20";

const UNSHARE: [&str; 7] = ["--net", "--mount", "--pid", "--uts", "--ipc", "--mount-proc", "--kill-child"];

/// When this is dropped their first process ends, and the kernel then ends every other, containers included.
pub struct Namespaces {
    processes: Processes,
    /// `unshare`, which is in all but the process namespace.
    holder: u32,
    network: File,
}

pub fn check_permission() -> Result<()> {
    let allowed = rustix::process::geteuid().is_root()
        && Command::new("unshare").args(UNSHARE).arg("true").output().is_ok_and(|output| output.status.success());
    ensure!(allowed, "a real node needs root on Linux, with the right to make namespaces");
    Ok(())
}

impl Namespaces {
    pub fn create() -> Result<Self> {
        let processes = Processes::new()?;
        let isolated = processes.folder().join("isolated");
        let mut command = Command::new("unshare");
        command.args(UNSHARE).args(["/bin/sh", "-c", include_str!("isolate.sh"), "isolate"]);
        processes.spawn("unshare", command.arg(&isolated).args([BRIDGE, ADDRESS, POD_NETWORK]))?;
        wait("the namespaces", || Ok(isolated.exists() || processes.check().is_err()))?;
        processes.check()?;
        let holder = processes.pid("unshare").context("unshare has no id")?;
        let network = File::open(format!("/proc/{holder}/ns/net"))?;
        Ok(Self { processes, holder, network })
    }

    pub fn processes(&self) -> &Processes {
        &self.processes
    }

    #[cfg(target_os = "linux")]
    pub fn enter_network(&self) -> Result<()> {
        use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
        use std::os::fd::AsFd;

        move_into_link_name_space(self.network.as_fd(), Some(LinkNameSpaceType::Network))
            .context("cannot enter the node's network")
    }

    #[cfg(not(target_os = "linux"))]
    pub fn enter_network(&self) -> Result<()> {
        anyhow::bail!("only Linux can enter {:?}", self.network)
    }

    /// Starts a server inside all of them.
    pub fn spawn(&self, program: &Path, arguments: &[String]) -> Result<()> {
        let name = program.file_name().context("a program has a name")?.to_string_lossy();
        let mut command = Command::new("nsenter");
        command.args([format!("--target={}", self.holder), format!("--pid=/proc/{}/ns/pid_for_children", self.holder)]);
        command.args(["--net", "--mount", "--uts", "--ipc"]).arg(program).args(arguments);
        // The machine's proxies and its service manager are out of reach.
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        self.processes.spawn(&name, command.envs(crate::tools::frugal_environment()))
    }

    /// Whether a file is there, as seen from the inside.
    pub fn has(&self, path: &str) -> bool {
        Path::new(&format!("/proc/{}/root{path}", self.holder)).exists()
    }
}
