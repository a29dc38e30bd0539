//! What the cluster itself says of a workload, and the cause that follows from the reasons that it gives.

use std::collections::BTreeMap;

use objects::api::{EVENT, Event, POD, Phase, Pod, Time};
use objects::change::Origin;
use objects::credentials::Known;
use objects::workload::{Ending, Health};
use objects::{Name, ObjectKey, Snapshot};

use super::answer::Report;
use super::suspect::Suspect;
use crate::answer::{Cause, Problem};
use crate::cluster::Cluster;
use crate::workloads;

/// The reasons for which a kubelet fails a pod for what it is, so that its successors fail too.
const KUBELET_REFUSALS: [&str; 6] = [
    "SysctlForbidden",
    "PodOSNotSupported",
    "AppArmor",
    "TopologyAffinityError",
    "SupplementalGroupsPolicyNotSupported",
    "PodFeatureUnsupported",
];
/// How long a pod may have no node although one fits, and how long where a node has to be made for it.
const SCHEDULING_SECONDS: i64 = 360;
const NEW_NODE_SECONDS: i64 = 900;

/// A namespace's warnings by the kind and name of their object, the latest last.
pub struct Warnings(BTreeMap<(Name, String), Vec<Event>>);

impl Warnings {
    pub fn in_namespace(snapshot: &Snapshot, namespace: &str, unreadable: &mut Vec<String>) -> Self {
        let read = snapshot.all_in(EVENT, namespace).iter().map(|stored| stored.view::<Event>());
        let mut events: Vec<_> = read
            .filter_map(|read| read.map_err(|cause| unreadable.push(cause)).ok())
            .filter(Event::is_warning)
            .collect();
        events.sort_by_key(Event::last_seen);
        let mut by_object = BTreeMap::<_, Vec<_>>::new();
        for event in events {
            by_object.entry((event.involved_object.kind, event.involved_object.name.clone())).or_default().push(event);
        }
        Self(by_object)
    }

    /// A StatefulSet's pod has the name of the one before it, and not its events.
    fn about(&self, kind: &str, name: &str, uid: &str) -> Vec<&Event> {
        let named = self.0.get(&(objects::name(kind), name.to_owned())).into_iter().flatten();
        named
            .filter(|event| uid.is_empty() || event.involved_object.uid.is_empty() || event.involved_object.uid == uid)
            .collect()
    }

    /// Once it has a node, what the scheduler said is past; once it runs, so is what kept it from starting.
    fn of_pod(&self, pod: &Pod) -> Vec<&Event> {
        let mut events = self.about(POD, pod.name(), &pod.metadata.uid);
        events.retain(|event| match event.reason.as_str() {
            "FailedScheduling" => pod.node.is_none(),
            "FailedAttachVolume" | "FailedMount" | "FailedCreatePodSandBox" => pod.phase == Phase::Pending,
            _ => true,
        });
        events
    }
}

#[derive(Default)]
pub struct Testimony {
    pub reports: Vec<Report>,
    /// What has shown itself to last.
    pub problems: Vec<Problem>,
    pub since: Option<Time>,
    known: Known,
}

impl Testimony {
    /// With `awaits_node`, an autoscaler is expected to bring one.
    pub fn of(cluster: &Cluster, suspect: &Suspect<'_>, warnings: &Warnings, awaits_node: bool) -> Self {
        let known = Known::of(cluster.snapshot.get(&suspect.key).map(|stored| stored.value()));
        let mut testimony = Self { known, ..Self::default() };
        testimony.hear_controller(suspect, warnings);
        testimony.hear_refused_pods(suspect, warnings);
        for pod in suspect.unready() {
            testimony.hear_pod(cluster, &suspect.key, pod, warnings, awaits_node);
        }
        testimony
    }

    /// The same reason for several pods is told once, in its latest words.
    fn report(&mut self, about: String, reason: &str, message: &str, since: Option<Time>) -> String {
        let message = self.known.hide(message);
        let report = Report { about, reason: reason.to_owned(), message: message.clone(), since };
        match self.reports.iter_mut().find(|held| held.reason == reason) {
            // The kubelet follows the cause with `Error: ImagePullBackOff`, under the same reason.
            Some(held) if reason == "Failed" && held.message.len() > message.len() => {}
            Some(held) if held.about == report.about => *held = Report { since: earliest(held.since, since), ..report },
            Some(_) => {}
            None => self.reports.push(report),
        }
        message
    }

    fn report_event(&mut self, event: &Event) -> String {
        let about = format!("{}/{}", event.involved_object.kind, event.involved_object.name);
        self.report(about, &event.reason, &event.message, event.first_seen())
    }

    fn blame(&mut self, cause: Cause, pods: u32, message: String) {
        match self.problems.iter_mut().find(|problem| problem.cause == cause) {
            Some(problem) => problem.pods += pods,
            None => self.problems.push(Problem {
                cause,
                pods,
                message,
                obstacles: Vec::new(),
                origin: Origin::Existing { revision: None },
            }),
        }
    }

