//! What `plan` prints. [`Report`] is the JSON document, and every other format is worded from it.

mod build;
mod demo;
mod findings;
mod summary;

use std::collections::BTreeMap;

use objects::api::PodName;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use twin::plan::Verdict;

pub use demo::Demo;
pub(crate) use summary::tone;

use crate::answer::{Ending, Evidence, NewNodes, Object, Odds, Origin, Problem, Remedy, Span, StateLoss, Step};
use crate::json::{Location, NotChecked, Wire};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    #[serde(serialize_with = "verdict::serialize")]
    #[schemars(schema_with = "verdict::schema")]
    pub verdict: Verdict,
    pub evidence: Evidence,
    pub workloads: Vec<Workload>,
    /// The change's other objects.
    pub objects: Vec<OtherObject>,
    /// What the API server or helm would refuse.
    pub rejections: Vec<Rejection>,
    /// What serves now and, by this change, stops; the lasting ones first. These do not set the verdict.
    pub outages: Vec<Outage>,
    /// What a reviewer should know. These do not set the verdict.
    pub warnings: Vec<Warning>,
    /// Pods that are preempted.
    pub displaced: Vec<Displaced>,
    /// What the node autoscaler has to add, in the run that needs the most.
    pub nodes_needed: Vec<NewNodes>,
    /// What the change holds beyond `--only`.
    pub out_of_scope: Vec<ObjectDiff>,
    /// Null without `--diff`.
    pub diff: Option<Vec<ObjectDiff>>,
    pub not_checked: Vec<NotChecked>,
    /// One whole run: a failing one if there is any.
    pub example: Vec<Step>,
    /// When the cluster was read, in RFC 3339, where a saved snapshot says.
    pub snapshot_taken: Option<String>,
    #[serde(skip)]
    snapshot_age: Option<String>,
}

/// Whose a row is, in a review.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Belongs {
    /// `NAMESPACE/NAME`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    /// Where the review is of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}

impl Wire for Report {
    const NAME: &'static str = "plan";
}

pub(crate) mod verdict {
    use super::Verdict;

    pub fn serialize<S: serde::Serializer>(verdict: &Verdict, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(verdict.as_str())
    }

    pub fn schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "enum": Verdict::ALL.map(Verdict::as_str)})
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Workload {
    #[serde(flatten)]
    pub belongs: Belongs,
    #[serde(flatten)]
    pub object: Object,
    /// The hook event that it runs for.
    pub hook: Option<String>,
    #[serde(serialize_with = "verdict::serialize")]
    #[schemars(schema_with = "verdict::schema")]
    pub verdict: Verdict,
    /// How this workload's verdict was reached.
    pub evidence: Evidence,
    /// Null when the verdict is proved.
    pub odds: Option<Odds>,
    pub causes: Vec<&'static str>,
    /// From probes' delays, `minReadySeconds` and preStop sleeps.
    pub at_least_seconds: u32,
    pub edit: Effect,
    /// What changed, in short phrases, the weightiest first.
    pub changes: Vec<String>,
    /// How many pods it wants afterwards.
    pub desired: u32,
    /// Its present pods that are gone at the end.
    pub pods_removed: Span,
    /// Its present pods that go in at least one run.
    pub replaced: Vec<ReplacedPod>,
    /// Its present pods that stay in every run.
    pub kept: Vec<PodName>,
    #[serde(skip)]
    pub present: u32,
    pub serving_now: u32,
    /// The fewest ready pods at any moment; none if its Service counts none of them.
    pub min_serving: u32,
    pub state_loss: Vec<StateLoss>,
    /// By topology key, how it can end in the runs where it completes, the most skewed first.
    pub spread: BTreeMap<&'static str, Vec<Ending>>,
    /// False when sampled, or cut at the 100 most skewed.
    pub spread_complete: bool,
    pub problems: Vec<Problem>,
    /// Each thing outside the model that the verdict depends on.
    pub unknowns: Vec<String>,
    /// For `may-stall`: the steps that matter of one run in which it does not complete.
    pub failing_run: Vec<Step>,
    /// How many other steps that run has.
    pub steps_left_out: u32,
    /// Any one of these makes it land, or, when it lands, keeps it within its `maxSkew`.
    pub remedies: Vec<Remedy>,
}

/// What the change does to an object. `applied` is for one whose live state was not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Created,
    Changed,
    Unchanged,
    Deleted,
    Applied,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReplacedPod {
    pub name: PodName,
    pub node: Option<&'static str>,
    /// False when it stays in some runs.
    pub certain: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct OtherObject {
    #[serde(flatten)]
    pub belongs: Belongs,
    #[serde(flatten)]
    pub object: Object,
    pub hook: Option<String>,
    pub edit: Effect,
    /// For a changed object, the fields that differ.
    pub fields: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Rejection {
    #[serde(flatten)]
    pub belongs: Belongs,
    pub object: Option<Object>,
    pub message: String,
    pub location: Option<Location>,
}

/// Of a Service, an Ingress or a Gateway route.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Outage {
    #[serde(flatten)]
    pub belongs: Belongs,
    #[serde(flatten)]
    pub object: Object,
    pub duration: OutageDuration,
    pub message: String,
    pub location: Option<Location>,
    /// Whether `--allow-outage` names it.
    pub allowed: bool,
}

/// A `brief` outage is over when the rollout is, and a `lasting` one is not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OutageDuration {
    Brief,
    Lasting,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Warning {
    #[serde(flatten)]
    pub belongs: Belongs,
    /// Stable and kebab-case, such as `replicas-overrides-hpa`.
    pub id: &'static str,
    pub object: Option<Object>,
    pub message: String,
    pub location: Option<Location>,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Displaced {
    pub namespace: &'static str,
    pub name: PodName,
    pub node: &'static str,
    pub owner: Object,
    /// False when it is spared in some runs.
    pub certain: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ObjectDiff {
    #[serde(flatten)]
    pub belongs: Belongs,
    #[serde(flatten)]
    pub object: Object,
    pub hook: Option<String>,
    pub edit: Effect,
    pub fields: Vec<FieldDiff>,
    /// Where the manifest has the first of them.
    pub location: Option<Location>,
}

/// A Secret's values are masked.
#[derive(Debug, Serialize, JsonSchema)]
pub struct FieldDiff {
    pub field: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

#[test]
fn the_schema_is_published() {
    crate::json::assert_published::<Report>();
}
