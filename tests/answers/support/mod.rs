//! Running the program, and building what it is asked about.

mod objects;
mod snapshot;

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use testbed::json::array;

pub use objects::*;
pub use snapshot::{Snapshot, owned_by};

pub const BINARY: &str = env!("CARGO_BIN_EXE_plimsoll");

pub struct Answer {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// With no kubeconfig but the one that the arguments name.
pub fn plimsoll(folder: &Path, arguments: &[&str]) -> Answer {
    let mut command = Command::new(BINARY);
    command
        .current_dir(folder)
        .args(arguments)
        .env("KUBECONFIG", "/dev/null")
        .env("NO_COLOR", "1")
        .stdin(Stdio::null());
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Answer { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Answer {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let document: Value = serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {}", self.stderr));
        assert_eq!(document["schema"], 1);
        document
    }

    /// Runs of spaces and line breaks count as one space.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let said = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(said.contains(words), "expected {words:?} in:\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn refuses(self, words: &[&str]) {
        assert_eq!((self.code, self.stdout.as_str()), (2, ""), "{}", self.stderr);
        assert!(words.iter().all(|word| self.stderr.contains(word)), "expected {words:?} in: {}", self.stderr);
    }
}

/// The entry of a list that has this name.
#[track_caller]
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    array(list).iter().find(|entry| entry["name"] == name).unwrap_or_else(|| panic!("no {name} in {list:#}"))
}

/// One field of each entry of a list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    array(list).iter().map(|entry| entry[field].as_str().unwrap_or_default()).collect()
}

/// The messages of a plan's warnings with this id.
pub fn warnings<'a>(plan: &'a Value, id: &str) -> Vec<&'a str> {
    let such = array(&plan["warnings"]).iter().filter(|warning| warning["id"] == id);
    such.map(|warning| warning["message"].as_str().unwrap()).collect()
}

/// Held by a test that runs a control plane or a browser, so that they do not starve each other.
pub fn heavy() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}
