//! The Ingresses and Gateway routes that a change stops.

use std::collections::BTreeSet;

use objects::api::{self, GATEWAY_ROUTES, GatewayRoute, INGRESS, Ingress, IngressBackend, PortReference, Service};
use objects::change::{Baseline, Edit};
use objects::{FieldPath, ObjectKey};
use serde_json::Value;

use super::Findings;
use super::outlook::{Outlook, Traffic};
use super::services::is_service;
use crate::answer::Outage;

/// Where a route sends some requests.
struct Backend {
    /// Those requests: a host and a path.
    requests: String,
    service: ObjectKey,
    port: PortReference,
    field: FieldPath,
}

pub fn judge(traffic: &Traffic<'_>, findings: &mut Findings) {
    let store = traffic.overlay.store();
    let is_route =
        |key: &ObjectKey| key.qualified_kind() == INGRESS || GATEWAY_ROUTES.contains(&key.qualified_kind().as_str());
    for edit in traffic.change.edits().filter(|edit| is_route(&edit.key)) {
        let Some(after) = &edit.after else { continue };
        let before = match (&edit.before, traffic.change.baselines.get(&edit.key)) {
            (Some(before), _) | (None, Some(Baseline::Earlier(before))) => before,
            // Its kind was not read, so it is taken to be there as it is written.
            (None, Some(Baseline::Unknown)) => after,
            (None, None) => continue,
        };
        judge_route(traffic, edit.key, before, after, findings);
    }

    let loses_port = |edit: &&Edit| {
        let ports = |object: &Option<Value>| object.as_ref().map(|object| object["spec"]["ports"].clone());
        is_service(&edit.key) && edit.before.is_some() && ports(&edit.before) != ports(&edit.after)
    };
    let mut services: BTreeSet<_> = traffic.change.edits().filter(loses_port).map(|edit| edit.key).collect();
    for service in &services {
        store.has_all_for("routes to the Services that change", INGRESS, service.namespace);
    }
    services.extend(findings.outages.iter().map(|outage| outage.key).filter(is_service));
    for kind in [INGRESS].into_iter().chain(GATEWAY_ROUTES).filter(|_| !services.is_empty()) {
        for stored in store.snapshot.all(kind).iter().filter(|stored| !store.is_edited(&stored.key())) {
            if services.iter().any(|service| stored.mentions(&service.name)) {
                let route = stored.value();
                judge_route(traffic, stored.key(), &route, &route, findings);
            }
        }
    }
}

fn judge_route(traffic: &Traffic<'_>, key: ObjectKey, before: &Value, after: &Value, findings: &mut Findings) {
    let earlier = backends(traffic, key, before);
    let mut worst: Option<Outage> = None;
    for backend in backends(traffic, key, after) {
        let is_same = |old: &Backend| (old.service, old.port) == (backend.service, backend.port);
        let mut served = earlier.iter().filter(|old| old.requests == backend.requests || is_same(old));
        let Some((old, owners)) = served.find_map(|old| Some((old, serving(traffic, old)?))) else { continue };
        let Some((is_lasting, why)) = fault(traffic, &backend) else { continue };
        if is_lasting && old.service == backend.service && !owners.is_empty() && traffic.is_meant(&old.service, &owners)
        {
            continue;
        }
        // One cause is one outage, so that one --allow-outage lifts it.
        let of_service = |outage: &&mut Outage| outage.key == backend.service && outage.is_lasting >= is_lasting;
        if let Some(outage) = findings.outages.iter_mut().find(of_service) {
            let addition = format!("; {key} sends to it");
            if !outage.message.ends_with(&addition) {
                outage.message += &addition;
            }
        } else if worst.as_ref().is_none_or(|held| is_lasting && !held.is_lasting) {
            let location = match traffic.edit_of(&key) {
                Some(edit) => edit.source.locate(&backend.field),
                None => traffic
                    .edit_of(&backend.service)
                    .and_then(|edit| edit.source.locate(&FieldPath::dotted("spec.ports"))),
            };
            let message = format!("{key} sends {} to {}, {why}", backend.requests, backend.service);
            worst = Some(Outage { key, is_lasting, message, location });
        }
    }
    findings.outages.extend(worst);
}

