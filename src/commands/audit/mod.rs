//! `plimsoll audit`.

pub mod files;
mod input;

use std::io::IsTerminal;
use std::path::PathBuf;

use audit::fix::{self, Fixes};
use audit::{Audit, Severity, rules};
use live::slack::Webhook;
use objects::config::audit::Level;
use report::audit::Report;
use report::audit::baseline::Baseline;
use report::audit::pages::Pages;

use crate::change::ChangeArgs;
use crate::cluster::ClusterArgs;
use crate::exit::Exit;
use crate::output;
use crate::version_args::VersionArgs;
use input::Input;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
With no manifests, audits the cluster.

Examples:
  plimsoll audit
  plimsoll audit -f deploy/ --no-cluster --diff
  plimsoll audit --explain no-spread

Exits 1 on a finding as grave as --fail-on.")]
#[command(mut_arg("namespace", |arg| arg.help(
    "Audit only this namespace of the cluster; with manifests, where those that name none go"
)))]
#[command(group(clap::ArgGroup::new("fixing").args(["fix", "diff"])))]
pub struct Args {
    /// Audit the manifests or the chart alone
    #[arg(long, conflicts_with_all = ["snapshot", "kubeconfig", "context"])]
    no_cluster: bool,
    /// Exit with 1 on a finding this grave: advice, warning, error or never [default: warning]
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Level>,
    /// Run only this rule. May be repeated
    #[arg(long = "rule", value_name = "ID", value_delimiter = ',')]
    rules: Vec<String>,
    /// List every finding, where the text would summarise them
    #[arg(long)]
    all: bool,
    /// Show a rule's page: the harm and the fix
    #[arg(long, value_name = "ID")]
    explain: Option<String>,
    /// List the rules
    #[arg(long, conflicts_with = "explain")]
    list_rules: bool,
    /// Show only the findings that this file does not hold
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Then write every present finding to the baseline, and exit with 0
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// Show findings on objects that a cloud provider manages too
    #[arg(long)]
    include_managed: bool,
    /// Post the findings that are not in the baseline to the webhook in $SLACK_WEBHOOK_URL
    #[arg(long)]
    notify_slack: bool,
    /// What to call the cluster in Slack
    #[arg(long, value_name = "NAME", requires = "notify_slack")]
    cluster_name: Option<String>,
    /// The format of the answer
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Edit the manifests in place. For a chart or the cluster, print patches
    #[arg(long, help_heading = "Fixes")]
    fix: bool,
    /// Only show what --fix would do
    #[arg(long, help_heading = "Fixes")]
    diff: bool,
    /// Also make fixes that could break a workload, or that touch an immutable field
    #[arg(long, requires = "fixing", help_heading = "Fixes")]
    unsafe_fixes: bool,
    /// The users and groups that still exist, one a line
    #[arg(long, value_name = "FILE", help_heading = "Evidence")]
    people: Option<PathBuf>,
    /// The API server's audit logs, plain or gzipped, to find unused ServiceAccounts
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = "Evidence")]
    audit_log: Vec<PathBuf>,
    /// Do not list the Secrets that hold Helm's releases and long-lived tokens
    #[arg(long, help_heading = "Evidence")]
    skip_secrets: bool,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    version: VersionArgs,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Sarif,
    Html,
}

pub fn run(mut args: Args) -> anyhow::Result<Exit> {
    args.change.version = args.version;
    if args.list_rules || args.explain.is_some() {
        return explain(&args);
    }
    let webhook = args.notify_slack.then(Webhook::from_environment).transpose()?;
    let mut input = Input::load(&args)?;
    let mut audit = input.audit()?;
    let mut fixes = Fixes::default();
    if args.fix || args.diff {
        let options = fix::Options { allow_unsafe: args.unsafe_fixes, editable: input.editable_files() };
        let catalog = input.catalog()?;
        fixes = output::spin("Trying the fixes", || fix::prepare(&catalog, &input.options, &audit.findings, &options));
    }
    if args.fix && !fixes.files.is_empty() {
        files::write_fixes(&fixes.files)?;
        input.reread(&fixes.files)?;
        audit = input.audit()?;
    }
    let report = Report::new(&audit).with_fixes(&fixes, args.fix);
    print(&args, &report)?;
    if args.output == Format::Sarif && audit.findings.iter().any(|finding| finding.location.is_none()) {
        output::warn("some findings have no file, which GitHub's code scanning needs; audit manifests or a chart");
    }

    let least = args.fail_on.or(input.options.config.audit.fail_on).map_or(Some(Severity::Warning), |level| level.0);
    let message =
        webhook.as_ref().and_then(|_| report.slack(least.unwrap_or(Severity::Warning), args.cluster_name.as_deref()));
    if let Some((webhook, message)) = webhook.zip(message) {
        webhook.post(&message)?;
    }
    // Only now, so that findings that could not be posted are still new the next time.
    if let Some(path) = args.baseline.as_ref()
        && args.update_baseline
    {
        files::replace(path, report::json::render(&Baseline::of(&audit)).as_bytes())?;
        let held = report::text::count(audit.findings.len() + audit.known.len(), "finding");
        output::say(&format!("The baseline {} now holds {held}.", path.display()));
        return Ok(Exit::Fine);
    }
    Ok(Exit::bad_if(least.is_some_and(|least| is_as_grave(&audit, least))))
}

fn is_as_grave(audit: &Audit, least: Severity) -> bool {
    audit.findings.iter().any(|finding| finding.severity >= least)
}

fn print(args: &Args, report: &Report) -> anyhow::Result<()> {
    match args.output {
        // Only the diff goes to stdout, so that it can be piped to `patch`.
        Format::Text if args.diff => {
            match std::io::stdout().is_terminal() {
                true => output::print(&report.changes(true))?,
                false => files::print_verbatim(&report.changes(false))?,
            }
            let fixes = report.fixes_text();
            output::say(if fixes.is_empty() { "No finding has a fix." } else { fixes.trim_end() });
            Ok(())
        }
        Format::Text => output::print(&report.text(args.all)),
        Format::Json => output::print(&report::json::render(report)),
        Format::Markdown => output::print(&report.markdown()),
        Format::Sarif => output::print(&report.sarif()),
        Format::Html => output::print(&report.html()),
    }
}

fn explain(args: &Args) -> anyhow::Result<Exit> {
    let pages = match &args.explain {
        Some(id) => Pages::of([rules::find(id).map_err(anyhow::Error::msg)?]),
        None => Pages::of(rules::all()),
    };
    output::print(&match args.output {
        Format::Text => pages.text(),
        Format::Json => report::json::render(&pages),
        Format::Markdown => pages.markdown(),
        Format::Sarif | Format::Html => anyhow::bail!("rules' pages come as text, json or markdown"),
    })?;
    Ok(Exit::Fine)
}
