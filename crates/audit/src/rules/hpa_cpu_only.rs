use super::{Findings, Needs};
use crate::world::{HPA, Metric, World};

rule! {
    /// An HPA scales on CPU alone.
    ///
    /// **Harm.** A service that waits on a database, a disk or another service fills its workers and queues while its
    /// CPU stays low, so it is never scaled out. For a CPU-bound service there is none.
    ///
    /// **Fix.** Add a metric that rises with the load, such as requests in flight or queue depth. `plimsoll hpa tune`
    /// compares metrics on recorded traffic.
    "hpa-cpu-only", Advice, Needs::All(&[HPA])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    let is_cpu = |metric: &Metric| metric.resource.as_ref().is_some_and(|resource| resource.name == "cpu");
    for autoscaler in world.autoscalers.iter().filter(|a| a.can_scale() && a.spec.metrics.iter().all(is_cpu)) {
        let message = "it scales on CPU alone, which misses load that waits on I/O".to_owned();
        findings.add(autoscaler.key, message).at(autoscaler.field("spec.metrics"));
    }
}
