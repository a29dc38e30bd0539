//! From API objects to [`Unit`]s: a workload's revisions, the classes of the pods that they make, and its pods now.

mod allowance;
mod daemon_set;
mod deployment;
mod doubts;
mod history;
mod one_off;
mod outsiders;
mod standing;
mod stateful_set;

use objects::api::{self, Effect, Labels, Pod, PodSpec, Taint, Workload};
use objects::{FieldPath, Name, ObjectKey, name};
use serde_json::Value;

pub use allowance::Allowance;
pub use outsiders::{bystanders, outsiders};
pub use standing::standing;

use crate::admission::{self, Admitted, Injection, Submission};
use crate::controllers::{Birth, Controller, Deployment, Flock, Member, NO_SLOT, Revision, Sizes, Stage, Start, Unit};
use crate::model::{Class, NO_NODE, PodId, Scene, Standing, Twin};

/// A workload before and after a change.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub key: ObjectKey,
    pub before: Option<&'a Value>,
    /// `Null` when it is deleted.
    pub after: &'a Value,
    pub is_hook: bool,
    /// Pods that someone deletes by hand once the change is in.
    pub deleted_pods: &'a [PodId],
}

pub struct Built {
    pub unit: Unit,
    pub injection: Injection,
    /// Why outdated pods stay: the note's id and its words.
    pub holdback: Option<(&'static str, String)>,
}

pub fn is_workload(key: &ObjectKey) -> bool {
    match key.group.as_str() {
        "apps" => matches!(key.kind.as_str(), "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet"),
        "batch" => key.kind == "Job",
        "" => matches!(key.kind.as_str(), "Pod" | "ReplicationController"),
        _ => false,
    }
}

/// Where an object of this kind keeps its pod's `metadata` and `spec`.
pub fn template_path(key: &ObjectKey) -> FieldPath {
    FieldPath::dotted(match key.kind.as_str() {
        "Pod" => "",
        "CronJob" => "spec.jobTemplate.spec.template",
        _ => "spec.template",
    })
}

pub fn template_of<'a>(key: &ObjectKey, object: &'a Value) -> &'a Value {
    template_path(key).get(object).unwrap_or(&Value::Null)
}

pub fn same_template(a: &Value, b: &Value) -> bool {
    a == b || objects::apply::normal_template(a) == objects::apply::normal_template(b)
}

/// The error says what cannot be modelled.
pub fn build(scene: &mut Scene<'_>, order: Order<'_>, allowance: &mut Allowance) -> Result<Built, String> {
    let workload = match order.after {
        Value::Null => Workload::default(),
        _ if order.key.kind == "Pod" => Workload::default(),
        after => api::view(after)?,
    };
    let present = scene.twin.pods_of(&order.key).len();
    allowance.after(present, workload.spec.replicas.unwrap_or(0).into())?;
    let mut builder = Builder { twin: scene.twin, scene, order, injection: Injection::default(), holdback: None };
    builder.check_orphans(&workload)?;
    let unit = match order.key.kind.as_str() {
        _ if order.after.is_null() => builder.deleted(),
        "Deployment" => builder.deployment(&workload)?,
        "StatefulSet" => builder.stateful_set(&workload)?,
        "DaemonSet" => builder.daemon_set(&workload)?,
        "Job" => builder.job(&workload)?,
        "Pod" => builder.bare_pod(),
        _ => builder.replica_set(&workload),
    };
    builder.check_injected_security(&unit)?;
    let sizes = unit.flock.sizes.iter().copied().map(u64::from).sum::<u64>();
    *allowance = allowance.after(present, sizes.max(unit.desired.into()))?;
    Ok(Built { unit, injection: builder.injection, holdback: builder.holdback })
}

/// For how long a pod stays on an unreachable node; `None` for ever.
pub fn patience(spec: &PodSpec) -> Option<i64> {
    let taint =
        Taint { key: name("node.kubernetes.io/unreachable"), value: Name::default(), effect: Effect::NoExecute };
    let mut tolerating = spec.tolerations.iter().filter(|toleration| toleration.tolerates(&taint)).peekable();
    if tolerating.peek().is_none() {
        Some(0)
    } else {
        tolerating.filter_map(|toleration| toleration.toleration_seconds).min()
    }
}

