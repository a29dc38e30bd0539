//! Get, list, create, replace, patch and delete.

use http::Method;
use objects::ObjectKey;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{ApiError, Client, Request, Resource};

const PAGE_ITEMS: &str = "500";
const JSON: &str = "application/json";
/// How often a list may start again after its continue token expired.
const RESTARTS: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Write {
    Real,
    /// The server runs validation and admission, and stores nothing.
    DryRun,
}

#[derive(Debug, Clone, Copy)]
pub enum Patch<'a> {
    /// Add `metadata.resourceVersion` to make it fail when the object has changed.
    Merge(&'a Value),
    Strategic(&'a Value),
    Json(&'a Value),
    /// Server-side apply, at the object's own `apiVersion`.
    Apply {
        object: &'a Value,
        manager: &'a str,
        force: bool,
    },
}

#[derive(Debug)]
pub struct Page {
    /// Those of a built-in kind have no `apiVersion` or `kind`.
    pub items: Vec<Box<RawValue>>,
    pub remaining: Option<u64>,
    /// The list began again with this page, so items may repeat.
    pub restarted: bool,
}

#[derive(Deserialize)]
struct Listed {
    metadata: ListMeta,
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMeta {
    r#continue: String,
    remaining_item_count: Option<u64>,
}

impl Client {
    /// `None` when the object does not exist, or its kind is not served.
    pub fn get(&self, key: &ObjectKey) -> Result<Option<Value>, ApiError> {
        let Some(resource) = self.resource(&key.qualified_kind())? else { return Ok(None) };
        match self.json(&Request::get(resource.object_path(&key.namespace, &key.name))) {
            Err(ApiError::NotFound(status)) if !status.body.is_null() => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Every match, with `apiVersion` and `kind`. An empty namespace or label selector matches everything.
    pub fn list(&self, kind: &str, namespace: &str, labels: &str) -> Result<Vec<Value>, ApiError> {
        self.list_where(kind, namespace, labels, "")
    }

    /// Like [`Client::list`], with a field selector too.
    pub fn list_where(&self, kind: &str, namespace: &str, labels: &str, fields: &str) -> Result<Vec<Value>, ApiError> {
        let Some(resource) = self.resource(kind)? else { return Ok(Vec::new()) };
        let request =
            Request::get(resource.path(namespace)).query("labelSelector", labels).query("fieldSelector", fields);
        let mut objects = Vec::new();
        for page in self.pages(&request) {
            let page = page?;
            if page.restarted {
                objects.clear();
            }
            for item in page.items {
                objects.push(resource.typed(&item)?);
            }
        }
        Ok(objects)
    }

    /// Reads a list page by page. When a continue token expires it goes on from where the server says it can, and
    /// otherwise from the start.
    pub fn pages<'a>(&'a self, list: &'a Request) -> impl Iterator<Item = Result<Page, ApiError>> + 'a {
        let (mut next, mut restarts) = (Some(String::new()), 0);
        std::iter::from_fn(move || {
            let (mut token, mut restarted) = (next.take()?, false);
            let body = loop {
                match self.send(&list.clone().query("limit", PAGE_ITEMS).query("continue", &token)) {
                    Err(ApiError::Expired(status)) if !token.is_empty() && restarts < RESTARTS => {
                        status.body["metadata"]["continue"].as_str().unwrap_or_default().clone_into(&mut token);
                        (restarted, restarts) = (token.is_empty(), restarts + 1);
                    }
                    answer => break answer,
                }
            };
            Some(body.and_then(|body| {
                let Listed { metadata, items } =
                    serde_json::from_slice(&body).map_err(|error| ApiError::malformed(&list.path, &error))?;
                if !token.is_empty() && metadata.r#continue == token {
                    return Err(ApiError::Malformed { path: list.path.clone(), cause: "its pages never end".into() });
                }
                next = Some(metadata.r#continue).filter(|token| !token.is_empty());
                Ok(Page { items: items.unwrap_or_default(), remaining: metadata.remaining_item_count, restarted })
            }))
        })
    }

    pub fn create(&self, object: &Value, write: Write) -> Result<Value, ApiError> {
        let path = self.resource_of(object)?.path(&ObjectKey::of(object).namespace);
        self.write(Request::new(Method::POST, path).body(JSON, object), write)
    }

    /// Fails with a conflict when the object's `resourceVersion` is not the stored one.
    pub fn replace(&self, object: &Value, write: Write) -> Result<Value, ApiError> {
        let key = ObjectKey::of(object);
        let path = self.resource_of(object)?.object_path(&key.namespace, &key.name);
        self.write(Request::new(Method::PUT, path).body(JSON, object), write)
    }

    pub fn patch(&self, key: &ObjectKey, patch: Patch<'_>, write: Write) -> Result<Value, ApiError> {
        let to = |resource: Resource| Request::new(Method::PATCH, resource.object_path(&key.namespace, &key.name));
        let request = match patch {
            Patch::Merge(body) => to(self.served(key)?).body("application/merge-patch+json", body),
            Patch::Strategic(body) => to(self.served(key)?).body("application/strategic-merge-patch+json", body),
            Patch::Json(body) => to(self.served(key)?).body("application/json-patch+json", body),
            Patch::Apply { object, manager, force } => to(self.resource_of(object)?)
                .body("application/apply-patch+yaml", object)
                .query("fieldManager", manager)
                .query("force", if force { "true" } else { "" }),
        };
        self.write(request, write)
    }

    /// `preconditions` may hold the `uid` and `resourceVersion` that the object must still have, or be null.
    pub fn delete(&self, key: &ObjectKey, preconditions: &Value, write: Write) -> Result<Value, ApiError> {
        // With a body, the server takes its options from there and not from the query.
        let dry_run: &[&str] = if write == Write::DryRun { &["All"] } else { &[] };
        let options =
            json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": preconditions, "dryRun": dry_run});
        let path = self.served(key)?.object_path(&key.namespace, &key.name);
        self.write(Request::new(Method::DELETE, path).body(JSON, &options), write)
    }

    fn write(&self, request: Request, write: Write) -> Result<Value, ApiError> {
        self.json(&request.query("dryRun", if write == Write::DryRun { "All" } else { "" }))
    }

    fn served(&self, key: &ObjectKey) -> Result<Resource, ApiError> {
        self.resource(&key.qualified_kind())?.ok_or_else(|| ApiError::NotServed(key.qualified_kind().to_string()))
    }

    fn resource_of(&self, object: &Value) -> Result<Resource, ApiError> {
        let [api_version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
        self.resource_at(api_version, kind)?.ok_or_else(|| ApiError::NotServed(format!("{kind} at {api_version}")))
    }
}

impl Resource {
    /// An item of this resource's list as a whole object, `apiVersion` and `kind` first.
    pub fn typed(&self, item: &RawValue) -> Result<Value, ApiError> {
        let mut fields: serde_json::Map<String, Value> =
            serde_json::from_str(item.get()).map_err(|error| ApiError::malformed(&self.path(""), &error))?;
        fields.shift_insert(0, "kind".to_owned(), self.kind.as_str().into());
        fields.shift_insert(0, "apiVersion".to_owned(), self.api_version.as_str().into());
        Ok(Value::Object(fields))
    }
}
