//! One run at random. Each actor of each workload wakes after a delay of its own, and one that can do nothing backs off
//! until something has changed, so a run costs about what happens in it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};

use super::effort::Effort;
use super::timing::{LAST, Time, Timing};
use crate::choice::Chooser;
use crate::cluster::{NodeId, PodId, WorkloadId};
use crate::sim::{Actor, Move, PodAt, Run};
use crate::workloads::{NewPod, PodState, Replica};

/// A run that takes more is given up: tens of thousands of replicas that go one at a time.
const MOST_WORK: u64 = 600_000_000;
/// A victim's successor can land in the way of the pod that preempted it, again and again. After so many times the pod
/// is hurried, and if even that does not end it, the run is given up.
const PREEMPTIONS_TO_HURRY: u32 = 20;
const MOST_PREEMPTIONS_BY_ONE: u32 = 50;
/// In a run of more workloads than this, waits grow longer, and an autoscaler does not wait for every retry.
const MANY_WORKLOADS: usize = 32;
/// The scheduler picks its next pod from so many of a workload's.
const MOST_IN_VIEW: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Of(WorkloadId, Actor),
    /// The applier or the drain goes on, if it can.
    Orders,
}

#[derive(Default)]
struct Agent {
    /// By actor: when its next turn is, and whether it waits for something to change.
    due: [Option<Time>; Actor::ALL.len()],
    is_blocked: [bool; Actor::ALL.len()],
    failures: [u32; Actor::ALL.len()],
    /// The sorts of pending pod that have found no node since the scheduler last backed off, and when it is over that.
    unplaced: FxHashSet<(NewPod, Option<NodeId>)>,
    retry_at: Option<Time>,
    bound: u32,
}

pub struct Sampler<'a> {
    pub run: Run<'a>,
    pub chooser: Chooser,
    pub moves: Vec<Move>,
    timing: Timing,
    rng: Rng,
    now: Time,
    queue: BinaryHeap<Reverse<(Time, Turn)>>,
    agents: Vec<Agent>,
    blocked: Vec<(WorkloadId, Actor)>,
    are_orders_due: bool,
    preemptions: FxHashMap<PodId, u32>,
    is_endless: bool,
}

impl<'a> Sampler<'a> {
    pub fn new(run: Run<'a>, timing: Timing, mut rng: Rng) -> Self {
        let mut chooser = Chooser::sampling(rng.fork());
        chooser.charge(100 + run.state.sets.iter().map(|set| 10 + set.all().len()).sum::<usize>());
        Self {
            agents: run.sim.ids().map(|_| Agent::default()).collect(),
            run,
            chooser,
            moves: Vec::new(),
            timing,
            rng,
            now: 0,
            queue: BinaryHeap::new(),
            blocked: Vec::new(),
            are_orders_due: false,
            preemptions: FxHashMap::default(),
            is_endless: false,
        }
    }

    /// Makes a move that was chosen elsewhere, before the run is [finished](Self::finish).
    pub fn impose(&mut self, next: Move) {
        self.run.apply(&next);
        self.run.touched.clear();
        self.moves.push(next);
        self.chooser.charge(10);
    }

    /// Goes on until nothing more can happen. False when it is given up.
    pub fn finish(&mut self, effort: &Effort<'_>) -> bool {
        let is_large = self.agents.len() > MANY_WORKLOADS;
        loop {
            let before = self.moves.len();
            self.wake_all();
            if !self.take_turns(effort) {
                return false;
            }
            if self.moves.len() > before {
                continue;
            }
            while let Some(Move::Grow(node)) = self.run.growth(&mut self.chooser).pop() {
                self.take(Move::Grow(node));
                if !is_large {
                    break;
                }
                self.fill(node);
                if !self.take_turns(effort) {
                    return false;
                }
            }
            if self.moves.len() == before {
                let Some(next) = self.run.giving_up() else { return true };
                self.take(next);
            }
        }
    }

    /// Gives everyone one more turn, so that a run ends only where nothing can happen, whoever was woken before.
    fn wake_all(&mut self) {
        self.blocked.clear();
        self.run.touched.clear();
        for id in self.run.sim.ids() {
            let agent = &mut self.agents[id];
            *agent = Agent { bound: agent.bound, ..Agent::default() };
            for actor in Actor::ALL {
                self.wake(id, actor, 0);
            }
        }
        self.wake_orders();
    }

    fn take_turns(&mut self, effort: &Effort<'_>) -> bool {
        while let Some(Reverse((time, turn))) = self.queue.pop() {
            if self.chooser.work > MOST_WORK || self.is_endless || effort.is_cancelled() {
                return false;
            }
            self.chooser.charge(3);
            match turn {
                Turn::Of(id, actor) if self.agents[id].due[actor as usize] != Some(time) => {}
                Turn::Of(id, actor) => {
                    self.now = time;
                    self.agents[id].due[actor as usize] = None;
                    self.take_turn(id, actor);
                }
                Turn::Orders => {
                    self.now = time;
                    self.are_orders_due = false;
                    let mut orders = self.run.orders();
                    self.chooser.narrow(&mut orders);
                    if let Some(order) = orders.pop() {
                        self.take(order);
                    }
                }
            }
        }
        true
    }

