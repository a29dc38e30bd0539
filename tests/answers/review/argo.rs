//! Argo CD's Applications.

use super::*;

const WAVE: &str = "argocd.argoproj.io/sync-wave";
const HOOK: &str = "argocd.argoproj.io/hook";
const OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// One app, `web`, of the manifests in `web/`.
fn one_app(app: impl Fn(Value) -> Value, objects: &[Value]) -> Option<Repo> {
    let repo = Repo::new()?;
    repo.objects("apps/web.yaml", &[app(application("web", "web"))]).objects("web/all.yaml", objects).commit();
    Some(repo)
}

#[test]
fn apps_compete_for_room_and_a_stall_points_to_the_values_file() {
    let Some(repo) = Repo::new() else { return };
    let app = |name: &str| {
        application(name, "chart").with("/spec/source/helm/valueFiles", json!([format!("/values/{name}.yaml")]))
    };
    repo.chart("chart")
        .objects("root.yaml", &[application("root", "apps")])
        .objects("apps/all.yaml", &["a", "b", "c"].map(app));
    for name in ["a", "b", "c"] {
        repo.file(&format!("values/{name}.yaml"), "replicas: 1\ncpu: 100m\n");
    }
    repo.commit();
    let cluster = ["a", "b", "c"]
        .iter()
        .fold(Snapshot::of([node("n", "z").cpu("4")]), |cluster, name| cluster.running(&deployment(name, 1), &["n"]));
    repo.edit("values/a.yaml", "100m", "2500m");
    let review = repo.review_on(&cluster, 0);
    assert_eq!((changed(&review), array(&review["apps"]).len()), (vec!["a changed lands".to_owned()], 4));
    assert_eq!(named(&review["workloads"], "a")["app"], "argocd/a");
    repo.edit("values/b.yaml", "100m", "2500m");
    assert_eq!(changed(&repo.review_on(&cluster, 1)), ["a changed may-stall", "b changed may-stall"]);
    repo.undo().edit("values/b.yaml", "100m", "9");
    let review = repo.review_on(&cluster, 1);
    assert_eq!(place(&named(&review["workloads"], "b")["problems"][0]["obstacles"][0]["location"]), "values/b.yaml:2");
    let before = repo.git("status --porcelain --ignored");
    let text = answer(repo.command(BINARY).args(["review", "--snapshot"]).arg(cluster.save()).env("COLUMNS", "60"));
    assert!(text.stdout.lines().all(|line| line.chars().count() <= 60), "{}", text.stdout);
    text.says("STALLS 1 of 4 apps changes; 1 cannot finish argocd/b STALLS Deployment/b: 1 pod Pending");
    assert_eq!(repo.git("status --porcelain --ignored"), before);
}

