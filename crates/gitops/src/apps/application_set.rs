//! The Applications that an ApplicationSet generates.

use std::collections::BTreeSet;

use objects::api::{self, LabelSelector};
use objects::apply::json::{entries, items, map_at, remove, text};
use serde_json::{Value, json};

use super::context::{Context, secret_value};
use super::interpolate::{Style, flat};
use crate::HOME;
use crate::failure::{Result, broken, unknown};
use crate::recipe::{Job, Recipe};
use crate::repo::Place;
use crate::values::{glob_matches, overlay, spelt, yaml};

pub const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
const MOST_APPS: usize = 5000;
const MOST_NESTING: usize = 3;

pub fn recipe(context: &Context<'_>, set: &Value) -> Result<Recipe> {
    let spec = &set["spec"];
    let style = Style::of(context.tools, spec);
    let mut generators =
        Generators { context, style, namespace: text(&set["metadata"]["namespace"]), recipe: Recipe::default() };
    let mut applications = Vec::new();
    for generator in items(&spec["generators"]) {
        let mut template = spec["template"].clone();
        for own in entries(generator).map(|(_, body)| &body["template"]).filter(|own| own.is_object()) {
            overlay(&mut template, &without_blanks(own));
        }
        let all = generators.run(generator, &json!({}), 0)?;
        let whole =
            json!({"template": template, "patch": if style.is_go { &spec["templatePatch"] } else { &Value::Null }});
        for filled in style.fill(&all.iter().map(|parameters| (&whole, parameters)).collect::<Vec<_>>())? {
            let mut application = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"});
            for part in [&filled["template"], &yaml("its templatePatch", text(&filled["patch"]).as_bytes())?] {
                overlay(&mut application, Some(part).filter(|part| part.is_object()).unwrap_or(&json!({})));
            }
            let metadata = map_at(&mut application, &["metadata"]);
            metadata.insert("namespace".to_owned(), set["metadata"]["namespace"].clone());
            if spec["syncPolicy"]["preserveResourcesOnDeletion"] != true {
                metadata.entry("finalizers").or_insert(json!([FINALIZER]));
            }
            applications.push(application);
        }
    }
    let mut names = BTreeSet::new();
    if let Some(twice) = applications.iter().map(|one| text(&one["metadata"]["name"])).find(|name| !names.insert(*name))
    {
        return Err(broken(format!("it generates the Application {twice} more than once")));
    }
    Ok(Recipe { jobs: vec![Job::Given(applications)], ..generators.recipe })
}

/// A generator's template has to state some fields, and leaves those that it does not mean empty.
fn without_blanks(value: &Value) -> Value {
    let kept = entries(value).filter(|(_, field)| **field != "" && !field.is_null());
    if value.is_object() {
        Value::Object(kept.map(|(key, field)| (key.clone(), without_blanks(field))).collect())
    } else {
        value.clone()
    }
}

struct Generators<'a> {
    context: &'a Context<'a>,
    style: Style<'a>,
    namespace: &'a str,
    recipe: Recipe,
}

