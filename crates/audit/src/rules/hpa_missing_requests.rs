use std::collections::BTreeSet;

use objects::Name;
use objects::api::{LimitRange, Resources};

use super::{Findings, Needs};
use crate::words;
use crate::world::{HPA, World, read_all};

rule! {
    /// An HPA scales on utilization of a resource that one of the pod's containers does not request.
    ///
    /// **Harm.** Utilization is usage over requests. One container without a request, a sidecar included, fails the
    /// whole metric, and the HPA does not scale on it. A limit, a pod-level request or a LimitRange's default counts as
    /// a request.
    ///
    /// **Fix.** Give every container a request, or use a `ContainerResource` metric or an `AverageValue` target.
    "hpa-missing-requests", Error, Needs::All(&[HPA])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    let Some(ranges) = findings.ok(read_all::<LimitRange>(world.catalog, "LimitRange")) else { return };
    let mut defaulted = BTreeSet::new();
    for (object, range) in &ranges {
        for limit in range.spec.limits.iter().filter(|limit| limit.kind == "Container") {
            let lists = [&limit.default_request, &limit.default, &limit.max, &limit.min];
            defaulted.extend(lists.into_iter().flat_map(|list| list.iter()).map(|(name, _)| (object.meta().namespace, name)));
        }
    }
    let has = |resources: &Resources, name: Name| resources.requests.get(name).or(resources.limits.get(name)).is_some();
    for autoscaler in &world.autoscalers {
        let Some(workload) = world.workload(&autoscaler.target) else { continue };
        let metrics = autoscaler.spec.metrics.iter().filter_map(|metric| metric.resource.as_ref());
        for metric in metrics.filter(|metric| metric.target.kind == "Utilization") {
            let (pod, resource) = (workload.pod(), metric.name);
            if defaulted.contains(&(workload.key.namespace, resource)) || metric.container.is_none() && has(&pod.resources, resource) {
                continue;
            }
            let running = pod.containers.iter().chain(pod.init_containers.iter().filter(|c| c.is_sidecar()));
            let measured = running.filter(|container| metric.container.is_none_or(|name| name == container.name));
            let lacking: Vec<_> = measured.filter(|c| !has(&c.resources, resource)).map(|c| c.name).collect();
            let Some(first) = lacking.first() else { continue };
            let message = format!(
                "{} cannot scale on {resource} utilization, because {} has no {resource} request in {}",
                autoscaler.key,
                workload.key,
                words::list(&lacking)
            );
            // The finding goes where the manifests can show it, and to the autoscaler when they have both.
            let (key, field) = match (world.reports_on(&autoscaler.key), pod.containers.iter().position(|c| c.name == *first)) {
                (true, _) => (autoscaler.key, autoscaler.field("spec.metrics")),
                (false, Some(at)) => (workload.key, workload.field("containers").index(at).key("resources")),
                (false, None) => (workload.key, workload.field("initContainers")),
            };
            findings.add(key, message).at(field).about(format!("{resource} {}", metric.container.unwrap_or_default()));
        }
    }
}
