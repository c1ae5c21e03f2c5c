//! The header of NumPy's `.npy` format, versions 1.0 to 3.0: a signature, a version, a length, and
//! a Python dictionary such as `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }`.

use std::io::{self, Read, Write};

use crate::encoding::{Encoding, Kind};
use crate::header::{ArrayError, Header, read_field};

pub const SIGNATURE: &[u8] = b"\x93NUMPY";

/// All that version 1.0 can hold. Only record types, which are refused anyway, need more.
const MAX_DICTIONARY_BYTES: u32 = u16::MAX as u32;

const KINDS: [(char, Kind); 5] = [
    ('b', Kind::Bool),
    ('i', Kind::Signed),
    ('u', Kind::Unsigned),
    ('f', Kind::Float),
    ('c', Kind::Complex),
];

/// Reads from the signature to the first element.
pub fn read_header(reader: &mut impl Read) -> Result<Header, ArrayError> {
    let mut start = [0; 8];
    reader.read_exact(&mut start)?;
    let length = match start {
        [.., 1, 0] => read_field(reader, 2)?,
        [.., 2 | 3, 0] => read_field(reader, 4)?,
        [.., major, minor] => return Err(ArrayError::Version(major, minor)),
    };
    if length > MAX_DICTIONARY_BYTES {
        return Err(ArrayError::Malformed("it is longer than 65535 bytes"));
    }
    let mut dictionary = vec![0; length as usize];
    reader.read_exact(&mut dictionary)?;
    Parser(&String::from_utf8_lossy(&dictionary)).dictionary()
}

/// Writes a version 1.0 header for elements in row-major order.
pub fn write_header(writer: &mut dyn Write, encoding: Encoding, shape: &[usize]) -> io::Result<()> {
    let order = if encoding.is_big_endian() { '>' } else { '<' };
    let letter: String = KINDS
        .iter()
        .filter(|(_, kind)| *kind == encoding.kind())
        .map(|(letter, _)| letter)
        .collect();
    let extents: String = shape.iter().map(|extent| format!("{extent}, ")).collect();
    let dictionary = format!(
        "{{'descr': '{order}{letter}{}', 'fortran_order': False, 'shape': ({extents}), }}",
        encoding.size()
    );
    // Spaces and a newline bring the elements to a multiple of 64 bytes.
    let before = SIGNATURE.len() + 4;
    let width = (before + dictionary.len() + 1).next_multiple_of(64) - before - 1;
    let length = u16::try_from(width + 1).map_err(io::Error::other)?;
    writer.write_all(&[SIGNATURE, &[1, 0], &length.to_le_bytes()].concat())?;
    writeln!(writer, "{dictionary:width$}")
}

