//! The repository, the clusters and the programs that a review is given.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use gitops::{Clusters, Repository, Settings, Tools};
use live::Deadline;
use live::collect::{Wanted, gitops_kinds};
use objects::config::Config;

use crate::cluster::{self, Cluster, ConnectionArgs};
use crate::helm_args::HelmProgramArgs;
use crate::version_args::VersionArgs;

const HELM_TIME: Duration = Duration::from_secs(30);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClustersArgs {
    /// Use no cluster: what the base renders stands for it, and where pods go is unknown
    #[arg(long, conflicts_with_all = ["snapshot", "kubeconfig", "context"])]
    no_cluster: bool,
    /// Ask a saved snapshot instead of a live cluster. As NAME=FILE, once for each of the repository's clusters
    #[arg(long, value_name = "[NAME=]FILE")]
    snapshot: Vec<String>,
    /// Review only the apps of this one of the repository's clusters
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    #[command(flatten)]
    version: VersionArgs,
    #[command(flatten)]
    pub connection: ConnectionArgs,
}

impl ClustersArgs {
    pub fn has_snapshots(&self) -> bool {
        !self.snapshot.is_empty()
    }

    pub fn read(&self) -> anyhow::Result<Clusters> {
        let assumed = self.version.kube_version;
        let mut clusters = Clusters { picked: self.cluster.clone(), assumed, ..Clusters::default() };
        let read = |cluster: Cluster| {
            let wanted = Wanted::plan().and(&gitops_kinds());
            anyhow::Ok(gitops::Cluster::new(cluster.load(&wanted)?, cluster.client().cloned()).assuming(assumed))
        };
        for given in &self.snapshot {
            let named = given.split_once('=').filter(|_| !Path::new(given).exists());
            let cluster = read(Cluster::Saved {
                path: named.map_or(given.as_str(), |(_, file)| file).into(),
                namespace: String::new(),
            })?;
            let replaced = match named {
                Some((name, _)) => clusters.named.insert(name.to_owned(), cluster),
                None => clusters.only.replace(cluster),
            };
            ensure!(
                replaced.is_none(),
                "two snapshots are given for one cluster; pair each with its own, as --snapshot NAME=FILE"
            );
        }
        if self.snapshot.is_empty() && !self.no_cluster {
            let client = self
                .connection
                .connect()
                .context("there is no cluster to ask; give --snapshot FILE, or --no-cluster")?;
            clusters.only = Some(read(Cluster::Live(client))?);
        }
        Ok(clusters)
    }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Repository")]
pub struct RepositoryArgs {
    /// A folder of the repository
    #[arg(value_name = "DIR", default_value = ".", help_heading = None)]
    folder: PathBuf,
    /// What the working tree is compared with [default: the merge base with the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// A checkout of a repository that apps name, which may be this one. May be repeated
    #[arg(long, value_name = "URL=DIR", value_parser = checkout)]
    repo: Vec<(String, PathBuf)>,
    /// helmfile's environment
    #[arg(short, long, value_name = "NAME")]
    environment: Option<String>,
    /// Trust the files: let a helmfile run commands and read the environment, and a kustomization run helm
    #[arg(long)]
    allow_commands: bool,
    /// Fetch nothing, and use only the charts in the cache
    #[arg(long)]
    offline: bool,
    /// Render every app, and not only those that the changed files can affect
    #[arg(long)]
    pub render_all: bool,
    /// The settings file [default: plimsoll.toml in DIR, or at the top of the repository]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    helm: HelmProgramArgs,
}

fn checkout(given: &str) -> Result<(String, PathBuf), &'static str> {
    given.rsplit_once('=').map(|(url, folder)| (url.to_owned(), folder.into())).ok_or("expected URL=DIR")
}

impl RepositoryArgs {
    pub fn open(&self) -> anyhow::Result<Repository> {
        Repository::open(&self.folder, self.base.as_deref(), &self.repo).map_err(anyhow::Error::msg)
    }

    pub fn settings(&self, repo: &Repository, namespace: Option<&str>) -> anyhow::Result<(Config, Settings)> {
        let usual = [&self.folder, repo.folder()].map(|folder| folder.join("plimsoll.toml"));
        let file = self.config.clone().or_else(|| usual.into_iter().find(|file| file.exists()));
        let inside = |path: &Path| {
            Some(path.canonicalize().ok()?.strip_prefix(repo.folder().canonicalize().ok()?).ok()?.to_str()?.to_owned())
        };
        let own = file.as_deref().and_then(inside);
        ensure!(
            self.config.is_some() || file.is_none() || own.is_some(),
            "plimsoll.toml is a link that leaves the repository"
        );
        let config = file.as_deref().map(|file| cluster::config(Some(file))).transpose()?.unwrap_or_default();
        let beside = own.as_ref().map(|file| file.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned());
        let settings = Settings {
            sources: config.sources.clone(),
            folder: beside.or_else(|| inside(&self.folder)).unwrap_or_default(),
            file: own,
            environment: self.environment.clone(),
            namespace: namespace.unwrap_or("default").to_owned(),
        };
        Ok((config, settings))
    }

    pub fn tools(&self) -> anyhow::Result<Tools> {
        let helm = self.helm.clone();
        let find = move || helm.find(None, &Deadline::after(HELM_TIME)).map_err(|error| format!("{error:#}"));
        let mut tools = Tools::new(Box::new(find)).context("cannot make a temporary folder")?;
        let home = std::env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cache")));
        (tools.allows_commands, tools.is_offline) = (self.allow_commands, self.offline);
        tools.cache = home.map(|cache| cache.join("plimsoll/charts"));
        Ok(tools)
    }
}
