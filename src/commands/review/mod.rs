//! `plimsoll review`.

mod findings;
mod inputs;

use std::sync::Arc;

use anyhow::Context;
use gitops::{Cluster, Merge, Repository, Survey};
use inputs::{ClustersArgs, RepositoryArgs};
use live::deploy::Named;
use objects::change::NotChecked;
use report::plan::Report;
use report::review::{Part, Review};
use twin::plan::{Options, Verdict};

use super::plan::{failing_verdict, plan};
use crate::exit::Exit;
use crate::output::{self, Format, SummaryArgs};
use crate::twin_args::{Simulation, TwinArgs};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Renders the working tree and the base, and plans every app that differs as one change. Nothing is done to the cluster.

Examples:
  plimsoll review --no-cluster
  plimsoll review --snapshot cluster.json.gz -o markdown
  plimsoll review --snapshot staging=staging.json.gz --snapshot production=production.json.gz

Exits as plan does, and 1 too when a claim, a volume, a namespace or a CRD is deleted.")]
pub struct Args {
    /// The format of the answer
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Exit 1 for this verdict and any worse
    #[arg(long, value_name = "VERDICT", default_value = "may-stall", value_parser = failing_verdict())]
    fail_on: Verdict,
    /// Let this Service, Ingress or route stop serving (repeatable)
    #[arg(long, value_name = "KIND/NAME", value_delimiter = ',')]
    allow_outage: Vec<Named>,
    /// Let this claim, volume, namespace or CRD be deleted (repeatable)
    #[arg(long, value_name = "KIND/NAME", value_delimiter = ',')]
    allow_delete: Vec<Named>,
    /// Show each field that changes, with credentials masked
    #[arg(long)]
    diff: bool,
    /// Do not ask a live API server for a dry run of each object
    #[arg(long)]
    no_dry_run: bool,
    #[command(flatten)]
    summary: SummaryArgs,
    #[command(flatten)]
    repository: RepositoryArgs,
    #[command(flatten)]
    clusters: ClustersArgs,
    #[command(flatten)]
    twin: TwinArgs,
}

/// What the clusters of one review share.
struct Reviewer<'a> {
    args: &'a Args,
    repo: &'a Repository,
    survey: &'a Survey,
    options: Options,
    simulation: Simulation,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let mut summary = args.summary.open()?;
    let simulation = args.twin.clone().read()?;
    let repo = args.repository.open()?;
    let (config, settings) = args.repository.settings(&repo, args.clusters.connection.namespace.as_deref())?;
    let (mut clusters, tools) = (args.clusters.read()?, args.repository.tools()?);
    let survey = output::spin("Rendering the apps", || {
        Survey::of(&repo, &settings, &clusters, &tools, args.repository.render_all)
    });
    let survey = survey.map_err(anyhow::Error::msg)?;
    let mut names = survey.clusters();
    names.retain(|name| clusters.picked.is_none() || Some(*name) == survey.only.as_deref());
    let reviewer = Reviewer {
        args: &args,
        repo: &repo,
        survey: &survey,
        options: Options { config, ..Options::default() },
        simulation,
    };
    let mut parts = Vec::new();
    for name in &names {
        let cluster =
            clusters.named.remove(*name).or_else(|| clusters.only.take_if(|_| Some(*name) == survey.only.as_deref()));
        let is_known = cluster.is_some();
        parts.push(reviewer.review(name, names.len() > 1, cluster.unwrap_or_else(|| clusters.unknown()), is_known)?);
    }
    let review = parts.into_iter().reduce(Review::and).context("no app deploys to that cluster")?;
    match args.output {
        Format::Text => output::print(&review.outline().text()),
        Format::Markdown => output::print(&review.outline().markdown()),
        Format::Json => output::stream(|out| report::json::write(&review, out)),
    }?;
    summary.write(|| review.outline().markdown())?;
    let is_grave = review.plan.grave_outages().next().is_some() || review.grave_deletions().next().is_some();
    Ok(Exit::bad_if(review.plan.verdict >= args.fail_on || is_grave))
}

impl Reviewer<'_> {
    fn review(&self, name: &str, is_one_of_several: bool, cluster: Cluster, is_known: bool) -> anyhow::Result<Review> {
        let args = self.args;
        let taken = cluster.snapshot.header.taken.filter(|_| is_known && cluster.client.is_none());
        let mut merge = output::spin("Working out the change", || {
            Merge::of(self.survey, self.repo, name, cluster, !args.no_dry_run)
        })?;
        let snapshot = Arc::new(std::mem::take(&mut merge.snapshot));
        let twin = output::spin("Building the twin", || self.simulation.twin(&snapshot))?;
        let mut plan = plan(&twin, &merge.change, &self.options);
        if !is_known {
            // The twin would list every kind that it could not read.
            plan.not_checked.clone_from(&merge.change.not_checked);
            let reason = if args.clusters.has_snapshots() {
                "a cluster has no --snapshot NAME=FILE"
            } else {
                "there is no cluster; --snapshot gives one"
            };
            let check = "placement, quotas, admission, and all that the repository does not hold".to_owned();
            plan.not_checked
                .splice(..0, (!merge.change.steps.is_empty()).then(|| NotChecked { check, reason: reason.to_owned() }));
        }
        match findings::brought(&merge, is_known.then_some(&snapshot), &self.options.config) {
            Ok(notes) => plan.notes.extend(notes),
            Err(gap) => plan.not_checked.push(gap),
        }
        plan.not_checked.extend(self.survey.not_checked.iter().cloned());
        let mut report = Report::new(&plan, &merge.change, &snapshot.header);
        report.allow_outages(&plan, |key| args.allow_outage.iter().any(|named| named.is(key)));
        report.forget_pods(|namespace| !snapshot.header.has_all_in("Pod", namespace));
        if args.diff {
            report.show_diff(&merge.change, false);
        }
        if let Some(taken) = taken {
            report.show_age(taken, jiff::Timestamp::now());
        }
        let part =
            Part { cluster: is_one_of_several.then_some(name), plan: &plan, change: &merge.change, apps: &merge.apps };
        crate::cluster::discard((twin, snapshot));
        Ok(Review::new(&part, report, |key| args.allow_delete.iter().any(|named| named.is(key))))
    }
}
