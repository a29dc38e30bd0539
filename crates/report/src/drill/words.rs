//! A drill in words: a ranking with a row for each group of scenarios, then the worst in detail.

use std::collections::HashSet;
use std::time::Duration;

use objects::ObjectKey;
use objects::workload::Kind;
use twin::drill::{Blocked, Drill, Excuse, Failure, Impact, Scenario};
use twin::plan::Verdict;

use crate::answer::{Evidence, Object, Span, each, explain_obstacles, offer_remedies, skipped_checks};
use crate::outline::{Block, Outline, Row, Table, Tone, listed};
use crate::text::count;

const MOST_GROUPS: usize = 25;
const MOST_DETAILED: usize = 5;

pub fn outline(drill: &Drill) -> Outline {
    let wording = Wording::of(drill);
    let mut outline = headline(drill);
    if let [only] = &drill.scenarios[..] {
        outline.findings.insert(preamble(drill).len(), wording.detail(only, 60));
        return outline;
    }
    let groups: Vec<_> = drill.scenarios.chunk_by(|a, b| a.group == b.group).collect();
    // Those that nobody has to act on share a row for each result, however their workloads differ.
    let (notable, quiet): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| result(&group[0]).0 != Tone::Good);
    let row = |group: &&[Scenario]| {
        let (tone, word) = result(&group[0]);
        Row { tone, cells: vec![named(group.iter()), word.to_owned(), wording.summary(&group[0])] }
    };
    let mut rows: Vec<_> = notable.iter().take(MOST_GROUPS).map(row).collect();
    let rest = || notable.iter().skip(MOST_GROUPS).flat_map(|group| group.iter());
    for (tone, word, fails) in [(Tone::Bad, "FAIL", true), (Tone::Warn, "pass", false)] {
        let number = rest().filter(|scenario| scenario.fails() == fails).count();
        let cells =
            vec![count(number, "more scenario"), word.to_owned(), "-o html and -o json have them all".to_owned()];
        rows.extend((number > 0).then_some(Row { tone, cells }));
    }
    if !quiet.is_empty() {
        let names = named(quiet.iter().flat_map(|group| group.iter()));
        rows.push(Row {
            tone: Tone::Good,
            cells: vec![names, "fine".to_owned(), "everything keeps serving".to_owned()],
        });
    }
    outline.table = Table::of(&["Scenario", "Result", "What happens"], rows).map(Table::bare);
    let failing = notable.iter().filter(|group| group[0].fails()).take(MOST_DETAILED);
    let first = preamble(drill).len();
    outline.findings.splice(first..first, failing.map(|group| wording.detail(&group[0], 8)));
    outline
}

/// All but the scenarios.
pub(crate) fn headline(drill: &Drill) -> Outline {
    let failing = drill.scenarios.iter().filter(|scenario| scenario.fails()).count();
    let unknown = drill.scenarios.iter().any(|scenario| scenario.workloads.iter().any(|hit| hit.unknown().is_some()));
    let sentence = match (&drill.scenarios[..], failing) {
        ([only], _) => only.name.clone(),
        (all, 0) => format!("none of {} fails", count(all.len(), "scenario")),
        (all, 1) => format!("1 of {} fails", count(all.len(), "scenario")),
        (all, _) => format!("{failing} of {} fail", count(all.len(), "scenario")),
    };
    let sentence = drill.scope.as_ref().map_or(sentence.clone(), |scope| format!("{sentence}, judging only {scope}"));
    let sentence = match drill.change_verdict {
        None => sentence,
        Some(Verdict::Stalls) => format!("the change stalls; from where it stops, {sentence}"),
        Some(Verdict::MayStall) => format!("the change may stall; if it lands, {sentence}"),
        Some(_) => format!("after the change, {sentence}"),
    };
    let weakest = drill.scenarios.iter().map(|scenario| scenario.evidence).max();
    let evidence = weakest.map(|evidence| format!(" ({})", Evidence::from(evidence).phrase())).unwrap_or_default();
    let untried = if drill.untried == 0 {
        String::new()
    } else {
        format!(", with {} not tried", count(drill.untried, "scenario"))
    };
    let mut outline = match failing {
        0 if drill.is_change_stalled() => Outline::new(Tone::Bad, "FAILS", sentence + &untried),
        0 if drill.is_interrupted => {
            Outline::new(Tone::Warn, "INTERRUPTED", format!("nothing is known to fail so far{untried}"))
        }
        _ if drill.is_interrupted => Outline::new(Tone::Bad, "FAILS", format!("{sentence}; interrupted{untried}")),
        0 if unknown => Outline::new(Tone::Warn, "UNKNOWN", sentence + ", but where some pods go cannot be simulated"),
        0 if drill.change_verdict == Some(Verdict::Unknown) => {
            Outline::new(Tone::Warn, "UNKNOWN", sentence + ", but whether the change lands cannot be simulated")
        }
        0 => Outline::new(Tone::Good, "PASSES", sentence + &evidence),
        _ => Outline::new(Tone::Bad, "FAILS", sentence + &evidence),
    };
    outline.findings = preamble(drill);
    let mut weak = Block::new(Tone::Warn, "Eggs in one basket", "");
    weak.some(0, &drill.concentrations, 15, |block, found| block.line(0, &found.message));
    outline.findings.extend(weak.filled());
    outline.background.extend(skipped_checks(&each(&drill.not_checked)));
    outline
}

