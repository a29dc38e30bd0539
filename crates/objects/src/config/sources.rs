//! `[[source]]`: where `review` starts, for a repository whose files do not say.

use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Argocd,
    Flux,
    Helmfile,
    Helm,
    Kubectl,
}

impl Tool {
    pub const ALL: [Self; 5] = [Self::Argocd, Self::Flux, Self::Helmfile, Self::Helm, Self::Kubectl];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Argocd => "argocd",
            Self::Flux => "flux",
            Self::Helmfile => "helmfile",
            Self::Helm => "helm",
            Self::Kubectl => "kubectl",
        }
    }
}

/// Paths start at the folder of the settings file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Source {
    /// A chart, a kustomization, a folder or a file of manifests, or a helmfile.
    pub path: Option<String>,
    /// In place of a path: a chart in `repo`, or an `oci://` address.
    pub chart: Option<String>,
    pub repo: Option<String>,
    pub version: Option<String>,
    /// What applies it. Without one, the path says.
    pub tool: Option<Tool>,
    #[serde(alias = "release")]
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub values: Vec<String>,
    /// As helm's `--set`.
    pub set: Vec<String>,
    /// helmfile's.
    pub environment: Option<String>,
    pub cluster: Option<String>,
    pub wait: bool,
    pub prune: bool,
    pub server_side: bool,
}
