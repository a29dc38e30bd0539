//! What each tool writes for one app.

mod app;
mod argo;
mod argo_task;
mod flux;
mod ignored;
pub mod release;

pub use app::{State, Sync, has_hidden};
pub use argo_task::{hook_phases, option};
use objects::ObjectKey;
use objects::apply::{self, Applier, Method};
use serde_json::Value;

use crate::apps::AppKind;

pub fn apply(sync: &mut Sync<'_, '_>, kind: AppKind, head: State<'_>) {
    match kind {
        AppKind::Application => argo::apply(sync, head),
        AppKind::Kustomization => flux::apply(sync, head),
        AppKind::HelmRelease | AppKind::Release => release::apply(sync, head),
        AppKind::Manifests => kubectl(sync, head),
        AppKind::ApplicationSet | AppKind::Helmfile => {}
    }
    // By the time that another app is applied, its kinds are served.
    head.documents.iter().for_each(|document| sync.writer.kinds.learn(&document.value));
}

pub fn delete(sync: &mut Sync<'_, '_>, kind: AppKind, base: State<'_>) {
    match kind {
        AppKind::Application => argo::delete(sync, base),
        AppKind::Kustomization => flux::delete(sync, base),
        AppKind::HelmRelease | AppKind::Release => release::delete(sync, base),
        AppKind::Manifests | AppKind::ApplicationSet | AppKind::Helmfile => {}
    }
}

/// The objects that a live app says it has.
pub fn inventory(live: &Value) -> impl Iterator<Item = ObjectKey> {
    argo::inventory(live).chain(flux::inventory(live))
}

fn kubectl(sync: &mut Sync<'_, '_>, head: State<'_>) {
    let applier = if head.spec()["serverSide"] == true { Applier::KUBECTL_SERVER_SIDE } else { Applier::KUBECTL };
    head.documents.iter().for_each(|document| sync.writer.kinds.expect(&document.value));
    sync.writer.begin(None);
    for document in head.documents {
        let key = ObjectKey::of(&document.value);
        let applied = apply::last_applied(&sync.writer.live(&key).unwrap_or_default());
        let previous = if applied.is_null() { sync.earlier(&key) } else { applied };
        let mut document = sync.with_live_values(document);
        // kubectl always sends its own annotation, so it never deletes the map that holds it.
        if previous["metadata"]["annotations"].is_object() {
            apply::json::map_at(&mut document.value, &["metadata", "annotations"]);
        }
        sync.writer.write(&document, Method { applier, previous: &previous, anew: false });
    }
    for live in sync.leftovers(head.documents, std::iter::empty()) {
        if head.spec()["prune"] == true {
            sync.writer.prune(&live, "kubectl", "no longer in the manifests");
        } else {
            sync.leave(&live, "kubectl apply deletes nothing without --prune");
        }
    }
    sync.advance(head.documents);
}
