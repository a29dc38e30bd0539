//! helmfile's releases.

use super::*;

#[test]
fn environments_and_needs_are_followed_and_removal_is_told_from_uninstalling() {
    let Some(repo) = Repo::new() else { return };
    let state = "environments:\n  default:\n    values: [env.yaml]\n---\nreleases:\n- {name: db, chart: ../chart, wait: true, values: [db.yaml]}\n- name: web\n  chart: ../chart\n  needs: [db]\n  set: [{name: tag, value: {{ .Values.tag }}}]\n";
    repo.chart("chart")
        .file("deploy/helmfile.yaml.gotmpl", state)
        .file("deploy/env.yaml", "tag: v1")
        .file("deploy/db.yaml", "cpu: 100m")
        .commit();
    let owned = |name: &str| {
        let named = annotated(&deployment(name, 2), "meta.helm.sh/release-name", name)
            .with("/metadata/labels/app.kubernetes.io~1managed-by", "Helm");
        annotated(&named, "meta.helm.sh/release-namespace", "default")
    };
    let cluster = Snapshot::of([node("n", "z").cpu("4")])
        .running(&owned("db").cpu("200m"), &["n", "n"])
        .running(&owned("web"), &["n", "n"]);
    let review = repo.file("deploy/env.yaml", "tag: v2").review_on(&cluster, 0);
    assert_eq!(
        (changed(&review), each(&review["apps"], "tool")),
        (vec!["web changed lands".to_owned()], vec!["helmfile"; 2])
    );
    warns(&review, "hand-edit-stays", "helmfile apply");
    let review = repo.file("deploy/db.yaml", "cpu: 9").review_on(&cluster, 1);
    assert_eq!(named(&review["workloads"], "web")["causes"], json!(["not-applied"]));
    let review = repo.undo().edit("deploy/helmfile.yaml.gotmpl", "needs: [db]", "installed: false").review(0);
    assert_eq!(deleted(&review), ["Deployment/web"]);
    warns(
        &repo.file("deploy/helmfile.yaml.gotmpl", state.split("- name: web").next().unwrap()).review(0),
        "kept",
        "stays installed",
    );
}

#[test]
fn a_crd_and_its_user_cannot_both_be_new() {
    let Some(repo) = Repo::new() else { return };
    let spec = json!({"group": "shop.example", "scope": "Namespaced", "names": {"kind": "Till", "plural": "tills"}, "versions": [{"name": "v1", "served": true, "storage": true}]});
    let definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "tills.shop.example", spec);
    repo.file("helmfile.yaml", "releases: []\n").commit().chart("operator").chart("user");
    repo.objects("operator/crds/till.yaml", &[definition])
        .objects("user/templates/till.yaml", &[object("shop.example/v1", "Till", "first", json!({}))]);
    repo.file(
        "helmfile.yaml",
        "releases:\n- {name: user, chart: ./user, needs: [operator]}\n- {name: operator, chart: ./operator}\n",
    );
    warns(&repo.review(0), "diff-needs-crd", "no kind Till yet");
}

#[test]
fn an_environment_that_is_misspelt_or_not_chosen_is_named() {
    let Some(repo) = Repo::new() else { return };
    let state = "environments:\n  default:\n    values: [{tag: v1, path: /api, paths: [/api]}]\n  live:\n    values: [live.yaml]\n---\nreleases:\n- name: web\n  chart: ./chart\n  values: [{tag: {{ .Values.tag }}}]\n";
    repo.chart("chart").file("helmfile.yaml.gotmpl", state).file("live.yaml", "tag: v1").commit();
    repo.file("live.yaml", "tag: v2").run("review --no-cluster").exits(0).says("other environments (live)");
    repo.run("review --no-cluster -e live").exits(0).says("image v1 → v2");
    repo.run("review --no-cluster -e life").exits(0).says("UNKNOWN").says("no environment \"life\"");
}
