//! Fields and rules that the differential runs do not draw on. Each case is planned from a snapshot, then applied.
//! `status` must then name the causes that the plan gave.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::json::{array, name, text};
use testbed::{Cluster, HOST};

use crate::support::*;

enum Outcome {
    Lands,
    /// With these words in plimsoll's answer, and those in a warning event of the cluster.
    Stalls(&'static str, &'static str),
    /// With these words from both.
    Rejected(&'static str),
    /// Though it lands.
    Unknown(&'static str),
}
use Outcome::*;

struct Case {
    namespace: &'static str,
    before: Vec<Value>,
    /// kubectl commands that follow.
    meddling: &'static [&'static str],
    change: Vec<Value>,
    outcome: Outcome,
}

fn case(namespace: &'static str, before: &[Value], change: &[Value], outcome: Outcome) -> Case {
    Case { namespace, before: before.into(), meddling: &[], change: change.into(), outcome }
}

fn quota(resource: &str, most: &str) -> Value {
    object("v1", "ResourceQuota", "most", json!({"hard": {resource: most}}))
}

fn range(item: Value) -> Value {
    object("v1", "LimitRange", "range", json!({"limits": [item]}))
}

fn ten_gi() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}})
}

fn claim() -> Value {
    object("v1", "PersistentVolumeClaim", "data", ten_gi())
}

fn volume(name: &str) -> Value {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "10Gi"}, "hostPath": {"path": "/data"}});
    object("v1", "PersistentVolume", name, spec)
}

