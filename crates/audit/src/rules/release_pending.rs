use super::shared::{release_troubles, releases};
use super::{Findings, Needs};
use crate::world::World;
use crate::{Severity, words};

rule! {
    /// A Helm release is locked in a `pending` state.
    ///
    /// **Harm.** A helm that was killed leaves its revision pending, and every later upgrade fails with "another
    /// operation is in progress". In the first 15 minutes helm may still be at work, and this is advice.
    ///
    /// **Fix.** `plimsoll recover RELEASE` unlocks it, after checking that nothing is still deploying.
    "release-pending", Error, Needs::Cluster(&[])
}

const USUAL_DEPLOY_SECONDS: i64 = 900;

fn check(world: &World<'_>, findings: &mut Findings) {
    for (key, history) in releases(world, findings) {
        let Some(pending) = history.pending() else { continue };
        let age = pending.started.or(pending.stored_at).map(|since| words::seconds_between(since, world.now));
        let is_recent = age.is_some_and(|age| age < USUAL_DEPLOY_SECONDS);
        let message = format!(
            "revision {} has been {}{}; {}",
            pending.revision,
            pending.status.as_str(),
            age.map_or(String::new(), |age| format!(" for {}", words::span(age))),
            if is_recent { "helm may still be at work" } else { "helm never finished, and no upgrade can start" },
        );
        let finding = findings.add(key, message).details(release_troubles(world, &key));
        if is_recent {
            finding.at_most(Severity::Advice);
        }
    }
}
