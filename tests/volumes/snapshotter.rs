//! A stand-in for the CSI snapshot controller, and for the provider that keeps disks' data and their snapshots.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::agent::DRIVER;
use testbed::json::{name, namespace, text, uid};
use testbed::mirror::{Mirror, VOLUMES};
use testbed::{Api, Cluster};

const GROUP: &str = "snapshot.storage.k8s.io";
pub const API: &str = "/apis/snapshot.storage.k8s.io/v1";
const SNAPSHOTS: &str = "/apis/snapshot.storage.k8s.io/v1/volumesnapshots";
pub const CONTENTS: &str = "/apis/snapshot.storage.k8s.io/v1/volumesnapshotcontents";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    Fails,
    /// Cut, but not ready for as long as this lasts.
    Lingers,
}

#[derive(Default)]
pub struct Provider {
    /// How often each disk has been written to.
    pub writes: HashMap<String, u32>,
    /// By handle: the disk, its writes at the time, and whether it is ready.
    pub snapshots: HashMap<String, (String, u32, bool)>,
    /// By namespace.
    pub trouble: HashMap<String, Trouble>,
}

#[derive(Clone)]
pub struct Snapshotter {
    api: Api,
    provider: Arc<Mutex<Provider>>,
}

fn definition(kind: &str, plural: &str, scope: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "metadata": {"name": format!("{plural}.{GROUP}"), "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"}},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

impl Snapshotter {
    /// Its one class deletes contents with their snapshots, as most clusters' do.
    pub fn start(cluster: &Cluster) -> Result<Self> {
        for (kind, plural, scope) in [
            ("VolumeSnapshot", "volumesnapshots", "Namespaced"),
            ("VolumeSnapshotContent", "volumesnapshotcontents", "Cluster"),
            ("VolumeSnapshotClass", "volumesnapshotclasses", "Cluster"),
        ] {
            cluster
                .create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition(kind, plural, scope))?;
            cluster.wait(plural, || {
                Ok(cluster.get(&format!("{API}/{plural}")).is_ok() && cluster.get(API)?.to_string().contains(plural))
            })?;
        }
        let class = json!({"apiVersion": format!("{GROUP}/v1"), "kind": "VolumeSnapshotClass", "metadata": {"name": "snap"}, "driver": DRIVER, "deletionPolicy": "Delete"});
        cluster.create(&format!("{API}/volumesnapshotclasses"), &class)?;
        let snapshotter = Self { api: Api::clone(cluster), provider: Arc::default() };
        let (worker, mirror) = (snapshotter.clone(), Mirror::start(cluster, &[SNAPSHOTS, CONTENTS]));
        // Whatever fails is tried again in the next round.
        std::thread::spawn(move || {
            loop {
                let snapshots = mirror.all(SNAPSHOTS);
                snapshots
                    .iter()
                    .filter(|it| it["status"]["readyToUse"] != true)
                    .for_each(|it| drop(worker.advance(it)));
                let alive: HashSet<&str> = snapshots.iter().map(|snapshot| uid(snapshot)).collect();
                let is_orphan = |it: &&Arc<Value>| !alive.contains(text(&it["spec"]["volumeSnapshotRef"]["uid"]));
                let contents = mirror.all(CONTENTS);
                let doomed = contents.iter().filter(|it| it["spec"]["deletionPolicy"] == "Delete").filter(is_orphan);
                doomed.for_each(|content| drop(worker.remove(content)));
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        Ok(snapshotter)
    }

    pub fn provider(&self) -> MutexGuard<'_, Provider> {
        self.provider.lock().unwrap()
    }

    fn advance(&self, snapshot: &Value) -> Result<()> {
        let (home, source) = (namespace(snapshot), &snapshot["spec"]["source"]);
        let path = format!("{API}/namespaces/{home}/volumesnapshots/{}", name(snapshot));
        let report = |status: Value| self.api.patch(&path, &json!({"status": status})).map(drop);
        let trouble = self.provider().trouble.get(home).copied();
        if !snapshot["status"]["error"].is_null() {
            return Ok(());
        } else if trouble == Some(Trouble::Fails) {
            return report(json!({"readyToUse": false, "error": {"message": "the provider's quota is used up"}}));
        }
        let content =
            source["volumeSnapshotContentName"].as_str().map_or(format!("content-{}", uid(snapshot)), str::to_owned);
        let found = self.api.find(&format!("{CONTENTS}/{content}"))?;
        let Some(found) = found else { return self.cut(snapshot, &content) };
        let handle =
            found["spec"]["source"]["snapshotHandle"].as_str().unwrap_or(text(&found["status"]["snapshotHandle"]));
        if trouble == Some(Trouble::Lingers) {
            return report(json!({"readyToUse": false, "boundVolumeSnapshotContentName": content}));
        }
        self.provider().snapshots.get_mut(handle).context("the provider has no such snapshot")?.2 = true;
        self.api.patch(&format!("{CONTENTS}/{content}"), &json!({"status": {"readyToUse": true}}))?;
        report(json!({"readyToUse": true, "boundVolumeSnapshotContentName": content}))
    }

    /// As the real controller does, it waits for a claim and a volume that are bound to each other.
    fn cut(&self, snapshot: &Value, content: &str) -> Result<()> {
        let (home, claim) = (namespace(snapshot), text(&snapshot["spec"]["source"]["persistentVolumeClaimName"]));
        let claim = self.api.get(&format!("/api/v1/namespaces/{home}/persistentvolumeclaims/{claim}"))?;
        let volume = self.api.get(&format!("{VOLUMES}/{}", text(&claim["spec"]["volumeName"])))?;
        anyhow::ensure!(claim["status"]["phase"] == "Bound" && volume["spec"]["claimRef"]["uid"] == uid(&claim));
        let (disk, handle) = (text(&volume["spec"]["csi"]["volumeHandle"]), format!("snap-{}", uid(snapshot)));
        let writes = self.provider().writes.get(disk).copied().unwrap_or(0);
        self.provider().snapshots.insert(handle.clone(), (disk.to_owned(), writes, false));
        let content = json!({
            "apiVersion": format!("{GROUP}/v1"),
            "kind": "VolumeSnapshotContent",
            "metadata": {"name": content},
            "spec": {
                "driver": DRIVER,
                "deletionPolicy": "Delete",
                "source": {"volumeHandle": disk},
                "volumeSnapshotRef": {"namespace": home, "name": name(snapshot), "uid": uid(snapshot)},
            },
            "status": {"readyToUse": false, "snapshotHandle": handle},
        });
        self.api.create(CONTENTS, &content).map(drop)
    }

    fn remove(&self, content: &Value) -> Result<()> {
        let path = format!("{CONTENTS}/{}", name(content));
        if self.api.get(&path)?["spec"]["deletionPolicy"] == "Delete" {
            self.provider().snapshots.remove(text(&content["status"]["snapshotHandle"]));
            self.api.delete(&path)?;
        }
        Ok(())
    }
}
