//! Manifests, read as kubectl reads them, with the place of every field.

mod files;
pub(crate) mod json;
pub mod limits;
mod scalar;
pub(crate) mod yaml;

use std::io::Read;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;

pub use files::{files, read, read_bytes, read_recursive};

use crate::source::{Source, Span, Step, Text};
use crate::{Document, InputError};
use limits::Budget;

/// The offset of something that cannot be read, and why.
pub(crate) type Fault = (usize, String);

/// One top-level value of a file.
pub(crate) struct Parsed<'a> {
    pub value: Value,
    pub span: Span,
    template: Option<&'a str>,
}

/// How the bytes of every file become UTF-8. A byte order mark says if they are UTF-16, and is dropped.
pub fn as_utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// The text of a whole file, or the place where it is not text.
pub fn decode(file: &str, bytes: &[u8]) -> Result<String, InputError> {
    let mut utf8 = Vec::with_capacity(bytes.len());
    as_utf8(bytes).read_to_end(&mut utf8).map_err(|error| InputError::new(file, error))?;
    let valid = utf8.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    match valid.find('\0').unwrap_or(valid.len()) {
        end if end < utf8.len() => Err(Text::new(file, valid.to_owned()).error(end, NOT_TEXT)),
        _ => Ok(valid.to_owned()),
    }
}

pub(crate) const NOT_TEXT: &str = "this is not UTF-8 text (nor UTF-16 with a byte order mark); save the file as UTF-8";

/// The objects in YAML or JSON, with lists flattened and empty documents left out. `file` names it in errors.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Document>, InputError> {
    let text = Arc::new(text_of(file, bytes)?);
    let mut documents = Vec::new();
    for parsed in top_level(&text.text).map_err(|(offset, cause)| text.error(offset, cause))? {
        flatten(&text, parsed, &mut documents)?;
    }
    Ok(documents)
}

/// The top-level values in YAML or JSON, whether or not they are Kubernetes objects.
pub fn parse_values(file: &str, bytes: &[u8]) -> Result<Vec<Value>, InputError> {
    let text = text_of(file, bytes)?;
    let parsed = top_level(&text.text).map_err(|(offset, cause)| text.error(offset, cause))?;
    Ok(parsed.into_iter().map(|parsed| parsed.value).collect())
}

/// Block-style YAML that kubectl reads back as `value`.
pub fn to_yaml(value: &Value) -> String {
    // JSON is YAML too, and is what remains when YAML 1.1 would read a plain scalar as something else.
    let reads_back = |yaml: &String| parse_values("", yaml.as_bytes()).is_ok_and(|read| read.first() == Some(value));
    serde_saphyr::to_string(value).ok().filter(reads_back).unwrap_or_else(|| format!("{value:#}\n"))
}

fn text_of(file: &str, bytes: &[u8]) -> Result<Text, InputError> {
    if bytes.len() > limits::FILE_BYTES {
        return Err(InputError::new(file, limits::too_large()));
    }
    Ok(Text::new(file, decode(file, bytes)?))
}

pub(crate) fn top_level(text: &str) -> Result<Vec<Parsed<'_>>, Fault> {
    let start = after_chatter(text);
    if text[start..].lines().take(5).any(|line| line.starts_with("LAST DEPLOYED: ")) {
        let cause = "this is helm's report on a release, not a manifest; use `helm template` or `helm get manifest`";
        return Err((start, cause.to_owned()));
    }
    let as_yaml = || yaml::documents(text, start, &mut Budget::default());
    let body = text[start..].trim_start();
    if json::is_comment(body.as_bytes()) {
        return Err((text.len() - body.len(), json::HAS_COMMENT.to_owned()));
    }
    if !body.starts_with('{') {
        return as_yaml();
    }
    let looks_like_json = body[1..].trim_start().starts_with('"');
    match json::documents(text, start, &mut Budget::default()) {
        // YAML would take the comment as part of the next key.
        Err(fault) if fault.1 == json::HAS_COMMENT => Err(fault),
        Err(json_fault) => as_yaml().map_err(|yaml_fault| if looks_like_json { json_fault } else { yaml_fault }),
        documents => documents,
    }
}

