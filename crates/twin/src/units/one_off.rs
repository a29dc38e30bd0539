//! Jobs and bare pods. A Job is followed as far as its first batch of pods.

use objects::api::{Labels, Workload};

use super::{Builder, flock_of, labels};
use crate::admission::Admitted;
use crate::controllers::{Birth, Controller, Flock, Member, NO_SLOT, Start, Unit};

/// More pods at once than any cluster holds.
const MOST_PODS: u32 = 150_000;

impl Builder<'_, '_> {
    /// A hook is deleted and made anew each time.
    fn is_fresh(&self) -> bool {
        self.order.before.is_none() || (self.order.is_hook && self.order.after["metadata"]["uid"].is_null())
    }

    fn present(&self) -> Vec<Member> {
        self.pods().filter(|_| !self.is_fresh()).filter_map(|(id, _)| self.member(id, 0, NO_SLOT)).collect()
    }

    pub(super) fn job(&mut self, workload: &Workload) -> Result<Unit, String> {
        let (key, spec) = (self.order.key, &workload.spec);
        if !spec.managed_by.is_empty() && spec.managed_by != "kubernetes.io/job-controller" {
            return Err(format!("the controller {}, which manages this Job", spec.managed_by));
        }
        let status = if self.is_fresh() { Default::default() } else { workload.status.clone() };
        let is_over =
            status.conditions.iter().any(|c| c.status == "True" && matches!(c.kind.as_str(), "Complete" | "Failed"));
        let left = match spec.completions {
            _ if is_over || spec.paused => 0,
            Some(completions) => completions.saturating_sub(status.succeeded),
            None if status.succeeded > 0 => 0,
            None => MOST_PODS,
        };
        if spec.paused && !is_over {
            self.holdback = Some(("paused", "it is suspended, so it starts no pod until it is resumed".to_owned()));
        }
        let mut own = labels([("job-name", &key.name), ("batch.kubernetes.io/job-name", &key.name)]);
        if self.is_fresh() && self.order.after["spec"]["manualSelector"] != true {
            let uid = format!("next-{}", key.name);
            own.merge(&labels([("controller-uid", &uid), ("batch.kubernetes.io/controller-uid", &uid)]), |own, _| own);
        }
        let mut admitted = self.admit(Some(key), self.template(), &own);
        admitted.class.awaits_exit = spec.pod_replacement_policy == "Failed" || spec.pod_failure_policy.is_some();
        Ok(self.one_off(admitted, left.min(spec.parallelism.unwrap_or(1)).min(MOST_PODS), true))
    }

    pub(super) fn bare_pod(&mut self) -> Unit {
        let admitted = self.admit(None, self.template(), &Labels::default());
        let desired =
            if self.is_fresh() { 1 } else { self.present().iter().filter(|pod| pod.is_active()).count() as u32 };
        self.one_off(admitted, desired, self.order.is_hook)
    }

    fn one_off(&mut self, admitted: Admitted, desired: u32, finishes: bool) -> Unit {
        let mut pods = self.present();
        let start = match self.judge_start(self.template(), 0, &mut pods) {
            Start::Serves if finishes => Start::Finishes,
            other => other,
        };
        let revision = self.revision(admitted, start);
        let missing = (desired as usize).saturating_sub(pods.iter().filter(|pod| pod.is_active()).count());
        let owed =
            revision.class.map_or_else(Vec::new, |class| vec![Birth { class, revision: 0, slot: NO_SLOT }; missing]);
        Unit {
            key: self.order.key,
            controller: Controller::Keeper,
            revisions: vec![revision],
            desired,
            flock: Flock { owed, ..flock_of(pods) },
        }
    }
}
