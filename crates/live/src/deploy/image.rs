//! Whether a pod runs the image that was rendered, allowing for what admission webhooks do to an image's name.

use std::collections::BTreeMap;

use serde_json::Value;

use super::json::{items, text};

/// By container name.
pub type Images = BTreeMap<String, String>;

pub fn of_pod_spec(spec: &Value) -> Images {
    let containers = items(&spec["initContainers"]).iter().chain(items(&spec["containers"]));
    containers.map(|container| (text(&container["name"]).to_owned(), text(&container["image"]).to_owned())).collect()
}

/// The first container that does not run what is wanted: its name, what it should run, and what it does.
pub fn mismatch<'a>(wanted: &'a Images, actual: &'a Images) -> Option<(&'a str, &'a str, &'a str)> {
    let found = |container| actual.get(container).map_or("nothing", String::as_str);
    let mut all = wanted.iter().map(|(container, image)| (container.as_str(), image.as_str(), found(container)));
    all.find(|(_, wanted, actual)| !matches(wanted, actual))
}

/// A mirror may replace the registry or put a path before the name, and a tag may be pinned to a digest.
fn matches(wanted: &str, actual: &str) -> bool {
    // Injectors fill these in.
    if wanted.is_empty() || wanted == "auto" {
        return true;
    }
    let (wanted, actual) = (Reference::parse(wanted), Reference::parse(actual));
    let same_version = match (wanted.digest, actual.digest, actual.tag) {
        (Some(_), ..) => wanted.digest == actual.digest,
        (None, Some(_), None) => true,
        _ => wanted.tag.unwrap_or("latest") == actual.tag.unwrap_or("latest"),
    };
    same_version && actual.path.ends_with(&wanted.path)
}

struct Reference<'a> {
    /// Without the registry, or Docker Hub's `library`.
    path: Vec<&'a str>,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Reference<'a> {
    fn parse(image: &'a str) -> Self {
        let (named, digest) = image.split_once('@').map_or((image, None), |(named, digest)| (named, Some(digest)));
        let tagged = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = tagged.map_or((named, None), |(name, tag)| (name, Some(tag)));
        let hosted = name.split_once('/').filter(|(host, _)| host.contains(['.', ':']) || *host == "localhost");
        let path = hosted.map_or(name, |(_, path)| path);
        Self { path: path.strip_prefix("library/").unwrap_or(path).split('/').collect(), tag, digest }
    }
}

#[test]
fn mirrors_and_digests_are_allowed_for_and_nothing_else() {
    let cases = [
        ("nginx", "docker.io/library/nginx:latest", true),
        ("docker.io/library/nginx:1", "mirror.example:5000/hub/nginx:1", true),
        ("quay.io/shop/api:v2", "mirror.example/quay.io/shop/api:v2", true),
        ("shop/api:v2", "shop/api:v2@sha256:aa", true),
        ("shop/api:v2", "shop/api@sha256:aa", true),
        ("shop/api:v2@sha256:aa", "shop/api@sha256:aa", true),
        ("auto", "istio/proxyv2:1.24", true),
        ("shop/api:v2", "shop/api:v1@sha256:aa", false),
        ("shop/api@sha256:aa", "shop/api@sha256:bb", false),
        ("shop/api@sha256:aa", "shop/api:v2", false),
        ("shop/api:v2", "shop/api:v20", false),
        ("api:v2", "shop/old-api:v2", false),
        ("shop/api:v2", "other/api:v2", false),
        ("localhost:5000/api", "localhost:5000/api:v1", false),
    ];
    for (wanted, actual, expected) in cases {
        assert_eq!(matches(wanted, actual), expected, "{wanted} and {actual}");
    }
}
