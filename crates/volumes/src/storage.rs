//! A cluster's volumes and claims, indexed, and every reason to leave a disk alone.

use std::cell::OnceCell;
use std::fmt;

use objects::api::{Meta, Time};
use objects::workload::Kind;
use objects::{Name, ObjectKey, Snapshot};
use rustc_hash::FxHashMap;

use super::disks::Disks;
use super::snapshots::{DiskSnapshot, Snapshots};
use super::usage::{AUTOSCALER, Usage};
use super::views::{Claim, is_kept};
use super::{ATTACHMENT, CLAIM, KEEP, Record, Stage, VOLUME, Volume};

const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

/// Why a disk must not be deleted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hold {
    /// This object has the keep annotation.
    Kept(ObjectKey),
    Used(ObjectKey),
    /// Another volume, an attachment or a pod refers to the same disk.
    Shared(ObjectKey),
    /// A claim asks for the volume by name.
    Wanted(ObjectKey),
    Owned(ObjectKey),
    /// An autoscaler may bring its pod back.
    Autoscaled(ObjectKey),
    /// Someone has given the volume to another claim, or is freeing it for one.
    Rebound,
    /// Someone stopped a deletion by setting the reclaim policy back.
    Vetoed,
    Terminating(ObjectKey),
    NotCsi,
    NotProvisioned,
    UnreadableRecord,
    /// A kind that could show it in use was not read.
    Unread(&'static str),
    /// Someone else's unready snapshot names the claim, so the snapshot controller would keep it Terminating. This only
    /// makes a sweep wait.
    Snapshotting(ObjectKey),
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kept(by) => write!(f, "{by} is annotated {KEEP}"),
            Self::Used(by) => write!(f, "{by} uses its claim"),
            Self::Shared(with) => write!(f, "{with} refers to the same disk"),
            Self::Wanted(by) => write!(f, "{by} in {} asks for this volume", by.namespace),
            Self::Owned(by) => write!(f, "it belongs to {by}"),
            Self::Autoscaled(by) => write!(f, "{by} may bring its pod back"),
            Self::Rebound => f.write_str("it is being given to another claim"),
            Self::Vetoed => f.write_str("its reclaim policy was set back to Retain"),
            Self::Terminating(key) => write!(f, "{key} is being deleted already"),
            Self::Snapshotting(by) => {
                write!(f, "{by} in {} is not ready, and its claim cannot go until it is, or is deleted", by.namespace)
            }
            Self::NotCsi => f.write_str("it is not a CSI volume, so it cannot be snapshotted"),
            Self::NotProvisioned => f.write_str("its driver did not provision it, so would not delete the disk"),
            Self::UnreadableRecord => write!(f, "its {} annotation cannot be read", super::SWEEP),
            Self::Unread(kind) => write!(f, "not every {} could be read", kind.split('.').next().unwrap_or(kind)),
        }
    }
}

pub struct Storage<'a> {
    pub(super) snapshot: &'a Snapshot,
    /// In order of name.
    pub volumes: Vec<Volume>,
    claims: FxHashMap<(Name, Name), (&'a Meta, Claim)>,
    /// The claims that name each volume.
    claimants: FxHashMap<Name, Vec<&'a Meta>>,
    /// For a claim, one that is being cloned from it.
    clones: FxHashMap<(Name, Name), ObjectKey>,
    /// By namespace, and read only where a question needs it.
    usage: FxHashMap<Name, OnceCell<Result<Usage, String>>>,
    disks: Disks,
    snapshots: Snapshots,
}

fn claim_key(claim: &Meta) -> ObjectKey {
    ObjectKey::new(CLAIM, &claim.namespace, &claim.name)
}

