//! Installs and upgrades a case's release with the real helm.
//!
//! helm goes through steps: each pre hook, the release's objects, each post hook. It runs with `--wait`, since a plan
//! takes post hooks to come after the rollout. Of hooks it waits only for Jobs and Pods. A stalled upgrade would wait
//! until its timeout, so it is ended once the case is at rest and the step that helm is at cannot finish.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use testbed::case::write_chart;
use testbed::json::{text, uid};
use testbed::shop::Running;
use testbed::tools::Tool;

use super::rollout::Applied;
use super::view::View;
use super::{Lane, release};
use crate::differential::generate::UPGRADED;

/// Objects that helm applies together.
struct Step<'a> {
    objects: Vec<&'a Value>,
    is_hook: bool,
}

impl Lane<'_> {
    /// Does not wait for the pods.
    pub(super) fn install_chart(&self, chart: &[Value]) -> Result<()> {
        self.start_helm(chart, &[])?.finish()?.exits(0).map(drop)
    }

    /// `before` are the objects that were there.
    pub(super) fn upgrade(&self, chart: &[Value], before: &[Value]) -> Result<Applied> {
        let steps = steps(chart);
        // The steps that helm has begun. It passed all but the last.
        let begun = |view: &View| steps.iter().rposition(|step| step.has_begun(view, before)).map_or(0, |at| at + 1);
        let is_held_up = |view: &View| steps[..begun(view)].last().is_some_and(|step| step.holds_helm(view));
        let reached = |count: usize| steps[..count].iter().flat_map(|step| &step.objects).copied().cloned().collect();

        let mut helm = self.start_helm(chart, &["--wait", "--timeout=10m"])?;
        let started = Instant::now();
        loop {
            ensure!(started.elapsed() < testbed::PATIENCE * 4, "helm does not end:\n{}", helm.stderr());
            let has_stopped = || Ok(!helm.is_running() || is_held_up(&self.view()));
            self.cluster.wait("helm to end or be held up", has_stopped).with_context(|| helm.stderr())?;
            if !helm.is_running() {
                break;
            }
            let view = self.settle().context("during the upgrade")?;
            if helm.is_running() && is_held_up(&view) {
                return Ok(Applied::AtRest { reached: reached(begun(&view)), view });
            }
        }

        let ended = helm.finish()?;
        let view = self.settle().context("after the upgrade")?;
        let count = match ended.stderr.trim() {
            _ if ended.code == Some(0) => steps.len(),
            said if said.contains(" is invalid") => return Ok(Applied::Rejected(said.to_owned())),
            // Admission refused a hook that is a Pod, which is the step after the last one begun.
            said if said.contains("pods \"") && said.contains(" is forbidden") => begun(&view) + 1,
            _ => bail!("helm failed: {ended}"),
        };
        Ok(Applied::AtRest { reached: reached(count), view })
    }

    fn start_helm(&self, chart: &[Value], flags: &[&str]) -> Result<Running> {
        let folder = self.cluster.folder().join(&self.name);
        write_chart(&folder, chart)?;
        let mut helm = Command::new(Tool::Helm4.find()?);
        // One home for all cases, so that they share a cache of what the API serves.
        helm.env_clear().env("HOME", self.cluster.folder()).env("KUBECONFIG", self.cluster.kubeconfig());
        helm.args(["upgrade", "--install", release::NAME, "./chart", "--namespace", &self.name]).args(flags);
        // A case's snapshot has no managed fields, and fetching the server's schemas would take most of helm's time.
        helm.args(["--server-side=false", "--disable-openapi-validation"]);
        Running::start(helm.current_dir(&folder), &folder)
    }
}

/// The chart lists its hooks in the order in which they run.
fn steps(chart: &[Value]) -> Vec<Step<'_>> {
    let events = |object: &Value| text(&object["metadata"]["annotations"]["helm.sh/hook"]).to_owned();
    let hooks = |when: &'static str| {
        let hooks = chart.iter().filter(move |object| events(object).starts_with(when));
        hooks.map(|hook| Step { objects: vec![hook], is_hook: true })
    };
    let own = Step { objects: chart.iter().filter(|object| events(object).is_empty()).collect(), is_hook: false };
    hooks("pre").chain([own]).chain(hooks("post")).collect()
}

impl Step<'_> {
    fn has_begun(&self, view: &View, before: &[Value]) -> bool {
        let is_upgraded = |object: &Value| !object["metadata"]["annotations"][UPGRADED].is_null();
        let is_new = |live: &Value| before.iter().all(|old| uid(old) != uid(live));
        if self.is_hook {
            return self.objects.iter().all(|hook| view.workload(hook).is_some_and(is_new));
        }
        let mut upgraded = self.objects.iter().filter(|object| is_upgraded(object)).peekable();
        upgraded.peek().is_some() && upgraded.all(|object| view.workload(object).is_some_and(is_upgraded))
    }

    fn holds_helm(&self, view: &View) -> bool {
        let is_awaited = |workload: &Value| !self.is_hook || matches!(text(&workload["kind"]), "Job" | "Pod");
        let mut workloads = self.objects.iter().filter_map(|object| view.workload(object));
        workloads.any(|workload| is_awaited(workload) && !view.is_complete(workload))
    }
}
