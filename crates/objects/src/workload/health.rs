//! How a live pod stands.

use std::sync::LazyLock;

use crate::api::{Effect, Fault, Pod, PodSpec, Taint, Time};
use crate::{Name, name};

/// How long a pod may stay unready, or stay past its grace period, before it is taken to stay so for good.
const PATIENCE_SECONDS: i64 = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Health {
    /// It has no node yet.
    Unscheduled,
    /// Bound, not yet ready, and with no sign that it never will be.
    Starting,
    Healthy,
    /// Bound, and in a back-off or an error or long unready: it will not get ready by itself.
    Failing,
    Terminating,
    /// Its node is dead or a finalizer holds it, so it never goes.
    StuckTerminating,
    /// Succeeded or failed.
    Finished,
}

impl Health {
    /// Without the time, nothing has lasted too long.
    pub fn of(pod: &Pod, now: Option<Time>) -> Self {
        let has_lasted = |since: Option<Time>| {
            now.zip(since).is_some_and(|(now, since)| now.as_second() - since.as_second() >= PATIENCE_SECONDS)
        };
        if pod.is_finished() {
            Self::Finished
        } else if pod.is_terminating() {
            // The deletion timestamp is the end of the grace period.
            if has_lasted(pod.metadata.deletion_timestamp) { Self::StuckTerminating } else { Self::Terminating }
        } else if pod.node.is_none() {
            Self::Unscheduled
        } else if pod.ready {
            Self::Healthy
        } else if pod.waiting.and_then(|reason| Fault::of(&reason)).is_some() || has_lasted(pod.unready_since()) {
            Self::Failing
        } else {
            Self::Starting
        }
    }

    /// What a pod comes to on a node whose kubelet has stopped reporting, whatever its status still says. Unless it
    /// tolerates that for ever it is evicted, and no kubelet confirms that it has gone.
    pub fn on_silent_node(pod: &Pod) -> Self {
        if pod.is_finished() {
            Self::Finished
        } else if pod.is_terminating() || patience_on_unreachable_node(&pod.spec).is_some() {
            Self::StuckTerminating
        } else {
            Self::Failing
        }
    }
}

impl Pod {
    pub fn is_failing(&self, now: Option<Time>) -> bool {
        Health::of(self, now) == Health::Failing
    }
}

/// For how many seconds a pod stays on an unreachable node; `None` for ever.
pub fn patience_on_unreachable_node(spec: &PodSpec) -> Option<i64> {
    static UNREACHABLE: LazyLock<Name> = LazyLock::new(|| name("node.kubernetes.io/unreachable"));
    let taint = Taint { key: *UNREACHABLE, value: Name::default(), effect: Effect::NoExecute };
    let mut tolerating = spec.tolerations.iter().filter(|toleration| toleration.tolerates(&taint)).peekable();
    if tolerating.peek().is_none() {
        return Some(0);
    }
    tolerating.filter_map(|toleration| toleration.toleration_seconds).min()
}
