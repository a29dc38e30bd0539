//! What the self-contained pages share.

/// Colours for light and dark, type and tables. Every page inlines it before its own style.
pub const BASE_STYLE: &str = include_str!("base.css");
