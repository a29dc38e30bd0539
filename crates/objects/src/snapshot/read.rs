//! Opens a snapshot file: gzipped or not, UTF-8 or UTF-16, JSON or YAML. It is read as a stream, never held whole.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;
use serde_json::Value;

use super::{Builder, FORMAT, Header, Item, Snapshot, Stored, json, yaml};
use crate::InputError;
use crate::apply::schema;
use crate::manifest::json::is_comment;
use crate::manifest::{NOT_TEXT, after_chatter, limits};

/// Enough to see past kubectl's warnings.
const HEAD_BYTES: u64 = 16 << 10;
pub(super) const NOT_A_SNAPSHOT: &str = "expected an object; a snapshot is a List, as `kubectl get -o json` writes";

type Input<'a> = Box<dyn Read + Send + 'a>;

pub fn read_file(path: &Path) -> Result<Snapshot, InputError> {
    let file = path.display().to_string();
    let input =
        File::open(path).map_err(|error| InputError::new(&file, format!("cannot read the snapshot: {error}")))?;
    match input.metadata().is_ok_and(|about| about.len() > limits::SNAPSHOT_BYTES) {
        true => Err(too_large(&file)),
        false => read(&file, input),
    }
}

/// Reads a snapshot. `file` names it in errors.
pub fn read(file: &str, input: impl Read + Send) -> Result<Snapshot, InputError> {
    read_at_most(file, input, limits::SNAPSHOT_BYTES)
}

fn too_large(file: &str) -> InputError {
    InputError::new(file, format!("the snapshot is over the limit of {} GiB", limits::SNAPSHOT_BYTES >> 30))
}

fn read_at_most(file: &str, input: impl Read + Send, most_bytes: u64) -> Result<Snapshot, InputError> {
    let (head, input) = text_of(Box::new(input)).map_err(|error| InputError::new(file, error))?;
    let head = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if head.contains('\0') {
        return Err(InputError::new(file, NOT_TEXT));
    }
    let (chatter, body) = head.split_at(after_chatter(head));
    let (mut input, line) = (input.take(most_bytes + 1), chatter.matches('\n').count() + 1);
    input.read_exact(&mut vec![0; chatter.len()]).map_err(|error| InputError::new(file, error))?;
    let mut gathered = Gathered::default();
    let body = body.trim_start();
    let read = match body.starts_with('{') || is_comment(body.as_bytes()) {
        true => json::read(file, &mut input, line, &mut gathered),
        false => yaml::read(file, BufReader::new(&mut input), line, &mut gathered),
    };
    if input.limit() == 0 {
        return Err(too_large(file));
    }
    read?;
    match gathered.count {
        0 => Err(InputError::new(file, "the file is empty")),
        _ => Ok(gathered.builder.finish(gathered.header)),
    }
}

/// The input as UTF-8 with no byte order mark, and a copy of how that starts.
fn text_of(input: Input<'_>) -> io::Result<(Vec<u8>, Input<'_>)> {
    let (mut head, mut input) = peek(input)?;
    if head.starts_with(&[0x1f, 0x8b]) {
        let packed = BufReader::with_capacity(64 << 10, input).take(u64::MAX);
        (head, input) = peek(Box::new(Unpacked { decoder: MultiGzDecoder::new(packed), length: 0 }))?;
    }
    match Encoding::for_bom(&head) {
        Some(_) => peek(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input))),
        None => Ok((head, input)),
    }
}

fn peek(mut input: Input<'_>) -> io::Result<(Vec<u8>, Input<'_>)> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(input))))
}

/// The `Take` counts the packed bytes.
struct Unpacked<R> {
    decoder: MultiGzDecoder<io::Take<R>>,
    length: u64,
}

impl<R: BufRead> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.decoder.read(buffer);
        let read =
            read.map_err(|error| io::Error::other(format!("the gzip data is damaged or cut short ({error})")))?;
        self.length += read as u64;
        let packed = u64::MAX - self.decoder.get_ref().limit();
        if self.length > limits::FILE_BYTES as u64 + packed * limits::GZIP_RATIO {
            return Err(io::Error::other(format!(
                "it unpacks to over the limit of {} times its size",
                limits::GZIP_RATIO
            )));
        }
        Ok(read)
    }
}

