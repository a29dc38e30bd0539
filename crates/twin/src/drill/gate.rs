//! Which of a drill's findings fail it.

use std::collections::BTreeSet;
use std::str::FromStr;

use objects::api::{self, LabelSelector, Labels, Meta};
use objects::change::{Change, Edit};
use objects::workload::Kind;
use objects::{Name, ObjectKey};

use super::answer::{Drill, Excuse, Failure, ScenarioKind};
use crate::cluster::{Class, Cluster};

/// Something that a drill can be told to fail on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    Outage,
    Majority,
    Short,
    TooFew,
    Blocked,
    Gap,
}

impl Harm {
    const ALL: [Self; 6] = [Self::Outage, Self::Majority, Self::Short, Self::TooFew, Self::Blocked, Self::Gap];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Outage => "outage",
            Self::Majority => "majority",
            Self::Short => "short",
            Self::TooFew => "too-few",
            Self::Blocked => "blocked",
            Self::Gap => "gap",
        }
    }
}

impl FromStr for Harm {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|harm| harm.as_str() == word);
        found.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::as_str).join(", ")))
    }
}

impl From<Failure> for Harm {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Gap => Self::Gap,
            Failure::BelowMinimum { .. } => Self::TooFew,
            Failure::CannotRecover => Self::Short,
            Failure::LostMajority => Self::Majority,
            Failure::Outage => Self::Outage,
        }
    }
}

/// A failure as a baseline has it. It names no node and no pod, since those come and go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weakness {
    pub object: ObjectKey,
    pub scenario: ScenarioKind,
    pub is_zone: bool,
    pub harm: Harm,
}

#[derive(Debug, Clone)]
pub struct Gate {
    pub fail_on: BTreeSet<Harm>,
    pub namespace: Option<Name>,
    /// On the labels of pods.
    pub selector: LabelSelector,
    pub baseline: BTreeSet<Weakness>,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            fail_on: [Harm::Outage, Harm::Short, Harm::TooFew, Harm::Blocked].into(),
            namespace: None,
            selector: LabelSelector::default(),
            baseline: BTreeSet::new(),
        }
    }
}

impl Gate {
    pub(super) fn is_narrowed(&self) -> bool {
        self.namespace.is_some() || !self.selector.is_empty()
    }

    pub(super) fn scope(&self) -> Option<String> {
        let labels = (!self.selector.is_empty()).then(|| self.selector.to_string());
        let parts: Vec<_> =
            labels.into_iter().chain(self.namespace.map(|name| format!("the namespace {name}"))).collect();
        self.is_narrowed().then(|| parts.join(" in "))
    }

    fn takes(&self, namespace: Name, labels: &Labels) -> bool {
        self.namespace.is_none_or(|own| own == namespace) && (self.selector.is_empty() || self.selector.matches(labels))
    }

    pub(super) fn covers(&self, class: &Class) -> bool {
        self.takes(class.namespace, &class.labels)
    }

    /// Any pod that is there, or that the change makes.
    pub(super) fn covers_any(&self, cluster: &Cluster, change: &Change) -> bool {
        let census = &cluster.census;
        let makes_one = |edit: &Edit| {
            let Some((kind, after)) = Kind::of(&edit.key).zip(edit.after.as_ref()) else { return false };
            let metadata: Meta = api::view(&kind.template(after)["metadata"]).unwrap_or_default();
            // An operator chooses its pods' labels.
            self.takes(edit.key.namespace, &metadata.labels) || !kind.has_template()
        };
        census.class_of.iter().any(|class| self.covers(&census.classes[*class])) || change.edits().any(makes_one)
    }

    pub(super) fn excuse(&self, weakness: Weakness) -> Option<Excuse> {
        if !self.fail_on.contains(&weakness.harm) {
            return Some(Excuse::NotChosen);
        }
        self.baseline.contains(&weakness).then_some(Excuse::InBaseline)
    }

    /// The baseline with which the drill's scenarios pass.
    pub fn weaknesses(&self, drill: &Drill) -> BTreeSet<Weakness> {
        let mut found = BTreeSet::new();
        for scenario in &drill.scenarios {
            let weakness = |object, harm| Weakness { object, scenario: scenario.kind, is_zone: scenario.is_zone, harm };
            for impact in &scenario.workloads {
                found.extend(impact.harms().iter().map(|harm| weakness(impact.key, Harm::from(*harm))));
            }
            let own = scenario.blockers.iter().filter(|blocker| blocker.excuse != Some(Excuse::OutOfScope));
            found.extend(own.map(|blocker| weakness(blocker.subject(), Harm::Blocked)));
        }
        found.retain(|weakness| self.fail_on.contains(&weakness.harm));
        found
    }
}
