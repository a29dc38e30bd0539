//! What a plan says below its table.

use std::collections::{BTreeSet, HashMap};

use objects::api::is_zone_label;
use twin::answer::Cause;
use twin::plan::Verdict;

use super::summary::tone;
use super::{Effect, Report, Warning, Workload};
use crate::answer::{Object, Step, explain_obstacles, offer_remedies, skipped_checks, spelt};
use crate::outline::{Block, Tone, listed};
use crate::text::count;

const MOST_ITEMS: usize = 50;
const MOST_OF_A_SORT: usize = 3;

impl Report {
    /// What a reader has to act on, the gravest first. What was wrong before is background.
    pub(crate) fn findings(&self) -> Vec<Block> {
        let wide = self.spans_namespaces();
        let mut uses: HashMap<&str, usize> = HashMap::new();
        self.workloads.iter().for_each(|workload| *uses.entry(workload.object.name).or_default() += 1);
        let title = |object: &Object| if uses[object.name] > 1 { object.label(wide) } else { object.name.to_owned() };
        let mut workloads: Vec<_> = self.workloads.iter().collect();
        workloads.retain(|workload| !workload.is_never_applied() && !workload.lacks_only_a_cluster());
        workloads.sort_by_key(|workload| std::cmp::Reverse((workload.verdict, workload.odds.map(|odds| odds.stalled))));
        let (landing, troubled): (Vec<_>, Vec<_>) = workloads.into_iter().partition(|w| w.verdict == Verdict::Lands);

        let mut blocks: Vec<_> =
            [self.lost_traffic(true), self.beyond_scope(wide), self.refusals(wide)].into_iter().flatten().collect();
        blocks.extend(troubled.iter().filter_map(|workload| workload.trouble(title(&workload.object))));
        blocks.extend(
            [self.lost_traffic(false), self.autoscaling(), self.preemptions(), self.cautions(wide, false)]
                .into_iter()
                .flatten(),
        );
        blocks.extend(landing.iter().filter_map(|workload| workload.skew_remedies(title(&workload.object))));
        blocks
    }

    pub(crate) fn background(&self) -> Vec<Block> {
        let wide = self.spans_namespaces();
        let mut pods = Block::new(Tone::Plain, "Pods", "");
        let moving: Vec<_> = self
            .workloads
            .iter()
            .filter(|workload| workload.moves_pods() && !workload.lacks_only_a_cluster())
            .collect();
        pods.some(0, &moving, MOST_ITEMS, |block, workload| workload.describe_pods(block, wide));
        [self.cautions(wide, true), pods.filled(), skipped_checks(&self.not_checked)].into_iter().flatten().collect()
    }

    fn lost_traffic(&self, are_grave: bool) -> Option<Block> {
        let mut block = if are_grave {
            Block::new(Tone::Bad, "Lasting outages", "")
        } else {
            Block::new(Tone::Warn, "Outages", "")
        };
        let outages: Vec<_> = self.outages.iter().filter(|outage| outage.is_grave() == are_grave).collect();
        block.some(0, &outages, MOST_ITEMS, |block, outage| {
            block.line(0, &outage.message);
            block.place(1, outage.location.as_ref());
            if are_grave {
                block.toned(
                    1,
                    Tone::Faint,
                    format!("if that is meant, pass --allow-outage {}", outage.object.label(false)),
                );
            }
        });
        block.filled()
    }

    fn beyond_scope(&self, wide: bool) -> Option<Block> {
        let mut block = Block::new(Tone::Bad, "Beyond --only", "");
        block.some(0, &self.out_of_scope, MOST_ITEMS, |block, outside| {
            let what = match outside.edit {
                Effect::Changed => listed(outside.fields.iter().map(|field| &field.field), 4),
                Effect::Applied => "may change: its live state was not read".to_owned(),
                other => other.word().to_owned(),
            };
            block.line(0, format!("{}: {what}", outside.object.label(wide)));
            block.place(1, outside.location.as_ref());
        });
        block.filled()
    }

