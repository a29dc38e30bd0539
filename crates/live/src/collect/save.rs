//! Writes a snapshot as it is read, redacted, so that neither the cluster nor a secret is ever held whole.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use objects::api::EVENT;
use objects::credentials::Known;
use objects::release::record::{Record, SNAPSHOT_KIND};
use objects::snapshot::Header;
use objects::{ObjectKey, redact};
use outcomes::Saved;
use rayon::prelude::*;
use serde_json::Value;
use serde_json::value::RawValue;

use super::reader::{Reader, Sink};
use super::{AUDIT_KINDS, Progress, VOLUME_KINDS, Wanted, gitops_kinds};
use crate::api::{ApiError, Client, Resource};
use crate::helm::Driver;

#[derive(Debug, Clone, Copy, Default)]
pub struct Contents<'a> {
    /// Those that the settings declare.
    pub kinds: &'a [&'a str],
    /// Secrets' names, types and key names.
    pub secrets: bool,
    /// Helm's release records, from this storage.
    pub releases: Option<Driver>,
}

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Write(#[from] std::io::Error),
}

pub fn save(
    client: &Client,
    contents: Contents<'_>,
    output: &mut dyn Write,
    progress: &dyn Fn(Progress<'_>),
) -> Result<Saved, SaveError> {
    let salt = crate::random_id()?;
    let mut reader = Reader::new(client, Header { salt: Some(salt.clone()), ..Header::default() }, progress)?;
    output.write_all(br#"{"apiVersion":"v1","kind":"List","items":["#)?;
    let mut file = ListWriter {
        output,
        salt,
        as_releases: false,
        seen: HashSet::new(),
        skipped: Vec::new(),
        events: BTreeMap::new(),
    };
    let secrets: &[&str] = if contents.secrets { &["Secret"] } else { &[] };
    reader.read(&Wanted::kinds(&[EVENT]), &mut file)?;
    reader.read(
        &Wanted::plan().and(AUDIT_KINDS).and(VOLUME_KINDS).and(&gitops_kinds()).and(secrets).and(contents.kinds),
        &mut file,
    )?;
    if let Some(driver) = contents.releases {
        file.as_releases = true;
        let storage = client.resource(driver.kind())?.ok_or_else(|| ApiError::NotServed(driver.kind().to_owned()))?;
        if !reader.list(SNAPSHOT_KIND, &storage, "", "owner=helm", &mut file)? {
            reader.list(SNAPSHOT_KIND, &storage, client.target().namespace(), "owner=helm", &mut file)?;
        }
    }
    writeln!(file.output, "\n],\"plimsoll\":{}}}", serde_json::json!(reader.header))?;
    let mut counts = BTreeMap::new();
    for key in file.seen.iter() {
        *counts.entry(key.qualified_kind().to_string()).or_default() += 1;
    }
    Ok(Saved { header: reader.header, counts, skipped: file.skipped })
}

struct ListWriter<'a> {
    output: &'a mut dyn Write,
    salt: String,
    /// The items now coming are helm's records.
    as_releases: bool,
    seen: HashSet<ObjectKey>,
    skipped: Vec<String>,
    /// By the UID of their object. An event may quote its credentials, so it waits for it, and is left out without it.
    events: BTreeMap<String, Vec<Value>>,
}

impl Sink for ListWriter<'_> {
    type Error = SaveError;

    fn take(&mut self, resource: &Resource, items: &[Box<RawValue>]) -> Result<(), SaveError> {
        if resource.kind == EVENT {
            for item in items {
                let event = resource.typed(item)?;
                let about = event["involvedObject"]["uid"].as_str().unwrap_or_default().to_owned();
                self.events.entry(about).or_default().push(event);
            }
            return Ok(());
        }
        let (salt, as_releases, events) = (self.salt.as_str(), self.as_releases, &self.events);
        let lines = items.par_iter().map(|item| {
            let object = resource.typed(item)?;
            let own = object["metadata"]["uid"].as_str().and_then(|uid| events.get(uid)).filter(|_| !as_releases);
            let warnings = own.map(|own| shareable_events(own, &object)).unwrap_or_default();
            let shareable = if as_releases { release(&object, salt) } else { Ok(redacted(object, salt)) };
            let all = std::iter::once(shareable).chain(warnings.into_iter().map(Ok));
            Ok(all.map(|object| object.map(|object| (ObjectKey::of(&object), object.to_string()))).collect::<Vec<_>>())
        });
        for line in lines.collect::<Result<Vec<_>, ApiError>>()?.into_iter().flatten() {
            match line {
                Ok((key, line)) if self.seen.insert(key) => {
                    write!(self.output, "{}\n{line}", if self.seen.len() > 1 { "," } else { "" })?;
                }
                Ok(_) => {}
                Err(why) => self.skipped.push(why),
            }
        }
        Ok(())
    }
}

/// What `status` reads of them, without the credentials of their object.
fn shareable_events(events: &[Value], object: &Value) -> Vec<Value> {
    const KEPT: [&str; 9] = [
        "apiVersion",
        "kind",
        "type",
        "involvedObject",
        "reason",
        "firstTimestamp",
        "lastTimestamp",
        "eventTime",
        "series",
    ];
    let known = Known::of([object.clone()]);
    let shareable = |event: &Value| {
        let mut kept: Value = KEPT
            .into_iter()
            .filter_map(|field| Some((field, event.get(field).filter(|value| !value.is_null())?.clone())))
            .collect();
        kept["metadata"] =
            serde_json::json!({"name": event["metadata"]["name"], "namespace": event["metadata"]["namespace"]});
        kept["message"] = known.hide(event["message"].as_str().unwrap_or_default()).into();
        kept
    };
    events.iter().map(shareable).collect()
}

fn redacted(mut object: Value, salt: &str) -> Value {
    redact::object(&mut object, salt);
    // Schemas can outweigh the rest of a cluster, and no answer reads them.
    if object["kind"] == "CustomResourceDefinition" {
        let versions = object.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten();
        for version in versions.filter_map(Value::as_object_mut) {
            version.shift_remove("schema");
        }
        let annotations = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        annotations.and_then(|annotations| annotations.shift_remove(redact::LAST_APPLIED));
    }
    object
}

fn release(stored: &Value, salt: &str) -> Result<Value, String> {
    let key = ObjectKey::of(stored);
    let item = Record::decode(stored).and_then(|record| {
        let record = Record { namespace: key.namespace.to_string(), ..record };
        record.to_snapshot_item(salt).map_err(|_| "its manifest cannot be read".to_owned())
    });
    item.map_err(|cause| format!("{key} in {}: {cause}", key.namespace))
}
