//! `cargo xtask bench`.

mod hpa;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::ensure!(hpa::run()?, "a target was missed");
    Ok(())
}