#[test]
fn with_no_cluster_it_tells_restarts_refusals_outages_and_pods_that_cannot_start() {
    let key = json!([{"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "mode"}}}]);
    let (web, settings) =
        (deployment("web", 3).with_container("env", key), config_map("settings", json!({"mode": "a"})));
    let Some(repo) = one_app(|app| app, &[web.clone(), service("web"), settings.clone()]) else { return };
    let with = |objects: [&Value; 3], code| repo.objects("web/all.yaml", &objects.map(Value::clone)).review(code);
    assert_eq!(repo.review(0)["verdict"], "lands");
    let review = with([&web.bumped(), &service("web"), &settings], 0);
    let row = named(&review["workloads"], "web");
    assert_eq!(
        (&review["verdict"], &row["pods_removed"]["min"], &row["changes"][0]),
        (&json!("unknown"), &json!(3), &json!("image v1 → v2"))
    );
    repo.run("review --no-cluster").says("argocd/web unknown image v1 → v2; replaces 3 pods, 3 always serving");
    let review = with([&web.bumped(), &service("web"), &config_map("settings", json!({"other": "a"}))], 1);
    assert_eq!(named(&review["workloads"], "web")["causes"], json!(["missing-reference"]));
    assert_eq!(
        with([&web, &service("web").with("/spec/selector/app", "wbe"), &settings], 1)["outages"][0]["app"],
        "argocd/web"
    );
    let relabelled = web.with("/spec/selector/matchLabels/tier", "a").with("/spec/template/metadata/labels/tier", "a");
    let review = with([&relabelled, &service("web"), &settings], 1);
    assert!(review["rejections"][0]["message"].to_string().contains("give it a new name"), "{review:#}");
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "all"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [{"kind": "User", "name": "ci"}],
    });
    let review = repo.undo().objects("web/binding.yaml", &[binding]).review(0);
    warns(&review, "cluster-admin-binding", "ci");
    warns(&review, "grants-access", "ci");
    assert!(warnings(&review, "no-pdb").is_empty(), "a finding that was there before is told");
}

#[test]
fn a_renamed_app_deletes_all_that_it_has_even_without_prune() {
    let Some(repo) =
        one_app(|app| app.with("/spec/syncPolicy/automated/prune", false), &[deployment("web", 2), claim("data")])
    else {
        return;
    };
    let review = repo.edit("apps/web.yaml", "name: web", "name: shop").review(1);
    assert_eq!(changed(&review), ["shop created unknown", "web deleted lands"]);
    assert_eq!(each(&review["deletions"], "name"), ["data"]);
    warns(&review, "deleted-and-recreated", "Application/web");
    repo.run("review --no-cluster --allow-delete pvc/data").exits(0);
    repo.undo()
        .objects("apps/web.yaml", &[application("web", "web").with("/metadata/finalizers", json!([]))])
        .commit()
        .remove("apps/web.yaml");
    warns(&repo.review(0), "kept", "no finalizer");
}

#[test]
fn pruning_has_its_opt_outs() {
    let objects = [
        deployment("web", 2),
        config_map("a", json!({})),
        annotated(&config_map("b", json!({})), OPTIONS, "Validate=false,Prune=false"),
    ];
    let Some(repo) = one_app(|app| app, &objects) else { return };
    let review = repo.objects("web/all.yaml", &objects[..1]).review(0);
    assert_eq!(deleted(&review), ["ConfigMap/a"]);
    warns(&review, "kept", "Prune=false");
    let review = repo.file("web/all.yaml", "").review(0);
    assert!(deleted(&review).is_empty());
    warns(&review, "will-not-sync", "allowEmpty");
    repo.undo().objects("apps/web.yaml", &[application("web", "web").with("/spec/syncPolicy", json!({}))]).commit();
    let review = repo.objects("web/all.yaml", &[objects[0].bumped()]).review(0);
    assert!(deleted(&review).is_empty());
    warns(&review, "will-not-sync", "no automated sync");
    assert_eq!(changed(&repo.undo().remove("web").review(1)), ["web changed rejected"]);
}

#[test]
fn hooks_are_made_anew_and_waves_wait() {
    let migrate = annotated(&job("migrate"), HOOK, "PreSync");
    let (db, web) = (stateful_set("db", 1), annotated(&deployment("web", 1), WAVE, "1"));
    let Some(repo) = one_app(|app| app, &[migrate.clone(), db.clone(), web.clone()]) else { return };
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "late"}, "provisioner": "disks", "volumeBindingMode": "WaitForFirstConsumer"});
    let cluster = Snapshot::of([node("n", "z").cpu("4")])
        .running(&db, &["n"])
        .running(&web, &["n"])
        .and(migrate.clone())
        .and(class);
    let with = |objects: &[Value], code| repo.objects("web/all.yaml", objects).review_on(&cluster, code);
    let review = with(&[migrate.bumped(), db.clone(), web.bumped()], 0);
    assert_eq!(
        (&review["verdict"], &named(&review["workloads"], "migrate")["hook"]),
        (&json!("lands"), &json!("PreSync"))
    );
    warns(&with(&[migrate.bumped(), db.clone(), web.clone()], 0), "will-not-sync", "only hooks");
    let review = with(&[migrate.clone(), db.cpu("9"), web.bumped()], 1);
    assert_eq!(named(&review["workloads"], "web")["causes"], json!(["not-applied"]));
    warns(&review, "sync-hangs", "no timeout");
    let mounted = web.with_pod("volumes", json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]));
    let early = claim("data").with("/spec/storageClassName", "late");
    let review = with(&[migrate.clone(), db.clone(), early.clone(), mounted.clone()], 1);
    assert_eq!(named(&review["workloads"], "data")["causes"], json!(["unbound-claim"]));
    warns(&repo.review(0), "wave-may-hang", "WaitForFirstConsumer");
    with(&[migrate.clone(), db.clone(), annotated(&early, WAVE, "1"), mounted], 0);
    // The account comes in a later phase than the hook that needs it.
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "migrator"}});
    let review = with(&[migrate.with_pod("serviceAccountName", "migrator"), account, db, web], 1);
    assert_eq!(named(&review["workloads"], "migrate")["verdict"], "stalls");
}

