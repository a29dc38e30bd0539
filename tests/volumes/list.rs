//! What counts as idle.

use anyhow::Result;
use serde_json::json;
use testbed::json::array;

use crate::{SWEEP, Team, assert_has, entry};

const WORKLOADS: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: NAME}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec: {containers: [{name: app, image: app}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: delete, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
";
const SLEEPERS: &str = "
apiVersion: batch/v1
kind: CronJob
metadata: {name: yearly}
spec:
  schedule: 0 0 1 1 *
  suspend: true
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: app, image: app}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: reports}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: off-season}
spec:
  replicas: 0
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers: [{name: app, image: app}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: uploads}}]
";

#[test]
fn lists_every_kind_of_idle_disk_and_no_other() -> Result<()> {
    let Some(team) = Team::new("listed") else { return Ok(()) };
    let kubectl = |words: &str| team.cluster.kubectl(&format!("-n listed {words}").split(' ').collect::<Vec<_>>());
    for manifest in [&WORKLOADS.replace("NAME", "db"), &WORKLOADS.replace("NAME", "old-queue"), SLEEPERS] {
        team.cluster.apply("listed", manifest)?;
    }
    let [_, shrunk, orphan, _] =
        ["data-db-0", "data-db-1", "data-old-queue-0", "data-old-queue-1"].map(|name| team.await_bound(name).unwrap());
    kubectl("scale statefulset db --replicas=1")?;
    kubectl("delete statefulset old-queue")?;
    let [_, _, unused] = ["reports", "uploads", "scratch"].map(|name| team.claim(name, "delete").unwrap());
    let released = team.released("gone")?;
    team.cluster.wait("one pod", || Ok(team.cluster.list(&team.path("pods"))?.len() == 1))?;
    assert_eq!(team.ask("backup -l app=old-queue --keep 1")?.0, 0);

    let (code, answer) = team.ask("list --price delete=0.1")?;
    assert_eq!((code, array(&answer["volumes"]).len(), &answer["monthly_cost"]), (0, 5, &json!(3.2)), "{answer}");
    let fields = ["state", "former_owner", "idle_evidence", "monthly_cost", "zones"];
    let facts = |disk| json!(fields.map(|field| &entry(&answer, disk)[field]));
    assert_eq!(facts(&shrunk), json!(["scaled-down", "StatefulSet/db", "unknown", 1.0, ["zone-a"]]));
    assert_eq!(facts(&orphan), json!(["statefulset-deleted", "StatefulSet/old-queue", "unknown", 1.0, ["zone-a"]]));
    assert_eq!(facts(&unused), json!(["unused", null, "unknown", 0.2, ["zone-a"]]));
    assert_eq!(facts(&released), json!(["released", null, "phase-change", null, ["zone-a"]]));
    assert_has(&entry(&answer, &orphan)["latest_snapshot"].to_string(), "listed/data-old-queue-0-");
    assert!(entry(&answer, &shrunk)["latest_snapshot"].is_null());
    assert_has(
        &String::from_utf8(team.run("list --price delete=0.1")?.stdout)?,
        "5 disks, 34 GiB, 3.20 a month and 1 with no --price",
    );

    // A saved snapshot gives the same list, and cannot be swept.
    let file = team.cluster.folder().join("listed.json");
    let mut save = std::process::Command::new(env!("CARGO_BIN_EXE_plimsoll"));
    assert!(
        save.arg("snapshot").arg(&file).arg("--kubeconfig").arg(team.cluster.kubeconfig()).output()?.status.success()
    );
    let saved = team.ask(&format!("list --snapshot {}", file.display()))?.1;
    assert_eq!((&saved["bytes"], &saved["not_checked"]), (&answer["bytes"], &json!([])));
    assert_eq!(entry(&saved, &orphan)["latest_snapshot"], entry(&answer, &orphan)["latest_snapshot"]);
    assert_eq!(team.run(&format!("{} --snapshot {}", *SWEEP, file.display()))?.status.code(), Some(2));
    Ok(())
}
