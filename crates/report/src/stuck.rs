//! What `status` prints of workloads.

use std::time::Duration;

use objects::api::{PodName, Time};
use schemars::JsonSchema;
use serde::Serialize;
use twin::stuck::{self as found, Survey};

use crate::answer::{Object, Problem, Remedy, each, explain_obstacles, offer_remedies, skipped_checks};
use crate::json::{NotChecked, Wire};
use crate::outline::{Block, Outline, Row, Table, Tone};
use crate::text::{count, span};

const MOST_ROWS: usize = 25;
const MOST_DETAILED: usize = 8;

#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// Whether any workload is.
    stuck: bool,
    /// How many workloads were looked at.
    checked: usize,
    /// Those that are not at rest, the worst first.
    workloads: Vec<Workload>,
    not_checked: Vec<NotChecked>,
}

impl Wire for Report {
    const NAME: &'static str = "status-workloads";
}

#[derive(Serialize, JsonSchema)]
struct Workload {
    #[serde(flatten)]
    object: Object,
    state: State,
    desired: u32,
    ready: u32,
    /// Its pods that are not ready.
    pods: Vec<PodName>,
    /// The first sign of trouble that the cluster still has, in RFC 3339; null if there is none yet.
    since: Option<String>,
    /// From then until the cluster was read.
    for_seconds: Option<u64>,
    /// As in a plan.
    causes: Vec<&'static str>,
    /// The causes rest on what the cluster reports, and not on the twin.
    reported: bool,
    problems: Vec<Problem>,
    /// Warning events, and the workload's conditions.
    reports: Vec<Said>,
    /// What the twin cannot know, and settings that it has seen no ready pod with.
    doubts: Vec<String>,
    holds_up: Vec<HeldUp>,
    /// Any one of these lets it complete. `roll-back` has no actions.
    remedies: Vec<Remedy>,
    /// The Helm release or GitOps app where an edit has to be made.
    managed_by: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum State {
    Stuck,
    MayStall,
    Unknown,
    Progressing,
}

#[derive(Serialize, JsonSchema)]
struct Said {
    about: String,
    reason: String,
    message: String,
    since: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct HeldUp {
    #[serde(flatten)]
    object: Object,
    how: String,
}

fn spelt(time: Time) -> String {
    format!("{time:.0}")
}

impl From<&Survey> for Report {
    fn from(survey: &Survey) -> Self {
        Self {
            stuck: survey.stuck().next().is_some(),
            checked: survey.workloads,
            workloads: survey.incidents.iter().map(|incident| Workload::new(incident, survey.now)).collect(),
            not_checked: each(&survey.not_checked),
        }
    }
}

impl Report {
    pub fn outline(&self) -> Outline {
        let such = |state| self.workloads.iter().filter(|workload| workload.state == state).count();
        let all = count(self.checked, "workload");
        let share =
            |some: usize, one: &str, many: &str| format!("{some} of {all} {}", if some == 1 { one } else { many });
        let mut outline =
            match (such(State::Stuck), such(State::MayStall), such(State::Unknown), such(State::Progressing)) {
                (stuck @ 1.., ..) => Outline::new(Tone::Bad, "STUCK", share(stuck, "is stuck", "are stuck")),
                (_, racing @ 1.., ..) => {
                    Outline::new(Tone::Warn, "MAY STALL", share(racing, "may not complete", "may not complete"))
                }
                (.., unknown @ 1.., _) => Outline::new(
                    Tone::Warn,
                    "UNKNOWN",
                    share(unknown, "waits", "wait") + " for what cannot be simulated",
                ),
                (.., moving @ 1..) => {
                    Outline::new(Tone::Warn, "PROGRESSING", share(moving, "is on its way", "are on their way"))
                }
                _ => Outline::new(Tone::Good, "FINE", format!("nothing is stuck among {all}")),
            };
        let wide =
            self.workloads.iter().any(|workload| workload.object.namespace != self.workloads[0].object.namespace);
        let mut rows: Vec<_> = self.workloads.iter().take(MOST_ROWS).map(|workload| workload.row(wide)).collect();
        if let left @ 1.. = self.workloads.len() - rows.len() {
            rows.push(Row { tone: Tone::Faint, cells: vec![format!("and {left} more (-o json has all)")] });
        }
        outline.table = Table::of(&["Workload", "State", "Ready", "For", "Cause"], rows);
        let details = self.workloads.iter().filter_map(|workload| workload.detail(wide).filled());
        outline.findings = details.take(MOST_DETAILED).collect();
        outline.background.extend(skipped_checks(&self.not_checked));
        outline
    }
}

impl Workload {
    fn new(incident: &found::Incident, now: Option<Time>) -> Self {
        let said = |report: &found::Report| Said {
            about: report.about.clone(),
            reason: report.reason.clone(),
            message: report.message.clone(),
            since: report.since.map(spelt),
        };
        Self {
            object: (&incident.key).into(),
            state: match incident.state {
                found::State::Stuck => State::Stuck,
                found::State::MayStall => State::MayStall,
                found::State::Unknown => State::Unknown,
                found::State::Progressing => State::Progressing,
            },
            desired: incident.desired,
            ready: incident.ready,
            pods: incident.pods.clone(),
            since: incident.since.map(spelt),
            for_seconds: now
                .zip(incident.since)
                .map(|(now, since)| (now.as_second() - since.as_second()).max(0) as u64),
            causes: incident.problems.iter().map(|problem| problem.cause.as_str()).collect(),
            reported: incident.is_reported,
            problems: each(&incident.problems),
            reports: incident.reports.iter().map(said).collect(),
            doubts: incident.doubts.clone(),
            holds_up: incident
                .holds_up
                .iter()
                .map(|held| HeldUp { object: (&held.key).into(), how: held.how.clone() })
                .collect(),
            remedies: each(&incident.remedies),
            managed_by: incident.managed_by.clone(),
        }
    }

