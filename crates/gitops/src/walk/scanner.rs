//! Looks in unrendered text for signs that it defines apps.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use regex::Regex;

use crate::repo::{Place, Repository};

static APPLICATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"kind"?:\s*["']?Application\b"#).expect("it is fixed"));
static OTHER_APP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"kind"?:\s*["']?ApplicationSet\b|(kustomize|helm|source)\.(toolkit|extensions)\.fluxcd\.io/v\d"#)
        .expect("it is fixed")
});

#[derive(Clone, Copy)]
pub struct Signs {
    /// An Application names its repository itself, so one that names none of ours reads no changed file.
    pub application: bool,
    pub repository: bool,
    /// An ApplicationSet or one of Flux's kinds, which other objects can alter.
    pub other_app: bool,
    /// What a chart that makes Applications is given.
    pub repo_url: bool,
}

pub struct Scanner {
    repository: Option<Regex>,
    /// Many apps share a chart.
    files: Mutex<BTreeMap<String, Signs>>,
}

impl Scanner {
    pub fn new(repo: &Repository) -> Self {
        Self { repository: repo.mention(), files: Mutex::default() }
    }

    pub fn text(&self, text: &str) -> Signs {
        Signs {
            application: APPLICATION.is_match(text),
            repository: self.repository.as_ref().is_none_or(|name| name.is_match(text)),
            other_app: OTHER_APP.is_match(text),
            repo_url: text.contains("repoURL"),
        }
    }

    pub fn file(&self, file: &Place) -> Signs {
        let files = || self.files.lock().unwrap_or_else(PoisonError::into_inner);
        let known = files().get(&file.path).copied();
        let signs = known.unwrap_or_else(|| self.text(&file.text()));
        *files().entry(file.path.clone()).or_insert(signs)
    }
}
