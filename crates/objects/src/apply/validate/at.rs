//! A place in an object, which can be walked down from and complained about in the API server's words.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;
use serde_json::Value;

use super::names::Format;
use crate::FieldPath;
use crate::apply::json::{entries, items, text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub path: FieldPath,
    pub complaint: String,
}

#[derive(Clone)]
pub struct At<'a> {
    pub value: &'a Value,
    path: FieldPath,
    faults: &'a RefCell<Vec<Fault>>,
}

impl<'a> At<'a> {
    pub fn root(value: &'a Value, faults: &'a RefCell<Vec<Fault>>) -> Self {
        Self { value, path: FieldPath::default(), faults }
    }

    /// Goes down by keys that dots separate.
    pub fn get(&self, keys: &str) -> Self {
        let value = keys.split('.').fold(self.value, |value, key| &value[key]);
        Self { value, path: self.path.clone().then(keys), faults: self.faults }
    }

    pub fn below(&self, path: &FieldPath) -> Self {
        let value = path.get(self.value).unwrap_or(&Value::Null);
        Self { value, path: FieldPath([self.path.0.as_slice(), &path.0].concat()), faults: self.faults }
    }

    pub fn items(&self) -> Vec<Self> {
        let item = |(index, value)| Self { value, path: self.path.clone().index(index), faults: self.faults };
        items(self.value).iter().enumerate().map(item).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> {
        let at = |key: &str, value| Self { value, path: self.path.clone().key(key), faults: self.faults };
        entries(self.value).map(move |(key, value)| (key.as_str(), at(key, value)))
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn text(&self) -> &'a str {
        text(self.value)
    }

    /// How many of `keys` are set.
    pub fn count(&self, keys: &[&str]) -> usize {
        keys.iter().filter(|key| !self.value[**key].is_null()).count()
    }

    pub fn complain(&self, complaint: String) {
        self.faults.borrow_mut().push(Fault { path: self.path.clone(), complaint });
    }

    pub fn invalid(&self, why: impl Display) {
        self.invalid_as(self.value, why);
    }

    pub fn invalid_as(&self, shown: &Value, why: impl Display) {
        match shown.to_string() {
            shown if shown.len() > 300 => self.complain(format!("Invalid value: {why}")),
            shown => self.complain(format!("Invalid value: {shown}: {why}")),
        }
    }

    pub fn forbidden(&self, why: impl Display) {
        self.complain(format!("Forbidden: {why}"));
    }

    pub fn required_for(&self, why: &str) {
        if !self.is_set() {
            self.complain(format!("Required value{}{why}", if why.is_empty() { "" } else { ": " }));
        }
    }

    pub fn required(&self) -> &Self {
        self.required_for("");
        self
    }

    pub fn one_of<'v>(&self, allowed: impl Iterator<Item = &'v str> + Clone) {
        if self.is_set() && !allowed.clone().any(|value| self.value == value) {
            let listed: Vec<_> = allowed.filter(|value| !value.is_empty()).map(|value| format!("{value:?}")).collect();
            self.complain(format!("Unsupported value: {}: supported values: {}", self.value, listed.join(", ")));
        }
    }

    pub fn spelt_as(&self, format: Format) {
        if let Some(text) = self.value.as_str() {
            self.word_spelt_as(text, format);
        }
    }

    /// For a word that is not the value here, such as its key.
    pub fn word_spelt_as(&self, word: &str, format: Format) {
        if let Some(why) = format.objection(word) {
            self.invalid_as(&word.into(), why);
        }
    }

    pub fn at_least(&self, least: i64) {
        if self.value.as_i64().is_some_and(|number| number < least) {
            self.invalid(format!("must be greater than or equal to {least}"));
        }
    }

    pub fn within(&self, range: RangeInclusive<i64>) {
        if self.value.as_i64().is_some_and(|number| !range.contains(&number)) {
            self.invalid(format!("must be between {} and {}, inclusive", range.start(), range.end()));
        }
    }

    /// Holds this to what stands at the same place in `before`.
    pub fn immutable(&self, before: &Value) {
        if self.differs_from(before) {
            self.invalid("field is immutable");
        }
    }

    pub fn differs_from(&self, before: &Value) -> bool {
        self.path.get(before).unwrap_or(&Value::Null) != self.value
    }
}

/// Complains of each item whose `keys` repeat an earlier item's. Those without the first key are passed over.
pub fn unique(items: &[At<'_>], keys: &[&str]) {
    let mut seen = FxHashSet::default();
    for item in items.iter().filter(|item| item.count(&keys[..1]) == 1) {
        let identity = keys.iter().map(|key| item.value[*key].to_string()).collect::<Vec<_>>().join(", ");
        if let Some(identity) = seen.replace(identity) {
            item.get(keys[0]).complain(format!("Duplicate value: {identity}"));
        }
    }
}
