//! The one policy on what is a credential. Diffs, excerpts, messages, logs and snapshots all ask it.
//!
//! A value is one by its place (a Secret's data), by its name (`DB_PASSWORD`), or by its shape (`https://user:pw@…`).
//! A snapshot hashes what this finds, so to find more or less is to make a new snapshot format.

mod forms;
mod known;
mod names;
mod nested;
mod text;
mod written;

use std::ops::Range;

use regex::Regex;
use serde_json::Value;

pub use known::Known;
pub use text::hide_in_text;
pub use written::hide_in_file;

use names::{names_a_credential, refers_to_a_secret};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// What stands for a credential.
pub const MASK: &str = "(secret)";
/// What stands in a diff for one that the field did not hold before.
pub const NEW_MASK: &str = "(new secret)";

/// Annotations that answers read, and that never hold a credential.
pub(crate) const PLAIN_ANNOTATIONS: [&str; 6] = [
    "plimsoll.dev/",
    "meta.helm.sh/",
    "helm.sh/",
    "scheduler.alpha.kubernetes.io/",
    "autoscaling.alpha.kubernetes.io/",
    "kubernetes.io/service-account.",
];

/// Their keys are labels' or resources' names, and placement depends on their values.
const PLAIN_FIELDS: [&str; 12] = [
    "managedFields",
    "labels",
    "matchLabels",
    "nodeSelector",
    "selector",
    "requests",
    "limits",
    "overhead",
    "capacity",
    "allocatable",
    "hard",
    "used",
];

/// Given a text and where its credentials are, in order and apart, gives what takes the text's place.
pub type Replace<'a> = &'a mut dyn FnMut(&str, &[Range<usize>]) -> String;

/// Puts [`MASK`] in the place of each credential of an object, or of any other tree of values.
pub fn hide(object: &mut Value) {
    replace(object, &mut |text, spans| splice(text, spans, |_| MASK.to_owned()));
}

/// Calls `with` on each value that is or holds a credential.
pub fn replace(object: &mut Value, with: Replace<'_>) {
    let is_core = |kind: &str| object["kind"] == kind && object["apiVersion"].as_str().is_none_or(|at| at == "v1");
    let (is_secret, is_config_map) = (is_core("Secret"), is_core("ConfigMap"));
    let mut walk = Walk { with, is_secret };
    let Value::Object(fields) = object else { return walk.value("", object) };
    for (key, value) in fields {
        match key.as_str() {
            "data" | "stringData" if is_secret => walk.all(value),
            "binaryData" if is_config_map => walk.all(value),
            // A key of a ConfigMap may be called anything, `labels` too.
            "data" if is_config_map => entries(value).for_each(|(key, value)| walk.value(key, value)),
            _ => walk.field(key, value),
        }
    }
}

/// `text` with each of `spans` replaced.
pub fn splice(text: &str, spans: &[Range<usize>], mut with: impl FnMut(&str) -> String) -> String {
    let (mut spliced, mut done) = (String::new(), 0);
    for span in spans {
        spliced += &text[done..span.start];
        spliced += &with(&text[span.clone()]);
        done = span.end;
    }
    spliced + &text[done..]
}

/// The parts of `spans`, which are in order and apart, that lie within `range`.
fn overlapping(spans: &[Range<usize>], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let later = &spans[spans.partition_point(|span| span.end <= range.start)..];
    let clipped = later.iter().map(move |span| span.start.max(range.start)..span.end.min(range.end));
    clipped.take_while(|span| !span.is_empty())
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are fixed, and the tests use each")
}

fn entries(map: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    map.as_object_mut().into_iter().flatten()
}

struct Walk<'a> {
    with: Replace<'a>,
    is_secret: bool,
}

