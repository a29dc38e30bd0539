//! The audit's findings, and the grants, that a merge brings.

use std::collections::BTreeSet;
use std::sync::Arc;

use audit::rbac::{self, Rbac};
use audit::{Catalog, Severity};
use gitops::Merge;
use objects::change::{NotChecked, Note, Origin};
use objects::config::Config;
use objects::{Document, FieldPath, InputError, ObjectKey, Snapshot};
use report::outline::listed;

/// The plan has these itself, or they need more of the cluster than it reads.
const LEFT_OUT: [&str; 5] =
    ["next-rollout-stalls", "hpa-max-does-not-fit", "object-refused", "hpa-fights-replicas", "unused-service-account"];

/// `cluster` is `None` when there is none.
pub fn brought(merge: &Merge, cluster: Option<&Arc<Snapshot>>, config: &Config) -> Result<Vec<Note>, NotChecked> {
    let both = || {
        let removed = merge.change.edits().filter(|edit| edit.after.is_none()).map(|edit| edit.key);
        let (before, after) = (
            Catalog::new(&merge.before, cluster, "default")?,
            Catalog::new(&merge.after, cluster, "default")?.without(removed),
        );
        Ok::<_, InputError>([findings(&before, &after, config)?, grants(&before, &after, &merge.after)?].concat())
    };
    if merge.after.is_empty() {
        return Ok(Vec::new());
    }
    both().map_err(|error| NotChecked { check: "the audit's rules".to_owned(), reason: error.to_string() })
}

fn findings(before: &Catalog<'_>, after: &Catalog<'_>, config: &Config) -> Result<Vec<Note>, InputError> {
    let rules =
        audit::rules::all().map(|rule| rule.id).filter(|id| !LEFT_OUT.contains(id)).map(str::to_owned).collect();
    let options = audit::Options { config: config.clone(), now: jiff::Timestamp::now(), rules, ..Default::default() };
    let known = if before.has_manifests() { audit::audit(before, &options)?.findings } else { Vec::new() };
    let known: BTreeSet<_> = known.iter().map(audit::Finding::fingerprint).collect();
    let mut new = audit::audit(after, &options)?.findings;
    new.retain(|finding| finding.severity >= Severity::Warning && !known.contains(&finding.fingerprint()));
    new.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let note = |finding: audit::Finding| Note {
        id: finding.rule,
        object: Some(finding.object),
        message: format!("{} ({})", finding.message, finding.rule),
        location: finding.location,
        origin: Origin::Introduced,
    };
    Ok(new.into_iter().map(note).collect())
}

fn grants(before: &Catalog<'_>, after: &Catalog<'_>, documents: &[Document]) -> Result<Vec<Note>, InputError> {
    let note = |access: &rbac::query::Access| {
        let route = &access.route;
        let what = listed(
            access.abilities.iter().map(|ability| {
                match (listed(&ability.verbs, 4).replace(", ", "/"), ability.resource.to_string()) {
                    (verbs, resource) if verbs == "*" && resource == "*.*" => "do anything".to_owned(),
                    (verbs, resource) if verbs == "*" => format!("do anything to {resource}"),
                    (verbs, resource) => format!("{verbs} {resource}"),
                }
            }),
            3,
        );
        let reach = route.namespace.map_or_else(|| "everywhere".to_owned(), |namespace| format!("in {namespace}"));
        let written = |key: ObjectKey| documents.iter().find(|document| ObjectKey::of(&document.value) == key);
        let location = written(route.role)
            .map(|role| (role, "rules"))
            .or(written(route.binding).map(|binding| (binding, "roleRef")));
        Note {
            id: "grants-access",
            object: Some(route.binding),
            message: format!("it newly lets {} {what}, {reach}", route.subject),
            location: location.and_then(|(document, field)| document.source.locate(&FieldPath::dotted(field))),
            origin: Origin::Introduced,
        }
    };
    Ok(rbac::diff::diff(&Rbac::new(before)?, &Rbac::new(after)?).granted.iter().map(note).collect())
}
