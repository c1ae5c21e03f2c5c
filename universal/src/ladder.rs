//! Lengths that nobody chose, on kernels that do not depend on the length.
//!
//! Such a length, like that of a recording, nearly always has a large prime factor, and is seldom
//! met twice. Bluestein's algorithm makes it a convolution, `y[k] = c[k] · Σ(j) (x[j]·c[j]) · conj
//! c[k - j]` for a chirp `c`, over any length that holds each difference `k - j`. The powers of two
//! are the rungs of a ladder of those, and each rung is one graph that takes its tables as inputs.

use fftsmith_dsl::model::{self, Node, Op, Size, TransformKind};
use fftsmith_dsl::{Builder, Graph, Norm, TransformOptions, Value};
use fftsmith_ir::{Binary, Operand, Program};
use fftsmith_optimizer::number::prime_factors;
use fftsmith_optimizer::{Aliasing, CallClass, ExtentClass, LayoutClass};

use crate::composer::{Composer, Fetch, Given};
use crate::kernels::{Precision, UniversalKernel, cropped, padded};
use crate::lines::Line;
use crate::tables::Recipe;
use crate::transform::{Transform, operand};
use crate::view::{arranged, filled, merged};

/// The lengths that take the ladder. A shorter one's own kernel is several times as fast and quick to
/// compile, and a longer one runs for about as long as it compiles.
const LENGTHS: std::ops::RangeInclusive<usize> = 2049..=1 << 19;

/// The most lines of a call, such as the channels of a recording.
const MOST_LINES: u32 = 8;

/// People choose lengths whose prime factors are no larger than this.
const CHOSEN_PRIME: usize = 13;

/// The most points of a [small](Casual::Small) call, which takes some microseconds on any kernel.
const MOST_POINTS: u32 = 1 << 20;

/// The lengths of a small call that take the ladder, unless their prime factors are at most 5.
const SMALL_LENGTHS: std::ops::RangeInclusive<usize> = 65..=1 << 19;

/// The calls that may take the ladder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Casual {
    /// A few lines of an arbitrary length, for which nobody has asked for a plan.
    FewLines,
    /// Small calls of most lengths, for programs that plan thousands, as weather models do.
    Small,
}

impl Casual {
    /// Whether a graph with these extents is a plain transform along one axis, and small enough.
    pub fn admits(self, graph: &Graph, extents: &[u64]) -> bool {
        let dag = model::dag(graph);
        let [input, Node { op: Op::Transform { axes, .. }, shape, .. }] = &dag.nodes[..] else {
            return false;
        };
        let &[axis] = &axes[..] else { return false };
        let extent = |size: &Size| match size.as_extent() {
            Some(extent) => extents[extent],
            None => size.as_const().map_or(u64::MAX, |it| it as u64),
        };
        let lines = input.shape.iter().enumerate().filter(|it| it.0 != axis);
        let lines = lines.map(|it| extent(it.1)).fold(1, u64::saturating_mul);
        let length = || extent(&input.shape[axis]).max(extent(&shape[axis]));
        match self {
            Self::FewLines => lines <= MOST_LINES.into(),
            Self::Small => lines.saturating_mul(length()) <= MOST_POINTS.into(),
        }
    }

    fn takes(self, n: usize, aliasing: Aliasing) -> bool {
        match self {
            Self::FewLines => is_arbitrary(n) && aliasing == Aliasing::Separate,
            Self::Small => SMALL_LENGTHS.contains(&n) && prime_factors(n).iter().any(|&it| it > 5),
        }
    }

    fn most_lines(self) -> u32 {
        match self {
            Self::FewLines => MOST_LINES,
            Self::Small => MOST_POINTS / *SMALL_LENGTHS.start() as u32,
        }
    }
}

/// Which side of a transform is half a spectrum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Half {
    Neither,
    Input,
    Output,
}

/// A convolution of one length, for lines of any length that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rung {
    length: usize,
    has_complex_input: bool,
    half: Half,
    layout: LayoutClass,
    casual: Casual,
}

impl Rung {
    pub(crate) fn class(self) -> CallClass {
        let bounds = [self.casual.most_lines(), self.length as u32, self.length as u32];
        CallClass::from(self.layout).with_extents(bounds.map(ExtentClass::up_to).into())
    }

