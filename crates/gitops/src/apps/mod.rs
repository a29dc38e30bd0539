//! From the object that defines an app to its recipe, by each tool's rules.

pub mod application;
pub mod application_set;
mod context;
mod flux_source;
mod helm_release;
mod interpolate;
mod kind;
mod kustomization;
mod plain;

pub use context::{Context, Loose, secret_value};
pub use flux_source::source_names;
pub use kind::{AppKind, release_name};
use serde_json::Value;

use crate::failure::Result;
use crate::recipe::Recipe;

pub fn recipe(context: &Context<'_>, kind: AppKind, definition: &Value) -> Result<Recipe> {
    let read = match kind {
        AppKind::Application => application::recipe,
        AppKind::ApplicationSet => application_set::recipe,
        AppKind::Kustomization => kustomization::recipe,
        AppKind::HelmRelease => helm_release::recipe,
        AppKind::Helmfile => plain::helmfile,
        AppKind::Release => plain::release,
        AppKind::Manifests => plain::manifests,
    };
    read(context, definition)
}

/// The files that an app is about, for when it has no recipe to say.
pub fn own_files(context: &Context<'_>, definition: &Value) -> Vec<crate::repo::Place> {
    let spec = &definition["spec"];
    let of_sources = application::sources(definition).iter().filter(|source| {
        context.repo.is_own(objects::apply::json::text(&source["repoURL"]), objects::apply::json::text(&source["path"]))
    });
    let paths =
        of_sources.chain([spec, &spec["chart"]]).map(|holder| &holder["path"]).chain([&spec["chart"]["spec"]["chart"]]);
    paths.filter_map(|path| context.top().join(path.as_str()?).ok()).flat_map(|place| place.files()).collect()
}
