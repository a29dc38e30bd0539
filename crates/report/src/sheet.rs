//! A report of sentences, tables, charts and manifests, worded once for the terminal and Markdown. Manifests are never
//! indented or cut, since people apply them.

use anstyle::Style;

use crate::{markdown, text};

#[derive(Debug, Clone)]
pub(crate) enum Part {
    /// The answer in a word, and a sentence.
    Headline(Style, String, String),
    Heading(String),
    Sentence(String),
    List(Vec<String>),
    /// The first row is the header.
    Table(Vec<Vec<(Style, String)>>),
    /// Lines whose spacing counts.
    Chart(Vec<(Style, String)>),
    Yaml(String),
}

#[derive(Debug, Clone, Default)]
pub struct Sheet(pub(crate) Vec<Part>);

pub(crate) fn row<T: ToString>(cells: impl IntoIterator<Item = T>) -> Vec<(Style, String)> {
    cells.into_iter().map(|cell| (text::PLAIN, cell.to_string())).collect()
}

impl Sheet {
    pub(crate) fn add(&mut self, part: Part) {
        self.0.push(part);
    }

    /// Nothing, if there are no lines.
    pub(crate) fn list(&mut self, heading: &str, lines: Vec<String>) {
        if !lines.is_empty() {
            self.0.extend([Part::Heading(heading.to_owned()), Part::List(lines)]);
        }
    }

    /// Nothing, if there are no rows.
    pub(crate) fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<(Style, String)>>) {
        let header = header.iter().map(|title| (text::FAINT, (*title).to_owned())).collect();
        let rows: Vec<_> = [header].into_iter().chain(rows).collect();
        self.0.extend((rows.len() > 1).then_some(Part::Table(rows)));
    }

    pub fn text(&self) -> String {
        let show = |part: &Part| match part {
            Part::Headline(style, word, rest) => {
                format!("{}  {}\n", text::styled(style.bold(), word), text::inert(rest))
            }
            Part::Heading(title) => text::styled(text::STRONG, title),
            Part::Sentence(sentence) => text::inert(sentence) + "\n",
            Part::List(lines) => lines.iter().map(|line| format!("  {}\n", text::inert(line))).collect(),
            Part::Table(rows) => text::columns("  ", rows),
            Part::Chart(lines) => {
                lines.iter().map(|(style, line)| text::styled(*style, line.trim_end()) + "\n").collect()
            }
            Part::Yaml(yaml) => yaml.lines().map(|line| text::inert(line) + "\n").collect(),
        };
        self.0.iter().map(show).collect::<Vec<_>>().join("\n")
    }

    pub fn markdown(&self) -> String {
        let bare =
            |cells: &[(Style, String)]| cells.iter().map(|(_, cell)| cell.trim_end().to_owned()).collect::<Vec<_>>();
        let show = |part: &Part| match part {
            Part::Headline(_, word, rest) => format!("### {word}: {}\n", markdown::escape(rest)),
            Part::Heading(title) => format!("#### {}\n", markdown::escape(title)),
            Part::Sentence(sentence) => markdown::escape(sentence) + "\n",
            Part::List(lines) => lines.iter().map(|line| format!("- {}\n", markdown::escape(line))).collect(),
            Part::Table(rows) => {
                let header: Vec<_> = rows[0].iter().map(|(_, title)| title.as_str()).collect();
                markdown::table(&header, &rows[1..].iter().map(|cells| bare(cells)).collect::<Vec<_>>())
            }
            Part::Chart(lines) => markdown::code_block("text", &bare(lines).join("\n")),
            Part::Yaml(yaml) => markdown::code_block("yaml", yaml),
        };
        self.0.iter().map(show).collect::<Vec<_>>().join("\n")
    }
}
