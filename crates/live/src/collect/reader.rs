//! Walks what is wanted, hands the items to a sink, and keeps the header true to what was read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc;

use objects::api::EVENT;
use objects::snapshot::Header;
use objects::{Name, ObjectKey};
use serde_json::value::RawValue;

use super::named::{self, Found};
use super::{Progress, Wanted};
use crate::api::{ApiError, Client, Request, Resource};

pub(super) trait Sink {
    type Error: From<ApiError>;

    /// An object comes twice when its list had to start again.
    fn take(&mut self, resource: &Resource, items: &[Box<RawValue>]) -> Result<(), Self::Error>;
}

pub(super) struct Reader<'a> {
    client: &'a Client,
    pub header: Header,
    progress: &'a dyn Fn(Progress<'_>),
    step: usize,
    steps: usize,
}

impl<'a> Reader<'a> {
    pub fn new(client: &'a Client, mut header: Header, progress: &'a dyn Fn(Progress<'_>)) -> Result<Self, ApiError> {
        header.kubernetes = Some(client.version()?);
        header.taken = header.taken.or(client.server_time().round(jiff::Unit::Second).ok());
        Ok(Self { client, header, progress, step: 0, steps: 0 })
    }

    pub fn read<S: Sink>(&mut self, wanted: &Wanted, sink: &mut S) -> Result<(), S::Error> {
        self.steps += wanted.kinds.len() + wanted.scoped.len() + usize::from(!wanted.objects.is_empty());
        let own = self.client.target().namespace();
        let fallback: BTreeSet<&str> = wanted.fallback_namespaces.iter().map(String::as_str).chain([own]).collect();
        for kind in &wanted.kinds {
            if let Some(resource) = self.begin(kind)?
                && !self.list(kind, &resource, "", "", sink)?
                && resource.namespaced
            {
                for namespace in &fallback {
                    self.list(kind, &resource, namespace, "", sink)?;
                }
            }
        }
        for (kind, namespace) in &wanted.scoped {
            if let Some(resource) = self.begin(kind)? {
                self.list(kind, &resource, if resource.namespaced { namespace } else { "" }, "", sink)?;
            }
        }
        self.objects(&wanted.objects, sink)
    }

    /// The kind's resource, unless there is nothing of it left to read.
    fn begin(&mut self, kind: &str) -> Result<Option<Resource>, ApiError> {
        self.step += 1;
        self.unread(kind)
    }

    fn unread(&mut self, kind: &str) -> Result<Option<Resource>, ApiError> {
        if self.header.has_all(kind) {
            return Ok(None);
        }
        self.report(kind, 0, None);
        let resource = self.client.resource(kind)?;
        if resource.is_none() {
            self.header.kinds.insert(kind.to_owned());
        }
        Ok(resource)
    }

    /// Lists a resource and records it in the header as `kind`. Returns whether that was allowed.
    pub fn list<S: Sink>(
        &mut self,
        kind: &str,
        resource: &Resource,
        namespace: &str,
        labels: &str,
        sink: &mut S,
    ) -> Result<bool, S::Error> {
        if self.header.has_all_in(kind, namespace) {
            return Ok(true);
        }
        let fields = if kind == EVENT { "type=Warning" } else { "" };
        let request =
            Request::get(resource.path(namespace)).query("labelSelector", labels).query("fieldSelector", fields);
        let (sender, pages) = mpsc::sync_channel(1);
        let allowed = std::thread::scope(|scope| {
            let (client, request, mut items) = (self.client, &request, 0);
            scope.spawn(move || client.pages(request).try_for_each(|page| sender.send(page)));
            for page in pages {
                let page = match page {
                    Err(ApiError::Forbidden(_)) => return Ok(false),
                    page => page?,
                };
                items = if page.restarted { 0 } else { items } + page.items.len() as u64;
                self.report(kind, items, page.remaining.map(|remaining| items.saturating_add(remaining)));
                sink.take(resource, &page.items)?;
            }
            Ok::<_, S::Error>(true)
        })?;
        if !allowed {
            self.header.forbidden.insert(kind.to_owned());
        } else if namespace.is_empty() {
            self.header.kinds.insert(kind.to_owned());
            self.header.partial.remove(kind);
            self.header.named.remove(kind);
            self.header.forbidden.remove(kind);
        } else {
            self.header.partial.entry(kind.to_owned()).or_default().insert(namespace.to_owned());
        }
        Ok(allowed)
    }

    fn objects<S: Sink>(&mut self, keys: &[ObjectKey], sink: &mut S) -> Result<(), S::Error> {
        self.step += 1;
        let mut groups = BTreeMap::<(Name, Name), named::Group>::new();
        for mut key in keys.iter().copied() {
            let kind = key.qualified_kind();
            let Some(resource) = self.unread(&kind)? else { continue };
            if !resource.namespaced {
                key.namespace = objects::name("");
            }
            if key.name.is_empty() || resource.namespaced && key.namespace.is_empty() || self.header.would_have(&key) {
                continue;
            }
            let group = || named::Group { resource, namespace: key.namespace, names: BTreeSet::new() };
            groups.entry((kind, key.namespace)).or_insert_with(group).names.insert(key.name);
        }
        let (kinds, groups): (Vec<_>, Vec<_>) = groups.into_iter().map(|((kind, _), group)| (kind, group)).unzip();
        for (at, name, found) in named::read(self.client, &groups)? {
            let (kind, group) = (kinds[at].to_string(), &groups[at]);
            match found {
                Found::Forbidden => {
                    self.header.forbidden.insert(kind);
                    continue;
                }
                Found::Item(item) => sink.take(&group.resource, &[item])?,
                Found::Absent => {}
            }
            self.header.named.entry(kind).or_default().insert(format!("{}/{name}", group.namespace));
        }
        Ok(())
    }

    fn report(&self, kind: &str, items: u64, total: Option<u64>) {
        (self.progress)(Progress { kind, step: self.step, steps: self.steps, items, total });
    }
}
