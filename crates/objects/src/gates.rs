//! Feature gates, as each version of Kubernetes has them by default. A version is its minor and patch numbers.

/// On from 1.35.0, off again from 1.35.4, and on from 1.37.
pub fn has_stateful_set_max_unavailable((minor, patch): (u32, u32)) -> bool {
    minor >= 37 || (minor == 35 && patch < 4)
}

/// Whether a parallel StatefulSet replaces outdated pods that are down already, whatever its `maxUnavailable`.
pub fn replaces_unavailable_pods_first((minor, _): (u32, u32)) -> bool {
    minor >= 37
}

pub fn has_pod_level_resources((minor, _): (u32, u32)) -> bool {
    minor >= 34
}
