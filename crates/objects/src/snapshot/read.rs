//! Reads a snapshot file as a stream: one core finds the next block's items while the others parse this block's.

use std::io::{BufRead, BufReader, Read};

use rayon::prelude::*;
use serde::Deserialize;

use super::split::{Piece, Splitter, Unexpected};
use super::{Builder, FORMAT, Header, Item, Snapshot};
use crate::InputError;

const BLOCK_BYTES: usize = 4 << 20;
/// etcd refuses objects of a fortieth of this.
const MAX_ITEM_BYTES: usize = 64 << 20;

/// Reads a snapshot, plain or gzipped. `file` names it in errors.
pub fn read(file: &str, input: impl Read + Send) -> Result<Snapshot, InputError> {
    let mut input = BufReader::new(input);
    if input.fill_buf().map_err(|error| InputError::new(file, error))?.starts_with(&[0x1f, 0x8b]) {
        read_json(file, flate2::bufread::MultiGzDecoder::new(input))
    } else {
        read_json(file, input)
    }
}

struct Block {
    bytes: Vec<u8>,
    first_line: usize,
    pieces: Vec<Piece>,
    /// The item type of the typed list (`PodList`) that the block ends in.
    open_list: Option<(String, String)>,
}

impl Block {
    fn error(&self, file: &str, offset: usize, cause: impl std::fmt::Display) -> InputError {
        let before = &self.bytes[..offset];
        let line = self.first_line + memchr::memchr_iter(b'\n', before).count();
        let column = offset - memchr::memrchr(b'\n', before).map_or(0, |at| at + 1) + 1;
        InputError::new(file, cause).at(line as u32, column as u32)
    }
}

struct Blocks<'a, R> {
    file: &'a str,
    input: R,
    splitter: Splitter,
    carried: Vec<u8>,
    line: usize,
}

impl<R: Read> Blocks<'_, R> {
    fn next(&mut self) -> Result<Option<Block>, InputError> {
        let mut bytes = Vec::with_capacity(self.carried.len() + BLOCK_BYTES);
        bytes.append(&mut self.carried);
        let added = (&mut self.input).take(BLOCK_BYTES as u64).read_to_end(&mut bytes);
        let added = added.map_err(|error| InputError::new(self.file, error))?;
        let mut block = Block { bytes, first_line: self.line, pieces: Vec::new(), open_list: None };
        if added == 0 {
            return match self.splitter.is_between_documents() {
                true => Ok(None),
                false => Err(block.error(self.file, block.bytes.len(), "the JSON ends early; the file is cut short")),
            };
        }
        let (pieces, used) = self.splitter.split(&block.bytes).map_err(|Unexpected(offset)| {
            block.error(self.file, offset, "expected an object; a snapshot is a List, as `kubectl get -o json` writes")
        })?;
        if block.bytes.len() - used + self.splitter.shell().len() > MAX_ITEM_BYTES {
            return Err(block.error(self.file, used, "this item is over 64 MiB, or a bracket or quote is not closed"));
        }
        block.pieces = pieces;
        block.open_list = serde_json::from_slice::<Shell>(&[self.splitter.shell(), b"]}"].concat())
            .ok()
            .and_then(|shell| shell.item_type());
        self.carried = block.bytes[used..].to_vec();
        self.line += memchr::memchr_iter(b'\n', &block.bytes[..used]).count();
        Ok(Some(block))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Shell {
    api_version: String,
    kind: String,
    plimsoll: Option<Header>,
}

impl Shell {
    fn item_type(&self) -> Option<(String, String)> {
        let kind = self.kind.strip_suffix("List").filter(|kind| !kind.is_empty())?;
        Some((self.api_version.clone(), kind.to_owned()))
    }
}

enum Parsed {
    Item(Item),
    List(Option<Header>),
}

fn parse(file: &str, block: &Block, index: usize) -> Result<Parsed, InputError> {
    match &block.pieces[index] {
        Piece::Item(range) => {
            let fail = |cause: String| block.error(file, range.start, cause);
            let json = std::str::from_utf8(&block.bytes[range.clone()]).map_err(|error| fail(error.to_string()))?;
            let item = Item::parse(json, None).or_else(|cause| match enclosing_type(block, index) {
                Some((api_version, kind)) => Item::parse(json, Some((&api_version, &kind))),
                None => Err(cause),
            });
            item.map(Parsed::Item).map_err(fail)
        }
        Piece::Document(text) => {
            let shell: Shell = serde_json::from_slice(text).map_err(|error| InputError::new(file, error))?;
            if shell.kind.ends_with("List") {
                return Ok(Parsed::List(shell.plimsoll));
            }
            let item = Item::parse(&String::from_utf8_lossy(text), None);
            item.map(Parsed::Item).map_err(|cause| InputError::new(file, format!("not a snapshot: {cause}")))
        }
    }
}

fn enclosing_type(block: &Block, index: usize) -> Option<(String, String)> {
    let closed = block.pieces[index..].iter().find_map(|piece| match piece {
        Piece::Document(text) => Some(serde_json::from_slice::<Shell>(text).ok()?.item_type()),
        Piece::Item(_) => None,
    });
    closed.unwrap_or_else(|| block.open_list.clone())
}

fn read_json(file: &str, input: impl Read + Send) -> Result<Snapshot, InputError> {
    let mut blocks = Blocks { file, input, splitter: Splitter::default(), carried: Vec::new(), line: 1 };
    let (mut builder, mut header, mut empty) = (Builder::default(), None, true);
    let mut current = blocks.next()?;
    while let Some(block) = current {
        empty &= block.pieces.is_empty();
        let (next, added) = rayon::join(
            || blocks.next(),
            || {
                let parsed: Vec<_> =
                    (0..block.pieces.len()).into_par_iter().map(|at| parse(file, &block, at)).collect();
                parsed.into_iter().try_for_each(|parsed| {
                    match parsed? {
                        Parsed::Item(item) => builder.add(item),
                        Parsed::List(stated) => header = stated.or(header.take()),
                    }
                    Ok::<_, InputError>(())
                })
            },
        );
        added?;
        current = next?;
    }
    match header {
        _ if empty => Err(InputError::new(file, "the file is empty")),
        Some(Header { format, .. }) if format > FORMAT => Err(InputError::new(
            file,
            format!("snapshot format {format} needs a newer plimsoll; this one reads {FORMAT}"),
        )),
        header => Ok(builder.finish(header)),
    }
}
