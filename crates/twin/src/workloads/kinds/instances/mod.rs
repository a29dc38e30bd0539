//! CloudNativePG's Clusters and Strimzi's pod sets, once lowered: a class for each instance, with its claims.

mod controller;

use std::collections::BTreeMap;
use std::sync::Arc;

use objects::api::{self, Claim, ClaimReference, ClaimTemplate, Labels, Pod, PodSpec, Volume};
use objects::apply::json::{items, text};
use objects::{ObjectKey, name};
use serde_json::Value;

use crate::admission::Admitted;
use crate::cluster::Class;
use crate::words::{list, verb};
use crate::workloads::builder::{Builder, labels, same_template};
use crate::workloads::live::ordinal;
use crate::workloads::replica::Slot;
use crate::workloads::workload::{Revision, Workload};
use controller::Instances;

const MOST_INSTANCES: u32 = 1000;
const ROLE_LABEL: &str = "cnpg.io/instanceRole";

/// By number, each with its pod if it has one.
type Members<'a> = BTreeMap<u32, Option<&'a Pod>>;

fn is_primary(pod: &Pod) -> bool {
    [ROLE_LABEL, "role"].iter().any(|key| pod.metadata.labels.find(key).is_some_and(|role| role == "primary"))
}

fn major_version(spec: &Value) -> Option<u64> {
    let of_tag = || {
        let (_, tag) = text(&spec["imageName"]).split('@').next()?.rsplit('/').next()?.split_once(':')?;
        tag.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    spec["imageCatalogRef"]["major"].as_u64().or_else(of_tag)
}

/// Replicas are restarted first, from the highest down, and the primary last.
pub fn build_postgres(builder: &mut Builder<'_, '_>, object: &api::Workload) -> Result<Workload, String> {
    let (spec, status) = (&builder.order.after["spec"], &builder.order.after["status"]);
    if let Some(live) = builder.order.before.map(|live| &live["spec"]) {
        if let Some((old, new)) = major_version(live).zip(major_version(spec)).filter(|(old, new)| old != new) {
            return Err(format!("an upgrade from PostgreSQL {old} to {new}, for which every instance stops"));
        }
        if live["postgresql"] != spec["postgresql"] {
            let check = format!("whether the new settings of {} restart PostgreSQL", builder.order.key);
            builder.store().skip(&check, "only PostgreSQL knows which need that; its pods stay".to_owned());
        }
    }
    let mut members = members(builder);
    for number in items(&status["instanceNames"]).iter().filter_map(|name| ordinal(text(name)).ordinal()) {
        members.entry(number).or_default();
    }
    let last_made = status["latestGeneratedNode"].as_u64().unwrap_or(0).min(1 << 30) as u32;
    let first_new = resize(builder, &mut members, object, last_made + 1)?;
    let primary = members.iter().find(|(_, pod)| pod.is_some_and(is_primary)).map(|(number, _)| *number);
    let mut order: Vec<_> = members.keys().rev().copied().filter(|number| Some(*number) != primary).collect();
    if spec["primaryUpdateStrategy"] != "supervised" {
        order.extend(primary);
    } else if primary.is_some() && is_changed(builder) {
        let why = "its primaryUpdateStrategy is supervised, so once the replicas are replaced it waits for a person";
        builder.holdback = Some(("paused", why.to_owned()));
    }
    let controller = Instances {
        order: order.into_iter().map(Slot::Ordinal).collect(),
        first_to_join: Some(Slot::Ordinal(first_new)),
        needs_all_ready: true,
        ..Instances::default()
    };
    let first = primary.or(members.keys().next().copied());
    let own = |number: u32, pod: &str| {
        let role = if Some(number) == first { "primary" } else { "replica" };
        labels([("cnpg.io/instanceName", pod), (ROLE_LABEL, role), ("role", role)])
    };
    assemble(builder, &members, controller, own)
}

pub fn build_kafka(builder: &mut Builder<'_, '_>, object: &api::Workload) -> Result<Workload, String> {
    let mut members = members(builder);
    resize(builder, &mut members, object, 0)?;
    if is_changed(builder) && members.values().any(Option::is_some) {
        let check = format!("whether Strimzi defers a restart in {}", builder.order.key);
        builder.store().skip(&check, "only Kafka knows its partitions' replicas and its quorum".to_owned());
    }
    let controller = Instances { order: members.keys().copied().map(Slot::Ordinal).collect(), ..Instances::default() };
    assemble(builder, &members, controller, |_, pod| labels([("strimzi.io/pod-name", pod)]))
}

fn members<'a>(builder: &Builder<'_, 'a>) -> Members<'a> {
    builder.live_pods().filter_map(|(_, pod)| Some((ordinal(pod.name()).ordinal()?, Some(pod)))).collect()
}

fn is_changed(builder: &Builder<'_, '_>) -> bool {
    builder.live_template().is_none_or(|live| !same_template(live, builder.template()))
}

/// Those with no pod go first, then the highest but the primary. Gives the number of the first new one.
fn resize(
    builder: &mut Builder<'_, '_>,
    members: &mut Members<'_>,
    object: &api::Workload,
    least: u32,
) -> Result<u32, String> {
    let (key, wanted) = (builder.order.key, object.spec.replicas.unwrap_or(1));
    if wanted > MOST_INSTANCES {
        return Err(format!("more than {MOST_INSTANCES} instances, which are not simulated"));
    }
    let first_new = members.keys().last().map_or(0, |last| last.min(&(1 << 30)) + 1).max(least);
    let mut leaving: Vec<_> = members.iter().rev().map(|(number, pod)| (pod.map(is_primary), *number)).collect();
    leaving.sort_by_key(|(role, _)| *role);
    leaving.truncate(members.len().saturating_sub(wanted as usize));
    let mut lost = Vec::new();
    for (_, number) in leaving {
        members.remove(&number);
        let claims =
            items(&builder.order.after["spec"]["instanceClaims"]).iter().filter(|claim| claim["isKept"] != true);
        lost.extend(
            claims.map(|claim| text(&claim["metadata"]["name"]).replace("{pod}", &format!("{}-{number}", key.name))),
        );
    }
    if !lost.is_empty() {
        let why = format!("scaling down deletes the {} {}", verb(lost.len(), "claim", "claims"), list(&lost));
        builder.holdback = Some(("claims-deleted", why));
    }
    let new = (first_new..).take((wanted as usize).saturating_sub(members.len()));
    members.extend(new.map(|number| (number, None)));
    Ok(first_new)
}

fn assemble(
    builder: &mut Builder<'_, '_>,
    members: &Members<'_>,
    mut controller: Instances,
    own_labels: impl Fn(u32, &str) -> Labels,
) -> Result<Workload, String> {
    let key = builder.order.key;
    let claims: Option<Vec<ClaimTemplate>> = api::view(&builder.order.after["spec"]["instanceClaims"])?;
    if let Some(live) = builder.live_template() {
        builder.learn_injection(live, builder.live_pods().map(|(id, _)| id));
    }
    let of_live = u16::from(!is_changed(builder));
    let mut pods: Vec<_> =
        builder.live_pods().filter_map(|(id, pod)| builder.replica(id, of_live, ordinal(pod.name()))).collect();
    let start = builder.judge_start(builder.template(), 1, &mut pods);
    let Admitted { class: common, refusal } = builder.admit(Some(key), builder.template(), &Labels::default());
    let mut update = Revision { refusal, start, ..Revision::default() };
    for (number, live) in members {
        let pod_name = format!("{}-{number}", key.name);
        let mut own = own_labels(*number, &pod_name);
        own.merge(&common.labels, |own, _| own);
        let mut names = Vec::new();
        if let Some(live) = live {
            own.merge(&live.metadata.labels, |own, _| own);
            names
                .extend(live.spec.volumes.iter().filter_map(|volume| Some(volume.persistent_volume_claim?.claim_name)));
        }
        for claim in claims.iter().flatten() {
            let claim_name = name(&claim.metadata.name.replace("{pod}", &pod_name));
            names.push(claim_name);
            let promised = Claim { spec: claim.spec.clone(), ..Claim::default() };
            let store = builder.overlay.view_mut(builder.order.view);
            store.promise_claim(ObjectKey::new("PersistentVolumeClaim", &key.namespace, &claim_name), promised);
        }
        names.sort();
        names.dedup();
        let mut spec = PodSpec::clone(&common.spec);
        spec.volumes.extend(names.into_iter().map(|claim_name| Volume {
            name: claim_name,
            persistent_volume_claim: Some(ClaimReference { claim_name }),
            ..Volume::default()
        }));
        let class = Class::new(key, Some(key), own, Arc::new(spec));
        update.by_slot.insert(Slot::Ordinal(*number), builder.overlay.add_class(class, builder.order.view));
    }
    controller.slots = members.keys().copied().map(Slot::Ordinal).collect();
    let desired = members.len() as u32;
    Ok(Workload::new(key, controller, vec![Revision::default(), update], desired, pods.into_iter().collect()))
}
