//! `cargo xtask test`: every test that this machine can run, and a plain account of the rest.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use testbed::tools::{self, Tool};

use crate::cargo::cargo;

/// A test may start a control plane of its own, which takes about 600 MB and, while it starts, a core.
const MOST_THREADS: usize = 6;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// For `cargo test`, such as `--test answers` or part of a test's name [default: --workspace]
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub fn run(Args { arguments }: Args) -> Result<()> {
    // Installed ahead, so that no test's deadline runs during a download.
    let missing: Vec<String> = Tool::ALL.iter().filter_map(|tool| Some(format!("{:#}", tool.find().err()?))).collect();
    ensure!(
        missing.is_empty() || !tools::is_ci(),
        "no test may be left out under CI=true, but:\n  {}",
        missing.join("\n  ")
    );

    let skips = tempfile::NamedTempFile::new()?;
    let mut tests = cargo();
    tests.args(["test", "--no-fail-fast"]).env(tools::SKIPS_VARIABLE, skips.path());
    if !arguments.iter().any(|argument| argument.starts_with("-p") || argument.starts_with("--package")) {
        tests.arg("--workspace");
    }
    if env::var_os("RUST_TEST_THREADS").is_none() {
        tests.env("RUST_TEST_THREADS", thread::available_parallelism()?.get().clamp(2, MOST_THREADS).to_string());
    }
    let status = tests.args(arguments).status().context("cannot run cargo")?;
    let left_out = left_out(&fs::read_to_string(skips.path())?);
    print!("{left_out}");
    ensure!(status.success(), "tests failed");
    println!("{}", if left_out.is_empty() { "All tests passed; none was left out." } else { "The rest passed." });
    Ok(())
}

/// Takes the lines that [`tools::or_skip`] wrote. A suite whose tests share one cluster writes only one, so this names
/// suites and does not count tests.
fn left_out(skips: &str) -> String {
    let mut suites = BTreeMap::<&str, Vec<&str>>::new();
    for line in skips.lines() {
        if let [suite, _test, why] = line.split('\t').collect::<Vec<_>>()[..] {
            suites.entry(why).or_default().push(suite);
        }
    }
    let mut account = String::new();
    if !suites.is_empty() {
        account += "\nLEFT OUT: tests that need these programs did not run, though cargo counts them as passed.\n";
    }
    for (why, mut suites) in suites {
        suites.sort_unstable();
        suites.dedup();
        let _ = writeln!(account, "  {why}\n    in {}", suites.join(", "));
    }
    account
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_left_out_is_grouped_by_its_cause() {
        assert_eq!(left_out(""), "");
        let account = left_out("plan\ta\tno etcd\npages\tb\tno chromium\ndeploy\tc\tno etcd\nplan\td\tno etcd\n");
        assert!(account.ends_with("  no chromium\n    in pages\n  no etcd\n    in deploy, plan\n"), "{account}");
    }
}
