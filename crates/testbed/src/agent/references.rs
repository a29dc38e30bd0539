//! The ConfigMaps and Secrets that a pod can't start without, and the kubelet's words for a missing one.

use anyhow::Result;
use serde_json::Value;

use crate::Api;
use crate::json::{array, namespace, text};

#[derive(Clone, Copy)]
enum Kind {
    ConfigMap,
    Secret,
}

impl Kind {
    fn word(self) -> &'static str {
        match self {
            Kind::ConfigMap => "configmap",
            Kind::Secret => "secret",
        }
    }
}

enum Missing<'a> {
    Object(String),
    Key(&'a str),
}

/// Why a volume can't be mounted, if one can't.
pub(super) fn mount_failure(api: &Api, pod: &Value) -> Result<Option<String>> {
    for volume in array(&pod["spec"]["volumes"]) {
        for source in [volume].into_iter().chain(array(&volume["projected"]["sources"])) {
            for (kind, reference) in [(Kind::ConfigMap, &source["configMap"]), (Kind::Secret, &source["secret"])] {
                // Every pod mounts the root certificate, which no controller publishes here.
                if reference["name"] == "kube-root-ca.crt" {
                    continue;
                }
                let keys: Vec<&str> = array(&reference["items"]).iter().map(|item| text(&item["key"])).collect();
                let why = match (missing(api, pod, kind, reference, &keys)?, kind) {
                    (None, _) => continue,
                    (Some(Missing::Object(why)), _) => why,
                    (Some(Missing::Key(key)), Kind::Secret) => format!("references non-existent secret key: {key}"),
                    (Some(Missing::Key(key)), _) => format!("configmap references non-existent config key: {key}"),
                };
                return Ok(Some(format!("MountVolume.SetUp failed for volume {} : {why}", volume["name"])));
            }
        }
    }
    Ok(None)
}

/// Why a container's environment can't be made, if it can't.
pub(super) fn environment_failure(api: &Api, pod: &Value, container: &Value) -> Result<Option<String>> {
    let whole = array(&container["envFrom"])
        .iter()
        .flat_map(|from| [(Kind::ConfigMap, &from["configMapRef"]), (Kind::Secret, &from["secretRef"])]);
    let single = array(&container["env"]).iter().map(|variable| &variable["valueFrom"]);
    let single =
        single.flat_map(|from| [(Kind::ConfigMap, &from["configMapKeyRef"]), (Kind::Secret, &from["secretKeyRef"])]);
    for (kind, reference) in whole.chain(single) {
        match missing(api, pod, kind, reference, reference["key"].as_str().as_slice())? {
            None => {}
            Some(Missing::Object(why)) => return Ok(Some(why)),
            Some(Missing::Key(key)) => {
                let kind = if matches!(kind, Kind::Secret) { "Secret" } else { "ConfigMap" };
                let name = text(&reference["name"]);
                return Ok(Some(format!("couldn't find key {key} in {kind} {}/{name}", namespace(pod))));
            }
        }
    }
    Ok(None)
}

fn missing<'a>(api: &Api, pod: &Value, kind: Kind, reference: &Value, keys: &[&'a str]) -> Result<Option<Missing<'a>>> {
    let name = reference["name"].as_str().or(reference["secretName"].as_str());
    let Some(name) = name.filter(|_| reference["optional"] != true) else { return Ok(None) };
    let Some(object) = api.find(&format!("/api/v1/namespaces/{}/{}s/{name}", namespace(pod), kind.word()))? else {
        return Ok(Some(Missing::Object(format!("{} {name:?} not found", kind.word()))));
    };
    let absent = |key: &&str| object["data"][key].is_null() && object["binaryData"][key].is_null();
    Ok(keys.iter().copied().find(absent).map(Missing::Key))
}
