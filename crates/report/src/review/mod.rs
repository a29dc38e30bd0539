//! What `review` prints: a plan whose rows know their apps.

mod build;
mod words;

pub use build::Part;
use schemars::JsonSchema;
use serde::Serialize;
use twin::plan::Verdict;

use crate::answer::Object;
use crate::json::Wire;
use crate::plan::{Belongs, Effect, Report};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Review {
    #[serde(flatten)]
    pub plan: Report,
    pub apps: Vec<App>,
    /// The claims, volumes, namespaces and CRDs that go. These do not set the verdict.
    pub deletions: Vec<Deletion>,
}

impl Wire for Review {
    const NAME: &'static str = "review";
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct App {
    /// `argocd`, `flux`, `helmfile`, `helm` or `kubectl`.
    pub tool: &'static str,
    /// Of the object that defines it; `Release`, `Manifests` or `Helmfile` where none does.
    pub kind: &'static str,
    pub namespace: &'static str,
    pub name: &'static str,
    /// Where the review is of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub edit: Effect,
    #[serde(serialize_with = "crate::plan::verdict::serialize")]
    #[schemars(schema_with = "crate::plan::verdict::schema")]
    pub verdict: Verdict,
    /// Why it could not be rendered or followed.
    pub unknowns: Vec<String>,
    /// What it comes to, in a line.
    pub summary: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Deletion {
    #[serde(flatten)]
    pub belongs: Belongs,
    #[serde(flatten)]
    pub object: Object,
    /// Whether `--allow-delete` names it.
    pub allowed: bool,
}

#[test]
fn the_schema_is_published() {
    crate::json::assert_published::<Review>();
}
