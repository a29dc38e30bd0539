//! Cases saved by `cargo xtask differential`: what a real control plane did, replayed with no cluster.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

#[test]
fn plimsoll_allows_for_every_saved_real_outcome() -> Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/regressions/cases");
    let (mut cases, mut disagreements) = (0, Vec::new());
    for entry in fs::read_dir(folder)? {
        let (path, scratch) = (entry?.path(), tempfile::tempdir()?);
        let case: serde_json::Value =
            serde_json::from_slice(&fs::read(&path)?).with_context(|| path.display().to_string())?;
        if let Err(why) = testbed::case::judge(Path::new(env!("CARGO_BIN_EXE_plimsoll")), &case, scratch.path()) {
            disagreements.push(format!("{}: {why:#}", path.display()));
        }
        cases += 1;
    }
    assert!(cases > 0, "there are no saved cases");
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    Ok(())
}
