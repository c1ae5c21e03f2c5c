//! The adjoints of the transforms. Each is another transform, with weights on some end points.

use crate::dag::TransformKind::{self, Dct, Dst, Fft, Idct, Idst, Ifft, Irfft, Rfft};
use crate::dtype::DType;
use crate::error::Kind;
use crate::modes::Norm;
use crate::operation::{Operation, Setting};
use crate::options::TransformOptions;
use crate::size::Size;
use crate::step::Step;
use crate::value::Value;

impl<'b> Step<'b> {
    pub(crate) fn through_transform(
        &self,
        kind: TransformKind,
        g: Value<'b>,
    ) -> Result<Value<'b>, Kind> {
        let (options, from) = (self.options(), self.shape(0));
        let axes = options.axes(from.len())?;
        let norm = options.named("norm")?.unwrap_or_default();
        let along = TransformOptions::new().axes(axes.iter().map(|&axis| axis as i64));
        // The adjoint goes in the other direction with the same scale.
        let back = along.clone().norm(match norm {
            Norm::Backward => Norm::Forward,
            Norm::Forward => Norm::Backward,
            Norm::Ortho => Norm::Ortho,
        });
        // A half spectrum's points stand for two each, but for the first and for that of n / 2.
        let last = axes[axes.len() - 1];
        let paired = |x, n: &Size, weight| {
            let (half, count) = (&n.floor_div(&2.into()) + 1, (n + -1).floor_div(&2.into()));
            x * self.weights(last, &half, [&1.into(), &count], [weight, 1.0])
        };
        Ok(match kind {
            Fft => g.ifft_with(back),
            Ifft => g.fft_with(back),
            Rfft => {
                let halved: Value = paired(g, &from[last], 0.5);
                halved.irfft_with(back.n(self.length(&from[last])))
            }
            Irfft => {
                let spectrum: Value = paired(g.rfft_with(back), &self.result().shape[last], 2.0);
                spectrum.reshape(self.lengths(from))
            }
            _ => {
                let number = *options.integer("type").unwrap_or(&2) as u8;
                self.through_trigonometric(kind.with_type(number), &axes, norm, g)
            }
        })
    }

    /// A cosine or sine transform is a matrix of cosines or sines, times a weight of 2 on each
    /// point of the input but some ends. Types 2 and 3 have transposed matrices.
    fn through_trigonometric(
        &self,
        kind: TransformKind,
        axes: &[usize],
        norm: Norm,
        g: Value<'b>,
    ) -> Value<'b> {
        let transposed = |number| [0, 1, 3, 2, 4][usize::from(number)];
        let (adjoint, number) = match (kind, norm) {
            (Dct(number), Norm::Ortho) => (Idct(2), number),
            (Idct(number), Norm::Ortho) => (Dct(2), number),
            (Dst(number), Norm::Ortho) => (Idst(2), number),
            (Idst(number), Norm::Ortho) => (Dst(2), number),
            (Dct(number) | Idct(number) | Dst(number) | Idst(number), _) => {
                (kind.with_type(2), transposed(number))
            }
            (Fft | Ifft | Rfft | Irfft, _) => (kind, 2),
        };
        let weigh_ends = |x: Value<'b>, kind, weight| {
            let (first, last): (i64, i64) = match kind {
                _ if norm == Norm::Ortho => return x,
                Dct(1) | Idct(1) => (1, 1),
                Dct(3) | Idct(2) => (1, 0),
                Dst(3) | Idst(2) => (0, 1),
                _ => return x,
            };
            axes.iter().fold(x, |x, &axis| {
                let n = &self.shape(0)[axis];
                x * self.weights(axis, n, [&first.into(), &(n + -(first + last))], [1.0, weight])
            })
        };
        let options = TransformOptions::new().axes(axes.iter().map(|&axis| axis as i64));
        let mut settings = options.norm(norm).settings;
        settings.push(("type", Setting::Integer(number.into())));
        let g = weigh_ends(g, adjoint.with_type(number), 2.0);
        weigh_ends(self.apply(Operation::Transform(adjoint), &[g.into()], settings), kind, 0.5)
    }

    /// `n` weights along an axis: `inner` for `count` points from `start` on, and `outer` elsewhere.
    fn weights(
        &self,
        axis: usize,
        n: &Size,
        [start, count]: [&Size; 2],
        [inner, outer]: [f64; 2],
    ) -> Value<'b> {
        let precision = self.result().dtype.precision().unwrap_or(DType::Float32);
        let mut shape = vec![Size::from(1); self.shape(0).len() - axis];
        shape[0] = n.clone();
        let filled = (self.number(&1.into(), precision) * outer).broadcast_to([self.length(n)]);
        filled.set_slice(inner, self.range(0, start, count)).reshape(self.lengths(&shape))
    }
}
