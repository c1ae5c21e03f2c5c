//! The header of a WAV file: a RIFF container with a `fmt ` chunk and then a `data` chunk.
//!
//! Interleaved samples are an array `[channels, samples]` in Fortran order, so they are read like
//! those of a `.npy` file. The `hound` crate is no use here: it has no 64-bit samples, and takes
//! the low end of a sample that is narrower than its container, where the format has the high end.

use std::io::{Read, Seek};

use crate::encoding::{Encoding, Kind};
use crate::header::{ArrayError, Header, read_field};

/// RF64 and BW64, for recordings of over 4 GiB, have the length of the data in a `ds64` chunk.
pub const SIGNATURES: [&[u8]; 3] = [b"RIFF", b"RF64", b"BW64"];

/// The most chunks before the data. A file of zeros would be millions of empty ones.
const MAX_CHUNKS: usize = 4096;

const PCM: u32 = 1;
const FLOAT: u32 = 3;
/// The true format then opens a GUID at the end of the chunk.
const EXTENSIBLE: u32 = 0xfffe;
const GUID_TAIL: [u8; 12] = [0, 0, 0x10, 0, 0x80, 0, 0, 0xaa, 0, 0x38, 0x9b, 0x71];

/// The length of the data as a program leaves it that writes to a pipe.
const UNKNOWN_LENGTH: u32 = u32::MAX;

/// Reads from the signature to the first sample, in a file of `file_bytes`.
pub fn read_header(reader: &mut (impl Read + Seek), file_bytes: u64) -> Result<Header, ArrayError> {
    let (_signature, riff_bytes) = (read_field(reader, 4)?, read_field(reader, 4)?);
    if &read_field(reader, 4)?.to_le_bytes() != b"WAVE" {
        return Err(ArrayError::UnknownFormat);
    }
    let (mut format, mut long_length, mut chunks) = (None, None, 0..MAX_CHUNKS);
    let length = loop {
        chunks.next().ok_or(ArrayError::Malformed("over 4096 chunks precede the data"))?;
        let (name, length) = (read_field(reader, 4)?.to_le_bytes(), read_field(reader, 4)?);
        if &name == b"data" {
            break length;
        }
        let mut chunk = reader.by_ref().take(length.into());
        if &name == b"fmt " {
            format = Some(read_format(&mut chunk)?);
        } else if &name == b"ds64" {
            let mut lengths = [[0; 8]; 2];
            chunk.read_exact(lengths.as_flattened_mut())?;
            long_length = Some(u64::from_le_bytes(lengths[1])).filter(|&length| length > 0);
        }
        // Chunks start at even positions.
        let rest = chunk.limit() as i64 + i64::from(length % 2);
        reader.seek_relative(rest)?;
    };
    let (encoding, channels) =
        format.ok_or(ArrayError::Malformed("no format precedes the data"))?;
    let start = reader.stream_position()?;
    let rest = file_bytes.saturating_sub(start);
    let length = match length {
        UNKNOWN_LENGTH => long_length.unwrap_or(rest),
        // A recorder that is interrupted leaves the lengths with which it began.
        0 if u64::from(riff_bytes) + 8 != file_bytes => rest,
        length => length.into(),
    };
    let shape = vec![channels, length as usize / (channels * encoding.size())];
    Ok(Header { encoding, shape, fortran_order: true, is_sound: true })
}

/// The encoding and the number of channels.
fn read_format(chunk: &mut impl Read) -> Result<(Encoding, usize), ArrayError> {
    let mut tag = read_field(chunk, 2)?;
    let channels = read_field(chunk, 2)?;
    let _rates = (read_field(chunk, 4)?, read_field(chunk, 4)?);
    let frame_bytes = read_field(chunk, 2)?;
    let bits = read_field(chunk, 2)?;
    if tag == EXTENSIBLE {
        let mut extension = [0; 24];
        chunk.read_exact(&mut extension)?;
        if extension.ends_with(&GUID_TAIL) {
            tag = read_field(&mut &extension[8..], 4)?;
        }
    }
    let size = bits.div_ceil(8);
    let kind = match (tag, size) {
        (PCM, 1) => Some(Kind::Unsigned),
        (PCM, _) => Some(Kind::Signed),
        (FLOAT, _) => Some(Kind::Float),
        _ => None,
    };
    let encoding = kind.and_then(|kind| Encoding::new(kind, size as usize, false));
    let encoding = encoding.ok_or(ArrayError::SampleFormat { tag, bits })?;
    if channels == 0 || frame_bytes != channels * size {
        return Err(ArrayError::Malformed(
            "the size of a frame does not fit its channels and bits",
        ));
    }
    Ok((encoding, channels as usize))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn chunk(name: &[u8], body: &[u8]) -> Vec<u8> {
        [name, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
    }

    fn format(tag: u16, channels: u16, frame_bytes: u16, bits: u16) -> Vec<u8> {
        let fields = [tag, channels, 8000, 0, 0, 0, frame_bytes, bits];
        chunk(b"fmt ", fields.map(u16::to_le_bytes).as_flattened())
    }

    fn read(chunks: &[Vec<u8>]) -> Result<Header, ArrayError> {
        let file = chunk(b"RIFF", &[b"WAVE", &chunks.concat()[..]].concat());
        read_header(&mut Cursor::new(&file), file.len() as u64)
    }

    #[test]
    fn other_chunks_are_skipped_with_their_padding() {
        let chunks = [
            chunk(b"JUNK", b"odd"),
            format(3, 2, 16, 64),
            chunk(b"fact", &[0; 8]),
            chunk(b"data", &[0; 48]),
        ];
        let header = read(&chunks).unwrap();
        assert_eq!((header.encoding.to_string(), header.shape), ("float64".into(), vec![2, 3]));
    }

    #[test]
    fn data_of_unknown_length_runs_to_the_end() {
        let data = [&b"data\xff\xff\xff\xff"[..], &[0; 10]].concat();
        assert_eq!(read(&[format(1, 1, 2, 16), data]).unwrap().shape, [1, 5]);
    }

    #[test]
    fn an_interrupted_recording_is_not_taken_for_an_empty_one() {
        let chunks = [format(1, 1, 2, 16), chunk(b"data", &[]), chunk(b"LIST", b"INFO")];
        assert_eq!(read(&chunks).unwrap().shape, [1, 0]);
        let file = [b"RIFF\x24\0\0\0WAVE", &chunks[..2].concat()[..], &[0; 10]].concat();
        let header = read_header(&mut Cursor::new(&file), file.len() as u64).unwrap();
        assert_eq!(header.shape, [1, 5]);
    }

    #[test]
    fn a_long_recording_has_its_length_in_another_chunk() {
        let lengths = chunk(b"ds64", [0, 6_u64 << 30, 0].map(u64::to_le_bytes).as_flattened());
        let chunks = [lengths, format(1, 2, 4, 16), b"data\xff\xff\xff\xff".into()];
        assert_eq!(read(&chunks).unwrap().shape, [2, 3 << 29]);
    }

    #[test]
    fn faults_are_named() {
        let data = || chunk(b"data", &[0; 4]);
        for (chunks, cause) in [
            (vec![format(7, 1, 1, 8), data()], "format 0x7"),
            (vec![format(1, 1, 0, 0), data()], "0 bits"),
            (vec![format(1, 0, 0, 16), data()], "frame"),
            (vec![format(1, 1, 4, 24), data()], "frame"),
            (vec![data()], "no format"),
            (vec![vec![0; 8 * MAX_CHUNKS], data()], "chunks"),
            (vec![format(1, 1, 2, 16)], "cut short"),
        ] {
            let message = read(&chunks).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
