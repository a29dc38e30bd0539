//! The annotations by which Stakater's Reloader restarts a workload.

use serde_json::Value;

use crate::apply::json::{entries, text};
use crate::apply::needs;
use crate::{ObjectKey, redact};

pub const DOMAIN: &str = "reloader.stakater.com/";

/// Whether a change to the data of `source`, a ConfigMap or a Secret in its namespace, restarts `workload`.
pub fn restarts(workload: &Value, source: &Value) -> bool {
    let key = ObjectKey::of(source);
    let kind = key.kind.to_lowercase();
    let says = |word: &str| source["metadata"]["annotations"][format!("{DOMAIN}{word}")] == "true";
    let own = &workload["metadata"]["annotations"];
    let excluded = text(&own[format!("{kind}s.exclude.{DOMAIN}reload")]);
    if says("ignore") || excluded.split(',').any(|name| key.name == name.trim()) {
        return false;
    }
    let [auto, auto_for_kind, named, search] = [
        format!("{DOMAIN}auto"),
        format!("{kind}.{DOMAIN}auto"),
        format!("{kind}.{DOMAIN}reload"),
        format!("{DOMAIN}search"),
    ];
    // The template's annotations count only where the workload has none of these.
    let has_own = entries(own).any(|(mark, _)| [&auto, &auto_for_kind, &named, &search].contains(&mark));
    let marks = if has_own { own } else { &workload["spec"]["template"]["metadata"]["annotations"] };
    let is_on = |mark: &String| matches!(text(&marks[mark]), "true" | "True" | "TRUE" | "t" | "T" | "1");
    let patterns = text(&marks[&named]);
    // Where a snapshot hides the list, it is taken to name what the pods use.
    let follows_references =
        is_on(&auto) || is_on(&auto_for_kind) || (is_on(&search) && says("match")) || redact::is_hashed(patterns);
    let is_named = |pattern: &str| {
        regex::Regex::new(&format!("^{}$", pattern.trim())).is_ok_and(|pattern| pattern.is_match(&key.name))
    };
    patterns.split(',').any(is_named) || (follows_references && needs::references(workload).contains(&key))
}
