//! The answer of `spread`.
