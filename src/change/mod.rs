//! The change that a command is asked about: manifests as `kubectl apply` takes them, or a Helm release and a chart.

mod manifests;
mod prune;
mod release;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{bail, ensure};
use live::collect::Wanted;
use live::predict::{self, Prediction};
use live::{Deadline, registry};
use objects::apply::ObjectDiff;
use objects::apply::scope::{self, Only};
use objects::change::Change;
use objects::{Document, Snapshot};

use crate::cluster::{self, ClusterArgs};
use crate::helm_args::HelmArgs;
use crate::output;
use crate::version_args::VersionArgs;
pub use prune::PruneArgs;

#[derive(Debug, Clone, clap::Args)]
pub struct ChangeArgs {
    /// A Helm release, to be upgraded or installed
    release: Option<String>,
    /// Its chart, as helm takes it
    chart: Option<String>,
    /// Manifests: files, folders, or - for standard input. After RELEASE CHART, a values file
    #[arg(short = 'f', long = "filename", visible_alias = "values", value_name = "PATH", help_heading = "Change")]
    files: Vec<String>,
    /// Read the folders in folders too
    #[arg(short = 'R', long, help_heading = "Change")]
    recursive: bool,
    /// A kustomization's folder, built with kubectl
    #[arg(short, long, value_name = "DIR", conflicts_with_all = ["files", "release"], help_heading = "Change")]
    kustomize: Option<PathBuf>,
    /// The name under which kubectl owns the fields that it applies [default: kubectl's own]
    #[arg(long, value_name = "NAME", help_heading = "Change")]
    field_manager: Option<String>,
    #[arg(skip)]
    pub prune: PruneArgs,
    #[arg(skip)]
    pub version: VersionArgs,
    /// Keep the image tags that are running, for manifests whose tags a pipeline sets
    #[arg(long, help_heading = "Change")]
    live_images: bool,
    /// Do not ask the API server for a dry run of each object
    #[arg(long, help_heading = "Change")]
    no_dry_run: bool,
    /// Ask the registry about each new image, with your Docker credentials
    #[arg(long, help_heading = "Change")]
    check_images: bool,
    /// Taken and ignored, since a release that is not there is always installed
    #[arg(short = 'i', long, hide = true)]
    install: bool,
    #[command(flatten)]
    helm: HelmArgs,
    /// What a shell makes of `-f *.yaml`
    #[arg(hide = true)]
    more: Vec<String>,
}

pub struct Loaded {
    pub snapshot: Arc<Snapshot>,
    pub change: Change,
    /// As written or rendered, hooks included, each with its namespace.
    pub documents: Vec<Document>,
}

impl ChangeArgs {
    pub fn is_given(&self) -> bool {
        self.release.is_some() || !self.files.is_empty() || self.kustomize.is_some()
    }

    pub fn is_helm(&self) -> bool {
        self.release_and_chart().is_some()
    }

    /// The one argument, when there is no other: `fit`'s `KIND/NAME`.
    pub fn lone_word(&self) -> Option<&str> {
        self.release.as_deref().filter(|_| self.chart.is_none() && self.files.is_empty())
    }

    /// The manifests' paths, or a release's values files.
    pub fn files(&self) -> Vec<String> {
        self.files.iter().chain(self.words().filter(|_| !self.is_helm())).cloned().collect()
    }

    fn words(&self) -> impl Iterator<Item = &String> {
        self.release.iter().chain(&self.chart).chain(&self.more)
    }

    /// In `-f a.yaml b.yaml c.yaml` the last two are manifests too.
    pub fn release_and_chart(&self) -> Option<(&str, &str)> {
        let (release, chart) = (self.release.as_deref()?, self.chart.as_deref()?);
        let is_manifest = release.contains('/')
            || std::path::Path::new(release).is_file() && !self.files.is_empty() && manifests::has_extension(release);
        (!is_manifest || self.files.is_empty()).then_some((release, chart))
    }

    /// The cluster that [`Self::load`] reads.
    pub fn open(&self, cluster: &ClusterArgs) -> anyhow::Result<cluster::Cluster> {
        if self.is_helm() {
            cluster.open_with(self.helm.program.overrides(&cluster.connection))
        } else {
            cluster.open()
        }
    }

    /// Reads `wanted` from the cluster, and whatever else the change needs.
    pub fn load(&self, cluster: &ClusterArgs, wanted: Wanted) -> anyhow::Result<Loaded> {
        self.check_usage()?;
        let mut prediction = match self.release_and_chart() {
            Some((name, chart)) => release::predict(self, name, chart, cluster, wanted)?,
            None => manifests::predict(self, cluster, wanted)?,
        };
        if self.check_images {
            output::spin("Asking the registries", || {
                registry::check_images(&mut prediction.change, &Deadline::never())
            });
        }
        Ok(prediction.into())
    }

    /// The change as it would be on a cluster of which nothing is known.
    pub fn load_without_cluster(&self, namespace: Option<&str>) -> anyhow::Result<Loaded> {
        self.check_usage()?;
        let namespace = namespace.unwrap_or("default");
        let mut prediction = match self.release_and_chart() {
            Some((name, chart)) => release::predict_install(self, name, chart, namespace)?,
            None => predict::kubectl(
                None,
                &manifests::read(self)?,
                namespace,
                &manifests::flags(self, false)?,
                self.no_cluster(),
                self.options(),
            )?,
        };
        // Every live object is unknown here, and the user has said so.
        prediction.change.not_checked.retain(|skipped| skipped.reason != objects::apply::LIVE_NOT_READ);
        Ok(prediction.into())
    }

    fn check_usage(&self) -> anyhow::Result<()> {
        ensure!(self.is_given(), "give manifests with -f PATH or -k DIR, or a Helm release as RELEASE CHART");
        if let Some(word) = self.lone_word() {
            bail!("{word:?} alone names no change; give -f {word} for manifests, or RELEASE CHART for a Helm release");
        }
        if self.is_helm() {
            ensure!(
                self.field_manager.is_none() && !self.prune.is_given(),
                "--field-manager, --prune and -l are for manifests, not RELEASE CHART"
            );
            ensure!(
                self.more.is_empty(),
                "unexpected {:?} after RELEASE CHART; each values file needs its own -f",
                self.more[0]
            );
        } else {
            let flags = self.helm.flags(&[]);
            let is_plain = flags.values.reuses() && flags.values.reuse == Default::default() && flags.source.is_empty();
            ensure!(is_plain, "--set and helm's other flags need RELEASE CHART");
        }
        Ok(())
    }

    fn no_cluster(&self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        self.version.apply(&mut snapshot);
        snapshot
    }

    fn options(&self) -> predict::Options {
        predict::Options { live_images: self.live_images, dry_run: !self.no_dry_run }
    }
}

impl From<Prediction> for Loaded {
    fn from(Prediction { change, snapshot, documents, .. }: Prediction) -> Self {
        Self { snapshot: Arc::new(snapshot), change, documents }
    }
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct ScopeArgs {
    /// Fail if the change holds anything but this: images, images=NAME or KIND/NAME. May be repeated
    #[arg(long, value_name = "SCOPE", help_heading = "Change")]
    pub only: Vec<Only>,
}

impl ScopeArgs {
    pub fn outside(&self, change: &Change) -> Vec<ObjectDiff> {
        scope::outside(change, &self.only)
    }
}
