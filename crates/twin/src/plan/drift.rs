//! What Karpenter does to its present nodes when their NodePool or NodeClass changes, and what stands in its way.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use objects::addons::{Addon, NODE_POOL};
use objects::api::{self, Pod};
use objects::apply::json::{entries, items};
use objects::change::{Change, Edit, Note, Origin};
use objects::{FieldPath, ObjectKey};
use serde_json::Value;

use crate::autoscale::{self, NodePool};
use crate::cluster::{ClassId, NodeId, Overlay, Placement, Resident, Status};
use crate::words::{count, list, verb};

const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// Nodes of one pool that are to go.
struct Drift<'a> {
    overlay: &'a Overlay<'a>,
    edit: &'a Edit,
    pool: NodePool,
    nodes: Vec<NodeId>,
    /// The nodes were made with a `terminationGracePeriod`, after which no pod holds them.
    grace: Option<String>,
}

pub fn all(overlay: &Overlay<'_>, change: &Change) -> Vec<Note> {
    let mut notes = Vec::new();
    for edit in change.edits().filter(|edit| edit.before.is_some()) {
        if edit.key.qualified_kind() == NODE_POOL {
            notes.extend(of_pool(overlay, edit).unwrap_or_default());
        } else if edit.key.kind.ends_with("NodeClass") {
            notes.extend(of_node_class(overlay, edit));
        }
    }
    notes
}

fn of_pool(overlay: &Overlay<'_>, edit: &Edit) -> Option<Vec<Note>> {
    let (store, before) = (overlay.store(), edit.before.as_ref()?);
    let live: NodePool = store.read(&edit.key, api::view(before))?;
    let members = live.members(overlay.nodes());
    let note = |message, field| edit.note("nodes-removed", message, &FieldPath::dotted(field), Origin::Introduced);
    let Some(after) = &edit.after else {
        let message = format!("its {} drained and deleted with it, whatever its budgets say", are(overlay, &members));
        return (!members.is_empty()).then(|| vec![note(message, "metadata")]);
    };
    let pool: NodePool = store.get(&edit.key)?;
    let mut notes = Vec::new();
    if let Some(replicas) =
        pool.spec.replicas.filter(|new| Some(*new) < live.spec.replicas && (*new as usize) < members.len())
    {
        let message =
            format!("it shrinks from {} to {replicas}, whatever its budgets say", count(members.len(), "node"));
        notes.push(note(message, "spec.replicas"));
    }
    let fields = altered_fields(&before["spec"]["template"], &after["spec"]["template"]);
    let fails = |pool: &NodePool, node: NodeId| {
        let labels = &overlay.nodes().get(node).metadata.labels;
        pool.requirements().find(|r| !r.matches(labels) && !autoscale::normalised(r).matches(labels)).map(|r| r.key)
    };
    let unmet = members
        .iter()
        .filter(|node| fails(&live, **node).is_none())
        .filter_map(|node| Some((*node, fails(&pool, *node)?)));
    let (outgrown, keys): (Vec<_>, BTreeSet<_>) = unmet.unzip();
    let (nodes, why, field) = match fields.is_empty() {
        true => (
            outgrown,
            format!("the requirement on {} no longer takes them", list(keys)),
            "spec.template.spec.requirements",
        ),
        false => (members, format!("the template differs in {}", list(fields)), "spec.template"),
    };
    let drift = Drift { overlay, edit, pool, nodes, grace: live.spec.template.spec.termination_grace_period };
    notes.append(&mut drift.notes(&format!("replaced, since {why}"), field));
    Some(notes)
}

/// Some of a NodeClass's fields drift its nodes only if they resolve to other images or subnets.
fn of_node_class(overlay: &Overlay<'_>, edit: &Edit) -> Vec<Note> {
    let both = edit.before.as_ref().zip(edit.after.as_ref());
    if both.is_none_or(|(before, after)| before["spec"] == after["spec"]) {
        return Vec::new();
    }
    let mut notes = Vec::new();
    for pool in overlay.store().list::<NodePool>(NODE_POOL, "") {
        let class = &pool.spec.template.spec.node_class_ref;
        if (class.kind, class.name) == (edit.key.kind, edit.key.name) {
            let fate = format!("likely to be replaced, since NodePool/{} makes them from it", pool.metadata.name);
            let (nodes, grace) =
                (pool.members(overlay.nodes()), pool.spec.template.spec.termination_grace_period.clone());
            notes.append(&mut Drift { overlay, edit, pool, nodes, grace }.notes(&fate, "spec"));
        }
    }
    notes
}

