//! KEDA's webhook, which lets a workload have one autoscaler.

use serde_json::Value;

use super::{Writer, replicas};
use crate::addons::{SCALED_OBJECT, scale_target};
use crate::change::Origin;
use crate::{Document, FieldPath, ObjectKey};

const WEBHOOKS: &str = "ValidatingWebhookConfiguration.admissionregistration.k8s.io";
const TRANSFER: &str = "scaledobject.keda.sh/transfer-hpa-ownership";
const UNCHECKED: &str = "validations.keda.sh/hpa-ownership";

/// Refuses a ScaledObject whose target has another autoscaler, or only warns where the webhook is not known to be there.
/// `is_admitted` says that it has passed a dry run.
pub fn refuse(
    writer: &mut Writer<'_>,
    document: &Document,
    live: Option<&Value>,
    after: &Value,
    is_admitted: bool,
) -> bool {
    let key = ObjectKey::of(after);
    if key.qualified_kind() != SCALED_OBJECT || live.is_some_and(|live| live["spec"] == after["spec"]) {
        return false;
    }
    let target = scale_target(after);
    let is_rival = |other: &ObjectKey| {
        *other != key && replicas::owner(writer, other) != Some(key) && !is_excused(writer, after, other)
    };
    let Some(rival) = replicas::autoscalers(writer, &target).into_iter().find(is_rival) else { return false };
    let field = FieldPath::dotted("spec.scaleTargetRef");
    let has_webhook = writer.snapshot.all(WEBHOOKS).iter().any(|stored| stored.mentions("vscaledobject.kb.io"));
    // A dry run knows nothing of a rival that this change creates.
    if !has_webhook || (is_admitted && writer.snapshot.get(&rival).is_some()) {
        let message = format!("{rival} scales {target} too, and each will undo what the other does");
        writer.note("two-autoscalers", document, &field, message, Origin::Introduced);
        return false;
    }
    let mut message = format!("KEDA's webhook refuses it: {target} is already managed by {rival}; delete that first");
    if rival.qualified_kind() == replicas::HPA {
        message += &format!(", or name it in advanced.horizontalPodAutoscalerConfig and set the annotation {TRANSFER}");
    }
    writer.reject(document, &field, message);
    true
}

/// An HPA that is taken over, or for which the check is turned off.
fn is_excused(writer: &Writer<'_>, scaled: &Value, other: &ObjectKey) -> bool {
    let is_unchecked = |object: &Value| object["metadata"]["annotations"][UNCHECKED] == "false";
    let is_taken_over = scaled["metadata"]["annotations"][TRANSFER] == "true"
        && scaled["spec"]["advanced"]["horizontalPodAutoscalerConfig"]["name"] == other.name.as_str();
    other.qualified_kind() == replicas::HPA
        && (is_taken_over || is_unchecked(scaled) || writer.live(other).is_some_and(|hpa| is_unchecked(&hpa)))
}
