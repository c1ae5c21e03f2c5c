//! The transforms that are compared with cuFFT.

use std::fmt;

use fftsmith::{Builder, DType, Graph, GraphError, Length, Norm, TransformOptions};

use crate::Outcome;

/// Lengths that fit on the chip and longer ones, with small factors and with large ones, then
/// shapes of two and three axes.
const COMPLEX: &str = "16 64 256 1024 4096 8192 16384 32768 65536 262144 1048576 4194304 16777216 \
    100 168 336 1000 1331 2187 3000 5040 10000 15625 100000 1000000 \
    17 127 257 323 1009 2053 4093 10007 65537 1000003 \
    64x64 256x256 1024x1024 1080x1920 4096x4096 \
    16x16x16 32x32x32 64x64x64 100x100x100 200x200x200 256x256x256";
const REAL: &str = "400 512 1001 4096 48000 1048576 1024x1024 84x84x72 256x256x256";
const MATCHED: [&str; 2] = ["matched-f32-1024", "matched-f32-4096"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    C2c,
    R2c,
    C2r,
    /// `ifft(fft(x) * conj(h))`.
    Matched,
}

const KINDS: [(Kind, &str); 4] =
    [(Kind::C2c, "c2c"), (Kind::R2c, "r2c"), (Kind::C2r, "c2r"), (Kind::Matched, "matched")];

/// A batch of transforms, out of place and contiguous, named as in `r2c-f64-84x84x72`.
#[derive(Clone, PartialEq)]
pub struct Case {
    pub kind: Kind,
    pub double: bool,
    pub shape: Vec<usize>,
}

/// The cases that the words name, and the listed ones that contain any other word. No words
/// select the whole list.
pub fn select(words: &[String]) -> Outcome<Vec<Case>> {
    if words.is_empty() {
        return Ok(listed());
    }
    let mut cases = Vec::new();
    for word in words {
        let mut found = Vec::from_iter(Case::parse(word));
        if found.is_empty() {
            found.extend(listed().into_iter().filter(|case| case.to_string().contains(word)));
        }
        if found.is_empty() {
            return Err(format!("`{word}` is neither a case nor part of a listed one").into());
        }
        found.retain(|case| !cases.contains(case));
        cases.append(&mut found);
    }
    Ok(cases)
}

fn listed() -> Vec<Case> {
    let mut names = Vec::new();
    for precision in ["f32", "f64"] {
        for (kind, shapes) in [("c2c", COMPLEX), ("r2c", REAL)] {
            names.extend(shapes.split(' ').map(|shape| format!("{kind}-{precision}-{shape}")));
        }
    }
    names.extend(MATCHED.map(String::from));
    names.iter().map(|name| Case::parse(name).expect("a listed case")).collect()
}

impl Case {
    pub fn parse(name: &str) -> Option<Self> {
        let [kind, precision @ ("f32" | "f64"), shape] = name.split('-').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let kind = KINDS.iter().find(|(_, word)| *word == kind)?.0;
        let extents = shape.split('x').map(|n| n.parse().ok().filter(|&n| n > 0));
        let shape: Vec<usize> = extents.collect::<Option<_>>()?;
        shape.iter().try_fold(16, |bytes, n| n.checked_mul(bytes))?;
        Some(Self { kind, double: precision == "f64", shape })
    }

    /// The types of the input and of the output.
    fn dtypes(&self) -> [DType; 2] {
        let (real, complex) = match self.double {
            true => (DType::Float64, DType::Complex128),
            false => (DType::Float32, DType::Complex64),
        };
        match self.kind {
            Kind::R2c => [real, complex],
            Kind::C2r => [complex, real],
            Kind::C2c | Kind::Matched => [complex, complex],
        }
    }

    /// The shapes of one transform's input and output.
    fn shapes(&self) -> [Vec<usize>; 2] {
        let (whole, mut half) = (self.shape.clone(), self.shape.clone());
        half[whole.len() - 1] = whole[whole.len() - 1] / 2 + 1;
        match self.kind {
            Kind::R2c => [whole, half],
            Kind::C2r => [half, whole],
            Kind::C2c | Kind::Matched => [whole.clone(), whole],
        }
    }

    /// The elements of one transform's input and output.
    pub fn elements(&self) -> [usize; 2] {
        self.shapes().map(|shape| shape.iter().product())
    }

    /// The bytes of one transform's input and output.
    pub fn bytes(&self) -> [usize; 2] {
        [0, 1].map(|side| self.elements()[side] * self.dtypes()[side].size())
    }

    pub fn graph(&self) -> Result<Graph, GraphError> {
        let b = Builder::new("transform");
        let x = b.input("x", self.dtypes()[0], self.batched_input());
        let axes = || TransformOptions::new().axes(1..=self.shape.len() as i64);
        let y = match self.kind {
            Kind::C2c => x.fft_with(axes()),
            Kind::R2c => x.rfft_with(axes()),
            // cuFFT never scales.
            Kind::C2r => {
                x.irfft_with(axes().n(self.shape[self.shape.len() - 1]).norm(Norm::Forward))
            }
            Kind::Matched => {
                let h = b.input("h", self.dtypes()[0], &self.shape[..]);
                (x.fft_with(axes()) * h.conj()).ifft_with(axes())
            }
        };
        b.build([("y", y)])
    }

    /// What a matched filter needs between cuFFT's two transforms, the scale included.
    pub fn multiply_graph(&self) -> Result<Graph, GraphError> {
        let b = Builder::new("multiply");
        let x = b.input("x", self.dtypes()[0], self.batched_input());
        let h = b.input("h", self.dtypes()[0], &self.shape[..]);
        b.build([("y", x * h.conj() * (1.0 / self.elements()[0] as f64))])
    }

    fn batched_input(&self) -> Vec<Length> {
        let [input, _] = self.shapes();
        ["batch".into()].into_iter().chain(input.into_iter().map(Length::from)).collect()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = KINDS[self.kind as usize].1;
        let shape: Vec<_> = self.shape.iter().map(usize::to_string).collect();
        write!(f, "{kind}-f{}-{}", if self.double { 64 } else { 32 }, shape.join("x"))
    }
}
