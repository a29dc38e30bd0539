//! Helm's release records: one Secret or ConfigMap for each revision.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::Time;
use crate::credentials::Known;
use crate::{Document, InputError, Snapshot, manifest, redact};

/// The kind that a redacted record has in a snapshot.
pub const SNAPSHOT_KIND: &str = "ReleaseRecord.plimsoll.dev";
/// A record is at most 1 MiB compressed.
const MAX_PAYLOAD_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Deployed,
    Superseded,
    Failed,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Deployed => "deployed",
            Self::Superseded => "superseded",
            Self::Failed => "failed",
            Self::PendingInstall => "pending-install",
            Self::PendingUpgrade => "pending-upgrade",
            Self::PendingRollback => "pending-rollback",
            Self::Uninstalling => "uninstalling",
            Self::Uninstalled => "uninstalled",
            Self::Unknown => "unknown",
        }
    }

    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback)
    }
}

/// One revision. It holds Secrets and the user's values in clear, so its `Debug` leaves them out.
#[derive(Clone, Default)]
pub struct Record {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub status: Status,
    /// Helm's own words, which may quote an object.
    pub description: String,
    /// When the operation that made this revision began.
    pub started: Option<Time>,
    /// The chart's name and version: `shop-1.2.0`.
    pub chart: String,
    /// Whether helm applies this revision on the server's side.
    pub server_side: bool,
    pub manifest: String,
    pub hooks: Vec<Hook>,
    /// What the user passed, and the chart's defaults. Null in a snapshot.
    pub values: Value,
    pub chart_values: Value,
    /// Whether the user passed any values, which a snapshot does know.
    pub has_values: bool,
    /// The labels and creation time of the Secret or ConfigMap.
    pub labels: BTreeMap<String, String>,
    pub stored_at: Option<Time>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub name: String,
    pub kind: String,
    /// The chart template that it came from.
    pub path: String,
    pub manifest: String,
    /// `pre-upgrade` and so on.
    pub events: Vec<String>,
    pub weight: i64,
    pub delete_policies: Vec<String>,
}

impl Hook {
    /// `None` for an object that is no hook.
    pub fn of(object: &Value, path: &str, manifest: &str) -> Option<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let annotations = &object["metadata"]["annotations"];
        let words =
            |key: &str| Some(annotations[key].as_str()?.split(',').map(|word| word.trim().to_lowercase()).collect());
        Some(Self {
            name: text(&object["metadata"]["name"]),
            kind: text(&object["kind"]),
            path: path.to_owned(),
            manifest: manifest.to_owned(),
            events: words("helm.sh/hook")?,
            weight: text(&annotations["helm.sh/hook-weight"]).parse().unwrap_or(0),
            delete_policies: words("helm.sh/hook-delete-policy").unwrap_or_default(),
        })
    }
}

impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} revision {} ({})", self.name, self.revision, self.status.as_str())
    }
}

impl Record {
    /// Reads helm's Secret or ConfigMap, which must state its `kind`. The error never quotes it.
    pub fn decode(stored: &Value) -> Result<Self, String> {
        let metadata = &stored["metadata"];
        Ok(Self {
            labels: Deserialize::deserialize(&metadata["labels"]).unwrap_or_default(),
            stored_at: Deserialize::deserialize(&metadata["creationTimestamp"]).ok(),
            ..Self::from_payload(payload_of(stored)?)?
        })
    }

