//! Carries a recipe out, with the user's helm, kustomize and helmfile.

pub mod charts;
pub mod go_template;
mod helm;
mod helmfile;
mod helmfile_guard;
pub mod kustomization;
mod kustomize;
mod rendering;
mod tools;
mod variables;

use base64::Engine;
use live::helm::Capabilities;
use objects::apply::json::{entries, is_marked, map_at, remove};
use objects::{Document, FieldPath, manifest};
pub use rendering::Rendering;
use serde_json::Value;
pub use tools::Tools;
use variables::Expander;
pub use variables::substitute;

use crate::failure::{Failure, Result};
use crate::recipe::{Job, Recipe};
use crate::repo::Place;
use crate::values::{hidden, spelt};

pub fn render(tools: &Tools, recipe: &Recipe, capabilities: &Capabilities, is_upgrade: bool) -> Result<Rendering> {
    let mut all = Rendering::default();
    for job in &recipe.jobs {
        let plain = |documents| Rendering { documents, ..Rendering::default() };
        let mut part = match job {
            Job::Helm(job) => helm::render(tools, job, capabilities, is_upgrade)?,
            Job::Kustomize(job) => plain(kustomize::render(tools, job)?),
            Job::Manifests(files) => {
                let parsed = files.iter().map(parse);
                plain(parsed.collect::<Result<Vec<_>>>()?.concat())
            }
            Job::Given(values) => plain(
                values.iter().map(|value| Document { value: value.clone(), source: Default::default() }).collect(),
            ),
            Job::Helmfile { file, environment, files } => helmfile::render(tools, file, environment.as_deref(), files)?,
        };
        if part.again.is_some() || all.again.is_some() {
            let again = all.again.get_or_insert_with(|| all.documents.clone());
            again.extend(part.again.take().unwrap_or_else(|| part.documents.clone()));
        }
        all.documents.append(&mut part.documents);
        all.crds.append(&mut part.crds);
        all.templates = part.templates;
        all.not_checked = part.not_checked;
    }
    for edits in &recipe.post_renderers {
        all.documents = kustomize::post_render(tools, &all.documents, edits)?;
        all.again = all.again.map(|again| kustomize::post_render(tools, &again, edits)).transpose()?;
    }
    for document in &mut all.documents {
        if hide_encrypted(&mut document.value) {
            all.encrypted.push(document.clone());
        }
        if let Some(variables) = &recipe.variables
            && !is_marked(&document.value, "kustomize.toolkit.fluxcd.io/substitute", "disabled")
        {
            let mut expander = Expander::new(variables);
            document.value = expander.value(&document.value).map_err(|why| {
                let place = document
                    .source
                    .template()
                    .is_none()
                    .then(|| document.source.locate(&FieldPath::default()))
                    .flatten();
                Failure::Broken(format!("{}: {why}", objects::ObjectKey::of(&document.value)), place)
            })?;
            all.blanked.extend(expander.blanked.into_iter().take(1).map(|name| (document.clone(), name)));
        }
    }
    for document in all.documents.iter_mut().chain(all.again.iter_mut().flatten()) {
        for (map, added) in entries(&recipe.metadata).filter(|(_, added)| added.is_object()) {
            map_at(&mut document.value, &["metadata", map])
                .extend(entries(added).map(|(key, value)| (key.clone(), value.clone())));
        }
    }
    Ok(all)
}

fn parse(file: &Place) -> Result<Vec<Document>> {
    manifest::parse(file.original(), &file.read()?).map_err(|mut error| {
        // The advice that follows a cause is about plan's flags.
        error.cause.truncate(error.cause.find("; ").unwrap_or(usize::MAX));
        error.into()
    })
}

/// Nothing is decrypted. A value counts as changed when its ciphertext is.
pub fn hide_encrypted(object: &mut Value) -> bool {
    fn hide(value: &mut Value, encodes: bool) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|field| hide(field, encodes)),
            Value::Array(items) => items.iter_mut().for_each(|item| hide(item, encodes)),
            Value::String(text) if text.starts_with("ENC[") => {
                *text = if encodes { base64::prelude::BASE64_STANDARD.encode(hidden(text)) } else { hidden(text) };
            }
            _ => {}
        }
    }
    if spelt(&object["sops"]["mac"]).is_empty() && !(object["sops"].is_object() && object["kind"] == "Secret") {
        return false;
    }
    remove(object, "", "sops");
    let is_secret = object["kind"] == "Secret";
    map_at(object, &[]).iter_mut().for_each(|(key, value)| hide(value, is_secret && key == "data"));
    true
}
