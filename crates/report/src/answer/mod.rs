//! The wire types that plans, fits and drills share, and their wording.

mod remedy;
mod step;

use std::fmt;

use objects::api::PodName;
use objects::{FieldPath, Name, ObjectKey, change};
use schemars::JsonSchema;
use serde::Serialize;
use twin::answer as found;

pub(crate) use remedy::offer_remedies;
pub use remedy::{NewNodes, Remedy, RemedyAction};
pub use step::Step;

use crate::json::Location;
use crate::outline::{Block, Tone, listed};
use crate::text::count;

/// Converts each item.
pub(crate) fn each<'a, T: 'a, U: From<&'a T>>(items: impl IntoIterator<Item = &'a T>) -> Vec<U> {
    items.into_iter().map(U::from).collect()
}

pub(crate) fn names(names: &[Name]) -> Vec<&'static str> {
    names.iter().map(Name::as_str).collect()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Object {
    pub kind: &'static str,
    /// Empty for a cluster-scoped object.
    pub namespace: &'static str,
    pub name: &'static str,
    /// The API group; empty for the core group.
    pub group: &'static str,
}

impl From<&ObjectKey> for Object {
    fn from(key: &ObjectKey) -> Self {
        let [kind, namespace, name, group] = [key.kind, key.namespace, key.name, key.group].map(|part| part.as_str());
        Self { kind, namespace, name, group }
    }
}

impl Object {
    /// `Deployment/api`, or `shop/Deployment/api` where namespaces have to be told apart.
    pub fn label(&self, with_namespace: bool) -> String {
        let Self { kind, namespace, name, .. } = self;
        match with_namespace && !namespace.is_empty() {
            true => format!("{namespace}/{kind}/{name}"),
            false => format!("{kind}/{name}"),
        }
    }
}

/// The least and the most of a count, over all runs.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Span {
    pub min: u32,
    pub max: u32,
}

impl From<found::Span> for Span {
    fn from(found::Span { min, max }: found::Span) -> Self {
        Self { min, max }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.min == self.max { write!(f, "{}", self.min) } else { write!(f, "{} to {}", self.min, self.max) }
    }
}

/// How an answer was reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    Proved,
    Exhaustive,
    Sampled,
}

impl From<found::Evidence> for Evidence {
    fn from(evidence: found::Evidence) -> Self {
        match evidence {
            found::Evidence::Proved => Self::Proved,
            found::Evidence::Exhaustive => Self::Exhaustive,
            found::Evidence::Sampled => Self::Sampled,
        }
    }
}

impl Evidence {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Proved => "holds wherever the pods go",
            Self::Exhaustive => "every order explored",
            Self::Sampled => "sampled: too many orders to try them all",
        }
    }
}

/// How often a workload stalls in simulated runs with ordinary timing.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Odds {
    pub runs: u32,
    pub stalled: u32,
}

