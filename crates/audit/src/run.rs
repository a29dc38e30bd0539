//! Runs the rules, and sorts what they find into shown, ignored, known and hidden.

use objects::InputError;
use objects::api::Time;
use objects::change::NotChecked;
use objects::config::audit::{Ignore, Level};
use rayon::prelude::*;
use twin::{Twin, plan};

use crate::rules::{self, Findings, Needs, Rule};
use crate::world::{World, is_cloud_managed};
use crate::{Catalog, Finding, Object, Options, Owner, words};

/// A longer line is compact JSON, which helps nobody and may hold anything.
const EXCERPT_BYTES: usize = 160;
const SIMULATING_RULES: [&str; 5] =
    ["next-rollout-stalls", "hpa-max-does-not-fit", "rollout-stuck", "release-failed", "release-pending"];
const IGNORE_PREFIX: &str = "plimsoll.dev/ignore-";

#[derive(Debug, Clone, Default)]
pub struct Audit {
    /// By file and line, then by object.
    pub findings: Vec<Finding>,
    pub ignored: Vec<Ignored>,
    /// Those in the baseline.
    pub known: Vec<Finding>,
    /// How many findings on a cloud provider's objects are left out.
    pub managed: usize,
    pub not_checked: Vec<NotChecked>,
    /// When the cluster was read; without one, when the audit ran.
    pub time: Time,
}

#[derive(Debug, Clone)]
pub struct Ignored {
    pub finding: Finding,
    pub reason: String,
}

/// With manifests, reports on their objects and takes the cluster as their setting. Without, reports on the cluster.
pub fn audit(catalog: &Catalog<'_>, options: &Options) -> Result<Audit, InputError> {
    options.check()?;
    let level = |rule: &str| options.config.audit.severity.get(rule).copied();
    let asked = |rule: &Rule| options.rules.is_empty() || options.rules.iter().any(|id| id == rule.id);
    let chosen: Vec<_> = rules::all().filter(|rule| asked(rule) && level(rule.id) != Some(Level(None))).collect();
    let simulates = chosen.iter().any(|rule| SIMULATING_RULES.contains(&rule.id));
    let present = if simulates { catalog.cluster.cloned().map(Twin::new) } else { None };
    let planning = plan::Options { config: options.config.clone(), remedies: false };
    let after = present
        .as_ref()
        .filter(|_| catalog.has_manifests())
        .map(|twin| plan::snapshot_after(twin, &options.change, &planning));
    let future = after.map(|after| Twin::new(after.into()));
    let world = World::new(catalog, options, future.as_ref().or(present.as_ref()))?;
    let results: Vec<Findings> = chosen.par_iter().map(|rule| run_rule(rule, &world)).collect();

    let mut audit = Audit { not_checked: world.caveats(), time: world.now, ..Audit::default() };
    // Rules judge objects as they would be, and need no difference from how they are.
    let gaps = options.change.not_checked.iter().filter(|gap| gap.reason != objects::apply::LIVE_NOT_READ);
    audit.not_checked.extend(gaps.cloned());
    audit.findings.reserve_exact(results.iter().map(|result| result.found.len()).sum());
    for result in results {
        let Findings { found, skipped, fault, .. } = result;
        fault.map_or(Ok(()), Err)?;
        audit.not_checked.extend(skipped);
        for mut finding in found {
            finding.severity = level(finding.rule).and_then(|level| level.0).unwrap_or(finding.severity);
            file(&mut audit, finding, &world);
        }
    }
    audit.findings.par_iter_mut().for_each(|finding| {
        finding.owner = if catalog.is_chart() { None } else { Owner::of(catalog, &finding.object) };
        finding.pods = world.workload(&finding.object).map_or(0, |it| it.pods.len().max(it.replicas as usize));
    });
    if let Some(cluster) = catalog.cluster {
        NotChecked::add_unreadable(&mut audit.not_checked, cluster);
    }
    let order = |finding: &Finding| (finding.location.is_none(), finding.location.clone(), finding.object);
    audit.findings.sort_by_cached_key(order);
    Ok(audit)
}

