//! From the roots down through the apps that apps render, a level at a time, on both sides of the merge.
//!
//! An app is rendered if the merge can affect it, or if its files may define apps that it can.

mod neighbours;
mod node;
mod scanner;
mod unread;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use node::{Node, Version};
use objects::apply::json::map_at;
use objects::change::NotChecked;
use objects::tracking::SOURCE_KINDS;
use objects::{Document, ObjectKey};
use rayon::prelude::*;
use scanner::Scanner;
use serde_json::Value;

use crate::apps::{self, AppKind, Context, Loose, secret_value};
use crate::cluster::{Cluster, Clusters, HOME};
use crate::failure::{Failure, unknown};
use crate::find::{self, Settings};
use crate::recipe::Chart;
use crate::render::{self, Tools};
use crate::repo::{Repository, Side};

const MOST_DEPTH: usize = 10;
const MOST_APPS: usize = 10_000;

type Objects = BTreeMap<ObjectKey, Value>;

/// Every app of a repository.
pub struct Survey {
    pub(crate) nodes: Vec<Node>,
    pub not_checked: Vec<NotChecked>,
    /// The cluster that one given without a name stands for.
    pub only: Option<String>,
}

struct Walk<'a> {
    repo: &'a Repository,
    tools: &'a Tools,
    clusters: &'a Clusters,
    unknown: Cluster,
    renders_all: bool,
    nodes: Vec<Node>,
    index: BTreeMap<(String, ObjectKey), usize>,
    loose: [Loose; 2],
    /// By side and home.
    rendered: [BTreeMap<String, Objects>; 2],
    nothing: Objects,
    earlier_sources: BTreeSet<String>,
    scanner: Scanner,
}

impl Survey {
    pub fn of(
        repo: &Repository,
        settings: &Settings,
        clusters: &Clusters,
        tools: &Tools,
        renders_all: bool,
    ) -> Result<Self, String> {
        let (nodes, index, loose, rendered, nothing) = Default::default();
        let mut walk = Walk {
            repo,
            tools,
            clusters,
            unknown: clusters.unknown(),
            renders_all,
            nodes,
            index,
            loose,
            rendered,
            nothing,
            earlier_sources: BTreeSet::new(),
            scanner: Scanner::new(repo),
        };
        let (mut roots, is_guessed) =
            find::roots(settings, clusters, &Side::BOTH.map(|side| walk.context(HOME, side, false)))?;
        let homes: BTreeSet<_> = roots.iter().map(|root| root.home.clone()).collect();
        let listed = |names: &BTreeSet<String>| names.iter().cloned().collect::<Vec<_>>().join(", ");
        match &clusters.picked {
            _ if roots.is_empty() => {
                return Err("no app was found here; say where they are with [[source]] in plimsoll.toml".to_owned());
            }
            Some(picked) if homes.contains(picked) => roots.retain(|root| root.home == *picked),
            None if clusters.only.is_some() && homes.len() > 1 => {
                let homes = listed(&homes);
                return Err(format!(
                    "this repository serves several clusters ({homes}); pick one with --cluster NAME, or give each its --snapshot NAME=FILE"
                ));
            }
            _ => {}
        }
        let mut open = Vec::new();
        for root in roots {
            for side in Side::BOTH {
                open.extend(root.on(side).and_then(|definition| walk.add(&root.home, None, side, definition.clone())));
            }
            if let Some((fault, base)) = root.fault(&repo.top(Side::Head)).zip(root.on(Side::Base))
                && let Some(at) = walk.add(&root.home, None, Side::Head, base.clone())
                && let Some(head) = &mut walk.nodes[at].versions[Side::Head as usize]
            {
                head.fault = Some(fault);
            }
        }
        walk.run(open);
        let mut survey =
            Self { not_checked: unread::all(repo, &walk.nodes), nodes: Vec::new(), only: clusters.picked.clone() };
        if is_guessed {
            let reason =
                "none is defined, so they are guessed from its files; [[source]] in plimsoll.toml can say".to_owned();
            survey.not_checked.push(NotChecked { check: "which apps the repository deploys".to_owned(), reason });
        }
        survey.nodes = walk.nodes;
        let names: BTreeSet<_> =
            survey.nodes.iter().flat_map(|node| [node.home.clone(), node.cluster.clone()]).collect();
        let is_only_name =
            |name: &String| names.len() == 1 && names.contains(HOME) && clusters.picked.as_ref() == Some(name);
        if let Some(name) =
            clusters.named.keys().chain(&clusters.picked).find(|name| !names.contains(*name) && !is_only_name(name))
        {
            return Err(format!("no app goes to a cluster named {name:?}; the repository has {}", listed(&names)));
        }
        let used: BTreeSet<_> =
            survey.nodes.iter().filter(|node| !node.kind.only_lists()).map(|node| &node.cluster).collect();
        let usual = if used.len() == 1 { used.first().copied() } else { homes.first() };
        survey.only = survey.only.filter(|name| names.contains(name)).or(usual.cloned());
        Ok(survey)
    }

