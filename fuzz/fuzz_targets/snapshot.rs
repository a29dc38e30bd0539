//! Snapshots, in every encoding.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(snapshot) = objects::snapshot::read("input", bytes) else { return };
    snapshot.header.version();
    for stored in snapshot.kinds().flat_map(|(_, all)| all) {
        let _ = (stored.value(), stored.view::<objects::api::Workload>());
    }
});
