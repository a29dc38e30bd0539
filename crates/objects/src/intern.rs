//! Interned strings.

use std::cell::Cell;
use std::fmt;
use std::hash::BuildHasher;

use serde::de::{Deserialize, Deserializer, Visitor};

/// An interned string: copied, compared and hashed as a pointer, ordered as text.
pub type Name = ustr::Ustr;

const RECENT_NAMES: usize = 1024;

thread_local! {
    /// A snapshot repeats a few strings millions of times, and the shared table costs a lock and a cache miss.
    static RECENT: [Cell<Option<Name>>; RECENT_NAMES] = const { [const { Cell::new(None) }; RECENT_NAMES] };
}

/// Interns `text`.
pub fn name(text: &str) -> Name {
    RECENT.with(|recent| {
        let slot = &recent[rustc_hash::FxBuildHasher.hash_one(text) as usize % RECENT_NAMES];
        let found = slot.get().filter(|held| held.as_str() == text).unwrap_or_else(|| ustr::ustr(text));
        slot.set(Some(found));
        found
    })
}

/// A [`Name`] that is read through [`name`].
pub(crate) struct Common(pub Name);

impl<'de> Deserialize<'de> for Common {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;

        impl Visitor<'_> for Text {
            type Value = Common;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E>(self, text: &str) -> Result<Common, E> {
                Ok(Common(name(text)))
            }
        }

        deserializer.deserialize_str(Text)
    }
}

/// For `deserialize_with`, on the fields that most pods have alike.
pub(crate) fn common<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Name, D::Error> {
    Common::deserialize(deserializer).map(|common| common.0)
}
