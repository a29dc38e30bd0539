//! The files that a kustomization reads. All of them must be in the repository.

use std::collections::BTreeSet;

use objects::apply::json::{entries, items, map_at};
use objects::manifest;
use serde_json::{Value, json};

use crate::failure::{Result, broken, unknown};
use crate::recipe::Kustomize;
use crate::repo::Place;
use crate::values::{overlay, yaml};

pub const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The keys, at any depth, under which kustomize and its built-in plugins take paths.
const PATH_KEYS: [&str; 17] = [
    "resources",
    "bases",
    "components",
    "crds",
    "configurations",
    "patches",
    "patchesstrategicmerge",
    "path",
    "paths",
    "files",
    "envs",
    "env",
    "charthome",
    "confighome",
    "valuesfile",
    "additionalvaluesfiles",
    "targetfilepath",
];
const PLUGIN_KEYS: [&str; 3] = ["generators", "transformers", "validators"];
/// These hold users' own keys and values, and no path.
const FREE_KEYS: [&str; 14] = [
    "metadata",
    "commonlabels",
    "commonannotations",
    "labels",
    "annotations",
    "options",
    "generatoroptions",
    "valuesinline",
    "fieldspecs",
    "fieldspec",
    "namereference",
    "varreference",
    "images",
    "replicas",
];
const MOST_DEPTH: usize = 50;

pub fn file_in(folder: &Place) -> Option<Place> {
    NAMES.iter().find_map(|name| folder.file(name))
}

pub fn read(folder: &Place) -> Result<Value> {
    let file = file_in(folder).ok_or_else(|| broken(format!("{} has no kustomization.yaml", folder.original())))?;
    Ok(yaml(file.original(), &file.read()?)?)
}

/// Changes a kustomization as Argo CD and Flux do before they build it.
pub fn edit(kustomization: &mut Value, edits: &Value) {
    for (key, value) in entries(edits).filter(|(_, value)| !value.is_null() && **value != "") {
        let held = map_at(kustomization, &[]).entry(key).or_insert(Value::Null);
        let Value::Array(added) = value else {
            overlay(held, value);
            continue;
        };
        let mut list = items(held).to_vec();
        for item in added {
            let is_named = ["images", "replicas"].contains(&key.as_str());
            match list.iter_mut().find(|other| is_named && other["name"] == item["name"]) {
                Some(other) => overlay(other, item),
                None => list.push(item.clone()),
            }
        }
        *held = list.into();
    }
}

impl Kustomize {
    /// `generated` stands in for a kustomization that the folder lacks.
    pub fn of(folder: Place, generated: Option<Value>, edits: &Value) -> Result<Self> {
        let is_generated = generated.is_some();
        let own = generated.map_or_else(|| read(&folder), Ok)?;
        let mut edited = own.clone();
        edit(&mut edited, edits);
        let files = Vec::from_iter(file_in(&folder));
        let job = Self {
            folder: folder.clone(),
            edited: None,
            files,
            is_unrestricted: false,
            uses_helm: false,
            is_remote: false,
        };
        let mut reader = Reader { job, seen: BTreeSet::from([folder.path.clone()]), builds_plugins: false, depth: 0 };
        reader.fields(&folder, &edited, "")?;
        // Such a build can put any path into a plugin's settings, and only the restriction would stop it.
        if reader.builds_plugins && reader.job.is_unrestricted {
            return Err(unknown("it builds its plugins' settings from a folder, and also reads files outside its own"));
        }
        Ok(Self { edited: (is_generated || edited != own).then_some(edited), ..reader.job })
    }

    pub fn listing(resources: Vec<String>) -> Value {
        json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources})
    }
}

struct Reader {
    job: Kustomize,
    seen: BTreeSet<String>,
    builds_plugins: bool,
    depth: usize,
}

impl Reader {
    fn fields(&mut self, folder: &Place, value: &Value, key: &str) -> Result<()> {
        for item in items(value) {
            self.fields(folder, item, key)?;
        }
        for (key, field) in entries(value) {
            // Go takes a key in any case, and folds some letters beyond ASCII too.
            let key = key.to_uppercase().to_lowercase();
            if key == "helmcharts" || key == "helmchartinflationgenerator" || *field == "HelmChartInflationGenerator" {
                self.job.uses_helm = true;
                self.job.files.extend(folder.join("charts")?.files());
            }
            if !FREE_KEYS.contains(&key.as_str()) {
                self.fields(folder, field, &key)?;
            }
        }
        match value.as_str() {
            Some(text) if PLUGIN_KEYS.contains(&key) => self.plugin(folder, text),
            Some(text) if PATH_KEYS.contains(&key) && !is_inline(text) => {
                let path = if key == "files" { text.split_once('=').map_or(text, |(_, path)| path) } else { text };
                self.path(folder, path, key)
            }
            _ => Ok(()),
        }
    }

    fn plugin(&mut self, folder: &Place, text: &str) -> Result<()> {
        let settings = if is_inline(text) {
            text.as_bytes().to_vec()
        } else {
            self.path(folder, text, "resources")?;
            let file = folder.file(text);
            self.builds_plugins |= file.is_none();
            file.map(|file| file.read()).transpose()?.unwrap_or_default()
        };
        for plugin in manifest::parse_values(text, &settings)? {
            if plugin["apiVersion"] != "builtin" {
                return Err(unknown(format!(
                    "it uses the kustomize plugin {}",
                    plugin["kind"].as_str().unwrap_or_default()
                )));
            }
            self.deeper(|reader| reader.fields(folder, &plugin, ""))?;
        }
        Ok(())
    }

    fn path(&mut self, folder: &Place, text: &str, key: &str) -> Result<()> {
        let place = folder.join(text)?;
        if !place.exists() {
            let is_web = ["https://", "http://", "ssh://", "git@", "git::https://", "github.com/", "github.com:"]
                .iter()
                .any(|start| text.starts_with(start));
            if text.contains("://") && !is_web {
                return Err(broken(format!("the address {text} leaves the repository")));
            }
            self.job.is_remote |= is_web;
            return Ok(());
        }
        self.job.is_unrestricted |= place.is_file() && !place.is_in(folder);
        if place.is_file() || key == "charthome" {
            self.job.files.extend(place.files());
        } else if let Some(file) = file_in(&place).filter(|_| self.seen.insert(place.path.clone())) {
            self.job.files.push(file);
            self.deeper(|reader| reader.fields(&place, &read(&place)?, ""))?;
        }
        Ok(())
    }

    fn deeper(&mut self, go: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.depth += 1;
        let result =
            if self.depth > MOST_DEPTH { Err(broken("its kustomizations are nested too deep")) } else { go(self) };
        self.depth -= 1;
        result
    }
}

/// A patch or a plugin's settings, written in place of a path.
fn is_inline(text: &str) -> bool {
    (text.contains('\n') || text.starts_with('{'))
        && yaml("", text.as_bytes()).is_ok_and(|value| value.is_object() || value.is_array())
}
