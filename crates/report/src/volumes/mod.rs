//! The answers of `volumes`.
