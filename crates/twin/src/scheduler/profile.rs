//! The scheduler's settings: upstream's defaults, or a KubeSchedulerConfiguration.

use objects::api::{HOSTNAME_LABEL, PodSpec, SpreadConstraint, ZONE_LABEL, view};
use objects::{Name, name};
use serde::Deserialize;
use serde_json::Value;

const DEFAULT_SCHEDULER: &str = "default-scheduler";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Plugin {
    TaintToleration,
    NodeAffinity,
    NodeResourcesFit,
    PodTopologySpread,
    InterPodAffinity,
    BalancedAllocation,
    ImageLocality,
}

/// In the order of [`Plugin`], with the default weights.
const SCORERS: [(&str, i32); 7] = [
    ("TaintToleration", 3),
    ("NodeAffinity", 2),
    ("NodeResourcesFit", 1),
    ("PodTopologySpread", 2),
    ("InterPodAffinity", 2),
    ("NodeResourcesBalancedAllocation", 1),
    ("ImageLocality", 1),
];
const OTHER_DEFAULT_PLUGINS: [&str; 12] = [
    "SchedulingGates",
    "PrioritySort",
    "NodeUnschedulable",
    "NodeName",
    "NodePorts",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "DynamicResources",
    "DefaultPreemption",
    "DefaultBinder",
];

impl Plugin {
    pub fn name(self) -> &'static str {
        SCORERS[self as usize].0
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scoring {
    LeastAllocated,
    MostAllocated,
    /// Points of utilisation and score, both from 0 to 100.
    Shaped(Vec<(i64, i64)>),
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub scheduler: Name,
    weights: [i32; 7],
    pub scoring: Scoring,
    pub scored_resources: Vec<(Name, i64)>,
    pub balanced_resources: Vec<Name>,
    /// For pods with no constraints of their own.
    pub default_spread: Vec<SpreadConstraint>,
    /// Upstream's own defaults are lenient about nodes that lack a topology label.
    pub default_spread_is_builtin: bool,
    pub hard_affinity_weight: i32,
    /// 0 leaves it to the cluster's size.
    pub percent_to_score: usize,
    pub preempts: bool,
    /// A part of the configuration that the twin does not model.
    unmodelled: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let soft = |key, max_skew| SpreadConstraint {
            max_skew,
            topology_key: name(key),
            when_unsatisfiable: name("ScheduleAnyway"),
            ..SpreadConstraint::default()
        };
        Self {
            scheduler: name(DEFAULT_SCHEDULER),
            weights: SCORERS.map(|(_, weight)| weight),
            scoring: Scoring::LeastAllocated,
            scored_resources: vec![(name("cpu"), 1), (name("memory"), 1)],
            balanced_resources: vec![name("cpu"), name("memory")],
            default_spread: vec![soft(HOSTNAME_LABEL, 3), soft(ZONE_LABEL, 5)],
            default_spread_is_builtin: true,
            hard_affinity_weight: 1,
            percent_to_score: 0,
            preempts: true,
            unmodelled: None,
        }
    }
}

/// The schedulers that the twin stands in for. Never empty.
#[derive(Debug, Clone)]
pub struct Profile(Vec<Settings>);

impl Default for Profile {
    fn default() -> Self {
        Self(vec![Settings::default()])
    }
}

impl Profile {
    /// Reads a KubeSchedulerConfiguration. The default scheduler keeps upstream's settings unless a profile names it.
    pub fn parse(configuration: &Value) -> Result<Self, String> {
        if configuration["kind"] != "KubeSchedulerConfiguration" {
            return Err("kind: expected KubeSchedulerConfiguration".to_owned());
        }
        super::profile_fields::check(configuration)?;
        let mut wire: WireConfiguration = view(configuration)?;
        if wire.profiles.is_empty() {
            wire.profiles.push(WireProfile::default());
        }
        let mut all = Vec::new();
        for (index, profile) in wire.profiles.iter().enumerate() {
            let mut settings = Settings::read(profile).map_err(|cause| format!("profiles[{index}].{cause}"))?;
            settings.percent_to_score =
                profile.percentage_of_nodes_to_score.unwrap_or(wire.percentage_of_nodes_to_score).into();
            if !wire.extenders.is_empty() {
                settings.unmodelled = Some("its extenders".to_owned());
            }
            all.push(settings);
        }
        all.push(Settings::default());
        Ok(Self(all))
    }

    fn find(&self, spec: &PodSpec) -> Option<&Settings> {
        let wanted = if spec.scheduler_name.is_empty() { DEFAULT_SCHEDULER } else { spec.scheduler_name.as_str() };
        self.0.iter().find(|settings| settings.scheduler == wanted)
    }

    pub(crate) fn settings(&self, spec: &PodSpec) -> &Settings {
        self.find(spec).unwrap_or(&self.0[0])
    }

    pub(super) fn outside_model(&self, spec: &PodSpec) -> Option<String> {
        match self.find(spec) {
            Some(settings) => Some(format!("the scheduler {}: {}", settings.scheduler, settings.unmodelled.as_ref()?)),
            None if spec.scheduler_name == "fargate-scheduler" => {
                Some("the node that Fargate makes for each pod".to_owned())
            }
            None => Some(format!(
                "the scheduler {}; if it is a kube-scheduler, pass --scheduler-config",
                spec.scheduler_name
            )),
        }
    }
}

impl Settings {
    pub fn weight(&self, plugin: Plugin) -> i32 {
        self.weights[plugin as usize]
    }

