//! What `-f` names: files, folders and standard input.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::limits;
use crate::{Document, InputError};

const STDIN: &str = "<stdin>";

/// The objects in files, in the files directly in folders, and on standard input for `-`. None at all is an error.
pub fn read(paths: &[impl AsRef<Path>]) -> Result<Vec<Document>, InputError> {
    read_all(paths, false)
}

/// As [`read`], with the folders in folders.
pub fn read_recursive(paths: &[impl AsRef<Path>]) -> Result<Vec<Document>, InputError> {
    read_all(paths, true)
}

fn read_all(paths: &[impl AsRef<Path>], recursive: bool) -> Result<Vec<Document>, InputError> {
    let mut documents = Vec::new();
    for path in files(paths, recursive)? {
        documents.extend(super::parse(&name_of(&path), &read_bytes(&path)?)?);
    }
    if documents.is_empty() {
        let names: Vec<_> = paths.iter().map(|path| name_of(path.as_ref())).collect();
        return Err(InputError::new(names.join(", "), "there are no Kubernetes objects here"));
    }
    Ok(documents)
}

/// The files that `paths` stand for, in kubectl's order. From a folder, only `.yaml`, `.yml` and `.json` files.
pub fn files(paths: &[impl AsRef<Path>], recursive: bool) -> Result<Vec<PathBuf>, InputError> {
    let mut found = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let refuse = |cause: &str| Err(InputError::new(name_of(path), cause));
        let before = found.len();
        if path == "-" || !path.is_dir() {
            found.push(path.to_owned());
        } else if path.join("Chart.yaml").is_file() {
            return refuse("this is a Helm chart; give it as RELEASE CHART, or pipe in `helm template`");
        } else {
            walk(path, recursive, &mut found)?;
        }
        if found.len() == before {
            let hint = if recursive { "" } else { "; -R reads its subfolders" };
            return refuse(&format!("this folder has no .yaml, .yml or .json file{hint}"));
        }
    }
    Ok(found)
}

fn walk(folder: &Path, recursive: bool, found: &mut Vec<PathBuf>) -> Result<(), InputError> {
    let entries: Result<Vec<_>, _> = folder.read_dir().and_then(Iterator::collect);
    let mut entries = entries.map_err(|error| InputError::new(name_of(folder), error))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        // Links to folders are not followed, so a loop of them ends.
        if recursive && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            walk(&path, recursive, found)?;
        } else if path.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json") && !path.is_dir() {
            found.push(path);
        }
    }
    Ok(())
}

/// A file's bytes, or standard input's for `-`, up to the size limit.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, InputError> {
    let name = name_of(path);
    if name.starts_with("http://") || name.starts_with("https://") {
        return Err(InputError::new(name, "URLs are not read; download the file, or pipe it to `-f -`"));
    }
    let mut bytes = Vec::new();
    let mut fill = |input: &mut dyn Read| input.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes);
    let read = match path == "-" {
        true => fill(&mut std::io::stdin()),
        false => File::open(path).and_then(|mut file| fill(&mut file)),
    };
    match read {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(InputError::new(name, "no such file or folder"))
        }
        Err(error) => Err(InputError::new(name, error)),
        Ok(length) if length > limits::FILE_BYTES => Err(InputError::new(name, limits::too_large())),
        Ok(_) => Ok(bytes),
    }
}

fn name_of(path: &Path) -> String {
    if path == "-" { STDIN.to_owned() } else { path.display().to_string() }
}
