//! Which cluster a command asks, and reading its state.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use live::api::{Client, Overrides, Target};
use live::collect::{self, Progress, Wanted};
use objects::api::EVENT;
use objects::config::Config;
use objects::snapshot::Header;
use objects::{ObjectKey, Snapshot};
use twin::Twin;
use twin::stuck::Scope;

use crate::output::{self, Activity};

const CONFIG_FILE: &str = "plimsoll.toml";

/// How to reach a live cluster.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ConnectionArgs {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, visible_alias = "kube-context", value_name = "NAME")]
    pub context: Option<String>,
    /// The namespace [default: the context's, or "default"]
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// Give up on an API request after this long
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub request_timeout: Duration,
}

impl ConnectionArgs {
    pub fn overrides(&self) -> Overrides {
        let Self { kubeconfig, context, namespace, .. } = self.clone();
        let given = Overrides { kubeconfig, context, namespace, ..Overrides::default() };
        // helm takes a plugin's -n and --kube-context for itself, and passes them on as variables.
        if std::env::var_os("HELM_PLUGIN_NAME").is_some() { live::helm::with_environment(given) } else { given }
    }

    pub fn connect(&self) -> anyhow::Result<Client> {
        self.connect_with(self.overrides())
    }

    pub fn connect_with(&self, overrides: Overrides) -> anyhow::Result<Client> {
        Ok(Client::new(Target::resolve(overrides)?, self.request_timeout))
    }
}

/// A live cluster or a snapshot of one, and the settings that go with it.
#[derive(Debug, Clone, clap::Args)]
pub struct ClusterArgs {
    #[command(flatten)]
    pub connection: ConnectionArgs,
    /// Ask a saved snapshot, or a folder from `kubectl cluster-info dump`, instead of a live cluster
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    pub snapshot: Option<PathBuf>,
    /// The settings file [default: ./plimsoll.toml, if there is one]
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    pub config: Option<PathBuf>,
}

impl ClusterArgs {
    /// Reads the kubeconfig, unless there is a snapshot. Nothing is dialled yet.
    pub fn open(&self) -> anyhow::Result<Cluster> {
        self.open_with(self.connection.overrides())
    }

    pub fn open_with(&self, overrides: Overrides) -> anyhow::Result<Cluster> {
        Ok(match &self.snapshot {
            Some(path) => Cluster::Saved {
                path: path.clone(),
                namespace: overrides.namespace.unwrap_or_else(|| "default".into()),
            },
            None => Cluster::Live(self.connection.connect_with(overrides)?),
        })
    }

    /// The `-n` that was given, for commands that otherwise look at every namespace.
    pub fn namespace(&self) -> Option<&str> {
        self.connection.namespace.as_deref()
    }

    /// Reads the cluster for a report that `-n` narrows, where a mistyped name would give a clean one.
    pub fn load_for_namespace(&self, wanted: &Wanted) -> anyhow::Result<Arc<Snapshot>> {
        let snapshot = self.load(wanted)?;
        if let Some(given) = self.namespace() {
            ensure_namespace(&snapshot, given)?;
        }
        Ok(snapshot)
    }

    pub fn config(&self) -> anyhow::Result<Config> {
        config(self.config.as_deref())
    }

    /// When a saved snapshot was taken; `None` for a live cluster.
    pub fn taken(&self, snapshot: &Snapshot) -> Option<Timestamp> {
        self.snapshot.as_ref().and(snapshot.header.taken)
    }

    /// [`Self::taken`] as a sentence.
    pub fn age(&self, snapshot: &Snapshot) -> Option<String> {
        self.taken(snapshot).map(|taken| report::answer::snapshot_age(taken, Timestamp::now()))
    }

    /// Opens the cluster and reads it, for a command that asks nothing more of it.
    pub fn load(&self, wanted: &Wanted) -> anyhow::Result<Arc<Snapshot>> {
        self.open()?.load(wanted).map(Arc::new)
    }
}

pub enum Cluster {
    Live(Client),
    Saved { path: PathBuf, namespace: String },
}

impl Cluster {
    pub fn client(&self) -> Option<&Client> {
        match self {
            Self::Live(client) => Some(client),
            Self::Saved { .. } => None,
        }
    }

    /// Where objects that name no namespace go.
    pub fn default_namespace(&self) -> &str {
        match self {
            Self::Live(client) => client.target().namespace(),
            Self::Saved { namespace, .. } => namespace,
        }
    }

