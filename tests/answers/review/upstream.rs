//! Argo CD's and Flux's own test data, which is no part of the project. `PLIMSOLL_UPSTREAM` names a folder with checkouts
//! of argoproj/argo-cd as `argo-cd`, and of fluxcd/pkg as `pkg`.

use objects::snapshot::Header;
use objects::{Document, ObjectKey, apply, manifest};

use super::*;

fn upstream(path: &str) -> std::path::PathBuf {
    Path::new(&std::env::var_os("PLIMSOLL_UPSTREAM").expect("PLIMSOLL_UPSTREAM is not set")).join(path)
}

fn read(path: &Path) -> Vec<Value> {
    manifest::parse_values("", &fs::read(path).unwrap()).unwrap()
}

#[test]
#[ignore = "needs upstream's data"]
fn upstream_data_of_argo_cds_server_side_diffs() {
    let folder = upstream("argo-cd/gitops-engine/pkg/diff/testdata");
    let names = folder
        .read_dir()
        .unwrap()
        .flatten()
        .filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix("-predicted-live.json")?.to_owned()));
    let mut compared = 0;
    for name in names.filter(|name| folder.join(format!("{name}-live.yaml")).exists()) {
        let [config, live, predicted] = ["config.yaml", "live.yaml", "predicted-live.json"]
            .map(|end| read(&folder.join(format!("{name}-{end}"))).remove(0));
        // One without a server's defaults was written by hand.
        if predicted["kind"] == "Deployment" && !predicted.to_string().contains("terminationMessagePolicy") {
            continue;
        }
        let key = ObjectKey::of(&live);
        let snapshot = objects::Snapshot::from_values([&live], None::<Header>).unwrap();
        // A diff is made before a sync takes over the fields of a client-side apply.
        let applier = apply::Applier { absorb: apply::Absorb::Nothing, ..apply::Applier::ARGO_SERVER_SIDE };
        let flags = apply::KubectlFlags { applier, ..Default::default() };
        let change = apply::kubectl_on(
            &apply::Offline,
            &[Document { value: config.clone(), source: Default::default() }],
            &snapshot,
            &key.namespace,
            &flags,
        );
        let after =
            change.edits().next().unwrap_or_else(|| panic!("{name}: {:?}", change.rejections)).after.clone().unwrap();
        // Upstream's answers hold what a webhook would add, which is in neither the manifest nor the live object.
        let mut wrong = apply::diff(&after, &apply::normal(&predicted));
        wrong.retain(|field| {
            field.before.is_some() || field.path.get(&config).is_some() || field.path.get(&live).is_some()
        });
        // In one, the webhook's label stands in the place of all others.
        let is_relabelled = predicted["metadata"]["labels"] == json!({"event": "FROM-MUTATION-WEBHOOK"});
        wrong.retain(|field| !is_relabelled || !field.path.to_string().starts_with("metadata.labels"));
        assert!(wrong.is_empty(), "{name}: {wrong:#?}");
        compared += 1;
    }
    assert!(compared >= 4, "{compared}");
}

#[test]
#[ignore = "needs upstream's data"]
fn upstream_data_of_fluxs_substitutions() {
    let source = fs::read_to_string(upstream("pkg/envsubst/eval_test.go")).unwrap();
    let table = source.split("func TestExpandStrict").next().unwrap();
    let literal = |line: &str| {
        let written = line.trim().trim_end_matches(',');
        written
            .strip_prefix('`')
            .map_or_else(|| serde_json::from_str(written).unwrap(), |raw| raw.trim_end_matches('`').to_owned())
    };
    let field = |name: &'static str| table.lines().filter_map(move |line| line.trim().strip_prefix(name));
    let mut compared = 0;
    for ((values, input), output) in field("params: map[string]string").zip(field("input: ")).zip(field("output: ")) {
        let values = serde_json::from_str(values.trim_end_matches(',')).unwrap();
        assert_eq!(gitops::substitute(&literal(input), &values), Ok(literal(output)), "{input}");
        compared += 1;
    }
    assert!(compared >= 30, "{compared}");
}

#[test]
#[ignore = "needs upstream's data"]
fn upstream_data_of_fluxs_builds() {
    let (data, repo) = (upstream("pkg/kustomize/testdata"), Repo::new().unwrap());
    for (definition, expected) in [
        ("kustomization.yaml", "kustomization_expected.yaml"),
        ("kustomization_varsub.yaml", "kustomization_varsub_expected.yaml"),
    ] {
        repo.commit().undo();
        answer(repo.command("cp").arg("-R").arg(data.join("resources")).arg(data.join("components")).arg(".")).exits(0);
        // Its labels are not substituted, so no API server would take it.
        repo.file("resources/config.yaml", "");
        let mut expected = read(&data.join(expected));
        expected.retain(|object| object["kind"] != "ConfigMap");
        let app = read(&data.join(definition))
            .remove(0)
            .with("/spec/path", "./resources")
            .with("/spec/sourceRef/kind", "GitRepository");
        let review = repo
            .objects("app.yaml", &[app])
            .objects("variables.yaml", &read(&data.join("configmap.yaml")))
            .run("review --no-cluster --diff -o json")
            .json();
        let cluster = Snapshot::of([]).blind_to("Namespace");
        let built = cluster.ask_of(&expected, "plan --diff -o json").json();
        let fields = |plan: &Value| {
            let of_row = |row: &Value| {
                array(&row["fields"])
                    .iter()
                    .map(|field| format!("{} {} {}", row["name"], field["field"], field["after"]))
                    .collect::<Vec<_>>()
            };
            array(&plan["diff"])
                .iter()
                .flat_map(of_row)
                .chain(each(&plan["rejections"], "message").into_iter().map(str::to_owned))
                .filter(|line| !line.contains("kustomize.toolkit.fluxcd.io/name"))
                .collect::<std::collections::BTreeSet<_>>()
        };
        assert!(!fields(&built).is_empty(), "{built:#}");
        assert_eq!(fields(&review), fields(&built), "{definition}: {:#}", review["apps"]);
        repo.undo();
    }
}
