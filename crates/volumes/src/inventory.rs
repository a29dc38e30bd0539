//! The disks that nothing uses.

use std::collections::BTreeSet;

use objects::api::{Meta, Time};
use objects::change::NotChecked;
use objects::workload::Kind;
use objects::{ObjectKey, Snapshot};

use super::usage::deleted_set;
use super::views::marked_at;
use super::{CLAIM, ClaimRef, DiskSnapshot, Hold, Record, SNAPSHOT, Storage, UNUSED_SINCE, VOLUME, Volume};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Released,
    Failed,
    /// A claim above its StatefulSet's replicas.
    ScaledDown,
    /// A claim that is named and labelled as those of a StatefulSet that is not there.
    SetDeleted,
    /// A claim that no pod or template names.
    Unused,
    /// A sweep has begun on it.
    Sweeping,
}

/// How the start of the idle time is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// The volume's `status.lastPhaseTransitionTime`.
    PhaseChange,
    /// The claim's `Unused` condition.
    Condition,
    /// An earlier sweep found it unused then; it may have been so for longer.
    Mark,
    /// The sweep that is under way wrote it down.
    Sweep,
}

#[derive(Debug, Clone)]
pub struct Idle {
    pub state: State,
    pub volume: Volume,
    /// The claim that it has, or had last.
    pub claim: Option<ClaimRef>,
    /// The claim's metadata, while it exists.
    pub live_claim: Option<Meta>,
    /// The workload, operator's resource or Helm release (kind `Release`) that the claim was for, where that shows.
    pub former_owner: Option<ObjectKey>,
    pub since: Option<(Time, Evidence)>,
    pub snapshot: Option<DiskSnapshot>,
    /// Why a sweep would leave it alone.
    pub holds: Vec<Hold>,
    pub record: Option<Record>,
}

#[derive(Debug, Clone, Default)]
pub struct Inventory {
    /// By namespace and claim.
    pub idle: Vec<Idle>,
    /// Volumes and claims that are marked unused and are in use again.
    pub stale_marks: Vec<(ObjectKey, Meta)>,
    pub not_checked: Vec<NotChecked>,
}

impl Idle {
    /// What a person would look at, and what a mark goes on: the claim while it exists, and then the volume.
    pub fn subject(&self) -> (ObjectKey, &Meta) {
        match self.live_claim.as_ref().filter(|_| self.record.is_none()) {
            Some(claim) => (ObjectKey::new(CLAIM, &claim.namespace, &claim.name), claim),
            None => (self.volume.key(), &self.volume.metadata),
        }
    }
}

pub fn inventory(snapshot: &Snapshot) -> Result<Inventory, String> {
    Storage::read(snapshot)?.inventory()
}

