use objects::FieldPath;

use super::shared::{mounts_token, token_secrets};
use super::{Findings, Needs};
use crate::rbac::{self, escalation};
use crate::world::World;

rule! {
    /// A subject that is not cluster-admin can make itself so, by one or more steps.
    ///
    /// **Harm.** Its real power is the end of the chain. The steps are: impersonating, `bind` and `escalate`, approving
    /// certificates, mutating webhooks, `nodes/proxy`, and taking over a stronger ServiceAccount by running a pod as
    /// it, by `exec` or by getting its token. The finding shows a shortest chain, with the binding behind each hop. It
    /// goes by RBAC alone; an admission policy may stop a hop.
    ///
    /// **Fix.** Break any hop. Most often, move the strong ServiceAccount to a namespace where nobody else can create
    /// pods, or turn a ClusterRoleBinding into RoleBindings.
    "escalation-path", Error, Needs::Any(&[rbac::CLUSTER_ROLE_BINDING, rbac::ROLE_BINDING])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    let running = world.workloads.iter().filter(|w| world.rbac.has_custom_binding(w.account()) && mounts_token(world, w));
    let accounts = escalation::Accounts {
        running: running.map(|workload| workload.account()).collect(),
        with_token_secret: token_secrets(world).into_iter().map(|(account, _)| account).collect(),
    };
    let hops = escalation::hops(&world.rbac, &accounts);
    for first in hops.values().filter(|hop| hop.is_custom) {
        // What comes through a group is reported once, for the group.
        if first.grant.subject != first.who && hops.contains_key(&first.grant.subject) {
            continue;
        }
        let chain: Vec<_> = std::iter::successors(Some(first), |hop| hops.get(&hop.next?)).collect();
        // With manifests, a chain is theirs if any of its hops is, for they may add its last one.
        let places = chain.iter().flat_map(|hop| {
            let subject = FieldPath::dotted("subjects").index(hop.grant.index);
            [(hop.grant.binding.key, subject), (hop.grant.role.key, FieldPath::dotted("rules"))]
        });
        let Some((key, field)) = places.into_iter().find(|(key, _)| world.reports_on(key)) else { continue };
        let line = |(at, hop): (usize, &&escalation::Hop<'_>)| {
            format!("{}. {} can {} ({})", at + 1, hop.who, hop.action, hop.grant.route())
        };
        let finding = findings.add(key, format!("{} can take control of the cluster", first.who));
        finding.details(chain.iter().enumerate().map(line)).at(field).about(first.who);
    }
}
