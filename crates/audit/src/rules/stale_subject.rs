use objects::{FieldPath, ObjectKey};

use super::shared::account_key;
use super::{Findings, Needs};
use crate::rbac::{self, Subject};
use crate::world::World;

rule! {
    /// A binding names a ServiceAccount that does not exist, or a user or group that `--people` does not list.
    ///
    /// **Harm.** The grant waits for the name: whoever creates that account, or is given that user name, inherits it.
    /// And someone who has left keeps access for as long as a certificate or token of theirs is valid. ServiceAccounts
    /// are judged only with a cluster, and names that start with `system:` never.
    ///
    /// **Fix.** Remove the subject, or the binding if it was the last.
    "stale-subject", Warning, Needs::Any(&[rbac::CLUSTER_ROLE_BINDING, rbac::ROLE_BINDING])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for binding in world.rbac.bindings.iter().filter(|binding| world.reports_on(&binding.key)) {
        for bound in binding.subjects.iter().filter(|bound| !bound.is_default) {
            let fault = match account_key(bound.subject) {
                Some(account) => missing_account(world, &account),
                None => unknown_person(world, bound.subject),
            };
            match fault {
                Ok(Some(fault)) => {
                    let message = format!("it binds {} to {}, {fault}", binding.role, bound.subject);
                    let finding = findings.add(binding.key, message).about(bound.subject);
                    finding.at(FieldPath::dotted("subjects").index(bound.index));
                }
                Ok(None) => {}
                Err(reason) => findings.skip(reason),
            }
        }
    }
}

/// What is wrong with a subject, or why that cannot be known.
type Judgement = Result<Option<&'static str>, &'static str>;

fn missing_account(world: &World<'_>, account: &ObjectKey) -> Judgement {
    let namespace = ObjectKey::new("Namespace", "", &account.namespace);
    let comes_with_namespace = account.name == "default" && world.catalog.get(&namespace).is_some();
    if comes_with_namespace || world.catalog.get(account).is_some() {
        Ok(None)
    } else if world.catalog.has_read("ServiceAccount", &account.namespace) {
        Ok(Some("which does not exist"))
    } else {
        Err("some ServiceAccounts can be found only in a cluster")
    }
}

fn unknown_person(world: &World<'_>, subject: Subject) -> Judgement {
    if ["system:", "eks:", "kubeadm:"].iter().any(|prefix| subject.name().starts_with(prefix)) {
        return Ok(None);
    }
    let people = world.options.people.as_ref().ok_or("users and groups are checked only with --people")?;
    Ok((!people.knows(subject)).then_some("which is not in the list of people"))
}
