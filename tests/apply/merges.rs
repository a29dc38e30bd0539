//! What is stored after a run of applies and hand edits.

use crate::{Tool, cases, run};

#[test]
fn kubectl_apply_stores_what_was_predicted() {
    run(Tool::Kubectl, &cases(include_str!("merges.txt")));
}

#[test]
fn server_side_apply_stores_what_was_predicted() {
    run(Tool::ServerSide, &cases(include_str!("merges.txt")));
}
