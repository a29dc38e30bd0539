//! The dry run of a pod of each new template, beside the pods that the real controllers then make.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use live::api::{Client, Overrides, Target};
use live::collect::{self, Wanted};
use objects::change::{Change, PodDryRun};
use serde_json::{Value, json};
use testbed::json::{array, condition, text};
use testbed::proxy::{Fault, Proxy};
use testbed::tools::Tool;

use crate::release::{Release, config_map, deployment, on};

const PASSWORD: &str = "correct-horse-battery";
const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";

fn predict(release: &Release, objects: &[&str]) -> Change {
    let (kubeconfig, namespace) = (Some(release.cluster.kubeconfig()), Some(release.namespace.clone()));
    let target = Target::resolve(Overrides { kubeconfig, namespace, ..Overrides::default() }).unwrap();
    let client = Client::new(target, testbed::PATIENCE);
    let documents = objects::manifest::parse("change", objects.join("---\n").as_bytes()).unwrap();
    let snapshot = collect::collect(&client, &Wanted::twin(), &|_| {}).unwrap();
    let prediction = live::predict::kubectl(
        Some(&client),
        &documents,
        &release.namespace,
        &Default::default(),
        snapshot,
        Default::default(),
    );
    let change = prediction.unwrap().change;
    assert!(change.rejections.is_empty(), "{:?}", change.rejections);
    assert!(!format!("{:?} {:?} {:?}", change.pods, change.notes, change.not_checked).contains(PASSWORD));
    change
}

fn of<'a>(change: &'a Change, name: &str) -> Option<&'a PodDryRun> {
    change.pods.iter().find(|(key, _)| key.name == name).map(|(_, pod)| pod)
}

fn is_refused(change: &Change, name: &str, words: &str) -> bool {
    matches!(of(change, name), Some(PodDryRun::Refused(said)) if said.contains(words))
}

/// No entry, and a line that says why.
#[track_caller]
fn assert_unknown(change: &Change, why: &str) {
    assert!(change.pods.is_empty(), "{:?}", change.pods);
    assert!(change.not_checked.iter().any(|skipped| skipped.reason.contains(why)), "{:?}", change.not_checked);
}

fn for_pods_in(release: &Release) -> (Value, Value) {
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]);
    (rules, json!({"matchLabels": {"kubernetes.io/metadata.name": release.namespace}}))
}

/// Until admission says these words of a pod with this image.
fn await_refusal(release: &Release, image: &str, words: &str) {
    let pod = json!({"metadata": {"name": "probe"}, "spec": {"containers": [{"name": "app", "image": image}]}});
    let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", release.namespace);
    let refuses = || Ok(release.cluster.create(&path, &pod).is_err_and(|error| error.to_string().contains(words)));
    release.cluster.wait("admission", refuses).unwrap();
}

fn await_failure(release: &Release, name: &str, words: &str) {
    let fails = || Ok(text(&condition(&release.live("Deployment", name), "ReplicaFailure")["message"]).contains(words));
    release.cluster.wait("the controller's pod to be refused", fails).unwrap();
}

#[test]
fn a_policy_for_pods_refuses_for_certain_unless_the_change_or_the_sender_bears_on_it() {
    on(Tool::Helm4, |release| {
        let ((rules, here), name) = (for_pods_in(&release), &release.namespace);
        let validation =
            json!({"expression": "object.spec.containers[0].image != params.data.key", "message": "banned"});
        let policy = json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "validations": [validation],
                            "matchConstraints": {"resourceRules": rules, "namespaceSelector": here}});
        let binding = json!({"policyName": name, "validationActions": ["Deny"],
                             "paramRef": {"name": "banned", "parameterNotFoundAction": "Allow"}});
        release.cluster.apply(name, &config_map("banned", "api:bad")).unwrap();
        for (plural, spec) in [("policies", policy), ("policybindings", binding)] {
            let object = json!({"metadata": {"name": name}, "spec": spec});
            release.cluster.create(&format!("{ADMISSION}/validatingadmission{plural}"), &object).unwrap();
        }
        await_refusal(&release, "api:bad", "banned");

        let (bad, good) = (deployment("api", "api:bad", "", ""), deployment("web", "web:1", "", ""));
        let change = predict(&release, &[&config_map("banned", "api:bad"), &bad, &good]);
        assert!(is_refused(&change, "api", "banned") && matches!(of(&change, "web"), Some(PodDryRun::Admitted(_))));
        assert_unknown(&predict(&release, &[&config_map("banned", "other"), &bad]), "ConfigMap/banned may lift");
        let account = deployment("api", "api:bad", "", "serviceAccountName: absent");
        assert_unknown(&predict(&release, &[&account]), "ServiceAccount");
        release.cluster.apply(name, &[bad, good.clone()].join("---\n")).unwrap();
        await_failure(&release, "api", "banned");
        assert!(predict(&release, &[&good.replace("selector", "replicas: 2, selector")]).pods.is_empty());

        let by_controllers = json!({"expression": "request.userInfo.groups.exists(g, g == 'system:serviceaccounts')", "message": "by hand"});
        let path = format!("{ADMISSION}/validatingadmissionpolicies/{name}");
        release.cluster.patch(&path, &json!({"spec": {"validations": [by_controllers]}})).unwrap();
        await_refusal(&release, "web:2", "by hand");
        assert_unknown(&predict(&release, &[&deployment("web", "web:2", "", "")]), "who creates it");
    });
}

