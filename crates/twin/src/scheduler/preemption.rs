//! DefaultPreemption: which pods of lower priority would go to make room.

use std::cmp::Reverse;

use objects::ObjectKey;
use objects::api::Time;

use super::{Applicant, diagnose, fits_on};
use crate::model::{Board, ClassId, NodeId, Resident, Scene, Standing};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preemption {
    pub node: NodeId,
    pub victims: Vec<Resident>,
}

pub struct Choices {
    pub best: Vec<Preemption>,
    /// False when there were more candidates than the scheduler looks at, or too many ties to list.
    pub is_complete: bool,
}

/// Equally important pods are spared in any order; past this many orders, the rest are not tried.
const MOST_ORDERS: usize = 24;

pub fn may_preempt(scene: &Scene<'_>, class: ClassId) -> bool {
    let spec = &scene.class(class).spec;
    scene.twin.profile.settings(spec).preempts
        && spec.node_name.is_none()
        && spec.preemption_policy.is_none_or(|policy| policy != "Never")
}

/// The preemptions that tie for the best. `start` is where the search of a large cluster begins.
pub fn choices(scene: &Scene<'_>, board: &mut Board, pod: Applicant<'_>, start: usize) -> Choices {
    let mut nodes: Vec<_> =
        diagnose(scene, board, pod).refused.into_iter().filter(|(_, why)| why.is_resolvable()).collect();
    let enough = (nodes.len() / 10).max(100);
    let offset = start % nodes.len().max(1);
    nodes.rotate_left(offset);
    let (mut candidates, mut is_complete, mut hosts) = (Vec::new(), true, 0);
    for (node, _) in nodes {
        if hosts == enough {
            is_complete = false;
            break;
        }
        let found = on_node(scene, board, pod, node, &mut is_complete);
        hosts += usize::from(!found.is_empty());
        candidates.push(found);
    }
    // Each node offers one of its sets, so a set can win unless some node is sure to offer a better one.
    let worst_of = |sets: &Vec<(Harm, Preemption)>| sets.iter().map(|(harm, _)| *harm).max();
    let bar = candidates.iter().filter_map(worst_of).min();
    let best =
        candidates.into_iter().flatten().filter(|(harm, _)| Some(*harm) <= bar).map(|(_, found)| found).collect();
    Choices { best, is_complete }
}

/// Budgets broken, top priority, summed priority, victims, and how long the eldest of the top priority has run.
type Harm = (usize, i32, i64, usize, Reverse<Time>);

fn started(scene: &Scene<'_>, pod: &Resident) -> Time {
    scene.twin.pod(pod.pod).and_then(|pod| pod.started).unwrap_or(Time::MAX)
}

fn on_node(
    scene: &Scene<'_>,
    board: &mut Board,
    pod: Applicant<'_>,
    node: NodeId,
    is_complete: &mut bool,
) -> Vec<(Harm, Preemption)> {
    let priority = |resident: &Resident| scene.class(resident.class).priority;
    let is_lower = |resident: &&Resident| {
        priority(resident) < scene.class(pod.class).priority && resident.pod != Resident::PHANTOM
    };
    let mut lower: Vec<Resident> = board.residents(node).iter().filter(is_lower).copied().collect();
    let importance = |resident: &Resident| (Reverse(priority(resident)), started(scene, resident));
    lower.sort_by_key(|resident| (importance(resident), resident.class, resident.pod));

    let remove_all =
        |board: &mut Board| lower.iter().for_each(|resident| board.remove(*resident, scene.class(resident.class)));
    let helps = board.try_out(|board| {
        remove_all(board);
        !lower.is_empty() && fits_on(scene, board, pod, node)
    });
    if !helps {
        return Vec::new();
    }
    let mut found: Vec<(Harm, Preemption)> = Vec::new();
    for order in orders(&lower, |a, b| importance(a) == importance(b), is_complete) {
        let mut protected = mark_protected(scene, board, &order);
        protected.sort_by_key(|(_, is_protected)| !is_protected);
        let victims = board.try_out(|board| {
            remove_all(board);
            protected.retain(|(resident, _)| {
                let mark = board.mark();
                board.add(*resident, scene.class(resident.class));
                let must_go = !fits_on(scene, board, pod, node);
                if must_go {
                    board.undo_to(mark);
                }
                must_go
            });
            protected
        });
        let broken = victims.iter().filter(|(_, is_protected)| *is_protected).count();
        let mut victims: Vec<_> = victims.into_iter().map(|(resident, _)| resident).collect();
        victims.sort_by_key(|resident| (importance(resident), resident.pod));
        let Some(top) = victims.first() else { continue };
        let sum = victims.iter().map(|resident| i64::from(priority(resident)) + (1 << 31)).sum();
        let harm = (broken, priority(top), sum, victims.len(), Reverse(started(scene, top)));
        if found.iter().all(|(_, known)| known.victims != victims) {
            found.push((harm, Preemption { node, victims }));
        }
    }
    found
}

/// Each pod, with whether deleting it after those before it would break a budget.
fn mark_protected(scene: &Scene<'_>, board: &Board, pods: &[Resident]) -> Vec<(Resident, bool)> {
    let mut spent: Vec<ObjectKey> = Vec::new();
    let mut mark = |resident: &Resident| {
        let mut is_protected = false;
        for budget in scene.budgets(resident.class) {
            spent.push(budget.key);
            is_protected |=
                spent.iter().filter(|key| **key == budget.key).count() > budget.disruptions_allowed(board) as usize;
        }
        (*resident, is_protected)
    };
    pods.iter().map(&mut mark).collect()
}

/// The orders of `sorted` in which only tied pods change places, counting interchangeable pods as one.
fn orders(
    sorted: &[Resident],
    ties: impl Fn(&Resident, &Resident) -> bool,
    is_complete: &mut bool,
) -> Vec<Vec<Resident>> {
    let mut partial = vec![(Vec::new(), sorted.to_vec())];
    for _ in sorted {
        let mut longer = Vec::new();
        for (chosen, rest) in &partial {
            let kind = |pod: &Resident| (pod.class, pod.standing == Standing::Terminating);
            for at in (0..rest.len()).take_while(|at| ties(&rest[0], &rest[*at])) {
                if rest[..at].iter().all(|earlier| kind(earlier) != kind(&rest[at])) {
                    let mut rest = rest.clone();
                    longer.push(([&chosen[..], &[rest.remove(at)]].concat(), rest));
                }
            }
        }
        if longer.len() > MOST_ORDERS {
            *is_complete = false;
            let stride = longer.len().div_ceil(MOST_ORDERS);
            longer = longer.into_iter().step_by(stride).collect();
        }
        partial = longer;
    }
    partial.into_iter().map(|(chosen, _)| chosen).collect()
}
