//! What `audit`, `who-can` and `policy` print.

pub mod access;
pub mod baseline;
mod html;
mod markdown;
pub mod pages;
pub mod policies;
mod sarif;
mod sections;
mod slack;
mod summary;
mod text;
mod wire;

pub use wire::Report;

#[cfg(test)]
mod tests {
    use crate::json::assert_published;

    #[test]
    fn schemas_are_published() {
        assert_published::<super::Report>();
        assert_published::<super::baseline::Baseline>();
        assert_published::<super::pages::Pages>();
        assert_published::<super::policies::Policies>();
        assert_published::<super::access::Answer>();
    }

    #[test]
    fn the_rules_manual_is_up_to_date() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md");
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(path, super::pages::manual()).unwrap();
        }
        let is_current = std::fs::read_to_string(path).unwrap_or_default() == super::pages::manual();
        assert!(is_current, "rerun with UPDATE_SCHEMAS=1: {path}");
    }
}
