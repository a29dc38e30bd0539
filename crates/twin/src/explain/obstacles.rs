//! What is in the way of a pod that no node takes: the nodes, the pods on them, and the field that brings the rule.

use std::collections::BTreeMap;

use objects::api::Resources;
use objects::{FieldPath, Name, Quantity};

use crate::answer::Obstacle;
use crate::cluster::storage::Need;
use crate::cluster::{Class, ClassId, NodeId, NodeState, Placement, Resident, Topology};
use crate::scheduler::{self, Diagnosis, Reason, Scheduler, Spread, volume_binding};
use crate::words::{list, verb};

/// An obstacle lists no more nodes or pods than this.
const MOST_NAMED: usize = 20;

struct Viewer<'a> {
    scheduler: &'a Scheduler<'a>,
    placement: &'a Placement,
    id: ClassId,
    class: &'a Class,
}

/// Fields are paths from the pod's root. The last filter that some node reaches comes first: it is the one that
/// stops the pod where it could otherwise go.
pub fn obstacles(
    scheduler: &Scheduler<'_>,
    placement: &Placement,
    id: ClassId,
    diagnosis: &Diagnosis,
) -> Vec<Obstacle> {
    let viewer = Viewer { scheduler, placement, id, class: scheduler.class(id) };
    let mut by_reason = BTreeMap::<Reason, Vec<NodeId>>::new();
    for (node, reason) in diagnosis.refused() {
        by_reason.entry(reason).or_default().push(node);
    }
    // The nodes that the pod was never meant for are no news once it has got past that stage somewhere.
    if by_reason.keys().any(|reason| *reason > Reason::NodeAffinity) {
        by_reason.retain(|reason, _| *reason > Reason::NodeAffinity);
    }
    let meant = |node: &NodeId| scheduler.constraints(id).nodes.selected[*node];
    for reason in [Reason::Unschedulable, Reason::Taint] {
        by_reason.entry(reason).and_modify(|nodes| nodes.retain(meant));
    }
    by_reason.retain(|_, nodes| !nodes.is_empty());
    if by_reason.contains_key(&Reason::Unschedulable) || by_reason.contains_key(&Reason::Taint) {
        by_reason.remove(&Reason::NodeAffinity);
    }
    by_reason.iter().rev().filter_map(|(reason, nodes)| viewer.describe(*reason, nodes)).collect()
}

