//! Which tool looks after a live object, by the marks that each leaves on what it applies.

use std::fmt;

use serde_json::Value;

use crate::ObjectKey;
pub use crate::api::ARGO_ANNOTATION;
use crate::api::Meta;

pub const APPLICATION: &str = "Application.argoproj.io";
pub const APPLICATION_SET: &str = "ApplicationSet.argoproj.io";
pub const KUSTOMIZATION: &str = "Kustomization.kustomize.toolkit.fluxcd.io";
pub const HELM_RELEASE: &str = "HelmRelease.helm.toolkit.fluxcd.io";
/// The kinds that stand for the objects of a chart or a folder.
pub const APP_KINDS: [&str; 4] = [APPLICATION, APPLICATION_SET, KUSTOMIZATION, HELM_RELEASE];
/// Where Flux's apps take their files from.
pub const SOURCE_KINDS: [&str; 5] = [
    "GitRepository.source.toolkit.fluxcd.io",
    "HelmRepository.source.toolkit.fluxcd.io",
    "OCIRepository.source.toolkit.fluxcd.io",
    "HelmChart.source.toolkit.fluxcd.io",
    "ArtifactGenerator.source.extensions.fluxcd.io",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tracker {
    /// An Application's name, after `NAMESPACE_` if it is outside Argo CD's own.
    Argo(String),
    /// A Kustomization or a HelmRelease.
    Flux(ObjectKey),
    Helm {
        namespace: String,
        name: String,
    },
}

impl Tracker {
    pub fn of_object(object: &Value) -> Option<Self> {
        let metadata = &object["metadata"];
        Self::of(
            &ObjectKey::of(object),
            |key| metadata["labels"][key].as_str(),
            |key| metadata["annotations"][key].as_str(),
        )
    }

    pub fn of_stored(key: &ObjectKey, metadata: &Meta) -> Option<Self> {
        let label = |key: &str| Some(metadata.labels.find(key)?.as_str());
        Self::of(key, label, |key| Some(metadata.annotations.find(key)?.as_str()))
    }

    fn of<'a>(
        key: &ObjectKey,
        label: impl Fn(&str) -> Option<&'a str>,
        annotation: impl Fn(&str) -> Option<&'a str>,
    ) -> Option<Self> {
        // Controllers copy annotations to what they make, so the id has to name the object itself.
        let argo = || {
            let (app, object) = annotation(ARGO_ANNOTATION)?.split_once(':')?;
            let is_own = object.starts_with(&format!("{}/{}:", key.group, key.kind))
                && object.ends_with(&format!("/{}", key.name));
            is_own.then(|| Self::Argo(app.to_owned()))
        };
        let flux = |kind: &str| {
            let (_, group) = kind.split_once('.')?;
            let [namespace, name] = ["namespace", "name"].map(|part| label(&format!("{group}/{part}")));
            Some(Self::Flux(ObjectKey::new(kind, namespace?, name?)))
        };
        let helm = || {
            let [namespace, name] =
                ["namespace", "name"].map(|part| annotation(&format!("meta.helm.sh/release-{part}")));
            Some(Self::Helm { namespace: namespace.unwrap_or_default().to_owned(), name: name?.to_owned() })
        };
        let by_label = || Some(Self::Argo(label("argocd.argoproj.io/instance")?.to_owned()));
        argo().or_else(|| flux(HELM_RELEASE)).or_else(|| flux(KUSTOMIZATION)).or_else(by_label).or_else(helm)
    }

    /// Whether it is this Application, Kustomization or HelmRelease.
    pub fn is(&self, app: &ObjectKey) -> bool {
        match self {
            Self::Argo(name) => {
                app.qualified_kind() == APPLICATION
                    && (app.name == *name || *name == format!("{}_{}", app.namespace, app.name))
            }
            Self::Flux(key) => key == app,
            Self::Helm { .. } => false,
        }
    }

    /// Whether it puts back what Git says, whatever anyone else writes.
    pub fn follows_git(&self) -> bool {
        !matches!(self, Self::Helm { .. })
    }
}

impl fmt::Display for Tracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argo(name) => write!(f, "the Argo CD application {name}"),
            Self::Flux(key) => write!(f, "the Flux {} {}/{}", key.kind, key.namespace, key.name),
            Self::Helm { name, .. } => write!(f, "the Helm release {name}"),
        }
    }
}
