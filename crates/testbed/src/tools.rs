//! The pinned programs that tests run, installed from conda-forge on first use.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `PLIMSOLL_TOOLS` | where programs are installed; `target/tools` by default |
//! | `PLIMSOLL_KUBERNETES` | the control plane's version; [`KUBERNETES`] by default |
//! | `PLIMSOLL_MANIFESTS` | a folder of rendered public charts |
//! | `PLIMSOLL_SKIPS` | a file that gets a line for each test left out |
//! | `CI` | when `true`, a test that lacks a program fails |

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt, thread};

use anyhow::{Context, Result, bail, ensure};

/// The reference version of Kubernetes.
pub const KUBERNETES: &str = "1.34.3";
pub const SKIPS_VARIABLE: &str = "PLIMSOLL_SKIPS";
pub const MANIFESTS_VARIABLE: &str = "PLIMSOLL_MANIFESTS";
const INSTALL_DEADLINE: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    /// Its folder also holds the control plane's programs.
    Kubectl,
    Etcd,
    Helm4,
    Helm3,
    Helmfile,
    Prometheus,
    Opa,
    Actionlint,
    /// Taken from `PATH`.
    Jq,
    /// Taken from `PATH`.
    Chromium,
    /// Taken from `PATH`.
    Node,
}

impl Tool {
    pub const ALL: [Tool; 11] = [
        Tool::Kubectl,
        Tool::Etcd,
        Tool::Helm4,
        Tool::Helm3,
        Tool::Helmfile,
        Tool::Prometheus,
        Tool::Opa,
        Tool::Actionlint,
        Tool::Jq,
        Tool::Chromium,
        Tool::Node,
    ];

    /// The program's path, after installing it if need be.
    pub fn find(self) -> Result<PathBuf> {
        let pinned = |program, package, version| Ok(install(program, &[package], version)?.join(program));
        match self {
            Tool::Kubectl => Ok(kubernetes(&kubernetes_version())?.join("kubectl")),
            Tool::Etcd => pinned("etcd", "etcd", "3.4.16"),
            Tool::Helm4 => pinned("helm", "kubernetes-helm", "4.2.0"),
            Tool::Helm3 => pinned("helm", "kubernetes-helm", "3.19.0"),
            Tool::Helmfile => pinned("helmfile", "helmfile", "1.5.2"),
            Tool::Prometheus => pinned("prometheus", "prometheus", "2.34.0"),
            Tool::Opa => pinned("opa", "opa", "1.17.0"),
            Tool::Actionlint => pinned("actionlint", "actionlint", "1.7.12"),
            Tool::Chromium => ["chromium", "chromium-browser", "google-chrome"]
                .into_iter()
                .find_map(on_path)
                .context("chromium is not on PATH"),
            Tool::Jq => on_path("jq").context("jq is not on PATH"),
            Tool::Node => on_path("node").context("node is not on PATH"),
        }
    }