/// What a reader has to know before the scenarios.
pub(crate) fn preamble(drill: &Drill) -> Vec<Block> {
    let mut stalls = Block::new(Tone::Bad, "The change", "`plimsoll plan` has the ways out");
    stalls
        .some(0, &drill.change_stalls, 5, |block, (key, problem)| block.line(0, format!("{key}: {}", problem.message)));
    let sizing = drill.sizing.iter().map(|sizing| {
        let total: u32 = sizing.nodes.iter().map(|nodes| nodes.count).sum();
        let nodes = listed(sizing.nodes.iter().filter(|nodes| nodes.count > 0).map(|nodes| &nodes.description), 12);
        let (tone, lead) = match (sizing.passes, total) {
            (false, _) => (Tone::Bad, format!("it is not sure to pass even with {nodes}")),
            (true, 0) => (Tone::Good, "it passes with no new node".to_owned()),
            (true, _) => (Tone::Good, format!("it passes with {nodes}, and not with one fewer")),
        };
        Block::new(tone, "Fewest nodes", lead)
    });
    stalls.filled().into_iter().chain(sizing).collect()
}

/// `lose a-0, a-1 and 3 more`: a verb is said once for the scenarios that follow each other.
fn named<'a>(scenarios: impl Iterator<Item = &'a Scenario>) -> String {
    let mut last_verb = "";
    let name = |scenario: &'a Scenario| match scenario.name.split_once(' ') {
        Some((verb, rest)) if verb == std::mem::replace(&mut last_verb, verb) => rest,
        _ => &scenario.name,
    };
    listed(scenarios.map(name), 2)
}

pub(crate) fn result(scenario: &Scenario) -> (Tone, &'static str) {
    let failing = scenario.workloads.iter().filter(|impact| impact.failure.is_some());
    let worst = failing.filter_map(|impact| impact.harms().first().copied()).max();
    let any = |test: fn(&Impact) -> bool| scenario.workloads.iter().any(test);
    let harms = |harm: Failure| scenario.workloads.iter().any(|impact| impact.harms().contains(&harm));
    let is_known = any(|impact| impact.is_known)
        || scenario.blockers.iter().any(|blocker| blocker.excuse == Some(Excuse::InBaseline));
    match (worst, if scenario.fails_by_blocking() { scenario.blocked } else { Blocked::Never }) {
        (Some(Failure::Outage), _) => (Tone::Bad, "OUTAGE"),
        (Some(Failure::LostMajority), _) => (Tone::Bad, "NO MAJORITY"),
        (_, Blocked::Always) => (Tone::Bad, "BLOCKED"),
        (_, Blocked::Sometimes) => (Tone::Bad, "MAY BLOCK"),
        (Some(Failure::CannotRecover), _) => (Tone::Bad, "STAYS SHORT"),
        (Some(Failure::BelowMinimum { .. }), _) => (Tone::Bad, "TOO FEW"),
        (Some(Failure::Gap), _) => (Tone::Bad, "GAP"),
        _ if is_known => (Tone::Warn, "known"),
        _ if harms(Failure::Outage) => (Tone::Warn, "outage"),
        _ if harms(Failure::LostMajority) => (Tone::Warn, "no majority"),
        _ if scenario.blocked != Blocked::Never => (Tone::Warn, "blocked"),
        _ if harms(Failure::CannotRecover) => (Tone::Warn, "stays short"),
        _ if any(|impact| impact.harms().first() > Some(&Failure::Gap)) => (Tone::Warn, "too few"),
        _ if any(|impact| impact.unknown().is_some()) => (Tone::Warn, "unknown"),
        _ if !scenario.nodes_needed.is_empty() => (Tone::Warn, "needs nodes"),
        _ if any(is_waiting) => (Tone::Warn, "waits"),
        _ if any(has_gap) || !scenario.services_down.is_empty() => (Tone::Warn, "gap"),
        _ if any(loses_state) => (Tone::Warn, "loses state"),
        _ => (Tone::Good, "fine"),
    }
}

