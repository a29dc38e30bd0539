//! What an edit does to a workload, in a few words.

use objects::apply::{diff, is_version_label, normal_template};
use objects::change::Edit;
use objects::source::Step;
use serde_json::Value;

use super::answer::{EditKind, VERSION_LABELS};
use crate::workloads::template_of;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// As [`of`] for a question that nobody reads the answer to, which takes any difference for a change.
pub fn roughly(edit: &Edit) -> (EditKind, Vec<String>) {
    match (&edit.before, &edit.after) {
        (Some(before), Some(after)) if before != after => (EditKind::Changed, Vec::new()),
        _ => of(edit),
    }
}

/// The phrases come the weightiest first.
pub fn of(edit: &Edit) -> (EditKind, Vec<String>) {
    let (before, after) = match (&edit.before, &edit.after) {
        (_, None) => return (EditKind::Deleted, Vec::new()),
        (None, _) => return (EditKind::Created, Vec::new()),
        (Some(before), Some(after)) => (before, after),
    };
    let fields = diff(before, after);
    if fields.is_empty() {
        return (EditKind::Unchanged, Vec::new());
    }
    let [old, new] = [before, after].map(|object| normal_template(template_of(&edit.key, object)));
    let mut phrases = placement(&old["spec"], &new["spec"]);
    phrases.extend(from_to("replicas", &before["spec"]["replicas"], &after["spec"]["replicas"]));
    phrases.extend(containers(&old["spec"], &new["spec"]));
    const SAID: [&str; 6] =
        ["affinity", "nodeSelector", "topologySpreadConstraints", "containers", "initContainers", "serviceAccount"];
    phrases.extend(
        differing(&old["spec"], &new["spec"])
            .filter(|key| !SAID.contains(key))
            .filter_map(|key| marked(key, &old["spec"][key], &new["spec"][key])),
    );
    phrases.extend(differing(&old["metadata"], &new["metadata"]).map(|key| format!("pod {key}")));
    for field in &fields {
        let phrase = match &field.path.0[..] {
            _ if is_version_label(&field.path.to_string()) => continue,
            [Step::Key(top), Step::Key(key), ..]
                if top == "metadata" || !["template", "replicas"].contains(&key.as_str()) =>
            {
                key.clone()
            }
            _ => continue,
        };
        phrases.extend((edit.key.kind != "Pod" || phrases.is_empty()).then_some(phrase));
    }
    phrases.extend(
        phrases
            .is_empty()
            .then(|| VERSION_LABELS.to_owned())
            .filter(|_| fields.iter().all(|field| is_version_label(&field.path.to_string()))),
    );
    let mut said = std::collections::BTreeSet::new();
    phrases.retain(|phrase| said.insert(phrase.clone()));
    (EditKind::Changed, phrases)
}

fn differing<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = &'a str> {
    let keys: std::collections::BTreeSet<_> =
        [old, new].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys()).collect();
    keys.into_iter().map(String::as_str).filter(move |key| old[*key] != new[*key])
}

/// `+ tolerations`, `- tolerations`, or `tolerations` when they are altered.
fn marked(what: &str, old: &Value, new: &Value) -> Option<String> {
    let sign = if old.is_null() {
        "+ "
    } else if new.is_null() {
        "- "
    } else {
        ""
    };
    (old != new).then(|| format!("{sign}{what}"))
}

fn from_to(what: &str, old: &Value, new: &Value) -> Option<String> {
    let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match (old, new) {
        _ if old == new => None,
        (Value::Null, _) => Some(format!("+ {what} {}", shown(new))),
        (_, Value::Null) => Some(format!("- {what} {}", shown(old))),
        _ => Some(format!("{what} {} → {}", shown(old), shown(new))),
    }
}

fn placement(old: &Value, new: &Value) -> Vec<String> {
    let mut phrases = Vec::new();
    for (strength, rules) in [("required", REQUIRED), ("preferred", PREFERRED)] {
        for (what, side) in
            [("anti-affinity", "podAntiAffinity"), ("pod affinity", "podAffinity"), ("node affinity", "nodeAffinity")]
        {
            phrases.extend(marked(
                &format!("{strength} {what}"),
                &old["affinity"][side][rules],
                &new["affinity"][side][rules],
            ));
        }
    }
    phrases.extend(marked("topology spread", &old["topologySpreadConstraints"], &new["topologySpreadConstraints"]));
    let (old, new) = (&old["nodeSelector"], &new["nodeSelector"]);
    phrases.extend(differing(old, new).filter_map(|key| from_to("nodeSelector", &old[key], &new[key])));
    phrases
}

fn containers(old: &Value, new: &Value) -> Vec<String> {
    fn all(spec: &Value) -> impl Iterator<Item = &Value> {
        ["containers", "initContainers"].into_iter().filter_map(|list| spec[list].as_array()).flatten()
    }
    let name = |container: &Value| container["name"].as_str().unwrap_or_default().to_owned();
    let (mut weighty, mut slight) = (Vec::new(), Vec::new());
    weighty.extend(
        all(old)
            .filter(|gone| all(new).all(|kept| kept["name"] != gone["name"]))
            .map(|gone| format!("- container {}", name(gone))),
    );
    for after in all(new) {
        let Some(before) = all(old).find(|before| before["name"] == after["name"]) else {
            weighty.push(format!("+ container {}", name(after)));
            continue;
        };
        let [from, to] = short_images([before, after].map(|container| container["image"].as_str().unwrap_or_default()));
        weighty.extend(from_to("image", &from.into(), &to.into()));
        for (side, word) in [("requests", "request"), ("limits", "limit")] {
            let (from, to) = (&before["resources"][side], &after["resources"][side]);
            weighty.extend(
                differing(from, to)
                    .filter_map(|resource| from_to(&format!("{resource} {word}"), &from[resource], &to[resource])),
            );
        }
        let others = differing(before, after).filter(|key| !["image", "resources"].contains(key));
        slight.extend(others.filter_map(|key| marked(key, &before[key], &after[key])));
    }
    weighty.append(&mut slight);
    weighty
}

/// Only the tags when the repository is the same, and only the start of a digest.
fn short_images(images: [&str; 2]) -> [String; 2] {
    let [from, to] = images.map(|image| {
        let name_start = image.rfind('/').map_or(0, |slash| slash + 1);
        image.split_at(image[name_start..].find([':', '@']).map_or(image.len(), |at| name_start + at))
    });
    if from.0 != to.0 || from.1.is_empty() || to.1.is_empty() {
        return images.map(str::to_owned);
    }
    [from.1, to.1].map(|version| match version[1..].split_once("sha256:") {
        Some((tag, digest)) => format!("{tag}{}", digest.chars().take(12).collect::<String>()),
        None => version[1..].to_owned(),
    })
}