/// The workloads that answer a backend now; `None` when nothing does. A Service that follows no pods is taken to.
fn serving(traffic: &Traffic<'_>, backend: &Backend) -> Option<Vec<ObjectKey>> {
    let service: Service = traffic.before.get(&backend.service)?;
    if !service.follows_pods() {
        return (service.spec.kind == "ExternalName" || service.port(backend.port).is_some()).then(Vec::new);
    }
    Some(traffic.serving(&service, &service.port(backend.port)?)).filter(|owners| !owners.is_empty())
}

/// Whether it lasts, and what is wrong with the Service.
fn fault(traffic: &Traffic<'_>, backend: &Backend) -> Option<(bool, String)> {
    let store = traffic.overlay.store();
    let Some(service) = store.get::<Service>(&backend.service) else {
        let namespace = backend.service.namespace;
        let is_absent = store.exists(&backend.service) == Some(false) && !traffic.may_gain_pods(namespace);
        let why = if store.deletes(&backend.service) { "which this change deletes" } else { "which does not exist" };
        return is_absent.then(|| (true, why.to_owned()));
    };
    let Some(port) = service.port(backend.port) else {
        return (service.spec.kind != "ExternalName")
            .then(|| (true, format!("which will have no port {}", backend.port)));
    };
    match service.follows_pods().then(|| traffic.outlook(&service, &port))? {
        Outlook::Holds => None,
        Outlook::Gap => Some((false, "before that has a ready pod".to_owned())),
        Outlook::Lost => Some((true, format!("which will have no ready pod on port {}", backend.port))),
    }
}

fn backends(traffic: &Traffic<'_>, key: ObjectKey, route: &Value) -> Vec<Backend> {
    if route.is_null() {
        return Vec::new();
    }
    let store = traffic.overlay.store();
    let mut found = Vec::new();
    let rule_at = |at| FieldPath::dotted("spec.rules").index(at);
    if key.qualified_kind() == INGRESS {
        let Ingress { spec } = store.read(&key, api::view(route)).unwrap_or_default();
        let default = FieldPath::dotted("spec.defaultBackend");
        found.extend(of_ingress(key, "other requests".to_owned(), &spec.default_backend, default));
        for (at, rule) in spec.rules.iter().enumerate() {
            for (index, path) in rule.http.paths.iter().enumerate() {
                let requests = format!("{}{}", rule.host, if path.path.is_empty() { "/" } else { &path.path });
                let field = rule_at(at).then("http.paths").index(index).key("backend");
                found.extend(of_ingress(key, requests, &path.backend, field));
            }
        }
        return found;
    }
    let GatewayRoute { spec } = store.read(&key, api::view(route)).unwrap_or_default();
    for (at, rule) in spec.rules.iter().enumerate() {
        let path = rule.matches.first().and_then(|first| first.path.value.as_deref()).unwrap_or("/");
        let has = |key: &&str| !route["spec"]["rules"][at]["matches"][0][*key].is_null();
        let narrowed = ["headers", "queryParams", "method"].into_iter().find(has).map(|key| format!(", by its {key},"));
        for (index, to) in rule.backend_refs.iter().enumerate() {
            if to.group.is_empty() && to.kind.is_none_or(|kind| kind == "Service") && to.weight != Some(0) {
                found.push(Backend {
                    requests: format!("{path}{}", narrowed.as_deref().unwrap_or_default()),
                    service: ObjectKey::new("Service", &to.namespace.unwrap_or(key.namespace), &to.name),
                    port: PortReference::Number(to.port),
                    field: rule_at(at).key("backendRefs").index(index),
                });
            }
        }
    }
    found
}

fn of_ingress(key: ObjectKey, requests: String, backend: &IngressBackend, field: FieldPath) -> Option<Backend> {
    // With this name, AWS's controller reads the backend from an annotation.
    let to = backend.service.as_ref().filter(|to| to.port.name != "use-annotation")?;
    let port =
        if to.port.name.is_empty() { PortReference::Number(to.port.number) } else { PortReference::Name(to.port.name) };
    Some(Backend { requests, service: ObjectKey::new("Service", &key.namespace, &to.name), port, field })
}
