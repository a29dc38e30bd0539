//! What moves outside the question: other teams' pending pods, their rollouts, and pods on their way out.

use std::collections::BTreeSet;

use objects::{Name, ObjectKey};

use super::{Allowance, Order, build, daemon_slot, flock_of, is_workload, member};
use crate::controllers::{Controller, NO_SLOT, Revision, Stage, Unit};
use crate::model::{PodId, Scene, Twin};

/// Units for the workloads that are not at rest and not among `named`, with the bystanders last. Past `most`,
/// their controllers are left out and only their pods move.
pub fn outsiders(
    scene: &mut Scene<'_>,
    named: &BTreeSet<ObjectKey>,
    deleted_pods: &[PodId],
    most: usize,
    mut allowance: Allowance,
) -> Vec<Unit> {
    let twin = scene.twin;
    let can_move = |id: &&PodId| {
        member(twin, **id, 0, NO_SLOT).is_some_and(|pod| !matches!(pod.stage, Stage::Failing | Stage::Stuck))
    };
    let restless = twin.census.restless.iter().filter(can_move).chain(deleted_pods);
    let mut unsettled: BTreeSet<_> = restless.map(|id| twin.owner_of(*id as usize)).collect();
    // A workload whose pods are refused has no pod to show for it, and competes for the same quota.
    for namespace in named.iter().map(|key| key.namespace).collect::<BTreeSet<Name>>() {
        let all =
            ["Deployment.apps", "StatefulSet.apps"].iter().flat_map(|kind| twin.snapshot.all_in(kind, &namespace));
        let is_suspect = || !scene.quotas(namespace).is_empty() || scene.world.edits_kind("ServiceAccount");
        if twin.snapshot.header.has_all_in("Pod", &namespace) && most > 0 && is_suspect() {
            unsettled.extend(all.map(|stored| stored.key()).filter(|key| is_short(scene, key)));
        }
    }
    let (mut units, mut built) = (Vec::new(), named.clone());
    let has_controller = |key: &&ObjectKey| is_workload(key) && !matches!(key.kind.as_str(), "Pod" | "Job");
    for &key in unsettled.difference(named).filter(has_controller).take(most) {
        let Some(live) = scene.world.value(&key) else { continue };
        let order = Order { key, before: Some(&live), after: &live, is_hook: false, deleted_pods };
        match build(scene, order, &mut allowance) {
            Ok(outsider) => {
                built.insert(key);
                units.push(outsider.unit);
            }
            Err(why) => scene.world.skip(&format!("the room that {key} in {} is about to take", key.namespace), why),
        }
    }
    units.push(bystanders(twin, |owner| !built.contains(owner)));
    units
}

fn is_short(scene: &Scene<'_>, key: &ObjectKey) -> bool {
    let sets = scene.twin.census.replica_sets.get(key).into_iter().flatten();
    let wanted_by_sets: u32 = sets
        .map(|at| scene.scale_of(&scene.twin.snapshot.all("ReplicaSet.apps")[*at].key()))
        .fold(0, u32::saturating_add);
    scene.scale_of(key).max(wanted_by_sets) as usize > scene.twin.pods_of(key).len()
}

/// The pending, starting and terminating pods of the workloads that pass the test.
pub fn bystanders(twin: &Twin<'_>, is_outside: impl Fn(&ObjectKey) -> bool) -> Unit {
    let outside = twin.census.restless.iter().copied().filter(|id| is_outside(&twin.owner_of(*id as usize)));
    let pods = outside.filter_map(|id| {
        let is_daemon = twin.census.classes[twin.census.class_of[id as usize]].is_daemon;
        member(twin, id, 0, if is_daemon { daemon_slot(twin, twin.pod(id)?) } else { NO_SLOT })
    });
    Unit {
        key: ObjectKey::new("Pod", "", ""),
        controller: Controller::Keeper,
        revisions: vec![Revision::default()],
        desired: 0,
        flock: flock_of(pods.filter(|pod| !matches!(pod.stage, Stage::Failing | Stage::Stuck)).collect()),
    }
}
