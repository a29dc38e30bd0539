//! What Argo CD renders for an Application.

use std::sync::LazyLock;

use objects::apply::json::{entries, items, text};
use objects::{ObjectKey, redact};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::context::Context;
use crate::failure::{Result, broken, unknown};
use crate::recipe::{Chart, Helm, Job, Kustomize, Recipe, Remote, Values};
use crate::render::kustomization;
use crate::repo::Place;
use crate::values::{given, glob_matches, hidden, overlay, spelt, words, yaml};

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(?:\$|\{(\w+)\}|(\w+))").expect("it is fixed"));

pub fn sources(application: &Value) -> &[Value] {
    match items(&application["spec"]["sources"]) {
        [] => application["spec"].get("source").map_or(&[], std::slice::from_ref),
        several => several,
    }
}

pub fn recipe(context: &Context<'_>, application: &Value) -> Result<Recipe> {
    if sources(application).is_empty() {
        return Err(if application["spec"]["sourceHydrator"].is_object() {
            unknown("it uses the source hydrator")
        } else {
            broken("it has no source")
        });
    }
    let mut recipe = Recipe::default();
    for source in sources(application) {
        let is_only_named =
            given(&source["ref"]).is_some() && given(&source["path"]).is_none() && given(&source["chart"]).is_none();
        if !is_only_named {
            recipe.jobs.push(Source { context, application, fields: source.clone() }.job()?);
        }
    }
    Ok(recipe)
}

struct Source<'a> {
    context: &'a Context<'a>,
    application: &'a Value,
    fields: Value,
}