/// Adds a sidecar with a credential, and refuses the image `bad` by quoting all that it was sent.
fn review(request: &Value) -> Value {
    let (pod, mut response) = (&request["object"], json!({"uid": request["uid"], "allowed": true}));
    if pod["spec"]["containers"][0]["image"] == "bad" {
        let quoted = pod["spec"].to_string().replace(['"', ':'], " ");
        (response["allowed"], response["status"]) = (false.into(), json!({"message": format!("not {quoted}")}));
    } else {
        let sidecar = json!({"name": "proxy", "image": "proxy:1", "env": [{"name": "PROXY_TOKEN", "value": PASSWORD}]});
        let patch = json!([{"op": "add", "path": "/spec/containers/-", "value": sidecar}]);
        (response["patchType"], response["patch"]) = ("JSONPatch".into(), STANDARD.encode(patch.to_string()).into());
        response["warnings"] = json!([format!("the token is {PASSWORD}")]);
    }
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

#[test]
fn a_webhook_shows_what_it_injects_and_refuses() {
    on(Tool::Helm4, |release| {
        let (server, (rules, here)) = (Proxy::start(release.cluster).unwrap(), for_pods_in(&release));
        server.set(|request| {
            Fault::Answer(200, review(&serde_json::from_slice::<Value>(&request.body).unwrap()["request"]))
        });
        let kubeconfig = std::fs::read(server.kubeconfig(release.cluster, "admin").unwrap()).unwrap();
        let url = serde_json::from_slice::<Value>(&kubeconfig).unwrap()["clusters"][0]["cluster"]["server"].take();
        let authority = STANDARD.encode(std::fs::read(release.cluster.tls_cert()).unwrap());
        let webhook = json!({
            "name": "inject.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": rules,
            "namespaceSelector": here, "clientConfig": {"url": url, "caBundle": authority},
        });
        let mut configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
                                       "metadata": {"name": release.namespace}, "webhooks": [webhook]});
        release.cluster.create(&format!("{ADMISSION}/mutatingwebhookconfigurations"), &configuration).unwrap();
        await_refusal(&release, "bad", "denied the request");

        let claims = "serviceName: db, volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: disk, accessModes: \
                      [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]";
        let set = deployment("db", "db:1", claims, "").replace("Deployment", "StatefulSet");
        let set = set.replace("image:", "volumeMounts: [{name: data, mountPath: /data}], image:");
        let job = deployment("job", "job:1", "", "restartPolicy: Never")
            .replace("apps/v1", "batch/v1")
            .replace("Deployment", "Job");
        let workloads =
            [deployment("api", "api:1", "", ""), set.clone(), job.replace("selector: {matchLabels: {app: job}}, ", "")];
        let change = predict(&release, &workloads.each_ref().map(String::as_str));
        assert_eq!(change.notes.iter().filter(|note| note.id == "server-warning").count(), 3);
        release.cluster.apply(&release.namespace, &workloads.join("---\n")).unwrap();
        for name in ["api", "db", "job"] {
            let Some(PodDryRun::Admitted(pod)) = of(&change, name) else { panic!("{name}: {:?}", change.not_checked) };
            release.cluster.wait("its pod", || Ok(!release.pods_of(name).is_empty())).unwrap();
            let gist = |pod: &Value| {
                let labels = pod["metadata"]["labels"].as_object().unwrap().keys().cloned();
                let labels: std::collections::BTreeSet<_> =
                    labels.filter(|key| !key.starts_with("topology.")).collect();
                let containers: Vec<_> = array(&pod["spec"]["containers"]).iter().map(|each| &each["image"]).collect();
                json!([labels, containers, pod["metadata"]["ownerReferences"][0]["kind"], pod["spec"]["hostname"]])
            };
            assert_eq!(gist(pod), gist(&release.pods_of(name)[0]));
        }
        assert!(matches!(of(&predict(&release, &[&set.replace("db:1", "db:2")]), "db"), Some(PodDryRun::Admitted(_))));

        let bad = deployment("api", "bad", "", "")
            .replace("image:", &format!("env: [{{name: DB_PASSWORD, value: {PASSWORD}}}], image:"));
        assert!(is_refused(&predict(&release, &[&bad]), "api", "inject.example.com"));
        configuration["webhooks"][0]["objectSelector"] = json!({"matchLabels": {"inject": "yes"}});
        assert_unknown(&predict(&release, &[&bad, &format!("{configuration}\n")]), "alters what admits them");
        release.cluster.apply(&release.namespace, &bad).unwrap();
        await_failure(&release, "api", "inject.example.com");

        server.set(|_| Fault::status(503, "down"));
        assert_unknown(&predict(&release, &[&deployment("api", "api:2", "", "")]), "a webhook did not answer");
    });
}
