//! The nodes that Karpenter's NodePools can add.

use std::collections::BTreeSet;

use objects::addons::{Addon, NODE_POOL};
use objects::config::Config;
use objects::{ObjectKey, name};

use super::groups::Autoscalers;
use super::labels::{Askable, equal};
use super::limits::{self, Limits};
use super::node_pool::NodePool;
use super::pools::KARPENTER_POOL_LABEL;
use super::tailor::Pattern;
use crate::cluster::{ClassId, NodeId, Overlay};

const AUTO_MODE_GROUP: &str = "eks.amazonaws.com";
const COMPUTE_TYPE: &str = "eks.amazonaws.com/compute-type";

/// False when it is not known which pools the cluster has.
pub fn add_pools(
    overlay: &Overlay<'_>,
    config: &Config,
    declared: &BTreeSet<NodeId>,
    classes: &[ClassId],
    found: &mut Autoscalers,
) -> bool {
    let (store, snapshot) = (overlay.store(), &overlay.cluster.snapshot);
    let stored = snapshot.all(NODE_POOL).iter().map(|stored| stored.key());
    let keys: BTreeSet<_> = stored.chain(store.edited_of(NODE_POOL, "").copied()).collect();
    let is_down = !keys.is_empty() && Addon::Karpenter.is_down(snapshot);
    for key in keys.iter().filter(|key| !store.deletes(key)) {
        let Some(pool) = store.get::<NodePool>(key) else {
            add_unreadable(overlay, key, classes, found);
            continue;
        };
        let members = pool.members(overlay.nodes());
        let is_declared = match members.is_empty() {
            true => config.pools.iter().any(|declared| declared.selector.matches(&pool.labels())),
            false => members.iter().all(|node| declared.contains(node)),
        };
        if !is_declared {
            add_pool(overlay, &pool, classes, is_down, found);
        }
    }
    snapshot.header.has_all(NODE_POOL)
}

fn add_unreadable(overlay: &Overlay<'_>, key: &ObjectKey, classes: &[ClassId], found: &mut Autoscalers) {
    let pattern = Pattern { requirements: vec![equal((name(KARPENTER_POOL_LABEL), key.name))], ..Pattern::anything() };
    let doubt = format!("the nodes that {key} makes, since it cannot be read");
    found.add_shapes(&key.name, pattern.shapes(overlay, classes), Limits::default(), Some(&doubt));
}

fn add_pool(overlay: &Overlay<'_>, pool: &NodePool, classes: &[ClassId], is_down: bool, found: &mut Autoscalers) {
    let name = pool.metadata.name;
    if pool.status.conditions.iter().any(|condition| condition.kind == "Ready" && condition.status == "False") {
        return found.capped.push(format!("the NodePool {name} is not ready"));
    }
    let mut doubt = is_down.then(|| format!("when the NodePool {name} grows again: Karpenter has no ready pod"));
    let mut pattern = Pattern { limits: limits_left(overlay, pool), ..pattern_of(overlay, pool) };
    if let Some(replicas) = pool.spec.replicas {
        let most = pattern.limits.left(limits::NODES).unwrap_or(i64::MAX);
        let coming = (i64::from(replicas) - pattern.members.len() as i64).clamp(0, most);
        if coming == 0 {
            return found.capped.push(format!("the NodePool {name} is static, and keeps to its replicas ({replicas})"));
        }
        pattern.limits = Limits::of_nodes(coming as u32);
        if !pattern.members.is_empty() {
            return found.add_copies(overlay.cluster, Some(name.to_string()), &pattern.members, pattern.limits, doubt);
        }
        doubt = Some(format!("the machines that the static NodePool {name} picks, which it does not fit to pods"));
    }
    let mut shapes = pattern.shapes(overlay, classes);
    shapes.retain(|shape| pattern.limits.affords(&shape.node.node) > 0);
    let limits = std::mem::take(&mut pattern.limits);
    if shapes.is_empty() && !pattern.shapes(overlay, classes).is_empty() {
        found.capped.push(format!("the NodePool {name} is at its limits ({})", pool.spec.limits));
    }
    found.add_shapes(&name, shapes, limits, doubt.as_deref());
}

/// A pool that is over any one limit adds nothing at all.
fn limits_left(overlay: &Overlay<'_>, pool: &NodePool) -> Limits {
    let members = pool.members(overlay.nodes());
    let mut left = Vec::new();
    for (resource, limit) in pool.spec.limits.iter() {
        let counted = members.iter().map(|node| limits::cost(overlay.nodes().get(*node), &resource));
        let used = match pool.status.resources.get(resource) {
            Some(used) => limits::amount(&resource, used),
            None => counted.fold(0, i64::saturating_add),
        };
        left.push((resource, limits::amount(&resource, limit).saturating_sub(used)));
    }
    if left.iter().any(|(_, left)| *left < 0) { Limits::of_nodes(0) } else { Limits(left) }
}

fn pattern_of(overlay: &Overlay<'_>, pool: &NodePool) -> Pattern {
    let members = pool.members(overlay.nodes());
    let is_auto = |node: &NodeId| overlay.nodes().get(*node).metadata.labels.find(COMPUTE_TYPE) == Some(name("auto"));
    let is_auto_mode = pool.spec.template.spec.node_class_ref.group == AUTO_MODE_GROUP
        || members.iter().any(is_auto)
        || pool.requirements().any(|requirement| requirement.key.starts_with("eks.amazonaws.com/instance-"));
    let mut labels = pool.labels();
    if is_auto_mode {
        labels.insert(name(COMPUTE_TYPE), name("auto"));
    }
    Pattern {
        requirements: labels.iter().map(equal).chain(pool.requirements().cloned()).collect(),
        taints: pool.spec.template.spec.taints.clone(),
        members,
        limits: Limits::default(),
        askable: Askable::WellKnown { is_auto_mode },
    }
}

/// Whether the pool, its limits aside, may make a node for a pod of this class.
pub fn takes_pod(overlay: &Overlay<'_>, pool: &NodePool, class: ClassId) -> bool {
    let shapes = pattern_of(overlay, pool).shapes(overlay, &[class]);
    shapes.iter().any(|shape| super::tailor::suits(overlay, class, &shape.node.node))
}

/// Whether its limits leave no room for one more node like any that it has.
pub fn is_full(overlay: &Overlay<'_>, pool: &NodePool) -> bool {
    let left = limits_left(overlay, pool);
    pool.members(overlay.nodes()).iter().all(|node| left.affords(overlay.nodes().get(*node)) == 0)
}
