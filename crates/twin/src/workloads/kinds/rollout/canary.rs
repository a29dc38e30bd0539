//! How many pods a canary and its stable ReplicaSet are to have at a step, and how they get there.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pair {
    pub canary: u32,
    pub stable: u32,
}

/// What a step does to the counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Weight(u32),
    /// `setCanaryScale`, in its three forms.
    ScaleTo(u32),
    ScaleByWeight(u32),
    MatchWeight,
    Nothing,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Canary {
    pub replicas: u32,
    pub surge: u32,
    pub unavailable: u32,
    /// The weight that stands for all of the traffic; not 0.
    pub full_weight: u32,
    /// Something other than the count of pods shares out the traffic.
    pub is_routed: bool,
    pub shrinks_stable: bool,
    pub fewest_in_set: u32,
}

impl Canary {
    /// Once these steps have been taken.
    pub fn after(&self, steps: &[Setting]) -> Pair {
        let last_weight = |step: &Setting| if let Setting::Weight(weight) = step { Some(*weight) } else { None };
        let weight = steps.iter().rev().find_map(last_weight).unwrap_or(0);
        let scale = steps.iter().rfind(|step| !matches!(step, Setting::Weight(_) | Setting::Nothing));
        match scale {
            _ if !self.is_routed => self.nearest_share(weight.min(self.full_weight)),
            Some(Setting::ScaleTo(canary)) => Pair { canary: *canary, ..self.routed(0) },
            Some(Setting::ScaleByWeight(weight)) => self.routed(*weight),
            _ => self.routed(weight),
        }
    }

    /// With all of the traffic, and before it is called stable.
    pub fn at_full_weight(&self) -> Pair {
        self.after(&[Setting::Weight(self.full_weight)])
    }

    /// Once it is aborted after these steps. Only a canary that was scaled by hand may be left standing.
    pub fn aborted(&self, steps: &[Setting], keeps_canary: bool) -> Pair {
        let scales = steps.iter().copied().filter(|step| keeps_canary && !matches!(step, Setting::Weight(_)));
        self.after(&Vec::from_iter(scales))
    }

    fn routed(&self, weight: u32) -> Pair {
        let pods = |weight: u32| {
            let share = (u64::from(self.replicas) * u64::from(weight)).div_ceil(self.full_weight.into());
            let share = u32::try_from(share).unwrap_or(u32::MAX);
            if share == 0 { 0 } else { share.max(self.fewest_in_set.min(self.replicas)) }
        };
        let stable = if self.shrinks_stable { pods(self.full_weight.saturating_sub(weight)) } else { self.replicas };
        Pair { canary: pods(weight), stable }
    }

    /// With no router, the pods' own share is the weight. One surge pod is spent where that comes nearer, and neither
    /// side is left empty unless the weight says so or there is only ever one pod.
    fn nearest_share(&self, weight: u32) -> Pair {
        let [replicas, weight, full] = [self.replicas, weight, self.full_weight].map(u128::from);
        let (up, down) = ((replicas * weight).div_ceil(full), replicas * weight / full);
        let may_be_empty = weight == 0 || weight == full || (replicas == 1 && self.surge == 0);
        let mut best = None;
        for total in (replicas..=replicas + u128::from(self.surge > 0)).filter(|_| replicas > 0) {
            let is_halfway = 2 * (total * weight % full) == full;
            let choices = [(up, up < total || may_be_empty), (down, !is_halfway && (down > 0 || may_be_empty))];
            for (canary, _) in choices.into_iter().filter(|(_, is_allowed)| *is_allowed) {
                // It misses the weight by `miss / total`.
                let miss = (canary * full).abs_diff(weight * total);
                if best.is_none_or(|(least, _, of)| miss * of < least * total) {
                    best = Some((miss, canary, total));
                }
            }
        }
        let (_, canary, total) = best.unwrap_or((0, 0, replicas));
        Pair { canary: canary as u32, stable: (total - canary) as u32 }
    }

    pub fn most_pods(&self) -> u32 {
        self.replicas.saturating_add(self.surge)
    }

    pub fn fewest_available(&self) -> u32 {
        self.replicas.saturating_sub(self.unavailable)
    }

    /// With no router: as far towards `target` as the surge allows, the stable side first. `older` pods count too.
    pub fn grown(&self, sizes: Pair, older: u32, target: Pair) -> Pair {
        let room = self.most_pods().saturating_sub(sizes.canary + sizes.stable + older);
        let to_stable = room.min(target.stable.saturating_sub(sizes.stable));
        let to_canary = (room - to_stable).min(target.canary.saturating_sub(sizes.canary));
        Pair { canary: sizes.canary + to_canary, stable: sizes.stable + to_stable }
    }

