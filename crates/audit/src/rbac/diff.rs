//! What a change grants and takes away. It compares what each subject can do, so renaming a role shows nothing, and
//! editing one shows everybody who is bound to it.

use super::query::{Access, Route, abilities, effective};
use super::{Grant, Permission, Rbac};

#[derive(Debug, Clone, Default)]
pub struct Diff {
    pub granted: Vec<Access>,
    pub revoked: Vec<Access>,
}

pub fn diff(before: &Rbac, after: &Rbac) -> Diff {
    Diff { granted: only_in(after, before), revoked: only_in(before, after) }
}

fn only_in(these: &Rbac, others: &Rbac) -> Vec<Access> {
    let gain = |grant: Grant<'_>| {
        let mut held = others.grants_to(grant.subject, &[]);
        held.retain(|other| other.reaches(grant.namespace()));
        if held.iter().any(|other| other.role.rules == grant.role.rules) {
            return None;
        }
        let is_new =
            |wanted: &Permission| !held.iter().flat_map(|other| &other.role.rules).any(|rule| rule.covers(wanted));
        let abilities = abilities(effective(grant).filter(is_new));
        (!abilities.is_empty()).then(|| Access { route: Route::of(&grant, None), abilities })
    };
    let mut gains: Vec<_> = these.grants().filter_map(gain).collect();
    gains.sort_by_key(|access| (access.route.subject, access.route.binding));
    gains.dedup_by_key(|access| (access.route.subject, access.route.binding));
    gains
}
