//! Reads a cluster's state into a snapshot.
