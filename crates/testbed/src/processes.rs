//! Child processes that end with their owner, however the owner ends.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

/// Leads the children's process group, and waits on a pipe that only the owner holds. The pipe closes even when the
/// owner is killed or never runs its destructors.
const WARDEN: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf "$0"; kill -s KILL 0"#;

/// A temporary folder and a group of servers, all gone when this is dropped or the process dies.
pub struct Processes {
    folder: PathBuf,
    warden: Child,
    children: Mutex<Vec<(String, Child)>>,
}

impl Processes {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("testbed-").tempdir()?.keep();
        let warden = Command::new("/bin/sh")
            .args(["-c", WARDEN])
            .arg(&folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run /bin/sh")?;
        Ok(Self { folder, warden, children: Mutex::default() })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts a server. Its output goes to [`Self::log`].
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<()> {
        let log = File::create(self.folder.join(format!("{name}.log")))?;
        command.process_group(self.warden.id().try_into()?).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        self.children().push((name.to_owned(), child));
        Ok(())
    }

    pub fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(format!("{name}.log"))).unwrap_or_default()).into_owned()
    }

    /// Fails, with the end of its log, if a server has exited.
    pub fn check(&self) -> Result<()> {
        for (name, child) in self.children().iter_mut() {
            if let Some(status) = child.try_wait()? {
                let log = self.log(name);
                let lines: Vec<&str> = log.lines().collect();
                bail!("{name} ended ({status}):\n{}", lines[lines.len().saturating_sub(15)..].join("\n"));
            }
        }
        Ok(())
    }

    pub fn pid(&self, name: &str) -> Option<u32> {
        self.children().iter().find(|(known, _)| known == name).map(|(_, child)| child.id())
    }

    pub(crate) fn signal(&self, name: &str, signal: Signal) -> Result<()> {
        let mut children = self.children();
        let (_, child) = children.iter_mut().find(|(known, _)| known == name).with_context(|| format!("no {name}"))?;
        if let Some(status) = child.try_wait()? {
            bail!("{name} ended ({status})");
        }
        Ok(kill_process(Pid::from_child(child), signal)?)
    }

    fn children(&self) -> MutexGuard<'_, Vec<(String, Child)>> {
        self.children.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        for (_, child) in self.children().iter_mut().rev() {
            let _ = child.kill();
            let _ = child.wait();
        }
        // Waiting closes the warden's pipe first.
        let _ = self.warden.wait();
    }
}

/// A loopback port that is free now. It lies below the range that outgoing connections draw from, so only another
/// server can take it first.
pub fn free_port() -> u16 {
    let candidates = std::iter::repeat_with(|| fastrand::u16(12_000..32_000));
    candidates.take(1000).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("no free loopback port")
}