/// A top-level document, less its items.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Shell {
    api_version: String,
    kind: String,
    plimsoll: Option<Header>,
}

impl Shell {
    /// The `apiVersion` and `kind` of a typed list's items.
    pub fn item_type(&self) -> Option<(String, String)> {
        let kind = self.kind.strip_suffix("List").filter(|kind| !kind.is_empty())?;
        Some((self.api_version.clone(), kind.to_owned()))
    }
}

#[expect(clippy::large_enum_variant, reason = "nearly all are items, which a box would slow")]
pub(super) enum Found {
    Item(Item),
    List(Option<Box<Header>>),
}

impl Found {
    /// `list` is the `apiVersion` and `kind` that a typed list gives its items.
    pub fn item(json: &str, list: &Option<(String, String)>) -> Result<Self, String> {
        let listed_as = list.as_ref().map(|(api_version, kind)| (api_version.as_str(), kind.as_str()));
        let item = Item::parse(json, listed_as)?;
        if let Some(stored) = item.stored.as_ref().filter(|stored| is_misspelt(stored)) {
            let (api_version, kind) = (stored.api_version.as_str(), stored.kind.as_str());
            return Err(format!("{}: no API server has a kind {kind:?} in {api_version:?}", stored.metadata.name));
        }
        Ok(Self::Item(item))
    }

    pub fn document(json: &str) -> Result<Self, String> {
        let value: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        match crate::api::view::<Shell>(&value)? {
            Shell { plimsoll: Some(Header { format, .. }), .. } if format > FORMAT => {
                Err(format!("snapshot format {format} needs a newer plimsoll; this one reads {FORMAT}"))
            }
            shell if shell.kind.ends_with("List") => Ok(Self::List(shell.plimsoll.map(Box::new))),
            Shell { kind, .. } => Self::item(json, &None).map_err(|cause| match value.get("items") {
                Some(_) if kind.is_empty() => "it has `items`, but no `kind: List`".to_owned(),
                Some(_) => format!("it has `items`, but its kind is {kind:?}, not \"List\""),
                None => format!("not a snapshot: {cause}"),
            }),
        }
    }
}

/// A `node` or a `V1` would pass for a custom kind, and the cluster would be short of a node without a word.
fn is_misspelt(Stored { api_version, kind, .. }: &Stored) -> bool {
    let is_version =
        |part: &str| part.starts_with('v') && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let is_near = || schema::nearest(kind, schema::kinds_in(api_version)).is_some_and(|(distance, _)| distance <= 1);
    // A custom kind's group has a dot.
    !group.contains('.')
        && (!is_version(version)
            || !kind.bytes().all(|byte| byte.is_ascii_alphanumeric())
            || (schema::in_group(group, kind).is_none() && is_near()))
}

#[derive(Default)]
pub(super) struct Gathered {
    builder: Builder,
    header: Option<Header>,
    count: usize,
}

impl Gathered {
    pub fn add(&mut self, found: Found) -> Result<(), String> {
        self.count += 1;
        match found {
            _ if self.count > limits::SNAPSHOT_ITEMS => {
                return Err(format!("the snapshot holds more than the limit of {} objects", limits::SNAPSHOT_ITEMS));
            }
            Found::Item(item) => self.builder.add(item),
            Found::List(Some(header)) => self.header = Some(*header),
            Found::List(None) => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_stream_is_refused_at_the_limit_and_no_sooner() {
        for whole in [r#"{"kind": "List", "items": []}"#, "kind: List\nitems: []\n"] {
            assert!(read_at_most("pipe", whole.as_bytes(), whole.len() as u64).is_ok());
            let endless = whole.as_bytes().chain(io::repeat(b'\n'));
            assert_eq!(read_at_most("pipe", endless, 100_000).unwrap_err().to_string(), too_large("pipe").to_string());
        }
    }
}
