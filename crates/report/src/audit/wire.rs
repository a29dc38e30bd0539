//! An audit as JSON has it. The other formats are written from this too.

use audit::fix::{Fixes, Outcome};
use audit::rules::Rank;
use objects::ObjectKey;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::json::{Location, NotChecked, Wire};
use crate::text::{count, inert};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    /// By file and line, then by object.
    pub(super) findings: Vec<Finding>,
    pub(super) not_checked: Vec<NotChecked>,
    /// Findings that an annotation or the settings ignore.
    pub(super) ignored: Vec<Ignored>,
    /// How many findings the baseline holds back.
    pub(super) in_baseline: usize,
    /// How many findings are hidden because a cloud provider manages their objects.
    pub(super) managed: usize,
    /// With `--fix` or `--diff`, what became of each fix.
    pub(super) fixes: Vec<Attempt>,
    /// With `--diff`, a unified diff for each file.
    pub(super) diffs: Vec<FileDiff>,
    /// With `--fix` or `--diff`, the fixes of objects that are in no file.
    pub(super) patches: Vec<Patch>,
    #[serde(skip)]
    pub(super) time: jiff::Timestamp,
}

impl Wire for Report {
    const NAME: &'static str = "audit";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Severity {
    Error,
    Warning,
    Advice,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(super) struct Object {
    pub kind: &'static str,
    /// Empty for an object that is in no namespace.
    pub namespace: &'static str,
    pub name: &'static str,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    #[serde(flatten)]
    pub object: Object,
    pub message: String,
    /// Further lines: the hops of a chain, or why pods are not ready.
    pub details: Vec<String>,
    /// The path of the field at fault; empty for the whole object.
    pub field: String,
    /// Null for an object in the cluster.
    pub location: Option<Location>,
    /// Stays the same while the problem does, though lines move.
    pub fingerprint: String,
    pub fix: Option<Fix>,
    /// What writes the object; null when nothing but people is known to.
    pub owner: Option<Owner>,
    #[serde(skip)]
    pub rank: Rank,
    #[serde(skip)]
    pub pods: usize,
    #[serde(skip)]
    pub excerpt: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Owner {
    /// A Helm release, an Argo CD or Flux app, a chart, or an operator's resource, in words.
    pub name: String,
    /// The chart that the object was rendered from.
    pub chart: Option<String>,
    /// Where a change lasts, in words.
    pub change_in: String,
    /// Whether it is a release or an app, and not merely a label on the object.
    #[serde(skip)]
    pub is_tracked: bool,
}

impl From<&audit::Owner> for Owner {
    fn from(owner: &audit::Owner) -> Self {
        Self {
            name: owner.name(),
            chart: owner.chart.clone(),
            change_in: owner.source(),
            is_tracked: owner.tracker.is_some(),
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Fix {
    pub summary: String,
    pub restarts_pods: bool,
    /// Why it needs `--unsafe-fixes`; null when it does not.
    pub risk: Option<&'static str>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Ignored {
    #[serde(flatten)]
    pub finding: Finding,
    pub reason: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Attempt {
    pub rule: &'static str,
    #[serde(flatten)]
    pub object: Object,
    pub summary: String,
    pub restarts_pods: bool,
    pub outcome: Fate,
    /// Why it was skipped.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Fate {
    /// Written to the file.
    Applied,
    /// In `diffs` or `patches`.
    Shown,
    Skipped,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct FileDiff {
    pub file: String,
    pub diff: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Patch {
    #[serde(flatten)]
    pub object: Object,
    /// The template or stream that it came from; null for an object in the cluster.
    pub origin: Option<String>,
    /// RFC 6902.
    pub json_patch: Vec<Value>,
    /// Objects to add.
    pub create: Vec<Value>,
    /// For a rendered object, a diff of its YAML.
    pub diff: Option<String>,
    /// What writes the object. Where there is one, make the change in its source, and not in the cluster.
    pub owner: Option<Owner>,
}

impl Report {
    pub fn new(audit: &audit::Audit) -> Self {
        let ignored =
            |ignored: &audit::Ignored| Ignored { finding: (&ignored.finding).into(), reason: ignored.reason.clone() };
        Self {
            findings: audit.findings.iter().map(Finding::from).collect(),
            not_checked: audit.not_checked.iter().map(NotChecked::from).collect(),
            ignored: audit.ignored.iter().map(ignored).collect(),
            in_baseline: audit.known.len(),
            managed: audit.managed,
            fixes: Vec::new(),
            diffs: Vec::new(),
            patches: Vec::new(),
            time: audit.time,
        }
    }

    #[must_use]
    pub fn with_fixes(self, fixes: &Fixes, were_written: bool) -> Self {
        let attempt = |attempt: &audit::fix::Attempt| {
            let (outcome, reason) = match &attempt.outcome {
                Outcome::Edited if were_written => (Fate::Applied, None),
                Outcome::Edited | Outcome::Patched => (Fate::Shown, None),
                Outcome::Skipped(reason) => (Fate::Skipped, Some(reason.clone())),
            };
            let (object, summary) = (attempt.object.into(), attempt.summary.clone());
            Attempt { rule: attempt.rule, object, summary, restarts_pods: attempt.restarts, outcome, reason }
        };
        let patch = |patch: &audit::fix::Patch| {
            let audit::fix::Patch { object, origin, operations, created, diff, owner } = patch.clone();
            let owner = owner.as_ref().map(Owner::from);
            Patch { object: object.into(), origin, json_patch: operations, create: created, diff, owner }
        };
        let unwritten = fixes.files.iter().filter(|_| !were_written);
        Self {
            fixes: fixes.attempts.iter().map(attempt).collect(),
            diffs: unwritten.map(|change| FileDiff { file: change.file.clone(), diff: change.diff() }).collect(),
            patches: fixes.patches.iter().map(patch).collect(),
            ..self
        }
    }

    /// `2 errors, 1 warning, 3 pieces of advice`.
    pub(super) fn headline(&self) -> String {
        tally(self.findings.iter())
    }

    /// What was found and is not listed.
    pub(super) fn held_back(&self) -> Option<String> {
        let parts = [
            (self.ignored.len(), "ignored"),
            (self.in_baseline, "in the baseline"),
            (self.managed, "on a cloud provider's objects (--include-managed)"),
        ];
        let parts: Vec<_> =
            parts.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{number} {what}")).collect();
        (!parts.is_empty()).then(|| format!("Not shown: {}.", parts.join(", ")))
    }

    /// Each reason, with the checks that it holds for.
    pub(super) fn gaps(&self) -> Vec<(&str, String)> {
        let mut gaps: Vec<(&str, String)> = Vec::new();
        for NotChecked { check, reason } in &self.not_checked {
            match gaps.iter_mut().find(|(known, _)| known == reason) {
                Some((_, checks)) => *checks += &format!(", {check}"),
                None => gaps.push((reason, check.clone())),
            }
        }
        gaps
    }

    /// The gravest first, then the most harmful, then those of the most pods.
    pub(super) fn ranked(&self) -> Vec<&Finding> {
        let mut ranked: Vec<_> = self.findings.iter().collect();
        ranked.sort_by_key(|finding| (finding.severity, finding.rank, finding.rule, std::cmp::Reverse(finding.pods)));
        ranked
    }
}

pub(super) fn tally<'a>(findings: impl Iterator<Item = &'a Finding> + Clone) -> String {
    let part = |severity: Severity| match findings.clone().filter(|finding| finding.severity == severity).count() {
        0 => None,
        number if severity == Severity::Advice => Some(count(number, "piece") + " of advice"),
        number => Some(count(number, severity.as_str())),
    };
    let parts: Vec<_> = [Severity::Error, Severity::Warning, Severity::Advice].into_iter().filter_map(part).collect();
    if parts.is_empty() { "No findings".to_owned() } else { parts.join(", ") }
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Advice => "advice",
        }
    }
}

impl From<audit::Severity> for Severity {
    fn from(severity: audit::Severity) -> Self {
        match severity {
            audit::Severity::Error => Self::Error,
            audit::Severity::Warning => Self::Warning,
            audit::Severity::Advice => Self::Advice,
        }
    }
}

impl From<ObjectKey> for Object {
    fn from(key: ObjectKey) -> Self {
        Self { kind: key.kind.as_str(), namespace: key.namespace.as_str(), name: key.name.as_str() }
    }
}

/// `Deployment shop/api`.
impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}{}{}", self.kind, self.namespace, if self.namespace.is_empty() { "" } else { "/" }, self.name)
    }
}

impl From<&audit::Finding> for Finding {
    fn from(finding: &audit::Finding) -> Self {
        let fix =
            |fix: &audit::fix::Fix| Fix { summary: fix.summary.clone(), restarts_pods: fix.restarts, risk: fix.risk };
        Self {
            rule: finding.rule,
            severity: finding.severity.into(),
            object: finding.object.into(),
            message: finding.message.clone(),
            details: finding.details.clone(),
            field: finding.field.to_string(),
            location: finding.location.as_ref().map(Location::from),
            fingerprint: finding.fingerprint(),
            fix: finding.fix.as_ref().map(fix),
            owner: finding.owner.as_ref().map(Owner::from),
            rank: Rank::of(finding.rule),
            pods: finding.pods,
            excerpt: finding.excerpt.clone(),
        }
    }
}

impl Finding {
    pub fn place(&self) -> Option<String> {
        self.location.as_ref().map(|Location { file, line, column }| format!("{file}:{line}:{column}"))
    }

    /// For an object in the cluster that something else writes.
    pub fn change_in(&self) -> Option<String> {
        let owner = self.owner.as_ref().filter(|_| self.location.is_none())?;
        Some(format!("change it in {}", owner.change_in))
    }
}

impl std::fmt::Display for Fix {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = if self.risk.is_some() { "unsafe fix" } else { "fix" };
        write!(f, "{kind}: {}{}", self.summary, if self.restarts_pods { " (restarts pods)" } else { "" })
    }
}

impl Attempt {
    pub fn verb(&self) -> &'static str {
        match self.outcome {
            Fate::Applied => "fixed",
            Fate::Shown => "proposed",
            Fate::Skipped => "skipped",
        }
    }