impl Viewer<'_> {
    fn names(&self, nodes: &[NodeId]) -> Vec<Name> {
        nodes.iter().map(|node| self.scheduler.nodes().name(*node)).collect()
    }

    fn obstacle(&self, message: String, nodes: &[NodeId], pods: &[Resident], field: FieldPath) -> Obstacle {
        let pods =
            pods.iter().take(MOST_NAMED).map(|pod| self.scheduler.overlay.pod_name(pod.pod, pod.class)).collect();
        Obstacle {
            message,
            nodes: self.names(&nodes[..nodes.len().min(MOST_NAMED)]),
            pods,
            field: Some(field),
            location: None,
        }
    }

    /// The pods of these classes that share a domain with one of the nodes; with no topology, that are on one.
    fn near(&self, classes: &[ClassId], topology: Option<&Topology>, nodes: &[NodeId]) -> Vec<Resident> {
        let place = |node: NodeId| topology.map_or(Some(node.index()), |topology| topology.domain(node));
        let places: rustc_hash::FxHashSet<_> = nodes.iter().filter_map(|node| place(*node)).collect();
        let mut pods: Vec<_> = self
            .placement
            .pods_of(classes)
            .filter(|pod| place(pod.node).is_some_and(|at| places.contains(&at)))
            .copied()
            .collect();
        pods.sort_by_key(|pod| (pod.node, pod.pod));
        pods
    }

    /// `data-0 holds search-0`.
    fn holding(&self, pods: &[Resident], topology: Option<&Topology>) -> String {
        let place =
            |pod: &Resident| match topology.and_then(|topology| Some(topology.values[topology.domain(pod.node)?])) {
                Some(domain) => domain,
                None => self.scheduler.nodes().get(pod.node).name(),
            };
        let places: std::collections::BTreeSet<_> = pods.iter().map(place).collect();
        let holds = verb(places.len(), "holds", "hold");
        format!(
            "{} {holds} {}",
            list(&places),
            list(pods.iter().map(|pod| self.scheduler.overlay.pod_name(pod.pod, pod.class)))
        )
    }

    fn describe(&self, reason: Reason, nodes: &[NodeId]) -> Option<Obstacle> {
        let (rules, who, these) = (self.scheduler.constraints(self.id), self.class.owner.name, list(self.names(nodes)));
        let (is, has) = (verb(nodes.len(), "is", "are"), verb(nodes.len(), "has", "have"));
        let plain = |message, field| Some(self.obstacle(message, nodes, &[], FieldPath::dotted(field)));
        let required = |side: &str| {
            FieldPath::dotted("spec.affinity").key(side).key("requiredDuringSchedulingIgnoredDuringExecution")
        };
        match reason {
            Reason::NotNamed => None,
            Reason::Everywhere => self.claim_at_fault(),
            Reason::Unschedulable => plain(format!("{these}, where {who} could go, {is} cordoned"), "spec"),
            Reason::NodeName => {
                plain(format!("{who} is pinned to the node {}", self.class.spec.node_name?), "spec.nodeName")
            }
            Reason::Taint if nodes.iter().all(|node| self.placement.state(*node) == NodeState::Lost) => {
                plain(format!("{these}, where {who} could go, {is} lost"), "spec")
            }
            Reason::Taint => {
                let taint = nodes
                    .iter()
                    .find_map(|node| scheduler::untolerated(self.scheduler, self.placement, self.id, *node))?;
                let value = if taint.value.is_empty() { String::new() } else { format!("={}", taint.value) };
                let message = format!(
                    "{these} {has} a taint that {who} does not tolerate: {}{value}:{:?}",
                    taint.key, taint.effect
                );
                plain(message, "spec.tolerations")
            }
            Reason::NodeAffinity => {
                let selector = &self.class.spec.node_selector;
                let matches = |node: &NodeId| {
                    selector
                        .iter()
                        .all(|(key, value)| self.scheduler.nodes().get(*node).metadata.labels.get(key) == Some(value))
                };
                let labels = verb(selector.iter().len(), "label", "labels");
                match nodes.iter().any(matches) {
                    // A daemon's pod is judged on its own node alone, and admission may have added to its selector.
                    false if self.class.is_daemon => {
                        let lacks = verb(nodes.len(), "lacks", "lack");
                        plain(format!("{these}, where {who} wants a pod, {lacks} the {labels} {selector}"), "spec")
                    }
                    false => plain(format!("no node has the {labels} {selector}"), "spec.nodeSelector"),
                    true => Some(self.obstacle(
                        format!("no node matches {who}'s required node affinity"),
                        &[],
                        &[],
                        required("nodeAffinity"),
                    )),
                }
            }
            Reason::Ports => {
                let pods = self.near(&rules.port_rivals, None, nodes);
                let taken = |port: &&objects::api::Port| {
                    pods.iter()
                        .flat_map(|pod| &self.scheduler.class(pod.class).host_ports)
                        .any(|theirs| scheduler::node_ports::clash(port, theirs))
                };
                let port = self.class.host_ports.iter().find(taken)?.host_port;
                let container =
                    self.class.spec.containers.iter().position(|c| c.ports.iter().any(|own| own.host_port == port));
                let field = FieldPath::dotted("spec.containers").index(container.unwrap_or(0)).key("ports");
                let field = if self.class.spec.host_network { FieldPath::dotted("spec.hostNetwork") } else { field };
                Some(self.obstacle(
                    format!("{}, with host port {port}", self.holding(&pods, None)),
                    nodes,
                    &pods,
                    field,
                ))
            }
            Reason::Resources => self.shortage(nodes),
            Reason::DiskConflict => {
                let pods = self.near(&rules.disk_rivals, None, nodes);
                Some(self.obstacle(
                    format!("{}, with the same disk", self.holding(&pods, None)),
                    nodes,
                    &pods,
                    FieldPath::dotted("spec.volumes"),
                ))
            }
            Reason::ClaimInUse => {
                let mount = self
                    .scheduler
                    .overlay
                    .mounts(self.id)
                    .claims
                    .iter()
                    .find(|mount| mount.one_pod && self.placement.pods_of(&mount.sharers).next().is_some())?;
                let pods = self.near(&mount.sharers, None, &self.scheduler.nodes().ids().collect::<Vec<_>>());
                let message =
                    format!("{}, which uses the ReadWriteOncePod claim {}", self.holding(&pods, None), mount.claim);
                Some(self.obstacle(message, &[], &pods, FieldPath::dotted("spec.volumes")))
            }
            Reason::VolumeLimit => {
                plain(format!("{these} {has} as many volumes attached as the driver allows"), "spec.volumes")
            }
            Reason::VolumeBinding | Reason::VolumeZone => plain(self.disk_elsewhere(nodes[0], &these), "spec.volumes"),
            Reason::SpreadLabel(index) => {
                let message = format!("{these} {has} no label {}", rules.spread[index].topology.key);
                Some(self.obstacle(message, nodes, &[], spread_field(&rules.spread[index]).key("topologyKey")))
            }
            Reason::Spread(index) => {
                Some(self.obstacle(self.skew(&rules.spread[index]), nodes, &[], spread_field(&rules.spread[index])))
            }
            Reason::PodAffinity => {
                let message = match self.placement.pods_of(&rules.pods.companions).next() {
                    None => format!("there is no pod that {who}'s required affinity asks to be near"),
                    Some(_) => format!("{these} {is} not near a pod that {who}'s required affinity asks for"),
                };
                Some(self.obstacle(message, nodes, &[], required("podAffinity").index(0)))
            }
            Reason::AntiAffinity(index) | Reason::ExistingAntiAffinity(index) => {
                let rule = &rules.pods.repulsions[index];
                let pods = self.near(&rule.classes, Some(&rule.topology), nodes);
                let holding = self.holding(&pods, Some(&rule.topology));
                Some(match rule.term {
                    _ if pods.is_empty() => return None,
                    Some(term) => self.obstacle(
                        format!("{holding}, which this rule keeps {who} away from"),
                        nodes,
                        &pods,
                        required("podAntiAffinity").index(term),
                    ),
                    None => {
                        let message = format!("{holding}, whose own anti-affinity keeps a pod with these labels away");
                        self.obstacle(message, nodes, &pods, FieldPath::dotted("metadata.labels"))
                    }
                })
            }
        }
    }

    fn claim_at_fault(&self) -> Option<Obstacle> {
        let message = match &self.scheduler.overlay.mounts(self.id).refusal {
            Some((claim, _)) => {
                let key = objects::ObjectKey::new("PersistentVolumeClaim", &self.class.namespace, claim);
                if self.scheduler.overlay.store_for(self.id).deletes(&key) {
                    format!("this change deletes {key}")
                } else {
                    format!("it mounts {key}")
                }
            }
            None => {
                let (mount, supply) = volume_binding::awaited(self.scheduler, self.placement, self.id).next()?;
                let why =
                    supply.mismatch.as_deref().unwrap_or("no StorageClass provisions one, and no free volume matches");
                format!("the claim {} has no volume: {why}", mount.claim)
            }
        };
        Some(self.obstacle(message, &[], &[], FieldPath::dotted("spec.volumes")))
    }

    fn disk_elsewhere(&self, node: NodeId, these: &str) -> String {
        let (nodes, mounts) = (self.scheduler.nodes(), &self.scheduler.overlay.mounts(self.id).claims);
        let reaches = |mount, node| {
            volume_binding::is_reachable(self.scheduler, self.placement, self.class.namespace, mount, node)
        };
        let Some(mount) = mounts.iter().find(|mount| !reaches(mount, node)) else {
            let claims = mounts.iter().filter(|mount| !matches!(mount.need, Need::Bound(_)) || mounts.len() == 1);
            return format!("{these} cannot be given a volume for {}", list(claims.map(|mount| mount.claim)));
        };
        let homes: Vec<_> = nodes.ids().filter(|node| reaches(mount, *node)).collect();
        let zones: std::collections::BTreeSet<_> = homes.iter().filter_map(|node| nodes.get(*node).zone()).collect();
        let is_zonal = nodes.get(node).zone().is_some_and(|zone| !zones.is_empty() && !zones.contains(&zone));
        match (is_zonal, &homes[..]) {
            (_, []) => format!("the disk of the claim {} is where no node is", mount.claim),
            (true, _) => {
                format!("the disk of the claim {} is in {}, out of reach of {these}", mount.claim, list(zones))
            }
            (false, _) => format!(
                "the disk of the claim {} is on {}, out of reach of {these}",
                mount.claim,
                list(self.names(&homes))
            ),
        }
    }

    fn shortage(&self, nodes: &[NodeId]) -> Option<Obstacle> {
        let of = |node: &NodeId| {
            scheduler::shortages(self.scheduler, self.placement, self.id, *node)
                .into_iter()
                .map(|short| (short, *node))
                .collect::<Vec<_>>()
        };
        let all: Vec<_> = nodes.iter().flat_map(of).collect();
        let mut counts = BTreeMap::<Name, usize>::new();
        for (short, _) in &all {
            *counts.entry(short.resource).or_default() += 1;
        }
        let resource = *counts.iter().max_by_key(|(_, count)| **count)?.0;
        let (short, node) = all
            .iter()
            .filter(|(short, _)| short.resource == resource)
            .max_by_key(|(short, node)| (short.free, std::cmp::Reverse(*node)))?;
        let (who, roomiest) = (self.class.owner.name, self.scheduler.nodes().get(*node).name());
        let message = match (resource.as_str(), counts[&resource]) {
            ("pods", count) => {
                format!("{} {} as many pods as allowed", list(self.names(nodes)), verb(count, "runs", "run"))
            }
            (_, 1) => format!(
                "{who} requests {} {resource}, and {roomiest} has {} free",
                amount(resource, short.wanted),
                amount(resource, short.free)
            ),
            _ => format!(
                "{who} requests {} {resource}; the most that is free is {}, on {roomiest}",
                amount(resource, short.wanted),
                amount(resource, short.free)
            ),
        };
        let mut pods = self.placement.residents(*node).to_vec();
        let size = |class: ClassId| {
            let demand = &self.scheduler.class(class).demand;
            crate::cluster::RESOURCE_NAMES
                .iter()
                .position(|known| resource == *known)
                .map_or(demand.scalar(resource), |at| demand.amounts[at])
        };
        pods.retain(|pod| size(pod.class) > 0);
        pods.sort_by_key(|pod| (std::cmp::Reverse(size(pod.class)), pod.pod));
        pods.truncate(5);
        let request = |resources: &Resources| resources.requests.get(resource);
        let largest = self
            .class
            .spec
            .containers
            .iter()
            .enumerate()
            .rev()
            .max_by_key(|(_, container)| request(&container.resources));
        let field = FieldPath::dotted("spec.containers")
            .index(largest.map_or(0, |(index, _)| index))
            .then("resources.requests")
            .key(&resource);
        Some(self.obstacle(message, nodes, &pods, field))
    }

    fn skew(&self, spread: &Spread) -> String {
        let rules = &self.scheduler.constraints(self.id).nodes;
        let (counts, domains) =
            (spread.counts(self.placement, rules), spread.eligible_domains(self.placement, rules).collect::<Vec<_>>());
        let (floor, limit) = (spread.floor(self.placement, rules, &counts), spread.max_skew);
        let tally = list(
            domains
                .iter()
                .map(|domain| format!("{} in {}", counts.in_domain(*domain), spread.topology.values[*domain])),
        );
        if domains.len() < spread.min_domains {
            let have = crate::words::count(domains.len(), "domain");
            return format!(
                "minDomains is {} and there {} {have}, so each takes at most {limit}: {tally}",
                spread.min_domains,
                verb(domains.len(), "is", "are")
            );
        }
        let emptiest: Vec<_> = domains.iter().filter(|domain| counts.in_domain(**domain) == floor).collect();
        let members = || {
            emptiest
                .iter()
                .flat_map(|domain| &spread.topology.members[**domain])
                .filter(|node| spread.is_eligible(self.placement, rules, **node))
        };
        let why = if members()
            .all(|node| self.placement.state(*node) == NodeState::Lost || self.scheduler.nodes().silent[*node])
        {
            "which is lost but still counts as a domain"
        } else if members().all(|node| !rules.passes(*node) || rules.shuns(self.placement.state(*node))) {
            "which is tainted or cordoned but still counts as a domain"
        } else {
            "where no node takes it"
        };
        format!(
            "with {tally}, maxSkew {limit} sends the next pod to {}, {why}",
            list(emptiest.iter().map(|domain| spread.topology.values[**domain]))
        )
    }
}

fn spread_field(spread: &Spread) -> FieldPath {
    let all = FieldPath::dotted("spec.topologySpreadConstraints");
    spread.index.map_or(all.clone(), |index| all.index(index))
}

/// `250m`, `1536Mi`.
pub fn amount(resource: Name, raw: i64) -> String {
    let raw = raw.max(0);
    let binary = [(30, "Gi"), (20, "Mi")].into_iter().find(|(shift, _)| raw > 0 && raw % (1 << shift) == 0);
    match binary {
        _ if resource == "cpu" => Quantity::from_milli(raw).to_string(),
        Some((shift, unit)) => format!("{}{unit}", raw >> shift),
        None if raw > 10 << 20 => format!("{}Mi", raw >> 20),
        None => raw.to_string(),
    }
}
