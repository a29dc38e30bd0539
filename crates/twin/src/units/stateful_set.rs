//! StatefulSets: a class for each ordinal, with its labels and its claims.

use std::ops::Range;
use std::sync::Arc;

use objects::api::{Claim, ClaimReference, Pod, PodSpec, Volume, Workload};
use objects::{Name, ObjectKey, name};
use serde_json::Value;

use super::history::{History, REVISION_LABEL};
use super::{Builder, flock_of, labels, ordinal, same_template};
use crate::admission::{self, Admitted, Refusal};
use crate::controllers::{Controller, Member, Revision, Start, StatefulSet, Unit};
use crate::model::Class;

const MOST_REPLICAS: u32 = 5000;

impl Builder<'_, '_> {
    pub(super) fn stateful_set(&mut self, workload: &Workload) -> Result<Unit, String> {
        let (key, spec) = (self.order.key, &workload.spec);
        let desired = spec.replicas.unwrap_or(1);
        if desired > MOST_REPLICAS {
            return Err(format!("a StatefulSet of more than {MOST_REPLICAS} replicas is not simulated"));
        }
        let history = self.history()?;
        let current = history.current().filter(|(_, template)| !same_template(template, self.template()));
        let revision_of = |pod: &Pod| match (history.is_up_to_date(pod), current) {
            (true, _) => StatefulSet::UPDATE,
            (false, Some((label, _))) if pod.metadata.labels.find(REVISION_LABEL).is_none_or(|own| own == label) => {
                StatefulSet::CURRENT
            }
            (false, _) => StatefulSet::ABANDONED,
        };
        let mut pods: Vec<_> =
            self.pods().filter_map(|(id, pod)| self.member(id, revision_of(pod), ordinal(pod))).collect();
        let strategy = &self.order.after["spec"]["updateStrategy"];
        let controller = StatefulSet {
            first: spec.ordinals.start.min(1 << 31),
            partition: spec.strategy.rolling_update.partition.min(desired),
            is_ordered: spec.pod_management_policy != "Parallel",
            is_on_delete: spec.strategy.kind == "OnDelete",
            lacks_partition: strategy["type"] == "RollingUpdate" && strategy["rollingUpdate"].is_null(),
            current: if current.is_some() { StatefulSet::CURRENT } else { StatefulSet::UPDATE },
        };
        let is_outdated = |pod: &&Member| pod.revision != StatefulSet::UPDATE && pod.is_active();
        let held_back = pods.iter().filter(is_outdated).filter(|pod| !controller.updates(pod.slot)).count();
        if held_back > 0 && controller.is_on_delete {
            self.holdback = Some(on_delete(held_back));
        }

        let (first, end) = (controller.first, controller.first + desired);
        let split = if current.is_some() && !controller.is_on_delete { first + controller.partition } else { first };
        let boundary = controller.implied_partition(end, &pods);
        let has_gap = pods.iter().filter(|pod| pod.is_active() && (first..boundary).contains(&pod.slot)).count()
            < (boundary - first) as usize;
        let old_ordinals = first..if has_gap { end } else { split };
        let outdated = match current.filter(|_| !old_ordinals.is_empty()) {
            Some((label, template)) => {
                let start = self.judge_start(template, StatefulSet::CURRENT, &mut pods);
                self.ordinals(workload, template, label, old_ordinals, start)
            }
            None => Revision::default(),
        };
        let start = self.judge_start(self.template(), StatefulSet::UPDATE, &mut pods);
        let mut update = self.ordinals(workload, self.template(), history.label(key.name), split..end, start);
        if update.refusal.is_none() && split < end {
            update.refusal = self.overlong_label(&history)?;
        }
        Ok(Unit {
            key,
            controller: Controller::StatefulSet(controller),
            revisions: vec![outdated, Revision::default(), update],
            desired,
            flock: flock_of(pods),
        })
    }

    /// Its pods' revision label is its name, a dash and a hash, which has ten characters three times in four and
    /// almost never under eight.
    fn overlong_label(&self, history: &History<'_>) -> Result<Option<Refusal>, String> {
        const MOST: usize = 63;
        let set = self.order.key.name;
        let least = if history.knows_label() { history.label(set).len() } else { set.len() + 9 };
        if least <= MOST && least + 2 > MOST && !history.knows_label() {
            return Err(format!(
                "whether its pods' {REVISION_LABEL} label fits in {MOST} characters; with a name of over 52 it seldom does"
            ));
        }
        let message = format!(
            "Pod \"{set}-(new)\" is invalid: metadata.labels: {REVISION_LABEL} must be no more than {MOST} characters, \
             which leaves 52 for the StatefulSet's name"
        );
        Ok((least > MOST).then(|| Refusal::new(message, "", None)))
    }

    fn ordinals(
        &mut self,
        workload: &Workload,
        template: &Value,
        label: Name,
        ordinals: Range<u32>,
        start: Start,
    ) -> Revision {
        let key = self.order.key;
        let Admitted { class: common, refusal } = self.admit(Some(key), template, &labels([(REVISION_LABEL, &label)]));
        let mut revision = Revision { refusal, start, ..Revision::default() };
        for ordinal in ordinals {
            let pod_name = format!("{}-{ordinal}", key.name);
            let mut own = labels([
                ("statefulset.kubernetes.io/pod-name", &pod_name),
                ("apps.kubernetes.io/pod-index", &ordinal.to_string()),
            ]);
            let mut spec = PodSpec::clone(&common.spec);
            admission::merge_label_keys(&mut spec, &own, self.scene.version().0);
            own.merge(&common.labels, |own, _| own);
            for claim in &workload.spec.volume_claim_templates {
                let (volume, claim_name) = (claim.metadata.name, name(&format!("{}-{pod_name}", claim.metadata.name)));
                spec.volumes.retain(|other| other.name != volume);
                spec.volumes.push(Volume {
                    name: volume,
                    persistent_volume_claim: Some(ClaimReference { claim_name }),
                    ..Volume::default()
                });
                let promised = Claim { metadata: claim.metadata.clone(), spec: claim.spec.clone(), ..Claim::default() };
                self.scene
                    .promise_claim(ObjectKey::new("PersistentVolumeClaim", &key.namespace, &claim_name), promised);
            }
            revision.by_ordinal.insert(ordinal, self.scene.add_class(Class::new(key, Some(key), own, Arc::new(spec))));
        }
        revision
    }
}

pub fn on_delete(outdated: usize) -> (&'static str, String) {
    let pods = crate::words::count(outdated, "outdated pod");
    (
        "on-delete",
        format!("its update strategy is OnDelete, so someone has to delete its {pods} for the change to take effect"),
    )
}