    pub fn clusters(&self) -> BTreeSet<&str> {
        self.nodes.iter().map(|node| node.cluster.as_str()).collect()
    }
}

impl Walk<'_> {
    fn context<'s>(&'s self, home: &'s str, side: Side, can_wait: bool) -> Context<'s> {
        let Self { repo, tools, .. } = self;
        let rendered = self.rendered[side as usize].get(home).unwrap_or(&self.nothing);
        let cluster = self.clusters.find(home).unwrap_or(&self.unknown);
        Context {
            repo,
            side,
            tools,
            cluster,
            home,
            rendered,
            loose: &self.loose,
            earlier_sources: &self.earlier_sources,
            can_wait,
        }
    }

    /// Gives the node if it has to be looked at, or looked at again.
    fn add(&mut self, home: &str, parent: Option<usize>, side: Side, definition: Document) -> Option<usize> {
        let key = ObjectKey::of(&definition.value);
        let kind = AppKind::of(&key)?;
        if side == Side::Base {
            self.earlier_sources.extend(apps::source_names(&definition.value).map(str::to_owned));
        }
        let above = parent.map(|parent| &self.nodes[parent]);
        // Flux runs where its objects are applied. Argo CD runs in one place, and reaches out.
        let home = above.filter(|_| key.group.ends_with("fluxcd.io")).map_or(home, |above| &above.cluster).to_owned();
        let depth = above.map_or(0, |above| above.depth + 1);
        let cluster = kind
            .destination(&definition.value)
            .map_or_else(|| home.clone(), |named| self.cluster_name(&home, side, named));
        let Some(&at) = self.index.get(&(home.clone(), key)) else {
            let mut versions = [None, None];
            versions[side as usize] = Some(Version::new(definition, parent, &cluster));
            self.index.insert((home.clone(), key), self.nodes.len());
            self.nodes.push(Node {
                key,
                kind,
                home,
                cluster,
                depth,
                versions,
                is_root: parent.is_none(),
                is_held_back: false,
            });
            return Some(self.nodes.len() - 1);
        };
        let is_cycle = std::iter::successors(parent, |node| self.nodes[*node].on(side)?.parent)
            .take(MOST_DEPTH + 1)
            .any(|node| node == at);
        let node = &mut self.nodes[at];
        let held = &mut node.versions[side as usize];
        let parent = if is_cycle { held.as_ref().and_then(|held| held.parent) } else { parent };
        match held {
            Some(held) if held.definition.value["spec"] == definition.value["spec"] => {
                held.parent = held.parent.or(parent);
                return None;
            }
            Some(held) if !node.is_root && (is_cycle || held.parent != parent) => return None,
            _ => *held = Some(Version::new(definition, parent, &cluster)),
        }
        node.cluster = node.latest().cluster.clone();
        Some(at)
    }

    /// Argo CD knows a cluster by its address and by its name.
    fn cluster_name(&self, home: &str, side: Side, named: &str) -> String {
        let secrets = if named.contains("://") {
            self.context(home, side, false).cluster_secrets("argocd").0
        } else {
            Vec::new()
        };
        let own = secrets.iter().find(|secret| secret_value(secret, "server").is_some_and(|server| server == named));
        own.and_then(|secret| secret_value(secret, "name"))
            .unwrap_or_else(|| named.trim_end_matches('/').trim_end_matches(":443").to_owned())
    }

    fn run(&mut self, mut open: Vec<usize>) {
        let mut waiting = BTreeMap::<usize, ObjectKey>::new();
        let mut forced = BTreeSet::new();
        // Definitions that keep rewriting each other end here.
        for _ in 0..4 * MOST_DEPTH {
            let mut can_wait = true;
            if open.is_empty() {
                let mut mentions: BTreeSet<_> = waiting.values().map(|key| vec![key.name.to_string()]).collect();
                for node in &self.nodes {
                    mentions.extend(neighbours::mentions(node, self.clusters.find(&node.cluster).is_some()));
                }
                let is_wanted = |at: &usize| {
                    !mentions.is_empty()
                        && self.nodes[*at].latest().rendering.is_none()
                        && !waiting.contains_key(at)
                        && neighbours::has_one(&self.nodes[*at], &mentions)
                };
                open = (0..self.nodes.len()).filter(is_wanted).filter(|at| forced.insert(*at)).collect();
            }
            if open.is_empty() {
                // A Kustomization may render what a HelmRelease waits for.
                let is_first = |at: &usize| self.nodes[*at].kind == AppKind::Kustomization;
                open = waiting.keys().copied().filter(|at| is_first(at) || !waiting.keys().any(is_first)).collect();
                can_wait = false;
            } else {
                open.extend(waiting.keys());
            }
            let level: BTreeSet<_> = std::mem::take(&mut open).into_iter().collect();
            if level.is_empty() {
                return;
            }
            let visited: Vec<_> =
                level.par_iter().map(|at| (*at, self.visit(&self.nodes[*at], can_wait, forced.contains(at)))).collect();
            let mut done = Vec::new();
            for (at, result) in visited {
                waiting.remove(&at);
                match result {
                    Ok(node) => {
                        self.nodes[at] = node;
                        done.push(at);
                    }
                    Err(key) => drop(waiting.insert(at, key)),
                }
            }
            let made = done.iter().flat_map(|at| self.take_in(*at)).collect();
            open = made;
            let is_found = |key: &ObjectKey| {
                self.rendered.iter().flat_map(BTreeMap::values).any(|objects| objects.contains_key(key))
            };
            open.extend(waiting.iter().filter(|(_, key)| !done.is_empty() && is_found(key)).map(|(at, _)| *at));
        }
        for at in open.into_iter().chain(waiting.into_keys()) {
            self.nodes[at]
                .versions
                .iter_mut()
                .flatten()
                .for_each(|version| version.recipe = Err(unknown("its definition does not settle")));
        }
    }

    /// The node with its recipes and renderings, or what it waits for.
    fn visit(&self, node: &Node, can_wait: bool, is_forced: bool) -> Result<Node, ObjectKey> {
        let mut node =
            Node { home: node.home.clone(), cluster: node.cluster.clone(), versions: node.versions.clone(), ..*node };
        for (side, version) in Side::BOTH.into_iter().zip(&mut node.versions) {
            let Some(version) = version else { continue };
            let context = self.context(&node.home, side, can_wait);
            version.recipe = if let Some(fault) = &version.fault {
                Err(fault.clone())
            } else if node.depth > MOST_DEPTH || self.nodes.len() > MOST_APPS {
                Err(unknown(format!("apps are followed only {MOST_DEPTH} deep, and up to {MOST_APPS} of them")))
            } else {
                apps::recipe(&context, node.kind, &version.definition.value)
            };
            match version.recipe {
                Err(Failure::Waits(key)) => return Err(key),
                Err(_) => version.files = apps::own_files(&context, &version.definition.value),
                Ok(_) => {}
            }
        }
        hold_back(&mut node);
        let cluster = self.clusters.find(&node.cluster);
        // helmfile leaves hand edits alone, and only a rendering shows them.
        let may_drift = cluster.is_some() && node.kind == AppKind::Release && node.depth > 0;
        let is_affected = node.is_affected();
        if !(is_affected || is_forced || may_drift || self.renders_all || node.latest().may_lead_here(&self.scanner)) {
            return Ok(node);
        }
        let capabilities = &cluster.unwrap_or(&self.unknown).capabilities;
        let is_upgrade = node.on(Side::Base).is_some();
        let render = |side| {
            Some(
                render::render(self.tools, node.on(side)?.recipe.as_ref().ok()?, capabilities, is_upgrade)
                    .map(Arc::new),
            )
        };
        let is_same = node.both().is_some_and(|(base, head)| base.recipe == head.recipe);
        let (base, head) = rayon::join(|| (!is_same).then(|| render(Side::Base)).flatten(), || render(Side::Head));
        for (version, rendering) in node.versions.iter_mut().zip([if is_same { head.clone() } else { base }, head]) {
            version.iter_mut().for_each(|version| version.rendering.clone_from(&rendering));
        }
        Ok(node)
    }

    /// Notes what a node has rendered, and gives the apps among that.
    fn take_in(&mut self, at: usize) -> Vec<usize> {
        let node = &self.nodes[at];
        let (home, cluster, kind) = (node.home.clone(), node.cluster.clone(), node.kind);
        let mut found = Vec::new();
        for side in Side::BOTH {
            // A side that does not render says nothing of the apps below, so those stay as on the other.
            let other = || node.versions.iter().flatten().find(|version| version.rendered().is_some());
            let version =
                node.on(side).and_then(|version| if version.failure().is_some() { other() } else { Some(version) });
            let Some((version, rendering)) = version.and_then(|version| Some((version, version.rendered()?))) else {
                continue;
            };
            for document in &rendering.documents {
                let key = ObjectKey::of(&document.value);
                let is_app = AppKind::of(&key).is_some_and(|inner| inner.is_own() == (kind == AppKind::Helmfile));
                let is_setting =
                    ["ConfigMap", "Secret"].iter().chain(&SOURCE_KINDS).any(|kind| key.qualified_kind() == *kind);
                if is_app || is_setting {
                    let mut document = document.clone();
                    if key.namespace.is_empty() {
                        map_at(&mut document.value, &["metadata"])
                            .insert("namespace".to_owned(), kind.namespace(&version.definition.value).into());
                    }
                    found.push((side, is_app, document));
                }
            }
        }
        let mut opened = Vec::new();
        for (side, is_app, document) in found {
            if is_app {
                opened.extend(self.add(&home, Some(at), side, document));
            } else {
                self.rendered[side as usize]
                    .entry(cluster.clone())
                    .or_default()
                    .insert(ObjectKey::of(&document.value), document.value);
            }
        }
        opened
    }
}

/// Flux packs a chart from Git again only when its version changes, unless it is told to follow the revision.
fn hold_back(node: &mut Node) {
    let [Some(base), Some(head)] = &mut node.versions else { return };
    let spec = &head.definition.value["spec"]["chart"]["spec"];
    if node.kind != AppKind::HelmRelease
        || !spec.is_object()
        || spec["reconcileStrategy"] == "Revision"
        || base.definition.value["spec"]["chart"]["spec"] != *spec
    {
        return;
    }
    let (Ok(old), Ok(new)) = (&base.recipe, &mut head.recipe) else { return };
    let (Some(old), [crate::recipe::Job::Helm(new)]) = (old.helm(), &mut new.jobs[..]) else { return };
    let version = |chart: &Chart| match chart {
        Chart::Local { folder, .. } => render::charts::about(folder).ok().map(|about| about["version"].clone()),
        Chart::Remote(_) => None,
    };
    if old.chart != new.chart && version(&old.chart).is_some() && version(&old.chart) == version(&new.chart) {
        new.chart = old.chart.clone();
        node.is_held_back = true;
    }
}
