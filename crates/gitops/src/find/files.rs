//! Apps that stand in the repository's files, or in the cluster.

use std::collections::{BTreeMap, BTreeSet};

use objects::apply::json::{map_at, scalars, text};
use objects::tracking::{APP_KINDS, Tracker};
use objects::{Document, ObjectKey};

use super::root::{Root, is_whole};
use crate::HOME;
use crate::apps::{self, AppKind, Context};
use crate::cluster::Cluster;
use crate::repo::{Repository, Side};

/// Each with the namespace where its tool usually runs, if it names none.
fn definitions(context: &Context<'_>) -> Vec<(AppKind, Document)> {
    let mut found = Vec::new();
    for mut document in context.loose_on(context.side).iter().cloned() {
        let key = ObjectKey::of(&document.value);
        let Some(kind) = AppKind::of(&key).filter(|kind| !kind.is_own()) else { continue };
        if is_whole(&document.value) {
            let usual = if key.group == "argoproj.io" { "argocd" } else { "flux-system" };
            map_at(&mut document.value, &["metadata"]).entry("namespace").or_insert(usual.into());
            found.push((kind, document));
        }
    }
    found
}

fn file_of(document: &Document) -> &str {
    document.source.file().unwrap_or_default()
}

/// Those that no other takes from its file.
fn outermost(context: &Context<'_>) -> Vec<Document> {
    let mut all = definitions(context);
    if all.iter().any(|(kind, _)| *kind != AppKind::HelmRelease) {
        // One that nothing applies is a base or an example.
        all.retain(|(kind, _)| *kind != AppKind::HelmRelease);
    }
    let reads = |kind: AppKind, definition: &Document| {
        let home = home_of(file_of(definition)).unwrap_or(HOME);
        let context = Context { home, ..*context };
        let recipe = apps::recipe(&context, kind, &definition.value).unwrap_or_default();
        let mut files: Vec<_> = recipe.files().into_iter().cloned().collect();
        if recipe.jobs.is_empty() {
            files = apps::own_files(&context, &definition.value);
        }
        for job in &recipe.jobs {
            if let crate::recipe::Job::Given(applications) = job {
                files.extend(applications.iter().flat_map(|application| apps::own_files(&context, application)));
            }
        }
        files.iter().map(|file| file.original().to_owned()).collect::<BTreeSet<_>>()
    };
    let read: Vec<_> = all.iter().map(|(kind, definition)| reads(*kind, definition)).collect();
    let takes = |taker: usize, taken: usize| taker != taken && read[taker].contains(file_of(&all[taken].1));
    let is_taken = |at: usize| (0..all.len()).any(|other| takes(other, at) && (other < at || !takes(at, other)));
    (0..all.len()).filter(|at| !is_taken(*at)).map(|at| all[at].1.clone()).collect()
}

/// Flux's repositories keep a folder for each cluster under `clusters/`.
fn home_of(file: &str) -> Option<&str> {
    let parts: Vec<_> = file.split('/').collect();
    parts.windows(3).find(|three| three[0] == "clusters").map(|three| three[1])
}

pub fn in_files(contexts: &[Context<'_>; 2]) -> Vec<Root> {
    let sides = contexts.each_ref().map(outermost);
    // Two definitions of one app are for two clusters, which are named by where their paths part.
    let mut partings = BTreeSet::new();
    for documents in &sides {
        let mut files = BTreeMap::new();
        for document in documents {
            let file = file_of(document);
            if let Some(other) = files.insert(ObjectKey::of(&document.value), file) {
                let parting = file.split(['/', '.']).zip(other.split(['/', '.'])).find(|(own, others)| own != others);
                partings.extend(parting.into_iter().flat_map(<[&str; 2]>::from));
            }
        }
    }
    let mut roots = BTreeMap::new();
    for (side, documents) in sides.iter().enumerate() {
        for document in documents {
            let file = file_of(document);
            let home =
                home_of(file).or_else(|| file.split(['/', '.']).find(|part| partings.contains(part))).unwrap_or(HOME);
            let root = roots
                .entry((home, ObjectKey::of(&document.value)))
                .or_insert(Root { home: home.to_owned(), definitions: [None, None] });
            root.definitions[side] = Some(document.clone());
        }
    }
    roots.into_values().collect()
}

/// The cluster's apps that point at this repository, less those that one of them renders.
pub fn in_cluster(home: &str, cluster: &Cluster, repo: &Repository, in_files: &[Root]) -> Vec<Root> {
    let snapshot = &cluster.snapshot;
    let names_repository = |object: &serde_json::Value| {
        let fields = scalars(&object["spec"]).into_iter().filter(|field| field.to_string().ends_with("repoURL"));
        let mut holders =
            fields.filter_map(|field| objects::FieldPath(field.0[..field.0.len() - 1].to_vec()).get(&object["spec"]));
        let reference = [&object["spec"]["sourceRef"], &object["spec"]["chart"]["spec"]["sourceRef"]]
            .into_iter()
            .find(|one| one["kind"] == "GitRepository");
        let source = reference.and_then(|reference| {
            let namespace = reference["namespace"].as_str().unwrap_or(text(&object["metadata"]["namespace"]));
            snapshot.get(&ObjectKey::new(objects::tracking::SOURCE_KINDS[0], namespace, text(&reference["name"])))
        });
        holders.any(|holder| holder["chart"].is_null() && repo.is_own(text(&holder["repoURL"]), text(&holder["path"])))
            || source
                .is_some_and(|source| repo.is_own(text(&source.value()["spec"]["url"]), text(&object["spec"]["path"])))
    };
    let all: Vec<_> = APP_KINDS
        .iter()
        .flat_map(|kind| snapshot.all(kind))
        .filter(|stored| names_repository(&stored.value()))
        .collect();
    let mut roots = Vec::new();
    for stored in &all {
        let key = stored.key();
        let tracker = Tracker::of_stored(&key, &stored.metadata);
        let instance = stored.metadata.labels.find("app.kubernetes.io/instance");
        let is_parent = |other: ObjectKey| {
            tracker.as_ref().is_some_and(|tracker| tracker.is(&other))
                || stored.metadata.controller.is_some_and(|owner| owner.key(key.namespace) == other)
                || (other.kind == "Application" && instance == Some(other.name))
        };
        if all.iter().any(|other| other.key() != key && is_parent(other.key())) {
            continue;
        }
        // Its file may be what the pull request changes, and has values that a snapshot hides.
        let live = Document { value: stored.value(), source: Default::default() };
        let path = |definition: &Document| {
            apps::application::sources(&definition.value).first().unwrap_or(&definition.value["spec"])["path"].clone()
        };
        let is_it = |root: &&Root| {
            root.on(Side::Base).is_some_and(|base| ObjectKey::of(&base.value) == key && path(base) == path(&live))
        };
        let definitions = in_files
            .iter()
            .find(is_it)
            .map_or_else(|| [Some(live.clone()), Some(live.clone())], |root| root.definitions.clone());
        roots.push(Root { home: home.to_owned(), definitions });
    }
    let homes: BTreeSet<_> = in_files.iter().map(|root| &root.home).collect();
    let is_new_here = |root: &&Root| root.on(Side::Base).is_none() && (homes.len() == 1 || root.home == home);
    if !roots.is_empty() {
        roots.extend(in_files.iter().filter(is_new_here).map(|root| Root { home: home.to_owned(), ..root.clone() }));
    }
    roots
}
