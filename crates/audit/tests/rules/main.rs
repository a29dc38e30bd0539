//! One harness for every rule. A case says what is in the manifests and the cluster, and whether the rule fires.
//! Each fix is then applied: it must parse, keep every other line, clear its finding, and have nothing left to do.

mod editing;
mod fixture;

use std::collections::{BTreeMap, BTreeSet};

use audit::fix::{self, Outcome};
use audit::{Audit, Catalog, Finding, rules};
use fixture::{Case, FILE, Setting};
use objects::manifest;

const CASES: [&str; 5] = [
    include_str!("cases/placement.yaml"),
    include_str!("cases/releases.yaml"),
    include_str!("cases/availability.yaml"),
    include_str!("cases/storage.yaml"),
    include_str!("cases/rbac.yaml"),
];

fn cases() -> BTreeMap<String, Vec<Case>> {
    let read = |text: &&str| manifest::parse_values("cases", text.as_bytes()).unwrap().remove(0);
    CASES.iter().map(read).flat_map(|file| objects::api::view::<BTreeMap<_, _>>(&file).unwrap()).collect()
}

/// Audits `text`, and works out its fixes.
fn run(setting: &Setting, text: &str, allow_unsafe: bool) -> (Audit, fix::Fixes) {
    let documents = manifest::parse(FILE, text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let cluster = setting.cluster.clone().map(std::sync::Arc::new);
    let catalog = Catalog::new(&documents, cluster.as_ref(), "shop").unwrap();
    let change = objects::apply::kubectl(&documents, &setting.cluster.clone().unwrap_or_default(), "shop");
    let options = audit::Options { change, ..setting.options.clone() };
    let audit = audit::audit(&catalog, &options).unwrap();
    let fixing = fix::Options { allow_unsafe, editable: BTreeSet::from([FILE.to_owned()]) };
    let fixes = fix::prepare(&catalog, &options, &audit.findings, &fixing);
    (audit, fixes)
}

fn said(finding: &Finding) -> String {
    format!("{} {}: {} | {}", finding.severity.as_str(), finding.object, finding.message, finding.details.join(" | "))
}

fn check(rule: &str, case: &Case) -> Result<(), String> {
    let (setting, text) = (case.setting(rule), case.manifests());
    let (audit, fixes) = run(&setting, &text, true);
    let found: Vec<_> = audit.findings.iter().map(said).collect();
    let is_skipped = audit.not_checked.iter().any(|gap| gap.check == rule);
    match (&case.fires, &found[..]) {
        (None, []) if is_skipped == case.unchecked => return Ok(()),
        (Some(expected), [found]) if expected.split(" … ").all(|part| found.contains(part)) => {}
        _ => return Err(format!("expected {:?}, found {found:#?}, not checked: {:?}", case.fires, audit.not_checked)),
    }
    let finding = &audit.findings[0];
    if finding.location.is_some() == text.is_empty() || setting.cluster.is_none() && rules::find(rule)?.needs_cluster()
    {
        return Err(format!("the location is {:?}", finding.location));
    }
    let kind = finding.fix.as_ref().map(|fix| if fix.risk.is_some() { "unsafe" } else { "safe" });
    let outcome = fixes.attempts.first().map(|attempt| &attempt.outcome);
    match (case.fix.as_deref(), outcome) {
        (Some("refused"), Some(Outcome::Skipped(why))) if why.contains("plan") => Ok(()),
        (expected, _) if expected != kind => Err(format!("expected the fix to be {expected:?}, and it is {kind:?}")),
        (_, None) => Ok(()),
        (_, Some(Outcome::Patched)) if fixes.patches.iter().any(|p| p.operations.len() + p.created.len() > 0) => Ok(()),
        (_, Some(Outcome::Edited)) => check_fix(case, &setting, &text, &fixes.files[0].after),
        (_, other) => Err(format!("the fix was not made: {other:?}")),
    }
}

fn check_fix(case: &Case, setting: &Setting, before: &str, after: &str) -> Result<(), String> {
    let (again, more_fixes) = run(setting, after, true);
    if !again.findings.is_empty() || !more_fixes.files.is_empty() {
        return Err(format!(
            "after the fix, {:?} remains in\n{after}",
            again.findings.iter().map(said).collect::<Vec<_>>()
        ));
    }
    if run(setting, before, false).1.files.is_empty() != (case.fix.as_deref() == Some("unsafe")) {
        return Err("only an unsafe fix should wait for --unsafe-fixes".to_owned());
    }
    if let Some(missing) = case.writes.iter().find(|line| !after.contains(line.as_str())) {
        return Err(format!("{missing:?} is not in\n{after}"));
    }
    // No fix may trade its finding for another.
    let everything = Setting {
        options: audit::Options { rules: Vec::new(), ..setting.options.clone() },
        cluster: setting.cluster.clone(),
    };
    let broken =
        |text: &str| BTreeSet::from_iter(run(&everything, text, false).0.findings.iter().map(|finding| finding.rule));
    match broken(after).difference(&broken(before)).next() {
        Some(rule) => Err(format!("the fix brings {rule}:\n{after}")),
        None => Ok(()),
    }
}

#[test]
fn every_case_holds() {
    let cases = cases();
    let all = cases.iter().flat_map(|(rule, cases)| cases.iter().map(move |case| (rule, case)));
    let failures: Vec<_> =
        all.filter_map(|(rule, case)| Some(format!("{rule}, {}: {}", case.name, check(rule, case).err()?))).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn every_rule_has_a_case_that_fires_a_near_miss_and_a_page() {
    let cases = cases();
    for rule in rules::all() {
        let fires = |wanted: bool| {
            cases.get(rule.id).into_iter().flatten().any(|case| case.fires.is_some() == wanted && !case.unchecked)
        };
        assert!(fires(true) && fires(false), "{} lacks a case", rule.id);
        assert!(rule.page().contains("**Harm.**") && rule.page().contains("**Fix.**"), "{} lacks a page", rule.id);
        assert!(rules::Rank::of(rule.id).is_stated(), "{} lacks a place in the ranking by harm", rule.id);
    }
}

#[test]
fn a_sound_workload_has_no_finding_and_rules_that_need_a_cluster_are_listed() {
    let case: Case =
        objects::api::view(&serde_json::json!({"files": [{"use": "web"}, {"use": "service"}, {"use": "budget"}]}))
            .unwrap();
    let setting = Setting { cluster: None, options: audit::Options::default() };
    let fixed = run(&setting, &case.manifests(), true).1.files.remove(0).after;
    let (audit, _) = run(&setting, &fixed, true);
    assert_eq!(audit.findings.iter().map(said).collect::<Vec<_>>(), [""; 0]);
    let listed: Vec<_> = audit.not_checked.iter().map(|gap| gap.check.as_str()).collect();
    assert_eq!(listed, rules::all().filter(|rule| rule.needs_cluster()).map(|rule| rule.id).collect::<Vec<_>>());
}
