//! One pod of a watched workload, and what keeps it from being ready.

use jiff::Timestamp;
use serde_json::Value;

use crate::deploy::image::{self, Images};
use crate::deploy::json::{condition, count, items, text, time};

/// One or two restarts are common while a service waits for another.
const LOOPING_RESTARTS: u32 = 3;

#[derive(Debug, Clone)]
pub struct Pod {
    pub name: String,
    pub uid: String,
    /// The hash of the template that it was made from.
    pub revision: String,
    pub images: Images,
    pub restarts: u32,
    pub ready: bool,
    pub started: bool,
    pub finished: bool,
    pub terminating: bool,
    /// Made from the workload's present template.
    pub is_new: bool,
    /// The workload's strategy replaces it when it is not new.
    pub is_due: bool,
    pub trouble: Option<Trouble>,
}

#[derive(Debug, Clone)]
pub struct Trouble {
    pub kind: TroubleKind,
    pub message: String,
    pub container: Option<String>,
    pub since: Option<Timestamp>,
}

/// From the most to the least likely to pass by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TroubleKind {
    Starting,
    Unschedulable,
    /// A ConfigMap, Secret or key is missing, which an operator may yet create.
    Configuration,
    CrashLoop,
    Pull,
}

impl Pod {
    pub fn read(pod: &Value) -> Self {
        let (metadata, phase) = (&pod["metadata"], text(&pod["status"]["phase"]));
        let labels = &metadata["labels"];
        let (ready, terminating) =
            (condition(pod, "Ready", "True").is_some(), !metadata["deletionTimestamp"].is_null());
        let revision = labels["controller-revision-hash"].as_str().or(labels["pod-template-hash"].as_str());
        Self {
            name: text(&metadata["name"]).to_owned(),
            uid: text(&metadata["uid"]).to_owned(),
            revision: revision.unwrap_or_default().to_owned(),
            images: image::of_pod_spec(&pod["spec"]),
            restarts: statuses(pod).map(|status| count(&status["restartCount"])).fold(0, u32::saturating_add),
            ready,
            started: matches!(phase, "Running" | "Succeeded"),
            finished: matches!(phase, "Succeeded" | "Failed"),
            terminating,
            is_new: true,
            is_due: false,
            trouble: (!ready && !terminating && phase != "Succeeded").then(|| trouble(pod)),
        }
    }

    pub fn is_active(&self) -> bool {
        !self.terminating && !self.finished
    }

    pub fn is_serving(&self) -> bool {
        self.ready && self.is_active()
    }

    pub fn trouble_kind(&self) -> Option<TroubleKind> {
        self.trouble.as_ref().map(|trouble| trouble.kind)
    }
}

fn statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["status"]["initContainerStatuses"]).iter().chain(items(&pod["status"]["containerStatuses"]))
}

fn trouble(pod: &Value) -> Trouble {
    let unready = condition(pod, "Ready", "False").and_then(|ready| time(&ready["lastTransitionTime"]));
    let since = unready.or(time(&pod["metadata"]["creationTimestamp"]));
    if let Some(unbound) = condition(pod, "PodScheduled", "False") {
        // A nominated pod is waiting for its victims to go.
        let is_stuck = unbound["reason"] == "Unschedulable" && pod["status"]["nominatedNodeName"].is_null();
        let kind = if is_stuck { TroubleKind::Unschedulable } else { TroubleKind::Starting };
        return Trouble { kind, message: explained(unbound), container: None, since };
    }
    let of_container = |status: &Value| {
        let (kind, message) = container_trouble(status);
        Trouble { kind, message, container: Some(text(&status["name"]).to_owned()), since }
    };
    let troubles = statuses(pod).filter(|status| status["ready"] != true).map(of_container);
    troubles.min_by_key(|trouble| std::cmp::Reverse(trouble.kind)).unwrap_or_else(|| {
        let message = format!("{}, not ready", text(&pod["status"]["phase"]));
        Trouble { kind: TroubleKind::Starting, message, container: None, since }
    })
}

fn container_trouble(status: &Value) -> (TroubleKind, String) {
    let (waiting, ended) = (&status["state"]["waiting"], &status["state"]["terminated"]);
    let restarts = count(&status["restartCount"]);
    match text(&waiting["reason"]) {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            (TroubleKind::Pull, explained(waiting))
        }
        "CreateContainerConfigError" => (TroubleKind::Configuration, explained(waiting)),
        // Between back-offs it runs for a moment, which is still the same loop.
        _ if restarts >= LOOPING_RESTARTS => {
            let last = if ended.is_null() { &status["lastState"]["terminated"] } else { ended };
            let how = format!("exit code {} ({})", last["exitCode"], text(&last["reason"]));
            (TroubleKind::CrashLoop, format!("CrashLoopBackOff: {restarts} restarts, last with {how}"))
        }
        "" if ended.is_null() => (TroubleKind::Starting, "running, not ready".to_owned()),
        "" => (TroubleKind::Starting, format!("ended with exit code {}", ended["exitCode"])),
        _ => (TroubleKind::Starting, explained(waiting)),
    }
}

/// A condition's or a container state's reason, with its message.
pub fn explained(state: &Value) -> String {
    match text(&state["message"]) {
        "" => text(&state["reason"]).to_owned(),
        message => format!("{}: {message}", text(&state["reason"])),
    }
}