impl Source<'_> {
    fn job(mut self) -> Result<Job> {
        let (url, revision) = (spelt(&self.fields["repoURL"]), spelt(&self.fields["targetRevision"]));
        if self.fields["plugin"].is_object() {
            return Err(unknown(format!(
                "it is rendered by the plugin {}",
                given(&self.fields["plugin"]["name"]).unwrap_or("that Argo CD picks")
            )));
        }
        if given(&self.fields["chart"]).is_some() || url.starts_with("oci://") {
            let remote = given(&self.fields["chart"])
                .map_or_else(|| Remote::new("", &url, &revision), |name| Remote::new(&url, name, &revision));
            return self.helm(Chart::Remote(remote), None);
        }
        let path = text(&self.fields["path"]).to_owned();
        let folder = self.context.repo.resolve(&url, &revision, &path, self.context.side)?.join(&path)?.or_missing()?;
        for name in
            [".argocd-source.yaml".to_owned(), format!(".argocd-source-{}.yaml", ObjectKey::of(self.application).name)]
        {
            if let Some(file) = folder.file(&name) {
                overlay(
                    &mut self.fields,
                    &Some(yaml(file.original(), &file.read()?)?).filter(Value::is_object).unwrap_or(json!({})),
                );
            }
        }
        let has = |block: &str| self.fields[block].is_object();
        let is_stated = has("helm") || has("kustomize") || has("directory");
        if has("kustomize") || (!is_stated && kustomization::file_in(&folder).is_some()) {
            Ok(Job::Kustomize(Kustomize::of(folder, None, &self.kustomize_edits())?))
        } else if has("helm") || (!is_stated && folder.file("Chart.yaml").is_some()) {
            self.helm(Chart::local(folder.clone())?, Some(&folder))
        } else {
            self.directory(&folder)
        }
    }

    /// With Argo CD's build environment filled in.
    fn expanded(&self, written: &str) -> String {
        let value = |found: &Captures<'_>| match found.get(1).or(found.get(2)).map(|name| name.as_str()) {
            None => "$".to_owned(),
            Some("ARGOCD_APP_NAME") => spelt(&self.application["metadata"]["name"]),
            Some("ARGOCD_APP_NAMESPACE") => spelt(&self.application["spec"]["destination"]["namespace"]),
            Some("ARGOCD_APP_PROJECT_NAME") => spelt(&self.application["spec"]["project"]),
            Some("ARGOCD_APP_SOURCE_PATH") => spelt(&self.fields["path"]),
            Some("ARGOCD_APP_SOURCE_REPO_URL") => spelt(&self.fields["repoURL"]),
            Some("ARGOCD_APP_SOURCE_TARGET_REVISION") => spelt(&self.fields["targetRevision"]),
            // The merge's commit does not exist yet.
            Some(name) if name.starts_with("ARGOCD_APP_REVISION") => hidden(name),
            Some(_) => String::new(),
        };
        VARIABLE.replace_all(written, value).into_owned()
    }

    /// `None` for a file of a remote chart's own.
    fn place(&self, written: &str, folder: Option<&Place>) -> Result<Option<Place>> {
        let (first, rest) = written.split_once('/').unwrap_or((written, ""));
        let named = sources(self.application)
            .iter()
            .find(|source| first.strip_prefix('$').is_some_and(|name| source["ref"] == name));
        if let Some(source) = named {
            let (url, path) = (text(&source["repoURL"]), self.expanded(rest));
            return self
                .context
                .repo
                .resolve(url, &spelt(&source["targetRevision"]), &path, self.context.side)?
                .join(&path)
                .map(Some);
        }
        if written.contains("://") {
            return Err(unknown("it takes values from a URL"));
        }
        let path = self.expanded(written);
        folder
            .map(|folder| {
                path.strip_prefix('/').map_or_else(|| folder.join(&path), |from_top| folder.top().join(from_top))
            })
            .transpose()
    }

    fn helm(&self, chart: Chart, folder: Option<&Place>) -> Result<Job> {
        let helm = &self.fields["helm"];
        let mut values = Vec::new();
        for written in words(&helm["valueFiles"]) {
            let Some(place) = self.place(written, folder)? else {
                if written != "values.yaml" {
                    return Err(unknown(format!("it takes {written} from inside a remote chart")));
                }
                continue;
            };
            let is_pattern = !place.is_file() && place.path.contains(['*', '?', '[']);
            let mut files =
                if is_pattern { place.top().files() } else { Vec::from_iter(place.is_file().then(|| place.clone())) };
            files.retain(|file| !is_pattern || glob_matches(&place.path, &file.path, false));
            if files.is_empty() && helm["ignoreMissingValueFiles"] != true {
                return Err(broken(format!("{}: no such values file", place.original())));
            }
            values.extend(files.into_iter().map(Values::File));
        }
        let inline = if helm["valuesObject"].is_object() { &helm["valuesObject"] } else { &helm["values"] };
        values.extend((!inline.is_null()).then(|| Values::Text(spelt(inline))));
        let mut flags = Vec::new();
        for parameter in items(&helm["parameters"]) {
            let value = self.expanded(&spelt(&parameter["value"]));
            let value = if value.starts_with('{') && value.ends_with('}') {
                value
            } else {
                value.replace("\\,", ",").replace(',', "\\,")
            };
            flags.push(format!(
                "--set{}={}={value}",
                if parameter["forceString"] == true { "-string" } else { "" },
                text(&parameter["name"])
            ));
        }
        flags.extend(given(&helm["kubeVersion"]).map(|version| format!("--kube-version={version}")));
        flags.extend(words(&helm["apiVersions"]).map(|version| format!("--api-versions={version}")));
        flags.extend((helm["skipCrds"] == true).then(|| "--include-crds=false".to_owned()));
        flags.extend((helm["skipSchemaValidation"] == true).then(|| "--skip-schema-validation".to_owned()));
        let mut set_files = Vec::new();
        for parameter in items(&helm["fileParameters"]) {
            let file = self
                .place(text(&parameter["path"]), folder)?
                .ok_or_else(|| unknown("it sets a value from a file inside a remote chart"))?;
            set_files.push((spelt(&parameter["name"]), file));
        }
        if objects::apply::json::scalars(helm)
            .iter()
            .filter_map(|field| field.get(helm)?.as_str())
            .any(redact::is_hashed)
        {
            return Err(unknown(
                "its values are in the cluster alone, and a snapshot hides them; ask the live cluster",
            ));
        }
        let release = given(&helm["releaseName"]).unwrap_or(text(&self.application["metadata"]["name"])).to_owned();
        let namespace = given(&helm["namespace"]).or(given(&self.application["spec"]["destination"]["namespace"]));
        let namespace = namespace.unwrap_or("default").to_owned();
        Ok(Job::Helm(Box::new(Helm { chart, release, namespace, values, flags, set_files, is_release: false })))
    }

    fn kustomize_edits(&self) -> Value {
        let given = &self.fields["kustomize"];
        let mut edits = json!({});
        for key in ["namePrefix", "nameSuffix", "namespace", "patches", "components", "commonAnnotations"] {
            edits[key] = given[key].clone();
        }
        if given["commonLabels"].is_object() {
            let pairs =
                entries(&given["commonLabels"]).map(|(key, value)| (key.clone(), self.expanded(text(value)).into()));
            let pairs = Value::Object(pairs.collect());
            match given["labelWithoutSelector"] == true {
                true => {
                    edits["labels"] =
                        json!([{"pairs": pairs, "includeTemplates": given["labelIncludeTemplates"] == true}])
                }
                false => edits["commonLabels"] = pairs,
            }
        }
        if given["images"].is_array() {
            edits["images"] = words(&given["images"]).map(|written| image(&self.expanded(written))).collect();
        }
        if given["replicas"].is_array() {
            let count =
                |entry: &Value| json!({"name": entry["name"], "count": spelt(&entry["count"]).parse::<u32>().ok()});
            edits["replicas"] = items(&given["replicas"]).iter().map(count).collect();
        }
        edits
    }

    fn directory(&self, folder: &Place) -> Result<Job> {
        let settings = &self.fields["directory"];
        let mut files = folder.files();
        files.retain(|file| {
            let path = file.below(folder);
            let matches = |key: &str| given(&settings[key]).map(|pattern| glob_matches(pattern, path, true));
            (file.is_yaml() || path.ends_with(".json") || path.ends_with(".jsonnet"))
                && (settings["recurse"] == true || !path.contains('/'))
                && matches("exclude") != Some(true)
                && matches("include") != Some(false)
        });
        if let Some(file) = files.iter().find(|file| file.path.ends_with(".jsonnet")) {
            return Err(unknown(format!("{} is jsonnet, which is not rendered", file.original())));
        }
        // Argo CD passes over a file that does not look like a manifest.
        files.retain(|file| {
            let written = file.text();
            let looks_like_one = ["apiVersion", "kind", "metadata"].iter().all(|word| written.contains(word));
            (looks_like_one || file.read().is_err()) && !written.contains("+argocd:skip-file-rendering")
        });
        Ok(Job::Manifests(files))
    }
}

/// Reads `[NAME=]IMAGE[:TAG][@DIGEST]`.
fn image(written: &str) -> Value {
    let (name, new) = written.split_once('=').map_or((None, written), |(name, new)| (Some(name), new));
    let (new, digest) = new.split_once('@').map_or((new, None), |(new, digest)| (new, Some(digest)));
    let (new, tag) =
        new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or((new, None), |(new, tag)| (new, Some(tag)));
    json!({"name": name.unwrap_or(new), "newName": name.map(|_| new), "newTag": tag, "digest": digest})
}
