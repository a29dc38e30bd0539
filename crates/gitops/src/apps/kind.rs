//! The kinds of object that define an app.

use objects::ObjectKey;
use objects::apply::json::text;
use objects::config::Tool;
use objects::tracking::{APPLICATION, APPLICATION_SET, HELM_RELEASE, KUSTOMIZATION};
use serde_json::Value;

use crate::values::{digest, given};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AppKind {
    Application,
    ApplicationSet,
    Kustomization,
    HelmRelease,
    /// plimsoll's own, which stand in no cluster: a helmfile, a release of helm's or helmfile's, and what kubectl applies.
    Helmfile,
    Release,
    Manifests,
}

impl AppKind {
    pub fn of(key: &ObjectKey) -> Option<Self> {
        Some(match key.qualified_kind().as_str() {
            APPLICATION => Self::Application,
            APPLICATION_SET => Self::ApplicationSet,
            KUSTOMIZATION => Self::Kustomization,
            HELM_RELEASE => Self::HelmRelease,
            "Helmfile.plimsoll.dev" => Self::Helmfile,
            "Release.plimsoll.dev" => Self::Release,
            "Manifests.plimsoll.dev" => Self::Manifests,
            _ => return None,
        })
    }

    pub fn is_own(self) -> bool {
        matches!(self, Self::Helmfile | Self::Release | Self::Manifests)
    }

    /// Whether all that it renders are apps, which it does not apply.
    pub fn only_lists(self) -> bool {
        matches!(self, Self::ApplicationSet | Self::Helmfile)
    }

    pub fn tool(self, definition: &Value) -> Tool {
        match self {
            Self::Application | Self::ApplicationSet => Tool::Argocd,
            Self::Kustomization | Self::HelmRelease => Tool::Flux,
            Self::Release if definition["spec"]["tool"] == "helm" => Tool::Helm,
            Self::Helmfile | Self::Release => Tool::Helmfile,
            Self::Manifests => Tool::Kubectl,
        }
    }

    /// Where its objects go if they name no namespace.
    pub fn namespace(self, definition: &Value) -> &str {
        let (spec, own) = (&definition["spec"], given(&definition["metadata"]["namespace"]));
        match self {
            Self::Application => given(&spec["destination"]["namespace"]),
            Self::Kustomization => given(&spec["targetNamespace"]),
            Self::HelmRelease => given(&spec["targetNamespace"]).or(own),
            _ => own,
        }
        .unwrap_or("default")
    }

    /// The cluster that it deploys to, if it names one.
    pub fn destination(self, definition: &Value) -> Option<&str> {
        let spec = &definition["spec"];
        match self {
            Self::Application => {
                let named = given(&spec["destination"]["name"]).or(given(&spec["destination"]["server"]));
                named.filter(|name| *name != crate::HOME && !name.starts_with("https://kubernetes.default.svc"))
            }
            Self::Kustomization | Self::HelmRelease => {
                ["secretRef", "configMapRef"].iter().find_map(|by| given(&spec["kubeConfig"][by]["name"]))
            }
            Self::Release => given(&spec["cluster"]),
            _ => None,
        }
    }

    /// What bears on how its objects are applied, and not on what they are.
    pub fn policy(definition: &Value) -> [&Value; 14] {
        [
            "syncPolicy",
            "destination",
            "ignoreDifferences",
            "prune",
            "force",
            "suspend",
            "releaseName",
            "targetNamespace",
            "storageNamespace",
            "decryption",
            "installed",
            "serverSide",
            "kubeConfig",
            "dependsOn",
        ]
        .map(|key| &definition["spec"][key])
    }
}

/// The name that helm knows a HelmRelease or a Release by.
pub fn release_name(definition: &Value) -> String {
    const LONGEST: usize = 53;
    let (spec, own) = (&definition["spec"], text(&definition["metadata"]["name"]));
    let composed =
        || given(&spec["targetNamespace"]).map_or_else(|| own.to_owned(), |namespace| format!("{namespace}-{own}"));
    let name = given(&spec["releaseName"]).map_or_else(composed, str::to_owned);
    if name.len() <= LONGEST {
        name
    } else {
        format!("{}-{}", name.chars().take(40).collect::<String>(), digest(&name, 12))
    }
}
