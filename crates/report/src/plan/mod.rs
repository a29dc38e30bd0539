//! The answers of `plan`.
