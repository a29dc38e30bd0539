//! Turns an edit into a change of text that leaves all the rest as it is written.

use std::ops::Range;

use objects::source::{Span, Step};
use objects::{Document, FieldPath};
use serde_json::Value;

use super::render::{Style, column, is_block, line_end, line_start};
use crate::finding::Edit;

pub type Splice = (Range<usize>, String);

const SHARED: &str = "the field is shared through a YAML anchor, so an edit would change other places too";
pub const UNEXPECTED: &str = "the way that this YAML is written is not one that can be edited safely";

/// `after` is the document's value once the edit is made. The caller checks that the new text reads back as that.
pub fn splice(text: &str, document: &Document, edit: &Edit, after: &Value) -> Result<Splice, &'static str> {
    let (source, field) = (&document.source, edit.field());
    let (span, depth) = source.nearest(field).ok_or(UNEXPECTED)?;
    let up_to = |depth: usize| FieldPath(field.0[..depth].to_vec());
    let parent = source.span(&up_to(depth.saturating_sub(1))).ok_or(UNEXPECTED)?;
    if span.shared {
        return Err(SHARED);
    }
    let writer = Writer { text, style: Style::of(text, source.span(&FieldPath::default()).ok_or(UNEXPECTED)?) };
    let new = |depth: usize| up_to(depth).get(after).ok_or(UNEXPECTED);
    match (edit, field.0.get(depth)) {
        (Edit::Remove(_), None) => writer.remove(span, parent).ok_or(UNEXPECTED),
        (Edit::Append(_, item), None) if !span.children.is_empty() => {
            item.value().and_then(|item| writer.add(span, None, &item)).ok_or(UNEXPECTED)
        }
        (_, Some(Step::Key(key))) if !span.children.is_empty() => {
            writer.add(span, Some(key), new(depth + 1)?).ok_or(UNEXPECTED)
        }
        _ => writer.replace(span, parent, new(depth)?).ok_or(UNEXPECTED),
    }
}

struct Writer<'a> {
    text: &'a str,
    style: Style,
}

impl Writer<'_> {
    /// Where a value's last character ends. A block scalar's span takes in the line breaks after it.
    fn end(&self, span: &Span) -> usize {
        self.text[..span.value.end].trim_end().len().max(span.key.as_ref().map_or(0, |(_, key)| key.end))
    }

    /// The column of something that is the first thing on its line.
    fn own_line(&self, offset: usize) -> Option<usize> {
        self.text[line_start(self.text, offset)..offset].trim().is_empty().then(|| column(self.text, offset))
    }

    /// Adds an entry to a mapping, or with no key, an item to a list.
    fn add(&self, collection: &Span, key: Option<&str>, value: &Value) -> Option<Splice> {
        let Self { text, style } = self;
        if collection.flow {
            let last = collection.children.last()?;
            let own_line = self.own_line(last.start());
            let gap = own_line.map_or(" ".to_owned(), |column| style.line(column));
            let key = key.map_or(String::new(), |key| format!("{}: ", style.text(key)));
            return Some((last.value.end..last.value.end, format!(",{gap}{key}{}", style.flow(value, own_line))));
        }
        let indent = column(text, collection.value.start);
        let entry = match key {
            Some(key) => format!("{}:{}", style.text(key), style.after_key(value, indent)),
            None => format!("- {}", style.block(value, indent + 2)),
        };
        let at = self.after_inner_comments(line_end(text, self.end(collection)), indent);
        Some((at..at, style.line(indent) + &entry))
    }

    /// Passes the comment lines that are indented further than `indent`: they belong to the value above.
    fn after_inner_comments(&self, mut at: usize, indent: usize) -> usize {
        loop {
            let next = self.text.len() - self.text[at..].trim_start().len();
            if !self.text[next..].starts_with('#') || column(self.text, next) <= indent {
                return at;
            }
            at = line_end(self.text, next);
        }
    }

    fn replace(&self, span: &Span, parent: &Span, value: &Value) -> Option<Splice> {
        let Self { text, style } = self;
        if parent.flow || span.flow && !span.children.is_empty() {
            return Some((span.value.clone(), style.flow(value, self.own_line(span.start()))));
        }
        if !span.children.is_empty() {
            return Some((span.value.start..self.end(span), style.block(value, column(text, span.value.start))));
        }
        let key = &span.key.as_ref()?.1;
        let after_colon = key.end + text[key.end..].find(':')? + 1;
        let is_absent = text.get(span.value.clone()).is_none_or(|written| matches!(written.trim(), "" | ":"));
        let end = if is_absent { after_colon } else { self.end(span) };
        let written = style.after_key(value, column(text, key.start));
        if !is_block(value) {
            return Some((after_colon..end, written));
        }
        // A comment after `{}` or `null` stays on the key's line.
        let rest = end..line_end(text, end);
        Some((after_colon..rest.end, format!("{}{written}", &text[rest])))
    }

    fn remove(&self, span: &Span, parent: &Span) -> Option<Splice> {
        let (text, start, end) = (self.text, span.start(), self.end(span));
        let at = parent.children.iter().position(|child| std::ptr::eq(child, span))?;
        let rest = &text[end..line_end(text, end)];
        let range = match (parent.children.get(at + 1), at.checked_sub(1).map(|before| &parent.children[before])) {
            _ if !parent.flow && rest.contains('#') => start..end + rest.find('#')?,
            _ if !parent.flow && self.own_line(start).is_some() => {
                let above = &text[..line_start(text, start)];
                let line_break = if above.ends_with("\r\n") { 2 } else { 1 };
                above.len().checked_sub(line_break)?..end + rest.len()
            }
            (Some(next), _) => start..next.start(),
            (None, Some(previous)) => previous.value.end..end,
            (None, None) => start..end,
        };
        Some((range, String::new()))
    }
}
