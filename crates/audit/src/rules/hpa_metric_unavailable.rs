use objects::credentials::hide_in_text;

use super::{Findings, Needs};
use crate::world::{Autoscaler, HPA, World};

rule! {
    /// An HPA cannot read one of its metrics.
    ///
    /// **Harm.** With no metric it holds the count where it is, whatever the load. With some, it scales up but never
    /// down. The rule reads the HPA's own conditions, and checks that the metrics API that it needs is available.
    ///
    /// **Fix.** Install or repair metrics-server, or the adapter that serves the custom or external metric, and check
    /// the metric's name.
    "hpa-metric-unavailable", Error, Needs::Cluster(&[HPA])
}

const API_SERVICE: &str = "APIService.apiregistration.k8s.io";

fn check(world: &World<'_>, findings: &mut Findings) {
    let services: Vec<_> = world.catalog.all(API_SERVICE).iter().map(|service| service.stored.value()).collect();
    let is_available = |group: &str| {
        let is_down = |condition: &serde_json::Value| condition["type"] == "Available" && condition["status"] != "True";
        let mut serving = services.iter().filter(|service| service["spec"]["group"] == group);
        serving.any(|service| !service["status"]["conditions"].as_array().into_iter().flatten().any(is_down))
    };
    let knows_apis = world.catalog.has_read(API_SERVICE, "");
    if !knows_apis && !world.autoscalers.is_empty() {
        findings.skip("APIService objects were not read, so only the HPAs' own conditions were");
    }
    for autoscaler in &world.autoscalers {
        let missing = autoscaler.spec.metrics.iter().map(|metric| api_of(&metric.kind)).find(|api| knows_apis && !is_available(api));
        let (message, details) = match (missing, failure(world, autoscaler)) {
            (Some(api), _) => (format!("it needs the {api} API, which is not available in the cluster"), None),
            (None, Some((message, words))) => (message, Some(words)),
            (None, None) => continue,
        };
        findings.add(autoscaler.key, message).details(details).at(autoscaler.field("spec.metrics"));
    }
}

fn api_of(metric_type: &str) -> &'static str {
    match metric_type {
        "External" => "external.metrics.k8s.io",
        "Pods" | "Object" => "custom.metrics.k8s.io",
        _ => "metrics.k8s.io",
    }
}

/// A missing request is another rule's.
fn failure(world: &World<'_>, autoscaler: &Autoscaler) -> Option<(String, String)> {
    let inactive = autoscaler.status.conditions.iter().find(|c| c.kind == "ScalingActive" && c.status == "False")?;
    let how_long = inactive.last_transition_time.map_or(String::new(), |since| format!(" for {}", world.since(since)));
    (inactive.reason.ends_with("Metric") && !inactive.message.contains("missing request"))
        .then(|| (format!("it has been unable to read a metric{how_long}"), hide_in_text(&inactive.message)))
}
