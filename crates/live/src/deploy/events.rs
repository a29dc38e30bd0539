//! What a pod's events say and its status does not.

use objects::ObjectKey;
use objects::addons::NODE_POOL;
use objects::workload::{Trouble, TroubleKind};
use serde_json::Value;
use twin::answer::Cause;
use twin::plan::{Plan, Verdict};

use super::json::text;
use super::patience::{Evidence, Pull};
use super::workload::{Pod, Seen};
use crate::api::{ApiError, Client};

/// What a runtime says, in lower case, of a registry or a network that may be well again at the next try.
const PASSING_FAILURES: &[&str] = &[
    ": 429 ",
    ": 500 ",
    ": 502 ",
    ": 503 ",
    ": 504 ",
    "too many requests",
    "toomanyrequests",
    "qps exceeded",
    "internal server error",
    "bad gateway",
    "service unavailable",
    "timeout",
    "deadline exceeded",
    "context canceled",
    "connection re",
    "unexpected eof",
    "server misbehaving",
    "temporary failure",
];

/// The latest last. Their times are whole seconds, and within one they stand in the order of their writes.
pub fn about(client: &Client, workload: &ObjectKey, uid: &str) -> Result<Vec<Value>, ApiError> {
    let mut events = client.list_where("Event", &workload.namespace, "", &format!("involvedObject.uid={uid}"))?;
    events.sort_by_cached_key(|event| {
        let time = event["lastTimestamp"].as_str().or(event["eventTime"].as_str()).map(str::to_owned);
        (time, text(&event["metadata"]["resourceVersion"]).parse::<u64>().ok())
    });
    Ok(events)
}

/// Answers from events, and where they are silent from the plan.
pub struct Witness<'a> {
    pub client: &'a Client,
    pub plan: &'a Plan,
}

impl Evidence for Witness<'_> {
    fn stays_unscheduled(&self, workload: &ObjectKey, pod: &Pod) -> bool {
        let foreseen = |verdict, cause| {
            let mut planned = self.plan.workloads.iter().filter(|planned| planned.key == *workload);
            planned.any(|planned| planned.verdict >= verdict && planned.causes.contains(&cause))
        };
        if pod.trouble_kind() == Some(TroubleKind::Claim) {
            return foreseen(Verdict::Stalls, Cause::Unschedulable)
                || foreseen(Verdict::Stalls, Cause::MissingReference);
        }
        let events = about(self.client, workload, &pod.uid).unwrap_or_default();
        let has_karpenter = || !self.client.list(NODE_POOL, "", "").is_ok_and(|pools| pools.is_empty());
        node_is_coming(&events, has_karpenter)
            .map_or_else(|| foreseen(Verdict::MayStall, Cause::Unschedulable), |is_coming| !is_coming)
    }

    fn pull(&self, workload: &ObjectKey, pod: &Pod) -> Pull {
        match (about(self.client, workload, &pod.uid), &pod.trouble) {
            (Ok(events), Some(trouble)) => pull(&events, trouble),
            _ => Pull::MayPass,
        }
    }
}

/// What Cluster Autoscaler and Karpenter last said, if it still bears on the pod. Each speaks only for its own nodes.
fn node_is_coming(events: &[Value], has_karpenter: impl FnOnce() -> bool) -> Option<bool> {
    let is_karpenters = |event: &&Value| {
        event["reason"] == "Nominated"
            || [&event["source"]["component"], &event["reportingComponent"]].iter().any(|source| *source == "karpenter")
    };
    let karpenter = events.iter().rfind(is_karpenters).map(|event| event["reason"] == "Nominated");
    match (cluster_autoscalers_word(events), karpenter) {
        (Some(true), _) | (_, Some(true)) => Some(true),
        (Some(false), Some(false)) => Some(false),
        (Some(false), None) => (!has_karpenter()).then_some(false),
        (None, _) => None,
    }
}

/// It says no of any pod that it will not help, even one that only waits for its claim.
fn cluster_autoscalers_word(events: &[Value]) -> Option<bool> {
    const PASSING: [&str; 2] = ["backoff", "not ready for scale-up"];
    let at =
        events.iter().rposition(|event| matches!(text(&event["reason"]), "NotTriggerScaleUp" | "TriggeredScaleUp"))?;
    let (last, earlier) = (&events[at], &events[..at]);
    let is_about_claim = |event: &Value| TroubleKind::of_unschedulable(text(&event["message"])) == TroubleKind::Claim;
    if last["reason"] == "TriggeredScaleUp" {
        return Some(true);
    }
    if is_about_claim(last)
        || earlier.iter().rfind(|event| event["reason"] == "FailedScheduling").is_some_and(is_about_claim)
    {
        return None;
    }
    let said = text(&last["message"]).to_lowercase();
    Some(PASSING.iter().any(|words| said.contains(words)))
}

