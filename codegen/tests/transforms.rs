//! Every kind of transform, on any axes and in every layout, by each decomposition.

use fftsmith_dsl::DType::{Complex64, Complex128, Float32, Float64};
use fftsmith_dsl::model::TransformKind as Kind;
use fftsmith_dsl::{DType, Norm, TransformOptions, Value};
use fftsmith_ir::{Bindings, Target};
use fftsmith_optimizer::{Aliasing, LayoutClass, arithmetic};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::harness::{Case, Compiled, graph, transform_bound};
use crate::{layouts, targets};

const NORMS: [Norm; 3] = [Norm::Backward, Norm::Ortho, Norm::Forward];

fn kinds() -> Vec<Kind> {
    let typed =
        (1..=4).flat_map(|it| [Kind::Dct, Kind::Idct, Kind::Dst, Kind::Idst].map(|k| k(it)));
    [Kind::Fft, Kind::Ifft, Kind::Rfft, Kind::Irfft].into_iter().chain(typed).collect()
}

/// A transform, whose `shape` is that of the real side if it has one.
#[derive(Clone)]
struct Transform {
    kind: Kind,
    precision: DType,
    shape: Vec<usize>,
    axes: Vec<usize>,
    norm: Norm,
}

impl Transform {
    fn new(kind: Kind, shape: &[usize], axes: &[usize]) -> Self {
        let (shape, axes) = (shape.to_vec(), axes.to_vec());
        Self { kind, precision: Float32, shape, axes, norm: Norm::Backward }
    }

    fn apply<'b>(&self, x: Value<'b>) -> Value<'b> {
        let options = TransformOptions::new().axes(self.axes.iter().map(|&it| it as i64));
        let options = options.norm(self.norm);
        match self.kind {
            Kind::Fft => x.fft_with(options),
            Kind::Ifft => x.ifft_with(options),
            Kind::Rfft => x.rfft_with(options),
            Kind::Irfft => x.irfft_with(options.n(self.shape[self.axes[self.axes.len() - 1]])),
            Kind::Dct(number) => x.dct_with(options.dct_type(number)),
            Kind::Idct(number) => x.idct_with(options.dct_type(number)),
            Kind::Dst(number) => x.dst_with(options.dct_type(number)),
            Kind::Idst(number) => x.idst_with(options.dct_type(number)),
        }
    }

    fn case(&self) -> Case {
        let mut shape = self.shape.clone();
        if self.kind == Kind::Irfft {
            let halved = &mut shape[self.axes[self.axes.len() - 1]];
            *halved = *halved / 2 + 1;
        }
        let complex = matches!(self.kind, Kind::Fft | Kind::Ifft | Kind::Irfft);
        let dtype = arithmetic(self.precision, complex);
        Case::new(graph(|b| self.apply(b.input("x", dtype, shape))), &[], self.shape[0] as u64)
    }

    /// Asserts the documented accuracy.
    fn check(&self, target: &Target) -> Compiled {
        let points = self.axes.iter().map(|&axis| self.shape[axis]).product();
        self.case().check(target, transform_bound(points, self.precision))
    }
}

#[test]
fn every_kind_type_and_norm() {
    let lengths = [1, 2, 3, 4, 5, 8, 15, 16, 37, 94];
    kinds().into_par_iter().enumerate().for_each(|(number, kind)| {
        for (turn, n) in (number..).zip(lengths) {
            if n == 1 && matches!(kind, Kind::Dct(1) | Kind::Idct(1)) {
                continue;
            }
            for (turn, norm) in (turn..).zip(NORMS) {
                let precision = [Float32, Float64][turn / 2 % 2];
                Transform { norm, precision, ..Transform::new(kind, &[200 / n + 1, n], &[1]) }
                    .check(&targets::with_tiny()[turn % 6]);
            }
        }
    });
}

