//! A release's workloads: what a revision intends for each, and how it stands in the cluster.

mod pod;
mod seen;

use std::collections::{BTreeMap, BTreeSet};

use objects::change::Change;
use objects::release::record::{History, Record};
use objects::workload::Kind;
use objects::{ObjectKey, manifest};
use outcomes::deploy::{Blocker, ImageState, Progress};
use serde_json::Value;

pub use pod::Pod;
pub use seen::{Seen, read};

use super::DeployError;
use super::image::{self, Images};
use crate::api::{ApiError, Client};

/// A workload as a revision rendered it.
#[derive(Debug, Clone)]
pub struct Intended {
    pub key: ObjectKey,
    pub kind: Kind,
    pub template: Value,
    pub replicas: Option<u64>,
    pub images: Images,
    pub is_hook: bool,
}

/// The workloads that exist.
pub type Sightings = BTreeMap<ObjectKey, Seen>;

impl Intended {
    pub fn all_in(record: &Record) -> Result<Vec<Self>, DeployError> {
        let documents = record.documents()?;
        Ok(documents.iter().filter_map(|document| Self::of(&document.value, record, false)).collect())
    }

    /// The Jobs and pods that run before and after `operation`: `install`, `upgrade` or `rollback`.
    pub fn hooks_in(record: &Record, operation: &str) -> Vec<Self> {
        let hooks = record.hooks.iter().filter(|hook| hook.events.iter().any(|event| event.ends_with(operation)));
        let objects = hooks.flat_map(|hook| manifest::parse_values("", hook.manifest.as_bytes()).unwrap_or_default());
        objects.filter_map(|object| Self::of(&object, record, true)).collect()
    }

    fn of(object: &Value, record: &Record, is_hook: bool) -> Option<Self> {
        let key = key_in(object, record);
        let kind = Kind::of(&key)?;
        let template = kind.template(object);
        let mut images = image::of_pod_spec(&template["spec"]);
        if kind == Kind::PostgresCluster {
            images.extend(object["spec"]["imageName"].as_str().map(|image| ("postgres".to_owned(), image.to_owned())));
        }
        (!kind.is_scheduled() && !key.name.is_empty()).then(|| Self {
            key,
            kind,
            template: template.clone(),
            replicas: object["spec"]["replicas"].as_u64(),
            images,
            is_hook,
        })
    }

    pub fn is_run_by(&self, pod: &Pod) -> bool {
        image::mismatch(&self.images, &pod.images).is_none()
    }

    /// A pod that should run the intended images by now and does not, with a sentence that says so.
    pub fn wrong_image(&self, seen: &Seen) -> Option<Blocker> {
        seen.pods.iter().filter(|pod| pod.is_due && pod.is_active()).find_map(|pod| {
            let (container, wanted, actual) = image::mismatch(&self.images, &pod.images)?;
            let message = format!("container {container} runs {actual}, not {wanted}");
            Some(Blocker { pod: Some(pod.name.clone()), message, since: None })
        })
    }

    pub fn progress(&self, seen: Option<&Seen>) -> Progress {
        let pods = seen.map_or(&[][..], |seen| &seen.pods);
        let state = |(container, intended): (&String, &String)| {
            let serving = pods.iter().filter(|pod| pod.is_serving()).filter_map(|pod| pod.images.get(container));
            let serving = serving.cloned().collect::<BTreeSet<_>>().into_iter().collect();
            ImageState { container: container.clone(), intended: intended.clone(), serving }
        };
        let (complete, blocker) = match seen {
            // A Job may delete itself when it is done.
            None if self.kind.is_batch() => (true, None),
            None => (false, Some(Blocker { pod: None, message: "it does not exist".to_owned(), since: None })),
            Some(seen) if seen.complete => self.wrong_image(seen).map_or((true, None), |wrong| (false, Some(wrong))),
            Some(seen) => (false, seen.blocker()),
        };
        Progress {
            key: self.key,
            desired: seen.map_or(0, |seen| seen.desired),
            serving: seen.map_or(0, |seen| seen.serving),
            updated: pods.iter().filter(|pod| pod.is_new && pod.is_active()).count() as u32,
            complete,
            images: self.images.iter().map(state).collect(),
            blocker,
        }
    }
}

/// An object's key, in the release's namespace unless it names another.
pub fn key_in(object: &Value, record: &Record) -> ObjectKey {
    let key = ObjectKey::of(object);
    ObjectKey {
        namespace: if key.namespace.is_empty() { objects::name(&record.namespace) } else { key.namespace },
        ..key
    }
}

pub fn read_all<'a>(client: &Client, all: impl IntoIterator<Item = &'a Intended>) -> Result<Sightings, ApiError> {
    read_each(client, all.into_iter().map(|intended| intended.key).collect())
}

/// The workloads that a change deletes, as they are before it.
pub fn read_deleted(client: &Client, change: &Change) -> Result<Sightings, ApiError> {
    let deleted = change.edits().filter(|edit| edit.after.is_none()).map(|edit| edit.key);
    read_each(client, deleted.filter(|key| Kind::of(key).is_some_and(|kind| !kind.is_batch())).collect())
}

fn read_each(client: &Client, keys: Vec<ObjectKey>) -> Result<Sightings, ApiError> {
    let found = client.batch(&keys, read)?;
    Ok(keys.into_iter().zip(found).filter_map(|(key, seen)| Some((key, seen?))).collect())
}

/// The last revision that really ran. helm calls a revision `deployed` without waiting for it, so one is passed over
/// when the pods with its images are all unready and older ones are still doing the serving.
pub fn last_that_ran<'a>(
    history: &'a History,
    now: &Sightings,
    is_excused: impl Fn(&ObjectKey) -> bool,
) -> Option<&'a Record> {
    let never_served = |intended: &Intended| {
        now.get(&intended.key).filter(|seen| seen.serving > 0 && !is_excused(&intended.key)).is_some_and(|seen| {
            let its_pods = || seen.pods.iter().filter(|pod| pod.is_active() && intended.is_run_by(pod));
            its_pods().next().is_some() && its_pods().all(|pod| !pod.is_serving())
        })
    };
    history.succeeded().find(|record| Intended::all_in(record).is_ok_and(|all| !all.iter().any(never_served)))
}
