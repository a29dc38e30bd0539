//! Tests that reach much of the crate. As unit tests, they would have it optimised twice.

mod config;
mod credentials;
mod manifest;
mod record;
mod snapshot;
mod trace;
mod workload;
