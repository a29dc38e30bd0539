//! Flags that change the simulated cluster.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::anyhow;
use objects::{InputError, Snapshot, manifest};
use twin::{NodeShape, Profile, Twin};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Simulation")]
pub struct TwinArgs {
    /// Simulate this many more nodes, copies of --like; repeat the pair for each shape
    #[arg(long, value_name = "N", requires = "like", value_parser = clap::value_parser!(u32).range(1..=5000))]
    add_nodes: Vec<u32>,
    /// The node that --add-nodes copies, with its DaemonSets' pods, and what differs, as in
    /// a-0,cpu=8,memory=32Gi,zone=b,label:pool=new,taint:gpu=yes:NoSchedule; label:KEY- and taint:KEY- remove one
    #[arg(long, value_name = "NODE[,CHANGE...]", requires = "add_nodes")]
    like: Vec<NodeShape>,
    /// The cluster's KubeSchedulerConfiguration [default: upstream's default profile]
    #[arg(long, value_name = "FILE")]
    scheduler_config: Option<PathBuf>,
}

/// The flags with their file read, so that a mistake in it shows before a long read of the cluster.
pub struct Simulation {
    profile: Option<Profile>,
    pub more_nodes: Vec<(NodeShape, u32)>,
}

impl TwinArgs {
    pub fn read(self) -> anyhow::Result<Simulation> {
        let profile = self.scheduler_config.as_deref().map(read_profile).transpose()?;
        anyhow::ensure!(self.like.len() == self.add_nodes.len(), "each --add-nodes needs one --like");
        Ok(Simulation { profile, more_nodes: self.like.into_iter().zip(self.add_nodes).collect() })
    }
}

impl Simulation {
    /// The twin, with the nodes of `--add-nodes`.
    pub fn twin(&self, snapshot: &Arc<Snapshot>) -> anyhow::Result<Twin> {
        let twin = self.twin_as_it_is(snapshot);
        if self.more_nodes.is_empty() {
            return Ok(twin);
        }
        twin.with_nodes(&self.more_nodes).map_err(|cause| anyhow!("--like: {cause}"))
    }

    pub fn twin_as_it_is(&self, snapshot: &Arc<Snapshot>) -> Twin {
        let twin = Twin::new(Arc::clone(snapshot));
        match &self.profile {
            Some(profile) => twin.with_profile(profile.clone()),
            None => twin,
        }
    }
}

pub fn read_profile(path: &Path) -> Result<Profile, InputError> {
    let file = path.display().to_string();
    match &manifest::parse_values(&file, &manifest::read_bytes(path)?)?[..] {
        [config] => Profile::parse(config).map_err(|cause| InputError::new(file, cause)),
        all => Err(InputError::new(
            file,
            format!("expected one KubeSchedulerConfiguration, found {} documents", all.len()),
        )),
    }
}