    fn wake(&mut self, id: WorkloadId, actor: Actor, after: Time) {
        let agent = &mut self.agents[id];
        let is_waking = agent.due[actor as usize].is_some() && actor != Actor::Scheduler;
        if is_waking || !self.run.concerns(actor, id) {
            return;
        }
        let is_held = actor == Actor::Scheduler && self.timing.head_starts[id].is_some_and(|most| agent.bound >= most);
        let earliest = if is_held { LAST } else { self.timing.starts[id] };
        let time = (self.now + after).max(earliest) + self.timing.delay(actor, id, &mut self.rng);
        // A scheduler that is backing off still takes up a new pod at once.
        let is_sooner =
            agent.due[actor as usize].is_none_or(|due| agent.retry_at.is_some_and(|at| at <= due) && time < due);
        if is_sooner {
            agent.due[actor as usize] = Some(time);
            self.queue.push(Reverse((time, Turn::Of(id, actor))));
        }
    }

    fn wake_orders(&mut self) {
        let state = &self.run.state;
        let has_orders = state.is_open.contains(&false) || state.waves < self.run.sim.outage.waves.len();
        if has_orders && !self.are_orders_due {
            self.are_orders_due = true;
            let delay = self.timing.delay(Actor::Evictor, self.run.sim.bystanders(), &mut self.rng);
            self.queue.push(Reverse((self.now + delay, Turn::Orders)));
        }
    }

    /// Takes a move of the scheduler's for this pod.
    fn place(&mut self, place: PodAt, next: Move) {
        let Replica { id: pod, class, .. } = *self.run.pod(place);
        let preempts = matches!(next, Move::Preempt { .. });
        self.take(next);
        if !preempts {
            return;
        }
        let times = *self.preemptions.entry(pod).and_modify(|times| *times += 1).or_insert(1);
        self.is_endless |= times > MOST_PREEMPTIONS_BY_ONE;
        if times >= PREEMPTIONS_TO_HURRY {
            let overlay = self.run.sim.overlay;
            let check = format!("runs in which a pod of {} preempts without end", overlay.class(class).owner);
            overlay.store().skip(&check, "its victims' successors keep landing in its way".to_owned());
            self.hurry(place.workload, pod);
        }
    }

    /// The order in which its victims stop, and it is tried again, before any other pod is placed.
    fn hurry(&mut self, workload: WorkloadId, pod: PodId) {
        for other in self.run.sim.ids() {
            while let Some(stop) = self.run.offers(Actor::Stopper, other, &mut self.chooser).pop() {
                self.take(stop);
            }
        }
        let is_it = |own: &Replica| own.id == pod && own.state == PodState::Pending;
        if let Some(at) = self.run.pods(workload).all().iter().position(is_it)
            && let Some(next) = self.run.placements(PodAt { workload, at }, &mut self.chooser).pop()
        {
            self.take(next);
        }
    }

    fn take(&mut self, next: Move) {
        self.run.apply(&next);
        let is_growth = matches!(next, Move::Grow(_));
        let is_binding = matches!(next, Move::Bind { .. }) && !self.run.shortcuts.start_at_once;
        self.moves.push(next);
        for (id, lacks_pods) in std::mem::take(&mut self.run.touched) {
            self.chooser.charge(8 + self.run.pods(id).all().len() / 128);
            for actor in Actor::ALL {
                let is_moot = match actor {
                    Actor::Controller => is_binding,
                    Actor::Creator => !lacks_pods,
                    _ => false,
                };
                if !is_moot {
                    self.wake(id, actor, 0);
                }
            }
        }
        self.wake_orders();
        if !is_growth {
            self.release_blocked();
        }
    }

    fn release_blocked(&mut self) {
        let longest = if self.agents.len() > MANY_WORKLOADS { 8 } else { 3 };
        for (id, actor) in std::mem::take(&mut self.blocked) {
            let agent = &mut self.agents[id];
            agent.is_blocked[actor as usize] = false;
            let backoff = self.timing.backoff << agent.failures[actor as usize].min(longest);
            agent.failures[actor as usize] += 1;
            if actor == Actor::Scheduler {
                let retry_at = *agent.retry_at.get_or_insert(self.now + backoff);
                self.wake(id, actor, retry_at.saturating_sub(self.now));
            } else {
                self.wake(id, actor, backoff);
            }
        }
    }

    fn block(&mut self, id: WorkloadId, actor: Actor) {
        if !std::mem::replace(&mut self.agents[id].is_blocked[actor as usize], true) {
            self.blocked.push((id, actor));
        }
    }