#[test]
fn vectors_need_not_divide_an_axis() {
    // Rows that are transposed after one pass and after several, short last vectors along a row and
    // across rows, columns, and two axes in one kernel.
    let shapes: [(&[usize], &[usize]); 8] = [
        (&[5, 1024], &[1]),
        (&[1000], &[0]),
        (&[15625], &[0]),
        (&[3, 1536], &[1]),
        (&[7, 336], &[1]),
        (&[128, 37], &[0]),
        (&[2, 64, 64], &[1]),
        (&[5, 48, 40], &[1, 2]),
    ];
    shapes.into_par_iter().for_each(|(shape, axes)| {
        for (kind, precision) in [(Kind::Fft, Float32), (Kind::Ifft, Float64)] {
            Transform { precision, ..Transform::new(kind, shape, axes) }.check(&targets::cpu());
        }
    });
    let rows = graph(|b| b.input("x", Complex64, ("batch", 4096)).fft());
    let program = crate::harness::compile(&rows, &targets::cpu(), true).program;
    let tile_bytes = 4096 * 8;
    assert!((tile_bytes..tile_bytes * 3 / 2).contains(&program.kernels[0].shared_bytes));
}

#[test]
fn random_shapes_axes_and_layouts() {
    (0..216).into_par_iter().with_max_len(1).for_each(|seed: usize| {
        let mut random = StdRng::seed_from_u64(seed as u64);
        let (rank, mut room) = (random.random_range(1..=8), 4000);
        let extent = |later: usize| {
            let all = [1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 17, 30, 41, 64, 83, 148, 300, 512, 1155];
            let fitting = all.partition_point(|&extent| extent << later <= room).max(1);
            let extent = *all[..fitting].choose(&mut random).unwrap();
            room /= extent;
            extent
        };
        let mut shape: Vec<usize> = (0..rank).rev().map(extent).collect();
        let mut axes: Vec<usize> = (0..rank).collect();
        shape.shuffle(&mut random);
        axes.shuffle(&mut random);
        axes.truncate(random.random_range(1..=rank));
        let kind = *kinds()[..if random.random() { 4 } else { 20 }].choose(&mut random).unwrap();
        if matches!(kind, Kind::Dct(1) | Kind::Idct(1)) {
            axes.iter().for_each(|&axis| shape[axis] = shape[axis].max(2));
        }
        let (precision, norm) = ([Float32, Float64][seed / 36 % 2], NORMS[seed / 72]);
        let case = Transform { kind, precision, shape, axes, norm }.case();
        let (target, class) = (&targets::with_tiny()[seed % 6], layouts::classes()[seed / 6 % 6]);
        let strided = LayoutClass { strided: true, ..class };
        let compiled = case.within_bounds_in(target, class);
        assert!(compiled.or_else(|| case.within_bounds_in(target, strided)).is_some());
    });
}

