//! Holds a binary to cases, and saves those that it gets wrong, made small.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use tempfile::TempDir;
use testbed::json::{array, name, text};

use super::store;

/// Runs a case again on the control plane, without the objects whose names end in these ways.
pub type Rerun<'a> = &'a dyn Fn(&[String]) -> Result<Value>;

pub struct Judge {
    pub binary: PathBuf,
    pub save: PathBuf,
    pub keep: Option<PathBuf>,
    pub scratch: TempDir,
}

impl Judge {
    /// A word for what plimsoll said, or `None` after reporting a disagreement.
    pub fn hear(&self, case: &Value, rerun: Option<Rerun>) -> Result<Option<String>> {
        let name = text(&case["name"]);
        let folder = self.keep.as_ref().map_or_else(|| self.scratch.path().to_owned(), |keep| keep.join(name));
        let why = match testbed::case::judge(&self.binary, case, &folder) {
            Ok(said) => return Ok(Some(said)),
            Err(why) => why,
        };
        let small = rerun.map_or_else(|| case.clone(), |rerun| self.shrink(case, rerun));
        let saved = store::save_small(&small, &self.save, |part| self.disagrees(part))?;
        println!("{name}: {why:#}\n  saved as {}", saved.display());
        Ok(None)
    }

    fn disagrees(&self, case: &Value) -> bool {
        testbed::case::judge(&self.binary, case, self.scratch.path()).is_err()
    }

    /// Less of a case may end otherwise, so each smaller one is run for real.
    fn shrink(&self, case: &Value, rerun: Rerun) -> Value {
        let (mut smallest, mut omitted) = (case.clone(), Vec::new());
        for part in parts(case) {
            omitted.push(part);
            match rerun(&omitted) {
                Ok(smaller) if self.disagrees(&smaller) => smallest = smaller,
                _ => drop(omitted.pop()),
            }
        }
        smallest
    }
}

/// What a case might do without, nodes last. A node goes by the end of its name, which is the same in every run.
fn parts(case: &Value) -> Vec<String> {
    let objects = array(&case["cluster"]["items"]).iter().chain(array(&case["change"]));
    let part = |object: &Value| match text(&object["kind"]) {
        "Deployment" | "StatefulSet" | "DaemonSet" | "Job" | "ResourceQuota" | "LimitRange" => {
            Some((false, name(object).to_owned()))
        }
        "Node" => Some((true, name(object).rsplit('-').next()?.to_owned())),
        _ => None,
    };
    let parts: std::collections::BTreeSet<_> = objects.filter_map(part).collect();
    parts.into_iter().map(|(_, part)| part).collect()
}
