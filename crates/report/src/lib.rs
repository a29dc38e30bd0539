//! Answers as text, JSON, Markdown, SARIF and HTML. The JSON wire types here are the versioned contract; they are
//! kept apart from the types that the answers are worked out in.

pub mod answer;
pub mod audit;
pub mod deploy;
pub mod drill;
pub mod fit;
pub mod hpa;
pub mod html;
pub mod json;
pub mod markdown;
pub mod outline;
pub mod plan;
mod prometheus;
pub mod review;
pub mod sheet;
pub mod spread;
pub mod stuck;
pub mod text;
pub mod volumes;
