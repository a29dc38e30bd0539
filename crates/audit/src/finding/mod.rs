//! What a rule reports.

mod edit;
mod fix;
mod owner;

use objects::{FieldPath, Location, ObjectKey};

pub(crate) use edit::Edit;
pub use fix::Fix;
pub use owner::Owner;

use crate::{Severity, words};

#[derive(Debug, Clone)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub object: ObjectKey,
    pub message: String,
    /// Further lines: the hops of a chain, or the scheduler's words.
    pub details: Vec<String>,
    pub field: FieldPath,
    pub location: Option<Location>,
    /// The line at `location`.
    pub excerpt: Option<String>,
    pub fix: Option<Fix>,
    /// `None` for an object that only people write, or that comes from the chart that is audited.
    pub owner: Option<Owner>,
    /// How many pods the object runs, by which one rule's findings are ranked.
    pub pods: usize,
    /// Tells apart one rule's findings on one object.
    about: String,
}

impl Finding {
    pub(crate) fn new(rule: &'static str, severity: Severity, object: ObjectKey, message: String) -> Self {
        let (details, field, about) = Default::default();
        Self {
            rule,
            severity,
            object,
            message,
            details,
            field,
            location: None,
            excerpt: None,
            fix: None,
            owner: None,
            pods: 0,
            about,
        }
    }

    /// Stays the same while the problem does, though lines move and counts change.
    pub fn fingerprint(&self) -> String {
        let ObjectKey { namespace, kind, name, group } = &self.object;
        words::digest(&[self.rule, group, kind, namespace, name, &self.about], 8)
    }

    pub(crate) fn at(&mut self, field: FieldPath) -> &mut Self {
        self.field = field;
        self
    }

    pub(crate) fn about(&mut self, what: impl ToString) -> &mut Self {
        self.about = what.to_string();
        self
    }

    pub(crate) fn details(&mut self, lines: impl IntoIterator<Item = String>) -> &mut Self {
        self.details.extend(lines);
        self
    }

    pub(crate) fn fix(&mut self, fix: impl Into<Option<Fix>>) -> &mut Self {
        self.fix = fix.into();
        self
    }

    /// Lowers the severity, for a case that is milder than its rule's usual one.
    pub(crate) fn at_most(&mut self, severity: Severity) -> &mut Self {
        self.severity = self.severity.min(severity);
        self
    }
}
