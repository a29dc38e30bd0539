//! Puts a saved cluster's nodes and pods into a real API server.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde_json::Value;
use testbed::json::text;
use testbed::{Builder, Cluster, Component};

const LOADERS: usize = 8;
const PLUGINS_OFF: &str = "TaintNodesByCondition,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ServiceAccount,\
                           LimitRanger,ResourceQuota,PodSecurity";

/// A control plane with no controllers. The snapshot's objects must be one to a line; `edit` sees each pod first.
pub fn start(builder: Builder, snapshot: &Path, edit: fn(&mut Value)) -> Result<Cluster> {
    let builder = builder.without_controllers().without_agent();
    let cluster = builder.flag(Component::ApiServer, format!("--disable-admission-plugins={PLUGINS_OFF}")).start()?;
    for kind in ["Namespace", "Node", "Pod"] {
        eprintln!("loading the {kind} objects");
        let marker = format!(r#""kind":"{kind}","metadata""#);
        let lines = Mutex::new(
            BufReader::new(File::open(snapshot)?).lines().map_while(Result::ok).filter(|line| line.contains(&marker)),
        );
        let next = || lines.lock().ok()?.next();
        let load = || {
            std::iter::from_fn(next).try_for_each(|line| {
                let mut object: Value = serde_json::from_str(line.trim_matches(','))?;
                if kind == "Pod" {
                    object["status"].take();
                    edit(&mut object);
                }
                create(&cluster, &object)
            })
        };
        std::thread::scope(|scope| {
            [(); LOADERS]
                .map(|()| scope.spawn(load))
                .into_iter()
                .try_for_each(|loader| loader.join().ok().context("a loader failed")?)
        })?;
    }
    Ok(cluster)
}

pub fn create(cluster: &Cluster, object: &Value) -> Result<()> {
    let collection = match text(&object["kind"]) {
        "Pod" => format!("/api/v1/namespaces/{}/pods", text(&object["metadata"]["namespace"])),
        kind => format!("/api/v1/{}s", kind.to_lowercase()),
    };
    cluster.create(&collection, object).map(drop)
}
