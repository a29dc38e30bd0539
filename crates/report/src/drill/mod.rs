//! The answers of `drill`.
