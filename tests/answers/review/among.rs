//! What an app has to do with others, which the merge may leave alone.

use super::*;

fn apps(names: &[&str]) -> Option<Repo> {
    let repo = Repo::new()?;
    for name in names {
        repo.objects(&format!("apps/{name}.yaml"), &[application(name, name)]);
    }
    Some(repo)
}

fn with_port(name: &str) -> Value {
    deployment("web", 2).with("/spec/template/spec/containers/0/ports", json!([{"name": name, "containerPort": 80}]))
}

#[test]
fn a_service_and_its_pods_may_be_in_two_apps() {
    let Some(repo) = apps(&["web", "edge", "next"]) else { return };
    let edge = service("web").with("/spec/ports", json!([{"port": 80, "targetPort": "http"}]));
    let next = with_port("http").with("/metadata/name", "next").with("/spec/selector/matchLabels/app", "next");
    repo.objects("web/all.yaml", &[with_port("http")])
        .objects("next/all.yaml", &[next.with("/spec/template/metadata/labels/app", "next")])
        .objects("edge/all.yaml", std::slice::from_ref(&edge))
        .commit();
    assert_eq!(each(&repo.objects("web/all.yaml", &[with_port("web")]).review(1)["outages"], "name"), ["web"]);
    let review = repo.undo().objects("edge/all.yaml", &[edge.with("/spec/selector/app", "next")]).review(0);
    assert_eq!(review["outages"], json!([]));
    repo.objects("edge/all.yaml", &[edge.with("/spec/selector/app", "nothing")]).review(1);
}

#[test]
fn an_object_that_an_unchanged_app_has_is_shared() {
    let Some(repo) = apps(&["web", "other"]) else { return };
    repo.objects("web/all.yaml", &[deployment("web", 2)]).objects("other/claim.yaml", &[claim("data")]).commit();
    let review = repo.objects("other/web.yaml", &[deployment("web", 2)]).review(0);
    warns(&review, "shared-object", "Application/web has Deployment/web too");
    assert!(
        warnings(&repo.remove("web/all.yaml").objects("web/a.yaml", &[claim("a")]).review(0), "shared-object")
            .is_empty()
    );
}

#[test]
fn a_renamed_app_stops_its_service_for_a_while() {
    let Some(repo) = apps(&["web"]) else { return };
    repo.objects("web/all.yaml", &[deployment("web", 2), service("web")])
        .objects("root.yaml", &[application("root", "apps").with("/spec/destination/namespace", "argocd")])
        .commit()
        .objects("apps/web.yaml", &[application("shop", "web")]);
    let said = repo.run("review --no-cluster").exits(0).says("a brief outage of Service/web");
    let said = said.says("new, with 2 objects").says("deleted, with 2 objects");
    assert!(!said.stdout.contains("web-0"), "no pod was read, so none is named:\n{}", said.stdout);
}

#[test]
fn a_new_reference_that_no_app_renders_may_keep_pods_from_starting() {
    let Some(repo) = apps(&["web", "settings"]) else { return };
    repo.objects("web/all.yaml", &[deployment("web", 2)]);
    repo.objects("settings/all.yaml", &[config_map("shared", json!({"a": "b"}))]).commit();
    let reading = |name: &str| {
        let from = json!([{"configMapRef": {"name": name}}]);
        repo.objects("web/all.yaml", &[deployment("web", 2).with("/spec/template/spec/containers/0/envFrom", from)])
            .review(0)
    };
    warns(&reading("sharde"), "may-not-start", "ConfigMap/sharde, which is not in the repository");
    assert!(["shared", "kube-root-ca.crt"].iter().all(|name| warnings(&reading(name), "may-not-start").is_empty()));
}

#[test]
fn an_app_that_moves_to_another_cluster_is_new_there() {
    let Some(repo) = apps(&["web"]) else { return };
    repo.objects("web/all.yaml", &[claim("data")]).commit();
    let review = repo.edit("apps/web.yaml", "kubernetes.default.svc", "other.example").review(0);
    assert_eq!(named(&review["objects"], "data")["edit"], "created");
    warns(&review, "kept", "it moves from the cluster in-cluster");
    assert!(
        warnings(&repo.commit().edit("apps/web.yaml", "other.example", "other.example:443/").review(0), "kept")
            .is_empty()
    );
}

#[test]
fn hooks_of_one_name_are_not_shared() {
    let Some(repo) = apps(&["web", "other"]) else { return };
    let hook = annotated(&job("migrate"), "argocd.argoproj.io/hook", "PreSync");
    repo.objects("web/all.yaml", &[claim("web"), hook.clone()]).objects("other/all.yaml", &[claim("other")]).commit();
    assert!(warnings(&repo.objects("other/hook.yaml", &[hook]).review(0), "shared-object").is_empty());
}

#[test]
fn a_mistake_in_an_apps_file_is_no_deletion() {
    let Some(repo) = apps(&["web"]) else { return };
    repo.objects("web/all.yaml", &[claim("data")]).commit();
    for (word, mistake) in [("spec:", "spec: ["), ("spec:", "sepc:"), ("kind: Application", "kind: Aplication")] {
        let review = repo.undo().edit("apps/web.yaml", word, mistake).review(1);
        assert_eq!((changed(&review), deleted(&review)), (vec!["web changed rejected".to_owned()], Vec::new()));
        assert!(place(&review["rejections"][0]["location"]).starts_with("apps/web.yaml:"));
    }
}

#[test]
fn an_edit_of_an_app_that_follows_another_branch_is_named() {
    let Some(repo) = Repo::new() else { return };
    repo.objects("apps/web.yaml", &[application("web", "web").with("/spec/source/targetRevision", "release")]);
    repo.objects("web/all.yaml", &[deployment("web", 2)]).commit().git("branch release");
    repo.edit("web/all.yaml", "web:v1", "web:v2").run("review --no-cluster").exits(0).says("follow another revision");
}