#[test]
fn replicas_beside_an_autoscaler() {
    let web = deployment("web", 2);
    let Some(repo) = one_app(|app| app, std::slice::from_ref(&web)) else { return };
    warns(
        &repo.objects("web/hpa.yaml", &[autoscaler("web")]).review(0),
        "replicas-overrides-hpa",
        "each undoes the other",
    );
    repo.commit().edit("web/all.yaml", "  replicas: 2\n", "");
    warns(&repo.review(0), "replicas-fall-to-one", "from 2 to 1");
    let cluster =
        Snapshot::of([node("n", "z")]).running(&web.with("/spec/replicas", 4), &["n"; 4]).and(autoscaler("web"));
    let ignoring = application("web", "web").with(
        "/spec/ignoreDifferences",
        json!([{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}]),
    );
    for (options, desired) in [(json!([]), 2), (json!(["RespectIgnoreDifferences=true"]), 4)] {
        repo.undo().objects("apps/web.yaml", &[ignoring.with("/spec/syncPolicy/syncOptions", options)]).commit();
        let review = repo.objects("web/all.yaml", &[web.bumped()]).review_on(&cluster, 0);
        assert_eq!(named(&review["workloads"], "web")["desired"], desired);
    }
}

#[test]
fn a_large_object_needs_server_side_apply() {
    let Some(repo) = one_app(|app| app, &[deployment("web", 1)]) else { return };
    let review = repo.objects("web/large.yaml", &[config_map("large", json!({"text": "x".repeat(300_000)}))]).review(1);
    assert!(review["rejections"][0]["message"].to_string().contains("ServerSideApply=true"));
    repo.objects(
        "apps/web.yaml",
        &[application("web", "web").with("/spec/syncPolicy/syncOptions", json!(["ServerSideApply=true"]))],
    )
    .review(0);
}

#[test]
fn a_value_that_is_drawn_rotates_and_is_no_change() {
    let Some(repo) = Repo::new() else { return };
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: web}\nstringData:\n  password: {{ randAlphaNum 16 }}\n";
    repo.chart("chart")
        .file("chart/templates/secret.yaml", secret)
        .objects("web.yaml", &[application("web", "chart")])
        .commit();
    assert!(changed(&repo.file("chart/README.md", "words").review(0)).is_empty());
    warns(&repo.edit("chart/values.yaml", "v1", "v2").review(0), "regenerated", "every sync changes it");
}

