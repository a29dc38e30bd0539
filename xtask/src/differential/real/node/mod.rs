//! Runs cases on a real node, under requests.

mod pods;
mod requests;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::mirror::Mirror;
use testbed::real_node::{Image, RealNode, SERVER};
use testbed::{Cluster, Component};

use super::Lane;
use crate::differential::generate::Dice;
use crate::differential::generate::node::{Served, USERS, generate};
use pods::Ending;
use requests::Port;

const CONTROLLERS: &str =
    "deployment,replicaset,statefulset,endpointslice,resourcequota,serviceaccount,garbagecollector";

pub struct NodeBench {
    pub node: RealNode,
    mirror: Mirror,
    version: String,
}

impl NodeBench {
    /// Moves the calling thread to the node's network.
    pub fn start(version: &str) -> Result<Self> {
        let controllers = format!("--controllers={CONTROLLERS}");
        let node =
            RealNode::start(Cluster::builder().kubernetes(version).flag(Component::ControllerManager, controllers))?;
        node.enter()?;
        for (tag, user) in USERS {
            node.registry().push(&format!("{SERVER}:{tag}"), &Image::default().user(user))?;
        }
        requests::install_canary(&node)?;
        let mirror = Mirror::start(&node, &pods::WATCHED);
        Ok(Self { node, mirror, version: version.to_owned() })
    }

    pub fn run(&self, seed: u64, number: u64) -> Result<Value> {
        let name = format!("s{seed}c{number}");
        let lane = Lane {
            cluster: &self.node,
            mirror: &self.mirror,
            version: &self.version,
            name,
            omitted: &[],
            swept: Default::default(),
        };
        let served = generate(&mut Dice::new(&lane.name, seed, number));
        self.node.create_namespace(&lane.name)?;
        let outcome = self.observe(&lane, &served);
        let cleared = clear(&lane).context("cannot clear up");
        let (cluster, observed) = outcome?;
        cleared?;
        Ok(json!({
            "name": format!("node-{}-seed{seed}-{number:03}", self.version),
            "known": if served.depends_on_node { "node" } else { "certain" },
            "observed": observed,
            "change": served.change,
            "cluster": cluster,
        }))
    }

    /// Gives the snapshot from before the change, and what came of the change.
    fn observe(&self, lane: &Lane, Served { before, change, .. }: &Served) -> Result<(Value, Value)> {
        before.iter().try_for_each(|object| lane.install(object))?;
        let workload = before.iter().find(|object| object["kind"] != "Service" && object["spec"].is_object());
        let workload = workload.context("a case has a workload")?;
        pods::await_complete(lane, workload).context("before the change")?;
        let mut ports = Port::all(&self.node, before, change)?;
        for port in ports.iter().filter(|port| port.was_there) {
            self.node.wait("a first answer", || Ok(port.answers(&self.node)))?;
        }
        let snapshot = lane.snapshot_on_real_node()?;

        let is_over = AtomicBool::new(false);
        let ending = thread::scope(|scope| {
            for port in ports.iter_mut().filter(|port| port.was_there) {
                scope.spawn(|| port.watch(&self.node, &is_over));
            }
            let ending = self.apply(lane, workload, change);
            is_over.store(true, Ordering::SeqCst);
            ending
        })?;

        let mut observed = match ending {
            Ending::Complete => json!({"verdict": "lands"}),
            Ending::Refused(words) => json!({"verdict": "stalls", "refusal": words}),
        };
        observed["ports"] = ports.iter().map(|port| port.outcome(&self.node)).collect();
        Ok((snapshot, observed))
    }

    /// Returns when the pods are at rest, and kube-proxy knows of it.
    fn apply(&self, lane: &Lane, workload: &Value, change: &[Value]) -> Result<Ending> {
        lane.apply(change)?.map_err(anyhow::Error::msg)?;
        pods::await_ending(lane, workload, || requests::await_proxy(&self.node))
    }
}

fn clear(lane: &Lane) -> Result<()> {
    for kind in ["Deployment", "StatefulSet", "ReplicaSet", "Service", "Pod"] {
        lane.cluster.delete(&lane.collection(kind))?;
    }
    Ok(())
}
