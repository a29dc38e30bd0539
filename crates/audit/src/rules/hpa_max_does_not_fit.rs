use objects::api::POD;
use objects::FieldPath;
use rayon::prelude::*;
use twin::what_if;

use super::{Findings, Needs};
use crate::words;
use crate::world::{Autoscaler, HPA, World};

rule! {
    /// The cluster has no room for an HPA's `maxReplicas`.
    ///
    /// **Harm.** At the peak that the maximum was chosen for, the last pods stay Pending or are refused. The count comes
    /// from simulating the scale-out, with everything else as it is now.
    ///
    /// **Fix.** Add nodes or quota, loosen the placement rule that is in the way, or lower `maxReplicas` to what is
    /// real, so that an alert on reaching it means something.
    "hpa-max-does-not-fit", Warning, Needs::Cluster(&["Node", POD, HPA])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    let Some(twin) = world.twin else { return };
    let is_asked = |autoscaler: &&Autoscaler| {
        let is_active = world.workload(&autoscaler.target).is_some_and(|workload| workload.kind.has_replicas() && workload.replicas > 0);
        is_active && (world.reports_on(&autoscaler.key) || world.reports_on(&autoscaler.target))
    };
    let room = |autoscaler| (autoscaler, room_for(twin, world, autoscaler));
    for (autoscaler, room) in world.autoscalers.par_iter().filter(is_asked).map(room).collect::<Vec<_>>() {
        let (most, target) = (autoscaler.spec.max_replicas, autoscaler.target);
        match room {
            None => findings.skip(format!("the room for {} depends on something outside the model", words::in_full(&target))),
            Some(room) if room < most => {
                let message = format!("{} may ask for {most} replicas of {target}, and the cluster has room for {room}", autoscaler.key);
                match world.reports_on(&autoscaler.key) {
                    true => findings.add(autoscaler.key, message).at(autoscaler.field("spec.maxReplicas")),
                    false => findings.add(target, message).at(FieldPath::dotted("spec.template.spec")),
                };
            }
            Some(_) => {}
        }
    }
}

fn room_for(twin: &twin::Twin, world: &World<'_>, autoscaler: &Autoscaler) -> Option<u32> {
    what_if::replicas_that_fit(twin, &world.options.config, &autoscaler.target, autoscaler.spec.max_replicas)
}
