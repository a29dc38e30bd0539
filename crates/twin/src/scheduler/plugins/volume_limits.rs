//! NodeVolumeLimits: how many volumes of each CSI driver a node can attach.

use objects::Name;
use objects::api::{CsiNode, VolumeAttachment};
use rustc_hash::{FxHashMap, FxHashSet};

use super::volumes::{Mount, Need};
use crate::model::{Board, ClassId, NodeId, Scene};
use crate::scheduler::{Reason, Sieve};

#[derive(Debug, Default)]
pub struct AttachLimits {
    /// By node and driver.
    limits: FxHashMap<(NodeId, Name), usize>,
    /// Volumes that are still attached though no pod on the node mounts them.
    leftovers: FxHashMap<(NodeId, Name), Vec<Name>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Disk {
    Volume(Name),
    Claim(Name, Name),
    /// An ephemeral volume, of the n-th pod counted.
    Own(usize, Name),
}

fn disk(mount: &Mount, namespace: Name, pod: usize) -> Disk {
    match &mount.need {
        Need::Bound(volume) => Disk::Volume(volume.metadata.name),
        _ if mount.is_ephemeral => Disk::Own(pod, mount.claim),
        _ => Disk::Claim(namespace, mount.claim),
    }
}

/// The disks of one driver that pods of these classes mount.
fn disks(scene: &Scene<'_>, driver: Name, classes: impl Iterator<Item = (usize, ClassId)>) -> FxHashSet<Disk> {
    let of_pod = |(pod, class): (usize, ClassId)| {
        let mounts = scene.mounts(class).claims.iter().filter(move |mount| mount.driver == Some(driver));
        mounts.map(move |mount| disk(mount, scene.class(class).namespace, pod))
    };
    classes.filter(|(_, class)| scene.class(*class).mount_count() > 0).flat_map(of_pod).collect()
}

impl AttachLimits {
    pub fn of<'a>(scene: &Scene<'a>) -> &'a Self {
        const KIND: &str = "CSINode.storage.k8s.io";
        scene.world.has_all_for("attach limits", KIND, Name::default());
        scene.twin.attach_limits.get_or_init(|| {
            let (snapshot, nodes) = (scene.twin.snapshot, scene.nodes());
            let registered = snapshot.all(KIND).iter().filter_map(|stored| stored.view::<CsiNode>().ok());
            let registered: FxHashMap<_, _> = registered.map(|node| (node.metadata.name, node.spec.drivers)).collect();
            let mut found = Self::default();
            for node in nodes.ids() {
                let known_as = nodes.addition(node).map_or(nodes.get(node).name(), |added| added.like);
                for driver in registered.get(&known_as).into_iter().flatten() {
                    found.limits.extend(driver.allocatable.count.map(|count| ((node, driver.name), count as usize)));
                }
            }
            if !found.limits.is_empty() {
                found.find_leftovers(&Scene::unchanged(scene.twin));
            }
            found
        })
    }

    fn find_leftovers(&mut self, scene: &Scene<'_>) {
        let board = scene.twin.board();
        for stored in scene.twin.snapshot.all("VolumeAttachment.storage.k8s.io") {
            let Ok(VolumeAttachment { spec }) = stored.view() else { continue };
            let Some(node) = scene.nodes().id(spec.node_name) else { continue };
            let mounted = disks(scene, spec.attacher, board.residents(node).iter().map(|pod| pod.class).enumerate());
            let is_anonymous = mounted.iter().any(|disk| matches!(disk, Disk::Own(..)));
            if !is_anonymous && !mounted.contains(&Disk::Volume(spec.source.persistent_volume_name)) {
                self.leftovers.entry((node, spec.attacher)).or_default().push(spec.source.persistent_volume_name);
            }
        }
        scene.twin.put_back(board);
    }

    pub fn is_empty(&self) -> bool {
        self.limits.is_empty()
    }

    /// At least how many more volumes of this driver the node takes; `None` when it has no limit.
    pub fn headroom(&self, board: &Board, node: NodeId, driver: Name) -> Option<i64> {
        let leftovers = self.leftovers.get(&(node, driver)).map_or(0, Vec::len);
        Some(*self.limits.get(&(node, driver))? as i64 - board.usage[node as usize].mounts - leftovers as i64)
    }
}

pub fn filter(scene: &Scene<'_>, board: &Board, class: ClassId, sieve: &mut Sieve<'_>) {
    let mut drivers: Vec<_> = scene.mounts(class).claims.iter().filter_map(|mount| mount.driver).collect();
    drivers.sort();
    drivers.dedup();
    for driver in drivers {
        let known = AttachLimits::of(scene);
        let wanted = disks(scene, driver, [(usize::MAX, class)].into_iter());
        sieve.keep(Reason::VolumeLimit, |node| {
            known.headroom(board, node, driver).is_none_or(|room| room >= wanted.len() as i64) || {
                let mut attached = disks(scene, driver, board.residents(node).iter().map(|pod| pod.class).enumerate());
                let new = wanted.difference(&attached).count();
                attached.extend(known.leftovers.get(&(node, driver)).into_iter().flatten().copied().map(Disk::Volume));
                new == 0 || attached.len() + new <= known.limits[&(node, driver)]
            }
        });
    }
}
