//! `plimsoll.toml`.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = objects::config::Config::decode("input", bytes);
});
