//! The end of one run, written back as a snapshot.

use std::collections::BTreeMap;
use std::sync::Arc;

use objects::api::{Meta, OwnerReference, Phase, Pod};
use objects::apply::json::map_at;
use objects::change::Change;
use objects::config::Config;
use objects::workload::Kind;
use objects::{Name, ObjectKey, Snapshot, name};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::growth;
use super::setting::{Question, Setting};
use crate::cluster::storage::Need;
use crate::cluster::{Binding, NodeState, PodId};
use crate::explore::proof::Proof;
use crate::explore::{self, Aim};
use crate::sim::{Path, Run, Shortcuts};
use crate::workloads::{PodState, Replica};

type Objects = BTreeMap<ObjectKey, Option<Value>>;

/// Runs the change, with the autoscalers that are sure to act, and takes a run where it lands if there is one.
pub fn settle(question: Question<'_>, config: &Config) -> Snapshot {
    let (autoscalers, most) = growth::autoscalers(question, config);
    let (twin, supply) = autoscalers.without_doubts().supply(question.twin, most);
    let setting = Setting::new(Question { twin: &twin, ..question });
    let plane = setting.control_plane();
    let sim = setting.sim(&plane, &supply);
    let (_, findings) = explore::explore(&sim, &Proof::none(&sim), question.effort, Aim::default());
    let at_start = Path { shortcuts: Shortcuts::TIMED, moves: Vec::new() };
    snapshot(&sim.replay(findings.success.or(findings.failure).as_deref().unwrap_or(&at_start)), question.change)
}

pub fn snapshot(run: &Run<'_>, change: &Change) -> Snapshot {
    let cluster = run.sim.plane.cluster;
    let mut objects: Objects = change.edits().map(|edit| (edit.key, edit.after.clone())).collect();
    write_replica_sets(run, &mut objects);
    write_claims(run, &mut objects);
    let added = cluster.nodes.additions().filter(|(node, _)| run.placement.state(*node) != NodeState::Absent);
    cluster.snapshot.amended(&objects, pods(run), added.map(|(_, added)| added.node.clone()))
}

fn pods(run: &Run<'_>) -> Vec<Pod> {
    let cluster = run.sim.plane.cluster;
    let mut moved: FxHashSet<_> =
        run.sim.workloads.iter().flat_map(|workload| workload.pods.all()).map(|pod| pod.id).collect();
    moved.extend(run.state.preempted.iter().map(|pod| pod.pod));
    let still = cluster.snapshot.pods.iter().enumerate().filter(|(index, _)| !moved.contains(&PodId::new(*index)));
    let mut pods: Vec<_> = still.map(|(_, pod)| pod.clone()).collect();
    pods.extend(run.state.sets.iter().flat_map(|set| set.all()).map(|pod| pod_of(run, pod)));
    let on_added = cluster.nodes.additions().flat_map(|(node, _)| run.placement.residents(node));
    for daemon in on_added.filter(|pod| pod.pod == PodId::PHANTOM) {
        let mut pod = pod_of(run, &Replica::of(daemon, true));
        pod.metadata.name =
            format!("{}-{}", run.sim.overlay.class(daemon.class).owner.name, cluster.nodes.name(daemon.node)).into();
        pods.push(pod);
    }
    pods
}

fn pod_of(run: &Run<'_>, replica: &Replica) -> Pod {
    let cluster = run.sim.plane.cluster;
    let class = run.sim.overlay.class(replica.class);
    let now = cluster.snapshot.header.taken;
    let reference = |key: ObjectKey| {
        let api_version = if key.group.is_empty() { name("v1") } else { name(&format!("{}/v1", key.group)) };
        OwnerReference { api_version, kind: key.kind, name: key.name, uid: Default::default(), controller: true }
    };
    let mut pod = cluster.pod(replica.id).cloned().unwrap_or_else(|| Pod {
        metadata: Meta {
            name: run.sim.overlay.pod_name(replica.id, replica.class),
            namespace: class.namespace,
            labels: class.labels.clone(),
            controller: class.controller.map(reference),
            creation_timestamp: now,
            ..Meta::default()
        },
        spec: Arc::clone(&class.spec),
        started: now,
        ..Pod::default()
    });
    pod.node = replica.host().map(|node| cluster.nodes.name(node)).or(pod.node);
    pod.ready = replica.state == PodState::Ready;
    match replica.state {
        PodState::Ready => (pod.phase, pod.waiting) = (Phase::Running, None),
        PodState::Failing => pod.waiting = pod.waiting.or(Some(name("CrashLoopBackOff"))),
        PodState::Terminating | PodState::Stuck => {
            pod.metadata.deletion_timestamp.get_or_insert(now.unwrap_or_default());
        }
        PodState::Pending | PodState::Starting => {}
    }
    pod
}

