//! The zones in which a pool may put a node, and the labels that a node has there.

use std::collections::{BTreeMap, BTreeSet};

use objects::api::{Labels, Operator, PersistentVolume, Requirement, ZONE_LABEL};
use objects::{Name, name};

use super::labels::canonical;
use crate::cluster::{Class, Overlay};

/// As many as nearly every region has.
const USUAL_ZONES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Zone {
    /// `None` in a cluster without zones.
    pub name: Option<Name>,
    /// A node is there, or the pool names it.
    pub is_sure: bool,
}

pub struct Zones {
    sure: BTreeSet<Name>,
    of_volumes: BTreeSet<Name>,
    /// The labels that tell of a node's place, by zone.
    places: BTreeMap<Name, Labels>,
    /// The labels by which nodes and volumes name a zone.
    pub aliases: BTreeSet<Name>,
}

fn named_by<'a>(requirements: impl Iterator<Item = &'a Requirement>) -> impl Iterator<Item = Name> {
    let lists = requirements.filter(|r| r.operator == Operator::In && canonical(r.key) == ZONE_LABEL);
    lists.flat_map(|requirement| requirement.values.iter().copied())
}

/// A zone, its id or its region.
pub fn is_place(key: Name) -> bool {
    (key.starts_with("topology.") || key.starts_with("failure-domain."))
        && ["/zone", "/zone-id", "/region"].iter().any(|ending| key.ends_with(ending))
}

impl Zones {
    pub fn of(overlay: &Overlay<'_>, pool: &[Requirement]) -> Self {
        let mut places = BTreeMap::new();
        for node in &overlay.cluster.snapshot.nodes {
            let Some(zone) = node.zone() else { continue };
            places
                .entry(zone)
                .or_insert_with(|| node.metadata.labels.iter().filter(|(key, _)| is_place(*key)).collect::<Labels>());
        }
        let volumes: Vec<PersistentVolume> = overlay.store().list("PersistentVolume", "");
        let terms =
            volumes.iter().flat_map(|volume| &volume.spec.node_affinity.required).flat_map(|s| &s.node_selector_terms);
        let pins = terms.flat_map(|term| &term.match_expressions);
        let keys =
            places.values().flat_map(|labels| labels.iter().map(|(key, _)| key)).chain(pins.clone().map(|pin| pin.key));
        Self {
            sure: places.keys().copied().chain(named_by(pool.iter())).collect(),
            aliases: keys.filter(|key| canonical(*key) == ZONE_LABEL).collect(),
            of_volumes: named_by(pins).collect(),
            places,
        }
    }

    /// A pool that names no zones uses any that it has a subnet in, so those that the pod asks for are worth a try.
    pub fn for_pod(&self, class: &Class, wanted: &[Vec<Requirement>]) -> Vec<Zone> {
        let mut others: BTreeSet<_> = named_by(wanted.iter().flatten()).collect();
        if !class.claims.is_empty() {
            others.extend(&self.of_volumes);
        }
        others.retain(|zone| !self.sure.contains(zone));
        if !self.sure.is_empty() && wants_more_zones(class) {
            let unseen = self.sure.len() + others.len()..USUAL_ZONES;
            others.extend(unseen.map(|number| name(&format!("zone {}", number + 1))));
        }
        let zone = |is_sure| move |zone: &Name| Zone { name: Some(*zone), is_sure };
        let nowhere = self.sure.is_empty().then_some(Zone { name: None, is_sure: true });
        self.sure.iter().map(zone(true)).chain(nowhere).chain(others.iter().map(zone(false))).collect()
    }

    /// Those of a node that is there; in an empty zone, the region's.
    pub fn labels(&self, zone: Name) -> Labels {
        let region = || self.places.values().take(1).flat_map(Labels::iter).filter(|(key, _)| key.ends_with("/region"));
        let mut labels = self.places.get(&zone).cloned().unwrap_or_else(|| region().collect());
        labels.insert(name(ZONE_LABEL), zone);
        labels
    }
}

fn wants_more_zones(class: &Class) -> bool {
    let mut apart = class.spec.affinity.iter().flat_map(|affinity| &affinity.pod_anti_affinity.required);
    let mut spread = class.spec.topology_spread_constraints.iter();
    apart.any(|term| canonical(term.topology_key) == ZONE_LABEL)
        || spread.any(|rule| canonical(rule.topology_key) == ZONE_LABEL && rule.min_domains.is_some())
}