fn run_rule(rule: &'static Rule, world: &World<'_>) -> Findings {
    let mut findings = Findings::of(rule);
    let catalog = world.catalog;
    let unread = |kinds: &'static [&'static str]| -> Vec<&str> {
        let header = catalog.cluster.map(|cluster| &cluster.header);
        let is_read = |kind: &str| header.is_some_and(|read| read.has_all(kind) || read.partial.contains_key(kind));
        kinds.iter().filter(|kind| !is_read(kind)).filter_map(|kind| kind.split('.').next()).collect()
    };
    let not_read =
        |kinds: Vec<&str>| (!kinds.is_empty()).then(|| format!("{} objects were not read", words::list(kinds)));
    let obstacle = match rule.needs {
        Needs::Cluster(_) if catalog.cluster.is_none() => Some("needs a cluster".to_owned()),
        Needs::All(_) | Needs::Any(_) if catalog.has_manifests() => None,
        Needs::Cluster(kinds) | Needs::All(kinds) => not_read(unread(kinds)),
        Needs::Any(kinds) => Some(unread(kinds)).filter(|unread| unread.len() == kinds.len()).and_then(not_read),
    };
    match obstacle {
        Some(reason) => findings.skip(reason),
        None => (rule.check)(world, &mut findings),
    }
    findings
}

fn file(audit: &mut Audit, mut finding: Finding, world: &World<'_>) {
    let (catalog, options) = (world.catalog, world.options);
    let object = catalog.get(&finding.object);
    if !world.reports_on(&finding.object) {
        return;
    }
    if let Some((place, line)) = object.and_then(|object| catalog.locate(object, &finding.field)) {
        // A finding may come with a place in the file, which is then the better one, unless the file is a rendering.
        let is_own = finding.location.as_ref().is_some_and(|own| own.file == place.file && *own != place);
        if !is_own {
            (finding.location, finding.excerpt) = (Some(place), line.filter(|line| line.len() <= EXCERPT_BYTES));
        }
    }
    // An operator would undo the fix.
    if object.is_some_and(|object| object.meta().controller.is_some()) {
        finding.fix = None;
    }
    let is_live = object.is_none_or(|object| object.document.is_none());
    if is_live && !options.include_managed && is_cloud_managed(&finding.object, object.map(|object| object.meta())) {
        audit.managed += 1;
    } else if let Some(reason) = reason_to_ignore(&mut finding, object, options) {
        audit.ignored.push(Ignored { finding, reason });
    } else if options.baseline.contains(&finding.fingerprint()) {
        audit.known.push(finding);
    } else {
        audit.findings.push(finding);
    }
}

fn reason_to_ignore(finding: &mut Finding, object: Option<Object<'_>>, options: &Options) -> Option<String> {
    let annotation = format!("{IGNORE_PREFIX}{}", finding.rule);
    match object.and_then(|object| object.meta().annotations.find(&annotation)) {
        Some(reason) if !matches!(reason.trim(), "" | "true" | "false") => return Some(reason.trim().to_owned()),
        Some(_) => finding.details.push(format!("{annotation} has no effect until its value gives a reason")),
        None => {}
    }
    let entry = options.config.audit.ignore.iter().find(|entry| entry.covers(finding.rule, &finding.object));
    entry.map(|entry| entry.reason.clone())
}

impl Options {
    /// Fails on a rule id that does not exist, or an ignore without a subject or a reason.
    pub fn check(&self) -> Result<(), InputError> {
        let settings = &self.config.audit;
        let fail = |cause: String| InputError::new("the [audit] settings", cause);
        let ignored = settings.ignore.iter().filter_map(|entry| entry.rule.as_ref()).filter(|id| !id.ends_with('*'));
        self.rules
            .iter()
            .try_for_each(|id| rules::find(id).map(drop).map_err(|cause| InputError::new("--rule", cause)))?;
        settings.severity.keys().chain(ignored).try_for_each(|id| rules::find(id).map(drop).map_err(fail))?;
        if settings.ignore.iter().any(Ignore::names_nothing) {
            return Err(fail(
                "an [[audit.ignore]] with no rule, namespace, kind or name would hide everything".to_owned(),
            ));
        }
        match settings.ignore.iter().any(|entry| entry.reason.trim().is_empty()) {
            true => Err(fail("every [[audit.ignore]] needs a reason".to_owned())),
            false => Ok(()),
        }
    }
}
