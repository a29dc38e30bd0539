//! The fields that a KubeSchedulerConfiguration may have. The real scheduler does not start with any other, and
//! passing over one would give the default profile's answers without a word.

use objects::apply::nearest;
use serde_json::Value;

/// By the key that a mapping stands under, or for `args`, by its plugin. What is not listed may hold anything.
const FIELDS: [(&str, &str); 20] = [
    (
        "",
        "apiVersion kind metadata parallelism leaderElection clientConnection enableProfiling enableContentionProfiling \
         percentageOfNodesToScore podInitialBackoffSeconds podMaxBackoffSeconds profiles extenders delayCacheUntilActive",
    ),
    ("profiles", "schedulerName percentageOfNodesToScore plugins pluginConfig"),
    (
        "plugins",
        "preEnqueue queueSort preFilter filter postFilter preScore score reserve permit preBind bind postBind multiPoint",
    ),
    (EXTENSION_POINT, "enabled disabled"),
    ("enabled", "name weight"),
    ("disabled", "name weight"),
    ("pluginConfig", "name args"),
    ("DefaultPreemption", "apiVersion kind minCandidateNodesPercentage minCandidateNodesAbsolute"),
    ("DynamicResources", "apiVersion kind filterTimeout bindingTimeout"),
    ("InterPodAffinity", "apiVersion kind hardPodAffinityWeight ignorePreferredTermsOfExistingPods"),
    ("NodeAffinity", "apiVersion kind addedAffinity"),
    ("NodeResourcesBalancedAllocation", "apiVersion kind resources"),
    ("NodeResourcesFit", "apiVersion kind ignoredResources ignoredResourceGroups scoringStrategy"),
    ("PodTopologySpread", "apiVersion kind defaultConstraints defaultingType"),
    ("VolumeBinding", "apiVersion kind bindTimeoutSeconds shape"),
    ("scoringStrategy", "type resources requestedToCapacityRatio"),
    ("resources", "name weight"),
    ("requestedToCapacityRatio", "shape"),
    ("shape", "utilization score"),
    (
        "defaultConstraints",
        "maxSkew topologyKey whenUnsatisfiable labelSelector minDomains nodeAffinityPolicy nodeTaintsPolicy matchLabelKeys",
    ),
];
const EXTENSION_POINT: &str = "*";

pub(super) fn check(configuration: &Value) -> Result<(), String> {
    walk(configuration, "", "")
}

fn walk(value: &Value, under: &str, path: &str) -> Result<(), String> {
    let Some((_, known)) = FIELDS.iter().find(|(parent, _)| *parent == under) else { return Ok(()) };
    if let Some(items) = value.as_array() {
        return items.iter().enumerate().try_for_each(|(index, item)| walk(item, under, &format!("{path}[{index}]")));
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        let path = format!("{path}{}{key}", if path.is_empty() { "" } else { "." });
        if !known.split(' ').any(|name| name == key) {
            return Err(match nearest(key, known.split(' ')) {
                Some((_, name)) => format!("{path}: unknown field; did you mean {name:?}?"),
                None => format!("{path}: unknown field; expected {}", known.replace(' ', ", ")),
            });
        }
        let under = match (under, key.as_str()) {
            ("plugins", _) => EXTENSION_POINT,
            (_, "args") => {
                plugin(value["name"].as_str().unwrap_or_default()).map_err(|why| format!("{path}: {why}"))?
            }
            (_, key) => key,
        };
        walk(field, under, &path)?;
    }
    Ok(())
}

/// Any name may be a custom plugin's, but hardly one so near a built-in name.
fn plugin(name: &str) -> Result<&str, String> {
    let built_in = FIELDS.iter().map(|(parent, _)| *parent).filter(|parent| parent.starts_with(char::is_uppercase));
    match nearest(name, built_in) {
        _ if name.is_empty() => Err("these need their plugin's name beside them".to_owned()),
        Some((..=2, known)) if known != name => Err(format!("no plugin is named {name:?}; did you mean {known:?}?")),
        _ => Ok(name),
    }
}
