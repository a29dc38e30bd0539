//! An audit that people finish: its length, its order, and where it sends them. The rest is in `tests/audit`.

use serde_json::{Value, json};

use crate::support::*;

fn of_release(object: &Value, release: &str, chart: &str) -> Value {
    let marks = json!({"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": "default"});
    object.with("/metadata/annotations", marks).with("/metadata/labels/helm.sh~1chart", chart)
}

fn with_apps(mut cluster: Snapshot, number: usize) -> Snapshot {
    for at in 0..number {
        let app = deployment(&format!("app-{at}"), if at == 7 { 9 } else { 2 });
        cluster = cluster.and(app.with("/metadata/namespace", format!("team-{}", at % 10)));
    }
    cluster
}

#[test]
fn past_a_screenful_it_summarises_and_keeps_the_list_behind_all() {
    let [some, many] = [50, 200].map(|number| with_apps(Snapshot::of(three_zones()), number));
    let summary = many.ask("audit").exits(1).says("warning[no-pdb] 200 findings Deployment team-7/app-7: it has no");
    let summary = summary.says("197 more: 20 in namespace team-1,").says("--all lists every finding").stdout;
    assert_eq!(summary.lines().count(), some.ask("audit").stdout.lines().count());
    assert_eq!(many.ask("audit --all").exits(1).stdout.matches("warning[no-pdb] Deployment").count(), 200);

    let few = with_apps(Snapshot::of(three_zones()), 2);
    assert_eq!(few.ask("audit").stdout, few.ask("audit --all").stdout);
}

#[test]
fn what_is_about_to_break_comes_before_what_charts_ship() {
    let mut cluster = Snapshot::of(three_zones()).running(&deployment("own", 2), &["a-0", "b-0"]);
    cluster = cluster.and(of_release(&budget("own", "maxUnavailable", 0), "guard", "guard-1.0.0"));
    for (release, chart) in [("one", "stack-2.1.0-rc.1"), ("two", "stack-2.2.0")] {
        for at in 0..10 {
            let chart = if at < 8 { chart } else { "sub-chart-v0.3.0" };
            cluster = cluster.and(of_release(&deployment(&format!("{release}-{at}"), 2), release, chart));
        }
    }
    // As a StatefulSet's claims do, it has the chart's label and no release's marks.
    cluster = cluster.and(deployment("stray", 2).with("/metadata/labels/helm.sh~1chart", "stack-2.2.0"));
    let text = cluster
        .ask("audit --rule no-pdb,no-spread,pdb-blocks-drain")
        .says("the worst first: error[pdb-blocks-drain] 1 finding PodDisruptionBudget default/own")
        .says("change it in the values or the chart of the Helm release default/guard")
        .says("charts stack, sub-chart: 42 warnings in the Helm release default/one, the Helm release default/two warning")
        .says("warning[no-pdb] Deployment default/one-0 and 20 more")
        .stdout;
    assert!(text.find("warning[no-spread] 1 finding").unwrap() < text.find("Shipped by charts").unwrap(), "{text}");
}

#[test]
fn no_command_is_given_for_an_object_that_a_tool_owns() {
    let web = deployment("web", 2);
    let flux = |group: &str| json!({format!("{group}/name"): "apps", format!("{group}/namespace"): "flux-system"});
    let argo = "/metadata/annotations/argocd.argoproj.io~1tracking-id";
    let owned = [
        (of_release(&web, "shop", "web-1.0.0"), "the values or the chart of the Helm release default/shop"),
        (web.with(argo, "shop:apps/Deployment:default/web"), "Git, in the source of the Argo CD application shop"),
        (
            web.with("/metadata/labels/app.kubernetes.io~1instance", "shop")
                .with("/metadata/managedFields", json!([{"manager": "argocd-controller"}])),
            "the Argo CD application shop",
        ),
        (web.with("/metadata/labels", flux("kustomize.toolkit.fluxcd.io")), "the Flux Kustomization flux-system/apps"),
        (web.with("/metadata/labels", flux("helm.toolkit.fluxcd.io")), "the Flux HelmRelease flux-system/apps"),
        (web.with("/metadata/labels/helm.sh~1chart", "web-1.0.0"), "the values or the templates of the chart web"),
    ];
    let cluster = |web: &Value| Snapshot::of(three_zones()).running(web, &["a-0", "b-0"]);
    cluster(&web).ask("audit --diff").says("kubectl patch deployment/web").says("kubectl create");
    for (web, source) in owned {
        let cluster = cluster(&web);
        for command in ["audit --diff", "audit --fix", "audit --diff -o markdown", "audit --diff -o html"] {
            let said =
                cluster.ask(command).says(source).says("set /spec/template/spec/topologySpreadConstraints to").stdout;
            assert!(!said.contains("kubectl patch") && !said.contains("kubectl create"), "{said}");
        }
        let patch = &cluster.ask("audit --diff -o json").json()["patches"][0];
        assert!(patch["owner"]["change_in"].as_str().unwrap().ends_with(source), "{patch}");
    }
}
