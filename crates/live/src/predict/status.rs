//! What the API server's refusal of a dry run means, and how much of its words may be shown.

use objects::apply::Answer;
use objects::credentials::Known;
use serde_json::Value;

use crate::api::Status;

/// Some refusals quote a whole object.
const LONGEST: usize = 1000;

/// Whether these credentials may not make such a request at all.
pub fn is_unauthorised(status: &Status) -> bool {
    status.message.contains(" cannot ") && status.message.contains("User \"") && denier(status).is_none()
}

#[derive(Clone, Copy)]
pub enum Denier<'a> {
    Webhook(&'a str),
    Policy(&'a str),
}

/// Which webhook or admission policy said no, if one did.
pub fn denier(status: &Status) -> Option<Denier<'_>> {
    if let Some((before, _)) = status.message.split_once(" denied the request") {
        return Some(Denier::Webhook(before.rsplit('"').nth(1).unwrap_or_default()));
    }
    let (before, _) = status.message.split_once(" denied request")?;
    Some(Denier::Policy(before.split('\'').nth(1).unwrap_or_default()))
}

/// Whether the real write would fail as the dry run did.
pub fn judge(status: &Status, object: &Value) -> Answer {
    let says = |words: &str| status.message.contains(words);
    let is_policy = denier(status).is_some();
    let unsure = |reason: &str| Answer::Inconclusive(reason.to_owned());
    match status.code {
        // Storage is asked last, so validation and admission have let it through.
        _ if status.body["reason"] == "AlreadyExists" => Answer::NotAsked,
        _ if says("does not support dry run") => unsure("a webhook does not support dry runs"),
        _ if says("already allocated") && !is_policy => Answer::Taken(without_secrets(status, object)),
        // A pod's other refusals are the twin's, which knows what the change creates first.
        403 if object["kind"] == objects::api::POD && !is_policy => Answer::NotAsked,
        403 if says("attempting to grant RBAC permissions") || says("privileges to use the aggregationRule") => {
            Answer::NotHeld(without_secrets(status, object).replace('\n', " "))
        }
        403 if says("status unknown for quota") => unsure("a quota has not been counted yet"),
        403 if says("exceeded quota") && !is_policy => Answer::OverQuota(without_secrets(status, object)),
        404 => unsure("they refer to something that does not exist yet"),
        500.. if !is_policy && !says("failed to create typed patch object") => {
            unsure(if says("failed calling webhook") {
                "a webhook did not answer"
            } else {
                "the API server was not able to"
            })
        }
        _ => Answer::Refused(without_secrets(status, object)),
    }
}

/// A refusal can quote what it was sent.
fn without_secrets(status: &Status, object: &Value) -> String {
    if object["kind"] != "Secret" {
        return shortened(Known::of([object.clone()]).hide(&status.message));
    }
    let causes = status.body["details"]["causes"].as_array().into_iter().flatten();
    let fields: Vec<_> = causes.filter_map(|cause| cause["field"].as_str()).collect();
    let place = if fields.is_empty() { String::new() } else { format!(" for {}", fields.join(", ")) };
    format!(
        "the API server refuses this Secret{place} (HTTP {}); its words are left out, as they may quote a value",
        status.code
    )
}

/// So can a warning.
pub fn warnings(warnings: Vec<String>, object: &Value) -> Vec<String> {
    if object["kind"] == "Secret" && !warnings.is_empty() {
        return vec!["its words about this Secret are left out, as they may quote a value".to_owned()];
    }
    warnings.iter().map(|warning| shortened(Known::of([object.clone()]).hide(warning))).collect()
}

pub fn shortened(message: String) -> String {
    let kept = message.floor_char_boundary(LONGEST);
    if kept < message.len() { format!("{}…", &message[..kept]) } else { message }
}