impl Storage<'_> {
    pub fn inventory(&self) -> Result<Inventory, String> {
        self.inventory_of(None)
    }

    /// With a namespace, only the disks whose claim is or was there.
    pub fn inventory_of(&self, namespace: Option<&str>) -> Result<Inventory, String> {
        let mut inventory = Inventory::default();
        let mut unread = BTreeSet::new();
        let is_within = |volume: &&Volume| {
            let claim = Record::of(volume).ok().flatten().map(|record| record.claim).or(volume.spec.claim_ref);
            namespace.is_none_or(|namespace| claim.is_some_and(|claim| claim.namespace == namespace))
        };
        for volume in self.volumes.iter().filter(is_within) {
            let claim = self.claim_of(volume);
            let Some(idle) = self.idle(volume, claim, &mut unread)? else {
                let marked = [(volume.key(), &volume.metadata)].into_iter();
                let marked = marked.chain(volume.spec.claim_ref.map(|named| named.key()).zip(claim));
                let marked = marked.filter(|(_, meta)| meta.annotations.find(UNUSED_SINCE).is_some());
                inventory.stale_marks.extend(marked.map(|(key, meta)| (key, meta.clone())));
                continue;
            };
            inventory.idle.push(idle);
        }
        inventory.idle.sort_by_key(|idle| idle.claim.map(|claim| (claim.namespace, claim.name)));

        let header = &self.snapshot.header;
        unread.extend([CLAIM].into_iter().filter(|kind| !header.has_all(kind)));
        let short = |kind: &'static str| kind.split('.').next().unwrap_or(kind);
        let mut note = |check: &str, kinds: Vec<&'static str>| {
            if !kinds.is_empty() {
                let reason = format!("not read: {}", kinds.into_iter().map(short).collect::<Vec<_>>().join(", "));
                inventory.not_checked.push(NotChecked { check: check.to_owned(), reason });
            }
        };
        note("volumes", [VOLUME].into_iter().filter(|kind| !header.has_all(kind)).collect());
        note("whether claims are in use", unread.into_iter().collect());
        note("latest snapshots", [SNAPSHOT].into_iter().filter(|kind| !header.has_all(kind)).collect());
        Ok(inventory)
    }

    fn idle(
        &self,
        volume: &Volume,
        live_claim: Option<&Meta>,
        unread: &mut BTreeSet<&'static str>,
    ) -> Result<Option<Idle>, String> {
        let record = Record::of(volume).ok().flatten();
        let claim = record.as_ref().map(|record| record.claim).or(volume.spec.claim_ref);
        let marked = |meta| marked_at(meta).map(|time| (time, Evidence::Mark));
        let changed = volume.status.last_phase_transition_time.map(|time| (time, Evidence::PhaseChange));
        let (state, since) = match (&record, volume.status.phase.as_str(), live_claim) {
            (Some(record), ..) => (State::Sweeping, record.idle_since.map(|time| (time, Evidence::Sweep))),
            (None, "Released", None) => (State::Released, changed.or(marked(&volume.metadata))),
            (None, "Failed", None) => (State::Failed, changed),
            (None, "Bound", Some(claim)) if self.user_of(claim)?.is_none() => {
                let missing = |kind: &&str| !self.snapshot.header.has_all_in(kind, &claim.namespace);
                unread.extend(Kind::built_in().map(Kind::qualified).filter(missing));
                if missing(&Kind::Pod.qualified()) {
                    return Ok(None);
                }
                (State::Unused, self.unused_since(claim).map(|time| (time, Evidence::Condition)).or(marked(claim)))
            }
            _ => return Ok(None),
        };
        let (left_by, former_owner) = match claim {
            Some(claim) => self.origin(claim, live_claim.filter(|meta| meta.uid == claim.uid))?,
            None => (State::Unused, None),
        };
        Ok(Some(Idle {
            state: if state == State::Unused { left_by } else { state },
            volume: volume.clone(),
            claim,
            live_claim: live_claim.cloned(),
            former_owner,
            since,
            snapshot: self.latest_snapshot(volume),
            holds: self.holds(volume)?,
            record,
        }))
    }

    /// What left a claim unused, and whose it was.
    fn origin(&self, claim: ClaimRef, meta: Option<&Meta>) -> Result<(State, Option<ObjectKey>), String> {
        let usage = self.usage(claim.namespace)?;
        if let Some(set) = usage.and_then(|usage| usage.set_of(claim.name)) {
            return Ok((State::ScaledDown, Some(set)));
        }
        let known = meta.and_then(|meta| self.owner_of(meta));
        let known = known.or_else(|| usage?.former_user_of(claim.name));
        let release = || meta?.annotations.find("meta.helm.sh/release-name");
        let known = known.or_else(|| Some(ObjectKey::new("Release", &claim.namespace, &release()?)));
        Ok(match meta.filter(|_| known.is_none()).and_then(|meta| deleted_set(meta.name.as_str(), &meta.labels)) {
            Some(set) => (State::SetDeleted, Some(Kind::StatefulSet.key(&claim.namespace, set))),
            None => (State::Unused, known),
        })
    }
}
