//! Whether a kind is served, and whether it lives in namespaces.

use serde_json::Value;

use super::json::{items, map_at, remove, text};
use super::{ApiServer, Served};
use crate::key::{group_of, qualify};
use crate::{Document, ObjectKey, Snapshot, schema};

pub const CRD: &str = "CustomResourceDefinition.apiextensions.k8s.io";

/// An API version, its kinds (none listed: all), the first minor version without it, and what took its place.
const REMOVED: [(&str, &[&str], u32, &str); 34] = [
    ("extensions/v1beta1", &["Deployment", "DaemonSet", "ReplicaSet"], 16, "apps/v1"),
    ("extensions/v1beta1", &["NetworkPolicy"], 16, "networking.k8s.io/v1"),
    ("extensions/v1beta1", &["Ingress"], 22, "networking.k8s.io/v1"),
    ("extensions/v1beta1", &["PodSecurityPolicy"], 16, "Pod Security admission"),
    ("apps/v1beta1", &[], 16, "apps/v1"),
    ("apps/v1beta2", &[], 16, "apps/v1"),
    ("networking.k8s.io/v1beta1", &["Ingress", "IngressClass"], 22, "networking.k8s.io/v1"),
    ("rbac.authorization.k8s.io/v1beta1", &[], 22, "rbac.authorization.k8s.io/v1"),
    ("apiextensions.k8s.io/v1beta1", &[], 22, "apiextensions.k8s.io/v1"),
    ("apiregistration.k8s.io/v1beta1", &[], 22, "apiregistration.k8s.io/v1"),
    ("admissionregistration.k8s.io/v1beta1", &["MutatingWebhookConfiguration"], 22, "admissionregistration.k8s.io/v1"),
    (
        "admissionregistration.k8s.io/v1beta1",
        &["ValidatingWebhookConfiguration"],
        22,
        "admissionregistration.k8s.io/v1",
    ),
    ("certificates.k8s.io/v1beta1", &["CertificateSigningRequest"], 22, "certificates.k8s.io/v1"),
    ("coordination.k8s.io/v1beta1", &["Lease"], 22, "coordination.k8s.io/v1"),
    ("scheduling.k8s.io/v1beta1", &["PriorityClass"], 22, "scheduling.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", &["StorageClass", "CSIDriver", "CSINode", "VolumeAttachment"], 22, "storage.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", &["CSIStorageCapacity"], 27, "storage.k8s.io/v1"),
    ("batch/v1beta1", &[], 25, "batch/v1"),
    ("policy/v1beta1", &["PodDisruptionBudget"], 25, "policy/v1"),
    ("policy/v1beta1", &["PodSecurityPolicy"], 25, "Pod Security admission"),
    ("discovery.k8s.io/v1beta1", &[], 25, "discovery.k8s.io/v1"),
    ("events.k8s.io/v1beta1", &[], 25, "events.k8s.io/v1"),
    ("node.k8s.io/v1beta1", &[], 25, "node.k8s.io/v1"),
    ("autoscaling/v2beta1", &[], 25, "autoscaling/v2"),
    ("autoscaling/v2beta2", &[], 26, "autoscaling/v2"),
    ("flowcontrol.apiserver.k8s.io/v1beta1", &[], 26, "flowcontrol.apiserver.k8s.io/v1"),
    ("flowcontrol.apiserver.k8s.io/v1beta2", &[], 29, "flowcontrol.apiserver.k8s.io/v1"),
    ("flowcontrol.apiserver.k8s.io/v1beta3", &[], 32, "flowcontrol.apiserver.k8s.io/v1"),
    (
        "admissionregistration.k8s.io/v1beta1",
        &["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"],
        34,
        "admissionregistration.k8s.io/v1",
    ),
    ("resource.k8s.io/v1alpha3", &["DeviceClass", "ResourceClaim", "ResourceClaimTemplate"], 34, "resource.k8s.io/v1"),
    ("networking.k8s.io/v1beta1", &["IPAddress", "ServiceCIDR"], 37, "networking.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", &["VolumeAttributesClass"], 37, "storage.k8s.io/v1"),
    ("resource.k8s.io/v1beta1", &[], 38, "resource.k8s.io/v1"),
    ("resource.k8s.io/v1beta2", &["DeviceClass", "ResourceClaim", "ResourceClaimTemplate"], 39, "resource.k8s.io/v1"),
];

pub struct Kinds<'a> {
    snapshot: &'a Snapshot,
    server: &'a dyn ApiServer,
    /// The specs of the CRDs that the change has made so far.
    defined: Vec<Value>,
    /// The keys and specs of those that it makes too late for its own objects.
    expected: Vec<(ObjectKey, Value)>,
}

impl<'a> Kinds<'a> {
    pub fn new(snapshot: &'a Snapshot, server: &'a dyn ApiServer) -> Self {
        Self { snapshot, server, defined: Vec::new(), expected: Vec::new() }
    }

    pub fn learn(&mut self, object: &Value) {
        if ObjectKey::of(object).qualified_kind() == CRD {
            self.defined.push(object["spec"].clone());
        }
    }

    /// kubectl and helm look every kind up before they write anything, so a CRD does not serve what comes with it.
    pub fn expect(&mut self, object: &Value) {
        let key = ObjectKey::of(object);
        if key.qualified_kind() == CRD {
            self.expected.push((key, object["spec"].clone()));
        }
    }

    fn expected_definition(&self, object: &Value) -> Option<&ObjectKey> {
        self.expected.iter().find(|(_, spec)| by_definition(spec, object).is_some()).map(|(key, _)| key)
    }

