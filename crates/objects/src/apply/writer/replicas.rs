//! The two ways in which `replicas` in a manifest takes pods away by surprise.

use std::collections::BTreeSet;

use super::Writer;
use crate::addons::{SCALED_OBJECT, scale_target};
use crate::change::Origin;
use crate::{Document, FieldPath, ObjectKey};

pub const HPA: &str = "HorizontalPodAutoscaler.autoscaling";

/// The autoscaler that scales a workload once the writes so far are done.
pub fn autoscaler(writer: &Writer<'_>, workload: &ObjectKey) -> Option<ObjectKey> {
    autoscalers(writer, workload).into_iter().next()
}

/// ScaledObjects come first. One stands for the HPA that it owns, which goes when it does.
pub fn autoscalers(writer: &Writer<'_>, workload: &ObjectKey) -> Vec<ObjectKey> {
    let mut found = Vec::new();
    for kind in [SCALED_OBJECT, HPA] {
        let stored = writer.snapshot.all_in(kind, &workload.namespace).iter().map(|stored| stored.key());
        let written =
            writer.written().filter(|key| key.namespace == workload.namespace && key.qualified_kind() == kind);
        for key in stored.chain(written.copied()).collect::<BTreeSet<_>>() {
            let is_spoken_for = owner(writer, &key).is_some_and(|owner| writer.knows(&owner));
            let target = writer.live(&key).map(|object| scale_target(&object));
            if !is_spoken_for
                && target.is_some_and(|target| (target.kind, target.name) == (workload.kind, workload.name))
            {
                found.push(key);
            }
        }
    }
    found
}

/// The ScaledObject that made an HPA.
pub fn owner(writer: &Writer<'_>, autoscaler: &ObjectKey) -> Option<ObjectKey> {
    let owner = writer.snapshot.get(autoscaler)?.metadata.controller?.key(autoscaler.namespace);
    (owner.qualified_kind() == SCALED_OBJECT).then_some(owner)
}

pub fn remark(writer: &mut Writer<'_>, document: &Document) {
    let (key, path) = (ObjectKey::of(&document.value), FieldPath::dotted("spec.replicas"));
    let count = |object: Option<serde_json::Value>| path.get(&object?)?.as_i64();
    let Some(now) = count(writer.snapshot.get(&key).map(|stored| stored.value())) else { return };
    let Some(then) = count(writer.live(&key)).filter(|then| *then != now) else { return };
    let (id, message) = match (count(Some(document.value.clone())), autoscaler(writer, &key)) {
        (Some(_), Some(hpa)) => (
            "replicas-overrides-hpa",
            format!("replicas: {then} overrides the {now} that {hpa} has now; leave replicas out of the manifest"),
        ),
        (None, Some(hpa)) => (
            "replicas-fall-to-one",
            format!("with replicas left out, it falls from {now} to {then} until {hpa} scales it up again"),
        ),
        (None, None) => ("replicas-fall-to-one", format!("with replicas left out, it falls from {now} to {then}")),
        (Some(_), None) => return,
    };
    writer.note(id, document, &path, message, Origin::Introduced);
}
