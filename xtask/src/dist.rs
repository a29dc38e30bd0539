//! `cargo xtask dist`: the release archive for this machine's platform.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};
use testbed::tools::workspace;

/// Each shell, and where it looks for completions under a prefix.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/plimsoll"),
    ("zsh", "share/zsh/site-functions/_plimsoll"),
    ("fish", "share/fish/vendor_completions.d/plimsoll.fish"),
];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where the archive and its checksum go [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The plimsoll to pack [default: a fresh release build]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let built = args.binary.map_or_else(build, Ok)?;
    let name = format!("plimsoll-{}-{}-{}", env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH);
    let scratch = tempfile::tempdir()?;
    lay_out(&built, &scratch.path().join(&name))?;

    let out = args.out.unwrap_or_else(|| workspace().join("target/dist"));
    fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
    let (file, mut tar) = (format!("{name}.tar.gz"), Command::new("tar"));
    // Without this, macOS adds a hidden file beside each real one.
    tar.env("COPYFILE_DISABLE", "1").arg("-czf").arg(out.join(&file)).arg("-C").arg(scratch.path()).arg(&name);
    stdout(&mut tar)?;
    let digest: String = Sha256::digest(fs::read(out.join(&file))?).iter().map(|byte| format!("{byte:02x}")).collect();
    fs::write(out.join(format!("{file}.sha256")), format!("{digest}  {file}\n"))?;
    println!("{}", out.join(file).display());
    Ok(())
}

/// As under `/usr/local`, so that unpacking there installs it.
fn lay_out(built: &Path, root: &Path) -> Result<()> {
    let place = |path: &str| -> Result<PathBuf> {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        Ok(path)
    };
    let binary = place("bin/plimsoll")?;
    fs::copy(built, &binary).with_context(|| format!("cannot copy {}", built.display()))?;
    std::os::unix::fs::symlink("plimsoll", place("bin/kubectl-plimsoll")?)?;
    stdout(Command::new(root.join("bin/kubectl-plimsoll")).arg("demo").current_dir(root))?;
    for (shell, path) in COMPLETIONS {
        fs::write(place(path)?, stdout(Command::new(&binary).args(["completions", shell]))?)?;
    }
    stdout(Command::new(&binary).args(["completions", "--man"]).arg(root.join("share/man/man1")))?;
    for file in ["LICENSE", "README.md"] {
        fs::copy(workspace().join(file), place(&format!("share/doc/plimsoll/{file}"))?).context(file)?;
    }
    for folder in ["helm-plugin", "rbac"] {
        for entry in workspace().join(folder).read_dir().context(folder)? {
            let entry = entry?;
            fs::copy(entry.path(), place(&format!("share/plimsoll/{folder}/{}", entry.file_name().display()))?)?;
        }
    }
    Ok(())
}

fn build() -> Result<PathBuf> {
    let mut cargo = crate::cargo::cargo();
    cargo.args(["build", "--locked", "--release", "--package", "plimsoll"]);
    let messages = stdout(cargo.arg("--message-format=json-render-diagnostics"))?;
    let mut messages = serde_json::Deserializer::from_slice(&messages).into_iter::<Value>().flatten();
    messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).context("cargo built no program")
}

fn stdout(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", output.status);
    Ok(output.stdout)
}
