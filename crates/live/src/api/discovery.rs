//! From a kind to its URL. Only the groups that are asked about are looked up, each once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{ApiError, Client, Request, encode, lock};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Resource {
    /// The collection's path. An empty namespace means all of them.
    pub fn path(&self, namespace: &str) -> String {
        let scope = match self.namespaced && !namespace.is_empty() {
            true => format!("/namespaces/{}", encode(namespace)),
            false => String::new(),
        };
        format!("{}{scope}/{}", root(&self.api_version), encode(&self.plural))
    }

    pub fn object_path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.path(namespace), encode(name))
    }
}

fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", encode(group), encode(version)),
        None => format!("/api/{}", encode(api_version)),
    }
}

/// Discovery documents by path; null where there is none.
#[derive(Default)]
pub(super) struct Cache(Mutex<HashMap<String, Arc<Value>>>);

impl Client {
    /// The server's version, such as `v1.34.3`.
    pub fn version(&self) -> Result<String, ApiError> {
        let version = self.discover("/version")?["gitVersion"].as_str().map(str::to_owned);
        let cause = format!("{} is not a Kubernetes API server", self.target().server());
        version.ok_or(ApiError::Malformed { path: "/version".to_owned(), cause })
    }

    /// A kind at the version that the server prefers; `None` when it is not served.
    pub fn resource(&self, kind: &str) -> Result<Option<Resource>, ApiError> {
        let Some((kind, group)) = kind.split_once('.') else { return self.resource_at("v1", kind) };
        let groups = self.discover("/apis")?;
        let Some(group) = items(&groups["groups"]).find(|served| served["name"] == group) else { return Ok(None) };
        let versions = [&group["preferredVersion"]].into_iter().chain(items(&group["versions"]));
        let mut versions = versions.filter_map(|version| version["groupVersion"].as_str());
        versions.find_map(|version| self.resource_at(version, kind).transpose()).transpose()
    }

    pub fn resource_at(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, ApiError> {
        let listed = self.discover(&root(api_version))?;
        Ok(items(&listed["resources"]).filter(|resource| resource["kind"] == kind).find_map(|resource| {
            Some(Resource {
                plural: resource["name"].as_str().filter(|name| !name.contains('/'))?.to_owned(),
                api_version: api_version.to_owned(),
                kind: kind.to_owned(),
                namespaced: resource["namespaced"] == true,
            })
        }))
    }

    /// Every `group/version` that is served, `v1` included.
    pub fn api_versions(&self) -> Result<Vec<String>, ApiError> {
        let groups = self.discover("/apis")?;
        let versions = items(&groups["groups"]).flat_map(|group| items(&group["versions"]));
        let versions = versions.filter_map(|version| version["groupVersion"].as_str());
        Ok(["v1"].into_iter().chain(versions).map(str::to_owned).collect())
    }

    /// Looks everything up afresh from now on, for after a change that may have added kinds.
    pub fn forget_discovery(&self) {
        lock(&self.shared.discovery.0).clear();
    }

    fn discover(&self, path: &str) -> Result<Arc<Value>, ApiError> {
        if let Some(known) = lock(&self.shared.discovery.0).get(path) {
            return Ok(Arc::clone(known));
        }
        let document = match self.json(&Request::get(path)) {
            // Every API server has these two, so without them nothing may be taken as not served.
            Err(ApiError::NotFound(_)) if path != "/apis" && path != "/api/v1" => Arc::new(Value::Null),
            Err(ApiError::NotFound(status)) => {
                return Err(ApiError::Malformed { path: path.to_owned(), cause: status.message });
            }
            answer => Arc::new(answer?),
        };
        lock(&self.shared.discovery.0).insert(path.to_owned(), Arc::clone(&document));
        Ok(document)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
