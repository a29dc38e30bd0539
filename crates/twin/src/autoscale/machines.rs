//! What requirements say of the machines that can meet them. There is no catalogue, but EC2's names tell much:
//! `m6gd.2xlarge` is of category m and generation 6, is an Arm machine, and has 8 CPUs.

use objects::api::{Operator, Requirement};
use objects::{Name, name};

use super::labels::{ARCHITECTURE, INSTANCE_TYPE};
use crate::cluster::Nodes;

/// In millicores and bytes: the largest machine that providers commonly rent.
const LARGEST: [i64; 2] = [192_000, 1536 << 30];
/// The same, of EC2's categories for large databases.
const LARGEST_FOR_MEMORY: [i64; 2] = [1_920_000, 32 << 40];
/// The least that a node keeps for itself: millicores, and one part in this many of its memory.
const RESERVED: [i64; 2] = [60, 50];
/// The ends of the labels that bound a machine's CPU and memory, with their units.
const SIZE_LABELS: [([&str; 2], i64); 2] =
    [(["/instance-cpu", "/sku-cpu"], 1000), (["/instance-memory", "/sku-memory"], 1 << 20)];
/// Each accelerator, with the categories of EC2 and the families of Azure that have it.
const ACCELERATORS: [(&str, &[&str]); 5] = [
    ("nvidia.com/gpu", &["g", "gr", "p", "N"]),
    ("amd.com/gpu", &["g", "N"]),
    ("aws.amazon.com/neuron", &["inf", "trn"]),
    ("aws.amazon.com/neuroncore", &["inf", "trn"]),
    ("habana.ai/gaudi", &["dl"]),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likelihood {
    No,
    Perhaps,
    Yes,
}

/// A type, a family or a category of machine, or any at all.
#[derive(Debug, Clone, Copy, Default)]
pub struct Machine {
    instance_type: Option<Name>,
    family: Option<&'static str>,
    category: Option<&'static str>,
    size: Option<&'static str>,
}

fn is_about(requirement: &Requirement, endings: &[&str]) -> bool {
    endings.iter().any(|ending| requirement.key.ends_with(ending))
}

impl Machine {
    /// Those that the requirements name most closely, and that meet them all. The requirements are normalised.
    pub fn all(requirements: &[Requirement]) -> Vec<Self> {
        let listed = |endings: &[&str]| {
            requirements.iter().find(|r| r.operator == Operator::In && is_about(r, endings)).map(|r| &r.values)
        };
        let mut all: Vec<_> = if let Some(types) = listed(&[INSTANCE_TYPE]) {
            types.iter().copied().map(Self::of_type).collect()
        } else if let Some(families) = listed(&["k8s.aws/instance-family", "amazonaws.com/instance-family"]) {
            families.iter().map(|family| Self::of_family(family.as_str())).collect()
        } else if let Some(categories) = listed(&["/instance-category", "/sku-family"]) {
            categories.iter().map(|category| Self { category: Some(category.as_str()), ..Self::default() }).collect()
        } else {
            vec![Self::default()]
        };
        all.retain(|machine| {
            requirements.iter().all(|r| machine.label(&r.key).is_none_or(|value| r.accepts(Some(value))))
        });
        all
    }

    fn of_type(instance_type: Name) -> Self {
        let parts = instance_type.as_str().split_once('.');
        let known = parts.map(|(family, size)| Self { size: Some(size), ..Self::of_family(family) });
        Self { instance_type: Some(instance_type), ..known.unwrap_or_default() }
    }

    fn of_family(family: &'static str) -> Self {
        let category = family.split(|c: char| !c.is_ascii_lowercase()).next().filter(|category| !category.is_empty());
        Self { family: Some(family), category, ..Self::default() }
    }

    /// The digits of its family, and the letters after them.
    fn generation(&self) -> Option<(&'static str, &'static str)> {
        let rest = self.family?.strip_prefix(self.category?)?;
        let (digits, letters) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        (!digits.is_empty()).then_some((digits, letters))
    }

    /// The value that its name gives a label, if any.
    pub fn label(&self, key: &str) -> Option<Name> {
        let is_aws = key.starts_with("karpenter.k8s.aws/") || key.starts_with("eks.amazonaws.com/");
        let value = match key.rsplit('/').next()? {
            _ if key == INSTANCE_TYPE => self.instance_type?.as_str(),
            _ if key == ARCHITECTURE => self.architecture()?,
            "instance-family" if is_aws => self.family?,
            "sku-family" if self.family.is_none() => self.category?,
            "instance-category" if is_aws => self.category?,
            "instance-generation" if is_aws => self.generation()?.0,
            "instance-size" if is_aws => self.size?,
            _ => return None,
        };
        Some(name(value))
    }

    fn architecture(&self) -> Option<&'static str> {
        let is_arm = self.generation()?.1.starts_with('g') || self.family == Some("a1");
        Some(if is_arm { "arm64" } else { "amd64" })
    }

    /// Whether it comes with an extended resource.
    pub fn offers(&self, resource: &str, requirements: &[Requirement]) -> Likelihood {
        let Some((_, categories)) = ACCELERATORS.iter().find(|(known, _)| *known == resource) else {
            return if resource.starts_with("vpc.amazonaws.com/") { Likelihood::Perhaps } else { Likelihood::No };
        };
        let about_gpus = || requirements.iter().filter(|r| r.key.contains("-gpu-") || r.key.contains("-accelerator-"));
        let is_barred = |category: &&str| {
            let mut own = requirements.iter().filter(|r| is_about(r, &["/instance-category", "/sku-family"]));
            own.any(|requirement| !requirement.accepts(Some(name(category))))
        };
        match self.category {
            _ if about_gpus().any(|requirement| requirement.operator == Operator::DoesNotExist) => Likelihood::No,
            Some(category) if categories.contains(&category) => Likelihood::Yes,
            Some(_) => Likelihood::No,
            None if about_gpus().any(|requirement| !requirement.accepts(None)) => Likelihood::Yes,
            None if categories.iter().all(is_barred) => Likelihood::No,
            None => Likelihood::Perhaps,
        }
    }

    /// The most CPU and memory that it can offer to pods.
    pub fn largest(&self, nodes: &Nodes, requirements: &[Requirement]) -> [i64; 2] {
        let is_one = |id: &_| nodes.get(*id).metadata.labels.find(INSTANCE_TYPE) == self.instance_type;
        if let Some(seen) = self.instance_type.and_then(|_| nodes.ids().find(is_one)) {
            return [nodes.allocatable[seen][0], nodes.allocatable[seen][1]];
        }
        let most = if matches!(self.category, Some("x" | "u")) { LARGEST_FOR_MEMORY } else { LARGEST };
        let [mut cpu, memory] = [0, 1].map(|at| {
            let (endings, unit) = SIZE_LABELS[at];
            let bounds = requirements.iter().filter(|r| is_about(r, &endings)).filter_map(upper_bound);
            bounds.map(|bound| bound.saturating_mul(unit)).fold(most[at], i64::min)
        });
        let sizes = requirements.iter().filter(|r| r.operator == Operator::In && is_about(r, &["/instance-size"]));
        let listed =
            sizes.filter_map(|r| r.values.iter().map(|size| cpus(size)).collect::<Option<Vec<_>>>()?.into_iter().max());
        for count in listed.chain(self.size.and_then(cpus)) {
            cpu = cpu.min(count.saturating_mul(1000));
        }
        let gibibytes_per_cpu = match self.category {
            Some("c") if self.family.is_some_and(|family| family != "c5n") => Some(2),
            Some("c") => Some(3),
            Some("m" | "t") => Some(4),
            Some("r") => Some(8),
            _ => None,
        };
        let memory = gibibytes_per_cpu.map_or(memory, |each: i64| memory.min((cpu / 1000).saturating_mul(each << 30)));
        [cpu.saturating_sub(RESERVED[0]), memory - memory / RESERVED[1]]
    }
}

fn upper_bound(requirement: &Requirement) -> Option<i64> {
    let largest = requirement.values.iter().filter_map(|value| value.parse::<i64>().ok()).max()?;
    match requirement.operator {
        Operator::In => Some(largest),
        Operator::Lt => Some(largest.saturating_sub(1)),
        _ => None,
    }
}

/// At most, for an EC2 size.
fn cpus(size: &str) -> Option<i64> {
    match size {
        "nano" | "micro" | "small" | "medium" | "large" => Some(2),
        "xlarge" => Some(4),
        _ => Some(i64::from(size.strip_suffix("xlarge")?.parse::<u16>().ok()?) * 4),
    }
}
