//! `cargo xtask chaos`: kills plimsoll or its helm at random moments of a deploy, on a real control plane.
//!
//! Several releases are deployed side by side, each again and again with no help in between. After every run no
//! workload or claim may be lost and no helm left alive, and a run that exits 0 must have its images running. No run
//! may be turned away by what an earlier one left, and a last, undisturbed one must succeed.

mod lane;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use testbed::Cluster;
use testbed::shop::Shop;
use testbed::tools::Tool;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many kills must land
    #[arg(long, default_value_t = 100)]
    kills: usize,
    /// Chooses the victims, signals and flags, and roughly the moments
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many releases are deployed side by side, with Helm 3 and 4 in turn
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..))]
    lanes: u8,
    /// The program to try [default: a debug build]
    #[arg(long, value_name = "FILE")]
    plimsoll: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let plimsoll = std::path::absolute(args.plimsoll.map_or_else(crate::differential::build, Ok)?)?;
    let helms = [Tool::Helm3.find()?, Tool::Helm4.find()?];
    let cluster = Cluster::builder().start()?;
    cluster.add_storage_class("disk", "WaitForFirstConsumer", "Delete")?;
    let (started, tally, lanes) =
        (Instant::now(), Mutex::new(BTreeMap::<String, usize>::new()), usize::from(args.lanes));
    let note = |what: String| *tally.lock().expect("no lane panics").entry(what).or_default() += 1;
    let failures: Vec<_> = std::thread::scope(|scope| {
        let run = |number: usize| {
            let shop = Shop::new(&cluster, &plimsoll, &helms[number % 2])?;
            let kills = (args.kills + number) / lanes;
            lane::run(
                &shop,
                kills,
                fastrand::Rng::with_seed(args.seed.wrapping_mul(1000).wrapping_add(number as u64)),
                &note,
            )
        };
        let threads: Vec<_> = (0..lanes).map(|number| scope.spawn(move || run(number))).collect();
        threads
            .into_iter()
            .filter_map(|thread| thread.join().unwrap_or_else(|_| Err(anyhow!("a lane panicked"))).err())
            .collect()
    });
    tally.lock().expect("no lane panics").iter().for_each(|(what, count)| println!("{count:4}  {what}"));
    failures.iter().for_each(|failure| println!("\nFAILED: {failure:#}"));
    ensure!(failures.is_empty(), "{} of {lanes} releases came to harm", failures.len());
    println!("{} kills in {} s, and no release came to harm", args.kills, started.elapsed().as_secs());
    Ok(())
}
