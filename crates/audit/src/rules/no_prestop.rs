use serde_json::json;

use super::shared::traffic;
use super::{Findings, Needs};
use crate::fix::Fix;
use crate::world::{Container, Service, Workload, World};
use crate::{Severity, words};

rule! {
    /// A container that takes requests through a Service has no `preStop` hook.
    ///
    /// **Harm.** A pod gets SIGTERM at the moment that it is taken off the Service, and proxies and load balancers
    /// learn of that seconds later. Unless the program itself keeps serving that long, each rollout, scale-down and
    /// drain drops requests. For a DaemonSet this is advice. Not reported: exporters and ports named for metrics,
    /// headless Services and those that keep unready pods, a database that also has a headless Service, a lone pod
    /// with no other to take over, and containers started with a shutdown-delay flag.
    ///
    /// **Fix.** `--fix` adds a `sleep` of 10 seconds, which needs no shell in the image, and lengthens the grace period
    /// by as much. It takes Kubernetes 1.30. If the program delays its own shutdown, ignore the rule and say so.
    "no-prestop", Warning, Needs::All(&["Service"])
}

const SLEEP_SECONDS: i64 = 10;
/// Flags by which well-known servers go on serving after SIGTERM, without their punctuation.
const DELAY_FLAGS: [&str; 4] = ["shutdowndelay", "shutdowngraceperiod", "requestacceptgracetimeout", "lameduck"];

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.audited().filter(|workload| has_successor(workload)) {
        let containers = &workload.pod_details().containers;
        // Such a database's clients hold their connections, and find its members by name.
        let has_members = workload.services.iter().any(|at| world.services[*at].1.is_headless());
        let balances = |service: &Service| {
            !(service.is_headless() || service.spec.publish_not_ready_addresses || has_members && service.is_database(containers))
        };
        let Some((services, receivers)) = traffic(world, workload, balances) else { continue };
        if receivers.iter().any(|at| delays_shutdown(&containers[*at])) {
            continue;
        }
        let field = |at: usize| workload.field("containers").index(at);
        let hook = json!({"sleep": {"seconds": SLEEP_SECONDS}});
        let fix = Fix::restarting(format!("sleep {SLEEP_SECONDS} s before SIGTERM, and add as much grace"));
        let fix = receivers.iter().fold(fix, |fix, at| fix.set(field(*at).then("lifecycle.preStop"), hook.clone()));
        let is_old = world.catalog.cluster.is_some_and(|cluster| cluster.header.version().0 < 30);
        let fix = fix
            .raise(workload.field("terminationGracePeriodSeconds"), workload.grace().max(5).saturating_add(SLEEP_SECONDS))
            .risky_if(is_old, "the sleep action needs Kubernetes 1.30");
        let names = words::list(receivers.iter().map(|at| containers[*at].name));
        let message = format!("no preStop hook in {names}, so SIGTERM comes while requests through {services} still arrive");
        let finding = findings.add(workload.key, message).at(field(receivers[0])).fix(fix);
        if workload.kind.is_per_node() {
            finding.at_most(Severity::Advice);
        }
    }
}

/// Whether another pod can be serving while one stops.
fn has_successor(workload: &Workload<'_>) -> bool {
    workload.kind.is_per_node() || workload.ceiling >= 2 || workload.rolls() && workload.rolling_limits().1 == 0
}

fn delays_shutdown(container: &Container) -> bool {
    let is_delay = |argument: &String| {
        let flag = argument.split('=').next().unwrap_or_default().replace(['-', '_', '.'], "").to_lowercase();
        DELAY_FLAGS.iter().any(|known| flag.contains(known))
    };
    container.lifecycle.pre_stop.is_some() || container.args.iter().any(is_delay)
}
