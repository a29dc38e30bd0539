//! A workload as it is now: read with its pods, and judged as its kind says.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use jiff::Timestamp;
use objects::ObjectKey;
use objects::api::{self, POD, Workload};
use objects::credentials::Known;
use objects::workload::{Kind, Progress, Revision, Rollout, TroubleKind};
use outcomes::deploy::Blocker;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Pod;
use crate::api::{ApiError, Client};

#[derive(Debug, Clone, Default)]
pub struct Seen {
    pub uid: String,
    pub generation: i64,
    pub desired: u32,
    pub serving: u32,
    /// It has as many pods as it wants, all available, and those that its strategy replaces are new.
    pub complete: bool,
    /// A Job or a bare pod that has run to its end, well or badly.
    pub finished: bool,
    /// Its controller says that it has failed.
    pub gave_up: bool,
    /// Reloader restarts its pods when their configuration changes, even where a plan could not see the change.
    pub is_reloaded: bool,
    /// For an operator's resource: why its being complete does not show that the change has landed.
    pub caveat: Option<&'static str>,
    /// What its controller says is wrong, and since when.
    pub complaint: Option<(String, Option<Timestamp>)>,
    pub pods: Vec<Pod>,
    /// The templates that it has had, by [`Pod::revision`].
    pub templates: BTreeMap<String, Value>,
}

impl Seen {
    /// The pod that is worst off, a new one before an old one. Refused pods stay, so they do not count while a
    /// new one that was admitted is starting.
    pub fn worst_pod(&self) -> Option<&Pod> {
        let has_admitted = self.pods.iter().any(|pod| pod.is_new && pod.admitted && !pod.is_serving());
        let counts = |pod: &Pod| self.gave_up || pod.is_active() || pod.is_new && pod.is_refused() && !has_admitted;
        let troubled = self.pods.iter().filter(|pod| pod.trouble.is_some() && counts(pod));
        troubled.max_by_key(|pod| (pod.is_new, pod.trouble_kind()))
    }

    pub fn blocker(&self) -> Option<Blocker> {
        let of_pod = self.worst_pod().and_then(|pod| {
            let trouble = pod.trouble.as_ref()?;
            Some(Blocker { pod: Some(pod.name.clone()), message: trouble.message.clone(), since: trouble.since })
        });
        let of_controller = || self.complaint.clone().map(|(message, since)| Blocker { pod: None, message, since });
        let leaving = || {
            let pod = self.pods.iter().find(|pod| pod.terminating)?;
            Some(Blocker { pod: Some(pod.name.clone()), message: "terminating".to_owned(), since: None })
        };
        of_pod.or_else(of_controller).or_else(leaving)
    }