/// A container's status stays `ImagePullBackOff` all through a try that is going well.
fn pull(events: &[Value], trouble: &Trouble) -> Pull {
    let container = format!("{{{}}}", trouble.container.unwrap_or_default());
    let is_its_own = |event: &&Value| text(&event["involvedObject"]["fieldPath"]).ends_with(&container);
    let latest_first: Vec<&Value> = events.iter().rev().filter(is_its_own).collect();
    let is_progress = |event: &Value| ["Pulling", "Pulled", "Created", "Started"].contains(&text(&event["reason"]));
    if latest_first.first().is_some_and(|event| is_progress(event)) {
        return Pull::UnderWay;
    }
    let last_try = latest_first.iter().take_while(|event| !is_progress(event)).map(|event| text(&event["message"]));
    let mut said = last_try.chain([trouble.message.as_str()]).map(str::to_lowercase);
    match said.any(|said| PASSING_FAILURES.iter().any(|words| said.contains(words))) {
        true => Pull::MayPass,
        false => Pull::Denied,
    }
}

/// A StatefulSet replaces a refused pod at once, with one of the same name, so that only an event is left of the
/// refusal. The successor takes it over, until it is admitted.
pub fn recall_refusals(
    client: &Client,
    workload: &ObjectKey,
    earlier: &Seen,
    now: &mut Seen,
    hide: impl Fn(&str) -> String,
) {
    let is_waiting = |pod: &Pod| pod.is_new && !pod.admitted && pod.trouble_kind() <= Some(TroubleKind::Starting);
    for pod in now.pods.iter_mut().filter(|pod| is_waiting(pod)) {
        let same = |old: &&Pod| old.name == pod.name && old.revision == pod.revision && !old.admitted;
        let Some(old) = earlier.pods.iter().find(same) else { continue };
        if old.is_refused() {
            pod.trouble = old.trouble.clone();
        } else if old.uid != pod.uid {
            let events = about(client, workload, &old.uid).unwrap_or_default();
            let is_refusal = |event: &&Value| event["type"] == "Warning" && event["source"]["component"] == "kubelet";
            if let Some(refusal) = events.iter().find(is_refusal) {
                let reason = text(&refusal["reason"]);
                let message = hide(&format!("{reason}: {}", text(&refusal["message"])));
                pod.trouble =
                    Some(Trouble { kind: TroubleKind::of_failure(reason), message, container: None, since: None });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn events(all: &[(&str, &str)]) -> Vec<Value> {
        let about = json!({"fieldPath": "spec.containers{main}"});
        all.iter().map(|(reason, said)| json!({"reason": reason, "message": said, "involvedObject": about})).collect()
    }

    #[test]
    fn a_pull_is_judged_by_its_last_try() {
        let of = |container: &str, all: &[(&str, &str)]| {
            let container = Some(objects::name(container));
            pull(&events(all), &Trouble { kind: TroubleKind::Pull, message: String::new(), container, since: None })
        };
        let (pulling, back_off) = (("Pulling", ""), ("BackOff", ""));
        let (absent, busy) =
            (("Failed", "app:v2: not found"), ("Failed", "unexpected status: 503 Service Unavailable"));
        assert_eq!(of("main", &[pulling, absent, back_off]), Pull::Denied);
        assert_eq!(of("main", &[absent, back_off, pulling]), Pull::UnderWay);
        assert_eq!(of("other", &[absent, back_off, pulling]), Pull::Denied);
        assert_eq!(of("main", &[pulling, busy, back_off]), Pull::MayPass);
        assert_eq!(of("main", &[busy, pulling, absent]), Pull::Denied);
    }

    #[test]
    fn an_autoscalers_no_counts_unless_it_was_about_a_claim_or_a_back_off() {
        let no = |why| ("NotTriggerScaleUp", why);
        for (said, expected) in [
            (vec![no("1 max node group size reached")], Some(false)),
            (vec![no("1 max node group size reached"), ("TriggeredScaleUp", "")], Some(true)),
            (vec![no("1 in backoff after failed scale-up")], Some(true)),
            (vec![no("2 pod has unbound immediate PersistentVolumeClaims")], None),
            (vec![("FailedScheduling", "")], None),
            (vec![no("1 not ready for scale-up")], Some(true)),
            (vec![("FailedScheduling", "pod has unbound immediate PersistentVolumeClaims"), no("")], None),
            (vec![("Nominated", ""), no("1 max node group size reached")], Some(true)),
        ] {
            assert_eq!(node_is_coming(&events(&said), || false), expected, "{said:?}");
        }
        assert_eq!(node_is_coming(&events(&[no("")]), || true), None, "Karpenter has yet to speak");
    }
}
