//! What an outcome means for each workload and Service.

use std::collections::BTreeSet;

use objects::ObjectKey;
use objects::api::LabelSelector;
use objects::config::Intent;
use objects::workload::{Kind, Replacement};

use super::answer::{Blocked, Blocker, Excuse, Failure, Impact, Scenario, ScenarioKind, Trouble};
use super::case::{Case, Fate, Outcome};
use super::gate::{Harm, Weakness};
use super::roster::Hit;
use super::time;
use crate::cluster::{Resident, Status};

pub fn scenario(case: &Case<'_>, mut outcome: Outcome) -> Scenario {
    let Case { overlay, script, .. } = case;
    for pod in &case.bare {
        let key = overlay.class(pod.class).owner;
        let node = overlay.nodes().name(pod.node);
        let message = format!(
            "{} has no controller, so kubectl refuses to drain {node}; delete it first, or pass --force",
            key.name
        );
        outcome.blockers.push(Blocker { pod: key, owner: key, node, budgets: Vec::new(), message, excuse: None });
        outcome.blocked = Blocked::Always;
    }
    let (preempted, their_fates): (Vec<_>, Vec<_>) =
        outcome.victims.into_iter().filter_map(|(pods, fate)| Some((case.roster.hit(pods).ok()?, fate))).unzip();
    let fates = outcome.fates.into_iter().map(Option::unwrap_or_default);
    let mut workloads: Vec<_> = case.hits.iter().zip(fates).map(|(hit, fate)| impact(case, hit, fate)).collect();
    let of_victims = |(hit, fate)| Impact { recovers_after: None, tolerates_cordon: false, ..impact(case, hit, fate) };
    workloads.extend(preempted.iter().zip(their_fates).map(of_victims));
    let is_stuck = |pod: &&Resident| {
        script.kind == ScenarioKind::Lose && Kind::of(&overlay.class(pod.class).owner).is_some_and(Kind::has_ordinals)
    };
    let timeline = case.lifecycle.as_ref().map(|lifecycle| {
        lifecycle.timeline(
            script.nodes.len(),
            case.pods().filter_map(|pod| case.eviction(pod)),
            case.pods().filter(is_stuck).count(),
        )
    });
    let mut services_down = services_down(case, &preempted, &workloads);
    let gate = &case.roster.options.gate;
    if gate.is_narrowed() {
        let own: Vec<_> = case
            .hits
            .iter()
            .chain(&preempted)
            .filter(|hit| hit.pods.iter().any(|pod| gate.covers(overlay.class(pod.class))))
            .collect();
        let keys: BTreeSet<_> = own.iter().map(|hit| hit.entry.workload.key).collect();
        workloads.retain(|impact| keys.contains(&impact.key));
        services_down.retain(|down| {
            let neighbours = own
                .iter()
                .map(|hit| overlay.class(hit.pods[0].class))
                .filter(|class| class.namespace == down.namespace);
            neighbours.flat_map(|class| overlay.services(class)).any(|service| service.metadata.name == down.name)
        });
    }
    for blocker in &mut outcome.blockers {
        let is_own = !gate.is_narrowed() || workloads.iter().any(|impact| impact.key == blocker.owner);
        blocker.excuse = if is_own { excuse(case, blocker.subject(), Harm::Blocked) } else { Some(Excuse::OutOfScope) };
        if blocker.excuse.is_none() && hangs_on_unknown(case, blocker, &workloads) {
            blocker.excuse = Some(Excuse::Unknown);
        }
    }
    Scenario {
        name: script.name.clone(),
        kind: script.kind,
        is_zone: script.is_zone,
        nodes: script.nodes.iter().map(|node| overlay.nodes().name(*node)).collect(),
        group: 0,
        evidence: outcome.evidence,
        blocked: outcome.blocked,
        blockers: outcome.blockers,
        services_down,
        workloads,
        nodes_needed: outcome.nodes_needed,
        timeline: timeline.unwrap_or_default(),
        at_least_seconds: (!script.is_loss()).then(|| time::at_least(case)),
        example: Vec::new(),
        remedies: Vec::new(),
        remedies_untried: None,
    }
}

fn hangs_on_unknown(case: &Case<'_>, blocker: &Blocker, impacts: &[Impact]) -> bool {
    let is_unknown = impacts.iter().any(|impact| impact.key == blocker.owner && impact.unknown().is_some());
    let mut hits = case.hits.iter().filter(|hit| is_unknown && hit.entry.workload.key == blocker.owner);
    hits.any(|hit| match case.overlay.budgets(hit.pods[0].class) {
        [only] => only.disruptions_allowed(&case.roster.plane.placement()) > 0,
        _ => false,
    })
}

fn excuse(case: &Case<'_>, object: ObjectKey, harm: Harm) -> Option<Excuse> {
    case.roster.options.gate.excuse(Weakness { object, scenario: case.script.kind, is_zone: case.script.is_zone, harm })
}

