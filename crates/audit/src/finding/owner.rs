//! Who writes an object, and so where a fix has to be made.

use objects::ObjectKey;
use objects::snapshot::Stored;
use objects::tracking::Tracker;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Catalog, words};

/// At least one of its parts is there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner {
    /// The resource that an operator makes it from.
    pub controller: Option<ObjectKey>,
    pub tracker: Option<Tracker>,
    /// The chart that it was rendered from, without the version.
    pub chart: Option<String>,
}

/// All the annotations, of which [`Stored::metadata`] keeps few.
#[derive(Deserialize)]
struct Marked {
    metadata: Value,
}

impl Owner {
    pub(crate) fn of(catalog: &Catalog<'_>, key: &ObjectKey) -> Option<Self> {
        let object = catalog.get(key)?;
        let meta = object.meta();
        let label = |name: &str| meta.labels.find(name);
        let is_helms =
            ["heritage", "app.kubernetes.io/managed-by"].iter().any(|name| label(name).is_some_and(|by| by == "Helm"));
        let chart = label("helm.sh/chart")
            .or(label("chart").or(label("app.kubernetes.io/name")).or(Some(key.name)).filter(|_| is_helms));
        // A manifest has none of the marks that applying it leaves.
        let live = object.document.and_then(|_| catalog.live(key));
        let owner = Self {
            controller: meta.controller.map(|controller| controller.key(key.namespace)),
            tracker: tracker(live.unwrap_or(object.stored)),
            chart: chart.map(|chart| without_version(&chart).to_owned()),
        };
        (owner.controller.is_some() || owner.tracker.is_some() || owner.chart.is_some()).then_some(owner)
    }

    /// `the Helm release shop/web`.
    pub fn name(&self) -> String {
        match (&self.tracker, &self.chart, &self.controller) {
            (Some(Tracker::Helm { namespace, name }), ..) if !namespace.is_empty() => {
                format!("the Helm release {namespace}/{name}")
            }
            (Some(tracker), ..) => tracker.to_string(),
            (_, Some(chart), _) => format!("the chart {chart}"),
            (.., controller) => controller.as_ref().map(words::in_full).unwrap_or_default(),
        }
    }

    /// Where a change lasts; it follows "change it in".
    pub fn source(&self) -> String {
        let name = self.name();
        match (&self.controller, &self.tracker, &self.chart) {
            (Some(controller), ..) => format!("{}, which it is made from", words::in_full(controller)),
            (_, Some(Tracker::Helm { .. }), _) => format!("the values or the chart of {name}"),
            (_, Some(_), Some(_)) => format!("Git, in the values or the chart of {name}"),
            (_, Some(_), None) => format!("Git, in the source of {name}"),
            (_, None, _) => format!("the values or the templates of {name}"),
        }
    }
}

fn tracker(stored: &Stored) -> Option<Tracker> {
    let Marked { metadata } = stored.view().ok()?;
    let ObjectKey { group, kind, .. } = stored.key();
    let version = if group.is_empty() { "v1".to_owned() } else { format!("{group}/v1") };
    let marked = Tracker::of_object(&json!({"apiVersion": version, "kind": kind.as_str(), "metadata": metadata}));
    marked.or_else(|| by_instance_label(&metadata))
}

/// Before 3.0, Argo CD marks its objects with a label that others set too. Its name among the field managers settles it.
fn by_instance_label(metadata: &Value) -> Option<Tracker> {
    let app = metadata["labels"]["app.kubernetes.io/instance"].as_str().unwrap_or("that applies it");
    let is_argo = |entry: &Value| {
        matches!(entry["manager"].as_str(), Some("argocd-controller" | "argocd-application-controller"))
    };
    metadata["managedFields"].as_array()?.iter().any(is_argo).then(|| Tracker::Argo(app.to_owned()))
}

/// `argo-cd` of `argo-cd-9.1.0-rc1`.
fn without_version(chart: &str) -> &str {
    let is_version = |rest: &str| {
        let major = rest.strip_prefix('v').unwrap_or(rest).split_once('.');
        major.is_some_and(|(major, _)| major.parse::<u64>().is_ok())
    };
    chart.match_indices('-').find(|(at, _)| is_version(&chart[at + 1..])).map_or(chart, |(at, _)| &chart[..at])
}
