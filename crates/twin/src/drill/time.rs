//! How long a drain or an upgrade takes at the very least, once nothing blocks it.

use std::collections::BTreeMap;

use objects::ObjectKey;
use objects::api::{self, KubeletSpec};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::case::Case;
use crate::cluster::{Status, Store};
use crate::{kubelet, workloads};

/// The seconds that a workload's pods take to stop, and to get ready.
fn delays(store: &Store<'_>, key: &ObjectKey) -> (u32, u32) {
    #[derive(Deserialize)]
    struct Holder<T> {
        spec: T,
    }
    #[derive(Deserialize)]
    struct Templated {
        template: Holder<KubeletSpec>,
    }
    // Most have it there, and are read without the rest.
    let quick = store
        .snapshot
        .get(key)
        .filter(|_| !store.is_edited(key))
        .and_then(|live| live.view::<Holder<Templated>>().ok());
    let whole = || api::view(&workloads::template_of(key, &store.value(key)?)["spec"]).ok();
    let spec = quick.map(|workload| workload.spec.template.spec).or_else(whole).unwrap_or_default();
    (kubelet::seconds_to_stop(&spec), kubelet::seconds_to_ready(&spec))
}

/// Each wave waits for its slowest pod to stop. A budget lets only so many pods be away, and each further round of
/// evictions waits for a replacement to get ready. The two overlap, so the longer counts.
pub fn at_least(case: &Case<'_>) -> u32 {
    let overlay = case.overlay;
    let mut stopping = FxHashMap::default();
    let mut budgeted = BTreeMap::new();
    for hit in case.hits.iter().filter(|hit| !hit.entry.is_daemon) {
        let (stop, ready) = *hit.entry.delays.get_or_init(|| delays(overlay.store(), &hit.entry.workload.key));
        for pod in hit.pods.iter().filter(|pod| pod.status == Status::Ready) {
            let longest = stopping.entry(pod.node).or_insert(0);
            *longest = stop.max(*longest);
            if let [budget] = overlay.budgets(pod.class) {
                let (_, pods, quickest) = budgeted.entry(budget.key).or_insert((budget, 0u32, u32::MAX));
                *pods += 1;
                *quickest = ready.min(*quickest);
            }
        }
    }
    let slowest =
        case.outage.waves.iter().filter_map(|wave| wave.drain.iter().filter_map(|node| stopping.get(node)).max());
    let mut least = slowest.copied().fold(0, u32::saturating_add);
    let placement = case.roster.plane.placement();
    for (budget, pods, quickest) in budgeted.into_values() {
        let waiting = case.roster.moving.iter().filter(|pod| pod.host().is_none() && budget.covers(pod.class)).count();
        let all = (placement.pods_of(&budget.classes).count() + waiting) as u32;
        let at_once = all.saturating_sub(budget.required).max(1);
        least = least.max((pods.div_ceil(at_once) - 1).saturating_mul(quickest));
    }
    least
}
