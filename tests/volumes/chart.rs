//! The chart's CronJobs: their own arguments, run with their own rights.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;
use testbed::agent::DRIVER;
use testbed::json::{array, text};
use testbed::tools::{self, Tool};

use crate::Team;

#[test]
fn the_jobs_are_off_by_default_and_can_do_their_work() -> Result<()> {
    let (Some(helm), Some(team)) = (Tool::Helm4.or_skip(), Team::new("scheduled")) else { return Ok(()) };
    let chart = tools::workspace().join("charts/plimsoll");
    let render = |values: &str| {
        let output = Command::new(&helm)
            .args(["template", "plimsoll", "-n", "scheduled", "--set", values])
            .arg(&chart)
            .output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    };
    let job = |task: &str| {
        let (name, file) = (format!("plimsoll-volumes-{task}"), team.cluster.folder().join(task));
        let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(team.cluster.kubeconfig())?)?;
        kubeconfig["users"][0]["user"]["token"] =
            team.cluster.kubectl(&["create", "token", "-n", "scheduled", &name])?.trim().into();
        std::fs::write(&file, kubeconfig.to_string())?;
        let job = team.cluster.get(&format!("/apis/batch/v1/namespaces/scheduled/cronjobs/{name}"))?;
        let arguments = array(&job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["args"]);
        anyhow::Ok((arguments[1..].iter().map(text).collect::<Vec<_>>().join(" "), file))
    };
    assert!(!render("audit.enabled=true")?.contains("plimsoll-volumes"));
    assert!(render("volumes.backup.enabled=true").is_err());

    let values = format!(
        "audit.enabled=false,volumes.backup.enabled=true,volumes.backup.selector=app=db,volumes.backup.keep=1,\
         volumes.sweep.enabled=true,volumes.sweep.olderThan=0s,volumes.sweep.unusedClaims=true,volumes.sweep.trustDrivers[0]={DRIVER}"
    );
    let (released, unused) = (team.released("gone")?, team.claim("unused", "delete")?);
    team.cluster.apply("scheduled", &render(&values)?)?;
    let (words, kubeconfig) = job("sweep")?;
    assert_eq!(team.outcome_via(&words, &released, &kubeconfig)?, "would-delete");
    let (words, kubeconfig) = job("backup")?;
    assert_eq!([team.ask_via(&words, &kubeconfig)?.0, team.ask_via(&words, &kubeconfig)?.0], [0, 0]);
    assert_eq!(team.snapshots()?.len(), 1);

    team.cluster.apply("scheduled", &render(&format!("{values},volumes.sweep.confirm=true"))?)?;
    let (words, kubeconfig) = job("sweep")?;
    assert_eq!(team.outcome_via(&words, &released, &kubeconfig)?, "deleted");
    assert_eq!(team.outcome_via(&words, &unused, &kubeconfig)?, "deleted");

    let mut audit = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
    audit.args([
        "audit",
        "--no-cluster",
        "--fail-on=advice",
        "--set",
        &format!("{values},volumes.sweep.confirm=true"),
        "plimsoll",
    ]);
    let audited = audit.arg(&chart).env("HELM_BIN", &helm).output()?;
    assert!(audited.status.success(), "{}", String::from_utf8_lossy(&audited.stdout));
    Ok(())
}
