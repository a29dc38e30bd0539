//! VolumeZone: volumes that say where they are by labels rather than by node affinity.

use super::volumes::Need;
use crate::model::{ClassId, Scene};
use crate::scheduler::{Reason, Sieve};

/// Each label, and the one that a node may have in its place.
const LABELS: [(&str, &str); 4] = [
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("topology.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("topology.kubernetes.io/region", "topology.kubernetes.io/region"),
];

pub fn filter(scene: &Scene<'_>, class: ClassId, sieve: &mut Sieve<'_>) {
    for mount in &scene.mounts(class).claims {
        let Need::Bound(volume) = &mount.need else { continue };
        for (key, successor) in LABELS {
            let Some(places) = volume.metadata.labels.find(key) else { continue };
            sieve.keep(Reason::VolumeZone, |node| {
                let labels = &scene.nodes().get(node).metadata.labels;
                match labels.find(key).or_else(|| labels.find(successor)) {
                    Some(place) => places.split("__").any(|allowed| allowed.trim() == place.as_str()),
                    None => LABELS.iter().all(|(any, _)| labels.find(any).is_none()),
                }
            });
        }
    }
}
