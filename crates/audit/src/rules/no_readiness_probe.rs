use super::shared::traffic;
use super::{Findings, Needs};
use crate::world::World;
use crate::{Severity, words};

rule! {
    /// A container that takes a Service's traffic has no readiness probe.
    ///
    /// **Harm.** Its pod counts as ready as soon as the process starts. It gets requests before it listens, and a
    /// rollout goes on to replace every working pod even if the new version never serves. With a startup probe or a
    /// readiness gate, which cover the start, this is advice. Exporters and ports named for metrics are not reported.
    ///
    /// **Fix.** Add a `readinessProbe` that passes only when the program can serve. Only you know which that is, so
    /// there is no automatic fix.
    "no-readiness-probe", Warning, Needs::All(&["Service"])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.audited() {
        let heeds_readiness = |service: &crate::world::Service| !service.spec.publish_not_ready_addresses;
        let Some((services, receivers)) = traffic(world, workload, heeds_readiness) else { continue };
        let pod = workload.pod_details();
        let containers = || receivers.iter().map(|at| &pod.containers[*at]);
        if containers().any(|container| container.readiness_probe.is_some()) {
            continue;
        }
        let names = words::list(containers().map(|container| container.name));
        let message = format!("no readiness probe in {names}, so it gets requests through {services} whether or not it can serve");
        let finding = findings.add(workload.key, message).at(workload.field("containers").index(receivers[0]));
        if !pod.readiness_gates.is_empty() || containers().any(|container| container.startup_probe.is_some()) {
            finding.at_most(Severity::Advice);
        }
    }
}
