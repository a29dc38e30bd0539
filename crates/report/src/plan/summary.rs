//! A plan's headline, table and diff.

use std::collections::BTreeMap;
use std::time::Duration;

use objects::apply::is_version_label;
use twin::plan::Verdict;

use super::{Effect, FieldDiff, ObjectDiff, OtherObject, OutageDuration, Report, Workload};
use crate::outline::{Block, Line, Outline, Row, Table, Tone, listed};
use crate::text::{count, span};

/// Beyond these, objects other than workloads share a row.
const MOST_EDITED: usize = 40;
const MOST_NEW: usize = 6;
/// In seconds. Any rollout may take this long.
const WORTH_TELLING: u32 = 10;

pub(crate) fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Lands => Tone::Good,
        Verdict::NeedsNodes | Verdict::Unknown => Tone::Warn,
        Verdict::MayStall | Verdict::Stalls | Verdict::Rejected => Tone::Bad,
    }
}

impl Effect {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Changed => "changed",
            Self::Unchanged => "unchanged",
            Self::Deleted => "deleted",
            Self::Applied => "applied",
        }
    }
}

impl Report {
    pub fn outline(&self) -> Outline {
        let (tone, word, sentence) = self.headline();
        let wide = self.spans_namespaces();
        let diffs = self.diff.iter().flatten().filter(|diff| !diff.fields.is_empty()).map(|diff| diff.block(wide));
        Outline {
            age: self.snapshot_age.clone(),
            table: Table::of(&["Object", "Verdict", "Change", "Effect"], self.rows()).map(Table::bare),
            findings: self.findings(),
            background: self.background().into_iter().chain(diffs).collect(),
            ..Outline::new(tone, word, sentence)
        }
    }

    fn headline(&self) -> (Tone, String, String) {
        let all = self.workloads.len();
        let such = self.workloads.iter().filter(|workload| workload.verdict == self.verdict).count();
        let share = format!("{such} of {}", count(all, "workload"));
        let verb = |number: usize, one: &'static str, many: &'static str| if number == 1 { one } else { many };
        let untouched = self.workloads.iter().all(|workload| workload.edit == Effect::Unchanged);
        let sentence = match self.verdict {
            Verdict::Rejected => format!("the change would be refused, for {}", count(self.rejections.len(), "reason")),
            Verdict::Lands if untouched && self.objects.iter().all(|other| other.edit == Effect::Unchanged) => {
                "nothing changes".to_owned()
            }
            Verdict::Lands if untouched => "no workload changes".to_owned(),
            Verdict::Lands => format!("{} {}", count(all, "workload"), verb(all, "finishes", "finish")),
            Verdict::NeedsNodes => {
                format!("{share} {} once the autoscaler adds nodes", verb(such, "finishes", "finish"))
            }
            Verdict::Unknown => format!("{share} {} on what cannot be simulated", verb(such, "depends", "depend")),
            Verdict::MayStall => {
                format!("{share} {} in some orders and not in others", verb(such, "finishes", "finish"))
            }
            Verdict::Stalls if such == 0 => "in every order, some workload cannot finish".to_owned(),
            Verdict::Stalls => format!("{share} cannot finish"),
        };
        let sentence = match self.verdict {
            Verdict::Rejected | Verdict::Unknown => sentence,
            Verdict::Lands if untouched => sentence,
            _ => format!("{sentence} ({})", self.evidence.phrase()),
        };
        let word = self.verdict.as_str().to_uppercase();
        let stopped = listed(self.grave_outages().map(|outage| outage.object.label(self.spans_namespaces())), 2);
        if !stopped.is_empty() {
            let stops = verb(self.grave_outages().count(), "stops", "stop");
            return (Tone::Bad, "OUTAGE".to_owned(), format!("{stopped} {stops} serving for good. {word}: {sentence}"));
        }
        if self.leaves_scope() {
            return (
                Tone::Bad,
                "OUT OF SCOPE".to_owned(),
                format!("the change holds more than --only allows. {word}: {sentence}"),
            );
        }
        (tone(self.verdict), word, sentence)
    }

