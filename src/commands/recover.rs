//! `plimsoll recover`.

use live::deploy::{Named, Options, Strategy};
use report::deploy::Command;

use crate::cluster;
use crate::deploying::SessionArgs;
use crate::exit::Exit;
use crate::helm_args::HelmProgramArgs;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The release's name
    release: String,
    /// Only mark the pending revision failed, which touches no pod, or also go back to the last one that ran
    #[arg(long, default_value = "mark-failed", value_parser = ["mark-failed", "rollback"])]
    strategy: String,
    /// Let the rollback stop this Service, Ingress or route from serving (repeatable)
    #[arg(long, value_name = "KIND/NAME", value_delimiter = ',')]
    allow_outage: Vec<Named>,
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten)]
    helm: HelmProgramArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    args.session.run(Command::Recover, &args.release, &args.helm, |session, client, _| {
        let strategy = if args.strategy == "rollback" {
            let allow_outage = args.allow_outage.clone();
            let options = Options { config: cluster::config(None)?, allow_outage, ..Options::default() };
            Strategy::Rollback(Box::new((args.helm.find(Some(client), &session.working())?, options)))
        } else {
            Strategy::MarkFailed
        };
        Ok(session.recover(&strategy)?)
    })
}
