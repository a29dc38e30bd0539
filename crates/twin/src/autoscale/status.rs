//! The text of Cluster Autoscaler's status ConfigMap: YAML since 1.30, and prose before.

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Too many of the cluster's nodes are unready, so it scales nothing.
    pub is_unhealthy: bool,
    pub groups: Vec<GroupStatus>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct GroupStatus {
    pub name: String,
    pub size: Option<u32>,
    pub most: Option<u32>,
    pub is_unhealthy: bool,
    /// A scale-up has failed, and it waits before the next.
    pub backs_off: bool,
}

impl Status {
    /// In both forms, a group's name comes before all else that is said of it.
    pub fn parse(text: &str) -> Self {
        let mut status = Self::default();
        let mut is_in_groups = false;
        for line in text.lines().map(|line| line.trim().trim_start_matches("- ")) {
            let (key, value) = line.split_once(':').unwrap_or_default();
            let figure = |key: &str| {
                let rest = line.split_once(key)?.1.trim_start_matches([':', '=', ' ']);
                rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
            };
            let is_state = ["status", "health", "scaleUp"].iter().any(|known| key.eq_ignore_ascii_case(known));
            let says = |state: &str| is_state && value.split(|c: char| !c.is_alphabetic()).any(|word| word == state);
            is_in_groups |= key.eq_ignore_ascii_case("nodeGroups");
            if is_in_groups && key.eq_ignore_ascii_case("name") {
                let name = value.trim().trim_matches(['"', '\'']).rsplit('/').next().unwrap_or_default();
                status.groups.push(GroupStatus { name: name.to_owned(), ..GroupStatus::default() });
            } else if let Some(group) = status.groups.last_mut() {
                group.size = group.size.or(figure("cloudProviderTarget"));
                group.most = group.most.or(figure("maxSize"));
                group.is_unhealthy |= says("Unhealthy");
                group.backs_off |= says("Backoff");
            } else {
                status.is_unhealthy |= says("Unhealthy");
            }
        }
        status
    }
}
