use objects::workload::Kind;

use super::shared::is_release_label;
use super::{Findings, Needs};
use crate::fix::Fix;
use crate::words;
use crate::world::World;

rule! {
    /// A Deployment's spread constraint counts old and new pods together during a rollout.
    ///
    /// **Harm.** New pods are placed to balance pods that are about to go, and the old ones are removed with no regard
    /// for zones. Six replicas with `maxSkew: 1` can end 3/2/1 or 3/3/0, and stay so. A constraint that spreads several
    /// workloads as one group is not reported, since the fix would split the group.
    ///
    /// **Fix.** `--fix` adds `matchLabelKeys: [pod-template-hash]`, so that each revision is spread by itself.
    "spread-without-match-label-keys", Warning, Needs::All(&[Kind::Deployment.qualified()])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.audited().filter(|workload| workload.rolls() && workload.ceiling >= 2) {
        let lacking: Vec<_> = workload
            .constraints()
            .filter(|(_, constraint)| {
                let Some(selector) = &constraint.label_selector else { return false };
                workload.is_spread_by(constraint)
                    && !constraint.match_label_keys.iter().any(|key| key == workload.kind.hash_label() || is_release_label(key))
                    && selector.requirements().iter().all(|requirement| requirement.key != workload.kind.hash_label())
                    && !world.selects_another(workload, selector)
            })
            .collect();
        let Some((first, _)) = lacking.first() else { continue };
        let keys = words::list(lacking.iter().map(|(_, constraint)| constraint.topology_key));
        let fix = lacking.iter().fold(Fix::restarting(format!("add {} to matchLabelKeys", workload.kind.hash_label())), |fix, (field, _)| {
            fix.append(field.clone().key("matchLabelKeys"), workload.kind.hash_label().into())
        });
        let message = format!("its spread by {keys} counts the old revision's pods too, so a rollout can end skewed");
        findings.add(workload.key, message).at(first.clone()).fix(fix);
    }
}
