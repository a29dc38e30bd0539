//! `plimsoll.toml`.

pub mod audit;
mod kinds;
mod pools;
mod sources;
mod workloads;

use serde::Deserialize;

pub use kinds::{KindSettings, Rolls};
pub use pools::Pool;
pub use sources::{Source, Tool};
pub use workloads::{Intent, MinServing, WorkloadSettings};

use crate::InputError;
use crate::manifest::{self, limits};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    #[serde(rename = "pool")]
    pub pools: Vec<Pool>,
    #[serde(rename = "workload")]
    pub workloads: Vec<WorkloadSettings>,
    #[serde(rename = "source")]
    pub sources: Vec<Source>,
    #[serde(rename = "kind")]
    pub kinds: Vec<KindSettings>,
    pub audit: audit::AuditConfig,
}

impl Config {
    /// Reads a file as an editor may have saved it.
    pub fn decode(file: &str, bytes: &[u8]) -> Result<Self, InputError> {
        if bytes.len() > limits::SETTINGS_BYTES {
            return Err(InputError::new(
                file,
                format!("the file is over the limit of {} MiB", limits::SETTINGS_BYTES >> 20),
            ));
        }
        Self::parse(file, &manifest::decode(file, bytes)?)
    }

    pub fn parse(file: &str, text: &str) -> Result<Self, InputError> {
        let is_toml = |text: &str| text.parse::<toml::Table>().is_ok();
        toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let start = before.rfind('\n').map_or(0, |end| end + 1);
            let line = text[start..].lines().next().unwrap_or_default();
            let mut column = before[start..].chars().count() + 1;
            let cause = match error.message() {
                _ if line.contains('\u{a0}') && !is_toml(text) && is_toml(&text.replace('\u{a0}', " ")) => {
                    column = line.chars().take_while(|c| *c != '\u{a0}').count() + 1;
                    "this is a no-break space, which TOML does not take for a space"
                }
                "invalid type: map, expected a sequence" => {
                    "there can be several of these, so write it in [[double brackets]]"
                }
                cause => cause,
            };
            InputError::new(file, cause).at(before.matches('\n').count() as u32 + 1, column as u32)
        })
    }
}

/// A pattern is a name, or the start of one and `*`. With none, anything fits.
fn fits(pattern: &Option<String>, actual: &str) -> bool {
    pattern.as_ref().is_none_or(|pattern| match pattern.strip_suffix('*') {
        Some(start) => actual.starts_with(start),
        None => pattern.eq_ignore_ascii_case(actual),
    })
}

/// Reads a value that is written as text, or as a bare number, and parsed with `FromStr`.
fn from_text<'de, D: serde::Deserializer<'de>, T: std::str::FromStr<Err = String>>(input: D) -> Result<T, D::Error> {
    match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text.parse(),
        other => other.to_string().parse(),
    }
    .map_err(serde::de::Error::custom)
}
