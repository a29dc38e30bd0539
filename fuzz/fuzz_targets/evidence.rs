//! What `audit` and `who-can` read besides objects: audit logs, lists of people, baselines and subjects.
#![no_main]

use audit::rbac::Subject;
use audit::rbac::log::AuditLog;
use audit::rbac::people::People;
use objects::api::Time;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut log = AuditLog::default();
    if log.read("input", bytes).is_ok() {
        log.seconds_covered(Time::MIN);
    }
    let _ = report::audit::baseline::fingerprints("input", bytes);
    let text = String::from_utf8_lossy(bytes);
    if let (Ok(people), Ok(subject)) = (People::parse("input", &text), text.parse::<Subject>()) {
        people.knows(subject);
    }
});
