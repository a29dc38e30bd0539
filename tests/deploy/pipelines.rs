//! The GitHub Action, its example workflow, and the Helm plugin.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use testbed::json::{array, text};
use testbed::shop::{Running, Shop, chart};
use testbed::tools::{self, Tool, workspace};

use crate::{PLIMSOLL, tag, with_each_helm, with_one_helm};

/// Does with the steps of `action.yml` what GitHub's runner does.
struct Job<'a> {
    shop: &'a Shop<'a>,
    action: Value,
    inputs: BTreeMap<&'a str, String>,
}

impl<'a> Job<'a> {
    fn new(shop: &'a Shop<'a>) -> Result<Self> {
        let action = serde_saphyr::from_str(&fs::read_to_string(workspace().join("action.yml"))?)?;
        Ok(Self { shop, action, inputs: [("namespace", shop.namespace.clone())].into() })
    }

    /// With an archive that holds a launcher: a debug build is too large to pack.
    fn installed(shop: &'a Shop<'a>) -> Result<Self> {
        let mut job = Self::new(shop)?;
        script(&shop.folder.join("release/plimsoll"), &format!("exec '{PLIMSOLL}' \"$@\""))?;
        ensure!(shop.command("tar").args(["-czf", "release.tar.gz", "release"]).status()?.success());
        let sum = Sha256::digest(fs::read(shop.folder.join("release.tar.gz"))?);
        job.inputs.insert("archive", "release.tar.gz".to_owned());
        job.start(0)?.finish()?.exits(2)?.says("needs its sha256")?;
        job.inputs.insert("sha256", "0".repeat(64));
        job.start(0)?.finish()?.exits(2)?.says("not the one given")?;
        ensure!(job.take("path").is_empty());
        job.inputs.insert("sha256", sum.iter().map(|byte| format!("{byte:02X}")).collect());
        job.start(0)?.finish()?.exits(0)?;
        Ok(job)
    }

    fn expand(&self, expression: &Value) -> Result<String> {
        let name = text(expression).trim_start_matches("${{ inputs.").trim_end_matches(" }}");
        let declared = self.action["inputs"].get(name).with_context(|| format!("{expression} is no input"))?;
        Ok(self.inputs.get(name).cloned().unwrap_or_else(|| text(&declared["default"]).to_owned()))
    }

    fn start(&self, step: usize) -> Result<Running> {
        let (step, folder) = (&array(&self.action["runs"]["steps"])[step], &self.shop.folder);
        let mut command = self.shop.command(text(&step["shell"]));
        command.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", text(&step["run"])]);
        for (name, expression) in step["env"].as_object().into_iter().flatten() {
            command.env(name, self.expand(expression)?);
        }
        if let Some(expression) = step.get("working-directory") {
            command.current_dir(folder.join(self.expand(expression)?));
        }
        let added = Path::new(fs::read_to_string(folder.join("path")).unwrap_or_default().trim()).join("plimsoll");
        command.env("PATH", tools::path_with(&[&folder.join("helm"), &added]));
        command.env("GITHUB_ACTION_PATH", workspace()).env("GITHUB_WORKSPACE", folder).env("RUNNER_TEMP", folder);
        for (name, file) in [("GITHUB_PATH", "path"), ("GITHUB_OUTPUT", "output"), ("GITHUB_STEP_SUMMARY", "summary")] {
            command.env(name, folder.join(file));
        }
        Running::start(&mut command, folder)
    }

    /// What the steps have written to one of the runner's files since the last look.
    fn take(&self, file: &str) -> String {
        let written = fs::read_to_string(self.shop.folder.join(file)).unwrap_or_default();
        let _ = fs::remove_file(self.shop.folder.join(file));
        written
    }
}

fn script(path: &Path, body: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("no folder")?)?;
    fs::write(path, format!("#!/bin/sh\n{body}\n"))?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}

