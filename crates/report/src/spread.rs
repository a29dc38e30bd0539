//! What `spread` prints.

use schemars::JsonSchema;
use serde::Serialize;
use twin::spread::{Spread, WorkloadSpread};

use crate::answer::{Ending, Object, ending, names, spelt};
use crate::json::Wire;
use crate::outline::{Outline, Row, Table, Tone};
use crate::prometheus::{self, Metrics};
use crate::text::count;

/// With more domains than this, a workload's are listed in one cell.
const MOST_COLUMNS: usize = 8;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    /// The node label whose values are the domains.
    pub by: &'static str,
    pub domains: Vec<&'static str>,
    pub workloads: Vec<Workload>,
}

impl Wire for Report {
    const NAME: &'static str = "spread";
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Workload {
    #[serde(flatten)]
    pub object: Object,
    /// By domain. Domains with none are left out.
    pub pods: Ending,
    pub revisions: Vec<Revision>,
    /// Pods with no node, or on one without the label.
    pub unplaced: u32,
    /// The fullest domain's pods less the emptiest's.
    pub skew: u32,
    /// From its spread constraint on this label.
    pub max_skew: Option<u32>,
    /// The share of its placed pods, from 0 to 1, that is outside its fullest domain.
    pub surviving: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Revision {
    pub revision: &'static str,
    pub pods: Ending,
}

impl From<&Spread> for Report {
    fn from(spread: &Spread) -> Self {
        let revision = |(name, pods): &(objects::Name, _)| Revision { revision: name.as_str(), pods: ending(pods) };
        let workload = |found: &WorkloadSpread| Workload {
            object: (&found.key).into(),
            pods: ending(&found.pods),
            revisions: found.revisions.iter().map(revision).collect(),
            unplaced: found.unplaced,
            skew: found.skew,
            max_skew: found.max_skew,
            surviving: found.surviving,
        };
        let workloads = spread.workloads.iter().map(workload).collect();
        Self { by: spread.by.as_str(), domains: names(&spread.domains), workloads }
    }
}

impl Workload {
    fn placed(&self) -> u32 {
        self.pods.values().sum()
    }

    fn is_skewed(&self) -> bool {
        self.max_skew.is_some_and(|most| self.skew > most)
    }

    fn is_bunched(&self) -> bool {
        self.pods.len() == 1 && self.placed() > 1
    }

    pub(crate) fn state(&self) -> (Tone, &'static str) {
        match self.placed() {
            _ if self.is_skewed() => (Tone::Bad, "SKEWED"),
            _ if self.is_bunched() => (Tone::Warn, "all in one"),
            0 => (Tone::Faint, "none placed"),
            1 => (Tone::Faint, "single"),
            _ => (Tone::Good, "spread"),
        }
    }
}

impl Report {
    pub fn outline(&self) -> Outline {
        let such = |test: fn(&Workload) -> bool| self.workloads.iter().filter(|workload| test(workload)).count();
        let (skewed, bunched) = (such(Workload::is_skewed), such(Workload::is_bunched));
        let mut sentence = format!(
            "{} over {} of {}",
            count(self.workloads.len(), "workload"),
            count(self.domains.len(), "value"),
            self.by
        );
        for (number, what) in [(skewed, "beyond maxSkew"), (bunched, "with every replica in one")] {
            sentence.extend((number > 0).then(|| format!("; {number} {what}")));
        }
        let tone = if skewed + bunched > 0 { Tone::Warn } else { Tone::Good };
        Outline { table: self.table(self.ranked()), ..Outline::new(tone, "SPREAD", sentence) }
    }

    /// The worst first.
    pub(crate) fn ranked(&self) -> Vec<&Workload> {
        let mut workloads: Vec<_> = self.workloads.iter().collect();
        workloads.sort_by_key(|workload| (!workload.is_skewed(), !workload.is_bunched()));
        workloads
    }

    pub(crate) fn table(&self, workloads: Vec<&Workload>) -> Option<Table> {
        let in_columns = self.domains.len() <= MOST_COLUMNS;
        let wide = workloads.iter().any(|workload| workload.object.namespace != workloads[0].object.namespace);
        let any_unplaced = workloads.iter().any(|workload| workload.unplaced > 0);
        let counts = |pods: &Ending| match in_columns {
            true => self.domains.iter().map(|domain| pods.get(domain).map_or("-".into(), u32::to_string)).collect(),
            false => vec![spelt(pods, 3)],
        };
        let mut rows = Vec::new();
        for workload in workloads {
            let (tone, state) = workload.state();
            let limit = workload.max_skew.map(|most| format!(" (max {most})")).unwrap_or_default();
            let share = if workload.placed() == 0 {
                String::new()
            } else {
                format!("{:.0}%", (workload.surviving * 100.0).floor())
            };
            let mut cells = [vec![workload.object.label(wide), state.to_owned()], counts(&workload.pods)].concat();
            cells.extend(any_unplaced.then(|| workload.unplaced.to_string()));
            cells.extend([format!("{}{limit}", workload.skew), share]);
            rows.push(Row { tone, cells });
            for Revision { revision, pods } in workload.revisions.iter().filter(|_| workload.revisions.len() > 1) {
                rows.push(Row {
                    tone,
                    cells: [vec![format!("  revision {revision}"), String::new()], counts(pods)].concat(),
                });
            }
        }
        let domains = if in_columns { &self.domains[..] } else { &["Pods"] };
        let unplaced = if any_unplaced { &["Unplaced"][..] } else { &[] };
        Table::of(&[&["Workload", "State"], domains, unplaced, &["Skew", "Survives fullest"]].concat(), rows)
    }
}

pub fn metrics(spread: &Spread) -> String {
    let by = ("topology_key", spread.by.as_str());
    let labels = |found: &WorkloadSpread| prometheus::workload(&found.key, &[by]);
    let all = || spread.workloads.iter();
    let mut metrics = Metrics::default();
    let placed = all().flat_map(|found| {
        let sample = move |(domain, pods): (&objects::Name, &u32)| {
            (prometheus::workload(&found.key, &[by, ("domain", domain.as_str())]), *pods)
        };
        found.pods.iter().map(sample)
    });
    metrics.gauge("spread_pods", "A workload's pods in a domain.", placed);
    let revisions = all().flat_map(|found| found.revisions.iter().map(move |revision| (found, revision)));
    let by_revision = revisions.flat_map(|(found, (revision, pods))| {
        pods.iter().map(move |(domain, pods)| {
            (
                prometheus::workload(&found.key, &[by, ("domain", domain.as_str()), ("revision", revision.as_str())]),
                *pods,
            )
        })
    });
    metrics.gauge("spread_revision_pods", "One revision's pods in a domain.", by_revision);
    metrics.gauge("spread_unplaced_pods", "Pods in no domain.", all().map(|found| (labels(found), found.unplaced)));
    let skews = all().map(|found| (labels(found), found.skew));
    metrics.gauge("spread_skew", "The fullest domain's pods less the emptiest's.", skews);
    let limits = all().filter_map(|found| Some((labels(found), found.max_skew?)));
    metrics.gauge("spread_max_skew", "The skew that the workload's constraint allows.", limits);
    let shares = all().map(|found| (labels(found), found.surviving));
    metrics.gauge("spread_surviving_ratio", "The share of pods outside the fullest domain.", shares);
    metrics.0
}

#[test]
fn the_schema_is_published() {
    crate::json::assert_published::<Report>();
}
