//! Deleting what a tool is no longer given, and saying what goes with it.

use serde_json::Value;

use super::Writer;
use crate::apply::json::text;
use crate::apply::kinds::CRD;
use crate::change::Origin;
use crate::{Document, FieldPath, ObjectKey};

impl Writer<'_> {
    /// `why` finishes "it is …": `no longer in the chart`. `document` names the object, and stands for it if it was not read.
    pub fn prune(&mut self, document: &Document, tool: &str, why: &str) {
        let key = ObjectKey::of(&document.value);
        let object = self.live(&key).unwrap_or_else(|| document.value.clone());
        let (id, message) = match key.qualified_kind().as_str() {
            "PersistentVolumeClaim" => {
                ("prunes-claim", format!("{tool} deletes this claim{}", self.fate_of_disk(&object)))
            }
            CRD => {
                let kind = text(&object["spec"]["names"]["kind"]);
                ("prunes-crd", format!("{tool} deletes this CRD, and with it every {kind} in the cluster"))
            }
            "Namespace" => ("prunes-namespace", format!("{tool} deletes this namespace, and everything in it")),
            _ => ("pruned", format!("it is {why}, so {tool} deletes it")),
        };
        self.delete(document);
        let named = Document { value: document.value.clone(), source: Default::default() };
        self.note(id, &named, &FieldPath::default(), message, Origin::Introduced);
    }

    fn fate_of_disk(&self, claim: &Value) -> &'static str {
        let volume = self.live(&ObjectKey::new("PersistentVolume", "", text(&claim["spec"]["volumeName"])));
        match volume.as_ref().map(|volume| text(&volume["spec"]["persistentVolumeReclaimPolicy"])) {
            Some("Retain") => "; its volume is retained, but a new claim will not bind to it",
            Some(_) => ", and its volume and the data on it go too",
            None => ", and any data on its volume may go too",
        }
    }
}
