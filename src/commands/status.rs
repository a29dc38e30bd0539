//! `plimsoll status`.

use anyhow::{Context, ensure};
use live::helm::Release;
use objects::workload::Kind;
use outcomes::deploy::Advice;
use twin::Twin;
use twin::stuck::{self, Scope};

use crate::cluster::{ClusterArgs, discard};
use crate::deploying::StaleArgs;
use crate::exit::Exit;
use crate::helm_args::HelmProgramArgs;
use crate::output::{self, Format};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  plimsoll status shop -n shop          a Helm release
  plimsoll status deploy/api -n shop
  plimsoll status -n shop               every workload of a namespace
  plimsoll status -A --snapshot cluster.json.gz

Exits 1 when a workload is stuck, or when the release is not deployed and complete.")]
pub struct Args {
    /// A Helm release's name, or a workload or pod as KIND/NAME [default: every workload of the namespace]
    #[arg(value_name = "RELEASE | KIND/NAME")]
    target: Option<String>,
    /// Every workload of every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["target", "namespace"])]
    all_namespaces: bool,
    #[command(flatten)]
    stale: StaleArgs,
    /// The format of the result
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    helm: HelmProgramArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    match args.target.as_deref() {
        Some(release) if !release.contains('/') => of_release(release, &args),
        _ => of_workloads(&args),
    }
}

fn of_release(name: &str, args: &Args) -> anyhow::Result<Exit> {
    ensure!(
        args.cluster.snapshot.is_none(),
        "a release's lock is not in a snapshot; ask for its workloads, with -n NAMESPACE or KIND/NAME"
    );
    let connection = &args.cluster.connection;
    let client = connection.connect_with(args.helm.overrides(connection))?;
    let release = Release::new(name, client.target().namespace())?;
    let status =
        output::spin("Reading the release", || live::deploy::status(&client, release, args.stale.stale_after))?;
    let report = report::deploy::Status::new(&status);
    output::print(&match args.output {
        Format::Text => report.outline().text(),
        Format::Json => report::json::render(&report),
        Format::Markdown => report.outline().markdown(),
    })?;
    Ok(Exit::bad_if(status.advice != Advice::Healthy))
}

fn of_workloads(args: &Args) -> anyhow::Result<Exit> {
    let options = twin::plan::Options { config: args.cluster.config()?, remedies: true };
    let cluster = args.cluster.open_with(args.helm.overrides(&args.cluster.connection))?;
    let namespace = cluster.default_namespace();
    let scope = match args.target.as_deref().and_then(|target| target.split_once('/')) {
        Some((word, name)) => {
            let known = Kind::spelt(word).filter(|kind| !kind.is_scheduled()).map(|kind| kind.key(namespace, name));
            let key = options.config.resource_spelt(word, namespace, name).or(known);
            Scope::One(key.with_context(|| {
                format!("{word:?} is no kind of workload that has pods; name one of its pods, as pod/NAME")
            })?)
        }
        None if args.all_namespaces => Scope::Everything,
        None => Scope::Namespace(objects::name(namespace)),
    };
    let snapshot = cluster.load_for_incidents(&scope)?;
    let header = &snapshot.header;
    if args.all_namespaces {
        ensure!(header.has_all("Pod"), "not every namespace's pods could be read; name one with -n");
    } else {
        crate::cluster::ensure_namespace(&snapshot, namespace)?;
        ensure!(header.has_all_in("Pod", namespace), "the pods of the namespace {namespace} could not be read");
    }
    let age = args.cluster.age(&snapshot);
    let twin = Twin::new(snapshot.into());
    let survey =
        output::follow(|progress| stuck::survey(&twin, &scope, &options, progress)).map_err(anyhow::Error::msg)?;
    let report = report::stuck::Report::from(&survey);
    output::print(&match args.output {
        Format::Text => report.outline().text(),
        Format::Json => report::json::render(&report),
        Format::Markdown => report.outline().aged(age).markdown(),
    })?;
    discard(twin);
    Ok(Exit::bad_if(survey.stuck().next().is_some()))
}
