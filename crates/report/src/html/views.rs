//! What each command shows on the map.

use objects::api::PodName;
use objects::{ObjectKey, name};
use twin::answer::{Action, Problem};
use twin::drill::{Drill, Scenario, ScenarioKind};
use twin::plan::{EditKind, Plan, Verdict};

use super::{Map, Move, Page, Results, View, stalls};
use crate::answer::{Object, Step, each, names, offer_remedies, spelt};
use crate::drill::words::{self, Wording};
use crate::outline::{Block, Outline, Tone};
use crate::{plan, spread, text};

const MOST_ROWS: usize = 300;

impl View {
    fn new(name: String, tone: Tone, result: &str, group: usize) -> Self {
        Self {
            name,
            tone,
            result: result.to_owned(),
            summary: String::new(),
            group,
            nodes: Vec::new(),
            befalls: None,
            workloads: Vec::new(),
            obstacles: Vec::new(),
            hits: None,
            blocks: Vec::new(),
            remedies: None,
            excuse: "",
            steps: Vec::new(),
            hint: String::new(),
        }
    }
}

fn moves(map: &mut Map, steps: &[twin::answer::Event]) -> Vec<Move> {
    let of_step = |step: &twin::answer::Event| {
        let Step { action, subject, node, description, .. } = step.into();
        let label = |wanted: &str| step.labels.iter().find(|(key, _)| key.as_str() == wanted).map(|(_, value)| *value);
        let place = (step.action == Action::NodeAdded).then(|| map.place(label));
        Move { action, workload: step.workload.map(|key| map.workload(key)), subject, node, description, place }
    };
    steps.iter().map(of_step).collect()
}

fn in_the_way<'a>(problems: impl Iterator<Item = &'a Problem>) -> Vec<PodName> {
    problems.flat_map(|problem| &problem.obstacles).flat_map(|obstacle| &obstacle.pods).take(100).cloned().collect()
}

impl Page {
    fn new(command: &'static str, outline: Outline, choice: &'static str, views: Vec<View>, map: Map) -> Self {
        Self {
            command,
            text: text::unstyled(&outline.text()),
            outline,
            leading: 0,
            unlisted: "not affected",
            choice,
            views,
            results: Results::default(),
            map,
        }
    }

    pub fn plan(plan: &Plan, report: &plan::Report, mut map: Map) -> Self {
        let outline = report.outline();
        let all: Vec<_> = plan.workloads.iter().collect();
        let name =
            if plan.verdict == Verdict::MayStall { "A run that stalls" } else { "The rollout, in one possible order" };
        let own_runs = all.iter().filter(|one| !one.failing_run.is_empty() && one.failing_run != plan.example);
        let own_runs = own_runs.map(|one| (format!("A run in which {} stalls", one.key), vec![*one], &one.failing_run));
        let runs: Vec<_> = std::iter::once((name.to_owned(), all.clone(), &plan.example)).chain(own_runs).collect();
        let views = runs.into_iter().enumerate().map(|(group, (name, workloads, steps))| {
            let moving =
                workloads.iter().filter(|one| one.edit != EditKind::Unchanged || one.verdict != Verdict::Lands);
            let mut told = moves(&mut map, steps);
            told.extend(stalls::last_steps(&mut map, &workloads, steps));
            View {
                workloads: moving.map(|one| map.workload(one.key)).collect(),
                obstacles: in_the_way(workloads.iter().flat_map(|one| &one.problems)),
                steps: told,
                hint: "No pod moves.".to_owned(),
                ..View::new(name, outline.tone, "", group)
            }
        });
        let views = views.collect();
        Self::new("plan", outline, "Runs", views, map)
    }

