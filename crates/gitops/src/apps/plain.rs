//! plimsoll's own kinds of app: a helmfile, a release, and manifests that kubectl applies.

use objects::apply::json::{items, text};
use serde_json::Value;

use super::context::Context;
use super::kind::AppKind;
use crate::failure::{Result, unknown};
use crate::recipe::{Chart, Helm, Job, Kustomize, Recipe, Remote, Values};
use crate::render::kustomization::file_in;
use crate::repo::Place;
use crate::values::{given, spelt, words};

fn place(context: &Context<'_>, path: &Value) -> Result<Place> {
    context.top().join(text(path))?.or_missing()
}

pub fn helmfile(context: &Context<'_>, object: &Value) -> Result<Recipe> {
    let file = place(context, &object["spec"]["path"])?;
    let is_input = |other: &Place| other.is_yaml() || other.path.ends_with(".gotmpl") || other.path.ends_with(".json");
    let own: Vec<_> = file.folder().files().into_iter().filter(is_input).collect();
    let climbs = own.iter().any(|other| other.path.contains("helmfile") && other.text().contains("../"));
    let files = match (context.tools.allows_commands, climbs) {
        (true, _) => file.top().files(),
        (false, true) => file.top().files().into_iter().filter(is_input).collect(),
        (false, false) => own,
    };
    let files =
        files.into_iter().filter(|other| !other.is_dead_link() && !other.path.starts_with(".github/")).collect();
    Ok(Recipe::of(Job::Helmfile { file, environment: given(&object["spec"]["environment"]).map(str::to_owned), files }))
}

pub fn release(context: &Context<'_>, object: &Value) -> Result<Recipe> {
    let spec = &object["spec"];
    if spec["installed"] == false {
        return Ok(Recipe::default());
    }
    if let Some(what) = given(&spec["notFollowed"]) {
        return Err(unknown(format!("its helmfile gives it {what}, which is not followed")));
    }
    let chart = match spec["chart"].get("path") {
        None => Chart::Remote(Remote::new(
            text(&spec["chart"]["repo"]),
            text(&spec["chart"]["name"]),
            text(&spec["chart"]["version"]),
        )),
        Some(path) => match place(context, path)? {
            folder if folder.is_file() || folder.file("Chart.yaml").is_some() || spec["tool"] == "helm" => {
                Chart::local(folder)?
            }
            folder => {
                return Err(unknown(format!("{} is no chart, and helmfile would make one of it", folder.original())));
            }
        },
    };
    let layer = |layer: &Value| {
        Ok(if layer.is_string() { Values::File(place(context, layer)?) } else { Values::Text(layer.to_string()) })
    };
    let mut recipe = Recipe::of(Job::Helm(Box::new(Helm {
        chart,
        release: spelt(&object["metadata"]["name"]),
        namespace: AppKind::Release.namespace(object).to_owned(),
        values: items(&spec["values"]).iter().map(layer).collect::<Result<_>>()?,
        flags: words(&spec["flags"]).map(str::to_owned).collect(),
        set_files: Vec::new(),
        is_release: true,
    })));
    if spec["hasHooks"] == true {
        recipe.skip("helmfile's hooks", "what their commands do is not followed");
    }
    Ok(recipe)
}

pub fn manifests(context: &Context<'_>, object: &Value) -> Result<Recipe> {
    let place = place(context, &object["spec"]["path"])?;
    if file_in(&place).is_some() {
        return Ok(Recipe::of(Job::Kustomize(Kustomize::of(place, None, &Value::Null)?)));
    }
    let mut files = place.files();
    files.retain(|file| {
        (file.is_yaml() || file.path.ends_with(".json"))
            && (object["spec"]["recursive"] != false || !file.below(&place).contains('/'))
    });
    files.retain(|file| object["spec"]["recursive"] != false || file.text().contains("apiVersion"));
    Ok(Recipe::of(Job::Manifests(files)))
}
