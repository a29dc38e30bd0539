//! When a pod goes, the scheduler tries again those whose own rules it stood against, but not those that *its*
//! anti-affinity kept out. They wait for the sweep.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use objects::ObjectKey;
use objects::change::{Note, Origin};

use super::answer::Verdict;
use super::row::Outcome;
use crate::cluster::{ClassId, NodeId};
use crate::scheduler::{Applicant, Reason, Repulsion};
use crate::sim::Sim;
use crate::words::list;
use crate::workloads::{self, NewPod, Replica, Workload};

pub fn warning(sim: &Sim<'_>, Outcome { subject, workload, row, .. }: &Outcome<'_>) -> Option<Note> {
    let mut arrivals = workload.arrivals(sim.overlay);
    arrivals.retain(|(pod, _)| row.verdict < Verdict::Stalls && !one_sided(sim, pod.class).is_empty());
    if arrivals.is_empty() {
        return None;
    }
    let hooks = sim.ids().find(|id| sim.workloads[*id].key == row.key).map(|id| sim.awaited_by(id)).unwrap_or_default();
    let mut coming = BTreeMap::<ClassId, u32>::new();
    for id in sim.ids().filter(|id| !(hooks.contains(id) && sim.workloads[*id].runs_to_end())) {
        for (pod, count) in &sim.arrivals[id] {
            let all = coming.entry(pod.class).or_default();
            *all = all.saturating_add(*count);
        }
    }
    let owners = arrivals.into_iter().map(|own| in_the_way(sim, own, &coming)).find(|owners| !owners.is_empty())?;
    let message = format!(
        "the anti-affinity of {} keeps its pod out, and when those pods go the scheduler may not try it again for five minutes",
        list(&owners)
    );
    Some(subject.edit.note("slow-retry", message, &workloads::template_path(&row.key), Origin::Introduced))
}

/// The classes that repel this one, and that it does not repel.
fn one_sided(sim: &Sim<'_>, class: ClassId) -> BTreeSet<ClassId> {
    let rules = &sim.scheduler.constraints(class).pods.repulsions;
    let is_mutual = |other: &ClassId| rules.iter().any(|rule| rule.term.is_some() && rule.classes.contains(other));
    rules.iter().flat_map(|rule| &rule.classes).copied().filter(|other| !is_mutual(other)).collect()
}

/// The workloads whose pods may keep these out and then go.
fn in_the_way(sim: &Sim<'_>, (pod, count): (NewPod, u32), coming: &BTreeMap<ClassId, u32>) -> BTreeSet<ObjectKey> {
    let (overlay, repelling) = (sim.overlay, one_sided(sim, pod.class));
    let rules = &sim.scheduler.constraints(pod.class).pods.repulsions;
    let applicant = Applicant { target: pod.slot.node(), ..Applicant::of(pod.class) };
    let diagnosis = sim.scheduler.diagnose(&mut sim.placement(), applicant);
    let refused = diagnosis.refused();
    let is_exclusive = rules.iter().any(|rule| rule.term.is_some() && rule.classes.contains(&pod.class));
    let needed = if is_exclusive { count as usize } else { 1 };

    // A victim goes like any other pod, and may be one that has yet to come.
    let is_outranked = |class: ClassId| {
        sim.may_preempt(pod.class) && overlay.class(class).priority < overlay.class(pod.class).priority
    };
    let mut open = diagnosis.fitting.clone();
    if open.is_empty() {
        // It gets there once other pods have made room.
        open.extend(refused.iter().filter(|(_, reason)| *reason == Reason::Resources).map(|(node, _)| node));
    }
    let mut going: Vec<_> = repelling.iter().copied().filter(|class| is_outranked(*class)).collect();
    going.retain(|class| coming.get(class).is_some_and(|count| shut_most(sim, rules, (*class, *count), &mut open)));
    if open.len() >= needed {
        if !diagnosis.fitting.is_empty() {
            return BTreeSet::new();
        }
        going.clear();
    }

    let leaves = |class: &ClassId| {
        let goes = |holder: &Workload, pod: &Replica| {
            pod.class == *class && (pod.is_terminating() || !holder.keeps(pod) || holder.desired == 0)
        };
        let has_to_go = diagnosis.fitting.is_empty() && is_outranked(*class);
        has_to_go || sim.workloads.iter().any(|holder| holder.pods.all().iter().any(|pod| goes(holder, pod)))
    };
    let refusing = |at: &usize| refused.iter().any(|(_, reason)| *reason == Reason::ExistingAntiAffinity(*at));
    let present = (0..rules.len()).filter(refusing).flat_map(|at| &rules[at].classes).copied();
    going.extend(present.filter(|class| repelling.contains(class)).filter(leaves));
    going.into_iter().map(|class| overlay.class(class).owner).collect()
}

/// Takes from `open` as many nodes as these pods can shut by their anti-affinity. False if they can reach none.
fn shut_most(sim: &Sim<'_>, rules: &[Repulsion], (class, count): (ClassId, u32), open: &mut Vec<NodeId>) -> bool {
    let before = open.len();
    for Repulsion { topology, .. } in rules.iter().filter(|rule| rule.classes.contains(&class)) {
        let reach = &sim.scheduler.reach(class).nodes;
        let mut sizes: BTreeMap<_, usize> =
            reach.iter().filter_map(|node| Some((topology.domain(*node)?, 0))).collect();
        for domain in open.iter().filter_map(|node| topology.domain(*node)) {
            sizes.entry(domain).and_modify(|size| *size += 1);
        }
        let mut largest: Vec<_> = sizes.into_iter().collect();
        largest.sort_by_key(|(_, size)| Reverse(*size));
        let shut: BTreeSet<_> = largest.into_iter().take(count as usize).map(|(domain, _)| domain).collect();
        open.retain(|node| topology.domain(*node).is_none_or(|domain| !shut.contains(&domain)));
    }
    open.len() < before
}
