//! Whether an operator is there to act.

use objects::api::Pod;
use objects::apply::json::{items, text};
use objects::workload::{Kind, Operator};
use serde_json::Value;

use super::store::Store;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// It has a ready pod, or the change applies it, or the pods could not be read.
    Acts,
    /// It is installed, and has no ready pod.
    Down,
    /// Nothing of it was found. It may run under another name, or outside the cluster.
    Unseen,
}

impl Store<'_> {
    pub fn presence(&self, operator: &Operator) -> Presence {
        let is_its = |pod: &Pod| pod.spec.containers.iter().any(|own| operator.is_run_by(&own.name, &own.image));
        let first_pods =
            self.cluster.census.by_owner.iter().filter_map(|(key, ids)| Some((key, self.cluster.pod(*ids.first()?)?)));
        let mut pods =
            first_pods.filter(|(_, pod)| is_its(pod)).flat_map(|(key, _)| self.cluster.live_pods_of(key)).peekable();
        let has_pods = pods.peek().is_some();
        if !self.snapshot.header.has_all("Pod") || pods.any(|(_, pod)| pod.is_serving()) {
            return Presence::Acts;
        }
        let runs_it = |deployment: &Value| {
            let mut containers = items(&deployment["spec"]["template"]["spec"]["containers"]).iter();
            containers.any(|own| operator.is_run_by(text(&own["name"]), text(&own["image"])))
        };
        if self.written().any(|object| runs_it(object) && object["spec"]["replicas"] != 0) {
            return Presence::Acts;
        }
        let mut deployments = self.snapshot.all(Kind::Deployment.qualified()).iter();
        let is_installed = has_pods || deployments.any(|one| one.mentions(operator.program) && runs_it(&one.value()));
        if is_installed { Presence::Down } else { Presence::Unseen }
    }
}
