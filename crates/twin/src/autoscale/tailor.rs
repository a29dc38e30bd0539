//! Nodes made to measure, for autoscalers that choose a machine for the pod.

use objects::api::{Effect, HOSTNAME_LABEL, Labels, Node, Requirement, Taint};
use objects::{Name, Quantity, name};

use super::labels::{self, Askable, canonical, equal, normalised};
use super::limits::{Limits, NODES};
use super::machines::{Likelihood, Machine};
use super::zones::{Zone, Zones, is_place};
use crate::cluster::storage::Need;
use crate::cluster::{AddedNode, Class, ClassId, NodeId, Overlay};

/// In millicores and bytes.
const MODEST: [i64; 2] = [4000, 16 << 30];
/// A limit that leaves room for fewer nodes than this decides how large they are.
const FEW_NODES: i64 = 16;
const MOST_ACCELERATORS: i64 = 8;

/// What a pool's nodes have in common.
#[derive(Debug, Clone)]
pub struct Pattern {
    pub requirements: Vec<Requirement>,
    pub taints: Vec<Taint>,
    pub members: Vec<NodeId>,
    pub limits: Limits,
    pub askable: Askable,
}

pub struct Shape {
    pub node: AddedNode,
    /// What the pool may be unable to do for it: `use the zone b`.
    pub doubt: Option<String>,
}

/// One pod's wishes of one pool.
struct Order<'a> {
    overlay: &'a Overlay<'a>,
    class: &'a Class,
    /// The pool's largest node, and a copy of that.
    model: Option<NodeId>,
    blank: &'a AddedNode,
    zones: &'a Zones,
    /// The pool's requirements, normalised.
    pool: &'a [Requirement],
}

impl Pattern {
    pub fn anything() -> Self {
        Self {
            requirements: Vec::new(),
            taints: Vec::new(),
            members: Vec::new(),
            limits: Limits::default(),
            askable: Askable::Anything,
        }
    }

    /// For each class and zone, a node that would take it. With no class, for a pod that asks for nothing.
    pub fn shapes(&self, overlay: &Overlay<'_>, classes: &[ClassId]) -> Vec<Shape> {
        let nothing = Class::new(objects::ObjectKey::new("Pod", "", ""), None, Labels::default(), Default::default());
        let pods = classes.iter().map(|class| overlay.class(*class)).chain(classes.is_empty().then_some(&nothing));
        let pool: Vec<_> = self.requirements.iter().map(normalised).collect();
        let zones = Zones::of(overlay, &pool);
        let size = |node: &NodeId| (overlay.nodes().allocatable[*node], std::cmp::Reverse(*node));
        let model = self.members.iter().copied().max_by_key(size);
        let blank =
            model.map_or_else(|| AddedNode::like(&Node::default(), Vec::new()), |node| overlay.cluster.copy_of(node));
        let mut found: Vec<Shape> = Vec::new();
        for class in pods {
            let order = Order { overlay, class, model, blank: &blank, zones: &zones, pool: &pool };
            let wishes = wishes(class);
            for zone in zones.for_pod(class, &wishes) {
                let shape = wishes.iter().find_map(|wanted| self.shape(&order, wanted, zone));
                found.extend(shape.filter(|shape| found.iter().all(|known| known.node.node != shape.node.node)));
            }
        }
        found
    }

    fn shape(&self, order: &Order<'_>, wanted: &[Requirement], zone: Zone) -> Option<Shape> {
        let place = zone.name.map(|zone| order.zones.labels(zone)).unwrap_or_default();
        let asked: Vec<_> = wanted.iter().map(normalised).collect();
        let all = [order.pool, &asked].concat();
        if all
            .iter()
            .any(|requirement| place.get(requirement.key).is_some_and(|value| !requirement.accepts(Some(value))))
        {
            return None;
        }
        // A label that names its node, as those of local disks do, names the new one.
        let like = &order.blank.node.metadata;
        let is_own =
            |value: Name| !value.is_empty() && (value == like.name || like.labels.find(HOSTNAME_LABEL) == Some(value));
        let kept = like.labels.iter().filter(|(key, _)| !is_place(*key));
        let mut base: Labels =
            kept.map(|(key, value)| (key, if is_own(value) { name("new") } else { value })).collect();
        base.merge(&place, |_, placed| placed);
        base.insert(name(HOSTNAME_LABEL), name("new"));
        let labels = labels::meeting(&base, order.pool, &asked, self.askable)?;

        let sized = Machine::all(&all).into_iter().filter_map(|machine| {
            let offer = |(resource, _): &(Name, i64)| self.offers(order, machine, *resource, &all);
            let likelihood = order.class.demand.scalars.iter().map(offer).min().unwrap_or(Likelihood::Yes);
            let size = self.size(order, machine.largest(order.overlay.nodes(), &all))?;
            (likelihood > Likelihood::No).then_some((likelihood, size, machine))
        });
        let (likelihood, size, machine) = sized.max_by_key(|(likelihood, size, _)| (*likelihood, *size))?;

        let mut added = order.blank.clone();
        let node = &mut added.node;
        node.metadata.name = name("new");
        node.metadata.labels = labels.iter().map(|(key, value)| (key, machine.label(&key).unwrap_or(value))).collect();
        let aliases = base.iter().map(|(key, _)| key).chain(wanted.iter().map(|r| r.key));
        for alias in aliases.chain(order.zones.aliases.iter().copied()) {
            if let Some(value) = node.metadata.labels.get(canonical(alias)) {
                node.metadata.labels.insert(alias, value);
            }
        }
        node.spec.taints.clone_from(&self.taints);
        self.equip(node, order.class, size);

        let scalars = crate::words::list(order.class.demand.scalars.iter().map(|(resource, _)| resource));
        let doubt = match (likelihood, zone) {
            (Likelihood::Perhaps, _) => Some(format!("get a machine with {scalars}")),
            (_, Zone { is_sure: false, .. }) => Some("use a zone that has no node now".to_owned()),
            _ => None,
        };
        Some(Shape { node: added, doubt })
    }

