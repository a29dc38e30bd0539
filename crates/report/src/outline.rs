//! Findings as headed, indented lines: worded once, then shown in a terminal, in Markdown or on a page.

use anstyle::Style;
use serde::Serialize;

use crate::{markdown, text};

/// How wide a table may be where there is no terminal to ask.
const LOG_WIDTH: usize = 140;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    Faint,
    Good,
    Warn,
    Bad,
}

impl Tone {
    pub fn style(self) -> Style {
        match self {
            Self::Plain => text::PLAIN,
            Self::Faint => text::FAINT,
            Self::Good => text::GOOD,
            Self::Warn => text::WARN,
            Self::Bad => text::BAD,
        }
    }
}

/// A whole answer, the most important part first.
#[derive(Debug, Clone, Serialize)]
pub struct Outline {
    pub tone: Tone,
    /// The answer in a word: `STALLS`.
    pub word: String,
    pub sentence: String,
    /// How old the snapshot is. A terminal has had that on standard error.
    pub age: Option<String>,
    pub table: Option<Table>,
    pub findings: Vec<Block>,
    /// What few readers need: folded away where that can be done.
    pub background: Vec<Block>,
}

impl Outline {
    pub fn new(tone: Tone, word: impl Into<String>, sentence: String) -> Self {
        Self { tone, word: word.into(), sentence, age: None, table: None, findings: Vec::new(), background: Vec::new() }
    }

    #[must_use]
    pub fn aged(self, age: Option<String>) -> Self {
        Self { age, ..self }
    }

    /// Without the background.
    #[must_use]
    pub fn brief(self) -> Self {
        Self { background: Vec::new(), ..self }
    }

    pub fn text(&self) -> String {
        let mut out = format!(
            "{}  {}\n",
            text::styled(self.tone.style().bold(), &self.word),
            prose(&self.sentence, self.word.len() + 2)
        );
        out.extend(self.table.iter().map(|table| format!("\n{}", table.text())));
        out.extend(self.findings.iter().chain(&self.background).map(Block::text));
        out
    }

    /// Bounded in size, so that it fits in a pull-request comment.
    pub fn markdown(&self) -> String {
        let mut parts = vec![format!("### {}: {}\n", self.word, markdown::escape(&self.sentence))];
        parts.extend(self.age.iter().map(|age| format!("\n{age}\n")));
        parts.extend(self.table.iter().map(|table| format!("\n{}", table.markdown())));
        parts.extend(self.findings.iter().map(Block::markdown));
        parts.extend(self.background.iter().map(|block| {
            // Markdown's escapes mean nothing inside an HTML tag.
            let title = text::inert(&block.title).replace('&', "&amp;").replace('<', "&lt;").replace('@', "@&#8203;");
            format!("\n<details><summary>{title}</summary>\n\n{}\n</details>\n", block.markdown_body())
        }));
        comment(parts)
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Row>,
    /// Whether the cells explain themselves, so that a terminal needs no header.
    #[serde(skip)]
    pub bare: bool,
}

/// The second cell is the row's result, and takes its tone.
#[derive(Debug, Clone, Serialize)]
pub struct Row {
    pub tone: Tone,
    pub cells: Vec<String>,
}

impl Table {
    /// `None` when there are no rows.
    pub fn of(header: &[&str], rows: Vec<Row>) -> Option<Self> {
        let header = header.iter().map(|&title| title.to_owned()).collect();
        (!rows.is_empty()).then_some(Self { header, rows, bare: false })
    }

    #[must_use]
    pub fn bare(self) -> Self {
        Self { bare: true, ..self }
    }

    fn text(&self) -> String {
        let header = (!self.bare).then(|| self.header.iter().map(|title| (text::FAINT, title.clone())).collect());
        let cells = |row: &Row| {
            let style = |column| if column == 1 { row.tone.style() } else { text::PLAIN };
            row.cells.iter().enumerate().map(|(column, cell)| (style(column), cell.clone())).collect()
        };
        let rows: Vec<_> = header.into_iter().chain(self.rows.iter().map(cells)).collect();
        // Without a terminal, a table with a header may be read by a script.
        match text::width().or(self.bare.then_some(LOG_WIDTH)) {
            Some(width) => text::columns("  ", &text::narrowed(rows, width - 2)),
            None => text::columns("  ", &rows),
        }
    }

