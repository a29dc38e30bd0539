//! Which nodes take a pod, and why not the others. Each pod is judged alone, on the cluster as it is.

use objects::api::PodName;
use objects::change::{Change, Edit};
use objects::config::{Config, KindSettings};
use objects::source::Source;
use objects::workload::Kind;
use objects::{Name, ObjectKey};
use serde_json::Value;

use crate::admission::quota::Ledger;
use crate::answer::Obstacle;
use crate::choice::Chooser;
use crate::cluster::{ClassId, NodeId, Overlay, Placement, PodId, Resident, Store};
use crate::explain;
use crate::lowering;
use crate::plan::knock_on::KnockOn;
use crate::scheduler::{Applicant, volume_binding};
use crate::sim::ControlPlane;
use crate::twin::Twin;
use crate::workloads::{self, Allowance, NewPod, Order, PodState, live};

#[derive(Debug, Clone)]
pub struct PodFit {
    pub workload: ObjectKey,
    pub namespace: Name,
    pub name: PodName,
    /// The scheduler's, less its preemption part; `None` when a node fits.
    pub message: Option<String>,
    /// Why the API server would not create the pod.
    pub refusal: Option<String>,
    /// What its placement depends on that is outside the model.
    pub unknown: Option<String>,
    pub obstacles: Vec<Obstacle>,
    /// Where it would preempt when no node fits, and whom.
    pub preempts: Option<(Name, Vec<PodName>)>,
    pub nodes: Vec<NodeFit>,
}

impl PodFit {
    pub fn fits(&self) -> bool {
        self.message.is_none() && self.refusal.is_none()
    }
}

#[derive(Debug, Clone)]
pub struct NodeFit {
    pub name: Name,
    pub zone: Option<Name>,
    pub fits: bool,
    pub reasons: Vec<String>,
    /// Weighted, by plugin.
    pub scores: Vec<(&'static str, i64)>,
}

struct Candidate<'a> {
    workload: ObjectKey,
    name: PodName,
    class: ClassId,
    /// A daemon's node.
    target: Option<NodeId>,
    /// The pod itself, when it exists.
    live: Option<PodId>,
    refusal: Option<String>,
    source: &'a Source,
}

/// One new pod of each workload of the change.
pub fn of_change(twin: &Twin, change: &Change, config: &Config) -> Result<Vec<PodFit>, String> {
    let whole = KnockOn::of_declared_kinds(&twin.cluster, change, config);
    let lowered = lowering::lower(&twin.cluster, &whole.change);
    if let Some((_, edit, why)) = lowered.unknown.first() {
        return Err(format!("{}: cannot tell {why}", edit.key));
    }
    let change = &*lowered.change;
    let mut overlay = Overlay::new(Store::new(&twin.cluster, change.edits()));
    let mut candidates = Vec::new();
    let nowhere = Source::default();
    for Edit { key, before, after, source, .. } in change.edits() {
        let Some(after) = after else { continue };
        if Kind::of(key).is_some_and(|kind| !kind.delegates()) {
            candidates.push(next_pod(&mut overlay, *key, before.as_ref(), after, source)?);
        } else if let Some(reason) = change.undescribed.get(key) {
            return Err(format!("{key}: cannot tell its pods: {reason}"));
        } else if let Some(kind) = config.kind_of(key).filter(|_| !change.followed.contains(key)) {
            // The workload of a resource that changes is in the change already.
            let owned = twin.cluster.owned_workloads(key);
            for stored in owned.iter().filter_map(|owned| twin.snapshot().get(owned)) {
                let live = stored.value();
                candidates.push(next_pod(&mut overlay, stored.key(), Some(&live), &live, &nowhere)?);
            }
            if owned.is_empty() {
                let order = Order::new(*key, before.as_ref(), after);
                candidates.extend(next_declared_pod(&mut overlay, order, kind, source)?);
            }
        }
    }
    if candidates.is_empty() {
        let refused = change.rejections.first().map(|rejection| rejection.message.clone());
        return Err(refused.unwrap_or_else(|| "the manifests hold no pod and no workload".to_owned()));
    }
    Ok(judge_all(twin, &overlay, &candidates))
}