/// A pod of the snapshot as a run first sees it; `None` for one that is about to vanish.
pub fn member(twin: &Twin<'_>, id: PodId, revision: u16, slot: u32) -> Option<Member> {
    let (pod, host) = (twin.pod(id)?, twin.census.node_of[id as usize]);
    let is_stranded = host != NO_NODE && twin.nodes.silent[host as usize];
    let stage = match pod.node {
        None if pod.is_terminating() => return None,
        None => Stage::Pending,
        Some(_) if pod.is_terminating() && (is_stranded || twin.is_overdue(pod)) => Stage::Stuck,
        Some(_) if pod.is_terminating() => Stage::Terminating,
        Some(_) if is_stranded => patience(&pod.spec).map_or(Stage::Failing, |_| Stage::Stuck),
        Some(_) if pod.ready => Stage::Ready,
        Some(_) if pod.is_failing(twin.census.now) && !waits_for_disk(twin, id, pod) => Stage::Failing,
        Some(_) => Stage::Starting,
    };
    let nominated = pod.nominated_node.and_then(|node| twin.nodes.id(node)).unwrap_or(NO_NODE);
    let cost = pod.metadata.annotations.find("controller.kubernetes.io/pod-deletion-cost");
    Some(Member {
        stage,
        node: if stage == Stage::Pending { nominated } else { host },
        deletion_cost: cost.and_then(|cost| cost.parse().ok()).unwrap_or(0),
        ..Member::pending(id, Birth { class: twin.census.class_of[id as usize], revision, slot })
    })
}

/// Still being created, while a pod on another node mounts one of its claims.
fn waits_for_disk(twin: &Twin<'_>, id: PodId, pod: &Pod) -> bool {
    let claims = &twin.census.classes[twin.census.class_of[id as usize]].claims;
    let holds_one = |other: &Pod| {
        let mut mounted = other.spec.volumes.iter().filter_map(|volume| volume.persistent_volume_claim);
        other.node.is_some()
            && other.node != pod.node
            && !other.is_finished()
            && mounted.any(|claim| claims.contains(&claim.claim_name))
    };
    Standing::of(pod) == Standing::Starting
        && !claims.is_empty()
        && twin.snapshot.pods_in(&pod.metadata.namespace).iter().any(holds_one)
}

/// The node that a DaemonSet's pod is on, or is meant for.
pub fn daemon_slot(twin: &Twin<'_>, pod: &Pod) -> u32 {
    let meant_for = || {
        pod.spec.required_node_affinity()?.node_selector_terms.first()?.match_fields.first()?.values.first().copied()
    };
    pod.node.or_else(meant_for).and_then(|node| twin.nodes.id(node)).unwrap_or(NO_SLOT)
}

pub fn ordinal(pod: &Pod) -> u32 {
    pod.name().rsplit_once('-').and_then(|(_, ordinal)| ordinal.parse().ok()).unwrap_or(NO_SLOT)
}

fn flock_of(mut pods: Vec<Member>) -> Flock {
    pods.sort_by_key(|pod| pod.slot);
    Flock { pods, ..Flock::default() }
}

fn labels<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.into_iter().map(|(key, value)| (name(key), name(value))).collect()
}

struct Builder<'s, 'a> {
    twin: &'a Twin<'a>,
    scene: &'s mut Scene<'a>,
    order: Order<'s>,
    injection: Injection,
    holdback: Option<(&'static str, String)>,
}

impl<'s, 'a> Builder<'s, 'a> {
    fn template(&self) -> &'s Value {
        template_of(&self.order.key, self.order.after)
    }

