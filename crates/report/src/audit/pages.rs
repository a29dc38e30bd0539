//! The rules' pages: `--explain`, `--list-rules` and `docs/rules.md`.

use audit::rules::{FAMILIES, Rule};
use schemars::JsonSchema;
use serde::Serialize;

use super::wire::Severity;
use crate::json::Wire;
use crate::text::{self, FAINT, PLAIN, STRONG};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Pages {
    rules: Vec<Page>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Page {
    id: &'static str,
    /// The gravest that its findings are by default.
    severity: Severity,
    needs_cluster: bool,
    summary: String,
    /// In Markdown: the summary, the harm and the fix.
    page: String,
}

impl Wire for Pages {
    const NAME: &'static str = "audit-rules";
}

impl Pages {
    pub fn of<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Self {
        let page = |rule: &Rule| Page {
            id: rule.id,
            severity: rule.severity.into(),
            needs_cluster: rule.needs_cluster(),
            summary: rule.summary(),
            page: rule.page(),
        };
        Self { rules: rules.into_iter().map(page).collect() }
    }

    /// One rule in full, or a line for each of several.
    pub fn text(&self) -> String {
        if let [page] = &self.rules[..] {
            return format!("{} ({})\n\n{}", text::styled(STRONG, page.id), page.traits(), plain(&page.page));
        }
        let row = |page: &Page| {
            vec![
                (STRONG, page.id.to_owned()),
                (FAINT, page.severity.as_str().to_owned()),
                (PLAIN, plain(&page.summary)),
            ]
        };
        text::columns("", &self.rules.iter().map(row).collect::<Vec<_>>())
    }

    pub fn markdown(&self) -> String {
        let section = |page: &Page| format!("### {}\n\n*{}*\n\n{}", page.id, page.traits(), page.page);
        self.rules.iter().map(section).collect::<Vec<_>>().join("\n")
    }
}

impl Page {
    fn traits(&self) -> String {
        format!("{}{}", self.severity.as_str(), if self.needs_cluster { ", needs a cluster" } else { "" })
    }
}

pub(super) fn plain(markdown: &str) -> String {
    markdown.replace("**", "")
}

/// All of `docs/rules.md`.
pub fn manual() -> String {
    let mut out = "# Audit rules\n\n\
        <!-- Written from the rules' doc comments by `UPDATE_SCHEMAS=1 cargo test -p plimsoll-report`. -->\n\n\
        `plimsoll audit --explain ID` shows each of these pages. [Auditing](audit.md) says how to run the rules, change\n\
        their severity and ignore a finding. A rule's severity is the gravest that it gives; its page names milder cases.\n\n\
        | Family | Rules |\n| --- | --- |\n"
        .to_owned();
    for (family, rules) in FAMILIES {
        let links: Vec<_> = rules.iter().map(|rule| format!("[{0}](#{0})", rule.id)).collect();
        out += &format!("| {family} | {} |\n", links.join(", "));
    }
    out.extend(FAMILIES.iter().map(|(family, rules)| format!("\n## {family}\n\n{}", Pages::of(*rules).markdown())));
    out
}
