//! A review in words: a line for each app that changes, and then what is wrong.

use std::collections::BTreeSet;

use outcomes::review as found;
use twin::plan::{EditKind, Verdict};

use super::{App, Review};
use crate::outline::{Block, Outline, Row, Table, Tone, listed};
use crate::plan::{Effect, OtherObject, OutageDuration, Rejection, Report, Workload, tone};
use crate::text::count;

const MOST_APPS: usize = 20;
const MOST_OBJECTS: usize = 60;

/// One app's part of a plan.
pub struct Rows<'a> {
    pub workloads: Vec<&'a Workload>,
    pub objects: Vec<&'a OtherObject>,
    pub rejection: Option<&'a Rejection>,
    pub will_not_sync: bool,
}

pub fn summary(report: &Report, app: &found::App, rows: &Rows<'_>) -> String {
    if let Some(object) = rows.rejection.and_then(|rejection| rejection.object) {
        return if object == (&app.key).into() {
            "it does not render, or cannot be applied".to_owned()
        } else {
            format!("{} is refused", object.label(false))
        };
    }
    let troubled = rows.workloads.iter().filter(|row| row.verdict >= Verdict::MayStall);
    if let Some(worst) = troubled.min_by_key(|row| (row.is_never_applied(), std::cmp::Reverse(row.verdict))) {
        let held = rows.workloads.iter().filter(|row| row.is_never_applied() && row.object != worst.object).count();
        let held = if held == 0 { String::new() } else { format!(", which holds up {}", count(held, "more workload")) };
        return format!("{}: {}{held}", worst.object.label(false), worst.effect(report.is_cut_off(worst)));
    }
    let mut workloads = rows.workloads.clone();
    workloads.retain(|row| row.edit != Effect::Unchanged && row.hook.is_none() && !row.is_only_relabelled());
    workloads.sort_by_key(|row| std::cmp::Reverse(row.pods_removed.max));
    let mut objects = rows.objects.clone();
    objects.retain(|row| row.edit != Effect::Unchanged && row.hook.is_none() && !row.is_only_relabelled());
    objects.sort_by_key(|row| row.edit != Effect::Deleted);
    let all = workloads.len() + objects.len();
    let mut parts = Vec::new();
    match (app.edit, workloads.first(), objects.first()) {
        (EditKind::Created, ..) if all > 0 => parts.push(format!("new, with {}", count(all, "object"))),
        (EditKind::Deleted, ..) if all > 0 => parts.push(format!("deleted, with {}", count(all, "object"))),
        (_, Some(first), _) => {
            let change =
                if first.changes.is_empty() { first.edit.word().to_owned() } else { listed(&first.changes, 2) };
            parts.push(if first.object.name == app.key.name.as_str() {
                change
            } else {
                format!("{}: {change}", first.object.label(false))
            });
            parts.push(first.effect(report.is_cut_off(first)));
        }
        (_, None, Some(first)) => parts.push(format!("{} {}", first.object.label(false), first.edit.word())),
        _ if !app.unknowns.is_empty() => parts.push("see Unknown, below".to_owned()),
        (EditKind::Unchanged, ..) => {}
        (EditKind::Deleted, ..) => parts.push("deleted; no object goes".to_owned()),
        _ if rows.will_not_sync => {}
        _ if rows.workloads.iter().any(|row| row.hook.is_some()) => parts.push("only hooks run".to_owned()),
        _ if rows.objects.iter().any(|row| row.is_only_relabelled()) => {
            parts.push("only labels of the version".to_owned())
        }
        _ => parts.push("no object changes".to_owned()),
    }
    parts.extend((app.edit == EditKind::Changed && all > 1).then(|| count(all - 1, "more object")));
    parts.extend(rows.will_not_sync.then(|| "does not sync by itself".to_owned()));
    parts.retain(|part| !part.is_empty());
    parts.join("; ")
}

impl App {
    fn label(&self) -> String {
        let cluster = self.cluster.as_ref().map(|cluster| format!("{cluster}: ")).unwrap_or_default();
        format!("{cluster}{}/{}", self.namespace, self.name)
    }

    fn row(&self) -> Row {
        let word = if self.verdict >= Verdict::MayStall {
            self.verdict.as_str().to_uppercase()
        } else {
            self.verdict.as_str().to_owned()
        };
        Row { tone: tone(self.verdict), cells: vec![self.label(), word, self.summary.clone()] }
    }
}

