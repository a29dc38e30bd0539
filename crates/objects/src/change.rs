//! What applying something would write to the cluster: the hand-over from `kubectl apply` or Helm to the twin.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use crate::config::KindSettings;
use crate::source::Source;
use crate::workload::Kind;
use crate::{FieldPath, Location, ObjectKey, Snapshot};

#[derive(Debug, Clone, Default)]
pub struct Change {
    /// A graph, in which each step stands after those that it names. `kubectl apply` has one step, and Helm one more
    /// for each hook.
    pub steps: Vec<Step>,
    pub rejections: Vec<Rejection>,
    pub notes: Vec<Note>,
    pub not_checked: Vec<NotChecked>,
    /// What a diff compares an object with, where the live one is no guide: a hook, or a kind that was not read.
    pub baselines: BTreeMap<ObjectKey, Baseline>,
    /// What the hashes in the edits stand for, where a snapshot made the change hash its own values.
    pub hashed: BTreeMap<String, String>,
    /// How long whatever applies the change waits for each step.
    pub timeout: Option<Duration>,
    /// What their registries say of the new images, by the text that the templates have.
    pub images: BTreeMap<String, Image>,
    /// What a live API server says of a pod made from each changed template, by workload.
    pub pods: BTreeMap<ObjectKey, PodDryRun>,
    /// Workloads whose rendered templates differ from the live ones only as a `lookup` in the chart may explain. Their
    /// edits keep the live templates.
    pub may_restart: BTreeSet<ObjectKey>,
    /// The Applications, Kustomizations and HelmReleases whose own objects the change accounts for.
    pub followed: BTreeSet<ObjectKey>,
    /// Operators' resources that are simulated as `[[kind]]` describes them.
    pub declared: BTreeMap<ObjectKey, KindSettings>,
    /// Those that have pods by their `[[kind]]`, which does not describe this change, each with why.
    pub undescribed: BTreeMap<ObjectKey, String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Image {
    /// The registry's definite no, in its words.
    Absent(String),
    /// One for each platform.
    Found(Vec<ImageVariant>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageVariant {
    pub os: String,
    pub architecture: String,
    /// Its `USER`, which is empty for root; `None` when that was not read.
    pub user: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PodDryRun {
    /// By a policy or a webhook, in its words.
    Refused(String),
    /// The pod as webhooks leave it.
    Admitted(Value),
}

#[derive(Debug, Clone)]
pub enum Baseline {
    /// As the release's last revision had it, defaulted; null if it had none.
    Earlier(Value),
    Unknown,
}

impl Change {
    /// One step, as `kubectl apply` makes.
    pub fn of(edits: Vec<Edit>) -> Self {
        Self { steps: vec![Step { edits, ..Step::default() }], ..Self::default() }
    }

    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.steps.iter().flat_map(|step| &step.edits)
    }

    /// As helm's `--wait`, and with `jobs` its `--wait-for-jobs`.
    pub fn wait_until_ready(&mut self, jobs: bool) {
        for step in self.steps.iter_mut().filter(|step| step.hook.is_none()) {
            step.wait = Wait::Ready { jobs };
        }
    }

    /// Makes each step come after the one before it in the list.
    pub fn chain_steps(&mut self) {
        for (index, step) in self.steps.iter_mut().enumerate() {
            step.after = Vec::from_iter(index.checked_sub(1));
        }
    }

    /// Adds another change, which begins once the steps `after` are over. Gives the steps that end it.
    pub fn append(&mut self, mut other: Self, after: &[usize]) -> Vec<usize> {
        let first = self.steps.len();
        for mut step in other.steps {
            step.after =
                if step.after.is_empty() { after.to_vec() } else { step.after.iter().map(|own| first + own).collect() };
            step.timeout = step.timeout.or(other.timeout);
            self.steps.push(step);
        }
        self.rejections.append(&mut other.rejections);
        self.notes.append(&mut other.notes);
        self.not_checked.append(&mut other.not_checked);
        self.baselines.append(&mut other.baselines);
        self.hashed.append(&mut other.hashed);
        self.may_restart.append(&mut other.may_restart);
        self.followed.append(&mut other.followed);
        self.declared.append(&mut other.declared);
        self.undescribed.append(&mut other.undescribed);
        if self.steps.len() == first { after.to_vec() } else { (first..self.steps.len()).collect() }
    }

    /// Every step that comes after this one, directly or not.
    pub fn steps_after(&self, step: usize) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        for (index, other) in self.steps.iter().enumerate().skip(step + 1) {
            if other.after.iter().any(|earlier| *earlier == step || found.contains(earlier)) {
                found.insert(index);
            }
        }
        found
    }

    /// Every step that this one comes after, directly or not.
    pub fn steps_before(&self, step: usize) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let mut open = self.steps[step].after.clone();
        while let Some(earlier) = open.pop() {
            if found.insert(earlier) {
                open.extend(&self.steps[earlier].after);
            }
        }
        found
    }
}

/// Edits that are applied together.
#[derive(Debug, Clone, Default)]
pub struct Step {
    /// The hook event (`pre-upgrade`, `PreSync`) that this step runs for; `None` for the objects themselves.
    pub hook: Option<String>,
    /// Its Job or pod is deleted once every hook of its event has succeeded. No edit says so.
    pub is_cleared: bool,
    pub edits: Vec<Edit>,
    /// The steps that must be over before this one is applied.
    pub after: Vec<usize>,
    pub wait: Wait,
    /// How long it is waited for, where that is not the change's own timeout.
    pub timeout: Option<Duration>,
}

/// What has to happen after a step is applied for it to be over.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Wait {
    #[default]
    Nothing,
    /// Its Jobs and bare pods have run to their end.
    Finished,
    /// Its workloads are complete and its claims bound. With `jobs`, its Jobs have finished too.
    Ready { jobs: bool },
}

