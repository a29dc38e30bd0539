//! What `drill` prints. A large cluster has ten thousand scenarios, so each becomes its wire type only as it is written.

mod baseline;
mod metrics;
pub(crate) mod words;

use objects::config::Intent;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use twin::drill::{self as found, Drill, ScenarioKind};

pub use baseline::Baseline;
pub use metrics::metrics;
pub use words::outline;

use crate::answer::{Evidence, NewNodes, Object, Problem, Remedy, Span, StateLoss, Step, each, names};
use crate::json::{self, NotChecked, Wire};

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    /// Whether any scenario does, or the change can stall.
    fails: bool,
    /// The change that comes first; null for a drill of the cluster as it is.
    change: Option<Change>,
    /// For `--fewest`.
    fewest: Option<Fewest>,
    /// The worst first; those with the same result are neighbours.
    #[serde(serialize_with = "scenarios")]
    #[schemars(with = "Vec<Scenario>")]
    scenarios: &'a [found::Scenario],
    /// Weaknesses that show without any failure. Looked for only when every scenario is tried.
    concentrations: Vec<Concentration<'a>>,
    not_checked: Vec<NotChecked>,
    /// It was stopped before its end, so this is only what was known by then.
    interrupted: bool,
    /// How many scenarios are left out for that reason.
    untried: usize,
}

impl Wire for Report<'_> {
    const NAME: &'static str = "drill";
}

#[derive(Serialize, JsonSchema)]
struct Change {
    /// What `plan` says of it.
    verdict: &'static str,
    stalls: Vec<Stall>,
}

#[derive(Serialize, JsonSchema)]
struct Stall {
    workload: Object,
    problem: Problem,
}

#[derive(Serialize, JsonSchema)]
struct Fewest {
    /// False when even the most that were allowed do not pass.
    passes: bool,
    /// The nodes that the scenarios were run with, an entry for each `--like`.
    nodes: Vec<NewNodes>,
}

fn scenarios<S: Serializer>(scenarios: &[found::Scenario], out: S) -> Result<S::Ok, S::Error> {
    json::streamed(scenarios.iter().map(Scenario::from), out)
}

#[derive(Serialize, JsonSchema)]
struct Scenario<'a> {
    name: &'a str,
    /// `lose`, `delete`, `drain` or `upgrade`.
    kind: &'static str,
    nodes: Vec<&'static str>,
    /// Scenarios with the same result share a number.
    group: usize,
    fails: bool,
    evidence: Evidence,
    blocked: Blocked,
    /// What stops the drain.
    blockers: Vec<Blocker<'a>>,
    /// Every workload with a pod on an affected node or one that may be preempted, the worst hit first.
    workloads: Vec<Impact<'a>>,
    /// Services that have no ready pod at the worst moment.
    services_down: Vec<Object>,
    /// What the node autoscaler has to add.
    nodes_needed: Vec<NewNodes>,
    /// For a loss: what happens when.
    timeline: Vec<Moment<'a>>,
    /// For a drain or an upgrade: the least that it takes, without the time for new nodes to join.
    at_least_seconds: Option<u32>,
    /// One run, for the first scenario of a group, as far as a budget allows.
    example: Vec<Step>,
    /// For the first scenario of a failing group, as far as a budget allows. Each clears at least one failure.
    remedies: Vec<Remedy>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Blocked {
    Never,
    Sometimes,
    Always,
}

#[derive(Serialize, JsonSchema)]
struct Blocker<'a> {
    pod: Object,
    workload: Object,
    node: &'static str,
    /// Why it does not fail the drill: `not-chosen`, `baseline`, `out-of-scope`, or `unknown` if it depends on
    /// pods whose placement cannot be simulated.
    excuse: Option<&'static str>,
    /// The disruption budgets that refuse the eviction; none for a pod with no controller.
    budgets: Vec<Object>,
    message: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct Impact<'a> {
    #[serde(flatten)]
    object: Object,
    desired: u32,
    ready_before: u32,
    /// At the worst moment.
    ready_during: Span,
    ready_after: Span,
    /// `available` or `strict`.
    intent: &'static str,
    /// Why this fails the drill.
    failure: Option<Failure>,
    /// All that befalls it, as `--fail-on` spells it, the worst first.
    harms: Vec<&'static str>,
    /// It would fail the drill, but for the baseline.
    known: bool,
    /// For `below-minimum`: how many have to serve.
    required: Option<u32>,
    /// Why pods cannot come back.
    problems: Vec<Problem>,
    /// What places its pods from outside the model; `ready_after` then spans both outcomes.
    unknown: Option<&'a str>,
    state_loss: Vec<StateLoss>,
    /// From a loss until its last replacement pod can start; null for a drain, or never.
    recovers_after_seconds: Option<u32>,
    /// In a drain: the cordon does not keep its replacement pods off the node.
    tolerates_cordon: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Failure {
    Gap,
    BelowMinimum,
    CannotRecover,
    LostMajority,
    Outage,
}

