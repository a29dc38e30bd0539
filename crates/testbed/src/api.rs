//! JSON over HTTPS to the testbed's own servers.

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use ureq::http::{Request, Response};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::json::text;

const DEADLINE: Duration = Duration::from_secs(120);

/// A client for one user. Paths are the API's own, such as `/api/v1/namespaces/shop/pods?labelSelector=app%3Dweb`.
#[derive(Clone)]
pub struct Api {
    agent: ureq::Agent,
    port: u16,
    token: String,
}

impl Api {
    pub(crate) fn new(port: u16, token: &str, certificate: &str) -> Result<Self> {
        #[allow(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::new_with_certs(&[Certificate::from_pem(certificate.as_bytes())?]))
            .build();
        let config = ureq::Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false)
            .accept_encoding("identity")
            .timeout_global(Some(DEADLINE))
            .max_idle_connections(32)
            .max_idle_connections_per_host(32)
            .build();
        Ok(Self { agent: config.into(), port, token: token.to_owned() })
    }

    pub(crate) fn on_port(&self, port: u16) -> Self {
        Self { port, ..self.clone() }
    }

    pub(crate) fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// Any request. Gives the status code and the body, which is a string when it is not JSON. `PATCH` is a JSON merge
    /// patch.
    pub fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<(u16, Value)> {
        let kind = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        self.call_as(method, path, kind, body)
    }

    /// [`Self::call`] with another content type.
    pub fn call_as(&self, method: &str, path: &str, content_type: &str, body: Option<&Value>) -> Result<(u16, Value)> {
        let mut response = self.send(method, path, content_type, body)?;
        let bytes = response.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        Ok((response.status().as_u16(), body))
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        success("GET", path, self.call("GET", path, None)?)
    }

    /// The object, or `None` if there is no such thing.
    pub fn find(&self, path: &str) -> Result<Option<Value>> {
        match self.call("GET", path, None)? {
            (404, _) => Ok(None),
            answer => success("GET", path, answer).map(Some),
        }
    }

    /// A collection's items, each with its `apiVersion` and `kind`.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(items(self.get(path)?))
    }

    pub fn create(&self, collection: &str, object: &Value) -> Result<Value> {
        success("POST", collection, self.call("POST", collection, Some(object))?)
    }

    /// A JSON merge patch.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        success("PATCH", path, self.call("PATCH", path, Some(patch))?)
    }

    /// A strategic merge patch, which merges lists by their keys.
    pub fn patch_strategic(&self, path: &str, patch: &Value) -> Result<Value> {
        success("PATCH", path, self.call_as("PATCH", path, "application/strategic-merge-patch+json", Some(patch))?)
    }

    /// Deletes an object or a collection, leaving dependents to the garbage collector. Its absence is no error.
    pub fn delete(&self, path: &str) -> Result<()> {
        self.delete_with(path, &json!({"propagationPolicy": "Background"}))
    }

    /// [`Self::delete`] with no grace period.
    pub fn delete_now(&self, path: &str) -> Result<()> {
        self.delete_with(path, &json!({"propagationPolicy": "Background", "gracePeriodSeconds": 0}))
    }

    fn delete_with(&self, path: &str, options: &Value) -> Result<()> {
        match self.call("DELETE", path, Some(options))? {
            (404, _) => Ok(()),
            answer => success("DELETE", path, answer).map(drop),
        }
    }

    /// A collection's events after a resource version, until the server ends the watch.
    pub fn watch(&self, collection: &str, after: &str) -> Result<impl Iterator<Item = Result<Value>> + use<>> {
        let seconds = DEADLINE.as_secs() / 2;
        let joint = if collection.contains('?') { '&' } else { '?' };
        let path = format!("{collection}{joint}watch=true&resourceVersion={after}&timeoutSeconds={seconds}");
        let response = self.send("GET", &path, "application/json", None)?;
        ensure!(response.status().is_success(), "GET {path}: {}", response.status());
        Ok(BufReader::new(response.into_body().into_reader()).lines().map(|line| Ok(serde_json::from_str(&line?)?)))
    }

    fn send(&self, method: &str, path: &str, kind: &str, body: Option<&Value>) -> Result<Response<ureq::Body>> {
        let mut request = Request::builder().method(method).uri(format!("https://127.0.0.1:{}{path}", self.port));
        if !self.token.is_empty() {
            request = request.header("Authorization", format!("Bearer {}", self.token));
        }
        let response = match body {
            Some(body) => self.agent.run(request.header("Content-Type", kind).body(serde_json::to_vec(body)?)?),
            None => self.agent.run(request.body(())?),
        };
        response.with_context(|| format!("{method} {path}"))
    }
}

fn success(method: &str, path: &str, (code, body): (u16, Value)) -> Result<Value> {
    ensure!((200..300).contains(&code), "{method} {path}: {code} {}", body["message"].as_str().unwrap_or(text(&body)));
    Ok(body)
}

pub(crate) fn items(mut list: Value) -> Vec<Value> {
    let Value::Array(mut items) = list["items"].take() else { return Vec::new() };
    for item in &mut items {
        item["apiVersion"] = list["apiVersion"].clone();
        item["kind"] = text(&list["kind"]).trim_end_matches("List").into();
    }
    items
}