    fn read(profile: &WireProfile) -> Result<Self, String> {
        let mut settings = Self::default();
        settings.scheduler = profile.scheduler_name.unwrap_or(settings.scheduler);
        // A single extension point overrides `multiPoint`.
        let (broad, narrow): (Vec<_>, Vec<_>) = profile.plugins.iter().partition(|(point, _)| *point == "multiPoint");
        broad.into_iter().chain(narrow).for_each(|(point, set)| settings.switch_plugins(point, set));
        for (index, config) in profile.plugin_config.iter().enumerate() {
            settings.configure(config).map_err(|cause| format!("pluginConfig[{index}].args.{cause}"))?;
        }
        Ok(settings)
    }

    fn switch_plugins(&mut self, point: &str, set: &PluginSet) {
        let scorer = |plugin: &str| SCORERS.iter().position(|(known, _)| *known == plugin);
        let sets_scores = matches!(point, "multiPoint" | "score");
        for off in set.disabled.iter().filter(|off| set.enabled.iter().all(|on| on.name != off.name)) {
            let only_scores = matches!(off.name.as_str(), "NodeResourcesBalancedAllocation" | "ImageLocality");
            match (point, off.name.as_str()) {
                ("score", "*") => self.weights = [0; 7],
                ("postFilter", _) | (_, "DefaultPreemption") => self.preempts = false,
                ("score" | "preScore", _) => {}
                _ if only_scores => {}
                (_, plugin) => self.unmodelled = Some(format!("{plugin} is disabled at {point}")),
            }
            if let (true, Some(index)) = (sets_scores, scorer(&off.name)) {
                self.weights[index] = 0;
            }
        }
        for on in &set.enabled {
            match scorer(&on.name) {
                Some(index) if sets_scores => self.weights[index] = i32::from(on.weight).max(1),
                None if !OTHER_DEFAULT_PLUGINS.contains(&on.name.as_str()) => {
                    self.unmodelled = Some(format!("its plugin {}", on.name));
                }
                _ => {}
            }
        }
    }

    fn configure(&mut self, PluginConfig { name: plugin, args }: &PluginConfig) -> Result<(), String> {
        let weighted =
            |list: &[Weighted]| list.iter().map(|item| (name(&item.name), i64::from(item.weight).max(1))).collect();
        match plugin.as_str() {
            "NodeResourcesFit" => {
                let strategy = &args.scoring_strategy;
                let shape = strategy.requested_to_capacity_ratio.shape.iter();
                let points: Vec<_> =
                    shape.map(|point| (i64::from(point.utilization), i64::from(point.score) * 10)).collect();
                self.scoring = match strategy.kind.as_str() {
                    "" | "LeastAllocated" => Scoring::LeastAllocated,
                    "MostAllocated" => Scoring::MostAllocated,
                    "RequestedToCapacityRatio" if !points.is_empty() && points.is_sorted_by(|a, b| a.0 < b.0) => {
                        Scoring::Shaped(points)
                    }
                    "RequestedToCapacityRatio" => {
                        return Err("scoringStrategy: the shape needs rising utilizations".to_owned());
                    }
                    other => return Err(format!("scoringStrategy.type: {other:?} is not a scoring strategy")),
                };
                if !strategy.resources.is_empty() {
                    self.scored_resources = weighted(&strategy.resources);
                }
            }
            "NodeResourcesBalancedAllocation" if !args.resources.is_empty() => {
                self.balanced_resources = args.resources.iter().map(|resource| name(&resource.name)).collect();
            }
            "PodTopologySpread" if args.defaulting_type == "List" => {
                self.default_spread.clone_from(&args.default_constraints);
                self.default_spread_is_builtin = false;
            }
            "PodTopologySpread" if !args.default_constraints.is_empty() => {
                return Err("defaultingType: must be List when defaultConstraints are given".to_owned());
            }
            "InterPodAffinity" => self.hard_affinity_weight = args.hard_pod_affinity_weight.map_or(1, i32::from),
            _ => {}
        }
        let unmodelled =
            ["addedAffinity", "ignoredResources", "ignoredResourceGroups", "ignorePreferredTermsOfExistingPods"];
        let is_set =
            |value: &Value| !(value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty));
        if let Some(field) = unmodelled.into_iter().find(|field| args.others.get(*field).is_some_and(is_set)) {
            self.unmodelled = Some(format!("{field} of {plugin}"));
        }
        Ok(())
    }
}

macro_rules! wire {
    ($(struct $name:ident { $($body:tt)* })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct $name { $($body)* }
    )*};
}

wire! {
    struct WireConfiguration {
        percentage_of_nodes_to_score: u8,
        profiles: Vec<WireProfile>,
        extenders: Vec<Value>,
    }
    struct WireProfile {
        scheduler_name: Option<Name>,
        percentage_of_nodes_to_score: Option<u8>,
        plugins: std::collections::BTreeMap<String, PluginSet>,
        plugin_config: Vec<PluginConfig>,
    }
    struct PluginSet {
        enabled: Vec<Weighted>,
        disabled: Vec<Weighted>,
    }
    struct Weighted {
        name: String,
        weight: u16,
    }
    struct PluginConfig {
        name: String,
        args: PluginArgs,
    }
    struct PluginArgs {
        scoring_strategy: WireStrategy,
        resources: Vec<Weighted>,
        defaulting_type: String,
        default_constraints: Vec<SpreadConstraint>,
        hard_pod_affinity_weight: Option<u8>,
        #[serde(flatten)]
        others: serde_json::Map<String, Value>,
    }
    struct WireStrategy {
        #[serde(rename = "type")]
        kind: String,
        resources: Vec<Weighted>,
        requested_to_capacity_ratio: Shape,
    }
    struct Shape {
        shape: Vec<ShapePoint>,
    }
    struct ShapePoint {
        utilization: u8,
        score: u8,
    }
}
