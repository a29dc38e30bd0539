//! The disk driver: provisions zonal disks, attaches them, and deletes them when their policy says so.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{DRIVER, World};
use crate::ZONE;
use crate::json::{array, is_terminating, name, namespace, text, uid};
use crate::mirror::{ATTACHMENTS, CLAIMS, NODES, VOLUMES};

const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

#[derive(Default)]
pub(super) struct Driver {
    /// The uids of the claims, volumes and attachments dealt with, since the mirror lags behind.
    served: HashSet<String>,
    known_volumes: HashSet<String>,
}

impl Driver {
    pub fn step(&mut self, world: &World) {
        for claim in world.mirror.all(CLAIMS) {
            let ours = claim["metadata"]["annotations"]["volume.kubernetes.io/storage-provisioner"] == DRIVER;
            if ours && claim["spec"]["volumeName"].is_null() && !is_terminating(&claim) {
                self.once(&claim, || provision(world, &claim));
            }
        }
        for volume in world.mirror.all(VOLUMES).iter().filter(|volume| volume["spec"]["csi"]["driver"] == DRIVER) {
            let handle = text(&volume["spec"]["csi"]["volumeHandle"]);
            if self.known_volumes.insert(uid(volume).to_owned()) {
                world.shared().disks.insert(handle.to_owned());
            }
            if is_reclaimable(volume) {
                self.once(volume, || {
                    world.shared().disks.remove(handle);
                    world.api.delete(&format!("{VOLUMES}/{}", name(volume)))
                });
            }
        }
        for link in world.mirror.all(ATTACHMENTS).iter().filter(|link| link["status"]["attached"] != true) {
            let path = format!("{ATTACHMENTS}/{}/status", name(link));
            self.once(link, || world.api.patch(&path, &json!({"status": {"attached": true}})).map(drop));
        }
    }

    /// What fails is tried again at a later step.
    fn once(&mut self, object: &Value, serve: impl FnOnce() -> Result<()>) {
        if !self.served.contains(uid(object)) && serve().is_ok() {
            self.served.insert(uid(object).to_owned());
        }
    }
}

/// As with a real provisioner, a volume that is deleted before it is reclaimed leaves its disk behind.
fn is_reclaimable(volume: &Value) -> bool {
    volume["status"]["phase"] == "Released"
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        && volume["metadata"]["annotations"][PROVISIONED_BY] == DRIVER
        && !is_terminating(volume)
}

fn provision(world: &World, claim: &Value) -> Result<()> {
    let spec = &claim["spec"];
    let class =
        world.api.get(&format!("/apis/storage.k8s.io/v1/storageclasses/{}", text(&spec["storageClassName"])))?;
    let mut volume = json!({
        "metadata": {"name": format!("pvc-{}", uid(claim)), "annotations": {PROVISIONED_BY: DRIVER}},
        "spec": {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
            "csi": {"driver": DRIVER, "volumeHandle": uid(claim)},
            "claimRef": {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "namespace": namespace(claim),
                "name": name(claim),
                "uid": uid(claim),
            },
        },
    });
    if let Some(zone) = choose_zone(world, claim, &class)? {
        let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]});
        volume["spec"]["nodeAffinity"] = json!({"required": {"nodeSelectorTerms": [term]}});
    }
    world.api.create(VOLUMES, &volume).map(drop)
}

/// `None` where nodes have no zone.
fn choose_zone(world: &World, claim: &Value, class: &Value) -> Result<Option<String>> {
    let zone_of = |node: &Value| node["metadata"]["labels"][ZONE].as_str().map(str::to_owned);
    if let Some(selected) = claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].as_str() {
        return Ok(zone_of(&*world.mirror.get(NODES, "", selected).context("the selected node is gone")?));
    }
    let allowed = array(&class["allowedTopologies"]).iter().flat_map(|term| array(&term["matchLabelExpressions"]));
    let allowed = allowed.filter(|rule| rule["key"] == ZONE).flat_map(|rule| array(&rule["values"]));
    let mut zones: Vec<String> = allowed.map(|zone| text(zone).to_owned()).collect();
    if zones.is_empty() {
        zones = world.api.list(NODES)?.iter().filter_map(zone_of).collect();
    }
    Ok(fastrand::choice(zones))
}

/// Whether each of the pod's claims is bound and, if it is one of the driver's disks, attached to the pod's node.
pub(super) fn are_attached(world: &World, pod: &Value) -> bool {
    array(&pod["spec"]["volumes"]).iter().all(|volume| {
        let claim = match volume["persistentVolumeClaim"]["claimName"].as_str() {
            Some(claim) => claim.to_owned(),
            None if volume["ephemeral"].is_object() => format!("{}-{}", name(pod), text(&volume["name"])),
            None => return true,
        };
        let claim = world.mirror.get(CLAIMS, namespace(pod), &claim);
        let Some(disk) = claim.and_then(|claim| world.mirror.get(VOLUMES, "", text(&claim["spec"]["volumeName"])))
        else {
            return false;
        };
        disk["spec"]["csi"]["driver"] != DRIVER
            || world.mirror.all(ATTACHMENTS).iter().any(|link| {
                link["spec"]["source"]["persistentVolumeName"] == name(&disk)
                    && link["spec"]["nodeName"] == pod["spec"]["nodeName"]
                    && link["status"]["attached"] == true
            })
    })
}
