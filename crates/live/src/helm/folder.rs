//! A private folder for a chart's archive or a repository's files, whose values may hold credentials.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

const PREFIX: &str = "plimsoll-chart-";
/// Made once the folder is locked. So a folder that has this and no lock has lost its run.
const INSIDE: &str = "archive";
/// Any other folder of ours is from a release that took no lock, or from a run that is just starting.
const LONGEST_RUN: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Folder {
    folder: TempDir,
    /// The kernel lets go of it however the run ends.
    _lock: File,
}

impl Folder {
    /// Also clears those that killed runs left.
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
        let lock = File::open(folder.path())?;
        if lock.lock().is_ok() {
            for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
                if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                    let _ = clear_if_abandoned(&entry.path());
                }
            }
        }
        fs::create_dir(folder.path().join(INSIDE))?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join(INSIDE)
    }
}

fn clear_if_abandoned(path: &Path) -> io::Result<()> {
    let about = fs::symlink_metadata(path)?;
    let is_ours = about.is_dir() && about.uid() == rustix::process::geteuid().as_raw();
    let is_old = about.modified()?.elapsed().is_ok_and(|age| age > LONGEST_RUN);
    if is_ours && (is_old || path.join(INSIDE).exists()) && File::open(path)?.try_lock().is_ok() {
        fs::remove_dir_all(path)?;
    }
    Ok(())
}

/// helm says nothing when it cannot write all of an archive. Writing on from where it stopped shows the cause.
pub(super) fn check_written(archive: &Path) -> io::Result<()> {
    if io::copy(&mut flate2::read::GzDecoder::new(File::open(archive)?), &mut io::sink()).is_ok() {
        return Ok(());
    }
    let mut file = File::options().append(true).open(archive)?;
    file.write_all(&vec![0; 1 << 20])?;
    file.sync_all()?;
    Err(io::Error::other("what helm wrote is not a whole chart archive"))
}
