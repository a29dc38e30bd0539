//! Predicted, and then done by the real kubectl and helmfile.

use std::sync::LazyLock;

use testbed::Cluster;

use super::*;

static CLUSTER: LazyLock<Option<Cluster>> = LazyLock::new(|| {
    let cluster = Cluster::builder().start_or_skip()?;
    cluster.add_node(node("n", "z").cpu("4")).unwrap();
    Some(cluster)
});

fn on(repo: &Repo, cluster: &Cluster, program: &str, line: &str) -> Answer {
    answer(
        repo.command(program)
            .env("KUBECONFIG", cluster.kubeconfig())
            .env("KUBECACHEDIR", repo.outer.path().join("kube"))
            .args(line.split(' ')),
    )
}

#[test]
fn server_side_apply_and_pruning_go_as_with_kubectl() {
    let _turn = heavy();
    let (Some(cluster), Some(repo)) = (&*CLUSTER, Repo::new()) else { return };
    cluster.create_namespace("apply").unwrap();
    let stored = || {
        let maps = cluster.list("/api/v1/namespaces/apply/configmaps").unwrap();
        maps.iter()
            .map(|map| (testbed::json::name(map).to_owned(), map["data"].clone()))
            .collect::<serde_json::Map<_, _>>()
    };
    let map = |name: &str, data: Value| {
        config_map(name, data).with("/metadata/labels/team", if name == "other" { "b" } else { "a" })
    };
    let steps = [
        (
            "",
            vec![
                map("a", json!({"x": "1", "y": "1", "z": "1"})),
                map("b", json!({"x": "1"})),
                map("other", json!({"x": "1"})),
            ],
        ),
        (" --server-side --field-manager ci", vec![map("a", json!({"x": "2"}))]),
        (" --server-side", vec![map("a", json!({"x": "2", "y": "1"}))]),
        (" --server-side --field-manager ci", vec![map("a", json!({"y": "1", "w": "1"}))]),
        (" --server-side", vec![map("a", json!({"x": "2", "w": "2"}))]),
        (" --server-side --force-conflicts", vec![map("a", json!({"w": "2"}))]),
        (" --prune -l team=a", vec![map("c", json!({"x": "1"})), map("other", json!({"x": "2"}))]),
        (" --prune --all --prune-allowlist core/v1/Secret", vec![map("d", json!({"x": "1"}))]),
        (" --prune --all", vec![map("d", json!({"x": "1"}))]),
    ];
    let mut refused = 0;
    for (flags, objects) in steps {
        repo.objects("all.yaml", &objects);
        on(&repo, cluster, BINARY, "snapshot ../cluster.json").exits(0);
        let line = format!("-n apply -f all.yaml{flags}");
        let plans = ["", " --no-dry-run", " --snapshot ../cluster.json"]
            .map(|way| on(&repo, cluster, BINARY, &format!("plan --diff -o json {line}{way}")));
        let (before, real) = (stored(), on(&repo, cluster, "kubectl", &format!("apply {line}")));
        refused += real.code;
        let mut done: Vec<_> =
            before.keys().filter(|name| !stored().contains_key(*name)).map(|name| format!("{name} deleted")).collect();
        for (name, data) in stored() {
            let keys = ["w", "x", "y", "z"]
                .into_iter()
                .filter(|key| before.get(&name).map_or(&Value::Null, |old| &old[key]) != &data[key]);
            done.extend(keys.map(|key| format!("{name} data.{key}")));
        }
        done.sort();
        for plan in plans {
            assert_eq!(plan.code, real.code, "{line}: {}{}{}", plan.stdout, plan.stderr, real.stderr);
            let plan = plan.json();
            let mut said = Vec::new();
            for (row, name) in array(&plan["diff"]).iter().zip(each(&plan["diff"], "name")) {
                said.extend((row["edit"] == "deleted").then(|| format!("{name} deleted")));
                said.extend(
                    each(&row["fields"], "field")
                        .iter()
                        .filter(|field| field.starts_with("data"))
                        .map(|field| format!("{name} {field}")),
                );
            }
            said.sort();
            assert_eq!(said, done, "{line}");
        }
    }
    assert_eq!(refused, 2);
}

#[test]
fn three_releases_go_as_with_helmfile() {
    let _turn = heavy();
    let (Some(cluster), Some(repo)) = (&*CLUSTER, Repo::new()) else { return };
    let state = "helmDefaults: {wait: true, timeout: 60}\nreleases:\n- {name: db, namespace: shop, chart: ./chart, values: [db.yaml]}\n- {name: api, namespace: shop, chart: ./chart, values: [api.yaml], needs: [db]}\n- {name: old, namespace: shop, chart: ./chart}\n";
    repo.commit().chart("chart").file("helmfile.yaml", state).file("db.yaml", "tag: v1").file("api.yaml", "tag: v1");
    let review = |code| on(&repo, cluster, BINARY, "review -o json").exits(code).json();
    let sync = || on(&repo, cluster, "helmfile", "sync --skip-deps");
    let images = || {
        let all = cluster.list("/apis/apps/v1/namespaces/shop/deployments").unwrap();
        all.iter()
            .map(|one| {
                format!(
                    "{} {}",
                    one["spec"]["template"]["spec"]["containers"][0]["image"], one["status"]["availableReplicas"]
                )
            })
            .collect::<Vec<_>>()
            .join(" ")
            .replace('"', "")
    };
    cluster.create_namespace("shop").unwrap();
    assert_eq!(changed(&review(0)), ["api created lands", "db created lands", "old created lands"]);
    sync().exits(0);
    assert_eq!(images(), "shop/api:v1 2 shop/db:v1 2 shop/old:v1 2");
    repo.commit().file("api.yaml", "tag: v2\nreplicas: 3").edit(
        "helmfile.yaml",
        "name: old,",
        "name: old, installed: false,",
    );
    assert_eq!(changed(&review(0)), ["api changed lands", "old deleted lands"]);
    sync().exits(0);
    assert_eq!(images(), "shop/api:v2 3 shop/db:v1 2");
    repo.commit().file("api.yaml", "tag: v3").file("db.yaml", "cpu: 9").edit("helmfile.yaml", "60", "3");
    let said = review(1);
    assert_eq!(
        ["db", "api"].map(|name| named(&said["workloads"], name)["causes"][0].clone()),
        ["unschedulable", "not-applied"]
    );
    sync().exits(1);
    assert_eq!(images(), "shop/api:v2 3 shop/db:v1 2");
}
