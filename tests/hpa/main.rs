//! `hpa replay` and `hpa tune`, as a user runs them.

mod backfill;
mod controller;
mod front;
mod metrics;
mod prometheus;
mod random;
mod replay;
mod tune;

use std::path::Path;
use std::process::{Command, Output};
use std::sync::RwLock;

use serde_json::Value;

/// The test that races the wall clock takes this for itself; other heavy ones share it.
static CORES: RwLock<()> = RwLock::new(());

/// A folder of input files, in which the command runs with no kubeconfig of the user's.
struct Desk(tempfile::TempDir);

impl Desk {
    fn with(files: &[(&str, &str)]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| std::fs::write(desk.path().join(name), text).unwrap());
        desk
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    /// `words` are split at spaces, and `rest` are not.
    fn run(&self, words: &str, rest: &[&str]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
        command.current_dir(self.path()).env_clear().env("KUBECONFIG", self.path().join("no-kubeconfig"));
        command.arg("hpa").args(words.split_whitespace()).args(rest).output().unwrap()
    }

    fn text(&self, words: &str, rest: &[&str]) -> String {
        let output = self.run(words, rest);
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, words: &str, rest: &[&str]) -> Value {
        serde_json::from_str(&self.text(&format!("{words} -o json"), rest)).unwrap()
    }

    /// What a run that gives no answer says.
    fn error(&self, words: &str, rest: &[&str]) -> String {
        let output = self.run(words, rest);
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{words}: {said}");
        said
    }
}

/// One field of every step of a replay.
fn column(replay: &Value, field: &str) -> Vec<u64> {
    testbed::json::array(&replay["steps"]).iter().map(|step| step[field].as_u64().unwrap()).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
