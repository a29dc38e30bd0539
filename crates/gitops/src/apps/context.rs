//! What an app's definition may refer to: the repository, what other apps render, and the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use objects::apply::decode_base64;
use objects::apply::json::{entries, text};
use objects::{Document, ObjectKey, manifest, redact};
use serde_json::Value;

use crate::cluster::{CLUSTER_SECRET_LABEL, Cluster, Presence};
use crate::failure::{Failure, Result};
use crate::render::{Tools, hide_encrypted};
use crate::repo::{Place, Repository, Side};
use crate::values::{HIDDEN, hidden};

/// The objects that stand in a tree's files as they are, and that apps may be or refer to.
#[derive(Default)]
pub struct Loose(OnceLock<Vec<Document>>);

impl Loose {
    pub fn get(&self, top: &Place) -> &[Document] {
        let is_wanted = |text: &String| {
            ["argoproj.io/", "fluxcd.io/", "ConfigMap", "Secret"].iter().any(|word| text.contains(word))
        };
        let is_template = |file: &Place| {
            file.path
                .match_indices("templates/")
                .any(|(at, _)| top.file(&format!("{}Chart.yaml", &file.path[..at])).is_some())
        };
        self.0.get_or_init(|| {
            let files = top
                .files()
                .into_iter()
                .filter(|file| file.is_yaml() && file.original() == file.path && !is_template(file));
            let parsed = files
                .filter_map(|file| manifest::parse(&file.path, Some(file.text()).filter(is_wanted)?.as_bytes()).ok());
            let mut documents: Vec<_> = parsed.flatten().collect();
            documents.iter_mut().for_each(|document| _ = hide_encrypted(&mut document.value));
            documents
        })
    }
}

pub struct Context<'a> {
    pub repo: &'a Repository,
    pub side: Side,
    pub tools: &'a Tools,
    /// The cluster where the app's tool runs, and its name.
    pub cluster: &'a Cluster,
    pub home: &'a str,
    /// The ConfigMaps, Secrets and sources that apps have rendered so far.
    pub rendered: &'a BTreeMap<ObjectKey, Value>,
    /// By [`Side`].
    pub loose: &'a [Loose; 2],
    /// The names of the sources that apps had at the base, as far as those are rendered.
    pub earlier_sources: &'a BTreeSet<String>,
    /// Whether more may yet be rendered.
    pub can_wait: bool,
}

impl Context<'_> {
    pub fn top(&self) -> Place {
        self.repo.top(self.side)
    }

    pub fn loose_on(&self, side: Side) -> &[Document] {
        self.loose[side as usize].get(&self.repo.top(side))
    }

    /// Of a kind, with those in this cluster's folder last.
    pub fn in_files(&self, kind: &str) -> Vec<&Document> {
        let mut all: Vec<_> = self
            .loose_on(self.side)
            .iter()
            .filter(|document| ObjectKey::of(&document.value).qualified_kind() == kind)
            .collect();
        all.sort_by_key(|document| {
            document.source.file().is_some_and(|file| file.split(['/', '.']).any(|part| part == self.home))
        });
        all
    }

    fn loose(&self, key: &ObjectKey) -> Option<Value> {
        let is_it = |document: &&Document| {
            let own = ObjectKey::of(&document.value);
            own.name == key.name && (own.namespace.is_empty() || own.namespace == key.namespace)
        };
        self.in_files(&key.qualified_kind()).into_iter().rfind(is_it).map(|document| document.value.clone())
    }

    /// One of Flux's sources.
    pub fn source(&self, key: &ObjectKey) -> Option<Value> {
        let live = || if let Presence::There(object) = self.cluster.get(key) { Some(object) } else { None };
        self.rendered.get(key).cloned().or_else(|| self.loose(key)).or_else(live)
    }

    /// A ConfigMap's or a Secret's data, as a map of texts. Those that cannot be read, or must not be shown, are hidden.
    pub fn data(&self, key: &ObjectKey) -> Result<Presence> {
        let (object, is_live) = match self.rendered.get(key) {
            Some(object) => (object.clone(), false),
            None if self.can_wait => return Err(Failure::Waits(*key)),
            None => match self.loose(key).ok_or_else(|| self.cluster.get(key)) {
                Ok(object) => (object, false),
                Err(Presence::There(object)) => (object, true),
                Err(other) => return Ok(other),
            },
        };
        let is_secret = key.kind == "Secret";
        let read = |(name, value): (&String, &Value), is_encoded: bool| {
            let plain = if is_encoded { decoded(value) } else { text(value).to_owned() };
            let is_known = !(redact::is_hashed(&plain) || (is_live && is_secret));
            (name.clone(), Value::from(if is_known { plain } else { hidden(&format!("{key} {name}")) }))
        };
        let data = entries(&object["data"]).map(|entry| read(entry, is_secret));
        Ok(Presence::There(Value::Object(
            data.chain(entries(&object["stringData"]).map(|entry| read(entry, false))).collect(),
        )))
    }

    /// The Secrets that describe Argo CD's clusters, and whether those are all.
    pub fn cluster_secrets(&self, namespace: &str) -> (Vec<Value>, bool) {
        let live = self.cluster.cluster_secrets(namespace);
        let is_all = live.is_some();
        let loose = self.in_files("Secret").into_iter().map(|document| &document.value);
        let all = live.iter().flatten().chain(loose).chain(self.rendered.values());
        let such = all.filter(|secret| {
            secret["kind"] == "Secret" && secret["metadata"]["labels"][CLUSTER_SECRET_LABEL] == "cluster"
        });
        let by_name: BTreeMap<_, _> = such.map(|secret| (text(&secret["metadata"]["name"]), secret.clone())).collect();
        (by_name.into_values().collect(), is_all)
    }
}

fn decoded(value: &Value) -> String {
    String::from_utf8_lossy(&decode_base64(text(value)).unwrap_or_default()).into_owned()
}

/// One value of a Secret, unless it is hidden or empty.
pub fn secret_value(secret: &Value, key: &str) -> Option<String> {
    let value = secret["stringData"][key].as_str().map_or_else(|| decoded(&secret["data"][key]), str::to_owned);
    (!value.is_empty() && !value.starts_with(HIDDEN)).then_some(value)
}
