//! An audit's findings in the order in which to read them: by rule, and what a chart ships by chart.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use audit::rules::Harm;

use super::wire::{Finding, Owner, Report, Severity, tally};
use crate::outline::listed;

/// The findings of one rule and severity, the worst first. Never empty.
pub(super) type Group<'a> = Vec<&'a Finding>;

pub(super) struct Sections<'a> {
    /// Errors and warnings.
    pub pressing: Vec<Group<'a>>,
    pub charts: Vec<Chart<'a>>,
    pub advice: Vec<Group<'a>>,
}

/// A chart with its subcharts, in all the releases that it has.
pub(super) struct Chart<'a> {
    names: BTreeSet<&'a str>,
    findings: Vec<&'a Finding>,
}

pub(super) fn by_rule<'a>(ranked: &[&'a Finding]) -> Vec<Group<'a>> {
    ranked.chunk_by(|a, b| (a.severity, a.rule) == (b.severity, b.rule)).map(<[_]>::to_vec).collect()
}

/// The owner and the chart of a finding that is its chart's design. What is broken, or about to be, is for whoever runs it.
fn shipped(finding: &Finding) -> Option<(&Owner, &str)> {
    let owner = finding.owner.as_ref()?;
    let is_urgent = finding.rank.harm <= Harm::Outage && finding.severity != Severity::Advice;
    if is_urgent { None } else { Some((owner, owner.chart.as_deref()?)) }
}

impl Report {
    pub(super) fn sections(&self) -> Sections<'_> {
        let mut charts_of = BTreeMap::<&str, BTreeSet<&str>>::new();
        for (owner, chart) in self.findings.iter().filter_map(shipped).filter(|(owner, _)| owner.is_tracked) {
            charts_of.entry(&owner.name).or_default().insert(chart);
        }
        // What has only a chart's label, as a StatefulSet's claims do, goes with a release of that chart.
        let family = |owner: &Owner, chart: &str| {
            charts_of
                .get(owner.name.as_str())
                .or_else(|| charts_of.values().find(|charts| charts.contains(chart)))
                .cloned()
        };
        let mut by_chart = BTreeMap::<_, Vec<_>>::new();
        let mut own = Vec::new();
        for finding in self.ranked() {
            match shipped(finding) {
                Some((owner, chart)) => by_chart
                    .entry(family(owner, chart).unwrap_or_else(|| BTreeSet::from([chart])))
                    .or_default()
                    .push(finding),
                None => own.push(finding),
            }
        }
        let mut charts: Vec<_> = by_chart.into_iter().map(|(names, findings)| Chart { names, findings }).collect();
        charts.sort_by_key(|chart| (chart.findings[0].severity, chart.findings[0].rank, Reverse(chart.findings.len())));
        let (advice, pressing) = by_rule(&own).into_iter().partition(|group| group[0].severity == Severity::Advice);
        Sections { pressing, charts, advice }
    }
}

impl<'a> Chart<'a> {
    pub fn groups(&self) -> Vec<Group<'a>> {
        by_rule(&self.findings)
    }

    pub fn len(&self) -> usize {
        self.findings.len()
    }

    /// `chart argo-cd: 4 errors, 9 warnings`.
    pub fn title(&self) -> String {
        let noun = if self.names.len() == 1 { "chart" } else { "charts" };
        format!("{noun} {}: {}", listed(&self.names, 3), tally(self.findings.iter().copied()))
    }

    /// `the Helm release argocd/argocd`.
    pub fn owners(&self) -> String {
        let all = || self.findings.iter().filter_map(|finding| finding.owner.as_ref());
        let any_tracked = all().any(|owner| owner.is_tracked);
        let owners: BTreeSet<_> =
            all().filter(|owner| owner.is_tracked == any_tracked).map(|owner| &owner.name).collect();
        listed(owners, 2)
    }
}
