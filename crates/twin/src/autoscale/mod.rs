//! Node autoscalers: the nodes that a cluster can get. They join a run as absent *spares*, which it brings in when a
//! pod has nowhere else to go.

mod cluster_autoscaler;
mod find;
mod groups;
mod karpenter;
mod labels;
mod limits;
mod machines;
mod node_pool;
mod pools;
mod providers;
mod status;
mod supply;
mod tailor;
mod zones;

pub use groups::Autoscalers;
pub use karpenter::{is_full, takes_pod};
pub use labels::normalised;
pub use node_pool::NodePool;
pub use pools::pool_of;
pub use supply::Supply;
pub use tailor::suits;
