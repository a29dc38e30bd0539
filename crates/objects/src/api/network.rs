//! Services, and the routes and webhooks that send to them.

use std::fmt;

use serde::Deserialize;

use super::{LabelSelector, Labels, Meta, Named, views};
use crate::Name;

pub const INGRESS: &str = "Ingress.networking.k8s.io";
pub const GATEWAY_ROUTES: [&str; 5] = [
    "HTTPRoute.gateway.networking.k8s.io",
    "GRPCRoute.gateway.networking.k8s.io",
    "TLSRoute.gateway.networking.k8s.io",
    "TCPRoute.gateway.networking.k8s.io",
    "UDPRoute.gateway.networking.k8s.io",
];
pub const WEBHOOK_CONFIGURATIONS: [&str; 2] = [
    "MutatingWebhookConfiguration.admissionregistration.k8s.io",
    "ValidatingWebhookConfiguration.admissionregistration.k8s.io",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(untagged)]
pub enum PortReference {
    Number(i32),
    Name(Name),
}

impl fmt::Display for PortReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => write!(f, "{:?}", name.as_str()),
        }
    }
}

views! {
    pub struct Service {
        pub metadata: Meta,
        pub spec: ServiceSpec,
    }

    pub struct ServiceSpec {
        #[serde(rename = "type")]
        pub kind: Name,
        #[serde(deserialize_with = "lasting_selector")]
pub selector: Labels,
#[serde(rename = "clusterIP")]
        pub cluster_ip: Name,
        pub ports: Vec<ServicePort>,
        pub publish_not_ready_addresses: bool,
    }

    #[derive(Copy)]
    pub struct ServicePort {
        pub name: Name,
        pub port: i32,
        pub protocol: Name,
        pub target_port: Option<PortReference>,
    }

    pub struct Ingress {
        pub spec: IngressSpec,
    }

    pub struct IngressSpec {
        pub default_backend: IngressBackend,
        pub rules: Vec<IngressRule>,
    }

    pub struct IngressRule {
        pub host: String,
        pub http: IngressPaths,
    }

    pub struct IngressPaths {
        pub paths: Vec<IngressPath>,
    }

    pub struct IngressPath {
        pub path: String,
        pub backend: IngressBackend,
    }

    pub struct IngressBackend {
        pub service: Option<IngressService>,
    }

    pub struct IngressService {
        pub name: Name,
        pub port: IngressPort,
    }

    pub struct IngressPort {
        pub name: Name,
        pub number: i32,
    }

    /// Any of [`GATEWAY_ROUTES`].
    pub struct GatewayRoute {
        pub spec: GatewayRouteSpec,
    }

    pub struct GatewayRouteSpec {
        pub rules: Vec<GatewayRule>,
    }

    pub struct GatewayRule {
        pub matches: Vec<GatewayMatch>,
        pub backend_refs: Vec<BackendReference>,
    }

    pub struct GatewayMatch {
        pub path: PathMatch,
    }

    pub struct PathMatch {
        pub value: Option<String>,
    }

    pub struct BackendReference {
        pub group: Name,
        pub kind: Option<Name>,
        pub namespace: Option<Name>,
        pub name: Name,
        pub port: i32,
        pub weight: Option<i32>,
    }

    /// Either of [`WEBHOOK_CONFIGURATIONS`].
    pub struct WebhookConfiguration {
        pub metadata: Meta,
        pub webhooks: Vec<Webhook>,
    }

    pub struct Webhook {
        pub name: Name,
        pub client_config: WebhookClient,
        pub failure_policy: Name,
        pub rules: Vec<WebhookRule>,
        pub namespace_selector: LabelSelector,
        pub object_selector: LabelSelector,
        pub match_conditions: Vec<Named>,
    }

    pub struct WebhookClient {
        pub service: Option<WebhookService>,
    }

    pub struct WebhookService {
        pub namespace: Name,
        pub name: Name,
        pub port: Option<i32>,
    }

    pub struct WebhookRule {
        pub operations: Vec<Name>,
        pub api_groups: Vec<Name>,
        pub resources: Vec<Name>,
        pub scope: Name,
    }
}

impl Service {
    /// Whether it sends requests to the pods that it selects. A headless one that lists unready pods is for peers to find
    /// each other.
    pub fn follows_pods(&self) -> bool {
        let is_for_peers = self.is_headless() && self.spec.publish_not_ready_addresses;
        !self.spec.selector.is_empty() && self.spec.kind != "ExternalName" && !is_for_peers
    }

    pub fn is_headless(&self) -> bool {
        self.spec.cluster_ip == "None"
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        let selector = &self.spec.selector;
        !selector.is_empty() && selector.iter().all(|(key, value)| labels.get(key) == Some(value))
    }

    pub fn port(&self, wanted: PortReference) -> Option<ServicePort> {
        let is_it = |port: &ServicePort| match wanted {
            PortReference::Number(number) => port.port == number,
            PortReference::Name(name) => port.name == name,
        };
        self.spec.ports.iter().copied().find(is_it)
    }
}

impl ServicePort {
    pub fn target(&self) -> PortReference {
        match self.target_port {
            None | Some(PortReference::Number(0)) => PortReference::Number(self.port),
            Some(PortReference::Name(name)) if name.is_empty() => PortReference::Number(self.port),
            Some(target) => target,
        }
    }

    pub fn has_protocol(&self, protocol: Name) -> bool {
        let spelt = |protocol: Name| if protocol.is_empty() { "TCP" } else { protocol.as_str() };
        spelt(self.protocol) == spelt(protocol)
    }
}

/// A Service's selector, less the revision that Argo Rollouts writes into it and moves on as it goes.
pub fn lasting_selector<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    let mut selector: Labels = serde::Deserialize::deserialize(deserializer)?;
    if selector.iter().len() > 1 {
        selector.retain(|key, _| key != "rollouts-pod-template-hash");
    }
    Ok(selector)
}
