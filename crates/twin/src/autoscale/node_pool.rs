//! Karpenter's NodePool, as it is written.

use objects::api::{Condition, Labels, Meta, Operator, Requirement, ResourceList, Taint};
use objects::{Name, name};
use serde::Deserialize;

use super::pools::KARPENTER_POOL_LABEL;
use crate::cluster::{NodeId, Nodes};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodePool {
    pub metadata: Meta,
    pub spec: PoolSpec,
    pub status: PoolStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PoolSpec {
    pub template: Template,
    pub limits: ResourceList,
    /// Makes the pool static: it keeps this many nodes, whatever the pods want.
    pub replicas: Option<u32>,
    pub disruption: Disruption,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: Meta,
    pub spec: TemplateSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TemplateSpec {
    requirements: Vec<PoolRequirement>,
    pub taints: Vec<Taint>,
    pub node_class_ref: NodeClassReference,
    pub termination_grace_period: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeClassReference {
    pub group: Name,
    pub kind: Name,
    pub name: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Disruption {
    /// With none, a tenth of the nodes may go at once.
    pub budgets: Option<Vec<Budget>>,
}

#[derive(Deserialize)]
pub struct Budget {
    pub nodes: objects::api::IntOrPercent,
    pub reasons: Option<Vec<Name>>,
    pub schedule: Option<String>,
    pub duration: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PoolStatus {
    pub resources: ResourceList,
    pub conditions: Vec<Condition>,
}

/// A node selector's requirement, which here may also be `Gte` or `Lte`.
#[derive(Deserialize)]
#[serde(try_from = "WireRequirement")]
struct PoolRequirement(Requirement);

#[derive(Deserialize)]
struct WireRequirement {
    key: Name,
    operator: String,
    #[serde(default)]
    values: Vec<Name>,
}

impl TryFrom<WireRequirement> for PoolRequirement {
    type Error = String;

    fn try_from(WireRequirement { key, operator, values }: WireRequirement) -> Result<Self, String> {
        let shifted = |by: i64| {
            let bound = values.first().and_then(|value| value.parse::<i64>().ok());
            let bound = bound.ok_or_else(|| format!("{operator} needs a whole number"))?;
            Ok::<_, String>(vec![name(&bound.saturating_add(by).to_string())])
        };
        let (operator, values) = match operator.as_str() {
            "Gte" => (Operator::Gt, shifted(-1)?),
            "Lte" => (Operator::Lt, shifted(1)?),
            other => (objects::api::view(&other.into())?, values),
        };
        Ok(Self(Requirement { key, operator, values }))
    }
}

impl NodePool {
    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.spec.template.spec.requirements.iter().map(|requirement| &requirement.0)
    }

    /// Those that each of its nodes is given.
    pub fn labels(&self) -> Labels {
        let mut labels = self.spec.template.metadata.labels.clone();
        labels.insert(name(KARPENTER_POOL_LABEL), self.metadata.name);
        labels
    }

    pub fn members(&self, nodes: &Nodes) -> Vec<NodeId> {
        let is_member = |node: &NodeId| {
            nodes.addition(*node).is_none()
                && nodes.get(*node).metadata.labels.find(KARPENTER_POOL_LABEL) == Some(self.metadata.name)
        };
        nodes.ids().filter(is_member).collect()
    }
}
