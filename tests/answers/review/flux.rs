//! Flux's Kustomizations and HelmReleases.

use super::*;

fn kustomization(name: &str, path: &str) -> Value {
    let spec = json!({"path": path, "prune": true, "interval": "10m", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec).with("/metadata/namespace", "flux-system")
}

fn release(name: &str) -> Value {
    let chart = json!({"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}});
    object(
        "helm.toolkit.fluxcd.io/v2",
        "HelmRelease",
        name,
        json!({"chart": {"spec": chart}, "values": {"replicas": 2}}),
    )
}

fn one_app(app: impl Fn(Value) -> Value, objects: &[Value]) -> Option<Repo> {
    let repo = Repo::new()?;
    repo.chart("chart")
        .objects("flux/apps.yaml", &[app(kustomization("apps", "./apps"))])
        .objects("apps/all.yaml", objects)
        .commit();
    Some(repo)
}

#[test]
fn a_helm_release_is_followed_to_its_pods() {
    let Some(repo) = one_app(|app| app, &[release("web")]) else { return };
    let cluster = Snapshot::of([node("n", "z").cpu("4")]).running(&deployment("web", 2), &["n", "n"]);
    let review = repo.edit("apps/all.yaml", "replicas: 2", "replicas: 500").review_on(&cluster, 1);
    assert_eq!(changed(&review), ["apps changed lands", "web changed stalls"]);
    warns(&review, "stays-failed", "no retries");
    let review = repo.undo().edit("chart/values.yaml", "v1", "v2").review(0);
    warns(&review, "will-not-sync", "raise the version");
    assert_eq!(named(&review["workloads"], "web")["edit"], "unchanged");
    assert_eq!(
        named(&repo.edit("chart/Chart.yaml", "1.0.0", "1.0.1").review(0)["workloads"], "web")["changes"][0],
        "image v1 → v2"
    );
    let review = repo.undo().objects("apps/all.yaml", &[release("web").with("/spec/releaseName", "shop")]).review(0);
    warns(&review, "reinstalls", "uninstalls");
    assert_eq!(deleted(&review), ["Deployment/web"]);
    assert_eq!(deleted(&repo.file("apps/all.yaml", "").review(0)), ["Deployment/web", "HelmRelease/web"]);
    assert!(deleted(&repo.edit("flux/apps.yaml", "prune: true", "prune: false").review(0)).is_empty());
}

#[test]
fn values_come_from_other_objects_and_post_renderers_run() {
    let from = json!([{"kind": "ConfigMap", "name": "values"}, {"kind": "ConfigMap", "name": "values", "valuesKey": "cpu", "targetPath": "cpu"}]);
    let patch =
        json!({"patch": "- {op: add, path: /spec/minReadySeconds, value: 60}", "target": {"kind": "Deployment"}});
    let web = release("web").with("/spec/valuesFrom", from);
    let Some(repo) = one_app(|app| app, std::slice::from_ref(&web)) else { return };
    let values = config_map("values", json!({"values.yaml": "tag: v1\nreplicas: 9\n", "cpu": "100m"}));
    repo.objects("flux/settings.yaml", &[kustomization("settings", "./settings")])
        .objects("settings/values.yaml", &[values])
        .commit();
    repo.edit("settings/values.yaml", "tag: v1", "tag: v2").edit("settings/values.yaml", "100m", "200m");
    let review = repo
        .objects("apps/all.yaml", &[web.with("/spec/postRenderers", json!([{"kustomize": {"patches": [patch]}}]))])
        .review(0);
    let row = named(&review["workloads"], "web");
    assert_eq!(
        (&row["changes"], &row["desired"]),
        (&json!(["image v1 → v2", "cpu request 100m → 200m", "minReadySeconds"]), &json!(2))
    );
}

#[test]
fn variables_are_substituted_and_one_that_is_not_set_fails() {
    let web = deployment("web", 1).with("/spec/replicas", "${count}").with_container("image", "shop/web:${tag:=v1}");
    let Some(repo) = one_app(|app| app.with("/spec/postBuild/substitute/count", "2"), &[web]) else { return };
    assert_eq!(named(&repo.edit("flux/apps.yaml", "\"2\"", "\"4\"").review(0)["workloads"], "web")["desired"], 4);
    let script = config_map("script", json!({"run": "echo ${HOME}"}));
    let review = repo.undo().objects("apps/script.yaml", std::slice::from_ref(&script)).review(1);
    assert!(review["rejections"][0]["message"].to_string().contains("the variable HOME is not set"));
    let older = deployment("kustomize-controller", 1).with_container("image", "fluxcd/kustomize-controller:v1.7.3");
    warns(&repo.review_on(&Snapshot::of([node("n", "z")]).running(&older, &["n"]), 0), "variable-blanked", "HOME");
    repo.edit("apps/script.yaml", "${", "$${").review(0);
    repo.objects("apps/script.yaml", &[annotated(&script, "kustomize.toolkit.fluxcd.io/substitute", "disabled")])
        .review(0);
}

#[test]
fn an_encrypted_secret_counts_by_its_keys() {
    let encrypted = |key: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {key: "ENC[AES256_GCM,data:c2VjcmV0,type:str]"}, "sops": {"mac": "ENC[…]"}});
    let web = deployment("web", 1).with_container(
        "env",
        json!([{"name": "P", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]),
    );
    let Some(repo) =
        one_app(|app| app.with("/spec/decryption/provider", "sops"), &[web.clone(), encrypted("password")])
    else {
        return;
    };
    repo.objects("apps/all.yaml", &[web.bumped(), encrypted("password")]).review(0);
    assert_eq!(repo.objects("apps/all.yaml", &[web.bumped(), encrypted("word")]).review(1)["verdict"], "stalls");
    let review = repo.undo().objects("flux/apps.yaml", &[kustomization("apps", "./apps")]).review(1);
    assert!(review["rejections"][0]["message"].to_string().contains("no spec.decryption"));
}

#[test]
fn an_app_waits_for_those_that_it_depends_on() {
    let Some(repo) = one_app(|app| app.with("/spec/dependsOn", json!([{"name": "data"}])), &[deployment("web", 1)])
    else {
        return;
    };
    let cluster = Snapshot::of([node("n", "z").cpu("4")])
        .running(&deployment("web", 1), &["n"])
        .running(&deployment("db", 1), &["n"]);
    for (waits, verdict) in [(false, "lands"), (true, "stalls")] {
        repo.undo()
            .objects("flux/data.yaml", &[kustomization("data", "./data").with("/spec/wait", waits)])
            .objects("data/all.yaml", &[deployment("db", 1)])
            .commit();
        repo.objects("data/all.yaml", &[deployment("db", 1).cpu("9")])
            .objects("apps/all.yaml", &[deployment("web", 1).bumped()]);
        assert_eq!(
            changed(&repo.review_on(&cluster, 1)),
            [format!("apps changed {verdict}"), "data changed stalls".to_owned()]
        );
    }
}

#[test]
fn force_and_a_new_name_recreate_a_claim() {
    let data = claim("data").with("/spec/storageClassName", "slow");
    let kept = annotated(&claim("kept"), "kustomize.toolkit.fluxcd.io/prune", "disabled");
    let Some(repo) = one_app(|app| app, &[data, kept]) else { return };
    assert_eq!(repo.edit("apps/all.yaml", "slow", "fast").review(1)["verdict"], "rejected");
    let review = repo.objects("flux/apps.yaml", &[kustomization("apps", "./apps").with("/spec/force", true)]).review(1);
    assert_eq!((&review["verdict"], each(&review["deletions"], "name")), (&json!("lands"), vec!["data"]));
    repo.undo().git("mv apps moved");
    assert!(changed(&repo.edit("flux/apps.yaml", "./apps", "./moved").review(0)).is_empty());
    let review = repo.edit("flux/apps.yaml", "name: apps", "name: moved").review(1);
    assert_eq!(each(&review["deletions"], "name"), ["data"]);
    warns(&review, "deleted-and-recreated", "Kustomization/apps");
}

#[test]
fn each_cluster_has_its_own_snapshot_and_there_is_one_answer() {
    let Some(repo) = Repo::new() else { return };
    for name in ["staging", "production"] {
        let own = kustomization("flux-system", &format!("./clusters/{name}"));
        let apps = kustomization("apps", "./apps").with("/spec/images", json!([{"name": "shop/web", "newTag": "v1"}]));
        repo.objects(&format!("clusters/{name}/flux-system/sync.yaml"), &[own])
            .objects(&format!("clusters/{name}/apps.yaml"), &[apps]);
    }
    repo.objects("apps/all.yaml", &[deployment("web", 1)]).commit().edit("apps/all.yaml", "100m", "3000m");
    let clusters = ["2", "8"].map(|cpu| Snapshot::of([node("n", "z").cpu(cpu)]).running(&deployment("web", 1), &["n"]));
    let [small, large] = clusters.each_ref().map(|cluster| cluster.save().display().to_string());
    repo.run(&format!("review --snapshot {small}")).refuses(&["several clusters (production, staging)"]);
    repo.run(&format!("review --snapshot {small} --cluster prod"))
        .refuses(&["no app goes to a cluster named \"prod\""]);
    repo.run(&format!("review --snapshot {large} --cluster production")).exits(0).says("1 of 2 apps changes");
    let both = repo.run(&format!("review --snapshot staging={small} --snapshot production={large}")).exits(1);
    both.says("2 of 4 apps change; 1 cannot finish staging: flux-system/apps STALLS")
        .says("production: flux-system/apps lands");
}

#[test]
fn a_dependency_or_a_source_that_is_not_there_is_not_green() {
    let Some(repo) = one_app(|app| app, &[claim("data")]) else { return };
    let after = |name: &str, needed: &str| {
        kustomization(name, &format!("./{name}")).with("/spec/dependsOn", json!([{"name": needed}]))
    };
    repo.objects("flux/web.yaml", &[after("web", "apps")]).objects("web/all.yaml", &[claim("web")]).commit();
    assert_eq!(changed(&repo.objects("flux/web.yaml", &[after("web", "aps")]).review(0)), ["web changed unknown"]);
    let review = repo.undo().objects("flux/apps.yaml", &[after("apps", "web")]).review(1);
    assert!(review["rejections"][0]["message"].to_string().contains("depends on it in turn"));
    warns(&repo.undo().remove("flux/apps.yaml").review(1), "will-not-sync", "which this change removes");
    let misspelt = after("web", "apps").with("/spec/sourceRef/name", "flux-sytem");
    assert_eq!(changed(&repo.undo().objects("flux/web.yaml", &[misspelt]).review(0)), ["web changed unknown"]);
}

#[test]
fn a_dependency_may_deploy_elsewhere_and_a_source_be_named_by_a_variable() {
    let web = kustomization("web", "./web").with("/spec/sourceRef/name", "${SOURCE}");
    let variables = |app: Value| app.with("/spec/postBuild/substitute/SOURCE", "ours");
    let Some(repo) = one_app(variables, std::slice::from_ref(&web)) else { return };
    assert!(
        changed(&repo.objects("web/all.yaml", &[claim("web")]).commit().file("README.md", "Hello").review(0))
            .is_empty()
    );
    let remote = web.with("/spec/kubeConfig/secretRef/name", "edge");
    repo.objects("apps/all.yaml", std::slice::from_ref(&remote)).commit();
    let review = repo.objects("apps/all.yaml", &[remote.with("/spec/dependsOn", json!([{"name": "apps"}]))]).review(0);
    assert_eq!(changed(&review), ["apps changed lands", "web changed lands"]);
}
