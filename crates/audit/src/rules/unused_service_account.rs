use std::collections::{BTreeMap, BTreeSet};

use objects::api::Time;

use super::shared::token_secrets;
use super::{Findings, Needs};
use crate::rbac::Subject;
use crate::words::{self, DAY};
use crate::world::World;
use crate::Severity;

rule! {
    /// A ServiceAccount has not been used for 90 days.
    ///
    /// **Harm.** Its tokens and rights remain for anyone who finds them, and nobody would notice. The evidence is the
    /// `--audit-log` files and the `kubernetes.io/legacy-token-last-used` label of its token Secrets. Where that covers
    /// less than the 90 days, the finding says so and is advice. An account that a workload runs as is reported only
    /// when it has rights and the logs show no request by it. Newer accounts, `default` and the control plane's are not
    /// reported.
    ///
    /// **Fix.** Delete it with its bindings and token Secrets. If a workload runs as it, remove only the bindings.
    "unused-service-account", Warning, Needs::Cluster(&["ServiceAccount"])
}

const IDLE_SECONDS: i64 = 90 * DAY;

fn check(world: &World<'_>, findings: &mut Findings) {
    let log = world.options.log.as_ref();
    if log.is_none() {
        findings.skip("without --audit-log, only accounts with a last-used label on a token Secret are judged");
    }
    let Ok(start) = Time::from_second(world.now.as_second() - IDLE_SECONDS) else { return };
    let covered = log.map_or(0, |log| log.seconds_covered(start));
    let (labelled, in_use) = (last_used_labels(world), accounts_in_use(world));
    for object in world.catalog.all("ServiceAccount") {
        let key = object.key();
        let account = Subject::ServiceAccount { namespace: key.namespace, name: key.name };
        let is_old = world.catalog.live(&key).and_then(|live| live.metadata.creation_timestamp).is_some_and(|at| at <= start);
        let (label, seen) = (labelled.get(&account).copied(), log.and_then(|log| log.last_seen(account)));
        let is_run = in_use.contains(&account);
        let has_evidence = log.is_some() || label.is_some() && !is_run;
        if !is_old || !has_evidence || key.name == "default" || world.rbac.has_default_binding(account) {
            continue;
        }
        if label.max(seen).is_some_and(|last| last > start) || is_run && world.rbac.grants_naming(account).next().is_none() {
            continue;
        }
        // A day's slack, for logs are copied before the audit runs.
        let is_certain = covered >= IDLE_SECONDS - DAY;
        let message = match label.max(seen) {
            Some(last) => format!("its last known use was {} ago", world.since(last)),
            None if is_certain => "it has made no request in 90 days".to_owned(),
            None => "it made no request in the audit logs".to_owned(),
        };
        let finding = findings.add(key, message);
        finding.details(is_run.then(|| "a workload runs as it, so only its bindings are unused".to_owned()));
        if log.is_none() {
            finding.details(["the label covers only its long-lived tokens; --audit-log shows every use".to_owned()]);
        } else if !is_certain {
            finding.details([format!("the logs cover only {} of the last 90 days", words::span(covered))]);
        }
        if !is_certain && (label.is_none() || is_run) {
            finding.at_most(Severity::Advice);
        }
    }
}

fn last_used_labels(world: &World<'_>) -> BTreeMap<Subject, Time> {
    let mut latest = BTreeMap::new();
    for (account, labels) in token_secrets(world) {
        let day = labels.find("kubernetes.io/legacy-token-last-used");
        if let Some(used) = day.and_then(|day| format!("{day}T00:00:00Z").parse::<Time>().ok()) {
            latest.entry(account).and_modify(|last: &mut Time| *last = used.max(*last)).or_insert(used);
        }
    }
    latest
}

fn accounts_in_use(world: &World<'_>) -> BTreeSet<Subject> {
    let pods = world.catalog.cluster.iter().flat_map(|cluster| &cluster.pods);
    let of_pods: rustc_hash::FxHashSet<_> = pods.map(|pod| (pod.metadata.namespace, pod.spec.service_account_name)).collect();
    let of_pods = of_pods.into_iter().map(|(namespace, name)| Subject::ServiceAccount { namespace, name });
    of_pods.chain(world.workloads.iter().map(|workload| workload.account())).collect()
}