impl Review {
    pub fn outline(&self) -> Outline {
        let mut changed: Vec<_> = self.apps.iter().filter(|app| app.edit != Effect::Unchanged).collect();
        changed.sort_by_key(|app| std::cmp::Reverse(app.verdict));
        let mut rows: Vec<_> = changed.iter().take(MOST_APPS).map(|app| app.row()).collect();
        if let Some(next) = changed.get(MOST_APPS) {
            let worst = format!("at worst {}", next.verdict.as_str());
            rows.push(Row {
                tone: tone(next.verdict),
                cells: vec![count(changed.len() - MOST_APPS, "more app"), worst, String::new()],
            });
        }
        let plan = self.plan.outline();
        let (tone, word, sentence) = self.headline(&changed);
        let (first, rest) = plan
            .findings
            .split_at(plan.findings.iter().position(|block| block.tone != Tone::Bad).unwrap_or(plan.findings.len()));
        let findings = [self.deletions_block(), first.to_vec(), self.unrendered(true), rest.to_vec()].concat();
        let mut objects = Block::new(Tone::Plain, "Objects", "");
        objects.table = plan.table.filter(|_| !changed.is_empty()).map(|mut table| {
            // Several clusters often get the same change.
            let mut seen = BTreeSet::new();
            table.rows.retain(|row| row.cells[1] != Effect::Unchanged.word() && seen.insert(row.cells.clone()));
            objects.left_out(0, table.rows.len().saturating_sub(MOST_OBJECTS));
            table.rows.truncate(MOST_OBJECTS);
            table
        });
        let objects = Vec::from_iter(
            Some(objects).filter(|block| block.table.as_ref().is_some_and(|table| !table.rows.is_empty())),
        );
        Outline {
            age: plan.age,
            table: Table::of(&["App", "Verdict", "Change"], rows).map(Table::bare),
            findings,
            background: [objects, self.unrendered(false), plan.background].concat(),
            ..Outline::new(tone, word, sentence)
        }
    }

    fn headline(&self, changed: &[&App]) -> (Tone, String, String) {
        let verdict = self.plan.verdict;
        let such = changed.iter().filter(|app| app.verdict == verdict).count();
        let verb = |number: usize, one: &'static str, many: &'static str| if number == 1 { one } else { many };
        let lacks_only_a_cluster = changed.iter().all(|app| app.unknowns.is_empty())
            && self.plan.workloads.iter().all(|row| row.verdict != Verdict::Unknown || row.lacks_only_a_cluster());
        let detail = match verdict {
            Verdict::Lands => String::new(),
            Verdict::Unknown if lacks_only_a_cluster => "; where the pods go takes a cluster to tell".to_owned(),
            Verdict::Unknown => "; some of that cannot be told".to_owned(),
            Verdict::NeedsNodes => format!("; {such} {} new nodes", verb(such, "needs", "need")),
            Verdict::MayStall => {
                format!("; {such} {} in some orders and not in others", verb(such, "finishes", "finish"))
            }
            Verdict::Stalls if such == 0 => "; in every order, one cannot finish".to_owned(),
            Verdict::Stalls => format!("; {such} cannot finish"),
            Verdict::Rejected => format!("; {} would be refused", such.max(1)),
        };
        let paused = listed(
            self.plan
                .outages
                .iter()
                .filter(|outage| outage.duration == OutageDuration::Brief)
                .map(|outage| outage.object.label(false)),
            2,
        );
        let paused = if paused.is_empty() { paused } else { format!("; a brief outage of {paused}") };
        let sentence = format!(
            "{} of {} {}{paused}{detail}",
            changed.len(),
            count(self.apps.len(), "app"),
            if changed.len() == 1 || self.apps.len() == 1 { "changes" } else { "change" }
        );
        let word = verdict.as_str().to_uppercase();
        let stopped = listed(self.plan.grave_outages().map(|outage| outage.object.label(true)), 2);
        let deleted =
            listed(self.grave_deletions().map(|deletion| deletion.object.label(true)).collect::<BTreeSet<_>>(), 2);
        if !stopped.is_empty() {
            let stops = verb(self.plan.grave_outages().count(), "stops", "stop");
            (Tone::Bad, "OUTAGE".to_owned(), format!("{stopped} {stops} serving for good. {word}: {sentence}"))
        } else if !deleted.is_empty() {
            (Tone::Bad, "DELETES".to_owned(), format!("{deleted}. {word}: {sentence}"))
        } else {
            (tone(verdict), word, sentence)
        }
    }

    fn deletions_block(&self) -> Vec<Block> {
        let mut block = Block::new(Tone::Bad, "Deleted with all that they hold", "");
        block.some(0, &self.grave_deletions().collect::<Vec<_>>(), MOST_APPS, |block, deletion| {
            block.line(
                0,
                format!(
                    "{}{}, by {}",
                    deletion.object.label(true),
                    deletion.belongs.cluster.as_ref().map(|name| format!(" on {name}")).unwrap_or_default(),
                    deletion.belongs.app.as_deref().unwrap_or("this change")
                ),
            );
            block.toned(
                1,
                Tone::Faint,
                format!("if that is meant, pass --allow-delete {}", deletion.object.label(false)),
            );
        });
        Vec::from_iter(block.filled())
    }

    fn unrendered(&self, changes: bool) -> Vec<Block> {
        let mut block = if changes {
            Block::new(Tone::Warn, "Unknown", "")
        } else {
            Block::new(Tone::Faint, "Not rendered, and not changed", "")
        };
        let apps: Vec<_> = self
            .apps
            .iter()
            .filter(|app| !app.unknowns.is_empty() && (app.edit != Effect::Unchanged) == changes)
            .collect();
        block.some(0, &apps, MOST_APPS, |block, app| block.line(0, format!("{}: {}", app.label(), app.unknowns[0])));
        Vec::from_iter(block.filled())
    }
}
