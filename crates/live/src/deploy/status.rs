//! `plimsoll status`: why a release is stuck, and what to run next. It only reads.

use std::time::Duration;

use jiff::Timestamp;
use objects::release::record::{Record, Status};

use super::lock::Lease;
use super::workload::{self, Intended};
use super::{DeployError, Holder, Progress, recover};
use crate::api::{ApiError, Client};
use crate::helm::Release;

#[derive(Debug, Clone)]
pub struct ReleaseStatus {
    pub release: Release,
    /// By the API server's clock.
    pub now: Timestamp,
    pub lock: LockState,
    pub latest: Option<Revision>,
    pub last_good: Option<Revision>,
    /// Those of the latest revision.
    pub workloads: Vec<Progress>,
    pub advice: Advice,
}

#[derive(Debug, Clone)]
pub struct Revision {
    pub number: u32,
    pub status: Status,
    pub chart: String,
    pub age: Duration,
}

#[derive(Debug, Clone)]
pub enum LockState {
    Free,
    Held(Holder),
    /// Its holder died or was cut off. The next run takes it over.
    Lapsed(Holder),
    /// Leases may not be read.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Advice {
    Healthy,
    Install,
    /// A deploy is under way.
    Wait,
    /// A helm that may be alive has the release pending; it counts as stale after this long.
    WaitForHelm(Duration),
    Recover,
    /// An earlier version is still serving.
    Reconcile,
    /// Nothing is there to fall back on, or the fault is not the release's.
    Fix,
    Uninstall,
}

impl ReleaseStatus {
    pub fn read(client: &Client, release: Release, stale_after: Duration) -> Result<Self, DeployError> {
        let history = release.history(client)?;
        let (lock, claim) = match client.get(&Lease::key(&release)) {
            Ok(lease) => {
                let lease = lease.map(Lease);
                let lock = match lease.as_ref().and_then(Lease::holder) {
                    Some(holder) if holder.until > client.server_time() => LockState::Held(holder),
                    holder => holder.map_or(LockState::Free, LockState::Lapsed),
                };
                (lock, lease.and_then(|lease| lease.claim()))
            }
            Err(ApiError::Forbidden(_)) => (LockState::Unknown, None),
            Err(error) => return Err(error.into()),
        };
        let latest = history.latest().filter(|_| !history.is_absent());
        let intended = latest.map(Intended::all_in).transpose()?.unwrap_or_default();
        let seen = workload::read_all(client, &intended)?;
        let workloads: Vec<Progress> = intended.iter().map(|one| one.progress(seen.get(&one.key))).collect();
        let (last_good, now) = (workload::last_that_ran(&history, &seen, |_| false), client.server_time());
        let all_complete = workloads.iter().all(|workload| workload.complete);
        let advice = match latest {
            _ if matches!(lock, LockState::Held(_)) => Advice::Wait,
            None => Advice::Install,
            Some(latest) if latest.status.is_pending() => {
                match recover::proof(latest, claim.as_ref(), now, stale_after) {
                    Some(_) => Advice::Recover,
                    None => Advice::WaitForHelm(stale_after.saturating_sub(recover::age(latest, now))),
                }
            }
            Some(latest) if latest.status == Status::Uninstalling => Advice::Uninstall,
            Some(latest) if latest.status == Status::Deployed && all_complete => Advice::Healthy,
            Some(latest) if last_good.map_or(all_complete, |good| good.revision != latest.revision) => {
                Advice::Reconcile
            }
            Some(_) => Advice::Fix,
        };
        let describe = |record: &Record| Revision {
            number: record.revision,
            status: record.status,
            chart: record.chart.clone(),
            age: recover::age(record, now),
        };
        Ok(Self {
            release,
            now,
            lock,
            latest: latest.map(describe),
            last_good: last_good.map(describe),
            workloads,
            advice,
        })
    }
}
