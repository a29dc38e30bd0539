//! A program that a test has started and may interrupt.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

/// Longer than any deadline that a test gives.
const LONGEST: Duration = Duration::from_secs(600);

/// Killed when dropped.
pub struct Running {
    child: Child,
    started: Instant,
    stdout: File,
    stderr: PathBuf,
}

#[derive(Debug)]
pub struct Finished {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub took: Duration,
}

impl Running {
    pub fn start(command: &mut Command, folder: &Path) -> Result<Self> {
        let (stdout, (log, stderr)) = (tempfile::tempfile()?, tempfile::NamedTempFile::new_in(folder)?.keep()?);
        let child = command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(log).spawn()?;
        Ok(Self { child, started: Instant::now(), stdout, stderr })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Does nothing once it has ended.
    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal)?;
        }
        Ok(())
    }

    pub fn stderr(&self) -> String {
        std::fs::read_to_string(&self.stderr).unwrap_or_default()
    }

    /// Waits for something that should happen while it runs.
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> Result<bool>) -> Result<()> {
        let mut held = false;
        crate::wait(what, || {
            let has_ended = !self.is_running();
            held = holds(self)?;
            Ok(held || has_ended)
        })
        .with_context(|| self.stderr())?;
        ensure!(held, "it ended before {what}:\n{}", self.stderr());
        Ok(())
    }

    pub fn until_it_says(&mut self, words: &str) -> Result<()> {
        self.until(&format!("saying {words:?}"), |run| Ok(run.stderr().contains(words)))
    }

    pub fn finish(mut self) -> Result<Finished> {
        crate::wait_within(LONGEST, "the program to end", || Ok(!self.is_running())).with_context(|| self.stderr())?;
        let (took, mut stdout) = (self.started.elapsed(), String::new());
        self.stdout.rewind()?;
        self.stdout.read_to_string(&mut stdout)?;
        Ok(Finished { code: self.child.wait()?.code(), stdout, stderr: self.stderr(), took })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Finished {
    /// Fails, with all that it printed, on any other exit code.
    pub fn exits(self, code: i32) -> Result<Self> {
        ensure!(self.code == Some(code), "expected exit code {code}, got {self}");
        Ok(self)
    }

    pub fn says(self, words: &str) -> Result<Self> {
        ensure!(self.stdout.contains(words) || self.stderr.contains(words), "expected {words:?}, got {self}");
        Ok(self)
    }

    pub fn never_says(self, words: &str) -> Result<Self> {
        ensure!(!self.stdout.contains(words) && !self.stderr.contains(words), "did not expect {words:?} in {self}");
        Ok(self)
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.stdout).with_context(|| format!("expected JSON, got {self}"))
    }
}

impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} after {:.1?}\n{}{}", self.code, self.took, self.stderr, self.stdout)
    }
}
