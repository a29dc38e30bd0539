//! Which cluster, and as whom. Resolved once, so that every later request and every helm sees the same one.

use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::ApiError;
use super::error::root_cause;

/// What flags and variables say on top of the kubeconfig.
#[derive(Clone, Default)]
pub struct Overrides {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub tls_server_name: Option<String>,
    pub insecure: bool,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
}

#[derive(Clone)]
pub struct Target {
    pub(super) config: kube::Config,
    /// With the context, server and namespace that were chosen filled in. In a pod, only the namespace is.
    pinned: Overrides,
}

impl Target {
    /// Reads the kubeconfig as kubectl does. A pod's own credentials are used only when there is no kubeconfig at all.
    pub fn resolve(mut overrides: Overrides) -> Result<Self, ApiError> {
        let kubeconfig = read_kubeconfig(&overrides)?;
        let context = overrides.context.clone().or_else(|| kubeconfig.as_ref()?.current_context.clone());
        overrides.context = context.filter(|context| !context.is_empty());
        let server = overrides.server.as_deref().map(parse_server).transpose()?;
        let mut config = match (kubeconfig, &overrides.context, &server) {
            (kubeconfig, Some(context), _) => {
                let config = from_context(kubeconfig.unwrap_or_default(), context)?;
                if server.is_none() {
                    overrides.server = Some(config.cluster_url.to_string().trim_end_matches('/').to_owned());
                    overrides.tls_server_name = overrides.tls_server_name.or(config.tls_server_name.clone());
                }
                config
            }
            (_, None, Some(server)) => kube::Config::new(server.clone()),
            (None, None, None) if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => kube::Config::incluster()
                .map_err(|error| ApiError::Config(format!("cannot use this pod's service account: {error}")))?,
            (None, None, None) => return Err(no_cluster("there is no kubeconfig")),
            (Some(_), None, None) => return Err(no_cluster("the kubeconfig has no current context")),
        };
        config.cluster_url = server.unwrap_or(config.cluster_url);
        apply(&overrides, &mut config)?;
        overrides.namespace = Some(config.default_namespace.clone());
        Ok(Self { config, pinned: overrides })
    }

    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    pub fn context(&self) -> Option<&str> {
        self.pinned.context.as_deref()
    }

    /// The server's address, without any user name and password in it.
    pub fn server(&self) -> String {
        let url = &self.config.cluster_url;
        let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
        format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'))
    }

    pub fn pinned(&self) -> &Overrides {
        &self.pinned
    }
}

fn no_cluster(why: &str) -> ApiError {
    ApiError::Config(format!("no cluster to ask: {why}; name one with --kubeconfig, --context or KUBECONFIG"))
}

fn parse_server(server: &str) -> Result<http::Uri, ApiError> {
    let url = if server.contains("://") { server.to_owned() } else { format!("https://{server}") };
    url.parse().map_err(|error| ApiError::Config(format!("{server:?} is not an API server's address: {error}")))
}

fn read_kubeconfig(overrides: &Overrides) -> Result<Option<Kubeconfig>, ApiError> {
    let paths: Vec<PathBuf> = match (&overrides.kubeconfig, std::env::var_os("KUBECONFIG")) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) if !list.is_empty() => {
            let found: Vec<_> = std::env::split_paths(&list).filter(|path| path.exists()).collect();
            if found.is_empty() && overrides.server.is_none() {
                return Err(ApiError::Config(format!("KUBECONFIG names no file that exists: {}", list.display())));
            }
            found
        }
        _ => std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .filter(|path| path.exists())
            .into_iter()
            .collect(),
    };
    paths.iter().try_fold(None, |merged: Option<Kubeconfig>, path| {
        let next = Kubeconfig::read_from(path).and_then(|next| merged.unwrap_or_default().merge(next));
        next.map(Some).map_err(|error| {
            let cause = match error {
                KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
                // Later lines quote the file, credentials and all.
                other => other.to_string().lines().next().unwrap_or_default().to_owned(),
            };
            ApiError::Config(format!("cannot read the kubeconfig {}: {cause}", path.display()))
        })
    })
}

fn from_context(kubeconfig: Kubeconfig, context: &str) -> Result<kube::Config, ApiError> {
    if !kubeconfig.contexts.iter().any(|named| named.name == context) {
        return Err(ApiError::Config(format!("the kubeconfig has no context {context:?}")));
    }
    let options = KubeConfigOptions { context: Some(context.to_owned()), ..Default::default() };
    super::transport::runtime()?
        .block_on(kube::Config::from_custom_kubeconfig(kubeconfig, &options))
        .map_err(|error| ApiError::Config(format!("cannot use the context {context:?}: {error}")))
}

fn apply(overrides: &Overrides, config: &mut kube::Config) -> Result<(), ApiError> {
    use rustls::pki_types::CertificateDer;
    use rustls::pki_types::pem::PemObject;

    // kube would repeat writes too, for minutes.
    config.default_retry = false;
    config.accept_invalid_certs |= overrides.insecure;
    if overrides.server.is_some() || overrides.tls_server_name.is_some() {
        config.tls_server_name.clone_from(&overrides.tls_server_name);
    }
    if let Some(namespace) = overrides.namespace.as_ref().filter(|namespace| !namespace.is_empty()) {
        config.default_namespace.clone_from(namespace);
    }
    if config.default_namespace.is_empty() {
        "default".clone_into(&mut config.default_namespace);
    }
    if let Some(path) = &overrides.ca_file {
        let read = CertificateDer::pem_file_iter(path).and_then(|all| all.map(|one| Ok(one?.to_vec())).collect());
        let fail = |error| ApiError::Config(format!("cannot read {}: {}", path.display(), root_cause(&error)));
        (config.root_cert, config.root_cert_file) = (Some(read.map_err(fail)?), None);
    }
    let user = &mut config.auth_info;
    if let Some(token) = &overrides.token {
        (user.token, user.token_file, user.exec, user.auth_provider) = (Some(token.clone().into()), None, None, None);
    }
    user.impersonate = overrides.as_user.clone().or(user.impersonate.take());
    if !overrides.as_groups.is_empty() {
        user.impersonate_groups = Some(overrides.as_groups.clone());
    }
    Ok(())
}
