//! The twiddles between two passes over memory, as products of entries of small tables.
//!
//! Their exponent is `a + b·lane`. `w^(b·lane)` is a vector from a table over `b`, and `w^a` is the
//! same in all lanes. That is one entry, or the product of one for each half of the digits of `a`.

use fftsmith_dsl::DType;
use fftsmith_optimizer::number::gcd;
use fftsmith_optimizer::{Index, arithmetic};

use super::formula::Element;
use super::state::Loops;
use crate::arithmetic::Pair;
use crate::error::CodegenError;
use crate::tables::Recipe;
use crate::writer::LANE;

/// The most bytes of a table, which is stored with the plan.
const MOST_BYTES: usize = 256 << 10;
/// A table over `b` has at least so many vectors, unless the transform is short.
const FEWEST_STEPS: usize = 256;
/// A table that is read all over stays in the first-level cache up to so many.
const SCATTERED_ENTRIES: usize = 1 << 10;

/// The `a` and the `b` of an exponent, if the tables for them would be small.
pub(super) fn factors(
    exponent: &Index,
    n: usize,
    lanes: usize,
    dtype: DType,
) -> Option<[Index; 2]> {
    let most = MOST_BYTES / dtype.size();
    let [start, second] = [0, 1].map(|lane| exponent.replaced(LANE, &Index::from(lane)));
    let step = second - &start;
    let is_linear = &step * Index::variable(LANE, lanes) + &start == *exponent
        || step == Index::default() && start == *exponent;
    let is_small =
        step.bounds().0 >= 0 && step.bounds().1 < (most / lanes) as i64 && n.isqrt() < most;
    (is_linear && is_small && start.bounds().0 >= 0).then_some([start, step])
}

impl Loops<'_> {
    /// The table of [`Recipe::Vectors`], and the element with this number there.
    pub fn in_vectors(&mut self, recipe: Recipe, number: &Index) -> Element {
        let Recipe::Vectors { lanes, dtype, .. } = recipe else {
            unreachable!("only vectors are asked for")
        };
        let (table, offset) =
            (self.writer.table(recipe), number * (2 * lanes) + Index::variable(LANE, lanes));
        let real =
            Element::at(table, arithmetic(dtype, false), &offset, &(self.plan.lanes - 1).into());
        Element { offsets: vec![offset.clone(), offset + lanes], ..real }
    }

    /// `exp(-2πi/n)` to an exponent, if that has [`factors`].
    pub fn factored_root(
        &mut self,
        n: usize,
        exponent: &Index,
        dtype: DType,
    ) -> Result<Option<Pair>, CodegenError> {
        let lanes = self.plan.lanes;
        let Some([start, step]) = factors(exponent, n, lanes, dtype) else { return Ok(None) };
        let mut coefficients = start.terms().iter().map(|term| term.1).chain([start.offset()]);
        // The points of a butterfly have different bounds and factors, and should still share their tables.
        let whole = gcd(n as u64, lanes as u64) as i64;
        let unit = if coefficients.all(|it| it % whole == 0) { whole as usize } else { 1 };
        let (number, count) = (start.quotient(unit).remainder(n / unit), n / unit);
        let low =
            if count <= SCATTERED_ENTRIES { count } else { count.isqrt().next_power_of_two() };
        let mut power = |unit: usize, count: usize, number: Index| {
            self.in_vectors(
                Recipe::Vectors { n, lanes: 1, run: 1, runs: count, powers: unit..unit + 1, dtype },
                &number,
            )
        };
        let mut elements = vec![power(unit, low, number.remainder(low))];
        elements.extend(
            (low < count).then(|| power(unit * low, count.div_ceil(low), number.quotient(low))),
        );
        if step != Index::default() {
            let powers = 0..(step.bounds().1 as usize + 1)
                .max(n.isqrt().min(FEWEST_STEPS))
                .next_power_of_two();
            elements.push(self.in_vectors(
                Recipe::Vectors { n, lanes, run: lanes, runs: 1, powers, dtype },
                &step,
            ));
        }
        Ok(self.read(&elements)?.into_iter().reduce(|a, b| self.writer.math(dtype).product(a, b)))
    }
}
