//! kubectl's `--prune`, and the flags that bound it.

use anyhow::{Context, ensure};
use objects::api::LabelSelector;
use objects::apply::KubectlFlags;
use objects::key::qualify;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Change")]
pub struct PruneArgs {
    /// As kubectl's: delete what was applied before and is not given now. Needs -l or --all
    #[arg(long)]
    prune: bool,
    /// Apply and prune only the objects with these labels
    #[arg(short = 'l', long, value_name = "LABELS", conflicts_with = "all")]
    selector: Option<LabelSelector>,
    /// With --prune: whatever their labels
    #[arg(long)]
    all: bool,
    /// With --prune: these kinds, such as apps/v1/Deployment, in place of kubectl's usual ones
    #[arg(long, value_name = "GROUP/VERSION/KIND")]
    prune_allowlist: Vec<String>,
}

impl PruneArgs {
    pub fn is_given(&self) -> bool {
        self.prune || self.selector.is_some()
    }

    pub fn add_to(&self, flags: &mut KubectlFlags, has_namespace_flag: bool) -> anyhow::Result<()> {
        flags.selector.clone_from(&self.selector);
        if !self.prune {
            return Ok(());
        }
        ensure!(self.all || self.selector.is_some(), "--prune needs -l to say which objects, or --all");
        let kind = |given: &String| match given.split('/').collect::<Vec<_>>()[..] {
            [group, _, kind] => Some(qualify(kind, if group == "core" { "" } else { group }).to_string()),
            _ => None,
        };
        let kinds = self.prune_allowlist.iter().map(|given| {
            kind(given).with_context(|| {
                format!("--prune-allowlist: {given:?} is not GROUP/VERSION/KIND, such as core/v1/ConfigMap")
            })
        });
        let kinds = kinds.collect::<anyhow::Result<Vec<_>>>()?;
        flags.prune = Some(if kinds.is_empty() { KubectlFlags::usual_kinds(has_namespace_flag) } else { kinds });
        Ok(())
    }
}
