//! The user's git, asked only to read.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use live::{Deadline, process};

/// A partial clone fetches as it goes.
const GIT_TIME: Duration = Duration::from_secs(120);

pub struct Git {
    pub top: PathBuf,
}

impl Git {
    pub fn open(folder: &Path) -> Result<Self, String> {
        let top = Self { top: folder.to_owned() }.line(&["rev-parse", "--show-toplevel"]);
        Ok(Self { top: top.map_err(|why| format!("{}: {why}", folder.display()))?.into() })
    }

    pub fn run(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
        let mut git = Command::new("git");
        git.arg("-C")
            .arg(&self.top)
            .args(["-c", "diff.autoRefreshIndex=false", "-c", "core.fsmonitor=false"])
            .args(args);
        let output = process::run(git.env("GIT_OPTIONAL_LOCKS", "0"), input, &Deadline::after(GIT_TIME));
        let output = output.map_err(|error| error.to_string())?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(format!("git: {}", output.stderr.trim().trim_start_matches("fatal: ")))
        }
    }

    pub fn line(&self, args: &[&str]) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.run(args, b"")?).trim_end_matches('\n').to_owned())
    }

    /// For a command with `-z`.
    pub fn list(&self, args: &[&str]) -> Result<Vec<String>, String> {
        Ok(self.line(args)?.split_terminator('\0').map(str::to_owned).collect())
    }

    pub fn commit(&self, revision: &str) -> Option<String> {
        self.line(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]).ok()
    }

    /// `origin/main`, or the like.
    pub fn default_branch(&self) -> Option<String> {
        let named = self.line(&["symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"]).ok();
        let usual = ["origin/main", "origin/master", "main", "master"].map(str::to_owned);
        named.into_iter().chain(usual).find(|branch| self.commit(branch).is_some())
    }

    pub fn remotes(&self) -> Vec<String> {
        let listed = self.line(&["config", "--get-regexp", r"^remote\..*\.(push)?url$"]).unwrap_or_default();
        listed.lines().filter_map(|line| Some(line.split_once(' ')?.1.to_owned())).collect()
    }

    /// In the order of their ids.
    pub fn blobs(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>, String> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let printed = self.run(&["cat-file", "--batch=%(objectsize)"], (ids.join("\n") + "\n").as_bytes())?;
        let mut rest = &printed[..];
        let mut next = || {
            let (head, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
            let size: usize = std::str::from_utf8(head).ok()?.parse().ok()?;
            rest = after.get(size + 2..)?;
            Some(after[1..=size].to_vec())
        };
        ids.iter().map(|id| next().ok_or_else(|| format!("git does not have the object {id}"))).collect()
    }
}
