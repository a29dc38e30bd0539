//! A file a command: its arguments, and the wiring from them to an answer.

mod audit;
mod completions;
mod demo;
mod deploy;
mod drill;
mod fit;
mod hpa;
mod plan;
mod policy;
mod reconcile;
mod recover;
mod review;
mod snapshot;
mod spread;
mod status;
mod volumes;
mod who_can;

use crate::exit::Exit;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Say whether a change will land, what restarts, and what would make it land
    Plan(Box<plan::Args>),
    /// Say what merging this branch will do, for Argo CD, Flux, helmfile and many releases
    Review(Box<review::Args>),
    /// Show which nodes take a pod, and why not the others
    Fit(Box<fit::Args>),
    /// Lock, recover, plan, run helm under a deadline, and verify
    Deploy(Box<deploy::Args>),
    /// Say what is stuck and why: a release, a workload, a namespace or the cluster
    Status(Box<status::Args>),
    /// Unlock a release that an interrupted helm left pending
    Recover(Box<recover::Args>),
    /// Bring a failed release to deployed without changing what runs
    Reconcile(Box<reconcile::Args>),
    /// Simulate losing or draining nodes and zones
    Drill(Box<drill::Args>),
    /// Show where each workload's replicas are now
    Spread(Box<spread::Args>),
    /// Find fragile and over-privileged set-ups
    Audit(Box<audit::Args>),
    /// List who holds a permission, and through which binding
    WhoCan(Box<who_can::Args>),
    /// Write admission policies that keep risky grants out
    Policy(Box<policy::Args>),
    /// Replay and tune an autoscaler on a trace of real load
    Hpa(Box<hpa::Args>),
    /// List, back up and sweep abandoned disks
    Volumes(Box<volumes::Args>),
    /// Save the cluster's state to a file
    Snapshot(Box<snapshot::Args>),
    /// Run plan on a built-in example
    Demo(Box<demo::Args>),
    /// Print shell completions or write man pages
    Completions(Box<completions::Args>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Plan(args) => plan::run(*args),
            Self::Review(args) => review::run(*args),
            Self::Fit(args) => fit::run(*args),
            Self::Deploy(args) => deploy::run(*args),
            Self::Status(args) => status::run(*args),
            Self::Recover(args) => recover::run(*args),
            Self::Reconcile(args) => reconcile::run(*args),
            Self::Drill(args) => drill::run(*args),
            Self::Spread(args) => spread::run(*args),
            Self::Audit(args) => audit::run(*args),
            Self::WhoCan(args) => who_can::run(*args),
            Self::Policy(args) => policy::run(*args),
            Self::Hpa(args) => hpa::run(*args),
            Self::Volumes(args) => volumes::run(*args),
            Self::Snapshot(args) => snapshot::run(*args),
            Self::Demo(args) => demo::run(*args),
            Self::Completions(args) => completions::run(*args),
        }
    }
}

/// For a question about the state after a change: there is none if the change would be refused.
fn ensure_accepted(change: &objects::change::Change) -> anyhow::Result<()> {
    let Some(first) = change.rejections.first() else { return Ok(()) };
    let place = first.location.as_ref().map(|location| format!("{location}: ")).unwrap_or_default();
    let more = if change.rejections.len() > 1 { "; `plimsoll plan` lists every refusal" } else { "" };
    anyhow::bail!("{place}{}{more}", report::text::inert(&first.message))
}
