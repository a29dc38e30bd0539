//! The files that one of Flux's sources gives.

use std::sync::Arc;

use objects::ObjectKey;
use objects::apply::json::{items, text};
use objects::tracking::SOURCE_KINDS;
use serde_json::Value;

use super::context::Context;
use crate::cluster::Presence;
use crate::failure::{Result, broken, unknown};
use crate::repo::{OWN, Place, Side, Tree};
use crate::values::{given, glob_matches, spelt, words};

/// What Flux leaves out of a source unless it is told otherwise, of the files that it would take for manifests.
const IGNORED: &str = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml";

/// The object that a `sourceRef` or a `chartRef` names.
pub fn key(reference: &Value, holder: &Value) -> ObjectKey {
    let namespace = given(&reference["namespace"]).unwrap_or(text(&holder["metadata"]["namespace"]));
    ObjectKey::new(
        &format!("{}.source.toolkit.fluxcd.io", text(&reference["kind"])),
        namespace,
        text(&reference["name"]),
    )
}

/// `path` is what the app takes from it.
pub fn top(context: &Context<'_>, key: &ObjectKey, path: &str) -> Result<Place> {
    match key.kind.as_str() {
        "GitRepository" => git(context, key, path),
        "ExternalArtifact" => artifact(context, key),
        kind => Err(unknown(format!("its source is the {kind} {}, which is not read", key.name))),
    }
}

fn git(context: &Context<'_>, key: &ObjectKey, path: &str) -> Result<Place> {
    let Some(source) = context.source(key) else {
        return match context.cluster.get(key) {
            _ if is_taken_for_own(context, key) => Ok(context.top()),
            Presence::Absent => {
                Err(broken(format!("its source {key} is neither in the repository nor in the cluster")))
            }
            _ => Err(unknown(format!("its source {key} is not in the repository, and no app had it before"))),
        };
    };
    let spec = &source["spec"];
    if !items(&spec["include"]).is_empty() || given(&spec["ref"]["semver"]).is_some() {
        return Err(unknown(format!("its source {key} includes other repositories, or follows a range of tags")));
    }
    let revision =
        ["commit", "name", "tag", "branch"].iter().map(|by| spelt(&spec["ref"][by])).find(|one| !one.is_empty());
    context.repo.resolve(text(&spec["url"]), &revision.unwrap_or_default(), path, context.side)
}

/// `flux bootstrap` makes a source for this repository, which need not stand in it. A name that is new may be a mistake.
fn is_taken_for_own(context: &Context<'_>, key: &ObjectKey) -> bool {
    let written = context.loose_on(Side::Base).iter().flat_map(|document| source_names(&document.value));
    let known: Vec<_> = written.chain(context.earlier_sources.iter().map(String::as_str)).collect();
    context.side == Side::Base
        || known.is_empty()
        || known.iter().chain(&["flux-system", OWN]).any(|name| key.name == *name)
}

pub fn source_names(definition: &Value) -> impl Iterator<Item = &str> {
    let spec = &definition["spec"];
    let references =
        [&spec["sourceRef"], &spec["chart"]["spec"]["sourceRef"]].into_iter().chain(items(&spec["sources"]));
    references.filter_map(|reference| reference["name"].as_str())
}

fn artifact(context: &Context<'_>, key: &ObjectKey) -> Result<Place> {
    let kind = SOURCE_KINDS[SOURCE_KINDS.len() - 1];
    let live = context.cluster.snapshot.all(kind).iter().map(|stored| stored.value());
    let loose = context.in_files(kind).into_iter().map(|document| document.value.clone());
    let rendered =
        context.rendered.iter().filter(|(key, _)| key.qualified_kind() == kind).map(|(_, object)| object.clone());
    let named = |generator: &Value| {
        items(&generator["spec"]["artifacts"]).iter().find(|one| one["name"] == key.name.as_str()).cloned()
    };
    let found =
        live.chain(loose).chain(rendered).filter_map(|generator| Some((named(&generator)?, generator))).next_back();
    let (artifact, generator) =
        found.ok_or_else(|| unknown(format!("nothing that was read generates its source {key}")))?;
    let mut copies = Vec::new();
    for copy in items(&artifact["copy"]) {
        let (alias, pattern) = text(&copy["from"]).trim_start_matches('@').split_once('/').unwrap_or_default();
        let source = items(&generator["spec"]["sources"]).iter().find(|source| source["alias"] == alias);
        let source = source.filter(|source| {
            source["kind"] == "GitRepository" && given(&copy["strategy"]).is_none_or(|way| way == "Overwrite")
        });
        let source = source
            .ok_or_else(|| unknown(format!("its source {key} is more than copies of a Git repository's files")))?;
        let fixed = pattern.split(['*', '?', '[', '{']).next().unwrap_or_default();
        let is_pattern = fixed != pattern;
        let fixed = if is_pattern { fixed.rsplit_once('/').map_or("", |(folder, _)| folder) } else { fixed };
        let from = git(context, &self::key(source, &generator), fixed)?.join(fixed)?;
        let to = text(&copy["to"]).trim_start_matches("@artifact");
        // As with cp: a folder goes into the target, and a file may be renamed.
        let base = if is_pattern { from.clone() } else { from.folder() };
        for file in from.files() {
            let is_excluded = words(&copy["exclude"])
                .any(|rule| [&file.path, file.name()].iter().any(|path| glob_matches(rule, path, false)));
            if !is_excluded && (!is_pattern || glob_matches(pattern, &file.path, false)) {
                let path = if from.is_file() && !to.ends_with('/') {
                    to.to_owned()
                } else {
                    format!("{to}/{}", file.below(&base))
                };
                copies.push((path.trim_start_matches('/').to_owned(), file));
            }
        }
    }
    Ok(Arc::new(Tree::of_copies(copies)).top())
}

/// By the `.sourceignore` files above it, and the source's own `ignore`.
pub fn is_ignored(file: &Place, own_rules: Option<&str>) -> bool {
    let top = file.top();
    let mut sets = vec![(top.clone(), if own_rules.is_none() { IGNORED.to_owned() } else { String::new() })];
    let folders = [""].into_iter().chain(file.path.match_indices('/').map(|(at, _)| &file.path[..at]));
    sets.extend(
        folders
            .filter_map(|folder| top.join(folder).ok()?.file(".sourceignore"))
            .map(|rules| (rules.folder(), rules.text())),
    );
    sets.extend(own_rules.map(|rules| (top, rules.to_owned())));
    let mut is_ignored = false;
    for (folder, rules) in &sets {
        let path = file.below(folder);
        for rule in rules.lines().map(str::trim).filter(|rule| !rule.is_empty() && !rule.starts_with('#')) {
            let pattern = rule.trim_start_matches('!').trim_end_matches('/');
            let pattern = if pattern.contains('/') {
                pattern.trim_start_matches('/').to_owned()
            } else {
                format!("**/{pattern}")
            };
            let mut ends =
                path.match_indices('/').map(|(at, _)| at).chain((!rule.ends_with('/')).then_some(path.len()));
            if ends.any(|end| glob_matches(&pattern, &path[..end], false)) {
                is_ignored = !rule.starts_with('!');
            }
        }
    }
    is_ignored
}