fn is_daemon(impact: &Impact) -> bool {
    Kind::of(&impact.key).is_some_and(Kind::is_per_node)
}

fn has_gap(impact: &Impact) -> bool {
    impact.ready_during.min == 0 && impact.ready_before > 0 && !is_daemon(impact)
}

fn is_short(impact: &Impact) -> bool {
    impact.ready_after.min < impact.desired.min(impact.ready_before) && !is_daemon(impact)
}

/// Short in the end, as its intent allows.
fn is_waiting(impact: &Impact) -> bool {
    is_short(impact) && impact.harms().is_empty() && impact.unknown().is_none()
}

fn loses_state(impact: &Impact) -> bool {
    impact.state_loss().iter().any(|loss| loss.unsaved)
}

/// What befalls a workload, to follow its name; `None` when nothing does that a reader has to know.
fn fate(impact: &Impact) -> Option<(Tone, String)> {
    let stays = format!("stays at {} of {}", Span::from(impact.ready_after), impact.desired);
    let drops = if impact.ready_during.max == 0 { "drops to none" } else { "can drop to none" };
    let loses = if impact.ready_during.max <= impact.desired / 2 { "loses" } else { "can lose" };
    let words = match impact.harms().first() {
        Some(Failure::Outage) if impact.ready_after.max == 0 => format!("{drops} for good"),
        Some(Failure::Outage) if is_short(impact) => format!("{drops}, then {stays}"),
        Some(Failure::Outage) => drops.to_owned(),
        Some(Failure::LostMajority) if is_short(impact) => format!("{loses} its majority, and {stays}"),
        Some(Failure::LostMajority) => format!("{loses} its majority for a time"),
        Some(Failure::CannotRecover) => stays,
        Some(Failure::BelowMinimum { required }) => {
            format!("drops to {}, and needs {required}", impact.ready_during.min)
        }
        _ if impact.unknown().is_some() => "may not come back".to_owned(),
        _ if is_waiting(impact) => format!("{stays}, as it intends"),
        _ if has_gap(impact) => "has a gap".to_owned(),
        _ if loses_state(impact) => "loses state".to_owned(),
        _ => return None,
    };
    let tone = if impact.failure.is_some() { Tone::Bad } else { Tone::Warn };
    Some((tone, if impact.is_known { words + " (in the baseline)" } else { words }))
}

/// A line for each budget or pod, with the nodes that it holds.
fn explain_blockers(block: &mut Block, scenario: &Scenario, most: usize) {
    let mut told = HashSet::new();
    let mut firsts: Vec<_> = scenario.blockers.iter().filter(|blocker| told.insert(blocker.subject())).collect();
    firsts.sort_by_key(|blocker| blocker.excuse.is_some());
    block.some(1, &firsts, most, |block, first| {
        let alike = scenario.blockers.iter().filter(|other| other.subject() == first.subject());
        let mut nodes: Vec<_> = alike.map(|other| other.node).collect();
        nodes.dedup();
        let place = if scenario.nodes.len() > 1 { format!("{}: ", listed(nodes, 4)) } else { String::new() };
        let excuse = match first.excuse {
            Some(Excuse::InBaseline) => " (in the baseline)",
            Some(Excuse::OutOfScope) => " (outside what was asked about)",
            Some(Excuse::Unknown) => " (only if the pods that have left find no node, which cannot be simulated)",
            Some(Excuse::NotChosen) | None => "",
        };
        block.line(1, format!("{place}{}{excuse}", first.message));
    });
}

