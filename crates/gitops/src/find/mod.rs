//! The apps that a review starts from.

mod files;
mod guess;
mod root;
mod settings;

use objects::config::Source;
pub use root::Root;
pub use settings::Settings;

use crate::apps::Context;
use crate::cluster::Clusters;
use crate::repo::Side;

/// With whether they are only guessed. `contexts` are those of the two sides, with nothing rendered yet.
pub fn roots(
    settings: &Settings,
    clusters: &Clusters,
    contexts: &[Context<'_>; 2],
) -> Result<(Vec<Root>, bool), String> {
    let repo = contexts[0].repo;
    if !settings.sources.is_empty() {
        return Ok((settings.roots(repo, &settings.sources)?, false));
    }
    let mut in_files = files::in_files(contexts);
    let in_cluster: Vec<_> =
        clusters.all().flat_map(|(home, cluster)| files::in_cluster(home, cluster, repo, &in_files)).collect();
    if !in_cluster.is_empty() {
        return Ok((in_cluster, false));
    }
    let from_top = Settings {
        environment: settings.environment.clone(),
        namespace: settings.namespace.clone(),
        ..Settings::default()
    };
    let helmfiles =
        settings::HELMFILES.iter().flat_map(|name| [format!("{}/{name}", settings.folder), format!("/{name}")]);
    let helmfile = helmfiles
        .filter_map(|path| repo.top(Side::Head).join(path.trim_start_matches('/')).ok())
        .find(|place| place.exists());
    let helmfile = helmfile.or_else(|| {
        let all = repo.top(Side::Head).files().into_iter().filter(|file| settings::HELMFILES.contains(&file.name()));
        all.min_by_key(|file| file.path.matches('/').count())
    });
    in_files.extend(
        from_top
            .roots(repo, &Vec::from_iter(helmfile.map(|file| Source { path: Some(file.path), ..Source::default() })))?,
    );
    if !in_files.is_empty() {
        return Ok((in_files, false));
    }
    let mut roots = from_top.roots(repo, &guess::sources(&repo.top(Side::Head)))?;
    for definition in roots.iter_mut().flat_map(|root| root.definitions.iter_mut().flatten()) {
        if definition.value["kind"] == "Manifests" {
            definition.value["spec"]["recursive"] = false.into();
        }
    }
    Ok((roots, true))
}
