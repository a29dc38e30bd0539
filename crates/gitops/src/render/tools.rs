//! The programs that render, and what they are allowed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use live::helm::{Folder, Helm, HelmError};
use live::{Deadline, process};
use tempfile::TempDir;

use crate::failure::{Failure, Result, broken, unknown};
use crate::recipe::Remote;
use crate::repo::Place;

/// For one run of one program, fetching included.
const TIME: Duration = Duration::from_secs(180);

type FindHelm = Box<dyn Fn() -> std::result::Result<Helm, String> + Send + Sync>;
pub(super) type Fetched = Arc<OnceLock<Result<PathBuf>>>;

pub struct Tools {
    /// Let the repository's files name commands, and read the environment.
    pub allows_commands: bool,
    /// Fetch nothing.
    pub is_offline: bool,
    /// Where fetched charts are kept between runs.
    pub cache: Option<PathBuf>,
    find_helm: FindHelm,
    helm: OnceLock<Result<Helm>>,
    pub(super) scratch: Folder,
    pub(super) fetched: Mutex<BTreeMap<Remote, Fetched>>,
}

pub(super) fn deadline() -> Deadline {
    Deadline::after(TIME)
}

impl Tools {
    /// helm is looked for only if a chart needs it.
    pub fn new(find_helm: FindHelm) -> std::io::Result<Self> {
        let (helm, fetched) = Default::default();
        Ok(Self {
            allows_commands: false,
            is_offline: false,
            cache: None,
            find_helm,
            helm,
            scratch: Folder::new()?,
            fetched,
        })
    }

    pub(crate) fn helm(&self) -> Result<&Helm> {
        self.helm.get_or_init(|| (self.find_helm)().map_err(unknown)).as_ref().map_err(Clone::clone)
    }

    /// A private folder with copies of these files.
    pub(super) fn stage<'a>(&self, files: impl IntoIterator<Item = &'a Place>) -> Result<Stage> {
        let stage = Stage(tempfile::tempdir_in(self.scratch.path().canonicalize()?)?);
        std::fs::create_dir_all(stage.top())?;
        files.into_iter().try_for_each(|file| file.copy_to(&stage.top()))?;
        Ok(stage)
    }
}

/// Empty folders above the copies, so that a path with no more `..` than this finds nothing else.
pub(super) const STAGE_DEPTH: usize = 4;

pub(super) struct Stage(TempDir);

impl Stage {
    /// Stands for the top of the repository.
    pub fn top(&self) -> PathBuf {
        self.0.path().join("_/".repeat(STAGE_DEPTH)).join("repository")
    }

    /// A place for what is no part of the repository.
    pub fn beside(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// A program's complaint, with paths as the repository has them.
    pub fn retold(&self, said: &str) -> String {
        let top = self.top().display().to_string();
        let said = said.replace(&format!("{top}/"), "").replace(&top, ".");
        said.trim()
            .trim_start_matches("Error: ")
            .trim_start_matches("error: ")
            .lines()
            .take(6)
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn helm_failure(&self, error: HelmError) -> Failure {
        match error {
            HelmError::Failed(said) => broken(format!("helm: {}", self.retold(&said))),
            other => unknown(other.to_string()),
        }
    }

    /// What it prints.
    pub fn run(&self, name: &str, command: &mut Command) -> Result<Vec<u8>> {
        let output = process::run(command, b"", &deadline()).map_err(|error| unknown(error.to_string()))?;
        let complaint: Vec<_> = output.stderr.lines().filter(|line| !line.starts_with("# Warning")).collect();
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(broken(format!("{name}: {}", self.retold(&complaint.join("\n")))))
        }
    }
}

pub(super) fn on_path(program: &str) -> Option<PathBuf> {
    let folders = std::env::split_paths(&std::env::var_os("PATH")?).collect::<Vec<_>>();
    folders
        .into_iter()
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(program))
        .find(|file| file.is_file())
}
