use objects::release::record::{Record, Status};

use super::shared::{release_troubles, releases};
use super::{Findings, Needs};
use crate::world::World;

rule! {
    /// A Helm release's latest revision is `failed`.
    ///
    /// **Harm.** Part of that revision may be applied, so what runs matches neither it nor the one before. The next
    /// upgrade is worked out from the last good revision, and can bring surprises.
    ///
    /// **Fix.** `plimsoll status RELEASE` says what happened. Deploy a version that works, or use `plimsoll reconcile`
    /// to reach `deployed` without changing what runs.
    "release-failed", Error, Needs::Cluster(&[])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for (key, history) in releases(world, findings) {
        let Some(latest) = history.latest().filter(|latest| latest.status == Status::Failed) else { continue };
        let streak = history.records.iter().rev().take_while(|record| record.status == Status::Failed);
        let since = streak.filter_map(|record| record.started).last();
        let how_long = since.map_or(String::new(), |since| format!(", and it has been failed for {}", world.since(since)));
        let last_good = match history.last_good() {
            Some(good) => format!("revision {} was the last to succeed", good.revision),
            None => "no revision on record has succeeded".to_owned(),
        };
        let finding = findings.add(key, format!("revision {} failed{how_long}; {last_good}", latest.revision));
        finding.details(helms_words(latest)).details(release_troubles(world, &key));
    }
}

/// The description, up to where it may start to quote an object or a value, which could be a Secret's.
fn helms_words(record: &Record) -> Option<String> {
    let said = record.description.lines().next().filter(|said| *said != "Preparing upgrade")?;
    let quoting = ["{", "[", "Invalid value", "Unsupported value", "with kind Secret", "Secret \"", "Kind=Secret"];
    let end = quoting.iter().filter_map(|mark| said.find(mark)).min().unwrap_or(said.len());
    let kept = &said[..said.floor_char_boundary(end.min(300))];
    Some(format!("helm: {kept}{}", if kept.len() < said.len() { "…" } else { "" }))
}
