//! A drill as gauges. A workload has one series for each kind of scenario, with its worst case, not one for each node.

use std::collections::BTreeMap;

use twin::drill::{Blocked, Drill};

use super::kind_word;
use crate::prometheus::{self, Metrics};

#[derive(Clone, Copy)]
struct Worst {
    desired: u32,
    during: u32,
    after: u32,
    failing: u32,
}

pub fn metrics(drill: &Drill) -> String {
    let (mut workloads, mut scenarios) = (BTreeMap::new(), BTreeMap::new());
    for scenario in &drill.scenarios {
        let kind = kind_word(scenario.kind);
        let (fails, blocked): &mut (bool, bool) = scenarios.entry((kind, scenario.name.as_str())).or_default();
        *fails |= scenario.fails();
        *blocked |= scenario.blocked != Blocked::Never;
        for impact in &scenario.workloads {
            let unhurt = Worst { desired: impact.desired, during: u32::MAX, after: u32::MAX, failing: 0 };
            let worst = workloads.entry((impact.key, kind)).or_insert(unhurt);
            worst.during = worst.during.min(impact.ready_during.min);
            worst.after = worst.after.min(impact.ready_after.min);
            worst.failing += u32::from(impact.failure.is_some());
        }
    }
    let by_scenario = |value: fn(&(bool, bool)) -> bool| {
        scenarios.iter().map(move |(&(kind, name), result)| {
            (vec![("scenario_kind", kind), ("scenario", name)], u8::from(value(result)))
        })
    };
    let by_workload = |value: fn(&Worst) -> u32| {
        workloads
            .iter()
            .map(move |((key, kind), worst)| (prometheus::workload(key, &[("scenario_kind", kind)]), value(worst)))
    };
    let mut concentrations: BTreeMap<&str, u32> = BTreeMap::new();
    drill.concentrations.iter().for_each(|found| *concentrations.entry(found.id).or_default() += 1);

    let mut metrics = Metrics::default();
    metrics.gauge(
        "drill_fails",
        "1 if any scenario fails, or the change can stall.",
        [(Vec::new(), u8::from(drill.fails()))],
    );
    if let Some(verdict) = drill.change_verdict {
        metrics.gauge(
            "drill_change",
            "1 for a drill of a change, with its plan's verdict.",
            [(vec![("verdict", verdict.as_str())], 1u8)],
        );
    }
    if let Some(sizing) = drill.sizing.as_ref().filter(|sizing| sizing.passes) {
        let nodes: u32 = sizing.nodes.iter().map(|nodes| nodes.count).sum();
        metrics.gauge("drill_fewest_nodes", "The fewest new nodes that pass.", [(Vec::new(), nodes)]);
    }
    metrics.gauge("drill_scenario_fails", "1 if the scenario fails.", by_scenario(|result| result.0));
    metrics.gauge("drill_scenario_blocked", "1 if the drain can block.", by_scenario(|result| result.1));
    metrics.gauge("drill_desired_pods", "The pods that a workload wants.", by_workload(|worst| worst.desired));
    metrics.gauge("drill_ready_during_pods", "The fewest that serve at any moment.", by_workload(|worst| worst.during));
    metrics.gauge("drill_ready_after_pods", "The fewest that serve in the end.", by_workload(|worst| worst.after));
    metrics.gauge("drill_failing_scenarios", "Scenarios that a workload fails.", by_workload(|worst| worst.failing));
    let concentrations = concentrations.into_iter().map(|(id, number)| (vec![("id", id)], number));
    metrics.gauge("drill_concentrations", "Weaknesses that show without any failure.", concentrations);
    metrics.0
}
