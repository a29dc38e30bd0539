//! An operator's resource that owns its pods itself, as `[[kind]]` describes it. A new pod is the live one that it
//! replaces, with what the resource says laid over that.

use std::sync::Arc;

use objects::api::{self, Labels, PodSpec, PodTemplate};
use objects::config::{KindSettings, Rolls};
use serde_json::{Value, json};

use super::deployment::controller::Deployment;
use super::stateful_set::controller::StatefulSet;
use crate::admission::Admitted;
use crate::cluster::{Class, Overlay, PodId};
use crate::workloads::allowance::Allowance;
use crate::workloads::builder::{Builder, Built, Order};
use crate::workloads::pod_set::PodSet;
use crate::workloads::replica::{PodState, Replica, Slot};
use crate::workloads::workload::{Revision, Start, Workload};

const MOST_REPLICAS: u32 = 5000;

/// The error says what cannot be modelled.
pub fn build(
    overlay: &mut Overlay<'_>,
    order: Order<'_>,
    kind: &KindSettings,
    allowance: &mut Allowance,
) -> Result<Built, String> {
    let mut builder = Builder::new(overlay, order);
    let mut live: Vec<_> = builder.live_pods().collect();
    live.sort_by_key(|(_, pod)| (pod.is_terminating(), pod.name().len(), pod.name()));
    let running = live.iter().filter(|(_, pod)| !pod.is_terminating()).count() as u32;
    let desired = if order.after.is_null() { 0 } else { kind.replicas_of(order.after)?.unwrap_or(running.max(1)) };
    if desired > MOST_REPLICAS {
        return Err(format!("more than {MOST_REPLICAS} replicas of a {} are not simulated", order.key.kind));
    }
    *allowance = allowance.after(live.len(), desired.into())?;
    let live: Vec<_> = live.into_iter().map(|(id, _)| id).collect();
    let (successors, is_restarted) = successors(&builder, kind, &live, desired)?;
    let workload = roll(&mut builder, kind.rolls, &live, successors, is_restarted)?;
    Ok(Built { workload, injection: builder.injection, holdback: builder.holdback })
}

/// The pod that each place will have, and whether those that are there have to make way for it.
fn successors(
    builder: &Builder<'_, '_>,
    kind: &KindSettings,
    live: &[PodId],
    desired: u32,
) -> Result<(Vec<Admitted>, bool), String> {
    let Order { key, before, after, .. } = builder.order;
    let mut template = kind.template_of(after);
    let Some(last) = live.last().map(|id| builder.cluster.class_of(*id)) else {
        let Some(main) = template.pointer_mut("/spec/containers/0").and_then(Value::as_object_mut) else {
            return if desired == 0 { Ok((Vec::new(), false)) } else { Err(no_shape(kind)) };
        };
        if main.get("name").is_none_or(|name| name == "") {
            main.insert("name".to_owned(), json!("main"));
        }
        api::view::<PodTemplate>(&template)
            .map_err(|cause| format!("its pods, whose template cannot be read: {cause}"))?;
        return Ok(((0..desired).map(|_| builder.admit(Some(key), &template, &Labels::default())).collect(), false));
    };
    let earlier = before.map(|before| kind.template_of(before));
    if desired as usize > live.len() && !last.claims.is_empty() {
        return Err("the volumes that its operator gives the pods that it adds".to_owned());
    }
    let mut is_restarted = before.is_some_and(|before| kind.is_restarted(before, after));
    let mut all = Vec::new();
    for at in 0..desired as usize {
        let like = live.get(at).map_or(last, |id| builder.cluster.class_of(*id));
        let (labels, spec) = laid_over(like, earlier.as_ref(), &template)?;
        is_restarted |= before.is_none() && spec != *like.spec;
        let class = Class::new(key, like.controller, labels, Arc::new(spec));
        all.push(Admitted { class, refusal: None });
    }
    Ok((all, is_restarted))
}

fn no_shape(kind: &KindSettings) -> String {
    format!(
        "what its pods ask for: it has none yet, and the [[kind]] for {} finds no template or resources in it",
        kind.name
    )
}

