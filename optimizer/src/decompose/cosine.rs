//! Cosine and sine transforms as Fourier transforms. `w(n) = exp(-2πi/n)`.
//!
//! Type 1 is the transform of the even or odd extension. The others use Makhoul's order `v`, the
//! even samples and then the odd ones backwards:
//!
//! ```text
//! type 2:  y[k] = 2·re(w(4n)^k · F(v)[k])
//! type 3:  v = F⁻¹(w(4n)^-k · (x[k] - i·x[n - k])), which inverts type 2
//! type 4:  y[k] = 2·re(w(8n)^(2k+1) · F(±v[j]·w(2n)^j)[k]), with - for the odd samples
//! ```
//!
//! An even type 4 takes half as many points, `x[2j] + i·x[n - 1 - 2j]`. Sine transforms of types
//! 2 to 4 are cosine transforms with one side reversed and alternating signs on the other.

use egg::Id;
use fftsmith_dsl::model::{Binary, Unary};

use super::real::{interleaved, mirrored};
use crate::index::Index;
use crate::machine::Machine;
use crate::term::{Generator, Node, Op, Real};
use crate::terms::Terms;

/// The sample at position `j` of Makhoul's order.
fn sample(j: &Index, n: usize) -> Index {
    (j * 2).lesser(j * -2 + (2 * n - 1))
}

/// The position of sample `i` in that order.
fn position(i: &Index, n: usize) -> Index {
    let half = i.quotient(2);
    &half + i.remainder(2) * (&half * -2 + (n - 1))
}

fn twice_real(terms: &mut Terms, z: Id) -> Id {
    let y = terms.unary(Unary::Real, z);
    terms.scale(y, 2.0)
}

fn negated_unless(terms: &mut Terms, x: Id, condition: impl Fn(&[Index]) -> Index) -> Id {
    terms.unless(condition, x, |terms, x| terms.unary(Unary::Neg, x))
}

fn zero_unless(terms: &mut Terms, x: Id, condition: impl Fn(&[Index]) -> Index) -> Id {
    terms.unless(condition, x, |terms, x| terms.literal(0.0, x))
}

pub(super) fn cosine(terms: &mut Terms, node: &Node, _: &Machine) -> Vec<Id> {
    let Op::Real(Real::Cosine(number), axis) = node.op else { return Vec::new() };
    let (x, n) = (node.args[0], terms.length(node.args[0], axis));
    let reordered =
        |terms: &mut Terms| terms.permute(x, axis, |j| sample(j, n), |i| position(i, n));
    vec![match number {
        1 => {
            let even = terms.gather(x, axis, 2 * (n - 1), |j| (-j + 2 * (n - 1)).lesser(j));
            let spectrum = terms.real_transform(even, Real::Forward, axis);
            terms.unary(Unary::Real, spectrum)
        }
        2 => {
            let v = reordered(terms);
            let half = terms.real_transform(v, Real::Forward, axis);
            let spectrum = mirrored(terms, half, axis, n);
            let z = terms.modulate(spectrum, Generator::Root(4 * n), false, |k| k[axis].clone());
            twice_real(terms, z)
        }
        3 => {
            let re = terms.sliced(x, axis, 0, n / 2 + 1);
            let im = terms.gather(x, axis, n / 2 + 1, |k| (-k + n).lesser(n - 1));
            let im = zero_unless(terms, im, |k| &k[axis] - 1);
            let z = terms.binary(Binary::Complex, re, im);
            let z = terms.modulate(z, Generator::Root(4 * n), false, |k| k[axis].clone());
            let z = terms.unary(Unary::Conj, z);
            let v = terms.real_transform(z, Real::Inverse(n), axis);
            terms.permute(v, axis, |i| position(i, n), |j| sample(j, n))
        }
        _ if n % 2 == 0 => {
            let re = terms.gather(x, axis, n / 2, |j| j * 2);
            let im = terms.gather(x, axis, n / 2, |j| j * -2 + (n - 1));
            let z = terms.binary(Binary::Complex, re, im);
            let z = terms.modulate(z, Generator::Root(8 * n), false, |j| &j[axis] * 4 + 1);
            let z = terms.dft(z, &[axis], false);
            let z = terms.modulate(z, Generator::Root(2 * n), false, |k| k[axis].clone());
            let z = terms.unary(Unary::Conj, z);
            let y = interleaved(terms, z, axis, true);
            terms.scale(y, 2.0)
        }
        _ => {
            let v = reordered(terms);
            let v = negated_unless(terms, v, |j| -&j[axis] + n / 2);
            let z = terms.modulate(v, Generator::Root(2 * n), false, |j| j[axis].clone());
            let z = terms.dft(z, &[axis], false);
            let z = terms.modulate(z, Generator::Root(8 * n), false, |k| &k[axis] * 2 + 1);
            twice_real(terms, z)
        }
    }]
}

pub(super) fn sine(terms: &mut Terms, node: &Node, _: &Machine) -> Vec<Id> {
    let Op::Real(Real::Sine(number), axis) = node.op else { return Vec::new() };
    let (x, n) = (node.args[0], terms.length(node.args[0], axis));
    let reversed =
        |terms: &mut Terms, x: Id| terms.permute(x, axis, |i| -i + (n - 1), |i| -i + (n - 1));
    let alternating =
        |terms: &mut Terms, x: Id| negated_unless(terms, x, |i| -&i[axis].remainder(2));
    vec![match number {
        1 => {
            let folded = |j: &Index| (-j + 2 * (n + 1)).lesser(j);
            let odd = terms.gather(x, axis, 2 * (n + 1), |j| (folded(j) - 1).clamped(&n.into()));
            let odd = negated_unless(terms, odd, |j| &j[axis] - (n + 1));
            let odd =
                zero_unless(terms, odd, |j| (folded(&j[axis]) - 1).lesser(-&folded(&j[axis]) + n));
            let spectrum = terms.real_transform(odd, Real::Forward, axis);
            let spectrum = terms.sliced(spectrum, axis, 1, n);
            terms.unary(Unary::Imag, spectrum)
        }
        2 => {
            let x = alternating(terms, x);
            let y = terms.real_transform(x, Real::Cosine(2), axis);
            reversed(terms, y)
        }
        _ => {
            let x = reversed(terms, x);
            let y = terms.real_transform(x, Real::Cosine(number), axis);
            alternating(terms, y)
        }
    }]
}
