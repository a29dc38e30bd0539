//! The Services that a change stops, and why.

use std::collections::BTreeSet;

use objects::api::{PortReference, Service, ServicePort};
use objects::change::{Edit, Note, Origin};
use objects::{FieldPath, ObjectKey};

use super::Findings;
use super::outlook::{Course, Outlook, Traffic};
use crate::answer::Outage;
use crate::words::list;
use crate::workloads;

/// One port of a Service that serves now.
struct Port<'a> {
    key: ObjectKey,
    before: &'a Service,
    after: &'a Service,
    old: ServicePort,
    new: ServicePort,
    index: usize,
    /// The workloads that serve it now.
    owners: Vec<ObjectKey>,
}

/// Why, and the field that is to blame.
type Blame<'a> = (String, &'a Edit, FieldPath);

pub fn judge(traffic: &Traffic<'_>, findings: &mut Findings) {
    let store = traffic.overlay.store();
    for key in affected(traffic) {
        let both = traffic.before.get::<Service>(&key).zip(store.get::<Service>(&key));
        let Some((before, after)) = both.filter(|(before, after)| before.follows_pods() && after.follows_pods()) else {
            continue;
        };
        let ports = ports(traffic, key, &before, &after);
        findings.notes.extend(ports.iter().find_map(|port| undeclared_target(traffic, port)));
        // The first of the worst.
        let worst = ports
            .iter()
            .rev()
            .map(|port| (traffic.outlook(&after, &port.new), port))
            .max_by_key(|(outlook, _)| *outlook);
        if let (Some(edit), Some((Outlook::Holds | Outlook::Gap, _))) = (deletion(traffic, &key), worst) {
            let message = format!("{key} stops for a while: it is deleted and created again, with a new address");
            findings.notes.push(edit.note(
                "service-outage",
                message.clone(),
                &FieldPath::default(),
                Origin::Introduced,
            ));
            findings.outages.push(Outage { key, is_lasting: false, message, location: None });
            continue;
        }
        let Some((outlook @ (Outlook::Gap | Outlook::Lost), port)) = worst else { continue };
        let is_lasting = outlook == Outlook::Lost;
        let Some((why, edit, field)) = (if is_lasting { why_lost(traffic, port) } else { why_gap(traffic, port) })
        else {
            continue;
        };
        let which = if ports.len() > 1 { format!(" on port {}", port.new.port) } else { String::new() };
        let state = if is_lasting { "is left with" } else { "has, for a while," };
        let mut message = format!("{key} {state} no ready pod{which}: {why}");
        if let Some(webhook) = traffic.webhook_of(&key) {
            message += &format!("; the webhook {webhook} then refuses all that it matches");
        }
        findings.notes.push(edit.note("service-outage", message.clone(), &field, Origin::Introduced));
        if !is_lasting || !traffic.is_meant(&key, &port.owners) {
            findings.outages.push(Outage { key, is_lasting, message, location: edit.source.locate(&field) });
            findings.cut_off.extend(port.owners.iter().filter(|owner| is_whole(traffic, port, owner)));
        }
    }
}

/// Hooks come and go by design.
fn deletion<'a>(traffic: &Traffic<'a>, key: &ObjectKey) -> Option<&'a Edit> {
    let mut edits = traffic.change.steps.iter().filter(|step| step.hook.is_none()).flat_map(|step| &step.edits);
    edits.find(|edit| edit.key == *key && (edit.after.is_none() || edit.recreates))
}

/// Those that the change edits, and those in front of pods that it takes away.
fn affected(traffic: &Traffic<'_>) -> BTreeSet<ObjectKey> {
    let overlay = traffic.overlay;
    let mut keys: BTreeSet<_> = traffic.change.edits().map(|edit| edit.key).filter(is_service).collect();
    for course in traffic.courses.values().filter(|course| course.most_removed > 0) {
        let namespace = course.edit.key.namespace;
        overlay.store().has_all_for("whether Services go on serving", "Service", namespace);
        let classes: BTreeSet<_> = overlay
            .cluster
            .live_pods_of(&course.edit.key)
            .filter(|(_, pod)| pod.is_active())
            .map(|(id, _)| overlay.cluster.census.class_of[id])
            .collect();
        let services = classes.into_iter().flat_map(|class| overlay.services(overlay.class(class)));
        keys.extend(services.map(|service| ObjectKey::new("Service", &namespace, &service.metadata.name)));
    }
    keys
}

pub fn is_service(key: &ObjectKey) -> bool {
    key.kind == "Service" && key.group.is_empty()
}

/// Each port that it will have, with the one that it takes over from. A port that is only added served nobody.
fn ports<'a>(traffic: &Traffic<'_>, key: ObjectKey, before: &'a Service, after: &'a Service) -> Vec<Port<'a>> {
    let or_any = |service: &Service| {
        if service.spec.ports.is_empty() { vec![ServicePort::default()] } else { service.spec.ports.clone() }
    };
    let (olds, news) = (or_any(before), or_any(after));
    let mut found = Vec::new();
    for (index, new) in news.iter().copied().enumerate() {
        let old = olds.iter().find(|old| old.port == new.port && old.has_protocol(new.protocol));
        let old = old.or(olds.iter().find(|old| old.name == new.name || (olds.len(), news.len()) == (1, 1)));
        if let Some(&old) = old {
            found.push(Port { key, before, after, old, new, index, owners: traffic.serving(before, &old) });
        }
    }
    found.retain(|port| !port.owners.is_empty());
    found
}

