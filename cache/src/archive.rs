//! The container of a pack: a catalogue, and parts that are read and checked only when needed.
//!
//! | bytes | content |
//! |---|---|
//! | 8 | `FFTSPACK` |
//! | 4 | the format's version, little-endian |
//! | 4 | the index's length, little-endian |
//! | 32 | BLAKE3 of the 16 bytes above and the index |
//! | that length | the index in postcard's encoding: each part's length and BLAKE3, then the catalogue |
//! | the rest | the parts, in order and without gaps |

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MAGIC: [u8; 8] = *b"FFTSPACK";
const VERSION: u32 = 1;
const HEADER_BYTES: u64 = 48;

type Digest = [u8; blake3::OUT_LEN];

/// Why a pack cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{pack}: {kind}")]
#[non_exhaustive]
pub struct PackError {
    /// The pack's path, or words for one in memory.
    pub pack: String,
    /// What is wrong.
    pub kind: PackErrorKind,
}

/// What is wrong with a pack.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PackErrorKind {
    /// The system could not read or write it.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is some other kind of file.
    #[error("it is not a pack of fftsmith")]
    NotAPack,
    /// A later release wrote it, in a format of this version.
    #[error("it is a pack of format {0}, which needs a later release of fftsmith")]
    Format(u32),
    /// It is cut short or altered.
    #[error("the pack is damaged: {0}")]
    Damaged(&'static str),
    /// It is whole, and holds a graph or an option that only a later release knows.
    #[error("the pack needs a later release of fftsmith: {0}")]
    Unsupported(String),
    /// A saved plan was expected.
    #[error("it is a pack, but not a saved plan")]
    NotAPlan,
}

impl PackError {
    fn new(pack: impl ToString, kind: impl Into<PackErrorKind>) -> Self {
        Self { pack: pack.to_string(), kind: kind.into() }
    }

    /// Whether the pack or its path is at fault, rather than the system.
    pub fn is_bad_input(&self) -> bool {
        use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
        let PackErrorKind::Io(error) = &self.kind else { return true };
        matches!(error.kind(), NotFound | NotADirectory | PermissionDenied)
    }
}

/// The number of a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part(u32);

/// An open pack, without its catalogue.
pub struct Archive {
    name: String,
    storage: Storage,
    /// Each part's length and checksum.
    parts: Vec<(u64, Digest)>,
    starts: Vec<u64>,
    length: u64,
}

/// A file is read and not mapped, since a mapped one that shrinks kills the process.
enum Storage {
    File(File),
    Memory(Cow<'static, [u8]>),
}

impl Archive {
    /// Reads the index of a file, which stays open, and gives the catalogue.
    pub fn open<T: DeserializeOwned>(path: &Path) -> Result<(Self, T), PackError> {
        let open = || {
            // Opening a named pipe would block, so look first.
            if !fs::metadata(path)?.is_file() {
                return Err(PackErrorKind::NotAPack);
            }
            let file = File::open(path)?;
            Ok((file.metadata()?.len(), file))
        };
        let (length, file) = open().map_err(|kind| PackError::new(path.display(), kind))?;
        Self::new(path.display().to_string(), Storage::File(file), length)
    }

    /// The same for the bytes of a file.
    pub fn from_bytes<T: DeserializeOwned>(
        bytes: Cow<'static, [u8]>,
    ) -> Result<(Self, T), PackError> {
        let length = bytes.len() as u64;
        Self::new("the pack in memory".into(), Storage::Memory(bytes), length)
    }

    fn new<T: DeserializeOwned>(
        name: String,
        storage: Storage,
        length: u64,
    ) -> Result<(Self, T), PackError> {
        let mut archive = Self { name, storage, parts: Vec::new(), starts: Vec::new(), length };
        if *archive.range(0, length.min(8))? != MAGIC {
            return Err(archive.error(PackErrorKind::NotAPack));
        }
        let header = archive.range(0, HEADER_BYTES)?;
        let number = |at: usize| u32::from_le_bytes(std::array::from_fn(|i| header[at + i]));
        let index = archive.range(HEADER_BYTES, number(12).into())?;
        if checksum(&header[..16], &index) != header[16..] {
            return Err(archive.damaged("its index fails its checksum"));
        }
        if number(8) != VERSION {
            return Err(archive.error(PackErrorKind::Format(number(8))));
        }
        let mut end = HEADER_BYTES + index.len() as u64;
        let (parts, catalogue) = archive.decode(&index)?;
        archive.parts = parts;
        for (bytes, _) in &archive.parts {
            archive.starts.push(end);
            end = end.saturating_add(*bytes);
        }
        if end != length {
            return Err(archive.damaged("it is not as long as its index says"));
        }
        Ok((archive, catalogue))
    }

    /// Its path, or words for one in memory.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The checked bytes of a part.
    pub fn bytes(&self, Part(number): Part) -> Result<Cow<'_, [u8]>, PackError> {
        let found = self.parts.get(number as usize);
        let (length, digest) = found.ok_or_else(|| self.damaged("a part is missing"))?;
        let bytes = self.range(self.starts[number as usize], *length)?;
        match blake3::hash(&bytes) == *digest {
            true => Ok(bytes),
            false => Err(self.damaged("a part fails its checksum")),
        }
    }

