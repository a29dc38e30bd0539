//! Workloads whose filters cannot affect each other, and so can be searched apart.

use rustc_hash::FxHashMap;

use crate::model::{ClassId, NO_NODE};
use crate::sim::Sim;

/// Divides `moving` into groups that no rule, claim or quota ties together. Each is sorted.
pub fn groups(sim: &Sim<'_>, moving: &[usize]) -> Vec<Vec<usize>> {
    let scene = sim.scene;
    let owners: FxHashMap<ClassId, usize> =
        moving.iter().flat_map(|unit| sim.units[*unit].classes().map(|class| (class, *unit))).collect();
    let mut leaders: Vec<usize> = (0..sim.units.len()).collect();
    fn leader(leaders: &mut [usize], mut unit: usize) -> usize {
        while leaders[unit] != unit {
            leaders[unit] = leaders[leaders[unit]];
            unit = leaders[unit];
        }
        unit
    }
    let mut join = |a, b| {
        let (a, b) = (leader(&mut leaders, a), leader(&mut leaders, b));
        leaders[a.max(b)] = a.min(b);
    };
    let mut payers = FxHashMap::default();
    for &unit in moving {
        let mut classes: Vec<_> = sim.units[unit].classes().collect();
        classes.sort_unstable();
        classes.dedup();
        for class in classes {
            scene.charges(class).all().for_each(|charge| join(unit, *payers.entry(charge.quota).or_insert(unit)));
            if sim.applicants.binary_search(&class).is_ok() {
                let sharers = scene.mounts(class).claims.iter().flat_map(|mount| mount.sharers.iter().copied());
                let related = scene.constraints(class).related().chain(sharers);
                related.filter_map(|other| owners.get(&other)).for_each(|other| join(unit, *other));
            }
        }
    }
    let mut led: Vec<_> = moving.iter().map(|unit| (leader(&mut leaders, *unit), *unit)).collect();
    led.sort_unstable();
    led.chunk_by(|a, b| a.0 == b.0).map(|group| group.iter().map(|(_, unit)| *unit).collect()).collect()
}

/// Whether the other moving units can neither take nor free room that the group could miss.
pub fn is_isolated(sim: &Sim<'_>, group: &[usize], moving: &[usize]) -> bool {
    let (scene, nodes) = (sim.scene, sim.scene.nodes());
    if !sim.supply.is_empty() || sim.applicants.iter().any(|class| sim.may_preempt(*class)) {
        return false;
    }
    let mut board = scene.twin.board();
    sim.set_stage(&mut board);
    let mut fullest: Vec<[i64; 4]> = board.usage.iter().map(|usage| usage.amounts).collect();
    scene.twin.put_back(board);
    let (mut is_shared, mut own) = (vec![false; nodes.count()], Vec::new());
    for &unit in moving {
        let is_other = !group.contains(&unit);
        sim.units[unit]
            .flock
            .pods
            .iter()
            .filter_map(|pod| pod.host())
            .for_each(|node| is_shared[node as usize] |= is_other);
        for (birth, count) in sim.units[unit].arrivals() {
            let ([cpu, memory, storage], target) =
                (scene.class(birth.class).demand.amounts, sim.target(birth.class, birth.slot));
            let passing = &scene.constraints(birth.class).nodes.passing;
            let reach = if target == NO_NODE { &passing[..] } else { std::slice::from_ref(&target) };
            for &node in reach.iter().filter(|node| (**node as usize) < nodes.count()) {
                let amounts = fullest[node as usize].iter_mut().zip([cpu, memory, storage, 1]);
                amounts.for_each(|(total, amount)| *total = total.saturating_add(amount.saturating_mul(count.into())));
                is_shared[node as usize] |= is_other;
            }
            own.extend((!is_other).then_some(birth.class));
        }
    }
    own.dedup();
    own.into_iter().all(|id| {
        let class = scene.class(id);
        let is_plain = class.demand.scalars.is_empty() && super::room::Disks::of(scene, id).is_unlimited();
        let is_sure = |node: usize| {
            let has = nodes.allocatable[node];
            class.demand.amounts.iter().zip(has).any(|(wanted, has)| *wanted > has)
                || (is_plain && fullest[node].iter().zip(has).all(|(most, has)| *most <= has))
        };
        scene.constraints(id).nodes.passing.iter().all(|node| !is_shared[*node as usize] || is_sure(*node as usize))
    })
}
