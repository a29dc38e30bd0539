//! VolumeBinding, and the volume controller's part in binding claims.

use objects::Name;
use objects::api::PersistentVolume;

use super::volumes::{Mount, Need, Supply};
use crate::model::{Binding, Board, ClassId, NodeId, NodeState, Scene};
use crate::scheduler::{Reason, Sieve};

const NO_VOLUME: &str = "node(s) didn't find available persistent volumes to bind";
const NO_ROOM: &str = "node(s) did not have enough free storage";
const DANGLING: &str = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)";

/// The claims of a class that have no volume yet, in this run.
pub fn unbound<'a>(
    scene: &'a Scene<'_>,
    board: &'a Board,
    class: ClassId,
) -> impl Iterator<Item = (&'a Mount, &'a Supply)> {
    let namespace = scene.class(class).namespace;
    let mounts = if scene.class(class).mount_count() == 0 { &[][..] } else { &scene.mounts(class).claims };
    mounts.iter().filter_map(move |mount| match &mount.need {
        Need::Unbound(supply) if mount.is_ephemeral || board.binding(namespace, mount.claim).is_none() => {
            Some((mount, &**supply))
        }
        _ => None,
    })
}

/// Those of them that must be bound before the pod can be placed.
pub fn awaited<'a>(
    scene: &'a Scene<'_>,
    board: &'a Board,
    class: ClassId,
) -> impl Iterator<Item = (&'a Mount, &'a Supply)> {
    let is_supplied = |supply: &Supply| supply.provisioner.is_some() || !supply.volumes.is_empty();
    unbound(scene, board, class)
        .filter(move |(mount, supply)| supply.is_immediate && !(mount.is_ephemeral && is_supplied(supply)))
}

pub fn refusal_of_all(scene: &Scene<'_>, board: &Board, class: ClassId) -> Option<String> {
    if scene.class(class).mount_count() == 0 {
        return None;
    }
    let waiting =
        || awaited(scene, board, class).next().map(|_| "pod has unbound immediate PersistentVolumeClaims".to_owned());
    scene.mounts(class).refusal.as_ref().map(|(_, why)| why.clone()).or_else(waiting)
}

fn is_free(board: &Board, volume: &PersistentVolume) -> bool {
    board.bindings.iter().all(|(_, binding)| *binding != Binding::Volume(volume.metadata.name))
}

fn reaches(scene: &Scene<'_>, volume: &PersistentVolume, node: NodeId) -> bool {
    let node = scene.nodes().get(node);
    volume
        .spec
        .node_affinity
        .required
        .as_ref()
        .is_none_or(|selector| selector.matches(node.name(), &node.metadata.labels))
}

fn domain_of(scene: &Scene<'_>, supply: &Supply, node: NodeId) -> Vec<Option<Name>> {
    supply.topology_keys.iter().map(|key| scene.nodes().get(node).metadata.labels.get(*key)).collect()
}

/// What an Immediate claim can be bound to: the best free volume, or a new one in any domain that its class allows.
pub fn immediate_choices(scene: &Scene<'_>, board: &Board, supply: &Supply) -> Vec<Binding> {
    if let Some(volume) = supply.volumes.iter().find(|volume| is_free(board, volume)) {
        return vec![Binding::Volume(volume.metadata.name)];
    }
    let Some(class) = &supply.provisioner else { return Vec::new() };
    let mut domains = std::collections::BTreeMap::new();
    for node in scene.nodes().ids().filter(|node| board.state(*node) != NodeState::Absent) {
        let domain = domain_of(scene, supply, node);
        if class.allows(&scene.nodes().get(node).metadata.labels) {
            domains.entry(domain).or_insert(Binding::ProvisionedAt(node));
        }
    }
    if domains.keys().any(|domain| !domain.contains(&None)) {
        domains.retain(|domain, _| !domain.contains(&None));
    }
    domains.into_values().collect()
}

/// How the claims that wait for their pod would be bound on this node, or why they cannot be.
pub fn bindings_on(
    scene: &Scene<'_>,
    board: &Board,
    class: ClassId,
    node: NodeId,
) -> Result<Vec<(Name, Binding)>, &'static str> {
    let host = scene.nodes().get(node);
    let mut chosen: Vec<(Name, Binding)> = Vec::new();
    for (mount, supply) in unbound(scene, board, class) {
        let is_usable = |volume: &&std::sync::Arc<PersistentVolume>| {
            let is_chosen = chosen.iter().any(|(_, binding)| *binding == Binding::Volume(volume.metadata.name));
            supply.selected_node.is_none() && !is_chosen && is_free(board, volume) && reaches(scene, volume, node)
        };
        let has_room = |room: &Vec<objects::api::StorageCapacity>| {
            room.iter()
                .any(|report| report.node_topology.as_ref().is_some_and(|where_| where_.matches(&host.metadata.labels)))
        };
        let binding = match (supply.volumes.iter().find(is_usable), &supply.provisioner) {
            _ if supply.selected_node.is_some_and(|selected| selected != host.name()) => return Err(NO_VOLUME),
            (Some(volume), _) => Binding::Volume(volume.metadata.name),
            (None, Some(class)) if class.allows(&host.metadata.labels) => {
                match supply.room.as_ref().is_none_or(has_room) {
                    true => Binding::ProvisionedAt(node),
                    false => return Err(NO_ROOM),
                }
            }
            (None, _) => return Err(NO_VOLUME),
        };
        if !mount.is_ephemeral {
            chosen.push((mount.claim, binding));
        }
    }
    Ok(chosen)
}

/// Whether the volume that a claim has, if it has one, can be used from this node.
pub fn is_reachable(scene: &Scene<'_>, board: &Board, namespace: Name, mount: &Mount, node: NodeId) -> bool {
    match &mount.need {
        Need::Bound(volume) => reaches(scene, volume, node),
        Need::Dangling => true,
        Need::Unbound(supply) => match board.binding(namespace, mount.claim).filter(|_| !mount.is_ephemeral) {
            Some(Binding::Volume(chosen)) => {
                supply.volumes.iter().any(|v| v.metadata.name == chosen && reaches(scene, v, node))
            }
            Some(Binding::ProvisionedAt(home)) => domain_of(scene, supply, home) == domain_of(scene, supply, node),
            None => true,
        },
    }
}

/// The plugin's reasons against a node; none when it passes.
pub fn conflicts(scene: &Scene<'_>, board: &Board, class: ClassId, node: NodeId) -> Vec<&'static str> {
    let (namespace, mounts) = (scene.class(class).namespace, &scene.mounts(class).claims);
    let mut reasons = Vec::new();
    if !mounts.iter().all(|mount| is_reachable(scene, board, namespace, mount, node)) {
        reasons.push(match scene.version().0 {
            ..33 => "node(s) had volume node affinity conflict",
            _ => "node(s) didn't match PersistentVolume's node affinity",
        });
    }
    reasons.extend(bindings_on(scene, board, class, node).err());
    reasons.extend(mounts.iter().any(|mount| matches!(mount.need, Need::Dangling)).then_some(DANGLING));
    reasons
}

pub(in crate::scheduler) fn filter(scene: &Scene<'_>, board: &Board, class: ClassId, sieve: &mut Sieve<'_>) {
    sieve.keep(Reason::VolumeBinding, |node| conflicts(scene, board, class, node).is_empty());
}