    fn take_turn(&mut self, id: WorkloadId, actor: Actor) {
        // Ties go against the workloads that are held back, and so not toward their nodes for themselves.
        let leans = self.timing.head_starts[id].is_none();
        if leans {
            std::mem::swap(&mut self.chooser.favourite, &mut self.timing.favourite);
        }
        match actor {
            Actor::Scheduler => self.schedule(id),
            Actor::Controller | Actor::Creator => self.decide(id, actor),
            Actor::Deleter | Actor::Starter | Actor::Stopper | Actor::Evictor => self.act_on_some(id, actor),
        }
        if leans {
            std::mem::swap(&mut self.chooser.favourite, &mut self.timing.favourite);
        }
    }

    fn decide(&mut self, id: WorkloadId, actor: Actor) {
        let mut offers = self.run.offers(actor, id, &mut self.chooser);
        self.chooser.narrow(&mut offers);
        match offers.pop() {
            Some(next) => self.take(next),
            None if actor == Actor::Creator && !self.run.missing(id).is_empty() => self.block(id, actor),
            None => {}
        }
    }

    /// Acts on about half of the pods that it can act on, so that each has a delay of its own and few turns are needed.
    fn act_on_some(&mut self, workload: WorkloadId, actor: Actor) {
        let pods = self.run.pods(workload).all();
        self.chooser.charge(pods.len() / 8);
        let is_possible = |at: &usize| self.run.offer_on(actor, PodAt { workload, at: *at }).is_some();
        let mut chosen: Vec<_> = (0..pods.len()).filter(is_possible).map(|at| (at, pods[at].id)).collect();
        if chosen.is_empty() {
            let is_kept_waiting = match actor {
                Actor::Evictor => pods.iter().any(|pod| self.run.awaits_eviction(pod).is_some()),
                _ => self.run.concerns(actor, workload),
            };
            if is_kept_waiting {
                self.block(workload, actor);
            }
            return;
        }
        self.chooser.shuffle(&mut chosen);
        chosen.truncate(chosen.len().div_ceil(2));
        // From the last, so that a pod that leaves moves none that is still to come.
        chosen.sort_unstable_by_key(|(at, _)| Reverse(*at));
        for (at, id) in chosen {
            let is_there = self.run.pods(workload).all().get(at).is_some_and(|pod| pod.id == id);
            if is_there && let Some(next) = self.run.offer_on(actor, PodAt { workload, at }) {
                self.take(next);
            }
        }
    }

    /// Takes up pending pods until it can do something for one.
    fn schedule(&mut self, id: WorkloadId) {
        let sort = |pod: &Replica| (pod.successor(), pod.node);
        if self.agents[id].retry_at.take_if(|at| *at <= self.now).is_some() {
            self.agents[id].unplaced.clear();
        }
        // Among thousands, the last few have every sort but a rare one, which gets its turn when those have had theirs.
        let is_unplaced = |place: &PodAt| self.agents[id].unplaced.contains(&sort(self.run.pod(*place)));
        let mut pending = self.run.last_pending(id, MOST_IN_VIEW, &mut self.chooser);
        let mut is_all = pending.len() < MOST_IN_VIEW;
        if !is_all && pending.iter().all(is_unplaced) {
            (pending, is_all) = (self.run.pending(id, &mut self.chooser), true);
        }
        let first = self.chooser.below(pending.len());
        pending.rotate_left(first);
        for place in pending {
            let sort = sort(self.run.pod(place));
            if self.agents[id].unplaced.contains(&sort) {
                continue;
            }
            let mut offers = self.run.placements(place, &mut self.chooser);
            self.chooser.narrow(&mut offers);
            if let Some(next) = offers.pop() {
                self.agents[id].bound += u32::from(matches!(next, Move::Bind { .. }));
                self.agents[id].failures[Actor::Scheduler as usize] /= 2;
                return self.place(place, next);
            }
            self.agents[id].unplaced.insert(sort);
        }
        match self.agents[id].retry_at {
            _ if !is_all => self.schedule(id),
            Some(at) => self.wake(id, Actor::Scheduler, at - self.now),
            None if self.run.concerns(Actor::Scheduler, id) => self.block(id, Actor::Scheduler),
            None => {}
        }
    }

    /// Offers a new node to the pending pods that it suits, without having all others try again.
    fn fill(&mut self, node: NodeId) {
        let scheduler = self.run.sim.scheduler;
        let mut waiting: Vec<_> = self.run.sim.ids().filter(|id| self.run.concerns(Actor::Scheduler, *id)).collect();
        self.chooser.shuffle(&mut waiting);
        // Those that are blocked stay so until the autoscaler is done, and everyone has another turn.
        self.blocked.clear();
        for id in waiting {
            while let Some(place) = self.run.last_pending(id, 1, &mut self.chooser).pop() {
                let pod = self.run.pod(place).applicant();
                self.chooser.charge(6);
                let suits = pod.target.is_none() && scheduler.fits_on(&mut self.run.placement, pod, node);
                let Some(next) = suits.then(|| self.run.placements(place, &mut self.chooser).pop()).flatten() else {
                    break;
                };
                self.take(next);
            }
        }
    }
}
