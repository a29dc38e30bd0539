//! `plimsoll fit`.

use anyhow::{Context, ensure};
use live::collect::Wanted;
use objects::api::Pod;
use objects::workload::Kind;
use report::fit::Report;
use twin::answer::{Cause, Problem};
use twin::fit::{self, PodFit};
use twin::stuck::{self, Scope};

use crate::change::{ChangeArgs, Loaded};
use crate::cluster::{ClusterArgs, discard};
use crate::exit::Exit;
use crate::output::{self, Format};
use crate::twin_args::{Simulation, TwinArgs};

#[derive(Debug, clap::Args)]
#[command(
    override_usage = "plimsoll fit [OPTIONS] <KIND/NAME | -f PATH | -k DIR | RELEASE CHART>",
    after_help = "\
Examples:
  plimsoll fit pod/api-7c9d-x2k4 -n shop    why is this Pending?
  plimsoll fit deploy/api -n shop
  plimsoll fit -f api.yaml

Exits 1 when a pod is refused or gets no node."
)]
pub struct Args {
    /// The format of the answer
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    twin: TwinArgs,
}

pub fn run(Args { output, change, cluster, twin }: Args) -> anyhow::Result<Exit> {
    let simulation = twin.read()?;
    let (pods, stuck) = match change.lone_word() {
        Some(word) => of_live(word, &cluster, &simulation)?,
        None => (of_change(&change, &cluster, &simulation)?, Vec::new()),
    };
    let report = Report { pods: &pods, stuck: stuck.iter().map(Into::into).collect() };
    match output {
        Format::Text => output::print(&report.outline().text()),
        Format::Markdown => output::print(&report.outline().markdown()),
        Format::Json => output::stream(|out| report::json::write(&report, out)),
    }?;
    Ok(Exit::bad_if(report.fails()))
}

/// With what else stops its pods, as `status` has it.
fn of_live(word: &str, cluster: &ClusterArgs, simulation: &Simulation) -> anyhow::Result<(Vec<PodFit>, Vec<Problem>)> {
    let (kind, name) = word.split_once('/').with_context(|| format!("expected KIND/NAME, such as pod/{word}"))?;
    let config = cluster.config()?;
    let cluster = cluster.open()?;
    let namespace = cluster.default_namespace();
    let key = match config.resource_spelt(kind, namespace, name) {
        Some(declared) => declared,
        None => known_kind(kind)?.key(namespace, name),
    };
    let snapshot = cluster.load_for_incidents(&Scope::One(key))?.into();
    let pods = output::spin("Trying each node", || {
        let twin = simulation.twin(&snapshot)?;
        let pods = fit::of_named(&twin, &key).map_err(anyhow::Error::msg)?;
        let is_it = |pod: &&Pod| Kind::of(&key).is_some_and(Kind::is_bare_pod) && pod.name() == name;
        let is_serving = twin.snapshot().pods_in(&key.namespace).iter().find(is_it).is_some_and(Pod::is_serving);
        let mut stuck = if is_serving { Vec::new() } else { stuck::problems(&twin, &config, key) };
        stuck.retain(|problem| problem.cause != Cause::Unschedulable);
        Ok((pods, stuck))
    });
    discard(snapshot);
    pods
}

fn of_change(change: &ChangeArgs, cluster: &ClusterArgs, simulation: &Simulation) -> anyhow::Result<Vec<PodFit>> {
    ensure!(change.is_given(), "name the pod to fit: KIND/NAME, -f PATH, -k DIR, or RELEASE CHART");
    let config = cluster.config()?;
    let Loaded { snapshot, change, .. } = change.load(cluster, Wanted::twin())?;
    super::ensure_accepted(&change)?;
    let pods = output::spin("Trying each node", || {
        fit::of_change(&simulation.twin(&snapshot)?, &change, &config).map_err(anyhow::Error::msg)
    })?;
    discard(snapshot);
    ensure!(!pods.is_empty(), "the manifests hold no pod and no workload");
    Ok(pods)
}

fn known_kind(word: &str) -> anyhow::Result<Kind> {
    let has_pods = |kind: &Kind| !kind.is_scheduled() && *kind != Kind::Kafka;
    Kind::spelt(word).filter(has_pods).with_context(|| {
        let kinds: Vec<_> = Kind::ALL.into_iter().filter(has_pods).map(|kind| kind.name().to_lowercase()).collect();
        format!("cannot fit a {word:?}; the kinds are {}, and those that a [[kind]] declares", kinds.join(", "))
    })
}
