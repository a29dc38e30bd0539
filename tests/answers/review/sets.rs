//! ApplicationSets.

use super::*;

fn set(generator: Value, name: &str, path: &str) -> Value {
    let template = json!({"metadata": {"name": name}, "spec": application("", path)["spec"]});
    object("argoproj.io/v1alpha1", "ApplicationSet", "all", json!({"generators": [generator], "template": template}))
        .with("/metadata/namespace", "argocd")
}

#[test]
fn generators_give_their_apps_in_both_styles() {
    let Some(repo) = Repo::new() else { return };
    for name in ["One_a", "two", "old"] {
        repo.objects(&format!("apps/{name}/all.yaml"), &[config_map("settings", json!({}))]);
    }
    repo.file("teams/x/team.json", r#"{"team": {"name": "x"}}"#)
        .file("teams/y/team.json", r#"[{"team": {"name": "y"}}, {"team": {"name": "z"}}]"#);
    let metadata = json!({"name": "east", "labels": {"argocd.argoproj.io/secret-type": "cluster", "tier": "live"}});
    repo.objects("east.yaml", &[json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"name": "east", "server": "https://east.example"}})]);
    let list = json!({"list": {"elements": [{"env": "a", "size": "small"}, {"env": "b", "size": "small"}]}});
    let folders =
        json!({"git": {"repoURL": URL, "directories": [{"path": "apps/*"}, {"path": "apps/old", "exclude": true}]}});
    let merge = json!({"merge": {"mergeKeys": ["env"], "generators": [list, {"list": {"elements": [{"env": "b", "size": "large"}, {"env": "c"}]}}]}});
    let cases = [
        (list.clone(), "{{env}}", "{{ .env }}", "a b"),
        (list.with("/selector/matchLabels/env", "b"), "{{env}}", "{{ .env | upper | lower }}", "b"),
        (
            folders.clone(),
            "{{path.basenameNormalized}}-{{path[0]}}",
            "{{ normalize .path.basename }}-{{ index .path.segments 0 }}",
            "one-a-apps two-apps",
        ),
        (
            json!({"git": {"repoURL": URL, "files": [{"path": "teams/**/team.json"}]}}),
            "{{team.name}}-{{path.basename}}",
            "{{.team.name}}-{{.path.basename}}",
            "x-x y-y z-y",
        ),
        (json!({"clusters": {}}), "{{name}}", "{{.name}}", "east in-cluster"),
        (
            json!({"clusters": {"selector": {"matchLabels": {"tier": "live"}}, "values": {"x": "y"}}}),
            "{{metadata.labels.tier}}-{{values.x}}",
            "{{.metadata.labels.tier}}-{{.values.x}}",
            "live-y",
        ),
        (
            json!({"matrix": {"generators": [list, folders]}}),
            "{{env}}-{{path.basenameNormalized}}",
            "{{.env}}-{{.path.basenameNormalized}}",
            "a-one-a a-two b-one-a b-two",
        ),
        (
            merge,
            "{{env}}-{{size}}",
            "{{.env}}-{{ if eq .size \"large\" }}large{{ else }}small{{ end }}",
            "a-small b-large",
        ),
    ];
    repo.commit();
    for (generator, plain, go, expected) in cases {
        for (name, is_go) in [(plain, false), (go, true)] {
            let review = repo
                .objects("set.yaml", &[set(generator.clone(), name, "apps/two").with("/spec/goTemplate", is_go)])
                .review(0);
            let mut names = each(&review["apps"], "name");
            names.sort_unstable();
            assert_eq!(names.join(" "), expected, "{name}: {:#}", review["apps"]);
        }
    }
    assert_eq!(
        changed(&repo.objects("set.yaml", &[set(json!({"pullRequest": {}}), "x", "apps/two")]).review(0)),
        ["all created unknown"]
    );
}

#[test]
fn a_generated_folder_that_is_renamed_loses_its_claim() {
    let Some(repo) = Repo::new() else { return };
    let all =
        set(json!({"git": {"repoURL": URL, "directories": [{"path": "apps/*"}]}}), "{{path.basename}}", "{{path}}");
    repo.objects("set.yaml", std::slice::from_ref(&all))
        .objects("apps/db/all.yaml", &[claim("data")])
        .commit()
        .git("mv apps/db apps/database");
    assert_eq!(each(&repo.review(1)["deletions"], "app"), ["argocd/db"]);
    repo.undo()
        .objects("set.yaml", &[all.with("/spec/syncPolicy/preserveResourcesOnDeletion", true)])
        .commit()
        .git("mv apps/db apps/database");
    assert!(deleted(&repo.review(0)).is_empty());
}
