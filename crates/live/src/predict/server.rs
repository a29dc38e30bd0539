//! The live API server's word on a change: discovery, and dry runs.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use http::Method;
use objects::ObjectKey;
use objects::apply::{Answer, ApiServer, Request, Served};
use objects::change::Change;
use serde_json::Value;

use super::admission::Rules;
use super::{pods, status};
use crate::api::{self, ApiError, Client, lock};

/// With no client, it knows nothing.
pub struct Server<'a> {
    client: Option<&'a Client>,
    dry_run: bool,
    is_deployer: bool,
    /// Why nothing more is asked.
    failure: RefCell<Option<ApiError>>,
    /// While there is one, dry runs are noted here and not sent.
    rehearsal: RefCell<Option<Vec<DryRun>>>,
    answers: RefCell<HashMap<api::Request, Answer>>,
    /// By [`DryRun::right`], why it is no use to ask again.
    dead_ends: Mutex<HashMap<String, &'static str>>,
    rules: OnceCell<Rules>,
}

struct DryRun {
    request: api::Request,
    /// Its verb, kind and namespace.
    right: String,
    object: Value,
}

impl<'a> Server<'a> {
    pub fn new(client: Option<&'a Client>, dry_run: bool) -> Self {
        Self {
            client,
            dry_run,
            is_deployer: false,
            failure: RefCell::default(),
            rehearsal: RefCell::default(),
            answers: RefCell::default(),
            dead_ends: Mutex::default(),
            rules: OnceCell::new(),
        }
    }

    /// For a client whose credentials will apply the change.
    pub fn for_deployer(self) -> Self {
        Self { is_deployer: true, ..self }
    }

    /// The change that `work` gives, with the dry runs of its pods.
    pub fn change(&self, work: impl Fn() -> Change) -> Result<Change, ApiError> {
        let mut change = self.run(work)?;
        self.try_pods(&mut change);
        Ok(change)
    }

    pub fn try_pods(&self, change: &mut Change) {
        if let Some(client) = self.client().filter(|_| self.dry_run) {
            pods::dry_run(client, change);
        }
    }

    /// Runs `work`, which asks this server, and fails if the server went away meanwhile.
    ///
    /// `work` asks for one dry run at a time. So it is first rehearsed with no answers, and what it asked is sent as a
    /// batch. A dry run stores nothing, so their order does not matter. What the rehearsal did not foresee is sent alone.
    pub fn run<T>(&self, work: impl Fn() -> T) -> Result<T, ApiError> {
        if let Some(client) = self.client().filter(|_| self.dry_run) {
            self.rehearsal.replace(Some(Vec::new()));
            work();
            let mut rights = HashSet::new();
            let noted = self.rehearsal.take().unwrap_or_default().into_iter();
            // The first of each right shows whether the others are worth sending.
            let (firsts, others): (Vec<_>, Vec<_>) = noted.partition(|run| rights.insert(run.right.clone()));
            for runs in [firsts, others] {
                let dead_ends = &self.dead_ends;
                let answers = client.batch(&runs, |client, run| run.send(client, dead_ends))?;
                self.answers.borrow_mut().extend(runs.into_iter().map(|run| run.request).zip(answers));
            }
        }
        let result = work();
        self.failure.take().map_or(Ok(result), Err)
    }

    pub fn client(&self) -> Option<&'a Client> {
        self.client.filter(|_| self.failure.borrow().is_none())
    }

    fn answer(&self, client: &Client, request: &Request<'_>) -> Result<Answer, ApiError> {
        let (Request::Create { object, .. } | Request::MergePatch { object, .. } | Request::Apply { object, .. }) =
            *request;
        let key = ObjectKey::of(object);
        let Some(resource) = client.resource_at(object["apiVersion"].as_str().unwrap_or_default(), &key.kind)? else {
            return Ok(Answer::Inconclusive(format!("the cluster does not serve {} yet", key.kind)));
        };
        let patch = || api::Request::new(Method::PATCH, resource.object_path(&key.namespace, &key.name));
        let (verb, sent, strict) = match *request {
            Request::Create { strict, .. } => (
                "create",
                api::Request::new(Method::POST, resource.path(&key.namespace)).body("application/json", object),
                strict,
            ),
            Request::MergePatch { patch: body, strict, .. } => {
                ("patch", patch().body("application/merge-patch+json", body), strict)
            }
            Request::Apply { manager, force, .. } => {
                let sent = patch().body("application/apply-patch+yaml", object).query("fieldManager", manager);
                ("apply", sent.query("force", if force { "true" } else { "" }), true)
            }
        };
        let request = sent.query("dryRun", "All").query("fieldValidation", if strict { "Strict" } else { "" });
        if let Some(answer) = self.answers.borrow().get(&request) {
            return Ok(answer.clone());
        }
        let run =
            DryRun { request, right: format!("{verb} {}", resource.path(&key.namespace)), object: object.clone() };
        match self.rehearsal.borrow_mut().as_mut() {
            Some(noted) => noted.push(run),
            None => return run.send(client, &self.dead_ends),
        }
        Ok(Answer::NotAsked)
    }
}

impl DryRun {
    fn send(&self, client: &Client, dead_ends: &Mutex<HashMap<String, &'static str>>) -> Result<Answer, ApiError> {
        if let Some(reason) = lock(dead_ends).get(&self.right) {
            return Ok(Answer::Inconclusive((*reason).to_owned()));
        }
        let reason = match client.json_with_warnings(&self.request) {
            Ok((object, warnings)) => {
                return Ok(Answer::Stored { warnings: status::warnings(warnings, &self.object), object });
            }
            Err(ApiError::Forbidden(refusal)) if status::is_unauthorised(&refusal) => {
                "these credentials may not write them"
            }
            Err(error) if error.is_overload() => "the API server was too busy",
            Err(error) => return Ok(status::judge(&error.into_status()?, &self.object)),
        };
        lock(dead_ends).insert(self.right.clone(), reason);
        Ok(Answer::Inconclusive(reason.to_owned()))
    }
}

impl ApiServer for Server<'_> {
    fn serves(&self, api_version: &str, kind: &str) -> Served {
        match self.client().map(|client| client.resource_at(api_version, kind)) {
            Some(Ok(Some(resource))) if resource.namespaced => Served::Namespaced,
            Some(Ok(Some(_))) => Served::ClusterWide,
            Some(Ok(None)) => Served::No,
            // One aggregated API that is down says nothing of the rest.
            None | Some(Err(ApiError::Unavailable(_) | ApiError::Forbidden(_))) => Served::Unknown,
            Some(Err(error)) => {
                self.failure.replace(Some(error));
                Served::Unknown
            }
        }
    }

    fn dry_run(&self, request: &Request<'_>) -> Answer {
        let Some(client) = self.client().filter(|_| self.dry_run) else { return Answer::NotAsked };
        self.answer(client, request).unwrap_or_else(|error| {
            self.failure.replace(Some(error));
            Answer::NotAsked
        })
    }

    fn reviews_updates(&self, key: &ObjectKey) -> bool {
        let Some(client) = self.client().filter(|_| self.dry_run) else { return false };
        let Ok(Some(resource)) = client.resource(&key.qualified_kind()) else { return true };
        self.rules.get_or_init(|| Rules::read(client)).review("UPDATE", &key.group, &resource.plural)
    }

    fn is_deployer(&self) -> bool {
        self.is_deployer
    }
}
