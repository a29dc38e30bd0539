//! New values, written as the text around them is.

use objects::source::Span;
use serde_json::Value;

#[derive(Debug, Clone, Copy)]
pub struct Style {
    pub newline: &'static str,
    /// How far a mapping is indented under its key, and a list's dashes.
    pub step: usize,
    pub list_step: usize,
    pub is_json: bool,
}

/// The number of characters between the start of its line and `offset`.
pub fn column(text: &str, offset: usize) -> usize {
    text[line_start(text, offset)..offset].trim_start_matches('\u{feff}').chars().count()
}

pub fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1)
}

pub fn line_end(text: &str, offset: usize) -> usize {
    text[offset..].find(['\n', '\r']).map_or(text.len(), |at| offset + at)
}

impl Style {
    pub fn of(text: &str, root: &Span) -> Self {
        let after = &text[line_end(text, root.value.start)..];
        let newline = ["\r\n", "\r"].into_iter().find(|end| after.starts_with(end)).unwrap_or("\n");
        let step = indentation(text, root, false).filter(|step| *step > 0).unwrap_or(2);
        let is_json = root.flow && root.children.first().is_some_and(|first| text[first.start()..].starts_with('"'));
        Self { newline, step, list_step: indentation(text, root, true).unwrap_or(step), is_json }
    }

    /// A line break, and the spaces up to a column.
    pub fn line(&self, column: usize) -> String {
        format!("{}{}", self.newline, " ".repeat(column))
    }

    /// What follows the colon of a block mapping's key that stands in `column`.
    pub fn after_key(&self, value: &Value, column: usize) -> String {
        match value {
            _ if !is_block(value) => format!(" {}", self.inline(value)),
            Value::Array(_) => self.line(column + self.list_step) + &self.block(value, column + self.list_step),
            _ => self.line(column + self.step) + &self.block(value, column + self.step),
        }
    }

    /// A value whose first character goes in `column`.
    pub fn block(&self, value: &Value, column: usize) -> String {
        let lines: Vec<_> = match value {
            _ if !is_block(value) => vec![self.inline(value)],
            Value::Array(items) => items.iter().map(|item| format!("- {}", self.block(item, column + 2))).collect(),
            _ => entries(value)
                .map(|(key, value)| format!("{}:{}", self.text(key), self.after_key(value, column)))
                .collect(),
        };
        lines.join(&self.line(column))
    }

    /// A value inside brackets. JSON that has a line to each entry, starting in `column`, goes on so.
    pub fn flow(&self, value: &Value, column: Option<usize>) -> String {
        let Some(column) = column.filter(|_| self.is_json) else { return self.inline(value) };
        let indent = |line: &str| {
            let content = line.trim_start();
            " ".repeat((line.len() - content.len()) / 2 * self.step) + content
        };
        format!("{value:#}").lines().map(indent).collect::<Vec<_>>().join(&self.line(column))
    }

    pub fn inline(&self, value: &Value) -> String {
        let joined = |parts: Vec<String>| parts.join(", ");
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => format!("[{}]", joined(items.iter().map(|item| self.inline(item)).collect())),
            Value::Object(_) => {
                let entry = |(key, value): (&String, &Value)| format!("{}: {}", self.text(key), self.inline(value));
                format!("{{{}}}", joined(entries(value).map(entry).collect()))
            }
            _ => value.to_string(),
        }
    }

    /// Unquoted where YAML 1.1 reads that back as the same text.
    pub fn text(&self, text: &str) -> String {
        let is_simple = text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        let reads_back = || objects::manifest::parse_values("", text.as_bytes()).is_ok_and(|read| read == [text]);
        if !self.is_json && is_simple && reads_back() { text.to_owned() } else { Value::from(text).to_string() }
    }
}

pub fn is_block(value: &Value) -> bool {
    entries(value).next().is_some() || value.as_array().is_some_and(|items| !items.is_empty())
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// How far the first list, or the first mapping, that starts on a line of its own stands in from its key.
fn indentation(text: &str, span: &Span, of_list: bool) -> Option<usize> {
    span.children.iter().filter(|child| !child.shared).find_map(|child| {
        let first = child.children.first()?;
        let start = if child.flow { first.start() } else { child.value.start };
        let is_below = child.key.is_some() && line_start(text, start) > child.start();
        let own = (is_below && first.key.is_none() == of_list)
            .then(|| column(text, start).checked_sub(column(text, child.start())));
        own.flatten().or_else(|| indentation(text, child, of_list))
    })
}
