//! Go templates, for ApplicationSets. Plain fields are filled in here, and helm is the engine for the rest.

use std::fs;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::tools::{Tools, deadline};
use crate::failure::{Failure, Result, broken, unknown};
use crate::values::{spelt, yaml};

static FIELD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\{\s*((?:\.\w+)+)\s*\}\}").expect("it is fixed"));
/// The functions that Argo CD adds to those that helm has too.
static ARGOS_OWN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([{(|-]\s*)(normalize|slugify)\b").expect("it is fixed"));
const TEMPLATE: &str = r#"{{- define "normalize" }}{{ regexReplaceAll "[^a-z0-9.-]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}
{{- define "slugify" }}{{ regexReplaceAll "[^a-z0-9_]+" (lower .) "-" | trunc 50 | trimAll "-" }}{{ end }}
{{- $all := list }}
{{- range .Values.jobs }}{{ $all = append $all (tpl .text (set .with "Template" $.Template)) }}{{ end }}
{{- toJson (dict "apiVersion" "v1" "kind" "Texts" "texts" $all) }}"#;

/// Each text, with its parameters as the dot. With `is_strict`, a parameter that is missing is an error.
pub fn execute(tools: &Tools, jobs: &[(&str, &Value)], is_strict: bool) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    let mut hard = Vec::new();
    for (at, (text, with)) in jobs.iter().enumerate() {
        let mut missing = None;
        let filled = FIELD.replace_all(text, |found: &Captures<'_>| {
            let value = with.pointer(&found[1].replace('.', "/"));
            missing = missing.take().or(value.is_none().then(|| found[1].to_owned()));
            value.map_or_else(|| "<no value>".to_owned(), spelt)
        });
        match missing {
            _ if FIELD.replace_all(text, "").contains("{{") => hard.push(at),
            Some(field) if is_strict => {
                return Err(broken(format!("its template uses {field}, which its generator does not give")));
            }
            _ => {}
        }
        texts.push(filled.into_owned());
    }
    if hard.is_empty() {
        return Ok(texts);
    }
    let job =
        |at: &usize| json!({"text": ARGOS_OWN.replace_all(jobs[*at].0, "${1}include \"$2\""), "with": jobs[*at].1});
    let stage = tools.stage([])?;
    fs::create_dir(stage.top().join("templates"))?;
    fs::write(stage.top().join("Chart.yaml"), "apiVersion: v2\nname: template\nversion: 1.0.0\n")?;
    fs::write(stage.top().join("values.yaml"), json!({"jobs": Value::from_iter(hard.iter().map(job))}).to_string())?;
    fs::write(stage.top().join("templates/texts.yaml"), TEMPLATE)?;
    let printed = tools.helm()?.output(["template".as_ref(), stage.top().as_os_str()], b"", &deadline());
    // helm is not quite the engine that Argo CD has, so its failure proves nothing.
    let printed = printed.map_err(|error| {
        unknown(format!("its template could not be run: {}", Failure::reason(&stage.helm_failure(error))))
    })?;
    let results = yaml("its template", printed.as_bytes())?;
    for (index, at) in hard.into_iter().enumerate() {
        texts[at] = spelt(&results["texts"][index]);
    }
    Ok(texts)
}
