//! `helmfile build` runs `prepare` and `cleanup` hooks, and has no switch against that.
//!
//! So the copy of a file that could have one gains a last document that no helmfile may have, and fails to load as one. As
//! a values file it is still good. A template may write anything, so it is wrapped in one that looks at what it wrote.

use std::sync::LazyLock;

use objects::apply::json::entries;
use regex::Regex;
use serde_json::{Value, json};

use super::tools::{STAGE_DEPTH, Stage};
use crate::failure::Result;
use crate::repo::Place;
use crate::values::{words, yaml};

/// The key of that last document, which helmfile's complaint repeats.
pub const MARK: &str = "needs-allow-commands";

// Go reads these patterns as Rust does.
const HOOK: [&str; 3] = ["hooks", "events", "prepare|cleanup"];
/// The ways in which YAML can have a word without spelling it.
const UNSPELT: &str = r"\\[xuU\r\n\x{85}\x{2028}\x{2029}]|![^\s]*(binary|%)|%TAG|\x00";
const INCLUDES: &str = "bases|helmfiles|environments|values";
const NEXT_DOCUMENT: &str = r"[\r\n\x{85}\x{2028}\x{2029}](---|\.\.\.)";

/// In JSON, a path that may lead to a file that is not one of the copies.
fn leads_out() -> String {
    format!(r#""/|(\.\.[^"]*){{{}}}"#, STAGE_DEPTH + 1)
}

/// As JSON. Among values, only the items of the list itself name files.
fn included(state: &Value) -> String {
    let holders = entries(&state["environments"]).map(|(_, environment)| environment).chain([state]);
    let files: Vec<_> = holders.flat_map(|holder| words(&holder["values"])).collect();
    json!([files, state["bases"], state["helmfiles"], state["<<"], state["environments"]["<<"]]).to_string()
}

fn is_suspect(text: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
        [HOOK[0], HOOK[1], HOOK[2], UNSPELT, INCLUDES, NEXT_DOCUMENT, &leads_out()]
            .map(|pattern| Regex::new(pattern).expect("it is fixed"))
    });
    let [hook @ .., unspelt, includes, next_document, leads_out] = &*PATTERNS;
    let includes_other = |part: &str| {
        includes.is_match(part) && yaml("", part.as_bytes()).map_or(true, |state| leads_out.is_match(&included(&state)))
    };
    hook.iter().all(|word| word.is_match(text))
        || unspelt.is_match(text)
        || next_document.split(text).any(includes_other)
}

/// [`included`], which sets `$included`.
const GO_INCLUDED: &str = concat!(
    r#"{{ $state := fromYaml $text }}{{ $holders := list $state }}{{ $files := list }}"#,
    r#"{{ range pick $state "environments" }}{{ range . }}"#,
    r#"{{ if kindIs "map" . }}{{ $holders = append $holders . }}{{ end }}{{ end }}{{ end }}"#,
    r#"{{ range $holders }}{{ range pick . "values" }}{{ if kindIs "slice" . }}{{ range . }}"#,
    r#"{{ if kindIs "string" . }}{{ $files = append $files . }}{{ end }}{{ end }}{{ end }}{{ end }}{{ end }}"#,
    r#"{{ $included = toJson (list $files (pick $state "bases" "helmfiles")) }}"#,
);

/// [`is_suspect`], for what a template writes.
fn wrapped(part: &str) -> String {
    let has = |pattern: &str| format!("(regexMatch `{pattern}` $text)");
    let is_suspect = format!(
        "or (and {}) {} (and {} {}) (regexMatch `{}` $included)",
        HOOK.map(has).join(" "),
        has(UNSPELT),
        has(INCLUDES),
        has(NEXT_DOCUMENT),
        leads_out()
    );
    let action = |code: String| format!("{{{{ {code} }}}}");
    [
        // helmfile wants a key at the start of a line before it renders a file.
        "{{/*\nreleases:\n*/}}".to_owned(),
        action(format!("$text := tpl {} .", json!(part))),
        r#"{{ $text }}{{ $included := "" }}"#.to_owned(),
        action(format!("if {}", has(INCLUDES))) + GO_INCLUDED + "{{ end }}",
        action(format!("if {is_suspect}")) + &action(format!(r#""\n---\n{MARK}: true\n""#)) + "{{ end }}",
    ]
    .concat()
}

pub fn disarm(stage: &Stage, files: &[Place]) -> Result<()> {
    for file in files {
        let text = String::from_utf8_lossy(&file.read()?).replace("\r\n", "\n");
        let guarded = if file.path.ends_with(".gotmpl") {
            text.split("\n---\n").map(wrapped).collect::<Vec<_>>().join("\n---\n")
        } else if is_suspect(&text) {
            format!("{}\n---\n{MARK}: true\n", file.text())
        } else {
            continue;
        };
        std::fs::write(stage.top().join(&file.path), guarded)?;
    }
    Ok(())
}
