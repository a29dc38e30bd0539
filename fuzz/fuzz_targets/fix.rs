//! Auditing a manifest, and splicing the fixes into its text.
#![no_main]

use audit::{Catalog, fix};
use objects::manifest;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(documents) = manifest::parse("input", bytes) else { return };
    let Ok(catalog) = Catalog::new(&documents, None, "default") else { return };
    let audited = audit::Options::default();
    let Ok(audit) = audit::audit(&catalog, &audited) else { return };
    let options = fix::Options { allow_unsafe: true, editable: ["input".to_owned()].into() };
    for file in fix::prepare(&catalog, &audited, &audit.findings, &options).files {
        let fixed = manifest::parse("fixed", &file.encoded_like(bytes)).expect("a fixed file can be read");
        assert!(fixed.len() >= documents.len(), "a fix lost an object:\n{}", file.diff());
    }
});
