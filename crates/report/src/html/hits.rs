//! What every scenario does to every workload. Most results are alike, so each is kept once.

use std::collections::HashMap;

use serde::Serialize;
use twin::drill::Impact;

use super::Map;
use crate::outline::{Table, Tone};

/// A scenario's table.
#[derive(Serialize)]
pub(super) struct Hits {
    header: Vec<String>,
    /// A workload's place in the map and its result's place, the worst hit first.
    rows: Vec<[usize; 2]>,
}

#[derive(Serialize)]
struct Outcome {
    tone: Tone,
    /// Its row, after the workload's name.
    cells: Vec<String>,
    reasons: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(transparent)]
pub(super) struct Results {
    all: Vec<Outcome>,
    #[serde(skip)]
    places: HashMap<(Vec<String>, Vec<String>), usize>,
}

impl Results {
    /// `table` has a row for each of the `impacts`.
    pub fn of(&mut self, table: Table, impacts: &[Impact], map: &mut Map) -> Hits {
        let mut rows = Vec::new();
        for (row, impact) in table.rows.into_iter().zip(impacts) {
            let mut reasons = Vec::new();
            for problem in impact.problems() {
                reasons.push(problem.message.clone());
                reasons.extend(problem.obstacles.iter().take(3).map(|obstacle| obstacle.message.clone()));
            }
            reasons.extend(impact.unknown().map(str::to_owned));
            let cells: Vec<_> = row.cells.into_iter().skip(1).collect();
            let place = self.places.entry((cells, reasons)).or_insert_with_key(|(cells, reasons)| {
                self.all.push(Outcome { tone: row.tone, cells: cells.clone(), reasons: reasons.clone() });
                self.all.len() - 1
            });
            rows.push([map.workload(impact.key), *place]);
        }
        Hits { header: table.header, rows }
    }
}