    /// Reads what is wanted from a live cluster, or all of a snapshot, and warns of what was forbidden.
    pub fn load(&self, wanted: &Wanted) -> anyhow::Result<Snapshot> {
        let Self::Saved { path, .. } = self else { return self.extend(Snapshot::default(), wanted) };
        let snapshot = output::spin("Reading the snapshot", || objects::snapshot::read_file(path))?;
        if let Some(taken) = snapshot.header.taken {
            let age = Timestamp::now().duration_since(taken).try_into().unwrap_or_default();
            output::say(&format!("The snapshot was taken {} ago, at {taken:.0}.", report::text::span(age)));
        }
        if path.is_dir() {
            output::warn(
                "a dump has no StatefulSets, Jobs, volumes, quotas or budgets; `plimsoll snapshot` saves them too",
            );
            if !snapshot.header.has_all("Pod") {
                output::warn(
                    "this dump lacks some namespaces' pods, so free room is unknown; take it with --all-namespaces",
                );
            }
        }
        warn_of_forbidden(&snapshot.header, &Header::default());
        Ok(snapshot)
    }

    /// Reads what a plan does, and for the workloads of the scope their warning events and what their pods refer to.
    pub fn load_for_incidents(&self, scope: &Scope) -> anyhow::Result<Snapshot> {
        let wanted = match scope {
            Scope::One(ObjectKey { namespace, .. }) | Scope::Namespace(namespace) => {
                Wanted::plan().and_in(namespace, &[EVENT])
            }
            Scope::Everything => Wanted::plan().and(&[EVENT]),
        };
        let snapshot = self.load(&wanted)?;
        if self.client().is_none() {
            return Ok(snapshot);
        }
        let snapshot = Arc::new(snapshot);
        let references = twin::stuck::references(&Twin::new(Arc::clone(&snapshot)), scope);
        self.extend(Arc::unwrap_or_clone(snapshot), &Wanted::default().and_objects(references))
    }

    /// Reads more from a live cluster. A saved snapshot stays as it is.
    pub fn extend(&self, snapshot: Snapshot, wanted: &Wanted) -> anyhow::Result<Snapshot> {
        let Self::Live(client) = self else { return Ok(snapshot) };
        let before = snapshot.header.clone();
        let snapshot = with_progress(|progress| collect::extend(client, snapshot, wanted, progress))?;
        warn_of_forbidden(&snapshot.header, &before);
        Ok(snapshot)
    }
}

/// Where it is known which namespaces there are.
pub fn ensure_namespace(snapshot: &Snapshot, given: &str) -> anyhow::Result<()> {
    let listed = snapshot.all("Namespace").iter().map(|namespace| namespace.metadata.name);
    let stored = snapshot.kinds().flat_map(|(_, all)| all).map(|object| object.metadata.namespace);
    let known = listed.chain(stored).chain(snapshot.pods.iter().map(|pod| pod.metadata.namespace));
    let known: BTreeSet<&str> = known.map(|name| name.as_str()).collect();
    let hint = objects::apply::nearest(given, known.iter().copied());
    let hint = hint.map(|(_, name)| format!("; did you mean {name:?}?")).unwrap_or_default();
    anyhow::ensure!(
        known.contains(given) || !snapshot.header.has_all("Namespace"),
        "there is no namespace {given:?}{hint}"
    );
    Ok(())
}

/// Frees a snapshot or a twin on another thread, which the exit does not wait for: for a large one that takes longer
/// than most answers do.
pub fn discard<T: Send + 'static>(large: T) {
    std::thread::spawn(move || drop(large));
}

pub fn config(named: Option<&Path>) -> anyhow::Result<Config> {
    let path = named.unwrap_or(Path::new(CONFIG_FILE));
    if named.is_none() && !path.exists() {
        return Ok(Config::default());
    }
    Ok(Config::decode(&path.display().to_string(), &objects::manifest::read_bytes(path)?)?)
}

/// Runs a read of the cluster under a progress bar.
pub fn with_progress<T>(read: impl FnOnce(&dyn Fn(Progress<'_>)) -> T) -> T {
    let activity = Activity::start("Reading the cluster");
    read(&|Progress { kind, step, steps, items, total }| {
        let count = total.map_or_else(|| items.to_string(), |total| format!("{items} of {total}"));
        let within = total.and_then(|total| (items * 100).checked_div(total)).unwrap_or(0);
        let done = step.saturating_sub(1) as u64 * 100 + within;
        activity.advance(&format!("Reading {kind}: {count}"), done, steps as u64 * 100);
    })
}

pub fn warn_of_forbidden(header: &Header, before: &Header) {
    let kinds = header.forbidden.difference(&before.forbidden);
    let (partly, wholly): (Vec<_>, Vec<_>) =
        kinds.partition(|kind| header.partial.contains_key(*kind) || header.named.contains_key(*kind));
    for (kinds, how) in [(wholly, "forbidden, so not read"), (partly, "forbidden cluster-wide, so read only in part")] {
        let names: Vec<_> = kinds.iter().filter_map(|kind| kind.split('.').next()).collect();
        if !names.is_empty() {
            output::warn(&format!("{how}: {}", names.join(", ")));
        }
    }
}

/// Parses `90s`, `15m`, `1h30m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text.parse::<SignedDuration>().ok().and_then(|duration| Duration::try_from(duration).ok());
    parsed
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "expected a duration such as 30s, 15m or 1h30m".to_owned())
}