/// As [`of_live`], and for a resource of an unknown kind also the workloads that it owns.
pub fn of_named(twin: &Twin, key: &ObjectKey) -> Result<Vec<PodFit>, String> {
    let mut all = if Kind::of(key).is_none() { twin.cluster.owned_workloads(key) } else { Vec::new() };
    if all.is_empty() || !twin.cluster.pods_of(key).is_empty() {
        all.insert(0, *key);
    }
    Ok(all.iter().map(|each| of_live(twin, each)).collect::<Result<Vec<_>, _>>()?.concat())
}

/// A live pod; or a workload's pending pods, one of each sort; or, if it has none, its next pod.
pub(crate) fn of_live(twin: &Twin, key: &ObjectKey) -> Result<Vec<PodFit>, String> {
    let cluster = &twin.cluster;
    let mut overlay = Overlay::unchanged(cluster);
    let source = Source::default();
    if Kind::of(key).is_some_and(Kind::delegates) && cluster.snapshot.get(key).is_some() {
        let made = lowering::workloads_of(overlay.store(), key).map_err(|why| format!("{key}: cannot tell {why}"))?;
        let fits: Vec<_> = made.iter().map(|made| of_live(twin, &ObjectKey::of(made))).collect::<Result<_, _>>()?;
        if !fits.is_empty() {
            return Ok(fits.concat());
        }
    }
    let is_pending = |id: &PodId| live::lone_replica(cluster, *id).is_some_and(|pod| pod.state == PodState::Pending);
    let mut ids: Vec<_> = if Kind::of(key).is_some_and(Kind::is_bare_pod) {
        Vec::from_iter(cluster.pod_named(&key.namespace, &key.name))
    } else {
        cluster.pods_of(key).iter().copied().filter(is_pending).collect()
    };
    ids.dedup_by_key(|id| cluster.census.class_of[*id]);
    if ids.is_empty() {
        if let Some(object) = Kind::of(key).and_then(|_| lowering::with_template(overlay.store(), key)) {
            let candidate = next_pod(&mut overlay, *key, Some(&object), &object, &source)?;
            return Ok(judge_all(twin, &overlay, &[candidate]));
        }
        ids.extend(cluster.pods_of(key).first());
    }
    if ids.is_empty() {
        return Err(format!("there is no {key} with pods in the namespace {}; -n names another", key.namespace));
    }
    let candidate = |id: PodId| {
        let pod = &cluster.snapshot.pods[id];
        let class = cluster.class_of(id);
        Candidate {
            workload: class.owner,
            name: pod.metadata.name.clone(),
            class: cluster.census.class_of[id],
            target: if class.is_daemon { live::daemon_slot(cluster, pod).node() } else { None },
            live: Some(id),
            refusal: None,
            source: &source,
        }
    };
    Ok(judge_all(twin, &overlay, &ids.into_iter().take(20).map(candidate).collect::<Vec<_>>()))
}

