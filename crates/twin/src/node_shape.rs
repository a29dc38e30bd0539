//! A node that does not exist yet: a copy of one that does, with another size, zone, labels or taints.

use std::collections::BTreeSet;
use std::str::FromStr;

use objects::api::{Effect, HOSTNAME_LABEL, Node, Taint, Workload, ZONE_LABEL};
use objects::workload::Kind;
use objects::{Name, Quantity, name};

use crate::answer::NewNodes;
use crate::cluster::{AddedNode, ClassId, Cluster};
use crate::words::count;

const FORMS: &str = "cpu=8, memory=32Gi, pods=110, resource:NAME=AMOUNT, zone=NAME, label:KEY=VALUE, label:KEY-, \
                     taint:KEY=VALUE:EFFECT or taint:KEY-";

/// Spelt `NODE,cpu=8,zone=b,label:pool=new,taint:spot-`.
#[derive(Debug, Clone)]
pub struct NodeShape {
    like: Name,
    changes: Vec<Alteration>,
    spelling: String,
}

#[derive(Debug, Clone, Copy)]
enum Alteration {
    Allocatable(Name, Quantity),
    Zone(Name),
    Label(Name, Option<Name>),
    Taint(Taint),
    NoTaint(Name),
}

impl FromStr for NodeShape {
    type Err = String;

    fn from_str(spelling: &str) -> Result<Self, String> {
        let mut parts = spelling.split(',');
        let like = name(parts.next().unwrap_or_default());
        let changes =
            parts.map(|part| part.parse().map_err(|cause| format!("{part:?}: {cause}"))).collect::<Result<_, _>>()?;
        Ok(Self { like, changes, spelling: spelling.to_owned() })
    }
}

impl FromStr for Alteration {
    type Err = String;

    fn from_str(part: &str) -> Result<Self, String> {
        let (sort, rest) = part.split_once(':').unwrap_or(("", part));
        let removed = rest.strip_suffix('-').filter(|key| !key.is_empty() && !key.contains(['=', ':']));
        let pair = rest.split_once('=').filter(|(key, _)| !key.is_empty());
        match (sort, pair, removed) {
            ("", Some(("zone", zone)), _) if !zone.is_empty() => Ok(Self::Zone(name(zone))),
            ("", Some((resource @ ("cpu" | "memory" | "pods" | "ephemeral-storage"), amount)), _)
            | ("resource", Some((resource, amount)), _) => {
                let amount = amount.parse::<Quantity>().ok().filter(|amount| !amount.is_negative());
                Ok(Self::Allocatable(name(resource), amount.ok_or("expected an amount such as 8, 500m or 32Gi")?))
            }
            ("label", Some((HOSTNAME_LABEL, _)), _) => Err("each new node gets a host name of its own".to_owned()),
            ("label", Some((key, value)), _) => Ok(Self::Label(name(key), Some(name(value)))),
            ("label", _, Some(key)) => Ok(Self::Label(name(key), None)),
            ("taint", _, Some(key)) => Ok(Self::NoTaint(name(key))),
            ("taint", ..) => {
                let (taint, effect) = match rest.rsplit_once(':') {
                    Some((taint, "NoSchedule")) => (taint, Effect::NoSchedule),
                    Some((taint, "PreferNoSchedule")) => (taint, Effect::PreferNoSchedule),
                    Some((taint, "NoExecute")) => (taint, Effect::NoExecute),
                    _ => return Err("a taint ends in :NoSchedule, :PreferNoSchedule or :NoExecute".to_owned()),
                };
                match taint.split_once('=').unwrap_or((taint, "")) {
                    ("", _) => Err("a taint needs a key".to_owned()),
                    (key, value) => Ok(Self::Taint(Taint { key: name(key), value: name(value), effect })),
                }
            }
            _ => Err(format!("expected {FORMS}")),
        }
    }
}

impl NodeShape {
    pub(crate) fn build(&self, cluster: &Cluster) -> Result<AddedNode, String> {
        let like = cluster
            .nodes
            .id(self.like)
            .ok_or_else(|| format!("the cluster has no node named {:?}", self.like.as_str()))?;
        let mut added = cluster.copy_of(like);
        for change in &self.changes {
            change.make(&mut added.node)?;
        }
        if self.changes.iter().any(|change| !matches!(change, Alteration::Allocatable(..))) {
            added.daemons = daemons_on(cluster, &added);
        }
        Ok(added)
    }

    pub(crate) fn describe(&self, nodes: u32) -> NewNodes {
        let description = format!("{} like {}", count(nodes as usize, "node"), self.spelling);
        NewNodes { count: nodes, like: self.changes.is_empty().then_some(self.like), group: None, description }
    }
}

impl Alteration {
    fn make(self, node: &mut Node) -> Result<(), String> {
        let (original, old_zone) = (node.name(), node.zone());
        let (labels, taints) = (&mut node.metadata.labels, &mut node.spec.taints);
        match self {
            Self::Allocatable(resource, amount) => {
                if node.status.allocatable.is_empty() {
                    node.status.allocatable = node.status.capacity.clone();
                }
                node.status.allocatable.insert(resource, amount);
            }
            Self::Zone(zone) if old_zone.is_none() => labels.insert(name(ZONE_LABEL), zone),
            // Disk drivers have zone labels of their own.
            Self::Zone(zone) => {
                let moved = |(key, value): (Name, Name)| {
                    (key, if Some(value) == old_zone && key.contains("zone") { zone } else { value })
                };
                *labels = labels.iter().map(moved).collect();
            }
            Self::Label(key, Some(value)) => labels.insert(key, value),
            Self::Label(key, None) if labels.get(key).is_none() => {
                return Err(format!("{original} has no label {key}"));
            }
            Self::Label(key, None) => labels.retain(|held, _| held != key),
            Self::Taint(taint) => {
                taints.retain(|held| (held.key, held.effect) != (taint.key, taint.effect));
                taints.push(taint);
            }
            Self::NoTaint(key) if taints.iter().all(|held| held.key != key) => {
                return Err(format!("a copy of {original} has no taint {key}"));
            }
            Self::NoTaint(key) => taints.retain(|held| held.key != key),
        }
        Ok(())
    }
}

/// Other labels and taints bring other DaemonSets. One that has no pod anywhere has no class to stand for it.
fn daemons_on(cluster: &Cluster, added: &AddedNode) -> Vec<ClassId> {
    let (census, node) = (&cluster.census, &added.node);
    let mut judged = BTreeSet::new();
    let mut daemons = Vec::new();
    for stored in cluster.snapshot.all(Kind::DaemonSet.qualified()) {
        let Ok(set) = stored.view::<Workload>() else { continue };
        let (key, spec) = (stored.key(), &set.spec.template.spec);
        judged.insert(key);
        let mut barring = node.spec.taints.iter().filter(|taint| taint.effect != Effect::PreferNoSchedule);
        if spec.selects_node(Name::default(), &node.metadata.labels) && barring.all(|taint| spec.tolerates(taint)) {
            let copied = added.daemons.iter().copied().find(|class| census.classes[*class].owner == key);
            daemons.extend(copied.or_else(|| Some(census.class_of[*cluster.pods_of(&key).first()?])));
        }
    }
    daemons.extend(added.daemons.iter().filter(|class| !judged.contains(&census.classes[**class].owner)));
    daemons.sort_unstable();
    daemons
}
