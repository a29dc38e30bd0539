//! An audit that is too long for a terminal, by rule and owner. Its length depends on the rules, not on the cluster.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::sections::{Chart, Group, Sections};
use super::wire::{Finding, Report, Severity};
use crate::outline::listed;
use crate::text::{self, BAD, FAINT, PLAIN, STRONG, WARN, count, inert, styled};

/// The first groups get several examples, and the rest one.
const GROUPS_IN_DETAIL: usize = 8;
const MOST_EXAMPLES: usize = 3;
const MOST_DETAILS: usize = 3;
const MOST_OWNERS: usize = 4;
const MOST_CHARTS: usize = 8;
const MOST_RULES_OF_CHART: usize = 6;

impl Severity {
    pub(super) fn style(self) -> anstyle::Style {
        match self {
            Self::Error => BAD,
            Self::Warning => WARN.bold(),
            Self::Advice => STRONG,
        }
    }
}

impl Finding {
    /// `warning[no-pdb]`.
    pub(super) fn tag(&self) -> String {
        format!("{}[{}]", self.severity.as_str(), self.rule)
    }
}

impl Report {
    pub(super) fn summary(&self) -> String {
        let Sections { pressing, charts, advice } = self.sections();
        let mut out =
            format!("{}\n\n", styled(STRONG, &format!("{}, the worst first:", count(self.findings.len(), "finding"))));
        for (at, group) in pressing.iter().enumerate() {
            out += &of_rule(group, if at < GROUPS_IN_DETAIL { MOST_EXAMPLES } else { 1 });
        }
        if !charts.is_empty() {
            out += &format!(
                "{}\n\n",
                styled(STRONG, "Shipped by charts: change their values, or accept them with --baseline")
            );
        }
        out.extend(charts.iter().take(MOST_CHARTS).map(of_chart));
        if let Some(rest) = charts.get(MOST_CHARTS..).filter(|rest| !rest.is_empty()) {
            let findings = rest.iter().map(Chart::len).sum();
            out += &format!("and {} in {}\n\n", count(findings, "finding"), count(rest.len(), "more chart"));
        }
        if !advice.is_empty() {
            out += &(text::columns("", &advice.iter().map(in_a_row).collect::<Vec<_>>()) + "\n");
        }
        out
    }
}

fn of_rule(group: &Group<'_>, most: usize) -> String {
    let first = group[0];
    let mut out = format!("{} {}\n", styled(first.severity.style(), &first.tag()), count(group.len(), "finding"));
    let (shown, rest) = group.split_at(most.min(group.len()));
    let source =
        |finding: &Finding| finding.place().map(|place| format!("--> {place}")).or_else(|| finding.change_in());
    let common = source(first).filter(|_| shown.iter().all(|finding| source(finding) == source(first)));
    for finding in shown {
        out += &format!("  {}: {}\n", styled(STRONG, &finding.object.to_string()), inert(&finding.message));
        let details = finding.details.iter().take(if most > 1 { MOST_DETAILS } else { 0 });
        out.extend(details.map(|line| format!("    {}\n", inert(line))));
        out.extend(source(finding).filter(|_| common.is_none()).map(|line| format!("    {}\n", styled(FAINT, &line))));
    }
    let fixes: BTreeSet<_> = shown.iter().filter_map(|finding| Some(finding.fix.as_ref()?.to_string())).collect();
    out.extend(fixes.into_iter().chain(common).map(|line| format!("  {}\n", styled(FAINT, &line))));
    if !rest.is_empty() {
        out += &format!("  {} more: {}\n", rest.len(), inert(&by_owner(rest)));
    }
    out + "\n"
}

/// `40 in namespace shop, 3 in the Helm release shop/web`, the most first.
fn by_owner(findings: &[&Finding]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for finding in findings {
        let owner = match (&finding.owner, &finding.location, finding.object.namespace) {
            (Some(owner), ..) => owner.name.clone(),
            (_, Some(place), _) => place.file.to_string(),
            (.., "") => "no namespace".to_owned(),
            (.., namespace) => format!("namespace {namespace}"),
        };
        *counts.entry(owner).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, number)| Reverse(*number));
    let elsewhere: usize = counts.iter().skip(MOST_OWNERS).map(|(_, number)| number).sum();
    let named = counts.iter().take(MOST_OWNERS).map(|(owner, number)| format!("{number} in {owner}"));
    named.chain((elsewhere > 0).then(|| format!("{elsewhere} elsewhere"))).collect::<Vec<_>>().join(", ")
}

fn of_chart(chart: &Chart<'_>) -> String {
    let groups = chart.groups();
    let rows: Vec<_> = groups.iter().take(MOST_RULES_OF_CHART).map(in_a_row).collect();
    let mut out =
        format!("{}\n  {}\n", styled(STRONG, &chart.title()), styled(FAINT, &format!("in {}", chart.owners())));
    out += &text::columns("  ", &rows);
    if groups.len() > MOST_RULES_OF_CHART {
        out += &format!("  and {}\n", listed(groups[MOST_RULES_OF_CHART..].iter().map(|group| group[0].tag()), 4));
    }
    out + "\n"
}

fn in_a_row(group: &Group<'_>) -> Vec<(anstyle::Style, String)> {
    let first = group[0];
    let others = if group.len() > 1 { format!(" and {} more", group.len() - 1) } else { String::new() };
    vec![(first.severity.style(), first.tag()), (PLAIN, format!("{}{others}", first.object))]
}
