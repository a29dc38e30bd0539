//! A test binary: building it, listing its tests and running them.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::json::text;
use testbed::tools;

use crate::cargo::{PROFILE, cargo};

/// Their tests hold real programs to deadlines of a few seconds, so other suites yield the processor to them.
const GO_BY_THE_CLOCK: [&str; 3] = ["deploy", "hpa", "node"];
const YIELDING_NICENESS: &str = "8";
const DEADLINE: Duration = Duration::from_secs(2 * 3600);
/// Most tests wait more than they work.
const THREADS_A_CORE: usize = 2;
const MOST_THREADS: usize = 12;

pub struct Suite {
    pub name: String,
    program: PathBuf,
    /// Its package's folder, where cargo would run it.
    folder: PathBuf,
}

/// An empty list means all.
pub fn build(packages: &[String], suites: &[String]) -> Result<Vec<Suite>> {
    let mut command = cargo();
    command.args(["test", "--no-run", "--profile", PROFILE, "--message-format=json-render-diagnostics"]);
    if packages.is_empty() {
        command.arg("--workspace");
    }
    command.args(packages.iter().map(|package| format!("--package={package}")));
    command.args(suites.iter().map(|suite| format!("--test={suite}")));
    let output = command.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "the tests do not build");

    let mut built = Vec::new();
    for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let message = message?;
        let Some(program) = message["executable"].as_str() else { continue };
        if message["profile"]["test"] != true {
            continue;
        }
        let mut name = text(&message["target"]["name"]).to_owned();
        if message["target"]["kind"][0] != "test" {
            name += " (unit)";
        }
        let folder = Path::new(text(&message["manifest_path"])).with_file_name("");
        built.push(Suite { name, program: program.into(), folder });
    }
    built.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(built)
}

impl Suite {
    pub fn goes_by_the_clock(&self) -> bool {
        GO_BY_THE_CLOCK.contains(&self.name.as_str())
    }

    /// Those marked `#[ignore]` too.
    pub fn tests(&self, filters: &[String]) -> Result<Vec<String>> {
        self.list("--include-ignored", filters)
    }

    pub fn ignored_tests(&self, filters: &[String]) -> Result<Vec<String>> {
        self.list("--ignored", filters)
    }

    fn list(&self, which: &str, filters: &[String]) -> Result<Vec<String>> {
        let output = Command::new(&self.program).args(["--list", which]).args(filters).output()?;
        ensure!(output.status.success(), "{} cannot list its tests", self.name);
        let listed = String::from_utf8(output.stdout)?;
        Ok(listed.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect())
    }

    /// Prints its output in one piece, and gives whether the tests passed.
    pub fn run(&self, tests: &[String], skips: &Path) -> Result<bool> {
        let mut command = Command::new("nice");
        command.args(["-n", if self.goes_by_the_clock() { "0" } else { YIELDING_NICENESS }]);
        command.arg(&self.program).args(["--include-ignored", "--exact"]).args(tests);
        command.current_dir(&self.folder).env(tools::SKIPS_VARIABLE, skips).envs(tools::frugal_environment());
        if env::var_os("RUST_TEST_THREADS").is_none() {
            let threads = (thread::available_parallelism()?.get() * THREADS_A_CORE).min(MOST_THREADS);
            command.env("RUST_TEST_THREADS", threads.to_string());
        }
        let mut log = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);

        let started = Instant::now();
        let mut child = command.spawn().with_context(|| format!("cannot run {}", self.program.display()))?;
        let ended = testbed::wait_within(DEADLINE, "it to end", || Ok(child.try_wait()?.is_some()));
        if ended.is_err() {
            child.kill()?;
        }
        let status = child.wait()?;

        let mut output = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut output)?;
        let ending = match ended {
            Err(late) => format!("FAILED ({late})"),
            Ok(()) if status.success() => "passed".to_owned(),
            Ok(()) => format!("FAILED ({status})"),
        };
        let seconds = started.elapsed().as_secs();
        println!("\n-- {}: {ending} in {seconds} s\n{}", self.name, String::from_utf8_lossy(&output).trim());
        Ok(status.success())
    }
}
