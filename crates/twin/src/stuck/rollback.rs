//! Going back to a revision whose pods are ready, if the twin says that this lands.

use objects::api::Pod;
use objects::change::{Change, Edit};
use objects::config::Config;
use objects::snapshot::Stored;
use objects::workload::Revision;

use super::answer::Incident;
use super::suspect::Suspect;
use crate::answer::{Cause, Remedy};
use crate::explore::Effort;
use crate::plan::setting::Question;
use crate::plan::{Verdict, growth};
use crate::twin::Twin;
use crate::words::list;
use crate::workloads::{same_template, template_path};

/// The remedy has no actions, since a template can hold credentials.
pub fn remedy(
    twin: &Twin,
    config: &Config,
    suspect: &Suspect<'_>,
    incident: &Incident,
    effort: Effort<'_>,
) -> Option<Remedy> {
    let (key, cluster) = (suspect.key, &twin.cluster);
    let (kind, _) = suspect.live.as_ref()?;
    let revisions = kind.revisions()?;
    let live = cluster.snapshot.get(&key)?.value();
    let is_own = |stored: &&Stored| stored.metadata.controller.is_some_and(|owner| owner.key(key.namespace) == key);
    let is_of = |pod: &Pod, revision: &Revision| {
        revisions.hash_of(pod) == Some(revision.hash)
            || pod.metadata.controller.is_some_and(|maker| maker.uid == revision.uid)
    };
    let serving =
        |revision: &Revision| suspect.pods.iter().filter(|pod| pod.is_serving() && is_of(pod, revision)).count() as u32;
    let all = cluster.snapshot.all_in(revisions.kind, &key.namespace).iter().filter(is_own);
    let read = all.filter_map(|stored| Some((stored, revisions.read(&stored.value()).ok()?)));
    let (stored, good) = read
        .filter(|(_, revision)| serving(revision) > 0 && !same_template(&revision.template, kind.template(&live)))
        .max_by_key(|(_, revision)| serving(revision))?;
    // What the twin does not see may stop the old template's new pods too.
    let may_recur =
        incident.is_reported && incident.problems.iter().any(|problem| problem.cause != Cause::StartRefused);
    if may_recur && serving(&good) < suspect.wanted() {
        return None;
    }
    let mut undone = live.clone();
    *undone.pointer_mut(&format!("/{}", template_path(&key).to_string().replace('.', "/")))? = good.template.clone();
    let change = Change::of(vec![Edit::new(key, Some(live), Some(undone))]);
    let lands = |deleted_pods: &[_]| {
        growth::examine(Question { deleted_pods, ..Question::new(twin, &change, effort) }, config).plan.verdict
            == Verdict::Lands
    };
    let number = stored
        .metadata
        .annotations
        .find("deployment.kubernetes.io/revision")
        .map_or(good.number.to_string(), String::from);
    let mut summary = if incident.managed_by.is_some() || number == "0" {
        format!("go back to the template of {}", stored.key())
    } else {
        format!(
            "roll back: kubectl rollout undo -n {} {}/{} --to-revision={number}",
            key.namespace,
            key.kind.to_lowercase(),
            key.name
        )
    };
    if !lands(&[]) {
        let broken = cluster.live_pods_of(&key).filter(|(_, pod)| pod.is_active() && !pod.ready);
        let (ids, names): (Vec<_>, Vec<_>) = broken.map(|(id, pod)| (id, pod.name())).unzip();
        if ids.is_empty() || !lands(&ids) {
            return None;
        }
        summary += &format!(", and then delete {}", list(names));
    }
    Some(Remedy { id: "roll-back", summary, cost: None, actions: Vec::new() })
}
