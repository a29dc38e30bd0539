//! What `fit` prints.

use std::collections::BTreeMap;

use objects::api::PodName;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use twin::fit::{NodeFit, PodFit};

use crate::answer::{Object, Obstacle, Problem, each, explain_obstacles};
use crate::json::{self, Wire};
use crate::outline::{Block, Outline, Row, Table, Tone, listed};
use crate::text::count;

/// Up to this many nodes, each has a row. Beyond it, the best do, and the rest are grouped by their reasons.
const MOST_NODES: usize = 24;
const BEST_NODES: usize = 10;

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    /// Each is judged alone, on every node.
    #[serde(serialize_with = "pods")]
    #[schemars(with = "Vec<Pod>")]
    pub pods: &'a [PodFit],
    /// For a live pod or workload: what stops it other than the want of a node, as `status` has it.
    pub stuck: Vec<Problem>,
}

impl Wire for Report<'_> {
    const NAME: &'static str = "fit";
}

fn pods<S: Serializer>(pods: &[PodFit], out: S) -> Result<S::Ok, S::Error> {
    json::streamed(pods.iter().map(Pod::from), out)
}

#[derive(Serialize, JsonSchema)]
struct Pod<'a> {
    namespace: &'static str,
    name: &'a str,
    workload: Object,
    /// Whether it is admitted and some node takes it as things are.
    fits: bool,
    /// The scheduler's own, less its preemption part; null if a node fits.
    message: Option<&'a str>,
    /// The API server's, if it would not create the pod.
    refusal: Option<&'a str>,
    /// What its placement depends on that is outside the model.
    unknown: Option<&'a str>,
    obstacles: Vec<Obstacle>,
    /// How it would get a node although none fits.
    preempts: Option<Preemption>,
    nodes: Vec<Node<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Preemption {
    node: &'static str,
    victims: Vec<PodName>,
}

#[derive(Serialize, JsonSchema)]
struct Node<'a> {
    name: &'static str,
    zone: Option<&'static str>,
    fits: bool,
    reasons: &'a [String],
    /// By plugin, weighted.
    scores: BTreeMap<&'static str, i64>,
}

impl<'a> From<&'a PodFit> for Pod<'a> {
    fn from(pod: &'a PodFit) -> Self {
        let node = |node: &'a NodeFit| Node {
            name: node.name.as_str(),
            zone: node.zone.map(|zone| zone.as_str()),
            fits: node.fits,
            reasons: &node.reasons,
            scores: node.scores.iter().copied().collect(),
        };
        Self {
            namespace: pod.namespace.as_str(),
            name: &pod.name,
            workload: (&pod.workload).into(),
            fits: pod.fits(),
            message: pod.message.as_deref(),
            refusal: pod.refusal.as_deref(),
            unknown: pod.unknown.as_deref(),
            obstacles: each(&pod.obstacles),
            preempts: pod
                .preempts
                .as_ref()
                .map(|(node, pods)| Preemption { node: node.as_str(), victims: pods.clone() }),
            nodes: pod.nodes.iter().map(node).collect(),
        }
    }
}

/// Refused, or with no node even by preemption, for reasons inside the model.
fn is_stuck(pod: &PodFit) -> bool {
    pod.refusal.is_some() || (!pod.fits() && pod.unknown.is_none() && pod.preempts.is_none())
}

impl Report<'_> {
    pub fn fails(&self) -> bool {
        self.pods.iter().any(is_stuck)
    }

    pub fn outline(&self) -> Outline {
        let such = |test: fn(&PodFit) -> bool| self.pods.iter().filter(|pod| test(pod)).count();
        let share = |some: usize, one: &str, many: &str| {
            format!("{some} of {} {}", count(self.pods.len(), "pod"), if some == 1 { one } else { many })
        };
        let outline = match (such(is_stuck), such(|pod| pod.unknown.is_some()), such(|pod| !pod.fits())) {
            (stuck @ 1.., ..) => Outline::new(Tone::Bad, "NO FIT", share(stuck, "gets no node", "get no node")),
            _ if !self.stuck.is_empty() => Outline::new(
                Tone::Warn,
                "STUCK",
                "it fits, but something else stops pods of its workload; `plimsoll status` has more".to_owned(),
            ),
            (_, unknown @ 1.., _) => Outline::new(
                Tone::Warn,
                "UNKNOWN",
                share(unknown, "depends", "depend") + " on what cannot be simulated",
            ),
            (.., pushing @ 1..) => Outline::new(
                Tone::Warn,
                "PREEMPTS",
                share(pushing, "gets", "get") + " a node only by preempting others",
            ),
            _ => {
                Outline::new(Tone::Good, "FITS", share(self.pods.len(), "has a node", "have a node, each judged alone"))
            }
        };
        let wide = self.pods.iter().any(|pod| pod.namespace != self.pods[0].namespace);
        let mut pods: Vec<_> = self.pods.iter().collect();
        pods.sort_by_key(|pod| (!is_stuck(pod), pod.fits()));
        let cause = |problem: &Problem| {
            let mut block = Block::new(Tone::Bad, problem.cause, &problem.message);
            explain_obstacles(&mut block, 0, &problem.obstacles);
            block
        };
        let findings = self.stuck.iter().map(cause).chain(pods.into_iter().map(|pod| explain(pod, wide))).collect();
        Outline { findings, ..outline }
    }
}