    /// Reads the JSON that helm stores, and prints for `-o json`.
    pub fn from_payload(mut payload: Value) -> Result<Self, String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let revision = Deserialize::deserialize(&payload["version"]).map_err(|_| "it has no revision number")?;
        let values = payload["config"].take();
        let (info, chart) = (&payload["info"], &payload["chart"]);
        let hooks = payload["hooks"].as_array().into_iter().flatten().map(crate::api::view);
        Ok(Self {
            name: text(&payload["name"]),
            namespace: text(&payload["namespace"]),
            revision,
            status: Deserialize::deserialize(&info["status"]).map_err(|_| "it has no status")?,
            description: text(&info["description"]),
            started: Deserialize::deserialize(&info["last_deployed"]).ok().filter(|at| *at > Time::UNIX_EPOCH),
            chart: format!("{}-{}", text(&chart["metadata"]["name"]), text(&chart["metadata"]["version"])),
            server_side: payload["apply_method"] == "ssa",
            manifest: text(&payload["manifest"]),
            hooks: hooks.collect::<Result<_, _>>().map_err(|_| "one of its hooks is malformed")?,
            has_values: values.as_object().is_some_and(|values| !values.is_empty()),
            values,
            chart_values: chart["values"].clone(),
            ..Self::default()
        })
    }

    /// Its objects, hooks aside, as the chart rendered them.
    pub fn documents(&self) -> Result<Vec<Document>, InputError> {
        manifest::parse(&format!("{} revision {}", self.name, self.revision), self.manifest.as_bytes())
    }

    /// Whether any of its objects comes from a template in this folder of the chart.
    pub(super) fn has_source(&self, folder: &str) -> bool {
        self.manifest.contains(&format!("# Source: {folder}"))
    }

    /// The revision that this one went back to, if it is a rollback.
    pub fn rollback_of(&self) -> Option<u32> {
        self.description.strip_prefix("Rollback to ")?.parse().ok()
    }

    /// Whether its description is that of an operation that failed or never ended.
    fn reads_as_unfinished(&self) -> bool {
        let said = self.description.as_str();
        let is_helms_failure = ["Upgrade \"", "Release \"", "Rollback \""].iter().any(|start| said.starts_with(start));
        is_helms_failure
            || said.starts_with(MARKED_FAILED)
            || ["Preparing upgrade", "Initial install underway"].contains(&said)
    }

    /// Those of its objects, its hooks and its values, which helm's errors and pods' logs can quote.
    pub fn credentials(&self) -> Known {
        let manifests = self.hooks.iter().map(|hook| &hook.manifest).chain([&self.manifest]);
        let objects = manifests.flat_map(|text| manifest::parse_values("", text.as_bytes())).flatten();
        let release = json!({"metadata": {"name": self.name, "namespace": self.namespace}});
        Known::of(objects.chain([self.values.clone(), release]))
    }

    /// The form that a snapshot keeps: objects redacted with its salt, and no values, notes, chart or error text.
    pub fn to_snapshot_item(&self, salt: &str) -> Result<Value, InputError> {
        let file = format!("{} revision {}", self.name, self.revision);
        let redacted = |text: &str| -> Result<String, InputError> {
            let documents = manifest::parse(&file, text.as_bytes())?.into_iter().map(|mut document| {
                redact::object(&mut document.value, salt);
                format!("---\n{}", manifest::to_yaml(&document.value))
            });
            Ok(documents.collect())
        };
        let hooks = self.hooks.iter().map(|hook| Ok(Hook { manifest: redacted(&hook.manifest)?, ..hook.clone() }));
        let description = match self.rollback_of() {
            Some(_) => &self.description,
            None if self.reads_as_unfinished() => "Preparing upgrade",
            None => "",
        };
        Ok(json!({
            "apiVersion": "plimsoll.dev/v1",
            "kind": "ReleaseRecord",
            "metadata": {"name": format!("{}.v{}", self.name, self.revision), "namespace": self.namespace},
            "chart": self.chart,
            "hasValues": self.has_values,
            "release": {
                "name": self.name,
                "namespace": self.namespace,
                "version": self.revision,
                "info": {"status": self.status, "description": description, "last_deployed": self.started},
                "apply_method": if self.server_side { "ssa" } else { "csa" },
                "manifest": redacted(&self.manifest)?,
                "hooks": hooks.collect::<Result<Vec<_>, InputError>>()?,
            },
        }))
    }

    fn from_snapshot_item(mut item: Value) -> Result<Self, String> {
        Ok(Self {
            chart: item["chart"].as_str().unwrap_or_default().to_owned(),
            has_values: item["hasValues"] == true,
            ..Self::from_payload(item["release"].take())?
        })
    }
}

/// How the description starts of a revision that plimsoll marked failed.
pub const MARKED_FAILED: &str = "Marked failed by plimsoll";

/// A merge patch that sets a stored record's status in both places that helm reads it from. It keeps every other
/// field, and fails if the record has changed since `stored` was read.
pub fn status_patch(stored: &Value, status: Status, description: Option<&str>, now: Time) -> Result<Value, String> {
    let mut payload = payload_of(stored)?;
    let info = payload.get_mut("info").and_then(Value::as_object_mut).ok_or("it has no status")?;
    info.insert("status".to_owned(), json!(status));
    info.extend(description.map(|description| ("description".to_owned(), description.into())));
    let labels = json!({"status": status, "modifiedAt": now.as_second().to_string()});
    Ok(json!({
        "metadata": {"resourceVersion": stored["metadata"]["resourceVersion"], "labels": labels},
        "data": {"release": encode(&payload, stored["kind"] == "Secret")},
    }))
}

