//! The answers of `deploy`.
