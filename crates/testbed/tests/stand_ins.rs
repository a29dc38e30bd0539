//! The stand-ins behave as other tests take them to.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::agent::{HOLD, UNREACHABLE};
use testbed::json::{array, is_ready, is_terminating, text};
use testbed::{Cluster, Node};

static CLUSTER: LazyLock<Option<Cluster>> = LazyLock::new(|| {
    let builder = Cluster::builder().user("guest", &[]);
    let cluster = builder.node_lifecycle(Duration::from_secs(10), Duration::from_secs(300)).start_or_skip()?;
    cluster.add_node(Node::new("a-0").zone("zone-a")).unwrap();
    Some(cluster)
});

const PODS: &str = "/api/v1/namespaces/default/pods";

fn pod(name: &str, image: &str) -> Value {
    let spec = json!({"nodeSelector": {testbed::HOST: "a-0"}, "containers": [{"name": "main", "image": image}]});
    json!({"metadata": {"name": name}, "spec": spec})
}

fn await_pod(cluster: &Cluster, name: &str, holds: impl Fn(&Value) -> bool) -> Result<()> {
    cluster.wait(name, || Ok(holds(&cluster.get(&format!("{PODS}/{name}"))?)))
}

fn waits_in(field: &str, reason: &str) -> impl Fn(&Value) -> bool {
    move |pod| pod["status"][field][0]["state"]["waiting"]["reason"] == reason
}

#[test]
fn the_image_decides_how_a_pod_fares() -> Result<()> {
    let Some(cluster) = &*CLUSTER else { return Ok(()) };
    let mut bad_init = pod("bad-init", "app");
    bad_init["spec"]["initContainers"] = json!([{"name": "init", "image": "crash"}]);
    for pod in [pod("good", "app"), pod("broken", "app:broken"), pod("crash", "app:crash"), bad_init] {
        cluster.create(PODS, &pod)?;
    }
    await_pod(cluster, "good", is_ready)?;
    await_pod(cluster, "broken", waits_in("containerStatuses", "ImagePullBackOff"))?;
    await_pod(cluster, "crash", waits_in("containerStatuses", "CrashLoopBackOff"))?;
    await_pod(cluster, "bad-init", waits_in("initContainerStatuses", "CrashLoopBackOff"))?;
    cluster.kubectl(&["create", "job", "once", "--image=app"])?;
    cluster.kubectl(&["wait", "job/once", "--for=condition=Complete", "--timeout=120s"]).map(drop)
}

#[test]
fn a_pod_waits_for_its_key_and_a_held_one_for_its_release() -> Result<()> {
    let Some(cluster) = &*CLUSTER else { return Ok(()) };
    let mut needy = pod("needy", "app");
    needy["metadata"]["annotations"] = json!({HOLD: ""});
    needy["spec"]["containers"][0]["env"] =
        json!([{"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "mode"}}}]);
    cluster.create(PODS, &needy)?;
    await_pod(cluster, "needy", waits_in("containerStatuses", "CreateContainerConfigError"))?;
    cluster.apply("default", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {mode: fast}")?;
    await_pod(cluster, "needy", is_ready)?;
    let path = format!("{PODS}/needy");
    cluster.delete(&path)?;
    await_pod(cluster, "needy", is_terminating)?;
    cluster.patch(&path, &json!({"metadata": {"annotations": {HOLD: null}}}))?;
    cluster.wait("the pod to go", || Ok(cluster.find(&path)?.is_none()))
}

#[test]
fn a_disk_is_provisioned_attached_and_reclaimed() -> Result<()> {
    let Some(cluster) = &*CLUSTER else { return Ok(()) };
    let claims = "/api/v1/namespaces/default/persistentvolumeclaims";
    cluster.add_storage_class("disk", "WaitForFirstConsumer", "Delete")?;
    let spec = json!({"storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = cluster.create(claims, &json!({"metadata": {"name": "data"}, "spec": spec}))?;
    let mut user = pod("stateful", "app");
    user["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    user["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
    cluster.create(PODS, &user)?;
    await_pod(cluster, "stateful", is_ready)?;
    assert_eq!(cluster.disks(), [text(&claim["metadata"]["uid"])]);
    cluster.delete(&format!("{PODS}/stateful"))?;
    cluster.delete(&format!("{claims}/data"))?;
    cluster.wait("the disk to go", || Ok(cluster.disks().is_empty()))
}

#[test]
fn a_silenced_node_is_tainted_and_comes_back() -> Result<()> {
    let Some(cluster) = &*CLUSTER else { return Ok(()) };
    cluster.add_node(Node::new("b-0").zone("zone-b").taint("reserved", "", "NoSchedule"))?;
    let mut resident = pod("resident", "app");
    resident["spec"] = json!({"nodeName": "b-0", "containers": resident["spec"]["containers"]});
    cluster.create(PODS, &resident)?;
    await_pod(cluster, "resident", is_ready)?;
    cluster.silence("b-0");
    cluster.wait("the taint", || {
        Ok(array(&cluster.get("/api/v1/nodes/b-0")?["spec"]["taints"]).iter().any(|taint| taint["key"] == UNREACHABLE))
    })?;
    await_pod(cluster, "resident", |pod| !is_ready(pod))?;
    cluster.revive("b-0");
    await_pod(cluster, "resident", is_ready)
}

#[test]
fn an_added_user_has_no_rights() -> Result<()> {
    let Some(cluster) = &*CLUSTER else { return Ok(()) };
    assert_eq!(cluster.api_as("guest")?.call("GET", PODS, None)?.0, 403);
    Ok(())
}
