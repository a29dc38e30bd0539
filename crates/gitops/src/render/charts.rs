//! Finding a chart: its files in the repository, or its archive in the cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use objects::apply::json::{items, text};
use serde_json::Value;

use super::tools::{Stage, Tools, deadline};
use crate::failure::{Result, broken, unknown};
use crate::recipe::{Chart, Remote};
use crate::repo::Place;
use crate::values::{digest, spelt, yaml};

const MOST_DEPTH: usize = 8;
const MOST_CHARTS: usize = 200;

/// Its `Chart.yaml`.
pub fn about(folder: &Place) -> Result<Value> {
    let file = folder.join("Chart.yaml")?;
    Ok(yaml(file.original(), &file.read()?)?)
}

enum Dependency {
    Local(Place),
    Remote(Remote),
}

/// Those that its `charts/` does not hold, with their names.
fn missing_dependencies(folder: &Place) -> Result<Vec<(String, Dependency)>> {
    let listed = |name: &str| {
        folder
            .file(name)
            .map_or(Ok(Value::Null), |file| Ok::<_, crate::failure::Failure>(yaml(file.original(), &file.read()?)?))
    };
    let (chart, legacy) = (about(folder)?, listed("requirements.yaml")?);
    let locks = [listed("Chart.lock")?, listed("requirements.lock")?];
    let held = folder.join("charts")?;
    let mut found = Vec::new();
    for wanted in items(&chart["dependencies"]).iter().chain(items(&legacy["dependencies"])) {
        let (name, repo) = (text(&wanted["name"]), text(&wanted["repository"]));
        let is_it = |file: &Place| {
            let rest = file.below(&held).strip_prefix(name).unwrap_or_default();
            let version = rest.trim_start_matches(['-', 'v']);
            rest.starts_with('/')
                || (rest.ends_with(".tgz") && (rest == ".tgz" || version.starts_with(|c: char| c.is_ascii_digit())))
        };
        if repo.is_empty() || held.files().iter().any(is_it) || found.iter().any(|(other, _)| other == name) {
            continue;
        }
        let asked = spelt(&wanted["version"]);
        let locked = locks.iter().flat_map(|lock| items(&lock["dependencies"])).find(|locked| locked["name"] == name);
        let version = locked.filter(|_| !is_exact(&asked)).map_or(asked, |locked| spelt(&locked["version"]));
        let dependency = match (repo.strip_prefix("file://"), repo.strip_prefix('@').or(repo.strip_prefix("alias:"))) {
            (Some(path), _) => Dependency::Local(folder.join(path)?.or_missing()?),
            (_, Some(alias)) => Dependency::Remote(Remote::new("", &format!("{alias}/{name}"), &version)),
            _ => Dependency::Remote(Remote::new(repo, name, &version)),
        };
        found.push((name.to_owned(), dependency));
    }
    Ok(found)
}

fn is_exact(version: &str) -> bool {
    semver::Version::parse(version.trim_start_matches('v')).is_ok()
}

impl Chart {
    pub fn local(folder: Place) -> Result<Self> {
        let folder = folder.or_missing()?;
        let (mut files, mut open, mut seen) = (Vec::new(), vec![folder.clone()], Vec::new());
        while let Some(chart) = open.pop().filter(|_| seen.len() < MOST_CHARTS) {
            if !seen.contains(&chart.path) {
                seen.push(chart.path.clone());
                files.extend(chart.files());
                let dependencies = if chart.is_file() { Vec::new() } else { missing_dependencies(&chart)? };
                open.extend(
                    dependencies
                        .into_iter()
                        .filter_map(|(_, one)| if let Dependency::Local(other) = one { Some(other) } else { None }),
                );
            }
        }
        Ok(Self::Local { folder, files })
    }
}