/// The text that is left of a dictionary.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn dictionary(mut self) -> Result<Header, ArrayError> {
        let (mut encoding, mut fortran_order, mut shape) = (None, None, None);
        self.list("{", "}", |parser| {
            let key = parser.string()?;
            parser.expect(":")?;
            match key {
                "descr" => encoding = Some(parser.encoding()?),
                "fortran_order" => fortran_order = Some(parser.boolean()?),
                "shape" => shape = Some(parser.shape()?),
                _ => return Err(ArrayError::Malformed("it has an unknown key")),
            }
            Ok(())
        })?;
        let (Some(encoding), Some(fortran_order), Some(shape)) = (encoding, fortran_order, shape)
        else {
            return Err(ArrayError::Malformed("it lacks 'descr', 'fortran_order' or 'shape'"));
        };
        Ok(Header { encoding, shape, fortran_order, is_sound: false })
    }

    fn encoding(&mut self) -> Result<Encoding, ArrayError> {
        if self.accept("[") {
            return Err(ArrayError::ElementType("records".to_owned()));
        }
        let descr = self.string()?;
        let big_endian = !descr.starts_with('<') && cfg!(target_endian = "big");
        let big_endian = big_endian || descr.starts_with('>');
        let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
        let encoding = KINDS.iter().find_map(|&(letter, kind)| {
            Encoding::new(kind, code.strip_prefix(letter)?.parse().ok()?, big_endian)
        });
        encoding.ok_or_else(|| ArrayError::ElementType(format!("{descr:?}")))
    }

    fn boolean(&mut self) -> Result<bool, ArrayError> {
        if self.accept("True") { Ok(true) } else { self.expect("False").map(|()| false) }
    }

    fn shape(&mut self) -> Result<Vec<usize>, ArrayError> {
        let mut shape = Vec::new();
        self.list("(", ")", |parser| {
            let text = parser.0.trim_start();
            parser.0 = text.trim_start_matches(|c: char| c.is_ascii_digit());
            let extent = text[..text.len() - parser.0.len()].parse();
            shape.push(extent.or(Err(ArrayError::Malformed("an extent is not a possible size")))?);
            // Python 2 marked long integers.
            parser.accept("L");
            Ok(())
        })?;
        Ok(shape)
    }

    fn string(&mut self) -> Result<&'a str, ArrayError> {
        let quote = if self.accept("'") { '\'' } else { self.expect("\"").map(|()| '"')? };
        let (string, rest) = self.0.split_once(quote).ok_or(SYNTAX)?;
        self.0 = rest;
        Ok(string)
    }

    /// Items between brackets, with commas between them and perhaps after the last.
    fn list(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<(), ArrayError>,
    ) -> Result<(), ArrayError> {
        self.expect(open)?;
        while !self.accept(close) {
            item(self)?;
            if !self.accept(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn accept(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), ArrayError> {
        if self.accept(token) { Ok(()) } else { Err(SYNTAX) }
    }
}

const SYNTAX: ArrayError = ArrayError::Malformed("it is not a dictionary such as NumPy writes");

#[cfg(test)]
pub mod tests {
    use fftsmith::DType;

    use super::*;

    /// The start of a file of this major version.
    pub fn start(version: u8, dictionary: &str) -> Vec<u8> {
        let length = &(dictionary.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
        [SIGNATURE, &[version, 0], length, dictionary.as_bytes()].concat()
    }

    #[test]
    fn every_version_and_spelling_is_read() {
        let encoding = Encoding::new(Kind::Complex, 16, true).unwrap();
        let expected = Header { encoding, shape: vec![3, 4], fortran_order: true, is_sound: false };
        for version in 1..=3 {
            for dictionary in [
                "{'descr': '>c16', 'fortran_order': True, 'shape': (3, 4), }    \n",
                "{\"shape\":(3L,4L,),\"fortran_order\":True,\"descr\":\">c16\"}",
            ] {
                assert_eq!(read_header(&mut &start(version, dictionary)[..]).unwrap(), expected);
            }
        }
    }

    #[test]
    fn written_headers_are_aligned_and_read_back() {
        for shape in [vec![], vec![0], vec![7], vec![1 << 40; 8]] {
            let (mut bytes, encoding) = (Vec::new(), Encoding::of(DType::Complex64));
            write_header(&mut bytes, encoding, &shape).unwrap();
            assert_eq!((bytes.len() % 64, bytes.last()), (0, Some(&b'\n')));
            let header = read_header(&mut &bytes[..]).unwrap();
            assert_eq!(header, Header { encoding, shape, fortran_order: false, is_sound: false });
        }
    }

    #[test]
    fn faults_are_named() {
        let with = |descr: &str, shape: &str| {
            start(1, &format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"))
        };
        for (bytes, cause) in [
            (with("'|O'", "(1,)"), "\"|O\""),
            (with("'<f16'", "(1,)"), "\"<f16\""),
            (with("[('a', '<f4')]", "(1,)"), "records"),
            (with("'<f4'", "(-1,)"), "extent"),
            (with("'<f4'", "(99999999999999999999,)"), "extent"),
            (with("'<f4'", "(1 2)"), "dictionary"),
            (start(1, "{'descr': '<f4'}"), "lacks"),
            (start(4, "{}"), "version 4.0"),
            ([SIGNATURE, &[2, 0, 255, 255, 255, 255]].concat(), "longer"),
            (with("'<f4'", "(1,)")[..30].to_vec(), "cut short"),
        ] {
            let message = read_header(&mut &bytes[..]).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