impl Generators<'_> {
    /// One set of parameters for each app. `outer` are those of a matrix's first generator.
    fn run(&mut self, generator: &Value, outer: &Value, depth: usize) -> Result<Vec<Value>> {
        let (kind, body) = entries(generator)
            .find(|(key, _)| *key != "selector")
            .ok_or_else(|| broken("one of its generators is empty"))?;
        let mut all = match kind.as_str() {
            _ if depth > MOST_NESTING => return Err(broken("its generators are nested too deep")),
            "list" => {
                let written = yaml("its elementsYaml", text(&body["elementsYaml"]).as_bytes())?;
                items(&body["elements"])
                    .iter()
                    .chain(items(&written))
                    .map(|element| self.style.shaped(element.clone()))
                    .collect()
            }
            "git" => self.git(body)?,
            "clusters" => self.clusters(body)?,
            "matrix" => self.matrix(body, depth)?,
            "merge" => self.merge(body, depth)?,
            other => return Err(unknown(format!("its {other} generator asks a service that is not asked here"))),
        };
        if body["values"].is_object() {
            let values = json!({"values": body["values"]});
            let known: Vec<_> = all.iter().map(|own| combined(own, outer)).collect();
            let filled = self.style.fill(&known.iter().map(|with| (&values, with)).collect::<Vec<_>>())?;
            all.iter_mut().zip(filled).for_each(|(own, values)| overlay(own, &self.style.shaped(values)));
        }
        let selector = selector(&generator["selector"])?;
        all.retain(|parameters| selector.matches(&api::view(&flat(parameters)).unwrap_or_default()));
        Ok(all)
    }

    fn git(&self, body: &Value) -> Result<Vec<Value>> {
        let patterns = || items(&body["directories"]).iter().chain(items(&body["files"]));
        let fixed = patterns()
            .next()
            .map_or("", |first| text(&first["path"]).split(['*', '?', '[']).next().unwrap_or_default());
        let hint = fixed.rsplit_once('/').map_or("", |(folder, _)| folder);
        let top =
            self.context.repo.resolve(text(&body["repoURL"]), &spelt(&body["revision"]), hint, self.context.side)?;
        let is_chosen = |list: &str, path: &str| {
            let mut matching = items(&body[list])
                .iter()
                .filter(|rule| glob_matches(text(&rule["path"]), path, list == "files"))
                .peekable();
            matching.peek().is_some() && matching.all(|rule| rule["exclude"] != true)
        };
        let files = top.files();
        let folders = files.iter().flat_map(|file| file.path.match_indices('/').map(|(at, _)| &file.path[..at]));
        let folders: BTreeSet<_> =
            folders.filter(|folder| !folder.split('/').any(|part| part.starts_with('.'))).collect();
        let chosen = folders.into_iter().filter(|folder| is_chosen("directories", folder));
        let mut all: Vec<_> = chosen.map(|folder| self.path(body, folder, None)).collect();
        for file in files.iter().filter(|file| is_chosen("files", &file.path)) {
            let content = yaml(file.original(), &file.read()?)?;
            for element in content.as_array().map_or(std::slice::from_ref(&content), Vec::as_slice) {
                let own = if element.is_object() { self.style.shaped(element.clone()) } else { json!({}) };
                all.push(combined(&own, &self.path(body, &file.folder().path, Some(file))));
            }
        }
        Ok(all)
    }

    fn path(&self, body: &Value, folder: &str, file: Option<&Place>) -> Value {
        let folder = if folder.is_empty() { "." } else { folder };
        let basename = folder.rsplit('/').next().unwrap_or_default();
        let mut path = json!({"basename": basename, "basenameNormalized": normalized(basename)});
        if let Some(file) = file {
            overlay(&mut path, &json!({"filename": file.name(), "filenameNormalized": normalized(file.name())}));
        }
        let prefix = crate::values::given(&body["pathParamPrefix"]);
        if self.style.is_go {
            overlay(&mut path, &json!({"path": folder, "segments": folder.split('/').collect::<Vec<_>>()}));
            return prefix.map_or_else(|| json!({"path": path}), |prefix| json!({prefix: {"path": path}}));
        }
        let name = prefix.map_or_else(|| "path".to_owned(), |prefix| format!("{prefix}.path"));
        let mut all = flat(&json!({&name: path}));
        all[&name] = folder.into();
        for (at, segment) in folder.split('/').enumerate() {
            all[format!("{name}[{at}]")] = segment.into();
        }
        all
    }

    fn clusters(&mut self, body: &Value) -> Result<Vec<Value>> {
        const LOCAL: &str = "https://kubernetes.default.svc";
        let (secrets, is_all) = self.context.cluster_secrets(self.namespace);
        let selector = selector(&body["selector"])?;
        if !is_all && secrets.is_empty() && !selector.is_empty() {
            return Err(unknown("its clusters generator selects among Argo CD's cluster Secrets, which were not read"));
        }
        if !is_all {
            self.recipe.skip(
                "apps for clusters that the repository does not describe",
                "Argo CD's cluster Secrets were not read",
            );
        }
        let cluster = |name: &str, server: &str, project: &str, metadata: &Value| {
            let map = |key: &str| Some(metadata[key].clone()).filter(Value::is_object).unwrap_or(json!({}));
            let metadata = json!({"labels": map("labels"), "annotations": map("annotations")});
            json!({"name": name, "nameNormalized": normalized(name), "server": server, "project": project, "metadata": metadata})
        };
        let mut all = Vec::new();
        for secret in secrets
            .iter()
            .filter(|secret| selector.matches(&api::view(&secret["metadata"]["labels"]).unwrap_or_default()))
        {
            let name = secret_value(secret, "name").unwrap_or_else(|| spelt(&secret["metadata"]["name"]));
            let server = secret_value(secret, "server").unwrap_or_else(|| name.clone());
            all.push(cluster(
                &name,
                &server,
                &secret_value(secret, "project").unwrap_or_default(),
                &secret["metadata"],
            ));
        }
        if selector.is_empty() && all.iter().all(|cluster| cluster["server"] != LOCAL) {
            all.push(cluster(HOME, LOCAL, "", &Value::Null));
        }
        let all = if body["flatList"] == true { vec![json!({"clusters": all})] } else { all };
        Ok(all.into_iter().map(|cluster| self.style.shaped(cluster)).collect())
    }

    fn matrix(&mut self, body: &Value, depth: usize) -> Result<Vec<Value>> {
        let [first, second] = items(&body["generators"]) else {
            return Err(broken("a matrix takes exactly two generators"));
        };
        // The second's `values` and template may use its own parameters, so they are filled in later.
        let mut open = second.clone();
        let kind = entries(second).map(|(key, _)| key).find(|key| *key != "selector").cloned().unwrap_or_default();
        let values = remove(&mut open, &format!("/{kind}"), "values");
        remove(&mut open, &format!("/{kind}"), "template");
        let outers = self.run(first, &json!({}), depth + 1)?;
        let seconds = self.style.fill(&outers.iter().map(|outer| (&open, outer)).collect::<Vec<_>>())?;
        let mut all = Vec::new();
        for (outer, mut second) in outers.iter().zip(seconds) {
            map_at(&mut second, &[&kind]).extend(values.clone().map(|values| ("values".to_owned(), values)));
            all.extend(self.run(&second, outer, depth + 1)?.iter().map(|inner| combined(inner, outer)));
            if all.len() > MOST_APPS {
                return Err(unknown(format!("it generates more than {MOST_APPS} apps")));
            }
        }
        Ok(all)
    }

    fn merge(&mut self, body: &Value, depth: usize) -> Result<Vec<Value>> {
        let [first, others @ ..] = items(&body["generators"]) else {
            return Err(broken("a merge takes two or more generators"));
        };
        let identity = |parameters: &Value| {
            let flat = flat(parameters);
            items(&body["mergeKeys"]).iter().map(|key| flat[text(key)].clone()).collect::<Vec<_>>()
        };
        let mut all = self.run(first, &json!({}), depth + 1)?;
        for other in others {
            for over in self.run(other, &json!({}), depth + 1)? {
                if let Some(under) = all.iter_mut().find(|under| identity(under) == identity(&over)) {
                    overlay(under, &over);
                }
            }
        }
        Ok(all)
    }
}

fn selector(written: &Value) -> Result<LabelSelector> {
    if written.is_null() {
        Ok(LabelSelector::default())
    } else {
        api::view(written).map_err(|why| broken(format!("its selector: {why}")))
    }
}

fn combined(under: &Value, over: &Value) -> Value {
    let mut all = under.clone();
    overlay(&mut all, over);
    all
}

/// As a name of Kubernetes'.
fn normalized(name: &str) -> String {
    let name = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-', "-");
    name.chars().take(253).collect::<String>().trim_matches(['-', '.']).to_owned()
}