    /// For tests: `let Some(helm) = Tool::Helm4.or_skip() else { return };`
    pub fn or_skip(self) -> Option<PathBuf> {
        or_skip(self.find())
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Tool::Kubectl => out.write_str("kubernetes"),
            other => out.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

/// Records that the running test is left out when something it needs can't be had.
///
/// # Panics
/// In that same case under `CI=true`.
pub fn or_skip<T>(found: Result<T>) -> Option<T> {
    let why = match found {
        Ok(found) => return Some(found),
        Err(error) => format!("{error:#}").replace(['\n', '\t'], " "),
    };
    assert!(!is_ci(), "no test may be left out under CI=true: {why}");
    let binary = env::current_exe().unwrap_or_default();
    let binary = binary.file_name().unwrap_or_default().to_string_lossy();
    let suite = binary.rsplit_once('-').map_or(&*binary, |(suite, _hash)| suite);
    let line = format!("{suite}\t{}\t{why}\n", thread::current().name().unwrap_or_default());
    // Written past the test harness's capture, so that a plain `cargo test` shows it too.
    let _ = write!(std::io::stderr(), "LEFT OUT\t{line}");
    if let Some(path) = env::var_os(SKIPS_VARIABLE) {
        let file = File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(line.as_bytes())).expect("cannot record a test as left out");
    }
    None
}

/// Variables that spare the processor when many programs run at once. Go's collect less garbage and keep fewer idle
/// threads spinning, and a plimsoll that lives for a moment has no huge pages cleared for it.
pub fn frugal_environment() -> [(&'static str, String); 3] {
    let half_the_cores = thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    [("GOGC", "300".to_owned()), ("GOMAXPROCS", half_the_cores.to_string()), ("MIMALLOC_ALLOW_THP", "0".to_owned())]
}

pub fn is_ci() -> bool {
    env::var("CI").is_ok_and(|value| value == "true")
}

pub fn kubernetes_version() -> String {
    env::var("PLIMSOLL_KUBERNETES").unwrap_or_else(|_| KUBERNETES.to_owned())
}

/// The folder that holds kubectl and the control plane of this version.
pub fn kubernetes(version: &str) -> Result<PathBuf> {
    ensure!(
        version.split('.').all(|part| part.parse::<u32>().is_ok()),
        "{version:?} is not a version like {KUBERNETES}"
    );
    install("kubernetes", &["kubernetes-server", "kubernetes-client"], version)
}

/// The folder of rendered public charts, which are no part of the project. A test that reads it is marked `#[ignore]`
/// and has `public_charts` in its name; `cargo xtask test` then runs it whenever the folder is given.
///
/// # Panics
/// When it is not given.
pub fn public_charts() -> PathBuf {
    let folder = env::var_os(MANIFESTS_VARIABLE).unwrap_or_else(|| panic!("{MANIFESTS_VARIABLE} is not set"));
    workspace().join(folder)
}

/// The top of the source tree.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is two folders down")
}

/// `PATH` with the folders of these programs in front, for a child that looks them up by name.
pub fn path_with(programs: &[&Path]) -> std::ffi::OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let folders = programs.iter().filter_map(|program| program.parent()).map(Path::to_owned);
    env::join_paths(folders.chain(env::split_paths(&inherited))).expect("a folder's name holds a colon")
}

pub(crate) fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

fn install(name: &str, packages: &[&str], version: &str) -> Result<PathBuf> {
    let home = env::var_os("PLIMSOLL_TOOLS").map_or_else(|| workspace().join("target/tools"), PathBuf::from);
    let prefix = std::path::absolute(home.join(format!("{name}-{version}")))?;
    let finished = prefix.join(".installed");
    if finished.exists() {
        return Ok(prefix.join("bin"));
    }
    let Some(micromamba) = on_path("micromamba") else {
        bail!("{name} {version} is not installed, and micromamba, which installs it, is not on PATH");
    };
    fs::create_dir_all(&home).with_context(|| format!("cannot create {}", home.display()))?;
    let lock = File::create(home.join("install.lock"))?;
    lock.lock()?;
    if finished.exists() {
        return Ok(prefix.join("bin"));
    }
    if prefix.exists() {
        fs::remove_dir_all(&prefix).context("cannot remove an interrupted installation")?;
    }
    eprintln!("installing {name} {version} in {}", prefix.display());
    let log_path = home.join(format!("{name}-{version}.log"));
    let log = File::create(&log_path)?;
    let mut child = Command::new(micromamba)
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(&prefix)
        .args(packages.iter().map(|package| format!("{package}={version}")))
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()
        .context("cannot run micromamba")?;
    let started = Instant::now();
    while child.try_wait()?.is_none() {
        if started.elapsed() > INSTALL_DEADLINE {
            child.kill()?;
        }
        thread::sleep(Duration::from_millis(100));
    }
    ensure!(child.wait()?.success(), "micromamba could not install {name} {version}; see {}", log_path.display());
    File::create(finished)?;
    Ok(prefix.join("bin"))
}
