//! How a live workload stands: complete, stuck or on its way.

use serde_json::Value;

use super::entry::Ending;
use super::kinds::Kind;
use super::progress::Progress;
use super::revisions::{Current, Revision};
use crate::Name;
use crate::api::{ExplainedCondition, Pod, Time, Workload};

/// How long a rollout may stand still before it is called stuck: a Deployment's default deadline.
pub const STUCK_AFTER_SECONDS: i64 = 600;

/// The reasons for not progressing after which a controller tries no more. The last two are a Rollout's.
const GIVEN_UP: [&str; 3] = ["ProgressDeadlineExceeded", "RolloutAborted", "InvalidSpec"];

/// A workload as the cluster has it.
#[derive(Debug, Clone, Copy)]
pub struct Rollout<'a> {
    pub kind: Kind,
    pub workload: &'a Workload,
}

#[derive(Debug, Clone)]
pub struct Stuck<'a> {
    pub since: Option<Time>,
    /// What its controller says, if anything.
    pub complaints: Vec<&'a ExplainedCondition>,
}

impl<'a> Rollout<'a> {
    /// The hashes of the revisions that count as up to date, given its present `template`. `None` for a kind without
    /// revisions, all of whose pods do.
    pub fn current_hashes(&self, template: &Value, revisions: &[Revision]) -> Option<Vec<Name>> {
        let all = revisions.iter();
        Some(match self.kind.revisions()?.current {
            Current::SameTemplate => all.filter(|one| one.template == *template).map(|one| one.hash).collect(),
            Current::InStatus => vec![self.workload.status.update_revision],
            Current::HighestNumber => all.max_by_key(|one| one.number).map(|one| one.hash).into_iter().collect(),
        })
    }

    /// A status lags behind its pods, and pods know nothing of `minReadySeconds`, so both must agree.
    pub fn is_complete(&self, pods: Progress) -> bool {
        if let Some(ending) = self.kind.ending(self.workload) {
            return ending == Ending::Succeeded;
        }
        let status = &self.workload.status;
        if !self.kind.is_built_in() {
            // One that waits has got as far as it can by itself, whatever mix of pods that is.
            let has_pods = status.waits_for.is_some()
// A Rollout keeps its old pods for a while.
|| if self.kind.has_sets() { pods.ready >= pods.wanted } else { self.kind.is_complete(pods) };
            return status.is_settled && has_pods && !self.is_status_stale();
        }
        let is_confirmed = status.observed_generation.is_some() && status.available_replicas >= pods.wanted;
        // A kind that runs once counts no available pods, and need not say which generation it has seen.
        (is_confirmed || self.kind.runs_once()) && !self.is_status_stale() && self.kind.is_complete(pods)
    }

    fn is_status_stale(&self) -> bool {
        let generation = self.workload.metadata.generation;
        self.workload.status.observed_generation.is_some_and(|observed| observed < generation)
    }

    /// What its controller says is wrong, the most telling first.
    pub fn complaints(&self) -> impl Iterator<Item = &'a ExplainedCondition> + use<'a> {
        let status = &self.workload.status;
        [status.condition("Failed", "True"), status.condition("ReplicaFailure", "True"), self.stall()]
            .into_iter()
            .flatten()
    }

    /// A stall of an earlier generation says nothing of this one.
    fn stall(&self) -> Option<&'a ExplainedCondition> {
        self.workload.status.condition("Progressing", "False").filter(|_| !self.is_status_stale())
    }

    /// Whether its controller says that it has failed.
    pub fn has_given_up(&self) -> bool {
        self.kind.ending(self.workload) == Some(Ending::Failed)
            || self.stall().is_some_and(|stall| GIVEN_UP.contains(&stall.reason.as_str()))
    }

    /// Its controller complains, or it has no deadline of its own and an unready pod has long held it between
    /// revisions. One that waits for a person, being paused or `OnDelete`, is not stuck.
    pub fn stuck<'p>(&self, pods: impl IntoIterator<Item = &'p Pod>, now: Time) -> Option<Stuck<'a>> {
        let spec = &self.workload.spec;
        if spec.paused {
            return None;
        }
        let complaints: Vec<_> = self.complaints().collect();
        if !complaints.is_empty() {
            let since = complaints.iter().filter_map(|complaint| complaint.last_transition_time).min();
            return Some(Stuck { since, complaints });
        }
        if spec.strategy.is_on_delete() || !(self.kind.entry().is_between_revisions)(self.workload) {
            return None;
        }
        let unready = pods.into_iter().filter(|pod| !pod.ready && !pod.is_finished());
        let since = unready.filter_map(Pod::unready_since).min()?;
        let is_long = now.as_second() - since.as_second() >= STUCK_AFTER_SECONDS;
        is_long.then_some(Stuck { since: Some(since), complaints })
    }
}
