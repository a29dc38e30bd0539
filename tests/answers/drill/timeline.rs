//! The timeline against the real node-lifecycle controller, with its timers shortened.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;
use testbed::Cluster;
use testbed::json::{array, condition, is_ready, is_terminating, name, number, text};

use super::serving;
use crate::support::*;

const GRACE: Duration = Duration::from_secs(10);
const TOLERATION: Duration = Duration::from_secs(6);
/// Upstream's grace period, which no API object shows.
const DEFAULT_GRACE_SECONDS: i64 = 50;
const PODS: &str = "/api/v1/namespaces/default/pods";

#[test]
fn a_lost_node_goes_through_what_the_timeline_says() -> Result<()> {
    let _turn = heavy();
    let Some(cluster) = Cluster::builder().node_lifecycle(GRACE, TOLERATION).start_or_skip() else { return Ok(()) };
    cluster.add_node(node("a-0", "zone-a"))?;
    cluster.apply("default", &list(&[deployment("api", 2), stateful_set("db", 1)]))?;
    cluster.wait("three ready pods", || Ok(cluster.list(PODS)?.iter().filter(|pod| is_ready(pod)).count() == 3))?;
    cluster.add_node(node("a-1", "zone-a"))?;

    let config = cluster.kubeconfig().display().to_string();
    let mut drill =
        plimsoll(cluster.folder(), &["drill", "--lose", "a-0", "--kubeconfig", &config, "-o", "json"]).exits(1).json();
    let lost = drill["scenarios"][0].take();
    assert_eq!((serving(&lost, "api"), serving(&lost, "db")), ([0, 2], [0, 0]));
    let claimed = |word: &str| {
        let moment = array(&lost["timeline"]).iter().find(|moment| text(&moment["event"]).contains(word));
        number(&moment.unwrap_or_else(|| panic!("nothing is {word}: {:#}", lost["timeline"]))["seconds"])
    };
    let evicted_at = DEFAULT_GRACE_SECONDS + TOLERATION.as_secs() as i64;
    assert_eq!([claimed("unreachable"), claimed("replace")], [DEFAULT_GRACE_SECONDS, evicted_at]);
    assert_eq!(named(&lost["workloads"], "api")["recovers_after_seconds"], evicted_at);

    let (mut seen, silenced) = (BTreeMap::new(), Instant::now());
    cluster.silence("a-0");
    cluster.wait("the pods to be replaced", || {
        // Later events are read first, so that a slow poll cannot show one without those before it.
        let (pods, node) = (cluster.list(PODS)?, cluster.get("/api/v1/nodes/a-0")?);
        let (old, new): (Vec<&Value>, Vec<&Value>) = pods.iter().partition(|pod| pod["spec"]["nodeName"] == "a-0");
        let recovered =
            new.iter().filter(|pod| is_ready(pod)).count() == 2 && old.iter().all(|pod| is_terminating(pod));
        let events = [
            ("unknown", condition(&node, "Ready")["status"] == "Unknown"),
            ("unready", old.iter().all(|pod| condition(pod, "Ready")["status"] == "False")),
            ("tainted", array(&node["spec"]["taints"]).iter().any(|taint| taint["effect"] == "NoExecute")),
            ("evicted", old.iter().any(|pod| is_terminating(pod))),
            ("replaced", !new.is_empty()),
            ("recovered", recovered),
        ];
        let now = silenced.elapsed();
        events.into_iter().filter(|(_, holds)| *holds).for_each(|(event, _)| _ = seen.entry(event).or_insert(now));
        Ok(recovered)
    })?;
    for cause in ["unready", "tainted"] {
        let order = ["unknown", cause, "evicted", "replaced", "recovered"].map(|event| seen[event]);
        assert!(order.is_sorted(), "{seen:?}");
    }
    let node = cluster.get("/api/v1/nodes/a-0")?;
    let tainted = array(&node["spec"]["taints"]).iter().find(|taint| taint["effect"] == "NoExecute").unwrap();
    let db = cluster.list(PODS)?.into_iter().find(|pod| name(pod) == "db-0").unwrap();
    assert!(is_terminating(&db) && db["spec"]["nodeName"] == "a-0", "the StatefulSet's pod is not replaced");
    let [tainted, evicted] = [&tainted["timeAdded"], &condition(&db, "DisruptionTarget")["lastTransitionTime"]]
        .map(|time| text(time).parse::<jiff::Timestamp>().unwrap().as_second());
    assert!(evicted - tainted >= TOLERATION.as_secs() as i64 - 1, "the toleration runs from the taint");
    Ok(())
}
