//! Gathers all that an audit reads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use audit::fix::FileChange;
use audit::{Audit, Catalog, Options, Template};
use live::api::Client;
use live::collect::{VOLUME_KINDS, Wanted};
use live::evidence;
use objects::{Document, Snapshot, apply, manifest};

use super::{Args, files};
use crate::change::Loaded;
use crate::output;
use crate::version_args::VersionArgs;

/// What rules read beyond the twin's kinds, the volumes' and RBAC.
const OTHER_KINDS: &[&str] = &["APIService.apiregistration.k8s.io"];

pub struct Input {
    pub options: Options,
    snapshot: Option<Arc<Snapshot>>,
    documents: Vec<Document>,
    version: VersionArgs,
    /// For a chart.
    templates: Option<BTreeMap<String, Template>>,
}

impl Drop for Input {
    fn drop(&mut self) {
        crate::cluster::discard(self.snapshot.take());
    }
}

impl Input {
    pub fn load(args: &Args) -> anyhow::Result<Self> {
        let is_change = args.change.is_given();
        ensure!(
            is_change || !args.no_cluster,
            "with --no-cluster, give manifests with -f PATH or -k DIR, or RELEASE CHART"
        );
        let mut options = Options {
            config: args.cluster.config()?,
            now: jiff::Timestamp::now(),
            namespace: args.cluster.namespace().map(objects::name),
            rules: args.rules.clone(),
            include_managed: args.include_managed,
            people: args.people.as_deref().map(files::read_people).transpose()?,
            log: files::read_logs(&args.audit_log)?,
            baseline: args
                .baseline
                .as_deref()
                .map(|path| files::read_baseline(path, args.update_baseline))
                .transpose()?
                .unwrap_or_default(),
            ..Options::default()
        };
        options.check()?;
        let wanted =
            Wanted::twin().and(audit::rbac::KINDS).and(VOLUME_KINDS).and(OTHER_KINDS).and(&[objects::api::EVENT]);
        let Loaded { snapshot, change, documents } = match (is_change, args.no_cluster) {
            (true, true) => args.change.load_without_cluster(args.cluster.namespace())?,
            (true, false) => args.change.load(&args.cluster, wanted)?,
            (false, _) => {
                let mut snapshot = args.cluster.load_for_namespace(&wanted)?;
                args.version.apply(Arc::make_mut(&mut snapshot));
                Loaded { snapshot, change: Default::default(), documents: Vec::new() }
            }
        };
        options.change = change;
        if !args.no_cluster
            && !args.skip_secrets
            && let Some(client) = args.change.open(&args.cluster)?.client()
        {
            read_secrets(args, client, &mut options)?;
        }
        let templates = args.change.release_and_chart().map(|(_, chart)| templates(Path::new(chart), &documents));
        Ok(Self {
            options,
            snapshot: (!args.no_cluster).then_some(snapshot),
            documents,
            version: args.version,
            templates,
        })
    }

    pub fn catalog(&self) -> anyhow::Result<Catalog<'_>> {
        let deleted = self.options.change.edits().filter(|edit| edit.after.is_none()).map(|edit| edit.key);
        let catalog = Catalog::new(&self.documents, self.snapshot.as_ref(), "default")?.without(deleted);
        Ok(match &self.templates {
            Some(templates) => catalog.rendered_from(templates.clone()),
            None => catalog,
        })
    }

    pub fn audit(&self) -> anyhow::Result<Audit> {
        let catalog = self.catalog()?;
        Ok(output::spin("Auditing", || audit::audit(&catalog, &self.options))?)
    }

    /// Pipes, and what helm or kustomize rendered, are not files.
    pub fn editable_files(&self) -> BTreeSet<String> {
        let named =
            self.documents.iter().filter(|_| self.templates.is_none()).filter_map(|document| document.source.file());
        let is_file = |name: &&str| !name.starts_with("/dev/") && Path::new(name).is_file();
        named.collect::<BTreeSet<_>>().into_iter().filter(is_file).map(str::to_owned).collect()
    }

    /// Takes in the files that were fixed, without reading the cluster again.
    pub fn reread(&mut self, changes: &[FileChange]) -> anyhow::Result<()> {
        let namespace = self.catalog()?.default_namespace();
        let mut documents = Vec::new();
        for of_file in self.documents.chunk_by(|a, b| a.source.file() == b.source.file()) {
            match changes.iter().find(|change| Some(change.file.as_str()) == of_file[0].source.file()) {
                Some(change) => documents.extend(manifest::parse(&change.file, change.after.as_bytes())?),
                None => documents.extend_from_slice(of_file),
            }
        }
        let mut nothing = Snapshot::default();
        self.version.apply(&mut nothing);
        self.options.change = apply::kubectl(&documents, self.snapshot.as_deref().unwrap_or(&nothing), &namespace);
        self.documents = documents;
        Ok(())
    }
}

fn read_secrets(args: &Args, client: &Client, options: &mut Options) -> anyhow::Result<()> {
    let own = client.target().namespace();
    let releases = if args.version.is_given() { evidence::live_releases } else { evidence::troubled_releases };
    if args.change.is_helm() {
        options.releases = releases(client, own)?;
    } else if !args.change.is_given() {
        options.releases = releases(client, args.cluster.namespace().unwrap_or_default())?;
        options.token_secrets = evidence::token_secrets(client)?.unwrap_or_default();
    }
    Ok(())
}

/// Helm names a template `CHART-NAME/templates/x.yaml`, whatever the chart's folder is called.
fn templates(chart: &Path, documents: &[Document]) -> BTreeMap<String, Template> {
    let read = |name: &str| {
        let path = chart.join(name.split_once('/').map(|(_, inside)| inside).filter(|inside| !inside.contains(".."))?);
        let bytes = path.starts_with(chart).then(|| manifest::read_bytes(&path).ok())??;
        let text = manifest::decode(name, &bytes).ok()?;
        Some((name.to_owned(), Template { file: path.display().to_string(), text }))
    };
    documents.iter().filter_map(|document| read(document.source.template()?)).collect()
}