fn next_pod<'a>(
    overlay: &mut Overlay<'_>,
    key: ObjectKey,
    before: Option<&Value>,
    after: &Value,
    source: &'a Source,
) -> Result<Candidate<'a>, String> {
    let is_bare = Kind::of(&key).is_some_and(Kind::is_bare_pod);
    // A CronJob's pods are its Job's, and a workload that is scaled to zero still has a next pod.
    let (as_key, before, mut object) = if Kind::of(&key).is_some_and(Kind::is_scheduled) {
        (Kind::Job.key(&key.namespace, &key.name), None, after["spec"]["jobTemplate"].clone())
    } else {
        (key, before, after.clone())
    };
    if !is_bare && let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) {
        spec.retain(|field, value| {
            !(field == "paused" || field == "updateStrategy" || (field == "replicas" && *value == 0))
        });
    }
    let built = workloads::build(overlay, Order::new(as_key, before, &object), &mut Allowance::default());
    let workload = built.map_err(|why| format!("{key}: {why}"))?.workload;
    let coming = workload.arrivals(overlay).into_iter().find(|(pod, _)| pod.revision == workload.newest());
    let class = coming.map(|(pod, _)| pod.class).or(workload.newest_class());
    let class = class.ok_or_else(|| format!("{key} has no pod template"))?;
    let numbered = overlay.class(class).pod_name();
    let name = if is_bare { key.name } else { numbered.unwrap_or(key.name) };
    // A bare pod that exists, and a StatefulSet's, take the place of the one with their name.
    let live = overlay.cluster.live_pods_of(&key).find(|(_, pod)| pod.name() == name).map(|(id, _)| id);
    let refusal = workload.revision(workload.newest()).refusal.as_ref().map(|refusal| refusal.message.clone());
    Ok(Candidate { workload: key, name: name.as_str().into(), class, target: None, live, refusal, source })
}

/// `None` for a resource that wants no pods.
fn next_declared_pod<'a>(
    overlay: &mut Overlay<'_>,
    order: Order<'_>,
    kind: &KindSettings,
    source: &'a Source,
) -> Result<Option<Candidate<'a>>, String> {
    let key = order.key;
    let built = workloads::build_declared(overlay, order, kind, &mut Allowance::default());
    let workload = built.map_err(|why| format!("{key}: cannot tell {why}"))?.workload;
    let newest = workload.newest();
    let coming = workload.arrivals(overlay).into_iter().map(|(pod, _)| pod);
    let possible = workload.creations().unwrap_or_default();
    // A pod that is added has no place to take over, so it is the harder one to fit.
    let forerunner = |pod: &NewPod| workload.controller.forerunners(&workload, *pod).first().map(|old| old.id);
    let Some(pod) = coming.chain(possible).filter(|pod| pod.revision == newest).min_by_key(forerunner) else {
        return Ok(None);
    };
    Ok(Some(Candidate {
        workload: key,
        name: key.name.as_str().into(),
        class: pod.class,
        target: None,
        live: forerunner(&pod),
        refusal: workload.revision(newest).refusal.as_ref().map(|refusal| refusal.message.clone()),
        source,
    }))
}

fn judge_all(twin: &Twin, overlay: &Overlay<'_>, candidates: &[Candidate<'_>]) -> Vec<PodFit> {
    let plane = ControlPlane::new(twin, overlay);
    let mut placement = plane.placement();
    candidates.iter().map(|candidate| placement.try_out(|placement| judge(&plane, placement, candidate))).collect()
}

/// Leaves the cluster as the scheduler would see it when it takes up this pod.
fn prepare(plane: &ControlPlane<'_>, placement: &mut Placement, candidate: &Candidate<'_>) {
    let ControlPlane { cluster, overlay, scheduler, .. } = plane;
    if let Some(resident) = candidate.live.and_then(|pod| live::lone_replica(cluster, pod)?.resident()) {
        placement.remove(resident);
    }
    // A claim that is bound at once will be before long; the first place that it can be given stands for the rest.
    let namespace = overlay.class(candidate.class).namespace;
    let awaited: Vec<_> = volume_binding::awaited(scheduler, placement, candidate.class)
        .filter_map(|(mount, supply)| {
            Some((mount.claim, *volume_binding::immediate_choices(scheduler, placement, supply).first()?))
        })
        .collect();
    for (claim, binding) in awaited {
        if cluster.snapshot.get(&ObjectKey::new("PersistentVolumeClaim", &namespace, &claim)).is_none() {
            placement.bind(namespace, claim, binding);
        }
    }
    for other in workloads::moving_pods(cluster).filter(|other| Some(other.id) != candidate.live) {
        if let Some(node) = other.nominated_node() {
            placement.nominate(node, other.id, other.class);
        }
    }
}