    fn refusals(&self, wide: bool) -> Option<Block> {
        let mut block = Block::new(Tone::Bad, "Refused", "");
        let alike: Vec<_> = self.rejections.chunk_by(|a, b| a.message == b.message).collect();
        block.some(0, &alike, MOST_ITEMS, |block, alike| {
            let rejection = &alike[0];
            block.line(0, about(rejection.object.as_ref(), &rejection.message, wide));
            block.place(1, rejection.location.as_ref());
            let others = listed(alike[1..].iter().filter_map(|other| Some(other.object?.label(wide))), 3);
            if !others.is_empty() {
                block.line(1, format!("likewise {others}"));
            }
        });
        block.filled()
    }

    fn autoscaling(&self) -> Option<Block> {
        let mut block = Block::new(Tone::Warn, "The node autoscaler has to add", "");
        self.nodes_needed.iter().for_each(|nodes| block.line(0, &nodes.description));
        block.filled()
    }

    fn preemptions(&self) -> Option<Block> {
        let mut block = Block::new(Tone::Warn, "Preempted to make room", "");
        block.some(0, &self.displaced, 20, |block, pod| {
            let when = if pod.certain { "" } else { ", in some orders" };
            block
                .line(0, format!("{}/{} of {} on {}{when}", pod.namespace, pod.name, pod.owner.label(false), pod.node));
        });
        block.filled()
    }

    fn cautions(&self, wide: bool, are_old: bool) -> Option<Block> {
        let mut block = if are_old {
            Block::new(Tone::Faint, "There before this change", "")
        } else {
            Block::new(Tone::Warn, "Warnings", "")
        };
        let is_told = |warning: &Warning| match warning.id {
            "service-outage" => self.outages.iter().any(|outage| outage.message.starts_with(&warning.message)),
            // Scratch space is meant to go.
            "state-loss" => !self
                .workloads
                .iter()
                .any(|one| Some(one.object) == warning.object && one.state_loss.iter().any(|loss| loss.unsaved)),
            _ => false,
        };
        // One about no object is about the whole answer.
        let is_old = |warning: &Warning| !warning.origin.introduced && warning.object.is_some();
        let mut alike: Vec<Vec<&Warning>> = Vec::new();
        let mut places = HashMap::new();
        for warning in self.warnings.iter().filter(|warning| !is_told(warning) && is_old(warning) == are_old) {
            // A review may be of many apps, so a few of each sort stand for the rest.
            let own: Vec<_> =
                (0..alike.len()).filter(|at| warning.belongs.app.is_some() && alike[*at][0].id == warning.id).collect();
            let at = *places
                .entry((warning.id, &warning.message))
                .or_insert(own.get(MOST_OF_A_SORT - 1).copied().unwrap_or(alike.len()));
            alike.resize(alike.len().max(at + 1), Vec::new());
            alike[at].push(warning);
        }
        block.some(0, &alike, MOST_ITEMS, |block, alike| {
            let warning = alike[0];
            block.line(0, about(warning.object.as_ref(), &warning.message, wide));
            if !warning.origin.introduced && (!are_old || warning.origin.since_revision.is_some()) {
                block.toned(1, Tone::Faint, warning.origin.phrase());
            }
            block.place(1, warning.location.as_ref());
            let others = listed(
                alike
                    .iter()
                    .filter(|other| other.object != warning.object)
                    .filter_map(|other| Some(other.object?.label(wide)))
                    .collect::<BTreeSet<_>>(),
                5,
            );
            if !others.is_empty() {
                block.line(1, format!("likewise {others}"));
            }
        });
        block.filled()
    }
}

/// Names the object, unless the message opens with it.
fn about(object: Option<&Object>, message: &str, wide: bool) -> String {
    match object.filter(|object| !message.starts_with(&object.label(false))) {
        Some(object) => format!("{}: {message}", object.label(wide)),
        None => message.to_owned(),
    }
}

