use super::{Findings, Needs};
use crate::fix::Fix;
use crate::world::{HPA, World};

rule! {
    /// An HPA's scale-down stabilization window is under two minutes.
    ///
    /// **Harm.** Each lull removes pods that the next burst needs, and new ones take time to start, so the count
    /// swings and requests queue at every upswing.
    ///
    /// **Fix.** `--fix` sets `behavior.scaleDown.stabilizationWindowSeconds` to 300, the default. `plimsoll hpa tune`
    /// finds a window that suits your traffic.
    "hpa-flaps", Warning, Needs::All(&[HPA])
}

const SHORTEST_SECONDS: u32 = 120;
const DEFAULT_SECONDS: u32 = 300;

fn check(world: &World<'_>, findings: &mut Findings) {
    for autoscaler in world.autoscalers.iter().filter(|autoscaler| autoscaler.can_scale()) {
        let down = &autoscaler.spec.behavior.scale_down;
        let window = down.stabilization_window_seconds.unwrap_or(DEFAULT_SECONDS);
        if window < SHORTEST_SECONDS && down.select_policy != "Disabled" {
            let field = autoscaler.field("spec.behavior.scaleDown.stabilizationWindowSeconds");
            let fix = Fix::new(format!("wait {DEFAULT_SECONDS} s before scaling down")).set(field.clone(), DEFAULT_SECONDS.into());
            let message = format!("it scales down after only {window} s of lower load, so bursty traffic makes it flap");
            findings.add(autoscaler.key, message).at(field).fix(fix);
        }
    }
}