    /// With no router and no older pods: the side that has too many gives up what the other's ready pods make up for.
    pub fn shrunk(&self, sizes: Pair, ready: Pair, target: Pair) -> Pair {
        let is_retreat = sizes.canary > target.canary;
        let sides = |pair: Pair| if is_retreat { (pair.canary, pair.stable) } else { (pair.stable, pair.canary) };
        let ((giver, taker), (giver_ready, taker_ready)) = (sides(sizes), sides(ready));
        let spare = (giver + taker_ready.min(taker)).saturating_sub(self.fewest_available());
        if spare == 0 {
            return sizes;
        }
        let giver = giver - spare.min(giver.saturating_sub(sides(target).0));
        // After `replicas` is lowered, the two may still be over the limit. The other side pays for that, except with
        // ready pods that are needed.
        let needed = self.fewest_available().saturating_sub(giver_ready.min(giver)).min(taker_ready);
        let taker = taker.min(self.most_pods().saturating_sub(giver).max(needed));
        let giver = giver.min(self.most_pods().saturating_sub(taker));
        if is_retreat { Pair { canary: giver, stable: taker } } else { Pair { canary: taker, stable: giver } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(replicas: u32, surge: u32, unavailable: u32) -> Canary {
        Canary { replicas, surge, unavailable, full_weight: 100, ..Canary::default() }
    }

    #[test]
    fn every_weight_is_reached_within_the_limits() {
        for (replicas, surge, unavailable) in (1..9).flat_map(|all| [(all, 0, 1), (all, 1, 0), (all, 3, 2)]) {
            let canary = plain(replicas, surge, unavailable);
            let mut sizes = Pair { canary: 0, stable: replicas };
            for weight in [7, 50, 93, 20, 100] {
                let target = canary.after(&[Setting::Weight(weight)]);
                for _ in 0..2 * replicas {
                    let grown = canary.grown(sizes, 0, target);
                    sizes = canary.shrunk(grown, grown, target);
                    assert!(grown.canary + grown.stable <= canary.most_pods(), "{canary:?} {grown:?}");
                    assert!(sizes.canary + sizes.stable >= canary.fewest_available(), "{canary:?} {sizes:?}");
                }
                assert_eq!(sizes, target, "{canary:?} at {weight}");
            }
        }
    }

    /// The text of each row of the table in a Go test.
    fn rows<'a>(source: &'a str, test: &str) -> Vec<&'a str> {
        let body = source.split_once(&format!("func {test}(")).unwrap().1;
        let table = body.split_once("\t}{\n").unwrap().1.split_once("\n\t}\n").unwrap().0;
        table.split("\t\t{").skip(1).flat_map(|rows| rows.split("\t\t}, {")).collect()
    }

    fn field<'a>(row: &'a str, key: &str) -> &'a str {
        let starts = row.match_indices(key).map(|(at, _)| row.split_at(at));
        let is_whole = |(before, from): &(&str, &str)| {
            !before.ends_with(char::is_alphanumeric) && from[key.len()..].starts_with(": ")
        };
        starts.filter(is_whole).last().map_or("", |(_, from)| from[key.len() + 1..].lines().next().unwrap().trim())
    }

    fn number(text: &str) -> u32 {
        let mut runs = text.split(|c: char| !c.is_ascii_digit());
        runs.find(|digits| !digits.is_empty()).map_or(0, |digits| digits.parse().unwrap())
    }

    #[test]
    #[ignore = "needs upstream's data"]
    fn upstream_data_gives_the_same_counts() {
        let path = std::env::var("PLIMSOLL_UPSTREAM").unwrap() + "/argo-rollouts/utils/replicaset/canary_test.go";
        let source = std::fs::read_to_string(&path).expect(&path);
        let shares = rows(&source, "TestApproximateWeightedNewStableReplicaCounts");
        for row in &shares {
            let get = |key| number(field(row, key));
            let canary = Canary { full_weight: get("maxWeight"), ..plain(get("replicas"), get("maxSurge"), 0) };
            let expected = Pair { canary: get("expCanary"), stable: get("expStable") };
            assert_eq!(canary.after(&[Setting::Weight(get("weight"))]), expected, "{row}");
        }
        let moves = rows(&source, "TestCalculateReplicaCountsForCanary");
        for row in &moves {
            let get = |key| number(field(row, key));
            let expected =
                Pair { canary: get("expectedCanaryReplicaCount"), stable: get("expectedStableReplicaCount") };
            assert_eq!(next_counts(row), expected, "{row}");
        }
        println!("{} shares and {} moves agree", shares.len(), moves.len());
        assert!(!shares.is_empty() && !moves.is_empty());
    }

    fn next_counts(row: &str) -> Pair {
        let get = |key| number(field(row, key));
        let replicas = get("rolloutSpecReplicas");
        let limit =
            |key, bias| if field(row, key).contains('%') { (replicas * get(key) + bias) / 100 } else { get(key) };
        let surge = limit("maxSurge", 99);
        let canary = Canary {
            is_routed: field(row, "trafficRouting").starts_with('&'),
            fewest_in_set: get("minPodsPerReplicaSet"),
            ..plain(replicas, surge, limit("maxUnavailable", 0).max(u32::from(surge == 0)))
        };
        let scale = match field(row, "setCanaryScale") {
            "" => Setting::Nothing,
            call if call.contains("true") => Setting::MatchWeight,
            call if call.contains("(nil") => Setting::ScaleByWeight(number(call)),
            call => Setting::ScaleTo(number(call)),
        };
        let steps = [Setting::Weight(get("setWeight")), scale];
        let target = if field(row, "promoteFull").starts_with("true") {
            canary.at_full_weight()
        } else if field(row, "statusAbort").starts_with("true") {
            canary.aborted(&steps, field(row, "abortScaleDownDelaySeconds").contains("(0)"))
        } else {
            canary.after(&steps)
        };
        if canary.is_routed {
            return target;
        }
        let sizes = Pair { canary: get("canarySpecReplica"), stable: get("stableSpecReplica") };
        let ready = Pair { canary: get("canaryAvailableReplica"), stable: get("stableAvailableReplica") };
        let grown = canary.grown(sizes, get("olderRS"), target);
        if get("olderRS") > 0 { grown } else { canary.shrunk(grown, ready, target) }
    }
}
