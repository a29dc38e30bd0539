//! What a team expects of a workload: `[[workload]]` tables, and the annotations that say the same.

use std::str::FromStr;

use serde::{Deserialize, Deserializer};

use super::{Config, fits};
use crate::ObjectKey;
use crate::api::{IntOrPercent, Labels};

/// What a workload prefers when a zone is lost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Intent {
    /// Crowd into the surviving zones.
    #[default]
    Available,
    /// Stay short until the zone is back.
    Strict,
}

/// The fewest pods that must serve through a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MinServing {
    Majority,
    AtLeast(IntOrPercent),
}

impl MinServing {
    pub fn of(self, desired: u32) -> u32 {
        match self {
            Self::Majority => desired / 2 + 1,
            Self::AtLeast(amount) => amount.rounded_up(desired),
        }
        .min(desired)
    }
}

impl FromStr for MinServing {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.parse()) {
            ("majority", _) => Ok(Self::Majority),
            (_, Ok(IntOrPercent::Percent(101..)) | Err(_)) => {
                Err(format!("{text:?} is not a count, a percentage such as 66%, or majority"))
            }
            (_, Ok(amount)) => Ok(Self::AtLeast(amount)),
        }
    }
}

impl<'de> Deserialize<'de> for MinServing {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        super::from_text(deserializer)
    }
}

/// Applies to the workloads that match all of `namespace`, `kind` and `name` that it gives, each of which may end in
/// `*`. Later tables win.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct WorkloadSettings {
    pub namespace: Option<String>,
    pub kind: Option<String>,
    pub name: Option<String>,
    pub intent: Option<Intent>,
    pub min_serving: Option<MinServing>,
}

impl Config {
    /// The `plimsoll.dev/intent` annotation, else the configuration, else the default.
    pub fn intent(&self, workload: &ObjectKey, annotations: &Labels) -> Result<Intent, String> {
        match annotations.find("plimsoll.dev/intent").map(|value| value.as_str()) {
            Some("strict") => Ok(Intent::Strict),
            Some("available") => Ok(Intent::Available),
            Some(other) => Err(format!("{workload}: plimsoll.dev/intent is {other:?}; use available or strict")),
            None => Ok(self.settings_for(workload).find_map(|settings| settings.intent).unwrap_or_default()),
        }
    }

    /// Whether the intent is stated, and not just the default.
    pub fn declares_intent(&self, workload: &ObjectKey, annotations: &Labels) -> bool {
        annotations.find("plimsoll.dev/intent").is_some() || self.settings_for(workload).any(|s| s.intent.is_some())
    }

    /// The `plimsoll.dev/min-serving` annotation, else the configuration.
    pub fn min_serving(&self, workload: &ObjectKey, annotations: &Labels) -> Result<Option<MinServing>, String> {
        match annotations.find("plimsoll.dev/min-serving") {
            Some(text) => {
                text.parse().map(Some).map_err(|cause| format!("{workload}: plimsoll.dev/min-serving: {cause}"))
            }
            None => Ok(self.settings_for(workload).find_map(|settings| settings.min_serving)),
        }
    }

    fn settings_for(&self, workload: &ObjectKey) -> impl Iterator<Item = &WorkloadSettings> {
        self.workloads.iter().rev().filter(move |settings| {
            fits(&settings.namespace, &workload.namespace)
                && fits(&settings.kind, &workload.kind)
                && fits(&settings.name, &workload.name)
        })
    }
}