fn write_replica_sets(run: &Run<'_>, objects: &mut Objects) {
    let overlay = run.sim.overlay;
    let snapshot = &overlay.cluster.snapshot;
    for (workload, pods) in run.sim.workloads.iter().zip(&run.state.sets) {
        let Some(label) = Kind::of(&workload.key).filter(|kind| kind.has_sets()).map(Kind::hash_label) else {
            continue;
        };
        let Some(deployment) = overlay.store().value(&workload.key) else { continue };
        for (revision, size) in workload.revisions.iter().zip(&pods.sizes) {
            let Some((class, key)) =
                revision.class.map(|class| overlay.class(class)).and_then(|class| Some((class, class.controller?)))
            else {
                continue;
            };
            let mut set = snapshot.get(&key).map(|stored| stored.value()).unwrap_or_else(|| {
                let hash = class.labels.find(label).unwrap_or_default();
                let mut selector = deployment["spec"]["selector"].clone();
                map_at(&mut selector, &["matchLabels"]).insert(label.to_owned(), hash.as_str().into());
                let owner = json!({"apiVersion": format!("{}/v1", workload.key.group), "kind": workload.key.kind, "name": workload.key.name, "controller": true});
                let metadata = json!({
                    "name": key.name, "namespace": key.namespace, "labels": {label: hash},
                    "ownerReferences": [owner], "creationTimestamp": snapshot.header.taken,
                });
                json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": {"selector": selector, "template": deployment["spec"]["template"]}})
            });
            if let Some(spec) = set.get_mut("spec").and_then(Value::as_object_mut) {
                spec.insert("replicas".to_owned(), (*size).into());
            }
            if let Some(scaled_for) =
                set.pointer_mut("/metadata/annotations/deployment.kubernetes.io~1desired-replicas")
            {
                *scaled_for = workload.desired.to_string().into();
            }
            objects.insert(key, Some(set));
        }
    }
}

/// Each claim that the run made or bound, with the volume that it got.
fn write_claims(run: &Run<'_>, objects: &mut Objects) {
    let overlay = run.sim.overlay;
    for pod in run.state.sets.iter().flat_map(|set| set.all()).filter(|pod| !overlay.class(pod.class).claims.is_empty())
    {
        let namespace = overlay.class(pod.class).namespace;
        let store = overlay.store_for(pod.class);
        for mount in overlay.mounts(pod.class).claims.iter().filter(|mount| !mount.is_ephemeral) {
            let key = ObjectKey::new("PersistentVolumeClaim", &namespace, &mount.claim);
            let (Need::Unbound(supply), Some(claim)) =
                (&mount.need, store.get(&key).or_else(|| store.promised_claim(&key)))
            else {
                continue;
            };
            let (modes, size) = (
                &claim.spec.access_modes,
                claim.spec.resources.requests.find("storage").unwrap_or_default().to_string(),
            );
            let class = supply.provisioner.as_ref().map(|class| class.metadata.name).or(claim.spec.storage_class_name);
            let holder = json!({"namespace": namespace, "name": key.name});
            let volume = run.placement.binding(namespace, mount.claim).and_then(|binding| {
                let mut volume = match binding {
                    Binding::Volume(volume) => store.value(&ObjectKey::new("PersistentVolume", "", &volume))?,
                    Binding::ProvisionedAt(node) => {
                        let labels = &overlay.nodes().get(node).metadata.labels;
                        let place = |key: &Name| Some(json!({"key": key, "operator": "In", "values": [labels.get(*key)?]}));
                        let places: Vec<_> = supply.topology_keys.iter().filter_map(place).collect();
                        let affinity = (!places.is_empty()).then(|| json!({"required": {"nodeSelectorTerms": [{"matchExpressions": places}]}}));
                        let csi = mount.driver.map(|driver| json!({"driver": driver, "volumeHandle": format!("{namespace}/{}", key.name)}));
                        let spec = json!({"accessModes": modes, "capacity": {"storage": size}, "storageClassName": class, "nodeAffinity": affinity, "csi": csi});
                        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": format!("new-{namespace}-{}", key.name)}, "spec": spec})
                    }
                };
                volume.get_mut("spec")?.as_object_mut()?.insert("claimRef".to_owned(), holder.clone());
                volume["status"] = json!({"phase": "Bound"});
                Some(volume)
            });
            let volume_name = volume.as_ref().map(|volume| volume["metadata"]["name"].clone());
            let spec = json!({"accessModes": modes, "resources": {"requests": {"storage": size}}, "storageClassName": class, "volumeName": volume_name});
            let status = json!({"phase": if volume.is_some() { "Bound" } else { "Pending" }});
            let metadata = store.value(&key).map_or(holder, |claim| claim["metadata"].clone());
            objects.insert(key, Some(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec, "status": status})));
            objects.extend(volume.map(|volume| (ObjectKey::of(&volume), Some(volume))));
        }
    }
}