    /// The value in a part.
    pub fn value<T: DeserializeOwned>(&self, part: Part) -> Result<T, PackError> {
        self.decode(&self.bytes(part)?)
    }

    /// Checks every part.
    pub fn verify(&self) -> Result<(), PackError> {
        (0..self.parts.len() as u32).try_for_each(|number| self.bytes(Part(number)).map(drop))
    }

    /// The whole file.
    pub fn contents(&self) -> Result<Cow<'_, [u8]>, PackError> {
        self.range(0, self.length)
    }

    /// Writes the whole file under another name, and renames it.
    pub fn save(&self, path: &Path) -> Result<(), PackError> {
        let bytes = self.contents()?;
        let write = || {
            let mut builder = tempfile::Builder::new();
            builder.prefix(".fftsmith-").permissions(Permissions::from_mode(0o666));
            let mut file = builder.tempfile_in(path.parent().unwrap_or(path))?;
            file.write_all(&bytes)?;
            file.as_file().sync_data()?;
            file.persist(path).map(drop).map_err(|failure| failure.error)
        };
        write().map_err(|error| PackError::new(path.display(), error))
    }

    /// An error that names this pack.
    pub fn error(&self, kind: impl Into<PackErrorKind>) -> PackError {
        PackError::new(&self.name, kind)
    }

    fn damaged(&self, how: &'static str) -> PackError {
        self.error(PackErrorKind::Damaged(how))
    }

    fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, PackError> {
        postcard::from_bytes(bytes).map_err(|_| self.damaged("its encoding is faulty"))
    }

    fn range(&self, start: u64, length: u64) -> Result<Cow<'_, [u8]>, PackError> {
        let short = || self.damaged("it is cut short");
        let end = start.checked_add(length).filter(|&end| end <= self.length).ok_or_else(short)?;
        match &self.storage {
            Storage::Memory(bytes) => Ok(bytes[start as usize..end as usize].into()),
            Storage::File(file) => {
                let mut bytes = Vec::new();
                let reserved = bytes.try_reserve_exact(length as usize);
                reserved.map_err(|error| self.error(io::Error::from(error)))?;
                bytes.resize(length as usize, 0);
                match file.read_exact_at(&mut bytes, start) {
                    Ok(()) => Ok(bytes.into()),
                    Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(short()),
                    Err(error) => Err(self.error(error)),
                }
            }
        }
    }
}

/// Collects the parts of a pack, and stores equal ones once.
#[derive(Default)]
pub struct ArchiveWriter {
    parts: Vec<(u64, Digest)>,
    numbers: HashMap<Digest, Part>,
    body: Vec<u8>,
}

impl ArchiveWriter {
    /// The part with these bytes.
    pub fn bytes(&mut self, bytes: &[u8]) -> Part {
        let digest = blake3::hash(bytes).into();
        *self.numbers.entry(digest).or_insert_with(|| {
            self.body.extend_from_slice(bytes);
            self.parts.push((bytes.len() as u64, digest));
            Part(self.parts.len() as u32 - 1)
        })
    }

    /// The part with this value.
    pub fn value(&mut self, value: &impl Serialize) -> Part {
        self.bytes(&encode(value))
    }

    /// The file's bytes.
    pub fn finish(self, catalogue: &impl Serialize) -> Vec<u8> {
        assemble(VERSION, &encode(&(&self.parts, catalogue)), &self.body)
    }
}

fn assemble(version: u32, index: &[u8], body: &[u8]) -> Vec<u8> {
    let start = [&MAGIC[..], &version.to_le_bytes(), &(index.len() as u32).to_le_bytes()].concat();
    [&start[..], &checksum(&start, index), index, body].concat()
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data can be written to memory")
}

fn checksum(start: &[u8], index: &[u8]) -> Digest {
    blake3::Hasher::new().update(start).update(index).finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(bytes: Vec<u8>) -> Result<(Archive, Vec<Part>), PackError> {
        Archive::from_bytes(bytes.into())
    }

    fn sample() -> Vec<u8> {
        let mut writer = ArchiveWriter::default();
        let parts = vec![writer.bytes(b"one"), writer.bytes(b"two"), writer.bytes(b"one")];
        writer.finish(&parts)
    }

    #[test]
    fn equal_parts_are_stored_once_and_checked_only_when_read() {
        let mut bytes = sample();
        assert!(bytes.ends_with(b"onetwo"));
        *bytes.last_mut().unwrap() ^= 1;
        let (archive, parts) = open(bytes).unwrap();
        assert_eq!(*archive.bytes(parts[2]).unwrap(), *b"one");
        assert!(matches!(archive.bytes(parts[1]).unwrap_err().kind, PackErrorKind::Damaged(_)));
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_an_error() {
        for bytes in crate::entry::tests::damaged(&sample()) {
            let error = open(bytes).and_then(|(archive, _)| archive.verify()).unwrap_err();
            assert!(matches!(error.kind, PackErrorKind::Damaged(_) | PackErrorKind::NotAPack));
        }
    }

    #[test]
    fn a_later_format_is_told_from_damage() {
        let error = open(assemble(2, b"anything", b"")).err().unwrap();
        assert!(matches!(error.kind, PackErrorKind::Format(2)));
    }
}
