//! The three ways of answering must agree wherever more than one applies.

use super::{Budget, explore};
use crate::autoscale::Supply;
use crate::plan::stage::{Question, Setting};
use crate::{Twin, fixtures};

#[test]
fn proofs_and_samples_stay_within_what_a_search_finds() {
    let (mut searched, mut proved, mut stalled) = (0, 0, 0);
    for (seed, (snapshot, change)) in (0..300).filter_map(|seed| Some((seed, fixtures::case(seed)?))) {
        let (twin, supply) = (Twin::new(&snapshot), Supply::default());
        let budget = Budget { search: 600_000, samples: 0, is_parallel: false, ..Budget::FULL };
        let setting = Setting::new(Question { twin: &twin, change: &change, stage: 0, deleted_pods: &[], budget });
        let sim = setting.sim(&supply);
        let (whole, sampled) =
            (explore(&sim, budget).1, explore(&sim, Budget { search: 0, samples: 40_000, ..budget }).1);
        for (all, some) in whole.units.iter().zip(&sampled.units) {
            assert!(
                !all.is_proved || (all.stalls.is_empty() && some.stalls.is_empty()),
                "seed {seed}: a proved workload stalls"
            );
            proved += usize::from(all.is_proved);
            stalled += usize::from(!all.stalls.is_empty());
            if whole.is_complete {
                assert!(
                    some.stalls.keys().all(|cause| all.stalls.contains_key(cause)),
                    "seed {seed}: the search missed a stall"
                );
                assert!(all.completes || !some.completes, "seed {seed}: the search missed a run that lands");
                assert!(
                    some.endings.iter().zip(&all.endings).all(|(some, all)| some.seen.is_subset(&all.seen)),
                    "seed {seed}: the search missed an ending"
                );
                assert!(
                    all.fewest.unwrap().min <= some.fewest.unwrap().min,
                    "seed {seed}: the search missed a low point"
                );
            }
        }
        searched += usize::from(whole.is_complete);
    }
    assert!(searched > 60 && proved > 30 && stalled > 30, "{searched} searched, {proved} proved, {stalled} stalled");
}
