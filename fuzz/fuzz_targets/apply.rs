//! The first object is live, the second was applied last, and the rest are applied now, in every way.
#![no_main]

use objects::apply::{self, Offline, scope};
use objects::release::record::{History, Record, Status};
use objects::release::{Inventory, Kind, Operation};
use objects::{Document, Snapshot, manifest, redact};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let documents = manifest::parse("input", bytes).unwrap_or_default();
    let [live, previous, wanted @ ..] = documents.as_slice() else { return };
    let Ok(snapshot) = Snapshot::from_values([&live.value], None) else { return };
    redact::object(&mut live.value.clone(), "salt");
    let mut changes = vec![apply::kubectl(&documents[1..], &snapshot, "default")];
    for server_side in [false, true] {
        let record = |revision, status, documents: &[Document]| Record {
            name: "r".to_owned(),
            namespace: "default".to_owned(),
            revision,
            status,
            server_side,
            manifest: documents.iter().map(|document| document.value.to_string()).collect(),
            ..Record::default()
        };
        let earlier = vec![
            record(1, Status::Deployed, std::slice::from_ref(previous)),
            record(2, Status::Failed, &documents[..1]),
        ];
        let (history, target) = (History::new(earlier), record(3, Status::PendingUpgrade, wanted));
        let operation = Operation::new(Kind::Upgrade, &target, Some(&history));
        if let Ok(mut inventory) = Inventory::of(&operation, &snapshot, &Offline) {
            inventory.keep_live_images(&snapshot);
            changes.push(operation.change(&inventory, &snapshot, &Offline));
        }
    }
    for change in changes {
        scope::outside(&change, &[scope::Only::Images(Some("app".to_owned()))]);
    }
});
