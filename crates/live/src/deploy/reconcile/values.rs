//! Looks through a release's history for the values that bring a rendering closest to something.
//!
//! No one revision need have them: a failed upgrade can roll one workload forward and leave another behind. So the
//! search starts from the latest values and takes over one branch at a time from an earlier revision, for as long
//! as that helps: the nearest revision first, and single values before the maps that hold them.

use std::collections::BTreeSet;

use objects::release::record::Record;
use serde_json::{Value, json};

/// Each try runs helm once.
const MOST_TRIES: usize = 200;

pub type Path = Vec<String>;

pub struct Found {
    pub values: Value,
    /// Each branch that was taken over, and from which revision.
    pub taken: Vec<(Path, u32)>,
}

/// `records` has the latest first. `distance` gives `None` for values that do not render.
pub fn search<E>(
    records: &[&Record],
    mut distance: impl FnMut(&Value) -> Result<Option<usize>, E>,
) -> Result<Found, E> {
    let mut found =
        Found { values: records.first().map_or_else(|| json!({}), |latest| given(latest)), taken: Vec::new() };
    let mut best = distance(&found.values)?.unwrap_or(usize::MAX);
    let mut tried = BTreeSet::from([found.values.to_string()]);
    let branches = branches(records);
    loop {
        let before = best;
        for (path, revision, value) in &branches {
            let candidate = with(&found.values, path, value.as_ref());
            if best == 0 || tried.len() > MOST_TRIES || !tried.insert(candidate.to_string()) {
                continue;
            }
            if let Some(closer) = distance(&candidate)?.filter(|distance| *distance < best) {
                (best, found.values) = (closer, candidate);
                found.taken.push((path.clone(), *revision));
            }
        }
        if best == before {
            return Ok(found);
        }
    }
}

pub fn given(record: &Record) -> Value {
    if record.values.is_object() { record.values.clone() } else { json!({}) }
}

/// Every place where an earlier revision disagrees with the latest, and what it has there, in the order to try them.
fn branches(records: &[&Record]) -> Vec<(Path, u32, Option<Value>)> {
    let Some((latest, earlier)) = records.split_first() else { return Vec::new() };
    let mut branches = Vec::new();
    for record in earlier {
        let values = given(record);
        let leaves = differing(Some(&given(latest)), Some(&values));
        let paths: BTreeSet<&[String]> =
            leaves.iter().flat_map(|path| (0..=path.len()).map(|end| &path[..end])).collect();
        let mut paths: Vec<_> = paths.into_iter().collect();
        paths.sort_by_key(|path| std::cmp::Reverse(path.len()));
        branches.extend(paths.into_iter().map(|path| (path.to_vec(), record.revision, at(&values, path).cloned())));
        // An older chart's default can be had by passing it.
        for path in differing(Some(&latest.chart_values), Some(&record.chart_values)) {
            let default = at(&record.chart_values, &path).cloned();
            branches.extend(default.map(|default| (path, record.revision, Some(default))));
        }
    }
    branches
}

/// The paths of the values that differ. Lists count as one value, as they do to helm.
pub fn differing(one: Option<&Value>, other: Option<&Value>) -> Vec<Path> {
    let is_map = |side: Option<&Value>| side.is_none_or(Value::is_object);
    if one == other {
        return Vec::new();
    } else if !is_map(one) || !is_map(other) {
        return vec![Path::new()];
    }
    let keys: BTreeSet<&String> =
        one.iter().chain(&other).filter_map(|side| side.as_object()).flat_map(|map| map.keys()).collect();
    let below = |key: &String| {
        let paths = differing(one.and_then(|map| map.get(key)), other.and_then(|map| map.get(key)));
        paths.into_iter().map(|path| [vec![key.clone()], path].concat()).collect::<Vec<_>>()
    };
    keys.into_iter().flat_map(below).collect()
}

pub fn at<'a>(values: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(values, |map, key| map.get(key))
}

fn with(values: &Value, path: &[String], value: Option<&Value>) -> Value {
    let Some((key, rest)) = path.split_first() else { return value.cloned().unwrap_or_else(|| json!({})) };
    let mut map = values.as_object().cloned().unwrap_or_default();
    let below = with(&values[key], rest, value);
    // A map that loses its last value goes too.
    if value.is_none() && below == json!({}) {
        map.shift_remove(key);
    } else {
        map.insert(key.clone(), below);
    }
    Value::Object(map)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Searches for `wanted`, a value at each of some pointers.
    fn find(history: &[(Value, Value)], wanted: &[(&str, Value)]) -> Value {
        let record = |(values, chart_values): (Value, Value)| Record { values, chart_values, ..Record::default() };
        let records: Vec<Record> = history.iter().cloned().map(record).collect();
        let distance = |values: &Value| {
            let has = |pointer| values.pointer(pointer).or(records[0].chart_values.pointer(pointer));
            Ok::<_, ()>(Some(wanted.iter().filter(|(pointer, value)| has(pointer) != Some(value)).count()))
        };
        search(&records.iter().collect::<Vec<_>>(), distance).unwrap().values
    }

    #[test]
    fn mixes_revisions_and_changes_no_more_than_it_must() {
        let values = |api, worker, note| (json!({"tags": {"api": api, "worker": worker}, "note": note}), json!({}));
        let history = [values("v3", "v3", "new"), values("v2", "v2", "old"), values("v1", "v1", "old")];
        let wanted = [("/tags/api", json!("v1")), ("/tags/worker", json!("v3"))];
        assert_eq!(find(&history, &wanted), values("v1", "v3", "new").0);
        assert_eq!(find(&history, &wanted[..1]), values("v1", "v3", "new").0);
    }

    #[test]
    fn drops_a_value_or_passes_an_older_charts_default() {
        let defaults = |tag| json!({"api": {"tag": tag}});
        let wanted = [("/api/tag", json!("v1"))];
        assert_eq!(find(&[(defaults("v2"), defaults("v1")), (Value::Null, defaults("v1"))], &wanted), json!({}));
        assert_eq!(find(&[(Value::Null, defaults("v2")), (Value::Null, defaults("v1"))], &wanted), defaults("v1"));
    }
}