    pub fn served(&self, object: &Value) -> Served {
        let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        let group = group_of(api_version);
        if let Some(served) = self.defined.iter().find_map(|spec| by_definition(spec, object)) {
            return served;
        }
        // The API server speaks only for its own version.
        if self.snapshot.header.assumed.is_some() && self.removal(object).is_some() {
            return Served::No;
        }
        match (self.server.serves(api_version, kind), schema::kind_of(object)) {
            (Served::Unknown, Some(known)) => return scope(known.namespaced),
            (Served::Unknown, None) => {}
            (served, _) => return served,
        }
        // A CRD's group has a dot, so any other is built in.
        let is_final = !group.contains('.') && !api_version.contains("alpha") && !api_version.contains("beta");
        if is_final || self.removal(object).is_some() {
            return Served::No;
        }
        let in_group = |name: &str| name.split_once('.').is_some_and(|(_, rest)| rest == group);
        let mut definitions = self.snapshot.all(CRD).iter().filter(|stored| in_group(&stored.metadata.name));
        let services = "APIService.apiregistration.k8s.io";
        let is_aggregated = |stored: &crate::snapshot::Stored| {
            in_group(&stored.metadata.name) && !stored.value()["spec"]["service"].is_null()
        };
        let knows_all = [CRD, services].iter().all(|kind| self.snapshot.header.has_all(kind))
            && !self.snapshot.all(services).iter().any(is_aggregated)
            && group.contains('.')
            && !schema::has_group(group);
        let knows_own = self.expected_definition(object).is_some_and(|crd| self.snapshot.header.would_have(crd));
        let otherwise = if knows_all || knows_own { Served::No } else { Served::Unknown };
        definitions.find_map(|stored| by_definition(&stored.value()["spec"], object)).unwrap_or(otherwise)
    }

    /// Gives the object the namespace that it will have.
    pub fn place(&self, object: &mut Value, namespace: &str) {
        let key = ObjectKey::of(object);
        let is_namespaced = match self.served(object) {
            Served::Namespaced => true,
            Served::ClusterWide => false,
            Served::No | Served::Unknown => schema::in_group(&key.group, &key.kind)
                .map(|known| known.namespaced)
                .or_else(|| {
                    Some(!self.snapshot.all(&qualify(&key.kind, &key.group)).first()?.metadata.namespace.is_empty())
                })
                .unwrap_or(key.kind == "Cluster" || !key.kind.starts_with("Cluster")),
        };
        if !is_namespaced {
            remove(object, "/metadata", "namespace");
        } else if key.namespace.is_empty() {
            map_at(object, &["metadata"]).insert("namespace".to_owned(), namespace.into());
        }
    }

    /// Why the object's kind is not served, if it is not.
    pub fn objection(&self, object: &Value) -> Option<String> {
        let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        let hint = || {
            let is_custom = group_of(api_version).contains('.') && !schema::has_group(group_of(api_version));
            let elsewhere =
                schema::versions_of(kind).last().filter(|known| known.api_version != api_version && !is_custom);
            let expected = self.expected_definition(object).map(|crd| {
                format!("ensure CRDs are installed first: {} comes in the same run, which is too late", crd.name)
            });
            (expected.or_else(|| self.removal(object)))
                .or_else(|| elsewhere.map(|known| format!("did you mean {}?", known.api_version)))
                .or_else(|| {
                    schema::nearest(kind, schema::kinds_in(api_version))
                        .filter(|(_, near)| *near != kind)
                        .map(|(_, near)| format!("did you mean {near}?"))
                })
                .unwrap_or_else(|| "ensure CRDs are installed first".to_owned())
        };
        (self.served(object) == Served::No)
            .then(|| format!("no matches for kind {kind:?} in version {api_version:?}; {}", hint()))
    }

    pub fn removal(&self, object: &Value) -> Option<String> {
        removal(object, self.snapshot.header.version().0)
    }
}

/// When the object's API version went and what took its place, if Kubernetes 1.`minor` no longer serves it.
pub fn removal(object: &Value, minor: u32) -> Option<String> {
    let (_, _, since, successor) = REMOVED.iter().find(|(api_version, kinds, since, _)| {
        object["apiVersion"] == *api_version
            && (kinds.is_empty() || kinds.contains(&text(&object["kind"])))
            && minor >= *since
    })?;
    Some(format!("it was removed in Kubernetes 1.{since}, so use {successor}"))
}

fn scope(is_namespaced: bool) -> Served {
    if is_namespaced { Served::Namespaced } else { Served::ClusterWide }
}

/// `None` unless the CRD with this spec serves the object's kind, at its version.
fn by_definition(spec: &Value, object: &Value) -> Option<Served> {
    let (group, version) = text(&object["apiVersion"]).split_once('/')?;
    let is_it = |listed: &Value| listed["served"] == true && listed["name"] == version;
    (spec["group"] == group && spec["names"]["kind"] == object["kind"] && items(&spec["versions"]).iter().any(is_it))
        .then(|| scope(spec["scope"] != "Cluster"))
}

/// The documents, each with the namespace that it will have: its own, `namespace`, or none.
pub fn in_namespace(
    documents: &[Document],
    snapshot: &Snapshot,
    server: &dyn ApiServer,
    namespace: &str,
) -> Vec<Document> {
    let mut kinds = Kinds::new(snapshot, server);
    for document in documents.iter() {
        kinds.learn(&document.value);
    }
    let mut documents = documents.to_vec();
    for document in documents.iter_mut() {
        kinds.place(&mut document.value, namespace);
    }
    documents
}
