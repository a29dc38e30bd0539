//! An audit as a pull-request comment.

use super::sections::{Chart, Sections};
use super::wire::{Attempt, Finding, Report};
use crate::markdown::{code_block, escape, table};

/// GitHub refuses a comment of more than 65,536 characters.
const MOST_BYTES: usize = 60_000;
const MOST_ROWS: usize = 25;

impl Report {
    pub fn markdown(&self) -> String {
        let Sections { pressing, charts, advice } = self.sections();
        let mut parts: Vec<_> = pressing.iter().map(|findings| section(findings)).collect();
        parts.extend(charts.iter().map(of_chart));
        parts.extend(advice.iter().map(|findings| section(findings)));
        if !self.fixes.is_empty() {
            let row = |fix: &Attempt| {
                vec![fix.verb().to_owned(), fix.object.to_string(), fix.rule.to_owned(), fix.description()]
            };
            let rows: Vec<_> = self.fixes.iter().map(row).collect();
            parts.push(format!("\n### Fixes\n\n{}", table(&["Outcome", "Object", "Rule", "Fix"], &rows)));
        }
        parts.extend(self.diffs.iter().map(|file| format!("\n{}", code_block("diff", &file.diff))));
        let language = |is_diff: bool| if is_diff { "diff" } else { "sh" };
        parts.extend(
            self.patches
                .iter()
                .map(|patch| format!("\n{}", code_block(language(patch.diff.is_some()), &patch.shown()))),
        );

        let mut out = format!("## plimsoll audit: {}\n", self.headline().to_lowercase());
        let mut left_out = 0;
        for part in parts {
            if out.len() + part.len() <= MOST_BYTES { out += &part } else { left_out += 1 }
        }
        if left_out > 0 {
            out += &format!(
                "\n{} left out for length; `-o json` has everything.\n",
                crate::text::count(left_out, "section")
            );
        }
        out.extend(self.held_back().map(|line| format!("\n{}\n", escape(&line))));
        if !self.not_checked.is_empty() {
            out += "\n<details><summary>Not checked</summary>\n\n";
            out.extend(
                self.gaps()
                    .iter()
                    .take(MOST_ROWS)
                    .map(|(reason, checks)| format!("- {}: {}\n", escape(reason), escape(checks))),
            );
            out += "\n</details>\n";
        }
        out
    }
}

fn section(findings: &[&Finding]) -> String {
    let Finding { rule, severity, .. } = findings[0];
    let summary = audit::rules::find(rule).map(|rule| rule.summary()).unwrap_or_default();
    let mut out = format!("\n### {}: `{rule}` ({})\n\n{summary}\n\n", severity.as_str(), findings.len());
    for finding in findings.iter().take(MOST_ROWS) {
        let place = finding.place().map_or(String::new(), |place| format!(" ({})", escape(&place)));
        out += &format!("- **{}**{place}: {}\n", escape(&finding.object.to_string()), escape(&finding.message));
        let lines = finding
            .details
            .iter()
            .cloned()
            .chain(finding.fix.as_ref().map(ToString::to_string))
            .chain(finding.change_in());
        out.extend(lines.map(|line| format!("  - {}\n", escape(&line).replacen(". ", "\\. ", 1))));
    }
    if findings.len() > MOST_ROWS {
        out += &format!("- and {} more\n", findings.len() - MOST_ROWS);
    }
    out
}

fn of_chart(chart: &Chart<'_>) -> String {
    let rules: String = chart.groups().iter().map(|findings| section(findings)).collect();
    let (title, owners) = (escape(&chart.title()), escape(&chart.owners()));
    format!("\n### {title}\n\nIn {owners}.\n\n<details><summary>What it ships</summary>\n{rules}\n</details>\n")
}