    fn rows(&self) -> Vec<Row> {
        let wide = self.spans_namespaces();
        let mut workloads: Vec<_> = self.workloads.iter().collect();
        let mut objects: Vec<_> = self.objects.iter().collect();
        let relabelled = workloads.extract_if(.., |workload| workload.is_only_relabelled()).count()
            + objects.extract_if(.., |other| other.is_only_relabelled()).count();
        workloads.sort_by_key(|workload| {
            std::cmp::Reverse(Some(workload.verdict).filter(|verdict| *verdict >= Verdict::MayStall))
        });
        let mut rows: Vec<_> = workloads.iter().map(|workload| workload.row(wide, self.is_cut_off(workload))).collect();
        for edit in [Effect::Deleted, Effect::Changed, Effect::Created, Effect::Applied, Effect::Unchanged] {
            let such: Vec<_> = objects.iter().copied().filter(|other| other.edit == edit).collect();
            let named = match edit {
                Effect::Deleted | Effect::Changed => such.len().min(MOST_EDITED),
                Effect::Created | Effect::Applied if such.len() <= MOST_NEW => such.len(),
                _ => 0,
            };
            rows.extend(such[..named].iter().map(|other| other.row(wide)));
            rows.extend((named < such.len()).then(|| tally(&such[named..], edit)));
        }
        if relabelled > 0 {
            let cells = vec![
                count(relabelled, "object"),
                "changed".to_owned(),
                "only labels of the version".to_owned(),
                String::new(),
            ];
            rows.push(Row { tone: Tone::Faint, cells });
        }
        rows
    }

    /// Whether a lasting outage may be why none of its pods serves.
    pub(crate) fn is_cut_off(&self, workload: &Workload) -> bool {
        let mut lasting = self.outages.iter().filter(|outage| outage.duration == OutageDuration::Lasting);
        lasting.any(|outage| outage.object.namespace == workload.object.namespace)
    }

    pub(crate) fn spans_namespaces(&self) -> bool {
        let workloads = self.workloads.iter().map(|workload| workload.object.namespace);
        let mut all =
            workloads.chain(self.objects.iter().map(|other| other.object.namespace)).filter(|n| !n.is_empty());
        all.next().is_some_and(|first| all.any(|namespace| namespace != first))
    }
}

impl ObjectDiff {
    fn block(&self, wide: bool) -> Block {
        let line = |(tone, text)| Line { depth: 0, tone, text, verbatim: true };
        let lines = self.fields.iter().flat_map(FieldDiff::lines).map(line).collect();
        Block { lines, ..Block::new(Tone::Plain, format!("Diff of {}", self.object.label(wide)), "") }
    }
}

impl FieldDiff {
    fn lines(&self) -> Vec<(Tone, String)> {
        let mut lines = Vec::new();
        for (tone, sign, value) in [(Tone::Bad, '-', &self.before), (Tone::Good, '+', &self.after)] {
            let Some(value) = value else { continue };
            let yaml = objects::manifest::to_yaml(value);
            if yaml.lines().count() > 1 || value.is_object() || value.is_array() {
                lines.push((tone, format!("{sign} {}:", self.field)));
                lines.extend(yaml.lines().map(|line| (tone, format!("{sign}   {line}"))));
            } else {
                lines.push((tone, format!("{sign} {}: {}", self.field, yaml.trim_end())));
            }
        }
        lines
    }
}

fn tally(objects: &[&OtherObject], edit: Effect) -> Row {
    let mut kinds: BTreeMap<&str, usize> = BTreeMap::new();
    objects.iter().for_each(|other| *kinds.entry(other.object.kind).or_default() += 1);
    let kinds = kinds.iter().filter(|_| edit != Effect::Unchanged).map(|(kind, number)| format!("{number} {kind}"));
    let cells = vec![count(objects.len(), "other object"), edit.word().to_owned(), listed(kinds, 2), String::new()];
    Row { tone: if edit == Effect::Deleted { Tone::Warn } else { Tone::Faint }, cells }
}

