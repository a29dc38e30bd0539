//! A local copy of some collections, kept current by watches.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::api::{Api, items};
use crate::json::{name, namespace, text};

pub const NODES: &str = "/api/v1/nodes";
pub const PODS: &str = "/api/v1/pods";
pub const CLAIMS: &str = "/api/v1/persistentvolumeclaims";
pub const VOLUMES: &str = "/api/v1/persistentvolumes";
pub const ATTACHMENTS: &str = "/apis/storage.k8s.io/v1/volumeattachments";

/// Objects by namespace and name.
type Collection = BTreeMap<(String, String), Arc<Value>>;

#[derive(Default)]
struct State {
    collections: BTreeMap<&'static str, Collection>,
    changes: u64,
}

/// The watches end some time after the last clone is dropped.
#[derive(Clone)]
pub struct Mirror(Arc<Mutex<State>>);

impl Mirror {
    pub fn start(api: &Api, collections: &[&'static str]) -> Self {
        let state = Arc::<Mutex<State>>::default();
        for &collection in collections {
            let (api, state) = (api.clone(), Arc::downgrade(&state));
            thread::spawn(move || {
                while state.strong_count() > 0 {
                    if follow(&api, collection, &state).is_err() {
                        thread::sleep(Duration::from_millis(200));
                    }
                }
            });
        }
        Self(state)
    }

    /// Grows with each event.
    pub fn changes(&self) -> u64 {
        self.state().changes
    }

    pub fn all(&self, collection: &str) -> Vec<Arc<Value>> {
        self.state().collections.get(collection).map(|all| all.values().cloned().collect()).unwrap_or_default()
    }

    pub fn in_namespace(&self, collection: &str, namespace: &str) -> Vec<Arc<Value>> {
        let state = self.state();
        let from = state
            .collections
            .get(collection)
            .into_iter()
            .flat_map(|all| all.range((namespace.to_owned(), String::new())..));
        from.take_while(|(key, _)| key.0 == namespace).map(|(_, object)| object.clone()).collect()
    }

    /// The namespace of a cluster-wide object is empty.
    pub fn get(&self, collection: &str, namespace: &str, name: &str) -> Option<Arc<Value>> {
        self.state().collections.get(collection)?.get(&(namespace.to_owned(), name.to_owned())).cloned()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn follow(api: &Api, collection: &'static str, state: &Weak<Mutex<State>>) -> Result<()> {
    let key = |object: &Value| (namespace(object).to_owned(), name(object).to_owned());
    let update = |change: &mut dyn FnMut(&mut Collection)| {
        let Some(mirror) = state.upgrade().map(Mirror) else { return false };
        let mut state = mirror.state();
        change(state.collections.entry(collection).or_default());
        state.changes += 1;
        true
    };
    let list = api.get(collection)?;
    let version = text(&list["metadata"]["resourceVersion"]).to_owned();
    let mut listed: Collection = items(list).into_iter().map(|object| (key(&object), Arc::new(object))).collect();
    update(&mut |all| std::mem::swap(all, &mut listed));
    for event in api.watch(collection, &version)? {
        let mut event = event?;
        let object = Arc::new(event["object"].take());
        ensure!(event["type"] != "ERROR", "{}", object["message"]);
        let wanted = update(&mut |all| {
            match text(&event["type"]) {
                "DELETED" => all.remove(&key(&object)),
                _ => all.insert(key(&object), object.clone()),
            };
        });
        if !wanted {
            break;
        }
    }
    Ok(())
}
