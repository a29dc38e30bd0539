//! The cluster's workloads, each worked out once for all the scenarios that touch it.

use std::sync::{Arc, OnceLock};

use objects::ObjectKey;
use objects::config::Intent;
use rustc_hash::FxHashMap;

use super::Options;
use crate::autoscale::Supply;
use crate::controllers::{Stage, Unit};
use crate::model::{Board, ClassId, NodeId, Resident, Scene, Standing};
use crate::plan::{StateLoss, state_loss};
use crate::units;

pub struct Roster<'a> {
    pub scene: &'a Scene<'a>,
    pub supply: &'a Supply,
    pub options: &'a Options,
    /// Every pod that is pending, starting or terminating.
    pub restless: Unit,
    owners: Vec<ObjectKey>,
    /// By class.
    owner_of: Vec<u32>,
    entries: Vec<OnceLock<Result<Entry, String>>>,
}

pub struct Entry {
    pub unit: Arc<Unit>,
    pub ready: u32,
    pub is_daemon: bool,
    /// None of its pods is on its way in or out.
    pub is_steady: bool,
    pub intent: Intent,
    /// The fewest that must serve.
    pub line: Option<u32>,
    pub state_loss: Vec<StateLoss>,
}

/// A workload, and its pods on the nodes of a scenario.
pub struct Hit<'a> {
    pub entry: &'a Entry,
    pub pods: Vec<Resident>,
}

impl<'a> Roster<'a> {
    pub fn new(scene: &'a Scene<'a>, supply: &'a Supply, options: &'a Options) -> Self {
        let classes = &scene.twin.census.classes;
        let (mut owners, mut numbers) = (Vec::new(), FxHashMap::default());
        let number = |class: ClassId| {
            *numbers.entry(classes[class].owner).or_insert_with(|| {
                owners.push(classes[class].owner);
                owners.len() as u32 - 1
            })
        };
        let owner_of = (0..classes.end()).map(number).collect();
        let (entries, restless) =
            (owners.iter().map(|_| OnceLock::new()).collect(), units::bystanders(scene.twin, |_| true));
        Self { scene, supply, options, restless, owners, owner_of, entries }
    }

    pub fn entry(&self, class: ClassId) -> Result<&Entry, String> {
        let at = self.owner_of[class as usize] as usize;
        self.entries[at].get_or_init(|| self.work_out(self.owners[at], class)).as_ref().map_err(String::clone)
    }

    fn work_out(&self, key: ObjectKey, class: ClassId) -> Result<Entry, String> {
        let (twin, unit) = (self.scene.twin, units::standing(self.scene, key));
        let first = unit.flock.pods.first().map(|pod| pod.id);
        let mut annotations = self.scene.world.metadata(&key).unwrap_or_default().annotations;
        first
            .and_then(|id| twin.pod(id))
            .into_iter()
            .for_each(|pod| annotations.merge(&pod.metadata.annotations, |own, _| own));
        let line = self
            .options
            .config
            .min_serving(&key, &annotations)?
            .or(self.options.min_serving.filter(|_| unit.desired > 1 && key.kind != "Job"));
        Ok(Entry {
            ready: unit.flock.ready(),
            is_daemon: self.scene.class(class).is_daemon,
            is_steady: unit
                .flock
                .pods
                .iter()
                .all(|pod| matches!(pod.stage, Stage::Ready | Stage::Failing | Stage::Stuck)),
            intent: self.options.config.intent(&key, &annotations)?,
            line: line.map(|line| line.of(unit.desired)),
            state_loss: first.map(|id| state_loss(twin, id)).unwrap_or_default(),
            unit: Arc::new(unit),
        })
    }

    pub fn hits(&self, board: &Board, nodes: &[NodeId]) -> Result<Vec<Hit<'_>>, String> {
        let is_there = |pod: &&Resident| pod.standing != Standing::Terminating && pod.pod != Resident::PHANTOM;
        let mut pods: Vec<Resident> =
            nodes.iter().flat_map(|node| board.residents(*node)).filter(is_there).copied().collect();
        pods.sort_unstable_by_key(|pod| (self.owner_of[pod.class as usize], pod.class, pod.pod));
        let by_owner = pods.chunk_by(|a, b| self.owner_of[a.class as usize] == self.owner_of[b.class as usize]);
        by_owner.map(|pods| Ok(Hit { entry: self.entry(pods[0].class)?, pods: pods.to_vec() })).collect()
    }
}
