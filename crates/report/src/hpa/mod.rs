//! The answers of `hpa`.