    pub fn description(&self) -> String {
        match &self.reason {
            Some(reason) => format!("{}; {reason}", self.summary),
            None if self.restarts_pods => format!("{} (restarts pods)", self.summary),
            None => self.summary.clone(),
        }
    }
}

impl Patch {
    /// A diff for a rendered object, and shell commands for one in the cluster, unless something else writes it.
    pub fn shown(&self) -> String {
        if let Some(diff) = &self.diff {
            return diff.clone();
        }
        if let Some(owner) = &self.owner {
            return self.described(owner);
        }
        let Object { kind, namespace, name } = self.object;
        let scope = if namespace.is_empty() { String::new() } else { format!(" -n {}", quoted(namespace)) };
        let (target, patch) =
            (quoted(&format!("{}/{name}", kind.to_lowercase())), Value::from(self.json_patch.clone()));
        let patching = format!("kubectl patch {target}{scope} --type=json -p {}\n", quoted(&patch.to_string()));
        let creating = self
            .create
            .iter()
            .map(|object| format!("printf %s {} | kubectl create -f -\n", quoted(&object.to_string())));
        (!self.json_patch.is_empty()).then_some(patching).into_iter().chain(creating).collect()
    }

    /// As a shell's comments. A patch would be undone by the next sync, or make the next upgrade fail with a conflict.
    fn described(&self, owner: &Owner) -> String {
        let operation = |operation: &Value| {
            let path = operation["path"].as_str()?;
            match operation["op"].as_str()? {
                "test" => None,
                "remove" => Some(format!("  remove {path}")),
                _ => Some(format!("  set {path} to {}", operation["value"])),
            }
        };
        let head = format!("{}: change it in {}:", self.object, owner.change_in);
        let added = self.create.iter().map(|object| format!("  add {object}"));
        let lines = [head].into_iter().chain(self.json_patch.iter().filter_map(operation)).chain(added);
        lines.map(|line| format!("# {}\n", inert(&line))).collect()
    }
}

/// One word to a POSIX shell.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-./".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