/// Those that Karpenter hashes: all but the requirements, with lists as sets.
fn altered_fields(before: &Value, after: &Value) -> BTreeSet<String> {
    let hashed = |key: &str, value: &Value| -> BTreeSet<String> {
        let duration =
            |text: &str| text.parse::<SignedDuration>().map_or_else(|_| text.to_owned(), |time| time.to_string());
        let sorted = |item: &Value| {
            format!(
                "{:?}",
                entries(item)
                    .filter(|(_, field)| *field != "")
                    .map(|(key, field)| (key, field.to_string()))
                    .collect::<BTreeSet<_>>()
            )
        };
        match value {
            Value::Null if key == "expireAfter" => [duration("720h")].into(),
            Value::String(text) => [duration(text)].into(),
            Value::Object(fields) => fields.iter().map(|(key, field)| format!("{key}={field}")).collect(),
            _ => items(value).iter().map(sorted).collect(),
        }
    };
    let mut altered = BTreeSet::new();
    for part in ["metadata", "spec"] {
        let keys = entries(&before[part])
            .chain(entries(&after[part]))
            .map(|(key, _)| key)
            .filter(|key| *key != "requirements");
        altered.extend(keys.filter(|key| hashed(key, &before[part][*key]) != hashed(key, &after[part][*key])).cloned());
    }
    altered
}

/// `2 nodes (a and b) are`.
fn are(overlay: &Overlay<'_>, nodes: &[NodeId]) -> String {
    let names = list(nodes.iter().map(|node| overlay.nodes().name(*node)));
    format!("{} ({names}) {}", count(nodes.len(), "node"), verb(nodes.len(), "is", "are"))
}