impl<'a> Storage<'a> {
    /// An object that cannot be read fails the whole, since it may be the one that uses a disk.
    pub fn read(snapshot: &'a Snapshot) -> Result<Self, String> {
        let volumes = snapshot.all(VOLUME).iter().map(|stored| stored.view()).collect::<Result<Vec<Volume>, _>>()?;
        let former = volumes.iter().filter_map(|volume| Some(volume.spec.claim_ref?.namespace));
        let present = snapshot.all(CLAIM).iter().map(|stored| stored.metadata.namespace);
        let mut storage = Self {
            snapshot,
            usage: former.chain(present).map(|namespace| (namespace, OnceCell::new())).collect(),
            disks: Disks::read(snapshot, &volumes)?,
            snapshots: Snapshots::read(snapshot)?,
            volumes,
            claims: FxHashMap::default(),
            claimants: FxHashMap::default(),
            clones: FxHashMap::default(),
        };
        for stored in snapshot.all(CLAIM) {
            let (meta, claim) = (&stored.metadata, stored.view::<Claim>()?);
            storage.claimants.entry(claim.spec.volume_name).or_default().push(meta);
            let source = claim.spec.data_source_ref.or(claim.spec.data_source);
            if let Some(source) = source.filter(|source| source.kind == CLAIM && claim.status.phase != "Bound") {
                storage.clones.insert((source.namespace.unwrap_or(meta.namespace), source.name), stored.key());
            }
            storage.claims.insert((meta.namespace, meta.name), (meta, claim));
        }
        Ok(storage)
    }

    pub fn volume(&self, name: Name) -> Option<&Volume> {
        self.volumes.binary_search_by(|volume| volume.metadata.name.cmp(&name)).ok().map(|at| &self.volumes[at])
    }

    /// The volume that a claim is bound to.
    pub fn volume_of(&self, claim: &ObjectKey) -> Option<&Volume> {
        let (_, claim) = self.claims.get(&(claim.namespace, claim.name))?;
        self.volume(claim.spec.volume_name).filter(|_| claim.status.phase == "Bound")
    }