/// A payload as `data.release` holds it; the API adds a second base64 for a Secret.
pub fn encode(payload: &Value, in_secret: bool) -> String {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    let packed = packer.write_all(payload.to_string().as_bytes()).and_then(|()| packer.finish());
    let once = STANDARD.encode(packed.expect("writing to memory cannot fail"));
    if in_secret { STANDARD.encode(once) } else { once }
}

pub fn payload_of(stored: &Value) -> Result<Value, String> {
    let mut bytes = stored["data"]["release"].as_str().ok_or("it has no data.release")?.as_bytes().to_vec();
    for _ in 0..if stored["kind"] == "Secret" { 2 } else { 1 } {
        bytes = STANDARD.decode(bytes).map_err(|_| "its data is not base64")?;
    }
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let packed = std::mem::take(&mut bytes);
        let unpacked = flate2::read::GzDecoder::new(packed.as_slice()).take(MAX_PAYLOAD_BYTES).read_to_end(&mut bytes);
        unpacked.map_err(|_| "its data is not valid gzip")?;
    }
    serde_json::from_slice(&bytes)
        .ok()
        .filter(Value::is_object)
        .ok_or_else(|| "its data is not a JSON object".to_owned())
}

/// A release's revisions, the oldest first. Helm prunes old ones, so the numbers may have gaps.
#[derive(Debug, Clone, Default)]
pub struct History {
    pub records: Vec<Record>,
}

impl History {
    pub fn new(mut records: Vec<Record>) -> Self {
        records.sort_by_key(|record| record.revision);
        Self { records }
    }

    /// `None` when the snapshot was taken without that namespace's release records.
    pub fn from_snapshot(snapshot: &Snapshot, namespace: &str, release: &str) -> Result<Option<Self>, String> {
        let named = snapshot
            .all_in(SNAPSHOT_KIND, namespace)
            .iter()
            .filter(|stored| stored.metadata.name.rsplit_once(".v").is_some_and(|(name, _)| name == release));
        let records = named.map(|stored| {
            Record::from_snapshot_item(stored.value()).map_err(|cause| format!("{}: {cause}", stored.key()))
        });
        let history = Self::new(records.collect::<Result<_, _>>()?);
        Ok(snapshot.header.has_all_in(SNAPSHOT_KIND, namespace).then_some(history))
    }

    pub fn latest(&self) -> Option<&Record> {
        self.records.last()
    }

    pub fn get(&self, revision: u32) -> Option<&Record> {
        self.records.iter().find(|record| record.revision == revision)
    }

    pub fn next_revision(&self) -> u32 {
        self.latest().map_or(1, |latest| latest.revision.saturating_add(1))
    }

    /// Whether `helm upgrade --install` would install.
    pub fn is_absent(&self) -> bool {
        self.latest().is_none_or(|latest| latest.status == Status::Uninstalled)
    }

    pub fn pending(&self) -> Option<&Record> {
        self.latest().filter(|latest| latest.status.is_pending())
    }

    pub fn deployed(&self) -> Option<&Record> {
        self.records.iter().rfind(|record| record.status == Status::Deployed)
    }

    /// The old side of an upgrade, and where reused values come from: the deployed revision, or else the latest.
    pub fn base(&self) -> Option<&Record> {
        self.deployed().or(self.latest()).filter(|_| !self.is_absent())
    }

    /// The revisions since the last uninstall that helm took to their end, the likeliest to be running first.
    ///
    /// `superseded` alone proves nothing: a rollback that fails gives it to the revision before, whatever that was. A
    /// pending rollback treated so reads like one that finished, so only the failure after it gives it away.
    pub fn succeeded(&self) -> impl Iterator<Item = &Record> {
        let present = self.records.rsplit(|record| record.status == Status::Uninstalled).next().unwrap_or_default();
        let deployed = present.iter().rfind(|record| record.status == Status::Deployed);
        let earlier = present.iter().rev().filter(move |record| {
            let next_failed = || self.get(record.revision.saturating_add(1)).is_some_and(Record::reads_as_unfinished);
            record.status == Status::Superseded
                && !record.reads_as_unfinished()
                && !(record.rollback_of().is_some() && next_failed())
                && deployed.is_none_or(|deployed| record.revision < deployed.revision)
        });
        deployed.into_iter().chain(earlier)
    }

    /// The last revision that really ran, as far as the records can tell.
    pub fn last_good(&self) -> Option<&Record> {
        self.succeeded().next()
    }
}
