//! Developer commands: `cargo xtask --help`.

mod bench;
mod cargo;
mod chaos;
mod differential;
mod test;

use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Run the tests, after installing the programs that they need
    Test(test::Args),
    /// Run random changes on both the twin and a real control plane
    Differential(differential::Args),
    /// Kill plimsoll or helm at random moments of a deploy
    Chaos(chaos::Args),
    /// Measure speed and memory
    Bench(bench::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Test(args) => test::run(args),
        Task::Differential(args) => differential::run(args),
        Task::Chaos(args) => chaos::run(args),
        Task::Bench(args) => bench::run(args),
    }
}
