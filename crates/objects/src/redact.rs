//! Makes an object fit to share: a Secret keeps its key names, and other literal values become salted hashes.
//!
//! A change is redacted with the same salt before it is compared, so what is hashed, and how, is part of the
//! snapshot format. Redacting twice changes nothing more.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

pub use crate::credentials::LAST_APPLIED;
use crate::credentials::{self, Known, PLAIN_ANNOTATIONS};
use crate::key::group_of;
use crate::snapshot::FORMAT;

const HASH_PREFIX: &str = "redacted:";
const HASH_BYTES: usize = 8;
pub(crate) const DIGEST_LENGTH: usize = HASH_PREFIX.len() + 2 * HASH_BYTES;

pub fn object(object: &mut Value, salt: &str) {
    as_in_format(FORMAT, object, salt);
}

/// Format 1 hashes the places where credentials usually are. Format 2 also hashes all that [`credentials`] finds.
pub fn as_in_format(format: u32, object: &mut Value, salt: &str) {
    if format < 2 || object["kind"] == "CustomResourceDefinition" || is_autoscaler_status(&object["metadata"]) {
        return usual_places(object, salt);
    }
    hide_quoted(object);
    usual_places(object, salt);
    // A status is never compared, and its messages are worth keeping.
    let status = object.get_mut("status").map(Value::take);
    credentials::replace(object, &mut |text, _| if is_hashed(text) { text.to_owned() } else { digest(salt, text) });
    if let Some(mut status) = status {
        credentials::hide(&mut status);
        object["status"] = status;
    }
}

/// A controller passes on a webhook's refusal, which may quote the object's own credentials in any wording.
fn hide_quoted(object: &mut Value) {
    if object.get_mut("status").is_none_or(|status| messages(status).is_empty()) {
        return;
    }
    let known = Known::of([object.clone()]);
    for message in messages(&mut object["status"]) {
        *message = known.hide(message);
    }
}

fn messages(status: &mut Value) -> Vec<&mut String> {
    let mut found = Vec::new();
    match status {
        Value::Array(items) => found.extend(items.iter_mut().flat_map(messages)),
        Value::Object(fields) => {
            for (key, value) in fields {
                match (key.as_str(), value) {
                    ("message", Value::String(text)) => found.push(text),
                    (_, other) => found.extend(messages(other)),
                }
            }
        }
        _ => {}
    }
    found
}

fn usual_places(object: &mut Value, salt: &str) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (kind, api_version) = (text(&object["kind"]), text(&object["apiVersion"]));
    let group = group_of(&api_version);
    let is_secret = group.is_empty() && kind == "Secret";
    let is_hashed_map = group.is_empty() && kind == "ConfigMap" && !is_autoscaler_status(&object["metadata"]);
    let is_custom = group.contains('.') && !group.ends_with(".k8s.io");
    let redactor = Redactor { salt, is_secret, is_custom };
    for (key, value) in object.as_object_mut().into_iter().flatten() {
        match key.as_str() {
            "data" | "stringData" if is_secret => values_of(value).for_each(|value| *value = "".into()),
            "data" | "binaryData" if is_hashed_map => values_of(value).for_each(|value| redactor.hash(value)),
            _ if kind == "CustomResourceDefinition" && key == "spec" => {}
            _ => redactor.field(key, value),
        }
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        prune_managed_fields(metadata);
    }
}