    fn live_template(&self) -> Option<&'s Value> {
        Some(template_of(&self.order.key, self.order.before?))
    }

    fn pods(&self) -> impl Iterator<Item = (PodId, &'a Pod)> + Clone + use<'a> {
        let twin = self.twin;
        twin.pods_of(&self.order.key).iter().map(move |id| (*id, &twin.snapshot.pods[*id as usize]))
    }

    fn member(&self, id: PodId, revision: u16, slot: u32) -> Option<Member> {
        let pod = member(self.twin, id, revision, slot)?;
        match pod.stage {
            _ if !self.order.deleted_pods.contains(&id) => Some(pod),
            Stage::Pending => None,
            _ => Some(Member { stage: Stage::Terminating, ..pod }),
        }
    }

    fn admit(&self, controller: Option<ObjectKey>, template: &Value, labels: &Labels) -> Admitted {
        admission::admit(
            self.scene,
            Submission { owner: self.order.key, controller, template, labels, injection: &self.injection },
        )
    }

    /// Learns what webhooks add from these pods, which were made from this template.
    fn learn_injection(&mut self, template: &Value, pods: impl Iterator<Item = PodId>) {
        let census = &self.twin.census;
        let live: Vec<&Class> = pods.take(20).map(|id| &census.classes[census.class_of[id as usize]]).collect();
        if let Some(first) = live.first() {
            let (labels, injection) = (&Labels::default(), &Injection::default());
            let pod = Submission { owner: self.order.key, controller: first.controller, template, labels, injection };
            self.injection = Injection::between(&admission::admit(&Scene::unchanged(self.twin), pod).class, &live);
        }
    }

    /// What becomes of pods made from `template`, given those that were. Wakes the ones that the change may repair.
    fn judge_start(&self, template: &Value, revision: u16, pods: &mut [Member]) -> Start {
        let key = self.order.key;
        let lack = admission::missing_references(self.scene, key, template).into_iter().next();
        let lack = lack.or_else(|| admission::invalid_image(self.twin, key, self.live_template(), template));
        let is_supplied = || {
            let is_new =
                |needed: &ObjectKey| self.scene.world.is_edited(needed) && self.twin.snapshot.get(needed).is_none();
            admission::needed_objects(key, template).iter().any(is_new)
                || !admission::missing_references(&Scene::unchanged(self.twin), key, template).is_empty()
        };
        let lacks_something = |pod: &&mut Member| {
            let waiting = self.twin.pod(pod.id).and_then(|pod| pod.waiting).unwrap_or_default();
            pod.revision == revision
                && pod.stage == Stage::Failing
                && matches!(waiting.as_str(), "ContainerCreating" | "PodInitializing" | "CreateContainerConfigError")
        };
        let mut waiting = pods.iter_mut().filter(lacks_something).peekable();
        if waiting.peek().is_some() && (lack.is_some() || is_supplied()) {
            waiting.for_each(|pod| pod.stage = Stage::Starting);
        }
        let is_on_live_node = |pod: &&Member| pod.node == NO_NODE || !self.twin.nodes.silent[pod.node as usize];
        let own =
            pods.iter().filter(|pod| pod.revision == revision && pod.stage != Stage::Pending && !pod.is_terminating());
        let mut bound = own.filter(is_on_live_node).peekable();
        match lack {
            Some(lack) => Start::Lacks(lack),
            None if bound.peek().is_some() && bound.all(|pod| pod.stage == Stage::Failing) => Start::Fails,
            None => Start::Serves,
        }
    }

    fn revision(&mut self, Admitted { class, refusal }: Admitted, start: Start) -> Revision {
        Revision { class: Some(self.scene.add_class(class)), refusal, start, ..Revision::default() }
    }

    /// The garbage collector takes its pods, as a ReplicaSet of size zero would.
    fn deleted(&self) -> Unit {
        let pods = self.pods().filter_map(|(id, _)| self.member(id, 0, NO_SLOT)).collect();
        Unit {
            key: self.order.key,
            controller: Controller::Deployment(Deployment { is_paused: true, ..Deployment::default() }),
            revisions: vec![Revision::default()],
            desired: 0,
            flock: Flock { sizes: Sizes::from_elem(0, 1), ..flock_of(pods) },
        }
    }
}
