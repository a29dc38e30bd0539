//! What every kind needs to turn its object into a workload: admitted classes, live pods, and how new pods will start.

use std::sync::Arc;

use objects::api::{self, Labels, Pod, PodTemplate};
use objects::apply::normal_template;
use objects::change::PodDryRun;
use objects::workload::Kind;
use objects::{FieldPath, ObjectKey, name};
use serde_json::{Value, json};

use super::live;
use super::replica::{PodState, Replica, Slot};
use super::workload::{Revision, Start, Workload};
use crate::admission::{self, Admitted, Injection, Submission};
use crate::cluster::{Class, Cluster, Overlay, PodId, Store, View};
use crate::kubelet;
use crate::refusal::Refusal;
use crate::words::count;

/// A workload before and after a change.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub key: ObjectKey,
    pub before: Option<&'a Value>,
    /// `Null` when it is deleted.
    pub after: &'a Value,
    /// It is a new object, so the live pods and revisions of that name are not its own.
    pub is_anew: bool,
    pub is_hook: bool,
    /// The objects that its pods find.
    pub view: View,
    /// Pods that someone deletes by hand once the change is in.
    pub deleted_pods: &'a [PodId],
}

impl<'a> Order<'a> {
    pub fn new(key: ObjectKey, before: Option<&'a Value>, after: &'a Value) -> Self {
        Self { key, before, after, is_anew: false, is_hook: false, view: View::FINAL, deleted_pods: &[] }
    }
}

/// Why outdated pods stay, or what else to know of how they go: a note's id and its words.
pub type Holdback = (&'static str, String);

pub struct Built {
    pub workload: Workload,
    pub injection: Injection,
    pub holdback: Option<Holdback>,
}

/// Where an object keeps its pod's `metadata` and `spec`. A kind that is not known is taken to be like a Deployment.
pub fn template_path(key: &ObjectKey) -> FieldPath {
    Kind::of(key).unwrap_or(Kind::Deployment).template_path()
}

pub fn template_of<'a>(key: &ObjectKey, object: &'a Value) -> &'a Value {
    template_path(key).get(object).unwrap_or(&Value::Null)
}

pub fn same_template(a: &Value, b: &Value) -> bool {
    if a["spec"] != b["spec"] {
        return normal_template(a) == normal_template(b);
    }
    // The spec is most of the work.
    let metadata = |template: &Value| normal_template(&json!({"metadata": template["metadata"]}));
    a["metadata"] == b["metadata"] || metadata(a) == metadata(b)
}

pub fn labels<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.into_iter().map(|(key, value)| (name(key), name(value))).collect()
}

pub fn on_delete(outdated: usize) -> Holdback {
    let pods = count(outdated, "outdated pod");
    let words =
        format!("its update strategy is OnDelete, so someone has to delete its {pods} for the change to take effect");
    ("on-delete", words)
}

pub struct Builder<'s, 'a> {
    pub cluster: &'a Cluster,
    pub overlay: &'s mut Overlay<'a>,
    pub order: Order<'s>,
    pub injection: Injection,
    pub holdback: Option<Holdback>,
}

impl<'s, 'a> Builder<'s, 'a> {
    pub fn new(overlay: &'s mut Overlay<'a>, mut order: Order<'s>) -> Self {
        if order.is_anew {
            order.before = None;
        }
        Self { cluster: overlay.cluster, overlay, order, injection: Injection::default(), holdback: None }
    }

