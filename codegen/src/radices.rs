//! Lists of radices, as tuning chooses them.

use fftsmith_optimizer::number::divisors;
use fftsmith_optimizer::{Choices, KernelKnob, Knob, LARGEST_RADIX};

/// The ways of writing `n` with up to `passes` radices, of which none is above `most` or the one before.
pub(crate) fn factorings(n: usize, most: usize, passes: usize) -> Vec<Vec<usize>> {
    if n == 1 || passes == 0 {
        return Vec::from_iter((n == 1).then(Vec::new));
    }
    let first = divisors(n).into_iter().filter(|radix| (2..=most).contains(radix));
    let starting = |radix: usize| {
        factorings(n / radix, radix, passes - 1)
            .into_iter()
            .map(move |rest| [vec![radix], rest].concat())
    };
    first.flat_map(starting).collect()
}

/// As in `16x8x8`.
pub(crate) fn text(radices: &[usize]) -> String {
    Vec::from_iter(radices.iter().map(usize::to_string)).join("x")
}

/// The radices that are chosen for kernel `number`, if they suit a transform of this length.
pub(crate) fn chosen(choices: &Choices, number: usize, length: usize) -> Option<Vec<usize>> {
    let text = choices.get::<String>(Knob::Kernel(number, KernelKnob::Radices))?;
    let parse = |it: &str| it.parse().ok().filter(|radix| (2..=LARGEST_RADIX).contains(radix));
    let radices: Vec<usize> = text.split('x').map(parse).collect::<Option<_>>()?;
    (radices.iter().copied().fold(1, usize::saturating_mul) == length).then_some(radices)
}
