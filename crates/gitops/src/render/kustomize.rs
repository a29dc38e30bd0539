//! `kustomize build`, or kubectl's.

use std::fs;
use std::path::Path;
use std::process::Command;

use objects::apply::json::{entries, items};
use objects::{Document, ObjectKey, manifest};
use serde_json::{Value, json};

use super::kustomization::{self, NAMES};
use super::tools::{Stage, Tools, on_path};
use crate::failure::{Failure, Result, broken, unknown};
use crate::recipe::Kustomize;

pub fn render(tools: &Tools, job: &Kustomize) -> Result<Vec<Document>> {
    if job.uses_helm && !tools.allows_commands {
        return Err(unknown("its kustomization runs helm with arguments of its own, which needs --allow-commands"));
    }
    if job.is_remote && tools.is_offline {
        return Err(unknown("its kustomization fetches from elsewhere, and --offline is given"));
    }
    if job.edited.as_ref().is_some_and(|edited| edited["resources"] == json!([]) && job.files.is_empty()) {
        return Ok(Vec::new());
    }
    let stage = tools.stage(&job.files)?;
    let folder = stage.top().join(&job.folder.path);
    fs::create_dir_all(&folder)?;
    if let Some(edited) = &job.edited {
        let own = kustomization::file_in(&job.folder);
        fs::write(folder.join(own.as_ref().map_or(NAMES[0], |file| file.name())), edited.to_string())?;
    }
    let mut flags = Vec::from_iter(job.is_unrestricted.then(|| "--load-restrictor=LoadRestrictionsNone".to_owned()));
    if job.uses_helm {
        flags.extend(["--enable-helm".to_owned(), format!("--helm-command={}", tools.helm()?.program().display())]);
    }
    build(&stage, &folder, &flags, job.folder.original()).map_err(|failure| match failure {
        // It may be the network.
        Failure::Broken(why, _) if job.is_remote || job.uses_helm => Failure::Unknown(why),
        Failure::Broken(why, _) => {
            let mut unreadable = job.files.iter().filter(|file| file.is_yaml() && why.contains(file.name()));
            let fault = unreadable.find_map(|file| manifest::parse_values(file.original(), &file.read().ok()?).err());
            fault.map_or(Failure::Broken(why, None), Failure::from)
        }
        other => other,
    })
}

/// Runs a HelmRelease's patches and images over its objects. They keep their sources.
pub fn post_render(tools: &Tools, documents: &[Document], edits: &Value) -> Result<Vec<Document>> {
    if documents.is_empty() {
        return Ok(Vec::new());
    }
    let stage = tools.stage([])?;
    let objects: String =
        documents.iter().map(|document| format!("---\n{}", manifest::to_yaml(&document.value))).collect();
    fs::write(stage.top().join("objects.yaml"), objects)?;
    let inline = |patch: &Value| {
        Value::Object(
            entries(patch)
                .filter(|(key, _)| ["patch", "target"].contains(&key.as_str()))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
        )
    };
    let mut listing = Kustomize::listing(vec!["objects.yaml".to_owned()]);
    kustomization::edit(
        &mut listing,
        &json!({"patches": Value::from_iter(items(&edits["patches"]).iter().map(inline)), "images": edits["images"]}),
    );
    fs::write(stage.top().join(NAMES[0]), listing.to_string())?;
    let mut built = build(&stage, &stage.top(), &[], "the post-renderer")?;
    for document in &mut built {
        let original =
            documents.iter().find(|original| ObjectKey::of(&original.value) == ObjectKey::of(&document.value));
        document.source = original.map_or(&document.source, |original| &original.source).clone();
    }
    Ok(built)
}

fn build(stage: &Stage, folder: &Path, flags: &[String], name: &str) -> Result<Vec<Document>> {
    let found =
        on_path("kustomize").map(|program| (program, "build")).or_else(|| Some((on_path("kubectl")?, "kustomize")));
    let (program, verb) = found.ok_or_else(|| unknown("it needs kustomize or kubectl, and neither is on the path"))?;
    let printed = stage.run("kustomize", Command::new(program).arg(verb).args(flags).arg(folder))?;
    manifest::parse(&format!("{name} (kustomized)"), &printed).map_err(|error| broken(error.to_string()))
}
