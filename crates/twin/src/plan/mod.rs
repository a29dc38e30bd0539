//! Will this change land? All of it, hooks included, is one run.

pub(crate) mod after;
mod answer;
mod bounds;
mod changes;
mod claims;
mod custom;
mod declared;
mod drift;
pub(crate) mod examine;
pub(crate) mod growth;
pub(crate) mod knock_on;
mod lost_claims;
pub(crate) mod neighbours;
mod notes;
mod raising;
mod rejections;
mod reloader;
mod remedies;
mod row;
pub(crate) mod setting;
mod skew;
mod slow_retry;
mod stale_config;
mod starts;
mod time;
mod traffic;
mod webhooks;
mod write;

use objects::Snapshot;
use objects::change::{Change, NotChecked};
use objects::config::Config;

pub use answer::*;

use crate::explore::Effort;
use crate::lowering::lower;
use crate::progress::Progress;
use crate::twin::Twin;
use knock_on::KnockOn;
use setting::Question;

#[derive(Debug, Clone)]
pub struct Options {
    pub config: Config,
    pub remedies: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { config: Config::default(), remedies: true }
    }
}

pub fn plan(twin: &Twin, change: &Change, options: &Options) -> Plan {
    plan_with_progress(twin, change, options, &Progress::default())
}

pub fn plan_with_progress(twin: &Twin, change: &Change, options: &Options, progress: &Progress) -> Plan {
    let whole = KnockOn::of(&twin.cluster, change, &options.config);
    let lowered = lower(&twin.cluster, &whole.change);
    let question = Question::new(twin, &lowered.change, Effort::FULL.shown(progress, "Simulating the rollout"));
    let mut examined = growth::examine(question, &options.config);
    if options.remedies {
        remedies::attach(question, &options.config, &mut examined.plan, &examined.leads);
    }
    raising::raise(&twin.cluster, &lowered, &mut examined.plan);
    whole.explain(&mut examined.plan);
    NotChecked::add_unreadable(&mut examined.plan.not_checked, twin.snapshot());
    examined.plan
}

/// The cluster once the change has settled, in a run where it lands if there is one.
pub fn snapshot_after(twin: &Twin, change: &Change, options: &Options) -> Snapshot {
    let effort = Effort { search: 0, samples: Effort::FULL.samples / 8, ..Effort::FULL };
    let whole = KnockOn::of(&twin.cluster, change, &options.config);
    after::settle(Question::new(twin, &lower(&twin.cluster, &whole.change).change, effort), &options.config)
}