impl Remote {
    /// A repository with no scheme is an OCI registry.
    pub fn new(repo: &str, name: &str, version: &str) -> Self {
        let (repo, name) = match repo.trim_end_matches('/') {
            "" => ("", name.to_owned()),
            repo if repo.starts_with("oci://") => ("", format!("{repo}/{name}")),
            repo if !repo.contains("://") => ("", format!("oci://{repo}/{name}")),
            repo => (repo, name.to_owned()),
        };
        Self { repo: repo.to_owned(), name, version: version.to_owned() }
    }
}

impl Tools {
    /// What helm is given, with all the charts that it depends on in place.
    pub(super) fn chart(&self, chart: &Chart, stage: &Stage) -> Result<PathBuf> {
        match chart {
            Chart::Remote(remote) => self.fetch(remote),
            Chart::Local { folder, .. } => {
                let copy = stage.beside("chart").join(folder.name());
                self.assemble(folder, &copy, 0, &mut 0)?;
                Ok(copy)
            }
        }
    }

    fn assemble(&self, chart: &Place, copy: &Path, depth: usize, count: &mut usize) -> Result<()> {
        *count += 1;
        if depth > MOST_DEPTH || *count > MOST_CHARTS {
            return Err(broken(format!("{}: its dependencies go round in a circle, or too deep", chart.original())));
        }
        for file in chart.files() {
            let to = if chart.is_file() { copy.to_owned() } else { copy.join(file.below(chart)) };
            fs::create_dir_all(to.parent().unwrap_or(copy))?;
            fs::write(to, file.read()?)?;
        }
        if chart.is_file() {
            return Ok(());
        }
        for (name, dependency) in missing_dependencies(chart)? {
            let to = copy.join("charts").join(name.replace(['/', '.'], "-"));
            fs::create_dir_all(copy.join("charts"))?;
            match dependency {
                Dependency::Local(other) => self.assemble(&other, &to, depth + 1, count)?,
                Dependency::Remote(remote) => drop(fs::copy(self.fetch(&remote)?, to.with_extension("tgz"))?),
            }
        }
        Ok(())
    }

    /// Once in a run, so that a range means the same before and after.
    fn fetch(&self, remote: &Remote) -> Result<PathBuf> {
        let once =
            self.fetched.lock().unwrap_or_else(PoisonError::into_inner).entry(remote.clone()).or_default().clone();
        once.get_or_init(|| self.pull(remote)).clone()
    }

    fn pull(&self, Remote { repo, name, version }: &Remote) -> Result<PathBuf> {
        let what = format!("the chart {name} {version}").trim_end().to_owned();
        let is_web = |url: &str| ["https://", "http://", "oci://"].iter().any(|scheme| url.starts_with(scheme));
        let is_alias = repo.is_empty() && !name.contains("://") && !name.starts_with(['/', '.']);
        if !(is_web(repo) || (repo.is_empty() && is_web(name)) || is_alias) {
            return Err(unknown(format!("{what} is in a repository that only a helm plugin can read")));
        }
        let folder =
            self.cache.clone().filter(|cache| fs::create_dir_all(cache).is_ok()).unwrap_or_else(|| self.scratch.path());
        let kept = folder.join(format!("{}.tgz", digest(&format!("{repo} {name} {version}"), 32)));
        if kept.is_file() && (is_exact(version) || self.is_offline) {
            return Ok(kept);
        }
        if self.is_offline {
            return Err(unknown(format!("{what} is not in the cache, and --offline is given")));
        }
        let landing = tempfile::tempdir_in(&folder)?;
        let mut args = vec!["pull".to_owned(), format!("--destination={}", landing.path().display())];
        args.extend((!repo.is_empty()).then(|| format!("--repo={repo}")));
        args.extend((!version.is_empty()).then(|| format!("--version={version}")));
        args.extend(["--".to_owned(), name.clone()]);
        self.helm()?
            .output(args, b"", &deadline())
            .map_err(|error| unknown(format!("{what} could not be fetched: {error}")))?;
        let archive = fs::read_dir(landing.path())?
            .next()
            .ok_or_else(|| unknown(format!("helm fetched nothing for {what}")))??;
        fs::rename(archive.path(), &kept)?;
        Ok(kept)
    }
}
