//! Will this change land? Its stages are examined in turn, each against the cluster as the ones before leave it.

pub(crate) mod after;
mod answer;
mod changes;
mod custom;
mod growth;
mod notes;
pub(crate) mod remedies;
pub(crate) mod stage;
mod state_loss;
mod workload;

use objects::Snapshot;
use objects::change::Change;
use objects::config::Config;

pub use answer::*;
pub(crate) use state_loss::state_loss;

use crate::Twin;
use crate::answer::Evidence;
use crate::explore::Budget;
use crate::model::PodId;
use remedies::Lead;
use stage::Question;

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

pub fn plan(twin: &Twin<'_>, change: &Change, options: &Options) -> Plan {
    let (mut plan, leads) = judge(twin, change, &options.config, &[], Budget::FULL);
    if options.remedies {
        remedies::attach(twin, change, &options.config, &mut plan, &leads);
    }
    plan
}

/// The cluster once the change has settled, in a run where it lands if there is one.
pub fn snapshot_after(twin: &Twin<'_>, change: &Change, options: &Options) -> Snapshot {
    let settle = |twin: &Twin<'_>, stage| {
        after::snapshot(Question { twin, change, stage, deleted_pods: &[], budget: Budget::FULL }, &options.config)
    };
    let last_main = change.stages.iter().rposition(|stage| stage.hook.is_none());
    last_main.map_or_else(|| twin.snapshot.clone(), |stage| settle(twin, stage))
}

/// The plan without remedies, and what to try for each of its workloads.
pub(crate) fn judge(
    twin: &Twin<'_>,
    change: &Change,
    config: &Config,
    deleted_pods: &[PodId],
    budget: Budget,
) -> (Plan, Vec<Lead>) {
    let mut plan = Plan {
        verdict: Verdict::Lands,
        evidence: Evidence::Proved,
        workloads: Vec::new(),
        rejections: change.rejections.clone(),
        notes: change.notes.clone(),
        not_checked: change.not_checked.clone(),
        displaced: Vec::new(),
        nodes_needed: Vec::new(),
        example: Vec::new(),
    };
    let (mut leads, mut settled, mut main) = (Vec::new(), None, None);
    for (stage, held) in change.stages.iter().enumerate() {
        let question = Question { twin, change, stage, deleted_pods, budget };
        let has_workloads = held.edits.iter().any(|edit| edit.after.is_some() && crate::units::is_workload(&edit.key));
        let examined = match main {
            _ if held.hook.is_some() && !has_workloads => continue,
            Some(main) if held.hook.is_some() => {
                let snapshot =
                    settled.get_or_insert_with(|| after::snapshot(Question { stage: main, ..question }, config));
                let twin = Twin::new(snapshot).with_profile_of(twin);
                growth::examine(Question { twin: &twin, deleted_pods: &[], ..question }, config)
            }
            _ => growth::examine(question, config),
        };
        if held.hook.is_none() && has_workloads {
            main = Some(stage);
        }
        leads.extend(examined.leads);
        plan.absorb(examined.plan, held.hook.is_none());
    }
    if !plan.rejections.is_empty() {
        plan.verdict = Verdict::Rejected;
    }
    plan.not_checked.sort();
    plan.not_checked.dedup();
    (plan, leads)
}

impl Plan {
    fn absorb(&mut self, stage: Self, is_main: bool) {
        let fails = stage.verdict >= Verdict::MayStall;
        if self.verdict < Verdict::MayStall && (fails || is_main) && !stage.example.is_empty() {
            self.example = stage.example;
        }
        self.verdict = self.verdict.max(stage.verdict);
        self.evidence = self.evidence.max(stage.evidence);
        self.workloads.extend(stage.workloads);
        self.rejections.extend(stage.rejections);
        for note in stage.notes {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self.not_checked.extend(stage.not_checked);
        self.displaced.extend(stage.displaced);
        self.nodes_needed.extend(stage.nodes_needed);
    }
}
