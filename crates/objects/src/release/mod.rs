//! Helm's release records, and what an upgrade of a release would write.

pub mod record;
