//! StatefulSets: a class for each ordinal, with its labels and its claims.

use std::ops::Range;
use std::sync::Arc;

use objects::api::{Claim, ClaimReference, PodSpec, Volume, Workload};
use objects::{Name, ObjectKey, name};
use serde_json::Value;

use super::history::REVISION_LABEL;
use super::{Builder, flock_of, labels, ordinal, same_template};
use crate::admission::Admitted;
use crate::controllers::{Controller, Revision, Start, StatefulSet, Unit};
use crate::model::Class;

const MOST_REPLICAS: u32 = 5000;

impl Builder<'_, '_> {
    pub(super) fn stateful_set(&mut self, workload: &Workload) -> Result<Unit, String> {
        let (key, spec) = (self.order.key, &workload.spec);
        let desired = spec.replicas.unwrap_or(1);
        if desired > MOST_REPLICAS {
            return Err(format!("a StatefulSet of more than {MOST_REPLICAS} replicas is not simulated"));
        }
        let history = self.history();
        let members =
            self.pods().filter_map(|(id, pod)| self.member(id, history.is_up_to_date(pod).into(), ordinal(pod)));
        let mut pods: Vec<_> = members.collect();
        let current = history.current().filter(|(_, template)| !same_template(template, self.template()));
        let controller = StatefulSet {
            first: spec.ordinals.start.min(1 << 31),
            partition: spec.strategy.rolling_update.partition.min(desired),
            is_ordered: spec.pod_management_policy != "Parallel",
            is_on_delete: spec.strategy.kind == "OnDelete",
            current: current.is_none().into(),
        };
        let held_back =
            pods.iter().filter(|pod| pod.revision == 0 && pod.is_active() && !controller.updates(pod.slot)).count();
        if held_back > 0 && controller.is_on_delete {
            self.holdback = Some(on_delete(held_back));
        }

        let (first, end) = (controller.first, controller.first + desired);
        let split = if current.is_some() && !controller.is_on_delete { first + controller.partition } else { first };
        let outdated = match current.filter(|_| split > first) {
            Some((label, template)) => {
                let start = self.judge_start(template, 0, &mut pods);
                self.ordinals(workload, template, label, first..split, start)
            }
            None => Revision::default(),
        };
        let start = self.judge_start(self.template(), 1, &mut pods);
        let update = self.ordinals(workload, self.template(), history.label(key.name), split..end, start);
        Ok(Unit {
            key,
            controller: Controller::StatefulSet(controller),
            revisions: vec![outdated, update],
            desired,
            flock: flock_of(pods),
        })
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
            own.merge(&common.labels, |own, _| own);
            let mut spec = PodSpec::clone(&common.spec);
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
