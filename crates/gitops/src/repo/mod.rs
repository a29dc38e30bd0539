//! The repository before and after the merge, and the other repositories and revisions that its apps name.

mod git;
mod tree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use git::Git;
pub use tree::{Place, Tree};

use regex::Regex;

use crate::failure::{Result, unknown};

/// In place of a URL, for the apps that plimsoll defines.
pub const OWN: &str = ".";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Base,
    Head,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Base, Self::Head];
}

pub struct Repository {
    own: Checkout,
    base: Arc<Tree>,
    /// Its URLs, as [`normal_url`] gives them.
    urls: Vec<String>,
    others: BTreeMap<String, Checkout>,
}

struct Checkout {
    git: Git,
    working: Arc<Tree>,
    /// The branches that the working tree stands for.
    branches: Vec<String>,
    revisions: Mutex<BTreeMap<String, Result<Arc<Tree>>>>,
}

/// The same for a repository's SSH and HTTPS addresses: `host/owner/name`.
fn normal_url(url: &str) -> String {
    let rest = url.trim().split_once("://").map_or(url.trim(), |(_, rest)| rest);
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let authority = authority.rsplit('@').next().unwrap_or_default();
    let host = match authority.split_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host.to_owned(),
        _ => authority.replace(':', "/"),
    };
    format!("{host}/{path}").trim_end_matches('/').trim_end_matches(".git").to_lowercase()
}

impl Checkout {
    fn open(folder: &Path) -> std::result::Result<Self, String> {
        let git = Git::open(folder)?;
        let branches = ["", "HEAD", "main", "master"].map(str::to_owned).to_vec();
        Ok(Self { working: Arc::new(Tree::working(&git)?), git, branches, revisions: Mutex::default() })
    }

    fn follows(&self, revision: &str) -> bool {
        self.branches.iter().any(|branch| branch == revision.trim_start_matches("refs/heads/"))
    }

    fn pinned(&self, revision: &str) -> Result<Place> {
        let read = || {
            let commit = self.git.commit(&format!("origin/{revision}")).or_else(|| self.git.commit(revision));
            let commit = commit.ok_or_else(|| {
                unknown(format!("it follows the revision {revision}, which this clone lacks; fetch it"))
            })?;
            Tree::at(&self.git, &commit).map(Arc::new).map_err(unknown)
        };
        let mut known = self.revisions.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(revision.to_owned()).or_insert_with(read).clone().map(|tree| tree.top())
    }
}

impl Repository {
    /// `given` pairs a URL with a checkout, which may be this one.
    pub fn open(folder: &Path, base: Option<&str>, given: &[(String, PathBuf)]) -> std::result::Result<Self, String> {
        let mut own = Checkout::open(folder)?;
        let default = own.git.default_branch();
        let commit = match (base, &default) {
            (Some(base), _) => own.git.commit(base).ok_or_else(|| format!("--base: this clone has no commit {base:?}; fetch it first"))?,
            (None, Some(branch)) => own.git.line(&["merge-base", "HEAD", branch]).map_err(|_| {
                format!("HEAD and {branch} have no commit in common here; fetch their history (fetch-depth: 0), or give --base")
            })?,
            (None, None) => return Err("no default branch was found to compare with; fetch it, or give --base REF".to_owned()),
        };
        let branches = base
            .into_iter()
            .chain(default.as_deref())
            .filter(|name| own.git.commit(&format!("refs/tags/{name}")).is_none());
        let branches: Vec<_> = branches
            .filter(|name| !commit.starts_with(name))
            .map(|name| name.trim_start_matches("origin/").to_owned())
            .collect();
        own.branches.extend(branches);
        let mut urls: Vec<_> = own.git.remotes().iter().map(|url| normal_url(url)).collect();
        let mut others = BTreeMap::new();
        for (url, folder) in given {
            match Checkout::open(folder)? {
                other if other.git.top == own.git.top => urls.push(normal_url(url)),
                other => drop(others.insert(normal_url(url), other)),
            }
        }
        Ok(Self { base: Arc::new(Tree::at(&own.git, &commit)?), own, urls, others })
    }

    pub fn folder(&self) -> &Path {
        &self.own.git.top
    }

    pub(crate) fn top(&self, side: Side) -> Place {
        if side == Side::Base { self.base.top() } else { self.own.working.top() }
    }

    /// A clone with no remote on any host cannot tell its own URL, and goes by whether it has `path`.
    pub(crate) fn is_own(&self, url: &str, path: &str) -> bool {
        let has_path =
            |side: &Side| self.top(*side).join(path.trim_start_matches('/')).is_ok_and(|place| place.exists());
        let is_nameless =
            self.urls.iter().all(|url| url.starts_with(['/', '.'])) && !self.others.contains_key(&normal_url(url));
        url == OWN || self.urls.contains(&normal_url(url)) || (is_nameless && Side::BOTH.iter().any(has_path))
    }

    /// Matches a line that names this repository or one that was given, outside a comment. `None` if it has no name.
    pub(crate) fn mention(&self) -> Option<Regex> {
        let hosted: Vec<_> = self.urls.iter().filter(|url| !url.starts_with(['/', '.'])).collect();
        hosted.first()?;
        let names = hosted.into_iter().chain(self.others.keys()).filter_map(|url| url.rsplit('/').next());
        Regex::new(&format!(r"(?im)^[^#\n]*({})", names.map(regex::escape).collect::<Vec<_>>().join("|"))).ok()
    }

    /// The top of the tree that an app takes `path` from.
    pub(crate) fn resolve(&self, url: &str, revision: &str, path: &str, side: Side) -> Result<Place> {
        if self.is_own(url, path) {
            return if self.own.follows(revision) { Ok(self.top(side)) } else { self.own.pinned(revision) };
        }
        match self.others.get(&normal_url(url)) {
            Some(other) if other.follows(revision) => Ok(other.working.top()),
            Some(other) => other.pinned(revision),
            None => Err(unknown(format!(
                "it is in another repository; give a checkout of that with --repo {}=DIR",
                normal_url(url)
            ))),
        }
    }

    /// The files that the merge adds or alters.
    pub(crate) fn changed(&self) -> Vec<Place> {
        let base = self.top(Side::Base);
        self.top(Side::Head).files().into_iter().filter(|file| base.file(&file.path).as_ref() != Some(file)).collect()
    }
}

#[test]
fn a_repository_is_known_by_any_of_its_addresses() {
    for url in [
        "https://user:word@Git.example/team/apps.git/",
        "git@git.example:team/apps",
        "git@git.example/team/apps",
        "ssh://git@git.example:2222/team/apps.git",
        "git.example/team/apps",
    ] {
        assert_eq!(normal_url(url), "git.example/team/apps");
    }
}
