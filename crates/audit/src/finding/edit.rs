//! One change to an object's value.

use objects::FieldPath;
use objects::source::Step;
use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub enum Edit {
    /// Makes the mappings on the way too.
    Set(FieldPath, Packed),
    /// Sets a number unless it is larger already, so that two fixes of one field add up.
    Raise(FieldPath, i64),
    /// Adds to a list, which it makes if need be.
    Append(FieldPath, Packed),
    Remove(FieldPath),
}

/// A value as JSON text, which is a tenth of the size. An audit holds a fix for each finding, and seldom makes any.
#[derive(Debug, Clone)]
pub struct Packed(Box<str>);

impl Packed {
    pub fn of(value: &Value) -> Self {
        Self(value.to_string().into())
    }

    pub fn value(&self) -> Option<Value> {
        serde_json::from_str(&self.0).ok()
    }
}

impl Edit {
    pub fn field(&self) -> &FieldPath {
        let (Self::Set(field, _) | Self::Raise(field, _) | Self::Append(field, _) | Self::Remove(field)) = self;
        field
    }

    pub fn apply(&self, object: &mut Value) -> Result<(), String> {
        self.try_apply(object).ok_or_else(|| format!("{} is not where it is expected", self.field()))
    }

    fn try_apply(&self, object: &mut Value) -> Option<()> {
        match self {
            Self::Set(field, value) => *reach(object, &field.0)? = value.value()?,
            Self::Raise(field, least) => {
                let number = reach(object, &field.0)?;
                *number = number.as_i64().unwrap_or(*least).max(*least).into();
            }
            Self::Append(field, item) => match reach(object, &field.0)? {
                Value::Array(items) => items.push(item.value()?),
                absent => *absent = json!([item.value()?]),
            },
            Self::Remove(field) => {
                let (Step::Key(key), parent) = field.0.split_last()? else { return None };
                reach(object, parent)?.as_object_mut()?.shift_remove(key);
            }
        }
        Some(())
    }
}

fn reach<'a>(root: &'a mut Value, steps: &[Step]) -> Option<&'a mut Value> {
    steps.iter().try_fold(root, |value, step| match step {
        Step::Index(index) => value.get_mut(index),
        Step::Key(key) => (value.is_null() || value.is_object()).then(|| &mut value[key]),
    })
}
