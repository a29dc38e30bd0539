//! What is said of the workloads that are not at rest.

use objects::ObjectKey;
use objects::api::{PodName, Time};
use objects::change::NotChecked;

use crate::answer::{Problem, Remedy};

#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// How many workloads were looked at.
    pub workloads: usize,
    /// The stuck ones first, and among them those with no ready pod.
    pub incidents: Vec<Incident>,
    pub not_checked: Vec<NotChecked>,
    pub now: Option<Time>,
}

impl Survey {
    pub fn stuck(&self) -> impl Iterator<Item = &Incident> {
        self.incidents.iter().filter(|incident| incident.state == State::Stuck)
    }
}

/// From the worst to the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// It does not complete unless someone acts.
    Stuck,
    /// It is on its way, and stalls in some orders.
    MayStall,
    /// Whether it completes depends on something outside the model.
    Unknown,
    Progressing,
}

#[derive(Debug, Clone)]
pub struct Incident {
    pub key: ObjectKey,
    pub state: State,
    pub desired: u32,
    pub ready: u32,
    /// Its pods that are not ready.
    pub pods: Vec<PodName>,
    pub since: Option<Time>,
    pub problems: Vec<Problem>,
    /// The twin does not see the cause, which rests on what the cluster reports.
    pub is_reported: bool,
    pub reports: Vec<Report>,
    /// What the twin cannot know, and settings that it has seen no ready pod with.
    pub doubts: Vec<String>,
    pub holds_up: Vec<HeldUp>,
    pub remedies: Vec<Remedy>,
    /// The Helm release or GitOps app where an edit has to be made.
    pub managed_by: Option<String>,
}

/// A warning event, or a condition of the workload.
#[derive(Debug, Clone)]
pub struct Report {
    /// `Pod/api-7c9d-x2k4`.
    pub about: String,
    pub reason: String,
    pub message: String,
    pub since: Option<Time>,
}

#[derive(Debug, Clone)]
pub struct HeldUp {
    pub key: ObjectKey,
    /// Follows the object's name: `has no ready pod`.
    pub how: String,
}
