use objects::workload::Kind;
use objects::api::{Claim, CsiDriver, HOSTNAME_LABEL, PersistentVolume};
use objects::{FieldPath, ObjectKey};
use serde_json::json;

use super::{Findings, Needs};
use crate::fix::Fix;
use crate::world::{CLAIM, VOLUME, Workload, World};

rule! {
    /// A Deployment starts its new pod before it stops the old one, and both need a disk that one node can hold.
    ///
    /// **Harm.** If the new pod lands on another node, it waits for the disk (Multi-Attach), while the old pod keeps it
    /// until the new one is ready. With `ReadWriteOncePod` that happens every time. Pods that are tied to one node, and
    /// volumes that need no attaching, are not reported.
    ///
    /// **Fix.** Use `strategy: {type: Recreate}`, or a StatefulSet. That is an unsafe fix, because each rollout then
    /// has a gap.
    "rwo-rolling-update", Error, Needs::All(&[Kind::Deployment.qualified(), CLAIM])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.audited().filter(|w| w.rolls() && w.replicas > 0 && w.rolling_limits().1 < w.replicas) {
        let mut held = Vec::new();
        for reference in workload.pod().volumes.iter().filter_map(|volume| volume.persistent_volume_claim) {
            let key = ObjectKey::new(CLAIM, &workload.key.namespace, &reference.claim_name);
            let Some(object) = world.catalog.get(&key) else {
                if !world.catalog.has_read(CLAIM, &key.namespace) {
                    findings.skip("some claims can be found only in a cluster");
                }
                continue;
            };
            let Some(claim) = findings.ok(object.view::<Claim>()) else { return };
            let modes: Vec<_> = claim.spec.access_modes.iter().map(|mode| mode.as_str()).collect();
            if modes == ["ReadWriteOncePod"] || modes == ["ReadWriteOnce"] && !stays_on_one_node(workload) && is_attached(world, &key) {
                held.push(format!("the {} claim {}", modes[0], key.name));
            }
        }
        if !held.is_empty() {
            let field = FieldPath::dotted("spec.strategy");
            let fix = Fix::new("use the Recreate strategy")
                .set(field.clone(), json!({"type": "Recreate"}))
                .risky_if(true, "each rollout then has a gap with no pod");
            let message = format!("a rolling update can leave the new pod waiting for {}, which the old pod holds", crate::words::list(held));
            let finding = findings.add(workload.key, message).at(field);
// A Rollout has no such strategy.
if workload.kind.is_built_in() {
finding.fix(fix);
}
        }
    }
}

fn stays_on_one_node(workload: &Workload<'_>) -> bool {
    let pod = workload.pod();
    let mut together = pod.affinity.iter().flat_map(|affinity| &affinity.pod_affinity.required);
    pod.node_name.is_some()
        || pod.node_selector.find(HOSTNAME_LABEL).is_some()
        || together.any(|term| term.topology_key == HOSTNAME_LABEL && workload.is_named_by(term))
}

/// Whether two nodes could contend for the claim's volume, as is assumed until it is bound.
fn is_attached(world: &World<'_>, claim: &ObjectKey) -> bool {
    let bound = world.catalog.live(claim).and_then(|live| live.view::<Claim>().ok());
    let volume = bound.and_then(|claim| world.catalog.get(&ObjectKey::new(VOLUME, "", &claim.spec.volume_name)));
    let Some(PersistentVolume { spec, .. }) = volume.and_then(|volume| volume.view().ok()) else { return true };
    let reaches = |node: &&objects::api::Node| {
        spec.node_affinity.required.as_ref().is_none_or(|selector| selector.matches(node.name(), &node.metadata.labels))
    };
    let is_attachable = match spec.csi {
        Some(csi) => {
            let driver = world.catalog.get(&ObjectKey::new("CSIDriver.storage.k8s.io", "", &csi.driver));
            driver.and_then(|driver| driver.view::<CsiDriver>().ok()?.spec.attach_required).unwrap_or(true)
        }
        None => spec.gce_disk.or(spec.aws_disk).is_some() || spec.azure_disk.is_some() || spec.cinder.is_some(),
    };
    is_attachable && (world.nodes.is_empty() || world.nodes.iter().filter(reaches).nth(1).is_some())
}
