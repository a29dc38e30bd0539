//! What the API server adds to an object, keeps or drops, by what is stored already.

use serde_json::{Value, json};

use super::json::{items, items_mut, map_at, remove};
use super::validate::Fault;
use crate::workload::Kind;
use crate::{FieldPath, ObjectKey, Quantity, Snapshot, api, gates};

const STORAGE_CLASS: &str = "StorageClass.storage.k8s.io";
const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

pub fn settle(before: Option<&Value>, after: &mut Value, snapshot: &Snapshot) {
    let kind = ObjectKey::of(after).qualified_kind();
    let was = before.unwrap_or(&Value::Null);
    // Status has an endpoint of its own, and these are the server's to set.
    keep(was, after, &[], &["status"]);
    keep(was, after, &["metadata"], &["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"]);
    match (kind.as_str(), before) {
        ("Service", Some(before)) => service(&before["spec"], after),
        ("PersistentVolumeClaim", None) => default_class(after, snapshot),
        ("Namespace", Some(before)) => keep(before, after, &[], &["spec"]),
        _ => {}
    }
}

/// A field that the API server drops while its feature gate is off, and what follows from that.
pub type Dropped = (FieldPath, &'static str);

/// Drops the fields whose gates are off by default in this version, unless the live object shows them to be on.
pub fn drop_gated(before: Option<&Value>, after: &mut Value, version: (u32, u32)) -> Vec<Dropped> {
    let Some(kind) = Kind::of_object(after).filter(|kind| kind.is_built_in()) else { return Vec::new() };
    let pod_spec = kind.pod_spec_path().to_string();
    let unavailable = (kind == Kind::StatefulSet && !gates::has_stateful_set_max_unavailable(version)).then_some((
        "spec.updateStrategy.rollingUpdate",
        "maxUnavailable",
        "before 1.37, the API server drops a StatefulSet's maxUnavailable unless a feature gate is on, so pods are \
         replaced one at a time",
    ));
    let resources = (!gates::has_pod_level_resources(version)).then_some((
        pod_spec.as_str(),
        "resources",
        "before 1.34, the API server drops a pod's own resources unless a feature gate is on",
    ));
    let drop = |(parent, key, effect): (&str, &str, &'static str)| {
        let field = FieldPath::dotted(parent).key(key);
        let is_on = before.and_then(|before| field.get(before)).is_some();
        (!is_on && remove(after, &format!("/{}", parent.replace('.', "/")), key).is_some()).then_some((field, effect))
    };
    unavailable.into_iter().chain(resources).filter_map(drop).collect()
}

fn keep(before: &Value, after: &mut Value, under: &[&str], keys: &[&str]) {
    let (held, fields) = (under.iter().fold(before, |value, key| &value[key]), map_at(after, under));
    for key in keys {
        match held.get(key) {
            Some(value) => fields.insert((*key).to_owned(), value.clone()),
            None => fields.shift_remove(*key),
        };
    }
}

type Needs<'a> = &'a dyn Fn(&Value) -> bool;

/// Addresses and node ports stay while the type needs them, and go when it no longer does.
fn service(was: &Value, service: &mut Value) {
    let Some(spec) = service.get_mut("spec").filter(|spec| spec.is_object()) else { return };
    let has_node_ports = |spec: &Value| spec["type"] == "NodePort" || spec["type"] == "LoadBalancer";
    let is_balanced = |spec: &Value| spec["type"] == "LoadBalancer";
    // Fields, whether a spec needs them, and whether the server picks their values.
    let groups: [(&[&str], Needs<'_>, bool); 5] = [
        (&["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"], &|spec| spec["type"] != "ExternalName", true),
        (&["healthCheckNodePort"], &|spec| is_balanced(spec) && spec["externalTrafficPolicy"] == "Local", true),
        (&["internalTrafficPolicy"], &|spec| spec["type"] != "ExternalName", false),
        (&["externalTrafficPolicy"], &|spec| has_node_ports(spec) || !spec["externalIPs"].is_null(), false),
        (&["allocateLoadBalancerNodePorts", "loadBalancerClass"], &is_balanced, false),
    ];
    for (keys, needs, is_allocated) in groups.into_iter().filter(|(_, needs, _)| needs(was)) {
        for key in keys.iter().filter(|key| !was[**key].is_null()) {
            if !needs(spec) && spec[*key] == was[*key] {
                remove(spec, "", key);
            } else if needs(spec) && is_allocated && spec[*key].is_null() {
                spec[*key] = was[*key].clone();
            }
        }
    }
    let (keeps, old_ports) = (has_node_ports(spec), items(&was["ports"]));
    for port in items_mut(spec.get_mut("ports")).filter(|port| port.is_object() && has_node_ports(was)) {
        let named_alike = old_ports.iter().find(|old| old["name"] == port["name"]).and_then(|old| old.get("nodePort"));
        if !keeps && old_ports.iter().any(|old| old["nodePort"] == port["nodePort"]) {
            remove(port, "", "nodePort");
        } else if let Some(number) = named_alike
            && keeps
            && port["nodePort"].is_null()
        {
            port["nodePort"] = number.clone();
        }
    }
}

fn default_class(claim: &mut Value, snapshot: &Snapshot) {
    let is_default = |class: &&crate::snapshot::Stored| {
        ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"]
            .iter()
            .any(|key| class.value()["metadata"]["annotations"][key] == "true")
    };
    let classes = snapshot.all(STORAGE_CLASS).iter().filter(is_default);
    let newest = classes.rev().max_by_key(|class| class.metadata.creation_timestamp);
    if let Some(class) = newest
        && claim["metadata"]["annotations"][CLASS_ANNOTATION].is_null()
    {
        map_at(claim, &["spec"]).entry("storageClassName").or_insert(json!(class.metadata.name));
    }
}

/// Admission lets a bound claim grow only if its class says so. `class` finds a class, or says that it is not known.
pub fn resize(before: &Value, after: &Value, class: impl Fn(&ObjectKey) -> Option<Value>) -> Option<Fault> {
    let path = FieldPath::dotted("spec.resources.requests.storage");
    let size = |claim: &Value| api::view::<Quantity>(path.get(claim)?).ok();
    let is_claim = ObjectKey::of(after).qualified_kind() == "PersistentVolumeClaim";
    if !is_claim || before["status"]["phase"] != "Bound" || size(after) <= size(before) {
        return None;
    }
    let named =
        before["metadata"]["annotations"][CLASS_ANNOTATION].as_str().or(before["spec"]["storageClassName"].as_str());
    let allowed = match named.unwrap_or_default() {
        "" => false,
        name => class(&ObjectKey::new(STORAGE_CLASS, "", name))?["allowVolumeExpansion"] == true,
    };
    let complaint = "Forbidden: only dynamically provisioned pvc can be resized and the storageclass that provisions \
                     the pvc must support resize";
    (!allowed).then(|| Fault { path, complaint: complaint.to_owned() })
}
