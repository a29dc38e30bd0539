use std::collections::BTreeSet;

use objects::workload::STUCK_AFTER_SECONDS;
use objects::Name;
use objects::api::{Container, POD, Pod};

use super::shared::pod_troubles;
use super::{Findings, Needs};
use crate::words;
use crate::world::{Shape, Workload, World};

rule! {
    /// A workload in the cluster names an image that none of its serving pods runs.
    ///
    /// **Harm.** The pipeline, helm and `kubectl get deployment` all show the new version, while the old one takes the
    /// traffic. A fix that is believed to be live is not. A rollout gets ten minutes, unless its new pods are failing.
    /// A registry or digest that a webhook wrote into the pods is not a difference.
    ///
    /// **Fix.** The finding says why: mend the new pods, resume a paused rollout, or delete the pods of an `OnDelete`
    /// workload.
    "image-not-running", Error, Needs::Cluster(&[POD])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.audited().filter(|workload| workload.is_long_running()) {
let Some(live) = workload.live.as_ref().filter(|live| live.status.waits_for.is_none()) else { continue };
        for wanted in &live.spec.template.spec.containers {
            let is_new = |pod: &Pod| image_in(pod, wanted).is_some_and(|image| is_same(&image, &wanted.image));
            if workload.serving().any(is_new) {
                continue;
            }
            let running: BTreeSet<_> = workload.serving().filter_map(|pod| image_in(pod, wanted)).collect();
            let new: Vec<_> = workload.pods.iter().filter(|pod| is_new(pod)).collect();
            let since = new.iter().filter_map(|pod| pod.metadata.creation_timestamp).min();
            let is_recent = since.is_some_and(|since| words::seconds_between(since, world.now) < STUCK_AFTER_SECONDS);
            let is_under_way = is_recent && !new.iter().any(|pod| pod.is_failing(Some(world.now)))
                || new.is_empty() && workload.pods.iter().any(|pod| pod.is_terminating());
            if running.is_empty() || is_under_way {
                continue;
            }
            let how_long = since.map_or(String::new(), |since| format!(" for {}", world.since(since)));
            let message = format!("it has asked for {}{how_long}, but its serving pods run {}", wanted.image, words::list(running));
            let finding = findings.add(workload.key, message).about(wanted.name).at(field_of(workload, wanted.name));
            finding.details(held_back(live).map(str::to_owned)).details(pod_troubles(world, workload));
        }
    }
}

fn image_in(pod: &Pod, container: &Container) -> Option<Name> {
    pod.spec.containers.iter().find(|other| other.name == container.name).map(|other| other.image)
}

/// Compares the last part of the name, and the tag and digest where both have one.
fn is_same(a: &str, b: &str) -> bool {
    fn parts(image: &str) -> [Option<&str>; 3] {
        let (named, digest) = image.split_once('@').map_or((image, None), |(named, digest)| (named, Some(digest)));
        let mut last = named.rsplit('/').next().unwrap_or(named).split(':');
        [last.next(), last.next().or(digest.is_none().then_some("latest")), digest]
    }
    a == b || parts(a).into_iter().zip(parts(b)).all(|(a, b)| a.zip(b).is_none_or(|(a, b)| a == b))
}

fn held_back(live: &Shape) -> Option<&'static str> {
    let strategy = &live.spec.strategy;
    let reasons = [
        (live.spec.paused, "its rollout is paused"),
        (strategy.is_on_delete(), "its strategy is OnDelete, so a pod changes only when it is deleted"),
        (strategy.rolling_update.partition > 0, "its partition holds pods back"),
    ];
    reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}

fn field_of(workload: &Workload<'_>, container: Name) -> objects::FieldPath {
    let at = workload.pod().containers.iter().position(|other| other.name == container);
    workload.field("containers").index(at.unwrap_or(0)).key("image")
}
