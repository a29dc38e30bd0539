//! Views of the fields that only the audit reads.

use objects::Name;
use objects::api::{Labels, Present};
use serde::Deserialize;

/// Declares views that are camelCase on the wire, with every field optional.
macro_rules! views {
    ($($(#[$about:meta])* pub struct $name:ident { $($body:tt)* })*) => {$(
        #[derive(Debug, Clone, Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $(#[$about])*
        pub struct $name { $($body)* }
    )*};
}
pub(super) use views;

views! {
    pub struct Details {
        pub metadata: Metadata,
        pub spec: Spec,
    }

    pub struct Metadata {
        pub annotations: Annotations,
    }

    pub struct Annotations {
        #[serde(rename = "helm.sh/hook")]
        pub hook: Name,
    }

    pub struct Spec {
        pub template: Template,
    }

    pub struct Template {
        pub spec: PodDetails,
    }

    pub struct PodDetails {
        pub containers: Vec<Container>,
        pub init_containers: Vec<Container>,
        pub readiness_gates: Vec<Present>,
        /// The old name of `serviceAccountName`.
        pub service_account: Name,
    }

    pub struct Container {
        pub name: Name,
        pub args: Vec<String>,
        pub ports: Vec<Port>,
        pub readiness_probe: Option<Present>,
        pub startup_probe: Option<Present>,
        pub lifecycle: Lifecycle,
    }

    pub struct Port {
        pub name: Name,
        pub container_port: i64,
    }

    pub struct Lifecycle {
        pub pre_stop: Option<Hook>,
    }

    pub struct Hook {
        pub exec: Exec,
        pub sleep: Option<Sleep>,
    }

    pub struct Exec {
        pub command: Vec<String>,
    }

    pub struct Sleep {
        pub seconds: i64,
    }

    pub struct Service {
        pub spec: ServiceSpec,
    }

    pub struct ServiceSpec {
        #[serde(rename = "type")]
        pub kind: Name,
        #[serde(deserialize_with = "objects::api::lasting_selector")]
pub selector: Labels,
#[serde(rename = "clusterIP")]
        pub cluster_ip: Name,
        pub publish_not_ready_addresses: bool,
        pub ports: Vec<ServicePort>,
    }

    pub struct ServicePort {
        pub port: i64,
        pub target_port: Option<Target>,
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "expected a port's number or name")]
pub enum Target {
    Number(i64),
    Name(Name),
}

impl Service {
    /// The places of the containers that take its traffic. A port need not be declared, so when none declares a
    /// numbered one, any of them might.
    pub fn receivers(&self, containers: &[Container]) -> Vec<usize> {
        let targets = || self.spec.ports.iter().map(|port| port.target_port.unwrap_or(Target::Number(port.port)));
        let declares = |container: &Container, target: Target| {
            container.ports.iter().any(|port| match target {
                Target::Number(number) => port.container_port == number,
                Target::Name(name) => port.name == name,
            })
        };
        let all = 0..containers.len();
        let declared: Vec<_> = all.clone().filter(|at| targets().any(|t| declares(&containers[*at], t))).collect();
        let is_numbered = targets().any(|target| matches!(target, Target::Number(_)));
        if declared.is_empty() && is_numbered { all.collect() } else { declared }
    }
}

impl Hook {
    /// The seconds that it is sure to wait: its `sleep` action, or the `sleep` commands that always run.
    pub fn seconds(&self) -> i64 {
        if let Some(sleep) = &self.sleep {
            return sleep.seconds;
        }
        let script = self.exec.command.join(" ");
        let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
        let words: Vec<_> =
            lines.flat_map(|line| line.split([' ', '\t', ';', '&'])).filter(|w| !w.is_empty()).collect();
        let certain = words.split(|word| matches!(*word, "if" | "while" | "until" | "for" | "case" | "||")).next();
        let sleeps = certain.unwrap_or_default().windows(2).filter(|pair| pair[0].rsplit('/').next() == Some("sleep"));
        let seconds = |text: &str| match text.strip_suffix('m') {
            Some(minutes) => minutes.parse::<f64>().ok().map(|minutes| minutes * 60.0),
            None => text.trim_end_matches('s').parse().ok(),
        };
        sleeps.filter_map(|pair| seconds(pair[1])).sum::<f64>() as i64
    }
}
