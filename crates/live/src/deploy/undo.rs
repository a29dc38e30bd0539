//! After a failure: makes the records say what happened, and rolls back if that is safe. Never uninstalls.

use objects::release::record::{History, Record, Status};
use objects::{ObjectKey, apply};
use outcomes::deploy::{AfterRollback, Ending, Event, Forecast, Outcome};

use super::forecast::has_post_rollback_hooks;
use super::lock::Lock;
use super::recover::keys_in;
use super::rollout::Rollout;
use super::services::{self, Baseline};
use super::steps::{Planned, own_record};
use super::supervise::HelmEnd;
use super::workload::{self, Intended};
use super::{DeployError, OnFailure, Options, Session, gate};
use crate::api::Client;
use crate::helm::{Flags, Helm};

/// How helm's errors start to read when it is the cluster that failed it, and not the chart.
const OUTAGES: [&str; 3] = ["cluster unreachable", "query: failed", "create: failed"];

enum Settled {
    NothingWritten,
    /// Another helm has written this revision since.
    Overtaken(u32),
    Failed(History),
}

impl Session<'_> {
    pub(super) fn undo(
        &self,
        lock: &Lock,
        planned: &Planned<'_>,
        (good, services): (Option<u32>, &Baseline),
        (failure, helm): (String, HelmEnd),
        outcome: &mut Outcome,
    ) -> Result<(), DeployError> {
        outcome.end(Ending::NeedsPerson, failure.clone());
        let deployed = planned.history.deployed().map(|deployed| deployed.revision);
        let why = if self.is_cancelled() { "the run was cancelled" } else { "its rollout did not complete" };
        let history = match self.insist(lock, |client| self.settle(client, lock, deployed, why)) {
            Ok(Settled::Failed(history)) => history,
            Ok(Settled::NothingWritten) => {
                (outcome.revision, outcome.workloads, outcome.ending) = (None, Vec::new(), Ending::Refused);
                outcome.services.clear();
                return match helm {
                    HelmEnd::Failed(said) if !OUTAGES.iter().any(|outage| said.contains(outage)) => Ok(()),
                    _ => Err(DeployError::Other(format!("{failure}; helm had not changed the release"))),
                };
            }
            Ok(Settled::Overtaken(revision)) => {
                outcome
                    .reasons
                    .push(format!("another helm has written revision {revision} since, so all was left to it"));
                outcome.next = Some(self.command("status"));
                return Ok(());
            }
            Err(error) => {
                self.left_unsettled(lock, planned.record.revision, &error, outcome);
                return Ok(());
            }
        };
        if matches!(helm, HelmEnd::Succeeded | HelmEnd::Failed(_)) {
            lock.withdraw_claim();
        }
        if planned.options.on_failure == OnFailure::Keep || self.is_cancelled() {
            self.keep("nothing was rolled back", outcome);
        } else {
            self.roll_back(
                lock,
                (&planned.upgrade.helm, &planned.upgrade.flags),
                &history,
                (good, Some(services)),
                planned.options,
                outcome,
            );
        }
        Ok(())
    }

    /// Marks this run's revision failed, whether helm left it pending or called it deployed.
    fn settle(&self, client: &Client, lock: &Lock, deployed: Option<u32>, why: &str) -> Result<Settled, DeployError> {
        loop {
            let history = self.release.history(client)?;
            let Some(own) = own_record(&history, lock) else { return Ok(Settled::NothingWritten) };
            if let Some(later) = history.latest().filter(|latest| latest.revision != own.revision) {
                return Ok(Settled::Overtaken(later.revision));
            }
            if own.status == Status::Failed {
                self.restore(client, &history, own.revision, deployed)?;
                return Ok(Settled::Failed(self.release.history(client)?));
            }
            self.mark_failed(client, own, why)?;
        }
    }

    fn left_unsettled(&self, lock: &Lock, revision: u32, error: &DeployError, outcome: &mut Outcome) {
        outcome.end(Ending::NeedsPerson, format!("the release could not be tidied up: {error}"));
        outcome.next = Some(match lock.is_taken() {
            true => self.command("status"),
            false => format!(
                "Once the API server is back, the next deploy takes the lock over, marks revision {revision} failed if \
                 it is still pending, and goes ahead. Until then the rollout is not watched."
            ),
        });
    }

    fn keep(&self, reason: impl Into<String>, outcome: &mut Outcome) {
        outcome.end(Ending::NeedsPerson, reason);
        outcome.next = Some(format!("Deploy a fix, or see what is stuck: {}", self.command("status")));
    }

    /// Takes a release whose latest revision has failed back to `to`. `services` is from before that revision, if known.
    pub(super) fn roll_back(
        &self,
        lock: &Lock,
        helm: (&Helm, &Flags),
        history: &History,
        (to, services): (Option<u32>, Option<&Baseline>),
        options: &Options,
        outcome: &mut Outcome,
    ) {
        match to.and_then(|to| history.get(to)) {
            None => self.keep("there is no revision that ran to go back to, so all was kept", outcome),
            Some(target) => {
                if let Err(error) = self.roll_back_to(lock, helm, history, (target, services), options, outcome) {
                    self.keep(
                        format!("the rollback to revision {} could not start: {error}", target.revision),
                        outcome,
                    );
                }
            }
        }
    }

    fn roll_back_to(
        &self,
        lock: &Lock,
        (helm, flags): (&Helm, &Flags),
        history: &History,
        (target, earlier): (&Record, Option<&Baseline>),
        options: &Options,
        outcome: &mut Outcome,
    ) -> Result<(), DeployError> {
        let (to, latest) = (target.revision, self.latest(history)?);
        let forecast = self.forecast_rollback((helm, flags), history, to, options)?;
        let mut intended = Intended::all_in(target)?;
        let hooks = if flags.no_hooks { Vec::new() } else { Intended::hooks_in(target, "rollback") };
        let mut before = workload::read_all(&self.working_client(), intended.iter().chain(&hooks))?;
        let dropped = Intended::all_in(latest)?.into_iter().filter(|one| !before.contains_key(&one.key));
        before.extend(workload::read_all(&self.working_client(), &dropped.collect::<Vec<_>>())?);
        intended.extend(hooks);

        let excused = gate::excused_from_rollback(&forecast, options);
        let mut objections = gate::against_rollback(&forecast, &excused, &before);
        objections.extend(gate::outages_of_rollback(&forecast, options, earlier));
        let services = &match earlier {
            Some(earlier) => earlier.clone(),
            None => Baseline::read(&self.working_client(), &forecast.change, &before)?,
        };
        let helm_waits = has_post_rollback_hooks(target) && options.wait.is_some() && excused.is_empty();
        let rollout =
            Rollout { record: target, intended, before, services, forecast: &forecast, excused, helm_waits, options };
        if let Some(key) = unknown_to_helm_3(&forecast, latest)?.filter(|_| !helm.is_v4()) {
            let is_undone = apply::differences(&forecast.change).iter().all(|differing| differing.hook.is_some());
            if is_undone && history.deployed().is_some_and(|deployed| deployed.revision == to) {
                let services = services::look(&self.working_client(), &rollout.expected(&rollout.before));
                let (workloads, services) = (rollout.progress(&rollout.before), services.unwrap_or_default().states());
                outcome.after_rollback = Some(AfterRollback { workloads, services });
                outcome.rolled_back_to = Some(to);
                outcome.end(Ending::RolledBack, format!("nothing of it had been applied, so revision {to} still runs"));
                return Ok(());
            }
            objections.push(format!("Helm 3 fails on {key}, which is live and not in revision {}", latest.revision));
        }
        if !objections.is_empty() {
            let reasons = objections.iter().map(|objection| format!("not rolled back to revision {to}: {objection}"));
            reasons.for_each(|reason| self.keep(reason, outcome));
        } else if self.settings.dry_run {
            outcome.rolled_back_to = Some(to);
        } else {
            self.run_rollback(lock, (helm, flags), history, &rollout, outcome)?;
        }
        outcome.rollback_plan = Some(forecast);
        Ok(())
    }

    fn run_rollback(
        &self,
        lock: &Lock,
        (helm, flags): (&Helm, &Flags),
        history: &History,
        rollout: &Rollout<'_>,
        outcome: &mut Outcome,
    ) -> Result<(), DeployError> {
        let (to, revision, deadline) = (rollout.record.revision, history.next_revision(), self.working());
        let extra = rollout.options.helm_flags(helm, rollout.helm_waits, deadline.left());
        let command = helm.rollback(&self.release, to, flags, &extra)?;
        let deployed = history.deployed().map(|deployed| deployed.revision);
        if !lock.announce(revision, Some(to), deployed, &deadline) {
            return Err(DeployError::Other("the lock was lost".to_owned()));
        }
        // helm rolls back over a pending revision without a word.
        if self.release.history(&self.working_client())?.next_revision() != revision {
            lock.withdraw_claim();
            return Err(DeployError::Other("another helm has changed the release".to_owned()));
        }
        self.tell(Event::RunningHelm { revision, rollback_to: Some(to), time: deadline.left() });
        let rolled = self.roll(lock, command, rollout, &deadline);
        outcome.diagnoses.extend(rolled.diagnoses);
        let (workloads, services) = (rollout.progress(&rolled.seen), rolled.services.states());
        outcome.after_rollback = Some(AfterRollback { workloads, services });
        match rolled.failure {
            Some(failure) => self.keep(format!("the rollback to revision {to} failed: {failure}"), outcome),
            None => (outcome.ending, outcome.rolled_back_to) = (Ending::RolledBack, Some(to)),
        }
        let settled = self.insist(lock, |client| {
            let history = self.release.history(client)?;
            let Some(own) = history.pending().filter(|own| lock.claim().is_some_and(|claim| claim.names(own))) else {
                return Ok(history.get(revision).is_some());
            };
            self.mark_failed(client, own, "its rollout did not complete")?;
            self.restore(client, &history, revision, deployed).map(|()| true)
        });
        match settled {
            Ok(true) => lock.withdraw_claim(),
            // The request that stores its record may still land.
            Ok(false) => {}
            Err(error) => self.left_unsettled(lock, revision, &error, outcome),
        }
        Ok(())
    }
}

/// An object of the target that is live and that the latest revision dropped, as after a failure in a hook.
fn unknown_to_helm_3(rollback: &Forecast, latest: &Record) -> Result<Option<ObjectKey>, DeployError> {
    let known = keys_in(latest)?;
    let is_known = |key: &ObjectKey| {
        let namespace = if key.namespace.is_empty() { objects::name(&latest.namespace) } else { key.namespace };
        known.contains(&ObjectKey { namespace, ..*key })
    };
    let steps = rollback.change.steps.iter().filter(|step| step.hook.is_none());
    let live = steps.flat_map(|step| &step.edits).filter(|edit| edit.before.is_some()).map(|edit| edit.key);
    let mut live = live.chain(rollback.contested.iter().map(ObjectKey::of));
    Ok(live.find(|key| !is_known(key)))
}
