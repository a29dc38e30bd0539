//! Arguments and wiring. The logic is in the crates.

mod change;
mod cluster;
mod commands;
mod deploying;
mod exit;
mod helm_args;
mod output;
mod twin_args;
mod values;
mod version_args;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use exit::Exit;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Debug, Parser)]
#[command(name = "plimsoll", version, about, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    output::find_width();
    let exit = Cli::parse_from(helm_args::with_plain_switches(&Cli::command(), std::env::args_os()))
        .command
        .run()
        .unwrap_or_else(|error| {
            output::say(&objects::credentials::hide_in_text(&format!("error: {error:#}")));
            Exit::NoAnswer
        });
    ExitCode::from(exit as u8)
}
