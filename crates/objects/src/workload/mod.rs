//! The kinds that make pods, and the one meaning of healthy, complete and stuck.
//!
//! Each kind is a module under `kinds` that fills in an `Entry`, and a line in the table there. Everything else asks a
//! [`Kind`] what it is like, and does not compare its name. A kind whose fields lie elsewhere than a Deployment's is
//! reshaped as it is read, so one typed view, [`crate::api::Workload`], serves them all.

mod entry;
mod health;
mod kind;
mod kinds;
mod operator;
mod progress;
mod revisions;
mod rollout;
mod trouble;

pub use entry::{Ending, PodNames, Replacement, Scale};
pub use health::{Health, patience_on_unreachable_node};
pub use kind::pods_and_owners;
pub use kinds::Kind;
pub use operator::{DEFAULT_IMAGE, Operator, SETTINGS_ANNOTATION, carry_over};
pub use progress::Progress;
pub use revisions::{
    CONTROLLER_REVISION, REVISION_HASH_LABEL, ROLLOUT_HASH_LABEL, Revision, Revisions, TEMPLATE_HASH_LABEL,
};
pub use rollout::{Rollout, STUCK_AFTER_SECONDS, Stuck};
pub use trouble::{Trouble, TroubleKind};
