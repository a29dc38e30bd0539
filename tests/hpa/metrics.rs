//! A stand-in for the three metrics APIs. It sits in a proxy between the controller and the API server, and gives each
//! namespace the next row of its trace at every sync.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use testbed::proxy::{Fault, Request};

use crate::random::{Case, SYNCS};

const GROUPS: [(&str, &str); 3] =
    [("metrics.k8s.io", "v1beta1"), ("custom.metrics.k8s.io", "v1beta2"), ("external.metrics.k8s.io", "v1beta1")];

/// What the stand-in and the test know of one autoscaler.
pub struct Feed {
    pub case: Case,
    /// The sync that the first request belongs to.
    pub first_sync: usize,
    pub requests: usize,
    /// The syncs that wrote the workload's scale. One may need several tries.
    pub scales: BTreeSet<usize>,
    /// The ready pods, each with whether it has been ready for a whole metric window.
    pub ready: Vec<(String, bool)>,
}

pub type Feeds = Arc<Mutex<HashMap<String, Feed>>>;

/// When pods claim to have become ready: long enough ago for a sample, and within the CPU initialization period.
pub fn ready_time() -> Timestamp {
    Timestamp::now() - SignedDuration::from_secs(60)
}

/// `groups` is the API server's own `/apis`.
pub fn rule(mut groups: Value, feeds: Feeds) -> impl FnMut(&Request) -> Fault + Send {
    for (name, version) in GROUPS {
        let version = json!({"groupVersion": format!("{name}/{version}"), "version": version});
        groups["groups"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": name, "versions": [version], "preferredVersion": version}));
    }
    move |request| {
        let path: Vec<&str> = request.path.split('?').next().unwrap().split('/').skip(1).collect();
        let mut feeds = feeds.lock().unwrap();
        match path[..] {
            ["apis"] => Fault::Answer(200, groups.clone()),
            ["apis", group, version] if GROUPS.contains(&(group, version)) => {
                let resource = json!({"name": "pods", "singularName": "", "namespaced": true, "kind": "Metrics", "verbs": ["get"]});
                let version = format!("{group}/{version}");
                Fault::Answer(
                    200,
                    json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": version, "resources": [resource]}),
                )
            }
            ["apis", group, version, "namespaces", namespace, ref rest @ ..] if GROUPS.contains(&(group, version)) => {
                let Some((kind, items)) = feeds.get_mut(namespace).and_then(|feed| feed.answer(rest)) else {
                    return Fault::status(404, "no reading");
                };
                Fault::Answer(
                    200,
                    json!({"apiVersion": format!("{group}/{version}"), "kind": kind, "metadata": {}, "items": items}),
                )
            }
            ["apis", "apps", "v1", "namespaces", namespace, .., "scale"] if request.method == "PUT" => {
                feeds.get_mut(namespace).into_iter().for_each(|feed| _ = feed.scales.insert(feed.syncs()));
                Fault::None
            }
            // The controller decides nothing from these, and passing them on would only slow it.
            ["apis", "autoscaling", .., "status"] => {
                Fault::Answer(200, json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}))
            }
            ["api", "v1", "namespaces", _, "events", ..] => {
                Fault::Answer(200, json!({"apiVersion": "v1", "kind": "Event"}))
            }
            _ => Fault::None,
        }
    }
}

impl Feed {
    /// How many syncs have asked for all their metrics.
    pub fn syncs(&self) -> usize {
        self.requests / self.case.series.len()
    }

    fn answer(&mut self, path: &[&str]) -> Option<(&'static str, Vec<Value>)> {
        let sync = Some(self.first_sync + self.syncs()).filter(|sync| *sync < SYNCS);
        self.requests += 1;
        let sync = sync?;
        let total = |name: &str| self.case.series.iter().find(|(held, _)| *held == name)?.1[sync];
        let share = |name: &str| Some(format!("{}m", total(name)?.div_ceil(self.ready.len().max(1) as u64)));
        let now = format!("{:.0}", Timestamp::now());
        let custom = |kind: &str, object: &str, metric: &str, value: String| {
            let object = json!({"apiVersion": "v1", "kind": kind, "name": object});
            json!({"describedObject": object, "metric": {"name": metric}, "timestamp": now, "value": value})
        };
        Some(match *path {
            ["pods"] => {
                let pod = |(name, sampled): &(String, bool)| {
                    // A pod that has only just become ready has no memory sample, and one of CPU from its start-up.
                    let amounts =
                        [("cpu", share("cpu").or(share("app/cpu"))), ("memory", share("memory").filter(|_| *sampled))];
                    let usage: Value = amounts.into_iter().filter_map(|(name, amount)| Some((name, amount?))).collect();
                    let idle = json!({"name": "side", "usage": {"cpu": "0", "memory": "0"}});
                    let taken = if *sampled {
                        now.clone()
                    } else {
                        format!("{:.0}", ready_time() - SignedDuration::from_secs(60))
                    };
                    json!({"metadata": {"name": name}, "timestamp": taken, "window": "15s", "containers": [{"name": "app", "usage": usage}, idle]})
                };
                ("PodMetricsList", self.ready.iter().map(pod).collect())
            }
            ["pods", _, metric] => {
                let (each, sampled) = (share(metric)?, self.ready.iter().filter(|(_, sampled)| *sampled));
                ("MetricValueList", sampled.map(|(pod, _)| custom("Pod", pod, metric, each.clone())).collect())
            }
            [_, object, metric] => {
                ("MetricValueList", vec![custom("Service", object, metric, format!("{}m", total(metric)?))])
            }
            [metric] => {
                let value = json!({"metricName": metric, "timestamp": now, "value": format!("{}m", total(metric)?)});
                ("ExternalMetricValueList", vec![value])
            }
            _ => return None,
        })
    }
}