    /// A webhook that refuses a pod, or a runtime that cannot start it, may quote its template.
    fn hide_credentials_of(&mut self, workload: &Value) {
        let known = LazyCell::new(|| Known::of([workload.clone()]));
        let of_pods = self.pods.iter_mut().filter_map(|pod| Some(&mut pod.trouble.as_mut()?.message));
        for message in of_pods.chain(self.complaint.as_mut().map(|(message, _)| message)) {
            *message = known.hide(message);
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotated {
    annotations: BTreeMap<String, IgnoredAny>,
}

/// `None` when there is no such workload.
pub fn read(client: &Client, key: &ObjectKey) -> Result<Option<Seen>, ApiError> {
    let Some(kind) = Kind::of(key) else { return Ok(None) };
    let object = match client.get(key) {
        Ok(Some(object)) => object,
        Ok(None) => return Ok(None),
        // A role that was written for Kubernetes' own kinds.
        Err(ApiError::Forbidden(_)) if !kind.is_built_in() => {
            return Ok(Some(Seen { complete: true, caveat: Some("it may not be read"), ..Seen::default() }));
        }
        Err(error) => return Err(error),
    };
    let malformed = |cause| ApiError::Malformed { path: key.to_string(), cause };
    let workload: Workload = kind.view(&object).map_err(malformed)?;
    let selector = workload.spec.selector.as_ref().map(ToString::to_string).unwrap_or_default();

    // The workload, then its revisions, which may own its pods.
    let mut owners = vec![workload.metadata.uid];
    let mut revisions = Vec::new();
    if let Some(kept_in) = kind.revisions() {
        for listed in client.list(kept_in.kind, &key.namespace, &selector)? {
            let metadata: api::Meta = api::view(&listed["metadata"]).map_err(malformed)?;
            if metadata.controller.is_some_and(|owner| owner.uid == workload.metadata.uid) {
                owners.push(metadata.uid);
                revisions.push(kept_in.read(&listed).map_err(malformed)?);
            }
        }
    }
    let rollout = Rollout { kind, workload: &workload };
    let current = rollout.current_hashes(kind.template(&object), &revisions);

    let listed = if kind.is_bare_pod() { vec![object.clone()] } else { client.list(POD, &key.namespace, &selector)? };
    let mut pods = Vec::new();
    for listed in &listed {
        let pod: api::Pod = api::view(listed).map_err(malformed)?;
        if kind.is_bare_pod()
            || kind.delegates()
            || pod.metadata.controller.is_some_and(|owner| owners.contains(&owner.uid))
        {
            let hash = kind.revisions().and_then(|revisions| revisions.hash_of(&pod)).unwrap_or_default();
            pods.push(Pod {
                revision: hash.into(),
                is_new: current.as_ref().is_none_or(|current| current.contains(&hash)),
                is_due: kind.updates(&workload, &pod),
                ..Pod::read(&pod, listed).map_err(malformed)?
            });
        }
    }
    let Annotated { annotations } = api::view(&object["metadata"]).map_err(malformed)?;
    let is_reloaded = annotations.keys().any(|key| key.contains("reloader.stakater.com/"));
    let mut seen = Seen { is_reloaded, ..judge(rollout, revisions, pods) };
    seen.complete &= has_seen_its_template(client, &object)?;
    seen.hide_credentials_of(&object);
    Ok(Some(seen))
}

fn judge(rollout: Rollout<'_>, revisions: Vec<Revision>, pods: Vec<Pod>) -> Seen {
    let Rollout { kind, workload } = rollout;
    let count = |counts: fn(&Pod) -> bool| pods.iter().filter(|pod| counts(pod)).count() as u32;
    let serving = count(Pod::is_serving);
    // A batch workload's pods need only start, and may have succeeded since.
    let has_started = |pod: &Pod| pod.started && pod.trouble_kind() < Some(TroubleKind::CrashLoop);
    let progress = Progress {
        wanted: kind.wanted(workload),
        active: count(Pod::is_active),
        ready: if kind.is_batch() { count(has_started) } else { serving },
        outdated: count(|pod| pod.is_active() && pod.is_due && !pod.is_new),
    };
    Seen {
        uid: workload.metadata.uid.to_string(),
        generation: workload.metadata.generation,
        desired: if kind == Kind::Kafka { progress.active } else { progress.wanted },
        serving,
        complete: rollout.is_complete(progress),
        finished: kind.ending(workload).is_some(),
        gave_up: rollout.has_given_up(),
        is_reloaded: false,
        caveat: caveat(rollout),
        complaint: rollout
            .complaints()
            .next()
            .map(|said| (said.explained(), said.last_transition_time))
            .or_else(|| unheeded(rollout)),
        templates: revisions.into_iter().map(|revision| (revision.hash.into(), revision.template)).collect(),
        pods,
    }
}

/// A Rollout's own generation says nothing of a template that it only refers to.
fn has_seen_its_template(client: &Client, object: &Value) -> Result<bool, ApiError> {
    let operator = Kind::of_object(object).and_then(Kind::operator).filter(|operator| operator.has_template);
    let Some(source) = operator.and_then(|operator| (operator.source)(object)) else { return Ok(true) };
    let generation = client.get(&source)?.map(|source| source["metadata"]["generation"].to_string());
    Ok(generation.is_none_or(|generation| object["status"]["workloadObservedGeneration"] == generation))
}

fn caveat(Rollout { kind, workload }: Rollout<'_>) -> Option<&'static str> {
    match workload.status.waits_for {
        Some(awaited) if awaited == "a person" => Some("it waits for a person, and what follows was not watched"),
        Some(_) => Some("it waits for an analysis, and what follows was not watched"),
        None => (kind == Kind::PostgresCluster)
            .then_some("its status does not say whether a change other than of its image or instances has begun"),
    }
}

/// For a resource whose operator has not looked at its present spec.
fn unheeded(Rollout { kind, workload }: Rollout<'_>) -> Option<(String, Option<Timestamp>)> {
    let (operator, status) = (kind.operator()?, &workload.status);
    let is_unseen = status
        .observed_generation
        .map_or(!status.is_settled && kind != Kind::PostgresCluster, |seen| seen < workload.metadata.generation);
    is_unseen.then(|| (format!("{} has not acted on it yet; it needs a ready pod for that", operator.name), None))
}
