//! One transform as plain data: its graph, its shapes and its check.

use fftsmith::{Builder, DType, Device, Graph, Layout, Length, Norm, Plan, TransformOptions};

use crate::arrays::{Array, assert_close, bound, types};
use crate::devices::Outcome;
use crate::runs::{random_in, reference, run_in_place, run_strided};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Fft,
    Ifft,
    /// `fft` of real input.
    FftOfReal,
    Rfft,
    Irfft,
    Dct(u8),
    Idct(u8),
    Dst(u8),
    Idst(u8),
}

impl Kind {
    pub fn all() -> Vec<Self> {
        let cosines_and_sines = [Self::Dct, Self::Idct, Self::Dst, Self::Idst];
        let others = cosines_and_sines.into_iter().flat_map(|kind| (1..=4).map(kind));
        let fourier = [Self::Fft, Self::Ifft, Self::FftOfReal, Self::Rfft, Self::Irfft];
        fourier.into_iter().chain(others).collect()
    }

    pub fn inverse(self) -> Self {
        match self {
            Self::Fft | Self::FftOfReal => Self::Ifft,
            Self::Ifft => Self::Fft,
            Self::Rfft => Self::Irfft,
            Self::Irfft => Self::Rfft,
            Self::Dct(number) => Self::Idct(number),
            Self::Idct(number) => Self::Dct(number),
            Self::Dst(number) => Self::Idst(number),
            Self::Idst(number) => Self::Dst(number),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Transform {
    pub kind: Kind,
    /// For `rfft` and `irfft`, the shape of the real side.
    pub shape: Vec<usize>,
    pub axes: Vec<usize>,
    pub norm: Norm,
    pub double: bool,
    /// Whether the graph has names for its extents, rather than numbers.
    pub named: bool,
}

impl Transform {
    /// In single precision, with names for its extents.
    pub fn new(kind: Kind, shape: &[usize], axes: &[usize]) -> Self {
        let (shape, axes) = (shape.to_vec(), axes.to_vec());
        Self { kind, shape, axes, norm: Norm::Backward, double: false, named: true }
    }

    pub fn inverse(&self) -> Self {
        Self { kind: self.kind.inverse(), ..self.clone() }
    }

    pub fn last_axis(&self) -> usize {
        self.axes[self.axes.len() - 1]
    }

    pub fn points(&self) -> usize {
        self.axes.iter().map(|&axis| self.shape[axis]).product()
    }

    /// The types of the input and the output.
    pub fn types(&self) -> [DType; 2] {
        let [real, complex] = types(self.double);
        match self.kind {
            Kind::Fft | Kind::Ifft => [complex, complex],
            Kind::FftOfReal | Kind::Rfft => [real, complex],
            Kind::Irfft => [complex, real],
            _ => [real, real],
        }
    }

    /// The shapes of the input and the output.
    pub fn shapes(&self) -> [Vec<usize>; 2] {
        [Kind::Irfft, Kind::Rfft].map(|halving| {
            let mut shape = self.shape.clone();
            if self.kind == halving {
                shape[self.last_axis()] = shape[self.last_axis()] / 2 + 1;
            }
            shape
        })
    }

    pub fn bound(&self) -> f64 {
        bound(self.types()[0], self.points())
    }

    pub fn graph(&self) -> Graph {
        let b = Builder::new("transform");
        let extent = |(axis, &extent): (usize, &usize)| match self.named {
            true => Length::from(format!("n{axis}")),
            false => extent.into(),
        };
        let shape: Vec<_> = self.shapes()[0].iter().enumerate().map(extent).collect();
        let x = b.input("x", self.types()[0], shape);
        let axes = self.axes.iter().map(|&axis| axis as i64);
        let with = TransformOptions::new().axes(axes).norm(self.norm);
        let y = match self.kind {
            Kind::Fft | Kind::FftOfReal => x.fft_with(with),
            Kind::Ifft => x.ifft_with(with),
            Kind::Rfft => x.rfft_with(with),
            Kind::Irfft => x.irfft_with(with.n(self.shape[self.last_axis()])),
            Kind::Dct(number) => x.dct_with(with.dct_type(number)),
            Kind::Idct(number) => x.idct_with(with.dct_type(number)),
            Kind::Dst(number) => x.dst_with(with.dct_type(number)),
            Kind::Idst(number) => x.idst_with(with.dct_type(number)),
        };
        b.build([("y", y)]).unwrap()
    }

    /// Row-major layouts without gaps.
    pub fn contiguous(&self) -> [Layout; 2] {
        self.shapes().map(|shape| Layout::contiguous(&shape).unwrap())
    }

    /// The usual layouts in place: each row has room for both the input's and the output's.
    pub fn padded(&self) -> [Layout; 2] {
        let (shapes, sizes) = (self.shapes(), self.types().map(DType::size));
        let last = self.shape.len() - 1;
        let row = (shapes[0][last] * sizes[0]).max(shapes[1][last] * sizes[1]);
        [0, 1].map(|side| {
            let mut room = shapes[side].clone();
            room[last] = row / sizes[side];
            Layout::strided(&shapes[side], Layout::contiguous(&room).unwrap().strides(), 0).unwrap()
        })
    }

    /// Compares it with the evaluator, in contiguous buffers.
    pub fn check(&self, device: &Device) -> Outcome {
        self.check_strided(device, &self.contiguous())
    }

    /// The same in two buffers with these layouts.
    pub fn check_strided(&self, device: &Device, layouts: &[Layout; 2]) -> Outcome {
        let (plan, x) = (Plan::new(device, &self.graph())?, [self.input(&layouts[0])]);
        self.compare(&run_strided(device, &plan, &x, layouts)?[0], &x, layouts);
        Ok(())
    }

    /// The same in one buffer.
    pub fn check_in_place(&self, device: &Device, layouts: &[Layout; 2]) -> Outcome {
        let (plan, x) = (Plan::new(device, &self.graph())?, [self.input(&layouts[0])]);
        self.compare(&run_in_place(device, &plan, &x[0], layouts)?, &x, layouts);
        Ok(())
    }

    pub fn input(&self, layout: &Layout) -> Array {
        random_in(self.types()[0], layout, self.points() as u64)
    }

    fn compare(&self, found: &Array, x: &[Array], layouts: &[Layout; 2]) {
        assert_close(found, &reference(&self.graph(), x)[0], self.bound(), (self, layouts));
    }
}
