//! Opens a snapshot file: gzipped or not, UTF-8 or UTF-16, JSON or YAML. It is read as a stream, never held whole.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::gather::Gathered;
use super::{Snapshot, json, yaml};
use crate::InputError;
use crate::manifest::json::is_comment;
use crate::manifest::{NOT_TEXT, after_chatter, as_utf8, limits};

/// Enough to see past kubectl's warnings.
const HEAD_BYTES: u64 = 16 << 10;

type Input<'a> = Box<dyn Read + Send + 'a>;

pub(super) fn gather_file(path: &Path, gathered: &mut Gathered) -> Result<(), InputError> {
    let file = path.display().to_string();
    let input =
        File::open(path).map_err(|error| InputError::new(&file, format!("cannot read the snapshot: {error}")))?;
    match input.metadata().is_ok_and(|about| about.len() > limits::SNAPSHOT_BYTES) {
        true => Err(too_large(&file)),
        false => read_at_most(&file, input, limits::SNAPSHOT_BYTES, gathered),
    }
}

/// Reads a snapshot. `file` names it in errors.
pub fn read(file: &str, input: impl Read + Send) -> Result<Snapshot, InputError> {
    read_within(file, input, limits::SNAPSHOT_BYTES)
}

/// As [`read`], with another limit on the input's length.
pub fn read_within(file: &str, input: impl Read + Send, most_bytes: u64) -> Result<Snapshot, InputError> {
    let mut gathered = Gathered::default();
    read_at_most(file, input, most_bytes, &mut gathered)?;
    Ok(gathered.finish())
}

fn too_large(file: &str) -> InputError {
    InputError::new(file, format!("the snapshot is over the limit of {} GiB", limits::SNAPSHOT_BYTES >> 30))
}

fn read_at_most(
    file: &str,
    input: impl Read + Send,
    most_bytes: u64,
    gathered: &mut Gathered,
) -> Result<(), InputError> {
    let (head, input) = text_of(Box::new(input)).map_err(|error| InputError::new(file, error))?;
    let head = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if head.contains('\0') {
        return Err(InputError::new(file, NOT_TEXT));
    }
    let (chatter, body) = head.split_at(after_chatter(head));
    let (mut input, line) = (input.take(most_bytes + 1), chatter.matches('\n').count() + 1);
    input.read_exact(&mut vec![0; chatter.len()]).map_err(|error| InputError::new(file, error))?;
    let before = gathered.count;
    let body = body.trim_start();
    let read = match body.starts_with('{') || is_comment(body.as_bytes()) {
        true => json::read(file, &mut input, line, gathered),
        false => yaml::read(file, BufReader::new(&mut input), line, gathered),
    };
    if input.limit() == 0 {
        return Err(too_large(file));
    }
    read?;
    if gathered.count == before { Err(InputError::new(file, "the file is empty")) } else { Ok(()) }
}

/// The input as UTF-8 with no byte order mark, and a copy of how that starts.
fn text_of(input: Input<'_>) -> io::Result<(Vec<u8>, Input<'_>)> {
    let (head, mut input) = peek(input)?;
    if head.starts_with(&[0x1f, 0x8b]) {
        let packed = BufReader::with_capacity(64 << 10, input).take(u64::MAX);
        input = Box::new(Unpacked { decoder: MultiGzDecoder::new(packed), length: 0 });
    }
    peek(Box::new(as_utf8(input)))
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
