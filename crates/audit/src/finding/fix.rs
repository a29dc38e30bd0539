//! What a rule proposes to do about a finding.

use objects::FieldPath;
use serde_json::Value;

use super::edit::{Edit, Packed};

#[derive(Debug, Clone)]
pub struct Fix {
    pub summary: String,
    /// Whether applying it replaces the workload's pods.
    pub restarts: bool,
    /// Why it could do harm, for a fix that is made only on request.
    pub risk: Option<&'static str>,
    pub(crate) edits: Vec<Edit>,
    /// An object to add beside the one that is fixed.
    pub(crate) creates: Option<Box<Value>>,
}

impl Fix {
    pub(crate) fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), restarts: false, risk: None, edits: Vec::new(), creates: None }
    }

    pub(crate) fn restarting(summary: impl Into<String>) -> Self {
        Self { restarts: true, ..Self::new(summary) }
    }

    pub(crate) fn risky_if(self, holds: bool, risk: &'static str) -> Self {
        Self { risk: self.risk.or(holds.then_some(risk)), ..self }
    }

    pub(crate) fn set(self, field: FieldPath, value: Value) -> Self {
        self.with(Edit::Set(field, Packed::of(&value)))
    }

    pub(crate) fn raise(self, field: FieldPath, least: i64) -> Self {
        self.with(Edit::Raise(field, least))
    }

    pub(crate) fn append(self, field: FieldPath, item: Value) -> Self {
        self.with(Edit::Append(field, Packed::of(&item)))
    }

    pub(crate) fn remove(self, field: FieldPath) -> Self {
        self.with(Edit::Remove(field))
    }

    pub(crate) fn create(self, object: Value) -> Self {
        Self { creates: Some(Box::new(object)), ..self }
    }

    fn with(mut self, edit: Edit) -> Self {
        self.edits.reserve_exact(1);
        self.edits.push(edit);
        self
    }
}