    /// From `[b, n]` to `[b, m]`.
    pub(crate) fn value(self, builder: &Builder, precision: Precision) -> Value<'_> {
        let complex = precision.dtype(true);
        let mut x = builder.input("x", precision.dtype(self.has_complex_input), ("b", "n"));
        let before = builder.input("before", complex, ["n"]);
        let filter = builder.input("filter", complex, [self.length]);
        let after = builder.input("after", complex, ["m"]);
        // The ends of half a spectrum are real, whatever their imaginary parts hold.
        let counts = |extent| builder.input("multiplicities", complex, [extent]);
        if self.half == Half::Input {
            let counts = counts("n");
            let imag = counts.imag().gt(0.0).select(x.imag() * counts.imag(), 0.0);
            x = builder.complex(x.real() * counts.real(), imag);
        }
        let spectrum = padded(x * before, -1, format!("{}-n", self.length)).fft();
        let sums = (spectrum * filter).ifft_with(TransformOptions::new().norm(Norm::Forward));
        let y = cropped(sums, -1, "m") * cropped(after, -1, self.length);
        match self.half {
            Half::Neither => y,
            Half::Input => y.real(),
            Half::Output => {
                let counts = cropped(counts("m"), -1, self.length);
                builder.complex(y.real(), counts.imag().gt(0.0).select(y.imag(), 0.0))
            }
        }
    }
}

/// Whether a length looks like nobody's choice. Rader's algorithm makes a prime as fast as the number
/// before it, so that one counts for it.
fn is_arbitrary(n: usize) -> bool {
    let is_rough = |n: usize| prime_factors(n).last().is_some_and(|&it| it > CHOSEN_PRIME);
    LENGTHS.contains(&n) && is_rough(n) && (prime_factors(n).len() > 1 || is_rough(n - 1))
}

/// The program of a specialised graph on the ladder, for calls that `casual` [admits](Casual::admits).
/// There is none unless it is a plain transform along one axis, of a length that it takes.
pub fn on_ladder(
    graph: &Graph,
    casual: Casual,
    layout: LayoutClass,
    fetch: Fetch<'_>,
) -> Option<Program<Binary>> {
    let Transform { kind, precision, input, output, others, last } = Transform::of(graph)?;
    let Line { axis, n, inverse, scale } = last;
    (others.is_empty() && casual.takes(n, layout.aliasing)).then_some(())?;

    let x = operand(Operand::Input(0), input, layout.strided);
    let y = operand(Operand::Output(0), output, layout.strided);
    let lines = [merged([&x, &y], 0..axis), merged([&x, &y], axis + 1..x.axes.len())].concat();
    let mut spans = filled(lines, 1)?;
    spans.push([&x, &y].map(|it| it.axes[axis].clone()));
    let strided = layout.strided || axis + 1 < x.axes.len();
    let [x, y] = arranged([&x, &y], &spans);

    let [inputs, outputs] = [&x, &y].map(|it| Some(it.axes[1].extent.as_const()? as usize));
    let (inputs, outputs) = (inputs?, outputs?);
    let half = match kind {
        TransformKind::Rfft => Half::Output,
        TransformKind::Irfft if inputs == n / 2 + 1 && x.complex => Half::Input,
        TransformKind::Irfft => return None,
        _ => Half::Neither,
    };
    let length = (inputs + outputs - 1).next_power_of_two();
    let rung = Rung {
        length,
        has_complex_input: x.complex,
        half,
        layout: LayoutClass { strided, ..layout },
        casual,
    };

    let mut composer = Composer::new(fetch, precision, layout.aliasing);
    let chirp = composer.table(Recipe::Chirp { n, length: n }, inverse);
    let filter = Recipe::Response { n, inputs, outputs, padded: length, scale, inverse };
    let filter = composer.table(filter, false);
    let mut arrays = vec![x, chirp.resized(0, inputs), filter, chirp.resized(0, outputs)];
    arrays
        .extend((half != Half::Neither).then(|| composer.table(Recipe::Multiplicities(n), false)));
    let arrays = Vec::from_iter(arrays.into_iter().map(Given::Array));
    composer.launch(UniversalKernel::Rung(rung), &arrays, &y).and(composer.finish()).ok()
}
