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

/// Keys of a helmfile, and the pattern in their JSON of a path that may lead to a file that is not one of the copies.
fn ways_out() -> [(&'static [&'static str], String); 2] {
    let path = format!(r#""(/|[^"]*(\.\.[^"]*){{{}}})"#, STAGE_DEPTH + 1);
    // Among values, only an item of a list names a file.
    [(&["bases", "helmfiles", "<<"], path.clone()), (&["environments", "values"], format!(r"[\[,]{path}"))]
}

fn is_suspect(text: &str) -> bool {
    fn compiled(pattern: &str) -> Regex {
        Regex::new(pattern).expect("it is fixed")
    }
    static PATTERNS: LazyLock<[Regex; 6]> =
        LazyLock::new(|| [HOOK[0], HOOK[1], HOOK[2], UNSPELT, INCLUDES, NEXT_DOCUMENT].map(compiled));
    static WAYS_OUT: LazyLock<[(&[&str], Regex); 2]> =
        LazyLock::new(|| ways_out().map(|(keys, path)| (keys, compiled(&path))));
    let [hook @ .., unspelt, includes, next_document] = &*PATTERNS;
    let leads_out = |state: Value| {
        WAYS_OUT.iter().any(|(keys, path)| keys.iter().any(|key| path.is_match(&state[key].to_string())))
    };
    let includes_other = |part: &str| includes.is_match(part) && yaml("", part.as_bytes()).map_or(true, leads_out);
    hook.iter().all(|word| word.is_match(text))
        || unspelt.is_match(text)
        || next_document.split(text).any(includes_other)
}

/// [`is_suspect`], for what a template writes.
fn wrapped(part: &str) -> String {
    let has = |pattern: &str| format!("(regexMatch `{pattern}` $text)");
    let leads_out = ways_out().map(|(keys, path)| {
        format!(r#"(regexMatch `{path}` (toJson (pick (fromYaml $text) "{}")))"#, keys.join(r#"" ""#))
    });
    let is_suspect = format!(
        "or (and {}) {} (and {} (or {} {}))",
        HOOK.map(has).join(" "),
        has(UNSPELT),
        has(INCLUDES),
        has(NEXT_DOCUMENT),
        leads_out.join(" ")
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
