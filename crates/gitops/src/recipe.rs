//! All that an app's rendering depends on, as data. An app whose two recipes are equal is not affected by the merge.

use std::collections::BTreeMap;

use objects::change::NotChecked;
use serde_json::Value;

use crate::repo::Place;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recipe {
    pub jobs: Vec<Job>,
    /// Kustomizations that are run in turn on what the jobs give.
    pub post_renderers: Vec<Value>,
    pub variables: Option<Variables>,
    /// `labels` and `annotations` for every object.
    pub metadata: Value,
    pub caveats: Vec<NotChecked>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Job {
    Helm(Box<Helm>),
    Kustomize(Kustomize),
    Manifests(Vec<Place>),
    /// What an ApplicationSet generates.
    Given(Vec<Value>),
    Helmfile {
        file: Place,
        environment: Option<String>,
        files: Vec<Place>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Helm {
    pub chart: Chart,
    pub release: String,
    pub namespace: String,
    /// The weakest first.
    pub values: Vec<Values>,
    /// Such as `--set=a=b`. None of them names a file.
    pub flags: Vec<String>,
    pub set_files: Vec<(String, Place)>,
    /// Whether helm itself applies it, so that `lookup` works and an upgrade differs from an install.
    pub is_release: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Chart {
    /// With the files of the charts that it takes from elsewhere in the repository.
    Local {
        folder: Place,
        files: Vec<Place>,
    },
    Remote(Remote),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remote {
    /// Empty if the name says: `oci://…`, or `ALIAS/NAME` for one of the user's repositories.
    pub repo: String,
    pub name: String,
    /// May be a range, or empty.
    pub version: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Values {
    File(Place),
    Text(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Kustomize {
    pub folder: Place,
    /// To take the place of the folder's own.
    pub edited: Option<Value>,
    pub files: Vec<Place>,
    /// It reads a file that is not under the kustomization that names it.
    pub is_unrestricted: bool,
    pub uses_helm: bool,
    pub is_remote: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Variables {
    pub values: BTreeMap<String, String>,
    pub unset: Unset,
}

/// What a variable that has no value and no default comes to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Unset {
    #[default]
    Fails,
    Blank,
    /// It may be in a ConfigMap or Secret that was not read.
    Hidden,
}

impl Recipe {
    pub fn of(job: Job) -> Self {
        Self { jobs: vec![job], ..Self::default() }
    }

    pub fn skip(&mut self, check: impl Into<String>, reason: impl Into<String>) {
        self.caveats.push(NotChecked { check: check.into(), reason: reason.into() });
    }

    /// The repository's files that it reads, those most likely to decide a value first.
    pub fn files(&self) -> Vec<&Place> {
        let mut all = Vec::new();
        for job in &self.jobs {
            match job {
                Job::Helm(helm) => {
                    all.extend(
                        helm.values
                            .iter()
                            .rev()
                            .filter_map(|values| if let Values::File(file) = values { Some(file) } else { None }),
                    );
                    all.extend(helm.set_files.iter().map(|(_, file)| file));
                    if let Chart::Local { files, .. } = &helm.chart {
                        all.extend(files);
                    }
                }
                Job::Kustomize(Kustomize { files, .. }) | Job::Manifests(files) | Job::Helmfile { files, .. } => {
                    all.extend(files)
                }
                Job::Given(_) => {}
            }
        }
        all
    }

    /// Less the values files that only lie in a chart's folder, such as another environment's.
    pub fn deciding_files(&self) -> Vec<&Place> {
        let mut all = self.files();
        let lies_in_chart = |file: &Place| {
            file.folder().file("Chart.yaml").is_some()
                && file.name().starts_with("values")
                && file.name() != "values.yaml"
        };
        let is_given = |file: &Place| {
            self.jobs
                .iter()
                .any(|job| matches!(job, Job::Helm(helm) if helm.values.contains(&Values::File(file.clone()))))
        };
        all.retain(|file| !(lies_in_chart(file) || file.path.contains("/ci/")) || is_given(file));
        all
    }

    /// Its chart, if it is one release.
    pub fn helm(&self) -> Option<&Helm> {
        if let [Job::Helm(helm)] = &self.jobs[..] { Some(helm) } else { None }
    }
}
