//! A chart's files. They are read from helm's own archive of it, so that `.helmignore` means what it does to helm.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use objects::release::ChartFile;

use super::Upgrade;
use crate::Deadline;

/// Unpacked. helm allows itself as much.
const MOST_BYTES: u64 = 100 << 20;
const MOST_NESTED_ARCHIVES: u32 = 8;

impl Upgrade {
    /// `None` for a chart that helm renders but does not pack, or where there is no room for the archive.
    pub(super) fn files(&self, deadline: &Deadline) -> Option<Vec<ChartFile>> {
        let mut packed = self.clone();
        packed.pin_chart(deadline).ok()?;
        archived_files(Path::new(&packed.resolved_chart), "").ok()
    }
}

/// The files of a chart's archive, with their paths under `folder`.
pub fn archived_files(archive: &Path, folder: &str) -> io::Result<Vec<ChartFile>> {
    let (mut files, mut left) = (Vec::new(), MOST_BYTES);
    unpack(&mut File::open(archive)?, folder, 0, &mut left, &mut files)?;
    Ok(files)
}

fn unpack(
    archive: &mut dyn Read,
    folder: &str,
    depth: u32,
    left: &mut u64,
    files: &mut Vec<ChartFile>,
) -> io::Result<()> {
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive).take(MOST_BYTES)).entries()? {
        let mut entry = entry?;
        *left = left.checked_sub(entry.size()).ok_or(io::ErrorKind::FileTooLarge)?;
        let path = format!("{folder}{}", entry.path()?.display());
        match path.rsplit_once('/') {
            _ if !entry.header().entry_type().is_file() => {}
            Some((above, name))
                if above.ends_with("/charts") && name.ends_with(".tgz") && depth < MOST_NESTED_ARCHIVES =>
            {
                unpack(&mut entry, &format!("{above}/"), depth + 1, left, files)?;
            }
            _ => {
                let mut data = Vec::new();
                entry.read_to_end(&mut data)?;
                files.push(ChartFile { path, data });
            }
        }
    }
    Ok(())
}
