//! The constant tables of a program. Each is made once, however many kernels read it.

use std::ops::Range;
use std::sync::Arc;

use fftsmith_dsl::DType;
use fftsmith_dsl::model::to_integer;
use fftsmith_optimizer::number::root_of_unity;
use fftsmith_optimizer::{Positions, Table, arithmetic, is_wide_integer};
use num_complex::Complex64;

/// All that decides a table's bytes.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Recipe {
    /// Storage types are held as `f32`.
    Numbers(Table, DType),
    /// 32-bit positions.
    Positions(Positions),
    /// `exp(-2πi·p·k/n)` for each block of powers `p`, each `k < count`, and each `p` of the block.
    Roots { n: usize, blocks: Vec<Vec<usize>>, count: usize, dtype: DType },
    /// Vectors of `exp(-2πi·p·(j + run·k)/n)`, whose lanes are neighbouring `j < run`: for each such
    /// vector, each `k < runs` and each power `p`, the real parts and then the imaginary ones.
    /// The last vector ends at `run`, if that has room for one.
    Vectors { n: usize, lanes: usize, run: usize, runs: usize, powers: Range<usize>, dtype: DType },
}

#[derive(Default)]
pub(crate) struct Tables(Vec<Recipe>);

impl Tables {
    /// The table's position in the program.
    pub fn number(&mut self, recipe: Recipe) -> usize {
        self.0.iter().position(|known| *known == recipe).unwrap_or_else(|| {
            self.0.push(recipe);
            self.0.len() - 1
        })
    }

    pub fn recipe(&self, number: usize) -> Option<Recipe> {
        self.0.get(number).cloned()
    }
}

impl Recipe {
    pub fn bytes(&self) -> Arc<[u8]> {
        match self {
            Self::Numbers(table, dtype) if is_wide_integer(*dtype) => {
                let bytes = |z| to_integer(z).to_le_bytes().into_iter().take(dtype.size());
                table.values().into_iter().flat_map(bytes).collect()
            }
            Self::Numbers(table, dtype) => encode(&table.values(), *dtype),
            &Self::Vectors { n, lanes, run, runs, ref powers, dtype } => {
                let mut numbers = Vec::new();
                for (first, k) in
                    (0..run).step_by(lanes).flat_map(|first| (0..runs).map(move |k| (first, k)))
                {
                    for power in powers.clone() {
                        let root =
                            |j: usize| root_of_unity((power * (j + run * k)) as u64, n as u64);
                        let roots = Vec::from_iter(
                            (first.min(run.saturating_sub(lanes))..).take(lanes).map(root),
                        );
                        let parts =
                            roots.iter().map(|it| it.re).chain(roots.iter().map(|it| it.im));
                        numbers.extend(parts.map(Complex64::from));
                    }
                }
                encode(&numbers, arithmetic(dtype, false))
            }
            Self::Positions(table) => {
                table.values().into_iter().flat_map(u32::to_le_bytes).collect()
            }
            Self::Roots { n, blocks, count, dtype } => {
                let exponents = blocks.iter().flat_map(|block| {
                    (0..*count).flat_map(move |k| block.iter().map(move |power| power * k))
                });
                encode(
                    &exponents.map(|e| root_of_unity(e as u64, *n as u64)).collect::<Vec<_>>(),
                    *dtype,
                )
            }
        }
    }
}

fn encode(values: &[Complex64], dtype: DType) -> Arc<[u8]> {
    let parts = 1 + usize::from(dtype.is_complex());
    let numbers = values.iter().flat_map(|z| [z.re, z.im].into_iter().take(parts));
    let mut bytes = Vec::with_capacity(values.len() * dtype.size().max(4));
    match arithmetic(dtype, false) {
        DType::Float64 => numbers.for_each(|number| bytes.extend(number.to_le_bytes())),
        _ => numbers.for_each(|number| bytes.extend((number as f32).to_le_bytes())),
    }
    bytes.into()
}
