//! Small things done to values and names.

use std::time::Duration;

use objects::apply::json::{entries, items, map_at, text};
use objects::{InputError, manifest};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Starts the stand-in for a value that is encrypted or was not read. It is a valid name, label and host.
pub const HIDDEN: &str = "plimsoll-hidden-";

pub fn digest(text: &str, length: usize) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect::<String>()[..length].to_owned()
}

/// The same for the same `seed`, so that it changes only when that does.
pub fn hidden(seed: &str) -> String {
    format!("{HIDDEN}{}", digest(seed, 8))
}

/// A string as it is, and anything else as JSON.
pub fn spelt(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn words(list: &Value) -> impl Iterator<Item = &str> + Clone {
    items(list).iter().filter_map(Value::as_str)
}

/// The text, unless it is missing or empty.
pub fn given(value: &Value) -> Option<&str> {
    Some(text(value)).filter(|text| !text.is_empty())
}

pub fn duration(value: &Value) -> Option<Duration> {
    text(value).parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}

/// The first document; null if there is none.
pub fn yaml(file: &str, bytes: &[u8]) -> Result<Value, InputError> {
    Ok(manifest::parse_values(file, bytes)?.into_iter().next().unwrap_or_default())
}

/// Maps are merged, and anything else is replaced.
pub fn overlay(under: &mut Value, over: &Value) {
    if !(under.is_object() && over.is_object()) {
        return under.clone_from(over);
    }
    for (key, value) in entries(over) {
        overlay(map_at(under, &[]).entry(key).or_insert(Value::Null), value);
    }
}

/// Sets a field that is spelt as for helm's `--set`: `a.b[0].c\.d`.
pub fn set_path(root: &mut Value, path: &str, value: Value) {
    const MOST_ITEMS: usize = 1000;
    const MOST_DEPTH: usize = 30;
    let mut place = root;
    for part in path.replace("\\.", "\0").split('.').take(MOST_DEPTH) {
        let mut pieces = part.split('[').take(MOST_DEPTH);
        let key = pieces.next().unwrap_or_default().replace('\0', ".");
        place = map_at(place, &[]).entry(key).or_insert(Value::Null);
        for index in pieces.filter_map(|piece| piece.trim_end_matches(']').parse::<usize>().ok()) {
            let index = index.min(MOST_ITEMS);
            let mut list = items(place).to_vec();
            list.resize(list.len().max(index + 1), Value::Null);
            *place = list.into();
            place = &mut place[index];
        }
    }
    *place = value;
}

/// `*` stops at a slash unless `crosses`. `{a,b}` is either.
pub fn glob_matches(pattern: &str, path: &str, crosses: bool) -> bool {
    const MOST_BRACES: usize = 4;
    let braces = pattern.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
    if let Some((start, (choices, end))) = braces.filter(|_| pattern.matches('{').count() <= MOST_BRACES) {
        return choices.split(',').any(|choice| glob_matches(&format!("{start}{}{end}", choice.trim()), path, crosses));
    }
    let options = glob::MatchOptions { require_literal_separator: !crosses, ..glob::MatchOptions::new() };
    let compiled = glob::Pattern::new(pattern).or_else(|_| glob::Pattern::new(&pattern.replace("**", "*")));
    compiled.is_ok_and(|pattern| pattern.matches_with(path, options))
}
