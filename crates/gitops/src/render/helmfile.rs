//! `helmfile build`, which gives each release with its values.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::LazyLock;

use objects::Document;
use objects::apply::json::{entries, items, text};
use objects::change::NotChecked;
use regex::Regex;
use serde_json::{Value, json};

use super::helmfile_guard::{MARK, disarm};
use super::rendering::Rendering;
use super::tools::{Stage, Tools, on_path};
use crate::failure::{Result, broken, unknown};
use crate::repo::Place;
use crate::values::{given, spelt, words, yaml};

/// What runs a command, or reads the environment, a secret store or another place.
static REACHES_OUT: LazyLock<Regex> = LazyLock::new(|| {
    let functions = "exec|envExec|readFile|readDir|readDirEntries|isFile|isDir|env|requiredEnv|expandenv|getHostByName|fetchSecretValue|expandSecretRefs";
    Regex::new(&format!(r"\{{\{{(?:[^}}]*[\s(|])?-?({functions})\s|(ref\+\w+)://|(\w+)::\w+://")).expect("it is fixed")
});
/// What a release may have that changes its objects in ways that are not followed.
const NOT_FOLLOWED: [&str; 7] = [
    "secrets",
    "postRenderer",
    "jsonPatches",
    "strategicMergePatches",
    "transformers",
    "dependencies",
    "forceNamespace",
];

/// Its releases, as objects of the kind `Release`.
pub fn render(tools: &Tools, file: &Place, environment: Option<&str>, files: &[Place]) -> Result<Rendering> {
    let program = on_path("helmfile").ok_or_else(|| unknown("it needs helmfile, which is not on the path"))?;
    if !tools.allows_commands {
        files.iter().try_for_each(|other| screen(other, file))?;
    }
    let stage = tools.stage(files)?;
    if !tools.allows_commands {
        disarm(&stage, files)?;
    }
    let helm = tools.helm()?.program();
    let helm =
        if helm.components().count() == 1 { on_path(&helm.to_string_lossy()) } else { std::path::absolute(helm).ok() };
    let build = |flags: &[&str]| {
        let mut command = Command::new(&program);
        if !tools.allows_commands {
            command
                .env_clear()
                .env("PATH", std::env::var_os("PATH").unwrap_or_default())
                .env("HOME", stage.beside("home"));
            command.env("HELMFILE_DISABLE_INSECURE_FEATURES", "true").env("HELMFILE_V1MODE", "true");
        }
        // A helmfile can name its own helm and kustomize, but not over these flags.
        command
            .args(helm.iter().flat_map(|helm| ["--helm-binary".as_ref(), helm.as_os_str()]))
            .arg("--kustomize-binary=/bin/false");
        command
            .current_dir(stage.top().join(file.folder().path))
            .env("KUBECONFIG", "/dev/null")
            .env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true");
        command.arg(format!("--file=./{}", file.name())).args(environment.map(|name| format!("--environment={name}")));
        match stage.run("helmfile", command.args(["--allow-no-matching-release", "build"]).args(flags)) {
            Err(why) if why.reason().contains(&format!("{MARK} not found")) => Err(unknown(
                "it may have a prepare or cleanup hook, or include a file from elsewhere, which needs --allow-commands",
            )),
            // That complaint repeats the guard, and helmfile's own comes after it.
            Err(why) if why.reason().contains("at <tpl ") => {
                let said = why.reason();
                let own = said.rsplit_once("error calling tpl: ").map_or("a template fails", |(_, own)| own);
                let hint = if environment.is_none() { "; if it needs an environment, pass -e NAME" } else { "" };
                Err(broken(format!("helmfile: {own}{hint}")))
            }
            printed => states(&stage, file, &printed?),
        }
    };
    let written = build(&[])?;
    if let (Some(name), true) = (environment, written.is_empty()) {
        return Err(broken(format!("it has no environment {name:?}, or no release in it")));
    }
    let mut others = BTreeSet::new();
    for (folder, state) in written {
        others.extend(entries(&state["environments"]).map(|(name, _)| name.clone()).filter(|name| name != "default"));
        let environments = entries(&state["environments"]).map(|(_, environment)| environment);
        for holder in items(&state["releases"]).iter().chain(environments).chain([&state]) {
            words(&holder["values"])
                .chain(words(&holder["bases"]))
                .try_for_each(|path| inside(&stage, &folder, path).map(drop))?;
        }
    }
    let mut releases = Vec::new();
    for (folder, state) in build(&["--embed-values"])? {
        let is_enabled = |release: &&Value| {
            given(&release["condition"]).is_none_or(|flag| {
                state["renderedvalues"]
                    .pointer(&format!("/{}", flag.replace('.', "/")))
                    .is_some_and(|value| *value == true)
            })
        };
        for release in items(&state["releases"]).iter().filter(is_enabled) {
            releases
                .push(Document { value: definition(&stage, &folder, &state, release)?, source: Default::default() });
        }
    }
    let not_checked = (environment.is_none() && !others.is_empty()).then(|| NotChecked {
        check: format!("helmfile's other environments ({})", Vec::from_iter(others).join(", ")),
        reason: "this is the review of default; pass -e NAME".to_owned(),
    });
    Ok(Rendering { documents: releases, not_checked, ..Rendering::default() })
}

