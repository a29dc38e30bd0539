use objects::api::{Claim, PersistentVolume};
use objects::{Name, ObjectKey, name};
use rustc_hash::FxHashSet;

use super::{Findings, Needs};
use crate::world::{CLAIM, VOLUME, World, read_all};

rule! {
    /// A CSI disk that a pod is using has no VolumeSnapshot that is ready to use.
    ///
    /// **Harm.** A deleted claim, a bad migration or a lost zone takes the only copy. Backups made outside Kubernetes
    /// cannot be seen from here, so this is advice. Ephemeral volumes are not reported.
    ///
    /// **Fix.** Run `plimsoll volumes backup` on a schedule, as plimsoll's chart can, or ignore the rule and name the
    /// backup that covers the disk.
    "volume-without-snapshot", Advice, Needs::Cluster(&["Pod", CLAIM, VOLUME, SNAPSHOT])
}

const SNAPSHOT: &str = "VolumeSnapshot.snapshot.storage.k8s.io";

fn check(world: &World<'_>, findings: &mut Findings) {
    let Some(claims) = findings.ok(read_all::<Claim>(world.catalog, CLAIM)) else { return };
    let source = |snapshot: &crate::Object<'_>| {
        let value = snapshot.stored.value();
        let claim = value["spec"]["source"]["persistentVolumeClaimName"].as_str()?;
        (value["status"]["readyToUse"] == true).then(|| (snapshot.meta().namespace, name(claim)))
    };
    let saved: FxHashSet<(Name, Name)> = world.catalog.all(SNAPSHOT).iter().filter_map(source).collect();
    let pods = world.catalog.cluster.iter().flat_map(|cluster| &cluster.pods).filter(|pod| !pod.is_finished());
    let mounted: FxHashSet<_> = pods
        .flat_map(|pod| {
            let claims = pod.spec.volumes.iter().filter_map(|volume| volume.persistent_volume_claim);
            claims.map(|claim| (pod.metadata.namespace, claim.claim_name))
        })
        .collect();
    for (object, _) in claims {
        let key = object.key();
        let id = (key.namespace, key.name);
        if !mounted.contains(&id) || saved.contains(&id) || !world.catalog.has_read(SNAPSHOT, &key.namespace) {
            continue;
        }
        let bound = world.catalog.live(&key).and_then(|live| live.view::<Claim>().ok());
        let volume = bound.and_then(|claim| world.catalog.live(&ObjectKey::new(VOLUME, "", &claim.spec.volume_name)));
        if let Some(csi) = volume.and_then(|volume| volume.view::<PersistentVolume>().ok()?.spec.csi) {
            findings.add(key, format!("its {} disk is in use, and has no VolumeSnapshot that is ready", csi.driver));
        }
    }
}
