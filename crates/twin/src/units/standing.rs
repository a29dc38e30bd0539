//! A live workload as a drill sees it: each pod that goes is replaced by one like it.

use objects::ObjectKey;
use objects::api::Workload;

use super::{daemon_slot, flock_of, member, ordinal};
use crate::controllers::{Controller, Member, NO_SLOT, Revision, Stage, Start, StatefulSet, Unit};
use crate::model::Scene;

pub fn standing(scene: &Scene<'_>, key: ObjectKey) -> Unit {
    let twin = scene.twin;
    let set = (key.kind == "StatefulSet" && key.group == "apps").then(|| scene.world.get::<Workload>(&key)).flatten();
    let members = twin.pods_of(&key).iter().filter_map(|&id| {
        let pod = twin.pod(id)?;
        let is_daemon = scene.class(twin.census.class_of[id as usize]).is_daemon;
        member(
            twin,
            id,
            0,
            if set.is_some() {
                ordinal(pod)
            } else if is_daemon {
                daemon_slot(twin, pod)
            } else {
                NO_SLOT
            },
        )
    });
    let mut flock = flock_of(members.collect());
    let desired = scene.scale_of(&key);
    let Some(Workload { spec, .. }) = set else {
        // The second revision is for classes whose bound pods all fail.
        let is_sound = |pod: &&Member| matches!(pod.stage, Stage::Ready | Stage::Starting);
        if flock.pods.iter().any(|pod| pod.stage == Stage::Failing) {
            let sound: rustc_hash::FxHashSet<_> = flock.pods.iter().filter(is_sound).map(|pod| pod.class).collect();
            flock
                .pods
                .iter_mut()
                .for_each(|pod| pod.revision = u16::from(pod.stage == Stage::Failing && !sound.contains(&pod.class)));
        }
        let revisions = vec![Revision::default(), Revision { start: Start::Fails, ..Revision::default() }];
        return Unit { key, controller: Controller::Keeper, revisions, desired, flock };
    };
    let is_ordered = spec.pod_management_policy != "Parallel";
    let controller =
        StatefulSet { first: spec.ordinals.start, is_ordered, is_on_delete: true, ..StatefulSet::default() };
    let all_fail = flock.pods.iter().any(|pod| pod.stage == Stage::Failing) && flock.ready() == 0;
    let revision = Revision {
        by_ordinal: flock.pods.iter().map(|pod| (pod.slot, pod.class)).collect(),
        start: if all_fail { Start::Fails } else { Start::Serves },
        ..Revision::default()
    };
    Unit {
        key,
        controller: Controller::StatefulSet(controller),
        revisions: vec![revision],
        desired: desired.min(1 << 16),
        flock,
    }
}
