//! StatefulSets: a class for each ordinal, with its labels and its claims.

pub(super) mod controller;

use std::ops::Range;
use std::sync::Arc;

use objects::api::{self, Claim, ClaimReference, Pod, PodSpec, Volume};
use objects::workload::REVISION_HASH_LABEL;
use objects::{Name, ObjectKey, gates, name};
use serde_json::Value;

use crate::admission::{self, Admitted};
use crate::cluster::{Class, Overlay};
use crate::refusal::Refusal;
use crate::workloads::builder::{Builder, labels, on_delete, same_template};
use crate::workloads::history::History;
use crate::workloads::live::ordinal;
use crate::workloads::replica::{PodState, Replica, Slot};
use crate::workloads::workload::{Revision, Start, Workload};
use controller::{StatefulSet, is_among};

const MOST_REPLICAS: u32 = 5000;

pub fn build(builder: &mut Builder<'_, '_>, object: &api::Workload) -> Result<Workload, String> {
    let (key, spec) = (builder.order.key, &object.spec);
    let desired = spec.replicas.unwrap_or(1);
    if desired > MOST_REPLICAS {
        return Err(format!("a StatefulSet of more than {MOST_REPLICAS} replicas is not simulated"));
    }
    let history = builder.history()?;
    let current = history.current().filter(|(_, template)| !same_template(template, builder.template()));
    let revision_of = |pod: &Pod| match (history.is_up_to_date(pod), current) {
        (true, _) => StatefulSet::UPDATE,
        (false, Some((label, _))) if pod.metadata.labels.find(REVISION_HASH_LABEL).is_none_or(|own| own == label) => {
            StatefulSet::CURRENT
        }
        (false, _) => StatefulSet::ABANDONED,
    };
    let mut pods: Vec<_> = builder
        .live_pods()
        .filter_map(|(id, pod)| builder.replica(id, revision_of(pod), ordinal(pod.name())))
        .collect();
    let strategy = &builder.order.after["spec"]["updateStrategy"];
    let (version, stated) = (builder.overlay.version(), spec.strategy.rolling_update.max_unavailable);
    let most = stated.map_or(1, |most| most.rounded_down(desired).max(1));
    // The API server keeps the field only while the gate is on, but a default of 1 outlasts it.
    let has_gate = gates::has_stateful_set_max_unavailable(version) || most > 1;
    let controller = StatefulSet {
        first: spec.ordinals.start.min(1 << 31),
        partition: spec.strategy.rolling_update.partition.min(desired),
        is_ordered: spec.pod_management_policy != "Parallel",
        is_on_delete: spec.strategy.kind == "OnDelete",
        lacks_partition: strategy["type"] == "RollingUpdate" && strategy["rollingUpdate"].is_null(),
        current: if current.is_some() { StatefulSet::CURRENT } else { StatefulSet::UPDATE },
        max_unavailable: has_gate.then_some(most),
        mends_first: gates::replaces_unavailable_pods_first(version),
    };
    let is_outdated = |pod: &&Replica| pod.revision != StatefulSet::UPDATE && pod.is_active();
    let held_back = pods.iter().filter(is_outdated).filter(|pod| !controller.updates(pod.slot)).count();
    if held_back > 0 && controller.is_on_delete {
        builder.holdback = Some(on_delete(held_back));
    }

    let (first, end) = (controller.first, controller.first + desired);
    let split = if current.is_some() && !controller.is_on_delete { first + controller.partition } else { first };
    let boundary = controller.implied_partition(end, &pods);
    let has_gap = pods.iter().filter(|pod| pod.is_active() && is_among(pod.slot, first..boundary)).count()
        < (boundary - first) as usize;
    let old_ordinals = first..if has_gap { end } else { split };
    let outdated = match current.filter(|_| !old_ordinals.is_empty()) {
        Some((label, template)) => {
            let start = builder.judge_start(template, StatefulSet::CURRENT, &mut pods);
            numbered(builder, object, template, label, old_ordinals, start)
        }
        None => Revision::default(),
    };
    let start = builder.judge_start(builder.template(), StatefulSet::UPDATE, &mut pods);
    let mut update = numbered(builder, object, builder.template(), history.label(key.name), split..end, start);
    if update.refusal.is_none() && split < end {
        update.refusal = overlong_label(builder, &history)?;
    }
    Ok(Workload::new(key, controller, vec![outdated, Revision::default(), update], desired, pods.into_iter().collect()))
}

