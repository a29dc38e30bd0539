//! `plan`, `fit`, `drill`, `spread`, `demo` and the reports of `audit`, run as a user runs them.

mod audit;
mod drill;
mod examples;
mod fit;
mod pages;
mod plan;
mod review;
mod spread;
mod status;
mod support;
