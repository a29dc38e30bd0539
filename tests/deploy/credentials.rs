//! A marker is planted wherever people keep credentials, and no command may print it in any format.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::proxy::Fault;
use testbed::shop::{Finished, Running, Shop};

use crate::{PLIMSOLL, proxied, with_one_helm};

const MARKER: &str = "Zq7planted";
/// `%` is the marker, and `#` tells the live version from the new one.
const OBJECTS: &str = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations: {example.com/token: %a#, example.com/secret-key: %b#, example.com/webhook-url: "https://chat.example/%c#"}
data:
  url: postgres://app:%d#@db/shop
  app.properties: |
    threads=#
    db.password=%e#
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {anything: %f#}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: vault}
spec:
  replicas: 2
  selector: {matchLabels: {app: vault}}
  template:
    metadata:
      labels: {app: vault}
      annotations: {example.com/secret-key: %g#}
    spec:
      nodeSelector: {pool: POOL}
      containers:
      - env: [{name: DB_PASSWORD, value: %h#}, {name: LOG_LEVEL, value: level-#}]
        name: main
        args: [--password=%i#, --api-token, %j#, --workers=#]
        image: example.com/vault:v1
        livenessProbe: {exec: {command: [check, --password=%k#]}}
        readinessProbe:
          httpGet: {port: 80, path: "/ready?token=%l#", httpHeaders: [{name: Authorization, value: Token %m#}]}
"#;
const AUTOSCALER: &str = "apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: vault, annotations: {example.com/token: %n}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: vault}
  maxReplicas: 4
  metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 500m}}}]
";
const READ_NO_OBJECT: [&str; 3] = ["policy", "demo", "completions"];

/// Taken from the program's help, so that a new command cannot be forgotten here.
fn commands_under(shop: &Shop<'_>, parent: &str) -> Result<Vec<String>> {
    let help = shop.run(&format!("{parent} --help"))?.exits(0)?.stdout;
    let Some((_, listed)) = help.split_once("Commands:\n") else { return Ok(vec![parent.trim().to_owned()]) };
    let rows = listed.lines().take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let mut commands = Vec::new();
    for name in rows.filter_map(|row| row.split_whitespace().next()).filter(|name| *name != "help") {
        commands.extend(commands_under(shop, &format!("{parent} {name}"))?);
    }
    Ok(commands)
}

fn formats_of(shop: &Shop<'_>, command: &str) -> Result<Vec<String>> {
    let refusal = shop.run(&format!("{command} -o none"))?.stderr;
    let listed = refusal.split_once("[possible values: ").and_then(|(_, rest)| rest.split_once(']'));
    Ok(listed.with_context(|| format!("no formats in {refusal}"))?.0.split(", ").map(str::to_owned).collect())
}

/// Writes the objects as a chart and as a manifest, and gives the two paths.
fn plant(shop: &Shop<'_>, version: &str) -> Result<(String, String)> {
    let chart = shop.folder.join(format!("chart-{version}"));
    let manifest = chart.join("templates/all.yaml");
    fs::create_dir_all(chart.join("templates"))?;
    fs::write(chart.join("Chart.yaml"), "apiVersion: v2\nname: planted\nversion: 1.0.0\n")?;
    fs::write(&manifest, OBJECTS.replace('%', MARKER).replace('#', version).replace("POOL", &shop.namespace))?;
    Ok((chart.display().to_string(), manifest.display().to_string()))
}

/// A repository whose last commit has the first chart, and whose working tree has the second.
fn pull_request(shop: &Shop<'_>, charts: [&str; 2]) -> Result<String> {
    let top = shop.folder.join("repository");
    fs::create_dir_all(top.join("chart/templates"))?;
    fs::write(top.join("plimsoll.toml"), "[[source]]\npath = 'chart'\nname = 'shop'\n")?;
    let copy = |chart: &str| {
        let mut files = ["Chart.yaml", "templates/all.yaml"].into_iter();
        files.try_for_each(|file| fs::copy(format!("{chart}/{file}"), top.join("chart").join(file)).map(drop))
    };
    copy(charts[0])?;
    for line in
        ["init --initial-branch main", "add --all", "-c user.name=test -c user.email=test@example.com commit -m first"]
    {
        let done = std::process::Command::new("git").current_dir(&top).args(line.split(' ')).output()?;
        ensure!(done.status.success(), "git {line}: {done:?}");
    }
    copy(charts[1])?;
    Ok(top.display().to_string())
}

fn ask(shop: &Shop<'_>, line: &str) -> Result<Finished> {
    let said = shop.run(line)?.never_says(MARKER)?;
    // A command that gives up shows nothing, and so proves nothing.
    ensure!(said.code != Some(2) && !said.stderr.lines().any(|line| line.starts_with("error: ")), "{said}");
    Ok(said)
}

#[test]
fn no_command_shows_a_credential_in_any_format() {
    with_one_helm(|shop| {
        let ((live_chart, live), (chart, manifest)) = (plant(shop, "1")?, plant(shop, "2")?);
        ask(shop, &format!("deploy shop {live_chart}"))?.exits(0)?;
        let saved = shop.folder.join("saved.json").display().to_string();
        ask(shop, &format!("snapshot {saved} --secrets --releases"))?.exits(0)?;
        let snapshot = fs::read_to_string(&saved)?;
        ensure!(snapshot.contains("example.com/vault:v1") && !snapshot.contains(MARKER), "the snapshot has the marker");
        ask(shop, &format!("plan -f {live} --snapshot {saved}"))?.says("nothing changes")?;
        ask(shop, &format!("plan shop {live_chart} --snapshot {saved}"))?.says("nothing changes")?;

        let on_saved = format!("--snapshot {saved}");
        fs::write(shop.folder.join("hpa.yaml"), AUTOSCALER.replace('%', MARKER))?;
        let rows: String = (0..600).map(|at| format!("{},1\n", at * 15)).collect();
        fs::write(shop.folder.join("load.csv"), format!("time,cpu\n{rows}"))?;
        let load = format!("-f hpa.yaml -f {manifest} --no-cluster --trace load.csv --pod-capacity cpu=1");
        let repository = pull_request(shop, [&live_chart, &chart])?;
        ask(shop, &format!("review {repository} --diff --no-cluster"))?.says("--password=(new secret)")?;
        let questions = [
            ("review", format!("{repository} --diff --summary summary.md")),
            ("review", format!("{repository} --diff {on_saved}")),
            ("review", format!("{repository} --diff --no-cluster")),
            ("status", String::new()),
            ("plan", format!("shop {chart} --diff --only images --summary summary.md")),
            ("plan", format!("-f {manifest} --diff {on_saved}")),
            ("plan", format!("shop {chart} --diff {on_saved}")),
            ("fit", format!("-f {manifest} {on_saved}")),
            ("audit", format!("-f {manifest} --no-cluster --diff")),
            ("audit", format!("shop {chart} --no-cluster --diff")),
            ("audit", "--diff".to_owned()),
            ("drill", format!("--drain pool={}", shop.namespace)),
            ("spread", String::new()),
            ("deploy", format!("shop {chart} --only images --summary summary.md")),
            ("reconcile", format!("shop {live_chart}")),
            ("status", "shop".to_owned()),
            ("recover", "shop".to_owned()),
            ("who-can", format!("get secrets -f {manifest} {on_saved}")),
            ("hpa replay", load.clone()),
            ("hpa tune", format!("{load} --candidates 10")),
            ("volumes list", on_saved.clone()),
            ("volumes sweep", on_saved.clone()),
            ("volumes backup", "-l app=vault --keep 1 --dry-run".to_owned()),
            ("snapshot", "again.json".to_owned()),
        ];
        for command in commands_under(shop, "")? {
            let is_asked = questions.iter().any(|(asked, _)| *asked == command);
            ensure!(is_asked || READ_NO_OBJECT.contains(&command.as_str()), "this test does not try `{command}`");
        }
        for (command, rest) in questions {
            for format in formats_of(shop, command)? {
                ask(shop, &format!("{command} {rest} -o {format}"))?;
            }
        }
        let summary = fs::read_to_string(shop.folder.join("summary.md"))?;
        ensure!(summary.contains("(secret)") && !summary.contains(MARKER), "the summary has the marker");

        let diff = format!("plan shop {chart} --diff -o markdown");
        let shown = ["postgres://app:(secret)@db/shop", "/ready?token=(secret)", "--password=(new secret)"];
        let readable = ["level-1", "level-2", "--workers=2", "threads=2"];
        shown.iter().chain(&readable).try_fold(ask(shop, &diff)?, |said, words| said.says(words))?;
        let against_saved = ask(shop, &format!("{diff} {on_saved}"))?;
        shown.iter().chain(&readable[1..]).try_fold(against_saved, |said, words| said.says(words))?;
        let open = shop.run(&format!("{diff} --show-credentials"))?.never_says(&format!("{MARKER}f"))?;
        "abcdeghijklm".chars().try_fold(open, |said, place| said.says(&format!("{MARKER}{place}2")))?;
        Ok(())
    });
}

/// A webhook, and so helm, may quote all that it was sent.
#[test]
fn no_refusal_shows_a_credential() {
    with_one_helm(|shop| {
        let ((live_chart, _), (chart, _)) = (plant(shop, "1")?, plant(shop, "2")?);
        ask(shop, &format!("deploy shop {live_chart}"))?.exits(0)?;
        let proxy = proxied(shop)?;
        let refuse = |is_dry_run: bool| {
            proxy.set(move |request| {
                // With no punctuation left, only the values themselves give it away.
                let quoted = String::from_utf8_lossy(&request.body).replace(['"', '=', ':', '@'], " ");
                let is_write = request.method == "PATCH" && request.path.contains("/deployments/");
                Fault::status(422, &format!("will not take {quoted}"))
                    .when(is_write && request.path.contains("dryRun") == is_dry_run)
            });
        };
        refuse(true);
        ask(shop, &format!("plan shop {chart}"))?.exits(1)?.says("will not take")?;
        refuse(false);
        ask(shop, &format!("deploy shop {chart} --on-failure keep"))?.exits(4)?.says("will not take")?;
        ask(shop, "audit --rule release-failed -o json")?.says("revision 2 failed")?;

        fs::write(format!("{chart}/templates/check.yaml"), r#"{{ fail (print "too weak " .Values.db.password) }}"#)?;
        shop.run(&format!("plan shop {chart} --set db.password={MARKER}"))?.says("too weak (secret)").map(drop)
    });
}

/// The controller puts the refusal of a pod into the Deployment's status.
#[test]
fn no_controllers_complaint_shows_a_credential() {
    with_one_helm(|shop| {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
        let here = json!({"matchLabels": {"kubernetes.io/metadata.name": shop.namespace}});
        let quoting = "'will not run ' + object.spec.containers[0].env[0].value";
        let policy = json!({"matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
                            "validations": [{"expression": "false", "messageExpression": quoting}]});
        let binding = json!({"policyName": shop.namespace, "validationActions": ["Deny"]});
        for (plural, spec) in [("policies", policy), ("policybindings", binding)] {
            let path = format!("/apis/admissionregistration.k8s.io/v1/validatingadmission{plural}");
            shop.cluster.create(&path, &json!({"metadata": {"name": shop.namespace}, "spec": spec}))?;
        }
        let pod = json!({"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
        shop.cluster.wait("the policy", || {
            let tried = shop.cluster.create(&shop.path("api/v1", "pods?dryRun=All"), &pod);
            Ok(tried.is_err_and(|error| format!("{error:#}").contains("ValidatingAdmissionPolicy")))
        })?;
        shop.start_helm(&format!("install shop {}", plant(shop, "1")?.0))?.finish()?.exits(0)?;
        shop.cluster.wait("the complaint", || {
            Ok(shop.list("apis/apps/v1", "deployments")?[0]["status"].to_string().contains(MARKER))
        })?;
        ask(shop, "status shop")?.says("will not run (secret)")?;
        ask(shop, "audit --rule rollout-stuck")?.says("will not run (secret)")?;
        ask(shop, "snapshot")?.says("will not run (secret)").map(drop)
    });
}

#[test]
fn a_charts_copy_is_private_and_does_not_outlast_the_next_run() {
    with_one_helm(|shop| {
        let (temporary, slow) = (shop.folder.join("tmp"), shop.folder.join("slow-helm"));
        fs::create_dir(&temporary)?;
        let script = format!("#!/bin/sh\n[ \"$1\" = package ] && sleep 600\nexec {} \"$@\"\n", shop.helm.display());
        fs::write(&slow, script)?;
        fs::set_permissions(&slow, fs::Permissions::from_mode(0o755))?;
        let start = |line: &str| Running::start(shop.plimsoll(line).env("TMPDIR", &temporary), &shop.folder);
        let folders = || anyhow::Ok(fs::read_dir(&temporary)?.flatten().map(|entry| entry.path()).collect::<Vec<_>>());
        let refused = || start("deploy shop CHART --only images")?.finish()?.exits(1);

        let mut doomed = start(&format!("deploy shop CHART --helm {}", slow.display()))?;
        doomed.until("its folder", |_| Ok(folders()?.iter().any(|folder| folder.join("archive").exists())))?;
        ensure!(fs::metadata(&folders()?[0])?.permissions().mode() & 0o777 == 0o700);
        refused()?;
        ensure!(folders()?.len() == 1, "a live run's folder was cleared");
        doomed.signal(rustix::process::Signal::KILL)?;
        doomed.finish()?;
        refused()?;
        ensure!(folders()?.is_empty(), "a killed run's folder was left");

        // A limit on the size of files stands in for a full disk.
        let (chart, _) = plant(shop, "1")?;
        let mut random = fastrand::Rng::with_seed(1);
        fs::write(format!("{chart}/noise"), (0..8000).map(|_| random.u8(..)).collect::<Vec<_>>())?;
        let mut cramped = shop.command("sh");
        cramped.args(["-c", r#"trap '' XFSZ; ulimit -f 4; exec "$0" deploy shop "$1""#, PLIMSOLL, &chart]);
        Running::start(&mut cramped, &shop.folder)?
            .finish()?
            .exits(2)?
            .says("cannot keep a copy of the chart in")?
            .says("too large")?;
        Ok(())
    });
}
