//! The rules in the order of the harm that they find. A severity says whether to fail; this says what to mend first.

/// From the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// Something does not work now.
    Broken,
    /// The next rollout, drain or lost node stalls, or takes a workload down.
    Outage,
    /// Someone can do more than they should.
    Access,
    /// Requests are dropped, or a protection is missing.
    Fragile,
    /// It costs money or attention.
    Waste,
}

const RANKING: [(Harm, &str); 5] = [
    (
        Harm::Broken,
        "rollout-stuck volume-stranded release-failed release-pending object-refused image-not-running \
         hpa-metric-unavailable hpa-missing-requests hpa-missing-target",
    ),
    (
        Harm::Outage,
        "replicas-share-node next-rollout-stalls rwo-rolling-update anti-affinity-exceeds-nodes pdb-blocks-drain \
         pdb-overlap release-api-removed replicas-share-zone hpa-max-does-not-fit hpa-fights-replicas spread-selector-misses-pods",
    ),
    (
        Harm::Access,
        "cluster-admin-binding escalation-path secrets-readable stale-subject wildcard-rule cross-namespace-access \
         unused-service-account",
    ),
    (
        Harm::Fragile,
        "no-pdb no-readiness-probe spread-blocks-zone-failover no-spread pdb-selects-nothing spread-skewed \
         immediate-binding grace-too-short no-prestop match-label-keys-volatile spread-without-match-label-keys \
         spread-without-min-domains volume-without-snapshot hpa-flaps",
    ),
    (Harm::Waste, "volume-abandoned token-automounted hpa-cpu-only"),
];

/// A rule's place in that order: the less, the worse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub harm: Harm,
    place: usize,
}

impl Rank {
    const LAST: Self = Self { harm: Harm::Waste, place: usize::MAX };

    pub fn of(rule: &str) -> Self {
        let within =
            |(harm, rules): (Harm, &str)| Some(Self { harm, place: rules.split(' ').position(|id| id == rule)? });
        RANKING.into_iter().find_map(within).unwrap_or(Self::LAST)
    }

    /// Whether the rule has been given a place.
    pub fn is_stated(self) -> bool {
        self != Self::LAST
    }
}
