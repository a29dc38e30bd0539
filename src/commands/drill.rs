//! `plimsoll drill`.

use std::path::PathBuf;

use anyhow::Context;
use live::collect::Wanted;
use objects::api::{LabelSelector, zone_label};
use report::drill::Baseline;

use objects::change::Change;
use objects::config::MinServing;
use report::html::{Map, Page};
use twin::Twin;
use twin::drill::{Gate, Harm, Options, Request};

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
  plimsoll drill --move-off pool=old --add-nodes 6 --like old-0,cpu=8,label:pool=new --fewest
  plimsoll drill -n shop --fail-on outage,majority --baseline drill-baseline.json
  plimsoll drill -f deploy/    the cluster as it would be after that change

Exits 1 when a workload of two or more replicas drops to none, a pod cannot come back, a drain blocks, or the change can stall.
Ctrl-C prints what is known by then, and exits 2 unless something is known to fail.")]
pub struct Args {
    /// The format of the answer
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Also fail when fewer of a workload's pods serve: a count, a share such as 66%, or majority
    #[arg(long, value_name = "AMOUNT")]
    min_serving: Option<MinServing>,
    /// Find the fewest of the --add-nodes that pass the drill
    #[arg(long, requires = "add_nodes")]
    fewest: bool,
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    gate: GateArgs,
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
    /// These nodes are cordoned and then drained in turn, and their pods go to the others and to --add-nodes
    #[arg(long, value_name = "SELECTOR", group = "scenario", conflicts_with_all = ["deleted", "surge"])]
    move_off: Option<String>,
    /// These nodes are drained and replaced in turn
    #[arg(long, value_name = "SELECTOR", group = "scenario")]
    upgrade: Option<String>,
    /// With --upgrade: how many new nodes join before the first old one is drained [default: 1]
    #[arg(long, value_name = "N", requires = "upgrade", conflicts_with_all = ["drain", "lose"], value_parser = clap::value_parser!(u32).range(..=5000))]
    surge: Option<u32>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Gate")]
struct GateArgs {
    /// What fails the drill, of outage, majority, short, too-few, blocked and gap [default: outage,short,too-few,blocked]
    #[arg(long, value_name = "HARMS", value_delimiter = ',')]
    fail_on: Vec<Harm>,
    /// Judge only the workloads whose pods have these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<LabelSelector>,
    /// Judge only the workloads of -n; without a change, -n alone does the same
    #[arg(long, requires = "namespace")]
    only_namespace: bool,
    /// Failures that are in this file do not fail the drill
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the failures to the --baseline file
    #[arg(long, requires = "baseline", conflicts_with = "fewest")]
    update_baseline: bool,
}

impl GateArgs {
    /// A file that is about to be rewritten is read too, so that nothing but a baseline is overwritten.
    fn read(&self, cluster: &ClusterArgs, change: &ChangeArgs) -> anyhow::Result<Gate> {
        // With a change, -n has always said where it goes, and a gate must not get looser by itself.
        let namespace = cluster.namespace().filter(|_| self.only_namespace || !change.is_given());

        let mut gate = Gate {
            namespace: namespace.map(objects::name),
            selector: self.selector.clone().unwrap_or_default(),
            ..Gate::default()
        };
        if !self.fail_on.is_empty() {
            gate.fail_on = self.fail_on.iter().copied().collect();
        }
        if let Some(path) = self.baseline.as_ref().filter(|path| !self.update_baseline || path.exists()) {
            gate.baseline = Baseline::read(&path.display().to_string(), &objects::manifest::read_bytes(path)?)?;
        }
        Ok(gate)
    }
}

impl ScenarioArgs {
    fn request(self) -> Request {
        match self {
            Self { lose: Some(selector), deleted, .. } => Request::Lose { selector, deleted },
            Self { upgrade: Some(selector), surge, .. } => Request::Upgrade { selector, surge: surge.unwrap_or(1) },
            Self { move_off: Some(selector), .. } => Request::Move(selector),
            Self { drain, .. } if !drain.is_empty() => Request::Drain(drain),
            _ => Request::Everything,
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let config = args.cluster.config()?;
    let simulation = args.twin.read()?;
    let gate = args.gate.read(&args.cluster, &args.change)?;
    let (snapshot, change) = if args.change.is_given() {
        let Loaded { snapshot, change, .. } =
            args.change.load(&args.cluster, Wanted::twin().and(&objects::api::WEBHOOK_CONFIGURATIONS))?;
        super::ensure_accepted(&change)?;
        (snapshot, change)
    } else {
        (
            args.cluster.load_for_namespace(&Wanted::twin().and(&objects::api::WEBHOOK_CONFIGURATIONS))?,
            Change::default(),
        )
    };
    let mut twin = output::spin("Building the twin", || simulation.twin(&snapshot))?;
    let request = args.scenario.request();
    let options = Options {
        config,
        min_serving: args.min_serving,
        gate,
        remedies: !matches!(args.output, Format::Prometheus),
        shows_cluster: matches!(args.output, Format::Html),
    };
    let drill = output::follow(|progress| {
        output::cancel_on_interrupt(progress)?;
        if !args.fewest {
            return twin::drill::drill(&twin, &change, &request, &options, progress).map_err(anyhow::Error::msg);
        }
        let present = simulation.twin_as_it_is(&snapshot);
        let (sized, drill) =
            twin::drill::with_fewest_nodes(&present, &simulation.more_nodes, &change, &request, &options, progress)
                .map_err(anyhow::Error::msg)?;
        twin = sized;
        Ok(drill)
    })?;
    if let (Some(path), true) = (&args.gate.baseline, args.gate.update_baseline) {
        anyhow::ensure!(!drill.is_interrupted, "the drill was interrupted, so {} is left as it was", path.display());
        let weaknesses = options.gate.weaknesses(&drill);
        std::fs::write(path, report::json::render(&Baseline::of(&weaknesses)))
            .with_context(|| format!("cannot write {}", path.display()))?;
        output::say(&format!("Wrote {} to {}.", report::text::count(weaknesses.len(), "failure"), path.display()));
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
    let is_undersized = drill.sizing.as_ref().is_some_and(|sizing| !sizing.passes);
    let fails = if args.gate.update_baseline { drill.is_change_stalled() } else { drill.fails() || is_undersized };
    let exit = if drill.is_interrupted && !fails { Exit::NoAnswer } else { Exit::bad_if(fails) };
    discard((drill, twin, snapshot));
    Ok(exit)
}
