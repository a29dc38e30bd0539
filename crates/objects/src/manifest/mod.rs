//! Manifests as people bring them, read as kubectl reads them.
