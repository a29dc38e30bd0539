use super::shared::{account_key, mounts_token};
use super::{Findings, Needs};
use crate::fix::Fix;
use crate::rbac;
use crate::world::World;

rule! {
    /// A workload's pods mount a ServiceAccount token, though no binding gives the account any rights.
    ///
    /// **Harm.** Whoever breaks into the container gets a cluster credential, and with it any right that is later given
    /// to the account or to all accounts. Without a cluster, only `default` and accounts in the manifests are judged.
    ///
    /// **Fix.** Set `automountServiceAccountToken: false` on the pod, which overrides the account. That is an unsafe
    /// fix, because a program may show its token to something else, such as Vault.
    "token-automounted", Advice, Needs::All(&["ServiceAccount", rbac::ROLE_BINDING, rbac::CLUSTER_ROLE_BINDING])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.audited().filter(|workload| !workload.is_chart_test()) {
        let account = workload.account();
        let is_known = account.name() == "default" || account_key(account).is_some_and(|key| world.catalog.get(&key).is_some());
        let has_rights = world.rbac.has_custom_binding(account) || world.rbac.has_default_binding(account);
        if !is_known || has_rights || !world.sees_all(rbac::ROLE_BINDING, &workload.key.namespace) || !mounts_token(world, workload) {
            continue;
        }
        let subjects = || world.rbac.bindings.iter().flat_map(|binding| &binding.subjects);
        if world.guesses_namespace(workload.object) && subjects().any(|bound| bound.subject.name() == account.name()) {
            findings.skip("some workloads name no namespace; give it with -n");
            continue;
        }
        let field = workload.field("automountServiceAccountToken");
        let fix = Fix::restarting("mount no token")
            .set(field.clone(), false.into())
            .risky_if(true, "the program may show its token to something else, such as Vault");
        let scope = if world.catalog.has_read(rbac::ROLE_BINDING, "") { "" } else { " seen here" };
        let message = format!("its pods mount the token of {account}, to which no binding{scope} gives any rights");
        findings.add(workload.key, message).at(field).fix(fix);
    }
}