fn with_hook(label: String, hook: Option<&String>) -> String {
    hook.map(|hook| format!("{label} ({hook} hook)")).unwrap_or(label)
}

impl OtherObject {
    pub(crate) fn is_only_relabelled(&self) -> bool {
        self.edit == Effect::Changed && self.fields.iter().all(|field| is_version_label(field))
    }

    fn row(&self, wide: bool) -> Row {
        let label = with_hook(self.object.label(wide), self.hook.as_ref());
        Row {
            tone: if self.edit == Effect::Deleted { Tone::Warn } else { Tone::Plain },
            cells: vec![label, self.edit.word().to_owned(), listed(&self.fields, 2), String::new()],
        }
    }
}

impl Workload {
    pub(crate) fn is_only_relabelled(&self) -> bool {
        self.verdict == Verdict::Lands && self.changes == [twin::plan::VERSION_LABELS] && self.pods_removed.max == 0
    }

    /// All that is unknown of it is where its pods go.
    pub(crate) fn lacks_only_a_cluster(&self) -> bool {
        self.verdict == Verdict::Unknown && self.unknowns == [twin::answer::NO_CLUSTER]
    }

    fn row(&self, wide: bool, is_cut_off: bool) -> Row {
        let label = with_hook(self.object.label(wide), self.hook.as_ref());
        let (tone, verdict) = match (self.verdict, self.edit) {
            (Verdict::Lands, Effect::Unchanged) => (Tone::Faint, "unchanged".to_owned()),
            (Verdict::Lands, Effect::Deleted) => (Tone::Warn, "deleted".to_owned()),
            (verdict, _) if verdict >= Verdict::MayStall => (Tone::Bad, verdict.as_str().to_uppercase()),
            (verdict, _) => (tone(verdict), verdict.as_str().to_owned()),
        };
        let change = match self.changes.is_empty() && verdict != self.edit.word() {
            true => self.edit.word().to_owned(),
            false => listed(&self.changes, 2),
        };
        Row { tone, cells: vec![label, verdict, change, self.effect(is_cut_off)] }
    }

    pub(crate) fn effect(&self, is_cut_off: bool) -> String {
        let mut parts: Vec<_> = self.problems.iter().map(|problem| problem.summary()).collect();
        let (removed, present) = (self.pods_removed, self.present);
        let finishes = parts.is_empty() && (self.verdict != Verdict::Unknown || self.lacks_only_a_cluster());
        let pods = format!("{removed} pod{}", if (removed.min, removed.max) == (1, 1) { "" } else { "s" });
        if let (Verdict::MayStall, Some(odds)) = (self.verdict, self.odds) {
            parts.push(if odds.stalled == 0 {
                "rarely".to_owned()
            } else {
                format!("in {} of {} runs", odds.stalled, odds.runs)
            });
        }
        if finishes && removed.max > 0 {
            let only_removes = present.saturating_sub(removed.max) >= self.desired;
            parts.push(format!("{} {pods}", if only_removes { "removes" } else { "replaces" }));
        }
        if finishes && self.desired > present && self.edit != Effect::Unchanged {
            parts.push(format!("starts {}", count((self.desired - present) as usize, "pod")));
        }
        if finishes && parts.is_empty() && self.edit == Effect::Changed {
            parts.push("no restart".to_owned());
        }
        if removed.max > 0 && self.desired > 0 && self.serving_now > 0 {
            parts.push(match (self.min_serving, finishes && !is_cut_off) {
                (0, true) => "none serving for a time".to_owned(),
                (0, false) => "none serving".to_owned(),
                (serving, _) => format!("{serving} always serving"),
            });
        }
        if finishes && self.at_least_seconds >= WORTH_TELLING {
            parts.push(format!("at least {}", span(Duration::from_secs(self.at_least_seconds.into()))));
        }
        let lost: Vec<_> = self.state_loss.iter().filter(|loss| loss.unsaved).map(|loss| &loss.what).collect();
        parts.extend((!lost.is_empty()).then(|| format!("loses {}", listed(lost, 2))));
        parts.join(", ")
    }
}