impl Odds {
    /// For a workload that is known to stall in some order.
    pub fn phrase(self) -> String {
        let runs = crate::text::count(self.runs as usize, "run");
        match self.stalled {
            0 => format!("It takes an unusual order: it stalled in none of {runs} with ordinary timing."),
            stalled => format!("It stalled in {stalled} of {runs} with ordinary timing."),
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Origin {
    /// False when it was there before the change.
    pub introduced: bool,
    /// The release revision that brought it, where that is known.
    pub since_revision: Option<u32>,
}

impl From<change::Origin> for Origin {
    fn from(origin: change::Origin) -> Self {
        match origin {
            change::Origin::Introduced => Self { introduced: true, since_revision: None },
            change::Origin::Existing { revision } => Self { introduced: false, since_revision: revision },
        }
    }
}

impl Origin {
    pub fn phrase(self) -> String {
        match (self.introduced, self.since_revision) {
            (true, _) => "introduced by this change".to_owned(),
            (false, None) => "there before this change".to_owned(),
            (false, Some(revision)) => format!("there before this change, since revision {revision}"),
        }
    }
}

/// Why some of a workload's pods stop.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Problem {
    /// `pod-refused`, `unschedulable`, `volume-attach`, `missing-reference`, `unready-pod` or `not-applied`.
    pub cause: &'static str,
    pub pods: u32,
    /// The scheduler's, API server's or kubelet's own words, where it has any.
    pub message: String,
    pub obstacles: Vec<Obstacle>,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(skip)]
    state: &'static str,
}

impl From<&found::Problem> for Problem {
    fn from(problem: &found::Problem) -> Self {
        Self {
            cause: problem.cause.as_str(),
            pods: problem.pods,
            message: problem.message.clone(),
            obstacles: each(&problem.obstacles),
            origin: problem.origin.into(),
            state: match problem.cause {
                found::Cause::PodRefused => "refused",
                found::Cause::Unschedulable => "Pending",
                found::Cause::VolumeAttach => "waiting for a disk",
                found::Cause::MissingReference | found::Cause::StartRefused => "unable to start",
                found::Cause::UnreadyPod => "failing",
                found::Cause::NotApplied => "waiting for a step that never ends",
                found::Cause::UnboundClaim => "never bound",
            },
        }
    }
}

impl Problem {
    /// `1 pod Pending`.
    pub fn summary(&self) -> String {
        if self.cause == found::Cause::UnboundClaim.as_str() {
            return self.state.to_owned();
        }
        format!("{} {}", count(self.pods as usize, "pod"), self.state)
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Obstacle {
    pub message: String,
    pub nodes: Vec<&'static str>,
    pub pods: Vec<PodName>,
    /// The workload's field that brings the rule.
    pub field: Option<String>,
    pub location: Option<Location>,
}

impl From<&found::Obstacle> for Obstacle {
    fn from(obstacle: &found::Obstacle) -> Self {
        Self {
            message: obstacle.message.clone(),
            nodes: names(&obstacle.nodes),
            pods: obstacle.pods.clone(),
            field: obstacle.field.as_ref().map(FieldPath::to_string),
            location: obstacle.location.as_ref().map(Location::from),
        }
    }
}

pub(crate) fn explain_obstacles(block: &mut Block, depth: usize, obstacles: &[Obstacle]) {
    block.some(depth, obstacles, 6, |block, obstacle| {
        block.line(depth, &obstacle.message);
        block.place(depth + 1, obstacle.location.as_ref());
    });
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StateLoss {
    pub what: String,
    /// False for scratch space.
    pub unsaved: bool,
}

impl From<&found::StateLoss> for StateLoss {
    fn from(loss: &found::StateLoss) -> Self {
        Self { what: loss.what.clone(), unsaved: loss.unsaved }
    }
}

/// Pods by domain.
pub type Ending = std::collections::BTreeMap<&'static str, u32>;

pub(crate) fn ending(ending: &found::Ending) -> Ending {
    ending.iter().map(|(domain, pods)| (domain.as_str(), *pods)).collect()
}

/// `2 in zone-a, 1 in zone-b`, the fullest first.
pub(crate) fn spelt(ending: &Ending, most: usize) -> String {
    let mut domains: Vec<_> = ending.iter().collect();
    domains.sort_by_key(|(_, pods)| std::cmp::Reverse(**pods));
    listed(
        domains
            .iter()
            .map(|(domain, pods)| format!("{pods} in {}", if domain.is_empty() { "no zone" } else { domain })),
        most,
    )
}

pub(crate) fn skipped_checks(skipped: &[crate::json::NotChecked]) -> Option<Block> {
    let mut block = Block::new(Tone::Faint, "Not checked", "");
    block.some(0, skipped, 30, |block, skip| block.line(0, format!("{}: {}", skip.check, skip.reason)));
    block.filled()
}

/// For what is read later than it is made, such as a comment or a page.
pub fn snapshot_age(taken: jiff::Timestamp, now: jiff::Timestamp) -> String {
    let age = now.duration_since(taken).try_into().unwrap_or_default();
    format!("From a snapshot taken {} ago, at {taken:.0}.", crate::text::span(age))
}