/// helmfile's own switch stops a template's commands. This says why a file needs more, and stops what that does not.
fn screen(file: &Place, top: &Place) -> Result<()> {
    let is_state = file.path.contains("helmfile") || file == top;
    if !is_state && !file.path.ends_with(".gotmpl") && !file.is_yaml() || file.path.contains("/templates/") {
        return Ok(());
    }
    let written = file.text();
    let is_template = is_state || file.path.ends_with(".gotmpl");
    if let Some(found) = REACHES_OUT.captures_iter(&written).find(|found| is_template || found.get(2).is_some()) {
        let word = found.iter().skip(1).flatten().next().map_or("", |word| word.as_str());
        return Err(unknown(format!("{} uses {word}, which needs --allow-commands", file.original())));
    }
    let paths = written
        .split(|c: char| c.is_whitespace() || "\"'[],".contains(c))
        .filter(|word| is_state && word.starts_with("../"));
    paths.into_iter().try_for_each(|path| file.folder().join(path).map(drop))
}

fn inside(stage: &Stage, folder: &Place, path: &str) -> Result<Place> {
    match path.strip_prefix(&format!("{}/", stage.top().display())) {
        Some(own) => folder.top().join(own),
        None => folder.join(path),
    }
}

/// One for each file, with its folder.
fn states(stage: &Stage, file: &Place, printed: &[u8]) -> Result<Vec<(Place, Value)>> {
    let printed = String::from_utf8_lossy(printed);
    let state = |part: &str| {
        let (source, body) = part.split_once('\n').unwrap_or_default();
        Ok((inside(stage, &file.folder(), source)?.folder(), yaml("helmfile's output", body.as_bytes())?))
    };
    format!("\n{printed}").split("\n---\n#  Source: ").skip(1).map(state).collect()
}

fn definition(stage: &Stage, folder: &Place, state: &Value, release: &Value) -> Result<Value> {
    let setting = |key: &str| if release[key].is_null() { &state["helmDefaults"][key] } else { &release[key] };
    let (chart, version) = (text(&release["chart"]), spelt(&release["version"]));
    let repository = chart.split_once('/').and_then(|(alias, name)| {
        Some((items(&state["repositories"]).iter().find(|repo| repo["name"] == alias)?, name))
    });
    let chart = match repository {
        Some((repo, name)) => json!({"repo": repo["url"], "name": name, "version": version}),
        None if chart.starts_with(['.', '/']) || folder.join(chart).is_ok_and(|place| place.exists()) => {
            json!({"path": inside(stage, folder, chart)?.path})
        }
        None => json!({"name": chart, "version": version}),
    };
    let mut flags = Vec::new();
    for (list, flag) in [("set", "--set"), ("setString", "--set-string")] {
        for entry in items(&release[list]) {
            let escaped = |value: &Value| spelt(value).replace(',', "\\,").replace('{', "\\{").replace('}', "\\}");
            let listed = entry["values"]
                .as_array()
                .map(|all| format!("{{{}}}", all.iter().map(escaped).collect::<Vec<_>>().join(",")));
            flags.push(format!(
                "{flag}={}={}",
                text(&entry["name"]),
                listed.unwrap_or_else(|| escaped(&entry["value"]))
            ));
        }
    }
    let sets_file =
        items(&release["set"]).iter().any(|entry| entry["file"].is_string()).then_some("a value from a file");
    let namespace = given(&release["namespace"]).or(given(&state["namespace"]));
    let name = given(&release["name"]).ok_or_else(|| broken("a release has no name"))?;
    Ok(json!({
        "apiVersion": "plimsoll.dev/v1", "kind": "Release", "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "tool": "helmfile", "chart": chart, "values": release["values"], "flags": flags, "needs": release["needs"],
            "installed": release["installed"] != false, "wait": *setting("wait") == true || *setting("atomic") == true,
            "waitForJobs": setting("waitForJobs"), "timeout": setting("timeout").as_u64().filter(|seconds| *seconds > 0),
            "createNamespace": *setting("createNamespace") != false, "force": setting("force"), "forceConflicts": setting("forceConflicts"),
            "takeOwnership": setting("takeOwnership"), "cluster": given(setting("kubeContext")),
            "skipsValidation": release["disableValidationOnInstall"] == true || release["disableValidation"] == true,
            "hasHooks": !items(&release["hooks"]).is_empty() || !items(&state["hooks"]).is_empty(),
            "notFollowed": NOT_FOLLOWED.into_iter().find(|key| !setting(key).is_null()).or(sets_file),
        },
    }))
}
