//! Fixes leave the rest of a file as it was written, however that was.

use audit::fix::Outcome;
use objects::manifest;
use serde_json::Value;

use crate::fixture::{FILE, Setting};
use crate::run;

const BLOCK: &str = include_str!("cases/written.yaml");

fn fix(text: &str) -> (String, Vec<Outcome>) {
    let (_, mut fixes) = run(&Setting { cluster: None, options: audit::Options::default() }, text, true);
    let outcomes = fixes.attempts.into_iter().map(|attempt| attempt.outcome).collect();
    (fixes.files.pop().map_or(text.to_owned(), |change| change.after), outcomes)
}

fn values(text: &str) -> Vec<Value> {
    let mut values: Vec<_> =
        manifest::parse(FILE, text.as_bytes()).unwrap().into_iter().map(|document| document.value).collect();
    values.sort_by_key(|value| value["kind"].to_string());
    values
}

#[test]
fn comments_order_and_indentation_are_kept() {
    let (after, outcomes) = fix(BLOCK);
    assert!(outcomes.iter().all(|outcome| *outcome == Outcome::Edited), "{outcomes:?}");
    assert_eq!(after, include_str!("cases/written-fixed.yaml"));
}

#[test]
fn every_way_of_writing_gets_the_same_fixes() {
    let (objects, expected) = (values(BLOCK), values(&fix(BLOCK).0));
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let each = |write: &dyn Fn(&Value) -> String| objects.iter().map(write).collect::<String>();
    let doubled = |line: &str| format!("{}{line}\n", " ".repeat(line.len() - line.trim_start().len()));
    for (way, text) in [
        ("CRLF", BLOCK.replace('\n', "\r\n")),
        ("no last line break", BLOCK.trim_end().to_owned()),
        ("a mark between joined files", BLOCK.replace("\n---", "\n\u{feff}---")),
        ("a closing separator", format!("{BLOCK}---\n")),
        ("a list in YAML", manifest::to_yaml(&list)),
        ("a list in JSON", format!("{list:#}")),
        ("JSON in a row", each(&|object| format!("{object:#}\n"))),
        ("JSON by fours", each(&|object| format!("{object:#}").lines().map(doubled).collect())),
        ("compact JSON", each(&|object| format!("{object}\n"))),
        ("JSON between separators", each(&|object| format!("---\n{object}\n"))),
        ("JSON, then separators", each(&|object| format!("{object}\n---\n"))),
        (
            "flow YAML",
            each(&|object| format!("---\n{}\n", object.to_string().replace("\":", "\": ").replace("\"kind\"", "kind"))),
        ),
    ] {
        let (after, outcomes) = fix(&text);
        assert!(outcomes.iter().all(|outcome| *outcome == Outcome::Edited), "{way}: {outcomes:?}");
        assert_eq!(values(&after), expected, "{way}");
        assert_eq!(fix(&after), (after.clone(), Vec::new()), "{way}");
        let line_ends =
            |text: &str| (text.contains('\r'), text.replace("\r\n", "").contains('\n'), text.ends_with('\n'));
        assert_eq!(line_ends(&after), line_ends(&text), "{way}");
    }
}

#[test]
fn a_field_that_an_anchor_shares_is_left_alone() {
    let shared = BLOCK.replace("      containers:", "      containers: &all");
    let (after, outcomes) = fix(&shared);
    let is_refused = |outcome: &&Outcome| matches!(outcome, Outcome::Skipped(why) if why.contains("anchor"));
    assert_eq!(outcomes.iter().filter(is_refused).count(), 1, "{outcomes:?}");
    assert!(!after.contains("preStop") && !after.contains("Seconds: 40") && after.contains("pod-template-hash"));
}

#[test]
fn a_diff_shows_no_line_of_a_secret() {
    let text =
        format!("{BLOCK}---\nstringData: {{key: hunter2}}\napiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\n");
    let (_, fixes) = run(&Setting { cluster: None, options: audit::Options::default() }, &text, true);
    let diff = fixes.files[0].diff();
    assert!(diff.contains("+      stabilizationWindowSeconds: 300") && !diff.contains("hunter2"), "{diff}");
}