fn impact(case: &Case<'_>, hit: &Hit<'_>, Fate { during, mut after, problems, mut unknown }: Fate) -> Impact {
    let scheduler = &case.roster.plane.scheduler;
    let entry = hit.entry;
    let desired = entry.workload.desired;
    let is_moved = during.min < entry.ready && !entry.is_daemon;
    if is_moved && unknown.is_none() {
        unknown = hit.pods.iter().find_map(|pod| scheduler.constraints(pod.class).outside_model.clone());
        let rival = || case.roster.rival_for_quota(hit.pods[0].class);
        unknown = unknown
            .or_else(|| Some(format!("whether {}, which is short of pods, takes the quota that it frees", rival()?)));
    }
    let is_short = if unknown.is_some() { after.max } else { after.min } < desired.min(entry.ready);
    if unknown.is_some() {
        after.min = after.min.min(during.min);
    }
    let is_serving_sort = !entry.is_daemon && !entry.is_batch;
    let is_empty = is_moved && is_serving_sort && during.min == 0;
    let ends_empty = is_short && after.min == 0;
    let majority = desired / 2 + 1;
    let has_quorum =
        Kind::of(&entry.workload.key).is_some_and(Kind::has_ordinals) && desired > 2 && entry.ready >= majority;
    let required = entry.line.unwrap_or(0);
    let harms: Vec<_> = [
        (Failure::Outage, is_empty && (desired > 1 || ends_empty)),
        (Failure::LostMajority, has_quorum && during.min < majority),
        // To wait is a choice only while something serves.
        (Failure::CannotRecover, is_short && !entry.is_daemon && (entry.intent != Intent::Strict || ends_empty)),
        (Failure::BelowMinimum { required }, is_moved && during.min < required),
        (Failure::Gap, is_empty && desired <= 1),
    ]
    .into_iter()
    .filter_map(|(harm, befalls)| befalls.then_some(harm))
    .collect();
    let excuse_for = |harm: &Failure| excuse(case, entry.workload.key, Harm::from(*harm));
    let failing: Vec<_> = harms.iter().copied().filter(|harm| excuse_for(harm).is_none()).collect();
    let failure = match failing[..] {
        // A single replica is always away for a time. What fails it is that it stays away.
        [Failure::Outage, Failure::CannotRecover, ..] if desired <= 1 => Some(Failure::CannotRecover),
        _ => failing.first().copied(),
    };
    let is_known = failure.is_none() && harms.iter().any(|harm| excuse_for(harm) == Some(Excuse::InBaseline));
    let tolerates_cordon = |pod: &Resident| scheduler.constraints(pod.class).nodes.tolerates_cordon;
    let is_lost = is_moved || case.script.is_loss();
    let state_loss = if is_lost && !entry.is_daemon { entry.state_loss.clone() } else { Vec::new() };
    let last_eviction = hit.pods.iter().filter_map(|pod| case.eviction(pod)).max();
    Impact {
        key: entry.workload.key,
        desired,
        ready_before: entry.ready,
        ready_during: during,
        ready_after: after,
        intent: entry.intent,
        failure,
        is_known,
        trouble: Trouble { harms, problems, unknown, state_loss }.if_any(),
        recovers_after: if is_moved && !is_short { last_eviction } else { None },
        tolerates_cordon: is_moved && !case.script.is_loss() && hit.pods.iter().any(tolerates_cordon),
    }
}

/// `impacts` are in the order of the hits, and then of the preempted.
fn services_down<'a>(case: &Case<'a>, preempted: &[Hit<'a>], impacts: &[Impact]) -> Vec<ObjectKey> {
    let overlay = case.overlay;
    let mut down = BTreeSet::new();
    let has_dipped = |impact: &Impact| impact.ready_during.min < impact.ready_before;
    let may_empty = |hit: &Hit<'_>, impact: &Impact| {
        has_dipped(impact)
            && (impact.ready_during.min == 0 || overlay.class(hit.pods[0].class).replacement == Replacement::WhenGone)
    };
    let suspects: Vec<_> = case
        .hits
        .iter()
        .chain(preempted)
        .zip(impacts)
        .filter(|(hit, impact)| !hit.entry.is_daemon && may_empty(hit, impact))
        .collect();
    if suspects.is_empty() {
        return Vec::new();
    }
    let emptied: BTreeSet<_> =
        impacts.iter().filter(|impact| impact.ready_during.min == 0).map(|impact| impact.key).collect();
    let placement = case.roster.plane.placement();
    for (hit, _) in suspects {
        for service in
            hit.pods.chunk_by(|a, b| a.class == b.class).flat_map(|same| overlay.services(overlay.class(same[0].class)))
        {
            let classes = overlay
                .classes
                .select(Some(service.metadata.namespace), &LabelSelector::of(service.spec.selector).requirements());
            let serving: Vec<_> = placement.pods_of(&classes).filter(|pod| pod.status == Status::Ready).collect();
            let is_alone = case.script.is_loss() || serving.len() == 1;
            let goes = |pod: &&Resident| {
                emptied.contains(&overlay.class(pod.class).owner) || (is_alone && case.script.nodes.contains(&pod.node))
            };
            if !serving.is_empty() && serving.iter().all(goes) {
                down.insert(ObjectKey::new("Service", &service.metadata.namespace, &service.metadata.name));
            }
        }
    }
    down.into_iter().collect()
}
