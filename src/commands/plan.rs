//! `plimsoll plan`.

use std::time::Duration;

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use live::collect::Wanted;
use live::deploy::Named;
use objects::api::zone_label;
use objects::change::Change;
use report::html::{Map, Page};
use report::plan::Report;
use twin::Twin;
use twin::plan::{Options, Plan, Verdict};

use crate::change::{ChangeArgs, Loaded, PruneArgs, ScopeArgs};
use crate::cluster::{self, ClusterArgs};
use crate::exit::Exit;
use crate::helm_args::WaitArgs;
use crate::output::{self, SummaryArgs};
use crate::twin_args::TwinArgs;
use crate::version_args::VersionArgs;

const HELM_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  plimsoll plan -f deploy/
  plimsoll plan shop ./chart -f values.yaml --set api.tag=v42 --only images
  plimsoll plan -f deploy/ --snapshot cluster.json.gz -o markdown

Exits 0 for lands, needs-nodes and unknown; 1 for may-stall, stalls, rejected and a lasting outage; 2 when there is no answer.")]
pub struct Args {
    /// The format of the answer
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Exit 1 for this verdict and any worse
    #[arg(long, value_name = "VERDICT", default_value = "may-stall", value_parser = failing_verdict())]
    fail_on: Verdict,
    /// Let this Service, Ingress or route stop serving (repeatable)
    #[arg(long, value_name = "KIND/NAME", value_delimiter = ',')]
    allow_outage: Vec<Named>,
    #[command(flatten)]
    wait: WaitArgs,
    #[arg(long, hide = true)]
    wait_for_jobs: bool,
    /// How long helm waits, to warn of a rollout that takes longer [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = cluster::duration, help_heading = "Helm")]
    timeout: Option<Duration>,
    /// Show each field that changes, with credentials masked
    #[arg(long)]
    diff: bool,
    /// In the diff, mask only Secrets' values
    #[arg(long, requires = "diff")]
    show_credentials: bool,
    #[command(flatten)]
    summary: SummaryArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    prune: PruneArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    version: VersionArgs,
    #[command(flatten)]
    twin: TwinArgs,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Html,
}

pub fn failing_verdict() -> impl TypedValueParser<Value = Verdict> {
    PossibleValuesParser::new(Verdict::ALL[1..].iter().map(|verdict| verdict.as_str()))
        .try_map(|word| Verdict::ALL.into_iter().find(|verdict| verdict.as_str() == word).ok_or("not a verdict"))
}

pub fn run(mut args: Args) -> anyhow::Result<Exit> {
    args.change.prune = args.prune.clone();
    args.change.version = args.version;
    ensure!(args.change.is_given(), "name the change to plan: -f PATH, -k DIR, or RELEASE CHART");
    let mut summary = args.summary.open()?;
    let options = Options { config: args.cluster.config()?, ..Options::default() };
    let simulation = args.twin.read()?;
    let Loaded { snapshot, mut change, .. } = args.change.load(&args.cluster, Wanted::plan())?;
    change.timeout = args.timeout.or(args.change.is_helm().then_some(HELM_TIMEOUT));
    if args.wait.strategy().is_some() {
        change.wait_until_ready(args.wait_for_jobs);
    }
    let twin = output::spin("Building the twin", || simulation.twin(&snapshot))?;
    let plan = plan(&twin, &change, &options);

    let mut report = Report::new(&plan, &change, &snapshot.header);
    report.allow_outages(&plan, |key| args.allow_outage.iter().any(|named| named.is(key)));
    report.restrict(&args.scope.outside(&change));
    if args.diff {
        report.show_diff(&change, args.show_credentials);
    }
    if let Some(taken) = args.cluster.taken(&snapshot) {
        report.show_age(taken, jiff::Timestamp::now());
    }
    match args.output {
        Format::Text => output::print(&report.outline().text()),
        Format::Markdown => output::print(&report.outline().markdown()),
        Format::Json => output::stream(|out| report::json::write(&report, out)),
        Format::Html => {
            let map = Map::new(&snapshot, zone_label(&snapshot.nodes), |pod| twin.owner_of(pod));
            output::stream(|out| Page::plan(&plan, &report, map.with_added(twin.added_nodes())).write(out))
        }
    }?;
    summary.write(|| report.outline().markdown())?;
    cluster::discard((twin, snapshot));
    Ok(Exit::bad_if(plan.verdict >= args.fail_on || report.leaves_scope() || report.grave_outages().next().is_some()))
}

/// With the warnings that take a simulation of their own.
pub fn plan(twin: &Twin, change: &Change, options: &Options) -> Plan {
    output::follow(|progress| {
        let mut plan = twin::plan::plan_with_progress(twin, change, options, progress);
        if plan.verdict < Verdict::Stalls {
            plan.notes.splice(..0, twin::what_if::blocked_neighbours(twin, change, options));
        }
        plan
    })
}