    fn hear_controller(&mut self, suspect: &Suspect<'_>, warnings: &Warnings) {
        let Some(rollout) = suspect.rollout() else { return };
        let lacking = suspect.wanted().saturating_sub(suspect.active());
        for complaint in rollout.complaints() {
            let since = complaint.last_transition_time;
            let message = self.report(suspect.key.to_string(), &complaint.reason, &complaint.message, since);
            self.since = earliest(self.since, since);
            if complaint.reason == "FailedCreate" {
                self.blame(Cause::PodRefused, lacking.max(1), message);
            } else if suspect.ending() == Some(Ending::Failed) {
                self.blame(Cause::UnreadyPod, 1, message);
            }
        }
        // The other kinds have no condition for a refusal. One that a pod has followed is past.
        let newest = suspect.pods.iter().filter_map(|pod| pod.metadata.creation_timestamp).max();
        let is_short = lacking > 0
            || (rollout.kind.is_per_node() && rollout.workload.status.updated_number_scheduled < suspect.wanted());
        let events = warnings.about(&suspect.key.kind, &suspect.key.name, &rollout.workload.metadata.uid);
        let refusal = events.into_iter().rfind(|event| event.reason == "FailedCreate" && event.last_seen() >= newest);
        if let Some(event) = refusal.filter(|_| is_short && self.problems.is_empty() && !rollout.kind.has_sets()) {
            let message = self.report_event(event);
            self.since = earliest(self.since, event.first_seen());
            self.blame(Cause::PodRefused, lacking.max(1), message);
        }
    }

    /// A pod that its kubelet refuses is failed and replaced, again and again.
    fn hear_refused_pods(&mut self, suspect: &Suspect<'_>, warnings: &Warnings) {
        let serving = suspect.pods.iter().filter(|pod| pod.is_serving());
        let last_good = serving.filter_map(|pod| pod.metadata.creation_timestamp).max();
        let failed = suspect
            .pods
            .iter()
            .filter(|pod| pod.phase == Phase::Failed && pod.metadata.creation_timestamp >= last_good);
        // Those of a template that has been replaced since tell nothing.
        let newest = suspect.pods.iter().max_by_key(|pod| pod.metadata.creation_timestamp);
        let is_current = |pod: &&&Pod| newest.is_some_and(|newest| newest.metadata.labels == pod.metadata.labels);
        let events = failed.filter(is_current).flat_map(|pod| warnings.of_pod(pod));
        let refusal = events
            .filter(|event| KUBELET_REFUSALS.contains(&event.reason.as_str()))
            .min_by_key(|event| event.first_seen());
        if let Some(event) = refusal {
            let message = self.report_event(event);
            self.since = earliest(self.since, event.first_seen());
            self.blame(Cause::StartRefused, 1, message);
        }
    }

    fn hear_pod(&mut self, cluster: &Cluster, key: &ObjectKey, pod: &Pod, warnings: &Warnings, awaits_node: bool) {
        let now = cluster.census.now;
        let since = if pod.is_terminating() { pod.metadata.deletion_timestamp } else { pod.unready_since() };
        let id = cluster.pods_of(key).iter().find(|id| cluster.pod(**id).is_some_and(|own| std::ptr::eq(own, pod)));
        let health = id.map_or_else(|| Health::of(pod, now), |id| workloads::health(cluster, *id, pod));
        if health == Health::Terminating {
            return;
        }
        self.since = earliest(self.since, since);
        let events = warnings.of_pod(pod);
        let said: Vec<_> = events.iter().map(|event| (event.reason, self.report_event(event))).collect();
        let words = |reasons: &[&str]| {
            said.iter().rfind(|(reason, _)| reasons.contains(&reason.as_str())).map(|(_, words)| words.clone())
        };
        let waiting = pod.waiting.unwrap_or_default();
        let state = || match pod.phase {
            _ if !waiting.is_empty() => format!("{} is waiting ({waiting})", pod.name()),
            Phase::Running => format!("{} is running, but not ready", pod.name()),
            _ => format!("{} has a node, but has not started", pod.name()),
        };
        let age = now.zip(since).map_or(0, |(now, since)| now.as_second() - since.as_second());
        let (cause, message) = match health {
            // The claim of an ephemeral volume is made after its pod, and a quota may refuse it.
            Health::Unscheduled if words(&["FailedBinding"]).is_some() => {
                (Cause::PodRefused, words(&["FailedBinding"]).unwrap_or_default())
            }
            Health::Unscheduled if age >= if awaits_node { NEW_NODE_SECONDS } else { SCHEDULING_SECONDS } => (
                Cause::Unschedulable,
                words(&["FailedScheduling"]).unwrap_or_else(|| format!("{} has not been given a node", pod.name())),
            ),
            Health::StuckTerminating => (Cause::UnreadyPod, format!("{} is stuck Terminating", pod.name())),
            Health::Failing => match waiting.as_str() {
                "InvalidImageName" => (Cause::MissingReference, words(&["InspectFailed"]).unwrap_or_else(state)),
                "CreateContainerConfigError" | "CreateContainerError" | "ErrImageNeverPull" => (
                    Cause::StartRefused,
                    words(&["ErrImageNeverPull"]).or_else(|| words(&["Failed"])).unwrap_or_else(state),
                ),
                _ => match (words(&["FailedAttachVolume"]), words(&["FailedMount", "FailedCreatePodSandBox"])) {
                    (Some(message), _) => (Cause::VolumeAttach, message),
                    (None, Some(message)) => (Cause::StartRefused, message),
                    (None, None) => (Cause::UnreadyPod, state()),
                },
            },
            _ => return,
        };
        self.blame(cause, 1, message);
    }
}

fn earliest(a: Option<Time>, b: Option<Time>) -> Option<Time> {
    a.into_iter().chain(b).min()
}
