//! Tests that reach much of the crate. As unit tests, they would have it optimised twice.

mod credentials;
mod manifest;
mod trace;
mod workload;
