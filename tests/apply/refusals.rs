//! What the API server refuses.

use crate::{Tool, cases, run};

fn all_are_refused(tool: Tool, table: &'static str) {
    let cases = cases(table);
    let Some(refusals) = run(tool, &cases) else { return };
    let taken: Vec<_> =
        cases.iter().zip(refusals).filter(|(_, refusal)| refusal.is_none()).map(|(case, _)| case).collect();
    assert!(taken.is_empty(), "the API server took these, so they test nothing: {taken:#?}");
}

#[test]
fn invalid_objects_are_refused() {
    all_are_refused(Tool::ServerSide, include_str!("invalid.txt"));
}

#[test]
fn immutable_fields_are_refused() {
    all_are_refused(Tool::Kubectl, include_str!("immutable.txt"));
    all_are_refused(Tool::ServerSide, include_str!("immutable.txt"));
}