    /// A long table keeps its worst rows.
    fn markdown(&self) -> String {
        const MOST_ROWS: usize = 100;
        let mut rows: Vec<_> = self.rows.iter().collect();
        if rows.len() > MOST_ROWS {
            rows.sort_by_key(|row| [Tone::Bad, Tone::Warn, Tone::Good].map(|tone| row.tone != tone));
        }
        let mut cells: Vec<_> = rows.iter().take(MOST_ROWS).map(|row| row.cells.clone()).collect();
        cells.extend((rows.len() > MOST_ROWS).then(|| vec![format!("and {} more", rows.len() - MOST_ROWS)]));
        markdown::table(&self.header.iter().map(String::as_str).collect::<Vec<_>>(), &cells)
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Block {
    pub tone: Tone,
    pub title: String,
    /// What follows the title on its line; may be empty.
    pub lead: String,
    /// Comes before the lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<Table>,
    pub lines: Vec<Line>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Line {
    pub depth: usize,
    pub tone: Tone,
    pub text: String,
    /// Its spacing counts: configuration to copy, or, in a block of nothing else, a diff.
    pub verbatim: bool,
}

impl Block {
    pub fn new(tone: Tone, title: impl Into<String>, lead: impl Into<String>) -> Self {
        Self { tone, title: title.into(), lead: lead.into(), table: None, lines: Vec::new() }
    }

    pub fn line(&mut self, depth: usize, text: impl AsRef<str>) {
        self.toned(depth, Tone::Plain, text);
    }

    /// Lines after the first are kept as they are written.
    pub fn toned(&mut self, depth: usize, tone: Tone, text: impl AsRef<str>) {
        let lines = text.as_ref().lines().enumerate();
        self.lines.extend(lines.map(|(at, line)| Line { depth, tone, text: line.to_owned(), verbatim: at > 0 }));
    }

    pub fn place(&mut self, depth: usize, location: Option<&crate::json::Location>) {
        if let Some(crate::json::Location { file, line, column }) = location {
            self.toned(depth, Tone::Faint, format!("--> {file}:{line}:{column}"));
        }
    }

    /// Adds the first `most` items, and says how many are left.
    pub fn some<T>(&mut self, depth: usize, items: &[T], most: usize, mut add: impl FnMut(&mut Self, &T)) {
        for item in items.iter().take(most) {
            add(self, item);
        }
        self.left_out(depth, items.len().saturating_sub(most));
    }

    pub fn left_out(&mut self, depth: usize, number: usize) {
        if number > 0 {
            self.toned(depth, Tone::Faint, format!("and {number} more (-o json has all)"));
        }
    }

    /// Itself, if it has any lines.
    pub fn filled(self) -> Option<Self> {
        (!self.lines.is_empty()).then_some(self)
    }

    pub fn text(&self) -> String {
        let title = text::styled(self.tone.style().bold(), &format!("{}:", self.title));
        let head = format!("\n{}\n", format!("{title} {}", prose(&self.lead, self.title.len() + 2)).trim_end());
        let line = |line: &Line| {
            let indent = "  ".repeat(line.depth + 1);
            let parts = if line.verbatim { vec![line.text.clone()] } else { text::wrapped(&line.text, indent.len()) };
            parts.iter().map(|part| format!("{indent}{}\n", text::styled(line.tone.style(), part))).collect::<String>()
        };
        head + &self.table.as_ref().map(Table::text).unwrap_or_default()
            + &self.lines.iter().map(line).collect::<String>()
    }

    pub fn markdown(&self) -> String {
        let head = format!("**{}:** {}", markdown::escape(&self.title), markdown::escape(&self.lead));
        format!("\n{}\n\n{}", head.trim_end(), self.markdown_body())
    }

    fn markdown_body(&self) -> String {
        let mut out = String::new();
        out.extend(self.table.iter().map(|table| table.markdown() + "\n"));
        let mut in_list = false;
        for run in self.lines.chunk_by(|a, b| a.verbatim && b.verbatim) {
            let indent = "  ".repeat(run[0].depth);
            if run[0].verbatim {
                let code: Vec<_> = run.iter().map(|line| line.text.as_str()).collect();
                let block = markdown::code_block(if in_list { "" } else { "diff" }, &code.join("\n"));
                let indent = if in_list { indent + "  " } else { indent };
                out.extend(block.lines().map(|line| format!("{indent}{line}\n")));
            } else {
                in_list = true;
                out += &format!("{indent}- {}\n", markdown::escape(run[0].text.trim_start_matches("--> ")));
            }
        }
        out
    }
}

fn prose(sentence: &str, used: usize) -> String {
    text::wrapped(&text::inert(sentence), used).join("\n")
}

/// `a, b, c and 4 more`.
pub fn listed(items: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// Joins Markdown parts, the most important first, into what fits in a pull-request comment.
fn comment(parts: impl IntoIterator<Item = String>) -> String {
    // GitHub refuses more than 65,536 characters; the rest is left for what a pipeline adds.
    const MOST_BYTES: usize = 60_000;
    let (mut out, mut left_out) = (String::new(), 0);
    for part in parts {
        if out.len() + part.len() <= MOST_BYTES {
            out += &part;
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        out += &format!("\n{} left out for length; `-o json` has everything.\n", text::count(left_out, "section"));
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_drops_whole_sections_and_says_so() {
        let joined = comment(["head\n".to_owned(), "x".repeat(70_000), "tail\n".to_owned()]);
        assert_eq!(joined, "head\ntail\n\n1 section left out for length; `-o json` has everything.\n");
    }

    #[test]
    fn later_lines_of_a_message_are_code_in_markdown() {
        let mut block = Block::new(Tone::Warn, "<web>", "");
        block.line(0, "declare the pool:\n[[pool]]\nfixed = true");
        let expected = "\n**&lt;web&gt;:**\n\n- declare the pool:\n  ```\n  [[pool]]\n  fixed = true\n  ```\n";
        assert_eq!(block.markdown(), expected);
    }
}
