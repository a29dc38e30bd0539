//! Will this change land?

mod answer;

pub use answer::*;
