//! The file of findings that a team knows of already.

use std::collections::BTreeSet;

use objects::InputError;
use schemars::JsonSchema;
use serde::Serialize;

use super::wire::Object;
use crate::json::Wire;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Baseline {
    /// By object and rule, so that the file changes only where the findings do.
    findings: Vec<Entry>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Entry {
    rule: &'static str,
    #[serde(flatten)]
    object: Object,
    /// What is matched; the rest is for readers.
    fingerprint: String,
}

impl Wire for Baseline {
    const NAME: &'static str = "audit-baseline";
}

impl Baseline {
    pub fn of(audit: &audit::Audit) -> Self {
        let all = audit.findings.iter().chain(&audit.known);
        let sorted: BTreeSet<_> = all.map(|finding| (finding.object, finding.rule, finding.fingerprint())).collect();
        let entry =
            |(key, rule, fingerprint): (objects::ObjectKey, _, _)| Entry { rule, object: key.into(), fingerprint };
        Self { findings: sorted.into_iter().map(entry).collect() }
    }
}

/// The fingerprints in a baseline, or in the output of `audit -o json`.
pub fn fingerprints(file: &str, bytes: &[u8]) -> Result<BTreeSet<String>, InputError> {
    #[derive(serde::Deserialize)]
    struct Known {
        schema: u32,
        findings: Vec<Print>,
    }
    #[derive(serde::Deserialize)]
    struct Print {
        fingerprint: String,
    }
    let known: Known = serde_json::from_str(&objects::manifest::decode(file, bytes)?).map_err(|error| {
        let fault = if error.is_data() { "a field is missing or of the wrong type" } else { "it is not valid JSON" };
        let cause = format!("this is not a baseline: {fault}; --update-baseline writes one to a new file");
        InputError::new(file, cause).at(error.line().max(1) as u32, error.column().max(1) as u32)
    })?;
    match known.schema {
        1 => Ok(known.findings.into_iter().map(|print| print.fingerprint).collect()),
        newer => Err(InputError::new(file, format!("this baseline has schema {newer}, which takes a newer plimsoll"))),
    }
}
