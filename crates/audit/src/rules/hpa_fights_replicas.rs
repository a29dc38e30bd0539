use objects::FieldPath;
use objects::redact::LAST_APPLIED;
use serde_json::Value;

use super::{Findings, Needs};
use crate::fix::Fix;
use crate::world::{HPA, Workload, World};

rule! {
    /// A manifest sets `replicas` on a workload that an HPA scales.
    ///
    /// **Harm.** Each apply puts the count back to the manifest's, at once and whatever the load, and the HPA needs
    /// minutes to climb again. In a cluster, the rule reads what `kubectl apply` last applied.
    ///
    /// **Fix.** Remove `replicas`. That is an unsafe fix, because the first apply without the field scales to 1: run
    /// `kubectl apply set-last-applied` with the new manifest first.
    "hpa-fights-replicas", Warning, Needs::All(&[HPA])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for autoscaler in world.autoscalers.iter().filter(|autoscaler| autoscaler.can_scale()) {
        let Some(workload) = world.workload(&autoscaler.target) else { continue };
        let Some(replicas) = applied_replicas(workload).filter(|replicas| *replicas > 0) else { continue };
        let ((least, most), field) = (autoscaler.bounds(), FieldPath::dotted("spec.replicas"));
        let message = format!("each apply resets it to {replicas}, though {} scales it from {least} to {most}", autoscaler.key);
        let fix = Fix::new("remove replicas")
            .remove(field.clone())
            .risky_if(true, "the first apply without the field scales the workload to 1");
        findings.add(workload.key, message).at(field).about(autoscaler.key.name).fix(workload.object.document.map(|_| fix));
    }
}

fn applied_replicas(workload: &Workload<'_>) -> Option<u64> {
    if workload.object.document.is_some() {
        return workload.shape.spec.replicas.map(u64::from);
    }
    let live = workload.object.stored.value();
    let applied: Value = serde_json::from_str(live["metadata"]["annotations"][LAST_APPLIED].as_str()?).ok()?;
    applied["spec"]["replicas"].as_u64()
}
