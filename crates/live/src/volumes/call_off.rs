//! Undoes an unfinished sweep. The disk stays, and so does any snapshot that is ready.

use objects::ObjectKey;
use serde_json::json;
use twin::volumes::{Hold, Record, Stage};

use super::guard::{Guard, claim_patch};
use super::run::set_mark;
use super::{Event, Stop, delete_exactly, is_terminating, retrying};

impl Guard<'_> {
    /// Gives what the user must know of how the volume is left.
    pub fn call_off(&mut self, hold: &Hold) -> Result<Option<String>, Stop> {
        let Some(earlier) = self.record.clone() else { return Ok(None) };
        (self.tell)(Event::CallingOff { volume: self.name(), hold });
        let record = Record { attempt: earlier.attempt.saturating_add(1), ..earlier };
        let adopted = retrying(|| self.take_back(&record))?;
        if !adopted {
            retrying(|| self.temporary_claim(&record)?.map_or(Ok(()), |claim| delete_exactly(self.client, &claim)))?;
        }
        // After the provisioner was told, a snapshot that looks unready may be all that there is.
        if record.stage != Stage::Deleting {
            self.drop_unready_snapshots(&record)?;
        }
        retrying(|| {
            let look = self.look()?;
            let own = look.claim.as_ref().filter(|(meta, _)| meta.uid == record.claim.uid);
            if let Some((meta, claim)) = own {
                set_mark(self.client, &ObjectKey::of(claim), meta.uid, None)?;
            }
            let untouched = record.stage == Stage::Snapshotting && own.is_some_and(|(_, claim)| !is_terminating(claim));
            let policy = if untouched { record.reclaim_policy.as_str() } else { "Retain" };
            self.write(&look, None, json!({"persistentVolumeReclaimPolicy": policy}))?;
            let claim = format!("{}/{}", record.claim.namespace, record.claim.name);
            Ok(match (untouched, record.stage, &record.content) {
                (true, ..) => None,
                (.., Some(content)) => {
                    Some(format!("the provisioner may have deleted the disk already; the data is in {content}"))
                }
                _ if adopted => Some(format!("it stays bound to {}/{}", record.namespace, record.temporary_name())),
                _ if own.is_some_and(|(_, claim)| !is_terminating(claim)) => {
                    Some("its policy is now Retain".to_owned())
                }
                (_, Stage::Releasing, _) => Some(format!("the disk is retained, and must be bound to {claim} again")),
                _ => None,
            })
        })
    }

    /// Shuts out other runs, and gives the volume its old claim reference back. If somebody has taken to using the
    /// temporary claim, it is theirs, and this gives true.
    fn take_back(&mut self, record: &Record) -> Result<bool, Stop> {
        let look = self.look()?;
        let temporary =
            look.volume.spec.claim_ref.is_some_and(|named| record.is_temporary(named.namespace, named.name));
        let adopted = temporary && look.claim_is_used;
        let spec = if temporary && !adopted { claim_patch(record.claim) } else { json!({}) };
        self.write(&look, Some(record.clone()), spec)?;
        Ok(adopted)
    }
}
