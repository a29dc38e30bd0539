//! What is measured at the end of each run, and what all the runs add up to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use objects::api::HOSTNAME_LABEL;
use rustc_hash::FxHashMap;

use super::symmetry::Symmetry;
use crate::answer::{Cause, Evidence, Span};
use crate::controllers::{Flock, Member};
use crate::model::{Board, NodeId, PodId, Topology};
use crate::sim::{Act, Run, Sim, State};

pub type Path = Arc<Vec<Act>>;
/// Pods by domain, for the domains that have any.
pub type Counts = Vec<(u32, u32)>;
const MOST_ENDINGS: usize = 100;

/// What to look at.
pub struct Survey {
    pub symmetry: Symmetry,
    /// By watched unit and pod, as [`Member::tag`].
    pub tags: Vec<Vec<u32>>,
    /// By watched unit: each topology to report, and how many of its domains the unit could use.
    pub topologies: Vec<Vec<(Arc<Topology>, usize)>>,
}

impl Survey {
    pub fn new(sim: &Sim<'_>, merges_nodes: bool, wants_endings: bool) -> Self {
        let mut board = sim.scene.twin.board();
        sim.set_stage(&mut board);
        let is_small = sim.scene.nodes().count() <= 100;
        let symmetry = if merges_nodes || is_small { Symmetry::of(sim, &board) } else { Symmetry::default() };
        let topologies = (0..sim.watched)
            .map(|unit| if wants_endings { topologies(sim, &board, unit) } else { Vec::new() })
            .collect();
        sim.scene.twin.put_back(board);
        let number = |likenesses: Vec<u64>| {
            let mut tags = FxHashMap::default();
            let mut tag = |likeness| {
                let next = tags.len() as u32 + 1;
                *tags.entry(likeness).or_insert(next)
            };
            likenesses.into_iter().map(&mut tag).collect()
        };
        Self {
            tags: symmetry.likenesses(sim).into_iter().take(sim.watched).map(number).collect(),
            symmetry,
            topologies,
        }
    }

    pub fn begin(&self, sim: &Sim<'_>, board: &mut Board) -> State {
        let mut state = sim.begin(board);
        for (flock, tags) in state.flocks.iter_mut().zip(&self.tags) {
            flock.pods.iter_mut().zip(tags).for_each(|(pod, tag)| pod.tag = *tag);
        }
        state
    }
}

/// The zones, and whatever else the unit spreads over but single nodes, which a search does not tell apart.
fn topologies(sim: &Sim<'_>, board: &Board, index: usize) -> Vec<(Arc<Topology>, usize)> {
    let (scene, unit) = (sim.scene, &sim.units[index]);
    let mut found: Vec<(Arc<Topology>, usize)> = Vec::new();
    let class = unit.revision(unit.newest()).classes().min().or(unit.flock.pods.first().map(|pod| pod.class));
    if let Some(class) = class {
        let rules = scene.constraints(class);
        for spread in
            rules.spread.iter().chain(&scene.preferences(class).spread).filter(|spread| spread.index.is_some())
        {
            if spread.topology.key != HOSTNAME_LABEL && found.iter().all(|(known, _)| known.key != spread.topology.key)
            {
                found.push((Arc::clone(&spread.topology), spread.eligible_domains(board, &rules.nodes).count()));
            }
        }
    }
    let zones = scene.nodes().zones();
    if found.iter().all(|(known, _)| known.key != zones.key) {
        let is_usable = |members: &&Vec<NodeId>| {
            class.is_some_and(|class| members.iter().any(|node| scene.constraints(class).nodes.passes(*node)))
        };
        found.push((Arc::clone(&zones), zones.members.iter().filter(is_usable).count()));
    }
    found
}

pub fn ending(topology: &Topology, flock: &Flock) -> Counts {
    let mut domains: Vec<_> =
        flock.active().filter_map(Member::host).filter_map(|node| topology.domain(node)).collect();
    domains.sort_unstable();
    domains.chunk_by(|a, b| a == b).map(|same| (same[0] as u32, same.len() as u32)).collect()
}

#[derive(Debug, Clone, Default)]
pub struct Endings {
    /// With their skews, the most skewed first.
    pub seen: BTreeSet<(Reverse<u32>, Counts)>,
    pub is_cut: bool,
}

