//! `helmfile build` runs `prepare` and `cleanup` hooks, and has no switch against that.
//!
//! So the copy of a file that could have one gains a last document that no helmfile may have, and fails to load as one. As
//! a values file it is still good. A template may write anything, so it is wrapped in one that looks at what it wrote.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::tools::{STAGE_DEPTH, Stage};
use crate::failure::Result;
use crate::repo::Place;
use crate::values::yaml;

/// The key of that last document, which helmfile's complaint repeats.
pub const MARK: &str = "needs-allow-commands";

// Go reads these patterns as Rust does.
const HOOK: [&str; 3] = ["hooks", "events", "prepare|cleanup"];
/// The ways in which YAML can have a word without spelling it.
const UNSPELT: &str = r"\\[xuU\r\n\x{85}\x{2028}\x{2029}]|![^\s]*(binary|%)|%TAG|\x00";
const INCLUDES: &str = "bases|helmfiles|environments|values";
const NEXT_DOCUMENT: &str = r"[\r\n\x{85}\x{2028}\x{2029}](---|\.\.\.)";

/// In JSON, a path that may lead to a file that is not one of the copies. Other text is a path only in a list, or as `path`.
fn leads_out() -> String {
    format!(r#"([\[,]|"path":)"(/|[^"]*(\.\.[^"]*){{{}}})"#, STAGE_DEPTH + 1)
}

fn is_suspect(text: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
        [HOOK[0], HOOK[1], HOOK[2], UNSPELT, INCLUDES, NEXT_DOCUMENT, &leads_out()]
            .map(|pattern| Regex::new(pattern).expect("it is fixed"))
    });
    let [hook @ .., unspelt, includes, next_document, leads_out] = &*PATTERNS;
    let includes_other = |part: &str| {
        let paths = |state: Value| {
            Value::from_iter(INCLUDES.split('|').chain(["<<"]).map(|key| state[key].clone())).to_string()
        };
        includes.is_match(part) && yaml("", part.as_bytes()).map_or(true, |state| leads_out.is_match(&paths(state)))
    };
    hook.iter().all(|word| word.is_match(text))
        || unspelt.is_match(text)
        || next_document.split(text).any(includes_other)
}

/// [`is_suspect`], for what a template writes.
fn wrapped(part: &str) -> String {
    let has = |pattern: &str| format!("(regexMatch `{pattern}` $text)");
    let paths = r#"(toJson (pick (fromYaml $text) "bases" "helmfiles" "environments" "values"))"#;
    let is_suspect = format!(
        "or (and {}) {} (and {} (or {} (regexMatch `{}` {paths})))",
        HOOK.map(has).join(" "),
        has(UNSPELT),
        has(INCLUDES),
        has(NEXT_DOCUMENT),
        leads_out()
    );
    // helmfile wants a key at the start of a line before it renders a file.
    format!(
        "{{{{/*\nreleases:\n*/}}}}{{{{ $text := tpl {} . }}}}{{{{ $text }}}}{{{{ if {is_suspect} }}}}{{{{ \"\\n---\\n{MARK}: true\\n\" }}}}{{{{ end }}}}",
        json!(part)
    )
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
