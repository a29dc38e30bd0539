//! An audit as a Slack message.

use serde_json::{Value, json};

use super::wire::{Finding, Report, Severity, tally};

/// Slack takes 50 blocks of 3,000 characters; nobody reads that many.
const MOST_FINDINGS: usize = 20;
const MOST_CHARACTERS: usize = 600;

impl Report {
    /// The findings of at least this severity, or `None` when there is none. All text is `plain_text`, in which nothing
    /// mentions or links.
    pub fn slack(&self, least: audit::Severity, cluster: Option<&str>) -> Option<Value> {
        let mut findings = self.ranked();
        findings.retain(|finding| finding.severity <= Severity::from(least));
        let of_cluster = cluster.map_or(String::new(), |cluster| format!(" of {cluster}"));
        let title = format!("New in the plimsoll audit{of_cluster}: {}", tally(findings.iter().copied()));
        let line = |finding: &&Finding| {
            format!("{} {}, {}: {}", finding.severity.as_str(), finding.rule, finding.object, finding.message)
        };
        let more = (findings.len() > MOST_FINDINGS).then(|| format!("and {} more", findings.len() - MOST_FINDINGS));
        let lines = [title.clone()].into_iter().chain(findings.iter().take(MOST_FINDINGS).map(line)).chain(more);
        let block = |line: String| json!({"type": "section", "text": {"type": "plain_text", "text": escape(&line), "emoji": false}});
        (!findings.is_empty()).then(|| json!({"text": escape(&title), "blocks": Value::from_iter(lines.map(block))}))
    }
}

fn escape(text: &str) -> String {
    let short: String = crate::text::inert(text).chars().take(MOST_CHARACTERS).collect();
    short.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
