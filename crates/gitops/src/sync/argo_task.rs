//! Where an object stands in one of Argo CD's syncs, by its annotations.

use objects::apply::json::text;
use serde_json::Value;

use crate::values::words;

pub const PHASES: [&str; 3] = ["PreSync", "Sync", "PostSync"];
pub const SYNC: usize = 1;

fn annotation<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
    text(&object["metadata"]["annotations"][key]).split(',').map(str::trim).filter(|word| !word.is_empty())
}

/// The phases that a hook runs in, which may be none. `None` for an object that is no hook.
pub fn hook_phases(object: &Value) -> Option<Vec<usize>> {
    let own = annotation(object, "argocd.argoproj.io/hook");
    let helms = annotation(object, "helm.sh/hook").filter(|event| *event != "crd-install").map(|event| match event {
        "pre-install" | "pre-upgrade" => "PreSync",
        "post-install" | "post-upgrade" => "PostSync",
        other => other,
    });
    let named: Vec<_> = if own.clone().next().is_some() { own.collect() } else { helms.collect() };
    (!named.is_empty()).then(|| (0..PHASES.len()).filter(|phase| named.contains(&PHASES[*phase])).collect())
}

pub fn wave(object: &Value) -> i64 {
    let number = |key| annotation(object, key).next()?.parse::<i32>().ok();
    number("argocd.argoproj.io/sync-wave").or_else(|| number("helm.sh/hook-weight")).unwrap_or(0).into()
}

/// The value of a sync option: the object's own, else the Application's.
pub fn option<'a>(object: &'a Value, spec: &'a Value, name: &str) -> Option<&'a str> {
    let all = annotation(object, "argocd.argoproj.io/sync-options").chain(words(&spec["syncPolicy"]["syncOptions"]));
    all.filter_map(|option| option.split_once('=')).find(|(key, _)| *key == name).map(|(_, value)| value)
}
