//! `plimsoll deploy`.

use live::deploy::{Gate, Named, OnFailure, Options};
use objects::apply::scope::Only;
use report::deploy::Command;

use crate::deploying::{SessionArgs, UpgradeArgs};
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// Refuse a change that holds anything but this: images, images=NAME or KIND/NAME (repeatable)
    #[arg(long, value_name = "WHAT")]
    only: Vec<Only>,
    /// Let this workload's pods be replaced although they hold unsaved state (repeatable)
    #[arg(long, value_name = "KIND/NAME", value_delimiter = ',')]
    allow_state_loss: Vec<Named>,
    /// Whether a bad plan stops the deploy or is only reported; --only holds either way
    #[arg(long, value_name = "MODE", default_value = "enforce", value_parser = ["enforce", "warn"])]
    plan: String,
    /// What to do with a deploy that fails
    #[arg(long, value_name = "ACTION", default_value = "rollback", value_parser = ["rollback", "keep"])]
    on_failure: String,
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten, next_help_heading = None::<&str>)]
    upgrade: UpgradeArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let options = Options {
        only: args.only,
        allow_state_loss: args.allow_state_loss,
        gate: if args.plan == "warn" { Gate::Warn } else { Gate::Enforce },
        on_failure: if args.on_failure == "keep" { OnFailure::Keep } else { OnFailure::Rollback },
        ..args.upgrade.options()?
    };
    args.session.run(Command::Deploy, &args.upgrade.release, &args.upgrade.helm.program, |session, client, release| {
        Ok(session.deploy(&args.upgrade.resolve(client, release, &session.working())?, &options)?)
    })
}
