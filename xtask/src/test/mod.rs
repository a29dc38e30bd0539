//! `cargo xtask test`: every test that this machine can run, and a plain account of the rest.
//!
//! `cargo test` runs one suite after another, and most of a suite's time goes in waiting for a control plane. So this
//! has cargo build the suites, and runs several of them at once.

mod suite;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::sync::Mutex;
use std::{env, fs, thread};

use anyhow::{Result, ensure};
use testbed::tools::{self, Tool};

use suite::Suite;

/// A suite may have a control plane or two, each of about 1 GB.
const MOST_SUITES_AT_ONCE: usize = 6;
/// A word in the name of each test that reads fetched files, and the variable that names their folder.
const FETCHED: [(&str, &str); 2] =
    [("public_charts", tools::MANIFESTS_VARIABLE), ("upstream_data", "PLIMSOLL_UPSTREAM")];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Run the long soaks too
    #[arg(long)]
    all: bool,
    /// Only this suite under a `tests` folder, such as `answers`
    #[arg(long = "test", value_name = "SUITE")]
    suites: Vec<String>,
    /// Only this package's tests
    #[arg(short, long = "package", value_name = "NAME")]
    packages: Vec<String>,
    /// Only the tests whose name contains one of these
    #[arg(value_name = "TEXT")]
    filters: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    // Installed ahead, so that no test's deadline runs during a download.
    let mut missing: Vec<String> =
        Tool::ALL.iter().filter_map(|tool| Some(format!("{:#}", tool.find().err()?))).collect();
    missing.extend(testbed::real_node::check_machine().err().map(|error| format!("{error:#}")));
    ensure!(
        missing.is_empty() || !tools::is_ci(),
        "no test may be left out under CI=true, but:\n  {}",
        missing.join("\n  ")
    );

    let mut chosen = Vec::new();
    let mut not_run = BTreeMap::<&str, Vec<String>>::new();
    for suite in suite::build(&args.packages, &args.suites)? {
        let mut tests = suite.tests(&args.filters)?;
        for test in suite.ignored_tests(&args.filters)? {
            if let Some(need) = unmet_need(&test, args.all, |name| env::var_os(name).is_some()) {
                not_run.entry(need).or_default().push(format!("{} {test}", suite.name));
                tests.retain(|other| *other != test);
            }
        }
        if !tests.is_empty() {
            chosen.push((suite, tests));
        }
    }
    let count: usize = chosen.iter().map(|(_, tests)| tests.len()).sum();

    let skips = tempfile::NamedTempFile::new()?;
    let failed = run_together(chosen, skips.path())?;
    for (need, tests) in not_run {
        println!("\nNot run without {need}:\n  {}", tests.join("\n  "));
    }
    let left_out = left_out(&fs::read_to_string(skips.path())?);
    print!("{left_out}");
    ensure!(count > 0, "no test was run");
    ensure!(failed.is_empty(), "tests failed in {}", failed.join(", "));
    if left_out.is_empty() {
        println!("\n{count} tests passed.");
    } else {
        println!("The rest passed.");
    }
    Ok(())
}

/// What it would take to run a test that is marked `#[ignore]`, if that is lacking.
fn unmet_need(test: &str, all: bool, is_set: impl Fn(&str) -> bool) -> Option<&'static str> {
    match FETCHED.into_iter().find(|(word, _)| test.contains(word)) {
        Some((_, variable)) => (!is_set(variable)).then_some(variable),
        None => (!all).then_some("--all"),
    }
}

/// Prints each suite's output as it ends, and gives the names of those that failed.
fn run_together(mut suites: Vec<(Suite, Vec<String>)>, skips: &Path) -> Result<Vec<String>> {
    // Those that go by the clock are also the longest, so they start first.
    suites.sort_by_key(|(suite, _)| !suite.goes_by_the_clock());
    let waiting = Mutex::new(suites.into_iter());
    let next = || waiting.lock().ok()?.next();
    let work = || -> Result<Vec<String>> {
        let mut failed = Vec::new();
        while let Some((suite, tests)) = next() {
            if !suite.run(&tests, skips)? {
                failed.push(suite.name);
            }
        }
        Ok(failed)
    };
    let at_once = (thread::available_parallelism()?.get() + 1).min(MOST_SUITES_AT_ONCE);
    thread::scope(|scope| {
        let workers: Vec<_> = (0..at_once).map(|_| scope.spawn(work)).collect();
        let mut failed = Vec::new();
        for worker in workers {
            failed.extend(worker.join().expect("a worker does not panic")?);
        }
        Ok(failed)
    })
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
        account += "\nLEFT OUT: for these reasons some tests did not run, though cargo counts them as passed.\n";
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
    fn a_soak_needs_the_flag_and_public_charts_need_their_folder() {
        assert_eq!(unmet_need("faults::soak", false, |_| true), Some("--all"));
        assert_eq!(unmet_need("faults::soak", true, |_| false), None);
        assert_eq!(unmet_need("plan::public_charts::plan", true, |_| false), Some("PLIMSOLL_MANIFESTS"));
        assert_eq!(unmet_need("plan::public_charts::plan", false, |_| true), None);
    }

    #[test]
    fn what_was_left_out_is_grouped_by_its_cause() {
        assert_eq!(left_out(""), "");
        let account = left_out("plan\ta\tno etcd\npages\tb\tno chromium\ndeploy\tc\tno etcd\nplan\td\tno etcd\n");
        assert!(account.ends_with("  no chromium\n    in pages\n  no etcd\n    in deploy, plan\n"), "{account}");
    }
}