#[test]
fn a_wave_does_not_wait_for_an_application() {
    let Some(repo) = Repo::new() else { return };
    let apps = [application("db", "db"), annotated(&application("web", "web"), WAVE, "1")];
    repo.objects("root.yaml", &[application("root", "apps")])
        .objects("apps/all.yaml", &apps[1..])
        .objects("web/all.yaml", &[deployment("web", 1)])
        .commit();
    let review = repo.objects("db/all.yaml", &[deployment("db", 1)]).objects("apps/all.yaml", &apps).review(0);
    assert_eq!(changed(&review), ["db created unknown", "root changed lands"]);
    warns(&review, "wave-does-not-wait", "Application");
}

#[test]
fn each_kind_of_source_renders_and_one_that_cannot_stops_no_other() {
    let Some(repo) = Repo::new() else { return };
    let sources = json!([
        {"repoURL": URL, "path": "chart", "helm": {"valueFiles": ["$values/env/*.yaml"], "values": "replicas: 3", "parameters": [{"name": "cpu", "value": "1"}]}},
        {"repoURL": URL, "ref": "values"},
    ]);
    let built = application("built", "built")
        .with("/spec/source/kustomize", json!({"namePrefix": "x-", "images": ["shop/built:v5"]}));
    let filtered = application("filtered", "filtered")
        .with("/spec/source/directory", json!({"recurse": true, "exclude": "{skip/*,old.yaml}"}));
    let apps = [
        application("several", "").with("/spec/sources", sources),
        built,
        filtered,
        application("plugin", "plugin").with("/spec/source/plugin/name", "cue"),
        application("jsonnet", "jsonnet"),
        application("foreign", "chart").with("/spec/source/repoURL", "https://git.example/other/apps"),
    ];
    repo.commit()
        .objects("apps.yaml", &apps)
        .chart("chart")
        .file("env/a.yaml", "tag: v2\nreplicas: 7")
        .file("env/b.yaml", "tag: v3");
    repo.file("built/kustomization.yaml", "resources: [../base]")
        .file("base/kustomization.yaml", "resources: [all.yaml]")
        .objects("base/all.yaml", &[deployment("built", 1)]);
    repo.objects("filtered/deep/a.yaml", &[deployment("kept", 1)])
        .objects("filtered/skip/deep/b.yaml", &[deployment("skipped", 1)]);
    repo.file("plugin/main.cue", "").file("jsonnet/main.jsonnet", "{}");
    let review = repo.run("review --no-cluster --diff -o json").exits(0).json();
    let mut names = each(&review["workloads"], "name");
    names.sort_unstable();
    assert_eq!(names, ["kept", "several", "x-built"]);
    assert_eq!(named(&review["workloads"], "several")["desired"], 3);
    assert!(["shop/several:v3", "shop/built:v5"].iter().all(|image| review["diff"].to_string().contains(image)));
    for (app, why) in
        [("plugin", "plugin cue"), ("jsonnet", "jsonnet"), ("foreign", "--repo git.example/other/apps=DIR")]
    {
        assert!(named(&review["apps"], app)["unknowns"].to_string().contains(why), "{:#}", review["apps"]);
    }
    assert!(
        each(&repo.run("review --no-cluster -o json --repo git.example/other/apps=.").json()["workloads"], "name")
            .contains(&"foreign")
    );
}

#[test]
fn only_what_the_files_can_affect_is_rendered() {
    let Some(repo) = Repo::new() else { return };
    repo.chart("a").chart("b").objects(
        "apps.yaml",
        &[
            application("a", "a"),
            application("b", "b"),
            application("pinned", "a").with("/spec/source/targetRevision", "v1"),
        ],
    );
    repo.file("b/templates/bad.yaml", "{{ fail \"rendered\" }}").commit().git("tag v1");
    let review = repo.edit("a/values.yaml", "v1", "v2").review(0);
    assert_eq!(
        (changed(&review), &named(&review["apps"], "b")["verdict"]),
        (vec!["a changed unknown".to_owned()], &json!("lands"))
    );
    assert_eq!(
        named(&repo.run("review --no-cluster --render-all -o json").exits(0).json()["apps"], "b")["verdict"],
        "unknown"
    );
    // One that renders at neither is unknown, and one that rendered is rejected, at the line that broke it.
    assert_eq!(changed(&repo.undo().edit("b/values.yaml", "v1", "v2").review(0)), ["b changed unknown"]);
    let review = repo.undo().edit("a/templates/deployment.yaml", ".Values.tag", ".Values.image.tag").review(1);
    assert_eq!(place(&review["rejections"][0]["location"]), "a/templates/deployment.yaml:15");
}

