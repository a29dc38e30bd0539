//! What is lost with a pod.

use objects::api::{Pod, Volume};

use crate::answer::StateLoss;
use crate::cluster::{Class, Cluster};

const ANNOTATION: &str = "plimsoll.dev/unsaved-state";
/// Brokers and databases, by the last part of their images' names.
const KEEPERS_OF_DATA: [&str; 31] = [
    "activemq",
    "activemq-artemis",
    "arangodb",
    "cassandra",
    "clickhouse",
    "clickhouse-server",
    "cockroach",
    "couchdb",
    "cp-kafka",
    "eclipse-mosquitto",
    "elasticsearch",
    "emqx",
    "etcd",
    "influxdb",
    "kafka",
    "mariadb",
    "minio",
    "mongo",
    "mongodb",
    "mysql",
    "neo4j",
    "opensearch",
    "postgres",
    "postgresql",
    "pulsar",
    "qdrant",
    "rabbitmq",
    "redis",
    "redpanda",
    "valkey",
    "zookeeper",
];
/// The starts of the names of volumes that service meshes and agents inject.
const INJECTED: [&str; 7] =
    ["istio", "linkerd-", "workload-socket", "workload-certs", "credential-socket", "vault-", "datadog"];

/// `pod` is one of the class's, if it has any yet.
pub fn state_loss(cluster: &Cluster, class: &Class, pod: Option<&Pod>) -> Vec<StateLoss> {
    let of_owner = || cluster.snapshot.get(&class.owner)?.metadata.annotations.find(ANNOTATION);
    let declared =
        pod.and_then(|pod| pod.metadata.annotations.find(ANNOTATION)).or_else(of_owner).map(|value| value == "true");
    let lasts = |volume: &Volume| volume.empty_dir.is_none() && volume.ephemeral.is_none() && volume.image.is_none();
    let programs = class
        .spec
        .containers
        .iter()
        .filter_map(|container| container.image.rsplit('/').next()?.split([':', '@']).next());
    let store = programs
        .into_iter()
        .find(|program| KEEPERS_OF_DATA.contains(program))
        .filter(|_| !class.spec.volumes.iter().any(lasts));

    let is_unsaved = declared.unwrap_or(store.is_some());
    let passing =
        class.spec.volumes.iter().filter(|volume| !INJECTED.iter().any(|start| volume.name.starts_with(start)));
    let describe = |volume: &Volume| {
        let sort =
            volume.empty_dir.as_ref().map(|_| "emptyDir").or(volume.ephemeral.as_ref().map(|_| "ephemeral volume"))?;
        Some(StateLoss { what: format!("{sort} \"{}\"", volume.name), unsaved: is_unsaved })
    };
    let mut lost: Vec<_> = passing.filter_map(describe).collect();
    if lost.is_empty() && is_unsaved {
        let what = store.map_or_else(
            || "the state that it is marked as holding".to_owned(),
            |store| format!("the data of {store} (which has no volume)"),
        );
        lost.push(StateLoss { what, unsaved: true });
    }
    lost
}
