//! The one error for input that cannot be used.

use std::fmt;

/// Names the file, the place and the cause. Never holds a Secret's value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputError {
    pub file: String,
    /// Line and column, from 1.
    pub position: Option<(u32, u32)>,
    pub cause: String,
}

impl InputError {
    pub fn new(file: impl Into<String>, cause: impl fmt::Display) -> Self {
        Self { file: file.into(), position: None, cause: cause.to_string() }
    }

    #[must_use]
    pub fn at(self, line: u32, column: u32) -> Self {
        Self { position: Some((line, column)), ..self }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some((line, column)) => write!(f, "{}:{line}:{column}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

impl std::error::Error for InputError {}
