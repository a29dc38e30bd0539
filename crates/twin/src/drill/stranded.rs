//! Pods on a lost node that nothing replaces.

use objects::change::Origin;
use objects::workload::{Kind, Replacement};

use super::case::Case;
use super::roster::Hit;
use crate::answer::{Cause, Obstacle, Problem};
use crate::words::{list, verb};

pub fn problem(case: &Case<'_>, hit: &Hit<'_>) -> Option<Problem> {
    let overlay = case.overlay;
    let pods: Vec<_> = hit.pods.iter().filter(|pod| case.script.is_loss() && !case.is_replaced(pod)).collect();
    let first = pods.first()?;
    let names: Vec<_> = pods.iter().map(|pod| overlay.pod_name(pod.pod, pod.class)).collect();
    let who = list(&names);
    let class = overlay.class(first.class);
    let (message, why) = match (class.replacement, case.eviction(first)) {
        (Replacement::Never, _) => {
            (format!("{who} {} no controller", verb(pods.len(), "has", "have")), "nothing creates it again")
        }
        (_, Some(_)) => (
            format!("{who} {} Terminating on the lost node", verb(pods.len(), "stays", "stay")),
            &*format!(
                "{} does not replace a pod until it is gone: the node must return, be deleted or be tainted out-of-service",
                match Kind::of(&class.owner).and_then(Kind::operator) {
                    Some(operator) => operator.name,
                    None if hit.entry.is_batch => "a Job with podReplacementPolicy: Failed",
                    None => "a StatefulSet",
                }
            ),
        ),
        (_, None) if class.patience.is_none() => (
            format!("{who} {} never evicted", verb(pods.len(), "is", "are")),
            "it tolerates an unreachable node for ever",
        ),
        (_, None) => (
            format!("{who} {} never evicted", verb(pods.len(), "is", "are")),
            "Kubernetes stops evicting when this much of a zone or cluster is down",
        ),
    };
    let nodes = pods.iter().map(|pod| overlay.nodes().name(pod.node)).take(20).collect();
    let obstacle =
        Obstacle { message: why.to_owned(), nodes, pods: names.into_iter().take(20).collect(), ..Obstacle::default() };
    Some(Problem {
        cause: Cause::UnreadyPod,
        pods: pods.len() as u32,
        message,
        obstacles: vec![obstacle],
        origin: Origin::Introduced,
    })
}
