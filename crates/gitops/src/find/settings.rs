//! Apps from `[[source]]`.

use objects::Document;
use objects::config::{Config, Source, Tool};
use serde_json::{Value, json};

use super::root::{Root, document};
use crate::HOME;
use crate::repo::{OWN, Place, Repository, Side};

pub const HELMFILES: [&str; 4] = ["helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.yml", "helmfile.d"];

#[derive(Default)]
pub struct Settings {
    pub sources: Vec<Source>,
    /// Where their paths start, from the top of the repository.
    pub folder: String,
    /// The file that they are from, if it is in the repository.
    pub file: Option<String>,
    /// helmfile's, where a source names none.
    pub environment: Option<String>,
    /// Where the objects of helm and kubectl go, if nothing else says.
    pub namespace: String,
}

impl Settings {
    pub(super) fn roots(&self, repo: &Repository, sources: &[Source]) -> Result<Vec<Root>, String> {
        let earlier = self
            .file
            .as_ref()
            .and_then(|file| Config::decode(file, &repo.top(Side::Base).file(file)?.read().ok()?).ok());
        let earlier = earlier.map(|config| config.sources).unwrap_or_default();
        let mut roots = Vec::new();
        for (at, source) in sources.iter().enumerate() {
            let fail = |why: String| {
                format!("{}: [[source]] number {}: {why}", self.file.as_deref().unwrap_or("the settings"), at + 1)
            };
            let is_same = |other: &&Source| {
                (&other.cluster, &other.namespace, &other.name) == (&source.cluster, &source.namespace, &source.name)
                    && (source.name.is_some() || (&other.path, &other.chart) == (&source.path, &source.chart))
            };
            let was = earlier.iter().find(is_same);
            let (head, exists) = self.define(repo, source, Side::Head).map_err(fail)?;
            let base = self.define(repo, was.unwrap_or(source), Side::Base).ok();
            // A source that is new in settings which had others is a new app. If it had none, it was only not described.
            let base = base.filter(|(_, existed)| {
                *existed && (was.is_some() || earlier.is_empty() || source.path.is_some() && source.name.is_none())
            });
            if !exists && base.is_none() {
                return Err(fail(format!(
                    "there is no {} in the repository",
                    source.path.as_deref().unwrap_or_default()
                )));
            }
            let home = source.cluster.clone().unwrap_or_else(|| HOME.to_owned());
            roots.push(Root { home, definitions: [base.map(|(base, _)| base), Some(head)] });
        }
        Ok(roots)
    }

    /// With whether its path exists on that side.
    fn define(&self, repo: &Repository, source: &Source, side: Side) -> Result<(Document, bool), String> {
        let locate = |side, path: &str| {
            repo.top(side).join(&self.folder).and_then(|folder| folder.join(path)).map_err(|why| why.reason())
        };
        let values =
            source.values.iter().map(|file| Ok(locate(side, file)?.path)).collect::<Result<Vec<_>, String>>()?;
        let (place, last) = match (&source.path, &source.chart) {
            (Some(path), None) => (Some(locate(side, path)?), locate(side, path)?.name().to_owned()),
            (None, Some(chart)) => (None, chart.rsplit('/').next().unwrap_or_default().to_owned()),
            _ => return Err("it needs either a path or a chart".to_owned()),
        };
        // What is deleted is still of the sort that it was.
        let present =
            Side::BOTH.iter().rev().filter_map(|side| locate(*side, source.path.as_ref()?).ok()).find(Place::exists);
        let is_chart =
            present.as_ref().is_none_or(|place| place.file("Chart.yaml").is_some() || place.path.ends_with(".tgz"));
        let helmfile = present.as_ref().and_then(|place| {
            HELMFILES
                .iter()
                .filter_map(|name| place.join(name).ok())
                .find(Place::exists)
                .or(place.name().contains("helmfile").then(|| place.clone()))
        });
        let usual = if is_chart {
            Tool::Helm
        } else if helmfile.is_some() {
            Tool::Helmfile
        } else {
            Tool::Kubectl
        };
        let name = source.name.clone().unwrap_or(if last.is_empty() { "root".to_owned() } else { last });
        let namespace = source.namespace.as_deref().unwrap_or(&self.namespace);
        let path = place.as_ref().map(|place| place.path.as_str());
        let own = |kind, spec| document("plimsoll.dev/v1", kind, namespace, &name, spec);
        let definition = match source.tool.unwrap_or(usual) {
            Tool::Helm => {
                let chart = path.map_or_else(
                    || json!({"name": source.chart, "repo": source.repo, "version": source.version}),
                    |path| json!({"path": path}),
                );
                let flags = Value::from_iter(source.set.iter().map(|assignment| format!("--set={assignment}")));
                own(
                    "Release",
                    json!({"tool": "helm", "chart": chart, "values": values, "flags": flags, "wait": source.wait, "createNamespace": true}),
                )
            }
            Tool::Helmfile => {
                let path = helmfile.as_ref().map(|file| file.path.as_str()).or(path);
                own(
                    "Helmfile",
                    json!({"path": path, "environment": source.environment.as_ref().or(self.environment.as_ref())}),
                )
            }
            Tool::Kubectl => {
                own("Manifests", json!({"path": path, "prune": source.prune, "serverSide": source.server_side}))
            }
            Tool::Flux => {
                let spec = json!({"path": path, "prune": true, "wait": source.wait, "sourceRef": {"kind": "GitRepository", "name": OWN}, "targetNamespace": source.namespace});
                document("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", &name, spec)
            }
            Tool::Argocd => {
                let mut from = json!({"repoURL": OWN, "path": path});
                if is_chart {
                    let parameter = |assignment: &String| {
                        assignment.split_once('=').map(|(name, value)| json!({"name": name, "value": value}))
                    };
                    let files = Value::from_iter(values.iter().map(|file| format!("$top/{file}")));
                    from["helm"] = json!({"valueFiles": files, "parameters": Value::from_iter(source.set.iter().filter_map(parameter))});
                }
                if path.is_none() {
                    crate::values::overlay(
                        &mut from,
                        &json!({"repoURL": source.repo, "chart": source.chart, "targetRevision": source.version}),
                    );
                }
                let options = Vec::from_iter(source.server_side.then_some("ServerSideApply=true"));
                let spec = json!({
                    "sources": [from, {"repoURL": OWN, "ref": "top"}],
                    "destination": {"namespace": source.namespace.as_deref().unwrap_or("argocd")},
                    "syncPolicy": {"automated": {"prune": true}, "syncOptions": options},
                });
                document("argoproj.io/v1alpha1", "Application", "argocd", &name, spec)
            }
        };
        Ok((definition, place.is_none_or(|place| place.exists())))
    }
}