    pub fn store(&self) -> &Store<'a> {
        self.overlay.view(self.order.view)
    }

    pub fn template(&self) -> &'s Value {
        template_of(&self.order.key, self.order.after)
    }

    pub fn live_template(&self) -> Option<&'s Value> {
        Some(template_of(&self.order.key, self.order.before?))
    }

    pub fn live_pods(&self) -> impl Iterator<Item = (PodId, &'a Pod)> + Clone + use<'a> {
        self.cluster.live_pods_of(&self.order.key).take(if self.order.is_anew { 0 } else { usize::MAX })
    }

    pub fn replica(&self, id: PodId, revision: u16, slot: Slot) -> Option<Replica> {
        let pod = live::replica(self.cluster, id, revision, slot)?;
        match pod.state {
            _ if !self.order.deleted_pods.contains(&id) => Some(pod),
            PodState::Pending => None,
            _ => Some(Replica { state: PodState::Terminating, ..pod }),
        }
    }

    /// Its live pods, all taken to be of one revision.
    pub fn plain_replicas(&self) -> Vec<Replica> {
        self.live_pods().filter_map(|(id, _)| self.replica(id, 0, Slot::Any)).collect()
    }

    pub fn admit(&self, controller: Option<ObjectKey>, template: &Value, labels: &Labels) -> Admitted {
        let pod = Submission { owner: self.order.key, controller, template, labels, injection: &self.injection };
        let mut admitted = admission::admit(self.store(), pod);
        if let Some(PodDryRun::Refused(words)) = self.dry_run()
            && self.is_new(template)
        {
            admitted.refusal.get_or_insert_with(|| Refusal::new(words.clone(), "spec", None));
        }
        admitted
    }

    fn dry_run(&self) -> Option<&'a PodDryRun> {
        self.store().pod_dry_run(&self.order.key)
    }

    fn is_new(&self, template: &Value) -> bool {
        same_template(template, self.template())
    }

    /// Learns what webhooks add from the dry run of a pod, where there is one. It overrules the live pods.
    pub fn learn_from_dry_run(&mut self) {
        let Some(PodDryRun::Admitted(pod)) = self.dry_run() else { return };
        let Ok(PodTemplate { metadata, spec }) = api::view(pod) else { return };
        let key = self.order.key;
        let controller = (!Kind::of(&key).is_some_and(Kind::is_bare_pod)).then_some(key);
        let expected = self.admit(controller, self.template(), &Labels::default()).class;
        self.injection =
            Injection::between(&expected, &[&Class::new(key, controller, metadata.labels, Arc::new(spec))]);
    }

    /// Learns what webhooks add from these pods, which were made from this template.
    pub fn learn_injection(&mut self, template: &Value, pods: impl Iterator<Item = PodId>) {
        let live: Vec<&Class> = pods.take(20).map(|id| self.cluster.class_of(id)).collect();
        let Some(first) = live.first().filter(|_| !matches!(self.dry_run(), Some(PodDryRun::Admitted(_)))) else {
            return;
        };
        let pod = Submission {
            owner: self.order.key,
            controller: first.controller,
            template,
            labels: &Labels::default(),
            injection: &Injection::default(),
        };
        self.injection = Injection::between(&admission::admit(&Store::unchanged(self.cluster), pod).class, &live);
    }

    /// What becomes of pods made from `template`, given those that were. Wakes the ones that the change may repair.
    pub fn judge_start(&self, template: &Value, revision: u16, pods: &mut [Replica]) -> Start {
        let key = self.order.key;
        let lack = kubelet::missing_references(self.store(), key, template).into_iter().next();
        let lack = lack.or_else(|| kubelet::invalid_image(self.cluster, key, self.live_template(), template));
        let is_supplied = || {
            let is_new =
                |needed: &ObjectKey| self.store().is_edited(needed) && self.cluster.snapshot.get(needed).is_none();
            kubelet::needed_objects(key, template).iter().any(is_new)
                || !kubelet::missing_references(&Store::unchanged(self.cluster), key, template).is_empty()
        };
        let lacks_something = |pod: &&mut Replica| {
            let waiting = self.cluster.pod(pod.id).and_then(|pod| pod.waiting).unwrap_or_default();
            pod.revision == revision
                && pod.state == PodState::Failing
                && matches!(waiting.as_str(), "ContainerCreating" | "PodInitializing" | "CreateContainerConfigError")
        };
        let mut waiting = pods.iter_mut().filter(lacks_something).peekable();
        if waiting.peek().is_some() && (lack.is_some() || is_supplied()) {
            for pod in waiting {
                pod.state = PodState::Starting;
            }
        }
        let tells = |pod: &Replica| {
            pod.revision == revision
                && pod.state != PodState::Pending
                && !pod.is_terminating()
                && pod.node.is_none_or(|node| !self.cluster.nodes.silent[node])
        };
        // To delete a pod by hand does not undo what it has shown of its template.
        let as_it_is = |pod: &Replica| match self.order.deleted_pods.contains(&pod.id) {
            true => live::replica(self.cluster, pod.id, pod.revision, pod.slot),
            false => Some(*pod),
        };
        let mut bound = pods.iter().filter_map(as_it_is).filter(tells).peekable();
        if let Some(lack) = lack {
            return Start::Lacks(lack);
        }
        let all_fail = bound.peek().is_some() && bound.clone().all(|pod| pod.state == PodState::Failing);
        let refused = if bound.any(|pod| pod.state == PodState::Ready) { None } else { self.kubelet_refusal(template) };
        refused.unwrap_or(if all_fail { Start::Fails } else { Start::Serves })
    }

    fn kubelet_refusal(&self, template: &Value) -> Option<Start> {
        let read = if self.dry_run().is_some() && self.is_new(template) { kubelet::Pod::new } else { kubelet::Pod::of };
        let mut pod = read(self.store(), self.order.key, template)?;
        pod.finishes |= self.order.is_hook && Kind::of(&self.order.key).is_some_and(Kind::runs_once);
        let (message, obstacle) = kubelet::refusal(&pod)?;
        Some(Start::Refused(Refusal::at(message, obstacle.field, None), obstacle.why))
    }

    pub fn revision(&mut self, Admitted { class, refusal }: Admitted, start: Start) -> Revision {
        Revision { class: Some(self.overlay.add_class(class, self.order.view)), refusal, start, ..Revision::default() }
    }
}
