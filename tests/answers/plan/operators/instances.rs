//! CloudNativePG and Strimzi.

use serde_json::{Value, json};

use super::{assert_plan, cpu, kafka, kafka_pod, node_pool, pod_set, postgres, postgres_pod, row};
use crate::support::*;

const NODES: [&str; 3] = ["a-0", "b-0", "c-0"];

fn ready(pod: &Value, owner: &Value, node: &str) -> Value {
    let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    owned_by(pod, owner).with("/spec/nodeName", node).with("/status", status)
}

fn database(instances: usize) -> (Snapshot, Value) {
    let pg = postgres(instances as u32).with("/spec/storage/size", "1Gi");
    let guard = |name: &str, role: &str| {
        let selector = json!({"cnpg.io/cluster": "pg", "cnpg.io/instanceRole": role});
        owned_by(&budget(name, "minAvailable", 1).with("/spec/selector/matchLabels", selector), &pg)
    };
    let mut cluster = Snapshot::of(three_zones())
        .blind_to("PersistentVolumeClaim")
        .and(pg.clone())
        .and(guard("pg-primary", "primary"));
    for (at, node) in NODES[..instances].iter().enumerate() {
        cluster = cluster.and(ready(&postgres_pod(at + 1, &cpu("1")), &pg, node));
    }
    (if instances > 2 { cluster.and(guard("pg", "replica")) } else { cluster }, pg)
}

#[test]
fn postgres_replaces_its_replicas_and_then_its_primary() {
    let (cluster, pg) = database(3);
    assert_plan(&cluster.plan(&[pg.with("/spec/postgresql/parameters/work_mem", "8MB")]), "lands", 0);
    let newer = pg.with("/spec/imageName", "postgresql:17.2");
    let plan = cluster.plan(std::slice::from_ref(&newer));
    assert_plan(&plan, "lands", 3);
    assert_eq!(row(&plan)["min_serving"], 2);
    let plan = cluster.plan(&[newer.with("/spec/primaryUpdateStrategy", "supervised")]);
    assert_plan(&plan, "lands", 2);
    assert_eq!((&row(&plan)["kept"], warnings(&plan, "paused").len()), (&json!(["pg-1"]), 1));
    let plan = cluster.plan(&[pg.with("/spec/resources", cpu("5"))]);
    assert_plan(&plan, "stalls", 1);
    assert_eq!(each(&row(&plan)["replaced"], "name"), ["pg-3"]);
}

#[test]
fn postgres_scales_one_instance_to_a_node_and_deletes_claims() {
    let (cluster, pg) = database(3);
    let plan = cluster.plan(&[pg.with("/spec/instances", 2)]);
    assert_plan(&plan, "lands", 1);
    assert_eq!(warnings(&plan, "claims-deleted"), ["scaling down deletes the claim pg-3"]);
    let more = pg.with("/spec/instances", 4);
    assert_plan(&cluster.plan(std::slice::from_ref(&more)), "lands", 0);
    let apart = more.with("/spec/affinity/podAntiAffinityType", "required");
    cluster.ask_of(std::slice::from_ref(&apart), "plan").exits(1).says("anti-affinity");
    cluster.ask_of(&[apart], "audit").says("anti-affinity-exceeds-nodes");
}

#[test]
fn a_drain_switches_the_primary_over_unless_it_is_alone() {
    let drain = |instances| database(instances).0.ask("drill --drain a-0");
    drain(1).exits(1).says("pg-primary");
    drain(2).exits(0);
    drain(3).exits(0);
}

#[test]
fn another_groups_cluster_is_not_postgres() {
    let other = object("example.com/v1", "Cluster", "pg", json!({"instances": 1}));
    assert_eq!(Snapshot::of(three_zones()).plan(&[other])["verdict"], "unknown");
}

#[test]
fn kafka_rolls_its_pools_one_pod_at_a_time() {
    let mut cluster = Snapshot::of(three_zones()).and(kafka()).and(node_pool(3)).and(pod_set(3));
    for (at, node) in NODES.iter().enumerate() {
        cluster = cluster.and(ready(&kafka_pod(at, &cpu("1")), &pod_set(3), node));
    }
    assert_plan(&cluster.plan(&[kafka(), node_pool(3)]), "lands", 0);
    let plan = cluster.plan(&[kafka().with("/spec/kafka/version", "4.1.0")]);
    assert_plan(&plan, "lands", 3);
    assert_eq!((&row(&plan)["kind"], &row(&plan)["min_serving"]), (&json!("KafkaNodePool"), &json!(2)));
    let plan = cluster.plan(&[node_pool(3).with("/spec/resources", cpu("5"))]);
    assert_plan(&plan, "stalls", 1);
    assert_eq!(each(&row(&plan)["replaced"], "name"), ["queue-brokers-0"]);
    let stray = node_pool(1).with("/metadata/name", "stray").with("/metadata/labels/strimzi.io~1cluster", "other");
    cluster.ask_of(&[stray], "plan").exits(0).says("Kafka/other was not found");
    cluster.ask("drill --drain a-0").exits(0);
}

#[test]
fn what_an_operator_does_not_simply_roll_is_not_green() {
    let (cluster, pg) = database(3);
    cluster.ask_of(&[pg.with("/spec/storage/size", "500Mi")], "plan").exits(1).says("storage cannot shrink");
    cluster
        .ask_of(&[pg.with("/spec/imageName", "postgresql:18.0")], "plan")
        .says("UNKNOWN")
        .says("from PostgreSQL 17 to 18");
    cluster.ask_of(&[pg.with("/spec/postgresql/parameters/max_connections", "9")], "plan").says("restart PostgreSQL");
    let unread = pg.with("/spec/envFrom", json!([{"configMapRef": {"name": "absent"}}]));
    cluster.ask_of(&[unread], "plan").exits(1).says("absent");
    cluster.ask_of(&[pg.with("/spec/envFrom", json!([{"configMapRef": {"name": "pg-app"}}]))], "plan").exits(0);
    let lasting = node_pool(1).with("/spec/storage", json!({"type": "persistent-claim", "size": "1Gi"}));
    let pool = Snapshot::of(three_zones()).and(kafka()).and(node_pool(1));
    pool.ask_of(&[lasting], "plan").exits(1).says("the type of storage cannot change");
}

#[test]
fn a_new_database_of_one_instance_blocks_a_drain() {
    let cluster = Snapshot::of(three_zones());
    let drill = |pg: Value| cluster.ask_of(&[pg], "drill --upgrade topology.kubernetes.io/zone");
    drill(postgres(1)).exits(1).says("pg-primary");
    drill(postgres(1).with("/spec/enablePDB", false)).exits(0);
    drill(postgres(2)).exits(0);
}