fn after(seconds: u32) -> String {
    crate::text::span(Duration::from_secs(seconds.into()))
}

pub(crate) struct Wording {
    /// Whether namespaces have to be told apart.
    wide: bool,
    /// For a scenario that touches no workload that is judged.
    unaffected: String,
}

impl Wording {
    pub fn of(drill: &Drill) -> Self {
        let mut namespaces =
            drill.scenarios.iter().flat_map(|scenario| &scenario.workloads).map(|hit| hit.key.namespace);
        let whose = drill.scope.as_ref().map(|scope| format!(" of {scope}")).unwrap_or_default();
        Self {
            unaffected: format!("no pod{whose} is affected"),
            wide: namespaces.next().is_some_and(|first| namespaces.any(|namespace| namespace != first)),
        }
    }

    fn label(&self, key: &ObjectKey) -> String {
        Object::from(key).label(self.wide)
    }

    pub fn summary(&self, scenario: &Scenario) -> String {
        let mut told = HashSet::new();
        let blockers = scenario.blockers.iter().filter(|blocker| told.insert(blocker.subject())).map(|blocker| {
            match &blocker.budgets[..] {
                [] => format!("{} cannot be evicted", self.label(&blocker.pod)),
                budgets => format!("{} refuses", listed(budgets.iter().map(|budget| self.label(budget)), 2)),
            }
        });
        let fates =
            scenario.workloads.iter().filter_map(|hit| Some(format!("{} {}", self.label(&hit.key), fate(hit)?.1)));
        let nodes = scenario.nodes_needed.iter().map(|nodes| format!("the autoscaler adds {}", nodes.description));
        let services = scenario.services_down.iter().map(|service| format!("{} has no endpoint", self.label(service)));
        let mut parts: Vec<_> = blockers.chain(fates).chain(nodes).collect();
        if parts.is_empty() {
            parts.extend(services);
        }
        match parts.len() {
            0 if scenario.workloads.is_empty() => self.unaffected.clone(),
            0 => "everything keeps serving".to_owned(),
            1 | 2 => parts.join("; "),
            all => format!("{}; and {} more", parts[..2].join("; "), all - 2),
        }
    }

