//! One app, before and after the merge.

use std::sync::Arc;

use objects::{Document, ObjectKey};

use super::scanner::Scanner;
use crate::apps::AppKind;
use crate::failure::{Failure, Result};
use crate::recipe::{Chart, Job, Recipe, Values};
use crate::render::Rendering;
use crate::repo::{Place, Side};

pub struct Node {
    pub key: ObjectKey,
    pub kind: AppKind,
    /// The cluster where its tool runs, and the one that it deploys to.
    pub home: String,
    pub cluster: String,
    pub depth: usize,
    /// By [`Side`].
    pub versions: [Option<Version>; 2],
    /// A root, until another app renders its definition.
    pub is_root: bool,
    /// It is a chart in Git that Flux does not pack again, though its files have changed.
    pub is_held_back: bool,
}

#[derive(Clone)]
pub struct Version {
    pub definition: Document,
    pub parent: Option<usize>,
    /// The one that it deploys to.
    pub cluster: String,
    /// What is wrong with its file. The definition is then the base's.
    pub fault: Option<Failure>,
    pub recipe: Result<Recipe>,
    /// What it is about, if it has no recipe.
    pub files: Vec<Place>,
    /// `None` where the merge cannot affect it.
    pub rendering: Option<Result<Arc<Rendering>>>,
}

impl Version {
    pub fn new(definition: Document, parent: Option<usize>, cluster: &str) -> Self {
        let cluster = cluster.to_owned();
        Self {
            definition,
            parent,
            cluster,
            fault: None,
            recipe: Ok(Recipe::default()),
            files: Vec::new(),
            rendering: None,
        }
    }

    pub fn rendered(&self) -> Option<&Rendering> {
        self.rendering.as_ref()?.as_deref().ok()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.recipe.as_ref().err().or(self.rendering.as_ref().and_then(|rendering| rendering.as_ref().err()))
    }

    pub fn inputs(&self) -> Vec<&Place> {
        self.recipe.as_ref().map_or_else(|_| self.files.iter().collect(), Recipe::files)
    }

    /// Whether it may define apps that read this repository, told without rendering it.
    pub fn may_lead_here(&self, scanner: &Scanner) -> bool {
        let Ok(recipe) = &self.recipe else { return false };
        let is_manifest = |file: &&Place| !file.path.ends_with(".md") && !file.path.contains("/crds/");
        let mut signs: Vec<_> = recipe.files().into_iter().filter(is_manifest).map(|file| scanner.file(file)).collect();
        let mut is_remote = false;
        for job in &recipe.jobs {
            match job {
                Job::Given(_) | Job::Helmfile { .. } => return true,
                Job::Helm(helm) => {
                    is_remote |= matches!(helm.chart, Chart::Remote(_));
                    let texts = helm
                        .values
                        .iter()
                        .filter_map(|values| if let Values::Text(text) = values { Some(text) } else { None });
                    signs.extend(texts.chain(&helm.flags).map(|text| scanner.text(text)));
                }
                Job::Kustomize(job) => {
                    signs.extend(job.edited.as_ref().map(|edited| scanner.text(&edited.to_string())))
                }
                Job::Manifests(_) => {}
            }
        }
        let has_applications = signs.iter().any(|signs| signs.application || (is_remote && signs.repo_url));
        let names_repository = recipe.variables.is_some() || signs.iter().any(|signs| signs.repository);
        signs.iter().any(|signs| signs.other_app) || (has_applications && names_repository)
    }
}

impl Node {
    pub fn on(&self, side: Side) -> Option<&Version> {
        self.versions[side as usize].as_ref()
    }

    pub fn latest(&self) -> &Version {
        self.versions.iter().rev().flatten().next().expect("a node is made with a version")
    }

    pub fn both(&self) -> Option<(&Version, &Version)> {
        self.on(Side::Base).zip(self.on(Side::Head))
    }

    /// The cluster that it deploys to at the base, if the merge sends it to another.
    pub fn moves_from(&self) -> Option<&str> {
        let (base, head) = self.both()?;
        let [old, new] = [base, head].map(|version| version.cluster.as_str());
        // An address and a name may be one cluster's.
        let are_comparable = old.contains("://") == new.contains("://") || old == self.home || new == self.home;
        (old != new && are_comparable).then_some(old)
    }

    /// Whether it is applied in another way afterwards, or by another parent.
    pub fn is_redefined(&self) -> bool {
        self.both().is_none_or(|(base, head)| {
            let [old, new] = [base, head].map(|version| &version.definition.value);
            AppKind::policy(old) != AppKind::policy(new) || base.parent != head.parent || self.is_held_back
        })
    }

    pub fn is_affected(&self) -> bool {
        self.is_redefined()
            || self.both().is_some_and(|(base, head)| base.recipe != head.recipe || base.files != head.files)
    }

    /// Whether merging gives its tool something to do, as far as can be told.
    pub fn differs(&self) -> bool {
        match self.both().and_then(|(base, head)| base.rendered().zip(head.rendered())) {
            Some((base, head)) => self.is_redefined() || (self.is_affected() && head.differs_from(base)),
            None if self.both().is_some_and(|(base, head)| {
                base.recipe.is_err() && base.files == head.files && base.recipe == head.recipe
            }) =>
            {
                self.both().is_some_and(|(base, head)| base.definition.value["spec"] != head.definition.value["spec"])
            }
            None => self.is_affected(),
        }
    }
}
