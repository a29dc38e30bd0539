//! Counting, and a search with its shortcuts, must give what a plain search does.

use objects::change::Change;
use rayon::prelude::*;

use super::case::{Case, Outcome};
use super::start::Start;
use super::{Options, Request, count, script, simulate};
use crate::answer::Evidence;
use crate::explore::Effort;
use crate::fixtures;
use crate::plan::setting::Question;
use crate::sim::Shortcuts;

/// How many scenarios were settled in each way, and how many workloads ended short.
#[derive(Debug, Default)]
struct Tally {
    counted: u64,
    searched: u64,
    short: u64,
    faults: Vec<String>,
}

fn compare(seed: u64) -> Tally {
    let effort = Effort { search: 300_000, samples: 0, ..Effort::FULL.share(1) };
    let mut tally = Tally::default();
    let twin = fixtures::case(seed).twin;
    let deletion = Request::Lose { selector: "zone-0".to_owned(), deleted: true };
    let scripts =
        [Request::Everything, deletion].map(|request| script::for_request(&twin, &request).unwrap().1).concat();
    Start::with(Question::new(&twin, &Change::default(), effort), &Options::default(), 1, |start| {
        let roster = &start.rosters[0];
        for script in &scripts {
            let case = Case::new(roster, script, &roster.plane.placement()).unwrap();
            let mut plain = Outcome::open(&case);
            simulate::settle(&case, &mut plain, Effort { shortcuts: Shortcuts::NONE, ..effort });
            if plain.evidence != Evidence::Exhaustive {
                continue;
            }
            let mut ours = count::settle(&case, &mut roster.plane.placement());
            let is_counted = ours.is_settled();
            if is_counted {
                tally.counted += 1;
            } else {
                simulate::settle(&case, &mut ours, effort);
                tally.searched += 1;
            }
            for ((hit, fate), truth) in case.hits.iter().zip(&ours.fates).zip(&plain.fates) {
                let (fate, truth) = fate.as_ref().zip(truth.as_ref()).unwrap();
                // Counting leaves open whether a daemon that is waiting gets its place.
                let is_bound = hit.entry.is_daemon && !hit.entry.is_steady;
                let after = if is_bound { fate.after.join(truth.after) } else { truth.after };
                let (said, wanted) =
                    ((fate.during.min, fate.after, ours.blocked), (truth.during.min, after, plain.blocked));
                if said != wanted {
                    let place = format!("seed {seed}, {}: {}", script.name, hit.entry.workload.key);
                    tally.faults.push(format!("{place}: {said:?} (counted: {is_counted}), and not {wanted:?}"));
                }
                tally.short += u64::from(!fate.problems.is_empty());
            }
        }
    });
    tally
}

/// How many scenarios were counted and searched, and how many workloads ended short. Panics if any disagrees.
pub fn compare_many(seeds: u64) -> [u64; 3] {
    let all: Vec<_> = (0..seeds).into_par_iter().map(compare).collect();
    let faults: Vec<_> = all.iter().flat_map(|tally| &tally.faults).map(String::as_str).collect();
    if let Some(seed) = all.iter().position(|tally| !tally.faults.is_empty()) {
        let objects: Vec<_> = fixtures::case(seed as u64).objects.iter().map(ToString::to_string).collect();
        panic!("{}\nseed {seed} has:\n{}", faults.join("\n"), objects.join("\n"));
    }
    let sum = |part: fn(&Tally) -> u64| all.iter().map(part).sum::<u64>();
    [sum(|tally| tally.counted), sum(|tally| tally.searched), sum(|tally| tally.short)]
}
