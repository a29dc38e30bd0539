//! `plan`, `fit`, `drill`, `spread` and `demo`, run as a user runs them.

mod drill;
mod examples;
mod fit;
mod pages;
mod plan;
mod spread;
mod status;
mod support;