    fn offers(&self, order: &Order<'_>, machine: Machine, resource: Name, requirements: &[Requirement]) -> Likelihood {
        let is_seen = self.members.iter().any(|node| order.overlay.nodes().scalar(*node, resource) > 0);
        match machine.offers(&resource, requirements) {
            _ if is_seen || self.askable == Askable::Anything => Likelihood::Yes,
            // A pool that is set aside for GPUs has them.
            Likelihood::Perhaps if self.taints.iter().any(|taint| taint.key.contains("gpu")) => Likelihood::Yes,
            likelihood => likelihood,
        }
    }

    /// CPU and memory: as the pool's nodes have them, unless the pod needs more or a limit is near.
    fn size(&self, order: &Order<'_>, largest: [i64; 2]) -> Option<[i64; 2]> {
        let size = |at: usize, resource: &str, unit: i64| {
            let daemons = order.blank.daemons.iter().map(|daemon| order.overlay.class(*daemon).demand.amounts[at]);
            let needed = daemons.fold(order.class.demand.amounts[at], i64::saturating_add).max(1);
            // Nothing is known of an unforeseeable provider's largest machine.
            let most = if self.askable == Askable::Anything { largest[at].max(needed) } else { largest[at] };
            let whole = (needed.saturating_add(unit - 1) / unit * unit).min(most);
            let left = self.limits.left(resource).unwrap_or(i64::MAX);
            let usual = order.model.map_or(MODEST[at], |node| order.overlay.nodes().allocatable[node][at]);
            let wanted = match self.few_nodes() {
                Some(nodes) => left / nodes,
                // With no pod and no node to go by, any pod has to fit.
                None if self.askable == Askable::Anything && order.class.spec.containers.is_empty() => largest[at],
                None if left / FEW_NODES < usual && order.class.demand.amounts[at] > 0 => whole,
                None => usual.min(left),
            };
            (needed <= most && whole <= left).then(|| wanted.min(most).max(whole))
        };
        Some([size(0, "cpu", 1000)?, size(1, "memory", 1)?])
    }

    /// How many more nodes it may have, if so few that it has to pack them.
    fn few_nodes(&self) -> Option<i64> {
        self.limits.left(NODES).filter(|nodes| (1..FEW_NODES).contains(nodes))
    }

    fn equip(&self, node: &mut Node, class: &Class, [cpu, memory]: [i64; 2]) {
        node.status.capacity = Default::default();
        let has = &mut node.status.allocatable;
        // A pod that wants no accelerator gets a machine with none, which a limit on them does not count.
        has.retain(|resource, _| !resource.contains('/') || self.limits.left(&resource).is_none());
        has.insert(name("cpu"), Quantity::from_milli(cpu));
        has.insert(name("memory"), Quantity::from_units(memory));
        for &(resource, amount) in &class.demand.scalars {
            let packed = self
                .few_nodes()
                .map_or(0, |nodes| self.limits.left(&resource).map_or(MOST_ACCELERATORS, |left| left / nodes));
            let own = has.get(resource).unwrap_or_default();
            has.insert(resource, own.max(Quantity::from_units(amount.max(packed.min(MOST_ACCELERATORS)))));
        }
        let disk = if self.askable == Askable::Anything { class.demand.amounts[2] } else { 0 };
        let basics = [(name("pods"), 110), (name("ephemeral-storage"), disk.max(100 << 30))];
        has.merge(
            &basics.map(|(resource, amount)| (resource, Quantity::from_units(amount))).into_iter().collect(),
            |own, _| own,
        );
    }
}

/// The sets of requirements of which a pod's node has to meet one.
fn wishes(class: &Class) -> Vec<Vec<Requirement>> {
    let selected: Vec<_> = class.spec.node_selector.iter().map(equal).collect();
    match class.spec.required_node_affinity() {
        Some(selector) => {
            selector.node_selector_terms.iter().map(|term| [&selected[..], &term.match_expressions].concat()).collect()
        }
        None => vec![selected],
    }
}

/// Whether a pod's selectors, tolerations and disks let it onto a node, were that empty.
pub fn suits(overlay: &Overlay<'_>, class: ClassId, node: &Node) -> bool {
    let (spec, labels) = (&overlay.class(class).spec, &node.metadata.labels);
    let reaches = |need: &Need| match need {
        Need::Bound(volume) => {
            volume.spec.node_affinity.required.as_ref().is_none_or(|pin| pin.matches(node.name(), labels))
        }
        Need::Dangling | Need::Unbound(_) => true,
    };
    spec.selects_node(node.name(), labels)
        && node.spec.taints.iter().all(|taint| taint.effect == Effect::PreferNoSchedule || spec.tolerates(taint))
        && overlay.claims(class).iter().all(|mount| reaches(&mount.need))
}
