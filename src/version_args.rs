//! `--kube-version`: the answer for a version of Kubernetes that the cluster does not run yet.

use objects::Snapshot;

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct VersionArgs {
    /// Answer as if the cluster ran this version of Kubernetes, such as 1.37
    #[arg(long, value_name = "VERSION", value_parser = version, help_heading = "Cluster")]
    pub kube_version: Option<(u32, u32)>,
}

impl VersionArgs {
    pub fn is_given(self) -> bool {
        self.kube_version.is_some()
    }

    /// Do this before a change is worked out against the snapshot. It outlasts further reads of the cluster.
    pub fn apply(self, snapshot: &mut Snapshot) {
        snapshot.header.assumed = self.kube_version;
    }
}

/// With no patch number, a late one: that is what an upgrade brings.
fn version(text: &str) -> Result<(u32, u32), String> {
    const LATE_PATCH: u32 = 99;
    let release = text.strip_prefix('v').unwrap_or(text).split(['-', '+']).next().unwrap_or_default();
    let numbers: Option<Vec<u32>> = release.split('.').map(|number| number.parse().ok()).collect();
    match numbers.as_deref() {
        Some(&[1, minor]) => Ok((minor, LATE_PATCH)),
        Some(&[1, minor, patch]) => Ok((minor, patch)),
        _ => Err("expected a version such as 1.37 or v1.37.2".to_owned()),
    }
}
