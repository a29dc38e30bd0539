use objects::FieldPath;

use super::{Findings, Needs};
use crate::Severity;
use crate::rbac::{self, PolicyRule, Subject};
use crate::world::World;

rule! {
    /// A binding gives a subject `cluster-admin`, or another role that allows everything.
    ///
    /// **Harm.** One leaked token or compromised pod then owns the cluster: every Secret, every node, and RBAC itself.
    /// Through a RoleBinding it owns that namespace, its quotas included, which is a warning. Kubernetes' own binding
    /// for `system:masters` is not reported; a subject that was added to it is.
    ///
    /// **Fix.** Bind a role that lists what the subject needs. `plimsoll who-can --subject` shows what it has now.
    "cluster-admin-binding", Error, Needs::Any(&[rbac::CLUSTER_ROLE_BINDING, rbac::ROLE_BINDING])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    // That group bypasses RBAC, so a binding adds nothing.
    let masters = Subject::Group(objects::name("system:masters"));
    for grant in world.rbac.grants().filter(|g| g.subject != masters && g.custom_rules().any(PolicyRule::is_all_powerful)) {
        let role = match grant.role.key.name.as_str() {
            "cluster-admin" => "cluster-admin".to_owned(),
            _ => format!("{}, which allows everything,", grant.role.key),
        };
        let scope = grant.namespace().map_or("in the whole cluster".to_owned(), |namespace| format!("in namespace {namespace}"));
        let finding = findings.add(grant.binding.key, format!("it gives {} {role} {scope}", grant.subject));
        finding.at(FieldPath::dotted("subjects").index(grant.index)).about(grant.subject);
        if grant.namespace().is_some() {
            finding.at_most(Severity::Warning);
        }
    }
}
