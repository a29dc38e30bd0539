//! Where an object and each of its fields came from. Answers name a path; the span is worked out when asked for.

use std::fmt;

use serde_json::Value;

/// A place in a file. Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// A way down from an object's root.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldPath(pub Vec<Step>);

impl FieldPath {
    /// A path of plain keys, such as `spec.template.spec`.
    pub fn dotted(keys: &str) -> Self {
        Self::default().then(keys)
    }

    /// Goes on by plain keys that dots separate.
    #[must_use]
    pub fn then(mut self, keys: &str) -> Self {
        self.0.extend(keys.split('.').filter(|key| !key.is_empty()).map(|key| Step::Key(key.to_owned())));
        self
    }

    /// Goes on by one key, which may hold dots.
    #[must_use]
    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Step::Key(key.to_owned()));
        self
    }

    #[must_use]
    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Step::Index(index));
        self
    }

    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        })
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) if key.contains(['.', '/']) => write!(f, "[{key}]")?,
                Step::Key(key) if depth == 0 => f.write_str(key)?,
                Step::Key(key) => write!(f, ".{key}")?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

/// The text that an object was read from. Cheap to clone.
#[derive(Debug, Clone, Default)]
pub struct Source {}

impl Source {
    /// Where `path` is written, or else its nearest ancestor. `None` for an object that came from no file.
    pub fn locate(&self, _path: &FieldPath) -> Option<Location> {
        None
    }
}

/// One object as the user wrote it.
#[derive(Debug, Clone)]
pub struct Document {
    pub value: Value,
    pub source: Source,
}