/// Its pods' revision label is its name, a dash and a hash, which has ten characters three times in four and
/// almost never under eight.
fn overlong_label(builder: &Builder<'_, '_>, history: &History<'_>) -> Result<Option<Refusal>, String> {
    const MOST: usize = 63;
    let set = builder.order.key.name;
    let least = if history.knows_label() { history.label(set).len() } else { set.len() + 9 };
    if least <= MOST && least + 2 > MOST && !history.knows_label() {
        return Err(format!(
            "whether its pods' {REVISION_HASH_LABEL} label fits in {MOST} characters; with a name of over 52 it seldom does"
        ));
    }
    let message = format!(
        "Pod \"{set}-(new)\" is invalid: metadata.labels: {REVISION_HASH_LABEL} must be no more than {MOST} characters, \
             which leaves 52 for the StatefulSet's name"
    );
    Ok((least > MOST).then(|| Refusal::new(message, "", None)))
}

fn numbered(
    builder: &mut Builder<'_, '_>,
    object: &api::Workload,
    template: &Value,
    label: Name,
    ordinals: Range<u32>,
    start: Start,
) -> Revision {
    let key = builder.order.key;
    let Admitted { class: common, refusal } =
        builder.admit(Some(key), template, &labels([(REVISION_HASH_LABEL, &label)]));
    let mut revision = Revision { refusal, start, ..Revision::default() };
    for ordinal in ordinals {
        let pod_name = format!("{}-{ordinal}", key.name);
        let mut own = labels([
            ("statefulset.kubernetes.io/pod-name", &pod_name),
            ("apps.kubernetes.io/pod-index", &ordinal.to_string()),
        ]);
        let mut spec = PodSpec::clone(&common.spec);
        admission::merge_label_keys(&mut spec, &own, builder.overlay.version().0);
        own.merge(&common.labels, |own, _| own);
        for claim in &object.spec.volume_claim_templates {
            let (volume, claim_name) = (claim.metadata.name, name(&format!("{}-{pod_name}", claim.metadata.name)));
            spec.volumes.retain(|other| other.name != volume);
            spec.volumes.push(Volume {
                name: volume,
                persistent_volume_claim: Some(ClaimReference { claim_name }),
                ..Volume::default()
            });
            let promised = Claim { metadata: claim.metadata.clone(), spec: claim.spec.clone(), ..Claim::default() };
            builder
                .overlay
                .view_mut(builder.order.view)
                .promise_claim(ObjectKey::new("PersistentVolumeClaim", &key.namespace, &claim_name), promised);
        }
        let class = Class::new(key, Some(key), own, Arc::new(spec));
        revision.by_slot.insert(Slot::Ordinal(ordinal), builder.overlay.add_class(class, builder.order.view));
    }
    revision
}

/// For a drill: it updates nothing, and an ordinal that loses its pod gets one like it.
pub fn as_it_stands(
    overlay: &Overlay<'_>,
    key: ObjectKey,
    object: &api::Workload,
    desired: u32,
    mut pods: Vec<Replica>,
) -> Workload {
    for pod in &mut pods {
        pod.revision = 0;
        pod.slot = match overlay.cluster.pod(pod.id) {
            Some(live) => ordinal(live.name()),
            None => ordinal(&overlay.pod_name(pod.id, pod.class)),
        };
    }
    let controller = StatefulSet {
        first: object.spec.ordinals.start,
        is_ordered: object.spec.pod_management_policy != "Parallel",
        is_on_delete: true,
        ..StatefulSet::default()
    };
    let has = |state| pods.iter().any(|pod| pod.state == state);
    let revision = Revision {
        by_slot: pods.iter().map(|pod| (pod.slot, pod.class)).collect(),
        start: if has(PodState::Failing) && !has(PodState::Ready) { Start::Fails } else { Start::Serves },
        ..Revision::default()
    };
    Workload::new(key, controller, vec![revision], desired.min(1 << 16), pods.into_iter().collect())
}