    /// With a row for each of the `most` worst hit workloads.
    pub fn detail(&self, scenario: &Scenario, most: usize) -> Block {
        let lead = match &scenario.nodes[..] {
            [only] if scenario.name.ends_with(only.as_str()) => String::new(),
            nodes => format!("{} ({})", count(nodes.len(), "node"), listed(nodes, 4)),
        };
        let mut block = Block::new(result(scenario).0, &scenario.name, lead);
        let shown = &scenario.workloads[..scenario.workloads.len().min(most)];
        let timed = shown.iter().any(|impact| impact.recovers_after.is_some());
        let header = ["Workload", "Result", "Wants", "Ready now", "At worst", "In the end", "Back after"];
        let rows = shown.iter().map(|impact| self.row(impact, timed)).collect();
        block.table = Table::of(&header[..header.len() - usize::from(!timed)], rows);
        block.left_out(0, scenario.workloads.len() - shown.len());
        if scenario.workloads.is_empty() && scenario.blockers.is_empty() {
            block.line(0, &self.unaffected);
        }
        if !scenario.blockers.is_empty() {
            let when = if scenario.blocked == Blocked::Always { "" } else { ", in some orders" };
            let tone = if scenario.fails_by_blocking() { Tone::Bad } else { Tone::Warn };
            block.toned(0, tone, format!("The drain blocks{when}:"));
            explain_blockers(&mut block, scenario, most);
        }
        if let Some(seconds @ 1..) = scenario.at_least_seconds {
            block.line(0, format!("It takes at least {}, for pods to stop and budgets to reopen", after(seconds)));
        }
        let hit: Vec<_> = shown.iter().filter(|impact| !is_daemon(impact)).collect();
        self.explain_problems(&mut block, &hit);
        hit.iter().for_each(|impact| self.explain(&mut block, impact));
        if !scenario.services_down.is_empty() {
            let services = listed(scenario.services_down.iter().map(|service| self.label(service)), 6);
            block.toned(0, Tone::Warn, format!("No endpoint at the worst moment: {services}"));
        }
        for nodes in &scenario.nodes_needed {
            block.toned(0, Tone::Warn, format!("The node autoscaler has to add {}", nodes.description));
        }
        if !scenario.timeline.is_empty() {
            block.line(0, "Timeline:");
            block.some(1, &scenario.timeline, 12, |block, at| {
                block.line(1, format!("{}: {}", after(at.seconds), at.event))
            });
        }
        let has_gaps = scenario.nodes.len() > 1 && scenario.at_least_seconds.is_some() && shown.iter().any(has_gap);
        let effect = if has_gaps || !scenario.fails() { "clears a failure or a gap" } else { "clears a failure" };
        offer_remedies(&mut block, &each(&scenario.remedies), effect);
        if let Some(untried @ 1..) = scenario.remedies_untried
            && scenario.nodes.len() > 1
            && scenario.at_least_seconds.is_some()
        {
            let left = count(untried, "more way");
            block.toned(0, Tone::Faint, format!("{left} out went untried; -n or -l narrows the search to one team"));
        }
        block
    }

    fn row(&self, impact: &Impact, timed: bool) -> Row {
        let unhurt = match impact.ready_before {
            _ if is_daemon(impact) => (Tone::Faint, "goes with the node"),
            0 => (Tone::Faint, "has no ready pod now"),
            _ => (Tone::Good, "keeps serving"),
        };
        let (tone, fate) = fate(impact).unwrap_or((unhurt.0, unhurt.1.to_owned()));
        let counts = [impact.desired, impact.ready_before].map(|count| count.to_string());
        let spans = [impact.ready_during, impact.ready_after].map(|span| Span::from(span).to_string());
        let mut cells = [[self.label(&impact.key), fate], counts, spans].concat();
        let never = if is_short(impact) && impact.unknown().is_none() { "never" } else { "" };
        cells.extend(timed.then(|| impact.recovers_after.map_or(never.to_owned(), after)));
        Row { tone, cells }
    }

    /// A message that several workloads get is explained once, for the first.
    fn explain_problems(&self, block: &mut Block, impacts: &[&Impact]) {
        let all: Vec<_> =
            impacts.iter().flat_map(|hit| hit.problems().iter().take(2).map(|it| (&hit.key, it))).collect();
        let mut told = HashSet::new();
        for (at, (key, problem)) in all.iter().enumerate().filter(|(_, (_, problem))| told.insert(&problem.message)) {
            block.line(0, format!("{}, {}: {}", self.label(key), count(problem.pods as usize, "pod"), problem.message));
            explain_obstacles(block, 1, &each(&problem.obstacles));
            let alike = all[at + 1..].iter().filter(|(_, other)| other.message == problem.message);
            let others = listed(alike.map(|(key, _)| self.label(key)), 3);
            if !others.is_empty() {
                block.line(1, format!("the same message for {others}"));
            }
        }
    }

    fn explain(&self, block: &mut Block, impact: &Impact) {
        let label = self.label(&impact.key);
        impact.unknown().iter().for_each(|unknown| block.line(0, format!("{label}: {unknown}")));
        if impact.tolerates_cordon {
            block.toned(
                0,
                Tone::Warn,
                format!("{label} tolerates the cordon, so a pod may come back to a drained node"),
            );
        }
        if loses_state(impact) {
            let lost = listed(impact.state_loss().iter().filter(|loss| loss.unsaved).map(|loss| &loss.what), 4);
            block.toned(0, Tone::Warn, format!("{label} loses {lost}"));
        }
    }
}
