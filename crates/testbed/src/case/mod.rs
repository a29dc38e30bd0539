//! A question, with what a real control plane answered, to hold a plimsoll binary to with no cluster.
//!
//! A case is a JSON object with a `name`, a `cluster` (a snapshot), and one of:
//!
//! | Question | Fields |
//! |---|---|
//! | `plan` | `change`: objects; `observed`: `{verdict, workloads: [{kind, namespace, name, verdict, removed, zones or cause, swept}]}`; `swept` says that a pod waited for the scheduler's slow retry |
//! | `plan RELEASE CHART` | the same, and `release`: its name; `change` is then the chart, hooks and all |
//! | `plan`, on a real node | `change`; `known`: `certain`, or `node` where the node or image decides whether pods start; `observed`: `{verdict, refusal, ports: [{service, port, answered_before, gap, answers_after}]}` |
//! | `fit` | `probes`: `[{pod, fits, message, scores}]` |
//! | `drill` | `arguments`; `observed`: `{blocked, workloads: [{kind, namespace, name, ready_during, ready_after}]}` |
//!
//! A real run is one of many possible, so plimsoll must allow for it, and may allow for others too. A plan's case
//! may also have `repeats`: more real runs from the same snapshot, each like `observed`.

mod chart;
mod node;
mod read;
mod rules;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::json::{array, namespace, text};
use crate::tools::Tool;
use crate::wait_within;

pub use chart::write_chart;
pub use node::real_outage;
pub use read::read;

/// Against a hang. On a busy machine, a search that takes seconds alone can take minutes.
const DEADLINE: Duration = Duration::from_secs(600);

/// Puts the case's question to `binary`, leaving its input and output in `folder`. An error is a disagreement;
/// otherwise this gives a word for what plimsoll said.
pub fn judge(binary: &Path, case: &Value, folder: &Path) -> Result<String> {
    let ask = |arguments: &[&str], objects: &[Value]| ask(binary, folder, &case["cluster"], arguments, objects);
    if let Some(probes) = case["probes"].as_array() {
        let pods: Vec<Value> = probes.iter().map(|probe| probe["pod"].clone()).collect();
        rules::fit(probes, &ask(&["fit"], &pods)?.0)
    } else if let Some(arguments) = case["arguments"].as_array() {
        let arguments: Vec<&str> = ["drill"].into_iter().chain(arguments.iter().map(text)).collect();
        let (said, code) = ask(&arguments, &[])?;
        rules::drill(&case["observed"], &said, code)
    } else {
        plan(binary, case, folder)?.judge(case)
    }
}

/// What `plan` answered.
pub struct Plan {
    pub json: Value,
    code: i32,
}

/// Plans the case's change.
pub fn plan(binary: &Path, case: &Value, folder: &Path) -> Result<Plan> {
    let change = array(&case["change"]);
    let (json, code) = match case["release"].as_str() {
        None => ask(binary, folder, &case["cluster"], &["plan"], change)?,
        Some(release) => {
            write_chart(folder, change)?;
            let helm = format!("--helm={}", Tool::Helm4.find()?.display());
            let arguments = ["plan", release, "./chart", &helm, "--wait", "--namespace", namespace(&case["change"][0])];
            ask(binary, folder, &case["cluster"], &arguments, &[])?
        }
    };
    Ok(Plan { json, code })
}

impl Plan {
    /// Gives the verdict, if the plan allows for every real run of the case.
    pub fn judge(&self, case: &Value) -> Result<String> {
        if case["known"].is_string() {
            return node::plan(case, &self.json, self.code);
        }
        let verdict = rules::plan(&case["observed"], &self.json, self.code)?;
        for (number, repeat) in (1..).zip(array(&case["repeats"])) {
            rules::plan(repeat, &self.json, self.code).with_context(|| format!("repeat {number}"))?;
        }
        Ok(verdict)
    }
}

fn ask(binary: &Path, folder: &Path, cluster: &Value, arguments: &[&str], objects: &[Value]) -> Result<(Value, i32)> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join("cluster.json"), cluster.to_string())?;
    let mut command = Command::new(std::path::absolute(binary)?);
    command.current_dir(folder).args(arguments).args(["--snapshot", "cluster.json", "-o", "json"]);
    if !objects.is_empty() {
        fs::write(
            folder.join("change.json"),
            json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        )?;
        command.args(["-f", "change.json"]);
    }
    let (answer, errors) = (folder.join("answer.json"), folder.join("stderr.txt"));
    command.env("KUBECONFIG", "/dev/null").stdin(Stdio::null());
    command.stdout(File::create(&answer)?).stderr(File::create(&errors)?);
    let mut child = command.spawn().with_context(|| format!("cannot run {}", binary.display()))?;
    if let Err(late) = wait_within(DEADLINE, "an answer", || Ok(child.try_wait()?.is_some())) {
        child.kill()?;
        child.wait()?;
        bail!(late);
    }
    let status = child.wait()?;
    let code = status.code().unwrap_or(-1);
    ensure!(code == 0 || code == 1, "{status}: {}", String::from_utf8_lossy(&fs::read(errors)?).trim());
    Ok((serde_json::from_slice(&fs::read(answer)?).context("the answer is not JSON")?, code))
}
