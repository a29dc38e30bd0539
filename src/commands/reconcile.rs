//! `plimsoll reconcile`.

use report::deploy::Command;

use crate::deploying::{SessionArgs, UpgradeArgs};
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten, next_help_heading = None::<&str>)]
    upgrade: UpgradeArgs,
}

pub fn run(Args { session, upgrade }: Args) -> anyhow::Result<Exit> {
    let options = upgrade.options()?;
    session.run(Command::Reconcile, &upgrade.release, &upgrade.helm.program, |session, client, release| {
        Ok(session.reconcile(&upgrade.resolve(client, release, &session.working())?, &options)?)
    })
}
