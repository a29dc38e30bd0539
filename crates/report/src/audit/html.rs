//! An audit as one page, with no request. It is whole without its script, which only filters it.

use std::collections::BTreeSet;

use super::sections::{Chart, Sections};
use super::wire::{Finding, Report, Severity};
use crate::html::{AUDIT_SCRIPT, BASE_STYLE, script_source};

const STYLE: &str = include_str!("page.css");
/// A longer list starts folded.
const OPEN_ROWS: usize = 20;

impl Report {
    pub fn html(&self) -> String {
        let headline = self.headline();
        let (source, time) = (script_source(AUDIT_SCRIPT), self.time.strftime("%Y-%m-%d %H:%M UTC"));
        let mut out = format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {source}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<link rel=\"icon\" href=\"data:,\">\n\
             <title>plimsoll audit: {headline}</title>\n<style>\n{BASE_STYLE}{STYLE}</style>\n</head>\n<body>\n\
             <header><p class=\"faint\">plimsoll audit · as of {time}</p><h1>{headline}</h1>\n"
        );
        out.extend(self.held_back().map(|line| format!("<p class=\"faint\">{}</p>\n", escape(&line))));
        if !self.findings.is_empty() {
            out += &self.filters();
        }
        out += "</header>\n<main>\n";
        let Sections { pressing, charts, advice } = self.sections();
        out.extend(pressing.iter().map(|findings| section(findings)));
        out.extend(charts.iter().map(of_chart));
        out.extend(advice.iter().map(|findings| section(findings)));
        let fixes = self.fixes.iter().map(|fix| format!("{} {}: {}", fix.verb(), fix.object, fix.description()));
        out += &list("Fixes", fixes);
        let changes = self.changes(false);
        out.extend((!changes.is_empty()).then(|| format!("<pre>{}</pre>\n", escape(&changes))));
        let ignored =
            self.ignored.iter().map(|it| format!("{} on {}: {}", it.finding.rule, it.finding.object, it.reason));
        out += &list("Ignored", ignored);
        out += &list("Not checked", self.gaps().iter().map(|(reason, checks)| format!("{reason}: {checks}")));
        out + &format!("</main>\n<script>{AUDIT_SCRIPT}</script>\n</body>\n</html>\n")
    }

    fn filters(&self) -> String {
        let check = |severity: Severity| {
            format!("<label><input type=\"checkbox\" id=\"{0}\" checked> {0}</label>", severity.as_str())
        };
        let severities = [Severity::Error, Severity::Warning, Severity::Advice].map(check).concat();
        let namespaces: BTreeSet<_> = self.findings.iter().map(namespace).collect();
        let options: String = namespaces.into_iter().map(|name| format!("<option>{}</option>", escape(name))).collect();
        format!(
            "<div class=\"filters\" hidden>\n\
             <input type=\"search\" placeholder=\"Find an object, rule or owner\" aria-label=\"Find an object, rule or owner\">\n\
             <select aria-label=\"Namespace\"><option value=\"\">All namespaces</option>{options}</select>\n\
             {severities}\n<output class=\"faint\" aria-live=\"polite\"></output>\n</div>\n"
        )
    }
}

fn namespace(finding: &Finding) -> &'static str {
    if finding.object.namespace.is_empty() { "(cluster-wide)" } else { finding.object.namespace }
}

fn of_chart(chart: &Chart<'_>) -> String {
    let rules: String = chart.groups().iter().map(|findings| section(findings)).collect();
    format!(
        "<details class=\"chart\">\n<summary><h2>{}</h2> <span class=\"faint\">in {}</span></summary>\n{rules}</details>\n",
        escape(&chart.title()),
        escape(&chart.owners()),
    )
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
         <div class=\"why\">{explanation}</div>\n\
         <table class=\"stacks\"><thead><tr class=\"head\"><th scope=\"col\">Object</th><th scope=\"col\">Finding</th></tr></thead><tbody>\n{rows}</tbody></table>\n\
         </details>\n",
        if findings.len() <= OPEN_ROWS { " open" } else { "" },
        findings.len(),
    )
}

fn row(finding: &Finding) -> String {
    let aside = |text: String| format!("<div class=\"faint\">{}</div>", escape(&text));
    let details: String =
        finding.details.iter().map(|line| format!("<div class=\"detail\">{}</div>", escape(line))).collect();
    format!(
        "<tr data-namespace=\"{}\"><th scope=\"row\">{}{}</th><td>{}{details}{}{}</td></tr>\n",
        escape(namespace(finding)),
        escape(&finding.object.to_string()),
        finding.place().map(aside).unwrap_or_default(),
        escape(&finding.message),
        finding.fix.as_ref().map(ToString::to_string).map(aside).unwrap_or_default(),
        finding.change_in().map(aside).unwrap_or_default(),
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

/// For text between tags, or in an attribute's double quotes.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
