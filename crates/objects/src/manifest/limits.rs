//! How much input is read before it is refused. `docs/input.md` lists these.

pub const FILE_BYTES: usize = 64 << 20;
/// Large CRDs reach about half of this.
pub const NESTING: usize = 100;
/// Scalars and collections in one file.
pub const VALUES: usize = 2_000_000;
/// What aliases and merge keys may copy in one file.
pub const COPIED_VALUES: usize = 500_000;
pub const COPIED_BYTES: usize = 64 << 20;

/// One item of a snapshot. etcd holds 1.5 MiB at most, but a release record is that much compressed.
pub const ITEM_BYTES: usize = 32 << 20;
/// The largest clusters that Kubernetes supports have about a third of these.
pub const SNAPSHOT_ITEMS: usize = 1_500_000;
pub const SNAPSHOT_BYTES: u64 = 16 << 30;
/// A gzipped snapshot may unpack to [`FILE_BYTES`] and this many times its own size.
pub const GZIP_RATIO: u64 = 400;
/// `plimsoll.toml`.
pub const SETTINGS_BYTES: usize = 1 << 20;

pub(crate) fn item_too_large() -> String {
    format!("this item is over the limit of {} MiB, or a bracket or quote is not closed", ITEM_BYTES >> 20)
}

pub(crate) fn too_large() -> String {
    format!("the file is over the limit of {} MiB", FILE_BYTES >> 20)
}

pub(crate) fn too_deep() -> String {
    format!("values are nested deeper than the limit of {NESTING} levels")
}

/// What one file has used so far.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    values: usize,
    copied_values: usize,
    copied_bytes: usize,
}

impl Budget {
    pub fn value(&mut self, depth: usize) -> Result<(), String> {
        self.values += 1;
        match () {
            () if depth > NESTING => Err(too_deep()),
            () if self.values > VALUES => Err(format!("the file holds more than the limit of {VALUES} values")),
            () => Ok(()),
        }
    }

    pub fn copy(&mut self, values: usize, bytes: usize) -> Result<(), String> {
        self.copied_values += values;
        self.copied_bytes += bytes;
        if self.copied_values > COPIED_VALUES || self.copied_bytes > COPIED_BYTES {
            return Err(format!(
                "aliases expand past the limit of {COPIED_VALUES} values or {} MiB",
                COPIED_BYTES >> 20
            ));
        }
        Ok(())
    }
}
