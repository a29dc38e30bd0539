//! What a plan of many objects asks of the API server.

use std::sync::{Arc, Mutex};

use serde_json::json;
use testbed::proxy::{Fault, Proxy, Request};
use testbed::tools::Tool;

use crate::release::{Plan, Release, on, on_both};

const OBJECTS: usize = 40;
/// Other tests' admission policies leave Roles alone. The first `changed` objects differ from those of a chart with no values.
const MANY: &str = "{{ range until 40 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: many-{{ . }}, labels: {new: '{{ lt . (int $.Values.changed) }}'}}
{{ end }}";

/// Plans through a proxy, and gives plimsoll's own requests about the Roles. `rule` sees its dry runs.
fn watched(
    release: &Release,
    changed: usize,
    mut rule: impl FnMut() -> Fault + Send + 'static,
) -> (Plan, Vec<Request>) {
    let (proxy, asked) = (Proxy::start(release.cluster).unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (noted, place) = (Arc::clone(&asked), format!("/{}/roles", release.namespace));
    proxy.set(move |request| {
        if !request.agent.starts_with("plimsoll") || !request.path.contains(&place) {
            return Fault::None;
        }
        noted.lock().unwrap().push(request.clone());
        if request.path.contains("dryRun") { rule() } else { Fault::None }
    });
    let kubeconfig = proxy.kubeconfig(release.cluster, "admin").unwrap().display().to_string();
    let plan = release.plan(&["--kubeconfig", &kubeconfig, "--set", &format!("changed={changed}")]);
    (plan, asked.lock().unwrap().clone())
}

#[test]
fn objects_are_read_by_list_and_only_those_that_change_get_a_dry_run() {
    on_both(|release| {
        release.chart(&[MANY]).deploy(&[]);
        let (plan, asked) = watched(&release, 1, || Fault::None);
        assert_eq!(plan.expect("lands").changed(), ["many-0 metadata.labels.new"]);
        assert_eq!(asked.iter().map(|request| request.method.as_str()).collect::<Vec<_>>(), ["GET", "PATCH"]);

        let mut count = 0;
        let (plan, asked) = watched(&release, OBJECTS, move || {
            count += 1;
            Fault::status(429, "slow down").when((10..15).contains(&count))
        });
        assert!(!plan.skipped().contains("dry run"), "{}", plan.skipped());
        assert_eq!((plan.expect("lands").changed().len(), asked.len()), (OBJECTS, 1 + OBJECTS + 5));
    });
}

#[test]
fn where_a_list_is_forbidden_each_object_is_read_by_name() {
    on(Tool::Helm4, |release| {
        release.chart(&[MANY]).deploy(&[]);
        let proxy = Proxy::start(release.cluster).unwrap();
        proxy.set(|request| Fault::status(403, "may not list").when(request.path.contains("/roles?limit")));
        let kubeconfig = proxy.kubeconfig(release.cluster, "admin").unwrap().display().to_string();
        let plan = release.plan(&["--kubeconfig", &kubeconfig, "--set", "changed=1"]);
        assert_eq!(plan.expect("lands").changed(), ["many-0 metadata.labels.new"]);
    });
}

/// Helm 4 sends every object, changed or not, and admission sees each.
#[test]
fn a_new_policy_that_refuses_an_unchanged_object_is_found() {
    on(Tool::Helm4, |release| {
        release.chart(&["apiVersion: v1\nkind: Endpoints\nmetadata: {name: outside}\n"]).deploy(&[]);
        let rule =
            json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["endpoints"]});
        let here = json!({"matchLabels": {"kubernetes.io/metadata.name": release.namespace}});
        let policy = json!({"matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
                            "validations": [{"expression": "false", "message": "frozen"}]});
        let binding = json!({"policyName": release.namespace, "validationActions": ["Deny"]});
        for (plural, spec) in [("policies", policy), ("policybindings", binding)] {
            let path = format!("/apis/admissionregistration.k8s.io/v1/validatingadmission{plural}");
            release.cluster.create(&path, &json!({"metadata": {"name": release.namespace}, "spec": spec})).unwrap();
        }
        let path = format!("/api/v1/namespaces/{}/endpoints/outside?dryRun=All", release.namespace);
        release.cluster.wait("the policy", || Ok(release.cluster.patch(&path, &json!({})).is_err())).unwrap();
        assert!(release.plan(&[]).rejection().contains("frozen"));
        assert!(release.upgrade(&[]).unwrap_err().contains("frozen"));
    });
}

#[test]
fn a_large_release_is_planned_alike_whether_or_not_it_tells_its_revision() {
    on_both(|release| {
        let many = MANY.replace("until 40", "until 301");
        release.chart(&[&many]).deploy(&[]);
        let plan = release.plan(&["--set", "changed=1"]);
        assert_eq!(plan.expect("lands").changed(), ["many-0 metadata.labels.new"]);
        // As the second revision it changes two, and as the first it would change one.
        let plan =
            release.chart(&[&many.replace("(int $.Values.changed)", "$.Release.Revision")]).plan(&["--set", "a=b"]);
        assert!(!plan.skipped().contains("Revision"), "{}", plan.skipped());
        assert_eq!(plan.expect("lands").changed().len(), 2);
    });
}
