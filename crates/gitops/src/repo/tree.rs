//! A repository's files at one revision. Links are followed as it is read, so no path in it leads outside.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use objects::manifest;

use super::git::Git;
use crate::failure::{Result, broken};

const MOST_LINK_HOPS: usize = 8;
const MOST_LINKED_FILES: usize = 100_000;

#[derive(Debug, Clone, PartialEq, Eq)]
enum Content {
    /// As in the working tree.
    Disk(PathBuf),
    Bytes(Arc<[u8]>),
    /// Once the tree is whole, one that leads outside it or nowhere.
    Link(String),
}

#[derive(Debug, Clone)]
struct Entry {
    content: Content,
    /// Where it is edited: a link's target, or what an artifact was copied from.
    original: String,
}

#[derive(Debug, Default)]
pub struct Tree {
    files: BTreeMap<String, Entry>,
}

/// A file or a folder of a tree. Two files are equal if their paths and contents are.
#[derive(Debug, Clone)]
pub struct Place {
    tree: Arc<Tree>,
    /// From the top, which is empty.
    pub path: String,
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && self.entry().map(|entry| &entry.content) == other.entry().map(|entry| &entry.content)
    }
}

/// `None` if it leaves the top.
fn joined(folder: &str, relative: &str) -> Option<String> {
    let mut parts: Vec<_> = folder.split('/').filter(|part| !part.is_empty()).collect();
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    (!relative.starts_with('/')).then(|| parts.join("/"))
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

impl Tree {
    /// What would be committed: the tracked files, and the new ones that are not ignored.
    pub fn working(git: &Git) -> std::result::Result<Self, String> {
        let listed = git.list(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
        let read = |path: String| {
            let file = git.top.join(&path);
            let kind = fs::symlink_metadata(&file).ok()?.file_type();
            if kind.is_symlink() {
                return Some((path, Content::Link(fs::read_link(file).ok()?.display().to_string())));
            }
            kind.is_file().then_some((path, Content::Disk(file)))
        };
        Ok(Self::of(listed.into_iter().filter_map(read)))
    }

    /// Only what differs from the working tree is taken from git.
    pub fn at(git: &Git, commit: &str) -> std::result::Result<Self, String> {
        let differing = git.list(&["diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", commit, "--"])?;
        let differing: BTreeSet<_> = differing.iter().map(String::as_str).collect();
        let listed = git.list(&["ls-tree", "-r", "-z", commit])?;
        let (mut files, mut stored) = (Vec::new(), Vec::new());
        for (about, path) in listed.iter().filter_map(|line| line.split_once('\t')) {
            match about.split(' ').collect::<Vec<_>>()[..] {
                [mode, "blob", id] if mode == "120000" || differing.contains(path) => {
                    stored.push((path, mode == "120000", id))
                }
                [_, "blob", _] => files.push((path.to_owned(), Content::Disk(git.top.join(path)))),
                _ => {}
            }
        }
        let ids: Vec<_> = stored.iter().map(|(.., id)| *id).collect();
        for ((path, is_link, _), bytes) in stored.into_iter().zip(git.blobs(&ids)?) {
            let file = git.top.join(path);
            let is_alike = |about: fs::Metadata| about.is_file() && about.len() == bytes.len() as u64;
            let content = if is_link {
                Content::Link(String::from_utf8_lossy(&bytes).into_owned())
            } else if fs::symlink_metadata(&file).is_ok_and(is_alike) && fs::read(&file).is_ok_and(|now| now == bytes) {
                Content::Disk(file)
            } else {
                Content::Bytes(bytes.into())
            };
            files.push((path.to_owned(), content));
        }
        Ok(Self::of(files))
    }

    fn of(files: impl IntoIterator<Item = (String, Content)>) -> Self {
        let files = files.into_iter().filter(|(path, _)| joined("", path).as_ref() == Some(path));
        let mut tree =
            Self { files: files.map(|(path, content)| (path.clone(), Entry { content, original: path })).collect() };
        let most = tree.files.len() + MOST_LINKED_FILES;
        for _ in 0..MOST_LINK_HOPS {
            let target = |(path, entry): (&String, &Entry)| match &entry.content {
                Content::Link(target) => Some((path.clone(), joined(folder_of(&entry.original), target)?)),
                _ => None,
            };
            for (link, target) in tree.files.iter().filter_map(target).collect::<Vec<_>>() {
                let copies = tree
                    .under(&target)
                    .map(|(path, entry)| (format!("{link}{}", &path[target.len()..]), entry.clone()));
                let copies: Vec<_> = copies.collect();
                let is_loop = target.is_empty() || link.starts_with(&format!("{target}/"));
                if !copies.is_empty() && !is_loop && tree.files.len() + copies.len() <= most {
                    tree.files.remove(&link);
                    tree.files.extend(copies);
                }
            }
        }
        tree
    }

    /// A tree of copies, each under a new path.
    pub fn of_copies(copies: impl IntoIterator<Item = (String, Place)>) -> Self {
        let copy = |(path, file): (String, Place)| Some((joined("", &path)?, file.entry()?.clone()));
        Self { files: copies.into_iter().filter_map(copy).collect() }
    }

    pub fn top(self: &Arc<Self>) -> Place {
        Place { tree: Arc::clone(self), path: String::new() }
    }

    /// The file at `path`, or those in that folder.
    fn under(&self, path: &str) -> impl Iterator<Item = (&String, &Entry)> + use<'_> {
        let start = if path.is_empty() { String::new() } else { format!("{path}/") };
        let inside = self.files.range(start.clone()..).take_while(move |(other, _)| other.starts_with(&start));
        self.files.get_key_value(path).into_iter().chain(inside)
    }
}

impl Place {
    fn entry(&self) -> Option<&Entry> {
        self.tree.files.get(&self.path)
    }

    fn at(&self, path: String) -> Self {
        Self { tree: Arc::clone(&self.tree), path }
    }

    pub fn join(&self, relative: &str) -> Result<Self> {
        let path =
            joined(&self.path, relative).ok_or_else(|| broken(format!("the path {relative} leaves the repository")));
        Ok(self.at(path?))
    }

    /// The file of this name in the folder, if there is one.
    pub fn file(&self, name: &str) -> Option<Self> {
        self.join(name).ok().filter(Self::is_file)
    }

    pub fn top(&self) -> Self {
        self.tree.top()
    }

    pub fn folder(&self) -> Self {
        self.at(folder_of(&self.path).to_owned())
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// As a person finds it in the repository.
    pub fn original(&self) -> &str {
        self.entry().map_or(if self.path.is_empty() { "." } else { &self.path }, |entry| &entry.original)
    }

    /// Its path from a folder that holds it.
    pub fn below(&self, folder: &Self) -> &str {
        self.path.strip_prefix(&folder.path).unwrap_or(&self.path).trim_start_matches('/')
    }

    pub fn is_in(&self, folder: &Self) -> bool {
        folder.path.is_empty() || self.path.strip_prefix(&folder.path).is_some_and(|rest| rest.starts_with('/'))
    }

    pub fn is_file(&self) -> bool {
        self.entry().is_some()
    }

    /// Whether the tree at `top` has the same in the file where this one is edited.
    pub fn is_as_in(&self, top: &Self) -> bool {
        let theirs = top.tree.files.get(self.original());
        theirs.map(|entry| &entry.content) == self.entry().map(|entry| &entry.content)
    }

    pub fn is_dead_link(&self) -> bool {
        self.entry().is_some_and(|entry| matches!(entry.content, Content::Link(_)))
    }

    pub fn exists(&self) -> bool {
        self.tree.under(&self.path).next().is_some()
    }

    pub fn or_missing(self) -> Result<Self> {
        if self.exists() { Ok(self) } else { Err(broken(format!("{}: no such file or folder", self.original()))) }
    }

    pub fn is_yaml(&self) -> bool {
        self.path.ends_with(".yaml") || self.path.ends_with(".yml")
    }

    /// Itself, or all the files under it.
    pub fn files(&self) -> Vec<Self> {
        self.tree.under(&self.path).map(|(path, _)| self.at(path.clone())).collect()
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        match self.entry().map(|entry| &entry.content) {
            Some(Content::Disk(file)) => {
                manifest::read_bytes(file).map_err(|error| broken(format!("{}: {}", self.original(), error.cause)))
            }
            Some(Content::Bytes(bytes)) => Ok(bytes.to_vec()),
            Some(Content::Link(_)) => {
                Err(broken(format!("{} is a link that leads to nothing in the repository", self.original())))
            }
            None => Err(broken(format!("{}: no such file", self.original()))),
        }
    }

    /// Empty if it is not text.
    pub fn text(&self) -> String {
        self.read().ok().and_then(|bytes| manifest::decode("", &bytes).ok()).unwrap_or_default()
    }

    /// Writes a copy at its own path under `root`.
    pub fn copy_to(&self, root: &Path) -> Result<()> {
        fs::create_dir_all(root.join(folder_of(&self.path)))?;
        let copy = root.join(&self.path);
        fs::write(&copy, self.read()?)?;
        if let Some(Content::Disk(file)) = self.entry().map(|entry| &entry.content) {
            fs::set_permissions(copy, fs::metadata(file)?.permissions())?;
        }
        Ok(())
    }
}
