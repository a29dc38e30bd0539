//! What the API server does to an object that is applied: the merge, the defaults and the validation.

mod allocated;
mod api_server;
mod applier;
pub(crate) mod conform;
mod defaults;
mod diff;
mod differences;
pub mod images;
pub mod json;
pub(crate) mod kinds;
mod kubectl;
mod kubectl_prune;
pub(crate) mod leaves;
pub(crate) mod merge;
pub mod needs;
pub(crate) mod normal;
mod schemas;
pub mod scope;
mod server_side;
mod shown;
mod template_pod;
mod validate;
pub(crate) mod writer;

pub use crate::schema::{has_group as is_built_in, nearest};
pub use allocated::drop_gated;
pub use api_server::{Answer, ApiServer, Offline, Request, Served};
pub use applier::{Absorb, Applier, Merge, Prune};
pub use conform::{MAX_REPLICAS, decode_base64};
pub use diff::{FieldChange, diff, diff_templates, is_version_label};
pub use differences::{Action, ObjectDiff, differences, differences_with_credentials};
pub use kinds::{CRD, in_namespace, removal};
pub use kubectl::{KubectlFlags, kubectl, kubectl_on, last_applied};
pub use normal::{normal, normal_template};
pub use template_pod::TemplatePod;
pub use writer::{LIVE_NOT_READ, Method, SERVER_WARNING, Writer, server_warning};

use crate::{Document, InputError};

/// Fails on input that is no valid object whatever the cluster: a wrong type, a bad quantity, no name.
pub fn check(documents: &[Document]) -> Result<(), InputError> {
    documents.iter().try_for_each(|document| conform::check(document).map(drop))
}
