//! The answers of `audit`.
