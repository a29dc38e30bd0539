//! What Flux renders for a HelmRelease.

use objects::ObjectKey;
use objects::apply::json::{items, text};
use serde_json::{Value, json};

use super::context::Context;
use super::flux_source;
use super::kind::{AppKind, release_name};
use super::kustomization::common_metadata;
use crate::cluster::Presence;
use crate::failure::{Failure, Result, broken, unknown};
use crate::recipe::{Chart, Helm, Job, Recipe, Remote, Values};
use crate::values::{HIDDEN, given, overlay, set_path, spelt, words, yaml};

pub fn recipe(context: &Context<'_>, object: &Value) -> Result<Recipe> {
    let spec = &object["spec"];
    let mut recipe = Recipe { metadata: common_metadata(object), ..Recipe::default() };
    let (chart, mut values) = chart(context, object)?;
    values.push(Values::Text(self::values(context, object, &mut recipe)?.to_string()));
    let skips_schema = ["install", "upgrade"].iter().any(|action| spec[action]["disableSchemaValidation"] == true);
    recipe.jobs.push(Job::Helm(Box::new(Helm {
        chart,
        release: release_name(object),
        namespace: AppKind::HelmRelease.namespace(object).to_owned(),
        values,
        flags: Vec::from_iter(skips_schema.then(|| "--skip-schema-validation".to_owned())),
        set_files: Vec::new(),
        is_release: true,
    })));
    recipe.post_renderers =
        items(&spec["postRenderers"]).iter().map(|renderer| renderer["kustomize"].clone()).collect();
    Ok(recipe)
}

fn source(context: &Context<'_>, key: &ObjectKey) -> Result<Value> {
    let missing = || {
        if context.can_wait {
            Failure::Waits(*key)
        } else {
            unknown(format!("its chart comes from {key}, which was not found"))
        }
    };
    context.source(key).ok_or_else(missing)
}

/// With the values files that Flux packs into it.
fn chart(context: &Context<'_>, object: &Value) -> Result<(Chart, Vec<Values>)> {
    let reference = &object["spec"]["chartRef"];
    let key = flux_source::key(reference, object);
    let (spec, holder) = match text(&reference["kind"]) {
        "" => (object["spec"]["chart"]["spec"].clone(), object.clone()),
        "HelmChart" => source(context, &key).map(|chart| (chart["spec"].clone(), chart))?,
        "OCIRepository" => {
            let spec = source(context, &key)?["spec"].take();
            let address = given(&spec["ref"]["digest"])
                .map_or_else(|| spelt(&spec["url"]), |digest| format!("{}@{digest}", text(&spec["url"])));
            let version = ["semver", "tag"].iter().map(|by| spelt(&spec["ref"][by])).find(|one| !one.is_empty());
            return Ok((Chart::Remote(Remote::new("", &address, &version.unwrap_or_default())), Vec::new()));
        }
        _ => return Ok((Chart::local(flux_source::top(context, &key, "")?)?, Vec::new())),
    };
    let (key, name) = (flux_source::key(&spec["sourceRef"], &holder), text(&spec["chart"]));
    if key.kind == "HelmRepository" {
        if words(&spec["valuesFiles"]).any(|file| file != "values.yaml") {
            return Err(unknown("it takes values files from inside a remote chart"));
        }
        let version = Some(spelt(&spec["version"])).filter(|version| version != "*").unwrap_or_default();
        return Ok((
            Chart::Remote(Remote::new(text(&source(context, &key)?["spec"]["url"]), name, &version)),
            Vec::new(),
        ));
    }
    let path = name.trim_start_matches('/');
    let top = flux_source::top(context, &key, path)?;
    let mut files =
        words(&spec["valuesFiles"]).map(|file| top.join(file.trim_start_matches('/'))).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.is_file() || spec["ignoreMissingValuesFiles"] != true);
    Ok((Chart::local(top.join(path)?)?, files.into_iter().map(Values::File).collect()))
}

fn values(context: &Context<'_>, object: &Value, recipe: &mut Recipe) -> Result<Value> {
    let mut all = json!({});
    let mut targets = Vec::new();
    for reference in items(&object["spec"]["valuesFrom"]) {
        let key =
            ObjectKey::new(text(&reference["kind"]), text(&object["metadata"]["namespace"]), text(&reference["name"]));
        let name = given(&reference["valuesKey"]).unwrap_or("values.yaml");
        let (target, is_optional) = (given(&reference["targetPath"]), reference["optional"] == true);
        let written = match context.data(&key)? {
            Presence::There(data) if data[name].is_string() => spelt(&data[name]),
            Presence::Absent if is_optional => continue,
            Presence::Absent => {
                return Err(broken(format!(
                    "it takes values from {key}, which is neither in the repository nor in the cluster"
                )));
            }
            Presence::There(_) => return Err(broken(format!("it takes values from {key}, which has no key {name}"))),
            Presence::Unread if is_optional => {
                recipe.skip(
                    format!("the values in {key}"),
                    "it is not in the repository, and was not read from a cluster",
                );
                continue;
            }
            Presence::Unread => crate::values::hidden(&format!("{key} {name}")),
        };
        match target {
            Some(path) => {
                targets.push((path, if reference["literal"] == true { written.into() } else { as_set(&written) }))
            }
            None if written.starts_with(HIDDEN) => {
                return Err(unknown(format!("it takes values from {key}, which is encrypted or was not read")));
            }
            None => overlay(
                &mut all,
                &Some(yaml(&key.to_string(), written.as_bytes())?).filter(Value::is_object).unwrap_or(json!({})),
            ),
        }
    }
    if object["spec"]["values"].is_object() {
        overlay(&mut all, &object["spec"]["values"]);
    }
    for (path, value) in targets {
        if all.pointer(&format!("/{}", path.replace('.', "/"))).is_some_and(|inline| *inline != value) {
            recipe.skip(
                format!("which value {path} gets"),
                "a targetPath and other values both set it; the targetPath is taken to win",
            );
        }
        set_path(&mut all, path, value);
    }
    Ok(all)
}

/// As helm reads the value of a `--set`.
fn as_set(written: &str) -> Value {
    let unquoted = ['"', '\''].iter().find_map(|quote| written.strip_prefix(*quote)?.strip_suffix(*quote));
    let listed =
        written.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).filter(|inside| !inside.contains('{'));
    match (unquoted, listed, written.parse::<Value>()) {
        (Some(text), ..) => text.into(),
        (_, Some(inside), _) => inside.split(',').map(as_set).collect(),
        (.., Ok(typed)) if typed.is_boolean() || typed.is_i64() || typed.is_null() => typed,
        _ => written.into(),
    }
}