    /// The claim that the volume names, if it is still that very one.
    pub fn claim_of(&self, volume: &Volume) -> Option<&'a Meta> {
        let named = volume.spec.claim_ref?;
        self.claims.get(&(named.namespace, named.name)).map(|(meta, _)| *meta).filter(|meta| meta.uid == named.uid)
    }

    /// Since when no pod has used the claim, where Kubernetes records that. A time before the claim was made came with a
    /// copy.
    pub fn unused_since(&self, claim: &Meta) -> Option<Time> {
        let conditions = &self.claims.get(&(claim.namespace, claim.name))?.1.status.conditions;
        let unused = conditions.iter().find(|condition| condition.kind == "Unused" && condition.status == "True")?;
        unused.last_transition_time.filter(|since| Some(*since) >= claim.creation_timestamp)
    }

    pub fn latest_snapshot(&self, volume: &Volume) -> Option<DiskSnapshot> {
        self.snapshots.latest(volume, self.claim_of(volume))
    }

    pub(super) fn usage(&self, namespace: Name) -> Result<Option<&Usage>, String> {
        let read = self.usage.get(&namespace).map(|cell| cell.get_or_init(|| Usage::read(self.snapshot, namespace)));
        read.map(|usage| usage.as_ref().map_err(String::clone)).transpose()
    }

    /// A pod or workload that uses the claim, or a claim that is being cloned from it.
    pub fn user_of(&self, claim: &Meta) -> Result<Option<ObjectKey>, String> {
        let user = self.usage(claim.namespace)?.and_then(|usage| usage.user_of(claim.name));
        Ok(user.or_else(|| self.clones.get(&(claim.namespace, claim.name)).copied()))
    }

    /// The first owner of a claim. A StatefulSet that owns its claims does so only to delete them with itself.
    pub(super) fn owner_of(&self, claim: &Meta) -> Option<ObjectKey> {
        let owners = &self.claims.get(&(claim.namespace, claim.name))?.1.metadata.owner_references;
        let mut owners = owners.iter().map(|owner| owner.key(claim.namespace));
        owners.find(|owner| !Kind::of(owner).is_some_and(Kind::has_ordinals))
    }

    /// Everything that speaks against deleting the volume's disk, whatever its phase, the weightiest first.
    pub fn holds(&self, volume: &Volume) -> Result<Vec<Hold>, String> {
        let (record, claim) = (Record::of(volume), self.claim_of(volume));
        let mut holds = Vec::from_iter(record.is_err().then_some(Hold::UnreadableRecord));
        let record = record.ok().flatten();
        let is_temporary = |namespace, name| record.as_ref().is_some_and(|record| record.is_temporary(namespace, name));
        let named = volume.spec.claim_ref.unwrap_or_default();
        let former = record.as_ref().map_or(named, |record| record.claim);

        let home = self.snapshot.get(&ObjectKey::new("Namespace", "", &former.namespace));
        let annotated = [(volume.key(), &volume.metadata)].into_iter();
        let annotated = annotated.chain(claim.map(|claim| (claim_key(claim), claim)));
        let annotated = annotated.chain(home.map(|home| (home.key(), &home.metadata)));
        holds.extend(annotated.filter(|(_, meta)| is_kept(&meta.annotations)).map(|(key, _)| Hold::Kept(key)));

        if let Some(claim) = claim {
            holds.extend(self.user_of(claim)?.map(Hold::Used));
            holds.extend(self.owner_of(claim).map(Hold::Owned));
            let autoscaler = self.usage(claim.namespace)?.and_then(|usage| usage.autoscaler_of(claim.name));
            holds.extend(autoscaler.map(Hold::Autoscaled));
            if claim.deletion_timestamp.is_some() && record.is_none() {
                holds.push(Hold::Terminating(claim_key(claim)));
            }
        }
        // Someone who waits for the lost claim wants its data back, as does one who returns during a sweep and is
        // given a new, empty claim.
        let is_lost = !self.claims.contains_key(&(former.namespace, former.name));
        let is_going = record.as_ref().is_some_and(|record| record.claim_existed);
        if (is_lost || is_going) && claim.is_none_or(|claim| claim.uid != former.uid) {
            let waiting = self.usage(former.namespace)?.and_then(|usage| usage.user_of(former.name));
            holds.extend(waiting.map(Hold::Used));
        }
        holds.extend(self.disks.others_on(volume).into_iter().map(Hold::Shared));
        let claimants = self.claimants.get(&volume.metadata.name).into_iter().flatten();
        let strangers = claimants.filter(|meta| meta.uid != named.uid && !is_temporary(meta.namespace, meta.name));
        holds.extend(strangers.map(|meta| Hold::Wanted(claim_key(meta))));
        if named.uid.is_empty() || (named != former && !is_temporary(named.namespace, named.name)) {
            holds.push(Hold::Rebound);
        }
        if record.as_ref().is_none_or(|record| record.stage != Stage::Deleting) {
            holds.extend(volume.metadata.deletion_timestamp.map(|_| Hold::Terminating(volume.key())));
        } else if volume.spec.persistent_volume_reclaim_policy != "Delete" {
            holds.push(Hold::Vetoed);
        }
        match volume.spec.csi {
            None => holds.push(Hold::NotCsi),
            Some(csi) if volume.metadata.annotations.find(PROVISIONED_BY) != Some(csi.driver) => {
                holds.push(Hold::NotProvisioned);
            }
            Some(_) => {}
        }
        let unread = self.unread(named.namespace).chain(self.unread(former.namespace));
        holds.extend(unread.take(1).map(Hold::Unread));
        let sweep = record.as_ref().map(|record| record.id.as_str());
        holds.extend(claim.and_then(|claim| self.snapshots.unready_of(claim, sweep)).map(Hold::Snapshotting));
        Ok(holds)
    }

    /// The kinds that bear on the volumes of a namespace's claims and were not read in full.
    pub(super) fn unread(&self, namespace: Name) -> impl Iterator<Item = &'static str> {
        let header = &self.snapshot.header;
        let everywhere = CLUSTER_KINDS.into_iter().filter(|kind| !header.has_all(kind));
        everywhere.chain(namespace_kinds().filter(move |kind| !header.has_all_in(kind, &namespace)))
    }
}

/// What [`Storage::holds`] needs from the whole cluster.
pub const CLUSTER_KINDS: [&str; 4] = ["Namespace", CLAIM, VOLUME, ATTACHMENT];

/// What [`Storage::holds`] needs from the namespace of a volume's claim. Makers of pods come before pods, so that a
/// read in this order cannot miss both.
pub fn namespace_kinds() -> impl Iterator<Item = &'static str> {
    [AUTOSCALER].into_iter().chain(Kind::built_in().map(Kind::qualified))
}
