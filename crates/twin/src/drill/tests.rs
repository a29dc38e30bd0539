//! Counting must give what the simulation does.

use super::scenario::{Case, Outcome};
use super::{Blocked, Options, Request, count, script, simulate, with_roster};
use crate::answer::Evidence;
use crate::explore::Budget;
use crate::{Twin, fixtures};

#[test]
fn counting_agrees_with_a_search() {
    let (mut compared, mut short) = (0, 0);
    for (seed, (snapshot, _)) in (0..200).filter_map(|seed| Some((seed, fixtures::case(seed)?))) {
        let twin = Twin::new(&snapshot);
        let deletion = Request::Lose { selector: "zone-0".to_owned(), deleted: true };
        let scripts = [Request::Everything, deletion]
            .into_iter()
            .flat_map(|request| script::for_request(&twin, &request).unwrap().1);
        with_roster(&twin, &Options::default(), |roster| {
            for script in scripts {
                let mut board = twin.board();
                let case = Case::new(roster, &script, &board).unwrap();
                let counted = count::settle(&case, &mut board);
                twin.put_back(board);
                let fates = vec![None; case.hits.len()];
                let mut searched = Outcome {
                    fates,
                    evidence: Evidence::Proved,
                    blocked: Blocked::Never,
                    blockers: Vec::new(),
                    nodes_needed: Vec::new(),
                };
                simulate::settle(&case, &mut searched, Budget::share(100));
                let pairs = counted
                    .fates
                    .iter()
                    .zip(&searched.fates)
                    .filter_map(|(ours, theirs)| ours.as_ref().zip(theirs.as_ref()));
                for (ours, theirs) in pairs.filter(|_| searched.evidence == Evidence::Exhaustive) {
                    let said = (ours.during.min, ours.after, counted.blocked);
                    assert_eq!(
                        said,
                        (theirs.during.min, theirs.after, searched.blocked),
                        "seed {seed}: {}",
                        script.name
                    );
                    compared += 1;
                    short += usize::from(!ours.problems.is_empty());
                }
            }
        });
    }
    assert!(compared > 300 && short > 30, "{compared} compared, {short} short");
}
