//! Running cargo from a program that cargo runs.

use std::env;
use std::process::Command;

/// cargo, at the top of the source tree.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(testbed::tools::workspace());
    // `cargo run` sets these for xtask. Some build scripts watch them, and would have their crates built again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    cargo
}
