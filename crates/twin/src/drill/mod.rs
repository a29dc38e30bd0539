//! What does losing or draining nodes do?

mod answer;

pub use answer::*;