#[test]
fn all_eight_axes_share_a_kernel() {
    let all = Transform::new(Kind::Fft, &[2, 3, 2, 2, 3, 2, 2, 4], &[0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(all.check(&targets::gfx942()).launches(), 1);
}

#[test]
fn long_transforms_take_passes_that_each_transform() {
    let cases = [(256, 1), (1024, 2), (3600, 2), (3125, 3), (1 << 15, 3), (1 << 17, 3)];
    cases.into_par_iter().for_each(|(n, most)| {
        let compiled = Transform::new(Kind::Fft, &[n], &[0]).check(&targets::tiny());
        assert!(compiled.launches() <= most, "{n}: {:?}", compiled.report);
        assert!(compiled.launches() > n.ilog(257) as usize);
        assert!(compiled.program.launches.iter().all(|it| it.transforms_per_workgroup > 0));
        let workspace = compiled.program.workspace.eval(&Bindings::default()).unwrap() as usize;
        assert!(workspace <= if most == 1 { 0 } else { 8 * n * 11 / 10 });
    });
}

#[test]
fn long_transforms_of_every_kind_in_every_layout() {
    kinds().into_par_iter().enumerate().with_max_len(1).for_each(|(number, kind)| {
        for (turn, n) in (number..).zip([2048, 1875, 1009, 1366]) {
            let (shape, axis) = if turn % 3 == 0 { ([n, 2], 0) } else { ([2, n], 1) };
            let transform = Transform::new(kind, &shape, &[axis]);
            assert!(transform.check(&targets::tiny()).launches() > 1);
            let class = layouts::classes()[1 + turn % 5];
            transform.case().within_bounds_in(&targets::tiny_cpu(), class);
        }
    });
}

#[test]
fn each_decomposition_is_used_where_it_suits() {
    let (wave, tiny) = (targets::gfx942(), targets::tiny());
    let rules = |kind, shape: &[usize], axes: &[usize], target| {
        let mut rules = Transform::new(kind, shape, axes).check(target).report.rules;
        rules.retain(|&rule| rule != "index map");
        rules
    };
    assert_eq!(rules(Kind::Fft, &[4, 960], &[1], &wave), [""; 0]);
    assert_eq!(rules(Kind::Fft, &[4, 960], &[1], &tiny), ["Cooley-Tukey"]);
    assert_eq!(rules(Kind::Fft, &[12, 20], &[0, 1], &wave), ["order of axes"]);
    for (shape, axis) in [([5, 193], 1), ([193, 5], 0)] {
        assert_eq!(rules(Kind::Ifft, &shape, &[axis], &tiny), ["Rader"]);
    }
    for (shape, axis) in [([5, 167], 1), ([167, 5], 0)] {
        assert_eq!(rules(Kind::Ifft, &shape, &[axis], &wave), ["Bluestein"]);
        assert_eq!(rules(Kind::Fft, &shape, &[axis], &tiny), ["Bluestein", "Cooley-Tukey"]);
    }
    for kind in [Kind::Rfft, Kind::Irfft] {
        assert_eq!(rules(kind, &[4, 128], &[1], &wave), ["real as half-length complex"]);
        assert_eq!(rules(kind, &[4, 125], &[1], &wave), ["real as complex"]);
    }
    let long = Case::new(graph(|b| b.input("x", Float32, ("batch", 2048)).rfft()), &[2], 0);
    assert!(long.within_bounds(&tiny).used("real Cooley-Tukey"));
    assert_eq!(rules(Kind::Dct(4), &[4, 64], &[1], &wave), ["cosine as Fourier"]);
    assert_eq!(rules(Kind::Dst(4), &[4, 64], &[1], &wave), ["cosine as Fourier", "sine as cosine"]);
}

#[test]
fn a_short_transform_runs_in_place_without_a_workspace() {
    for strided in [false, true] {
        let class = LayoutClass { strided, aliasing: Aliasing::InPlace };
        let complex = graph(|b| b.input("x", Complex128, ("batch", 96)).fft());
        let real = graph(|b| b.input("x", Float32, ("batch", 62)).rfft());
        let back = graph(|b| b.input("x", Complex64, ("batch", 32)).irfft());
        for graph in [complex, real, back].into_iter().take(if strided { 3 } else { 1 }) {
            let case = Case::new(graph, &[35], 0);
            for target in targets::all() {
                let compiled = case.within_bounds_in(&target, class).unwrap();
                assert_eq!(compiled.launches(), 1);
                assert_eq!(compiled.program.workspace.eval(&Bindings::default()), Ok(0));
            }
        }
    }
}

#[test]
fn the_inverse_of_a_half_spectrum_ignores_imaginary_ends() {
    let mut case = Transform::new(Kind::Irfft, &[8], &[0]).case();
    (0..5).for_each(|k| case.inputs[0].data[k] = num_complex::Complex64::new(0.0, k as f64));
    let expected = [0.0, -1.2071, 0.5, -0.2071, 0.0, 0.2071, -0.5, 1.2071];
    for target in targets::all() {
        let program = crate::harness::compile(&case.graph, &target, true).program;
        let got = case.run(&program, &target).remove(0);
        assert!(got.iter().zip(expected).all(|(got, expected)| (got - expected).norm() < 1e-4));
    }
}

#[test]
fn a_volume_whose_planes_do_not_fit_splits_its_middle_axis() {
    let volume = TransformOptions::new().axes([1, 2, 3]);
    let input = |dtype, last: usize| (dtype, ("batch", 4, 32, last));
    for (kind, (dtype, shape)) in [
        (Kind::Fft, input(Complex64, 16)),
        (Kind::Ifft, input(Complex64, 16)),
        (Kind::Rfft, input(Float32, 24)),
        (Kind::Irfft, input(Complex64, 13)),
    ] {
        let graph = graph(|b| match (kind, b.input("x", dtype, shape)) {
            (Kind::Fft, x) => x.fft_with(volume.clone()),
            (Kind::Ifft, x) => x.ifft_with(volume.clone()),
            (Kind::Rfft, x) => x.rfft_with(volume.clone()),
            (_, x) => x.irfft_with(volume.clone()),
        });
        let target = Target { shared_bytes: 2 << 10, ..targets::tiny() };
        let compiled = Case::new(graph, &[2], 0).within_bounds(&target);
        assert!(compiled.used("splitting the middle axis"), "{kind:?}");
    }
}
