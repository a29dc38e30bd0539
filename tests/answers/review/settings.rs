//! `[[source]]`, repositories that define no app, remote charts, and bad usage.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::*;

#[test]
fn sources_are_releases_folders_and_root_charts() {
    let Some(repo) = Repo::new() else { return };
    let settings = "[[source]]\npath = 'chart'\nrelease = 'web'\nvalues = ['web.yaml']\n\n[[source]]\npath = 'plain'\nprune = true\n\n[[source]]\npath = 'root'\ntool = 'argocd'\nvalues = ['root/values-live.yaml']\n";
    let child = application("child", "chart").with("/spec/source/helm/values", "tag: {{ .Values.tag }}");
    repo.chart("chart")
        .file("plimsoll.toml", settings)
        .file("web.yaml", "tag: v1")
        .objects("plain/a.yaml", &[claim("data")])
        .objects("plain/b.yaml", &[service("web")]);
    repo.file("root/Chart.yaml", "apiVersion: v2\nname: root\nversion: 1.0.0")
        .file("root/values-live.yaml", "other: 1\ntag: v1")
        .objects("root/templates/child.yaml", &[child])
        .commit();
    let review = repo
        .file("web.yaml", "tag: v2")
        .remove("plain/a.yaml")
        .edit("root/values-live.yaml", "v1", "\"v2 x:\"")
        .review(1);
    assert_eq!(
        changed(&review),
        ["child changed rejected", "plain changed lands", "root changed lands", "web changed unknown"]
    );
    assert_eq!(
        ["web", "plain", "root"].map(|name| named(&review["apps"], name)["tool"].clone()),
        ["helm", "kubectl", "argocd"]
    );
    assert_eq!(each(&review["deletions"], "name"), ["data"]);
    repo.undo()
        .edit("plimsoll.toml", "'plain'", "'plane'")
        .run("review --no-cluster")
        .refuses(&["plimsoll.toml: [[source]] number 2", "no plane"]);
    // Without settings, the chart of apps is found.
    repo.undo().remove("plimsoll.toml").commit().edit("root/values-live.yaml", "v1", "v2");
    assert_eq!(changed(&repo.review(0)), ["child changed unknown", "root changed lands"]);
}

#[test]
fn with_no_app_defined_its_charts_and_overlays_are_reviewed() {
    let Some(repo) = Repo::new() else { return };
    repo.commit().run("review --no-cluster").refuses(&["no app was found", "[[source]]"]);
    repo.chart("chart")
        .file("base/kustomization.yaml", "resources: [all.yaml]")
        .objects("base/all.yaml", &[deployment("web", 1)]);
    repo.file("live/kustomization.yaml", "resources: [../base]").objects("plain/all.yaml", &[service("web")]).commit();
    let review = repo.edit("base/all.yaml", ":v1", ":v2").review(0);
    assert_eq!((changed(&review), array(&review["apps"]).len()), (vec!["live changed unknown".to_owned()], 3));
    assert!(review["not_checked"].to_string().contains("guessed"));
}

#[test]
fn the_base_is_where_the_branch_left_the_default_one() {
    let Some(repo) = Repo::new() else { return };
    repo.objects("apps.yaml", &[application("a", "a"), application("b", "b")]);
    repo.objects("a/all.yaml", &[deployment("a", 1)])
        .objects("b/all.yaml", &[deployment("b", 1)])
        .commit()
        .git("branch feature");
    repo.edit("b/all.yaml", ":v1", ":v2").commit().git("checkout --quiet feature");
    assert_eq!(changed(&repo.edit("a/all.yaml", ":v1", ":v2").commit().review(0)), ["a changed unknown"]);
    repo.run("review a --no-cluster --base main").exits(0).says("2 of 2 apps change");
    repo.run("review --no-cluster --base nowhere").refuses(&["no commit \"nowhere\""]);
    repo.run("review .. --no-cluster").refuses(&["not a git repository"]);
    repo.run("review").refuses(&["--no-cluster"]);
}