impl Drift<'_> {
    fn notes(&self, fate: &str, field: &str) -> Vec<Note> {
        if self.nodes.is_empty() {
            return Vec::new();
        }
        let note = |id, message, field| self.edit.note(id, message, &FieldPath::dotted(field), Origin::Introduced);
        let placement = self.overlay.cluster.placement();
        let pods = self.nodes.iter().map(|node| self.movable(&placement, *node).count()).sum();
        let (at_once, pauses) = self.budget();
        let mut message = format!("{} {fate}; that evicts {}", are(self.overlay, &self.nodes), count(pods, "pod"));
        if at_once > 0 {
            message += &format!(", from {} at a time", count(at_once.min(self.nodes.len()), "node"));
        }
        if !pauses.is_empty() {
            message += &format!(", and from none {}", list(pauses));
        }
        if let Some(grace) = &self.grace {
            message += &format!("; a pod that may not be evicted is deleted after {grace}");
        }
        let mut notes = vec![note("nodes-drift", message, field)];
        if Addon::Karpenter.is_down(&self.overlay.cluster.snapshot) {
            notes.push(note("drift-blocked", "no node is replaced while Karpenter has no ready pod".to_owned(), field));
        }
        if at_once == 0 {
            let message =
                format!("no node is replaced while the budgets of NodePool/{} allow none", self.pool.metadata.name);
            notes.push(note("drift-blocked", message, "spec.disruption.budgets"));
        }
        if pods > 0 && autoscale::is_full(self.overlay, &self.pool) {
            let message = format!(
                "NodePool/{} is at its limits, so a node goes only if its pods fit elsewhere",
                self.pool.metadata.name
            );
            notes.push(note("drift-blocked", message, "spec.limits"));
        }
        let classes: BTreeSet<_> =
            self.nodes.iter().flat_map(|node| self.movable(&placement, *node)).map(|pod| pod.class).collect();
        let pools = self.overlay.store().list::<NodePool>(NODE_POOL, "");
        let homeless: BTreeSet<_> = classes.into_iter().filter(|class| !self.has_a_home(*class, &pools)).collect();
        let mut held = BTreeMap::<String, Vec<NodeId>>::new();
        for &node in &self.nodes {
            if let Some(why) = self.holder(&placement, node, &homeless) {
                held.entry(why).or_default().push(node);
            }
        }
        let blocked =
            |(why, nodes): (String, Vec<NodeId>)| format!("{} not replaced while {why}", are(self.overlay, &nodes));
        notes.extend(held.into_iter().map(|group| note("drift-blocked", blocked(group), field)));
        notes
    }

    /// How many nodes may go at once outside any schedule, and the times at which none may.
    fn budget(&self) -> (usize, Vec<String>) {
        let size = self.pool.members(self.overlay.nodes()).len() as u32;
        let Some(budgets) = &self.pool.spec.disruption.budgets else { return (size.div_ceil(10) as usize, Vec::new()) };
        let (mut at_once, mut pauses) = (size, Vec::new());
        for budget in budgets
            .iter()
            .filter(|budget| budget.reasons.as_ref().is_none_or(|all| all.iter().any(|reason| *reason == "Drifted")))
        {
            match (budget.nodes.rounded_up(size), &budget.schedule) {
                (most, None) => at_once = at_once.min(most),
                (0, Some(schedule)) => {
                    pauses.push(format!("for {} from {schedule:?}", budget.duration.as_deref().unwrap_or("a time")))
                }
                (_, Some(_)) => {}
            }
        }
        (at_once as usize, pauses)
    }

    fn movable<'p>(&'p self, placement: &'p Placement, node: NodeId) -> impl Iterator<Item = &'p Resident> + Clone {
        placement.residents(node).iter().filter(|pod| !pod.is_terminating() && !self.overlay.class(pod.class).is_daemon)
    }

    /// Why Karpenter does not begin on this node.
    fn holder(&self, placement: &Placement, node: NodeId, homeless: &BTreeSet<ClassId>) -> Option<String> {
        let overlay = self.overlay;
        if overlay.nodes().get(node).metadata.annotations.find(DO_NOT_DISRUPT).is_some_and(|value| value == "true") {
            return Some(format!("annotated {DO_NOT_DISRUPT}"));
        }
        let owner = |pod: &Resident| -> ObjectKey { overlay.class(pod.class).owner };
        let mut pods = self.movable(placement, node);
        if self.grace.is_none() {
            let mut residents = placement.residents(node).iter();
            if let Some(pod) = residents.find(|pod| overlay.cluster.pod(pod.pod).is_some_and(is_undisruptable)) {
                return Some(format!("a pod of {} there is annotated {DO_NOT_DISRUPT}", owner(pod)));
            }
            for pod in pods.clone() {
                match overlay.budgets(pod.class) {
                    [budget] if !budget.allows(placement, pod.status == Status::Ready) => {
                        return Some(format!("{} ({}) allows no eviction", budget.key, budget.rule));
                    }
                    [first, second, ..] => return Some(format!("{} and {} cover the same pod", first.key, second.key)),
                    _ => {}
                }
            }
        }
        let stranded = pods.find(|pod| homeless.contains(&pod.class))?;
        Some(format!("no other node, present or new, would take the pods of {}", owner(stranded)))
    }

    /// By selectors, taints and disks. The pods of a workload that the change edits may be about to ask for other nodes.
    fn has_a_home(&self, class: ClassId, pools: &[NodePool]) -> bool {
        let (overlay, nodes) = (self.overlay, self.overlay.nodes());
        let mut staying = nodes.ids().filter(|node| !nodes.is_spare(*node) && self.nodes.binary_search(node).is_err());

        overlay.store().is_edited(&overlay.class(class).owner)
            || staying.any(|node| autoscale::suits(overlay, class, nodes.get(node)))
            || pools.iter().any(|pool| autoscale::takes_pod(overlay, pool, class))
    }
}

/// A duration in the annotation runs out by itself.
fn is_undisruptable(pod: &Pod) -> bool {
    pod.is_active() && pod.metadata.annotations.find(DO_NOT_DISRUPT).is_some_and(|value| value == "true")
}