impl Walk<'_> {
    fn field(&mut self, key: &str, value: &mut Value) {
        match (key, &mut *value) {
            _ if PLAIN_FIELDS.contains(&key) => {}
            // In a chart's values, `image` is a map that may hold a registry's password.
            ("name" | "image", Value::String(_)) | ("images", Value::Array(_)) => {}
            ("annotations", Value::Object(_)) => entries(value).for_each(|(key, value)| self.annotation(key, value)),
            ("command" | "args" | "extraArgs", Value::Array(words)) => self.command_line(words),
            _ => self.value(key, value),
        }
    }

    fn value(&mut self, name: &str, value: &mut Value) {
        match value {
            Value::Object(fields) => {
                // Variables, headers and parameters are all written as a name and a value.
                let own_name = fields.get("value").and(fields.get("name")).and_then(Value::as_str).map(str::to_owned);
                // Charts' values and operators' resources may hold whole objects.
                let is_secret = fields.get("kind").is_some_and(|kind| kind == "Secret");
                for (key, value) in fields {
                    match key.as_str() {
                        "value" => self.value(own_name.as_deref().unwrap_or(name), value),
                        "data" if is_secret => self.all(value),
                        "stringData" => self.all(value),
                        _ => self.field(key, value),
                    }
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(name, item)),
            Value::String(text) if names_a_credential(name) && !text::is_placeholder(text) => self.all(value),
            Value::String(text) => self.parts(text, &text::spans(text)),
            Value::Number(_) if names_a_credential(name) => self.all(value),
            _ => {}
        }
    }

    fn annotation(&mut self, key: &str, value: &mut Value) {
        if key == LAST_APPLIED
            && let Some(mut applied @ Value::Object(_)) = value.as_str().and_then(|text| text.parse().ok())
            && (applied["kind"] == "Secret") == self.is_secret
        {
            let before = applied.clone();
            replace(&mut applied, self.with);
            if applied != before {
                *value = applied.to_string().into();
            }
        } else if PLAIN_ANNOTATIONS.iter().any(|prefix| key.starts_with(prefix)) {
        } else if self.is_secret {
            // Other tools keep copies of a Secret in its annotations.
            self.all(value);
        } else if refers_to_a_secret(key) {
            self.value("", value);
        } else {
            self.value(key.rsplit('/').next().unwrap_or(key), value);
        }
    }

    /// A word can be a credential by itself, or by the words before it, as after `--password`.
    fn command_line(&mut self, words: &mut [Value]) {
        let texts: Vec<_> = words.iter().map(|word| word.as_str().unwrap_or_default()).collect();
        // At the start of a line, a value would run to its end.
        const PROGRAM: &str = "_ ";
        let in_line = text::spans(&format!("{PROGRAM}{}", texts.join(" ")));
        let mut start = PROGRAM.len();
        for word in words {
            let length = word.as_str().map_or(0, str::len);
            match word {
                Value::String(text) => {
                    let mut spans = text::spans(text);
                    let is_found = |at: usize| overlapping(&spans, at..at + 1).next().is_some();
                    let mut starts = overlapping(&in_line, start..start + length).map(|span| span.start - start);
                    let by_earlier_words = starts.find(|at| !is_found(*at));
                    spans.extend(by_earlier_words.map(|at| at..length));
                    self.parts(text, &text::merged(spans));
                }
                other => self.value("", other),
            }
            start += length + 1;
        }
    }

    fn parts(&mut self, text: &mut String, spans: &[Range<usize>]) {
        if !spans.is_empty() {
            *text = (self.with)(text, spans);
        }
    }

    fn all(&mut self, value: &mut Value) {
        let text = match value {
            Value::Object(fields) => return fields.values_mut().for_each(|value| self.all(value)),
            Value::Array(items) => return items.iter_mut().for_each(|value| self.all(value)),
            Value::String(text) if !text.is_empty() => std::mem::take(text),
            Value::Number(number) => number.to_string(),
            _ => return,
        };
        *value = (self.with)(&text, std::slice::from_ref(&(0..text.len()))).into();
    }
}