/// Skips the lines that helm and kubectl print above a rendering.
pub(crate) fn after_chatter(text: &str) -> usize {
    const CHATTER: [&str; 11] = [
        "Pulled: ",
        "Digest: ",
        "WARNING: ",
        "Warning: ",
        // helm, while it updates a chart's dependencies.
        "Getting updates for ",
        "Hang tight ",
        "...Successfully got ",
        "Update Complete.",
        "Saving ",
        "Downloading ",
        "Deleting outdated charts",
    ];
    let is_chatter = |line: &&str| CHATTER.iter().any(|start| line.starts_with(start));
    text.split_inclusive('\n').take_while(is_chatter).map(str::len).sum()
}

fn flatten(text: &Arc<Text>, parsed: Parsed<'_>, documents: &mut Vec<Document>) -> Result<(), InputError> {
    let Parsed { mut value, mut span, template } = parsed;
    if value.is_null() || value.as_object().is_some_and(serde_json::Map::is_empty) {
        return Ok(());
    }
    if let Some(cause) = why_no_object(&value) {
        return Err(text.error(span.value.start, cause));
    }
    let kind = value["kind"].as_str().unwrap_or_default().to_owned();
    let item_kind = kind.strip_suffix("List").filter(|kind| kind.is_empty() || value.get("items").is_some());
    let Some(item_kind) = item_kind else {
        documents.push(Document { source: Source::new(text, span, template, kind == "Secret"), value });
        return Ok(());
    };
    let items_at = span.child(&Step::Key("items".to_owned())).map_or(span.value.start, Span::start);
    let items = match value["items"].take() {
        Value::Array(items) => items,
        Value::Null => return Ok(()),
        _ => return Err(text.error(items_at, format!("the items of a {kind} must be a list"))),
    };
    let spans = span.children.drain(..).rfind(|child| child.name() == Some("items")).unwrap_or_default().children;
    for (mut item, span) in items.into_iter().zip(spans) {
        if let Some(fields) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
            fields.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
            fields.entry("kind").or_insert_with(|| item_kind.into());
        }
        flatten(text, Parsed { value: item, span, template }, documents)?;
    }
    Ok(())
}

/// What a value is instead, when it is not a Kubernetes object.
pub(crate) fn why_no_object(value: &Value) -> Option<String> {
    let Some(fields) = value.as_object() else {
        let found = if value.is_array() { "a list; put objects in a List, or between `---` lines" } else { "text" };
        return Some(format!("expected a Kubernetes object, but found {found}"));
    };
    let states = |key: &str| value[key].as_str().is_some_and(|text| !text.is_empty());
    let missing = ["apiVersion", "kind"].into_iter().find(|key| !states(key))?;
    let misspelt = fields.keys().find(|key| strsim::osa_distance(&key.to_lowercase(), &missing.to_lowercase()) <= 1);
    Some(match misspelt {
        Some(key) if key == missing => format!("{missing} must be text, and not empty"),
        Some(key) => format!("unknown field {key:?}; did you mean {missing:?}?"),
        None if states("apiVersion") && states("name") && fields.contains_key("version") => {
            "this is a chart's Chart.yaml, not a manifest; give the chart as RELEASE CHART".to_owned()
        }
        None if ["resources", "bases"].iter().any(|list| value[list][0].is_string()) => {
            "this is a kustomization, not a manifest; give its folder with -k".to_owned()
        }
        None if states("apiVersion") || states("kind") || value["metadata"].is_object() => {
            format!("this object has no {missing}")
        }
        None => "no apiVersion or kind, so this is not a manifest; if it is a Helm values file, give RELEASE CHART \
                 before -f"
            .to_owned(),
    })
}
