//! `plimsoll drill`.

use live::collect::Wanted;
use objects::api::zone_label;
use objects::change::Change;
use objects::config::MinServing;
use report::html::{Map, Page};
use twin::Twin;
use twin::drill::{Options, Request};
use twin::plan::Verdict;

use super::spread::Format;
use crate::change::{ChangeArgs, Loaded};
use crate::cluster::{ClusterArgs, discard};
use crate::exit::Exit;
use crate::output;
use crate::twin_args::TwinArgs;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
With no scenario, tries the loss of each node and zone and the drain of each node. Nothing is done to the cluster.

Examples:
  plimsoll drill -o html > drill.html
  plimsoll drill --lose topology.kubernetes.io/zone=zone-a --min-serving majority
  plimsoll drill --upgrade pool=app --surge 1
  plimsoll drill -f deploy/    the cluster as it would be after that change

Exits 1 when a workload of two or more replicas drops to none, a pod cannot come back, or a drain blocks.
Ctrl-C prints what is known by then, and exits 2 unless something is known to fail.")]
pub struct Args {
    /// The format of the answer
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Also fail when fewer of a workload's pods serve: a count, a share such as 66%, or majority
    #[arg(long, value_name = "AMOUNT")]
    min_serving: Option<MinServing>,
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    twin: TwinArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Scenario")]
struct ScenarioArgs {
    /// These nodes go silent and their objects stay: a node's or a zone's name, or a label selector
    #[arg(long, value_name = "SELECTOR", group = "scenario")]
    lose: Option<String>,
    /// With --lose: their Node objects are deleted too
    #[arg(long, requires = "lose", conflicts_with_all = ["drain", "upgrade"])]
    deleted: bool,
    /// These nodes are drained, as by kubectl drain --ignore-daemonsets --delete-emptydir-data
    #[arg(long, value_name = "SELECTOR", num_args = 1.., group = "scenario")]
    drain: Vec<String>,
    /// These nodes are drained and replaced in turn
    #[arg(long, value_name = "SELECTOR", group = "scenario")]
    upgrade: Option<String>,
    /// With --upgrade: how many new nodes join before the first old one is drained [default: 1]
    #[arg(long, value_name = "N", requires = "upgrade", conflicts_with_all = ["drain", "lose"], value_parser = clap::value_parser!(u32).range(..=5000))]
    surge: Option<u32>,
}

impl ScenarioArgs {
    fn request(self) -> Request {
        match self {
            Self { lose: Some(selector), deleted, .. } => Request::Lose { selector, deleted },
            Self { upgrade: Some(selector), surge, .. } => Request::Upgrade { selector, surge: surge.unwrap_or(1) },
            Self { drain, .. } if !drain.is_empty() => Request::Drain(drain),
            _ => Request::Everything,
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let config = args.cluster.config()?;
    let simulation = args.twin.read()?;
    let (snapshot, change) = if args.change.is_given() {
        let Loaded { snapshot, change, .. } =
            args.change.load(&args.cluster, Wanted::twin().and(&objects::api::WEBHOOK_CONFIGURATIONS))?;
        super::ensure_accepted(&change)?;
        (snapshot, change)
    } else {
        (args.cluster.load(&Wanted::twin().and(&objects::api::WEBHOOK_CONFIGURATIONS))?, Change::default())
    };
    let twin = output::spin("Building the twin", || simulation.twin(&snapshot))?;
    let request = args.scenario.request();
    let options = Options {
        config,
        min_serving: args.min_serving,
        remedies: !matches!(args.output, Format::Prometheus),
        shows_cluster: matches!(args.output, Format::Html),
    };
    let drill = output::follow(|progress| {
        output::cancel_on_interrupt(progress)?;
        twin::drill::drill(&twin, &change, &request, &options, progress).map_err(anyhow::Error::msg)
    })?;
    if let Some(verdict) = drill.change_verdict.filter(|verdict| *verdict > Verdict::NeedsNodes) {
        let from =
            if verdict == Verdict::Stalls { "where it stops" } else { "the runs in which it lands, if any is found" };
        output::warn(&format!("plan says {} of this change; the drill starts from {from}", verdict.as_str()));
    }

    let age = args.cluster.age(&snapshot);
    match args.output {
        Format::Text => output::print(&report::drill::outline(&drill).text()),
        Format::Markdown => output::print(&report::drill::outline(&drill).aged(age).markdown()),
        Format::Json => output::stream(|out| report::json::write(&report::drill::Report::from(&drill), out)),
        Format::Prometheus => output::print(&report::drill::metrics(&drill)),
        Format::Html => {
            let after = drill.after.clone().map(Twin::new);
            let shown = after.as_ref().unwrap_or(&twin);
            let map = Map::new(shown.snapshot(), zone_label(&snapshot.nodes), |pod| shown.owner_of(pod));
            output::stream(|out| Page::drill(&drill, map.with_added(twin.added_nodes())).aged(age).write(out))
        }
    }?;
    let exit = if drill.is_interrupted && !drill.fails() { Exit::NoAnswer } else { Exit::bad_if(drill.fails()) };
    discard((drill, twin, snapshot));
    Ok(exit)
}
