//! Why an upgrade or a rollback must not run.

use objects::ObjectKey;
use objects::release::record::Record;
use outcomes::deploy::Forecast;
use serde_json::Value;
use twin::plan::{EditKind, Outage, Verdict, WorkloadPlan};

use super::Options;
use super::json::items;
use super::services::Baseline;
use super::workload::{Sightings, key_in};

/// Deleting one of these deletes data.
const HOLDS_DATA: [&str; 4] = ["PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"];

/// What no flag but `--only` itself lifts.
pub fn out_of_scope(forecast: &Forecast) -> Vec<String> {
    forecast.outside.iter().map(|other| format!("the change to {} is outside --only", other.key)).collect()
}

/// What `--plan warn` turns into warnings.
pub fn against_upgrade(forecast: &Forecast, options: &Options) -> Vec<String> {
    let mut objections: Vec<String> = lasting_outages(forecast, options).map(against_outage).collect();
    objections.extend(will_not_land(forecast, |workload| options.accepts(&workload.key)));
    let late = forecast.plan.workloads.iter().filter(|planned| planned.exceeds_progress_deadline && !stalls(planned));
    objections.extend(late.filter(|planned| !options.accepts(&planned.key)).map(|planned| {
        let key = planned.key;
        format!("{key} would pass its progressDeadlineSeconds; raise that, or to go ahead, pass --accept {key}")
    }));
    let is_allowed = |key: &ObjectKey| options.allow_state_loss.iter().any(|named| named.is(key));
    for workload in forecast.plan.workloads.iter().filter(|workload| !is_allowed(&workload.key)) {
        let key = workload.key;
        let holds_any = workload.replaced.iter().any(|pod| pod.node.is_some());
        let lost = unsaved(workload).filter(|_| holds_any);
        objections
            .extend(lost.map(|what| format!("{key} would lose {what}; to go ahead, pass --allow-state-loss {key}")));
    }
    objections
}

/// The workloads that a rollback is not held to: accepted ones, and stuck ones that it does not touch.
pub fn excused_from_rollback(forecast: &Forecast, options: &Options) -> Vec<ObjectKey> {
    let is_stuck_anyway = |planned: &WorkloadPlan| planned.edit == EditKind::Unchanged && stalls(planned);
    let excused =
        forecast.plan.workloads.iter().filter(|planned| options.accepts(&planned.key) || is_stuck_anyway(planned));
    excused.map(|planned| planned.key).collect()
}

/// `--allow-state-loss` was given for what the old pods held, so it does not reach what the new ones have taken in.
pub fn against_rollback(forecast: &Forecast, excused: &[ObjectKey], now: &Sightings) -> Vec<String> {
    let mut objections = will_not_land(forecast, |workload| excused.contains(&workload.key));
    for workload in &forecast.plan.workloads {
        let lost = unsaved(workload).filter(|_| !serving_replaced(workload, now).is_empty());
        objections.extend(lost.map(|what| format!("{} would lose {what}", workload.key)));
    }
    let deleted = forecast.change.edits().filter(|edit| edit.before.is_some() && edit.after.is_none());
    let deleted = deleted.filter(|edit| HOLDS_DATA.contains(&edit.key.kind.as_str()));
    objections.extend(deleted.map(|edit| format!("{} would be deleted", edit.key)));
    objections
}

/// A rollback may take away what only the failed revision made serve, since that puts things back as they were.
pub fn outages_of_rollback(forecast: &Forecast, options: &Options, earlier: Option<&Baseline>) -> Vec<String> {
    let outages = lasting_outages(forecast, options);
    // `recover` has no baseline. After a deploy the flag is no advice, since it would run the upgrade again.
    let Some(earlier) = earlier else { return outages.map(against_outage).collect() };
    let served_before = outages.filter(|outage| earlier.may_have_served(&outage.key));
    served_before.map(|outage| format!("{} would stop serving: {}", outage.key, outage.message)).collect()
}

fn against_outage(Outage { key, message, .. }: &Outage) -> String {
    format!("{key} would stop serving: {message}; to go ahead, pass --allow-outage {key}")
}

