//! `plimsoll deploy`: the steps in order.

use objects::ObjectKey;
use objects::release::record::{History, Record, Status};
use outcomes::deploy::{Ending, Event, Forecast, Outcome};

use super::lock::{Lock, RUN_LABEL};
use super::rollout::Rollout;
use super::services::Baseline;
use super::workload::{self, Intended, Sightings};
use super::{DeployError, Gate, OnFailure, Options, Session, gate, verify};
use crate::helm::Upgrade;

/// An upgrade that has been planned.
pub(super) struct Planned<'a> {
    pub upgrade: &'a Upgrade,
    pub options: &'a Options,
    pub history: &'a History,
    pub forecast: Forecast,
    /// What helm would store.
    pub record: Record,
}

impl Session<'_> {
    /// An error means that helm changed nothing.
    pub fn deploy(&self, upgrade: &Upgrade, options: &Options) -> Result<Outcome, DeployError> {
        self.locked(upgrade.flags.create_namespace, |lock, outcome| {
            let Some(history) = self.state(lock, outcome)? else { return Ok(()) };
            let planned = self.plan(upgrade, options, &history)?;
            self.carry_out(lock, planned, Vec::new(), outcome)
        })
    }

    /// The release's history, after any recovery. A dry run only reads it.
    pub(super) fn state(&self, lock: &Lock, outcome: &mut Outcome) -> Result<Option<History>, DeployError> {
        match self.settings.dry_run {
            true => Ok(Some(self.release.history(&self.working_client())?)),
            false => self.recovered(lock.claim(), outcome),
        }
    }

    pub(super) fn plan<'a>(
        &self,
        upgrade: &'a Upgrade,
        options: &'a Options,
        history: &'a History,
    ) -> Result<Planned<'a>, DeployError> {
        let when = "while the upgrade was being planned, and before any change";
        let (forecast, record) = self.timed(when, || self.forecast_upgrade(upgrade, history, options))?;
        for named in options.accept.iter().chain(&options.allow_state_loss) {
            if !forecast.plan.workloads.iter().any(|workload| named.is(&workload.key)) {
                self.tell(Event::Warning(&format!("the release has no workload {named}")));
            }
        }
        Ok(Planned { upgrade, options, history, forecast, record })
    }

    /// Passes the gate, unless there are `objections` already, and runs the upgrade.
    pub(super) fn carry_out(
        &self,
        lock: &Lock,
        planned: Planned<'_>,
        mut objections: Vec<String>,
        outcome: &mut Outcome,
    ) -> Result<(), DeployError> {
        let forecast = &planned.forecast;
        objections.extend(gate::gitops_of_live(forecast).filter(|_| !self.settings.allow_gitops));
        objections.extend(gate::out_of_scope(forecast));
        let of_plan = gate::against_upgrade(forecast, planned.options);
        match planned.options.gate {
            Gate::Enforce => objections.extend(of_plan),
            Gate::Warn => of_plan.iter().for_each(|objection| self.tell(Event::Warning(objection))),
        }
        let mut ran = Ok(());
        if !objections.is_empty() {
            (outcome.ending, outcome.reasons) = (Ending::Refused, objections);
        } else if self.settings.dry_run {
            outcome.ending = Ending::WouldProceed;
        } else {
            self.tell(Event::Planned(forecast));
            if let Some(recovery) = &mut outcome.recovery {
                recovery.orphans.retain(|orphan| !forecast.change.edits().any(|edit| edit.key == *orphan));
            }
            ran = self.run(lock, &planned, outcome);
        }
        outcome.plan = Some(planned.forecast);
        ran
    }

    fn run(&self, lock: &Lock, planned: &Planned<'_>, outcome: &mut Outcome) -> Result<(), DeployError> {
        let Planned { upgrade, options, history, record, .. } = planned;
        let client = self.working_client();
        let mut intended = Intended::all_in(record)?;
        intended.extend(Intended::hooks_in(record, if history.is_absent() { "install" } else { "upgrade" }));
        let forecast = &planned.forecast;
        let mut before = workload::read_all(&client, &intended)?;
        let good = last_good(history, &before, options);
        before.extend(workload::read_deleted(&client, &forecast.change)?);
        let services = &Baseline::read(&client, &forecast.change, &before)?;
        let excused: Vec<ObjectKey> = intended.iter().map(|one| one.key).filter(|key| options.accepts(key)).collect();
        let helm_waits = options.helm_waits(intended.iter().map(|one| one.key));
        let rollout = Rollout { record, intended, before, services, forecast, excused, helm_waits, options };

        let (revision, deployed) = (record.revision, history.deployed().map(|deployed| deployed.revision));
        if !lock.announce(revision, None, deployed, &self.working().within(self.settings.lease)) {
            return Err(DeployError::Other(
                "the lock was lost before helm could start; nothing was changed".to_owned(),
            ));
        }
        let state = |history: &History| history.latest().map(|latest| (latest.revision, latest.status));
        if state(&self.release.history(&client)?) != state(history) {
            outcome.end(Ending::Refused, "another helm changed the release while this deploy was being planned");
            return Ok(());
        }
        let working = self.working();
        if working.left() < self.settings.deadline / 10 {
            return Err(DeployError::Other(
                "too little of --deadline is left to start helm; nothing was changed".into(),
            ));
        }
        let may_roll_back = options.on_failure == OnFailure::Rollback && good.is_some();
        let deadline = if may_roll_back { working.leaving(working.left() / 3) } else { working };
        let mut flags = options.helm_flags(&upgrade.helm, helm_waits, deadline.left());
        flags.extend(options.passed.iter().cloned().chain([format!("--labels={RUN_LABEL}={}", lock.run())]));
        let command = upgrade.command(&flags)?;

        outcome.revision = Some(revision);
        self.tell(Event::RunningHelm { revision, rollback_to: None, time: deadline.left() });
        let mut rolled = self.roll(lock, command, &rollout, &deadline);
        outcome.workloads = verify::check(&rollout, &rolled.seen);
        outcome.services = rolled.services.states();
        outcome.diagnoses = std::mem::take(&mut rolled.diagnoses);
        match rolled.failure.take().or_else(|| self.unconfirmed(lock)) {
            Some(failure) => self.undo(lock, planned, (good, services), (failure, rolled.helm), outcome),
            None => {
                lock.withdraw_claim();
                outcome.not_verified =
                    [rolled.services.not_verified(), verify::unwatched(&rollout, &rolled.seen)].concat();
                outcome.reasons = outcome.workloads.iter().flat_map(|checked| checked.surprises.clone()).collect();
                outcome.ending = if outcome.reasons.is_empty() { Ending::Deployed } else { Ending::NeedsPerson };
                outcome.next = (outcome.ending == Ending::NeedsPerson).then(|| {
                    format!(
                        "Revision {revision} is deployed and complete, and was kept: a rollback brings no pod back."
                    )
                });
                Ok(())
            }
        }
    }

    /// Why a rollout that completed does not count: helm can exit 0 after its revision was replaced or left pending.
    fn unconfirmed(&self, lock: &Lock) -> Option<String> {
        let history = match self.insist(lock, |client| Ok(self.release.history(client)?)) {
            Ok(history) => history,
            Err(error) => return Some(format!("the rollout completed, but the release could not be read: {error}")),
        };
        let own = own_record(&history, lock).map(|own| (own.revision, own.status));
        let is_confirmed = own.is_some() && own == history.latest().map(|latest| (latest.revision, Status::Deployed));
        (!is_confirmed).then(|| "the rollout completed, but this run's revision is not the deployed one".to_owned())
    }
}

/// Later revisions inherit the label, so the run's own is the first that has it.
pub(super) fn own_record<'a>(history: &'a History, lock: &Lock) -> Option<&'a Record> {
    history.records.iter().find(|record| record.labels.get(RUN_LABEL).is_some_and(|run| run == lock.run()))
}

fn last_good(history: &History, now: &Sightings, options: &Options) -> Option<u32> {
    workload::last_that_ran(history, now, |key| options.accepts(key)).map(|record| record.revision)
}
