//! An audit in a terminal.

use std::fmt::Write;

use super::wire::{Attempt, Fate, Finding, Report, Severity};
use crate::text::{self, BAD, FAINT, GOOD, PLAIN, STRONG, WARN, inert, styled};

/// The most lines of findings that are printed in full unasked.
const SCREENFUL: usize = 50;

impl Report {
    /// Past a screenful it summarises, unless `all` are asked for.
    pub fn text(&self, all: bool) -> String {
        let mut out = String::new();
        let mut is_summary = false;
        for (at, finding) in self.ranked().into_iter().enumerate() {
            write_finding(&mut out, finding);
            if !all && at > 0 && out.lines().count() > SCREENFUL {
                (out, is_summary) = (self.summary(), true);
                break;
            }
        }
        for section in [self.changes(true), self.fixes_text()].into_iter().filter(|section| !section.is_empty()) {
            out += &(section + "\n");
        }
        if !self.not_checked.is_empty() {
            out += &format!("{}\n", styled(STRONG, "Not checked"));
            out.extend(
                self.gaps().iter().map(|(reason, checks)| format!("  {}: {}\n", inert(reason), styled(FAINT, checks))),
            );
            out.push('\n');
        }
        let style = self.findings.iter().map(|finding| finding.severity).min().map_or(GOOD, Severity::style);
        out += &format!("{}\n", styled(style, &(self.headline() + ".")));
        out.extend(self.held_back().map(|line| line + "\n"));
        let safe =
            self.findings.iter().filter(|finding| finding.fix.as_ref().is_some_and(|fix| fix.risk.is_none())).count();
        if safe > 0 && self.fixes.is_empty() {
            let has_files = self.findings.iter().any(|finding| finding.location.is_some());
            let edits = if has_files { ", and --fix edits your files" } else { "" };
            out += &format!("{safe} can be fixed: --diff shows how{edits}.\n");
        }
        if is_summary {
            out += "--all lists every finding; --rule and -n narrow the audit.\n";
        }
        if !self.findings.is_empty() {
            out += &format!("{}\n", styled(FAINT, "`plimsoll audit --explain RULE` gives the harm and the fix."));
        }
        out
    }

    /// The diffs and patches. For a file or a pipe, they are left byte for byte, so that `patch` takes them.
    pub fn changes(&self, for_terminal: bool) -> String {
        let diffs = self.diffs.iter().map(|file| file.diff.clone());
        let all: String = diffs.chain(self.patches.iter().map(|patch| patch.shown())).collect();
        let line = |line: &str| {
            let style = match line.as_bytes() {
                [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', b' ', ..] => STRONG,
                [b'+', ..] => GOOD,
                [b'-', ..] => BAD,
                [b'@', ..] => FAINT,
                _ => PLAIN,
            };
            styled(style, line) + "\n"
        };
        if for_terminal { all.lines().map(line).collect() } else { all }
    }

    /// A line for each fix, with what became of it.
    pub fn fixes_text(&self) -> String {
        let row = |fix: &Attempt| {
            let style = if fix.outcome == Fate::Skipped { WARN } else { GOOD };
            vec![
                (style, fix.verb().to_owned()),
                (PLAIN, fix.object.to_string()),
                (FAINT, fix.rule.to_owned()),
                (PLAIN, fix.description()),
            ]
        };
        text::columns("", &self.fixes.iter().map(row).collect::<Vec<_>>())
    }
}

fn write_finding(out: &mut String, finding: &Finding) {
    let title = styled(finding.severity.style(), &finding.tag());
    let _ = writeln!(out, "{title} {}\n  {}", styled(STRONG, &finding.object.to_string()), inert(&finding.message));
    out.extend(finding.details.iter().map(|line| format!("    {}\n", inert(line))));
    if let Some(place) = finding.place() {
        let _ = writeln!(out, "  {} {}", styled(FAINT, "-->"), inert(&place));
    }
    if let Some(line) = &finding.excerpt {
        let _ = writeln!(out, "   {} {}", styled(FAINT, "|"), inert(line.trim()));
    }
    for line in finding.fix.iter().map(ToString::to_string).chain(finding.change_in()) {
        let _ = writeln!(out, "  {}", styled(FAINT, &line));
    }
    out.push('\n');
}