impl Step {
    /// Whether the steps after this one wait for this object of it.
    pub fn waits_for(&self, key: &ObjectKey) -> bool {
        Kind::of(key).is_some_and(|kind| match self.wait {
            Wait::Nothing => false,
            Wait::Finished => kind.runs_once(),
            Wait::Ready { jobs } => jobs || !kind.is_batch(),
        })
    }
}

/// One object that the change names, whether or not it differs afterwards.
#[derive(Debug, Clone)]
pub struct Edit {
    pub key: ObjectKey,
    /// The live object; `None` when there is none, or its kind was not read.
    pub before: Option<Value>,
    /// What the API server would store, merged and defaulted; `None` when the object is deleted.
    pub after: Option<Value>,
    /// The live object is deleted first, and `after` is a new one of the same name.
    pub recreates: bool,
    pub source: Source,
    /// The release revision that gave the live object its present spec, where that is known.
    pub live_since_revision: Option<u32>,
}

impl Edit {
    /// One that comes from no file.
    pub fn new(key: ObjectKey, before: Option<Value>, after: Option<Value>) -> Self {
        Self { key, before, after, recreates: false, source: Source::default(), live_since_revision: None }
    }

    /// A warning about this field of its object.
    pub fn note(&self, id: &'static str, message: String, field: &FieldPath, origin: Origin) -> Note {
        Note { id, object: Some(self.key), message, location: self.source.locate(field), origin }
    }

    /// The origin of a problem that the live object has already.
    pub fn as_it_was(&self) -> Origin {
        Origin::Existing { revision: self.live_since_revision }
    }
}

/// Something that the API server or helm would refuse. The object has no [`Edit`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    pub object: Option<ObjectKey>,
    pub message: String,
    pub location: Option<Location>,
}

/// Something that a reviewer should know and that does not set the verdict.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    /// Stable and kebab-case, such as `replicas-overrides-hpa`.
    pub id: &'static str,
    pub object: Option<ObjectKey>,
    pub message: String,
    pub location: Option<Location>,
    pub origin: Origin,
}

/// Whether a problem comes with the change or was there before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Introduced,
    Existing { revision: Option<u32> },
}

/// A check that was left out, and why.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct NotChecked {
    pub check: String,
    pub reason: String,
}

impl NotChecked {
    pub fn unreadable(key: &ObjectKey, cause: &str) -> Self {
        Self {
            check: key.to_string(),
            reason: format!("it cannot be read: {}", crate::credentials::hide_in_text(cause)),
        }
    }

    /// Names each object of the snapshot that an answer went without, unless the list does already.
    pub fn add_unreadable(list: &mut Vec<Self>, snapshot: &Snapshot) {
        let more = snapshot.unreadable().map(|(key, cause)| Self::unreadable(&key, cause));
        let known: BTreeSet<_> = list.iter().cloned().collect();
        list.extend(more.filter(|gap| !known.contains(gap)));
    }
}