impl Endings {
    fn add(&mut self, ending: (Reverse<u32>, Counts)) {
        self.seen.insert(ending);
        if self.seen.len() > MOST_ENDINGS {
            self.seen.pop_last();
            self.is_cut = true;
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct UnitFindings {
    /// Counting shows that it completes in every run.
    pub is_proved: bool,
    pub completes: bool,
    /// The shortest run in which it stops for each cause; `None` for a stop with no cause of its own.
    pub stalls: BTreeMap<Option<Cause>, Path>,
    pub removed: Option<Span>,
    /// By tag, how many of its present pods are left.
    pub left: Vec<Option<Span>>,
    pub fewest: Option<Span>,
    pub ready: Option<Span>,
    /// A run that ends with the fewest ready.
    pub worst: Option<Path>,
    /// As [`Survey::topologies`].
    pub endings: Vec<Endings>,
}

#[derive(Debug, Clone)]
pub struct Findings {
    pub evidence: Evidence,
    /// Every run is accounted for.
    pub is_complete: bool,
    pub runs: u32,
    /// For the watched units.
    pub units: Vec<UnitFindings>,
    /// A run in which every watched unit completes, and one in which some does not.
    pub success: Option<Path>,
    pub failure: Option<Path>,
    /// A run in which a drain is blocked, and whether it ends in any.
    pub blocked: Option<Path>,
    pub drains: bool,
    /// In how many runs each of the snapshot's pods is preempted.
    pub preempted: BTreeMap<PodId, u32>,
    /// The most nodes that an autoscaler adds in one run.
    pub grown: Vec<NodeId>,
}

impl Default for Findings {
    fn default() -> Self {
        Self {
            evidence: Evidence::Sampled,
            is_complete: false,
            runs: 0,
            units: Vec::new(),
            success: None,
            failure: None,
            blocked: None,
            drains: false,
            preempted: BTreeMap::new(),
            grown: Vec::new(),
        }
    }
}

fn widen(span: &mut Option<Span>, by: Option<Span>) {
    *span = span.zip(by).map(|(a, b)| a.join(b)).or(*span).or(by);
}

fn keep_shorter(held: &mut Option<Path>, length: usize, path: impl FnOnce() -> Path) {
    if held.as_ref().is_none_or(|held| held.len() > length) {
        *held = Some(path());
    }
}

impl Findings {
    pub fn new(sim: &Sim<'_>, survey: &Survey) -> Self {
        let unit = |index: usize| UnitFindings {
            left: vec![None; survey.tags[index].iter().max().map_or(0, |most| *most as usize + 1)],
            endings: vec![Endings::default(); survey.topologies[index].len()],
            ..UnitFindings::default()
        };
        Self { units: (0..sim.watched).map(unit).collect(), ..Self::default() }
    }

    /// For a run that joins one already followed, but may have dipped lower on the way.
    pub fn record_low_points(&mut self, state: &State) {
        for (found, flock) in self.units.iter_mut().zip(&state.flocks) {
            let span = found.fewest.get_or_insert(Span::exactly(flock.fewest));
            span.min = span.min.min(flock.fewest);
        }
    }

    pub fn record(&mut self, survey: &Survey, run: &Run<'_, '_>, acts: &[Act]) {
        let (sim, state, shared) = (run.sim, &run.state, std::cell::OnceCell::new());
        let path = || Arc::clone(shared.get_or_init(|| Arc::new(acts.to_vec())));
        let mut all_complete = true;
        for (index, (found, flock)) in self.units.iter_mut().zip(&state.flocks).enumerate() {
            let mut left = vec![0; found.left.len().max(1)];
            flock.active().for_each(|pod| left[pod.tag as usize] += 1);
            let removed = sim.units[index].flock.active().count() as u32 - left[1..].iter().sum::<u32>();
            found.left.iter_mut().zip(left).for_each(|(span, count)| widen(span, Some(Span::exactly(count))));
            widen(&mut found.removed, Some(Span::exactly(removed)));
            widen(&mut found.fewest, Some(Span::exactly(flock.fewest)));
            if found.ready.is_none_or(|ready| flock.ready() < ready.min) {
                found.worst = Some(path());
            }
            widen(&mut found.ready, Some(Span::exactly(flock.ready())));
            if sim.units[index].is_complete(flock) {
                found.completes = true;
                for (endings, (topology, domains)) in found.endings.iter_mut().zip(&survey.topologies[index]) {
                    let counts = ending(topology, flock);
                    let sizes = || counts.iter().map(|(_, count)| *count);
                    let least = if counts.len() < *domains { 0 } else { sizes().min().unwrap_or(0) };
                    endings.add((Reverse(sizes().max().unwrap_or(0) - least), counts));
                }
                continue;
            }
            all_complete = false;
            let causes = crate::explain::causes(run, index);
            for cause in causes.iter().copied().map(Some).chain(causes.is_empty().then_some(None)) {
                if found.stalls.get(&cause).is_none_or(|held| held.len() > acts.len()) {
                    found.stalls.insert(cause, path());
                }
            }
        }
        keep_shorter(if all_complete { &mut self.success } else { &mut self.failure }, acts.len(), path);
        match run.is_blocked() {
            true => keep_shorter(&mut self.blocked, acts.len(), path),
            false => self.drains = true,
        }
        let of_snapshot = state.preempted.iter().filter(|pod| sim.scene.twin.pod(pod.pod).is_some());
        of_snapshot.for_each(|pod| *self.preempted.entry(pod.pod).or_default() += 1);
        if state.grown.len() > self.grown.len() {
            self.grown.clone_from(&state.grown);
        }
        self.runs += 1;
    }

    pub fn merge(&mut self, other: Self) {
        for (ours, theirs) in self.units.iter_mut().zip(other.units) {
            ours.completes |= theirs.completes;
            for (cause, path) in theirs.stalls {
                if ours.stalls.get(&cause).is_none_or(|held| held.len() > path.len()) {
                    ours.stalls.insert(cause, path);
                }
            }
            if theirs.ready.is_some_and(|ready| ours.ready.is_none_or(|held| ready.min < held.min)) {
                ours.worst = theirs.worst;
            }
            ours.left.iter_mut().zip(theirs.left).for_each(|(span, by)| widen(span, by));
            widen(&mut ours.removed, theirs.removed);
            widen(&mut ours.fewest, theirs.fewest);
            widen(&mut ours.ready, theirs.ready);
            for (endings, more) in ours.endings.iter_mut().zip(theirs.endings) {
                endings.is_cut |= more.is_cut;
                more.seen.into_iter().for_each(|ending| endings.add(ending));
            }
        }
        for (held, path) in
            [(&mut self.success, other.success), (&mut self.failure, other.failure), (&mut self.blocked, other.blocked)]
        {
            path.into_iter().for_each(|path| keep_shorter(held, path.len(), || path));
        }
        self.drains |= other.drains;
        other.preempted.into_iter().for_each(|(pod, runs)| *self.preempted.entry(pod).or_default() += runs);
        if other.grown.len() > self.grown.len() {
            self.grown = other.grown;
        }
        self.runs += other.runs;
    }
}
