//! What every JSON document shares.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

/// Fields are added, never changed, so this stays 1.
const SCHEMA: u32 = 1;

/// A top-level wire type. Its JSON Schema is published as `schemas/NAME.json`.
pub trait Wire: Serialize + JsonSchema {
    const NAME: &'static str;
}

#[derive(Serialize, JsonSchema)]
struct Versioned<T> {
    /// The version of this document's format.
    schema: u32,
    #[serde(flatten)]
    body: T,
}

pub fn render<T: Wire>(body: &T) -> String {
    pretty(&Versioned { schema: SCHEMA, body })
}

/// [`render`] for a document that may be too large to hold.
pub fn write<T: Wire>(body: &T, out: &mut impl std::io::Write) -> std::io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, &Versioned { schema: SCHEMA, body })?;
    writeln!(out)
}

/// A list whose items are converted to wire types one at a time, as they are written. A long one has an item a line.
pub(crate) fn streamed<S: Serializer, T: Serialize>(
    items: impl ExactSizeIterator<Item = T>,
    out: S,
) -> Result<S::Ok, S::Error> {
    const MOST_INDENTED: usize = 100;
    if items.len() <= MOST_INDENTED {
        return out.collect_seq(items);
    }
    out.collect_seq(items.map(|item| serde_json::value::to_raw_value(&item).expect("wire types have string keys")))
}

pub fn schema<T: Wire>() -> String {
    let mut schema = schemars::generate::SchemaSettings::default()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<Versioned<T>>();
    schema.insert("title".to_owned(), format!("plimsoll {}", T::NAME).into());
    pretty(&schema)
}

pub fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("wire types have string keys") + "\n"
}

/// Fails when the published schema is out of date; with `UPDATE_SCHEMAS=1`, rewrites it.
#[cfg(test)]
pub(crate) fn assert_published<T: Wire>() {
    let path = format!("{}/../../schemas/{}.json", env!("CARGO_MANIFEST_DIR"), T::NAME);
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(&path, schema::<T>()).unwrap();
    }
    assert!(std::fs::read_to_string(&path).unwrap_or_default() == schema::<T>(), "rerun with UPDATE_SCHEMAS=1: {path}");
}

/// A place in a file.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl From<&objects::Location> for Location {
    fn from(place: &objects::Location) -> Self {
        Self { file: place.file.clone(), line: place.line, column: place.column }
    }
}

/// A check that was left out, and why.
#[derive(Debug, Serialize, JsonSchema)]
pub struct NotChecked {
    pub check: String,
    pub reason: String,
}

impl From<&objects::change::NotChecked> for NotChecked {
    fn from(skipped: &objects::change::NotChecked) -> Self {
        Self { check: skipped.check.clone(), reason: skipped.reason.clone() }
    }
}
