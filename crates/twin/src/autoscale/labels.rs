//! The labels that a node made to measure can be given.

use std::collections::BTreeSet;

use objects::api::{HOSTNAME_LABEL, Labels, Operator, Requirement, ZONE_LABEL};
use objects::{Name, name};

pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const ARCHITECTURE: &str = "kubernetes.io/arch";
const OS: &str = "kubernetes.io/os";
const REGION: &str = "topology.kubernetes.io/region";

/// Labels that say the same as another, beside those of a zone.
const ALIASES: [(&str, &str); 4] = [
    ("beta.kubernetes.io/arch", ARCHITECTURE),
    ("beta.kubernetes.io/os", OS),
    ("beta.kubernetes.io/instance-type", INSTANCE_TYPE),
    ("failure-domain.beta.kubernetes.io/region", REGION),
];

/// The labels that a pod can ask a pool for, beyond those that the pool names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Askable {
    Anything,
    /// Karpenter's own, and its provider's.
    WellKnown {
        is_auto_mode: bool,
    },
    /// Those of its present nodes, as they are.
    Present,
}

impl Askable {
    fn covers(self, key: &str) -> bool {
        const CORE: [&str; 8] = [
            ZONE_LABEL,
            REGION,
            INSTANCE_TYPE,
            ARCHITECTURE,
            OS,
            "node.kubernetes.io/windows-build",
            "karpenter.sh/capacity-type",
            "topology.k8s.aws/zone-id",
        ];
        match self {
            Self::Anything => true,
            Self::Present => false,
            Self::WellKnown { .. } if CORE.contains(&key) => true,
            Self::WellKnown { is_auto_mode: true } => {
                key.starts_with("eks.amazonaws.com/instance-")
                    || key.starts_with("eks.amazonaws.com/capacity-reservation")
            }
            Self::WellKnown { is_auto_mode: false } => {
                key.starts_with("karpenter.") && !key.starts_with("karpenter.sh/")
                    || key.starts_with("kubernetes.azure.com/")
            }
        }
    }
}

pub fn equal((key, value): (Name, Name)) -> Requirement {
    Requirement { key, operator: Operator::In, values: vec![value] }
}

/// The label that this one stands for. Disk drivers each have their own for the zone.
pub fn canonical(key: Name) -> Name {
    if key.ends_with("/zone") && (key.starts_with("topology.") || key.starts_with("failure-domain.")) {
        return name(ZONE_LABEL);
    }
    ALIASES.iter().find(|(alias, _)| key == *alias).map_or(key, |(_, meant)| name(meant))
}

pub fn normalised(requirement: &Requirement) -> Requirement {
    Requirement { key: canonical(requirement.key), ..requirement.clone() }
}

/// `base`, altered to meet both the pool's requirements and the pod's, which are normalised.
pub fn meeting(base: &Labels, pool: &[Requirement], pod: &[Requirement], askable: Askable) -> Option<Labels> {
    let mut labels = base.clone();
    labels.merge(&[(name(OS), name("linux"))].into_iter().collect(), |own, _| own);
    let all = || pool.iter().chain(pod);
    for key in all().map(|requirement| requirement.key).collect::<BTreeSet<_>>() {
        let own = || all().filter(|requirement| requirement.key == key);
        let is_settable = key != HOSTNAME_LABEL && (askable.covers(&key) || pool.iter().any(|r| r.key == key));
        // Karpenter does not count on a label that its nodes get in some other way.
        if !is_settable && askable != Askable::Present && key != HOSTNAME_LABEL && !own().all(|r| r.accepts(None)) {
            return None;
        }
        let listed = own().flat_map(|requirement| &requirement.values).flat_map(|value| {
            let neighbours =
                value.parse::<i32>().into_iter().flat_map(|number| [1, -1].map(|step| i64::from(number) + step));
            [*value].into_iter().chain(neighbours.map(|number| name(&number.to_string())))
        });
        let others = listed.chain([name("any")]).map(Some).chain([None]).filter(|_| is_settable);
        let mut values = [labels.get(key)].into_iter().chain(others);
        let value = values.find(|value| own().all(|requirement| requirement.accepts(*value)))?;
        labels.retain(|held, _| held != key);
        if let Some(value) = value {
            labels.insert(key, value);
        }
    }
    Some(labels)
}
