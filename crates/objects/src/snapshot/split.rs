//! Finds the items of a JSON list in a stream of bytes, without parsing them.

use std::ops::Range;

use super::position::{Excerpt, Position};
use crate::manifest::limits::NESTING;

/// The length of the object or array that `bytes` starts with, or `None` when it does not end there.
fn container_length(bytes: &[u8], offset: usize) -> Option<Result<usize, Unexpected>> {
    let (mut depth, mut at) = (0usize, 0);
    while let Some(byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => at += string_rest(&bytes[at..])?,
            b'{' | b'[' if depth > NESTING => return Some(Err(Unexpected::Depth(offset + at - 1))),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return Some(Ok(at)),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The length up to and with the closing quote. Strings are short, so a word at a time beats a vector search.
fn string_rest(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let marks = |word: u64, byte: u8| {
        let other = word ^ (ONES * u64::from(byte));
        other.wrapping_sub(ONES) & !other & (ONES << 7)
    };
    let mut at = 0;
    loop {
        if let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk).copied().map(u64::from_le_bytes) {
            let found = marks(word, b'"') | marks(word, b'\\');
            at += found.trailing_zeros() as usize / 8;
            if found == 0 {
                continue;
            }
        }
        match bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    BetweenDocuments,
    InDocument,
    InItems,
}

/// What [`Splitter::split`] found, in order.
#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    Item(Range<usize>),
    /// A top-level document with its `items` emptied.
    Document(Excerpt),
}

/// At an offset: a byte that cannot stand there, or one bracket too many.
#[derive(Debug, PartialEq, Eq)]
pub enum Unexpected {
    Byte(usize),
    Depth(usize),
}

#[derive(Debug, Default)]
pub struct Splitter {
    place: Place,
    /// The current document so far, less its items.
    shell: Excerpt,
}

impl Splitter {
    /// Takes the whole pieces at the start of `bytes`, which begin at `start`. Returns them with how many bytes they used.
    pub fn split(&mut self, bytes: &[u8], start: Position) -> Result<(Vec<Piece>, usize), Unexpected> {
        let (mut pieces, mut at) = (Vec::new(), 0);
        let mut counted = (0, start);
        while let Some(&byte) = bytes.get(at) {
            let rest = &bytes[at..];
            let length = match (self.place, byte) {
                (Place::InItems | Place::BetweenDocuments, b' ' | b'\n' | b'\r' | b'\t') | (Place::InItems, b',') => {
                    Some(1)
                }
                (Place::BetweenDocuments, b'{') | (Place::InItems, b']') => {
                    counted = (at, counted.1.after(&bytes[counted.0..at]));
                    self.shell.resume_at(counted.1);
                    self.enter(Place::InDocument, byte)
                }
                (Place::InDocument, b'[') if self.is_at_items() => self.enter(Place::InItems, byte),
                (Place::InItems, b'{') => {
                    container_length(rest, at).transpose()?.inspect(|length| pieces.push(Piece::Item(at..at + length)))
                }
                (Place::InDocument, b'}') => {
                    self.enter(Place::BetweenDocuments, byte);
                    pieces.push(Piece::Document(std::mem::take(&mut self.shell)));
                    Some(1)
                }
                (Place::InDocument, _) => match byte {
                    b'{' | b'[' => container_length(rest, at).transpose()?,
                    b'"' => string_rest(&rest[1..]).map(|length| length + 1),
                    _ => Some(1),
                }
                .inspect(|length| self.shell.text.extend_from_slice(&rest[..*length])),
                _ => return Err(Unexpected::Byte(at)),
            };
            let Some(length) = length else { break };
            at += length;
        }
        Ok((pieces, at))
    }

    pub fn is_between_documents(&self) -> bool {
        self.place == Place::BetweenDocuments
    }

    /// The current document's text before its items.
    pub fn shell(&self) -> &[u8] {
        &self.shell.text
    }

    fn is_at_items(&self) -> bool {
        let key = self.shell.text.trim_ascii_end().strip_suffix(b":");
        key.is_some_and(|key| key.trim_ascii_end().ends_with(b"\"items\""))
    }

    fn enter(&mut self, place: Place, byte: u8) -> Option<usize> {
        self.place = place;
        self.shell.text.push(byte);
        Some(1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Value, json};

    use super::*;

    fn awkward_value() -> impl Strategy<Value = Value> {
        let text = || r#"[a{}\[\]"\\;é]{0,6}|[a{}\[\]]{0,20}"#;
        text().prop_map(Value::from).prop_recursive(6, 60, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn a_container_ends_where_its_text_does(value in awkward_value()) {
            let text = json!({"a": value}).to_string();
            let followed = format!("{text},{text}]}}");
            prop_assert_eq!(container_length(followed.as_bytes(), 0), Some(Ok(text.len())));
            for cut in 0..text.len() {
                prop_assert_eq!(container_length(&text.as_bytes()[..cut], 0), None);
            }
        }
    }

    #[test]
    fn finds_the_same_pieces_wherever_the_stream_is_cut() {
        let text = br#"{"kind":"List", "items" : [ {"a":"}\"\\","long":"0123456789\"abcdef"} , {"b":[{}]} ],"z":{"items":[1]}} {"c":1}"#;
        for cut in 0..text.len() {
            let (mut splitter, mut found, mut start) = (Splitter::default(), Vec::new(), 0);
            for end in [cut, text.len()] {
                let window = &text[start..end];
                let (pieces, used) = splitter.split(window, Position { line: 1, column: start + 1 }).unwrap();
                found.extend(pieces.into_iter().map(|piece| match piece {
                    Piece::Item(range) => String::from_utf8(window[range].to_vec()).unwrap(),
                    Piece::Document(shell) => {
                        let stood = |(at, byte): (usize, &u8)| text[shell.position(at).column - 1] == *byte;
                        assert!(shell.text.iter().enumerate().all(stood), "cut at {cut}");
                        String::from_utf8(shell.text).unwrap()
                    }
                }));
                start += used;
            }
            let expected = [
                r#"{"a":"}\"\\","long":"0123456789\"abcdef"}"#,
                r#"{"b":[{}]}"#,
                r#"{"kind":"List", "items" : [],"z":{"items":[1]}}"#,
                r#"{"c":1}"#,
            ];
            assert_eq!(found, expected, "cut at {cut}");
        }
    }
}
