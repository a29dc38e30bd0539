use std::collections::BTreeMap;

use objects::{FieldPath, ObjectKey};

use super::{Findings, Needs};
use crate::rbac::{self, Grant, PolicyRule, Request};
use crate::world::World;
use crate::{Severity, words};

rule! {
    /// A role lets its subjects read every Secret in a namespace, or in the cluster.
    ///
    /// **Harm.** `list` and `watch` return each Secret's value, just as `get` does: database passwords, TLS keys,
    /// tokens and Helm's release records. Across the cluster this is an error, in one namespace a warning, and for a
    /// role that nothing binds, advice. Binding the built-in `edit` or `admin` in one namespace is not reported.
    ///
    /// **Fix.** Grant `get` with `resourceNames`, or mount the Secret in the pod. Give a controller that has to watch
    /// Secrets a RoleBinding in each namespace that it serves.
    "secrets-readable", Error, Needs::Any(&[rbac::CLUSTER_ROLE, rbac::ROLE])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    let mut holders = BTreeMap::<ObjectKey, Vec<Grant<'_>>>::new();
    for grant in world.rbac.grants().filter(|g| !g.is_all_powerful() && g.custom_rules().any(|rule| !verbs(rule).is_empty())) {
        holders.entry(grant.role.key).or_default().push(grant);
    }
    for role in &world.rbac.roles {
        let grants = holders.remove(&role.key).unwrap_or_default();
        let is_own = |rule: &PolicyRule| !rule.is_default && !verbs(rule).is_empty();
        let own = role.rules.iter().position(is_own).filter(|_| role.aggregates.is_none() && world.reports_on(&role.key));
        match own {
            Some(_) if role.rules.iter().any(PolicyRule::is_all_powerful) => {}
            Some(at) => {
                let (message, severity) = describe(&grants, &role.rules);
                findings.add(role.key, message).at(FieldPath::dotted("rules").index(at)).at_most(severity);
            }
            // The role is not the user's to change here, so the binding is what is at fault.
            None => {
                for grants in grants.chunk_by(|a, b| a.binding.key == b.binding.key) {
                    if grants[0].namespace().is_none() || role.rules.iter().any(is_own) {
                        let (message, severity) = describe(grants, &role.rules);
                        findings.add(grants[0].binding.key, message).at(FieldPath::dotted("roleRef")).at_most(severity);
                    }
                }
            }
        }
    }
}

fn verbs(rule: &PolicyRule) -> Vec<&'static str> {
    let allows = |verb: &&str| rule.allows(&Request { verb, resource: "secrets", ..Request::default() });
    ["get", "list", "watch"].into_iter().filter(allows).collect()
}

fn describe(grants: &[Grant<'_>], rules: &[PolicyRule]) -> (String, Severity) {
    let verbs = words::list(rules.iter().flat_map(verbs).collect::<std::collections::BTreeSet<_>>());
    let is_wide = grants.iter().any(|grant| grant.namespace().is_none());
    let counted = || grants.iter().filter(|grant| grant.namespace().is_none() == is_wide);
    let who = words::list(counted().map(|grant| grant.subject).collect::<std::collections::BTreeSet<_>>());
    let namespaces = words::list(counted().filter_map(Grant::namespace).collect::<std::collections::BTreeSet<_>>());
    match (grants.is_empty(), is_wide) {
        (true, _) => (format!("it lets whoever is bound to it {verbs} every Secret"), Severity::Advice),
        (_, true) => (format!("it lets {who} {verbs} every Secret in the cluster"), Severity::Error),
        (_, false) => (format!("it lets {who} {verbs} every Secret in {namespaces}"), Severity::Warning),
    }
}