    pub fn drill(drill: &Drill, mut map: Map) -> Self {
        let wording = Wording::of(drill);
        let mut results = Results::default();
        let views = drill.scenarios.iter().map(|scenario| {
            let (tone, result) = words::result(scenario);
            let (befalls, flag) = match scenario.kind {
                ScenarioKind::Lose | ScenarioKind::Delete => (Action::NodeLost, "--lose"),
                ScenarioKind::Drain | ScenarioKind::Upgrade => (Action::NodeCordoned, "--drain"),
            };
            let hit = scenario.workloads.iter();
            // The page has the table and the remedies apart from the cause.
            let mut cause = match scenario.remedies.is_empty() {
                true => wording.detail(scenario, hit.len()),
                false => wording.detail(&Scenario { remedies: Vec::new(), ..scenario.clone() }, hit.len()),
            };
            let hits = cause.table.take().map(|table| results.of(table, &scenario.workloads, &mut map));
            let mut remedies = Block::new(Tone::Good, "Remedy", "");
            offer_remedies(&mut remedies, &each(&scenario.remedies), "clears a failure");
            let blockers = scenario.blockers.iter().map(|blocker| blocker.pod.name.as_str().into());
            View {
                summary: wording.summary(scenario),
                nodes: names(&scenario.nodes),
                befalls: Some(befalls.as_str()),

                obstacles: in_the_way(hit.clone().flat_map(|hit| hit.problems())).into_iter().chain(blockers).collect(),
                hits,
                blocks: vec![Block { title: "What happens".to_owned(), ..cause }],
                remedies: remedies.filled(),
                excuse: match scenario.remedies_untried {
                    Some(0) => "None of the edits and added nodes that plimsoll tries clears this.",
                    _ if drill.scenarios.len() == 1 => "No remedy was proved within the budget for simulating them.",
                    _ => "The budget for remedies ran out; drilled alone, it gets the whole budget.",
                },
                steps: moves(&mut map, &scenario.example),
                hint: match (scenario.workloads.is_empty(), drill.scenarios.len()) {
                    (true, _) => String::new(),
                    (false, 1) => "No run is shown; one that moves hundreds of pods is too long.".to_owned(),
                    (false, _) if drill.change_verdict.is_some() => format!("For a run, drill it alone with {flag}: its worst case may start from another ending of the rollout than the one drawn."),
                    (false, _) => {
                        format!("For a run, drill it alone with {flag}; one that moves hundreds of pods has none.")
                    }
                },
                ..View::new(scenario.name.clone(), tone, result, scenario.group)
            }
        });
        let views = views.collect();
        Self {
            outline: words::headline(drill),
            leading: words::preamble(drill).len(),
            unlisted: if drill.scope.is_some() { "not affected, or not judged" } else { "not affected" },
            results,
            ..Self::new("drill", words::outline(drill), "Scenarios", views, map)
        }
    }

    pub fn spread(report: &spread::Report, mut map: Map) -> Self {
        let ranked = report.ranked();
        let table = |workloads| Block { table: report.table(workloads), ..Block::new(Tone::Plain, "Pods", "") };
        let mut place = |Object { kind, namespace, name: own, group }: Object| {
            map.workload(ObjectKey {
                kind: name(kind),
                namespace: name(namespace),
                name: name(own),
                group: name(group),
            })
        };
        let mut all = table(ranked.iter().take(MOST_ROWS).copied().collect());
        all.left_out(0, ranked.len().saturating_sub(MOST_ROWS));
        let mut views = vec![View {
            blocks: vec![all],
            workloads: ranked.iter().take(MOST_ROWS).map(|workload| place(workload.object)).collect(),
            ..View::new("All workloads".to_owned(), Tone::Plain, "", 0)
        }];
        views.extend(ranked.iter().zip(1..).map(|(workload, group)| {
            let (tone, state) = workload.state();
            View {
                summary: spelt(&workload.pods, 4),
                workloads: vec![place(workload.object)],
                blocks: vec![table(vec![workload])],
                ..View::new(workload.object.label(true), tone, state, group)
            }
        }));
        let mut page = Self::new("spread", report.outline(), "Workloads", views, map);
        page.outline.table = None;
        page
    }
}
