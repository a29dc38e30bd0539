//! Reads a JSON snapshot as a stream: one core finds the next block's items while the others parse this block's.

use std::io::Read;

use rayon::prelude::*;

use super::Item;
use super::read::{Found, Gathered, NOT_A_SNAPSHOT, Shell};
use super::split::{Piece, Splitter, Unexpected};
use crate::InputError;
use crate::manifest::{NOT_TEXT, limits};

const BLOCK_BYTES: usize = 2 << 20;
/// A block of tiny items would take a hundred times its size if all were parsed at once.
const BATCH_ITEMS: usize = 16_384;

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
    /// The bytes of a block that is done with: fresh memory costs a page fault for every 4 KiB.
    spare: Vec<u8>,
    line: usize,
}

impl<R: Read> Blocks<'_, R> {
    fn next(&mut self) -> Result<Option<Block>, InputError> {
        let mut bytes = std::mem::take(&mut self.spare);
        bytes.clear();
        bytes.reserve(self.carried.len() + BLOCK_BYTES);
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
        let (pieces, used) = self.splitter.split(&block.bytes).map_err(|unexpected| match unexpected {
            Unexpected::Byte(offset) => block.error(self.file, offset, NOT_A_SNAPSHOT),
            Unexpected::Depth(offset) => block.error(self.file, offset, limits::too_deep()),
        })?;
        if block.bytes.len() - used + self.splitter.shell().len() > limits::ITEM_BYTES {
            return Err(block.error(self.file, used, limits::item_too_large()));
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

/// The error has an offset in the block, if it has a place.
fn parse(block: &Block, piece: &Piece, list: &Option<(String, String)>) -> Result<Found, (Option<usize>, String)> {
    let (bytes, offset) = match piece {
        Piece::Item(range) => (&block.bytes[range.clone()], Some(range.start)),
        Piece::Document(text) => (text.as_slice(), None),
    };
    let json =
        std::str::from_utf8(bytes).map_err(|error| (offset.map(|at| at + error.valid_up_to()), NOT_TEXT.to_owned()))?;
    if bytes.len() > limits::VALUES && memchr::memchr_iter(b',', bytes).count() > limits::VALUES {
        return Err((offset, format!("this item holds more than the limit of {} values", limits::VALUES)));
    }
    if offset.is_none() {
        return Found::document(json).map_err(|cause| (None, cause));
    }
    let listed_as = list.as_ref().map(|(api_version, kind)| (api_version.as_str(), kind.as_str()));
    Item::parse(json, listed_as).map(Found::Item).map_err(|cause| (offset, cause))
}

fn gather(file: &str, block: &Block, gathered: &mut Gathered) -> Result<(), InputError> {
    for document in block.pieces.split_inclusive(|piece| matches!(piece, Piece::Document(_))) {
        let list = match document.last() {
            Some(Piece::Document(text)) => {
                serde_json::from_slice::<Shell>(text).ok().and_then(|shell| shell.item_type())
            }
            _ => block.open_list.clone(),
        };
        for batch in document.chunks(BATCH_ITEMS) {
            for found in batch.par_iter().map(|piece| parse(block, piece, &list)).collect::<Vec<_>>() {
                let added = found.and_then(|found| gathered.add(found).map_err(|cause| (None, cause)));
                added.map_err(|(offset, cause)| match offset {
                    Some(offset) => block.error(file, offset, cause),
                    None => InputError::new(file, cause),
                })?;
            }
        }
    }
    Ok(())
}

/// `line` is the number of the input's first line.
pub fn read(file: &str, input: impl Read + Send, line: usize, gathered: &mut Gathered) -> Result<(), InputError> {
    let mut blocks =
        Blocks { file, input, splitter: Splitter::default(), carried: Vec::new(), spare: Vec::new(), line };
    let mut current = blocks.next()?;
    while let Some(block) = current {
        let (next, added) = rayon::join(|| blocks.next(), || gather(file, &block, gathered));
        added?;
        current = next?;
        blocks.spare = block.bytes;
    }
    Ok(())
}