fn judge(plane: &ControlPlane<'_>, placement: &mut Placement, candidate: &Candidate<'_>) -> PodFit {
    let ControlPlane { cluster, overlay, scheduler, quotas, .. } = plane;
    let class = candidate.class;
    prepare(plane, placement, candidate);
    let pod = Applicant { target: candidate.target, ..Applicant::of(class) };
    let diagnosis = scheduler.diagnose(placement, pod);
    let by_plugin = scheduler.score(placement, class, &diagnosis.fitting, true).by_plugin.unwrap_or_default();

    let row = |node, fits, reasons, scores| NodeFit {
        name: cluster.nodes.name(node),
        zone: cluster.nodes.get(node).zone(),
        fits,
        reasons,
        scores,
    };
    let mut nodes = Vec::new();
    for (at, node) in diagnosis.fitting.iter().enumerate() {
        nodes.push(row(
            *node,
            true,
            Vec::new(),
            by_plugin.iter().map(|(plugin, scores)| (*plugin, scores[at].into())).collect(),
        ));
    }
    for (node, reason) in diagnosis.refused() {
        nodes.push(row(node, false, diagnosis.words(scheduler, placement, pod, node, reason), Vec::new()));
    }
    nodes.sort_by_key(|node| node.name);

    let mut fit = PodFit {
        workload: candidate.workload,
        namespace: overlay.class(class).namespace,
        name: candidate.name.clone(),
        message: None,
        refusal: candidate.refusal.clone(),
        unknown: scheduler.constraints(class).outside_model.clone(),
        obstacles: Vec::new(),
        preempts: None,
        nodes,
    };
    if fit.refusal.is_none() && candidate.live.is_none() {
        fit.refusal =
            Ledger::default().refusal(overlay.class(class), quotas.charges(class)).map(|refusal| refusal.message);
    }
    if cluster.knows_placement() {
        fit.message = diagnosis.message(scheduler, placement, pod);
    }
    if fit.message.is_none() {
        return fit;
    }
    fit.obstacles = explain::obstacles(scheduler, placement, class, &diagnosis);
    explain::root_fields(&candidate.workload, &mut fit.obstacles);
    for obstacle in &mut fit.obstacles {
        obstacle.location = obstacle.field.as_ref().and_then(|field| candidate.source.locate(field));
    }
    if scheduler.may_preempt(class)
        && let Some(found) = scheduler.preemptions(placement, pod, &mut Chooser::default()).first()
    {
        let victims = found.victims.iter().map(|victim| overlay.pod_name(victim.pod, victim.class));
        fit.preempts = Some((cluster.nodes.name(found.node), victims.collect()));
    }
    fit
}

/// Schedules copies of a bare pod one after another with every node scored, and gives their nodes. It stops at the
/// first that does not fit.
pub fn place_copies(twin: &Twin, pod: &Value, count: usize) -> Vec<Name> {
    let mut overlay = Overlay::unchanged(&twin.cluster);
    let mut placement = twin.cluster.placement();
    let key = ObjectKey { kind: objects::name(Kind::Pod.name()), ..ObjectKey::of(pod) };
    let Ok(Candidate { class, .. }) = next_pod(&mut overlay, key, None, pod, &Source::default()) else {
        return Vec::new();
    };
    let scheduler = ControlPlane::new(twin, &overlay).scheduler;
    let mut placed = Vec::new();
    while placed.len() < count {
        let mut nodes = scheduler.feasible(&mut placement, Applicant::of(class));
        scheduler.keep_best(&mut placement, class, &mut nodes);
        let Some(&node) = nodes.first() else { break };
        placement.add(Resident::phantom(class, node), overlay.class(class));
        placed.push(twin.cluster.nodes.name(node));
    }
    placed
}
