//! The rules: a file each, whose doc comment is its page in `audit --explain` and `docs/rules.md`.

mod harm;
mod shared;

use objects::change::NotChecked;
use objects::{InputError, ObjectKey};

use crate::world::World;
use crate::{Finding, Severity};
pub use harm::{Harm, Rank};

pub struct Rule {
    pub id: &'static str,
    pub severity: Severity,
    pub needs: Needs,
    doc: &'static [&'static str],
    pub(crate) check: fn(&World<'_>, &mut Findings),
}

/// What must have been read for a rule to run. Kinds are spelt `Deployment.apps`.
#[derive(Debug, Clone, Copy)]
pub enum Needs {
    /// A cluster, with all of these.
    Cluster(&'static [&'static str]),
    /// Manifests, or a cluster with all of these.
    All(&'static [&'static str]),
    /// Manifests, or a cluster with one of these.
    Any(&'static [&'static str]),
}

/// Declares a file's `RULE`, which runs its `check`. The doc comment's first paragraph is the summary.
macro_rules! rule {
    ($(#[doc = $doc:literal])* $id:literal, $severity:ident, $needs:expr) => {
        $(#[doc = $doc])*
        pub const RULE: super::Rule =
            super::Rule { id: $id, severity: crate::Severity::$severity, needs: $needs, doc: &[$($doc),*], check };
    };
}

macro_rules! families {
    ($($title:literal: $($module:ident)*;)*) => {
        $($(mod $module;)*)*
        pub static FAMILIES: &[(&str, &[Rule])] = &[$(($title, &[$($module::RULE),*])),*];
    };
}

families! {
    "Placement": replicas_share_node replicas_share_zone no_spread next_rollout_stalls anti_affinity_exceeds_nodes
        spread_without_match_label_keys spread_selector_misses_pods spread_blocks_zone_failover
        spread_without_min_domains match_label_keys_volatile spread_skewed;
    "Releases": release_failed release_pending release_api_removed rollout_stuck image_not_running;
    "Disruption": no_pdb pdb_blocks_drain pdb_overlap pdb_selects_nothing;
    "Shutdown": no_prestop grace_too_short no_readiness_probe;
    "Autoscaling": hpa_fights_replicas hpa_missing_requests hpa_missing_target hpa_cpu_only hpa_flaps
        hpa_max_does_not_fit hpa_metric_unavailable;
    "Storage": immediate_binding rwo_rolling_update volume_stranded volume_abandoned volume_without_snapshot;
    "RBAC": cluster_admin_binding wildcard_rule secrets_readable cross_namespace_access escalation_path stale_subject
        unused_service_account token_automounted;
    "Manifests": object_refused;
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    FAMILIES.iter().flat_map(|(_, rules)| *rules)
}

/// The error suggests the nearest id.
pub fn find(id: &str) -> Result<&'static Rule, String> {
    all().find(|rule| rule.id == id).ok_or_else(|| {
        let nearest = all().map(|rule| (strsim::osa_distance(rule.id, id), rule.id)).min();
        match nearest.filter(|(distance, _)| *distance <= 4) {
            Some((_, nearest)) => format!("no rule is called {id:?}; did you mean {nearest}?"),
            None => format!("no rule is called {id:?}; `plimsoll audit --list-rules` lists them"),
        }
    })
}

impl Rule {
    /// In Markdown: the summary, the harm and the fix.
    pub fn page(&self) -> String {
        self.doc.iter().map(|line| format!("{}\n", line.strip_prefix(' ').unwrap_or(line))).collect()
    }

    pub fn summary(&self) -> String {
        self.doc.iter().map(|line| line.trim()).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    pub fn needs_cluster(&self) -> bool {
        matches!(self.needs, Needs::Cluster(_))
    }
}

/// What one rule has to say.
pub(crate) struct Findings {
    rule: &'static Rule,
    pub found: Vec<Finding>,
    pub skipped: Vec<NotChecked>,
    pub fault: Option<InputError>,
}

impl Findings {
    pub fn of(rule: &'static Rule) -> Self {
        Self { rule, found: Vec::new(), skipped: Vec::new(), fault: None }
    }

    pub fn add(&mut self, object: ObjectKey, message: String) -> &mut Finding {
        self.found.push_mut(Finding::new(self.rule.id, self.rule.severity, object, message))
    }

    /// Says, once, why all or part of the rule could not be checked.
    pub fn skip(&mut self, reason: impl Into<String>) {
        let skipped = NotChecked { check: self.rule.id.to_owned(), reason: reason.into() };
        if !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
    }

    /// The value, or nothing after noting an error that ends the audit.
    pub fn ok<T>(&mut self, read: Result<T, InputError>) -> Option<T> {
        read.map_err(|error| self.fault.get_or_insert(error)).ok()
    }
}
