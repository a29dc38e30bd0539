//! Runs one helm for as long as the deadline and the lock allow.

use std::process::Command;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use objects::release::record::Record;
use serde_json::Value;

use super::lock::Lock;
use crate::Deadline;
use crate::helm::complaint;
use crate::process::Child;

const POLL: Duration = Duration::from_millis(50);
/// Hiding anything shorter would garble the message and give the value away.
const SHORTEST_SECRET: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HelmEnd {
    Succeeded,
    /// It said why.
    Failed(String),
    /// Someone else's signal ended it.
    Died(String),
    LostLock,
    /// The deadline passed or was called off.
    Stopped,
}

pub fn supervise(mut command: Command, lock: &Lock, deadline: &Deadline, grace: Duration) -> HelmEnd {
    let mut helm = match Child::spawn(&mut command, b"") {
        Ok(helm) => helm,
        Err(error) => return HelmEnd::Died(error.to_string()),
    };
    let mut renewed = None;
    let stopped = loop {
        if renewed != lock.renewed() {
            renewed = lock.renewed();
            helm.kill_after(lock.life_left());
        }
        if helm.wait(&deadline.within(POLL)) {
            break None;
        } else if !lock.is_held() {
            break Some(HelmEnd::LostLock);
        } else if deadline.has_passed() {
            break Some(HelmEnd::Stopped);
        }
    };
    let output = helm.stop(grace);
    stopped.unwrap_or_else(|| match output.status.code() {
        Some(0) => HelmEnd::Succeeded,
        Some(_) => HelmEnd::Failed(complaint(&output)),
        None => HelmEnd::Died(format!("helm was killed ({})", output.status)),
    })
}

/// helm's errors can quote a whole patch, with the values of the revision's Secrets in it.
pub fn without_secrets(message: &str, record: &Record) -> String {
    let hooks = record.hooks.iter().map(|hook| &hook.manifest);
    let objects = hooks.chain([&record.manifest]).flat_map(|text| objects::manifest::parse_values("", text.as_bytes()));
    let mut forms = Vec::new();
    for secret in objects.flatten().filter(|object| object["kind"] == "Secret") {
        let values = ["data", "stringData"].iter().filter_map(|field| secret[field].as_object()).flatten();
        for value in values.map(|(_, value)| value.as_str().map_or_else(|| value.to_string(), str::to_owned)) {
            let decoded = STANDARD.decode(&value).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let once = escaped(&value);
            forms.extend([STANDARD.encode(&value), escaped(&once), once, value].into_iter().chain(decoded));
        }
    }
    forms.retain(|form| form.len() >= SHORTEST_SECRET);
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    forms.iter().fold(message.to_owned(), |message, form| message.replace(form, "(hidden)"))
}

fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

#[test]
fn no_form_of_a_secret_survives() {
    let manifest =
        "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: aHVudGVyMg==}, stringData: {b: 'pa\"ss'}}";
    let record = Record { manifest: format!("---\n{manifest}\n"), ..Record::default() };
    let said = r#"cannot patch: aHVudGVyMg== hunter2 pa"ss pa\"ss pa\\\"ss cGEic3M="#;
    assert_eq!(without_secrets(said, &record), format!("cannot patch:{}", " (hidden)".repeat(6)));
}
