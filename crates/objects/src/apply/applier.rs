//! The tools that apply objects, as values: all in which one differs from another when it writes.

use serde_json::Value;

use super::json::{is_marked, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Applier {
    /// Its name in `managedFields`.
    pub manager: &'static str,
    pub merge: Merge,
    /// Unknown fields are refused, not dropped.
    pub strict: bool,
    pub prune: Prune,
    pub absorb: Absorb,
}

/// The other managers whose fields it takes for its own when it applies on the server's side, so that those which it
/// does not state are removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absorb {
    Nothing,
    /// Whoever applied from the client's side.
    ClientSide,
    /// Any of kubectl's commands.
    Kubectl,
}

/// How a manifest meets the live object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Merge {
    /// A three-way patch from the last-applied annotation.
    Kubectl,
    /// A three-way patch from the last manifest; for a custom kind, a two-way one.
    HelmClientSide,
    ServerSide {
        force: bool,
    },
    Replace,
}

/// What becomes of an object that it applied before and is no longer given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prune {
    Never,
    Always,
    /// The annotation may hold a list, with commas.
    UnlessAnnotated {
        key: &'static str,
        value: &'static str,
    },
    /// By any of these labels or annotations.
    UnlessMarked(&'static [(&'static str, &'static str)]),
}

impl Applier {
    pub const KUBECTL: Self = Self {
        manager: "kubectl-client-side-apply",
        merge: Merge::Kubectl,
        strict: true,
        prune: Prune::Never,
        absorb: Absorb::Nothing,
    };
    pub const KUBECTL_SERVER_SIDE: Self = Self {
        manager: "kubectl",
        merge: Merge::ServerSide { force: false },
        absorb: Absorb::ClientSide,
        ..Self::KUBECTL
    };

    /// Helm 3, and Helm 4 on a release that is applied from the client's side.
    pub const HELM: Self = Self {
        manager: "helm",
        merge: Merge::HelmClientSide,
        strict: false,
        prune: Prune::UnlessAnnotated { key: "helm.sh/resource-policy", value: "keep" },
        absorb: Absorb::Nothing,
    };

    pub const HELM_SERVER_SIDE: Self = Self { merge: Merge::ServerSide { force: false }, strict: true, ..Self::HELM };
    pub const ARGO: Self = Self {
        manager: "argocd-controller",
        merge: Merge::Kubectl,
        strict: false,
        prune: Prune::UnlessAnnotated { key: "argocd.argoproj.io/sync-options", value: "Prune=false" },
        absorb: Absorb::ClientSide,
    };
    pub const ARGO_SERVER_SIDE: Self = Self { merge: Merge::ServerSide { force: true }, strict: true, ..Self::ARGO };
    pub const FLUX: Self = Self {
        manager: "kustomize-controller",
        merge: Merge::ServerSide { force: true },
        strict: true,
        prune: Prune::UnlessMarked(&[
            ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
            ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
            ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
        ]),
        absorb: Absorb::Kubectl,
    };

    /// Whether it deletes this object once it is no longer given it.
    pub fn prunes(&self, object: &Value) -> bool {
        match self.prune {
            Prune::Never => false,
            Prune::Always => true,
            Prune::UnlessAnnotated { key, value } => {
                !text(&object["metadata"]["annotations"][key]).split(',').any(|word| word.trim() == value)
            }
            Prune::UnlessMarked(marks) => !marks.iter().any(|(key, value)| is_marked(object, key, value)),
        }
    }
}
