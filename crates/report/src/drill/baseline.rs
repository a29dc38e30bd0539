//! The file of failures that a team knows of already.

use std::collections::BTreeSet;

use objects::{InputError, ObjectKey, name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use twin::drill::{ScenarioKind, Weakness};

use crate::json::Wire;

const SCENARIOS: [(&str, ScenarioKind, bool); 6] = [
    ("lose", ScenarioKind::Lose, false),
    ("lose-zone", ScenarioKind::Lose, true),
    ("delete", ScenarioKind::Delete, false),
    ("delete-zone", ScenarioKind::Delete, true),
    ("drain", ScenarioKind::Drain, false),
    ("upgrade", ScenarioKind::Upgrade, false),
];

#[derive(Debug, Serialize, JsonSchema)]
pub struct Baseline {
    /// By object, so that the file changes only where the failures do.
    failures: Vec<Entry>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Entry {
    kind: String,
    group: String,
    namespace: String,
    name: String,
    /// `lose`, `lose-zone`, `delete`, `delete-zone`, `drain` or `upgrade`.
    scenario: String,
    /// A value of `--fail-on`.
    harm: String,
}

impl Wire for Baseline {
    const NAME: &'static str = "drill-baseline";
}

impl Baseline {
    pub fn of(weaknesses: &BTreeSet<Weakness>) -> Self {
        let entry = |&Weakness { object, scenario, is_zone, harm }: &Weakness| {
            let (word, ..) = SCENARIOS.into_iter().find(|(_, kind, zone)| (*kind, *zone) == (scenario, is_zone))?;
            Some(Entry {
                kind: object.kind.to_string(),
                group: object.group.to_string(),
                namespace: object.namespace.to_string(),
                name: object.name.to_string(),
                scenario: word.to_owned(),
                harm: harm.as_str().to_owned(),
            })
        };
        Self { failures: weaknesses.iter().filter_map(entry).collect() }
    }

    pub fn read(file: &str, bytes: &[u8]) -> Result<BTreeSet<Weakness>, InputError> {
        #[derive(Deserialize)]
        struct Document {
            schema: u32,
            failures: Vec<Entry>,
        }
        let document: Document = serde_json::from_str(&objects::manifest::decode(file, bytes)?).map_err(|error| {
            let fault =
                if error.is_data() { "a field is missing or of the wrong type" } else { "it is not valid JSON" };
            let cause = format!("this is not a drill's baseline: {fault}; --update-baseline writes one to a new file");
            InputError::new(file, cause).at(error.line().max(1) as u32, error.column().max(1) as u32)
        })?;
        if document.schema != 1 {
            let cause = format!("this baseline has schema {}, which takes a newer plimsoll", document.schema);
            return Err(InputError::new(file, cause));
        }
        let read = |(at, entry): (usize, &Entry)| {
            entry.weakness().map_err(|cause| InputError::new(file, format!("failures[{at}].{cause}")))
        };
        document.failures.iter().enumerate().map(read).collect()
    }
}

impl Entry {
    fn weakness(&self) -> Result<Weakness, String> {
        let Some((_, scenario, is_zone)) = SCENARIOS.into_iter().find(|(word, ..)| *word == self.scenario) else {
            return Err(format!("scenario: expected one of {}", SCENARIOS.map(|(word, ..)| word).join(", ")));
        };
        let object = ObjectKey {
            kind: name(&self.kind),
            group: name(&self.group),
            namespace: name(&self.namespace),
            name: name(&self.name),
        };
        Ok(Weakness { object, scenario, is_zone, harm: self.harm.parse().map_err(|cause| format!("harm: {cause}"))? })
    }
}

#[test]
fn the_schema_is_published() {
    crate::json::assert_published::<Baseline>();
}
