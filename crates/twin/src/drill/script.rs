//! From a request to the scenarios that it stands for.

use objects::api::LabelSelector;

use super::answer::ScenarioKind;
use super::request::Request;
use crate::cluster::NodeId;
use crate::twin::Twin;
use crate::words::list;

#[derive(Debug, Clone)]
pub struct Script {
    pub name: String,
    pub kind: ScenarioKind,
    /// In the order in which they are drained.
    pub nodes: Vec<NodeId>,
    pub is_zone: bool,
    /// An upgrade or a move: it goes on past a blocked node, and every blocker and gap gets a remedy.
    pub is_campaign: bool,
    /// For an upgrade: each node's replacement, and how many of those come early.
    pub replacements: Vec<NodeId>,
    pub surge: usize,
}

impl Script {
    /// About how many pods its nodes hold.
    pub fn pods_moved(&self, twin: &Twin) -> usize {
        self.nodes.len() * (twin.snapshot().pods.len() / twin.cluster.nodes.count().max(1) + 1)
    }

    fn new(name: String, kind: ScenarioKind, nodes: Vec<NodeId>) -> Self {
        Self {
            name,
            kind,
            nodes,
            is_zone: false,
            is_campaign: kind == ScenarioKind::Upgrade,
            replacements: Vec::new(),
            surge: 0,
        }
    }

    pub fn is_loss(&self) -> bool {
        matches!(self.kind, ScenarioKind::Lose | ScenarioKind::Delete)
    }
}

/// For an upgrade, also the cluster with the replacement nodes, which are absent until their turn.
pub fn for_request(twin: &Twin, request: &Request) -> Result<(Option<Twin>, Vec<Script>), String> {
    let script = match request {
        Request::Everything => return Ok((None, everything(twin))),
        Request::Lose { selector, deleted } => {
            let (verb, kind) = if *deleted { ("delete", ScenarioKind::Delete) } else { ("lose", ScenarioKind::Lose) };
            let (nodes, zones) = (select(twin, selector)?, twin.cluster.nodes.zones());
            let is_zone = selector.contains("zone")
                || selector.contains("region")
                || zones.values.iter().any(|zone| zone == selector.as_str());
            let place =
                selector.strip_prefix(zones.key.as_str()).and_then(|rest| rest.strip_prefix('=')).unwrap_or(selector);
            Script { is_zone, ..Script::new(format!("{verb} {place}"), kind, nodes) }
        }
        Request::Drain(names) => {
            let mut nodes: Vec<NodeId> = Vec::new();
            for node in names.iter().map(|name| select(twin, name)).collect::<Result<Vec<_>, _>>()?.concat() {
                if !nodes.contains(&node) {
                    nodes.push(node);
                }
            }
            Script::new(format!("drain {}", list(names)), ScenarioKind::Drain, nodes)
        }
        Request::Move(selector) => {
            let mut nodes = select(twin, selector)?;
            nodes.retain(|node| twin.cluster.nodes.addition(*node).is_none());
            if nodes.is_empty() {
                return Err(format!("only new nodes match {selector}"));
            }
            Script { is_campaign: true, ..Script::new(format!("move off {selector}"), ScenarioKind::Drain, nodes) }
        }
        Request::Upgrade { selector, surge } => {
            let nodes = select(twin, selector)?;
            let staged = twin.with_added(nodes.iter().map(|node| twin.cluster.copy_of(*node).spare()).collect());
            let replacements = NodeId::range(twin.cluster.nodes.count()..staged.cluster.nodes.count()).collect();
            let script = Script::new(format!("upgrade {selector}"), ScenarioKind::Upgrade, nodes);
            return Ok((Some(staged), vec![Script { replacements, surge: *surge as usize, ..script }]));
        }
    };
    Ok((None, vec![script]))
}

fn everything(twin: &Twin) -> Vec<Script> {
    let zones = twin.cluster.nodes.zones();
    let of_zone = |(zone, members): (&objects::Name, &Vec<NodeId>)| Script {
        is_zone: true,
        ..Script::new(format!("lose {zone}"), ScenarioKind::Lose, members.clone())
    };
    let of_node = |node: NodeId| {
        [("lose", ScenarioKind::Lose), ("drain", ScenarioKind::Drain)].map(|(verb, kind)| {
            Script::new(format!("{verb} {}", twin.cluster.nodes.get(node).name()), kind, vec![node])
        })
    };
    zones.values.iter().zip(&zones.members).map(of_zone).chain(twin.cluster.nodes.ids().flat_map(of_node)).collect()
}

/// A node's name, a zone's, or a label selector.
fn select(twin: &Twin, selector: &str) -> Result<Vec<NodeId>, String> {
    let (nodes, zones) = (&twin.cluster.nodes, twin.cluster.nodes.zones());
    if let Some(node) = nodes.named(selector) {
        return Ok(vec![node]);
    }
    if let Some(zone) = zones.values.iter().position(|zone| zone == selector) {
        return Ok(zones.members[zone].clone());
    }
    let labels: LabelSelector = selector.parse()?;
    let found: Vec<_> =
        nodes.ids().filter(|node| !labels.is_empty() && labels.matches(&nodes.get(*node).metadata.labels)).collect();
    if !found.is_empty() {
        Ok(found)
    } else if selector.contains(['=', '(', '!']) {
        Err(format!("no node matches {selector}"))
    } else {
        Err(format!("no node is named {selector:?}, or has such a label"))
    }
}
