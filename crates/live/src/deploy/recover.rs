//! Unlocks a release that a dead helm left pending, and never one under a helm that may be alive.

use std::time::Duration;

use jiff::Timestamp;
use objects::ObjectKey;
use objects::release::record::{History, MARKED_FAILED, Record, Status};
use outcomes::deploy::{Ending, Event, Outcome, Proof, Recovery};

use super::lock::{Claim, Lease, Lock};
use super::workload::{self, Intended, key_in};
use super::{DeployError, Options, Session, gate};
use crate::api::{ApiError, Client};
use crate::helm::{Flags, Helm};

const INTERRUPTED: &str = "its helm was interrupted";

#[derive(Clone)]
pub enum Strategy {
    MarkFailed,
    /// Marks it failed first.
    Rollback(Box<(Helm, Options)>),
}

/// By the API server's clock where possible: the time labels are inherited, and helm's own clock may be wrong.
pub fn age(record: &Record, now: Timestamp) -> Duration {
    record.stored_at.or(record.started).and_then(|at| now.duration_since(at).try_into().ok()).unwrap_or_default()
}

/// `claim` is that of a Lease which its run no longer holds.
pub fn proof(pending: &Record, claim: Option<&Claim>, now: Timestamp, stale_after: Duration) -> Option<Proof> {
    match claim.is_some_and(|claim| claim.names(pending)) {
        true => Some(Proof::Lease),
        false => (age(pending, now) >= stale_after).then_some(Proof::Age),
    }
}

fn description(was: Status, why: &str) -> String {
    format!("{MARKED_FAILED} while {}: {why}", was.as_str())
}

/// How a revision was pending, if a recovery marked it failed.
fn pending_as(record: &Record) -> Option<Status> {
    let mut pending = [Status::PendingInstall, Status::PendingUpgrade, Status::PendingRollback].into_iter();
    pending.find(|was| record.status == Status::Failed && record.description == description(*was, INTERRUPTED))
}

