use objects::FieldPath;

use super::{Findings, Needs};
use crate::rbac::{self, Subject};
use crate::world::World;

rule! {
    /// A RoleBinding gives rights in its namespace to ServiceAccounts of another.
    ///
    /// **Harm.** Whoever can run a pod in the other namespace gets these rights, so the two are no longer separate. The
    /// binding that every aggregated API server needs, to `extension-apiserver-authentication-reader`, is not reported.
    ///
    /// **Fix.** Run the workload in the namespace that it works on. For a deployer or a monitor that has to reach in,
    /// keep the role narrow, and ignore the rule with that reason.
    "cross-namespace-access", Warning, Needs::All(&[rbac::ROLE_BINDING])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for binding in world.rbac.bindings.iter().filter(|binding| !binding.key.namespace.is_empty()) {
        let home = binding.key.namespace;
        if home == "kube-system" && binding.role.name == "extension-apiserver-authentication-reader" {
            continue;
        }
        let is_foreign = |subject: Subject| {
            subject.namespace().is_some_and(|namespace| namespace != home) || subject.name() == "system:serviceaccounts"
        };
        for bound in binding.subjects.iter().filter(|bound| !bound.is_default && is_foreign(bound.subject)) {
if world.catalog.get(&binding.key).is_some_and(|object| world.guesses_namespace(object)) {
                findings.skip("some RoleBindings name no namespace; give it with -n");
                continue;
            }
            let message = format!("it gives {} the rights of {} in namespace {home}", bound.subject, binding.role);
            findings.add(binding.key, message).at(FieldPath::dotted("subjects").index(bound.index)).about(bound.subject);
        }
    }
}
