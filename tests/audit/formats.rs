//! The other formats, and that users' text stays text in each.

use serde_json::json;
use testbed::tools::Tool;

use crate::{Desk, Ran, WEB};

/// RBAC takes almost any name.
pub const MARKUP: &str = r#"
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: boss}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: User, name: "<img src=x> [link](x) @team <!channel> \e[31m"}]
"#;

fn audit(format: &str) -> (Desk, Ran) {
    let desk = Desk::new();
    let ran = desk
        .write("my app/web.yaml", format!("{WEB}---{MARKUP}"))
        .run(&format!("audit --no-cluster -R -f . -o {format}"));
    (desk, ran.exits(1))
}

#[test]
fn text_and_markdown_are_inert() {
    assert!(!audit("text").1.says("\\u{1b}[31m").out.contains('\x1b'));
    let markdown = audit("markdown").1.says("## plimsoll audit: 1 error, 3 warnings").out;
    assert!(["<img", "[link]", "@team"].iter().all(|markup| !markdown.contains(markup)), "{markdown}");
}

#[test]
fn sarif_has_rules_places_and_fingerprints() {
    let run = &audit("sarif").1.json()["runs"][0];
    let first = &run["results"][0];
    assert_eq!((&first["ruleId"], &first["level"]), (&json!("no-pdb"), &json!("warning")));
    let place = json!({"artifactLocation": {"uri": "my%20app/web.yaml"}, "region": {"startLine": 7, "startColumn": 3}});
    assert_eq!(first["locations"][0]["physicalLocation"], place);
    assert_eq!(first["partialFingerprints"]["plimsoll/v1"], audit("json").1.json()["findings"][0]["fingerprint"]);
    assert_eq!(run["tool"]["driver"]["rules"].as_array().unwrap().len(), audit::rules::all().count());
}

#[test]
fn chromium_shows_markup_as_text() {
    let Some(chromium) = Tool::Chromium.or_skip() else { return };
    let (desk, ran) = audit("html");
    let mut command = desk.write("audit.html", ran.out).command(chromium);
    let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --timeout=60000 --dump-dom";
    command.args(quiet.split_whitespace()).args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    command.arg(format!("--user-data-dir={}", desk.path("profile").display())).arg(desk.path("audit.html"));
    let page = Ran::of(&mut command).exits(0).says("<h1>1 error, 3 warnings</h1>").says("&lt;img src=x&gt;").out;
    assert!(!page.contains("<img") && page.matches("<script").count() == 1);
}

#[test]
fn rules_explain_themselves() {
    let desk = Desk::new();
    desk.run("audit --explain no-prestop").exits(0).says("Harm. A pod gets SIGTERM");
    desk.run("audit --explain prestop").exits(2).says("did you mean no-prestop?");
    assert_eq!(desk.run("audit --list-rules").exits(0).out.lines().count(), audit::rules::all().count());
}