#[test]
fn the_action_plans_and_deploys() {
    let Some(_) = Tool::Jq.or_skip() else { return };
    with_one_helm(|shop| {
        let mut job = Job::installed(shop)?;
        let pod = "{nodeSelector: {pool: nowhere}, containers: [{name: main, image: web}]}";
        fs::create_dir(shop.folder.join("deploy"))?;
        fs::write(
            shop.folder.join("deploy/web.yaml"),
            format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: web}}\nspec: {pod}\n"),
        )?;
        job.inputs.extend([("args", "-f web.yaml\n".to_owned()), ("working-directory", "deploy".to_owned())]);
        job.start(1)?.finish()?.exits(1)?.says("\n::error file=deploy/web.yaml,line=4,")?;
        ensure!(
            job.take("output").starts_with("exit-code=1\nresult=stalls\n") && job.take("summary").contains("STALLS")
        );
        job.inputs.insert("args", "-f missing.yaml".to_owned());
        job.start(1)?.finish()?.exits(2)?.says("::error title=plimsoll has no answer::error: missing.yaml")?;

        job.inputs.extend([("command", "deploy".to_owned()), ("release", "shop".to_owned()), ("chart", chart())]);
        job.inputs.insert("args", "--description two words; $(touch ran)".to_owned());
        job.start(1)?.finish()?.exits(0)?.never_says("::error")?;
        ensure!(job.take("output").contains("result=deployed") && job.take("summary").contains("DEPLOYED"));
        shop.start_helm("history shop")?.finish()?.says("two words; $(touch ran)")?;
        job.inputs.insert("args", format!("--give-up-after=1s\r\n\r\n{}\r\n", tag("api", "broken")));
        job.start(1)?.finish()?.exits(3)?.says("::error title=Deploy%3A rolled-back::Deployment/api cannot finish")?;

        shop.hold_pods();
        job.inputs.insert("args", format!("--wait\n{}", tag("api", "v2")));
        let mut cancelled = job.start(1)?;
        cancelled.until("helm to begin", |_| shop.latest_is("pending-upgrade"))?;
        // A runner sends SIGINT first, but a shell cannot trap that when the tests themselves run in the background.
        cancelled.signal(Signal::TERM)?;
        cancelled.finish()?.exits(4)?.says("cancelled")?;
        ensure!(!shop.is_locked()?);
        Ok(())
    });
}

#[test]
fn without_an_archive_the_action_builds_its_own_source() {
    with_one_helm(|shop| {
        // A stand-in for cargo: a release build takes minutes.
        let install = r#"echo "$@"; mkdir "$6/bin" && install -m 755 /dev/null "$6/bin/plimsoll""#;
        script(&shop.folder.join("cargo"), install)?;
        let job = Job::new(shop)?;
        job.start(0)?.finish()?.exits(0)?.says(&format!("install --locked --path {} --root", workspace().display()))?;
        ensure!(Path::new(job.take("path").trim()).join("plimsoll").exists());
        Ok(())
    });
}

#[test]
fn actionlint_passes_the_example_workflow_and_its_use_of_the_action() -> Result<()> {
    let Some(actionlint) = Tool::Actionlint.or_skip() else { return Ok(()) };
    let repository = tempfile::tempdir()?;
    for folder in [".git", ".github/workflows", ".plimsoll"] {
        fs::create_dir_all(repository.path().join(folder))?;
    }
    fs::copy(workspace().join("action.yml"), repository.path().join(".plimsoll/action.yml"))?;
    let example = fs::read_to_string(workspace().join("examples/github/deploy.yml"))?;
    let lint = |workflow: &str| {
        fs::write(repository.path().join(".github/workflows/deploy.yml"), workflow)?;
        Running::start(Command::new(&actionlint).current_dir(&repository), repository.path())?.finish()
    };
    for name in ["deploy", "review", "snapshot"] {
        lint(&fs::read_to_string(workspace().join(format!("examples/github/{name}.yml")))?)?.exits(0)?;
    }
    lint(&example.replace("chart:", "chard:"))?.exits(1)?.says("\"chard\" is not defined").map(drop)
}

#[test]
fn works_as_a_helm_plugin() {
    with_each_helm(|shop| {
        let helm = |line: &str| {
            let mut command = shop.command(&shop.helm);
            command.env("PATH", tools::path_with(&[&shop.helm, Path::new(PLIMSOLL)]));
            command.args(line.split(' ').map(|word| match word {
                "CHART" => chart(),
                "PLUGIN" => workspace().join("helm-plugin").display().to_string(),
                word => word.to_owned(),
            }));
            // Only the flag says where the cluster is.
            command.env_remove("KUBECONFIG").arg("--kubeconfig").arg(&shop.kubeconfig).args(["-n", &shop.namespace]);
            Running::start(&mut command, &shop.folder)?.finish()
        };
        helm("plugin install PLUGIN")?.exits(0)?;
        assert_eq!(helm("plimsoll plan shop CHART -o json")?.exits(0)?.json()?["verdict"], json!("lands"));
        helm("plimsoll deploy shop CHART")?.exits(0)?;
        assert_eq!(shop.serving("api")?, ["v1", "v1"]);
        helm(&format!("plimsoll deploy shop CHART --give-up-after 1s {}", tag("api", "broken")))?.exits(3)?;
        helm("plimsoll volumes list")?.exits(2)?.says("run plimsoll itself")?;
        Ok(())
    });
}
