//! Cluster Autoscaler's status, which is in whatever namespace it was installed in.

use std::collections::BTreeSet;

use objects::addons::{AUTOSCALER_STATUS, Addon};
use objects::snapshot::Item;
use objects::{ObjectKey, Snapshot};
use serde_json::Value;

use crate::api::{ApiError, Client};

const KIND: &str = "ConfigMap";

pub fn status_in(namespace: &str) -> ObjectKey {
    ObjectKey::new(KIND, namespace, AUTOSCALER_STATUS)
}

/// For a snapshot in which kube-system has been asked. The header says so when no other can have been missed.
pub fn look_elsewhere(client: &Client, mut snapshot: Snapshot) -> Result<Snapshot, ApiError> {
    let is_settled = snapshot.header.would_have_anywhere(KIND, AUTOSCALER_STATUS);
    if is_settled || snapshot.nodes.is_empty() || snapshot.get(&status_in("kube-system")).is_some() {
        return Ok(snapshot);
    }
    let (found, is_all) = match client.list_where(KIND, "", "", &format!("metadata.name={AUTOSCALER_STATUS}")) {
        Ok(found) => (found, true),
        Err(ApiError::Forbidden(_) | ApiError::NotFound(_) | ApiError::Refused(_)) => {
            beside_its_pods(client, &snapshot)?
        }
        Err(error) => return Err(error),
    };
    if is_all {
        snapshot.header.named.entry(KIND.to_owned()).or_default().insert(format!("*/{AUTOSCALER_STATUS}"));
    }
    if found.is_empty() {
        return Ok(snapshot);
    }
    let header = snapshot.header.clone();
    let mut builder = snapshot.reopen();
    for status in found {
        let item = Item::parse(&status.to_string(), Some(("v1", KIND)));
        builder.add(item.map_err(|cause| ApiError::Malformed { path: AUTOSCALER_STATUS.to_owned(), cause })?);
    }
    Ok(builder.finish(Some(header)))
}

/// For a role that may only `get` it. Also whether every place that it can be in was seen.
fn beside_its_pods(client: &Client, snapshot: &Snapshot) -> Result<(Vec<Value>, bool), ApiError> {
    let namespaces: BTreeSet<_> = Addon::ClusterAutoscaler.pods(snapshot).map(|pod| pod.metadata.namespace).collect();
    let mut is_all = snapshot.header.has_all("Pod") && snapshot.header.would_have(&status_in("kube-system"));
    let mut found = Vec::new();
    for namespace in namespaces {
        match client.get(&status_in(&namespace)) {
            Err(ApiError::Forbidden(_)) => is_all = false,
            status => found.extend(status?),
        }
    }
    Ok((found, is_all))
}
