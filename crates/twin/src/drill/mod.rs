//! What losing or draining nodes does. Most scenarios are settled by counting; the rest are simulated.

mod answer;
mod concentration;
mod count;
mod lifecycle;
mod rank;
mod remedies;
mod roster;
mod scenario;
mod script;
mod simulate;
#[cfg(test)]
mod tests;

use objects::config::{Config, MinServing};
use rayon::prelude::*;

pub use answer::*;

use crate::autoscale::{Autoscalers, Supply};
use crate::explore::Budget;
use crate::model::{Scene, Twin};
use roster::Roster;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// The loss of each node and each zone, and the drain of each node.
    Everything,
    /// `selector` is a node's name or a label selector.
    Lose {
        selector: String,
        deleted: bool,
    },
    Drain(Vec<String>),
    Upgrade {
        selector: String,
        surge: u32,
    },
}

#[derive(Debug, Clone)]
pub struct Options {
    pub config: Config,
    /// For workloads of two or more replicas that set no line of their own.
    pub min_serving: Option<MinServing>,
    pub remedies: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { config: Config::default(), min_serving: None, remedies: true }
    }
}

/// Only the first scenario of this many groups is shown step by step.
const MOST_EXAMPLES: usize = 24;
/// As many as a zone's loss may bring in for one group.
const MOST_SPARES: u32 = 200;

pub fn drill(twin: &Twin<'_>, request: &Request, options: &Options) -> Result<Drill, String> {
    if !twin.knows_placement() {
        let advice = twin.placement_advice();
        return Err(format!("a drill needs every node and every pod, and they could not all be read; {advice}"));
    }
    let (staged, scripts) = script::for_request(twin, request)?;
    let twin = staged.as_ref().unwrap_or(twin);
    with_roster(twin, options, |roster| {
        let budget = Budget { is_parallel: scripts.len() == 1, ..Budget::share(scripts.len().div_ceil(8)) };
        let mut all = scripts
            .par_iter()
            .map(|script| Ok((scenario::run(roster, script, budget)?, script)))
            .collect::<Result<Vec<_>, String>>()?;
        rank::sort_and_group(&mut all);
        let leaders = all.chunk_by_mut(|a, b| a.0.group == b.0.group).map(|group| &mut group[0]).take(MOST_EXAMPLES);
        leaders.collect::<Vec<_>>().into_par_iter().for_each(|(scenario, script)| {
            scenario.example = simulate::example(roster, script, budget);
            if options.remedies && scenario.fails() {
                scenario.remedies = remedies::find(twin, roster, script, scenario, scripts.len() > 1);
            }
        });
        Ok(Drill {
            scenarios: all.into_iter().map(|(scenario, _)| scenario).collect(),
            concentrations: if *request == Request::Everything {
                concentration::find(twin, &options.config)
            } else {
                Vec::new()
            },
            not_checked: roster.scene.world.not_checked().into_iter().collect(),
        })
    })
}

/// The cluster, with the nodes that its autoscalers could add, ready for scenarios.
fn with_roster<T>(twin: &Twin<'_>, options: &Options, ask: impl FnOnce(&Roster<'_>) -> T) -> T {
    let autoscalers = Autoscalers::find(&Scene::unchanged(twin), &options.config, &[]);
    let grown = (!autoscalers.groups.is_empty())
        .then(|| autoscalers.supply(twin, MOST_SPARES.min(twin.snapshot.nodes.len() as u32 + 8)));
    let none = Supply::default();
    let (twin, supply) = grown.as_ref().map_or((twin, &none), |(twin, supply)| (twin, supply));
    ask(&Roster::new(&Scene::unchanged(twin), supply, options))
}