fn mounting() -> Value {
    deployment("app", 1).with_pod("volumes", json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
}

fn storage_cases() -> Vec<Case> {
    let templates = json!([{"metadata": {"name": "data"}, "spec": ten_gi()}]);
    let database = stateful_set("app", 2).with("/spec/volumeClaimTemplates", templates);
    let scratch = json!([{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": ten_gi()}}}]);
    let small = range(json!({"type": "PersistentVolumeClaim", "max": {"storage": "5Gi"}}));
    let too_large = "maximum storage usage per PersistentVolumeClaim is 5Gi, but request is 10Gi";
    let naming = |volume: &str| claim().with("/spec/volumeName", volume);
    let classless = |claim: Value| claim.with("/spec/storageClassName", "");
    let reserved = volume("reserved")
        .with("/spec/storageClassName", "manual")
        .with("/spec/claimRef", json!({"namespace": "reserved", "name": "data"}));
    vec![
        case("named", &[], &[volume("named"), classless(naming("named")), mounting()], Lands),
        case("reserved", &[], &[reserved, classless(claim()), mounting()], Lands),
        case(
            "other-class",
            &[],
            &[volume("other-class"), naming("other-class"), mounting()],
            Stalls("has another storageClassName", "storageClassName does not match"),
        ),
        Case {
            meddling: &["wait pvc/data --for=jsonpath={.status.phase}=Bound", "delete pvc/data"],
            ..case(
                "released",
                &[volume("released"), classless(naming("released"))],
                &[classless(naming("released")), mounting()],
                Stalls("an earlier one of this name", "already bound to a different claim"),
            )
        },
        case(
            "class-quota",
            &[quota("disk.storageclass.storage.k8s.io/requests.storage", "15Gi")],
            std::slice::from_ref(&database),
            Stalls("exceeded quota: most", "exceeded quota: most"),
        ),
        case(
            "ephemeral-quota",
            &[quota("requests.storage", "15Gi")],
            &[deployment("app", 2).with_pod("volumes", scratch)],
            Stalls("exceeded quota: most", "exceeded quota: most"),
        ),
        case("template-range", std::slice::from_ref(&small), &[database], Stalls(too_large, too_large)),
        case("claim-range", &[small], &[claim()], Rejected(too_large)),
    ]
}

fn admission_cases() -> Vec<Case> {
    let app = || deployment("app", 1);
    let same = |words| Stalls(words, words);
    let listening = |name| json!({"name": name, "image": "shop/app:v1", "ports": [{"containerPort": 90}]});
    let exposed = |kind: &str| service("app").with("/spec/type", kind);
    vec![
        case("policy", &[], &[app().with_pod("preemptionPolicy", "Never")], same("PreemptionPolicy (Never) must not")),
        case("priority", &[], &[app().with_pod("priority", 1000)], same("priority (1000) must not be provided")),
        case("own-priority", &[], &[app().with_pod("priority", 0)], Lands),
        case(
            "pod-limit",
            &[range(json!({"type": "Container", "default": {"memory": "1Gi"}, "defaultRequest": {"memory": "1Mi"}}))],
            &[app().with_pod("resources/limits/memory", "512Mi")],
            same("must be less than or equal to pod limits of 512Mi"),
        ),
        case(
            "host-network",
            &[],
            &[app().with_pod("hostNetwork", true).with_pod("containers", json!([listening("a"), listening("b")]))],
            same("hostPort: Duplicate value"),
        ),
        case("revisions", &[app(), quota("count/replicasets.apps", "1")], &[app().bumped()], same("exceeded quota")),
        case("one-revision-left", &[app(), quota("count/replicasets.apps", "2")], &[app().bumped()], Lands),
        case("node-ports", &[quota("services.nodeports", "0")], &[exposed("NodePort")], Rejected("nodeports=1")),
        case(
            "balancer",
            &[quota("services.loadbalancers", "0"), service("app")],
            &[exposed("LoadBalancer")],
            Rejected("loadbalancers=1"),
        ),
        Case {
            meddling: &["delete namespace leaving --wait=false"],
            ..case(
                "leaving",
                &[service("held").with("/metadata/finalizers", json!(["example.com/held"]))],
                &[app()],
                Rejected("because it is being terminated"),
            )
        },
    ]
}

fn controller_cases() -> Vec<Case> {
    let keyed = |workload: Value, key: &str| {
        let term =
            json!({"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "app"}}, "matchLabelKeys": [key]});
        workload.with_pod("affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution", json!([term]))
    };
    let account = |name| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}});
    let using = |account: &str| stateful_set("app", 3).with_pod("serviceAccountName", account);
    let bare = |set: Value| set.with("/spec/updateStrategy/type", "RollingUpdate");
    let lose_first = &["delete serviceaccount/old", "delete pod/app-0"];
    let sandbox = json!({
        "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandbox"},
        "handler": "sandbox", "scheduling": {"nodeSelector": {HOST: "a-0"}},
    });
    let mut daemon = deployment("app", 1).with("/kind", "DaemonSet");
    daemon["spec"].as_object_mut().unwrap().remove("replicas");
    let apart = stateful_set("app", 3).away_from("app");
    vec![
        case("index-key", &[], &[keyed(stateful_set("app", 4), "apps.kubernetes.io/pod-index")], Lands),
        case(
            "long-name",
            &[],
            &[stateful_set("app", 1).with("/metadata/name", "a".repeat(59))],
            Stalls("leaves 52 for the StatefulSet's name", "must be no more than 63"),
        ),
        case(
            "runtime",
            &[sandbox],
            &[daemon.clone().with_pod("runtimeClassName", "sandbox")],
            Stalls("wants a pod, lacks the label", "didn't match Pod's node affinity"),
        ),
        // Its old pod's share would do for all three, but it deletes nothing while a creation fails.
        case(
            "daemon-quota",
            &[daemon.clone().cpu("500m").with_pod("nodeSelector", json!({HOST: "a-0"})), quota("requests.cpu", "500m")],
            &[daemon.cpu("100m").with("/spec/updateStrategy/rollingUpdate/maxUnavailable", 3)],
            Stalls("exceeded quota: most", "exceeded quota: most"),
        ),
        case("no-partition", &[bare(stateful_set("app", 3))], &[bare(stateful_set("app", 3)).bumped()], Lands),
        Case {
            meddling: lose_first,
            ..case(
                "old-revision",
                &[account("old"), account("new"), bare(using("old"))],
                &[bare(using("new"))],
                Stalls("set updateStrategy.rollingUpdate.partition to 0", "serviceaccount \"old\" not found"),
            )
        },
        Case {
            meddling: lose_first,
            ..case(
                "given-partition",
                &[account("old"), account("new"), bare(using("old"))],
                &[bare(using("new")).with("/spec/updateStrategy/rollingUpdate/partition", 0)],
                Lands,
            )
        },
        Case {
            meddling: &["delete statefulset/app --cascade=orphan"],
            ..case("orphans", std::slice::from_ref(&apart), std::slice::from_ref(&apart), Unknown("adoption of app-0"))
        },
    ]
}

impl Case {
    fn manifest(&self, objects: &[Value]) -> String {
        let mut objects = objects.to_vec();
        objects.iter_mut().for_each(|object| drop(object["metadata"].as_object_mut().unwrap().remove("namespace")));
        list(&objects)
    }

    fn kubectl(&self, cluster: &Cluster, command: &str) -> Result<String> {
        cluster.kubectl(&command.split(' ').chain(["-n", self.namespace]).collect::<Vec<_>>())
    }

    fn create(&self, cluster: &Cluster, objects: &[Value]) -> Result<()> {
        if !objects.is_empty() {
            cluster.apply(self.namespace, &self.manifest(objects))?;
        }
        Ok(())
    }

    fn settle(&self, cluster: &Cluster, objects: &[Value]) -> Result<()> {
        for object in objects {
            let target = format!("{}/{}", text(&object["kind"]), name(object));
            match text(&object["kind"]) {
                "Deployment" | "StatefulSet" | "DaemonSet" => {
                    self.kubectl(cluster, &format!("rollout status {target} --timeout=120s"))?
                }
                "ResourceQuota" => self.kubectl(cluster, &format!("wait {target} --for=jsonpath={{.status.used}}"))?,
                _ => continue,
            };
        }
        Ok(())
    }

    /// Gives the causes of a stall.
    fn predict_and_apply(&self, cluster: &Cluster) -> Result<BTreeSet<String>> {
        let change = self.manifest(&self.change);
        std::fs::write(cluster.folder().join("change.json"), &change)?;
        let arguments = ["plan", "-f", "change.json", "--snapshot", "cluster.json", "-n", self.namespace, "-o", "json"];
        let said = plimsoll(cluster.folder(), &arguments).json();
        let (verdict, words) = match self.outcome {
            Lands => ("lands", ""),
            Stalls(words, _) => ("stalls", words),
            Rejected(words) => ("rejected", words),
            Unknown(words) => ("unknown", words),
        };
        ensure!(said["verdict"] == verdict && said.to_string().contains(words), "{said:#}");
        match (cluster.apply(self.namespace, &change), &self.outcome) {
            (Err(why), Rejected(words)) => ensure!(format!("{why:#}").contains(words), "{why:#}"),
            (applied, outcome) => ensure!(applied.map(|_| !matches!(outcome, Rejected(_)))?, "the API server took it"),
        }
        Ok(causes(&said, self.namespace))
    }

    fn confirm(&self, cluster: &Cluster) -> Result<()> {
        match self.outcome {
            Lands | Unknown(_) => self.settle(cluster, &self.change),
            Rejected(_) => Ok(()),
            Stalls(_, words) => cluster.wait(words, || {
                let events = cluster.get(&format!("/api/v1/namespaces/{}/events", self.namespace))?;
                Ok(array(&events["items"]).iter().any(|event| text(&event["message"]).contains(words)))
            }),
        }
    }
}

/// Of a plan or a status.
fn causes(answer: &Value, namespace: &str) -> BTreeSet<String> {
    let rows = array(&answer["workloads"]).iter().filter(|row| row["namespace"] == namespace);
    rows.flat_map(|row| array(&row["causes"])).map(|cause| text(cause).to_owned()).collect()
}

#[test]
fn each_ends_on_a_real_control_plane_as_planned() -> Result<()> {
    let _turn = heavy();
    let Some(cluster) = Cluster::builder().start_or_skip() else { return Ok(()) };
    three_zones().into_iter().try_for_each(|node| cluster.add_node(node).map(drop))?;
    cluster.add_storage_class("disk", "WaitForFirstConsumer", "Delete")?;
    cluster.kubectl(&["annotate", "storageclass/disk", "storageclass.kubernetes.io/is-default-class=true"])?;
    let cases: Vec<_> = [storage_cases(), admission_cases(), controller_cases()].into_iter().flatten().collect();
    let each =
        |step: &dyn Fn(&Case) -> Result<()>| cases.iter().try_for_each(|case| step(case).context(case.namespace));

    each(&|case| cluster.create_namespace(case.namespace))?;
    // Quotas come last: one that is first counted while an object is being created can miss it for minutes.
    for quotas in [false, true] {
        let share = |case: &Case| -> Vec<Value> {
            case.before.iter().filter(|object| (object["kind"] == "ResourceQuota") == quotas).cloned().collect()
        };
        each(&|case| case.create(&cluster, &share(case)))?;
        each(&|case| case.settle(&cluster, &share(case)))?;
    }
    each(&|case| case.meddling.iter().try_for_each(|command| case.kubectl(&cluster, command).map(drop)))?;
    let config = cluster.kubeconfig().display().to_string();
    plimsoll(cluster.folder(), &["snapshot", "cluster.json", "--kubeconfig", &config]).exits(0);
    let predict = |case: &Case| case.predict_and_apply(&cluster).context(case.namespace);
    let predicted = cases.iter().map(predict).collect::<Result<Vec<_>>>()?;
    each(&|case| case.confirm(&cluster))?;
    let status = plimsoll(cluster.folder(), &["status", "-A", "-o", "json", "--kubeconfig", &config]).exits(1).json();
    for (case, predicted) in cases.iter().zip(predicted).filter(|(case, _)| matches!(case.outcome, Stalls(..))) {
        let found = causes(&status, case.namespace);
        ensure!(found == predicted, "{}: plan gave {predicted:?}, and status {found:?}", case.namespace);
    }

    // Its events are those of before the change, so only the missing pod shows that the stall lasts.
    ensure!(cluster.get("/api/v1/namespaces/old-revision/pods/app-0").is_err(), "app-0 came back");
    Ok(())
}

fn meshed() -> Snapshot {
    let proxy = json!({"name": "mesh-proxy", "image": "mesh/proxy:1"});
    let inject = |pod: Value| pod.with("/spec/containers", json!([pod["spec"]["containers"][0], proxy]));
    Snapshot::of(three_zones()).running_as(&deployment("app", 1), &["a-0"], inject)
}

#[test]
fn an_injected_container_gets_a_new_limit_ranges_defaults() {
    let (app, most) = (deployment("app", 1).bumped(), quota("requests.cpu", "10"));
    meshed().ask_of(&[most.clone(), app.clone()], "plan").exits(1).says("must specify requests.cpu for: mesh-proxy");
    let defaults = range(json!({"type": "Container", "defaultRequest": {"cpu": "10m"}}));
    meshed().ask_of(&[defaults, most, app], "plan").exits(0).says("LANDS");
}

#[test]
fn a_new_pod_security_level_leaves_injected_containers_unknown() {
    let metadata = json!({"name": "default", "labels": {"pod-security.kubernetes.io/enforce": "baseline"}});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    let said = meshed().plan(&[namespace.clone(), deployment("app", 1).bumped()]);
    assert!(said["verdict"] == "unknown" && said.to_string().contains("mesh-proxy can pass"), "{said:#}");
    assert_eq!(meshed().plan(&[namespace, deployment("app", 1)])["verdict"], "lands");
}

#[test]
fn a_pinned_pod_never_gets_a_claim_that_waits_for_the_scheduler() {
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "disk"},
        "provisioner": "disk.example.com", "volumeBindingMode": "WaitForFirstConsumer",
    });
    let (cluster, claim) = (Snapshot::of(three_zones()).and(class), claim().with("/spec/storageClassName", "disk"));
    cluster.ask_of(&[claim.clone(), mounting()], "plan").exits(0);
    cluster.ask_of(&[claim, mounting().with_pod("nodeName", "a-0")], "plan").exits(1).says("which nodeName bypasses");
}

#[test]
fn before_1_34_a_pods_own_resources_are_dropped_and_a_repeated_spread_key_is_rejected() {
    let huge = [deployment("app", 1).with_pod("resources/requests/cpu", "100")];
    let keys = "topologySpreadConstraints/0/matchLabelKeys";
    let repeated = [deployment("app", 1).spread_over_zones().with_pod(keys, json!(["app"]))];
    let (new, old) = (Snapshot::of(three_zones()), Snapshot::of(three_zones()).version("v1.33.4"));
    new.ask_of(&huge, "plan").exits(1).says("Insufficient cpu");
    old.ask_of(&huge, "plan").exits(0).says("drops a pod's own resources");
    assert_eq!([new, old].map(|cluster| cluster.plan(&repeated)["verdict"].clone()), ["stalls", "rejected"]);
}