    fn verdict(&self) -> (Tone, &'static str) {
        match self.state {
            State::Stuck => (Tone::Bad, "STUCK"),
            State::MayStall => (Tone::Warn, "may stall"),
            State::Unknown => (Tone::Warn, "unknown"),
            State::Progressing => (Tone::Plain, "progressing"),
        }
    }

    fn row(&self, wide: bool) -> Row {
        let (tone, word) = self.verdict();
        let lasted = self.for_seconds.map(|seconds| span(Duration::from_secs(seconds))).unwrap_or_default();
        let causes: Vec<_> = self.problems.iter().map(Problem::summary).collect();
        let ready = format!("{} of {}", self.ready, self.desired);
        Row { tone, cells: vec![self.object.label(wide), word.to_owned(), ready, lasted, causes.join(", ")] }
    }

    fn detail(&self, wide: bool) -> Block {
        let lead = self.since.as_ref().map(|since| format!("since {since}")).unwrap_or_default();
        let mut block = Block::new(self.verdict().0, self.object.label(wide), lead);
        for problem in &self.problems {
            block.line(0, format!("{}: {}", problem.cause, problem.message));
            explain_obstacles(&mut block, 1, &problem.obstacles);
        }
        let is_new = |said: &&Said| self.problems.iter().all(|problem| !said.message.starts_with(&problem.message));
        let further: Vec<_> = self.reports.iter().filter(is_new).collect();
        block.some(0, &further, 4, |block, said| {
            block.line(0, format!("{} reports {}: {}", said.about, said.reason, said.message))
        });
        for doubt in &self.doubts {
            block.toned(0, Tone::Warn, doubt);
        }
        if !self.holds_up.is_empty() {
            block.line(0, "It holds up:");
            block.some(1, &self.holds_up, 6, |block, held| {
                block.line(1, format!("{} {}", held.object.label(false), held.how))
            });
        }
        offer_remedies(&mut block, &self.remedies, "lets it complete");
        if let (Some(manager), State::Stuck) = (&self.managed_by, self.state) {
            block.line(0, format!("It belongs to {manager}, so make any edit there."));
        }
        block
    }
}

#[test]
fn the_schema_is_published() {
    crate::json::assert_published::<Report>();
}
