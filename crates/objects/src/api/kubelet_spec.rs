//! The part of a pod's spec that decides whether the kubelet starts it, and how soon. It is read from templates only.

use super::{Named, PortReference, Present, Resources, views};
use crate::Name;

views! {
    pub struct KubeletSpec {
        pub containers: Vec<KubeletContainer>,
        pub init_containers: Vec<KubeletContainer>,
        pub volumes: Vec<KubeletVolume>,
        pub security_context: SecurityContext,
        pub os: Named,
        pub hostname: String,
        pub subdomain: String,
        #[serde(rename = "setHostnameAsFQDN")]
        pub set_hostname_as_fqdn: bool,
        pub host_network: bool,
        pub host_users: Option<bool>,
        pub readiness_gates: Vec<ReadinessGate>,
        pub termination_grace_period_seconds: Option<u32>,
    }

    pub struct KubeletContainer {
        pub name: Name,
        pub image: String,
        pub image_pull_policy: Name,
        pub restart_policy: Name,
        pub ports: Vec<Named>,
        pub env: Vec<Variable>,
        pub env_from: Vec<Variables>,
        pub resources: Resources,
        pub volume_mounts: Vec<VolumeMount>,
        pub security_context: SecurityContext,
        pub readiness_probe: Option<Probe>,
        pub startup_probe: Option<Probe>,
        pub lifecycle: Lifecycle,
    }

    /// A pod's or a container's.
    pub struct SecurityContext {
        pub run_as_non_root: Option<bool>,
        pub run_as_user: Option<i64>,
        pub seccomp_profile: SecurityProfile,
        pub app_armor_profile: SecurityProfile,
        pub sysctls: Vec<Named>,
    }

    pub struct SecurityProfile {
        pub localhost_profile: Option<String>,
    }

    pub struct ReadinessGate {
        pub condition_type: String,
    }

    pub struct Variable {
        pub name: String,
        pub value: String,
        pub value_from: Option<VariableSource>,
    }

    pub struct VariableSource {
        pub config_map_key_ref: Option<KeyReference>,
        pub secret_key_ref: Option<KeyReference>,
        pub resource_field_ref: Option<ResourceField>,
    }

    pub struct KeyReference {
        pub name: Name,
        pub key: String,
    }

    pub struct ResourceField {
        pub container_name: Name,
    }

    pub struct Variables {
        pub prefix: String,
        pub config_map_ref: Option<Named>,
        pub secret_ref: Option<Named>,
    }

    pub struct VolumeMount {
        pub name: Name,
        pub mount_path: String,
        pub sub_path: String,
        pub sub_path_expr: String,
        pub read_only: bool,
    }

    /// Also one source of a projected volume.
    pub struct KubeletVolume {
        pub name: Name,
        pub config_map: Option<Projection>,
        pub secret: Option<Projection>,
        #[serde(rename = "downwardAPI")]
        pub downward_api: Option<Projection>,
        pub service_account_token: Option<ProjectedFile>,
        pub projected: Option<Projected>,
        pub host_path: Option<TypedHostPath>,
        pub persistent_volume_claim: Option<MountedClaim>,
    }

    pub struct Projected {
        pub sources: Vec<KubeletVolume>,
    }

    pub struct Projection {
        #[serde(alias = "secretName")]
        pub name: Name,
        pub items: Vec<ProjectedFile>,
    }

    pub struct ProjectedFile {
        pub key: String,
        pub path: String,
        pub resource_field_ref: Option<ResourceField>,
    }

    pub struct TypedHostPath {
        pub path: String,
        #[serde(rename = "type")]
        pub kind: Name,
    }

    pub struct MountedClaim {
        pub claim_name: Name,
        pub read_only: bool,
    }

    /// Also a lifecycle hook.
    pub struct Probe {
        pub http_get: Option<PortAction>,
        pub tcp_socket: Option<PortAction>,
        pub exec: Option<ExecAction>,
        pub sleep: Option<SleepAction>,
        pub grpc: Option<Present>,
        pub initial_delay_seconds: u32,
        pub period_seconds: Option<u32>,
        pub success_threshold: Option<u32>,
        pub failure_threshold: Option<u32>,
    }

    pub struct PortAction {
        pub port: Option<PortReference>,
    }

    pub struct ExecAction {
        pub command: Vec<String>,
    }

    pub struct SleepAction {
        pub seconds: u32,
    }

    pub struct Lifecycle {
        pub post_start: Option<Probe>,
        pub pre_stop: Option<Probe>,
    }
}

impl KubeletSpec {
    pub fn volume(&self, name: Name) -> Option<&KubeletVolume> {
        self.volumes.iter().find(|volume| volume.name == name)
    }

    pub fn all_containers(&self) -> impl Iterator<Item = &KubeletContainer> + Clone {
        self.init_containers.iter().chain(&self.containers)
    }

    /// The kubelet sets up no other.
    pub fn is_mounted(&self, volume: Name) -> bool {
        self.all_containers().flat_map(|container| &container.volume_mounts).any(|mount| mount.name == volume)
    }
}

impl KubeletContainer {
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl KubeletVolume {
    /// Itself, and what it projects.
    pub fn sources(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.projected.iter().flat_map(|projected| &projected.sources))
    }

    /// Whether the kubelet writes its files, and mounts it read-only.
    pub fn is_written_by_kubelet(&self) -> bool {
        self.config_map.is_some() || self.secret.is_some() || self.downward_api.is_some() || self.projected.is_some()
    }
}