impl Workload {
    /// Its row says so, and the hook that it waits for has the cause.
    pub(crate) fn is_never_applied(&self) -> bool {
        self.causes == [Cause::NotApplied.as_str()]
    }

    fn trouble(&self, title: String) -> Option<Block> {
        let lead = match self.problems.first() {
            Some(problem) => problem.message.as_str(),
            None if self.unknowns.is_empty() => return None,
            None => "whether it finishes is unknown",
        };
        let mut block = Block::new(tone(self.verdict), title, lead);
        for (at, problem) in self.problems.iter().enumerate().take(5) {
            let depth = at.min(1);
            if at > 0 {
                block.line(0, format!("also {}: {}", problem.summary(), problem.message));
            }
            explain_obstacles(&mut block, depth, &problem.obstacles);
            if !problem.origin.introduced {
                block.toned(depth, Tone::Warn, problem.origin.phrase());
            }
        }
        self.unknowns.iter().for_each(|unknown| block.line(0, unknown));
        if let (Verdict::MayStall, Some(odds)) = (self.verdict, self.odds) {
            block.line(0, odds.phrase());
        }
        tell_run(&mut block, &self.failing_run, self.steps_left_out);
        offer_remedies(&mut block, &self.remedies, "makes it land");
        Some(block)
    }

    fn skew_remedies(&self, title: String) -> Option<Block> {
        let mut block = Block::new(Tone::Warn, title, "lands, but can end beyond its maxSkew");
        offer_remedies(&mut block, &self.remedies, "keeps it within");
        block.filled()
    }

    fn moves_pods(&self) -> bool {
        let ends_somewhere = self.spread.values().flatten().any(|ending| !ending.is_empty());
        !self.replaced.is_empty() || (self.desired as usize > self.kept.len() && ends_somewhere)
    }

    fn describe_pods(&self, block: &mut Block, wide: bool) {
        block.line(0, self.object.label(wide));
        for (certain, verb) in [(true, "stops"), (false, "may stop")] {
            let pods = self.replaced.iter().filter(|pod| pod.certain == certain);
            let pods =
                listed(pods.map(|pod| pod.node.map_or(pod.name.to_string(), |n| format!("{} on {n}", pod.name))), 4);
            if !pods.is_empty() {
                block.line(1, format!("{verb} {pods}"));
            }
        }
        let scratch = listed(self.state_loss.iter().filter(|loss| !loss.unsaved).map(|loss| &loss.what), 4);
        if !scratch.is_empty() {
            block.line(1, format!("loses {scratch}"));
        }
        for (key, endings) in &self.spread {
            let Some(worst) = endings.first().filter(|ending| !ending.is_empty()) else { continue };
            let by = if is_zone_label(key) { String::new() } else { format!("by {key}, ") };
            let line = match (endings.len(), self.spread_complete) {
                (1, true) => format!("{by}ends with {}", spelt(worst, 6)),
                (ways, true) if endings.iter().all(|other| other.values().max() == worst.values().max()) => {
                    format!("{by}ends in one of {ways} ways, such as {}", spelt(worst, 6))
                }
                (ways, true) => format!("{by}ends in one of {ways} ways, at worst with {}", spelt(worst, 6)),
                (_, false) => format!("{by}the worst ending found has {}", spelt(worst, 6)),
            };
            block.line(1, line);
        }
    }
}

fn tell_run(block: &mut Block, steps: &[Step], left_out: u32) {
    if steps.is_empty() {
        return;
    }
    let others =
        if left_out == 0 { String::new() } else { format!(", less {}", count(left_out as usize, "other step")) };
    block.line(0, format!("One order in which it stalls{others}:"));
    for (at, step) in steps.iter().enumerate() {
        block.line(1, format!("{}. {}", at + 1, step.description));
    }
}