fn explain(pod: &PodFit, wide: bool) -> Block {
    let fitting = pod.nodes.iter().filter(|node| node.fits).count();
    let stated = pod.refusal.as_ref().or(pod.message.as_ref()).cloned();
    let lead = match stated {
        Some(message) => message,
        None if pod.unknown.is_some() && fitting == 0 => "where it goes is unknown".to_owned(),
        None => format!("{fitting} of {} can take it", count(pod.nodes.len(), "node")),
    };
    let tone = match (is_stuck(pod), pod.fits() && pod.unknown.is_none()) {
        (true, _) => Tone::Bad,
        (false, true) => Tone::Good,
        (false, false) => Tone::Warn,
    };
    let mut title = Object::from(&pod.workload).label(wide);
    if pod.name != pod.workload.name {
        title += &format!(" (pod {})", pod.name);
    }
    let mut block = Block::new(tone, title, lead);
    block.table = Table::of(&["Node", "Fits", "Zone", "Score", "Why"], rows(&pod.nodes));
    for unknown in pod.unknown.iter() {
        block.toned(0, Tone::Warn, unknown);
    }
    explain_obstacles(&mut block, 0, &each(&pod.obstacles));
    if let Some((node, victims)) = &pod.preempts {
        block.toned(0, Tone::Warn, format!("it would preempt {} on {node}", listed(victims, 5)));
    }
    block
}

fn total(node: &NodeFit) -> i64 {
    node.scores.iter().map(|(_, score)| score).sum()
}

fn rows(nodes: &[NodeFit]) -> Vec<Row> {
    let (mut fitting, refusing): (Vec<_>, Vec<_>) = nodes.iter().partition(|node| node.fits);
    fitting.sort_by_key(|node| std::cmp::Reverse(total(node)));
    let grouped = nodes.len() > MOST_NODES;
    let (best, rest) = fitting.split_at(if grouped { fitting.len().min(BEST_NODES) } else { fitting.len() });
    let row = |tone, nodes: &[&NodeFit], score: String, why: String| {
        let zones: std::collections::BTreeSet<_> = nodes.iter().filter_map(|node| node.zone).collect();
        let fits = if tone == Tone::Good { "yes" } else { "no" };
        Row {
            tone,
            cells: vec![listed(nodes.iter().map(|node| node.name), 2), fits.into(), listed(zones, 3), score, why],
        }
    };
    // A plugin that gives every node the same score explains nothing.
    let mut plugins: BTreeMap<&str, (i64, bool)> = BTreeMap::new();
    for (plugin, score) in fitting.iter().flat_map(|node| &node.scores) {
        let (first, differs) = plugins.entry(plugin).or_insert((*score, false));
        *differs |= first != score;
    }
    let scored = |node: &&NodeFit| {
        let deciding = node.scores.iter().filter(|(plugin, _)| plugins[plugin].1);
        let why = listed(deciding.map(|(plugin, score)| format!("{plugin} {score}")), 9);
        row(Tone::Good, &[node], if node.scores.is_empty() { String::new() } else { total(node).to_string() }, why)
    };
    let mut rows: Vec<_> = best.iter().map(scored).collect();
    rows.extend(rest.first().map(|next| row(Tone::Good, rest, format!("≤ {}", total(next)), String::new())));
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in refusing {
        groups.entry(((!grouped).then_some(node.name), &node.reasons)).or_default().push(node);
    }
    rows.extend(groups.iter().map(|((_, reasons), nodes)| row(Tone::Bad, nodes, String::new(), reasons.join("; "))));
    rows
}

#[test]
fn the_schema_is_published() {
    json::assert_published::<Report<'_>>();
}
