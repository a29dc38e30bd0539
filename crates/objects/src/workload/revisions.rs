//! The objects in which a workload keeps the templates that it has had.

use serde_json::Value;

use crate::api::{self, Meta, Pod, views};
use crate::{FieldPath, Name, Uid};

pub const CONTROLLER_REVISION: &str = "ControllerRevision.apps";
pub const TEMPLATE_HASH_LABEL: &str = "pod-template-hash";
pub const ROLLOUT_HASH_LABEL: &str = "rollouts-pod-template-hash";
pub const REVISION_HASH_LABEL: &str = "controller-revision-hash";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Revisions {
    /// Their kind: `ReplicaSet.apps`.
    pub kind: &'static str,
    /// The label by which a pod names its revision.
    pub pod_label: &'static str,
    /// That label's value is the revision's name. Otherwise the revision has the same label.
    pub(super) hash_is_name: bool,
    /// The dotted path to the template in one.
    pub(super) template: &'static str,
    pub(super) current: Current,
}

/// How the controller tells which revision it is heading for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Current {
    SameTemplate,
    /// `status.updateRevision`.
    InStatus,
    HighestNumber,
}

#[derive(Debug, Clone)]
pub struct Revision {
    pub uid: Uid,
    /// What its pods have as [`Revisions::pod_label`].
    pub hash: Name,
    pub number: i64,
    /// As the workload had it, without what the controller added.
    pub template: Value,
}

views! {
    pub struct Numbered {
        metadata: Meta,
        revision: i64,
    }
}

impl Revisions {
    pub(super) const CONTROLLER_REVISIONS: Self = Self {
        kind: CONTROLLER_REVISION,
        pod_label: REVISION_HASH_LABEL,
        hash_is_name: false,
        template: "data.spec.template",
        current: Current::HighestNumber,
    };

    pub fn read(&self, object: &Value) -> Result<Revision, String> {
        let Numbered { metadata, revision: number } = api::view(object)?;
        let mut template = FieldPath::dotted(self.template).get(object).cloned().unwrap_or_default();
        for (parent, added) in [("", "$patch"), ("/metadata/labels", self.pod_label)] {
            if let Some(fields) = template.pointer_mut(parent).and_then(Value::as_object_mut) {
                fields.shift_remove(added);
            }
        }
        let label = metadata.labels.find(self.pod_label).unwrap_or_default();
        let hash = if self.hash_is_name { metadata.name } else { label };
        Ok(Revision { uid: metadata.uid, hash, number, template })
    }

    pub fn hash_of(&self, pod: &Pod) -> Option<Name> {
        pod.metadata.labels.find(self.pod_label)
    }
}
