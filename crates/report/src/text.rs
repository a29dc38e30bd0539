//! Terminal text: colours, columns, and users' text made inert.

use std::sync::OnceLock;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

static WIDTH: OnceLock<usize> = OnceLock::new();

/// Says how wide the terminal is. Without that, no sentence is broken, so that a log can be searched.
pub fn keep_within(width: usize) {
    WIDTH.get_or_init(|| width.max(40));
}

pub(crate) fn width() -> Option<usize> {
    WIDTH.get().copied()
}

/// The lines of a text that starts `used` columns in. A word that is too long stays whole, for it may be a path.
pub(crate) fn wrapped(text: &str, used: usize) -> Vec<String> {
    let Some(width) = width() else { return vec![text.to_owned()] };
    let options = textwrap::Options::new(width.saturating_sub(used).max(20)).subsequent_indent("  ").break_words(false);
    textwrap::wrap(&inert(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation))
        .into_iter()
        .map(String::from)
        .collect()
}

/// Breaks the widest cells over several rows, until [`columns`] needs no more than `room`.
pub(crate) fn narrowed(rows: Vec<Vec<(Style, String)>>, room: usize) -> Vec<Vec<(Style, String)>> {
    let width = |column: usize| rows.iter().filter_map(|row| Some(inert(&row.get(column)?.1).width())).max();
    let mut widths: Vec<usize> = (0..).map_while(width).collect();
    // The first column holds names, so it gives way last.
    for (first, least) in [(1, 28), (0, 10)] {
        while widths.iter().map(|width| width + 2).sum::<usize>() > room + 2 {
            let Some(widest) = widths.iter_mut().skip(first).filter(|width| **width > least).max() else { break };
            *widest -= 1;
        }
    }
    let mut all = Vec::new();
    for row in rows {
        let lines = |((_, text), width): (&(Style, String), &usize)| {
            let options = textwrap::Options::new(*width).word_splitter(textwrap::WordSplitter::NoHyphenation);
            textwrap::wrap(&inert(text), options).into_iter().map(String::from).collect::<Vec<_>>()
        };
        let cells: Vec<_> = row.iter().zip(&widths).map(lines).collect();
        for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            all.push(
                row.iter()
                    .zip(&cells)
                    .map(|((style, _), cell)| (*style, cell.get(line).cloned().unwrap_or_default()))
                    .collect(),
            );
        }
    }
    all
}

/// One line with its control characters spelt out, so that a name or message cannot drive the terminal.
pub fn inert(text: &str) -> String {
    if !text.contains(char::is_control) {
        return text.to_owned();
    }
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn styled(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", inert(text))
}

/// `1 pod`, `2 pods`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A length of time in its two largest units: `45s`, `3m 20s`, `2d 4h`.
pub fn span(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let parts = [(seconds / 86_400, "d"), (seconds / 3600 % 24, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s")];
    let largest = parts.iter().skip_while(|(count, _)| *count == 0).take(2).filter(|(count, _)| *count > 0);
    let shown: Vec<_> = largest.map(|(count, unit)| format!("{count}{unit}")).collect();
    if shown.is_empty() { "0s".to_owned() } else { shown.join(" ") }
}

/// Lines up rows of styled cells, each line after `indent`.
pub fn columns(indent: &str, rows: &[Vec<(Style, String)>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| Some(inert(&row.get(column)?.1).width())).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<(Style, String)>| {
        let cell = |((style, text), width): (&(Style, String), &usize)| match text.is_empty() {
            true => " ".repeat(width + 2),
            false => styled(*style, text) + &" ".repeat(width - inert(text).width() + 2),
        };
        format!("{indent}{}\n", row.iter().zip(&widths).map(cell).collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// Without the colours that [`styled`] gave it.
pub fn unstyled(text: &str) -> String {
    let mut parts = text.split('\x1b');
    let first = parts.next().into_iter();
    first.chain(parts.map(|part| part.split_once('m').map_or(part, |(_, rest)| rest))).collect()
}
