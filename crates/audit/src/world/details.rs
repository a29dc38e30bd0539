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
        pub image: String,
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
        pub name: Name,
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

/// Words in the name of a port that is only scraped.
const SCRAPED: [&str; 5] = ["metrics", "exporter", "prometheus", "telemetry", "monitoring"];

fn is_scraped(port: Name) -> bool {
    port.split('-').any(|word| SCRAPED.contains(&word))
}

impl Container {
    /// Whether its name or its image's says that it serves nothing but metrics.
    fn is_exporter(&self) -> bool {
        let program = self.image.rsplit('/').next().and_then(|last| last.split([':', '@']).next()).unwrap_or_default();
        [self.name.as_str(), program]
            .iter()
            .any(|name| matches!(name.rsplit(['-', '_']).next(), Some("exporter" | "metrics")))
    }
}

impl ServicePort {
    fn target(&self) -> Target {
        self.target_port.unwrap_or(Target::Number(self.port))
    }

    fn port_of<'a>(&self, container: &'a Container) -> Option<&'a Port> {
        container.ports.iter().find(|port| match self.target() {
            Target::Number(number) => port.container_port == number,
            Target::Name(name) => port.name == name,
        })
    }

    /// The Service's name for a port counts before the container's.
    fn is_scraped(&self, containers: &[Container]) -> bool {
        let declared = containers.iter().find_map(|container| self.port_of(container));
        is_scraped(if self.name.is_empty() { declared.map_or(self.name, |port| port.name) } else { self.name })
    }
}

impl Service {
    pub fn is_headless(&self) -> bool {
        self.spec.cluster_ip == "None"
    }

    /// The places of the containers that take its requests, of which a scrape is none. A port need not be declared, so
    /// when none declares a numbered one, any of them might.
    pub fn receivers(&self, containers: &[Container]) -> Vec<usize> {
        let ports = || self.spec.ports.iter().filter(|port| !port.is_scraped(containers));
        let all = 0..containers.len();
        let mut found: Vec<_> =
            all.clone().filter(|at| ports().any(|port| port.port_of(&containers[*at]).is_some())).collect();
        if found.is_empty() && ports().any(|port| matches!(port.target(), Target::Number(_))) {
            found.extend(all);
        }
        found.retain(|at| !containers[*at].is_exporter());
        found
    }

    /// Whether it serves nothing but a database's or a broker's own protocol, by the well-known port.
    pub fn is_database(&self, containers: &[Container]) -> bool {
        const PORTS: [i64; 16] =
            [1433, 2181, 2379, 2380, 2888, 3306, 3888, 4222, 5432, 6379, 9042, 9092, 11211, 26257, 26379, 27017];
        self.spec.ports.iter().filter(|port| !port.is_scraped(containers)).all(|port| PORTS.contains(&port.port))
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
