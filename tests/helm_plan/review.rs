//! What a reviewer is shown: the diff, the scope guard, and the API server's own refusals.

use serde_json::json;
use testbed::tools::Tool;

use crate::release::{changes, config_map, deployment, on, on_both};

#[test]
fn a_secrets_values_are_in_no_output() {
    on_both(|release| {
        let secret = |value: &str| {
            format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\nstringData: {{password: {value}}}\n")
        };
        release.chart(&[&secret("hunter2-old")]).deploy(&[]);
        assert_eq!(release.plan(&[]).changed(), [""; 0]);
        let plan = release.chart(&[&secret("hunter2-new")]).plan(&[]);
        assert_eq!(
            plan.json["diff"][0]["fields"],
            json!([{"field": "data.password", "before": "(secret)", "after": "(secret)"}])
        );
        for format in ["text", "json", "markdown", "html"] {
            let output = release.plimsoll(&["plan", "shop", "./chart", "--diff", "-o", format]);
            let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(!printed.contains("hunter2") && !printed.contains("aHVudGVy"), "{printed}");
        }
    });
}

#[test]
fn the_scope_guard_lists_all_that_is_outside() {
    on(Tool::Helm3, |release| {
        let chart = |tag: &str| {
            let [api, web] =
                ["api", "web"].map(|name| deployment(name, &format!("r.example/team/{name}-image:{tag}"), "", ""));
            release.chart(&[&api, &web, &config_map("settings", tag)])
        };
        chart("1").deploy(&[]);
        chart("2");
        let outside = |scopes: &[&str]| {
            let plan =
                release.plan(&scopes.iter().flat_map(|scope| ["--only", scope]).collect::<Vec<_>>()).expect("lands");
            let outside = changes(&plan.json["out_of_scope"]);
            assert_eq!(plan.code, i32::from(!outside.is_empty()));
            outside
        };
        assert_eq!(outside(&["images"]), ["settings data.key"]);
        assert_eq!(outside(&["images=api", "cm/settings"]), ["web spec.template.spec.containers[0].image"]);
        assert_eq!(outside(&["images=team/api-image", "deployments/web", "ConfigMap/settings"]), [""; 0]);
    });
}

#[test]
fn a_dry_run_brings_an_admission_policys_refusal() {
    on_both(|release| {
        let name = &release.namespace;
        let policy = format!(
            "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {{name: {name}}}, spec: \
             {{matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], \
             resources: [configmaps]}}]}}, validations: [{{expression: \"object.data.?key.orValue('') != 'bad'\", message: not bad}}]}}}}\n---\n\
             {{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {{name: {name}}}, \
             spec: {{policyName: {name}, validationActions: [Deny], matchResources: {{namespaceSelector: {{matchLabels: \
             {{kubernetes.io/metadata.name: {name}}}}}}}}}}}"
        );
        release.chart(&[&config_map("own", "good")]).deploy(&[]);
        release.cluster.apply("", &format!("---\n{policy}")).unwrap();
        let probe = ["create", "configmap", "probe", "--from-literal=key=bad", "--dry-run=server", "-n", name];
        release.cluster.wait("the policy", || Ok(release.cluster.kubectl(&probe).is_err())).unwrap();

        assert!(release.chart(&[&config_map("own", "bad")]).plan(&[]).rejection().contains("not bad"));
        release.plan(&["--no-dry-run"]).expect("lands");
        assert_eq!(release.live("ConfigMap", "own")["data"]["key"], "good");
        assert!(release.upgrade(&[]).unwrap_err().contains("not bad"));
    });
}
