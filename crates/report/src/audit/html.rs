//! An audit as one page, with no script and no request.

use super::wire::{Finding, Report, Severity};
use crate::html::BASE_STYLE;

const STYLE: &str = include_str!("page.css");
/// A longer list starts folded.
const OPEN_ROWS: usize = 20;

impl Report {
    pub fn html(&self) -> String {
        let headline = self.headline();
        let mut out = format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<link rel=\"icon\" href=\"data:,\">\n\
             <title>plimsoll audit: {headline}</title>\n<style>\n{BASE_STYLE}{STYLE}</style>\n</head>\n<body>\n\
             <header><p class=\"faint\">plimsoll audit</p><h1>{headline}</h1>\n"
        );
        out.extend(self.held_back().map(|line| format!("<p class=\"faint\">{}</p>\n", escape(&line))));
        if !self.findings.is_empty() {
            let filter = |severity: Severity| {
                format!("<label><input type=\"checkbox\" id=\"{0}\" checked> {0}</label>", severity.as_str())
            };
            let filters = [Severity::Error, Severity::Warning, Severity::Advice].map(filter).concat();
            out += &format!("<fieldset><legend>Show</legend>{filters}</fieldset>\n");
        }
        out += "</header>\n<main>\n";
        out.extend(self.by_rule().iter().map(|findings| section(findings)));
        let fixes = self.fixes.iter().map(|fix| format!("{} {}: {}", fix.verb(), fix.object, fix.description()));
        out += &list("Fixes", fixes);
        let changes = self.changes(false);
        out.extend((!changes.is_empty()).then(|| format!("<pre>{}</pre>\n", escape(&changes))));
        let ignored =
            self.ignored.iter().map(|it| format!("{} on {}: {}", it.finding.rule, it.finding.object, it.reason));
        out += &list("Ignored", ignored);
        out += &list("Not checked", self.gaps().iter().map(|(reason, checks)| format!("{reason}: {checks}")));
        out + "</main>\n</body>\n</html>\n"
    }
}

fn section(findings: &[&Finding]) -> String {
    let (rule, severity) = (findings[0].rule, findings[0].severity.as_str());
    let page = audit::rules::find(rule).map(|rule| rule.page()).unwrap_or_default();
    let mut paragraphs = page.split("\n\n").map(prose);
    let summary = paragraphs.next().unwrap_or_default();
    let explanation: String = paragraphs.map(|paragraph| format!("<p>{paragraph}</p>")).collect();
    let rows: String = findings.iter().map(|finding| row(finding)).collect();
    format!(
        "<details class=\"rule {severity}\"{}>\n<summary><span class=\"severity\">{severity}</span> <h2>{rule}</h2> \
         <span class=\"count\">{}</span> <span class=\"faint\">{summary}</span></summary>\n\
         <table><thead><tr><th scope=\"col\">Object</th><th scope=\"col\">Finding</th></tr></thead><tbody>\n{rows}</tbody></table>\n\
         <details class=\"why\"><summary>The harm and the fix</summary>{explanation}</details>\n</details>\n",
        if findings.len() <= OPEN_ROWS { " open" } else { "" },
        findings.len(),
    )
}

fn row(finding: &Finding) -> String {
    let aside = |text: String| format!("<div class=\"faint\">{}</div>", escape(&text));
    let details: String =
        finding.details.iter().map(|line| format!("<div class=\"detail\">{}</div>", escape(line))).collect();
    format!(
        "<tr><th scope=\"row\">{}{}</th><td>{}{details}{}</td></tr>\n",
        escape(&finding.object.to_string()),
        finding.place().map(aside).unwrap_or_default(),
        escape(&finding.message),
        finding.fix.as_ref().map(ToString::to_string).map(aside).unwrap_or_default(),
    )
}

fn list(title: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("<li>{}</li>\n", escape(&item))).collect();
    if items.is_empty() { items } else { format!("<section><h2>{title}</h2>\n<ul>\n{items}</ul></section>\n") }
}

/// The two kinds of Markdown that rules' pages use.
fn prose(markdown: &str) -> String {
    let wrap = |text: &str, mark: &str, tag: &str| -> String {
        let part =
            |(at, part): (usize, &str)| if at % 2 == 1 { format!("<{tag}>{part}</{tag}>") } else { part.to_owned() };
        text.split(mark).enumerate().map(part).collect()
    };
    wrap(&wrap(&escape(markdown.trim()), "**", "strong"), "`", "code")
}

/// For text between tags; users' text never goes in an attribute.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
