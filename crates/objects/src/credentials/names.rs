//! Which names of variables, flags, headers, keys and annotations say that their value is a credential.

use std::sync::LazyLock;

use regex::Regex;

/// Every such name has one of these in it, and few others do.
pub const STEMS: &str = r"(?i-u:pass|pw|token|secret|key|auth|cred|dsn|cookie|hook|salt|connection|pat(?:\b|_))";

/// Anywhere in the name, as the end of a word: `PGPASSWORD`, `SECRET_KEY_BASE`.
const STRONG: &str =
    "password passwords passwd passphrase secret token apikey apikeys privatekey credential credentials";
/// As its last word or words.
const LAST: &str = "pass pat pw pwd auth masterauth authorization dsn cookie salt webhook webhookurl webhookuri \
                    hookurl connectionstring secretid";
/// A last word that makes it a setting about a credential: `PASSWORD_FILE`, `tokenTTL`.
const ABOUT: &str = "file filename path dir name names namespace ref id arn type kind mode method format algorithm policy \
                     header prefix length size count limit ttl age duration lifetime timeout interval seconds minutes \
                     hours days expiry expiration enabled disabled required url uri endpoint host port audience issuer \
                     provider source store version user username class backend engine manager mount location region \
                     role scope scopes selector label annotation suffix domain address addr server pattern regex len \
                     strategy rotation period retries encoding env min max rate burst window validity lifespan expires \
                     leeway skew ms millis secs attempts rounds complexity";
/// A last word that says only which of several it is: `DB_PASS_PROD`.
const WHICH: &str = "prod production live staging stage test dev qa uat sandbox old new current previous next";
/// These only end like `DBPASS` and `MASTERKEY`.
const WHOLE_WORDS: &str = "bypass compass askpass multipass monkey valkey turnkey hotkey pubkey";
/// The word before `key`, where that names a label, a column or a lock.
const NOT_BEFORE_KEY: &str = "public topology label partition sort primary foreign cache node taint existing routing \
                              election lock shard idempotency";
/// The word before `secret`, where that names an object.
const NOT_BEFORE_SECRET: &str = "existing pull tls ssl";

pub fn names_a_credential(name: &str) -> bool {
    static HAS_STEM: LazyLock<Regex> = LazyLock::new(|| super::pattern(STEMS));
    // `client-key-data` and `ENCRYPTION_KEY_B64` say only how the key is written.
    static ENCODING: LazyLock<Regex> = LazyLock::new(|| super::pattern("(?i-u:data|pem|base64|b64|hex|json|value)$"));
    HAS_STEM.is_match(name) && says_credential(&ENCODING.replace(name, ""))
}

/// Whether a flag of this name takes no value.
pub fn is_switch(flag: &str) -> bool {
    flag.trim_start_matches('-')
        .split_once('-')
        .is_some_and(|(verb, _)| is_in("enable disable no use skip allow", verb))
}

/// Whether this annotation says where a credential is kept, as nginx's `auth-secret` does.
pub fn refers_to_a_secret(annotation: &str) -> bool {
    const READERS: [&str; 5] = ["ingress.kubernetes.io", "nginx.org", "nginx.com", "haproxy.org", "cert-manager.io"];
    let Some((domain, name)) = annotation.split_once('/') else { return false };
    name.ends_with("-secret") && READERS.iter().any(|reader| domain.ends_with(reader))
        || domain == "vault.hashicorp.com" && name.starts_with("agent-inject-secret-")
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn says_credential(name: &str) -> bool {
    let mut words = words(name);
    words.pop_if(|last| is_in(WHICH, last));
    if let Some(last) = words.last_mut().filter(|last| !is_in(WHOLE_WORDS, last))
        && let Some(start) = ["pass", "pwd", "key"].iter().find_map(|end| last.strip_suffix(end))
        && !start.is_empty()
    {
        let end = last.split_off(start.len());
        words.push(end);
    }
    let ending = |count: usize| words[words.len().saturating_sub(count)..].concat();
    let last = ending(1);
    let before = words.len().checked_sub(2).map(|at| words[at].as_str());
    match (before, last.as_str()) {
        (None, "key") => false,
        (Some("max" | "min" | "num"), "token") => false,
        (Some("routing"), "key") if words.iter().any(|word| is_in("pagerduty pd", word)) => true,
        (Some(before), "key") => !is_in(NOT_BEFORE_KEY, before),
        (Some(before), "secret") => !is_in(NOT_BEFORE_SECRET, before),
        _ if is_in(LAST, &last) || is_in(LAST, &ending(2)) => true,
        _ if is_in(ABOUT, &last) || ending(2) == "expiresin" => false,
        _ => {
            let pairs = words.windows(2).map(<[String]>::concat);
            words.iter().cloned().chain(pairs).any(|word| STRONG.split(' ').any(|strong| word.ends_with(strong)))
        }
    }
}

/// In lower case, cut at all that is not a letter and where `camelCase` turns.
fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut follows_lower = false;
    for letter in name.chars() {
        if !letter.is_ascii_alphabetic() || follows_lower && letter.is_ascii_uppercase() {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_ascii_alphabetic()) {
            word.push(letter.to_ascii_lowercase());
        }
        follows_lower = letter.is_ascii_lowercase();
    }
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names() {
        let credentials = "DB_PASSWORD PGPASSWORD adminPassword PASSWORD_2 SECRET_KEY_BASE AWS_SECRET_ACCESS_KEY X-Api-Key \
                           APIKey Authorization secret-key webhook-url SLACK_WEBHOOK SENTRY_DSN tls.key DB_PASS .htpasswd \
                           client_secret ENCRYPTION_KEY githubToken credentials.json connectionString DB_PW \
                           client-key-data ENCRYPTION_KEY_B64 PRIVATE_KEY_PROD VAULT_SECRET_ID TEAMS_HOOK_URL \
                           DBPASS SMTPPASS MASTERKEY JWT_SIGNINGKEY GITHUB_PAT GITHUB_PAT_PROD DB_PASS_PROD .pgpass \
                           STRIPE_KEY_LIVE slack-webhook-url-prod PAGERDUTY_ROUTING_KEY AUTH_SECRET NO_REPLY_PASSWORD \
                           requirepass accesskey APIKEY_ADMIN";
        let settings = "key topologyKey PUBLIC_KEY secretName existingSecret imagePullSecrets PASSWORD_FILE TOKEN_URL \
                        tokenTTL AUTH_MODE max_tokens KEYCLOAK_HOST bypass author passthrough kmsKeyId LOG_LEVEL \
                        secretProviderClass SECRET_BACKEND TOKEN_SCOPE PASSWORD_MIN_LEN publicKeyData PRIVATE_KEY_FILE \
                        TOKEN_EXPIRES_IN ACCESS_TOKEN_VALIDITY TOKEN_BUCKET_RATE PASSWORD_MIN MAX_TOKEN ROUTING_KEY \
                        LEADER_ELECTION_KEY PASSWORD_FILE_PROD GIT_ASKPASS VALKEY TOPOLOGYKEY COMPAT path";
        credentials.split(' ').for_each(|name| assert!(names_a_credential(name), "{name}"));
        settings.split(' ').for_each(|name| assert!(!names_a_credential(name), "{name}"));
    }
}