#[test]
fn a_remote_chart_is_fetched_once() {
    let Some(repo) = Repo::new() else { return };
    let (listener, site) = (TcpListener::bind("127.0.0.1:0").unwrap(), repo.outer.path().join("site"));
    let url = format!("http://{}", listener.local_addr().unwrap());
    repo.chart("chart");
    answer(repo.command("helm").args(["package", "chart", "--destination"]).arg(&site)).exits(0);
    answer(repo.command("helm").args(["repo", "index"]).arg(&site)).exits(0);
    let asked = Arc::new(AtomicU32::new(0));
    let count = Arc::clone(&asked);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let body = fs::read(site.join(&head[0].split(' ').nth(1).unwrap()[1..])).unwrap();
            count.fetch_add(1, Ordering::SeqCst);
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len()).unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    let source =
        json!({"repoURL": url, "chart": "app", "targetRevision": "1.0.0", "helm": {"valuesObject": {"tag": "v1"}}});
    let umbrella = format!(
        "apiVersion: v2\nname: outer\nversion: 1.0.0\ndependencies: [{{name: app, version: 1.0.0, repository: '{url}'}}]"
    );
    repo.objects("apps.yaml", &[application("web", "").with("/spec/source", source), application("outer", "outer")]);
    repo.file("outer/Chart.yaml", &umbrella)
        .commit()
        .edit("apps.yaml", "tag: v1", "tag: v2")
        .file("outer/values.yaml", "app: {tag: v2}");
    repo.run("review --no-cluster --offline").exits(0).says("not in the cache");
    for _ in 0..2 {
        assert_eq!(each(&repo.review(0)["apps"], "summary"), ["image v1 → v2; replaces 2 pods, 2 always serving"; 2]);
    }
    assert_eq!(asked.load(Ordering::SeqCst), 2, "the index and the archive");
    assert_eq!(repo.git("status --porcelain"), " M apps.yaml\n?? outer/values.yaml\n");
    repo.edit("apps.yaml", "1.0.0", "9.0.0")
        .run("review --no-cluster")
        .exits(0)
        .says("the chart app 9.0.0 could not be fetched");
}

#[test]
fn version_labels_are_one_row() {
    let labelled = |version: &str| {
        let maps = (0..9)
            .map(|at| config_map(&format!("map-{at}"), json!({})).with("/metadata/labels/helm.sh~1chart", version));
        maps.chain([config_map("real", json!({"version": version}))]).collect::<Vec<_>>()
    };
    let cluster = labelled("a-1").into_iter().fold(Snapshot::of([node("n", "z")]), Snapshot::and);
    let said = cluster
        .ask_of(&labelled("a-2"), "plan")
        .says("ConfigMap/real changed data.version")
        .says("9 objects changed only labels of the version");
    assert!(!said.stdout.contains("map-0"));
}

#[test]
fn kube_version_is_what_charts_see_and_what_refuses() {
    let Some(repo) = Repo::new() else { return };
    let class = "apiVersion: storage.k8s.io/v1beta1\nkind: VolumeAttributesClass\nmetadata: {name: fast}\ndriverName: disk\nparameters: {speed: high}\n";
    repo.chart("chart").objects("apps/web.yaml", &[application("web", "chart")]).commit();
    repo.file("chart/templates/class.yaml", class);
    repo.run("review --no-cluster --kube-version 1.36").exits(0);
    repo.run("review --no-cluster --kube-version 1.37").exits(1).says("removed in Kubernetes 1.37");
    let guarded =
        format!("{{{{ if semverCompare \"<1.37\" .Capabilities.KubeVersion.Version }}}}\n{class}{{{{ end }}}}\n");
    repo.file("chart/templates/class.yaml", &guarded);
    repo.run("review --no-cluster --kube-version 1.36").exits(0).says("fast");
    assert!(changed(&repo.run("review --no-cluster --kube-version 1.37 -o json").exits(0).json()).is_empty());
}