/// Whether the Service selects all of this workload's pods now, and not just a leader or one ordinal.
fn is_whole(traffic: &Traffic<'_>, port: &Port<'_>, owner: &ObjectKey) -> bool {
    traffic.overlay.cluster.live_pods_of(owner).all(|(_, pod)| port.before.selects(&pod.metadata.labels))
}

fn moving<'a>(traffic: &'a Traffic<'_>, port: &Port<'_>) -> Option<&'a Course<'a>> {
    port.owners.iter().filter_map(|owner| traffic.courses.get(owner)).find(|course| course.most_removed > 0)
}

/// The Service's own field, if the change has made it turn from the present pods.
fn own_fault<'a>(traffic: &Traffic<'a>, port: &Port<'_>) -> Option<(&'a Edit, FieldPath)> {
    let edit = traffic.edit_of(&port.key).filter(|_| traffic.serving(port.after, &port.new).is_empty())?;
    let selects_some = !traffic.overlay.live_pods(&traffic.overlay.selected_by(port.after)).is_empty();
    let field = if selects_some && port.old.target() != port.new.target() {
        FieldPath::dotted("spec.ports").index(port.index).key("targetPort")
    } else {
        FieldPath::dotted("spec.selector")
    };
    Some((edit, field))
}

fn why_gap<'a>(traffic: &'a Traffic<'_>, port: &Port<'_>) -> Option<Blame<'a>> {
    if let Some((edit, field)) = own_fault(traffic, port) {
        return Some(("it turns from the present pods at once, before a new one is ready".to_owned(), edit, field));
    }
    let edit = moving(traffic, port)?.edit;
    Some((format!("the pods of {} can go before a new one is ready", edit.key), edit, FieldPath::dotted("spec")))
}

fn why_lost<'a>(traffic: &'a Traffic<'_>, port: &Port<'_>) -> Option<Blame<'a>> {
    let overlay = traffic.overlay;
    let selected = traffic.lasting_classes(port.after);
    let has_port = selected.iter().any(|class| overlay.class(*class).takes(port.after, &port.new));
    let names = list(selected.iter().map(|class| overlay.class(*class).owner).collect::<BTreeSet<_>>());
    let no_port = format!("its targetPort is {}, and the pods of {names} have no port of that name", port.new.target());
    if let Some((edit, field)) = own_fault(traffic, port) {
        let why = match (selected.is_empty(), has_port) {
            (true, _) => format!("its new selector {} matches no pod", port.after.spec.selector),
            (false, false) => no_port,
            (false, true) => format!("it turns from the present pods, and the new ones of {names} never get ready"),
        };
        return Some((why, edit, field));
    }
    let edit = moving(traffic, port)?.edit;
    let template = |edit: &Edit, field| workloads::template_path(&edit.key).then(field);
    Some(match (selected.is_empty(), has_port, traffic.successor(&port.owners)) {
        (true, _, Some(Course { edit: next, .. })) if traffic.are_retired(&port.owners) => (
            format!("{} goes, and it does not select the pods of {}", edit.key, next.key),
            next,
            template(next, "metadata.labels"),
        ),
        (true, ..) if traffic.are_retired(&port.owners) => {
            (format!("the pods of {} go", edit.key), edit, FieldPath::dotted("spec"))
        }
        (true, ..) => {
            (format!("it does not select the new pods of {}", edit.key), edit, template(edit, "metadata.labels"))
        }
        (false, false, _) => (no_port, edit, template(edit, "spec.containers").index(0).key("ports")),
        (false, true, _) => (
            format!("the present pods go, and the new ones of {names} never get ready"),
            edit,
            FieldPath::dotted("spec"),
        ),
    })
}

/// Nothing checks a number against the ports that pods declare, so a pod may well listen on it all the same.
fn undeclared_target(traffic: &Traffic<'_>, port: &Port<'_>) -> Option<Note> {
    let overlay = traffic.overlay;
    let (PortReference::Number(number), false) = (port.new.target(), port.after.is_headless()) else { return None };
    let was_declared = overlay.backends(port.before, &port.old).iter().any(|class| {
        class.index() < overlay.cluster.census.classes.end() && overlay.class(*class).target_of(&port.old).is_some()
    });
    let last: Vec<_> = traffic.lasting_classes(port.after).into_iter().map(|class| overlay.class(class)).collect();
    let declared: BTreeSet<_> = last.iter().flat_map(|class| class.ports()).map(|own| own.container_port).collect();
    if !was_declared || last.is_empty() || last.iter().any(|class| class.target_of(&port.new).is_some()) {
        return None;
    }
    let instead = if declared.is_empty() { "no port".to_owned() } else { format!("only {}", list(declared)) };
    let message = format!(
        "{} sends to port {number}, and its pods will declare {instead}; it stops unless they listen there",
        port.key
    );
    let (edit, field) = match traffic.edit_of(&port.key).filter(|_| port.old.target() != port.new.target()) {
        Some(edit) => (edit, FieldPath::dotted("spec.ports").index(port.index).key("targetPort")),
        None => {
            let edit = traffic.courses.get(&last[0].owner)?.edit;
            (edit, workloads::template_path(&edit.key).then("spec.containers").index(0).key("ports"))
        }
    };
    Some(edit.note("port-not-declared", message, &field, Origin::Introduced))
}
