//! Snapshots and removes abandoned volumes.
