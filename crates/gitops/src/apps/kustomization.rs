//! What Flux builds for a Kustomization.

use objects::ObjectKey;
use objects::apply::json::{entries, items, text};
use serde_json::{Value, json};

use super::context::Context;
use super::flux_source;
use crate::cluster::Presence;
use crate::failure::{Result, broken};
use crate::recipe::{Job, Kustomize, Recipe, Unset, Variables};
use crate::render::kustomization::file_in;
use crate::repo::Place;
use crate::values::spelt;

pub fn recipe(context: &Context<'_>, object: &Value) -> Result<Recipe> {
    let spec = &object["spec"];
    let (source, path) = (flux_source::key(&spec["sourceRef"], object), text(&spec["path"]).trim_start_matches('/'));
    let folder = flux_source::top(context, &source, path)?.join(path)?.or_missing()?;
    let mut edits = json!({"namespace": spec["targetNamespace"]});
    for key in ["namePrefix", "nameSuffix", "patches", "components", "images"] {
        edits[key] = spec[key].clone();
    }
    let job = if file_in(&folder).is_some() {
        Job::Kustomize(Kustomize::of(folder, None, &edits)?)
    } else {
        let resources = resources(&folder, context.source(&source).unwrap_or_default()["spec"]["ignore"].as_str());
        if resources.iter().all(Place::is_file) && entries(&edits).all(|(_, edit)| edit.is_null()) {
            Job::Manifests(resources)
        } else {
            let listing = Kustomize::listing(resources.iter().map(|place| place.below(&folder).to_owned()).collect());
            Job::Kustomize(Kustomize::of(folder, Some(listing), &edits)?)
        }
    };
    let mut recipe = Recipe { metadata: common_metadata(object), ..Recipe::of(job) };
    recipe.variables = variables(context, object, &mut recipe)?;
    Ok(recipe)
}

/// With the labels by which Flux knows a Kustomization's or a HelmRelease's objects.
pub fn common_metadata(object: &Value) -> Value {
    let key = ObjectKey::of(object);
    let common = &object["spec"]["commonMetadata"];
    let mut labels = Some(common["labels"].clone()).filter(Value::is_object).unwrap_or(json!({}));
    labels[format!("{}/name", key.group)] = key.name.as_str().into();
    labels[format!("{}/namespace", key.group)] = key.namespace.as_str().into();
    json!({"labels": labels, "annotations": common["annotations"]})
}

/// Every YAML file below, where a folder that has a kustomization stands for all that is in it.
fn resources(folder: &Place, ignore: Option<&str>) -> Vec<Place> {
    let mut found = Vec::new();
    for file in folder.files().into_iter().filter(|file| file.is_yaml() && !flux_source::is_ignored(file, ignore)) {
        let path = file.below(folder);
        let mut above = path.match_indices('/').filter_map(|(at, _)| folder.join(&path[..at]).ok());
        found.push(above.find(|inner| file_in(inner).is_some()).unwrap_or_else(|| file.clone()));
    }
    found.dedup();
    found
}

fn variables(context: &Context<'_>, object: &Value, recipe: &mut Recipe) -> Result<Option<Variables>> {
    let post_build = &object["spec"]["postBuild"];
    let unset = if context.cluster.blanks_unset_variables() { Unset::Blank } else { Unset::Fails };
    let mut variables = Variables { unset, ..Variables::default() };
    let mut layers = Vec::new();
    for reference in items(&post_build["substituteFrom"]) {
        let key =
            ObjectKey::new(text(&reference["kind"]), text(&object["metadata"]["namespace"]), text(&reference["name"]));
        match context.data(&key)? {
            Presence::There(data) => layers.push(data),
            Presence::Absent if reference["optional"] == true => {}
            Presence::Absent => {
                return Err(broken(format!(
                    "it takes variables from {key}, which is neither in the repository nor in the cluster"
                )));
            }
            Presence::Unread => {
                variables.unset = Unset::Hidden;
                recipe.skip(
                    format!("the variables in {key}"),
                    "it is not in the repository, and was not read from a cluster",
                );
            }
        }
    }
    for (name, value) in layers.iter().chain([&post_build["substitute"]]).flat_map(entries) {
        variables.values.insert(name.clone(), spelt(value).replace('\n', ""));
    }
    let runs = !variables.values.is_empty()
        || variables.unset == Unset::Hidden
        || post_build["substituteStrategy"] == "Always";
    Ok(runs.then_some(variables))
}
