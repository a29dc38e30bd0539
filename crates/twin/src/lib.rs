//! The twin: a model that behaves as the API server's admission, the scheduler and the workload controllers do.
//! It does no I/O and never reads the clock, so the same input always gives the same answer.

pub mod admission;
pub mod answer;
pub mod drill;
pub mod hpa;
pub mod plan;
pub mod volumes;
