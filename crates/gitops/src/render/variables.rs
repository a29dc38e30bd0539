//! Flux's `postBuild`: `${NAME}`, and the forms of it that bash has.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::recipe::{Unset, Variables};
use crate::values::{glob_matches, hidden, yaml};

const MOST_DEPTH: usize = 20;

/// A text with its variables replaced, where one that is not set comes to nothing.
pub fn substitute(text: &str, values: &BTreeMap<String, String>) -> Result<String, String> {
    let variables = Variables { values: values.clone(), unset: Unset::Blank };
    Expander::new(&variables).text(text)
}

pub struct Expander<'a> {
    variables: &'a Variables,
    /// Those that came to nothing.
    pub blanked: Vec<String>,
    depth: usize,
}

impl<'a> Expander<'a> {
    pub fn new(variables: &'a Variables) -> Self {
        Self { variables, blanked: Vec::new(), depth: 0 }
    }

    /// Flux edits the object as YAML, so a value that is written without quotes may change its type.
    pub fn value(&mut self, value: &Value) -> Result<Value, String> {
        Ok(match value {
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect::<Result<_, _>>()?,
            Value::Object(fields) => {
                let field = |(key, value): (&String, &Value)| Ok((self.text(key)?, self.value(value)?));
                fields.iter().map(field).collect::<Result<Map<_, _>, String>>()?.into()
            }
            Value::String(text) if text.contains('$') => match self.text(text)? {
                edited if edited == *text || !is_plain(text) => edited.into(),
                edited => {
                    let read = yaml("", format!("value: {edited}").as_bytes());
                    read.map_err(|_| "a variable's value makes the YAML invalid")?["value"].take()
                }
            },
            other => other.clone(),
        })
    }

    fn text(&mut self, text: &str) -> Result<String, String> {
        let (mut out, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            out += before;
            rest = match after.strip_prefix('{') {
                Some(inside) => {
                    let end = closing(inside).filter(|_| self.depth < MOST_DEPTH).ok_or("a ${ has no closing brace")?;
                    self.depth += 1;
                    out += &self.expression(&inside[..end])?;
                    self.depth -= 1;
                    &inside[end + 1..]
                }
                None => {
                    out.push('$');
                    after.strip_prefix('$').unwrap_or(after)
                }
            };
        }
        Ok(out + rest)
    }

    fn expression(&mut self, written: &str) -> Result<String, String> {
        let (is_length, body) = written.strip_prefix('#').map_or((false, written), |rest| (true, rest));
        let (name, operation) =
            body.split_at(body.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(body.len()));
        let unreadable =
            || format!("the substitution of ${{{name}…}} cannot be read; write $${{…}} to leave it as it is");
        if name.is_empty() {
            return Err(unreadable());
        }
        let set = self.variables.values.get(name);
        if let Some(default) = [":=", ":-", "=", "-", ":?", ":+"].iter().find_map(|sign| operation.strip_prefix(sign)) {
            return set.filter(|value| !value.is_empty()).cloned().map_or_else(|| self.text(default), Ok);
        }
        let value = match (set, self.variables.unset) {
            (Some(value), _) => value.clone(),
            (None, Unset::Hidden) => return Ok(hidden(written)),
            (None, Unset::Fails) => {
                return Err(format!("the variable {name} is not set; write $${{{name}}} to leave it to a script"));
            }
            (None, Unset::Blank) => {
                self.blanked.push(name.to_owned());
                String::new()
            }
        };
        if is_length {
            return Ok(value.len().to_string());
        }
        let operation = self.text(operation)?;
        operate(&value, &operation).ok_or_else(unreadable)
    }
}

fn closing(inside: &str) -> Option<usize> {
    let mut depth = 0;
    inside.char_indices().find_map(|(at, c)| {
        depth += i32::from(c == '{' && inside[..at].ends_with('$')) - i32::from(c == '}');
        (depth < 0).then_some(at)
    })
}

fn operate(value: &str, operation: &str) -> Option<String> {
    let (first, rest) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    let cuts = || (0..=value.len()).filter(|at| value.is_char_boundary(*at));
    let sign = ["^^", "^", ",,", ",", "##", "#", "%%", "%", "//", "/#", "/%", "/", ":", ""]
        .into_iter()
        .find(|sign| operation.starts_with(sign))?;
    let argument = &operation[sign.len()..];
    let starts = |at: &usize| glob_matches(argument, &value[..*at], true);
    let ends = |at: &usize| glob_matches(argument, &value[*at..], true);
    let escaped = argument.replace("\\/", "\0");
    let [from, to] =
        <[&str; 2]>::from(escaped.split_once('/').unwrap_or((&escaped, ""))).map(|part| part.replace('\0', "/"));
    Some(match sign {
        "" if argument.is_empty() => value.to_owned(),
        "^^" => value.to_uppercase(),
        ",," => value.to_lowercase(),
        "^" => first.to_uppercase() + rest,
        "," => first.to_lowercase() + rest,
        "#" => value[cuts().find(starts).unwrap_or(0)..].to_owned(),
        "##" => value[cuts().rfind(starts).unwrap_or(0)..].to_owned(),
        "%" => value[..cuts().rfind(ends).unwrap_or(value.len())].to_owned(),
        "%%" => value[..cuts().find(ends).unwrap_or(value.len())].to_owned(),
        "//" => value.replace(&from, &to),
        "/" => value.replacen(&from, &to, 1),
        "/#" => value.strip_prefix(&from).map_or_else(|| value.to_owned(), |rest| to + rest),
        "/%" => value.strip_suffix(&from).map_or_else(|| value.to_owned(), |start| start.to_owned() + &to),
        ":" => {
            let mut numbers = argument.split(':').map(|number| number.trim().parse::<i64>().ok());
            let Some(start) = numbers.next().flatten() else { return Some(value.to_owned()) };
            let start = if start < 0 { (value.len() as i64).saturating_add(start) } else { start };
            value
                .chars()
                .skip(start.max(0) as usize)
                .take(numbers.next().flatten().map_or(usize::MAX, |length| length.max(0) as usize))
                .collect()
        }
        _ => return None,
    })
}

/// Whether YAML is written with no quotes around this text.
fn is_plain(text: &str) -> bool {
    let has_sign = text.starts_with(|c| "#,[]{}&*!|>'\"%@` ".contains(c))
        || ["- ", "? "].iter().any(|sign| text.starts_with(sign));
    !has_sign
        && !text.contains(['\n', '\t'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.ends_with([':', ' '])
}
