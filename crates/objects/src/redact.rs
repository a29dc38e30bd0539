//! Keeps secret and literal values out of snapshots.