#[derive(Serialize, JsonSchema)]
struct Moment<'a> {
    seconds: u32,
    event: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct Concentration<'a> {
    /// `stateful-on-one-node`, `stateful-in-one-zone` or `pool-of-one`.
    id: &'static str,
    message: &'a str,
    nodes: Vec<&'static str>,
    workloads: Vec<Object>,
}

pub(crate) fn kind_word(kind: ScenarioKind) -> &'static str {
    match kind {
        ScenarioKind::Lose => "lose",
        ScenarioKind::Delete => "delete",
        ScenarioKind::Drain => "drain",
        ScenarioKind::Upgrade => "upgrade",
    }
}

impl<'a> From<&'a Drill> for Report<'a> {
    fn from(drill: &'a Drill) -> Self {
        let concentration = |found: &'a found::Concentration| Concentration {
            id: found.id,
            message: &found.message,
            nodes: names(&found.nodes),
            workloads: each(&found.workloads),
        };
        Self {
            fails: drill.fails(),
            change: drill.change_verdict.map(|verdict| Change {
                verdict: verdict.as_str(),
                stalls: drill
                    .change_stalls
                    .iter()
                    .map(|(key, problem)| Stall { workload: key.into(), problem: problem.into() })
                    .collect(),
            }),
            fewest: drill.sizing.as_ref().map(|sizing| Fewest { passes: sizing.passes, nodes: each(&sizing.nodes) }),
            scenarios: &drill.scenarios,
            concentrations: drill.concentrations.iter().map(concentration).collect(),
            not_checked: each(&drill.not_checked),
            interrupted: drill.is_interrupted,
            untried: drill.untried,
        }
    }
}

impl<'a> From<&'a found::Scenario> for Scenario<'a> {
    fn from(scenario: &'a found::Scenario) -> Self {
        let blocker = |found: &'a found::Blocker| Blocker {
            pod: (&found.pod).into(),
            workload: (&found.owner).into(),
            node: found.node.as_str(),
            excuse: found.excuse.map(|excuse| match excuse {
                found::Excuse::NotChosen => "not-chosen",
                found::Excuse::InBaseline => "baseline",
                found::Excuse::Unknown => "unknown",
                found::Excuse::OutOfScope => "out-of-scope",
            }),
            budgets: each(&found.budgets),
            message: &found.message,
        };
        Self {
            name: &scenario.name,
            kind: kind_word(scenario.kind),
            nodes: names(&scenario.nodes),
            group: scenario.group,
            fails: scenario.fails(),
            evidence: scenario.evidence.into(),
            blocked: match scenario.blocked {
                found::Blocked::Never => Blocked::Never,
                found::Blocked::Sometimes => Blocked::Sometimes,
                found::Blocked::Always => Blocked::Always,
            },
            blockers: scenario.blockers.iter().map(blocker).collect(),
            workloads: each(&scenario.workloads),
            services_down: each(&scenario.services_down),
            nodes_needed: each(&scenario.nodes_needed),
            timeline: scenario.timeline.iter().map(|at| Moment { seconds: at.seconds, event: &at.event }).collect(),
            at_least_seconds: scenario.at_least_seconds,
            example: each(&scenario.example),
            remedies: each(&scenario.remedies),
        }
    }
}

impl<'a> From<&'a found::Impact> for Impact<'a> {
    fn from(impact: &'a found::Impact) -> Self {
        let (failure, required) = match impact.failure {
            None => (None, None),
            Some(found::Failure::Gap) => (Some(Failure::Gap), None),
            Some(found::Failure::LostMajority) => (Some(Failure::LostMajority), None),
            Some(found::Failure::BelowMinimum { required }) => (Some(Failure::BelowMinimum), Some(required)),
            Some(found::Failure::CannotRecover) => (Some(Failure::CannotRecover), None),
            Some(found::Failure::Outage) => (Some(Failure::Outage), None),
        };
        Self {
            object: (&impact.key).into(),
            desired: impact.desired,
            ready_before: impact.ready_before,
            ready_during: impact.ready_during.into(),
            ready_after: impact.ready_after.into(),
            intent: if impact.intent == Intent::Strict { "strict" } else { "available" },
            failure,
            harms: impact.harms().iter().map(|harm| found::Harm::from(*harm).as_str()).collect(),
            known: impact.is_known,
            required,
            problems: each(impact.problems()),
            unknown: impact.unknown(),
            state_loss: each(impact.state_loss()),
            recovers_after_seconds: impact.recovers_after,
            tolerates_cordon: impact.tolerates_cordon,
        }
    }
}

#[test]
fn the_schema_is_published() {
    json::assert_published::<Report<'_>>();
}