impl Session<'_> {
    /// `plimsoll recover`.
    pub fn recover(&self, strategy: &Strategy) -> Result<Outcome, DeployError> {
        self.locked(false, |lock, outcome| {
            let client = self.working_client();
            let mut claim = lock.claim();
            if self.settings.dry_run
                && let Some(lease) = client.get(&Lease::key(&self.release))?.map(Lease)
            {
                if let Some(holder) = lease.holder().filter(|holder| holder.until > client.server_time()) {
                    outcome.end(Ending::Refused, format!("the release is locked by {}", holder.who));
                    return Ok(());
                }
                claim = lease.claim();
            }
            let Some(history) = self.recovered(claim, outcome)? else { return Ok(()) };
            let latest = self.latest(&history)?;
            // A rollback that was refused for an outage has marked the revision already.
            let is_retry = matches!(strategy, Strategy::Rollback(means) if !means.1.allow_outage.is_empty());
            let recovered = outcome.recovery.as_ref().map(|recovery| recovery.was);
            let Some(was) = recovered.or_else(|| pending_as(latest).filter(|_| is_retry)) else {
                let state = format!("revision {} is {}, not pending", latest.revision, latest.status.as_str());
                outcome.end(Ending::NothingToDo, state);
                return Ok(());
            };
            outcome.ending = if self.settings.dry_run { Ending::WouldProceed } else { Ending::Recovered };
            match strategy {
                Strategy::Rollback(means) => self.recover_by_rollback(lock, means, &history, was, outcome),
                Strategy::MarkFailed => Ok(()),
            }
        })
    }

    fn recover_by_rollback(
        &self,
        lock: &Lock,
        (helm, options): &(Helm, Options),
        history: &History,
        was: Status,
        outcome: &mut Outcome,
    ) -> Result<(), DeployError> {
        let latest = self.latest(history)?;
        let now = workload::read_all(&self.working_client(), &Intended::all_in(latest)?)?;
        // A first install has nothing before it. Going "back" to itself applies the rest of it.
        let target =
            workload::last_that_ran(history, &now, |_| false).or((was == Status::PendingInstall).then_some(latest));
        self.roll_back(
            lock,
            (helm, &Flags::default()),
            history,
            (target.map(|record| record.revision), None),
            options,
            outcome,
        );
        outcome.ending = match outcome.ending {
            Ending::RolledBack => Ending::Recovered,
            Ending::NeedsPerson if self.settings.dry_run => Ending::Refused,
            other => other,
        };
        if let (Some(recovery), Some(_)) = (&mut outcome.recovery, outcome.rolled_back_to) {
            recovery.orphans.clear();
        }
        Ok(())
    }

    pub(super) fn latest<'h>(&self, history: &'h History) -> Result<&'h Record, DeployError> {
        let (name, namespace) = (&self.release.name, &self.release.namespace);
        let absent = || DeployError::Other(format!("there is no release {name:?} in the namespace {namespace:?}"));
        history.latest().filter(|_| !history.is_absent()).ok_or_else(absent)
    }

    /// Reads the release, and marks it failed if a dead helm left it pending. `None`, with the reason in `outcome`,
    /// when it must be left alone.
    pub(super) fn recovered(
        &self,
        claim: Option<Claim>,
        outcome: &mut Outcome,
    ) -> Result<Option<History>, DeployError> {
        let client = self.working_client();
        loop {
            let history = self.release.history(&client)?;
            if let Some(objection) = history.latest().and_then(|latest| self.objection(latest)) {
                outcome.end(Ending::Refused, objection);
                return Ok(None);
            }
            let Some(pending) = history.pending() else { return Ok(Some(history)) };
            let (revision, was, now) = (pending.revision, pending.status, client.server_time());
            let age = age(pending, now);
            let Some(proof) = proof(pending, claim.as_ref(), now, self.settings.stale_after) else {
                let state = format!("revision {revision} has been {} for {} s", was.as_str(), age.as_secs());
                outcome.end(Ending::Refused, format!("{state}, and the helm that wrote it may still be running"));
                let left = self.settings.stale_after.saturating_sub(age).as_secs().div_ceil(60);
                let recover = self.command("recover");
                outcome.next = Some(format!(
                    "In {left} min it counts as stale. If you know that helm is dead: {recover} --stale-after 0s"
                ));
                return Ok(None);
            };
            let recovery = Recovery { revision, was, age, proof, orphans: orphans(&client, &history, pending)? };
            if self.settings.dry_run {
                outcome.recovery = Some(recovery);
                return Ok(Some(history));
            }
            let deployed = claim.as_ref().filter(|_| proof == Proof::Lease).and_then(|claim| claim.deployed);
            if self.mark_failed(&client, pending, INTERRUPTED)? {
                self.tell(Event::Recovered(&recovery));
                outcome.recovery = Some(recovery);
                self.restore(&client, &history, revision, deployed)?;
            }
        }
    }

    fn objection(&self, latest: &Record) -> Option<String> {
        match latest.status {
            Status::Uninstalling => Some("the release is being uninstalled; let `helm uninstall` finish".to_owned()),
            Status::Uninstalled => None,
            _ => gate::gitops_of_record(latest).filter(|_| !self.settings.allow_gitops),
        }
    }

    /// Returns whether the record still was as seen.
    pub(super) fn mark_failed(&self, client: &Client, record: &Record, why: &str) -> Result<bool, DeployError> {
        Ok(self.release.mark(client, record, Status::Failed, Some(&description(record.status, why)))?)
    }

    /// Gives `deployed` back to the revision that had it before the one that has failed, as when helm itself fails.
    pub(super) fn restore(
        &self,
        client: &Client,
        history: &History,
        failed: u32,
        deployed: Option<u32>,
    ) -> Result<(), DeployError> {
        let has_none =
            history.records.iter().all(|record| record.revision == failed || record.status != Status::Deployed);
        let earlier = deployed.and_then(|revision| history.get(revision));
        if let Some(earlier) = earlier.filter(|earlier| has_none && earlier.status == Status::Superseded) {
            self.release.mark(client, earlier, Status::Deployed, None)?;
        }
        Ok(())
    }

    /// A plimsoll command for this release, to be copied.
    pub(super) fn command(&self, verb: &str) -> String {
        format!("plimsoll {verb} {} -n {}", self.release.name, self.release.namespace)
    }
}

/// With no deployed revision, the next upgrade starts from the failed one and so knows its objects.
fn orphans(client: &Client, history: &History, pending: &Record) -> Result<Vec<ObjectKey>, DeployError> {
    let Some(deployed) = history.deployed() else { return Ok(Vec::new()) };
    let known = keys_in(deployed)?;
    let mut orphans = Vec::new();
    for key in keys_in(pending)?.into_iter().filter(|key| !known.contains(key)) {
        match client.get(&key) {
            Ok(live) => orphans.extend(live.map(|live| ObjectKey::of(&live))),
            Err(ApiError::Forbidden(_)) => orphans.push(key),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(orphans)
}

/// Cluster-scoped objects get the release's namespace too.
pub(super) fn keys_in(record: &Record) -> Result<Vec<ObjectKey>, DeployError> {
    Ok(record.documents()?.iter().map(|document| key_in(&document.value, record)).collect())
}
