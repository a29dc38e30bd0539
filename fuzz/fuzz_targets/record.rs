//! Helm's release records, and the form that a snapshot keeps of them.
#![no_main]

use objects::release::record::Record;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Record::decode(&json!({"kind": "ConfigMap", "data": {"release": text}}));
    if let Some(record) = text.parse().ok().and_then(|payload| Record::from_payload(payload).ok()) {
        let _ = (record.rollback_of(), record.to_snapshot_item("salt"));
    }
});