fn lasting_outages<'a>(forecast: &'a Forecast, options: &'a Options) -> impl Iterator<Item = &'a Outage> {
    forecast.plan.outages.iter().filter(|outage| outage.is_lasting && !options.allows_outage(&outage.key))
}

/// What `reconcile` promises not to do.
pub fn against_reconcile(forecast: &Forecast, now: &Sightings) -> Vec<String> {
    let objection = |workload: &WorkloadPlan| {
        let pods = serving_replaced(workload, now);
        let why =
            if workload.edit == EditKind::Deleted { "it is deleted".to_owned() } else { workload.changes.join(", ") };
        let why = if why.is_empty() { "they are not of the template that it has now".to_owned() } else { why };
        (!pods.is_empty()).then(|| format!("{} would lose serving pods ({}): {why}", workload.key, pods.join(", ")))
    };
    let displaced = forecast.plan.displaced.iter().map(|pod| format!("pod {} would be preempted", pod.name));
    forecast
        .plan
        .workloads
        .iter()
        .filter(|planned| planned.hook.is_none())
        .filter_map(objection)
        .chain(displaced)
        .collect()
}

fn will_not_land(forecast: &Forecast, is_excused: impl Fn(&WorkloadPlan) -> bool) -> Vec<String> {
    let rejections = forecast.plan.rejections.iter().map(|rejection| match rejection.object {
        Some(key) => format!("{key} would be rejected: {}", rejection.message),
        None => format!("it would be rejected: {}", rejection.message),
    });
    let stalling = forecast.plan.workloads.iter().filter(|workload| stalls(workload) && !is_excused(workload));
    let stalling = stalling.map(|workload| {
        let verb = if workload.verdict == Verdict::MayStall { "may stall" } else { "would stall" };
        let why = workload.problems.first().map(|problem| format!(": {}", problem.message)).unwrap_or_default();
        format!("{} {verb}{why}", workload.key)
    });
    rejections.chain(stalling).collect()
}

fn stalls(workload: &WorkloadPlan) -> bool {
    workload.verdict >= Verdict::MayStall
}

fn unsaved(workload: &WorkloadPlan) -> impl Iterator<Item = &str> {
    workload.state_loss.iter().filter(|loss| loss.unsaved).map(|loss| loss.what.as_str())
}

fn serving_replaced<'a>(workload: &WorkloadPlan, now: &'a Sightings) -> Vec<&'a str> {
    let serving = now.get(&workload.key).into_iter().flat_map(|seen| &seen.pods).filter(|pod| pod.is_serving());
    serving
        .map(|pod| pod.name.as_str())
        .filter(|name| workload.replaced.iter().any(|pod| *pod.name == **name))
        .collect()
}

/// Flux labels the objects in the manifest that it has helm store.
pub fn gitops_of_record(record: &Record) -> Option<String> {
    record.documents().ok()?.iter().find_map(|document| managed(key_in(&document.value, record), &document.value))
}

/// Argo CD keeps no release record, and marks only the live objects.
pub fn gitops_of_live(forecast: &Forecast) -> Option<String> {
    let mut live = forecast.change.edits().filter_map(|edit| edit.before.as_ref()).chain(&forecast.contested);
    live.find_map(|object| managed(ObjectKey::of(object), object))
}

fn managed(key: ObjectKey, object: &Value) -> Option<String> {
    let metadata = &object["metadata"];
    let is_marked = |mark: &str| metadata["labels"][mark].is_string() || metadata["annotations"][mark].is_string();
    let owner = if ["helm.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/name"].into_iter().any(is_marked) {
        "Flux"
    } else if ["argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"].into_iter().any(is_marked)
        || items(&metadata["managedFields"]).iter().any(|fields| fields["manager"] == "argocd-controller")
    {
        "Argo CD"
    } else {
        return None;
    };
    Some(format!("{owner} manages {key}, and would undo or fight this; to go ahead, pass --allow-gitops"))
}