/// Only what differs from `earlier` is laid over the live pod, so that what the operator adds stays.
fn laid_over(like: &Class, earlier: Option<&Value>, template: &Value) -> Result<(Labels, PodSpec), String> {
    let read = |template: &Value| {
        api::view::<PodTemplate>(template).map_err(|cause| format!("its pods, whose template cannot be read: {cause}"))
    };
    let (PodTemplate { metadata: old_metadata, spec: old }, PodTemplate { metadata, spec: new }) =
        (earlier.map(read).transpose()?.unwrap_or_default(), read(template)?);
    let mut spec = PodSpec::clone(&like.spec);
    let mut labels = like.labels.clone();
    for (held, old, new) in [
        (&mut labels, &old_metadata.labels, &metadata.labels),
        (&mut spec.node_selector, &old.node_selector, &new.node_selector),
    ] {
        held.retain(|key, _| old.get(key).is_none());
        held.merge(new, |_, stated| stated);
    }
    spec.tolerations.retain(|held| !old.tolerations.contains(held) || new.tolerations.contains(held));
    let added: Vec<_> = new.tolerations.iter().filter(|stated| !spec.tolerations.contains(stated)).copied().collect();
    spec.tolerations.extend(added);
    if old.affinity != new.affinity {
        spec.affinity.clone_from(&new.affinity);
    }
    if old.topology_spread_constraints != new.topology_spread_constraints {
        spec.topology_spread_constraints.clone_from(&new.topology_spread_constraints);
    }
    if earlier.is_some() && (old.volumes != new.volumes || old.priority_class_name != new.priority_class_name) {
        return Err("what its operator makes of the new volumes or priority class".to_owned());
    }
    for (held, old, new) in [
        (&mut spec.containers, &old.containers, &new.containers),
        (&mut spec.init_containers, &old.init_containers, &new.init_containers),
    ] {
        held.retain(|own| old.iter().all(|gone| gone.name != own.name) || new.iter().any(|kept| kept.name == own.name));
        for stated in new {
            let mut resources = stated.resources.clone();
            resources.requests.merge(&stated.resources.limits, |request, _| request);
            let Some(own) = held.iter_mut().find(|own| stated.name.is_empty() || own.name == stated.name) else {
                held.push(api::Container { resources, ..stated.clone() });
                continue;
            };
            let was = old.iter().find(|was| was.name == stated.name).cloned().unwrap_or_default();
            if was.resources != stated.resources {
                own.resources = resources;
            }
            if !stated.image.is_empty() {
                own.image = stated.image;
            }
        }
    }
    Ok((labels, spec))
}

fn roll(
    builder: &mut Builder<'_, '_>,
    rolls: Rolls,
    live: &[PodId],
    successors: Vec<Admitted>,
    is_restarted: bool,
) -> Result<Workload, String> {
    let (key, desired) = (builder.order.key, successors.len() as u32);
    let surges = rolls == Rolls::Surge;
    if surges && is_restarted && successors.iter().any(|successor| !successor.class.claims.is_empty()) {
        return Err("the volumes that its operator gives a pod beside the one that it replaces".to_owned());
    }
    let slot = |at: u32| if surges { Slot::Any } else { Slot::Ordinal(at) };
    let held = u16::from(!is_restarted);
    let pods: Vec<Replica> = (0..).zip(live).filter_map(|(at, id)| builder.replica(*id, held, slot(at))).collect();
    let all_fail = !is_restarted && !pods.is_empty() && pods.iter().all(|pod| pod.state == PodState::Failing);
    let mut new = Revision { start: if all_fail { Start::Fails } else { Start::Serves }, ..Revision::default() };
    for (at, Admitted { class, refusal }) in (0..).zip(successors).take(if surges { 1 } else { usize::MAX }) {
        let class = builder.overlay.add_class(class, builder.order.view);
        new.refusal = new.refusal.or(refusal);
        if surges {
            new.class = Some(class);
        } else {
            new.by_slot.insert(slot(at), class);
        }
    }
    let old = Revision { class: pods.first().map(|pod| pod.class), ..Revision::default() };
    let active = pods.iter().filter(|pod| pod.is_active()).count() as u32;
    let mut pods = PodSet::from_iter(pods);
    if surges {
        pods.sizes = if is_restarted { [active, 0] } else { [0, desired] }.into_iter().collect();
        let controller = Deployment { newest: 1, surge: 1, unavailable: 0, recreates: false, is_paused: false };
        return Ok(Workload::new(key, controller, vec![old, new], desired, pods));
    }
    let most = if rolls == Rolls::AllAtOnce { desired.max(1) } else { 1 };
    let controller =
        StatefulSet { current: 1, max_unavailable: Some(most), mends_first: true, ..StatefulSet::default() };
    Ok(Workload::new(key, controller, vec![Revision::default(), new], desired, pods))
}
