//! `[[pool]]`: whether a set of nodes can grow, for clusters where plimsoll cannot see that itself.

use serde::Deserialize;

use crate::api::LabelSelector;

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "WirePool")]
pub struct Pool {
    pub selector: LabelSelector,
    /// The size that an autoscaler can take it to; `None` for a fixed pool.
    pub max_nodes: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct WirePool {
    #[serde(deserialize_with = "super::from_text")]
    selector: LabelSelector,
    #[serde(default)]
    fixed: bool,
    max_nodes: Option<u32>,
}

impl TryFrom<WirePool> for Pool {
    type Error = &'static str;

    fn try_from(WirePool { selector, fixed, max_nodes }: WirePool) -> Result<Self, Self::Error> {
        if fixed == max_nodes.is_some() {
            return Err("a pool needs either `fixed = true` or `max-nodes = N`");
        }
        Ok(Self { selector, max_nodes })
    }
}