/// Whether `text` is, or ends in, a hash that stands for a value.
pub fn is_hashed(text: &str) -> bool {
    text.rsplit_once(HASH_PREFIX).is_some_and(|(flag, hash)| {
        (flag.is_empty() || flag.strip_suffix('=').is_some_and(is_long_flag))
            && hash.len() == 2 * HASH_BYTES
            && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

/// Notes, for each hash in `redacted`, the text that `plain` has in its place.
pub(crate) fn note_hashed(plain: &Value, redacted: &Value, hashed: &mut BTreeMap<String, String>) {
    match (plain, redacted) {
        (_, Value::Object(fields)) => fields.iter().for_each(|(key, value)| note_hashed(&plain[key], value, hashed)),
        (Value::Array(plain), Value::Array(items)) => {
            plain.iter().zip(items).for_each(|(plain, item)| note_hashed(plain, item, hashed));
        }
        (Value::String(plain), Value::String(hash)) if is_hashed(hash) && plain != hash => {
            hashed.insert(hash.clone(), plain.clone());
        }
        _ => {}
    }
}

fn is_autoscaler_status(metadata: &Value) -> bool {
    metadata["name"] == "cluster-autoscaler-status"
}

fn values_of(map: &mut Value) -> impl Iterator<Item = &mut Value> {
    map.as_object_mut().into_iter().flat_map(Map::values_mut).filter(|value| !value.is_null())
}

/// Who owns which field matters only in what someone may apply on the server's side.
fn prune_managed_fields(metadata: &mut Map<String, Value>) {
    let is_applied = |entry: &Value| {
        entry["subresource"].is_null()
            && (entry["operation"] == "Apply"
                || entry["fieldsV1"]["f:metadata"]["f:annotations"][format!("f:{LAST_APPLIED}")].is_object())
    };
    match metadata.get_mut("managedFields").and_then(Value::as_array_mut) {
        Some(entries) if entries.iter().any(is_applied) => entries.retain(|entry| entry["subresource"] != "status"),
        _ => drop(metadata.shift_remove("managedFields")),
    }
}

struct Redactor<'a> {
    salt: &'a str,
    is_secret: bool,
    is_custom: bool,
}

impl Redactor<'_> {
    /// Goes by field names, so that it finds pod templates wherever a kind keeps them.
    fn field(&self, key: &str, value: &mut Value) {
        match (key, &mut *value) {
            ("managedFields" | "labels" | "matchLabels" | "nodeSelector" | "images", _) => {}
            ("annotations", Value::Object(annotations)) => {
                annotations.iter_mut().for_each(|(key, value)| self.annotation(key, value));
            }
            ("env" | "envVars" | "extraEnv" | "httpHeaders", Value::Array(items)) => {
                items.iter_mut().filter_map(|item| item.get_mut("value")).for_each(|value| self.hash(value));
            }
            ("command" | "args", Value::Array(words)) => self.command_line(words),
            // A container's last words are the tail of its log.
            ("terminated", Value::Object(state)) => drop(state.shift_remove("message")),
            ("env" | "command" | "args" | "values" | "helmValues", Value::Object(_) | Value::String(_))
                if self.is_custom =>
            {
                self.hash_all(value);
            }
            (_, Value::Object(fields)) => fields.iter_mut().for_each(|(key, value)| self.field(key, value)),
            (_, Value::Array(items)) => items.iter_mut().for_each(|item| self.field("", item)),
            (_, Value::String(text)) if names_a_credential(key) || has_user_info(text) => self.hash(value),
            _ => {}
        }
    }

    fn annotation(&self, key: &str, value: &mut Value) {
        let text = value.as_str().unwrap_or_default();
        if key == LAST_APPLIED
            && let Ok(mut applied @ Value::Object(_)) = serde_json::from_str(text)
            && applied["kind"].is_string()
            && (applied["kind"] == "Secret") == self.is_secret
        {
            usual_places(&mut applied, self.salt);
            *value = applied.to_string().into();
            return;
        }
        if PLAIN_ANNOTATIONS.iter().any(|prefix| key.starts_with(prefix)) {
            return;
        }
        let is_free_text = text.contains(['{', '\n']) || text.len() > 256 || key == "kubernetes.io/change-cause";
        if self.is_secret {
            // Other tools keep copies of a Secret in its annotations; even a hash would let guesses be checked.
            *value = "".into();
        } else if is_free_text || names_a_credential(key) || has_user_info(text) {
            self.hash(value);
        }
    }

    /// Keeps long flags' names, a wait such as `sh -c "sleep 5"`, and the sizes that Cluster Autoscaler is given.
    fn command_line(&self, words: &mut [Value]) {
        let mut follows_sleep = false;
        for word in words {
            let Some(text) = word.as_str() else { continue };
            let is_duration = |text: &str| text.trim_end_matches('s').parse::<u16>().is_ok();
            let program = text.trim_start_matches("/usr").trim_start_matches("/bin/");
            let is_plain = matches!(program, "sh" | "bash" | "-c" | "sleep")
                || program.strip_prefix("sleep ").is_some_and(is_duration)
                || (follows_sleep && is_duration(text));
            follows_sleep = program == "sleep";
            match text.split_once('=').filter(|(flag, _)| is_long_flag(flag)) {
                _ if is_plain || is_long_flag(text) || is_hashed(text) => {}
                Some(("--nodes" | "--max-nodes-total", _)) => {}
                Some((flag, given)) => *word = format!("{flag}={}", digest(self.salt, given)).into(),
                None => *word = digest(self.salt, text).into(),
            }
        }
    }

    fn hash_all(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|value| self.hash_all(value)),
            Value::Array(items) => items.iter_mut().for_each(|value| self.hash_all(value)),
            _ => self.hash(value),
        }
    }

    fn hash(&self, value: &mut Value) {
        if let Some(text) = value.as_str().filter(|text| !text.is_empty() && !is_hashed(text)) {
            *value = digest(self.salt, text).into();
        }
    }
}

pub(crate) fn digest(salt: &str, text: &str) -> String {
    let digest = Sha256::new().chain_update(salt).chain_update([0]).chain_update(text).finalize();
    digest[..HASH_BYTES].iter().fold(HASH_PREFIX.to_owned(), |mut hash, byte| {
        let _ = write!(hash, "{byte:02x}");
        hash
    })
}

fn is_long_flag(word: &str) -> bool {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_lowercase() || b"-._".contains(&byte));
    word.strip_prefix("--").is_some_and(is_name)
}

/// Format 1's own rule, which must stay as it is.
fn names_a_credential(key: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["password", "passwd", "token", "apikey", "accesskey", "privatekey", "clientsecret", "connectionstring", "dsn"];
    let letters = || key.bytes().rev().filter(u8::is_ascii_alphabetic).map(|byte| byte.to_ascii_lowercase());
    ENDINGS.iter().any(|ending| letters().take(ending.len()).eq(ending.bytes().rev()))
}

/// `postgres://user:password@host`.
fn has_user_info(text: &str) -> bool {
    let authority = text.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.split_once('@'));
    authority.is_some_and(|(user, _)| user.contains(':')) && !text.contains("@sha256:")
}
