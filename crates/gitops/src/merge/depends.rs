//! A `dependsOn` of Flux's that can never be met. Flux then applies nothing of the app.

use std::collections::BTreeSet;

use objects::apply::json::{items, text};
use objects::change::{Change, Note, Origin, Rejection};
use objects::{FieldPath, ObjectKey, Snapshot};

use super::entry::Entry;
use super::order::Links;
use crate::repo::Side;
use crate::values::given;

fn dependencies(entry: &Entry<'_>, side: Side) -> Vec<ObjectKey> {
    let key = entry.node.key;
    let listed = entry.node.on(side).into_iter().flat_map(|own| items(&own.definition.value["spec"]["dependsOn"]));
    listed
        .map(|on| {
            ObjectKey::new(&key.qualified_kind(), given(&on["namespace"]).unwrap_or(&key.namespace), text(&on["name"]))
        })
        .collect()
}

fn leads_to(links: &[Links], from: usize, to: usize) -> bool {
    let (mut seen, mut open) = (BTreeSet::new(), vec![from]);
    while let Some(next) = open.pop() {
        if seen.insert(next) {
            open.extend(&links[next].needs);
        }
    }
    seen.contains(&to)
}

/// Adds what is wrong to the app's own change, or to its unknowns.
pub fn check(
    entries: &[Entry<'_>],
    links: &[Links],
    at: usize,
    snapshot: &Snapshot,
    own: &mut Change,
    unknowns: &mut Vec<String>,
) {
    let entry = &entries[at];
    let (object, known) = (Some(entry.node.key), dependencies(entry, Side::Base));
    for (index, needed) in dependencies(entry, Side::Head).into_iter().enumerate() {
        let location = entry.definition.source.locate(&FieldPath::dotted("spec.dependsOn").index(index));
        // Flux looks where it runs itself, whichever cluster either app deploys to.
        let other = entry.all.iter().find(|other| other.key == needed && other.home == entry.node.home);
        let is_at_home = entry.node.cluster == entry.node.home;
        let fault = match other {
            Some(other) if other.on(Side::Head).is_none() => {
                let message = format!(
                    "it depends on {needed}, which this change removes; once that is gone, Flux applies nothing more of it"
                );
                own.notes.push(Note { id: "will-not-sync", object, message, location, origin: Origin::Introduced });
                continue;
            }
            _ if known.contains(&needed) => continue,
            Some(_)
                if links[at]
                    .needs
                    .iter()
                    .any(|need| entries[*need].node.key == needed && leads_to(links, *need, at)) =>
            {
                "which depends on it in turn"
            }
            None if is_at_home && snapshot.get(&needed).is_some() => continue,
            None if is_at_home && snapshot.header.would_have(&needed) => {
                "which is neither in the repository nor in the cluster"
            }
            None => {
                unknowns.push(format!("it depends on {needed}, which is not in the repository; unless the cluster has that, Flux never applies it"));
                continue;
            }
            Some(_) => continue,
        };
        let message = format!("Flux never applies it: it depends on {needed}, {fault}");
        own.rejections.push(Rejection { object, message, location });
    }
}
