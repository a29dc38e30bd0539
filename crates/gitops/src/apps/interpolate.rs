//! An ApplicationSet's two styles of template.

use std::sync::LazyLock;

use objects::apply::json::{entries, items, map_at};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::failure::Result;
use crate::render::{Tools, go_template};
use crate::values::{spelt, words};

static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\{\s*(.*?)\s*\}\}").expect("it is fixed"));

#[derive(Clone, Copy)]
pub struct Style<'a> {
    tools: &'a Tools,
    pub is_go: bool,
    is_strict: bool,
}

impl<'a> Style<'a> {
    pub fn of(tools: &'a Tools, spec: &Value) -> Self {
        let is_strict = words(&spec["goTemplateOptions"]).any(|option| option == "missingkey=error");
        Self { tools, is_go: spec["goTemplate"] == true, is_strict }
    }

    /// Parameters as this style has them: nested for Go, and else flat, with dots in their names.
    pub fn shaped(self, nested: Value) -> Value {
        if self.is_go { nested } else { flat(&nested) }
    }

    /// Each template with its parameters filled into every key and text.
    pub fn fill(self, jobs: &[(&Value, &Value)]) -> Result<Vec<Value>> {
        let mut texts = Vec::new();
        for (template, parameters) in jobs {
            replace(template, &mut |text| {
                texts.push((text, *parameters));
                String::new()
            });
        }
        let plain = |(text, with): &(&str, &Value)| {
            TAG.replace_all(text, |tag: &Captures<'_>| with.get(&tag[1]).map_or_else(|| tag[0].to_owned(), spelt))
                .into_owned()
        };
        let filled = if self.is_go {
            go_template::execute(self.tools, &texts, self.is_strict)?
        } else {
            texts.iter().map(plain).collect()
        };
        let mut filled = filled.into_iter();
        Ok(jobs.iter().map(|(template, _)| replace(template, &mut |_| filled.next().unwrap_or_default())).collect())
    }
}

fn replace<'a>(value: &'a Value, with: &mut dyn FnMut(&'a str) -> String) -> Value {
    match value {
        Value::String(text) if text.contains("{{") => with(text).into(),
        Value::Array(items) => items.iter().map(|item| replace(item, with)).collect(),
        Value::Object(fields) => {
            let field = |(key, value): (&'a String, &'a Value)| {
                (if key.contains("{{") { with(key) } else { key.clone() }, replace(value, with))
            };
            Value::Object(fields.iter().map(field).collect())
        }
        other => other.clone(),
    }
}

pub fn flat(nested: &Value) -> Value {
    fn gather(name: String, value: &Value, into: &mut Value) {
        let below = |part: &str| if name.is_empty() { part.to_owned() } else { format!("{name}.{part}") };
        entries(value).for_each(|(key, field)| gather(below(key), field, into));
        items(value).iter().enumerate().for_each(|(at, item)| gather(below(&at.to_string()), item, into));
        if !value.is_object() && !value.is_array() {
            map_at(into, &[]).insert(name, spelt(value).into());
        }
    }
    let mut all = serde_json::json!({});
    gather(String::new(), nested, &mut all);
    all
}
