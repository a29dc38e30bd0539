//! Posts to a Slack incoming webhook. Its URL is a credential, so no error quotes it.

use std::sync::Arc;
use std::time::Duration;

use ureq::http::Uri;
use ureq::tls::TlsConfig;

pub const VARIABLE: &str = "SLACK_WEBHOOK_URL";
const REQUEST_TIME: Duration = Duration::from_secs(15);
const TRIES: u32 = 3;
const LONGEST_PAUSE_SECONDS: u64 = 30;

#[derive(Debug, thiserror::Error)]
pub enum SlackError {
    #[error("--notify-slack needs the webhook's URL in {VARIABLE}")]
    Unset,
    #[error("{VARIABLE} is not an https URL")]
    NotHttps,
    #[error("cannot reach Slack's webhook: {0}")]
    Unreachable(String),
    #[error("Slack's webhook answered HTTP {0}{1}")]
    Refused(u16, String),
}

pub struct Webhook {
    url: Uri,
    agent: ureq::Agent,
}

impl Webhook {
    /// Plain HTTP is taken only for this machine, where a relay may listen.
    pub fn from_environment() -> Result<Self, SlackError> {
        let text = std::env::var(VARIABLE).ok().filter(|text| !text.trim().is_empty()).ok_or(SlackError::Unset)?;
        let url: Uri = text.trim().parse().map_err(|_| SlackError::NotHttps)?;
        let is_local = matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
        if url.scheme_str() != Some("https") && !(is_local && url.scheme_str() == Some("http")) {
            return Err(SlackError::NotHttps);
        }
        #[allow(deprecated, reason = "ring is the one provider that builds everywhere")]
        let tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(REQUEST_TIME));
        Ok(Self { url, agent: config.build().into() })
    }

    /// Tries again when Slack says that it is busy or down. A request that timed out may have arrived, so is not repeated.
    pub fn post(&self, message: &serde_json::Value) -> Result<(), SlackError> {
        let mut tries = 0;
        loop {
            tries += 1;
            let request = self.agent.post(&self.url).header("Content-Type", "application/json");
            let mut answer = request.send(message.to_string()).map_err(unreachable)?;
            let status = answer.status();
            if status.is_success() {
                return Ok(());
            }
            if tries == TRIES || !(status == 429 || status.is_server_error()) {
                let body = answer.body_mut().with_config().limit(1024).read_to_string().unwrap_or_default();
                // Slack's own errors are one word, such as `no_service`. Anything else might echo the URL.
                let is_word = (1..40).contains(&body.len()) && body.chars().all(|c| c.is_ascii_lowercase() || c == '_');
                return Err(SlackError::Refused(
                    status.as_u16(),
                    if is_word { format!(": {body}") } else { String::new() },
                ));
            }
            let asked = answer.headers().get("Retry-After").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
            std::thread::sleep(Duration::from_secs(asked.unwrap_or(u64::from(tries)).min(LONGEST_PAUSE_SECONDS)));
        }
    }
}

fn unreachable(error: ureq::Error) -> SlackError {
    SlackError::Unreachable(match error {
        ureq::Error::BadUri(_) | ureq::Error::RequireHttpsOnly(_) => "its URL is not valid".to_owned(),
        other => other.to_string(),
    })
}