#[test]
fn the_clusters_applications_say_what_is_deployed() {
    let Some(repo) = Repo::new() else { return };
    let web = annotated(&deployment("web", 1), "argocd.argoproj.io/tracking-id", "web:apps/Deployment:default/web");
    let stray =
        annotated(&config_map("stray", json!({})), "argocd.argoproj.io/tracking-id", "web:/ConfigMap:default/stray");
    repo.objects("web/all.yaml", &[deployment("web", 1)])
        .objects("unused/all.yaml", &[deployment("unused", 1)])
        .commit();
    let foreign = application("foreign", "web").with("/spec/source/repoURL", "https://git.example/other/apps");
    let cluster =
        Snapshot::of([node("n", "z")]).running(&web, &["n"]).and(stray).and(application("web", "web")).and(foreign);
    let review = repo
        .edit("web/all.yaml", "v1\n", "v1 # the same\n")
        .edit("web/all.yaml", "web:v1", "web:v2")
        .edit("unused/all.yaml", ":v1", ":v2")
        .review_on(&cluster, 0);
    assert_eq!((each(&review["apps"], "name"), deleted(&review)), (vec!["web"], vec!["ConfigMap/stray".to_owned()]));
    assert!(review["not_checked"].to_string().contains("unused/all.yaml"));
    cluster
        .ask_of(&[application("new", "web").with("/metadata/namespace", "default")], "plan")
        .exits(0)
        .says("UNKNOWN")
        .says("`plimsoll review` follows it");
}

#[test]
fn claims_that_go_with_their_pods_are_deletions() {
    let Some(repo) = Repo::new() else { return };
    let spec = json!({"instances": 2, "imageName": "postgresql:17.1", "storage": {"size": "1Gi"}});
    let pg = object("postgresql.cnpg.io/v1", "Cluster", "pg", spec);
    let db = stateful_set("db", 2)
        .with("/spec/volumeClaimTemplates", json!([{"metadata": {"name": "data"}, "spec": claim("data")["spec"]}]))
        .with("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted", "Delete");
    repo.objects("app.yaml", &[application("db", "db")]).objects("db/all.yaml", &[pg.clone(), db.clone()]).commit();
    let lost = |objects: &[Value], code| {
        let review = repo.objects("db/all.yaml", objects).review(code);
        assert!(warnings(&review, "state-loss").is_empty(), "{review:#}");
        each(&review["deletions"], "name").join(" ")
    };
    assert_eq!(lost(&[pg.with("/spec/imageName", "postgresql:17.2"), db.with("/spec/replicas", 1)], 0), "");
    assert_eq!(lost(&[pg.with("/spec/instances", 1), db.clone()], 1), "pg-2");
    let frugal = db.with("/spec/persistentVolumeClaimRetentionPolicy/whenScaled", "Delete");
    assert_eq!(lost(&[pg.clone(), frugal.bumped().with("/spec/updateStrategy/rollingUpdate/partition", 1)], 0), "");
    let scaler = autoscaler("db").with("/spec/scaleTargetRef/kind", "StatefulSet");
    assert_eq!(lost(&[pg.clone(), frugal.with("/spec/replicas", 1), scaler], 1), "data-db-1");
    assert_eq!(lost(&[pg], 1), "data-db-0 data-db-1");
    assert_eq!(lost(&[db], 1), "pg-1 pg-2");
}
